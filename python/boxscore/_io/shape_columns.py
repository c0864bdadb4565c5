"""Masks, keypoints and corners given as arrays, with a row for each object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, floats
from .._base.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A mask's height and width, and its run-length text.
Rle = tuple[tuple[int, int], bytes]
_CORNER_SHAPES = ((4, 2), (8,))


class Prepared:
    """A column of shapes that is made, as the engine takes it, only when it is read."""

    def __init__(self, count: int, make: Callable[[], _core.ShapeColumn]) -> None:
        self.shape, self.make = (count,), make


def shape_column(geometry: str, value: Any, what: str, threads: int | None) -> _core.ShapeColumn:
    return value.make() if isinstance(value, Prepared) else _COLUMNS[geometry](value, what, threads)


def mask_column(value: Any, what: str, threads: int | None) -> list[Rle]:
    """Dense masks are encoded at once, so that no pixels are held."""
    if not isinstance(value, list | tuple) and getattr(value, "dtype", None) != np.dtype(object):
        return _dense(array(value, what), what, threads)
    return [
        _rle(item, what) if isinstance(item, Mapping) else _dense(array(item, what)[None], what, threads)[0]
        for item in value
    ]


def letterboxed_column(value: object, size: tuple[float, float], what: str, threads: int | None) -> list[Rle]:
    """Masks on a model's padded input, at the image's height and width."""
    masks = array(value, what)
    if masks.ndim != 3 or masks.dtype.kind not in "biuf":
        raise InputError(f"{what} is {masks.dtype} of shape {masks.shape}; give [n, height, width]")
    pixels = np.ascontiguousarray(masks if masks.dtype in (bool, np.uint8) else masks > 0.5).view(np.uint8)
    sides = int(size[0]), int(size[1])
    return [(sides, text) for text in _core.encode_letterboxed(pixels, sides, threads)]


def encoded(masks: NDArray[Any], what: str, *, unchecked: bool, threads: int | None) -> list[Rle]:
    """`masks` is `[mask, row, column]`. Rows or columns first, it is read where it lies."""
    count, height, width = masks.shape
    by_column = masks.strides[1] < masks.strides[2]
    pixels = _pixels(masks.transpose(0, 2, 1) if by_column else masks, what)
    size, rows = (height, width), pixels.reshape(count, height * width)
    texts = _core.encode_masks(
        rows, size, source=what, by_column=by_column, unchecked=unchecked, threads=threads
    )
    return [(size, text) for text in texts]


def _pixels(masks: NDArray[Any], what: str) -> NDArray[Any]:
    """The engine reads bytes, float32 and float64. Any other type becomes bytes, if they hold it exactly."""
    if masks.dtype in (bool, np.uint8):
        return np.ascontiguousarray(masks).view(np.uint8)
    if masks.dtype in (np.float32, np.float64):
        return np.require(masks, None, ["C", "A"])
    with np.errstate(invalid="ignore"):
        narrow = masks.astype(np.uint8, order="C")
    if (lost := narrow != masks).any():
        value = masks.flat[lost.argmax()]
        raise InputError(f"{what} holds {value}; give 0 or 1, for instance with masks > 0.5", "record")
    return narrow


def _dense(masks: NDArray[Any], what: str, threads: int | None) -> list[Rle]:
    if masks.shape[:1] == (0,):
        return []
    if masks.ndim == 4 and masks.shape[1] == 1:
        # torchvision's models return this shape.
        masks = masks[:, 0]
    if masks.ndim != 3 or masks.dtype.kind not in "biuf":
        raise InputError(
            f"{what} is {masks.dtype} of shape {masks.shape}; give booleans as [n, height, width], or a list "
            "of RLEs"
        )
    return encoded(masks, what, unchecked=masks.dtype == bool, threads=threads)


def _rle(rle: Mapping[str, Any], what: str) -> Rle:
    sides, counts = floats(rle.get("size", ()), f"the size of an RLE in {what}"), rle.get("counts")
    if sides.shape != (2,) or counts is None:
        raise InputError(
            f'an RLE in {what} lacks "counts", or "size" as [height, width]; give both', "record"
        )
    size = tuple(sides.tolist())
    if isinstance(counts, str | bytes):
        return size, counts.encode(errors="replace") if isinstance(counts, str) else counts
    try:
        return size, _core.encode_runs(floats(counts, "counts").reshape(-1), size)
    except InputError as error:
        raise InputError(f"an RLE in {what}: {error}", "record") from None


def point_shape(value: object) -> tuple[int, int] | None:
    """How many keypoints each object has, and how many numbers each of them. Reading them names any fault."""
    try:
        _, points, numbers = _point_column(value, "", None).shape
    except InputError:
        return None
    return points, numbers


def rotated_advice(value: object, what: str) -> str:
    """What to add to the refusal of boxes that look rotated."""
    shape = _rows(value, what).shape[1:]
    if shape == (5,):
        return (
            '. If the fifth is an angle, give "corners": rotated_corners(boxes, angle=...), which states its '
            "unit and direction"
        )
    return '. The corners of rotated boxes go under "corners"' if shape in _CORNER_SHAPES else ""


def _rows(value: object, what: str) -> NDArray[Any]:
    """A dataframe's column of lists becomes one array."""
    rows = array(value, what)
    return array(rows.tolist(), what) if rows.dtype == object else rows


def _point_column(value: object, what: str, _threads: int | None) -> NDArray[np.float64]:
    points = floats(_rows(value, what), what)
    if points.shape[:1] == (0,):
        return np.empty((0, 0, 3))
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise InputError(f"{what} has shape {points.shape}; give x, y and visibility, as [n, points, 3]")
    return points


def _corner_column(value: object, what: str, _threads: int | None) -> NDArray[np.float64]:
    corners = floats(_rows(value, what), what)
    if corners.shape[:1] != (0,) and corners.shape[1:] not in _CORNER_SHAPES:
        raise InputError(
            f"{what} has shape {corners.shape}; give the x and y of four corners, as [n, 4, 2] or [n, 8]"
            + rotated_advice(corners, what)
        )
    return corners.reshape(-1, 4, 2)


_COLUMNS: dict[str, Callable[[Any, str, int | None], _core.ShapeColumn]] = {
    "mask": mask_column,
    "keypoints": _point_column,
    "rotated": _corner_column,
}
