"""Each evaluator's settings, as values for the fields of `Protocol`."""

from __future__ import annotations

import re
from typing import Any

from .._base.errors import InputError

Settings = dict[str, Any]

_DECIMALS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
_COCO_AREAS = (("small", 0.0, 32.0**2), ("medium", 32.0**2, 96.0**2), ("large", 96.0**2, 1e10))

_COCO: Settings = {
    # These are the values that numpy.linspace gives pycocotools.
    "iou_thresholds": tuple(0.8999999999999999 if value == 0.9 else value for value in _DECIMALS),
    "max_detections": 100,
    "rule": "free",
    "integration": "101-point",
    "_arithmetic": "coco",
    "_ignore": ("iscrowd", "unlabelled"),
    "_all_areas": (0.0, 1e10),
    "_areas": _COCO_AREAS,
    "_recall_caps": (1, 10),
}
_LVIS: Settings = _COCO | {
    "max_detections": 300,
    "_cap_per_image": True,
    "_ignore": ("ignore", "unlabelled"),
    "_federated": True,
    "_recall_caps": (),
    "_by_frequency": True,
}
_VOC: Settings = {
    "iou_thresholds": (0.5,),
    "rule": "best",
    "_equal_iou": "first",
    "_arithmetic": "coco",
    "_inclusive_pixels": True,
    "_ignore": ("difficult", "unlabelled"),
    "_marks": "crowds-are-difficult",
}
_DOTA: Settings = _VOC | {
    "geometry": "rotated",
    "integration": "11-point",
    "_inclusive_pixels": False,
    "_strict_thresholds": True,
    "_multiplied_recalls": True,
}
_YOLOV5: Settings = {
    "iou_thresholds": _DECIMALS,
    "rule": "best",
    "integration": "ramp",
    "_arithmetic": "yolo",
    "_ignore": ("unlabelled",),
    "_marks": "left-out",
    "_fitness_map50": 0.1,
}
# Ultralytics began with YOLOv5's rules, and changed them in these releases.
_ULTRALYTICS_CHANGES: dict[tuple[int, ...], Settings] = {
    (8, 0, 0): {"_second_geometry": True},
    (8, 3, 198): {"_fitness_map50": 0.0},
    (8, 4, 37): {"integration": "drop"},
    (8, 4, 176): {"rule": "free", "_equal_iou": "first"},
}
NEWEST_ULTRALYTICS = (8, 4, 190)


def _ultralytics(release: tuple[int, ...]) -> Settings:
    changes = (change for since, change in _ULTRALYTICS_CHANGES.items() if since <= release)
    return _YOLOV5 | {key: value for change in changes for key, value in change.items()}


PRESETS: dict[str, Settings] = {
    "coco": _COCO,
    "voc07": _VOC | {"integration": "11-point"},
    "voc12": _VOC | {"integration": "all-point"},
    "lvis": _LVIS,
    "yolov5": _YOLOV5,
    "yolov5-6.0": _YOLOV5 | {"rule": "once", "_arithmetic": "yolo-6.0", "_smooth": False},
    # This release is pinned, and stays when newer ones are checked.
    "ultralytics": _ultralytics((8, 4, 190)),
    "dota": _DOTA,
    "dota-1.5": _DOTA | {"_counts_difficult": True},
}
# What a tool does differently for one geometry, in all of its releases.
_BY_GEOMETRY: dict[tuple[str, str], Settings] = {
    ("coco", "keypoints"): {"max_detections": 20, "_areas": _COCO_AREAS[1:], "_recall_caps": ()},
    ("ultralytics", "mask"): {"_exclusive_masks": True, "_restored_outlines": True},
    ("ultralytics", "keypoints"): {"_yolo_oks": True, "_ignore": ()},
    # Its converter for DOTA writes difficult objects like any other.
    ("ultralytics", "rotated"): {"_probiou": True, "_counts_difficult": True},
}


def by_geometry(name: str, geometry: str) -> Settings:
    return _BY_GEOMETRY.get((name.partition("-")[0], geometry), {})


def settings(name: object) -> Settings:
    if isinstance(name, str) and name in PRESETS:
        return PRESETS[name]
    found = isinstance(name, str) and re.fullmatch(r"ultralytics-(\d{1,4})\.(\d{1,4})\.(\d{1,4})", name)
    if not found:
        raise InputError(
            f"protocol {name!r} is unknown; choose from {', '.join(PRESETS)} or ultralytics-X.Y.Z"
        )
    release = tuple(map(int, found.groups()))
    if not (8, 0, 0) <= release <= NEWEST_ULTRALYTICS:
        newest = ".".join(map(str, NEWEST_ULTRALYTICS))
        raise InputError(
            f"protocol {name!r} is outside the releases whose rules are known, 8.0.0 to {newest}; "
            f"use ultralytics-{newest} for the newest"
        )
    return _ultralytics(release)
