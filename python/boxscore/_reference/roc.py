"""ROC for detectors. Boxes have no true negatives, so the samples are images or labelled objects."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .geometry import least_iou, similarity
from .ledger import as_compared, capped, is_ignored, present
from .numeric import ratio
from .protocol import Protocol
from .scene import Id, Image, Scene, Truth

# Samples that no prediction scores tie for last place.
UNSCORED = -math.inf


class Sample(NamedTuple):
    positive: bool
    score: float


@dataclass(frozen=True)
class Roc:
    confidence: list[float]
    fpr: list[float]
    tpr: list[float]
    auc: float
    positives: int
    negatives: int


def roc(samples: Sequence[Sample]) -> Roc:
    """The curve starts at (0, 0), with confidence +inf."""
    positives = [sample.score for sample in samples if sample.positive]
    negatives = [sample.score for sample in samples if not sample.positive]
    confidence = [math.inf, *sorted({sample.score for sample in samples}, reverse=True)]

    def rates(scores: list[float]) -> list[float]:
        return [ratio(sum(score >= least for score in scores), len(scores)) for least in confidence]

    # The area is the chance that a positive outranks a negative, a tie counting half.
    wins = sum(1.0 if p > n else 0.5 if p == n else 0.0 for p in positives for n in negatives)
    auc = ratio(wins, len(positives) * len(negatives))
    return Roc(confidence, rates(negatives), rates(positives), auc, len(positives), len(negatives))


def image_samples(scene: Scene, protocol: Protocol, *, label: Id | None = None) -> list[Sample]:
    """Does the image hold the class, or with no label any class? Its top prediction answers."""
    labels = scene.labels if label is None else (label,)
    samples = []
    for image in scene.images:
        truths = [truth for truth in _truths(scene, image, protocol) if truth.label in labels]
        positive = any(not is_ignored(truth, scene.box_format, protocol) for truth in truths)
        # An image with only ignored truths is neither a positive nor a negative.
        if positive or not truths:
            scores = [
                image.predictions[p].score
                for each in labels
                for p in capped(image, scene.box_format, protocol, each)
            ]
            samples.append(Sample(positive, max(scores, default=UNSCORED)))
    return samples


def object_samples(
    scene: Scene, protocol: Protocol, *, iou: float = 0.5, label: Id | None = None
) -> list[Sample]:
    """Is the object of the class? The top prediction of the class that overlaps it enough answers.

    With no label, the samples of every class that has truth are pooled.
    """
    if label is None:
        per_class = [object_samples(scene, protocol, iou=iou, label=each) for each in scene.labels]
        return [sample for of_class in per_class if any(s.positive for s in of_class) for sample in of_class]
    least = least_iou(iou, protocol.arithmetic, strict=protocol.strict)
    samples = []
    for image in scene.images:
        predictions = [image.predictions[p] for p in capped(image, scene.box_format, protocol, label)]
        for truth in _truths(scene, image, protocol):
            if not is_ignored(truth, scene.box_format, protocol):
                scores = [
                    prediction.score
                    for prediction in predictions
                    if similarity(truth, prediction, scene.box_format, protocol) >= least
                ]
                samples.append(Sample(truth.label == label, max(scores, default=UNSCORED)))
    return samples


def _truths(scene: Scene, image: Image, protocol: Protocol) -> list[Truth]:
    image = as_compared(image, scene.box_format, protocol)
    return [image.truths[t] for t in present(image, scene.box_format, protocol)]
