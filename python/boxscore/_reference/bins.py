"""Scores in a bounded number of bins, found by trying each width on all the samples at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import count

from .classifier import ratio

Sample = tuple[bool, float]


def _floats_below(value: float) -> int:
    """How many doubles lie from 0 up to a value that is 0 or more: 2**52 for each power of two."""
    exponent = max(math.frexp(value)[1] - 1, -1022) if value else -1022
    return (exponent + 1022) * 2**52 + int(Fraction(value) / Fraction(2) ** (exponent - 52))


def step(score: float) -> int:
    """A score's place on the scale. From 0.5 to 1, steps shrink towards 1 as they do towards 0 below."""
    if score <= 0.5:
        return _floats_below(score) if score >= 0 else -_floats_below(-score)
    if score < 1:
        return 2 * _floats_below(0.5) - _floats_below(1 - score)
    return min(_floats_below(score) + 52 * 2**52, 2**63 - 1)


def binned(samples: Sequence[Sample], limit: int, threshold: float) -> list[list[Sample]]:
    """The samples of each bin, by rising score, at the finest width that needs no more than `limit`."""
    steps = [step(score) for _, score in samples]
    for shift in count():
        bins: dict[tuple[int, bool], list[Sample]] = {}
        for place, sample in zip(steps, samples, strict=True):
            bins.setdefault((place // 2**shift, sample[1] >= threshold), []).append(sample)
        if len(bins) <= limit:
            break
    return [bins[key] for key in sorted(bins)]


def error_bound(bins: Sequence[Sequence[Sample]]) -> float:
    """Half the share of the pairs of a positive and a negative whose order their bin hides."""
    mixed = [members for members in bins if len({score for _, score in members}) > 1]
    hidden = sum(a and not b for members in mixed for a, _ in members for b, _ in members)
    hits = [hit for members in bins for hit, _ in members]
    return ratio(hidden / 2, hits.count(True) * hits.count(False))
