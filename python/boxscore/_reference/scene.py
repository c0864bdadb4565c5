"""The input: images, each with its truths and predictions in the order given."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Id = int | str
Box = tuple[float, float, float, float]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
# Column and row.
Pixel = tuple[int, int]
Mask = frozenset[Pixel]
# x, y and visibility. A truth's point is labelled if its visibility is above 0.
Keypoints = Sequence[tuple[float, float, float]]
# The x and y of a rotated box's four corners.
Corners = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Truth:
    box: Box
    label: Id
    iscrowd: bool = False
    difficult: bool = False
    # None means the area of the box.
    area: float | None = None
    ignore: bool = False
    # Whether the input gave the box, and not only a shape.
    boxed: bool = True
    mask: Mask = frozenset()
    keypoints: Keypoints = ()
    corners: Corners = ()


@dataclass(frozen=True)
class Prediction:
    box: Box
    label: Id
    score: float
    area: float | None = None
    mask: Mask = frozenset()
    keypoints: Keypoints = ()
    corners: Corners = ()


@dataclass(frozen=True)
class Image:
    id: Id
    truths: tuple[Truth, ...] = ()
    predictions: tuple[Prediction, ...] = ()
    # For federated labels: the classes known to be absent, and those not labelled exhaustively.
    absent: tuple[Id, ...] = ()
    unfinished: tuple[Id, ...] = ()


@dataclass(frozen=True)
class Scene:
    images: tuple[Image, ...]
    box_format: BoxFormat
    # Every label in use, and any others, in the order of per-class results.
    labels: tuple[Id, ...]
    # "rare", "common" or "frequent", by label.
    frequencies: Mapping[Id, str] = field(default_factory=dict)


def id_order(value: Id) -> tuple[bool, Id, bool, Id]:
    """A sort key: numbers by value, before text by code point. "9" and "val/9.jpg" stand where 9 does."""
    name = value
    if isinstance(value, str):
        stem = re.sub(r"(\.(jpe?g|png))+$", "", re.split(r"[/\\]", value)[-1], flags=re.IGNORECASE)
        name = int(stem) if re.fullmatch("[0-9]+", stem) else stem
    return isinstance(name, str), name, isinstance(value, str), value
