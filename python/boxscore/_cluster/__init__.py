"""Matches shards of images on a Dask cluster, and ranks their ledgers there in partitions.

Every step is a task that depends only on its inputs, so the scheduler redoes what a lost worker held.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

from .. import _core
from .._base.errors import InputError, extra
from .._detection.engine import Engine
from .._detection.result import DetectionResult
from .._detection.scores import Partitioning, Scores, summary_options
from .._protocol import GEOMETRIES
from .shards import matched


def on_cluster(
    engine: Engine, truth: Any, predictions: Any, client: Any, confidences: Sequence[float] = ()
) -> DetectionResult:
    """The result can count at each of `confidences`."""
    if not GEOMETRIES[engine.protocol.geometry].is_box or engine.protocol._federated:
        raise InputError(
            "tables hold only upright and rotated boxes; score masks, keypoints and LVIS with "
            "boxscore.evaluate",
            "geometry",
            "protocol",
        )
    with _connected(client) as connection:
        protocol, shards = matched(engine, truth, predictions, connection)
        options = summary_options(protocol, Partitioning(confidences=tuple(confidences)))
        shards = connection.persist(shards)
        samples = sorted(connection.compute(shards.map(attrgetter("number", "sample"))).result())
        plan = _core.PartitionPlan.of(
            protocol._rules(), options, [sample for _, sample in samples], tasks=shards.npartitions
        )
        parts = shards.map(attrgetter("ledger")).map(partial(_core.PartitionPlan.partition, plan)).flatten()
        summary = _reduce(connection, plan, connection.persist(_grouped(parts).starmap(_merged)))
    return DetectionResult(Scores(protocol, None, cluster_summary=summary))


def _reduce(client: Any, plan: _core.PartitionPlan, partitions: Any) -> _core.Summary:
    """Each item of the bag `partitions` is a partition's number and its ledger."""
    read = client.persist(partitions.starmap(partial(_core.PartitionPlan.read, plan)))
    by_cell = _grouped(read.pluck("stretches").flatten()).pluck(1)
    scores = by_cell.map(partial(_core.PartitionPlan.integrate, plan))
    reducer = _core.Reducer(plan, *client.gather(client.compute([read.pluck("first_pass"), scores])))
    del read, by_cell, scores
    reread = partitions.starmap(partial(_core.PartitionPlan.reread, plan, reducer.focus))
    return reducer.finish(client.compute(reread).result())


@contextlib.contextmanager
def _connected(client: Any) -> Iterator[Any]:
    """`client` is a client, a scheduler's address, or None for a new local cluster."""
    distributed = extra("distributed", "dask")
    if isinstance(client, distributed.Client):
        yield client
    elif isinstance(client, str):
        try:
            connection = distributed.Client(client, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {client}: {error}; check the address", place="client"
            ) from None
        with connection:
            yield connection
    elif client is None:
        # The engine releases the interpreter lock, so threads serve, and a script needs no main guard.
        cluster = distributed.LocalCluster(
            processes=False,
            threads_per_worker=_core.default_threads(),
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        with cluster, distributed.Client(cluster, set_as_default=False) as connection:
            yield connection
    else:
        raise InputError(
            f"client is a {type(client).__name__}; give a distributed.Client, or none", place="client"
        )


def _grouped(bag: Any) -> Any:
    """Gathers the values of each key. The keys are integers, which hash alike in every process."""
    return bag.groupby(itemgetter(0), shuffle="tasks").starmap(_values)


def _values(key: int, pairs: list[tuple[int, Any]]) -> tuple[int, list[Any]]:
    return key, [value for _, value in pairs]


def _merged(number: int, parts: list[_core.Ledger]) -> tuple[int, _core.Ledger]:
    whole = parts[0].copy()
    whole.merge(parts[1:], padded=False)
    return number, whole
