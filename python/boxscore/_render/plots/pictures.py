"""Lays a plot out for a saved picture, as matplotlib's default style would. Lengths are in points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import MaxNLocator, SymmetricalLogLocator

from ..chart import Chart, Floats, MatrixChart
from . import lines, matrix
from .canvas import FAINT, MUTED, Heading
from .lines import DOTTED, LEGEND_SIZE, Line, LinePlot, Pen
from .matrix import MatrixPlot
from .sheet import Letterer, Sheet

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ... import _core

_MARGIN, _TICK, _LABEL_GAP, _SIZE = 12, 3.5, 4, 10
# Shares of a text's size: its height above the baseline, and how far the middle of a digit lies above that.
_ASCENT, _MIDDLE = 0.76, 0.37
_FRAME = Pen("black", 0.8)
# The shares of a figure's width and height that new Axes take, for which a plot's sizes are chosen.
_ROOM = (0.775, 0.77)


class _Frame(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


def picture(chart: Chart | MatrixChart, letterer: Letterer, protocol: str | None) -> _core.Picture:
    if protocol is not None:
        chart = chart._replace(facts=[*chart.facts, f"protocol {letterer.fonts.text(protocol)}"])
    if isinstance(chart, MatrixChart):
        sheet = Sheet(matrix.inches(chart), letterer)
        _matrix(sheet, MatrixPlot(chart, letterer.fonts, _ROOM[0] * sheet.width, _ROOM[1] * sheet.height))
    else:
        sheet = Sheet(lines.INCHES, letterer)
        _line_plot(sheet, LinePlot(chart, letterer.fonts))
    return sheet.picture


def _heading(sheet: Sheet, heading: Heading, left: float) -> float:
    """Returns where the frame's top then lies."""
    baseline = _MARGIN + _ASCENT * heading.title_size
    sheet.text(heading.title, left, baseline, heading.title_size, bold=True)
    top = baseline + heading.rise
    for rank, line in enumerate(reversed(heading.lines)):
        sheet.text(line, left, top - 6 - (1 - _ASCENT + 1.2 * rank) * heading.size, heading.size, MUTED)
    return top


def _axis_labels(sheet: Sheet, frame: _Frame, x_label: str, y_label: str, size: float) -> None:
    baseline = sheet.height - _MARGIN - (1 - _ASCENT) * size
    sheet.text(x_label, (frame.left + frame.right) / 2, baseline, size, align=0.5)
    sheet.upright_text(y_label, _MARGIN + _ASCENT * size, (frame.top + frame.bottom) / 2, size, align=0.5)


def _within(ticks: ArrayLike, low: float, high: float) -> Floats:
    values, slack = np.asarray(ticks, float), 1e-10 * (high - low)
    return values[(low - slack <= values) & (values <= high + slack)]


def _tick_texts(ticks: Floats) -> list[str]:
    """With the fewest digits that tell evenly spaced ticks apart."""
    slack, most = 1e-3 * min(np.diff(ticks), default=0), np.abs(ticks).max(initial=0)
    fixed = [f".{digits}f" for digits in range(7)] if most < 1e9 else []
    for pattern in (*fixed, *(f".{digits}g" for digits in range(1, 18))):
        texts = [format(tick if abs(tick) > slack else 0, pattern) for tick in ticks.tolist()]
        if all(abs(float(text) - tick) <= slack for text, tick in zip(texts, ticks, strict=True)):
            break
    return [text.replace("-", "\N{MINUS SIGN}") for text in texts]


def _widest(sheet: Sheet, texts: Sequence[str], size: float) -> float:
    return max((sheet.length(text, size) for text in texts), default=0)


