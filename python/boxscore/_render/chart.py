"""What a picture holds, as plain values, and which points of an exact curve are worth drawing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"

# A strip of the bold line is about a pixel wide.
MAIN_STRIPS = 1000


class Series(NamedTuple):
    """One line. `caption` follows the name in the legend, and `merit` ranks the classes."""

    name: str
    caption: str
    merit: float
    x: Floats
    y: Floats
    # The curve's own points among those drawn, for the CSV file. `x` and `y` add corners and ends.
    table: Mapping[str, NDArray[Any]] = {}
    dot: tuple[float, float] | None = None


class Chart(NamedTuple):
    """A bold line: over its classes' lines, beside a `baseline`, or over `bars`."""

    title: str
    facts: Sequence[str]
    x_label: str
    y_label: str
    main: Series
    # Users' text that comes before the facts, where the legend does not name the class.
    subject: str | None = None
    notes: Sequence[str] = ()
    classes: Sequence[Series] = ()
    # What the classes' captions are.
    measure: str = ""
    baseline: Series | None = None
    # How many predictions lie in each of some equal bins of x.
    bars: Floats | None = None
    x_range: tuple[float, float] = (0.0, 1.0)
    # The x axis is linear up to here and logarithmic beyond.
    log_from: float | None = None
    # The x of a dotted upright line.
    guide: float | None = None
    diagonal: bool = False
    # Shown in place of lines, where there are none.
    if_empty: str = ""


class MatrixChart(NamedTuple):
    """`values[true, predicted]`. With `background`, they have a last row and column that `names` lacks."""

    title: str
    facts: Sequence[str]
    names: Sequence[str]
    background: bool
    values: NDArray[Any]
    shares: bool
    # What the colours stand for.
    measure: str
    # Each class's. A matrix that is too large to read shows the classes that have most.
    mistakes: NDArray[Any]

    def axis_names(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """The names along the true and the predicted axis, given those of the classes."""
        return [*names, *["false alarm"] * self.background], [*names, *["missed"] * self.background]


def class_strips(classes: int) -> int:
    """Fewer strips each as classes multiply, which bounds the time to draw and write them all."""
    return min(MAIN_STRIPS, max(25, 12_000 // max(classes, 1)))


def thin(x: Floats, y: Floats, strips: int) -> NDArray[np.intp]:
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


def steps(x: Floats, y: Floats, kept: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The kept points as a staircase, on which a value lasts until the next.

    Only true neighbours get a corner. Across dropped points, a straight line is closer than one big step.
    """
    gaps = np.flatnonzero(np.diff(kept) == 1)
    before, after = kept[gaps], kept[gaps + 1]
    return np.insert(x[kept], gaps + 1, x[after]), np.insert(y[kept], gaps + 1, y[before])


def area_steps(x: Floats, y: Floats, kept: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A staircase from 0, on which a value lasts since the last. Across dropped points, it keeps the area."""
    edges = np.r_[0.0, x[kept]]
    widths, areas = np.diff(edges), np.diff(np.cumsum(np.diff(x, prepend=0.0) * y)[kept], prepend=0.0)
    heights = np.divide(areas, widths, out=y[kept], where=widths > 0)
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)
