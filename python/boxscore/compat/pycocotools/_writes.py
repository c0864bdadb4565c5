"""What pycocotools' evaluation writes into the records, though the engine needs none of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _datasets, _images
from ._files import collector_paused
from ._lists import plain_ids
from ._sources import Record
from .coco import COCO

has_original_masks = _datasets.unchanged(COCO, "annToRLE")


def set_ignore(truths: Iterable[Record], iou_type: str) -> None:
    for truth in truths:
        unlabelled = iou_type == "keypoints" and _images.is_unlabelled(truth)
        truth["ignore"] = unlabelled or truth.get("iscrowd", False)


def set_last_ignore(truths: Iterable[Record], params: Any) -> None:
    """Sets `_ignore` as pycocotools leaves it, which is for the last area range."""
    low, high = params.areaRng[-1][:2]
    images, labels = set(plain_ids(params.imgIds)), set(plain_ids(params.catIds))
    measure = _images.true_area(params.iouType)
    for truth in truths:
        if truth["image_id"] in images and truth["category_id"] in labels:
            truth["_ignore"] = int(bool(truth["ignore"] or (size := measure(truth)) < low or size > high))


def encode_masks(coco: Any, records: Iterable[Record]) -> None:
    """Makes each `segmentation` a compressed RLE."""
    skips = has_original_masks(coco)
    for record in records:
        shape = record.get("segmentation") if skips else None
        if type(shape) is not dict or isinstance(shape["counts"], list):
            record["segmentation"] = coco.annToRLE(record)


class Writes(NamedTuple):
    """The writes of one evaluation to one side. It also serves as that evaluation's parameters."""

    is_truth: bool
    iouType: str
    useCats: bool
    imgIds: tuple[Any, ...]
    catIds: tuple[Any, ...]
    areaRng: tuple[tuple[Any, ...]]

    def __call__(self, coco: Any) -> None:
        # The engine scores some records on which pycocotools' steps fail, and those stay as they are.
        with contextlib.suppress(LookupError, TypeError, ValueError), collector_paused():
            records = _images.selected(coco, self)
            if self.is_truth:
                set_ignore(records, self.iouType)
                set_last_ignore(records, self)
            if self.iouType == "segm":
                encode_masks(coco, records)


def leave(truth: Any, results: Any, params: Any) -> None:
    """Writes to the records now or, if they have not been read yet, when they are."""
    ids = tuple(plain_ids(params.imgIds)), tuple(plain_ids(params.catIds))
    for coco, is_truth in ((truth, True), (results, False)):
        if not is_truth and params.iouType != "segm":
            continue
        writes = Writes(is_truth, params.iouType, bool(params.useCats), *ids, (tuple(params.areaRng[-1]),))
        if _datasets.waiting(coco) is None:
            writes(coco)
        else:
            # Each epoch repeats the last one's writes.
            coco._on_parse = (*(earlier for earlier in coco._on_parse if earlier != writes), writes)
