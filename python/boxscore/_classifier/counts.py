"""Precision, recall and F1 from each class's counts, and their averages."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

AVERAGES = ("macro", "weighted", "micro")


@dataclass(frozen=True, eq=False)
class Counts:
    """`members` marks the classes that a macro average covers. Without decisions, only `truths` is known."""

    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]
    truths: NDArray[Any]
    members: NDArray[np.bool_]
    total: float
    accuracy: float

    @classmethod
    def of(cls, cells: NDArray[Any], right: float, total: float, *, multi_label: bool) -> Counts:
        """From a row of tp, fp and fn per class. The members are those that scikit-learn takes."""
        tp, fp, fn = cells.T
        return cls(tp, fp, fn, tp + fn, (tp + fp + fn > 0) | multi_label, total, right / total)

    def undecided(self) -> Counts:
        unknown = np.full(len(self.tp), math.nan)
        return replace(self, tp=unknown, fp=unknown, fn=unknown, accuracy=math.nan)

    @property
    def predictions(self) -> NDArray[Any]:
        return np.asarray(self.tp + self.fp)

    def rates(self) -> dict[str, NDArray[np.float64]]:
        return rates(self.tp, self.fp, self.fn)

    def averaged(self, average: str) -> dict[str, float]:
        """As in scikit-learn, a class's 0/0 counts as 0, or never predicting a class would raise the mean."""
        if average == "micro" or np.isnan(self.tp).any():
            return {
                key: float(rate) for key, rate in rates(self.tp.sum(), self.fp.sum(), self.fn.sum()).items()
            }
        weights = self.truths[self.members] if average == "weighted" else None
        return {
            key: mean(np.nan_to_num(values[self.members]), weights) for key, values in self.rates().items()
        }


def mean(values: NDArray[np.float64], weights: NDArray[Any] | None = None) -> float:
    """The mean of the values that are defined. If none of them has weight, they count equally."""
    defined = ~np.isnan(values)
    if weights is None or not weights[defined].any():
        weights = defined
    return float(np.average(values[defined], weights=weights[defined])) if defined.any() else math.nan


def rates(tp: Any, fp: Any, fn: Any, beta: float = 1.0) -> dict[str, NDArray[np.float64]]:
    """Precision, recall and, under "f1", the F-score. 0/0 is NaN."""
    square = beta * beta
    with np.errstate(invalid="ignore"):
        if square == math.inf:
            f_score = tp / (tp + fn)
        else:
            f_score = (1 + square) * tp / (square * (tp + fn) + (tp + fp))
        return {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "f1": f_score}


def confusion(
    truth: NDArray[np.uint32],
    predicted: NDArray[np.uint32],
    classes: int,
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64]:
    """`[true, predicted]`. NumPy allocates it, since running out of memory in the core would abort."""
    cells = np.zeros((classes, classes))
    _core.label_confusion(truth, predicted, weights, cells)
    return cells
