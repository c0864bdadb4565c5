"""Average precision from hits in rank order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from .numeric import mean
from .protocol import Integration

Knot = tuple[float, float]

# MATLAB builds 0:0.1:1 from both ends, so only one value is above its decimal.
GRID_11 = (0.0, 0.1, 0.2, 0.30000000000000004, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# Ten of these products are above i / 100, and a recall of exactly i / 100 misses them.
GRID_101 = tuple(i * 0.01 for i in range(101))


def average_precision(hits: Sequence[bool], positives: int, method: Integration) -> float:
    if positives == 0:
        return math.nan
    if not hits:
        return 0.0
    if method == "101-point":
        return mean(precision_row(hits, positives))
    points = recall_and_precision(hits, positives)
    if method == "11-point":
        return mean(envelope(points, recall) for recall in GRID_11)
    if method == "11-products":
        return mean(envelope(points, i * 0.1) for i in range(11))
    if method == "all-point":
        recalls = [0.0, *(recall for recall, _ in points)]
        return math.fsum((new - old) * envelope(points, new) for old, new in pairwise(recalls))

    last_recall = points[-1][0]
    ending = [(1.0, 0.0)] if method == "ramp" else [(last_recall, 0.0), (1.0, 0.0)]
    knots = [(0.0, 1.0), *points, *ending]
    knots = [(x, max(y for _, y in knots[j:])) for j, (x, _) in enumerate(knots)]
    samples = [(x, interpolate(knots, x)) for x in GRID_101]
    return math.fsum((x1 - x0) * (y0 + y1) / 2 for (x0, y0), (x1, y1) in pairwise(samples))


def precision_row(hits: Sequence[bool], positives: int) -> list[float]:
    """The 101 values that pycocotools stores, with its guard against dividing by zero."""
    if positives == 0:
        return [math.nan] * len(GRID_101)
    points = recall_and_precision(hits, positives, guard=2.0**-52)
    return [envelope(points, recall) for recall in GRID_101]


def recall_and_precision(hits: Sequence[bool], positives: int, guard: float = 0.0) -> list[Knot]:
    """A point after each prediction."""
    return [(tp / positives, tp / (rank + guard)) for rank, tp in enumerate(accumulate(hits), 1)]


def envelope(points: Sequence[Knot], least_recall: float) -> float:
    """The best precision at this recall or a higher one."""
    return max((precision for recall, precision in points if recall >= least_recall), default=0.0)


def interpolate(knots: Sequence[Knot], x: float) -> float:
    """Of knots at the same position the last counts. `x` must not be left of the first."""
    j = max(j for j, knot in enumerate(knots) if knot[0] <= x)
    x0, y0 = knots[j]
    if x0 == x or j == len(knots) - 1:
        return y0
    x1, y1 = knots[j + 1]
    return (y1 - y0) / (x1 - x0) * (x - x0) + y0
