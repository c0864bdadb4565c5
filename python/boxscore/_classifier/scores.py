"""Tells what kind of numbers a classifier gave. Matrices are `[class, sample]`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def are_probabilities(scores: NDArray[Any]) -> bool:
    # Probabilities computed in single precision can overshoot by a rounding error.
    return bool(scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6)


def sum_to_one(scores: NDArray[Any]) -> bool:
    """The tolerance allows for a table that was rounded to two decimals or more."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = abs(scores.sum(axis=0) - 1)
    if not (gaps <= 0.5).all():
        return False
    # Among many classes, the small scores round to 0, and each can take half of the last digit with it.
    far = gaps > 0.05
    gaps, scores = gaps[far], scores[:, far]
    explained = np.zeros(len(gaps), dtype=bool)
    for scale in (100, 1000, 10_000):
        rounded = (abs(scores * scale - np.round(scores * scale)) < 1e-3).all(axis=0)
        explained |= rounded & (gaps <= len(scores) / scale / 2)
    return bool(explained.all())


def rank_as_probabilities(scores: NDArray[Any]) -> bool:
    """Log-probabilities and percentages do, and logits do not."""
    some = scores[:, :1000]
    return sum_to_one(np.exp(some) if some.max() <= 0 else some / 100)


def is_one_hot(flags: NDArray[Any]) -> bool:
    return bool((flags.sum(axis=0) == 1).all())
