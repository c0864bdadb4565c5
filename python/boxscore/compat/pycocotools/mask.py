"""`pycocotools.mask`. A run-length mask (RLE) is `{"size": [height, width], "counts": text}`.

Where pycocotools would hang or read stray memory, as on counts that do not fit their size, these functions
raise `InputError`, a `ValueError`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import floats
from ..._base.errors import InputError, warn
from ..._io.shape_columns import encoded

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "toBbox"]

_Size = tuple[int, int]
_Encoded = tuple[_Size, bytes]

# Data loaders make many small calls, and a dict is recognised far sooner than a Mapping.
_RLE = (dict, Mapping)


def encode(bimask: NDArray[Any]) -> Any:
    """An RLE for a `[height, width]` array of uint8, or a list of them for `[height, width, n]`."""
    if type(bimask) is np.ndarray and bimask.dtype == np.uint8 and bimask.flags.f_contiguous:
        if bimask.ndim == 2:
            return {"size": list(bimask.shape), "counts": _core.encode_columns(bimask)}
        if bimask.shape[2:] == (1,):
            return [encode(bimask[:, :, 0])]
    if bimask.ndim not in (2, 3) or bimask.dtype not in (np.uint8, np.bool_):
        raise InputError(
            f"the mask is {bimask.dtype} of shape {bimask.shape}; give uint8, as [height, width] or "
            "[height, width, n]"
        )
    masks = bimask[None] if bimask.ndim == 2 else bimask.transpose(2, 0, 1)
    rles = [_rle(*mask) for mask in encoded(masks, "the mask", unchecked=True, threads=None)]
    return rles[0] if bimask.ndim == 2 else rles


def decode(rleObjs: Any) -> NDArray[np.uint8]:
    """`[height, width]` for an RLE, or `[height, width, n]` for a list, in Fortran order."""
    masks = _one_or_many(rleObjs)
    sizes = {size for size, _ in masks}
    if len(sizes) != 1:
        raise InputError(f"the masks have the sizes {sorted(sizes)}; give one or more, all of one size")
    # Bad counts are refused before their size is trusted with an allocation.
    _core.measure_masks(masks)
    height, width = map(int, sizes.pop())
    pixels = np.zeros((height, width, len(masks)), np.uint8, order="F")
    _core.decode_masks(masks, pixels.T.reshape(len(masks), height * width))
    return pixels[:, :, 0] if isinstance(rleObjs, _RLE) else pixels


def area(rleObjs: Any) -> Any:
    """The number of pixels in an RLE, or in each of a list, as uint32."""
    if isinstance(rleObjs, _RLE):
        return np.uint32(_core.mask_area(*_encoded(rleObjs)))
    return _core.measure_masks(list(map(_encoded, rleObjs)))["areas"]


def toBbox(rleObjs: Any) -> NDArray[np.float64]:
    """Left, top, width and height of an RLE, or of each of a list."""
    boxes = _core.measure_masks(_one_or_many(rleObjs))["boxes"]
    return boxes.reshape(4) if isinstance(rleObjs, _RLE) else boxes


def merge(rleObjs: Sequence[Any], intersect: Any = 0) -> dict[str, Any]:
    """The union of a list of RLEs, or their intersection."""
    masks = list(map(_encoded, rleObjs))
    sizes = {size for size, _ in masks}
    if len(sizes) > 1:
        warn("mask-size", f"masks of the sizes {sorted(sizes)} merge into nothing; give them one size")
    if len(sizes) != 1:
        return _rle((0, 0), b"")
    size, text = masks[0]
    return _rle(size, text if len(masks) == 1 else _core.merge_masks(masks, size, bool(intersect)))


def iou(dt: Any, gt: Any, pyiscrowd: Any) -> Any:
    """`[len(dt), len(gt)]` for two lists of RLEs, or of boxes as left, top, width and height.

    Against a truth flagged in `pyiscrowd`, the overlap is divided by the prediction's area. If either side
    is empty, the result is `[]`.
    """
    crowds = np.asarray(pyiscrowd).astype(bool).tolist()
    if len(crowds) != len(gt):
        raise AssertionError(f"there are {len(crowds)} iscrowd flags for {len(gt)} truths; give one for each")
    if not len(dt) or not len(gt):
        return []
    if not _holds_rles(dt) and not _holds_rles(gt):
        return _core.crowd_box_iou(_boxes(dt, "dt"), _boxes(gt, "gt"), crowds)
    ious = _core.mask_iou(list(map(_encoded, dt)), list(map(_encoded, gt)), crowds)
    if ious.min() < 0:
        warn("mask-size", "masks of different sizes have an IoU of -1; resize each to its image")
    return ious


def frPyObjects(pyobj: Any, h: int, w: int) -> Any:
    """RLEs for an `[n, 4]` array of boxes, or a list of polygons or plain RLEs; one for a plain RLE."""
    if type(pyobj) is not list and isinstance(pyobj, _RLE):
        return _rle(*_encoded(pyobj))
    if isinstance(pyobj, np.ndarray):
        corners = [
            (x, y, x + width, y + height) for x, y, width, height in _boxes(pyobj, "the array").tolist()
        ]
        return [_polygon([x1, y1, x1, y2, x2, y2, x2, y1], (h, w)) for x1, y1, x2, y2 in corners]
    if _holds_rles(pyobj):
        return [_rle(*_encoded(rle)) for rle in pyobj]
    if len(pyobj[0]) <= 4:
        # Four numbers could be a box or two points, and pycocotools takes them as neither.
        raise TypeError(
            f"the first polygon has {len(pyobj[0])} numbers; give three points or more, or boxes as an array"
        )
    return [_polygon(polygon, (h, w)) for polygon in pyobj]


def _rle(size: _Size, text: bytes) -> dict[str, Any]:
    return {"size": [int(size[0]), int(size[1])], "counts": text}


def _holds_rles(items: Any) -> bool:
    is_numbers = isinstance(items, np.ndarray) and items.ndim == 2
    return not is_numbers and not isinstance(items[0], list) and isinstance(items[0], _RLE)


def _polygon(polygon: Any, size: _Size) -> dict[str, Any]:
    if type(polygon) is list and not len(polygon) % 2:
        try:
            return _rle(size, _core.encode_polygon(polygon, size))
        except (TypeError, OverflowError):
            pass  # What follows names the fault.
    coordinates = floats(polygon, "a polygon")
    if coordinates.ndim != 1:
        raise InputError(f"a polygon has shape {coordinates.shape}; give a flat list: x, y, x, y and so on")
    if len(coordinates) % 2:
        warn("odd-polygon", f"a polygon has {len(coordinates)} numbers, so the last is left out")
    return _rle(size, _core.encode_polygon(coordinates[: len(coordinates) // 2 * 2], size))


def _encoded(rle: Any) -> _Encoded:
    if not isinstance(rle, _RLE):
        # pycocotools raises this type for polygons, and callers catch it.
        raise TypeError(f'a mask is a {type(rle).__name__}; give an RLE, with "size" and "counts"')
    sides, counts = rle["size"], rle["counts"]
    size = sides[0], sides[1]
    if isinstance(counts, bytes):
        return size, counts
    if isinstance(counts, str):
        return size, counts.encode("utf-8", "replace")
    if type(counts) is list:
        try:
            return size, _core.encode_runs(counts, size)
        except (TypeError, OverflowError):
            pass  # What follows takes nested lists, and names any other fault.
    return size, _core.encode_runs(floats(counts, "counts").reshape(-1), size)


def _one_or_many(rles: Any) -> list[_Encoded]:
    return [_encoded(rles)] if isinstance(rles, _RLE) else list(map(_encoded, rles))


def _boxes(value: Any, what: str) -> NDArray[np.float64]:
    boxes = floats(value, what)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InputError(f"{what} has shape {boxes.shape}; give four numbers for each box, as [n, 4]")
    return boxes