def _line_plot(sheet: Sheet, plot: LinePlot) -> None:
    chart, y_ticks = plot.chart, np.arange(6) / 5
    y_texts = _tick_texts(y_ticks)
    left = _MARGIN + _SIZE + _LABEL_GAP + _widest(sheet, y_texts, _SIZE) + 2 * _TICK
    top = _heading(sheet, plot.heading(_ROOM[0] * sheet.width), left)
    longest = _widest(sheet, [label for _, label in plot.legend], LEGEND_SIZE)
    legend_left = sheet.width - _MARGIN - 3.6 * LEGEND_SIZE - longest
    right = left + (legend_left - left) / 1.02
    bottom = sheet.height - _MARGIN - 2 * _SIZE - _LABEL_GAP - 2 * _TICK
    frame = _Frame(left, top, right, bottom)

    def across(x: ArrayLike) -> Floats:
        values = np.append(plot.x_limits, x)
        if chart.log_from is not None:
            values = SymmetricalLogTransform(10, chart.log_from, lines.LINEAR_DECADES).transform(values)
        places: Floats = left + (values[2:] - values[0]) / (values[1] - values[0]) * (right - left)
        return places

    def down(y: ArrayLike) -> Floats:
        low, high = lines.Y_LIMITS
        places: Floats = bottom - (np.asarray(y, float) - low) * ((bottom - top) / (high - low))
        return places

    x_ticks, x_texts = _x_ticks(plot)
    _ticks(sheet, frame, across(x_ticks), x_texts, down(y_ticks), y_texts)
    _axis_labels(sheet, frame, chart.x_label, chart.y_label, _SIZE)
    if plot.message is None:
        grid = Pen(FAINT, lines.GRID_WIDTH, opacity=lines.GRID_OPACITY)
        sheet.rules(across(x_ticks), top, bottom, grid, upright=True)
        sheet.rules(down(y_ticks), left, right, grid)
    else:
        _message(sheet, frame, plot.message.split("\n"))
    if plot.guide is not None:
        sheet.rules(across(plot.guide), bottom, top, DOTTED, upright=True)
    gap = np.array([math.nan])
    others = Line(
        np.concatenate([gap, *(part for series in plot.others for part in (series.x, gap))]),
        np.concatenate([gap, *(part for series in plot.others for part in (series.y, gap))]),
        plot.others_pen,
    )
    for line in sorted([others, *plot.lines], key=lambda line: line.pen.layer):
        sheet.line(across(line.x), down(line.y), line.pen)
    for (x, y), colour in plot.dots:
        for pen in (Pen("white", lines.DOT_SIZE + 1), Pen(colour, lines.DOT_SIZE - 1)):
            sheet.line(across([x, x]), down([y, y]), pen)
    _legend(sheet, plot.legend, legend_left, top)


def _x_ticks(plot: LinePlot) -> tuple[Floats, list[str]]:
    limits, log_from = plot.x_limits, plot.chart.log_from
    if log_from is None:
        ticks = _within(MaxNLocator(9, steps=[1, 2, 2.5, 5, 10]).tick_values(*limits), *limits)
        return ticks, _tick_texts(ticks)
    ticks = _within(SymmetricalLogLocator(base=10, linthresh=log_from).tick_values(*limits), 0, limits[1])
    return ticks, [f"{tick:g}" for tick in ticks]


def _ticks(sheet: Sheet, frame: _Frame, x: Floats, x_texts: list[str], y: Floats, y_texts: list[str]) -> None:
    left, top, right, bottom = frame
    sheet.rules(left, top, bottom, _FRAME, upright=True)
    sheet.rules(bottom, left, right, _FRAME)
    sheet.rules(x, bottom, bottom + _TICK, _FRAME, upright=True)
    sheet.rules(y, left - _TICK, left, _FRAME)
    free = -math.inf
    for place, text in zip(x.tolist(), x_texts, strict=True):
        # A text that would run into the one before is left out.
        if place - (half := sheet.length(text, _SIZE) / 2) > free:
            sheet.text(text, place, bottom + 2 * _TICK + _ASCENT * _SIZE, _SIZE, align=0.5)
            free = place + half + 2
    for place, text in zip(y.tolist(), y_texts, strict=True):
        sheet.text(text, left - 2 * _TICK, place + _MIDDLE * _SIZE, _SIZE, align=1)


def _message(sheet: Sheet, frame: _Frame, texts: list[str]) -> None:
    size, x, y = lines.MESSAGE_SIZE, (frame.left + frame.right) / 2, (frame.top + frame.bottom) / 2
    for rank, text in enumerate(texts):
        sheet.text(text, x, y + (1.2 * (rank - (len(texts) - 1) / 2) + _MIDDLE) * size, size, align=0.5)


