"""Draws a confusion matrix, true across and predicted down, as large a part of it as stays legible."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..text import display_width
from .canvas import MUTED, heading, room
from .fonts import NAME_WIDTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Normalize
    from matplotlib.path import Path
    from numpy.typing import NDArray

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


def inches(chart: MatrixChart) -> tuple[float, float]:
    """The width and height of a figure that suits the matrix."""
    classes = len(chart.names) if len(chart.names) <= MOST_CLASSES else WORST_CLASSES
    side = min(4.5 + 0.27 * classes, 9 + 0.05 * classes)
    labels = 0.065 * min(NAME_WIDTH, max(map(display_width, chart.names), default=0))
    return side + labels + 2.2, side + 1.2 + (labels if classes > 4 else 0)


def draw(chart: MatrixChart, ax: Axes, fonts: Fonts, protocol: str | None) -> None:
    side, total = min(room(ax)), len(chart.names)
    fit, classes = max(int(side / _LEAST_CELL), 10), list(range(total))
    if total > min(MOST_CLASSES, fit):
        worst = np.argsort(-chart.mistakes.astype(np.float64), kind="stable")
        classes = worst[: min(WORST_CLASSES, fit)].tolist()
    shown = classes + [total] * chart.background
    cells = chart.values[np.ix_(shown, shown)].T.astype(np.float64)
    cell = side / max(len(shown), 1)
    scale = max(1.0, side / 600)

    if shown:
        norm = _paint(ax, chart, cells, scale)
        _rule(ax, len(shown), chart.background)
        _write_figures(ax, cells, norm, cell, shares=chart.shares)
    _name_axes(ax, fonts, *chart.axis_names([fonts.text(chart.names[i]) for i in classes]), cell)
    ax.set_xlabel("True", fontsize=11 * scale)
    ax.set_ylabel("Predicted", fontsize=11 * scale)
    cut = f"Only the {len(classes)} of {total:,} classes with most mistakes are shown."
    notes = [cut] if len(classes) < total else []
    heading(ax, fonts, chart.title, facts=chart.facts, notes=notes, protocol=protocol, scale=scale)


def _paint(ax: Axes, chart: MatrixChart, cells: NDArray[np.float64], scale: float) -> Normalize:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, PowerNorm
    from matplotlib.ticker import MaxNLocator

    # The palest blue can still be told from the white of an empty cell.
    blues = ListedColormap(colormaps["Blues"](np.linspace(0.06, 1, 256))).with_extremes(bad="white")
    # On a linear scale the diagonal would wash out the mistakes, which are what one looks for.
    norm = PowerNorm(0.5, vmin=0, vmax=1 if chart.shares else cells.max() or 1)
    edges = np.arange(len(cells) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, np.ma.masked_where(~(cells > 0), cells), cmap=blues, norm=norm)
    ticks = MaxNLocator(5, integer=chart.values.dtype.kind in "iu")
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.04, pad=0.02, aspect=35, ticks=ticks)
    bar.set_label(chart.measure, fontsize=10 * scale)
    bar.ax.spines[:].set_visible(False)
    return norm


def _rule(ax: Axes, size: int, background: bool) -> None:
    """Lines that lead the eye from a cell to its names, and set the two edges apart."""
    ax.grid(False)
    step = 1 if size <= 30 else 5
    places = np.arange(step, size, step) - 0.5
    for rule in (ax.hlines, ax.vlines):
        rule(places, -0.5, size - 0.5, color="#d5d9df", linewidth=0.5)
        if background:
            rule(size - 1.5, -0.5, size - 0.5, color=MUTED, linewidth=1.2)
    ax.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    ax.spines[:].set_color(MUTED)


def _name_axes(ax: Axes, fonts: Fonts, true: list[str], predicted: list[str], cell: float) -> None:
    size = min(10.0, 0.8 * cell)
    slant: dict[str, Any] = {}
    if 0.6 * size * max(map(display_width, true), default=0) > cell:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if cell > 24 else {"rotation": 90}
    ax.set_xticks(range(len(true)), true, fontsize=size, **slant)
    ax.set_yticks(range(len(predicted)), predicted, fontsize=size)
    ax.tick_params(length=0)
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        fonts.apply(labels)
        # Measuring text is slow, and a layout does it again and again; only the longest names set the margin.
        for label in sorted(labels, key=lambda label: display_width(label.get_text()))[:-8]:
            label.set_in_layout(False)


def _write_figures(
    ax: Axes, cells: NDArray[np.float64], norm: Normalize, cell: float, *, shares: bool
) -> None:
    rows, columns = np.nonzero(cells > 0)
    values = cells[rows, columns]
    edge = len(cells) - 1
    ordinary = (rows != columns) & (rows != edge) & (columns != edge)
    crowded = len(cells) > 31
    order = np.lexsort((-values, ordinary))[: _MOST_FIGURES if crowded else None]
    tight = cell < 24
    texts = [_share(values[i], tight) if shares else _count(values[i], tight) for i in order]
    size = min(13.0, 1.55 * cell / max([3, *map(len, texts)]))
    if size < _LEAST_FONT:
        return
    places = np.column_stack([columns, rows])[order]
    colours = ["white" if depth > 0.58 else "#111827" for depth in norm(values[order])]
    if crowded:
        sizes = [max(size, min(7.0, 1.45 * cell / max(len(text), 2))) for text in texts]
        _stamp(ax, places, texts, sizes, colours)
        return
    for (x, y), text, colour in zip(places, texts, colours, strict=True):
        ax.text(x, y, text, ha="center", va="center", size=size, color=colour, in_layout=False)


def _stamp(ax: Axes, places: NDArray[Any], texts: list[str], sizes: list[float], colours: list[str]) -> None:
    """Figures as one collection of outlines, which draws many times faster than as many texts."""
    from matplotlib.collections import PathCollection
    from matplotlib.transforms import IdentityTransform

    outlines = {text: outline(text) for text in set(texts) if text}
    kept = np.flatnonzero(list(map(bool, texts)))
    stamps = PathCollection(
        [outlines[texts[i]] for i in kept],
        np.square(sizes)[kept],
        offsets=places[kept],
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        facecolors=[colours[i] for i in kept],
        linewidths=0,
    )
    ax.add_collection(stamps, autolim=False)


def outline(text: str) -> Path:
    """Centred on the origin, at a size of one point."""
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath

    path = TextPath((0, 0), text, size=1)
    points = np.asarray(path.vertices)
    drawn = points[path.codes != Path.CLOSEPOLY]
    return Path(points - (drawn.min(axis=0) + drawn.max(axis=0)) / 2, path.codes)


def _share(value: float, tight: bool) -> str:
    if value < 0.005:
        return "" if tight else "<0.01"
    return f"{value:.2f}".removeprefix("0").replace("1.00", "1") if tight else f"{value:.2f}"


def _count(value: float, tight: bool) -> str:
    if tight and value >= 999.5:
        return f"{value / 1e3:.0f}k" if value < 999_500 else f"{value / 1e6:.0f}M"
    return f"{value:,.0f}" if value == int(value) or value >= 100 else f"{value:.{2 if tight else 3}g}"
