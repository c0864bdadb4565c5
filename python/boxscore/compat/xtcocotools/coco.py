"""xtcocotools' COCO class."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..pycocotools import coco
from ..pycocotools._files import HeldFile
from ..pycocotools._sources import MismatchError, Record, Results, Source
from . import mask as maskUtils
from ._parts import PoseFile

__all__ = ["COCO", "maskUtils"]


class COCO(coco.COCO):
    """Annotations or results, with xtcocotools' attributes and methods.

    `test_index` chooses some of each annotation's keypoints. `ann_data` stands for the file's contents.
    """

    _genuine = "xtcocotools.coco", "COCO"

    def __init__(self, annotation_file: Any = None, test_index: Any = None, ann_data: Any = None) -> None:
        self.anno_file = [annotation_file]
        self.test_index = test_index
        if annotation_file is None or ann_data is None:
            super().__init__(annotation_file)
        else:
            super().__init__(_document(ann_data, "ann_data"))
            self.dataset = ann_data
        for record in self.dataset.get("annotations", ()):
            if test_index is not None:
                record["keypoints"] = np.reshape(record["keypoints"], (-1, 3))[test_index, :].ravel().tolist()
            record.setdefault("iscrowd", False)

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        """The ids of the categories that pass every filter given. A bare name must match in full."""
        return super().getCatIds(coco._listed(catNms), coco._listed(supNms), catIds)

    def loadRes(self, resFile: Any, resData: Any = None) -> Any:
        """Results for these images, from a path, a list of records or an N x 7 array.

        Beside a path, `resData` stands for the file's contents.
        """
        if len(self.anno_file) == 1:
            self.anno_file.append(resFile)
        is_path = isinstance(resFile, str | os.PathLike)
        return super().loadRes(resData if is_path and resData is not None else resFile)

    def showAnns(self, anns: list[Record], draw_bbox: bool = False) -> None:
        """Draw annotations on matplotlib's current axes, or print captions. A box stands in for a mask."""
        super().showAnns([_outlined(record) if "bbox" in record else record for record in anns], draw_bbox)

    def _is_within(self, area: Any, ends: Any) -> Any:
        return ends[0] <= area < ends[1]

    def _blank(self) -> COCO:
        return COCO()

    def _load(self, file: HeldFile) -> None:
        """The annotations become dicts at once, since each gains `iscrowd`."""
        self.dataset = _document(file.parsed(), file.name)

    def _read_file(self, truth: Source, file: HeldFile) -> Results | None:
        return PoseFile.read(truth, file) or super()._read_file(truth, file)


def _document(value: Any, name: str) -> Any:
    if not isinstance(value, dict):
        kind = type(value).__name__
        raise MismatchError(f"{name} holds a {kind}, not a dict; read results with loadRes", "format", name)
    return value


def _outlined(record: Record) -> Record:
    x, y, width, height = record["bbox"]
    return {"segmentation": [[x, y, x, y + height, x + width, y + height, x + width, y]], **record}
