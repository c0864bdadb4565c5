"""Standard output and error that may be closed, broken or full."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import TextIO


class Stream(io.TextIOBase):
    """Text that cannot be written does not stop the command, which later finds the cause in `failure`."""

    def __init__(self, stream: TextIO | None) -> None:
        # Python gives None for a stream that was closed before it started.
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        self._attempt(lambda stream: stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(lambda stream: stream.flush())

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def _attempt(self, action: Callable[[TextIO], object]) -> None:
        if self._stream is None:
            return
        try:
            action(self._stream)
        except OSError as error:
            self.failure = error
            # The interpreter flushes once more on exit, and would report the failure there.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
