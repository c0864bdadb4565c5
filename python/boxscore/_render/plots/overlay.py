"""One curve of two results, on the same axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..._base.arguments import choice
from ..._base.labels import Label
from . import charts
from .canvas import heading, iou_facts
from .lines import Legend, frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..._detection.result import DetectionResult
    from .fonts import Fonts

# Each curve's file name.
STEMS = {"pr": "PR_curve", "precision": "P_curve", "recall": "R_curve", "f1": "F1_curve"}
# The dashes keep the baseline visible where the two coincide, and in grey.
_STYLES = ({"color": "#e69f00", "linestyle": "--", "zorder": 4}, {"color": "#12306b", "zorder": 3})


@dataclass(frozen=True)
class Overlay:
    charts: Sequence[charts.Chart]
    names: Sequence[str]
    facts: list[str]
    inches: tuple[float, float] = (9, 6)

    @staticmethod
    def of(
        a: DetectionResult,
        b: DetectionResult,
        names: Sequence[str],
        curve: str,
        label: Label | None = None,
        iou: float | None = None,
    ) -> Overlay:
        def chart(result: DetectionResult) -> charts.Chart:
            if choice(curve, "curve", STEMS) == "pr":
                return charts.pr_chart(result.pr_curve(label=label, iou=iou))
            overall = replace(result.confidence_curve(label=label, iou=iou), per_class=())
            return charts.confidence_chart(overall, curve)

        return Overlay([chart(a), chart(b)], names, iou_facts(a._sweeps(iou).iou))

    def draw(self, ax: Axes, fonts: Fonts, protocol: str | None) -> None:
        first, (lows, highs) = self.charts[0], zip(*(own.x_range for own in self.charts), strict=True)
        frame(ax, replace(first, x_range=(min(lows), max(highs))))
        legend = Legend(ax, fonts)
        for chart, name, style in zip(self.charts, self.names, _STYLES, strict=True):
            legend.line(replace(chart.main, name=name), linewidth=2.2, **style)
            if chart.mark is not None:
                ax.plot(
                    *chart.mark, "o", color=style["color"], markeredgecolor="white", markersize=9, zorder=5
                )
        legend.show()
        facts = [fonts.text(first.main.name), *self.facts]
        heading(ax, fonts, first.title, facts=facts, notes=[], protocol=protocol)
