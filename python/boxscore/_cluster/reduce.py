"""Ranks the ledgers of a cluster's shards there, in partitions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from .. import _core
from .._protocol import Protocol


def summarize(
    client: Any, protocol: Protocol, options: _core.SummaryOptions, ledgers: Any, samples: Sequence[bytes]
) -> _core.Summary:
    """`ledgers` is a bag of the shards' ledgers, and `samples` holds what `sample_shard` gave for each."""
    plan = _core.PartitionPlan.of(protocol._rules(), options, samples, tasks=ledgers.npartitions)
    parts = ledgers.map(partial(_core.PartitionPlan.partition, plan)).flatten()
    return _reduce(client, plan, client.persist(_grouped(parts).starmap(_merged)))


def _reduce(client: Any, plan: _core.PartitionPlan, partitions: Any) -> _core.Summary:
    """Each item of the bag `partitions` is a partition's number and its ledger."""
    read = client.persist(partitions.starmap(partial(_core.PartitionPlan.read, plan)))
    by_cell = _grouped(read.pluck("stretches").flatten()).pluck(1)
    scores = by_cell.map(partial(_core.PartitionPlan.integrate, plan))
    reducer = _core.Reducer(plan, *client.gather(client.compute([read.pluck("first_pass"), scores])))
    del read, by_cell, scores
    reread = partitions.starmap(partial(_core.PartitionPlan.reread, plan, reducer.focus))
    return reducer.finish(client.compute(reread).result())


def _grouped(bag: Any) -> Any:
    """Gathers the values of each key. The keys are integers, which hash alike in every process."""
    return bag.groupby(itemgetter(0), shuffle="tasks").starmap(_values)


def _values(key: int, pairs: list[tuple[int, Any]]) -> tuple[int, list[Any]]:
    return key, [value for _, value in pairs]


def _merged(number: int, parts: list[_core.Ledger]) -> tuple[int, _core.Ledger]:
    whole = parts[0].copy()
    whole.merge(parts[1:], padded=False)
    return number, whole
