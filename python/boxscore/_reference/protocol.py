"""What distinguishes one evaluator from another, and the presets."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from .keypoints import COCO_SIGMAS

Arithmetic = Literal["coco", "voc", "yolo", "yolo-no-epsilon"]
Rule = Literal["free", "best", "once"]
EqualIou = Literal["first", "last"]
Integration = Literal["11-point", "11-products", "all-point", "101-point", "ramp", "drop"]
Geometry = Literal["box", "mask", "keypoints", "rotated"]
Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Change a preset with `dataclasses.replace`."""

    name: str
    iou_thresholds: tuple[float, ...]
    arithmetic: Arithmetic
    rule: Rule
    integration: Integration
    equal_iou: EqualIou = "last"
    geometry: Geometry = "box"
    sigmas: tuple[float, ...] = ()
    # Whether an IoU must exceed a threshold.
    strict: bool = False
    # Whether rotated boxes are compared as Gaussians.
    probiou: bool = False
    # Whether a pixel in several true masks belongs to the smallest alone.
    exclusive_masks: bool = False
    # Whether OKS is scaled by a share of the true box, and a truth with no labelled point is a miss.
    yolo_oks: bool = False
    # LVIS's rules: each image was checked for only some classes, and objects with no area do not exist.
    federated: bool = False
    # Per image and class or, if federated, per image.
    max_detections: int | None = None
    # Ranges are closed, so an area on a boundary belongs to both sides.
    area_ranges: Mapping[str, Range] = field(default_factory=dict)
    all_areas: Range = (-math.inf, math.inf)
    # A truth whose flag is not honoured is an ordinary truth.
    honours_crowd: bool = False
    honours_difficult: bool = False
    honours_ignore: bool = False
    # The geometries for which the difficult flag means nothing at all.
    counts_difficult: tuple[Geometry, ...] = ()
    # The summary gives recall at these caps and at the protocol's own; with none, it gives neither.
    recall_caps: tuple[int, ...] = ()
    # For YOLO's printed point: how many samples of F1 are averaged, and the share of mAP50 in fitness.
    smoothing: int = 101
    map50_in_fitness: float = 0.1

    def area_range(self, area: str) -> Range:
        return self.all_areas if area == "all" else self.area_ranges[area]


COCO = Protocol(
    name="coco",
    iou_thresholds=(0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.8999999999999999, 0.95),
    arithmetic="coco",
    rule="free",
    integration="101-point",
    max_detections=100,
    area_ranges={"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)},
    all_areas=(0, 1e10),
    honours_crowd=True,
    recall_caps=(1, 10),
)
COCO_KEYPOINTS = replace(
    COCO,
    geometry="keypoints",
    sigmas=COCO_SIGMAS,
    max_detections=20,
    area_ranges={area: COCO.area_ranges[area] for area in ("medium", "large")},
    recall_caps=(20,),
)
LVIS = replace(
    COCO,
    name="lvis",
    federated=True,
    max_detections=300,
    honours_crowd=False,
    honours_ignore=True,
    recall_caps=(300,),
)
VOC07 = Protocol(
    name="voc07",
    iou_thresholds=(0.5,),
    arithmetic="voc",
    rule="best",
    integration="11-point",
    equal_iou="first",
    honours_difficult=True,
)
VOC12 = replace(VOC07, name="voc12", integration="all-point")
DOTA = replace(
    VOC07, name="dota", geometry="rotated", arithmetic="coco", integration="11-products", strict=True
)
DOTA_1_5 = replace(DOTA, name="dota-1.5", counts_difficult=("box", "mask", "keypoints", "rotated"))
YOLOV5 = Protocol(
    name="yolov5",
    iou_thresholds=(0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95),
    arithmetic="yolo",
    rule="best",
    integration="ramp",
)
YOLOV5_6_0 = replace(YOLOV5, name="yolov5-6.0", arithmetic="yolo-no-epsilon", rule="once", smoothing=1)
NEWEST_ULTRALYTICS = (8, 4, 190)


def preset(name: str) -> Protocol:
    for protocol in (COCO, LVIS, VOC07, VOC12, DOTA, DOTA_1_5, YOLOV5, YOLOV5_6_0):
        if protocol.name == name:
            return protocol
    if name == "ultralytics":
        return _ultralytics(name, NEWEST_ULTRALYTICS)
    if found := re.fullmatch(r"ultralytics-([0-9]+)\.([0-9]+)\.([0-9]+)", name):
        return _ultralytics(name, tuple(map(int, found.groups())))
    raise ValueError(f"{name!r} is not a preset")


def _ultralytics(name: str, release: tuple[int, ...]) -> Protocol:
    if release > NEWEST_ULTRALYTICS:
        raise ValueError(f"{name!r} is newer than any release that was checked")
    protocol = replace(YOLOV5, name=name, probiou=True, counts_difficult=("rotated",))
    protocol = replace(protocol, exclusive_masks=True, yolo_oks=True)
    if release >= (8, 3, 198):
        protocol = replace(protocol, map50_in_fitness=0.0)
    if release >= (8, 4, 37):
        protocol = replace(protocol, integration="drop")
    if release >= (8, 4, 176):
        protocol = replace(protocol, rule="free", equal_iou="first")
    return protocol
