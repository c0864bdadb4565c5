"""Runs the engine on the reference's scenes and protocols."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pyarrow
import pytest

import boxscore
from boxscore import _core
from boxscore._detection.scores import Partitioning
from strategies import as_mappings


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-12, nan_ok=True)


def public(protocol):
    """The engine's spelling of one of the reference's protocols."""
    return boxscore.Protocol.preset(protocol.name).replace(
        iou_thresholds=protocol.iou_thresholds,
        max_detections=protocol.max_detections,
        area_ranges=protocol.area_ranges,
        **({"geometry": protocol.geometry} if protocol.name.startswith("dota") else {}),
    )


def quietly(call, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", boxscore.BoxscoreWarning)
        return call(*args, **options)


def evaluator_for(scene, protocol, **options):
    classes = {label: f"class {label}" for label in scene.labels}
    return boxscore.Evaluator(
        box_format=scene.box_format, protocol=public(protocol), classes=classes, **options
    )


def score(scene, protocol, **options):
    truth, predictions, ids = as_mappings(scene)
    evaluator = evaluator_for(scene, protocol, **options)
    evaluator.update(truth, predictions, image_ids=ids)
    return quietly(evaluator.compute)


def in_partitions(result, size):
    """A result that has no boxes, summarised again from partitions of about `size` predictions."""
    return boxscore.DetectionResult(replace(result._scores, partitioning=Partitioning(size)))


def precision_table(result, cap):
    """pycocotools' precision for a result's matches: `[class, area, threshold, recall]`, with NaN for -1."""
    grids = {"iou_thresholds": result.protocol.iou_thresholds, "recalls": np.linspace(0, 1, 101).tolist()}
    table = _core.coco_tables(result._scores.ledger, **grids, caps=[cap or _core.MAX_CAP])["precision"]
    return np.where(table == -1, np.nan, table)[..., 0].transpose(2, 3, 0, 1)


def bits(result):
    """Warnings are left out: their examples follow the order of arrival."""
    curve = result.confidence_curve()
    figures = {**result.to_dict(), "warnings": None, "curve": [curve.precision.tolist(), curve.f1.tolist()]}
    return json.dumps([figures, result.roc(level="image").auc, result.roc(level="object").auc])


def crowded(classes, images=600):
    """Flat columns, large enough that every stage splits its work, with many equal scores."""
    rng = np.random.default_rng(classes)
    count = images * 15
    truth = {
        "image_ids": rng.integers(0, images, count),
        "labels": rng.integers(0, classes, count),
        "boxes": np.c_[rng.integers(0, 400, (count, 2)), rng.integers(10, 120, (count, 2))],
        "iscrowd": rng.random(count) < 0.02,
    }
    near = rng.integers(0, count, 10 * count)
    predictions = {key: truth[key][near] for key in ("image_ids", "labels")}
    predictions["boxes"] = truth["boxes"][near] + rng.integers(-9, 10, (len(near), 4))
    predictions["scores"] = rng.random(len(near)).round(3)
    return truth, predictions


def evaluate(data, **options):
    return quietly(boxscore.evaluate, *data, box_format="xywh", **options)


def summary(result, confidence=None):
    """Everything that needs no boxes, as text that is equal only for equal bits."""
    figures = result.to_dict(confidence=confidence)
    return json.dumps({**figures, "confusion": None, "keypoint_errors": None}, indent=0)


def arrow(columns):
    """Flat xywh columns as a table whose names say the box format."""
    names = {"image_ids": "image_id", "labels": "label", "scores": "score"}
    table = {names.get(key, key): values for key, values in columns.items() if key != "boxes"}
    return pyarrow.table({**table, **dict(zip(("left", "top", "w", "h"), columns["boxes"].T, strict=True))})


def as_then(now, then):
    """Without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then}
    return [as_then(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now
