"""The one exception and the one warning."""

from __future__ import annotations

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the place, the value and the cure."""

    __module__ = "boxscore"


class BoxscoreWarning(UserWarning):
    """Doubtful input that still has a score. `code` is stable; `message` is for people."""

    __module__ = "boxscore"

    def __init__(self, code: str, message: str) -> None:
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
        return {"code": self.code, "message": self.message}


def announce(found: Iterable[BoxscoreWarning]) -> None:
    """Issue warnings from a public function, pointing at the line that called it."""
    for warning in found:
        warnings.warn(warning, stacklevel=3)
