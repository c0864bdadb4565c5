"""What a chart's plot shows: a bold line, its classes' lines, and a legend that stays short."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .canvas import FAINT, MAIN, MUTED, Heading

if TYPE_CHECKING:
    from ..chart import Chart, Floats, Series
    from .fonts import Fonts

INCHES = (9, 6)
# Sizes are in points. The margins keep a line that runs along either axis clear of the frame.
Y_LIMITS = (-0.012, 1.012)
DOT_SIZE, LEGEND_SIZE, MESSAGE_SIZE = 9, 9.5, 12
GRID_WIDTH, GRID_OPACITY = 0.6, 0.3
# The linear part of a logarithmic axis is as wide as this many decades.
LINEAR_DECADES = 0.6
# The legend names up to this many classes. Where there are more, it names the best and the worst.
NAMED_CLASSES = 20

_COLOURS = (
    "#e69f00",
    "#009e73",
    "#56b4e9",
    "#cc79a7",
    "#d62728",
    "#7e57c2",
    "#8c564b",
    "#a3a814",
    "#17becf",
    "#7f7f7f",
)
_BEST = ("#009e73", "#1f8fe0", "#7cb518", "#17becf", "#7e57c2")
_WORST = ("#e6b400", "#f07f13", "#e377c2", "#8c564b", "#d62728")


class Pen(NamedTuple):
    """`style` is "-", "--" or ":". Higher layers cover lower ones."""

    colour: str
    width: float
    style: str = "-"
    layer: int = 3
    opacity: float = 1.0


DOTTED = Pen(MUTED, 1, ":", layer=1)


class Line(NamedTuple):
    x: Floats
    y: Floats
    pen: Pen
    label: str = ""


class LinePlot:
    def __init__(self, chart: Chart, fonts: Fonts) -> None:
        self.chart, self._fonts = chart, fonts
        low, high = chart.x_range
        margin = 0.01 * (high - low) if chart.log_from is None else 0.1 * chart.log_from
        self.x_limits = low - margin, high + margin
        self.lines: list[Line] = []
        # The classes that the legend only counts.
        self.others: list[Series] = []
        self.others_pen = Pen(FAINT, 0.6, layer=2)
        # Each one's place and colour.
        self.dots: list[tuple[tuple[float, float], str]] = []
        # The x of a dotted upright line.
        self.guide: float | None = None
        # A label without a pen is a caption for those below it.
        self.legend: list[tuple[Pen | None, str]] = []
        # It stands in place of the grid when there is no line to draw.
        self.message: str | None = None
        if chart.baseline is not None:
            self._beside_baseline(chart.main, chart.baseline)
        elif chart.bars is None:
            self._over_classes(chart)

    def heading(self, width: float) -> Heading:
        chart = self.chart
        facts = chart.facts if chart.subject is None else [self._fonts.text(chart.subject), *chart.facts]
        return Heading.of(chart.title, facts, chart.notes, width)

    def _name(self, series: Series, pen: Pen) -> None:
        label = f"{self._fonts.text(series.name)} {series.caption}"
        self.lines.append(Line(series.x, series.y, pen, label))
        self.legend.append((pen, label))

    def _dot(self, series: Series, colour: str) -> None:
        if series.dot is not None:
            self.dots.append((series.dot, colour))

    def _beside_baseline(self, main: Series, baseline: Series) -> None:
        # The dashes keep the baseline visible where the two coincide, and when printed in grey.
        for series, pen in ((baseline, Pen(_COLOURS[0], 2.2, "--", layer=4)), (main, Pen(MAIN, 2.2))):
            self._name(series, pen)
            self._dot(series, pen.colour)

    def _over_classes(self, chart: Chart) -> None:
        self._name(chart.main, Pen(MAIN, 2.8, layer=4))
        if len(chart.classes) > NAMED_CLASSES:
            self._best_and_worst(chart)
        elif chart.classes:
            self._every_class(chart)
        if not any(map(visible, (chart.main, *chart.classes))):
            self.message = chart.if_empty
            return
        if chart.diagonal:
            self.lines.append(Line(np.arange(2.0), np.arange(2.0), DOTTED))
        self.guide = chart.guide
        self._dot(chart.main, MAIN)

    def _every_class(self, chart: Chart) -> None:
        self.legend.append((None, f"{chart.measure}:"))
        # A lone class is hidden under the bold line, so the legend gives it that line's colour.
        hidden = len(chart.classes) == 1 and _coincide(chart.classes[0], chart.main)
        for index, series in enumerate(chart.classes):
            colour = MAIN if hidden else _COLOURS[index % len(_COLOURS)]
            self._name(series, Pen(colour, 1.3, "-" if index < len(_COLOURS) else "--"))

    def _best_and_worst(self, chart: Chart) -> None:
        # A class with no ROC curve has no rank, but one with no precision has found nothing and ranks last.
        ranked = [series for series in chart.classes if not (chart.diagonal and math.isnan(series.merit))]
        ranked.sort(key=lambda series: math.inf if math.isnan(series.merit) else -series.merit)
        best, rest = ranked[: len(_BEST)], ranked[len(_BEST) :]
        self.others, worst = rest[: -len(_WORST)], rest[-len(_WORST) :]
        for word, group, colours in (("best", best, _BEST), ("worst", worst, _WORST)):
            if group:
                self.legend.append((None, f"{chart.measure}, {word}:"))
            for series, colour in zip(group, colours, strict=False):
                self._name(series, Pen(colour, 1.3))
        if self.others:
            opacity = min(0.6, max(0.12, 4.5 / math.sqrt(len(self.others))))
            self.others_pen = self.others_pen._replace(opacity=opacity)
            self.legend.append((Pen(FAINT, 1), f"{len(self.others):,} other classes"))


def _coincide(a: Series, b: Series) -> bool:
    return math.isclose(a.merit, b.merit) and np.array_equal(a.x[-1:], b.x[-1:])


def visible(series: Series) -> bool:
    return bool((np.isfinite(series.x) & np.isfinite(series.y)).any())
