"""AUC and average precision of classes taken against the rest, or against each other."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import _core
from .counts import mean

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Areas(NamedTuple):
    """One value per class. `variance` is DeLong's, of the whole AUC, and holds only without weights."""

    auc: NDArray[np.float64]
    average_precision: NDArray[np.float64]
    variance: NDArray[np.float64]
    positives: NDArray[np.float64]

    def averaged(self, average: str) -> tuple[float, float]:
        """AUC and average precision."""
        weights = self.positives if average == "weighted" else None
        return mean(self.auc, weights), mean(self.average_precision, weights)

    def interval(self, row: int, level: float) -> tuple[float, float]:
        from statistics import NormalDist

        margin = -NormalDist().inv_cdf((1 - level) / 2) * math.sqrt(self.variance[row])
        low, high = np.clip([self.auc[row] - margin, self.auc[row] + margin], 0, 1).tolist()
        return low, high


@dataclass(frozen=True, eq=False)
class Scored:
    """Which samples are of each class, and their scores for it, both `[class, sample]` and contiguous."""

    hits: NDArray[np.uint8]
    scores: NDArray[np.float64]
    weights: NDArray[np.float64] | None

    def areas(self, max_fpr: float = 1.0) -> Areas:
        return Areas(*_core.class_areas(self.hits, self.scores, self.weights, max_fpr))

    def sweeps(self) -> list[tuple[float, _core.Sweep]]:
        """Each class's negatives and sweep."""
        return _core.class_sweeps(self.hits, self.scores, self.weights)

    def only(self, row: int) -> Scored:
        return Scored(self.hits[row : row + 1], self.scores[row : row + 1], self.weights)

    def pooled(self) -> Scored:
        """Every pair of class and sample as a sample of one class: the micro average."""
        weights = None if self.weights is None else np.tile(self.weights, len(self.scores))
        return Scored(self.hits.reshape(1, -1), self.scores.reshape(1, -1), weights)


def one_vs_one(
    truth: NDArray[np.uint32], scores: NDArray[np.float64], weights: NDArray[np.float64] | None, average: str
) -> float:
    """Hand and Till's mean over the pairs of classes that have samples, "macro" or "weighted" by them."""
    classes = len(scores)
    auc = _core.one_vs_one(truth, scores, weights).reshape(classes, classes)
    sizes = np.bincount(truth.astype(np.intp), weights, classes)
    a, b = np.triu_indices(classes, 1)
    return mean((auc[a, b] + auc[b, a]) / 2, sizes[a] + sizes[b] if average == "weighted" else None)
