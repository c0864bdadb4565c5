"""The areas under the ROC and precision-recall curves, and their averages over classes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import choice, finite, number
from ..._base.errors import InputError
from ..._classifier.labels import flags, in_order, listed
from ..._classifier.score_matrix import ScoreMatrix
from . import _arguments as arguments
from ._curves import samples_of, warn_of_no_positives

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    _Floats = NDArray[np.float64]

_AVERAGES = ("micro", "macro", "samples", "weighted")


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: float | str = 1,
    sample_weight: ArrayLike | None = None,
) -> float | NDArray[np.float64]:
    """Each gain in recall times the precision there, with no envelope. Without positives 0, with a warning.

    More than two labels are each taken against the rest, with a column of scores for each in sorted order.
    """
    if average is not None:
        choice(average, "average", _AVERAGES)
    positive = arguments.read_label(pos_label, "pos_label")
    truth = arguments.read_target(y_true, "y_true")
    scores = arguments.read_scores(y_score, len(truth))
    weights = arguments.sample_weights(sample_weight, len(truth))

    found = None if truth.ndim == 2 else arguments.read_labels(truth, "y_true")
    hits: NDArray[Any]
    if found and len(found.distinct) <= 2:
        if len(found.distinct) == 2 and positive not in found.distinct:
            raise InputError(
                f"pos_label={positive} is not a valid label; choose from {listed(found.distinct)}"
            )
        hits, average = samples_of(found, positive)[None], "macro"
    elif positive != 1:
        raise InputError("Parameter pos_label is fixed to 1 unless there are just two labels; leave it out")
    elif found:
        hits = arguments.positions(found, in_order(found.distinct))
    else:
        hits = _indicators(truth)
    classes = len(found.distinct) if found and hits.ndim == 1 else len(hits)
    return _averaged("average_precision", hits, _checked(classes, scores), weights, average)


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
    """The area under the ROC curve.

    Of two labels the greater is positive. With one class only, the result is NaN, with a warning.
    """
    if average is not None:
        choice(average, "average", _AVERAGES)
    choice(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    max_fpr = 1.0 if max_fpr is None else number(max_fpr, "max_fpr", 1e-100, 1)
    truth = arguments.read_target(y_true, "y_true")
    scores = arguments.read_scores(y_score, len(truth))
    weights = arguments.sample_weights(sample_weight, len(truth))

    result: float | _Floats
    if truth.ndim == 2:
        hits = _indicators(truth)
        result = _averaged("roc_auc", hits, _checked(len(hits), scores), weights, average, max_fpr)
    elif scores.shape[1] <= 2 and (positives := _positives(truth)) is not None:
        result = _binary(positives, scores, weights, max_fpr)
    elif max_fpr < 1:
        raise InputError("Partial AUC computation not available in multiclass setting; leave max_fpr out")
    else:
        result = _multi_class(truth, scores, weights, average, multi_class, labels)

    if np.isnan(result).any():
        message = "Only one class is present in y_true. ROC AUC score is not defined in that case."
        arguments.warn("one-class", message, undefined=True)
    return result


def _indicators(truth: NDArray[Any]) -> NDArray[np.uint8]:
    signed = truth.dtype.kind in "if" and (np.abs(truth) == 1).all()
    return flags(truth > 0 if signed else truth, "y_true")


def _checked(classes: int, scores: NDArray[Any]) -> ScoreMatrix:
    if scores.shape[1] != classes:
        wanted = (
            "the positive label's column alone" if classes == 1 else f"{classes:,} columns, one per class"
        )
        raise InputError(f"y_score has shape {scores.shape}; give {wanted}", place="y_score")
    return arguments.score_matrix(scores)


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
    found = arguments.read_labels(truth, "y_true")
    greater = found.distinct.index(in_order(found.distinct)[-1])
    return np.equal(found.rows, greater).view(np.uint8) if len(found.distinct) <= 2 else None


def _binary(hits: NDArray[np.uint8], scores: NDArray[Any], weights: _Floats | None, max_fpr: float) -> float:
    if scores.shape[1] != 1:
        if hits.all() or not hits.any():
            return math.nan
        raise InputError(
            f"y_score should be a 1d array for two classes, got an array of shape {scores.shape} instead; "
            "give the greater label's column, y_score[:, 1]"
        )
    if weights is not None or max_fpr < 1:
        return float(
            _averaged("roc_auc", hits[None], arguments.score_matrix(scores), weights, "macro", max_fpr)
        )
    try:
        return _core.binary_auc(hits, np.require(arguments.as_floats(scores)[:, 0], requirements=["C", "A"]))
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
    found = arguments.read_labels(truth, "y_true")
    if multi_class == "raise":
        raise InputError("multi_class must be in ('ovo', 'ovr'), since there are more than two classes")
    if scores.shape[1] == 1:
        raise InputError("`y_score` needs to be of shape `(n_samples, n_classes)` for more than two classes")
    matrix = arguments.score_matrix(scores)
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

    classes = arguments.column_classes(found, labels)
    arguments.check_columns(classes, scores.shape[1], labels)
    positions = arguments.positions(found, classes)
    if multi_class == "ovr":
        return _averaged("roc_auc", positions, matrix, weights, average)
    if weights is not None:
        raise InputError("sample_weight is not supported for multiclass one-vs-one ROC AUC; leave it out")
    return _core.Classification(positions, classes=len(classes), scores=matrix.engine).one_vs_one(
        average or "macro"
    )


def _averaged(
    area: str,
    truth: NDArray[Any],
    scores: ScoreMatrix,
    weights: _Floats | None,
    average: str | None,
    max_fpr: float = 1.0,
) -> float | _Floats:
    """Unlike in the engine's means, one undefined area makes the mean undefined, unless it has no weight."""
    shares = None
    if average == "samples":
        # Samples and classes change places, so the samples' weights become shares of the mean.
        classes, samples = scores.shape
        truth = (
            np.equal.outer(truth, np.arange(classes)).view(np.uint8)
            if truth.ndim == 1
            else flags(truth.view(bool), "y_true")
        )
        scores = ScoreMatrix((scores.parts[0].T,), tuple(range(samples)), scores.span)
        shares, weights = weights, None
    engine = _core.Classification(truth, classes=len(scores.order), scores=scores.engine, weights=weights)
    columns = engine.areas(pooled=average == "micro", max_fpr=max_fpr)["per_row"]
    values = columns[area]
    if average == "weighted":
        shares = columns["positives"]
        if np.isclose(shares.sum(), 0):
            return 0.0
    if area == "average_precision" and not columns["positives"].all():
        warn_of_no_positives()
        values = np.nan_to_num(values)
    if average is None:
        return values
    return float(np.average(values if shares is None else np.where(shares == 0, 0, values), weights=shares))
