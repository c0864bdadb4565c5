"""Every prediction and missed truth, with its verdict."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .. import _core
from .._base.arguments import choice, json_rows, jsonable, path_text, whole
from .._base.labels import Label
from .._protocol import GEOMETRIES
from .._render.document import Displayed, Document, Section, Table
from .._render.table_files import save_columns
from .._render.text import confidence_text, rate, shortened
from .._sweeps import Classes
from .drawing import row_corners
from .headings import matrix_measure
from .images import Images, image_name
from .scores import Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CORNERS = ("x1", "y1", "x2", "y2")
_ROTATED = [f"{side}corner_{axis}{number}" for side in ("", "partner_") for number in "1234" for axis in "xy"]
_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matches(Displayed):
    """A row for each prediction at or above `confidence`, and for each truth that none of them hits.

    Rows go by image, then by falling score, with an image's missed truths last.
    """

    confidence: float
    iou: float
    _measure: str
    _classes: Classes
    _images: Images
    _columns: _core.MatchColumns
    # For rotated boxes, what `row_corners` gives.
    _rotated: NDArray[np.float64] | None = None
    # The files that were scored, which `save` must not replace.
    _inputs: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self._columns["image"])

    def columns(self) -> dict[str, Any]:
        """Columns for a dataframe, with NaN or None where there is nothing to say.

        A prediction's partner is the truth behind its verdict. A missed truth has no score, and its partner
        is the false alarm that came closest. Boxes are corners in pixels, or in fractions of the image
        where they were given so and its size is unknown. The box of a mask or a rotated box is its bounds,
        and "iou" is the protocol's own measure, such as OKS for keypoints. Rotated boxes add their corners,
        as corner_x1 to corner_y4, and their partners'.
        """
        columns, labels, names = self._columns, self._classes.labels, self._classes.names
        partner_corners = zip(_CORNERS, columns["partner_corners"].T.copy(), strict=True)
        rotated = () if self._rotated is None else self._rotated.reshape(-1, len(_ROTATED)).T.copy()
        return {
            "image_id": _take(self._images.ids, columns["image"]),
            "file": _take(self._images.files, columns["image"]),
            "label": _take(labels, columns["label"]),
            "name": _take(names, columns["label"]),
            "score": columns["score"].copy(),
            **dict(zip(_CORNERS, columns["corners"].T.copy(), strict=True)),
            "verdict": _take(_core.VERDICTS, columns["verdict"]),
            "iou": columns["iou"].copy(),
            "partner_label": _take(labels, columns["partner_label"]),
            "partner_name": _take(names, columns["partner_label"]),
            "partner_score": columns["partner_score"].copy(),
            **{f"partner_{key}": values for key, values in partner_corners},
            **dict(zip(_ROTATED, rotated, strict=False)),
        }

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each verdict."""
        counts = np.bincount(self._columns["verdict"], minlength=len(_core.VERDICTS))
        return dict(zip(_core.VERDICTS, counts.tolist(), strict=True))

    def where(
        self, *, label: Label | None = None, verdict: str | None = None, image_id: Label | None = None
    ) -> Matches:
        """The rows of one class, verdict or image, or of all that are given."""
        columns, chosen = self._columns, np.ones(len(self), bool)
        if image_id is not None:
            chosen &= columns["image"] == self._images.index(image_id)
        if verdict is not None:
            chosen &= columns["verdict"] == _core.VERDICTS.index(choice(verdict, "verdict", _core.VERDICTS))
        if label is not None:
            chosen &= columns["label"] == self._classes.index(label)
        return self._rows(chosen)

    def cell(self, true: Label | None, predicted: Label | None) -> Matches:
        """The members of a cell of `confusion` with the same arguments. None is the background."""
        in_row = self._columns["cell_true"] == self._matrix_index(true)
        return self._rows(in_row & (self._columns["cell_predicted"] == self._matrix_index(predicted)))

    def worst_images(self, count: int = 10) -> dict[str, Any]:
        """Columns for the images with the most false alarms and misses: image_id, file, tp, fp and fn."""
        count = whole(count, "count", 0, 2**63 - 1)
        worst = _core.worst_images(self._columns["image"], self._columns["verdict"], count)
        image = worst.pop("image")
        return {"image_id": _take(self._images.ids, image), "file": _take(self._images.files, image), **worst}

    def to_dict(self) -> dict[str, Any]:
        point = {"confidence": jsonable(self.confidence), "iou": self.iou}
        return {**point, "counts": self.counts, "rows": json_rows(self._shared().columns())}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` to a .csv or a .parquet file. Parquet needs pyarrow."""
        save_columns(path_text(path, "path"), self._shared().columns(), self._inputs)

    def _document(self) -> Document:
        """A notebook keeps its output, and may be passed on, so this shows no absolute path."""
        where = f"confidence {confidence_text(self.confidence)}, {self._measure} {self.iou:g}"
        heading = f"{len(self):,} row(s) at {where}"
        if not len(self):
            return Document(heading)
        counts = ([verdict, f"{count:,}"] for verdict, count in self.counts.items() if count)
        shown = self._rows(slice(_SHOWN))._shared().columns()
        lines = (
            [
                image_name(shown["image_id"][row], shown["file"][row]),
                shortened(shown["name"][row], 14),
                rate(shown["score"][row]),
                verdict,
                rate(shown["iou"][row]),
                shortened(shown["partner_name"][row] or "-", 14),
            ]
            for row, verdict in enumerate(shown["verdict"])
        )
        first = Table(["image", "class", "score", "verdict", self._measure, "partner"], lines)
        more = "..." if len(self) > _SHOWN else None
        return Document(heading, Table(["verdict", "rows"], counts), Section(first, more))

    def _rows(self, chosen: Any) -> Matches:
        columns = {key: cast("NDArray[Any]", column)[chosen] for key, column in self._columns.items()}
        rotated = None if self._rotated is None else self._rotated[chosen]
        return replace(self, _columns=cast("_core.MatchColumns", columns), _rotated=rotated)

    def _shared(self) -> Matches:
        return replace(self, _images=self._images.shared)

    def _matrix_index(self, label: Label | None) -> int:
        classes = self._classes
        # `Confusion.labels` ends with "background", so that name is taken too, unless a class has it.
        named = isinstance(label, str) and label == "background"
        background = label is None or (named and label not in classes.labels + classes.names)
        return len(classes.labels) if background else classes.index(label)


def list_matches(scores: Scores, confidence: float, iou: float, rule: str) -> Matches:
    columns = _core.list_matches(scores.summary, confidence, iou, rule)
    has_corners = GEOMETRIES[scores.protocol.geometry].key == "corners"
    return Matches(
        confidence=confidence,
        iou=iou,
        _measure=matrix_measure(scores.protocol, rule),
        _classes=scores.classes,
        _images=scores.images,
        _columns=columns,
        _rotated=row_corners(scores, columns) if has_corners else None,
        _inputs=scores.ledger.sources if scores.ledger else (),
    )


def _take(values: Sequence[Any], positions: NDArray[Any]) -> list[Any]:
    """Position -1 gives None."""
    taken: list[Any] = np.array([*values, None], dtype=object)[positions].tolist()
    return taken
