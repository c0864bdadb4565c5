"""Progress on standard error, for a terminal only."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from .. import _core

# A step that is done sooner shows nothing.
_DELAY = 0.5


class Meter:
    """Words the engine's count of its work, with a rate since the count was first seen."""

    def __init__(self) -> None:
        self._first: tuple[str, int, int, float] | None = None

    def text(self, stage: str, done: int, total: int, now: float) -> str:
        if self._first is None or self._first[:2] != (stage, total) or done < self._first[2]:
            self._first = stage, total, done, now
        if not done:
            return ""
        *_, earlier, since = self._first
        rate = f", {_short((done - earlier) / (now - since))}/s" if done > earlier and now > since else ""
        return f", {_short(done)}{f' of {_short(total)}' if total else ''} {stage}{rate}"


def _short(count: float) -> str:
    return f"{count / 1e6:,.1f}M" if count >= 1e6 else f"{count:,.0f}"


@contextlib.contextmanager
def step(description: str) -> Iterator[None]:
    """Shows what is being done, for how long and how fast, until the block ends."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    start, done, meter = time.monotonic(), threading.Event(), Meter()
    _core.begin_progress("rows read", 0)

    def tick() -> None:
        import shutil

        shown = False
        while not done.wait(0.1 if shown else _DELAY):
            now = time.monotonic()
            line = f"{description}... {now - start:.1f} s{meter.text(*_core.current_progress(), now)}"
            # A line that wraps cannot be written over.
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{line[:width]}", end="", file=sys.stderr, flush=True)
            shown = True
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
