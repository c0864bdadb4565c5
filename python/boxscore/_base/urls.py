"""Tells a URL from a path, and keeps the secrets in one out of everything that is shown or saved."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

# A scheme of one letter is a drive. Hadoop and Spark write file: with one slash.
_URL = re.compile(r"[a-z][a-z0-9+.-]+://|file:/", re.IGNORECASE)
# A URL that went through pathlib has lost a slash.
_START = r"(?<![a-z0-9+.-])[a-z][a-z0-9+.-]+:[/\\]{1,2}"
_IN_TEXT = re.compile(_START + r"\S+", re.IGNORECASE)
_SECRET_OPTION = re.compile(
    r"([?&#;][\w.%-]{0,40}(?:sig|key|token|secret|pass|pwd|cred|auth|code|sas|jwt)[\w.%-]{0,40}=)([^&#\s'\"]+)",
    re.IGNORECASE,
)


class Url(NamedTuple):
    """`start`, `login` and `place`, followed by `options`, spell the URL."""

    start: str
    # The user and the password, with their @.
    login: str
    place: str
    # The query and the fragment, with their ? or #.
    options: str

    @staticmethod
    def of(text: str) -> Url:
        """Keys are pasted as they are, with any / ? # or @ in them, so urlsplit would cut one in two."""
        found = re.match(r"[^:]*:[/\\]{0,2}", text)
        start = found[0] if found else ""
        rest = text[len(start) :]
        host = re.split(r"[/\\?#]", rest, maxsplit=1)[0]
        # An @ among the options does not end the login, unless it is the only one that could.
        before_options = re.split(r"\?[\w.-]+=", rest, maxsplit=1)[0]
        if "@" in before_options:
            end = before_options.rfind("@") + 1 if ":" in host or "@" in host else 0
        else:
            end = rest.rfind("@") + 1 if re.search(r":(?![0-9]+$)", host.rpartition("]")[2]) else 0
        place = re.split("[?#]", rest[end:], maxsplit=1)[0]
        return Url(start, rest[:end], place, rest[end + len(place) :])

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.start + self.place

    @property
    def secrets(self) -> list[str]:
        values = [found[2] for found in _SECRET_OPTION.finditer(self.options)]
        bare = [option for option in re.split("[?&#]", self.options) if "=" not in option]
        return [secret for secret in (*self.login[:-1].split(":", 1), *values, *bare) if secret]

    def __repr__(self) -> str:
        return f"Url({self.name!r})"


def is_url(text: str) -> bool:
    return bool(_URL.match(text)) and not os.path.lexists(text)


def without_secrets(text: str) -> str:
    """The text, with stars for each URL's login, keys and signature. Other options may tell images apart."""

    def masked(found: re.Match[str]) -> str:
        url = Url.of(found[0])
        return url.start + (url.login and "***@") + url.place + _SECRET_OPTION.sub(r"\1***", url.options)

    return _IN_TEXT.sub(masked, text)
