"""`read_truth` and `read_predictions`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.arguments import DefaultNumber, DefaultText
from .options import read_options
from .source import Predictions, Truth

__all__ = ["Predictions", "Truth", "read_predictions", "read_truth"]

Path = str | os.PathLike[str]

# A split or an offset that is given is binding, even where it equals the default.
_DEFAULT_SPLIT: str = DefaultText("val")
_DEFAULT_OFFSET: int = DefaultNumber(0)


def read_truth(
    path: Path | Any,
    *,
    format: str | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    box_format: str | None = None,
    angle: str | None = None,
    normalized: bool | None = None,
    names: Path | Sequence[str] | Mapping[Any, str] | None = None,
    split: str = _DEFAULT_SPLIT,
    image_sizes: Path | Mapping[Any, Sequence[float]] | None = None,
) -> Truth:
    """Read COCO JSON, a YOLO data.yaml or label folder, VOC XML, DOTA's labels, text files or a table.

    A table is CSV, TSV, a Parquet file or folder, or a dataframe in place of the path. Parquet may also be
    a URL or an open binary file. Parquet and dataframes of more than a million rows are read only when they
    are scored, unless they are in an open file.

    format: "coco", "yolo", "voc", "dota", "text", "table" or "parquet"; by default it is detected.
    columns: what a text file's or table's columns hold, in order, such as "label,x1,y1,x2,y2"; or, for a
        table, a mapping from those roles to its headers.
    box_format: "xyxy", "xywh" or "cxcywh", where the file departs from its format.
    angle: the unit of a rotated box's angle and its direction on the screen, such as "degrees-clockwise" or
        "radians-counterclockwise". A column of angles needs it, and in JSON it overrules the format's.
    normalized: whether coordinates are fractions of the image's size, if the file departs from its format.
    names: class names, as a list, a mapping from label, or a file (data.yaml, or a name per line).
    split: which split of a data.yaml, a dataset's folder or a table to read; by default "val", where there
        are several, except in a table. One that is given applies or is refused.
    image_sizes: a table of image, width and height, or a mapping from image to (width, height).
    """
    options = read_options(
        format=format,
        columns=columns,
        box_format=box_format,
        angle=angle,
        normalized=normalized,
        names=names,
        split=None if isinstance(split, DefaultText) else split,
        image_sizes=image_sizes,
    )
    return Truth(path, options)


def read_predictions(
    path: Path | Any,
    *,
    format: str | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    box_format: str | None = None,
    angle: str | None = None,
    normalized: bool | None = None,
    class_offset: int = _DEFAULT_OFFSET,
    class_map: Path | Mapping[Any, Any] | None = None,
    on_invalid: str = "raise",
    split: str | None = None,
) -> Predictions:
    """Read COCO results, a YOLO run's folder, VOC devkit or DOTA result files, text files or a table.

    format, columns, box_format, angle, normalized: as for `read_truth`.
    class_offset: added to every class. One that is given, even 0, overrules the offset that is inferred for
        Ultralytics' predictions.json.
    class_map: applied after the offset. "coco80" turns positions 0 to 79 into COCO's category ids, and
        "coco91" does the reverse; or give a mapping, or a file of one, from predicted label to the
        truth's label or name.
    on_invalid: "raise", or "drop" to leave bad predictions out with a warning.
    split: which split to read, if the folder or the table holds several.
    """
    options = read_options(
        format=format,
        columns=columns,
        box_format=box_format,
        angle=angle,
        normalized=normalized,
        split=split,
        on_invalid=on_invalid,
        class_offset=None if isinstance(class_offset, DefaultNumber) else class_offset,
        class_map=class_map,
        infer_geometry=True,
    )
    return Predictions(path, options)
