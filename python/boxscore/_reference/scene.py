"""The input: images, each with its truths and predictions in the order given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Id = int | str
Box = tuple[float, float, float, float]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]


@dataclass(frozen=True)
class Truth:
    box: Box
    label: Id
    iscrowd: bool = False
    difficult: bool = False
    # None means the area of the box.
    area: float | None = None


@dataclass(frozen=True)
class Prediction:
    box: Box
    label: Id
    score: float


@dataclass(frozen=True)
class Image:
    id: Id
    truths: tuple[Truth, ...] = ()
    predictions: tuple[Prediction, ...] = ()


@dataclass(frozen=True)
class Scene:
    images: tuple[Image, ...]
    box_format: BoxFormat
    # Every label in use, and any others, in the order of per-class results.
    labels: tuple[Id, ...]


def id_order(value: Id) -> tuple[bool, Id]:
    """A sort key: numbers by value, before text by code point."""
    return isinstance(value, str), value
