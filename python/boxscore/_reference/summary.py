"""AP and AR of a scene. Means are over classes and IoU thresholds, leaving out what is undefined."""

from __future__ import annotations

import math
from dataclasses import replace

from .integration import average_precision, precision_row
from .ledger import Ledger, ledger
from .numeric import mean, ratio
from .protocol import Protocol
from .scene import Id, Scene


def ap(
    scene: Scene,
    protocol: Protocol,
    *,
    iou: float | None = None,
    label: Id | None = None,
    area: str = "all",
    max_detections: int | None = None,
) -> float:
    """None means every threshold, every class, and the protocol's own cap."""
    ledgers = _ledgers(scene, protocol, iou, label, area, max_detections)
    return mean(average_precision(each.hits, each.positives, protocol.integration) for each in ledgers)


def ar(
    scene: Scene,
    protocol: Protocol,
    *,
    iou: float | None = None,
    label: Id | None = None,
    area: str = "all",
    max_detections: int | None = None,
) -> float:
    """The recall after the last prediction, selected as in `ap`."""
    ledgers = _ledgers(scene, protocol, iou, label, area, max_detections)
    return mean(ratio(sum(each.hits), each.positives) for each in ledgers)


def precision(
    scene: Scene,
    protocol: Protocol,
    *,
    iou: float,
    label: Id,
    area: str = "all",
    max_detections: int | None = None,
) -> list[float]:
    """Precision at the 101 recalls."""
    [only] = _ledgers(scene, protocol, iou, label, area, max_detections)
    return precision_row(only.hits, only.positives)


def metrics(scene: Scene, protocol: Protocol) -> dict[str, float]:
    values = {"map": ap(scene, protocol)}
    for name, iou in (("map50", 0.5), ("map75", 0.75)):
        values[name] = ap(scene, protocol, iou=iou) if iou in protocol.iou_thresholds else math.nan
    for area in protocol.area_ranges:
        values[f"map_{area}"] = ap(scene, protocol, area=area)
    for frequency in ("rare", "common", "frequent") if protocol.federated else ():
        labels = tuple(label for label in scene.labels if scene.frequencies.get(label) == frequency)
        values[f"map_{frequency}"] = ap(replace(scene, labels=labels), protocol)
    if protocol.recall_caps:
        highest = protocol.max_detections
        for cap in protocol.recall_caps:
            if highest is None or cap < highest:
                values[f"mar{cap}"] = ar(scene, protocol, max_detections=cap)
        values["mar" if highest is None else f"mar{highest}"] = ar(scene, protocol)
    for area in protocol.area_ranges:
        values[f"mar_{area}"] = ar(scene, protocol, area=area)
    return values


def _ledgers(
    scene: Scene, protocol: Protocol, iou: float | None, label: Id | None, area: str, cap: int | None
) -> list[Ledger]:
    if cap is not None:
        protocol = replace(protocol, max_detections=cap)
    labels = scene.labels if label is None else (label,)
    thresholds = protocol.iou_thresholds if iou is None else (iou,)
    return [ledger(scene, protocol, each, threshold, area) for each in labels for threshold in thresholds]
