"""Matches shards of images on a Dask cluster, and ranks their ledgers there in partitions.

Every step is a task that depends only on its inputs, so the scheduler redoes what a lost worker held.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from .. import _core
from .._base.errors import InputError, extra
from .._detection.engine import Engine
from .._detection.result import DetectionResult
from .._detection.scores import Partitioning, Scores, summary_options
from .._protocol import GEOMETRIES
from .reduce import summarize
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
        ledgers = shards.map(attrgetter("ledger"))
        summary = summarize(connection, protocol, options, ledgers, [sample for _, sample in samples])
    return DetectionResult(Scores(protocol, None, cluster_summary=summary))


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
