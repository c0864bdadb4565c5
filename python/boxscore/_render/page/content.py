"""What a report says, whether of a detector or of a classifier."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..text import confidence_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..._base.errors import BoxscoreWarning
    from ..._detection.errors import Errors
    from ..._metrics.calibration import CalibrationCurve
    from ..._sweeps import Sweeps

EXAMPLES_PER_CELL = 12
# With more classes the slider has fewer stops, since every class has counts at each.
_MANY_CLASSES = 1500


class Example(NamedTuple):
    """A member of a cell from stop `first` to just before `end`. Within a cell, `order` ranks them."""

    true: int
    predicted: int
    order: int
    first: int
    end: int
    title: str
    caption: str
    # The image's, the truth's and the prediction's rectangle, as `thumbnails.sketch` gives them.
    sketch: Sequence[list[int] | None] | None = None
    thumbnail: str | None = None


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """`changes` has a row of true class, predicted class, stop and count wherever a count changes, in order.

    `examples` come with the most wanted first, since a large report has room for only some.
    """

    background: bool
    changes: NDArray[Any]
    examples: Iterable[Example]
    # Says what decides, where the slider does not.
    fixed: str = ""


@dataclass(frozen=True, kw_only=True)
class Slider:
    """`points` holds the library's precision, recall, F1, TP, FP and FN at each stop, for `scope`."""

    stops: NDArray[np.float64]
    start: int
    best: int | None
    scope: str
    note: str
    points: list[list[float]]
    # Both are `[class, stop]`.
    tp: NDArray[np.float64]
    fp: NDArray[np.float64]

    @staticmethod
    def over(sweeps: Sweeps, index: int | None, confidence: float | None, *, scope: str, note: str) -> Slider:
        """It starts at `confidence`, or else at the best F1."""
        best = sweeps.best_threshold(index).confidence
        start = best if confidence is None else confidence
        stops = np.unique([*_round_stops(sweeps), *filter(math.isfinite, (best, start))])
        points = [sweeps.at(index, stop) for stop in stops]
        tp, fp = np.zeros((2, len(sweeps.sweeps), len(stops)))
        for row, sweep in enumerate(sweeps.sweeps):
            scores, *counts = sweep.counts()
            tp[row], fp[row] = (_at_stops(scores, column, stops) for column in counts)
        return Slider(
            stops=stops,
            start=0 if math.isnan(start) else min(int(stops.searchsorted(start)), len(stops) - 1),
            best=int(stops.searchsorted(best)) if math.isfinite(best) else None,
            scope=scope,
            note=note,
            points=[[p.precision, p.recall, p.f1, p.tp, p.fp, p.fn] for p in points],
            tp=tp,
            fp=fp,
        )

    @property
    def texts(self) -> list[str]:
        return list(map(confidence_text, self.stops.tolist()))


@dataclass(frozen=True, kw_only=True)
class Report:
    """`columns` are the class table's fixed ones, by title, and `curved` the classes that have curves.

    `marks` holds, by a chart's stem, the x and y of its main line at each stop.
    """

    title: str
    facts: list[str]
    headline: dict[str, str]
    figures: dict[str, str] = field(default_factory=dict)
    remarks: list[str]
    warnings: Sequence[BoxscoreWarning]
    missing_pictures: BoxscoreWarning | None = None
    names: Sequence[str]
    columns: dict[str, NDArray[Any]]
    curved: Sequence[int] = ()
    slider: Slider | None
    marks: dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]] = field(default_factory=dict)
    # A string stands for what is lacking, and says why.
    matrix: Matrix | str
    errors: Errors | str | None = None
    calibration: CalibrationCurve | None


def cell_peaks(changes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Where each cell begins among a matrix's `changes`, and its largest count."""
    starts = np.flatnonzero(np.diff(changes[:, :2], axis=0, prepend=-1).any(axis=1))
    return starts, np.maximum.reduceat(changes[:, 3], starts)


def marks(
    scores: NDArray[np.float64], x: NDArray[np.float64], y: NDArray[np.float64], slider: Slider
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return _at_stops(scores, x, slider.stops), _at_stops(scores, y, slider.stops)


def _at_stops(
    scores: NDArray[np.float64], values: NDArray[Any], stops: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A curve's values at each stop; above its top score, 0. The scores fall."""
    return np.append(0.0, values)[len(scores) - scores[::-1].searchsorted(stops)]


def _round_stops(sweeps: Sweeps) -> NDArray[np.float64]:
    """Hundredths of 0 to 1, or about as many round numbers over scores that lie otherwise."""
    steps = 100 if len(sweeps.sweeps) <= _MANY_CLASSES else 20
    ends = [score for sweep in sweeps.sweeps for score in sweep.score_range() or ()]
    low, high = min(ends, default=0.0), max(ends, default=1.0)
    if low >= 0 and high <= 1 + 1e-6 and (high - low > 0.2 or high == low):
        return np.arange(steps + 1) / steps
    least = (high / steps - low / steps) or abs(high) / steps
    if not 1e-12 * max(abs(low), abs(high), 1e-280) < least < 1e280:
        return np.array([low, high])
    power = math.floor(math.log10(least))
    digit = next((digit for digit in (1, 2, 5) if digit * 10.0**power >= least), 10)
    first, last = (end / (digit * 10.0**power) for end in (low, high))
    return np.array([float(f"{n * digit}e{power}") for n in range(math.floor(first), math.ceil(last) + 1)])
