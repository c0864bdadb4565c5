"""Draws a plot on matplotlib's Axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import IdentityTransform

from ..chart import Chart, Floats, MatrixChart, Series
from ..text import display_width
from . import lines, matrix
from .canvas import FAINT, MAIN, MUTED, Heading
from .lines import DOTTED, LinePlot, Pen
from .matrix import Figure, MatrixPlot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .fonts import Fonts


def inches(chart: Chart | MatrixChart) -> tuple[float, float]:
    if isinstance(chart, MatrixChart):
        return matrix.inches(chart)
    return lines.INCHES if chart.bars is None else (6.6, 6.6)


def draw(chart: Chart | MatrixChart, ax: Axes, fonts: Fonts) -> None:
    box, scale = ax.get_window_extent(), 72 / ax.figure.dpi
    width, height = box.width * scale, box.height * scale
    if isinstance(chart, MatrixChart):
        _matrix(ax, fonts, MatrixPlot(chart, fonts, width, height))
        return
    plot = LinePlot(chart, fonts)
    _frame(ax, plot)
    if chart.bars is not None:
        _over_bars(ax, chart.main, chart.bars)
    else:
        _lines(ax, plot)
        _legend(ax, fonts, plot.legend)
    _heading(ax, fonts, plot.heading(width))


def _heading(ax: Axes, fonts: Fonts, heading: Heading) -> None:
    ax.set_title(heading.title, loc="left", y=1, size=heading.title_size, weight="bold", pad=heading.rise)
    subtitle = ax.annotate(
        "\n".join(heading.lines),
        (0, 1),
        xytext=(0, 6),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom",
        fontsize=heading.size,
        color=MUTED,
    )
    fonts.apply([subtitle])


def _style(pen: Pen) -> dict[str, Any]:
    return {"color": pen.colour, "linewidth": pen.width, "linestyle": pen.style, "zorder": pen.layer}


def _frame(ax: Axes, plot: LinePlot) -> None:
    chart = plot.chart
    if chart.log_from is not None:
        ax.set_xscale("symlog", linthresh=chart.log_from, linscale=lines.LINEAR_DECADES)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=plot.x_limits, ylim=lines.Y_LIMITS, xlabel=chart.x_label, ylabel=chart.y_label)
    ax.grid(True, color=FAINT, alpha=lines.GRID_OPACITY, linewidth=lines.GRID_WIDTH)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _over_bars(ax: Axes, main: Series, bars: Floats) -> None:
    shares, edges = bars / (bars.sum() or 1), np.linspace(0, 1, len(bars) + 1)
    ax.stairs(shares, edges, fill=True, color="#dbe3f0", label="share of the predictions")
    ax.plot([0, 1], [0, 1], label="calibrated", **_style(DOTTED))
    ax.plot(main.x, main.y, "o-", color=MAIN, linewidth=2, clip_on=False, label=main.caption)
    ax.legend(loc="best", fontsize=lines.LEGEND_SIZE, frameon=False, reverse=True)


def _lines(ax: Axes, plot: LinePlot) -> None:
    for line in plot.lines:
        ax.plot(line.x, line.y, label=line.label or None, **_style(line.pen))
    if plot.others:
        paths = [np.column_stack([series.x, series.y]) for series in filter(lines.visible, plot.others)]
        pen = plot.others_pen
        ax.add_collection(LineCollection(paths, alpha=pen.opacity, **_style(pen)), autolim=False)
    if plot.guide is not None:
        ax.axvline(plot.guide, **_style(DOTTED))
    for place, colour in plot.dots:
        ax.plot(*place, "o", color=colour, mec="white", markersize=lines.DOT_SIZE, zorder=5, clip_on=False)
    if plot.message is not None:
        ax.grid(False)
        ax.text(
            0.5, 0.5, plot.message, transform=ax.transAxes, ha="center", va="center", size=lines.MESSAGE_SIZE
        )


def _legend(ax: Axes, fonts: Fonts, entries: list[tuple[Pen | None, str]]) -> None:
    # Without automatic layout, a legend beside the axes would fall off the figure.
    beside = ax.figure.figure.get_layout_engine() is not None
    place: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0, "frameon": False}
        if beside
        else {"loc": "best"}
    )
    handles = [Line2D([], [], **(_style(pen) if pen else {"linestyle": "none"})) for pen, _ in entries]
    # The texts go in afterwards because some versions drop a label that starts with an underscore.
    legend = ax.legend(handles, ["-"] * len(handles), fontsize=lines.LEGEND_SIZE if beside else 8, **place)
    for text, (pen, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
        if pen is None:
            text.set_color(MUTED)
    fonts.apply(legend.get_texts())


def _matrix(ax: Axes, fonts: Fonts, plot: MatrixPlot) -> None:
    if len(plot.cells):
        _cells(ax, plot)
        if plot.is_crowded:
            _stamp(ax, plot.figures())
        else:
            for x, y, text, size, colour in plot.figures():
                ax.text(x, y, text, ha="center", va="center", size=size, color=colour, in_layout=False)
    _name_axes(ax, fonts, plot)
    _heading(ax, fonts, plot.heading())


def _cells(ax: Axes, plot: MatrixPlot) -> None:
    edges = np.arange(len(plot.cells) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, plot.cells, cmap=plot.colours, norm=plot.norm)
    bar = ax.figure.colorbar(
        mesh,
        ax=ax,
        fraction=matrix.BAR_ROOM,
        pad=matrix.BAR_GAP,
        aspect=matrix.BAR_ASPECT,
        ticks=plot.bar_ticks,
    )
    bar.set_label(plot.chart.measure, fontsize=plot.measure_size)
    bar.ax.spines[:].set_visible(False)
    ax.grid(False)
    for places, pen in plot.rules():
        for rule in (ax.hlines, ax.vlines):
            rule(edges[list(places)], edges[0], edges[-1], color=pen.colour, linewidth=pen.width)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]))
    ax.spines[:].set_color(MUTED)


def _name_axes(ax: Axes, fonts: Fonts, plot: MatrixPlot) -> None:
    slant: dict[str, Any] = {"ha": "right", "rotation_mode": "anchor"} if plot.slant == 45 else {}
    ax.set_xticks(range(len(plot.true)), plot.true, fontsize=plot.name_size, rotation=plot.slant, **slant)
    ax.set_yticks(range(len(plot.predicted)), plot.predicted, fontsize=plot.name_size)
    ax.tick_params(length=0)
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        fonts.apply(labels)
        # Measuring text is slow, and a layout does it again and again; only the longest names set the margin.
        for label in sorted(labels, key=lambda label: display_width(label.get_text()))[:-8]:
            label.set_in_layout(False)
    ax.set_xlabel("True", fontsize=plot.label_size)
    ax.set_ylabel("Predicted", fontsize=plot.label_size)


def _stamp(ax: Axes, figures: list[Figure]) -> None:
    """Figures as one collection of outlines, which draws many times faster than as many texts."""
    outlines = {text: outline(text) for text in {figure.text for figure in figures}}
    stamps = PathCollection(
        [outlines[figure.text] for figure in figures],
        [figure.size**2 for figure in figures],
        offsets=np.reshape([(figure.across, figure.down) for figure in figures], (-1, 2)),
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        facecolors=[figure.colour for figure in figures],
        linewidths=0,
    )
    ax.add_collection(stamps, autolim=False)


def outline(text: str) -> Path:
    """Centred on the origin, at a size of one point."""
    path = TextPath((0, 0), text, size=1)
    points = np.asarray(path.vertices)
    drawn = points[path.codes != Path.CLOSEPOLY]
    return Path(points - (drawn.min(axis=0) + drawn.max(axis=0)) / 2, path.codes)
