"""Draws charts. matplotlib is imported only when something is drawn."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..chart import Chart, MatrixChart
from . import lines, matrix
from .canvas import layout, require_matplotlib
from .fonts import Fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DPI = 160


def show(chart: Chart | MatrixChart, ax: Axes | None) -> Axes:
    """Draws on `ax`, or on a new figure."""
    require_matplotlib()
    if ax is None:
        # Only a figure that pyplot knows appears in a notebook or under plt.show().
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_inches(chart), layout=layout()).add_subplot()
    fonts = Fonts()
    _draw(chart, ax, fonts, None)
    fonts.warn()
    return ax


def write_png(chart: Chart | MatrixChart, fonts: Fonts, protocol: str | None, path: Path) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    # This layout measures the text once, where the constrained one does so twice.
    figure = Figure(figsize=_inches(chart), dpi=_DPI, layout=TightLayoutEngine(pad=1.2))
    _draw(chart, figure.add_subplot(), fonts, protocol)
    # savefig would draw the whole figure twice.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(path, metadata={"Software": "boxscore"}, pil_kwargs={"compress_level": 3})


def _inches(chart: Chart | MatrixChart) -> tuple[float, float]:
    if isinstance(chart, MatrixChart):
        return matrix.inches(chart)
    return (9, 6) if chart.bars is None else (6.6, 6.6)


def _draw(chart: Chart | MatrixChart, ax: Axes, fonts: Fonts, protocol: str | None) -> None:
    if isinstance(chart, MatrixChart):
        matrix.draw(chart, ax, fonts, protocol)
    else:
        lines.draw(chart, ax, fonts, protocol)
