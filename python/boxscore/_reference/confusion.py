"""Confusion matrices for detectors, as `[true][predicted]` with background last."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from .geometry import least_iou, similarity
from .ledger import as_compared, match_image, present
from .matching import by_falling_score, highest
from .numeric import f32
from .protocol import Geometry, Protocol
from .scene import Id, Image, Scene

ConfusionRule = Literal["yolov5", "ultralytics"]
# A truth and a prediction, as positions in their image. None is the background.
Entry = tuple[int | None, int | None]


def confusion(
    scene: Scene,
    protocol: Protocol,
    *,
    confidence: float,
    iou: float,
    rule: ConfusionRule | None = None,
) -> list[list[int]]:
    """With a `rule` this is that tool's own matrix, which compares boxes, or rotated ones by ProbIoU."""
    geometry: Geometry = "rotated" if protocol.geometry == "rotated" else "box"
    as_tool = replace(protocol, arithmetic="yolo", geometry=geometry, probiou=True)
    position: dict[Id | None, int] = {label: i for i, label in enumerate((*scene.labels, None))}
    counts = [[0] * len(position) for _ in position]
    for image in scene.images:
        if rule is None:
            entries = protocol_entries(scene, image, protocol, confidence, iou)
        else:
            entries = _by_tool(scene, image, as_tool, rule, confidence, iou)
        for t, p in entries:
            true = None if t is None else image.truths[t].label
            predicted = None if p is None else image.predictions[p].label
            counts[position[true]][position[predicted]] += 1
    return counts


def protocol_entries(
    scene: Scene, image: Image, protocol: Protocol, confidence: float, iou: float
) -> list[Entry]:
    """The matching behind AP fills the diagonal, and what it leaves is paired across classes."""
    image = as_compared(image, scene.box_format, protocol)
    least = least_iou(iou, protocol.arithmetic, strict=protocol.strict)
    truths: list[int] = []
    counted: dict[int, int | None] = {}
    for label in scene.labels:
        outcome = match_image(image, scene.box_format, protocol, label, iou)
        truths += outcome.truths
        counted |= outcome.predictions
    # Matching goes in falling score, so dropping low scores afterwards changes no other pair.
    ranked = by_falling_score([prediction.score for prediction in image.predictions])
    kept = [p for p in ranked if p in counted and image.predictions[p].score >= confidence]
    pairs = {p: t for p in kept if (t := counted[p]) is not None}

    for p in [p for p in kept if p not in pairs]:
        prediction = image.predictions[p]
        ious = {
            t: similarity(image.truths[t], prediction, scene.box_format, protocol)
            for t in truths
            if t not in pairs.values() and image.truths[t].label != prediction.label
        }
        near = {t: value for t, value in ious.items() if value >= least}
        if (best := highest(near, "first")) is not None:
            pairs[p] = best
    return _entries(truths, kept, pairs)


def _by_tool(
    scene: Scene, image: Image, protocol: Protocol, rule: ConfusionRule, confidence: float, iou: float
) -> list[Entry]:
    """Both tools match regardless of class, and compare strictly, in single precision."""
    ranked = by_falling_score([prediction.score for prediction in image.predictions])
    kept = [p for p in ranked if f32(image.predictions[p].score) > f32(confidence)]
    truths = present(image, scene.box_format, protocol)
    # For each kept prediction, in falling score as NMS leaves them, the truths near it and their IoUs.
    near = []
    for p in kept:
        ious = [similarity(image.truths[t], image.predictions[p], scene.box_format, protocol) for t in truths]
        near.append({t: value for t, value in zip(truths, ious, strict=True) if value > f32(iou)})

    pairs: dict[int, int] = {}
    if rule == "ultralytics":
        for p, overlapped in zip(kept, near, strict=True):
            untaken = {t: value for t, value in overlapped.items() if t not in pairs.values()}
            if (best := highest(untaken, "first")) is not None:
                pairs[p] = best
        return _entries(truths, kept, pairs)

    # Each prediction nominates one truth, and each truth keeps its closest nominee.
    for t in truths:
        nominees = {
            rank: overlapped[t] for rank, overlapped in enumerate(near) if highest(overlapped, "last") == t
        }
        if (winner := highest(nominees, "last")) is not None:
            pairs[kept[winner]] = t
    # YOLOv5 loses the false alarms of an image that has no pair.
    return _entries(truths, kept if pairs else [], pairs)


def _entries(truths: list[int], predictions: list[int], pairs: dict[int, int]) -> list[Entry]:
    misses = [(t, None) for t in truths if t not in pairs.values()]
    return [*((pairs.get(p), p) for p in predictions), *misses]
