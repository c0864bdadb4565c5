"""The confusion matrix and the rates that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import choice, frozen, json_rows, jsonable
from .._base.errors import InputError
from .._render.chart import MatrixChart, Shares
from .._render.document import Document, Table
from .._render.json_text import with_lists
from .._render.text import confidence_text, count, iou_facts, rate, short_confidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

# The matrix is dense: 5,000 classes take 200 MB.
MAX_CLASSES = 5_000
_MOST_SHOWN = 30


def check_size(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(
            f"a confusion matrix holds at most {MAX_CLASSES:,} classes, and there are {classes:,}", "limit"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Confusion:
    """`counts[true, predicted]`, in the order of `labels`, which holds class names.

    With `background`, the last label is "background": its column holds misses, and its row false alarms.
    """

    labels: tuple[str, ...]
    counts: NDArray[Any]
    background: bool
    confidence: float | None
    iou: float | None
    # What `iou` is a threshold of.
    _measure: str = "IoU"

    def __post_init__(self) -> None:
        frozen(self.counts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def accuracy(self) -> float:
        """The diagonal's share of all cells."""
        return _core.confusion_rates(self._cells)["accuracy"]

    def normalized(self, by: str = "truth") -> NDArray[np.float64]:
        """Shares of each "truth" (rows sum to 1) or each "prediction" (columns do). 0/0 is NaN."""
        shares = np.empty(self.counts.shape)
        _core.confusion_shares(self._cells, choice(by, "by", ("truth", "prediction")) == "truth", shares)
        return shares

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe, one row per class. TN is every cell outside the class's row and column."""
        cells, classes = self._cells, len(self.labels) - self.background
        columns = {key: values[:classes] for key, values in _core.confusion_rates(cells)["per_class"].items()}
        counts = {key: columns[key].astype(cells.dtype) for key in ("tp", "fp", "fn", "tn")}
        return {"name": list(self.labels[:classes]), **columns, **counts}

    def to_dict(self) -> dict[str, Any]:
        return with_lists(self._fields())

    def _fields(self) -> dict[str, Any]:
        """The same, with the counts still an array."""
        return {
            "confidence": jsonable(self.confidence),
            "iou": self.iou,
            "labels": list(self.labels),
            "counts": self.counts,
            "accuracy": jsonable(self.accuracy),
            "per_class": json_rows(self.per_class()),
        }

    def plot(self, ax: Axes | None = None, *, normalize: str | None = None) -> Axes:
        """Draw the counts, or shares by "truth" or "prediction": true across, predicted down."""
        from .._render.plots import show

        return show(self._chart(normalize), ax)

    def __repr__(self) -> str:
        if len(self.labels) > 9:
            return f"Confusion({len(self.labels)} labels, accuracy={self.accuracy:.4f})"
        return self._table().text()

    def _repr_html_(self) -> str:
        heading = f"Accuracy {rate(self.accuracy)}"
        heading += "" if self.confidence is None else f" at confidence {confidence_text(self.confidence)}"
        heading = ", ".join([heading, *iou_facts(self.iou, self._measure)])
        if len(self.labels) > _MOST_SHOWN:
            return Document(
                f"{heading}. By class, since the matrix is too wide:", Table.of(self.per_class())
            ).html()
        return Document(heading, self._table()).html()

    @property
    def _cells(self) -> NDArray[Any]:
        return np.require(self.counts, np.int64 if self.counts.dtype.kind in "iu" else np.float64, ["C", "A"])

    def _table(self) -> Table:
        cells = ([name, *map(count, row)] for name, row in zip(self.labels, self.counts, strict=True))
        return Table(["true \\ predicted", *self.labels], cells)

    def _chart(self, normalize: str | None) -> MatrixChart:
        values: NDArray[Any] | Shares = self.counts
        title, measure = "Confusion Matrix", "Count"
        facts = [] if self.confidence is None else [f"confidence {short_confidence(self.confidence)}"]
        facts += iou_facts(self.iou, self._measure)
        if normalize is not None:
            values = Shares(self._cells, choice(normalize, "normalize", ("truth", "prediction")) == "truth")
            title += f", normalized by {normalize}"
            measure = f"Share of the {'true' if normalize == 'truth' else 'predicted'} class"
            facts.append(f"shares of each whole {'column' if normalize == 'truth' else 'row'}")
        classes = self.per_class()
        return MatrixChart(
            title=title,
            facts=facts,
            names=classes["name"],
            background=self.background,
            values=values,
            shares=normalize is not None,
            measure=measure,
            mistakes=classes["fp"] + classes["fn"],
        )
