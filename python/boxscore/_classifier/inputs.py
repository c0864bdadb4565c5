"""Checks the arguments of `evaluate_classifier`, and turns them into `Samples`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import finite, number
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._sweeps import Classes
from .classes import column_order, flag_order, matrix_positive, of_labels, positive_position
from .labels import encode, flags, given_classes, is_code, label_array, listed, one_label
from .samples import Samples
from .score_matrix import ScoreMatrix
from .titles import mentioned, titles_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Default(float):
    """Tells a threshold that nobody chose from a chosen one of the same value. Released pickles name it."""


DEFAULT_THRESHOLD: float = _Default(0.5)


def is_default(threshold: object) -> bool:
    return isinstance(threshold, _Default)


def read_samples(
    truth: object,
    scores: object,
    predicted: object,
    classes: object,
    positive: object,
    threshold: object,
    weights: object,
) -> tuple[Samples, list[BoxscoreWarning]]:
    """The samples, and a warning for each thing that had to be assumed. The scores may be the caller's."""
    if scores is None and predicted is None:
        raise InputError("there is nothing to score; give scores or predicted (--scores, --predicted)")
    guesses: list[BoxscoreWarning] = []
    labels = label_array(truth, "truth")
    wanted = None if positive is None else one_label(positive, "positive")
    if labels.ndim == 1:
        samples, guesses = _single_label(labels, scores, predicted, classes, wanted)
    else:
        samples = read_matrices(labels, titles_of(truth), scores, predicted, classes)
        if is_default(threshold) and samples.engine.is_one_hot_multi_class():
            decided = None if samples.predicted is None else _core.one_hot_positions(samples.predicted)
            samples = replace(samples, truth=_core.one_hot_positions(samples.truth), predicted=decided)
        samples = replace(
            samples, positive=matrix_positive(samples.classes, wanted, multi_label=samples.truth.ndim == 2)
        )
    if weights is not None:
        samples = replace(samples, weights=read_weights(weights, "weights", len(labels)))
    check_title(samples, titles_of(scores), chosen=positive is not None)
    samples, score_warnings = with_threshold(samples, threshold)
    return samples, guesses + score_warnings


def read_weights(value: object, what: str, samples: int) -> NDArray[np.float64]:
    weights = finite(value, what)
    if weights.shape not in ((samples,), (samples, 1)):
        raise InputError(
            f"{what} has shape {weights.shape} for {samples:,} samples; give one number each", place=what
        )
    weights = weights.flatten()
    if weights.min() < 0:
        first = np.argmax(weights < 0)
        raise InputError(f"{what}[{first}] is {weights[first]}; a weight is 0 or more", "record", what)
    # AUC multiplies two sums of weights, which must neither overflow nor vanish.
    if not 1e-100 <= weights.max() <= 1e100:
        raise InputError(
            f"the largest of {what} is {weights.max():g}; scale it to between 1e-100 and 1e100", "limit", what
        )
    return weights


def read_scores(value: object, samples: int) -> NDArray[Any]:
    """The scores as a `[column, sample]` view, of float32 or float64."""
    return ScoreMatrix.read(value, samples).parts[0].T


def _single_label(
    values: NDArray[Any], scores: object, predicted: object, given: object, positive: Label | None
) -> tuple[Samples, list[BoxscoreWarning]]:
    truth = encode(values, "truth")
    decided = None if predicted is None else encode(label_array(predicted, "predicted"), "predicted")
    if decided and len(decided.rows) != len(values):
        raise InputError(
            f"predicted has {len(decided.rows):,} labels for {len(values):,} samples; give one each",
            place="predicted",
        )
    if decided and given is None:
        decided = decided.spelled_like(truth)
    matrix = None if scores is None else ScoreMatrix.read(scores, len(values))
    columns, titles = 0 if matrix is None else len(matrix.order), titles_of(scores)
    if titles and len(titles) != columns:
        titles = None
    classes, order, guesses = of_labels(truth, decided, given, positive, columns, titles)
    if columns == 1 and len(classes.labels) > 2:
        raise InputError(
            f"one column of scores suits two classes, and there are {len(classes.labels):,}: "
            f"{listed(classes.labels)}; give one column per class, or relabel the samples as two classes"
            + ". The winning class's confidence alone gives no AUC, so leave scores out"
            * bool(decided),
            "classes",
        )

    samples = Samples(
        classes=classes,
        positive=positive_position(classes, positive),
        truth=truth.positions(classes),
        predicted=decided.positions(classes) if decided else None,
        scores=None if matrix is None else matrix.ordered(order),
    )
    return samples, guesses


