"""The counts and rates of predicted labels. Pickled scorers name this module, so these cannot move."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..._base.arguments import array, choice, number
from . import _arguments as arguments
from ._averages import averaging, check_zero_division
from ._targets import chosen_labels, read, read_single

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from ._averages import Rate


def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of samples with nothing wrong or, without `normalize`, their number."""
    counts = read(y_true, y_pred, sample_weight).engine().counts()
    return counts["accuracy"] if arguments.switch(normalize, "normalize") else counts["right"]


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> NDArray[Any]:
    """Counts as `[true, predicted]`.

    labels: the rows and columns; samples that involve another label are dropped. By default, all, sorted.
    normalize: give shares of each "true" label, of each "pred", or of "all". 0/0 is 0.
    """
    targets = read_single(y_true, y_pred, sample_weight)
    chosen = targets.matrix_labels(labels)
    cells = targets.engine(chosen).confusion()[:-1, :-1]
    if normalize is None:
        weights = array(1 if sample_weight is None else sample_weight, "sample_weight")
        whole = weights.dtype.kind in "biu"
        if whole and cells.max() >= 2**53:
            # Floats have rounded such sums.
            exact = np.zeros((len(chosen) + 1,) * 2, np.int64)
            np.add.at(exact, targets.positions(chosen), weights.reshape(-1).astype(np.int64))
            return exact[:-1, :-1].copy()
        return np.ascontiguousarray(cells, np.int64 if whole else np.float64)
    axes = {"true": 1, "pred": 0, "all": None}
    sums = cells.sum(axis=axes[choice(normalize, "normalize", axes)], keepdims=True)
    return np.asarray(cells / np.where(sums == 0, 1, sums))


def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> NDArray[Any]:
    """`[[tn, fp], [fn, tp]]` for each label against the rest or, with `samplewise`, for each sample."""
    targets = read(y_true, y_pred, sample_weight)
    chosen, weights = chosen_labels(labels, targets), arguments.as_given(sample_weight, targets.weights)
    if weights is not None and weights.dtype.kind != "f" and weights.itemsize < 8:
        # Products of narrow integers would wrap around.
        weights = weights.astype(np.int64)
    if arguments.switch(samplewise, "samplewise"):
        tp, fp, fn = targets.by_sample(chosen, weights)
        total = len(targets.labels if chosen is None else chosen) * (1 if weights is None else weights)
    else:
        tp, fp, fn = targets.by_class(chosen)
        total = targets.samples if weights is None else weights.sum()
    return np.column_stack([total - tp - fp - fn, fp, fn, tp]).reshape(-1, 2, 2)


def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: float | str | None = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> tuple[Rate, Rate, Rate, NDArray[Any] | None]:
    """Precision, recall, F-score and the number of truths: per label, or averaged and then with None last.

    labels: which to report. Samples of other labels still count against them.
    average: None, "binary" (that of `pos_label`), "micro", "macro", "weighted" or (multi-label) "samples".
    zero_division: the value of 0/0: 0, 1, NaN, which averages skip, or "warn", which is 0 with a warning.
    """
    beta = number(beta, "beta", 0)
    check_zero_division(zero_division)
    counts = averaging(read(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return *counts.rates(beta, warn_for), counts.outcomes.truths if average is None else None


def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: float | str | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Rate:
    """The F-score alone of `precision_recall_fscore_support`. Recall counts `beta` times as much."""
    beta = number(beta, "beta", 0)
    check_zero_division(zero_division)
    counts = averaging(read(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return counts.rates(beta, ("f-score",))[2]


def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: float | str | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> Rate:
    """tp / (tp + fp + fn), with the options of `f1_score`, except that `zero_division` cannot be NaN."""
    check_zero_division(zero_division, nan=False)
    return averaging(read(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division).jaccard()


def _one_rate(name: str, rate: str, position: int) -> _RateFunction:
    def score(
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        pos_label: float | str | None = 1,
        average: str | None = "binary",
        sample_weight: ArrayLike | None = None,
        zero_division: float | str = "warn",
    ) -> Rate:
        found = precision_recall_fscore_support(
            y_true,
            y_pred,
            labels=labels,
            pos_label=pos_label,
            average=average,
            warn_for=(rate,),
            sample_weight=sample_weight,
            zero_division=zero_division,
        )
        return found[:3][position]

    # Scorers are printed and pickled by their function's name.
    score.__name__ = score.__qualname__ = name
    score.__doc__ = f"The {rate} alone of `precision_recall_fscore_support`, by default that of `pos_label`."
    return score


class _RateFunction(Protocol):
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        labels: ArrayLike | None = ...,
        pos_label: float | str | None = ...,
        average: str | None = ...,
        sample_weight: ArrayLike | None = ...,
        zero_division: float | str = ...,
    ) -> Rate: ...


precision_score = _one_rate("precision_score", "precision", 0)
recall_score = _one_rate("recall_score", "recall", 1)
f1_score = _one_rate("f1_score", "f-score", 2)
