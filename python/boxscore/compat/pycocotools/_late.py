"""A part of `eval` that few callers read, and that takes long to make."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable
from functools import cached_property
from typing import Any


class LateDict(UserDict[Any, Any]):
    """The dict that `make` returns, which is called at the first use. A copy or a pickle is a plain dict."""

    def __init__(self, make: Callable[[], dict[Any, Any]]) -> None:
        self._make = make

    @cached_property
    def data(self) -> dict[Any, Any]:  # type: ignore[override]
        # What it was made from can be large, so that is let go.
        made, self._make = self._make(), dict
        return made

    def copy(self) -> Any:
        return dict(self.data)

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)
