"""The parts of a person that COCO-WholeBody scores, and a file of results that holds them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..pycocotools._files import HeldFile
from ..pycocotools._sources import Record, Results, Source, completed


class Part(NamedTuple):
    # The keys whose points are joined.
    keys: tuple[str, ...]
    score_key: str

    def points(self, record: Record) -> Any:
        """Each point's x, y and flag, in one flat sequence."""
        if len(self.keys) == 1:
            return record[self.keys[0]]
        return [value for key in self.keys for value in record[key]]

    def is_labelled(self, record: Record) -> bool:
        return any(flag > 0 for flag in self.points(record)[2::3])


BODY = Part(("keypoints",), "score")
_LIMBS = ("foot", "face", "lefthand", "righthand")
_WHOLE = Part(("keypoints", *(f"{name}_kpts" for name in _LIMBS)), "wholebody_score")
_PARTS = {
    "keypoints_wholebody": _WHOLE,
    **{f"keypoints_{name}": Part((f"{name}_kpts",), f"{name}_score") for name in _LIMBS},
}


def part_of(iou_type: str) -> Part | None:
    """None for boxes and masks. Any other name that has "keypoints" in it means the body."""
    return _PARTS.get(iou_type, BODY) if "keypoints" in iou_type else None


class PoseFile(Results):
    """Results as an array for each key, with a row for each result."""

    def __init__(self, truth: Source, file: HeldFile, columns: dict[str, NDArray[Any]]) -> None:
        self._truth = truth
        self.file = file
        self.columns = columns

    @classmethod
    def read(cls, truth: Source, file: HeldFile) -> PoseFile | None:
        """None unless every result has the same keys, and takes its area from its box or its keypoints."""
        first = file.first_record() or {}
        if (
            "keypoints" not in first
            or "caption" in first
            or ("segmentation" in first and not first.get("bbox"))
        ):
            return None
        ids, scores = ["image_id", "category_id"], ["score", *(part.score_key for part in _PARTS.values())]
        text = file.text().removeprefix(b"\xef\xbb\xbf")
        flat = _core.json_columns(text, ids=ids, numbers=["bbox", *_WHOLE.keys, *scores])
        if flat is None or not flat.keys() >= {*ids, "keypoints"}:
            return None
        columns = {key: values.reshape(len(flat["image_id"]), -1) for key, values in flat.items()}
        for key, values in columns.items():
            width = values.shape[1]
            if width % 3 if key in _WHOLE.keys else width != (4 if key == "bbox" else 1):
                return None
        return cls(truth, file, columns)

    def areas(self) -> NDArray[np.float64]:
        """As `loadRes` gives them, for every part: the box's, or else that of the body's bounds."""
        if "bbox" in self.columns:
            sizes = self.columns["bbox"][:, 2:].T
        else:
            sizes = np.array([np.ptp(self.columns["keypoints"][:, axis::3], axis=1) for axis in (0, 1)])
        areas: NDArray[np.float64] = sizes[0] * sizes[1]
        return areas

    def images(self) -> list[Any]:
        return list(dict.fromkeys(self.columns["image_id"][:, 0].tolist()))

    def are_captions(self) -> bool:
        return False

    def records(self) -> list[Record]:
        return completed(self._truth, self.file.parsed(), self.file.name)
