"""Takes an evaluator's records to the engine: all at once, or image by image with the evaluator's IoUs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter, contains, methodcaller
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...._base.errors import InputError, warn
from ...pycocotools import _datasets, _engine, _images, _traps
from ...pycocotools import coco as plain
from ...pycocotools._files import collector_paused
from ...pycocotools._sources import Record, TruthFile
from . import cocoeval, mask
from ._tables import Entry
from .coco import COCO, _viewed
from .cocoeval import COCOeval

_has_original_getter = _datasets.unchanged(COCO, "getAnns")
# What going image by image calls, and so what a script may patch.
_mask_steps = attrgetter("iou", "calculateRleForAllAnnotations", "segmToRle", "rleToBoundary")
_original_mask_steps = _mask_steps(mask)


@dataclass
class _Selected:
    """Stands for a COCO object whose records have been chosen. They are never looked up by id."""

    records: list[Record]
    imgs: Mapping[Any, Record]

    annToRLE = plain.COCO.annToRLE

    def getAnnIds(self, **_: Any) -> list[Record]:
        return self.records

    def loadAnns(self, records: list[Record]) -> list[Record]:
        return records


def at_once(run: COCOeval) -> _engine.Matched | None:
    """Returns None if the engine cannot express the settings or the records. It raises on a bad record."""
    if cocoeval.maskUtils is not mask or _mask_steps(mask) != _original_mask_steps:
        return None
    params = SimpleNamespace(**vars(run.params))
    keypoints = "keypoints" in params.iouType
    if not keypoints and not params.compute_rle and (params.iouType != "bbox" or params.compute_boundary):
        return None
    params.iouType = "keypoints" if keypoints else "segm" if params.compute_rle else "bbox"
    truth, results = _side(run, run.cocoGt, keypoints), _side(run, run.cocoDt, False)
    if truth is None or results is None:
        return None
    return _engine.match(truth, results, params, run._federation(), run._dialect())


def _side(run: COCOeval, coco: Any, true_keypoints: bool) -> Any:
    """What makes pycocotools' rules give faster_coco_eval's number, if anything does."""
    if not true_keypoints and (view := _waiting(coco)) is not None:
        return view
    records = run._selected(coco)
    ids = list(map(methodcaller("get", "id"), records))
    if not all(issubclass(kind, int | np.integer) for kind in set(map(type, ids))) or min(ids, default=0) < 0:
        return None
    if any(map(contains, records, repeat("is_crowd"))):
        return None
    if true_keypoints and run.use_area and not all(map(contains, records, repeat("area"))):
        return None
    for key in ("area", "num_keypoints") if true_keypoints else ("area",):
        if not all(map(contains, records, repeat(key))):
            records = [{key: 0, **record} for record in records]
    return _Selected(records, coco.imgs if run.params.compute_rle else {})


def _waiting(coco: Any) -> plain.COCO | None:
    """The object as pycocotools' layer knows it, if its records need not become dicts."""
    if not _has_original_getter(coco):
        return None
    view = _viewed(coco, plain.COCO)
    source = _datasets.waiting(view)
    if source is None or (
        isinstance(source, TruthFile) and "duplicate-annotation-ids" in source.outline.warnings
    ):
        return None
    return view


def check_scores(run: COCOeval) -> None:
    for (image, _), results in run.dt_dataset.cells.items():
        if any(result.get("score") != result.get("score") for result in results):
            raise InputError(
                f"Detection scores must not be NaN, as one in image {image!r:.80} is; remove it", "record"
            )


def by_image(run: COCOeval) -> list[Record | None]:
    """The entries, as [category, area range, image], from `gt_dataset`, `dt_dataset` and `ious`."""
    params, unfinished = run.params, run.img_nel if run.lvis_style else {}
    images, ranges, cap = params.imgIds, params.areaRng, params.maxDets[-1]
    labels = params.catIds if params.useCats else [-1]
    entries: list[Record | None] = [None] * (len(labels) * len(ranges) * len(images))
    credited = True
    with collector_paused():
        for column, image in enumerate(images):
            sides = (
                groups.get_instances([image], params.catIds, bool(params.useCats))[0]
                for groups in (run.gt_dataset, run.dt_dataset)
            )
            for row, (label, *cell) in enumerate(zip(labels, *sides, strict=True)):
                if not any(cell):
                    continue
                truths, results = (list(map(_as_read, records)) for records in cell)
                credited &= all(truth["id"] for truth in truths)
                ious = _comparable(run.ious[image, label], (min(len(results), cap), len(truths)), image)
                for place, ends in enumerate(ranges, row * len(ranges)):
                    head, excused = (image, label, ends, cap), unfinished.get(image, ())
                    entry = _images.match(head, truths, results, ious, params.iouThrs, excused, kind=Entry)
                    entries[place * len(images) + column] = entry
    if not credited:
        warn(_traps.ID_ZERO[0], _NO_CREDIT)
    return entries


_NO_CREDIT = (
    "an annotation's id is not an integer from 1, so a hit on it counts as a false alarm, as in "
    "faster_coco_eval; number annotations from 1"
)


def _as_read(record: Record) -> Record:
    """What faster_coco_eval's matcher sees. A value that it cannot read is 0."""
    number = record.get("id")
    return {
        "id": int(number) if hasattr(number, "__index__") and number >= 0 else 0,  # type: ignore[operator, arg-type]
        "category_id": record.get("category_id"),
        "score": _float(record.get("score")),
        "area": _float(record.get("area")),
        "iscrowd": bool(record.get("is_crowd", record.get("iscrowd"))),
        "ignore": bool(record.get("ignore")),
    }


def _float(value: Any) -> float:
    return float(value) if hasattr(value, "__float__") else 0.0


def _comparable(ious: Any, shape: tuple[int, int], image: Any) -> Any:
    """A NaN never matches."""
    if not all(shape):
        return []
    values = np.asarray(ious, np.float64)
    if values.shape != shape:
        raise InputError(
            f"image {image!r:.80} has {shape[0]} results and {shape[1]} annotations, but its IoUs have the "
            f"shape {values.shape}; compute one for each pair, and leave useCats on for keypoints"
        )
    return np.where(np.isnan(values), -np.inf, values)
