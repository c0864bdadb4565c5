"""`sklearn.metrics.roc_auc_score`, with the same arguments and results. scikit-learn is not needed."""

from __future__ import annotations

import math
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._classifier import areas as _areas
from .._classifier import inputs as _inputs
from .._classifier import labels as _labels
from .._errors import BoxscoreWarning, InputError
from .._sweeps import Classes
from .._values import array, choice, finite, number

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    _Floats = NDArray[np.float64]

__all__ = ["roc_auc_score"]


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> float | NDArray[np.float64]:
    """The area under the ROC curve, as scikit-learn 1.9 computes it.

    Of two labels the greater is positive. With one class only, the result is NaN, with a warning.
    Unlike scikit-learn, this refuses negative weights.
    """
    if average is not None:
        choice(average, "average", ("micro", "macro", "samples", "weighted"))
    choice(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    max_fpr = 1.0 if max_fpr is None else number(max_fpr, "max_fpr", 1e-100, 1)
    truth = _labels.label_array(y_true, "y_true")
    scores = _scores(y_score, len(truth))
    weights = (
        None if sample_weight is None else _inputs.read_weights(sample_weight, "sample_weight", len(truth))
    )

    result: float | _Floats
    if truth.ndim == 2:
        if scores.shape != truth.shape:
            raise InputError(f"y_score has shape {scores.shape}; give it y_true's shape, {truth.shape}")
        signed = truth.dtype.kind in "if" and (np.abs(truth) == 1).all()
        hits = _labels.flags(truth > 0 if signed else truth, "y_true")
        result = _averaged(_areas.Scored(hits, _by_class(scores), weights), average, max_fpr)
    elif scores.shape[1] <= 2 and (positives := _positives(truth)) is not None:
        result = _binary(positives, scores, weights, max_fpr)
    elif max_fpr < 1:
        raise InputError("Partial AUC computation not available in multiclass setting; leave max_fpr out")
    else:
        result = _multi_class(truth, scores, weights, average, multi_class, labels)

    if np.isnan(result).any():
        message = "Only one class is present in y_true. ROC AUC score is not defined in that case."
        # A caller who filters scikit-learn's warning has imported it.
        theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
        warnings.warn(theirs(message) if theirs else BoxscoreWarning("one-class", message), stacklevel=2)
    return result


def _scores(value: object, samples: int) -> NDArray[Any]:
    """`[sample, column]`, not copied and not yet known to be finite if it is float32 or float64."""
    scores = array(value, "y_score")
    if scores.ndim not in (1, 2) or len(scores) != samples or scores.size == 0:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: y_true has {samples:,}, and "
            f"y_score has shape {scores.shape}; give one score, or one row of scores, per sample"
        )
    if scores.dtype.kind in "iu" and max(int(scores.max()), -int(scores.min())) > 2**53:
        # Floats would tie such numbers. Their ranks give the same AUC.
        scores = np.searchsorted(np.unique(scores), scores)
    if scores.dtype.kind in "biuf" and scores.itemsize <= 2:
        scores = scores.astype(np.float32)
    if scores.dtype not in (np.float32, np.float64):
        scores = finite(scores, "y_score")
    return scores.reshape(samples, -1)


def _by_class(scores: NDArray[Any]) -> _Floats:
    return np.ascontiguousarray(finite(scores, "y_score").T)


def _positives(truth: NDArray[Any]) -> NDArray[np.uint8] | None:
    """Which samples have the greater of two labels; None if there are more than two."""
    if truth.dtype.kind == "b":
        return np.ascontiguousarray(truth).view(np.uint8)
    if truth.dtype.kind in "iuf":
        low, high = truth.min(), truth.max()
        if float(low).is_integer() and float(high).is_integer():
            hits = truth == high
            adjacent = int(high) - int(low) <= 1 and truth.dtype.kind != "f"
            two = adjacent or (hits | (truth == low)).all()
            return hits.view(np.uint8) if two else None
    found = _encoded(truth)
    greater = found.distinct.index(_labels.in_order(found.distinct)[-1])
    return np.equal(found.rows, greater).view(np.uint8) if len(found.distinct) <= 2 else None


