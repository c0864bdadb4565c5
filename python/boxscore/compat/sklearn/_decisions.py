"""The metrics of predicted labels."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ... import _core
from ..._base.arguments import array, choice, number
from ..._base.errors import InputError
from ..._base.labels import Label
from ..._classifier.labels import Labels, flags, in_order, listed
from . import _arguments as arguments

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    _Floats = NDArray[np.float64]
    _Rate = float | _Floats


def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of samples with nothing wrong or, without `normalize`, their number."""
    counts = _read(y_true, y_pred, sample_weight).counts()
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
    decisions = _read(y_true, y_pred, sample_weight)
    if not isinstance(decisions, _SingleLabel):
        raise InputError("multilabel-indicator is not supported; give one label per sample, or one column")
    chosen = decisions.labels if labels is None else _chosen(labels, decisions)
    if set(chosen).isdisjoint(decisions.truth.distinct):
        raise InputError(f"At least one label specified must be in y_true; labels is [{listed(chosen)}]")
    cells = decisions.engine(chosen).confusion()[:-1, :-1]
    if len(chosen) == 1:
        message = "A single label was found in 'y_true' and 'y_pred'; for a full matrix, list all in labels"
        arguments.warn("one-class", message)
    if normalize is None:
        weights = array(1 if sample_weight is None else sample_weight, "sample_weight")
        whole = weights.dtype.kind in "biu"
        if whole and cells.max() >= 2**53:
            # Floats have rounded such sums.
            exact = np.zeros((len(chosen) + 1,) * 2, np.int64)
            np.add.at(exact, decisions.positions(chosen), weights.reshape(-1).astype(np.int64))
            return exact[:-1, :-1].copy()
        return np.ascontiguousarray(cells, np.int64 if whole else np.float64)
    axes = {"true": 1, "pred": 0, "all": None}
    sums = cells.sum(axis=axes[choice(normalize, "normalize", axes)], keepdims=True)
    return np.asarray(cells / np.where(sums == 0, 1, sums))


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
) -> tuple[_Rate, _Rate, _Rate, NDArray[Any] | None]:
    """Precision, recall, F-score and the number of truths: per label, or averaged and then with None last.

    labels: which to report. Samples of other labels still count against them.
    average: None, "binary" (that of `pos_label`), "micro", "macro", "weighted" or (multi-label) "samples".
    zero_division: the value of 0/0: 0, 1, NaN, which averages skip, or "warn", which is 0 with a warning.
    """
    beta = number(beta, "beta", 0)
    undefined = _zero_division(zero_division)
    decisions = _read(y_true, y_pred, sample_weight)
    cells, support = _rows(decisions, labels, pos_label, average)
    rates = _core.class_rates(tp=cells[:, 0], fp=cells[:, 1], misses=cells[:, 2], beta=beta)
    columns = rates["precision"], rates["recall"], rates["f_score"]
    # At either end of beta the F-score is another rate, whose warning is enough.
    names = ("precision", "recall", "f-score" if 0 < beta < math.inf else None)
    for values, name, lacking in zip(
        columns, names, ("predicted", "true", "true nor predicted"), strict=True
    ):
        gaps = np.isnan(values)
        values[gaps] = undefined
        if gaps.any() and zero_division == "warn" and name and name in warn_for:
            _warn_of_gaps(name, lacking, len(values), average)

    if average is None:
        return (*columns, support)
    weights = (
        support.astype(float)
        if average == "weighted"
        else decisions.weights
        if average == "samples"
        else None
    )
    precision, recall, f_score = (_core.mean(values, weights) for values in columns)
    return precision, recall, f_score, None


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
    ) -> _Rate:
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
    ) -> _Rate: ...


precision_score = _one_rate("precision_score", "precision", 0)
recall_score = _one_rate("recall_score", "recall", 1)
f1_score = _one_rate("f1_score", "f-score", 2)


