"""Ranks the ledgers of a cluster's shards there, in partitions. src/ranking/partition explains the steps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from operator import itemgetter

from .. import _core
from .._protocol import Protocol
from .tasks import Future, Tasks


def summarize(
    tasks: Tasks, protocol: Protocol, options: _core.SummaryOptions, ledgers: Sequence[Future]
) -> _core.Summary:
    """There is at least one ledger, and no two share an image."""
    samples = tasks.map("sample", partial(_core.sample_shard, options["partition_size"]), ledgers)
    sample = tasks.result(tasks.tree("sample", _core.merge_samples, samples))
    plan = _core.PartitionPlan.of(protocol._rules(), options, sample, tasks.threads())
    reducer, shared, numbers = _core.Reducer(plan), tasks.share("plan", plan), range(plan.partitions)
    dealt = tasks.submit("deal", ((_deal, [shared, ledger]) for ledger in ledgers))
    parts = tasks.exchange("exchange", dealt, [numbers] * len(dealt))
    ranked = tasks.submit("rank", ((partial(_rank, number), [shared, *parts[number]]) for number in numbers))
    # The scheduler frees what no future here refers to.
    del dealt, parts

    # Stretches stay on the workers until the totals above them are known.
    calls = []
    for future, found in zip(ranked, tasks.results(tasks.map("totals", itemgetter(0), ranked)), strict=True):
        if above := reducer.add_ranked(found):
            calls.append((partial(_piece, above), [shared, future]))
    for piece in tasks.results(tasks.submit("piece", calls), ahead=8):
        reducer.add_piece(piece)
    return reducer.finish()


def _deal(plan: _core.PartitionPlan, ledger: _core.Ledger) -> dict[int, list[bytes]]:
    return {number: [part] for number, part in enumerate(plan.deal(ledger))}


def _rank(number: int, plan: _core.PartitionPlan, *parts: list[bytes]) -> tuple[bytes, bytes | None]:
    return plan.rank(number, list(chain(*parts)))


def _piece(above: bytes, plan: _core.PartitionPlan, ranked: tuple[bytes, bytes]) -> bytes:
    return plan.piece(above, ranked[1])
