"""Draws a reliability curve over the spread of the scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..text import count, rate
from .canvas import MAIN, MUTED, heading, iou_facts, unit_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..._metrics.calibration import CalibrationCurve
    from .fonts import Fonts


@dataclass(frozen=True)
class ReliabilityPicture:
    curve: CalibrationCurve
    inches: tuple[float, float] = (6.6, 6.6)

    def draw(self, ax: Axes, fonts: Fonts, protocol: str | None) -> None:
        curve, total = self.curve, self.curve.predictions.sum()
        bins, filled = len(curve.predictions), curve.predictions > 0
        unit_frame(ax, "Mean confidence", "Share that is right")
        shares, edges = curve.predictions / (total or 1), np.linspace(0, 1, bins + 1)
        ax.stairs(shares, edges, fill=True, color="#dbe3f0", label="share of the predictions")
        ax.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1, label="calibrated")
        points = curve.confidence[filled], curve.precision[filled]
        ax.plot(*points, "o-", color=MAIN, linewidth=2, clip_on=False, label=f"ECE {rate(curve.ece)}")
        ax.legend(loc="best", fontsize=9.5, frameon=False, reverse=True)
        facts = [fonts.text(curve.name), *iou_facts(curve.iou), f"{count(total)} predictions"]
        notes = ["Below the diagonal, scores are too confident."]
        heading(ax, fonts, "Reliability Curve", facts=facts, notes=notes, protocol=protocol)
