"""Evaluation on a Dask cluster, for tables that no one machine can hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ._base.errors import announce
from ._cluster import on_cluster
from ._detection.engine import Engine
from ._detection.result import DetectionResult
from ._protocol import DEFAULT_PROTOCOL, Protocol

__all__ = ["evaluate"]


def evaluate(
    truth: Any,
    predictions: Any,
    *,
    client: Any = None,
    protocol: str | Protocol = DEFAULT_PROTOCOL,
    box_format: str | None = None,
    classes: Sequence[str] | Mapping[Any, str] | None = None,
    on_invalid: str = "raise",
    memory_budget: int | str | None = None,
) -> DetectionResult:
    """`boxscore.evaluate` with `keep_boxes=False` on a cluster, with the same result to the bit.

    Each of `truth` and `predictions` is a Dask dataframe, a Parquet file, folder or URL that every worker can
    read, or what `read_truth` or `read_predictions` returned for one of those.

    client: a `distributed.Client`. Without one, a cluster is started on loopback for this call.
    memory_budget: in bytes, or as text such as "4GB"; by default 1 GB. What matching leaves, about 18 bytes
        for each prediction, comes to this process if it fits. Otherwise it stays on your cluster, which must
        then be running for `at`, `best_threshold` and `save`.
    """
    engine = Engine.of(
        box_format=box_format,
        protocol=protocol,
        classes=classes,
        on_invalid=on_invalid,
        keep_boxes=False,
        memory_budget=memory_budget,
    )
    result = DetectionResult(on_cluster(engine, truth, predictions, client))
    announce(result.warnings)
    return result