def _legend(sheet: Sheet, entries: list[tuple[Pen | None, str]], left: float, top: float) -> None:
    size = LEGEND_SIZE
    pitch = min(1.5 * size, (sheet.height - _MARGIN - top) / len(entries))
    for rank, (pen, label) in enumerate(entries):
        middle = top + 0.8 * size + rank * pitch
        if pen:
            sheet.rules(middle, left + 0.4 * size, left + 2.4 * size, pen)
        sheet.text(label, left + 3.2 * size, middle + _MIDDLE * size, size, "black" if pen else MUTED)


def _matrix(sheet: Sheet, plot: MatrixPlot) -> None:
    size, count = plot.name_size, len(plot.cells)
    bar_ticks = _within(plot.bar_ticks.tick_values(0, plot.most), 0, plot.most)
    bar_texts = _tick_texts(bar_ticks)
    outside, longest = _MARGIN + plot.label_size + _LABEL_GAP + _TICK, _widest(sheet, plot.true, size)
    left = outside + _widest(sheet, plot.predicted, size)
    top = _heading(sheet, plot.heading(sheet.width - _MARGIN - left), left)
    bottom = sheet.height - outside - {0: size, 45: (longest + size) / math.sqrt(2), 90: longest}[plot.slant]
    bar_right = sheet.width - _MARGIN - plot.measure_size - _LABEL_GAP - 2 * _TICK
    bar_right -= _widest(sheet, bar_texts, _SIZE)
    bar_left = bar_right - min(matrix.BAR_ROOM * (bar_right - left), (bottom - top) / matrix.BAR_ASPECT)
    right = bar_left - matrix.BAR_GAP * (bar_right - left)
    frame = _Frame(left, top, right, bottom)
    _axis_labels(sheet, frame, "True", "Predicted", plot.label_size)
    if count:
        _cells(sheet, frame, plot)
        _colour_bar(sheet, _Frame(bar_left, top, bar_right, bottom), plot, bar_ticks, bar_texts)
    edge = _FRAME._replace(colour=MUTED)
    sheet.rules([left, right], top, bottom, edge, upright=True)
    sheet.rules([top, bottom], left, right, edge)


def _cells(sheet: Sheet, frame: _Frame, plot: MatrixPlot) -> None:
    """With their figures, and the names of their rows and columns."""
    left, top, right, bottom = frame
    count, size = len(plot.cells), plot.name_size
    x, y = np.linspace(left, right, count + 1), np.linspace(top, bottom, count + 1)
    sheet.cells(*frame, plot.colours(plot.norm(plot.cells), bytes=True))
    for places, pen in plot.rules():
        sheet.rules(x[list(places)], top, bottom, pen, upright=True)
        sheet.rules(y[list(places)], left, right, pen)
    columns, rows = (((edges[:-1] + edges[1:]) / 2).tolist() for edges in (x, y))
    for figure in plot.figures():
        baseline = rows[figure.down] + _MIDDLE * figure.size
        sheet.text(figure.text, columns[figure.across], baseline, figure.size, figure.colour, align=0.5)
    for row, name in zip(rows, plot.predicted, strict=True):
        sheet.text(name, left - _TICK, row + _MIDDLE * size, size, align=1)
    for column, name in zip(columns, plot.true, strict=True):
        if plot.slant == 45:
            sheet.slanted_text(name, column + 0.5 * size, bottom + _TICK, size)
        elif plot.slant:
            sheet.upright_text(name, column + _MIDDLE * size, bottom + _TICK, size, align=1)
        else:
            sheet.text(name, column, bottom + _TICK + _ASCENT * size, size, align=0.5)


def _colour_bar(sheet: Sheet, bar: _Frame, plot: MatrixPlot, ticks: Floats, texts: list[str]) -> None:
    sheet.cells(*bar, plot.colours(np.arange(plot.colours.N)[::-1, None], bytes=True))
    places = bar.bottom - np.asarray(plot.norm(ticks)) * (bar.bottom - bar.top)
    sheet.rules(places, bar.right, bar.right + _TICK, _FRAME)
    for place, text in zip(places.tolist(), texts, strict=True):
        sheet.text(text, bar.right + 2 * _TICK, place + _MIDDLE * _SIZE, _SIZE)
    baseline = sheet.width - _MARGIN - (1 - _ASCENT) * plot.measure_size
    sheet.upright_text(plot.chart.measure, baseline, (bar.top + bar.bottom) / 2, plot.measure_size, align=0.5)
