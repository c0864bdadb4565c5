"""What each of TIDE's six kinds of error costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import jsonable
from .._metrics.confusion import rows
from .._render.html import notebook
from .._render.text import rate, table
from .._sweeps import Classes
from .scores import Scores, mean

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
class Errors:
    """The AP at `iou` that would be gained by fixing one kind of error and leaving the rest, as in TIDE.

    Fixes overlap, so the costs do not add up to what AP lacks.
    """

    iou: float
    _classes: Classes
    _ap: NDArray[np.float64]
    # Both are `[class, kind]`.
    _counts: NDArray[np.int64]
    _fixed_ap: NDArray[np.float64]

    @property
    def ap(self) -> float:
        """Mean AP at `iou`, with nothing fixed."""
        return mean(self._ap)

    @property
    def cost(self) -> dict[str, float]:
        """By kind, the gain in mean AP."""
        return {kind: mean(fixed) - self.ap for kind, fixed in zip(KINDS, self._fixed_ap.T, strict=True)}

    @property
    def counts(self) -> dict[str, int]:
        """By kind, how many there are. All but "missed" add up to the false alarms."""
        return dict(zip(KINDS, self._counts.sum(axis=0).tolist(), strict=True))

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, ap, and under each kind's name the gain in the class's AP."""
        return {
            "label": list(self._classes.labels),
            "name": list(self._classes.names),
            "ap": self._ap.copy(),
            **dict(zip(KINDS, self._fixed_ap.T - self._ap, strict=True)),
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "iou": self.iou,
            "ap": jsonable(self.ap),
            "kinds": rows(self._kinds()),
            "per_class": rows(self.per_class()),
        }

    def __repr__(self) -> str:
        cost, counts = self.cost, self.counts
        header, *lines = table(
            ["error", "count", "cost"], [[kind, f"{counts[kind]:,}", rate(cost[kind])] for kind in KINDS]
        ).splitlines()
        meanings = (f"{line}  {meaning}" for line, meaning in zip(lines, KINDS.values(), strict=True))
        return "\n".join([self._heading(), "", header, *meanings])

    def _repr_html_(self) -> str:
        return notebook(self._heading(), self._kinds())

    def _heading(self) -> str:
        return f"mAP at IoU {self.iou:g} is {rate(self.ap)}. Fixing one kind of error alone adds its cost."

    def _kinds(self) -> dict[str, Any]:
        return {
            "kind": list(KINDS),
            "meaning": list(KINDS.values()),
            "count": list(self.counts.values()),
            "cost": list(self.cost.values()),
        }


def find_errors(scores: Scores, iou: float | None) -> Errors:
    iou = scores.protocol.iou_thresholds[scores.position(iou)]
    classes = _core.fix_errors(scores.ranking, iou)
    return Errors(
        iou=iou,
        _classes=scores.classes,
        _ap=scores.ap_at(iou),
        _counts=np.array([counts for counts, _ in classes], np.int64).reshape(-1, len(KINDS)),
        _fixed_ap=np.array([fixed for _, fixed in classes], np.float64).reshape(-1, len(KINDS)),
    )
