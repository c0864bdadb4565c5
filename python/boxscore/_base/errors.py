"""The one exception and the one warning."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any, Literal

_EXTRAS = {
    "plot": ("plots need", "matplotlib"),
    "parquet": ("Parquet and dataframes need", "pyarrow"),
    "dask": ("a cluster needs", '"dask[distributed]" pyarrow'),
}


# docs/formats.md describes each. The engine raises most of them too, from src/base/error.rs.
Code = Literal[
    "argument",
    "unreadable",
    "unwritable",
    "format",
    "columns",
    "box-format",
    "units",
    "record",
    "repeated",
    "split",
    "images",
    "classes",
    "geometry",
    "sigmas",
    "protocol",
    "needs-boxes",
    "limit",
    "state",
    "missing-package",
]


def safe_to_show(text: str) -> str:
    """A URL may be given for any path or image, and its password, key or signature must not reach a log."""
    if ":/" not in text and ":\\" not in text:
        return text
    from .urls import without_secrets

    return without_secrets(text)


class InputError(ValueError):
    """Bad input. The message names the place, the value and what to do.

    `code` says what kind of thing is wrong. `place` is the file or argument at fault, where one is known.
    """

    __module__ = "boxscore"

    def __init__(
        self,
        message: str,
        code: Code = "argument",
        place: str | None = None,
        _record: tuple[int, str] | None = None,
    ) -> None:
        super().__init__(safe_to_show(message))
        self.code = code
        self.place = place and safe_to_show(place)
        # A faulty record's number and its fault, for a drop-in that words the error in its tool's terms.
        self._record = _record


class MissingExtra(InputError, ImportError):
    """An InputError too, so that the command reports it as it does any other fault of usage."""


def extra(module: str, name: str) -> Any:
    """Imports a module of one of the optional dependencies."""
    needs, package = _EXTRAS[name]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{needs} {module.partition('.')[0]}; run `pip install {package}`, or "
            f'`pip install ".[{name}]"` in a clone of boxscore',
            "missing-package",
        ) from error


class BoxscoreWarning(UserWarning):
    """Doubtful input that still has a score. `code` is stable; `message` is for people."""

    __module__ = "boxscore"

    def __init__(self, code: str, message: str) -> None:
        message = safe_to_show(message)
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoxscoreWarning) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)

    def to_dict(self) -> dict[str, str]:
        """The message holds no absolute path, since it is for keeping and for other people."""
        from .paths import without_paths

        return {"code": self.code, "message": without_paths(self.message)}


def announce(found: Iterable[Warning]) -> None:
    """Issues warnings that point at the first caller outside boxscore, however deep the call stack is."""
    for warning in found:
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and frame.f_globals.get("__name__", "").startswith("boxscore."):
            frame, level = frame.f_back, level + 1
        warnings.warn(warning, stacklevel=level)


def warn(code: str, message: str) -> None:
    announce([BoxscoreWarning(code, message)])


def check_format(found: int, newest: int, name: str = "the pickle") -> None:
    if found > newest:
        raise InputError(
            f"{name} has format {found}, which is newer than the {newest} that this boxscore reads; "
            "upgrade boxscore",
            "state",
        )
