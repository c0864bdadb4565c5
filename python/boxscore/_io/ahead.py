"""Makes a generator's items on a second thread, while the caller works on those before."""

from __future__ import annotations

import threading
from collections.abc import Generator
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

_Item = TypeVar("_Item")


def ahead(items: Generator[_Item, None, None], most: int) -> Generator[_Item, None, None]:
    """At most `most` items wait. An error comes in its turn, and closing this ends the thread."""
    made: SimpleQueue[tuple[_Item] | BaseException | None] = SimpleQueue()
    room, stopped = threading.Semaphore(most), threading.Event()

    def make() -> None:
        try:
            with closing(items):
                for item in items:
                    made.put((item,))
                    room.acquire()
                    if stopped.is_set():
                        break
            made.put(None)
        except BaseException as error:
            made.put(error)

    thread = threading.Thread(target=make, name="boxscore reader", daemon=True)
    thread.start()
    try:
        while isinstance(found := made.get(), tuple):
            room.release()
            yield found[0]
        if found is not None:
            raise found
    finally:
        stopped.set()
        room.release()
        thread.join()
