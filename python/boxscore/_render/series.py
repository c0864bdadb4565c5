"""Turns an exact curve into a line that is worth drawing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .chart import Floats, Series

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A strip of the bold line is about a pixel wide.
MAIN_STRIPS = 1000
# Means this close are equal, as they are to best_threshold, so that both name the same confidence.
_SLACK = 1e-12


def class_strips(classes: int) -> int:
    """Fewer strips each as classes multiply, which bounds the time to draw and write them all."""
    return min(MAIN_STRIPS, max(25, 12_000 // max(classes, 1)))


def thin(x: Floats, y: Floats, strips: int) -> NDArray[np.intp]:
    """Indices of the first, last, lowest and highest point in each of `strips` equal strips of `x`.

    `x` rises or falls throughout. A curve of up to four points a strip is kept whole.
    """
    if len(x) <= 4 * strips:
        return np.arange(len(x))
    return _core.thin_curve(np.ascontiguousarray(x, float), np.ascontiguousarray(y, float), strips)


def steps(x: Floats, y: Floats, kept: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The kept points as a staircase, on which a value lasts until the next.

    Only true neighbours get a corner. Across dropped points, a straight line is closer than one big step.
    """
    # A corner has the x of the point after it and the y of the point before, so those come twice.
    times = np.ones(len(kept) + 1, np.intp)
    times[1:-1] += kept[1:] == kept[:-1] + 1
    return x[kept].repeat(times[:-1]), y[kept].repeat(times[1:])


def area_steps(x: Floats, y: Floats, kept: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A staircase from 0, on which a value lasts since the last. Across dropped points, it keeps the area."""
    edges = np.r_[0.0, x[kept]]
    widths, areas = np.diff(edges), np.diff(np.cumsum(np.diff(x, prepend=0.0) * y)[kept], prepend=0.0)
    heights = np.divide(areas, widths, out=y[kept], where=widths > 0)
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)


def take(kept: NDArray[np.intp], **columns: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {key: column[kept] for key, column in columns.items()}


def peak_index(values: Floats, *, last: bool = False) -> int | None:
    if not np.isfinite(values).any():
        return None
    return int(np.flatnonzero(values >= np.nanmax(values) - _SLACK)[-1 if last else 0])


def confidence_range(confidence: Floats) -> tuple[float, float]:
    """0 to 1, unless the scores lie outside it, as logits do."""
    finite = confidence[np.isfinite(confidence)]
    if not len(finite) or 0 <= finite[-1] <= finite[0] <= 1:
        return 0.0, 1.0
    margin = 0.02 * ((finite[0] - finite[-1]) or abs(finite[0]))
    return float(finite[-1] - margin), float(finite[0] + margin)


def envelope(precision: Floats) -> Floats:
    return np.fmax.accumulate(precision[::-1])[::-1]


def mean_line(classes: list[Series], name: str, caption: str, merit: float) -> Series:
    """The mean of some PR lines. As in its AP, a class counts as 0 at recalls that it never reaches."""
    lines = [(series.x, series.y) for series in classes if np.isfinite(series.x).any()]
    grid = np.arange(MAIN_STRIPS + 1 if lines else 0) / MAIN_STRIPS
    corners = np.unique(np.concatenate([[], *(across for across, _ in lines)]))
    x = np.union1d(grid, corners) if len(corners) <= 4 * MAIN_STRIPS else grid
    # Where a line drops, it has one height from the left and another from the right.
    sides = np.zeros((len(x), 2))
    for across, up in lines:
        sides[:, 0] += np.interp(-x, -across[::-1], up[::-1], left=0.0) / len(classes)
        sides[:, 1] += np.where(x < across[-1], np.interp(x, across, up), 0.0) / len(classes)
    blank, heights = np.full_like(grid, math.nan), sides[x.searchsorted(grid), 0]
    table = {"confidence": blank, "recall": grid, "precision": blank, "envelope": heights}
    x, y = np.repeat(x, 2)[:-1], sides.ravel()[:-1]
    return Series(name=name, caption=caption, merit=merit, x=x, y=y, table=table)
