"""Turns batches of maps, such as `[image, height, width]`, into one row per sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from .score_matrix import ScoreMatrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


def one_hot_axis(truth: NDArray[Any], scores: NDArray[Any]) -> int | None:
    """The second or the last axis, if the truth is one-hot on it and the scores sum to 1."""
    if truth.dtype.kind not in "biuf" or scores.dtype.kind != "f" or truth.max() != 1:
        return None

    flags = truth != 0
    for axis in (1, -1):
        classes = truth.shape[axis]
        by_class = np.ascontiguousarray(np.moveaxis(flags, axis, 0)).reshape(classes, -1).view(np.uint8)
        if classes > 1 and _core.one_hot_positions(by_class) is not None:
            matrix = np.moveaxis(scores, axis, -1).reshape(-1, classes)
            if np.isfinite(matrix).all() and ScoreMatrix.read(matrix, len(matrix)).engine.sum_to_one():
                return axis
    return None


def as_matrices(arrays: dict[str, Any], axis: int) -> dict[str, Any]:
    """The arrays that have to be reshaped, as `[sample, class]` or as a weight per sample.

    Matrices are left out, so that they keep their titles.
    """
    shape = arrays["truth"].shape
    return {
        key: np.moveaxis(values, axis, -1).reshape(-1, shape[axis])
        if values.shape == shape
        else values.reshape(-1)
        for key, values in arrays.items()
        if len(shape) > 2
    }


def flattened(arrays: dict[str, Any]) -> dict[str, Any]:
    """One row per element of the truth. An axis of length 1 after the first, as torch has, plays no part."""

    def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:1], *(length for length in shape[1:] if length != 1))

    truth = arrays["truth"]
    truth_shape, flat = squeezed(truth.shape), {}
    for key, values in arrays.items():
        shape = squeezed(values.shape)
        last, second = shape[:-1] == truth_shape, (*shape[:1], *shape[2:]) == truth_shape
        if shape == truth_shape:
            flat[key] = values.reshape(-1)
        elif key != "scores" or not (last or second):
            more = ", or that with an axis for the classes, second or last" * (key == "scores")
            raise InputError(
                f"{key} has shape {values.shape}; give it truth's shape, {truth.shape}{more}", place=key
            )
        elif last and second and len(shape) > 2:
            raise InputError(
                f"scores has shape {values.shape}, so its classes could be on the second axis or the last; "
                "give truth as a vector and scores as [sample, class]",
                place=key,
            )
        else:
            flat[key] = np.moveaxis(values.reshape(shape), -1 if last else 1, -1).reshape(truth.size, -1)
    return flat
