"""The printed summary, and the numbers in `stats`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import InputError, warn


class Line(NamedTuple):
    table: str
    cap: int
    iou: float | None = None
    area: str = "all"

    def cells(self, tables: dict[str, Any], params: Any) -> NDArray[np.float64]:
        """The last two axes are the class, and the places where this area range and cap are listed."""
        if not tables:
            raise InputError("Please run accumulate() first")
        table = tables[self.table]
        areas = [place for place, name in enumerate(params.areaRngLbl) if name == self.area]
        caps = [place for place, cap in enumerate(params.maxDets) if cap == self.cap]
        cells: NDArray[np.float64] = table[..., areas, caps] if areas and caps else table[..., :0, 0]
        return cells if self.iou is None else cells[np.asarray(params.iouThrs) == self.iou]

    def text(self, params: Any, value: float, more: str = "") -> str:
        title = "Average Precision  (AP)" if self.table == "precision" else "Average Recall     (AR)"
        ious = (params.iouThrs[0], params.iouThrs[-1]) if self.iou is None else (self.iou,)
        span = ":".join(f"{iou:.2f}" for iou in ious)
        return f" {title} @[ IoU={span:9} | area={self.area:>6} | maxDets={self.cap:3} {more}] = {value:.3f}"


def mean(cells: NDArray[np.float64]) -> float:
    """Skips -1, and is -1 if nothing is left."""
    defined = cells[cells > -1]
    return float(defined.mean()) if defined.size else -1.0


def lines(params: Any) -> list[Line]:
    caps = list(params.maxDets)
    if params.iouType == "keypoints":
        _check_cap(20, caps, caps[-1], "every number")
        return keypoint_lines(20)
    if len(caps) < 3:
        raise InputError(
            f"maxDets is {caps}, but the summary needs three caps; give three, such as [1, 10, 100]"
        )
    _check_cap(100, caps, caps[2], "stats[0], the AP,")
    sizes = ("small", "medium", "large")
    return [
        Line("precision", 100),
        *(Line("precision", caps[2], iou) for iou in (0.5, 0.75)),
        *(Line("precision", caps[2], area=size) for size in sizes),
        *(Line("recall", cap) for cap in caps[:3]),
        *(Line("recall", caps[2], area=size) for size in sizes),
    ]


def keypoint_lines(cap: int) -> list[Line]:
    kinds = ((None, "all"), (0.5, "all"), (0.75, "all"), (None, "medium"), (None, "large"))
    return [Line(table, cap, iou, area) for table in ("precision", "recall") for iou, area in kinds]


def _check_cap(fixed: int, caps: list[int], meant: int, subject: str) -> None:
    if fixed != meant:
        outcome = f"ignores the cap of {meant}" if fixed in caps else "is -1"
        warn(
            "max-detections",
            f"{subject} {outcome}, because pycocotools always looks it up under a cap of {fixed} and "
            f'maxDets is {caps}; take the mean of eval["precision"][:, :, :, 0, -1] where it is above -1',
        )
