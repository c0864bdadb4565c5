"""What each of TIDE's six kinds of error costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import json_rows, jsonable
from .._render.document import Displayed, Document, Note, Table
from .._render.text import rate
from .._sweeps import Classes
from .headings import measure
from .scores import Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

KINDS = {
    "wrong class": "on a truth, but of another class",
    "poorly placed": "near a truth of its class, but not on it",
    "both": "near a truth of another class",
    "duplicate": "on a truth that was already taken",
    "background": "near no truth",
    "missed": "a truth that none of these would find",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Errors(Displayed):
    """The AP at `iou` that would be gained by fixing one kind of error and leaving the rest, as in TIDE.

    Fixes overlap, so the costs do not add up to what AP lacks.
    """

    iou: float
    # Mean AP at `iou`, with nothing fixed.
    ap: float
    _measure: str
    _classes: Classes
    _class_ap: NDArray[np.float64]
    _kinds: list[_core.ErrorCost]

    @property
    def cost(self) -> dict[str, float]:
        """By kind, the gain in mean AP."""
        return {error["kind"]: error["cost"] for error in self._kinds}

    @property
    def counts(self) -> dict[str, int]:
        """By kind, how many there are. All but "missed" add up to the false alarms."""
        return {error["kind"]: error["count"] for error in self._kinds}

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, ap, and under each kind's name the gain in the class's AP."""
        return {
            "label": list(self._classes.labels),
            "name": list(self._classes.names),
            "ap": self._class_ap.copy(),
            **{error["kind"]: error["per_class"].copy() for error in self._kinds},
        }

    def to_dict(self) -> dict[str, Any]:
        cost, counts = self.cost, self.counts
        kinds = [
            {"kind": kind, "meaning": meaning, "count": counts[kind], "cost": jsonable(cost[kind])}
            for kind, meaning in KINDS.items()
        ]
        return {
            "iou": self.iou,
            "ap": jsonable(self.ap),
            "kinds": kinds,
            "per_class": json_rows(self.per_class()),
        }

    def _document(self) -> Document:
        lines = ([kind, f"{self.counts[kind]:,}", rate(self.cost[kind])] for kind in KINDS)
        score = f"mAP at {self._measure} {self.iou:g} is {rate(self.ap)}"
        return Document(
            Note(f"{score}. Fixing one kind of error alone adds its cost.", wrap=True),
            Table(["error", "count", "cost"], lines, remarks=list(KINDS.values())),
        )


def find_errors(scores: Scores, iou: float | None) -> Errors:
    iou = scores.protocol.iou_thresholds[scores.position(iou)]
    ap = scores.ap_at(iou)
    kinds = _core.error_costs(scores.summary, iou, ap)
    return Errors(
        iou=iou,
        ap=scores.map_at(iou),
        _measure=measure(scores.protocol),
        _classes=scores.classes,
        _class_ap=np.array(ap, float),
        _kinds=kinds,
    )
