"""Checks the arguments of `evaluate_classifier`, and copies them into `Samples`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import BoxscoreWarning, InputError
from .._sweeps import Classes
from .._values import finite, number
from .classes import at_least_two, column_order, flag_order, named, of_columns, positive_position
from .labels import encode, flags, given_classes, in_order, label_array, listed, one_label
from .samples import Samples
from .titles import mentioned, titles_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Default(float):
    """Tells a threshold that nobody chose from a chosen one of the same value."""


DEFAULT_THRESHOLD: float = _Default(0.5)


def read_samples(
    truth: object,
    scores: object,
    predicted: object,
    classes: object,
    positive: object,
    threshold: object,
    weights: object,
) -> tuple[Samples, list[BoxscoreWarning]]:
    """The samples, and a warning for each thing that had to be assumed."""
    if scores is None and predicted is None:
        raise InputError("there is nothing to score; give scores or predicted (--scores, --predicted)")
    guesses: list[BoxscoreWarning] = []
    labels = label_array(truth, "truth")
    if labels.ndim == 1:
        samples = _single_label(labels, scores, predicted, classes, positive, guesses)
    elif positive is None:
        samples = _multi_label(labels, titles_of(truth), scores, predicted, classes)
    else:
        raise InputError("positive is for binary problems, and truth is a multi-label matrix; leave it out")
    return replace(
        samples,
        threshold=read_threshold(samples, threshold, guesses),
        weights=None if weights is None else read_weights(weights, "weights", len(labels)),
    ), guesses


def read_weights(value: object, what: str, samples: int) -> NDArray[np.float64]:
    weights = finite(value, what)
    if weights.shape not in ((samples,), (samples, 1)):
        raise InputError(f"{what} has shape {weights.shape} for {samples:,} samples; give one number each")
    weights = weights.flatten()
    if weights.min() < 0:
        place = np.argmax(weights < 0)
        raise InputError(f"{what}[{place}] is {weights[place]}; a weight is 0 or more")
    # AUC multiplies two sums of weights, which must neither overflow nor vanish.
    if not 1e-100 <= weights.max() <= 1e100:
        raise InputError(f"the largest of {what} is {weights.max():g}; scale it to between 1e-100 and 1e100")
    return weights


def read_scores(value: object, samples: int) -> NDArray[np.float64]:
    """As a `[column, sample]` view."""
    scores = finite(value, "scores")
    if scores.ndim not in (1, 2) or len(scores) != samples or scores.size == 0:
        raise InputError(
            f"scores has shape {scores.shape} for {samples:,} samples; give one score per sample, "
            "or a [sample, class] matrix"
        )
    return scores.reshape(samples, -1).T


def _take(matrix: NDArray[Any], rows: list[int]) -> NDArray[Any]:
    """A copy, so that the caller's later changes cannot reach the result."""
    return np.ascontiguousarray(matrix[rows])


