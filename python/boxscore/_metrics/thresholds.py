"""Figures at one confidence."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._base.arguments import jsonable
from .._base.labels import Label
from .._render.document import Displayed, Document, Figures, Section, paragraphs
from .._render.text import confidence_text, count, iou_facts, rate


@dataclass(frozen=True, kw_only=True)
class OperatingPoint(Displayed):
    """Real counts, and their rates, when scores at or above `confidence` are kept.

    Over all classes, counts are sums and rates are means over the classes that have truth. A class with
    no kept prediction is left out of precision, and counts as 0 in recall and F1. `confidence` is a dict by
    label where it differs from class to class.
    """

    confidence: float | dict[Label, float]
    iou: float | None
    precision: float
    recall: float
    f1: float
    tp: float
    fp: float
    fn: float
    # What `iou` is a threshold of.
    _measure: str = field(default="IoU", repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return public_fields(self)

    def _document(self) -> Document:
        return Document(self._section())

    def _section(self, remark: str = "") -> Section:
        confidence = "per class" if isinstance(self.confidence, dict) else confidence_text(self.confidence)
        where = ", ".join([confidence, *iou_facts(self.iou, self._measure)])
        rates = {"precision": rate(self.precision), "recall": rate(self.recall), "F1": rate(self.f1)}
        counts = {"TP": count(self.tp), "FP": count(self.fp), "FN": count(self.fn)}
        return Section(Figures(rates | counts), title=f"At confidence {where}{remark}")


@dataclass(frozen=True, kw_only=True)
class Threshold(OperatingPoint):
    """A chosen confidence. Where no confidence meets the target, `reached` is False and this is the closest.

    With no predictions there is nothing to choose from, and `confidence` is NaN.
    """

    confidence: float
    beta: float
    f_beta: float
    reached: bool

    def __float__(self) -> float:
        """A threshold can be passed wherever a confidence is asked for."""
        return self.confidence

    def _section(self, remark: str = "") -> Section:
        missed = "" if self.reached else "No confidence meets the target; this is the closest point."
        return Section(missed, super()._section(remark))


@dataclass(frozen=True, kw_only=True)
class PrintedPoint(Displayed):
    """The figures that a YOLO validator prints. They are interpolated, and are not counts at any confidence.

    `per_class` maps each label that has truth to its precision, recall and F1.
    """

    confidence: float
    iou: float
    precision: float
    recall: float
    f1: float
    fitness: float
    per_class: dict[Label, tuple[float, float, float]]
    _measure: str = field(default="IoU", repr=False, compare=False)
    # The group of YOLO's columns that these are, if it prints several, and whether `fitness` adds them all.
    _group: str = field(default="", repr=False, compare=False)
    _whole_fitness: bool = field(default=True, repr=False, compare=False)
    # What must be said wherever the figures are shown alone.
    _notes: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def _document(self) -> Document:
        return Document(self._section(), *paragraphs(self._notes))

    def _section(self) -> Section:
        fitness = "fitness" if self._whole_fitness else f"{self._group} part of fitness"
        rates = {
            f"{self._group} P*".lstrip(): self.precision,
            "R*": self.recall,
            "F1": self.f1,
            fitness: self.fitness,
        }
        where = f"at confidence {self.confidence:.3f}, {self._measure} {self.iou:g}"
        figures = Figures({name: rate(value) for name, value in rates.items()})
        return Section(figures, title=f"As the tool prints it (interpolated, {where})")


def public_fields(point: OperatingPoint | PrintedPoint) -> dict[str, Any]:
    """Plain JSON values, without the fields that only word a printout."""
    return {key: jsonable(value) for key, value in vars(point).items() if not key.startswith("_")}
