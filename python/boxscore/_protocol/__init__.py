"""Protocols: each evaluator's rules as a plain value."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base.arguments import DefaultText, choice, finite, floats, jsonable, whole
from .._base.errors import InputError, check_format
from . import presets
from .geometries import DEFAULT_GEOMETRY as DEFAULT_GEOMETRY
from .geometries import GEOMETRIES as GEOMETRIES
from .geometries import DefaultSigmas

RULES = ("free", "best", "once")
INTEGRATIONS = ("11-point", "all-point", "101-point", "ramp", "drop")
FREQUENCIES = ("rare", "common", "frequent")
PRESETS = tuple(presets.PRESETS)
DEFAULT_PROTOCOL: str = DefaultText("coco")
UNUSED_SIGMAS = 'sigmas are for keypoints; give --geometry keypoints (geometry="keypoints") too'

_SETTINGS = ("iou_thresholds", "max_detections", "area_ranges", "rule", "integration", "geometry", "sigmas")


@dataclass(frozen=True, kw_only=True, repr=False)
class Protocol:
    """The rules of an evaluation. Start from `Protocol.preset(name)`, and vary it with `replace`."""

    __module__ = "boxscore"

    name: str
    iou_thresholds: tuple[float, ...]
    max_detections: int | None = None
    geometry: str = DEFAULT_GEOMETRY
    sigmas: tuple[float, ...] | None = None
    rule: str
    integration: str
    # Whose floats the IoU is worked out in: "coco", "yolo" or "yolo-6.0".
    _arithmetic: str
    # Whether a box includes its last pixel, so that every length gains 1.
    _inclusive_pixels: bool = False
    # Whether an IoU must exceed a threshold, and not merely reach it.
    _strict_thresholds: bool = False
    # Whether 11-point AP samples the recalls i * 0.1, of which 0.6 and 0.7 then exceed their decimals too.
    _multiplied_recalls: bool = False
    # Whether the "first" or the "last" of two truths with equal IoU is taken.
    _equal_iou: str = "last"
    # The flags that make a truth ignored: "iscrowd", "difficult", "ignore", and "unlabelled" for keypoints.
    _ignore: tuple[str, ...]
    # Whether the difficult flag is dropped before any other rule sees it.
    _counts_difficult: bool = False
    # What first becomes of crowds and difficult truths: "as-given", "left-out" or "crowds-are-difficult".
    _marks: str = "as-given"
    # Whether a class is judged only in the images that were checked for it.
    _federated: bool = False
    # Whether max_detections counts all of an image's classes together.
    _cap_per_image: bool = False
    # How shapes are compared. `ShapeRules` in src/geometry describes these four.
    _probiou: bool = False
    _exclusive_masks: bool = False
    _restored_outlines: bool = False
    _yolo_oks: bool = False
    _all_areas: tuple[float, float] = (-math.inf, math.inf)
    _areas: tuple[tuple[str, float, float], ...] = ()
    # The caps below max_detections at which recall is reported, or None if no recall is.
    _recall_caps: tuple[int, ...] | None = None
    # Whether mAP is also reported for the rare, the common and the frequent classes.
    _by_frequency: bool = False
    # The weight of mAP50 in fitness, or None if the tool prints no operating point.
    _fitness_map50: float | None = None
    # Whether F1 is smoothed to choose the printed point.
    _smooth: bool = True
    # Whether the caller named no protocol. Truth that was labelled for another is then refused.
    _default: bool = dataclasses.field(default=False, compare=False)
    # Whether the caller named no geometry, so that the predictions decide it.
    _infers_geometry: bool = dataclasses.field(default=False, compare=False)
    # Whether masks or keypoints that come beside boxes are then scored too.
    _second_geometry: bool = dataclasses.field(default=False, compare=False)

    @staticmethod
    def preset(name: str) -> Protocol:
        """A tool's rules, by name.

        name: "coco", "voc07", "voc12", "lvis", "yolov5", "yolov5-6.0", "ultralytics", "ultralytics-X.Y.Z",
            "dota" or "dota-1.5". The last two compare rotated boxes.
        """
        default = isinstance(name, DefaultText)
        name = name.strip().lower() if isinstance(name, str) else name
        settings = presets.settings(name)
        return Protocol(name=name, _default=default, _infers_geometry="geometry" not in settings, **settings)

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
        geometry: "box", "mask", "keypoints" or "rotated". Until one is named, the predictions decide. Under
            "coco", keypoints bring pycocotools' cap of 20 and drop the small range, unless those settings
            were changed.
        sigmas: for keypoints, each point's spread. By default the truth decides, and a result's protocol
            has those that were used.
        """
        geometry = choice(changes.get("geometry", self.geometry), "geometry", GEOMETRIES)
        old, new = self._defaults(self.geometry), self._defaults(geometry)
        # A setting that is still at the old geometry's default moves to the new geometry's.
        fields = {key: value for key, value in vars(new).items() if getattr(self, key) == getattr(old, key)}
        fields["_infers_geometry"] = self._infers_geometry and "geometry" not in changes
        takes_sigmas = fields["_infers_geometry"] or GEOMETRIES[geometry].sigmas is not None
        if not takes_sigmas:
            fields["sigmas"] = None
        elif self._given_sigmas():
            fields["sigmas"] = self.sigmas
        for key, value in changes.items():
            choice(key, "a protocol setting", _SETTINGS)
            if key == "iou_thresholds":
                fields[key] = tuple(sorted(set(thresholds(value, key))))
            elif key == "max_detections":
                fields[key] = None if value is None else whole(value, key, 1, _core.MAX_CAP)
            elif key == "area_ranges":
                fields["_areas"] = _area_ranges(value)
            elif key == "sigmas":
                fields[key] = new.sigmas if value is None else _sigmas(value, takes_sigmas)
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
        state = {"format": 2, **{key: getattr(self, field) for key, field in _STORED.items()}}
        if isinstance(self.sigmas, DefaultSigmas):
            state |= {"sigmas": tuple(self.sigmas), "default_sigmas": True}
        return state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Format 1 has no number, and an underscore before some keys. JSON turns tuples into lists."""
        stored = {key.lstrip("_"): _tuples(value) for key, value in state.items()}
        check_format(stored.pop("format", 1), 2)
        if stored.pop("default_sigmas", False):
            stored["sigmas"] = DefaultSigmas(stored["sigmas"])
        if "marks" not in stored:
            stored |= _implied(stored)
        vars(self).update(vars(Protocol(**{_STORED[key]: value for key, value in stored.items()})))

    def _changed(self) -> list[str]:
        preset = self._defaults(self.geometry)
        differs = {key: getattr(self, key) != getattr(preset, key) for key in _SETTINGS}
        # Under YOLO's rules even COCO's sigmas may not be the ones that the truth would bring.
        differs["sigmas"] = bool(self._given_sigmas()) and (differs["sigmas"] or self._yolo_oks)
        return [key for key in _SETTINGS if differs[key]]

    def _given_sigmas(self) -> tuple[float, ...]:
        return () if isinstance(self.sigmas, DefaultSigmas) else self.sigmas or ()

    def _having_used(self, sigmas: Sequence[float]) -> Protocol:
        """The protocol with the sigmas that an evaluation under it took from the truth, if it took any."""
        is_open = sigmas and not self._given_sigmas()
        return dataclasses.replace(self, sigmas=DefaultSigmas(sigmas)) if is_open else self

    def _defaults(self, geometry: str) -> Protocol:
        """The preset, with its tool's settings for a geometry. `geometry` itself stays at the default."""
        changes = {"sigmas": GEOMETRIES[geometry].sigmas, **presets.by_geometry(self.name, geometry)}
        return dataclasses.replace(Protocol.preset(self.name), **changes)

    def _measure(self) -> tuple[str, str]:
        """What tables and plots call the similarity, and how a sentence describes it."""
        if self._probiou:
            return "ProbIoU", "the ProbIoU of rotated boxes"
        return GEOMETRIES[self.geometry].measure, GEOMETRIES[self.geometry].description

    def _main(self) -> int:
        """The threshold that curves and operating points use by default: 0.5, or else the lowest."""
        return self._position(0.5) or 0

    def _lower_caps(self) -> list[int]:
        return [cap for cap in self._recall_caps or () if cap < (self.max_detections or math.inf)]

    def _position(self, iou: float) -> int | None:
        """The index of a threshold. 0.9 also finds 0.8999999999999999, and its nearest float32."""
        gaps = [abs(threshold - iou) for threshold in self.iou_thresholds]
        return gaps.index(min(gaps)) if min(gaps) < 1e-7 else None

    def _treatment(self, flag: str) -> str:
        """Whether a truth with this flag is "counted", "ignored" or "left out"."""
        if self._counts_difficult and flag == "difficult":
            return "counted"
        if self._marks == "left-out" and flag in ("iscrowd", "difficult"):
            return "left out"
        as_difficult = flag == "iscrowd" and self._marks == "crowds-are-difficult"
        return "ignored" if ("difficult" if as_difficult else flag) in self._ignore else "counted"

    def _rules(self) -> _core.Rules:
        return {
            "geometry": self.geometry,
            "sigmas": self._given_sigmas(),
            "probiou": self._probiou,
            "exclusive_masks": self._exclusive_masks,
            "restored_outlines": self._restored_outlines,
            "yolo_oks": self._yolo_oks,
            "arithmetic": self._arithmetic,
            "inclusive_pixels": self._inclusive_pixels,
            "iou_thresholds": self.iou_thresholds,
            "strict_thresholds": self._strict_thresholds,
            "rule": self.rule,
            "equal_iou": self._equal_iou,
            "ignore": self._ignore,
            "marks": self._marks,
            "counts_difficult": self._counts_difficult,
            "federated": self._federated,
            "area_ranges": [self._all_areas, *self.area_ranges.values()],
            "max_detections": self.max_detections,
            "cap_per_image": self._cap_per_image,
            "integration": self.integration,
            "multiplied_recalls": self._multiplied_recalls,
            "default_protocol": self._default,
        }


# Pickles and saved evaluators hold each field under its name, less the underscore. To rename a field, give
# it its old key here. A new field needs a default that leaves the old rules as they were.
_STORED = {field.name.lstrip("_"): field.name for field in dataclasses.fields(Protocol)}


def _implied(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that format 1 left to follow from others."""
    inclusive, ignore = stored["arithmetic"] == "voc", stored["ignore"]
    return {
        "arithmetic": "coco" if inclusive else stored["arithmetic"],
        "inclusive_pixels": inclusive,
        "ignore": (*ignore, "unlabelled"),
        "marks": {(): "left-out", ("difficult",): "crowds-are-difficult"}.get(ignore, "as-given"),
        "cap_per_image": stored["federated"],
        "by_frequency": stored["federated"],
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


def _sigmas(value: object, wanted: bool) -> tuple[float, ...]:
    if not wanted:
        raise InputError(UNUSED_SIGMAS)
    values = finite(value, "sigmas")
    least, most = _core.SIGMA_RANGE
    if values.ndim != 1 or not values.size or values.min() < least or values.max() > most:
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
