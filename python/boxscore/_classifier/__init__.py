"""Scores binary, multi-class and multi-label classifiers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._base.errors import announce
from .._base.labels import Label
from .evaluator import ClassifierEvaluator
from .input_warnings import input_warnings
from .inputs import DEFAULT_THRESHOLD, read_samples
from .result import ClassifierResult

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["ClassifierEvaluator", "ClassifierResult", "evaluate_classifier"]


def evaluate_classifier(
    truth: ArrayLike,
    *,
    scores: ArrayLike | None = None,
    predicted: ArrayLike | None = None,
    classes: Sequence[Label] | Mapping[Any, str] | None = None,
    positive: Label | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    weights: ArrayLike | None = None,
) -> ClassifierResult:
    """Score a classifier from lists, arrays, tensors or dataframe columns.

    Args:
        truth: One label per sample, whole numbers or text. For multi-label, a `[sample, class]`
            matrix of 0 and 1. A one-hot matrix with softmax scores or logits is multi-class.
        scores: The positive class's score for each sample, or a `[sample, class]` matrix. Scores are
            ranked as they are. A dataframe's columns are matched to the classes by name.
        predicted: The classifier's decisions, shaped like `truth`. Without them, a sample gets the class
            with the top score or, for binary and multi-label, each class that reaches `threshold`.
        classes: Names (label = position), the labels themselves, or a mapping from label to name. A list
            gives the order of the score columns.
        positive: The positive class of a binary problem. Needed unless the labels are 0/1, -1/1 or booleans.
        threshold: Scores at or above it are positive. The default applies only to probabilities: give 0
            for logits, or 50 for percentages.
        weights: One number per sample, 0 or more.
    """
    samples, guesses = read_samples(truth, scores, predicted, classes, positive, threshold, weights)
    result = ClassifierResult(samples, (*guesses, *input_warnings(samples)))
    announce(result.warnings)
    return result
