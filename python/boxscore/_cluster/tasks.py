"""Runs calls on a Dask cluster.

Every task depends only on its inputs, so the scheduler redoes what a lost worker held.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import copy
import io
import pickle
import socket
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

from .._base.errors import InputError, extra

Future: TypeAlias = Any
# A function, and the futures whose values are its arguments.
Call: TypeAlias = tuple[Callable[..., Any], Sequence[Future]]
_Item = TypeVar("_Item")

# How many values a step of a tree or of an exchange brings together.
_FAN = 16
# How often a wait looks at the cluster, and how long it waits for a lost cluster's workers to come back.
_POLL_SECONDS, _GRACE_SECONDS = 0.5, 30.0


class ClusterGone(InputError):
    """The cluster closed, or lost all of its workers."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; evaluate again on a running cluster", "unreadable", "client")
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, (str(self), self.code, self.place)


class Tasks:
    """One piece of work. An error or Ctrl-C in its `with` block cancels the tasks that it made."""

    def __init__(self, client: Any, *, had_workers: bool = False) -> None:
        self.client = client
        # A cluster that has had no worker yet may be waiting in a queue for its first.
        self._had_workers = had_workers
        self._is_direct: bool | None = None
        self._made: weakref.WeakSet[Future] = weakref.WeakSet()
        self._fetches = weakref.WeakValueDictionary[str, concurrent.futures.Future[Any]]()

    def __enter__(self) -> Tasks:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is None or self.client.status != "running":
            return
        # On `Client.cancel`, the scheduler drops the client if some dependent task has no future.
        for future in list(self._made):
            # It also logs an error if a value goes while it is being fetched.
            if future.done() and (fetch := self._fetches.get(future.key)):
                fetch.add_done_callback(partial(_release, future))
            else:
                future.release()

    def threads(self) -> int:
        """How many tasks the cluster runs at once."""
        self._check_open()
        try:
            count = int(sum(self.client.nthreads().values()))
        except OSError:
            raise ClusterGone("the Dask scheduler no longer answers") from None
        self._had_workers |= count > 0
        return count

    def warm_up(self) -> tuple[int, list[Future]]:
        """The count of threads, and tasks that make the workers load their modules. Keep those a while."""
        threads = self.threads()
        hosts = self.client.run(socket.gethostname, on_error="ignore")
        # A value goes through the scheduler unless the workers are sure to be within reach.
        self._is_direct = (set(hosts.values()) == {socket.gethostname()}) or None
        return threads, self.submit("warm-up", [(_load, ())] * len(hosts))

    def submit(self, name: str, calls: Iterable[Call]) -> list[Future]:
        """A future for each call. Earlier ones run first."""

        # Dask sends this by value, and a call as bytes. So the scheduler imports nothing of ours, takes no
        # argument apart, and shows none in a task's name or in a log.
        def run(sent: io.BytesIO, inputs: list[Any]) -> Any:
            return pickle.loads(sent.getvalue())(*inputs)

        self._check_open()
        calls = list(calls)
        functions = {id(function): function for function, _ in calls}
        sent = {key: io.BytesIO(pickle.dumps(partial(_attempt, each), 5)) for key, each in functions.items()}
        columns = [sent[id(function)] for function, _ in calls], [list(inputs) for _, inputs in calls]
        try:
            futures: list[Future] = self.client.map(run, *columns, key=f"boxscore-{name}", pure=False)
        except concurrent.futures.CancelledError:
            raise ClusterGone("the Dask cluster no longer holds this work") from None
        self._made.update(futures)
        return futures

    def map(self, name: str, function: Callable[..., Any], futures: Iterable[Future]) -> list[Future]:
        return self.submit(name, ((function, [future]) for future in futures))

    def share(self, name: str, value: object) -> Future:
        """A value that each worker fetches once, however many tasks take it."""
        return self.submit(name, [(partial(_same, value), ())])[0]

    def tree(self, name: str, combine: Callable[[list[_Item]], _Item], futures: Sequence[Future]) -> Future:
        """Combines one or more values, in their order, a few at a time."""
        while len(futures) > 1:
            futures = self.submit(name, ((partial(_on_list, combine), some) for some in _runs(futures, _FAN)))
        return futures[0]

    def exchange(
        self, name: str, futures: Sequence[Future], keys: Sequence[Collection[int]]
    ) -> dict[int, list[Future]]:
        """Regroups dicts of lists, where `keys` has each dict's keys.

        Each key gets futures of lists, which together hold its items in their order. Where most dicts have
        most keys, the items travel in stages, so that the tasks do not grow as the square.
        """
        held = [
            (future, sorted(its_keys)) for future, its_keys in zip(futures, keys, strict=True) if its_keys
        ]
        every = sorted(set().union(*keys))
        found: dict[int, list[Future]] = defaultdict(list)
        if sum(map(len, keys)) <= _FAN * (len(held) + len(every)):
            pairs = sorted((key, at) for at, (_, its_keys) in enumerate(held) for key in its_keys)
            picked = self.submit(name, ((partial(_items, key), [held[at][0]]) for key, at in pairs))
            for (key, _), future in zip(pairs, picked, strict=True):
                found[key].append(future)
            return found
        for group in map(set, _runs(every, -(-len(every) // _FAN))):
            wanted = [(future, some) for future, its_keys in held if (some := group.intersection(its_keys))]
            picked = self.submit(name, ((partial(_only, some), [future]) for future, some in wanted))
            merged = self.submit(name, ((_together, some) for some in _runs(picked, _FAN)))
            merged_keys = [set().union(*(some for _, some in run)) for run in _runs(wanted, _FAN)]
            found |= self.exchange(name, merged, merged_keys)
        return found

    def result(self, future: Future) -> Any:
        return next(self.results([future]))

    def results(self, futures: Iterable[Future], ahead: int = 64) -> Iterator[Any]:
        """The values in order, with up to `ahead` on their way. A task's error is raised in its turn."""
        fetches: deque[concurrent.futures.Future[Any]] = deque()
        for future in futures:
            self._check_open()
            fetch = self.client.gather(future, direct=self._is_direct, asynchronous=True)
            fetches.append(asyncio.run_coroutine_threadsafe(fetch, self.client.loop.asyncio_loop))
            self._fetches[future.key] = fetches[-1]
            if len(fetches) >= ahead:
                yield self._awaited(fetches.popleft())
        while fetches:
            yield self._awaited(fetches.popleft())

    def _awaited(self, fetch: concurrent.futures.Future[Any]) -> Any:
        last_seen = time.monotonic()
        while not concurrent.futures.wait([fetch], _POLL_SECONDS).done:
            if self.threads() or not self._had_workers:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _GRACE_SECONDS:
                raise ClusterGone(f"the Dask cluster has had no worker for {_GRACE_SECONDS:g} seconds")
        try:
            value = fetch.result()
        except (concurrent.futures.CancelledError, extra("distributed.comm", "dask").CommClosedError):
            raise ClusterGone("the Dask cluster no longer holds this work") from None
        except extra("distributed", "dask").KilledWorker:
            raise InputError(
                "one task ended every Dask worker that tried it, as when memory runs out; give the workers "
                "more memory, or write the tables in smaller row groups or partitions",
                "limit",
                "client",
            ) from None
        if isinstance(value, InputError):
            # Raising `value` itself would make a cycle with this frame, which keeps the callers' futures.
            raise copy.copy(value)
        return value

    def _check_open(self) -> None:
        if self.client.status != "running":
            raise ClusterGone("the Dask client is closed, or has lost its scheduler")


def _runs(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _release(future: Future, _fetch: object) -> None:
    future.release()


def _attempt(function: Callable[..., Any], *inputs: Any) -> Any:
    """A refusal travels as a value, since a worker logs whatever a task raises."""
    if refusals := [value for value in inputs if isinstance(value, InputError)]:
        return refusals[0]
    try:
        return function(*inputs)
    except InputError as error:
        # The copy has no traceback, which would keep the task's rows.
        return copy.copy(error)


def _load() -> None:
    extra("pyarrow.parquet", "parquet")


def _same(value: _Item) -> _Item:
    return value


def _on_list(combine: Callable[[list[_Item]], _Item], *values: _Item) -> _Item:
    return combine(list(values))


def _items(key: int, lists: dict[int, list[_Item]]) -> list[_Item]:
    return lists[key]


def _only(keys: Collection[int], lists: dict[int, list[_Item]]) -> dict[int, list[_Item]]:
    return {key: lists[key] for key in keys}


def _together(*parts: dict[int, list[_Item]]) -> dict[int, list[_Item]]:
    whole = defaultdict[int, list[_Item]](list)
    for part in parts:
        for key, items in part.items():
            whole[key] += items
    return dict(whole)
