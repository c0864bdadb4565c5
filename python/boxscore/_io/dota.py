"""Knows DOTA's folders and files: labels in labelTxt, and results named for a task and a class."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .._base.errors import InputError
from .files import first_line, head
from .folders import Found, holds_rows, names_in, scan, subfolder

RESULT_NAME = re.compile(r"(?:^|/)task(?P<task>[12])_(?P<label>[^/]+)$", re.IGNORECASE)
# mmrotate calls the folder annfiles.
_LABELS_FOLDER = re.compile(r"labeltxt(?:[-_ ].*)?|annfiles", re.IGNORECASE)
_HEADER = re.compile(r"^(?:imagesource|gsd)\s*:", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"[-+]?[0-9.][0-9.,eE+-]*")
_FRACTION = re.compile(r"-?[01]?(?:\.[0-9]+)?(?:e-[0-9]+)?")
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
        if text := head(path)[:2000].replace("\r", "\n").strip():
            in_place = _LABELS_FOLDER.fullmatch(os.path.basename(os.path.dirname(os.path.abspath(path))))
            # A class may be a number, and then only the folder tells these rows from YOLO's.
            has_pixels = in_place and re.match(r"(?:\S+\s+){1,7}[1-9][0-9]", text)
            return bool(_HEADER.search(text) or has_pixels or any(map(_is_label, text.split("\n")[:4])))
    return False


def _is_label(line: str) -> bool:
    """Whether a line is eight numbers, and then a name."""
    for separators in (r"[\s;]+", r"[\s,]+"):
        fields = [field.strip('"') for field in re.split(separators, line.strip())]
        if len(fields) > 8 and all(map(_NUMBER.fullmatch, fields[:8])) and _NAME.match(fields[8]):
            return True
    return False


def are_results(found: Found) -> bool:
    paths = [path for id, path, _ in found.files[:100] if path and RESULT_NAME.search(id)]
    return bool(paths) and _holds_results(paths) is True


def results_task(found: Found, root: str, *, upright: bool) -> str | None:
    """The number of the task whose results these files are, if any. Other files leave `found`.

    Where both tasks are there, it is the first unless `upright` boxes were asked for.
    """
    named = [(match["task"], files) for files in found.files if (match := RESULT_NAME.search(files[0]))]
    if not named or _holds_results([path for _, (_, path, _) in named if path]) is False:
        return None
    task = (max if upright else min)(task for task, _ in named)
    kept = [files for its_task, files in named if its_task == task]
    others = [path for _, path, _ in sorted(set(found.files).difference(kept)) if path and holds_rows(path)]
    found.unread(others, root, f"only the results of DOTA's task {task} are read")
    found.files = kept
    return task


def _holds_results(paths: list[str]) -> bool | None:
    """None if all are empty. Pictures may have such names too, and then the files hold other rows."""
    for path in filter(os.path.isfile, paths):
        if fields := first_line(path).split():
            is_yolo = fields[0].isdecimal() and len(fields) > 4 and all(map(_FRACTION.fullmatch, fields[1:5]))
            return not is_yolo and not holds_labels([path])
    return None
