"""Work on a second thread, while the caller's thread does something else."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

_Result = TypeVar("_Result")


@contextmanager
def meanwhile(work: Callable[[], _Result], threads: int) -> Iterator[Callable[[], _Result]]:
    """Starts `work`, if `threads` allows a second, and gives a function that waits for its result.

    Work that failed or was not started is done by that function, so any error is raised in the caller's
    thread. The second thread never outlives the block.
    """
    results: list[_Result] = []

    def attempt() -> None:
        with suppress(Exception):
            results.append(work())

    def wait() -> None:
        if thread.is_alive():
            thread.join()

    def result() -> _Result:
        wait()
        if not results:
            results.append(work())
        return results[0]

    thread = threading.Thread(target=attempt)
    try:
        # The system may refuse a thread, as Python does while it exits.
        with suppress(RuntimeError):
            if threads > 1:
                thread.start()
        yield result
    finally:
        wait()
