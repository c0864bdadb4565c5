"""The error of each keypoint, over the hits and the poorly placed predictions."""

from __future__ import annotations

import math
import statistics
from typing import NamedTuple

from .geometry import keypoint_terms, least_iou, similarity
from .ledger import match_image
from .matches import BACKGROUND_IOU
from .matching import highest
from .numeric import mean
from .protocol import Protocol
from .scene import Id, Image, Prediction, Scene, Truth


class Pair(NamedTuple):
    truth: Truth
    prediction: Prediction
    is_hit: bool


class PointError(NamedTuple):
    labelled: int
    median_distance: float
    similarity: float
    close: float


def pairs(scene: Scene, protocol: Protocol, *, confidence: float, iou: float, label: Id | None) -> list[Pair]:
    labels = scene.labels if label is None else [label]
    return [
        pair
        for image in scene.images
        for each in labels
        for pair in _pairs(scene, image, protocol, confidence, iou, each)
    ]


def point_error(scene: Scene, protocol: Protocol, paired: list[Pair], point: int) -> PointError:
    distances, terms = [], []
    for truth, prediction, _ in paired:
        if (term := keypoint_terms(truth, prediction, scene.box_format, protocol).get(point)) is not None:
            distances.append(math.dist(truth.keypoints[point][:2], prediction.keypoints[point][:2]))
            terms.append(term)
    median = statistics.median(distances) if distances else math.nan
    return PointError(len(terms), median, mean(terms), mean(term >= 0.5 for term in terms))


def _pairs(
    scene: Scene, image: Image, protocol: Protocol, confidence: float, iou: float, label: Id
) -> list[Pair]:
    """A false alarm is paired with its nearest truth, unless a hit or a higher false alarm has that."""
    outcome = match_image(image, scene.box_format, protocol, label, iou)
    kept = {p: t for p, t in outcome.predictions.items() if image.predictions[p].score >= confidence}
    partners = {t: p for p, t in kept.items() if t is not None}
    least = least_iou(BACKGROUND_IOU, protocol.arithmetic)
    least = min(least, least_iou(iou, protocol.arithmetic, strict=protocol.strict))
    for p in (p for p, t in kept.items() if t is None):
        values = {
            t: similarity(image.truths[t], image.predictions[p], scene.box_format, protocol)
            for t in outcome.truths
        }
        near = {t: value for t, value in values.items() if value >= least}
        if (nearest := highest(near, "first")) is not None:
            partners.setdefault(nearest, p)
    return [Pair(image.truths[t], image.predictions[p], kept[p] is not None) for t, p in partners.items()]