def _encoded(truth: NDArray[Any]) -> _labels.Labels:
    found = _labels.encode(truth, "y_true")
    if len(set(map(type, found.distinct))) > 1:
        raise InputError(f"y_true mixes numbers and text, {_labels.listed(found.distinct)}; use one kind")
    return found


def _binary(hits: NDArray[np.uint8], scores: NDArray[Any], weights: _Floats | None, max_fpr: float) -> float:
    if scores.shape[1] != 1:
        if hits.all() or not hits.any():
            return math.nan
        raise InputError(
            f"y_score should be a 1d array for two classes, got an array of shape {scores.shape} instead; "
            "give the greater label's column, y_score[:, 1]"
        )
    if weights is not None or max_fpr < 1:
        return float(_areas.Scored(hits[None], _by_class(scores), weights).areas(max_fpr).auc[0])
    try:
        return _core.binary_auc(hits, np.require(scores[:, 0], requirements=["C", "A"]))
    except InputError:
        # The core notices a bad score in passing; only then is it worth a pass to find which.
        finite(scores[:, 0], "y_score")
        raise


def _multi_class(
    truth: NDArray[Any],
    scores: NDArray[Any],
    weights: _Floats | None,
    average: str | None,
    multi_class: str,
    labels: object,
) -> float | _Floats:
    found = _encoded(truth)
    if multi_class == "raise":
        raise InputError("multi_class must be in ('ovo', 'ovr'), since there are more than two classes")
    if scores.shape[1] == 1:
        raise InputError("`y_score` needs to be of shape `(n_samples, n_classes)` for more than two classes")
    by_class = _by_class(scores)
    if not np.allclose(1, scores.sum(axis=1)):
        raise InputError(
            "Target scores need to be probabilities for multiclass roc_auc, i.e. they should sum up to 1.0 "
            "over classes; apply softmax, or use boxscore.evaluate_classifier, which takes any scores"
        )
    if average == "samples" or (average == "micro" and multi_class == "ovo"):
        raise InputError(
            f"average must be one of 'macro', 'weighted' or, with 'ovr', 'micro' or None, not {average!r}"
        )
    if average is None and multi_class == "ovo":
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")

    classes = _labels.in_order(found.distinct)
    if labels is not None:
        given = _labels.encode(_labels.label_array(labels, "labels"), "labels")
        classes = [given.distinct[row] for row in given.rows]
        if len(classes) != len(given.distinct):
            raise InputError("Parameter 'labels' must be unique")
        if classes != _labels.in_order(classes):
            raise InputError("Parameter 'labels' must be ordered")
        if missing := _labels.in_order(set(found.distinct) - set(classes)):
            raise InputError(f"'y_true' contains labels not in parameter 'labels': {_labels.listed(missing)}")
    if len(classes) != len(by_class):
        counted = "classes in y_true" if labels is None else "given labels"
        raise InputError(
            f"Number of {counted} not equal to the number of columns in 'y_score': {len(classes)} and "
            f"{len(by_class)}; list the class of each column in labels"
        )

    positions = found.positions(Classes(tuple(classes), tuple(map(str, classes))))
    if multi_class == "ovr":
        hits = positions == np.arange(len(classes))[:, None]
        return _averaged(_areas.Scored(hits.view(np.uint8), by_class, weights), average, 1.0)
    if weights is not None:
        raise InputError("sample_weight is not supported for multiclass one-vs-one ROC AUC; leave it out")
    return _areas.one_vs_one(positions, by_class, None, average or "macro")


def _averaged(scored: _areas.Scored, average: str | None, max_fpr: float) -> float | _Floats:
    """One undefined AUC makes the mean undefined, unless it has no weight."""
    weights = None
    if average == "micro":
        scored = scored.pooled()
    elif average == "samples":
        weights = scored.weights
        scored = _areas.Scored(
            np.ascontiguousarray(scored.hits.T), np.ascontiguousarray(scored.scores.T), None
        )
    areas = scored.areas(max_fpr)
    if average is None:
        return areas.auc
    if average == "weighted":
        weights = areas.positives
        if np.isclose(weights.sum(), 0):
            return 0.0
    auc = areas.auc if weights is None else np.where(weights == 0, 0, areas.auc)
    return float(np.average(auc, weights=weights))
