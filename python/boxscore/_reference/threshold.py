"""Chooses a confidence on a curve."""

from __future__ import annotations

import math

from .sweep import Curve, Point

# Rates that are equal on paper may differ by a rounding error.
SLACK = 1e-12


def best_threshold(
    curve: Curve,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    max_fp: float | None = None,
) -> tuple[float, bool]:
    """The highest confidence with the best F-score among the points closest to the target.

    Also says whether that point meets the target. `max_fp` is a count over all images.
    """

    def shortfall(point: Point) -> float:
        gaps = []
        if min_precision is not None:
            gaps.append(min_precision - point.precision)
        if min_recall is not None:
            gaps.append(min_recall - point.recall)
        if max_fp is not None and point.fp > max_fp:
            gaps.append((point.fp - max_fp) / point.fp)
        # An undefined rate is as far from its target as a rate can be.
        return sum(1.0 if math.isnan(gap) else gap if gap > SLACK else 0.0 for gap in gaps)

    if not curve:
        return math.nan, False
    least = min(map(shortfall, curve.values()))
    closest = {score: point.f_score for score, point in curve.items() if shortfall(point) <= least + SLACK}
    # Without any truth every F-score is NaN, and none is beaten.
    top = max(closest.values())
    confidence = max(score for score, f_score in closest.items() if not f_score < top - SLACK)
    return confidence, shortfall(curve[confidence]) == 0
