"""Reads arguments as scikit-learn does, and warns as it does."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.arguments import array, finite
from ..._base.errors import BoxscoreWarning, InputError, announce
from ..._classifier.inputs import read_weights
from ..._classifier.labels import Labels, encode, label_array, listed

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


def read_scores(value: object, samples: int) -> NDArray[Any]:
    """The scores as `[sample, column]`, in the type that they were given in."""
    scores = array(value, "y_score")
    if scores.ndim not in (1, 2) or len(scores) != samples or scores.size == 0:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: y_true has {samples:,}, and "
            f"y_score has shape {scores.shape}; give one score, or one row of scores, per sample",
            place="y_score",
        )
    return scores.reshape(samples, -1)


def too_long_for_floats(scores: NDArray[Any]) -> bool:
    return scores.dtype.kind in "iu" and max(int(scores.max()), -int(scores.min())) > 2**53


def as_floats(scores: NDArray[Any]) -> NDArray[Any]:
    """Floats in the same order. Float32 and float64 are not copied, and not yet known to be finite."""
    if too_long_for_floats(scores):
        scores = np.searchsorted(np.unique(scores), scores)
    if scores.dtype.kind in "biuf" and scores.itemsize <= 2:
        scores = scores.astype(np.float32)
    return scores if scores.dtype in (np.float32, np.float64) else finite(scores, "y_score")


def by_class(scores: NDArray[Any]) -> NDArray[np.float64]:
    return np.ascontiguousarray(finite(as_floats(scores), "y_score").T)


def sample_weights(value: object, samples: int) -> NDArray[np.float64] | None:
    return None if value is None else read_weights(value, "sample_weight", samples)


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
