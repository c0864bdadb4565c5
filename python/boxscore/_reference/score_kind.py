"""What a classifier's scores are taken to mean. `scores` is `[sample][class]`."""

from __future__ import annotations

import math
from collections.abc import Sequence

Scores = Sequence[Sequence[float]]


def are_probabilities(scores: Scores) -> bool:
    return all(-1e-6 <= score <= 1 + 1e-6 for row in scores for score in row)


def sums_to_one(row: Sequence[float]) -> bool:
    """Within 0.05, or within what rounding each score to 2, 3 or 4 decimals explains, up to 0.5."""
    total = 0.0
    for score in row:
        total += score
    gap = abs(total - 1)
    return gap <= 0.05 or any(
        gap <= min(0.5, len(row) / scale / 2) and all(abs(s * scale - round(s * scale)) < 1e-3 for s in row)
        for scale in (100, 1000, 10_000)
    )


def needs_softmax(scores: Scores) -> bool:
    """Whether the scores of rival classes are not probabilities, their logarithms or percentages."""
    logarithms = max(map(max, scores)) <= 0
    shares = [[math.exp(score) if logarithms else score / 100 for score in row] for row in scores]
    return not are_probabilities(scores) and not all(map(sums_to_one, shares))


def one_hot_is_multi_class(scores: Scores) -> bool:
    return all(map(sums_to_one, scores)) or not are_probabilities(scores)


def decisions(scores: Scores) -> list[int] | None:
    """Each sample's class when no threshold is given, with class 1 positive. None if nothing decides."""
    if len(scores[0]) == 1:
        return [int(score >= 0.5) for (score,) in scores] if are_probabilities(scores) else None
    if len(scores[0]) == 2 and are_probabilities(scores) and all(map(sums_to_one, scores)):
        return [int(score >= 0.5) for _, score in scores]
    return [list(row).index(max(row)) for row in scores]
