"""Reading truth and predictions from files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _core
from .._values import choice, whole
from . import lists
from .reader import Reader

__all__ = ["Predictions", "Reader", "Truth", "drops", "read_predictions", "read_truth", "relabelled"]

Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class _Read:
    _dataset: _core.Dataset
    # The reader, the path, the class offset and the class map. Masks and keypoints are left in the file until
    # a protocol asks for them.
    _origin: tuple[Reader, str, int, object] | None = field(default=None, compare=False)
    _shaped: dict[str, _core.Dataset] = field(default_factory=dict, compare=False)

    def _with(self, geometry: str) -> _core.Dataset:
        if geometry == "box" or self._origin is None:
            return self._dataset
        if geometry not in self._shaped:
            reader, path, offset, mapping = self._origin
            self._shaped[geometry] = relabelled(
                replace(reader, geometry=geometry).read(path), offset, mapping
            )
        return self._shaped[geometry]

    def __repr__(self) -> str:
        source, images, classes, boxes = self._dataset.summary()
        return f"{type(self).__name__}({source!r}: {images} images, {classes} classes, {boxes} boxes)"


class Truth(_Read):
    """What `read_truth` returns. Pass it to `evaluate` as often as you like."""


class Predictions(_Read):
    """What `read_predictions` returns. Pass it to `evaluate` as often as you like."""


def read_truth(
    path: Path,
    *,
    format: str | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    box_format: str | None = None,
    normalized: bool | None = None,
    names: Path | Sequence[str] | Mapping[Any, str] | None = None,
    split: str = "val",
    image_sizes: Path | Mapping[Any, Sequence[float]] | None = None,
) -> Truth:
    """Read COCO JSON, a YOLO data.yaml or label folder, a VOC XML folder, text files or a table.

    format: "coco", "yolo", "voc", "text" or "table"; by default it is detected.
    columns: what a text file's or table's columns hold, in order, such as "label,x1,y1,x2,y2"; or, for a
        table, a mapping from those roles to its headers.
    box_format: "xyxy", "xywh" or "cxcywh", where it is not the format's own.
    normalized: whether coordinates are fractions of the image's size, where that is not the format's own.
    names: class names, as a list, a mapping from label, or a file (data.yaml, or a name per line).
    split: which split of a data.yaml or a VOC devkit folder to read.
    image_sizes: a table of image, width and height, or a mapping from image to (width, height).
    """
    reader = Reader(
        side="truth",
        format=format,
        columns=columns,
        box_format=box_format,
        normalized=normalized,
        names=names,
        split=split,
        image_sizes=image_sizes,
    )
    return Truth(reader.read(path), (reader, os.path.abspath(path), 0, None))


def read_predictions(
    path: Path,
    *,
    format: str | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    box_format: str | None = None,
    normalized: bool | None = None,
    class_offset: int = 0,
    class_map: Path | Mapping[Any, Any] | None = None,
    on_invalid: str = "raise",
) -> Predictions:
    """Read COCO results, a YOLO prediction folder, VOC devkit result files, text files or a table.

    format, columns, box_format, normalized: as for `read_truth`.
    class_offset: added to every class; -1 undoes the numbering of Ultralytics' predictions.json.
    class_map: applied after the offset. "coco80" turns positions 0 to 79 into COCO's category ids, and
        "coco91" does the reverse; or give a mapping, or a file of one, from predicted label to the
        truth's label or name.
    on_invalid: "raise", or "drop" to leave bad predictions out with a warning.
    """
    reader = Reader(
        side="prediction",
        format=format,
        columns=columns,
        box_format=box_format,
        normalized=normalized,
        drop_invalid=drops(on_invalid),
    )
    dataset = relabelled(reader.read(path), class_offset, class_map)
    return Predictions(dataset, (reader, os.path.abspath(path), class_offset, class_map))


def relabelled(dataset: _core.Dataset, class_offset: int, class_map: object) -> _core.Dataset:
    offset = whole(class_offset, "class_offset", -(2**62), 2**62)
    if not offset and class_map is None:
        return dataset
    return dataset.relabelled(offset, None if class_map is None else lists.class_map(class_map))


def drops(on_invalid: str) -> bool:
    return choice(on_invalid, "on_invalid", ("raise", "drop")) == "drop"
