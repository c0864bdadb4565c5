"""The reliability curve and the expected calibration error, from their definitions."""

from __future__ import annotations

from collections.abc import Sequence

from .classifier import Sample, mean


def reliability(samples: Sequence[Sample], bins: int) -> list[tuple[float, float, float]]:
    """Each bin's weight, mean score and share of hits. A bin holds its upper edge, and the first also 0."""
    rows = []
    for number in range(bins):
        low, high = number / bins, (number + 1) / bins
        members = [s for s in samples if s[2] and (low < s[1] <= high or s[1] == low == 0)]
        weights = [weight for _, _, weight in members]
        scores, hits = [score for _, score, _ in members], [float(hit) for hit, _, _ in members]
        rows.append((sum(weights), mean(scores, weights), mean(hits, weights)))
    return rows


def ece(samples: Sequence[Sample], bins: int) -> float:
    rows = reliability(samples, bins)
    return mean([abs(score - share) for _, score, share in rows], [weight for weight, _, _ in rows])
