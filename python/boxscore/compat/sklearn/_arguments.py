"""Reads arguments as scikit-learn does, and warns as it does."""

from __future__ import annotations

import sys
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.arguments import array, finite
from ..._base.errors import BoxscoreWarning, InputError, announce
from ..._base.labels import Label
from ..._classifier.inputs import read_weights
from ..._classifier.labels import Labels, encode, in_order, label_array, listed
from ..._classifier.score_matrix import ScoreMatrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


def read_target(value: Any, what: str) -> NDArray[Any]:
    """One label per sample, or a `[sample, class]` matrix, which may be one of SciPy's sparse ones."""
    return label_array(value.toarray() if hasattr(value, "toarray") else value, what)


def read_labels(values: NDArray[Any], what: str) -> Labels:
    found = encode(values, what, blanks=True)
    if len(set(map(type, found.distinct))) > 1:
        raise InputError(f"{what} mixes numbers and text, {listed(found.distinct)}; use one kind", place=what)
    return found


def read_label(value: object, what: str) -> Any:
    """Any number or text. Some functions allow a label that no sample has, so that is not checked here."""
    label = array(value, what)
    if label.ndim or not isinstance(label.item(), str | int | float):
        raise InputError(f"{what} is {listed([value])}; give one label, a number or text", place=what)
    return label.item()


def listed_classes(found: Labels, labels: object) -> list[Label]:
    """The classes that the columns of scores stand for, in the order given."""
    given = read_labels(label_array(labels, "labels"), "labels")
    if len(given.rows) != len(given.distinct):
        raise InputError("Parameter 'labels' must be unique.")
    if missing := in_order(set(found.distinct) - set(given.distinct)):
        raise InputError(f"'y_true' contains labels not in parameter 'labels': {listed(missing)}")
    return [given.distinct[row] for row in given.rows.tolist()]


def column_classes(found: Labels, labels: object) -> list[Label]:
    """The same, where they must be sorted. By default they are the labels of the truth."""
    if labels is None:
        return in_order(found.distinct)
    classes = listed_classes(found, labels)
    if classes != in_order(classes):
        raise InputError("Parameter 'labels' must be ordered.")
    return classes


def check_columns(classes: Sized, columns: int, labels: object, what: str = "y_score") -> None:
    if len(classes) != columns:
        counted = "classes in y_true" if labels is None else "given labels"
        raise InputError(
            f"Number of {counted} not equal to the number of columns in '{what}': {len(classes)} and "
            f"{columns}; list the class of each column in labels"
        )


def positions(found: Labels, classes: Sequence[Label]) -> NDArray[np.uint32]:
    """Each sample's place among `classes`. All other labels share the place after them."""
    places = {label: place for place, label in enumerate(classes)}
    return found.each(np.array([places.get(label, len(classes)) for label in found.distinct], np.uint32))


def read_scores(value: object, samples: int, what: str = "y_score") -> NDArray[Any]:
    """The scores as `[sample, column]`, in the type that they were given in."""
    scores = array(value, what)
    if scores.ndim not in (1, 2) or len(scores) != samples or scores.size == 0:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: y_true has {samples:,}, and "
            f"{what} has shape {scores.shape}; give one score, or one row of scores, per sample",
            place=what,
        )
    return scores.reshape(samples, -1)


def declared_type(value: Any) -> object:
    """The `dtype` of an array, a tensor or a series, or that of a pandas frame's columns. A list has none."""
    if not (hasattr(value, "iloc") and hasattr(value, "columns")):
        return getattr(value, "dtype", None)
    types = set(value.dtypes)
    foreign = [each for each in types if not isinstance(each, np.dtype)]
    return foreign[0] if foreign else np.result_type(*types)


def too_long_for_floats(scores: NDArray[Any]) -> bool:
    return scores.dtype.kind in "iu" and max(int(scores.max()), -int(scores.min())) > 2**53


def as_floats(scores: NDArray[Any]) -> NDArray[Any]:
    """Floats in the same order. Float32 and float64 are not copied, and not yet known to be finite."""
    if too_long_for_floats(scores):
        scores = np.searchsorted(np.unique(scores), scores)
    if scores.dtype.kind in "biuf" and scores.itemsize <= 2:
        scores = scores.astype(np.float32)
    return scores if scores.dtype in (np.float32, np.float64) else finite(scores, "y_score")


def score_matrix(scores: NDArray[Any]) -> ScoreMatrix:
    """Of a `[sample, class]` matrix."""
    return ScoreMatrix.read(as_floats(scores), len(scores), "y_score")


def sample_weights(value: object, samples: int) -> NDArray[np.float64] | None:
    return None if value is None else read_weights(value, "sample_weight", samples)


def as_given(value: object, checked: NDArray[np.float64] | None) -> NDArray[Any] | None:
    """Checked weights in the caller's type, where that decides the type or the rounding of a result."""
    if checked is None:
        return None
    given = array(value, "sample_weight").reshape(-1)
    return given if given.dtype.kind in "biuf" else checked


def switch(value: object, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} is {value!r}; give True or False", place=what)
    return bool(value)


def warn(code: str, message: str, *, undefined: bool = False) -> None:
    """Messages begin as scikit-learn's do, so that callers' filters still match them.

    With `undefined`, the category is scikit-learn's UndefinedMetricWarning if that has been imported, as it
    must have been by a caller who filters it.
    """
    undefined_class = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    announce([undefined_class(message) if undefined and undefined_class else BoxscoreWarning(code, message)])
