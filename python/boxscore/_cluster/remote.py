"""Ledgers that stay on the cluster, and answer a result's questions there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base.errors import InputError, extra
from .tasks import ClusterGone, Future, Tasks


class RemoteLedgers:
    """What `Scores` asks. When it goes, the workers let go of the ledgers."""

    def __init__(self, client: Any, ledgers: Sequence[Future], size: int) -> None:
        self._client, self._ledgers, self._size = client, ledgers, size
        self._kept: dict[bytes, bytes] = {}
        self._is_keeping = False

    @contextmanager
    def keeping_answers(self) -> Iterator[None]:
        """What is asked in this block is answered again without the cluster, and after a pickle."""
        self._is_keeping = True
        yield
        self._is_keeping = False

    def __call__(self, question: bytes) -> list[bytes]:
        if question in self._kept:
            return [self._kept[question]]
        try:
            with Tasks(self._client, had_workers=True) as tasks:
                shared = tasks.share("question", question)
                calls = ((_core.answer, [ledger, shared]) for ledger in self._ledgers)
                answer = tasks.result(tasks.tree("answers", _core.add_answers, tasks.submit("answer", calls)))
        except ClusterGone as error:
            raise _out_of_reach(error.cause) from None
        if self._is_keeping:
            self._kept[question] = answer
        return [answer]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle outlives the cluster, so it holds the ledgers, if this machine has room to copy them."""
        ledgers, cause = [], "a pickle has no way to the Dask cluster"
        if self._size <= extra("distributed.system", "dask").MEMORY_LIMIT // 4:
            try:
                ledgers = list(Tasks(self._client, had_workers=True).results(self._ledgers, 2))
            except ClusterGone as error:
                cause = error.cause
        return _Unpickled, (self._kept, ledgers, cause)


@dataclass(frozen=True)
class _Unpickled:
    kept: dict[bytes, bytes]
    ledgers: list[_core.Ledger]
    # Why there are no ledgers, if there are none.
    cause: str

    def __call__(self, question: bytes) -> Iterable[bytes]:
        if question in self.kept:
            return [self.kept[question]]
        if not self.ledgers:
            raise _out_of_reach(self.cause)
        return (_core.answer(ledger, question) for ledger in self.ledgers)


def _out_of_reach(cause: str) -> InputError:
    return InputError(
        f"{cause}, and this result's predictions stayed on the cluster, since they outgrew the memory "
        "budget. It still prints and gives to_dict(); for more, evaluate again, and keep the cluster or "
        "raise --memory-budget (memory_budget=)",
        "unreadable",
        "client",
    )
