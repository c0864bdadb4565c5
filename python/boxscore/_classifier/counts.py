"""Precision, recall and F1 from each class's counts, and their averages."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

AVERAGES = ("macro", "weighted", "micro")


@dataclass(frozen=True, eq=False)
class Counts:
    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]
    total: float
    accuracy: float

    @property
    def truths(self) -> NDArray[Any]:
        return np.asarray(self.tp + self.fn)

    @property
    def predictions(self) -> NDArray[Any]:
        return np.asarray(self.tp + self.fp)

    def rates(self) -> dict[str, NDArray[np.float64]]:
        return _rates(self.tp, self.fp, self.fn)

    def averaged(self, average: str) -> dict[str, float]:
        if average == "micro":
            return {
                key: float(rate) for key, rate in _rates(self.tp.sum(), self.fp.sum(), self.fn.sum()).items()
            }
        weights = self.truths if average == "weighted" else None
        return {key: mean(rates, weights) for key, rates in self.rates().items()}


def mean(values: NDArray[np.float64], weights: NDArray[Any] | None = None) -> float:
    """The mean of the values that are defined. If none of them has weight, they count equally."""
    defined = ~np.isnan(values)
    if weights is None or not weights[defined].any():
        weights = defined
    return float(np.average(values[defined], weights=weights[defined])) if defined.any() else math.nan


def _rates(tp: Any, fp: Any, fn: Any) -> dict[str, NDArray[np.float64]]:
    with np.errstate(invalid="ignore"):
        return {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "f1": 2 * tp / (2 * tp + fp + fn)}
