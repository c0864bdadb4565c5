"""Progress on standard error, for a terminal only."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

# A step that is done sooner shows nothing.
_DELAY = 0.5


@contextlib.contextmanager
def step(description: str) -> Iterator[None]:
    """Shows what is being done, and for how long, until the block ends."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def tick() -> None:
        shown = False
        while not done.wait(0.1 if shown else _DELAY):
            print(
                f"\r\x1b[K{description}... {time.monotonic() - start:.1f} s",
                end="",
                file=sys.stderr,
                flush=True,
            )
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