@dataclass(frozen=True)
class _SingleLabel:
    truth: Labels
    predicted: Labels
    weights: _Floats | None

    @property
    def labels(self) -> list[Label]:
        return in_order(self.truth.distinct + self.predicted.distinct)

    def positions(self, chosen: Sequence[Any]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Each sample's places among `chosen`. All other labels share the place after them."""
        places = {label: place for place, label in enumerate(chosen)}
        truth, predicted = (
            np.array([places.get(label, len(chosen)) for label in side.distinct], np.uint32).take(side.rows)
            for side in (self.truth, self.predicted)
        )
        return truth, predicted

    def engine(self, chosen: Sequence[Any]) -> _core.Classification:
        truth, predicted = self.positions(chosen)
        return _core.Classification(truth, classes=len(chosen) + 1, predicted=predicted, weights=self.weights)

    def counts(self) -> _core.DecisionCounts:
        return self.engine(self.labels).counts()

    def rows(self, chosen: Sequence[Any] | None) -> list[int] | slice:
        """The places of the chosen labels in `counts()`, whose last class has no samples."""
        places = {label: place for place, label in enumerate(self.labels)}
        return slice(-1) if chosen is None else [places.get(label, -1) for label in chosen]


@dataclass(frozen=True)
class _MultiLabel:
    """The matrices hold flags as `[class, sample]`."""

    truth: NDArray[np.uint8]
    predicted: NDArray[np.uint8]
    weights: _Floats | None

    def counts(self) -> _core.DecisionCounts:
        return _core.Classification(
            self.truth, classes=len(self.truth), predicted=self.predicted, weights=self.weights
        ).counts()

    def cells_by_sample(self, chosen: Sequence[Any] | None) -> _Floats:
        """A row of tp, fp and fn for each sample, found by swapping samples and classes."""
        rows = self.rows(chosen)
        truth, predicted = (np.ascontiguousarray(side[rows].T) for side in (self.truth, self.predicted))
        cells = _cells(_MultiLabel(truth, predicted, None).counts())
        return cells if self.weights is None else cells * self.weights[:, None]

    def rows(self, chosen: Sequence[Any] | None) -> list[int] | slice:
        if chosen is None:
            return slice(None)
        if unknown := [label for label in chosen if label not in range(len(self.truth))]:
            raise InputError(
                f"All labels must be in [0, n labels) for multilabel targets; labels has {listed(unknown)}, "
                f"and there are {len(self.truth):,} columns"
            )
        return list(map(int, chosen))


def _cells(counts: _core.DecisionCounts) -> _Floats:
    """A row of tp, fp and fn for each class."""
    return np.column_stack([counts["per_class"][key] for key in ("tp", "fp", "fn")])


def _read(y_true: object, y_pred: object, sample_weight: object) -> _SingleLabel | _MultiLabel:
    truth, predicted = arguments.read_target(y_true, "y_true"), arguments.read_target(y_pred, "y_pred")
    if truth.shape != predicted.shape:
        problem = (
            "Found input variables with inconsistent numbers of samples"
            if len(truth) != len(predicted)
            else "Classification metrics can't handle a mix of targets"
        )
        raise InputError(
            f"{problem}: y_true has shape {truth.shape} and y_pred {predicted.shape}; give them one shape"
        )
    weights = arguments.sample_weights(sample_weight, len(truth))
    if truth.ndim == 2:
        return _MultiLabel(flags(truth, "y_true"), flags(predicted, "y_pred"), weights)
    found = _SingleLabel(
        arguments.read_labels(truth, "y_true"), arguments.read_labels(predicted, "y_pred"), weights
    )
    _check_one_kind(found.truth.distinct[0], found.predicted.distinct[0], "y_pred")
    return found


def _check_one_kind(true: object, other: object, what: str) -> None:
    if isinstance(true, str) != isinstance(other, str):
        raise InputError(
            f"Mix of label input types: y_true has {listed([true])} and {what} {listed([other])}; "
            "use numbers in both, or text in both"
        )


def _chosen(labels: object, decisions: _SingleLabel | _MultiLabel) -> list[Any]:
    values = array(labels, "labels")
    if values.ndim != 1:
        raise InputError(f"labels is {listed([labels])}; give a list of labels", place="labels")
    chosen = [arguments.read_label(label, "an entry of labels") for label in values.tolist()]
    if isinstance(decisions, _SingleLabel):
        for label in chosen:
            _check_one_kind(decisions.truth.distinct[0], label, "labels")
    return chosen


def _rows(
    decisions: _SingleLabel | _MultiLabel, labels: object, pos_label: object, average: str | None
) -> tuple[_Floats, NDArray[Any]]:
    """The rows of tp, fp and fn that `average` takes the mean of, and each row's truths."""
    if average is not None:
        choice(average, "average", ("binary", "micro", "macro", "weighted", "samples"))
    positive = None if pos_label is None else arguments.read_label(pos_label, "pos_label")
    if average == "binary":
        chosen: list[Any] | None = [_checked_positive(positive, decisions)]
    else:
        chosen = None if labels is None else _chosen(labels, decisions)
        if positive not in (None, 1):
            message = (
                f"Note that pos_label (set to {positive!r}) is ignored when average is {average!r}; for that "
                f"class alone, give labels=[{positive!r}]"
            )
            arguments.warn("unused-positive", message)

    whole = decisions.weights is None
    if average != "samples":
        counts = decisions.counts()
        cells = _cells(counts)[decisions.rows(chosen)]
        # With no sample right, scikit-learn's counts are floats.
        whole &= counts["right"] > 0 or isinstance(decisions, _MultiLabel)
    elif isinstance(decisions, _MultiLabel):
        cells = decisions.cells_by_sample(chosen)
    else:
        raise InputError("Samplewise metrics are not available for one label per sample; use another average")
    if average == "micro":
        cells = cells.sum(axis=0, keepdims=True)
    return cells, (cells[:, 0] + cells[:, 2]).astype(np.int64 if whole else np.float64)


def _checked_positive(positive: object, decisions: _SingleLabel | _MultiLabel) -> object:
    if isinstance(decisions, _MultiLabel) or len(labels := decisions.labels) > 2:
        task = "multilabel-indicator" if isinstance(decisions, _MultiLabel) else "multiclass"
        raise InputError(
            f"Target is {task} but average='binary'; set average to 'micro', 'macro', 'weighted' or None"
        )
    if positive is None or (len(labels) == 2 and positive not in labels):
        raise InputError(f"pos_label={positive} is not a valid label; choose from {listed(labels)}")
    return positive


def _zero_division(value: object) -> float:
    if isinstance(value, str) and value == "warn":
        return 0.0
    if isinstance(value, numbers.Real) and (value in (0, 1) or math.isnan(value)):
        return float(value)
    raise InputError(f"zero_division is {value!r}; give 'warn', 0, 1 or NaN", place="zero_division")


def _warn_of_gaps(rate: str, lacking: str, rows: int, average: str | None) -> None:
    row, item = ("samples", "labels") if average == "samples" else ("labels", "samples")
    where = "due to" if rows == 1 else f"in {row} with"
    message = (
        f"{rate.capitalize()} is ill-defined and being set to 0.0 {where} no {lacking} {item}. "
        "Choose its value with zero_division."
    )
    arguments.warn("zero-division", message, undefined=True)
