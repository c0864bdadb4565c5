"""What a picture holds, as plain values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._base.late import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"


class Series(NamedTuple):
    """One line. `caption` follows the name in the legend, and `merit` ranks the classes."""

    name: str
    caption: str
    merit: float
    x: Floats
    y: Floats
    # The drawn points that lie on the exact curve, for the CSV file. `x` and `y` add corners and ends.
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
    # This text is shown if there is no line to draw.
    if_empty: str = ""

    def noting(self, notes: Sequence[str]) -> Chart:
        return self._replace(notes=[*self.notes, *notes])


class Shares:
    """Each cell's share of its row or of its column, worked out only for the cells that are read."""

    def __init__(self, counts: NDArray[Any], of_row: bool) -> None:
        self._counts, self.dtype = counts, np.dtype(float)
        self._totals = np.broadcast_to(counts.sum(axis=int(of_row), keepdims=True), counts.shape)

    def __getitem__(self, cells: Any) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self._counts[cells] / self._totals[cells])

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, range(len(self._counts)))


class MatrixChart(NamedTuple):
    """`values[true, predicted]`. With `background`, they have a last row and column that `names` lacks."""

    title: str
    facts: Sequence[str]
    names: Sequence[str]
    background: bool
    values: NDArray[Any] | Shares
    shares: bool
    # What the colours stand for.
    measure: str
    # How many mistakes each class has. A matrix that is too large to read shows the classes that have most.
    mistakes: NDArray[Any]

    def axis_names(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """The names along the true and the predicted axis, given those of the classes."""
        return [*names, *["false alarm"] * self.background], [*names, *["missed"] * self.background]
