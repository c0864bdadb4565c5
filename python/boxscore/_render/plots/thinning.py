"""Chooses the points of an exact curve that are worth drawing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A strip of the bold line is about a pixel wide.
MAIN_STRIPS = 1000


def class_strips(classes: int) -> int:
    """Fewer strips each as classes multiply, which bounds the time to draw and write them all."""
    return min(MAIN_STRIPS, max(25, 12_000 // max(classes, 1)))


def thin(x: NDArray[np.float64], y: NDArray[np.float64], strips: int) -> NDArray[np.intp]:
    """Indices of the first, last, lowest and highest point in each of `strips` equal strips of `x`.

    `x` rises or falls throughout. A curve of up to four points a strip is kept whole.
    """
    if len(x) <= 4 * strips:
        return np.arange(len(x))
    finite = x[np.isfinite(x)]
    edges = np.linspace(finite.min(), finite.max(), strips + 1)[1:-1] if len(finite) else finite
    strip = np.searchsorted(edges, x)
    starts = np.flatnonzero(np.diff(strip, prepend=-1))
    lengths = np.diff(starts, append=len(x))
    kept = [starts, starts + lengths - 1]
    for extreme in (np.fmin, np.fmax):
        reached = np.flatnonzero(y == np.repeat(extreme.reduceat(y, starts), lengths))
        # A plateau keeps both of its ends: either may be the point that a legend quotes.
        owner = strip[reached]
        kept += [reached[np.diff(owner, prepend=-1) != 0], reached[np.diff(owner, append=-1) != 0]]
    return np.unique(np.concatenate(kept))


def steps(
    x: NDArray[np.float64], y: NDArray[np.float64], kept: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The kept points as a staircase, on which a value lasts until the next.

    Only true neighbours get a corner. Across dropped points, a straight line is closer than one big step.
    """
    gaps = np.flatnonzero(np.diff(kept) == 1)
    before, after = kept[gaps], kept[gaps + 1]
    return np.insert(x[kept], gaps + 1, x[after]), np.insert(y[kept], gaps + 1, y[before])


def area_steps(
    x: NDArray[np.float64], y: NDArray[np.float64], kept: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A staircase from 0, on which a value lasts since the last. Across dropped points, it keeps the area."""
    edges = np.r_[0.0, x[kept]]
    widths, areas = np.diff(edges), np.diff(np.cumsum(np.diff(x, prepend=0.0) * y)[kept], prepend=0.0)
    heights = np.divide(areas, widths, out=y[kept], where=widths > 0)
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)
