"""Reads the formats that keep a file for each image or, as the VOC devkit does, for each class."""

from __future__ import annotations

import os
import re

from .. import _core
from .._base.errors import InputError
from . import layouts
from .files import first_line, printable
from .folders import image_name
from .options import ReadOptions, refuse_columns

_DEVKIT_NAME = re.compile(r"(?:^|/)(?:comp\d[^/]*?_)?det_(?:trainval|train|val|test)_([^/]+)$", re.IGNORECASE)
_DEVKIT_COLUMNS = [(role, None) for role in ("image", "score", "x1", "y1", "x2", "y2")]


def read(name: str, path: str, format: str | None, options: ReadOptions) -> _core.Dataset:
    """`format` is None where the files have to tell it."""
    request = layouts.Request(name, options.side, format, options.split)
    described = options.columns is not None
    found = request.folder(path) if os.path.isdir(path) else request.file(path, described=described)
    if options.most_images is not None and len(found.files) > options.most_images:
        raise InputError(f"{name} has more than {options.most_images} images", "limit", name)
    options = options._replace(
        names=options.names or found.names, keypoint_shape=found.keypoints or options.keypoint_shape
    )

    format = found.format or format
    may_be_devkit = options.side == "prediction" and options.format is None and found.files
    if format == "voc" and options.side == "truth":
        refuse_columns(name, "VOC XML", options)
    elif format == "voc" or (may_be_devkit and all(_DEVKIT_NAME.search(id) for id, _, _ in found.files)):
        format = "devkit"
    elif format == "text" and not described:
        message = f"{name}: text files need --{options.side}-columns (columns=), such as label,x,y,w,h"
        raise InputError(message, "columns", name)
    else:
        format = "text" if described else "yolo"
    if format in ("text", "devkit"):
        if _picks_headers(options):
            message = f"{name} has no header to map columns to; list them in order, such as label,x,y,w,h"
            raise InputError(message, "columns", name)
        options = options._replace(columns=options.columns or _DEVKIT_COLUMNS)

    def class_names() -> list[str]:
        return _class_names(name, [id for id, _, _ in found.files], devkit=format == "devkit")

    warnings = list(found.warnings.items())
    return _core.read_files(name, found, options, format=format, class_names=class_names, warnings=warnings)


def is_table(path: str, options: ReadOptions) -> bool:
    """Spreadsheets save tab-separated tables as .txt. YOLO's rows start with a number."""
    if _DEVKIT_NAME.search(image_name(os.path.basename(path))):
        return False
    if options.columns is not None:
        return _picks_headers(options)
    return first_line(path).lstrip('\ufffd"')[:1].isalpha() and not layouts.lists_pictures(path)


def _picks_headers(options: ReadOptions) -> bool:
    return any(header is not None for _, header in options.columns or ())


def _class_names(name: str, ids: list[str], *, devkit: bool) -> list[str]:
    """The class that each file is named for. A single file that is not the devkit's names none."""
    if len(ids) == 1 and not devkit:
        return ["0"]
    classes = [found[1] if (found := _DEVKIT_NAME.search(id)) else id.rpartition("/")[2] for id in ids]
    first_files: dict[str, str] = {}
    for id, label in zip(ids, classes, strict=True):
        # The devkit's names differ by competition or by a salt, so a second run lies beside the first.
        if devkit and _DEVKIT_NAME.search(id) and (other := first_files.setdefault(label, id)) != id:
            raise InputError(
                f"{name}: {other!r} and {id!r} both hold the class {label!r}, so they are of two runs or "
                "splits; keep one run's files in the folder",
                "repeated",
                name,
            )
    return list(map(printable, classes))
