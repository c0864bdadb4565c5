"""Matches shards of images on a Dask cluster, and ranks their ledgers there in pieces.

Every step is a task that depends only on its inputs, so the scheduler redoes what a lost worker held.
"""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

from .. import _core
from .._base.errors import InputError, extra
from .._detection import pieces
from .._detection.digest import Digest
from .._detection.engine import Engine
from .._detection.pieces import Combine, Key, Read, Route
from .._detection.result import DetectionResult
from .._detection.scores import Scores
from .shards import Shard, joining_warnings, matched

# The most predictions whose scores are sent to the client to find the best F1.
_MOST_EXACT = 1 << 22


def on_cluster(
    engine: Engine, truth: Any, predictions: Any, client: Any, confidences: Sequence[float] = ()
) -> DetectionResult:
    """The result can count at each of `confidences`."""
    protocol = engine.protocol
    if protocol.geometry != "box" or protocol._federated:
        raise InputError(
            "tables hold only plain boxes; score masks, keypoints and LVIS with boxscore.evaluate"
        )
    with _connected(client) as connection:
        shards = connection.persist(matched(engine, truth, predictions, connection))
        count = max(64, pieces.SAMPLE // shards.npartitions)
        parts = connection.compute(shards.map(partial(Shard.census, count=count))).result()
        parts = [part for _, part in sorted(parts, key=itemgetter(0))]
        total = sum(own[3] for part in parts for own in part["classes"])
        joining_warnings(parts)

        def deal(routes: list[Route]) -> _Pieces:
            dealt = shards.map(partial(Shard.deal, routes=routes)).flatten()
            return _Pieces(connection, connection.persist(_grouped(dealt).map(_merged)))

        digest = Digest(
            protocol,
            parts,
            deal,
            size=max(1, min(pieces.PIECE, math.ceil(total / shards.npartitions))),
            thresholds=range(len(protocol.iou_thresholds)),
            confidences=confidences,
            most_exact=_MOST_EXACT,
        )
    return DetectionResult(Scores(protocol, None, cluster_summary=digest))


@contextlib.contextmanager
def _connected(client: Any) -> Iterator[Any]:
    """`client` is a client, a scheduler's address, or None for a cluster of our own."""
    distributed = extra("distributed", "dask")
    if isinstance(client, distributed.Client):
        yield client
    elif isinstance(client, str):
        try:
            connection = distributed.Client(client, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {client}: {error}; check the address") from None
        with connection:
            yield connection
    elif client is None:
        # The engine releases the interpreter lock, so threads serve, and a script needs no main guard.
        cluster = distributed.LocalCluster(
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        with cluster, distributed.Client(cluster, set_as_default=False) as connection:
            yield connection
    else:
        raise InputError(f"client is a {type(client).__name__}; give a distributed.Client, or none")


@dataclass(frozen=True)
class _Pieces:
    client: Any
    # Of numbers and ledgers.
    bag: Any

    def gather(self, read: Read, combine: Combine) -> dict[Key, Any]:
        found = _grouped(self.bag.map(partial(_read, read)).flatten())
        return dict(self.client.compute(found.map(partial(_combine, combine))).result())


def _grouped(bag: Any) -> Any:
    return bag.groupby(itemgetter(0), shuffle="tasks")


def _merged(group: tuple[int, list[tuple[int, _core.Ledger]]]) -> tuple[int, _core.Ledger]:
    first, *others = (ledger for _, ledger in group[1])
    whole = first.copy()
    whole.merge(others, False)
    return group[0], whole


def _read(read: Read, piece: tuple[int, _core.Ledger]) -> list[tuple[Key, int, Any]]:
    number, ledger = piece
    return [(key, number, value) for key, value in read(number, ledger.rank(1))]


def _combine(combine: Combine, group: tuple[Key, list[tuple[Key, int, Any]]]) -> tuple[Key, Any]:
    key, found = group
    return key, combine(key, [value for _, _, value in sorted(found, key=itemgetter(1))])
