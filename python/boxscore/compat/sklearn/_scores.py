"""The metrics that give each sample a value from its row of scores, and average those."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import floats
from ..._base.errors import InputError, announce
from ..._classifier.labels import flags, in_order, listed
from ..._metrics.score_arrays import finite_scores
from . import _arguments as arguments
from ._curves import samples_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    _Truth = NDArray[np.uint32] | NDArray[np.uint8]


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of samples whose class is among the `k` highest or, without `normalize`, their number.

    Of equal scores the last class ranks higher. Two classes have one column, the greater label's.
    labels: the class of each column, sorted, if some are not in `y_true`.
    """
    if not isinstance(k, numbers.Integral) or k < 1:
        raise InputError(f"k is {k!r}; give a whole number from 1 up", place="k")
    normalize = arguments.switch(normalize, "normalize")
    found = arguments.read_labels(arguments.read_target(y_true, "y_true"), "y_true")
    scores = arguments.read_scores(y_score, len(found.rows))
    weights = _weights(sample_weight, len(scores))
    classes = arguments.column_classes(found, labels)
    if len(classes) <= 2 and scores.shape[1] > 1:
        raise InputError(
            f"`y_true` is binary while y_score is 2d with {scores.shape[1]} classes; give the greater "
            "label's column, or list the class of each column in labels"
        )
    if len(classes) > 2 and scores.shape[1] == 1:
        raise InputError("`y_score` needs to be of shape `(n_samples, n_classes)` for more than two classes")
    arguments.check_columns(classes, max(scores.shape[1], 2), labels)

    if len(classes) == 2 and arguments.too_long_for_floats(scores):
        # Ranks in place of the scores would lose their signs.
        scores = scores.astype(float)
    scores, _ = finite_scores(arguments.as_floats(scores), "y_score")
    if k >= len(classes):
        message = f"'k' ({k}) greater than or equal to 'n_classes' ({len(classes)}), so every sample is right"
        arguments.warn("every-class", message, undefined=True)
    hits = _core.top_k_hits(arguments.positions(found, classes), scores, min(int(k), len(classes)))
    return float(_total(hits, weights, normalize))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The mean of -log(the true class's probability) or, without `normalize`, the sum.

    Columns follow the sorted labels, and a single one is the greater label's. Probabilities are kept one
    epsilon of their type from 0 and 1.
    labels: every class, if some are not in `y_true`.
    y_pred: the earlier name of `y_proba`.
    """
    normalize = arguments.switch(normalize, "normalize")
    if not (isinstance(y_pred, str) and y_pred == "deprecated"):
        if y_proba is not None:
            raise InputError("Cannot use both `y_pred` and `y_proba`, which name one argument; give y_proba")
        announce(
            [FutureWarning("`y_pred` was renamed to `y_proba` in version 1.9 of scikit-learn; use that")]
        )
        y_proba = y_pred
    truth = arguments.read_target(y_true, "y_true")
    probabilities, width = _probabilities(y_proba, len(truth))
    weights = _weights(sample_weight, len(truth))
    losses = _losses(_true_columns(truth, probabilities, labels), probabilities, width, logarithmic=True)
    return float(_total(losses, weights, normalize))


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: float | str | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance of the probabilities from the truth, over all classes.

    pos_label: the class of a single column. By default 1 or, of other numbers, the greater.
    labels: every class, if there are several columns and some classes are not in `y_true`.
    scale_by_half: halve the result, so that it is at most 1. "auto" does so for two classes.
    """
    positive = None if pos_label is None else arguments.read_label(pos_label, "pos_label")
    truth = arguments.read_target(y_true, "y_true")
    probabilities, width = _probabilities(y_proba, len(truth))
    weights = _weights(sample_weight, len(truth))
    columns = probabilities.shape[1]
    automatic = isinstance(scale_by_half, str) and scale_by_half == "auto"
    halved = columns <= 2 if automatic else arguments.switch(scale_by_half, "scale_by_half")
    true = _positives(truth, positive) if columns == 1 else _true_columns(truth, probabilities, labels)
    mean = _total(_losses(true, probabilities, width, logarithmic=False), weights, normalize=True)
    return float(mean / mean.dtype.type(2) if halved else mean)


def _probabilities(value: object, samples: int) -> tuple[NDArray[Any], np.dtype[Any]]:
    """`[sample, column]`, and the type that scikit-learn works in. Only NumPy's own types stay narrow."""
    declared, given = arguments.declared_type(value), arguments.read_scores(value, samples, "y_proba")
    values: NDArray[Any]
    if isinstance(declared, np.dtype) and declared in (np.float16, np.float32):
        width, values = declared, given.astype(np.float32, copy=False)
    else:
        width, values = np.dtype(float), given if given.dtype == float else floats(given, "y_proba")
    values, span = finite_scores(values, "y_proba")
    low, high = map(values.dtype.type, span)
    if high > 1 or low < 0:
        problem = f"greater than 1: {high}" if high > 1 else f"lower than 0: {low}"
        raise InputError(f"y_prob contains values {problem}; apply softmax or a sigmoid", "record", "y_proba")
    return values, width


def _positives(truth: NDArray[Any], positive: object) -> NDArray[np.uint32]:
    found = arguments.read_labels(truth, "y_true")
    if len(found.distinct) > 2:
        raise InputError(
            "The type of the target inferred from y_true is multiclass, and y_proba has one column; "
            "give a column for each class"
        )
    if positive is None:
        if isinstance(found.distinct[0], str):
            raise InputError(
                f"y_true takes value in {{{listed(found.distinct)}}} and pos_label is not specified; give it"
            )
        positive = 1 if found.distinct in ([0], [-1]) else in_order(found.distinct)[-1]
    return samples_of(found, positive).astype(np.uint32)


def _true_columns(truth: NDArray[Any], probabilities: NDArray[Any], labels: object) -> _Truth:
    """Each sample's class as a column of the probabilities, or else its flags."""
    columns = max(probabilities.shape[1], 2)
    if truth.ndim == 2:
        if labels is not None:
            raise InputError("y_true is a matrix, whose columns are the classes; leave labels out")
        arguments.check_columns(range(truth.shape[1]), columns, None, "y_proba")
        return flags(truth, "y_true")
    found = arguments.read_labels(truth, "y_true")
    given = in_order(found.distinct) if labels is None else arguments.listed_classes(found, labels)
    classes = in_order(given)
    if given != classes:
        message = (
            f"Labels passed were {labels}. Whatever their order, the columns are taken to be those of "
            f"{listed(classes)}; sort the labels, and the columns with them."
        )
        arguments.warn("class-order", message)
    if len(classes) == 1:
        raise InputError(
            f"{'y_true' if labels is None else 'labels'} contains only one label ({classes[0]}); list every "
            "class in labels"
        )
    arguments.check_columns(classes, columns, labels, "y_proba")
    return arguments.positions(found, classes)


def _losses(
    truth: _Truth, probabilities: NDArray[Any], width: np.dtype[Any], *, logarithmic: bool
) -> NDArray[Any]:
    def log(values: NDArray[Any]) -> NDArray[Any]:
        # NumPy's logarithm is not the system's, and scikit-learn's last digits follow it.
        return np.asarray(np.log(values.astype(width, copy=False)), values.dtype)

    half = width == np.float16
    losses, sum_to_one = _core.sample_losses(
        truth, probabilities, half=half, log=log if logarithmic else None
    )
    if not sum_to_one:
        message = "The y_prob values do not sum to one. They are scored as they are; apply softmax first."
        arguments.warn("not-probabilities", message)
    return losses.astype(width, copy=False)


def _weights(value: object, samples: int) -> NDArray[Any] | None:
    return arguments.as_given(value, arguments.sample_weights(value, samples))


def _total(values: NDArray[Any], weights: NDArray[Any] | None, normalize: bool) -> Any:
    """The mean or the sum, in the type that the values and weights share, as in scikit-learn."""
    if normalize:
        return np.average(values, weights=weights)
    # A dot product would go to BLAS, whose last bits depend on its threads.
    return (values if weights is None else values * weights).sum()
