"""Draws a chart: a bold line, its classes' lines, and a legend that stays short."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .canvas import FAINT, MAIN, MUTED, heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

    from ..chart import Chart, Floats, Series
    from .fonts import Fonts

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
_DOTTED: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}
_DOT: dict[str, Any] = {"markeredgecolor": "white", "markersize": 9, "zorder": 5}


def draw(chart: Chart, ax: Axes, fonts: Fonts, protocol: str | None) -> None:
    _frame(ax, chart)
    if chart.bars is not None:
        _over_bars(ax, chart.main, chart.bars)
    elif chart.baseline is not None:
        _beside_baseline(ax, Legend(ax, fonts), chart.main, chart.baseline)
    else:
        _over_classes(ax, Legend(ax, fonts), chart)
    facts = chart.facts if chart.subject is None else [fonts.text(chart.subject), *chart.facts]
    heading(ax, fonts, chart.title, facts=facts, notes=chart.notes, protocol=protocol)


class Legend:
    """Draws named lines and lists them, under captions."""

    def __init__(self, ax: Axes, fonts: Fonts) -> None:
        self._ax, self._fonts = ax, fonts
        self._entries: list[tuple[Line2D | None, str]] = []

    def line(self, series: Series, **style: Any) -> None:
        label = f"{self._fonts.text(series.name)} {series.caption}"
        (line,) = self._ax.plot(series.x, series.y, label=label, **style)
        self.add(line, label)

    def add(self, handle: Line2D | None, label: str) -> None:
        self._entries.append((handle, label))

    def show(self) -> None:
        from matplotlib.lines import Line2D

        # Without automatic layout, a legend beside the axes would fall off the figure.
        beside = self._ax.figure.figure.get_layout_engine() is not None
        place: dict[str, Any] = (
            {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0, "frameon": False}
            if beside
            else {"loc": "best"}
        )
        handles = [handle or Line2D([], [], linestyle="none") for handle, _ in self._entries]
        # The texts go in afterwards because some versions drop a label that starts with an underscore.
        legend = self._ax.legend(handles, ["-"] * len(handles), fontsize=9.5 if beside else 8, **place)
        for text, (handle, label) in zip(legend.get_texts(), self._entries, strict=True):
            text.set_text(label)
            if handle is None:
                text.set_color(MUTED)
        self._fonts.apply(legend.get_texts())


def _frame(ax: Axes, chart: Chart) -> None:
    if chart.log_from is not None:
        ax.set_xscale("symlog", linthresh=chart.log_from, linscale=0.6)
        ax.xaxis.set_major_formatter("{x:g}")
    low, high = chart.x_range
    margin = 0.01 * (high - low) if chart.log_from is None else 0.1 * chart.log_from
    # The margins keep a line that runs along either axis clear of the frame.
    ax.set(
        xlim=(low - margin, high + margin), ylim=(-0.012, 1.012), xlabel=chart.x_label, ylabel=chart.y_label
    )
    ax.grid(True, color=FAINT, alpha=0.3, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _over_bars(ax: Axes, main: Series, bars: Floats) -> None:
    shares, edges = bars / (bars.sum() or 1), np.linspace(0, 1, len(bars) + 1)
    ax.stairs(shares, edges, fill=True, color="#dbe3f0", label="share of the predictions")
    ax.plot([0, 1], [0, 1], label="calibrated", **_DOTTED)
    ax.plot(main.x, main.y, "o-", color=MAIN, linewidth=2, clip_on=False, label=main.caption)
    ax.legend(loc="best", fontsize=9.5, frameon=False, reverse=True)


def _beside_baseline(ax: Axes, legend: Legend, main: Series, baseline: Series) -> None:
    # The dashes keep the baseline visible where the two coincide, and when printed in grey.
    for series, colour, dashes, zorder in ((baseline, _COLOURS[0], "--", 4), (main, MAIN, "-", 3)):
        legend.line(series, color=colour, linewidth=2.2, linestyle=dashes, zorder=zorder)
        if series.dot is not None:
            ax.plot(*series.dot, "o", color=colour, **_DOT)
    legend.show()


def _over_classes(ax: Axes, legend: Legend, chart: Chart) -> None:
    legend.line(chart.main, color=MAIN, linewidth=2.8, zorder=4)
    if len(chart.classes) > NAMED_CLASSES:
        _best_and_worst(ax, legend, chart)
    elif chart.classes:
        _every_class(legend, chart)
    if any(map(_visible, (chart.main, *chart.classes))):
        _guides(ax, chart)
    else:
        ax.grid(False)
        ax.text(0.5, 0.5, chart.if_empty, transform=ax.transAxes, ha="center", va="center", fontsize=12)
    legend.show()


def _guides(ax: Axes, chart: Chart) -> None:
    if chart.diagonal:
        ax.plot([0, 1], [0, 1], zorder=1, **_DOTTED)
    if chart.guide is not None:
        ax.axvline(chart.guide, zorder=1, **_DOTTED)
    if chart.main.dot is not None:
        ax.plot(*chart.main.dot, "o", color=MAIN, clip_on=False, **_DOT)


def _every_class(legend: Legend, chart: Chart) -> None:
    legend.add(None, f"{chart.measure}:")
    # A lone class is hidden under the bold line, so the legend gives it that line's colour.
    hidden = len(chart.classes) == 1 and _coincide(chart.classes[0], chart.main)
    for index, series in enumerate(chart.classes):
        colour = MAIN if hidden else _COLOURS[index % len(_COLOURS)]
        legend.line(
            series, color=colour, linewidth=1.3, linestyle="-" if index < len(_COLOURS) else "--", zorder=3
        )


def _best_and_worst(ax: Axes, legend: Legend, chart: Chart) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    # A class with no ROC curve has no rank, but one with no precision has found nothing and ranks last.
    ranked = [series for series in chart.classes if not (chart.diagonal and math.isnan(series.merit))]
    ranked.sort(key=lambda series: math.inf if math.isnan(series.merit) else -series.merit)
    best, rest = ranked[: len(_BEST)], ranked[len(_BEST) :]
    others, worst = rest[: -len(_WORST)], rest[-len(_WORST) :]
    for word, group, colours in (("best", best, _BEST), ("worst", worst, _WORST)):
        if group:
            legend.add(None, f"{chart.measure}, {word}:")
        for series, colour in zip(group, colours, strict=False):
            legend.line(series, color=colour, linewidth=1.3, zorder=3)
    if others:
        paths = [np.column_stack([series.x, series.y]) for series in others if _visible(series)]
        alpha = min(0.6, max(0.12, 4.5 / math.sqrt(len(others))))
        ax.add_collection(LineCollection(paths, colors=FAINT, linewidths=0.6, alpha=alpha), autolim=False)
        legend.add(Line2D([], [], color=FAINT, linewidth=1), f"{len(others):,} other classes")


def _coincide(a: Series, b: Series) -> bool:
    return math.isclose(a.merit, b.merit) and np.array_equal(a.x[-1:], b.x[-1:])


def _visible(series: Series) -> bool:
    return bool((np.isfinite(series.x) & np.isfinite(series.y)).any())
