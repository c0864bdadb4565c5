"""Scores binary, multi-class and multi-label classifiers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._base.errors import InputError, announce
from .._base.labels import Label
from .evaluator import ClassifierEvaluator
from .input_warnings import input_warnings
from .inputs import DEFAULT_THRESHOLD, read_samples
from .labels import given_classes
from .result import ClassifierResult
from .yolo_results import model_outputs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["ClassifierEvaluator", "ClassifierResult", "evaluate_classifier"]


def evaluate_classifier(
    truth: ArrayLike | os.PathLike[str],
    *,
    scores: ArrayLike | Iterable[Any] | None = None,
    predicted: ArrayLike | os.PathLike[str] | None = None,
    classes: Sequence[Label] | Mapping[Any, str] | None = None,
    positive: Label | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    weights: ArrayLike | None = None,
    split: str | None = None,
) -> ClassifierResult:
    """Score a classifier from lists, arrays, tensors, dataframe columns or folders.

    Args:
        truth: One label per sample, whole numbers or text. For multi-label, a `[sample, class]`
            matrix of 0 and 1. A one-hot matrix with softmax scores or logits is multi-class.
            A path is a dataset with a folder of pictures for each class.
        scores: The positive class's score for each sample, or a `[sample, class]` matrix. Scores are
            ranked as they are. A dataframe's columns are matched to the classes by name.
            A list of Ultralytics' `Results` is such a matrix. A matrix of over 64 MiB is not copied: if it
            changes later, the result keeps its figures and refuses to make curves.
        predicted: The classifier's decisions, shaped like `truth`. Without them, a sample gets the class
            with the top score or, for binary and multi-label, each class that reaches `threshold`.
            With class folders, it is the folder of the text that YOLO's `predict` saved.
        classes: Names (label = position), the labels themselves, or a mapping from label to name. A list
            gives the order of the score columns. With class folders, it has the model's names for them.
        positive: The positive class of a binary problem. Needed unless the labels are 0/1, -1/1 or booleans.
        threshold: Scores at or above it are positive. The default applies only to probabilities: give 0
            for logits, or 50 for percentages.
        weights: One number per sample, 0 or more.
        split: The split of a dataset of class folders; by default val, or else test.
    """
    if isinstance(truth, str | os.PathLike):
        from .pictures import read_pictures

        samples, guesses = read_pictures(
            truth, scores, predicted, classes, positive, threshold, weights, split
        )
    elif split is not None:
        raise InputError("split is for class folders, and truth is no path; leave it out", place="split")
    else:
        matrix: object = scores
        if outputs := model_outputs(scores):
            classes = outputs.names if classes is None else classes
            matrix = outputs.scores_for(given_classes(classes, text_labels=True))
        samples, guesses = read_samples(truth, matrix, predicted, classes, positive, threshold, weights)
    samples = replace(samples, scores=samples.scores and samples.scores.kept())
    result = ClassifierResult(samples, (*guesses, *input_warnings(samples)))
    if samples.scores and samples.scores.watched:
        # The usual figures, and the ranks for any k, then hold whatever becomes of the caller's array.
        result.metrics()
        result.top_k_accuracy(2)
    announce(result.warnings)
    return result