def _single_label(
    values: NDArray[Any],
    scores: object,
    predicted: object,
    given: object,
    positive: object,
    guesses: list[BoxscoreWarning],
) -> Samples:
    truth = encode(values, "truth")
    decided = None if predicted is None else encode(label_array(predicted, "predicted"), "predicted")
    if decided and len(decided.rows) != len(values):
        raise InputError(
            f"predicted has {len(decided.rows):,} labels for {len(values):,} samples; give one each"
        )
    found = in_order(truth.distinct + (decided.distinct if decided else []))
    matrix = None if scores is None else read_scores(scores, len(values))
    columns, titles = 0 if matrix is None else len(matrix), titles_of(scores)
    if titles and len(titles) != columns:
        titles = None
    wanted = None if positive is None else one_label(positive, "positive")

    order = [0]
    if given is not None:
        classes = given_classes(given, text_labels=isinstance(found[0], str))
        if columns > 1:
            order = column_order(classes, columns, titles)
    elif isinstance(found[0], str) != isinstance(found[-1], str):
        raise InputError(
            f"the labels mix numbers and text, such as {listed([found[0], found[-1]])}; use one kind, "
            "or name the numbers in classes (--classes)"
        )
    elif columns > 1:
        column_of = {
            label: at for at, label in enumerate(of_columns(found, truth.boolean, columns, titles, guesses))
        }
        classes = named(in_order(column_of), truth.boolean)
        order = [column_of[label] for label in classes.labels]
    else:
        classes = named(at_least_two(found, wanted), truth.boolean)
    if columns == 1 and len(classes.labels) > 2:
        raise InputError(
            f"one column of scores suits two classes, and there are {len(classes.labels):,}: "
            f"{listed(classes.labels)}; give one column per class, or relabel the samples as two classes"
        )

    position = positive_position(classes, wanted)
    if columns == 1 and titles and position is not None and mentioned(titles[0], classes) == 1 - position:
        message = (
            f"the scores are titled {titles[0]!r} but count for class {classes.names[position]!r}; if they "
            f"are for {classes.names[1 - position]!r}, name it with positive (--positive)"
        )
        guesses.append(BoxscoreWarning("column-class", message))
    return Samples(
        classes=classes,
        positive=position,
        truth=truth.positions(classes),
        predicted=decided.positions(classes) if decided else None,
        scores=None if matrix is None else _take(matrix, order),
    )


def _multi_label(
    values: NDArray[Any], titles: list[str] | None, scores: object, predicted: object, given: object
) -> Samples:
    truth = flags(values, "truth")
    classes = Classes(tuple(range(len(truth))), tuple(titles or map(str, range(len(truth)))))
    if given is not None:
        classes = given_classes(given, text_labels=False)
        if len(classes.labels) != len(truth):
            raise InputError(
                f"classes has {len(classes.labels):,} entries for {len(truth):,} columns of truth"
            )

    def aligned(matrix: NDArray[Any], what: str, value: object) -> NDArray[Any]:
        if matrix.shape != truth.shape:
            raise InputError(f"{what} has shape {matrix.T.shape}; give it truth's shape, {values.shape}")
        return _take(matrix, flag_order(what, titles_of(value), titles or classes.names))

    decided = None if predicted is None else flags(label_array(predicted, "predicted"), "predicted")
    return Samples(
        classes=classes,
        positive=None,
        truth=truth,
        predicted=None if decided is None else aligned(decided, "predicted", predicted),
        scores=None if scores is None else aligned(read_scores(scores, len(values)), "scores", scores),
    )


def read_threshold(samples: Samples, given: object, guesses: list[BoxscoreWarning]) -> float | None:
    """None where the decisions are given, or go to the top score."""
    threshold, scores = number(given, "threshold"), samples.scores
    threshold_applies = samples.predicted is None and samples.task != "multi-class"
    if not threshold_applies and threshold != DEFAULT_THRESHOLD:
        reason = "the top score decides" if samples.predicted is None else "predicted holds the decisions"
        raise InputError(f"threshold {threshold:g} would have no effect, since {reason}; leave it out")
    if scores is None:
        return None

    low, high = scores.min(), scores.max()
    # Probabilities computed in single precision can overshoot by a rounding error.
    if low >= -1e-6 and high <= 1 + 1e-6:
        return threshold if threshold_applies else None
    spread = f"the scores run from {low:.3g} to {high:.3g}, so they are not probabilities"
    rivals = samples.task != "multi-label" and len(scores) > 1
    if rivals and not (high <= 0 and np.allclose(np.exp(scores[:, :1000]).sum(axis=0), 1, atol=0.02)):
        message = (
            f"{spread}; AUC, AP and the curves rank each column as it is. For the figures of the "
            "probabilities, apply softmax first; accuracy does not change"
        )
        guesses.append(BoxscoreWarning("raw-scores", message))
    if not threshold_applies or (rivals and isinstance(given, _Default)):
        return None
    if isinstance(given, _Default):
        message = (
            f"{spread}, yet accuracy, precision, recall and F1 use the default threshold of 0.5; set "
            "threshold (--threshold), which is 0 for logits. AUC and AP need none"
        )
        guesses.append(BoxscoreWarning("default-threshold", message))
    return threshold
