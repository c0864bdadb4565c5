"""The metrics of predicted labels that allow for chance."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING

import numpy as np

from ... import _core
from ..._base.arguments import choice
from ..._base.errors import InputError
from . import _arguments as arguments
from ._targets import read_single

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes that have truth. With `adjusted`, guessing scores 0."""
    adjusted = arguments.switch(adjusted, "adjusted")
    targets = read_single(y_true, y_pred, sample_weight)
    found = _core.agreement(targets.engine(), len(targets.matrix_labels(None)), adjusted=adjusted)
    if not found["truths"].all():
        arguments.warn("zero-division", "y_pred contains classes not in y_true, which the mean leaves out")
    return found["balanced_accuracy"]


def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of the truth and the predictions, from -1 to 1. It is 0 if either has one class."""
    targets = read_single(y_true, y_pred, sample_weight)
    correlation = _core.agreement(targets.engine(), len(targets.matrix_labels(None)))["matthews"]
    return 0.0 if math.isnan(correlation) else correlation


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """How far two lists of labels agree, from 0 for chance to 1.

    labels: the classes, in order; samples that involve another are dropped. By default, all, sorted.
    weights: "linear" or "quadratic" charges a disagreement by the distance between the two classes' places.
    replace_undefined_by: what is returned, with a warning, if chance could not disagree.
    """
    penalty = "flat" if weights is None else choice(weights, "weights", ("linear", "quadratic"))
    if not isinstance(replace_undefined_by, numbers.Real) or abs(replace_undefined_by) > 1:
        raise InputError(
            f"replace_undefined_by is {replace_undefined_by!r}; give a number from -1 to 1, or NaN",
            place="replace_undefined_by",
        )
    targets = read_single(y1, y2, sample_weight, ("y1", "y2"))
    chosen = targets.matrix_labels(labels)
    found = _core.agreement(targets.engine(chosen), len(chosen), penalty=penalty)
    if not math.isnan(found["kappa"]):
        return found["kappa"]
    cause = (
        "`y1`, `y2` and `labels` have only one label in common"
        if found["truths"].any()
        else "`y2` contains no labels that are present in both `y1` and `labels`"
    )
    message = (
        f"{cause}, so kappa is 0/0. It is given as {replace_undefined_by}; choose with replace_undefined_by."
    )
    arguments.warn("zero-division", message, undefined=True)
    return replace_undefined_by
