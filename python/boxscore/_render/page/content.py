"""What a report says, whether of a detector or of a classifier."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..._base.errors import BoxscoreWarning
    from ..chart import Chart, Floats
    from ..document import Section

EXAMPLES_PER_CELL = 12
# With more classes the slider has fewer stops, since every class has counts at each.
_MANY_CLASSES = 1500

# On an example's canvas: the image's, the truth's and the prediction's rectangle, as x, y, width and height.
# Where there are shapes, the truth's and the prediction's follow, as SVG paths of strokes and of dots.
Sketch: TypeAlias = list[list[int] | list[str] | None]


class Example(NamedTuple):
    """A member of a cell from stop `first` to just before `end`. Within a cell, `order` ranks them."""

    true: int
    predicted: int
    order: int
    first: int
    end: int
    title: str
    caption: str
    sketch: Sketch | None = None
    thumbnail: str | None = None


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """`changes` has a row of true class, predicted class, stop and count wherever a count changes, in order.

    `examples` come with the most wanted first, since a large report has room for only some.
    """

    background: bool
    changes: NDArray[Any]
    examples: Iterable[Example]
    # If the slider does not change the matrix, this says how the classes were decided.
    fixed: str = ""


@dataclass(frozen=True, kw_only=True)
class Slider:
    """`points` holds the library's precision, recall, F1, TP, FP and FN at each stop, for `scope`."""

    stops: Floats
    start: int
    best: int | None
    scope: str
    note: str
    points: list[list[float]]
    # Both are `[class, stop]`.
    tp: Floats
    fp: Floats


class Cost(NamedTuple):
    """A row of the table of errors."""

    kind: str
    meaning: str
    errors: int
    cost: float


class Group(NamedTuple):
    """YOLO's second group of columns. `charts` has the keys of STEMS, and `curved` is as in `Report`."""

    name: str
    charts: dict[str, Chart]
    curved: Sequence[int]
    # What must be said beside each chart that is shown alone.
    notes: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Report:
    """`columns` are the class table's fixed ones, by title, and `curved` the classes that have curves."""

    title: str
    facts: list[str]
    headline: dict[str, str]
    figures: dict[str, str] = field(default_factory=dict)
    remarks: list[str]
    warnings: Sequence[BoxscoreWarning]
    names: Sequence[str]
    columns: dict[str, NDArray[Any]]
    curved: Sequence[int] = ()
    slider: Slider | None
    # In place of a matrix, a string says why there is none.
    matrix: Matrix | str
    # The section on errors shows if it has a note, which also says why there may be no costs.
    costs_note: str = ""
    costs: Sequence[Cost] = ()
    calibration: Chart | None
    groups: Sequence[Group] = ()
    # Tables that the slider does not move, each with its title and notes.
    tables: Sequence[Section] = ()


def cell_peaks(changes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Where each cell begins among a matrix's `changes`, and its largest count."""
    starts = np.flatnonzero(np.diff(changes[:, :2], axis=0, prepend=-1).any(axis=1))
    return starts, np.maximum.reduceat(changes[:, 3], starts)


def at_stops(scores: Floats, values: NDArray[Any], stops: Floats) -> Floats:
    """A curve's values at each stop; above its top score, 0. The scores fall."""
    return np.append(0.0, values)[len(scores) - scores[::-1].searchsorted(stops)]


def round_stops(low: float, high: float, classes: int) -> Floats:
    """Hundredths of 0 to 1, or about as many round numbers over scores that lie otherwise."""
    steps = 100 if classes <= _MANY_CLASSES else 20
    if low >= 0 and high <= 1 + 1e-6 and (high - low > 0.2 or high == low):
        return np.arange(steps + 1) / steps
    least = (high / steps - low / steps) or abs(high) / steps
    if not 1e-12 * max(abs(low), abs(high), 1e-280) < least < 1e280:
        return np.array([low, high])
    power = math.floor(math.log10(least))
    digit = next((digit for digit in (1, 2, 5) if digit * 10.0**power >= least), 10)
    first, last = (end / (digit * 10.0**power) for end in (low, high))
    return np.array([float(f"{n * digit}e{power}") for n in range(math.floor(first), math.ceil(last) + 1)])
