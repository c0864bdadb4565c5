"""The precision and recall that YOLO prints: interpolated on a grid, not counts at any real threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .integration import interpolate, recall_and_precision
from .ledger import Ledger, ledger
from .numeric import f32, mean
from .protocol import Protocol
from .scene import Id, Scene
from .summary import ap

GRID = (*(i * (1 / 999) for i in range(999)), 1.0)


@dataclass(frozen=True)
class PrintedPoint:
    """The lists follow `labels`, the classes that have truth. The "all" row is their mean."""

    index: int
    confidence: float
    labels: list[Id]
    precision: list[float]
    recall: list[float]
    f1: list[float]
    fitness: float


def printed_point(scene: Scene, protocol: Protocol) -> PrintedPoint | None:
    """None if no class has truth."""
    ledgers = {label: ledger(scene, protocol, label, 0.5) for label in scene.labels}
    curves = {label: _rates(each) for label, each in ledgers.items() if each.positives}
    if not curves:
        return None
    mean_f1 = [mean(_f1(*curve[i]) for curve in curves.values()) for i in range(len(GRID))]
    smoothed = _smooth(mean_f1, protocol.smoothing)
    index = smoothed.index(max(smoothed))
    chosen = [curve[index] for curve in curves.values()]
    share = protocol.map50_in_fitness
    return PrintedPoint(
        index=index,
        confidence=GRID[index],
        labels=list(curves),
        precision=[precision for precision, _ in chosen],
        recall=[recall for _, recall in chosen],
        f1=[_f1(*rates) for rates in chosen],
        fitness=share * ap(scene, protocol, iou=0.5) + (1 - share) * ap(scene, protocol),
    )


def _rates(one: Ledger) -> list[tuple[float, float]]:
    """Precision and recall at each confidence of the grid."""
    if not one.hits:
        return [(0.0, 0.0)] * len(GRID)
    # Negated, so that the knots rise.
    positions = [-f32(score) for score in one.scores]
    points = recall_and_precision(one.hits, one.positives)
    recalls = [(x, recall) for x, (recall, _) in zip(positions, points, strict=True)]
    precisions = [(x, precision) for x, (_, precision) in zip(positions, points, strict=True)]
    return [
        (1.0, 0.0) if -c < positions[0] else (interpolate(precisions, -c), interpolate(recalls, -c))
        for c in GRID
    ]


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall + 1e-16)


def _smooth(values: list[float], window: int) -> list[float]:
    """Each window is summed afresh: a running sum disturbs flat stretches and moves the first maximum."""
    padded = [values[0]] * (window // 2) + values + [values[-1]] * (window // 2)
    return [math.fsum(padded[i : i + window]) / window for i in range(len(values))]
