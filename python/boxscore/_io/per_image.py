"""Reads the formats that keep a file for each image or, as VOC's and DOTA's results do, for each class."""

from __future__ import annotations

import os
import re

from .. import _core
from .._base.errors import InputError
from .._protocol import DEFAULT_GEOMETRY
from . import dota, layouts
from .files import first_line, printable
from .folders import Found, holds_rows, image_name
from .options import ReadOptions, refuse_columns

_DEVKIT_NAME = re.compile(
    r"(?:^|/)(?:comp\d[^/]*?_)?det_(?:trainval|train|val|test)_(?P<label>[^/]+)$", re.IGNORECASE
)
_DEVKIT_COLUMNS = [(role, None) for role in ("image", "score", "x1", "y1", "x2", "y2")]


def read(name: str, path: str, format: str | None, options: ReadOptions) -> _core.Dataset:
    """`format` is None where the files have to tell it."""
    request = layouts.Request(name, options.side, format, options.split)
    described = options.columns is not None
    found = request.folder(path) if os.path.isdir(path) else request.file(path, described=described)
    if options.most_images is not None and len(found.files) > options.most_images:
        raise InputError(f"{name} has more than {options.most_images} images", "limit", name)
    options = options._replace(names=options.names or found.names, **found.keypoints)

    format = _format(name, path, found, found.format or format, options)
    if format in ("text", "devkit"):
        if _picks_headers(options):
            message = f"{name} has no header to map columns to; list them in order, such as label,x,y,w,h"
            raise InputError(message, "columns", name)
        options = options._replace(columns=options.columns or _DEVKIT_COLUMNS)

    def class_names() -> list[str]:
        return _class_names(name, [id for id, _, _ in found.files], devkit=format != "text")

    warnings = list(found.warnings.items())
    return _core.read_files(name, found, options, format=format, class_names=class_names, warnings=warnings)


def _format(name: str, path: str, found: Found, format: str | None, options: ReadOptions) -> str:
    """Which reader the files need. Of a folder of DOTA's results, `found` keeps one task's."""
    truth, described = options.side == "truth", options.columns is not None
    if format in ("voc", "dota") and (truth or format == "dota"):
        refuse_columns(name, "VOC XML" if format == "voc" else "DOTA's text", options)
    is_told = described or options.normalized is not None or options.box_format is not None
    may_be_dota = not is_told and options.format in (None, "dota") and format != "voc"
    if may_be_dota and dota.holds_results(found.files):
        if truth:
            message = f"{name} holds DOTA's results, so the arguments may be swapped; give the truth first"
            raise InputError(message, "argument", name)
        upright = options.geometry == DEFAULT_GEOMETRY and not options.infer_geometry
        return "dota" if dota.choose_task(found, path, upright=upright) == "1" else "devkit"
    if format == "dota" or (truth and format == "voc"):
        return format
    may_be_devkit = not truth and options.format is None and found.files
    if format == "voc" or (may_be_devkit and all(_DEVKIT_NAME.search(id) for id, _, _ in found.files)):
        return "devkit"
    if described:
        return "text"
    if format == "text":
        message = f"{name}: text files need --{options.side}-columns (columns=), such as label,x,y,w,h"
        raise InputError(message, "columns", name)
    if options.format is not None or not dota.holds_labels(boxes for _, boxes, _ in found.files if boxes):
        return "yolo"
    if not truth:
        raise InputError(
            f"{name} holds DOTA's labels, so the arguments may be swapped; give the truth first, and then "
            "results in files named as Task1_plane.txt is",
            "argument",
            name,
        )
    return "dota"


def is_table(path: str, options: ReadOptions) -> bool:
    """Spreadsheets save tab-separated tables as .txt. YOLO's rows start with a number."""
    if _DEVKIT_NAME.search(stem := image_name(os.path.basename(path))):
        return False
    if options.columns is not None:
        return _picks_headers(options)
    # A table's header has no numbers.
    if dota.has_header(path) or (dota.RESULT_NAME.search(stem) and holds_rows(path)):
        return False
    return first_line(path).lstrip('\ufffd"')[:1].isalpha() and not layouts.lists_pictures(path)


def _picks_headers(options: ReadOptions) -> bool:
    return any(header is not None for _, header in options.columns or ())


def _class_names(name: str, ids: list[str], *, devkit: bool) -> list[str]:
    """The class that each file is named for. A single file that is not a devkit's names none."""
    if len(ids) == 1 and not devkit:
        return ["0"]
    named = [_DEVKIT_NAME.search(id) or (dota.RESULT_NAME.search(id) if devkit else None) for id in ids]
    classes = [
        found["label"] if found else id.rpartition("/")[2] for id, found in zip(ids, named, strict=True)
    ]
    first_files: dict[str, str] = {}
    for id, label, found in zip(ids, classes, named, strict=True):
        # The devkit's names differ by competition or by a salt, so a second run lies beside the first.
        if devkit and found and (other := first_files.setdefault(label, id)) != id:
            raise InputError(
                f"{name}: {other!r} and {id!r} both hold the class {label!r}, so they are of two runs or "
                "splits; keep one run's files in the folder",
                "repeated",
                name,
            )
    return list(map(printable, classes))
