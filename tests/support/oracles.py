"""Right answers from other evaluators: pycocotools run live, and YOLO's tools as recorded."""

import contextlib
import io
import json
from dataclasses import dataclass

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from boxscore._reference.scene import Image, Prediction, Scene, Truth
from locations import DATA
from strategies import as_coco

COCO_SUMMARY = (
    *("map", "map50", "map75", "map_small", "map_medium", "map_large"),
    *("mar1", "mar10", "mar100", "mar_small", "mar_medium", "mar_large"),
)


@dataclass(frozen=True)
class CocoAnswer:
    """NaN stands where pycocotools writes -1."""

    # From (iou, label, area, cap) to the 101 precisions, and to the recall.
    precision: dict
    recall: dict
    # The twelve numbers; None unless thresholds, caps and areas are all pycocotools' own.
    metrics: dict | None


def pycocotools(scene, *, iou_thresholds=None, caps=None, area_ranges=None):
    """`area_ranges` are those besides "all". A cap of None means no cap."""
    truth, results = as_coco(scene)
    own_settings = iou_thresholds is None and caps is None and area_ranges is None
    with contextlib.redirect_stdout(io.StringIO()):
        truths = _indexed(truth)
        # loadRes raises on an empty list.
        predictions = truths.loadRes(results) if results else _indexed({**truth, "annotations": []})
        run = COCOeval(truths, predictions, "bbox")
        params = run.params
        if iou_thresholds is not None:
            params.iouThrs = np.array(iou_thresholds)
        if area_ranges is not None:
            params.areaRngLbl = ["all", *area_ranges]
            params.areaRng = [params.areaRng[0], *map(list, area_ranges.values())]
        limits = {cap: len(results) + 1 if cap is None else cap for cap in caps or params.maxDets}
        params.maxDets = sorted(set(limits.values()))
        run.evaluate()
        run.accumulate()
        if own_settings:
            run.summarize()

    precision, recall = _with_nan(run.eval["precision"]), _with_nan(run.eval["recall"])
    cells = {
        (float(iou), int(label), area, cap): (t, k, a, params.maxDets.index(limit))
        for t, iou in enumerate(params.iouThrs)
        for k, label in enumerate(params.catIds)
        for a, area in enumerate(params.areaRngLbl)
        for cap, limit in limits.items()
    }
    return CocoAnswer(
        precision={key: precision[t, :, k, a, m].tolist() for key, (t, k, a, m) in cells.items()},
        recall={key: float(recall[cell]) for key, cell in cells.items()},
        metrics=dict(zip(COCO_SUMMARY, _with_nan(run.stats).tolist(), strict=True)) if own_settings else None,
    )


def _indexed(dataset):
    coco = COCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco


def _with_nan(values):
    return np.where(values == -1, np.nan, values)


def yolo_golden():
    """`(scene, answers)` pairs without ties; `answers` maps "yolov5" and "ultralytics" to their output.

    The releases are 7.0.14 and 8.4.190. In an answer, `ap` (ten per class), `p`, `r` and `f1` follow
    `classes`; `conf_index` is None where YOLOv5 found nothing; `confusion` is `[predicted][true]` at
    confidence 0.25 and IoU 0.45, and Ultralytics' `confusion_as_val` is the same at confidence 0.001.
    """
    cases = json.loads((DATA / "yolo-golden.json").read_text(encoding="utf-8"))
    return [(yolo_scene(case), {tool: case[tool] for tool in ("yolov5", "ultralytics")}) for case in cases]


def yolo_scene(case):
    images = []
    for number, (truth_boxes, truth_labels, boxes, scores, labels) in enumerate(case["images"]):
        truths = map(Truth, map(tuple, truth_boxes), truth_labels)
        predictions = map(Prediction, map(tuple, boxes), labels, scores)
        images.append(Image(number, tuple(truths), tuple(predictions)))
    return Scene(tuple(images), "xyxy", tuple(range(case["nc"])))
