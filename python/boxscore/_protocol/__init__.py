"""Protocols: each evaluator's rules as a plain value."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base.arguments import DefaultText, choice, finite, floats, jsonable, whole
from .._base.errors import InputError, check_format

RULES = ("free", "best", "once")
INTEGRATIONS = ("11-point", "all-point", "101-point", "ramp", "drop")
GEOMETRIES = ("box", "mask", "keypoints")
FREQUENCIES = ("rare", "common", "frequent")
PRESETS = ("coco", "voc07", "voc12", "lvis", "yolov5", "yolov5-6.0", "ultralytics")
DEFAULT_PROTOCOL: str = DefaultText("coco")

_DECIMALS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
# What numpy.linspace gives pycocotools.
_COCO_THRESHOLDS = tuple(0.8999999999999999 if value == 0.9 else value for value in _DECIMALS)
_COCO_AREAS = (("small", 0.0, 32.0**2), ("medium", 32.0**2, 96.0**2), ("large", 96.0**2, 1e10))
# The nose, then left and right: eye, ear, shoulder, elbow, wrist, hip, knee, ankle. The division gives
# pycocotools' last bits.
_COCO_SIGMAS = (
    0.26 / 10,
    *(pair / 10 for pair in (0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89) for _ in "lr"),
)
_NEWEST_ULTRALYTICS = (8, 4, 190)


@dataclass(frozen=True, kw_only=True, repr=False)
class Protocol:
    """The rules of an evaluation. Start from `Protocol.preset(name)`, and vary it with `replace`."""

    __module__ = "boxscore"

    name: str
    iou_thresholds: tuple[float, ...]
    max_detections: int | None = None
    geometry: str = "box"
    sigmas: tuple[float, ...] | None = None
    rule: str
    integration: str
    _arithmetic: str
    _equal_iou: str = "last"
    _ignore: tuple[str, ...] = ()
    _all_areas: tuple[float, float] = (-math.inf, math.inf)
    _areas: tuple[tuple[str, float, float], ...] = ()
    # The caps below max_detections at which recall is reported; None where the tool reports no recall.
    _recall_caps: tuple[int, ...] | None = None
    # LVIS's only: each image was checked for only some classes, and the cap is per image.
    _federated: bool = False
    # YOLO's only: the weight of mAP50 in fitness, and whether F1 is smoothed to choose the printed point.
    _fitness_map50: float | None = None
    _smooth: bool = True
    # Whether the caller named no protocol. Truth that was labelled for another is then refused.
    _default: bool = dataclasses.field(default=False, compare=False)

    @staticmethod
    def preset(name: str) -> Protocol:
        """ "coco", "voc07", "voc12", "lvis", "yolov5", "yolov5-6.0", "ultralytics" or "ultralytics-X.Y.Z"."""
        default = isinstance(name, DefaultText)
        name = name.strip().lower() if isinstance(name, str) else name
        if name == "coco":
            return Protocol(
                name=name,
                iou_thresholds=_COCO_THRESHOLDS,
                max_detections=100,
                rule="free",
                integration="101-point",
                _arithmetic="coco",
                _ignore=("iscrowd",),
                _all_areas=(0.0, 1e10),
                _areas=_COCO_AREAS,
                _recall_caps=(1, 10),
                _default=default,
            )
        if name == "lvis":
            return dataclasses.replace(
                Protocol.preset("coco"),
                name=name,
                max_detections=300,
                _ignore=("ignore",),
                _recall_caps=(),
                _federated=True,
            )
        if name in ("voc07", "voc12"):
            return Protocol(
                name=name,
                iou_thresholds=(0.5,),
                rule="best",
                integration="11-point" if name == "voc07" else "all-point",
                _arithmetic="voc",
                _equal_iou="first",
                _ignore=("difficult",),
            )
        yolov5 = Protocol(
            name=name,
            iou_thresholds=_DECIMALS,
            rule="best",
            integration="ramp",
            _arithmetic="yolo",
            _fitness_map50=0.1,
        )
        if name == "yolov5":
            return yolov5
        if name == "yolov5-6.0":
            return dataclasses.replace(yolov5, rule="once", _arithmetic="yolo-6.0", _smooth=False)
        release = _ultralytics_release(name)
        free = release >= (8, 4, 176)
        return dataclasses.replace(
            yolov5,
            rule="free" if free else "best",
            integration="drop" if release >= (8, 4, 37) else "ramp",
            _equal_iou="first" if free else "last",
            _fitness_map50=0.0 if release >= (8, 3, 198) else 0.1,
        )

    @property
    def area_ranges(self) -> dict[str, tuple[float, float]]:
        """The closed ranges, in square pixels, that the score is broken down by."""
        return {name: (low, high) for name, low, high in self._areas}

    def replace(self, **changes: Any) -> Protocol:
        """A copy with other values for any of these:

        iou_thresholds: numbers from 0 to 1.
        max_detections: the cap per image and class (under "lvis", per image), or None for no cap.
        area_ranges: a mapping such as {"tiny": (0, 16**2)}, in place of small, medium and large.
        rule: "free", "best" or "once".
        integration: "11-point", "all-point", "101-point", "ramp" or "drop".
        geometry: "box", "mask" or "keypoints". Under "coco", keypoints bring pycocotools' cap of 20 and drop
            the small range, unless those settings were changed.
        sigmas: for keypoints, each point's spread. By default, COCO's 17.
        """
        geometry = choice(changes.get("geometry", self.geometry), "geometry", GEOMETRIES)
        old, new = self._defaults(self.geometry), self._defaults(geometry)
        fields: dict[str, Any] = {
            key: getattr(new, key) for key in _FOLLOW_GEOMETRY if getattr(self, key) == getattr(old, key)
        }
        if geometry != "keypoints":
            fields["sigmas"] = None
        for key, value in changes.items():
            choice(key, "a protocol setting", _SETTINGS)
            if key == "iou_thresholds":
                fields[key] = tuple(sorted(set(thresholds(value, key))))
            elif key == "max_detections":
                fields[key] = None if value is None else whole(value, key, 1, _core.MAX_CAP)
            elif key == "area_ranges":
                fields["_areas"] = _area_ranges(value)
            elif key == "sigmas":
                fields[key] = new.sigmas if value is None else _sigmas(value, geometry)
            else:
                choices = {"rule": RULES, "integration": INTEGRATIONS, "geometry": GEOMETRIES}
                fields[key] = choice(value, key, choices[key])
        return dataclasses.replace(self, **fields)

    def to_dict(self) -> dict[str, Any]:
        """The name, every setting, and under "changed" the settings that differ from the preset's."""
        settings = {key: jsonable(getattr(self, key)) for key in _SETTINGS}
        return {"name": self.name, **settings, "changed": self._changed()}

    def __repr__(self) -> str:
        changes = ", ".join(f"{key}={getattr(self, key)!r}" for key in self._changed())
        return f"Protocol.preset({self.name!r})" + (f".replace({changes})" if changes else "")

    def __getstate__(self) -> dict[str, Any]:
        return {"format": 2, **{key: getattr(self, attribute) for key, attribute in _STORED.items()}}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Format 1 has no number, and an underscore before some keys. JSON has turned tuples into lists."""
        stored = {key.lstrip("_"): _tuples(value) for key, value in state.items()}
        check_format(stored.pop("format", 1), 2)
        vars(self).update(vars(Protocol(**{_STORED[key]: value for key, value in stored.items()})))

    def _changed(self) -> list[str]:
        preset = dataclasses.replace(self._defaults(self.geometry), geometry="box")
        return [key for key in _SETTINGS if getattr(self, key) != getattr(preset, key)]

    def _defaults(self, geometry: str) -> Protocol:
        """The preset, with the settings that its tool has for a geometry."""
        preset = Protocol.preset(self.name)
        if geometry != "keypoints":
            return preset
        if self.name == "coco":
            preset = dataclasses.replace(preset, max_detections=20, _areas=_COCO_AREAS[1:], _recall_caps=())
        return dataclasses.replace(preset, sigmas=_COCO_SIGMAS)

    def _main(self) -> int:
        """The threshold that curves and operating points use by default: 0.5, or else the lowest."""
        return self._position(0.5) or 0

    def _lower_caps(self) -> list[int]:
        return [cap for cap in self._recall_caps or () if cap < (self.max_detections or math.inf)]

    def _position(self, iou: float) -> int | None:
        """Where a threshold stands. 0.9 finds pycocotools' 0.8999999999999999, and float32 values theirs."""
        gaps = [abs(own - iou) for own in self.iou_thresholds]
        return gaps.index(min(gaps)) if min(gaps) < 1e-7 else None

    def _rules(self) -> dict[str, object]:
        return {
            "arithmetic": self._arithmetic,
            "rule": self.rule,
            "equal_iou": self._equal_iou,
            "ignore": self._ignore,
            "iou_thresholds": self.iou_thresholds,
            "area_ranges": [self._all_areas, *self.area_ranges.values()],
            "max_detections": self.max_detections,
            "integration": self.integration,
            "geometry": self.geometry,
            "sigmas": self.sigmas or (),
            "federated": self._federated,
            "default_protocol": self._default,
        }


