"""Masks and keypoints given as arrays, with a row for each object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, floats
from .._base.errors import InputError
from .masks import encoded

if TYPE_CHECKING:
    from numpy.typing import NDArray

# For each geometry, what arrays call its shapes.
KEYS = {"box": "boxes", "mask": "masks", "keypoints": "keypoints"}


def mask_column(value: Any, what: str, threads: int | None) -> NDArray[np.object_]:
    """A size and run-length text for each mask, so that no pixels are held."""
    if getattr(value, "dtype", None) == np.dtype(object):
        # A dataframe's column.
        value = list(value)
    rles: Sequence[Mapping[str, Any]]
    if isinstance(value, list | tuple):
        rles = [
            item if isinstance(item, Mapping) else _encoded(array(item, what)[None], what, threads)[0]
            for item in value
        ]
    else:
        rles = _encoded(array(value, what), what, threads)
    return np.fromiter((_text(rle, what) for rle in rles), object, len(rles))


def keypoint_column(value: object, what: str) -> NDArray[np.float64]:
    """`[object, point, 3]`. Points with no visibility are all labelled."""
    points = array(value, what)
    points = floats(array(points.tolist(), what) if points.dtype == object else points, what)
    if points.shape[:1] == (0,):
        return np.empty((0, 0, 3))
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise InputError(
            f"{what} has shape {points.shape}; give x, y and visibility for each point, as [n, points, 3]"
        )
    return points if points.shape[2] == 3 else np.dstack([points, np.ones(points.shape[:2])])


def _encoded(masks: NDArray[Any], what: str, threads: int | None) -> list[dict[str, Any]]:
    if masks.shape[:1] == (0,):
        return []
    if masks.ndim == 4 and masks.shape[1] == 1:
        # As torchvision's models return them.
        masks = masks[:, 0]
    if masks.ndim != 3 or masks.dtype.kind not in "biuf":
        raise InputError(
            f"{what} is {masks.dtype} of shape {masks.shape}; give booleans as [n, height, width], or a list "
            "of RLEs"
        )
    # Bytes of 0 and 1 are read where they lie.
    if masks.dtype != bool and (masks.dtype != np.uint8 or masks.max(initial=0) > 1):
        inside = masks != 0
        if (strange := masks[inside & (masks != 1) & (masks != 255)]).size:
            raise InputError(f"{what} holds {strange[0]:g}; give 0 or 1, for instance with masks > 0.5")
        masks = inside
    return encoded(masks, threads)


def _text(rle: Mapping[str, Any], what: str) -> tuple[tuple[int, int], bytes]:
    sides, counts = floats(rle.get("size", ()), f"the size of an RLE in {what}"), rle.get("counts")
    if sides.shape != (2,) or counts is None:
        raise InputError(f'an RLE in {what} lacks "counts", or "size" as [height, width]; give both')
    size = tuple(sides.tolist())
    if isinstance(counts, str | bytes):
        return size, counts.encode(errors="replace") if isinstance(counts, str) else counts
    try:
        return size, _core.encode_runs(floats(counts, "counts").reshape(-1), size)
    except InputError as error:
        raise InputError(f"an RLE in {what}: {error}") from None
