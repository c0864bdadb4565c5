"""What `MeanAveragePrecision.compute` returns, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.errors import warn
from ..._protocol import Protocol
from ..pycocotools import mask
from ..pycocotools._summary import Line, mean
from ._sides import GEOMETRIES, SideColumns

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Tables = dict[str, NDArray[np.float64]]

_COCO = Protocol.preset("coco")
_SIZES = tuple(_COCO.area_ranges)
_LARGEST_AREA = 1e10
# pycocotools adds an epsilon to the count of predictions, and faster-coco-eval does not. Any count but 1
# absorbs it, so this is the only precision in which they differ.
_FIRST_HIT = 1 / (1 + np.spacing(1))


@dataclass(frozen=True, kw_only=True)
class MetricSettings:
    """torchmetrics' arguments, under its names. The caps ascend."""

    iou_type: Sequence[str]
    iou_thresholds: Sequence[float]
    rec_thresholds: Sequence[float]
    max_detection_thresholds: Sequence[int]
    class_metrics: bool
    extended_summary: bool
    average: str
    backend: str

    @classmethod
    def of(cls, metric: object, backend: str) -> MetricSettings:
        names = (each.name for each in fields(cls) if each.name != "backend")
        return cls(backend=backend, **{name: getattr(metric, name) for name in names})


def compute(truth: SideColumns, found: SideColumns, images: int, settings: MetricSettings) -> dict[str, Any]:
    """The images are numbered from 0, and equal scores rank in that order."""
    classes = np.union1d(truth.labels, found.labels)
    scored = list(range(images)) if "bbox" in settings.iou_type else _images_with_masks(truth, found)
    by_class = _Run(truth, found, scored, classes.tolist(), settings)
    run = by_class.pooled() if settings.average == "micro" else by_class
    lines = _lines(settings)
    result: dict[str, Any] = {}
    for place, iou_type in enumerate(settings.iou_type):
        if place and scored and settings.class_metrics and run is not by_class:
            run = by_class
            warn(
                "micro-average",
                f"the {iou_type} figures are macro averages, as in torchmetrics, which forgets "
                'average="micro" after the first class_metrics; use a metric for each iou_type',
            )
        figures = _of_type(run, by_class, iou_type, lines) if scored else dict.fromkeys(lines, _single([-1]))
        prefix = f"{iou_type}_" if len(settings.iou_type) > 1 else ""
        result.update({prefix + key: value for key, value in figures.items()})
    narrow = classes.astype(np.int32)
    return {**result, "classes": narrow if (narrow == classes).all() else classes}


def _single(values: Sequence[float]) -> NDArray[np.float32]:
    return np.array(values, np.float32)


def _images_with_masks(truth: SideColumns, found: SideColumns) -> list[int]:
    kept = np.unique(truth.images)
    if len(kept) and (lost := np.count_nonzero(~np.isin(found.images, kept))):
        warn(
            "images-without-masks",
            f"{lost:,} predicted mask(s) in images without true masks do not count as false alarms, as in "
            'torchmetrics; to count them, add boxes and use iou_type=("bbox", "segm")',
        )
    return kept.tolist() if len(found.images) else []


def _lines(settings: MetricSettings) -> dict[str, Line]:
    caps = settings.max_detection_thresholds
    # pycocotools looks mAP up under a cap of 100, whatever the caps are.
    map_cap = 100 if settings.backend == "pycocotools" else caps[-1]
    if map_cap != caps[-1]:
        outcome = f"ignores the cap of {caps[-1]}" if map_cap in caps else "is -1"
        warn(
            "max-detections",
            f"map {outcome}, as in torchmetrics, whose default backend always looks it up under a cap of "
            '100; give backend="faster_coco_eval", which needs no other package here',
        )
    return {
        "map": Line("precision", map_cap),
        "map_50": Line("precision", caps[-1], 0.5),
        "map_75": Line("precision", caps[-1], 0.75),
        **{f"map_{size}": Line("precision", caps[-1], area=size) for size in _SIZES},
        **{f"mar_{cap}": Line("recall", cap) for cap in caps},
        **{f"mar_{size}": Line("recall", caps[-1], area=size) for size in _SIZES},
    }


