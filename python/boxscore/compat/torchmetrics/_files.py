"""COCO files, as `tm_to_coco` writes them and `coco_to_tm` reads them."""

from __future__ import annotations

import contextlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.files import text_writer, write_files
from ..pycocotools.coco import COCO
from ._sides import SideColumns

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Entry = dict[str, NDArray[Any]]

# From torchmetrics' key to COCO's, and its type.
_FIELDS = {
    "scores": ("score", np.float32),
    "labels": ("category_id", np.int32),
    "iscrowd": ("iscrowd", np.int32),
    "area": ("area", np.float32),
    "boxes": ("bbox", np.float32),
}


def write(truth: SideColumns, found: SideColumns, images: int, name: str) -> None:
    listed: list[dict[str, int]] = [{"id": image} for image in range(images)]
    for side in (found, truth):
        for image, rle in zip(side.images.tolist(), side.masks or (), strict=False):
            listed[image]["height"], listed[image]["width"] = rle["size"]
    labels = np.union1d(truth.labels, found.labels).tolist()
    target = {
        "images": listed,
        "annotations": truth.records(),
        "categories": [{"id": label, "name": str(label)} for label in labels],
        "info": {},
    }
    files = {Path(f"{name}_preds.json"): found.records(), Path(f"{name}_target.json"): target}
    write_files(
        next(iter(files)).parent,
        {path.name: text_writer([json.dumps(data, default=bytes.decode)]) for path, data in files.items()},
    )


def read(predictions_path: str, truth_path: str, iou_type: Sequence[str]) -> tuple[list[Entry], list[Entry]]:
    """Predictions and truths, for each image that has truth."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(truth_path)
        found = truth.loadRes(predictions_path)

    def entry(records: list[dict[str, Any]], *keys: str) -> Entry:
        keys += ("boxes",) * ("bbox" in iou_type)
        columns = {
            key: np.array([each[_FIELDS[key][0]] for each in records], _FIELDS[key][1]) for key in keys
        }
        if "segm" in iou_type:
            columns["masks"] = np.array([truth.annToMask(each) for each in records], np.uint8)
        return columns

    return (
        [entry(found.imgToAnns[image], "scores", "labels") for image in truth.imgToAnns],
        [entry(records, "labels", "iscrowd", "area") for records in truth.imgToAnns.values()],
    )
