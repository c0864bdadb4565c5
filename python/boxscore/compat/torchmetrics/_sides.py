"""A metric's predictions or truths as columns, and as what the engine and COCO files make of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.errors import warn
from ..._io.arrays import read_columns
from ..._io.options import ReadOptions
from ..pycocotools import mask

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

GEOMETRIES = {"bbox": "box", "segm": "mask"}
# This lies outside every area range, as a negative area does, but the engine accepts it.
_HUGE_AREA = 1e300
# The engine's limit. A model that has only begun to train can predict boxes past it.
_MAX_COORDINATE = 1e15


@dataclass(frozen=True, kw_only=True)
class SideColumns:
    """One row per object. `boxes` are xywh, and None, like `masks`, where that shape is not scored."""

    images: NDArray[np.int64]
    labels: NDArray[np.int64]
    boxes: Floats | None = None
    masks: list[dict[str, Any]] | None = None
    # Only predictions have scores, and only truths the rest. An area that is not positive is absent.
    scores: Floats | None = None
    crowds: NDArray[np.bool_] | None = None
    given_areas: Floats | None = None

    def measured_areas(self, iou_type: str) -> Floats:
        if iou_type == "segm":
            return np.asarray(mask.area(self.masks), np.float64)
        assert self.boxes is not None
        return self.boxes[:, 2] * self.boxes[:, 3]

    @cached_property
    def areas(self) -> Floats:
        """Where there are masks, they measure a truth even when its box is scored."""
        measured = self.measured_areas("bbox" if self.masks is None else "segm")
        return (
            measured
            if self.given_areas is None
            else np.where(self.given_areas > 0, self.given_areas, measured)
        )

    def dataset(self, iou_type: str) -> _core.Dataset:
        columns: dict[str, Any] = {"image_ids": self.images, "labels": self.labels}
        if iou_type == "segm":
            columns.update(masks=self.masks)
        else:
            columns.update(boxes=self.boxes if self._emptied is None else self._emptied)
        if self.scores is None:
            areas = np.where(self.areas < 0, _HUGE_AREA, np.minimum(self.areas, _HUGE_AREA))
            columns.update(iscrowd=self.crowds, area=areas)
        else:
            columns.update(scores=self.scores)
        options = ReadOptions(
            side="truth" if self.scores is None else "prediction",
            geometry=GEOMETRIES[iou_type],
            default_box_format="xywh",
        )
        return read_columns(self._source, columns, options)

    def stated_areas(self, iou_type: str) -> Floats | None:
        """The predictions' areas, or None if the engine would measure the same."""
        return self.measured_areas(iou_type) if iou_type == "bbox" and self._emptied is not None else None

    @cached_property
    def _emptied(self) -> Floats | None:
        """The boxes with empty ones in place of those the engine refuses, if any. Neither overlap a box."""
        boxes = self.boxes
        assert boxes is not None
        lost = np.minimum(boxes[:, 2], boxes[:, 3]) < 0
        if lost.any():
            warn(
                "inverted-boxes",
                f"boxes in `{self._source}` have a negative width or height, so they match nothing, as in "
                "torchmetrics; check box_format",
            )
        if self.scores is not None and max(boxes.max(initial=0), -boxes.min(initial=0)) > _MAX_COORDINATE:
            lost |= (np.abs(boxes) > _MAX_COORDINATE).any(axis=1)
        return np.where(lost[:, None], 0.0, boxes) if lost.any() else None

    @property
    def _source(self) -> str:
        return "target" if self.scores is None else "preds"

    def records(self) -> list[dict[str, Any]]:
        """COCO annotations."""
        count = len(self.labels)
        columns = {
            "id": range(1, count + 1),
            "image_id": self.images.tolist(),
            "area": self.areas.tolist(),
            "category_id": self.labels.tolist(),
            "iscrowd": [0] * count if self.crowds is None else self.crowds.astype(int).tolist(),
        }
        if self.boxes is not None:
            columns["bbox"] = self.boxes.tolist()
        if self.masks is not None:
            columns["segmentation"] = self.masks
        if self.scores is not None:
            columns["score"] = self.scores.tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def cells(self) -> Iterator[tuple[tuple[int, int], NDArray[np.intp]]]:
        """The rows of each image and class: truths in input order, and predictions by falling score."""
        keys: list[Any] = [self.labels, self.images]
        order = np.lexsort(keys if self.scores is None else [-self.scores, *keys])
        changes = (np.diff(self.images[order]) != 0) | (np.diff(self.labels[order]) != 0)
        for rows in np.split(order, np.flatnonzero(changes) + 1) if len(order) else ():
            yield (int(self.images[rows[0]]), int(self.labels[rows[0]])), rows

    def shapes(self, iou_type: str, rows: NDArray[np.intp]) -> Any:
        if iou_type == "segm":
            assert self.masks is not None
            return [self.masks[row] for row in rows]
        assert self.boxes is not None
        return self.boxes[rows]
