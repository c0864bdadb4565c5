"""Every prediction and missed truth, with its verdict."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import choice, jsonable, path_text, whole
from .._base.labels import Label
from .._metrics.confusion import rows
from .._render.html import notebook, one_row
from .._render.table_files import save_columns
from .._render.text import confidence_text, rate, shortened, table
from .._sweeps import Classes
from .images import Images, image_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .result import DetectionResult

VERDICTS = ("hit", "duplicate", "wrong class", "poorly placed", "background", "ignored", "missed")
_CORNERS = ("x1", "y1", "x2", "y2")
_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matches:
    """A row for each prediction at or above `confidence`, and for each truth that none of them hits.

    Rows go by image, then by falling score, with an image's missed truths last.
    """

    confidence: float
    iou: float
    _classes: Classes
    _images: Images
    # The columns of both are described in src/bindings/analysis.rs.
    _codes: NDArray[np.int32]
    _figures: NDArray[np.float64]
    # The files that were scored, which `save` must not replace.
    _inputs: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self._codes)

    def columns(self) -> dict[str, Any]:
        """Columns for a dataframe, with NaN or None where there is nothing to say.

        A prediction's partner is the truth behind its verdict. A missed truth has no score, and its partner
        is the false alarm that came closest. Boxes are corners in pixels, or in fractions of the image
        where they were given so and its size is unknown. A mask's box is its bounds, and "iou" is the
        protocol's own measure: mask IoU for masks, OKS for keypoints.
        """
        image, verdict, own, partner = self._codes.T[:4]
        score, *corners, iou = self._figures.T[:6].copy()
        partner_score, *partner_corners = self._figures.T[6:].copy()
        return {
            "image_id": _take(self._images.ids, image),
            "file": _take(self._images.files, image),
            "label": _take(self._classes.labels, own),
            "name": _take(self._classes.names, own),
            "score": score,
            **dict(zip(_CORNERS, corners, strict=True)),
            "verdict": _take(VERDICTS, verdict),
            "iou": iou,
            "partner_label": _take(self._classes.labels, partner),
            "partner_name": _take(self._classes.names, partner),
            "partner_score": partner_score,
            **{f"partner_{key}": values for key, values in zip(_CORNERS, partner_corners, strict=True)},
        }

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each verdict."""
        counts = np.bincount(self._codes[:, 1], minlength=len(VERDICTS))
        return dict(zip(VERDICTS, counts.tolist(), strict=True))

    def where(
        self, *, label: Label | None = None, verdict: str | None = None, image_id: Label | None = None
    ) -> Matches:
        """The rows of one class, verdict or image, or of all that are given."""
        wanted = (
            None if image_id is None else self._images.index(image_id),
            None if verdict is None else VERDICTS.index(choice(verdict, "verdict", VERDICTS)),
            None if label is None else self._classes.index(label),
        )
        chosen = np.ones(len(self), bool)
        for column, code in zip(self._codes.T, wanted, strict=False):
            if code is not None:
                chosen &= column == code
        return self._rows(chosen)

    def cell(self, true: Label | None, predicted: Label | None) -> Matches:
        """The members of a cell of `confusion` with the same arguments. None is the background."""
        return self._rows((self._cells == [self._side(true), self._side(predicted)]).all(axis=1))

    def worst_images(self, count: int = 10) -> dict[str, Any]:
        """Columns for the images with the most false alarms and misses: image_id, file, tp, fp and fn."""
        verdicts = len(VERDICTS)
        keys = self._image.astype(np.int64) * verdicts + self._codes[:, 1]
        counts = np.bincount(keys, minlength=len(self._images.ids) * verdicts).reshape(-1, verdicts)
        tp, *false_alarms, _, fn = counts.T
        fp = np.sum(false_alarms, axis=0)
        worst = np.argsort(-(fp + fn), kind="stable")[: np.count_nonzero(fp + fn)]
        worst = worst[: whole(count, "count", 0, 2**63 - 1)]
        return {
            "image_id": _take(self._images.ids, worst),
            "file": _take(self._images.files, worst),
            "tp": tp[worst],
            "fp": fp[worst],
            "fn": fn[worst],
        }

    def to_dict(self) -> dict[str, Any]:
        point = {"confidence": jsonable(self.confidence), "iou": self.iou}
        return {**point, "counts": self.counts, "rows": rows(self._shared().columns())}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` to a .csv or a .parquet file. Parquet needs pyarrow."""
        save_columns(path_text(path, "path"), self._shared().columns(), self._inputs)

    def __repr__(self) -> str:
        heading = f"{len(self):,} row(s) at confidence {confidence_text(self.confidence)}, IoU {self.iou:g}"
        if not len(self):
            return heading
        counts = table(["verdict", "rows"], [[key, f"{n:,}"] for key, n in self.counts.items() if n])
        shown = self._rows(slice(_SHOWN)).columns()
        lines = [
            [
                image_name(shown["image_id"][row], shown["file"][row]),
                shortened(shown["name"][row], 14),
                rate(shown["score"][row]),
                verdict,
                rate(shown["iou"][row]),
                shortened(shown["partner_name"][row] or "-", 14),
            ]
            for row, verdict in enumerate(shown["verdict"])
        ]
        first = table(["image", "class", "score", "verdict", "IoU", "partner"], lines)
        return f"{heading}\n\n{counts}\n\n{first}" + ("\n..." if len(self) > _SHOWN else "")

    def _repr_html_(self) -> str:
        heading, more = repr(self).partition("\n")[0], f"The first {_SHOWN} rows." * (len(self) > _SHOWN)
        return notebook(heading, one_row(self.counts), self._rows(slice(_SHOWN))._shared().columns(), more)

    @property
    def _image(self) -> NDArray[np.int32]:
        return self._codes[:, 0]

    @property
    def _cells(self) -> NDArray[np.int32]:
        """Each row's `[true, predicted]` place in the confusion matrix, or -1 for a row that has none."""
        return self._codes[:, 4:]

    def _rows(self, chosen: Any) -> Matches:
        return replace(self, _codes=self._codes[chosen], _figures=self._figures[chosen])

    def _shared(self) -> Matches:
        return replace(self, _images=self._images.shared)

    def _side(self, label: Label | None) -> int:
        classes = self._classes
        # `Confusion.labels` calls it so, and a class of that name comes first.
        named = isinstance(label, str) and label == "background"
        background = label is None or (named and label not in classes.labels + classes.names)
        return len(classes.labels) if background else classes.index(label)


def list_matches(result: DetectionResult, confidence: float, iou: float, rule: str) -> Matches:
    codes, figures = _core.list_matches(result._scores.ranking, confidence, iou, rule)
    return Matches(
        confidence=confidence,
        iou=iou,
        _classes=result._scores.classes,
        _images=result._images,
        _codes=codes.reshape(-1, 6),
        _figures=figures.reshape(-1, 11),
        _inputs=_core.ledger_sources(result._ledger),
    )


def _take(values: Sequence[Any], positions: NDArray[Any]) -> list[Any]:
    """Position -1 gives None."""
    taken: list[Any] = np.array([*values, None], dtype=object)[positions].tolist()
    return taken
