"""Checks scores without widening or copying them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, finite, floats

if TYPE_CHECKING:
    from numpy.typing import NDArray


def in_place(scores: NDArray[Any]) -> NDArray[Any]:
    """The engine reads either order, so neither an array nor a dataframe is copied."""
    return np.require(scores, requirements=["F" if scores.flags.f_contiguous else "C", "A"])


def finite_scores(value: object, what: str) -> tuple[NDArray[Any], tuple[float, float]]:
    """Contiguous float32 or float64 with the same values, and the least and the greatest of them."""
    values = array(value, what)
    if values.dtype.kind in "biuf" and values.itemsize <= 2:
        values = values.astype(np.float32)
    values = in_place(values if values.dtype in (np.float32, np.float64) else floats(values, what))
    span = _core.score_range(values.ravel("K"))
    if math.isnan(span[0]):
        # Only now is it worth a pass to find which score is at fault.
        finite(values, what)
    return values, span
