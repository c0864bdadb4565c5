"""Two sets of predictions for the same images."""

from __future__ import annotations

from collections import Counter

from .ledger import match_image
from .protocol import Protocol
from .scene import Id, Image, Scene


def same_truth_counts(a: Scene, b: Scene, protocol: Protocol) -> bool:
    """Whether each image, and each class, has as many counted truths in both."""

    def counts(scene: Scene) -> Counter[tuple[str, Id]]:
        return Counter(
            key
            for image in scene.images
            for label in scene.labels
            for _ in match_image(image, scene.box_format, protocol, label, protocol.iou_thresholds[0]).truths
            for key in (("image", image.id), ("class", label))
        )

    return counts(a) == counts(b)


def changed_images(
    a: Scene, b: Scene, protocol: Protocol, confidence: float, iou: float
) -> list[tuple[Id, int, int, int, int, int]]:
    """An image's id, its false alarms and misses in `a` and then in `b`, and the change in their sum.

    The largest changes come first, then those for the worse, then the lowest ids.
    """

    def mistakes(image: Image) -> tuple[int, int]:
        false_alarms = misses = 0
        for label in a.labels:
            outcome = match_image(image, a.box_format, protocol, label, iou)
            kept = [t for p, t in outcome.predictions.items() if image.predictions[p].score >= confidence]
            false_alarms += kept.count(None)
            misses += len(outcome.truths) - (len(kept) - kept.count(None))
        return false_alarms, misses

    rows = []
    for old, new in zip(a.images, b.images, strict=True):
        if change := sum(mistakes(new)) - sum(mistakes(old)):
            rows.append((old.id, *mistakes(old), *mistakes(new), change))
    return sorted(rows, key=lambda row: (-abs(row[-1]), -row[-1], isinstance(row[0], str), row[0]))