_SETTINGS = ("iou_thresholds", "max_detections", "area_ranges", "rule", "integration", "geometry", "sigmas")
_FOLLOW_GEOMETRY = ("max_detections", "sigmas", "_areas", "_recall_caps")
# Each key of a pickle or a saved evaluator, and its attribute. Users' files depend on the keys.
_STORED = {
    "name": "name",
    "iou_thresholds": "iou_thresholds",
    "max_detections": "max_detections",
    "geometry": "geometry",
    "sigmas": "sigmas",
    "rule": "rule",
    "integration": "integration",
    "arithmetic": "_arithmetic",
    "equal_iou": "_equal_iou",
    "ignore": "_ignore",
    "all_areas": "_all_areas",
    "areas": "_areas",
    "recall_caps": "_recall_caps",
    "federated": "_federated",
    "fitness_map50": "_fitness_map50",
    "smooth": "_smooth",
    "default": "_default",
}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def thresholds(value: object, what: str) -> list[float]:
    values = finite(value, what)
    if (
        values.ndim > 1
        or not 1 <= values.size <= _core.MAX_THRESHOLDS
        or values.min() < 0
        or values.max() > 1
    ):
        raise InputError(f"{what} is {value!r}; give 1 to {_core.MAX_THRESHOLDS:,} numbers from 0 to 1")
    return [float(threshold) for threshold in values.reshape(-1)]


