"""faster_coco_eval's mask functions: pycocotools', for more kinds of input, and boundaries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...pycocotools import _dialect
from ...pycocotools import mask as plain
from ...pycocotools._sources import Record
from ...pycocotools.mask import decode, encode, toBbox

__all__ = [
    "area",
    "calculateRleForAllAnnotations",
    "decode",
    "encode",
    "frPyObjects",
    "iou",
    "merge",
    "rleToBoundary",
    "rleToBoundaryCV",
    "segmToRle",
    "toBbox",
]

_FAR = 1e100
# Callers ask this before they choose the backend "opencv", which needs no OpenCV here.
opencv_available = True


def area(rleObjs: Any) -> Any:
    """The number of pixels in an RLE, or in each of a list, as uint64."""
    return plain.area(rleObjs).astype(np.uint64)


def iou(dt: Any, gt: Any, iscrowd: Any) -> Any:
    """As pycocotools', but an empty `iscrowd` means that there are no crowds."""
    if not len(dt) or not len(gt):
        return []
    if len(iscrowd) not in (0, len(gt)):
        raise IndexError(f"there are {len(iscrowd)} iscrowd flags for {len(gt)} truths; give one for each")
    crowds = iscrowd if len(iscrowd) else [0] * len(gt)
    ious = np.ascontiguousarray(plain.iou(dt, gt, crowds))
    if isinstance(dt[0], Mapping) or not np.isnan(boxes := np.array(dt, np.float64)).any():
        return ious
    # Here a NaN along one axis of a result spoils its IoUs, unless the boxes lie apart along the other.
    spoiled = np.isnan(boxes[:, :2] + boxes[:, 2:])
    stretched = np.where(np.tile(spoiled, 2), [-_FAR, -_FAR, 2 * _FAR, 2 * _FAR], boxes)
    rows = spoiled.any(axis=1)
    ious[rows] = np.where(plain.iou(stretched[rows], gt, crowds) > 0, np.nan, 0)
    return ious


def merge(rleObjs: Any, intersect: int = 0) -> Record:
    """The union of RLEs for an `intersect` of 0, their intersection for 1, and otherwise their XOR."""
    if intersect in (0, 1) or len({tuple(rle["size"]) for rle in rleObjs}) != 1:
        return plain.merge(rleObjs, intersect)
    merged: Record = encode(np.bitwise_xor.reduce(decode(rleObjs), axis=2))
    return merged


def frPyObjects(objs: Any, h: int, w: int) -> Any:
    """An RLE for a box, a polygon or a plain RLE, and a list of RLEs for a list or an array of those."""
    if not isinstance(objs, list | np.ndarray | Mapping):
        raise TypeError(
            f"input type is not supported: {type(objs).__name__}; give a list, an array or an RLE"
        )
    if not isinstance(objs, list):
        return _compressed(objs) if isinstance(objs, Mapping) else plain.frPyObjects(objs, h, w)
    if isinstance(objs[0], Mapping):
        return list(map(_compressed, objs))
    single = not hasattr(objs[0], "__len__")
    shapes = [objs] if single else objs
    if len(shapes[0]) < 4:
        return []
    # If the first has four numbers, all are taken as boxes.
    boxes = len(shapes[0]) == 4
    rles = plain.frPyObjects(np.array([shape[:4] for shape in shapes]) if boxes else shapes, h, w)
    return rles[0] if single else rles


def segmToRle(segm: Any, w: int, h: int) -> Any:
    """Polygons or any RLE as compressed RLE. Anything else is returned as it is."""
    if isinstance(segm, list):
        return plain.merge([plain._polygon(polygon, (h, w)) for polygon in segm])
    if isinstance(segm, dict) and isinstance(segm.get("counts"), list | str | bytes):
        return _compressed(segm)
    return segm


def rleToBoundary(rle: Record, dilation_ratio: float = 0.02, backend: str = "mask_api") -> Record:
    """The pixels of a mask that lie within `dilation_ratio` of the image's diagonal of its edge."""
    return _dialect.boundary(rle, dilation_ratio, opencv=backend != "mask_api")


def rleToBoundaryCV(rle: Record, dilation_ratio: float = 0.02) -> Record:
    return rleToBoundary(rle, dilation_ratio, "opencv")


def calculateRleForAllAnnotations(
    anns: list[Record],
    img_sizes: Mapping[Any, Any],
    compute_rle: bool,
    compute_boundary: bool,
    boundary_dilation_ratio: float,
    boundary_cpu_count: int,
) -> None:
    """Gives each record that has a segmentation its "rle" and "boundary". Sizes are height and width."""
    for record in anns if compute_rle else ():
        if "segmentation" in record:
            height, width = img_sizes[record["image_id"]]
            record["rle"] = segmToRle(record["segmentation"], width, height)
            if compute_boundary:
                record["boundary"] = rleToBoundary(record["rle"], boundary_dilation_ratio)


def _compressed(rle: Mapping[str, Any]) -> Record:
    """Runs that do not fit their size are compressed as they are, and refused by whatever reads them."""
    counts = rle["counts"]
    fitting = rle if isinstance(counts, str | bytes) else {"size": [sum(counts), 1], "counts": counts}
    return {**plain.frPyObjects(fitting, 0, 0), "size": [int(side) for side in rle["size"]]}
