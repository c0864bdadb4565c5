"""What a confusion matrix's plot shows: true across and predicted down, as much of it as stays legible."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator

from ..text import display_width
from .canvas import MUTED, Heading
from .fonts import NAME_WIDTH
from .lines import Pen

if TYPE_CHECKING:
    from ..chart import MatrixChart
    from .fonts import Fonts

# Past MOST_CLASSES, only the WORST_CLASSES with most mistakes are drawn.
MOST_CLASSES = 100
WORST_CLASSES = 50

# These are in points. Rows any closer cannot be named, and figures any smaller cannot be read.
_LEAST_CELL = 5.5
_LEAST_FONT = 4.0
# A crowded matrix spells out only its largest mistakes.
_MOST_FIGURES = 1000
# The colour bar's room and the gap before it, as shares of the plot's width, and its height over its width.
BAR_ROOM, BAR_GAP, BAR_ASPECT = 0.04, 0.02, 35


def inches(chart: MatrixChart) -> tuple[float, float]:
    """The width and height of a figure that suits the matrix."""
    classes = len(chart.names) if len(chart.names) <= MOST_CLASSES else WORST_CLASSES
    side = min(4.5 + 0.27 * classes, 9 + 0.05 * classes)
    labels = 0.065 * min(NAME_WIDTH, max(map(display_width, chart.names), default=0))
    return side + labels + 2.2, side + 1.2 + (labels if classes > 4 else 0)


class Figure(NamedTuple):
    """The text in a cell."""

    across: int
    down: int
    text: str
    size: float
    colour: str


class MatrixPlot:
    """`width` and `height` are the points that it may take, before any layout."""

    def __init__(self, chart: MatrixChart, fonts: Fonts, width: float, height: float) -> None:
        self.chart, side, total = chart, min(width, height), len(chart.names)
        fit, classes = max(int(side / _LEAST_CELL), 10), list(range(total))
        if total > min(MOST_CLASSES, fit):
            worst = np.argsort(-chart.mistakes.astype(np.float64), kind="stable")
            classes = worst[: min(WORST_CLASSES, fit)].tolist()
        shown = classes + [total] * chart.background
        values = chart.values[np.ix_(shown, shown)].T.astype(np.float64)
        self.cells = np.ma.masked_where(~(values > 0), values)
        self.is_crowded = len(shown) > 31
        self._cell = cell = side / max(len(shown), 1)
        scale = max(1.0, side / 600)

        # The palest blue can still be told from the white of an empty cell.
        self.colours = ListedColormap(colormaps["Blues"](np.linspace(0.06, 1, 256))).with_extremes(
            bad="white"
        )
        self.most = 1.0 if chart.shares else float(values.max(initial=0)) or 1.0
        # On a linear scale the diagonal would wash out the mistakes, which are what one looks for.
        self.norm = PowerNorm(0.5, vmin=0, vmax=self.most)
        self.bar_ticks = MaxNLocator(5, integer=chart.values.dtype.kind in "iu")

        self.true, self.predicted = chart.axis_names([fonts.text(chart.names[i]) for i in classes])
        self.name_size, self.label_size, self.measure_size = min(10.0, 0.8 * cell), 11 * scale, 10 * scale
        is_narrow = 0.6 * self.name_size * max(map(display_width, self.true), default=0) > cell
        # The angle of the names along the true axis.
        self.slant = 0 if not is_narrow else 45 if cell > 24 else 90
        cut = f"Only the {len(classes)} of {total:,} classes with most mistakes are shown."
        self._notes = [cut] if len(classes) < total else []
        self._scale, self._width = scale, width * (1 - BAR_ROOM - BAR_GAP)

    def heading(self, most_width: float = math.inf) -> Heading:
        chart, width = self.chart, min(self._width, most_width)
        return Heading.of(chart.title, chart.facts, self._notes, width, self._scale)

    def rules(self) -> list[tuple[range, Pen]]:
        """Lines before these rows and columns lead the eye to the names, and set the two edges apart."""
        size = len(self.cells)
        step = 1 if size <= 30 else 5
        rules = [(range(step, size, step), Pen("#d5d9df", 0.5))]
        return rules + [(range(size - 1, size), Pen(MUTED, 1.2))] * self.chart.background

    def figures(self) -> list[Figure]:
        rows, columns = np.nonzero(self.cells.filled(0))
        values, cell, edge = self.cells.data[rows, columns], self._cell, len(self.cells) - 1
        ordinary = (rows != columns) & (rows != edge) & (columns != edge)
        order = np.lexsort((-values, ordinary))[: _MOST_FIGURES if self.is_crowded else None]
        written = _share if self.chart.shares else _count
        texts = [written(value, cell < 24) for value in values[order].tolist()]
        size = min(13.0, 1.55 * cell / max([3, *map(len, texts)]))
        if size < _LEAST_FONT:
            return []
        sizes = [max(size, min(7.0, 1.45 * cell / max(len(text), 2)) * self.is_crowded) for text in texts]
        colours = ["white" if depth > 0.58 else "#111827" for depth in self.norm(values[order]).tolist()]
        figures = map(Figure, columns[order].tolist(), rows[order].tolist(), texts, sizes, colours)
        return [figure for figure in figures if figure.text]


def _share(value: float, tight: bool) -> str:
    if value < 0.005:
        return "" if tight else "<0.01"
    return f"{value:.2f}".removeprefix("0").replace("1.00", "1") if tight else f"{value:.2f}"


def _count(value: float, tight: bool) -> str:
    if tight and value >= 999.5:
        return f"{value / 1e3:.0f}k" if value < 999_500 else f"{value / 1e6:.0f}M"
    return f"{value:,.0f}" if value == int(value) or value >= 100 else f"{value:.{2 if tight else 3}g}"
