"""Applies a protocol's caps, ignore rules and matching to a scene, leaving hits and false alarms."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .geometry import area_of, least_iou, similarity
from .masks import exclusive
from .matching import by_falling_score, pair
from .protocol import Protocol
from .scene import BoxFormat, Id, Image, Scene, Truth, id_order


@dataclass(frozen=True)
class Outcome:
    """One class in one image, as positions in the image's lists. What is ignored or capped is absent."""

    truths: list[int]
    # In falling score, each prediction's truth, or None for a false alarm.
    predictions: dict[int, int | None]


@dataclass(frozen=True)
class Ledger:
    """One class over all images: its counted predictions in rank order, and its number of truths."""

    scores: list[float]
    hits: list[bool]
    positives: int


def is_marked(truth: Truth, protocol: Protocol) -> bool:
    return truth.iscrowd or (truth.difficult and protocol.geometry not in protocol.counts_difficult)


def is_flagged(truth: Truth, protocol: Protocol) -> bool:
    # A protocol that knows difficult objects, and no crowds, takes a crowd for one.
    difficult = is_marked(truth, protocol)
    return (truth.iscrowd and protocol.honours_crowd) or (difficult and protocol.honours_difficult)


def is_ignored(truth: Truth, box_format: BoxFormat, protocol: Protocol, area: str = "all") -> bool:
    low, high = protocol.area_range(area)
    unlabelled = protocol.geometry == "keypoints" and not any(point[2] > 0 for point in truth.keypoints)
    marked = is_flagged(truth, protocol) or (truth.ignore and protocol.honours_ignore)
    return marked or (unlabelled and not protocol.yolo_oks) or not low <= area_of(truth, box_format) <= high


def present(image: Image, box_format: BoxFormat, protocol: Protocol) -> list[int]:
    """The positions of the truths that the protocol sees. One that can ignore none sees no marked truth."""
    ignores = protocol.honours_crowd or protocol.honours_difficult or protocol.honours_ignore
    return [
        t
        for t, truth in enumerate(image.truths)
        if (ignores or not is_marked(truth, protocol))
        and (not protocol.federated or area_of(truth, box_format) > 0)
    ]


def as_compared(image: Image, box_format: BoxFormat, protocol: Protocol) -> Image:
    """The image with the true masks that the protocol compares. One that it does not see takes no pixel."""
    if not protocol.exclusive_masks or protocol.geometry != "mask":
        return image
    seen = present(image, box_format, protocol)
    masks = dict(zip(seen, exclusive([image.truths[t].mask for t in seen]), strict=True))
    truths = (replace(truth, mask=masks.get(t, truth.mask)) for t, truth in enumerate(image.truths))
    return replace(image, truths=tuple(truths))


def capped(image: Image, box_format: BoxFormat, protocol: Protocol, label: Id) -> list[int]:
    """The positions of the predictions of a class that the cap keeps, in falling score."""
    ranked = by_falling_score([prediction.score for prediction in image.predictions])
    if not protocol.federated:
        return [p for p in ranked if image.predictions[p].label == label][: protocol.max_detections]
    # The cap comes first, so predictions that cannot be judged still take places.
    if label not in (*image.absent, *(image.truths[t].label for t in present(image, box_format, protocol))):
        return []
    kept = ((p, image.predictions[p]) for p in ranked[: protocol.max_detections])
    return [p for p, prediction in kept if prediction.label == label and area_of(prediction, box_format) > 0]


def match_image(
    image: Image, box_format: BoxFormat, protocol: Protocol, label: Id, iou: float, area: str = "all"
) -> Outcome:
    image = as_compared(image, box_format, protocol)
    truth_positions = [t for t in present(image, box_format, protocol) if image.truths[t].label == label]
    prediction_positions = capped(image, box_format, protocol, label)
    truths = [image.truths[t] for t in truth_positions]
    predictions = [image.predictions[p] for p in prediction_positions]
    ignored = {t for t, truth in enumerate(truths) if is_ignored(truth, box_format, protocol, area)}

    def row(truth: Truth) -> list[float]:
        crowd = truth.iscrowd and protocol.honours_crowd
        return [similarity(truth, p, box_format, protocol, crowd=crowd) for p in predictions]

    pairs = pair(
        [row(truth) for truth in truths],
        [prediction.score for prediction in predictions],
        least_iou(iou, protocol.arithmetic, strict=protocol.strict),
        protocol.rule,
        lowest=least_iou(min(iou, *protocol.iou_thresholds), protocol.arithmetic, strict=protocol.strict),
        equal_iou=protocol.equal_iou,
        ignored=ignored,
        reusable={t for t, truth in enumerate(truths) if is_flagged(truth, protocol)},
    )

    # A matched prediction is ignored when its truth is, an unmatched one when its own area is out of range
    # or its class was not labelled exhaustively.
    exhaustive = not protocol.federated or label not in image.unfinished
    low, high = protocol.area_range(area)
    counted: dict[int, int | None] = {}
    for p, position in enumerate(prediction_positions):
        if p in pairs:
            if pairs[p] not in ignored:
                counted[position] = truth_positions[pairs[p]]
        elif exhaustive and low <= area_of(predictions[p], box_format) <= high:
            counted[position] = None
    return Outcome([position for t, position in enumerate(truth_positions) if t not in ignored], counted)


def ledger(scene: Scene, protocol: Protocol, label: Id, iou: float, area: str = "all") -> Ledger:
    """Equal scores rank by image id, then in the order given."""
    scores, hits, positives = [], [], 0
    for image in sorted(scene.images, key=lambda image: id_order(image.id)):
        outcome = match_image(image, scene.box_format, protocol, label, iou, area)
        positives += len(outcome.truths)
        for position, truth in outcome.predictions.items():
            scores.append(image.predictions[position].score)
            hits.append(truth is not None)
    order = by_falling_score(scores)
    return Ledger([scores[i] for i in order], [hits[i] for i in order], positives)
