"""Where a COCO object's records wait until someone asks for them as Python dicts."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError
from ..._io.arrays import read_columns
from ..._io.options import ReadOptions
from . import mask
from ._files import HeldFile, collector_paused

Record = dict[str, Any]

# For each geometry that can give results their areas: its key, and the keys that `loadRes` then writes.
_KEYS = {
    "box": ("bbox", ["area", "id", "iscrowd"]),
    "mask": ("segmentation", ["area", "id", "iscrowd", "bbox"]),
    "keypoints": ("keypoints", ["area", "id", "bbox"]),
}


class Source:
    """A document, or just the parts of one that results take over from their truth.

    Pickled COCO objects name this class, so it keeps its name.
    """

    # Whether its results are completed as lvis-api completes them, which knows neither crowds nor captions.
    is_lvis = False

    def __init__(self, parts: Record) -> None:
        self._parts = parts

    def part(self, key: str) -> Any:
        """None if the document has no such key."""
        return self._parts.get(key)

    def may_wait(self) -> bool:
        """Whether `createIndex` may put off the indexes, which will be the same when they are read."""
        return True

    def indexes(self) -> Record | None:
        """The indexes of the records, where the document no longer tells them."""
        return None


class TruthFile(Source):
    def __init__(self, file: HeldFile, boxes: _core.Dataset) -> None:
        self.file = file
        self.boxes = boxes

    @cached_property
    def outline(self) -> _core.CocoOutline:
        return _core.CocoOutline(self.boxes)

    @cached_property
    def images(self) -> frozenset[Any]:
        return frozenset(self.outline.images)

    def part(self, key: str) -> Any:
        return self.file.parsed(key)

    def dataset(self, geometry: str) -> _core.Dataset | None:
        """Shapes are read when they are first scored, because most runs score only boxes."""
        return self.boxes if geometry == "box" else self.file.dataset("truth", geometry)

    def document(self) -> Record:
        document: Record = self.file.parsed()
        return document

    def __getstate__(self) -> Record:
        return {key: value for key, value in vars(self).items() if key not in ("outline", "images")}

    def __deepcopy__(self, memo: object) -> TruthFile:
        return self


class Results(Source):
    """Results that have been completed. The subclasses make or complete their records when asked for them."""

    def __init__(self, truth: Source, records: list[Record]) -> None:
        self._truth = truth
        self._records = records

    def part(self, key: str) -> Any:
        # It needs no copy: a file's parts are parsed afresh, and others were copied for these results.
        return self._truth.part(key)

    def records(self) -> list[Record]:
        return self._records

    def images(self) -> list[Any]:
        """The ids of the images that have results. They may repeat."""
        return [record["image_id"] for record in self.records()]

    def are_captions(self) -> bool:
        return not self._truth.is_lvis and any("caption" in first for first in self.records()[:1])

    def document(self) -> Record:
        parts = {"info": self.part("info") or {}, "images": self.part("images") or []}
        records = self.records()
        if not self.are_captions():
            parts["categories"] = self.part("categories") or []
        return {**parts, "annotations": records}


class _ReadResults(Results):
    """Results that the engine has read."""

    boxes: _core.Dataset

    def images(self) -> list[Any]:
        return _core.CocoOutline(self.boxes).images

    def are_captions(self) -> bool:
        return False


class ResultsFile(_ReadResults):
    def __init__(self, truth: Source, file: HeldFile, boxes: _core.Dataset, measure: str) -> None:
        self._truth = truth
        self.file = file
        self.boxes = boxes
        self._measure = measure

    @classmethod
    def read(cls, truth: Source, file: HeldFile) -> ResultsFile | None:
        """None if Python has to parse it. Shapes are read at once, because results seldom carry them idly."""
        first = file.first_record()
        if first is None or (measure := measure_of(first)) is None:
            return None
        if measure == "mask" and not isinstance(first["segmentation"], dict):
            return None
        shape = "keypoints" if "keypoints" in first else "mask" if "segmentation" in first else "box"
        boxes = file.dataset("prediction", shape if measure == "box" else measure)
        if boxes is None and measure == "box":
            boxes = file.dataset("prediction", "box")
        return None if boxes is None else cls(truth, file, boxes, measure)

    def dataset(self, geometry: str) -> _core.Dataset | None:
        """Returns None if the engine refuses the file, or would measure results unlike `completed`."""
        if geometry == "box" and self._measure != "keypoints":
            return self.boxes
        return self.file.dataset("prediction", geometry) if self._measure in ("box", geometry) else None

    def records(self) -> list[Record]:
        return completed(self._truth, self.file.parsed(), self.file.name)


class ResultsArray(_ReadResults):
    """Rows of image, x, y, width, height, score and category."""

    def __init__(self, truth: Source, rows: NDArray[Any]) -> None:
        self._truth = truth
        self._rows = rows.copy()
        # pycocotools multiplies in the array's own type.
        self.areas = (rows[:, 3] * rows[:, 4]).astype(np.float64)
        images, labels = (rows[:, column].astype(np.int64) for column in (0, 6))
        columns = {"image_ids": images, "labels": labels, "boxes": rows[:, 1:5], "scores": rows[:, 5]}
        options = ReadOptions(side="prediction", default_box_format="xywh")
        self.boxes = read_columns("the results", columns, options)

    def records(self) -> list[Record]:
        return completed(self._truth, records_of_rows(self._rows), "the results")


def records_of_rows(rows: NDArray[Any]) -> list[Record]:
    with collector_paused():
        return [
            {"image_id": int(image), "bbox": box, "score": score, "category_id": int(label)}
            for image, *box, score, label in zip(*rows.T, strict=True)
        ]


def measure_of(first: Mapping[str, Any]) -> str | None:
    """The geometry that gives every result its area, which the first decides. None for captions."""
    if "caption" in first:
        return None
    box = first.get("bbox", [])
    if not isinstance(box, list) or box:
        return "box"
    return "mask" if "segmentation" in first else "keypoints" if "keypoints" in first else "box"


def surveyed(records: Any) -> _core._ListSurvey | None:
    """None unless they are distinct plain dicts, which have what `loadRes` needs."""
    if not (isinstance(records, list) and records and type(records[0]) is dict):
        return None
    measure = measure_of(records[0])
    return None if measure is None else _core.survey_results(records, *_KEYS[measure])


def complete(
    truth: Source,
    records: NDArray[Any],
    measure: Any,
    measures: _core._ListMeasures,
    *,
    replace: bool,
    polygons: bool = True,
) -> None:
    """Writes into surveyed records. Without `replace`, the keys that they have gained since then stay."""
    with collector_paused():
        if measure == "box":
            boxes, integers = measures["boxes"], measures["integers"]
            _core.complete_boxes(records, boxes, integers, replace, not truth.is_lvis, polygons)
            return
        write: Any = dict.__setitem__ if replace else dict.setdefault
        areas = measures["areas"].astype(np.uint32 if measure == "mask" else np.float64)
        for number, (record, area, box) in enumerate(zip(records, areas, measures["boxes"], strict=True), 1):
            write(record, "area", area)
            if measure == "mask":
                record.setdefault("bbox", box)
            write(record, "id", number)
            if measure == "keypoints":
                write(record, "bbox", list(box))
            elif not truth.is_lvis:
                write(record, "iscrowd", 0)


def completed(truth: Source, records: Any, name: str) -> list[Record]:
    """Gives each result its id and area, in place."""
    if not isinstance(records, list):
        raise MismatchError(f"{name} is a {type(records).__name__}; give a list of results", "format", name)
    first = records[0] if records and isinstance(records[0], Mapping) else {}
    measure = measure_of({key: first[key] for key in first if key != "caption"} if truth.is_lvis else first)
    if (survey := surveyed(records)) and survey["measures"]:
        complete(truth, survey["records"], measure, survey["measures"], replace=True)
        return records
    by_shape = {"box": _by_box, "mask": _by_mask, "keypoints": _by_keypoints, None: None}[measure]
    with collector_paused():
        for number, record in enumerate(records, 1):
            try:
                record["image_id"]
                if by_shape:
                    by_shape(record)
                record["id"] = number
                if measure in ("box", "mask") and not truth.is_lvis:
                    record["iscrowd"] = 0
            except KeyError as error:
                raise InputError(
                    f"{name}, record {number}: {error.args[0]} is missing; give it in every result",
                    "record",
                    name,
                ) from None
            except (TypeError, ValueError, IndexError) as error:
                raise InputError(
                    f"{name}, record {number}: {record!r:.200} is not a result ({error}); repair or "
                    "remove it",
                    "record",
                    name,
                ) from None
    return records


def _by_box(record: Record) -> None:
    # A rotated box has a fifth number.
    box = record["bbox"]
    left, top, width, height = box[0], box[1], box[2], box[3]
    if "segmentation" not in record:
        right, bottom = left + width, top + height
        record["segmentation"] = [[left, top, left, bottom, right, bottom, right, top]]
    record["area"] = width * height


def _by_mask(record: Record) -> None:
    record["area"] = mask.area(record["segmentation"])
    if "bbox" not in record:
        record["bbox"] = mask.toBbox(record["segmentation"])


def _by_keypoints(record: Record) -> None:
    xs, ys = record["keypoints"][0::3], record["keypoints"][1::3]
    # Python's min and max may pass over a NaN, and NumPy's never do.
    lowest, highest = (np.min, np.max) if any(value != value for value in (*xs, *ys)) else (min, max)
    left, top = lowest(xs), lowest(ys)
    width, height = highest(xs) - left, highest(ys) - top
    record["area"] = width * height
    record["bbox"] = [left, top, width, height]


class MismatchError(InputError, AssertionError):
    """Bad input where pycocotools fails an assertion, which callers catch."""


class NoResultsError(InputError, IndexError):
    """pycocotools and lvis-api raise IndexError on empty results, which mmdetection catches."""
