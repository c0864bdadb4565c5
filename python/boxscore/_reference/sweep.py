"""Counts and rates at a confidence, counted afresh each time. A confidence keeps scores at or above it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .ledger import Ledger, ledger
from .numeric import mean, ratio
from .protocol import Protocol
from .scene import Id, Scene


@dataclass(frozen=True)
class Point:
    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f_score: float


# From each distinct score, falling, to the point there.
Curve = dict[float, Point]


def point(one: Ledger, confidence: float, beta: float = 1.0) -> Point:
    kept = [hit for score, hit in zip(one.scores, one.hits, strict=True) if score >= confidence]
    tp, weight = sum(kept), beta * beta
    return Point(
        tp=tp,
        fp=len(kept) - tp,
        fn=one.positives - tp,
        precision=ratio(tp, len(kept)),
        recall=ratio(tp, one.positives),
        f_score=ratio((1 + weight) * tp, weight * one.positives + len(kept)),
    )


def mean_point(points: Sequence[Point]) -> Point:
    """Counts summed over all classes; rates averaged over those with truth.

    A class with no kept prediction has no precision to average. Its recall and F-score are 0.
    """
    with_truth = [each for each in points if each.tp + each.fn > 0]
    return Point(
        tp=sum(each.tp for each in points),
        fp=sum(each.fp for each in points),
        fn=sum(each.fn for each in points),
        precision=mean(each.precision for each in with_truth if each.tp + each.fp > 0),
        recall=mean(each.recall for each in with_truth),
        f_score=mean(each.f_score if each.tp else 0.0 for each in with_truth),
    )


def sweep(one: Ledger, beta: float = 1.0) -> Curve:
    """The ledger may be in any order."""
    return {score: point(one, score, beta) for score in sorted(set(one.scores), reverse=True)}


def curve(
    scene: Scene, protocol: Protocol, *, iou: float = 0.5, label: Id | None = None, beta: float = 1.0
) -> Curve:
    """One class, or with no label the mean of all classes at every score that any of them has."""
    if label is not None:
        return sweep(ledger(scene, protocol, label, iou), beta)
    ledgers = [ledger(scene, protocol, each, iou) for each in scene.labels]
    scores = sorted({score for each in ledgers for score in each.scores}, reverse=True)
    return {score: mean_point([point(each, score, beta) for each in ledgers]) for score in scores}


def at(
    scene: Scene,
    protocol: Protocol,
    confidence: float | Mapping[Id, float],
    *,
    iou: float = 0.5,
    label: Id | None = None,
    beta: float = 1.0,
) -> Point:
    """A class that a mapping of confidences leaves out keeps no prediction."""
    if label is None:
        return mean_point(
            [at(scene, protocol, confidence, iou=iou, label=each, beta=beta) for each in scene.labels]
        )
    level = confidence.get(label, float("inf")) if isinstance(confidence, Mapping) else confidence
    return point(ledger(scene, protocol, label, iou), level, beta)


def froc(
    scene: Scene, protocol: Protocol, *, iou: float = 0.5, label: Id | None = None
) -> dict[float, tuple[float, float]]:
    """From each distinct score, falling, to false alarms per image and recall."""
    points = curve(scene, protocol, iou=iou, label=label)
    return {score: (each.fp / len(scene.images), each.recall) for score, each in points.items()}