def read_matrices(
    values: NDArray[Any], titles: list[str] | None, scores: object, predicted: object, given: object
) -> Samples:
    truth = flags(values, "truth")
    classes = Classes(tuple(range(len(truth))), tuple(titles or map(str, range(len(truth)))))
    if given is not None:
        classes = given_classes(given, text_labels=False)
        if len(classes.labels) != len(truth):
            raise InputError(
                f"classes has {len(classes.labels):,} entries for {len(truth):,} columns of truth",
                place="classes",
            )
        if column_order(classes, len(truth), titles) != list(range(len(truth))):
            raise InputError(
                f"the columns of truth, {listed(titles or [])}, are in another order than classes, "
                f"{listed(classes.names)}; order them alike",
                "columns",
                "truth",
            )

    def order(shape: tuple[int, ...], what: str, value: object) -> list[int]:
        if shape != truth.shape:
            raise InputError(
                f"{what} has shape {shape[::-1]}; give it truth's shape, {values.shape}", place=what
            )
        return flag_order(what, titles_of(value), titles or classes.names)

    samples = Samples(classes=classes, positive=None, truth=truth)
    if predicted is not None:
        decided = flags(label_array(predicted, "predicted"), "predicted")
        samples = replace(samples, predicted=decided[order(decided.shape, "predicted", predicted)])
    if scores is not None:
        matrix = ScoreMatrix.read(scores, len(values))
        samples = replace(samples, scores=matrix.ordered(order(matrix.shape, "scores", scores)))
    return samples


def check_title(samples: Samples, titles: Sequence[str] | None, *, chosen: bool) -> None:
    """Refuses a lone column of scores that is titled for the negative class.

    `chosen` is whether the caller named the positive class.
    """
    if not titles or len(samples.scored_classes) != 1 or samples.positive is None:
        return
    other, names = 1 - samples.positive, samples.classes.names
    position, plain = mentioned(titles[0], samples.classes)
    if position != other:
        return
    # `score_0` may be a model's first output. It is the other class's only if the scores say so as well.
    overruled = chosen and is_code(names[other])
    if plain or (not overruled and samples.engine.areas()["per_row"]["roc_auc"][0] < 0.5):
        raise InputError(
            f"the scores are titled {titles[0]!r}, for class {names[other]!r}, but the positive class is "
            f"{names[samples.positive]!r}; give that class's column, or make {names[other]!r} positive "
            "(--positive). If the title means something else, rename the column",
            "classes",
            "scores",
        )


def with_threshold(samples: Samples, given: object) -> tuple[Samples, list[BoxscoreWarning]]:
    """The samples with their threshold, and a warning if the scores are not probabilities.

    They get none where the decisions are given, go to the top score, or cannot be made.
    """
    threshold, chosen = number(given, "threshold"), not is_default(given)
    applies = samples.predicted is None and samples.task != "multi-class"
    if not applies and threshold != DEFAULT_THRESHOLD:
        reason = "the top score decides" if samples.predicted is None else "predicted holds the decisions"
        raise InputError(
            f"threshold {threshold:g} would have no effect, since {reason}; leave it out", place="threshold"
        )
    if not samples.scored_classes:
        return samples, []

    kind, guesses = samples.engine.score_kind(), []
    if applies and (chosen or kind["suits_default_threshold"]):
        samples = replace(samples, threshold=threshold)
    spread = f"the scores run from {kind['low']:.3g} to {kind['high']:.3g}, so they are not probabilities"
    if kind["needs_softmax"]:
        message = (
            f"{spread}; AUC, AP and the curves rank each column as it is. For the figures of the "
            "probabilities, apply softmax first; accuracy does not change"
        )
        guesses.append(BoxscoreWarning("raw-scores", message))
    if not samples.outline["decided"]:
        message = (
            f"{spread}, and accuracy, precision, recall and F1 are undefined until you set threshold "
            "(--threshold): 0 for logits, 50 for percentages. AUC and AP need none"
        )
        guesses.append(BoxscoreWarning("default-threshold", message))
    return samples, guesses
