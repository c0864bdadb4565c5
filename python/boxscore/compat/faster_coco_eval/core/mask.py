"""faster_coco_eval's mask functions."""

from __future__ import annotations

from typing import Any

from ...pycocotools.mask import area, decode, encode, frPyObjects, iou, merge, toBbox

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "segmToRle", "toBbox"]


def segmToRle(segm: Any, w: int, h: int) -> Any:
    """Polygons or any RLE as compressed RLE."""
    if isinstance(segm, list):
        return merge(frPyObjects(segm, h, w))
    return frPyObjects(segm, h, w) if isinstance(segm["counts"], list) else segm