def _of_type(run: _Run, by_class: _Run, iou_type: str, lines: dict[str, Line]) -> dict[str, Any]:
    settings, tables = run.settings, run.tables(iou_type)
    caps = settings.max_detection_thresholds
    params = SimpleNamespace(areaRngLbl=("all", *_SIZES), maxDets=caps, iouThrs=settings.iou_thresholds)
    result: dict[str, Any] = {key: _single([mean(line.cells(tables, params))]) for key, line in lines.items()}
    if settings.extended_summary:
        result.update(ious=run.ious(iou_type), **tables)
    if settings.class_metrics:
        areas = _areas_per_class(run.found, iou_type)
        if run is not by_class or areas is not None:
            tables = by_class.tables(iou_type, areas)
    for key in ("map", f"mar_{caps[-1]}"):
        each = [-1.0]
        if settings.class_metrics:
            each = [mean(cells) for cells in np.moveaxis(lines[key].cells(tables, params), -2, 0)]
        result[f"{key}_per_class"] = _single(each)
    return result


def _areas_per_class(found: SideColumns, iou_type: str) -> NDArray[np.float64] | None:
    """Class by class, torchmetrics sizes a predicted box by its mask. None if that changes nothing."""
    if iou_type != "bbox" or found.masks is None:
        return None
    boxes = found.measured_areas("bbox")
    return found.areas if ((boxes < 0) | (boxes > _LARGEST_AREA)).any() else None


@dataclass(frozen=True)
class _Run:
    truth: SideColumns
    found: SideColumns
    images: list[int]
    classes: list[int]
    settings: MetricSettings

    def pooled(self) -> _Run:
        truth, found = (replace(side, labels=np.zeros_like(side.labels)) for side in (self.truth, self.found))
        return replace(self, truth=truth, found=found, classes=[0])

    def tables(self, iou_type: str, areas: NDArray[np.float64] | None = None) -> Tables:
        """`areas` take the place of the predictions' own."""
        thresholds = list(map(float, self.settings.iou_thresholds))
        caps = [min(cap, _core.MAX_CAP) for cap in self.settings.max_detection_thresholds]
        protocol = _COCO.replace(
            iou_thresholds=thresholds,
            max_detections=caps[-1],
            geometry=GEOMETRIES[iou_type],
        )
        # The datasets are not kept in variables, so that they are freed before the ranking is made.
        matched = _core.coco_match(
            protocol._rules(),
            self.truth.dataset(iou_type),
            self.found.dataset(iou_type),
            images=self.images,
            classes=self.classes,
            areas=self.found.stated_areas(iou_type) if areas is None else areas,
        )
        if matched["mask_size"]:
            warn("mask-size", matched["mask_size"])
        tables = _core.coco_tables(
            matched["ledger"], iou_thresholds=thresholds, recalls=self.settings.rec_thresholds, caps=caps
        )
        if self.settings.backend == "faster_coco_eval":
            tables["precision"][tables["precision"] == _FIRST_HIT] = 1
        return tables

    def ious(self, iou_type: str) -> dict[tuple[int, int], Any]:
        """`[prediction, truth]` for each image and class, or an empty list where either is missing."""
        ious: dict[tuple[int, int], Any] = {
            (image, label): [] for image in self.images for label in self.classes
        }
        truths, cap = dict(self.truth.cells()), self.settings.max_detection_thresholds[-1]
        assert self.truth.crowds is not None
        for cell, rows in self.found.cells():
            if (true_rows := truths.get(cell)) is not None:
                shapes = self.found.shapes(iou_type, rows[:cap]), self.truth.shapes(iou_type, true_rows)
                ious[cell] = mask.iou(*shapes, self.truth.crowds[true_rows]).astype(np.float32)
        return ious