def _sigmas(value: object, geometry: str) -> tuple[float, ...]:
    if geometry != "keypoints":
        raise InputError('sigmas are for keypoints; give --geometry keypoints (geometry="keypoints") too')
    values = finite(value, "sigmas")
    # Within these bounds no step of OKS overflows, or divides by zero.
    if values.ndim != 1 or not values.size or values.min() < 1e-9 or values.max() > 1e9:
        raise InputError(f"sigmas is {value!r}; give a list with a positive number for each keypoint")
    return tuple(values.tolist())


def _area_ranges(value: object) -> tuple[tuple[str, float, float], ...]:
    most = _core.MAX_AREA_RANGES - 1
    if not isinstance(value, Mapping) or len(value) > most:
        raise InputError(
            f'area_ranges is {value!r}; give a mapping of up to {most}, such as {{"tiny": (0, 256)}}'
        )
    ranges = []
    for name, edges in value.items():
        ends = floats(edges, f"area range {name!r}")
        if not isinstance(name, str) or name == "all" or ends.shape != (2,) or not ends[0] <= ends[1]:
            raise InputError(
                f'area range {name!r} is {edges!r}; give (low, high), under a name other than "all"'
            )
        ranges.append((name, float(ends[0]), float(ends[1])))
    return tuple(ranges)


def _ultralytics_release(name: object) -> tuple[int, ...]:
    if name == "ultralytics":
        # Pinned: this stays when newer releases are checked.
        return (8, 4, 190)
    found = (
        re.fullmatch(r"ultralytics-(\d{1,4})\.(\d{1,4})\.(\d{1,4})", name) if isinstance(name, str) else None
    )
    if not found:
        raise InputError(
            f"protocol {name!r} is unknown; choose from {', '.join(PRESETS)} or ultralytics-X.Y.Z"
        )
    release = tuple(map(int, found.groups()))
    if not (8, 0, 0) <= release <= _NEWEST_ULTRALYTICS:
        newest = ".".join(map(str, _NEWEST_ULTRALYTICS))
        raise InputError(
            f"protocol {name!r} is outside the releases whose rules are known, 8.0.0 to {newest}; "
            f"use ultralytics-{newest} for the newest"
        )
    return release
