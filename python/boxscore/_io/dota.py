"""Knows DOTA's folders and files: labels in labelTxt, and results named for a task and a class."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .._base.errors import InputError
from .files import first_line, head
from .folders import Found, ImageFiles, holds_rows, names_in, scan, subfolder

RESULT_NAME = re.compile(r"(?:^|/)task(?P<task>[12])_(?P<label>[^/]+)$", re.IGNORECASE)
# mmrotate calls the folder annfiles.
_LABELS_FOLDER = re.compile(r"labeltxt(?:[-_ ].*)?|annfiles", re.IGNORECASE)
_HEADER = re.compile(r"(?:imagesource|gsd)\s*:", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[0-9.][0-9.,eE+-]*")
_FRACTION = re.compile(r"-?(?:[01]?(?:[.,][0-9]*)?(?:e\+0+)?|[0-9.,]+e-[0-9]+)", re.IGNORECASE)
_NAME = re.compile(r"(?!(?:nan|inf)$)[^\W\d]", re.IGNORECASE)


def labels_in(folder: str) -> str | None:
    """The folder of DOTA's labels that lies directly in this one, and any such folder within that."""
    names = sorted(filter(_LABELS_FOLDER.fullmatch, names_in(folder)))
    found = [path for name in names if os.path.isdir(path := os.path.join(folder, name))]
    if len(found) > 1:
        first, second, *_ = map(os.path.basename, found)
        raise InputError(
            f"{folder} holds several sets of DOTA's labels, such as {first} and {second}; give one of them",
            "split",
            folder,
        )
    return (subfolder(found[0], "labelTxt") or found[0]) if found else None


def pictures_beside(labels: str, boxes: dict[str, str]) -> dict[str, str]:
    """The pictures of a folder of DOTA's labels, by id. Their archives unpack into folders of their own."""
    place = os.path.abspath(labels)
    for _ in range(3):
        place, name = os.path.split(place)
        if _LABELS_FOLDER.fullmatch(name) and (images := subfolder(place, "images")):
            pictures = scan(images).pictures
            by_name = {id.rpartition("/")[2]: path for id, path in pictures.items()}
            return next((found for found in (pictures, by_name) if boxes.keys() <= found.keys()), {})
    return {}


def holds_labels(paths: Iterable[str]) -> bool:
    """Whether these files are DOTA's labels, by the first that has content."""
    for path in filter(os.path.isfile, paths):
        if rows := _first_rows(path):
            # A class may be a number, and then only the folder and the pixels tell these rows from YOLO's.
            in_place = _LABELS_FOLDER.fullmatch(os.path.basename(os.path.dirname(os.path.abspath(path))))
            has_pixels = len(rows[0]) > 8 and not all(map(_FRACTION.fullmatch, rows[0][1:5]))
            return bool(in_place and has_pixels) or has_header(path) or any(map(_is_label, rows))
    return False


def has_header(path: str) -> bool:
    return _HEADER.match(first_line(path)) is not None


def holds_results(files: ImageFiles) -> bool:
    """Whether these files are named as DOTA's results are, and hold such rows or none.

    Pictures may have such names too, and then the files hold labels or YOLO's rows.
    """
    named = [path for id, path, _ in files if "_" in id and path and RESULT_NAME.search(id)]
    for path in filter(os.path.isfile, named):
        if rows := _first_rows(path):
            return any(map(_is_result, rows))
    return bool(named) and len(named) == len(files)


def choose_task(found: Found, root: str, *, upright: bool) -> str:
    """Leaves in `found` the results of one task, and returns its number.

    Where both tasks are there, it is the first unless `upright` boxes were asked for.
    """
    named = [(match["task"], files) for files in found.files if (match := RESULT_NAME.search(files[0]))]
    task = (max if upright else min)(task for task, _ in named)
    kept = [files for its_task, files in named if its_task == task]
    others = [path for _, path, _ in sorted(set(found.files).difference(kept)) if path and holds_rows(path)]
    found.unread(others, root, f"only the results of DOTA's task {task} are read")
    found.files = kept
    return task


def _first_rows(path: str) -> list[list[str]]:
    """The fields of a file's first few lines. A comma separates them only where nothing else does."""
    lines = [line.replace('"', "").replace(", ", " ").strip() for line in head(path)[:2000].splitlines()]
    rows = (re.split(r"[\s;]+", line) for line in lines if line)
    return [row if len(row) > 4 else " ".join(row).split(",") for row in rows][:8]


def _is_label(fields: list[str]) -> bool:
    """Whether these are eight numbers, and then a name."""
    return len(fields) > 8 and all(map(_NUMBER.fullmatch, fields[:8])) and _NAME.match(fields[8]) is not None


def _is_result(fields: list[str]) -> bool:
    is_yolo = _NUMBER.fullmatch(fields[0]) and all(map(_FRACTION.fullmatch, fields[1:5]))
    return len(fields) > 5 and all(map(_NUMBER.fullmatch, fields[-5:])) and not is_yolo
