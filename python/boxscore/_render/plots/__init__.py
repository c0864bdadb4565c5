"""Draws charts. matplotlib is imported only when something is drawn.

`lines` and `matrix` decide what a plot shows. `axes` draws that on matplotlib's Axes, for the caller to go on
with. `pictures` lays it out for a saved file, which needs no Axes and so takes a small part of the time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .canvas import layout, require_matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..chart import Chart, MatrixChart


def show(chart: Chart | MatrixChart, ax: Axes | None) -> Axes:
    """Draws on `ax`, or on a new figure."""
    require_matplotlib()
    from . import axes
    from .fonts import Fonts

    if ax is None:
        # Only a figure that pyplot knows appears in a notebook or under plt.show().
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=axes.inches(chart), layout=layout()).add_subplot()
    fonts = Fonts()
    axes.draw(chart, ax, fonts)
    fonts.warn()
    return ax
