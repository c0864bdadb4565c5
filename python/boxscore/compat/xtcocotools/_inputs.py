"""The engine's datasets, as xtcocotools sees the records."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._base.errors import announce
from ..._io.arrays import read_columns
from ..._io.options import ReadOptions
from ..pycocotools import _datasets, _images
from ..pycocotools._datasets import EngineInput, Waiting
from ..pycocotools._dialect import box_share
from ..pycocotools._sources import Record
from ._parts import Part, PoseFile, part_of


def true_area(truth: Record, use_area: bool) -> Any:
    return truth["area"] if use_area and "area" in truth else box_share(truth)


def is_unlabelled(truth: Record, iou_type: str) -> Any:
    """Only CrowdPose goes by `num_keypoints`, which there counts just the points that are visible."""
    if iou_type == "keypoints_crowd":
        return _images.is_unlabelled(truth)
    return (part := part_of(iou_type)) is not None and not part.is_labelled(truth)


def warn_of_score(key: str) -> None:
    """In xtcocotools' words, which scripts filter by."""
    announce([UserWarning(f"'{key}' not found, use 'score' instead.")])


class Inputs:
    """Takes the place of the functions in pycocotools' `_datasets`. `truths` are the selected ones."""

    def __init__(self, scorer: Any, truths: list[Record]) -> None:
        self._scorer, self._truths = scorer, truths
        self._part = part_of(scorer.params.iouType)
        self.lacks_score = False

    def truth(self, coco: Any, source: Waiting, params: Any, geometry: str) -> EngineInput:
        records = [{**truth, "area": true_area(truth, self._scorer.use_area)} for truth in self._truths]
        if self._part is not None:
            for record in records:
                labelled = int(not is_unlabelled(record, self._scorer.params.iouType))
                record.update(keypoints=self._part.points(record), num_keypoints=labelled)
        return EngineInput(_datasets._dataset("annotation", "truth", records, geometry))

    def predictions(self, coco: Any, source: Waiting, params: Any, geometry: str) -> EngineInput | None:
        part, key = self._part, self._scorer.score_key
        if part is None:
            return _datasets.predictions(coco, source, params, geometry) if key == "score" else None
        if isinstance(source, PoseFile) and source.columns.keys() >= {*part.keys, "score"}:
            images, labels = source.columns["image_id"], source.columns["category_id"]
            self.lacks_score = key not in source.columns and bool(
                np.any(np.isin(images, params.imgIds) & np.isin(labels, params.catIds))
            )
            return _of_columns(source, part, key)
        results = _images.selected(coco, params)
        if any(float(result["id"]) < 0 for result in results):
            return None
        self.lacks_score = any(key not in result for result in results)
        results = list(filter(part.is_labelled, results))
        areas = np.fromiter(map(_images.area, results), np.float64, len(results))
        # A box gives nothing but the area, so one that the engine would refuse does no harm.
        records = [
            {**each, "bbox": None, "keypoints": part.points(each), "score": each.get(key, each.get("score"))}
            for each in results
        ]
        return EngineInput(_datasets._dataset("result", "prediction", records, geometry), areas)


def _of_columns(file: PoseFile, part: Part, score_key: str) -> EngineInput:
    given = file.columns
    points = np.hstack([given[key] for key in part.keys]) if part.keys[1:] else given[part.keys[0]]
    shown = (points[:, 2::3] > 0).any(axis=1)
    kept = slice(None) if shown.all() else shown
    columns = {
        "image_ids": given["image_id"][kept],
        "labels": given["category_id"][kept],
        "scores": given.get(score_key, given["score"])[kept],
        "keypoints": points.reshape(len(points), -1, 3)[kept],
    }
    options = ReadOptions(side="prediction", geometry="keypoints", default_box_format="xywh")
    return EngineInput(read_columns(file.file.name, columns, options), file.areas()[kept])
