"""Finds the files of a dataset that keeps one per image."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label
from .files import PARQUET_EXTENSIONS, extension, first_line, head, printable

PICTURES = frozenset(_core.IMAGE_EXTENSIONS)
NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "classes.names", "obj.names", "_darknet.labels")
_SPECIAL_STEMS = frozenset(("", "readme", *(name.partition(".")[0] for name in NAME_LISTS)))

# An image's id, its file of boxes and its picture.
ImageFiles = list[tuple[str, str | None, str | None]]

# Scripts give their files of rows these extensions. Those of backups and binary files are left out.
_TEXT_EXTENSIONS = ("", ".csv", ".tsv", ".text", ".dat", ".out", ".det", ".pred", ".lbl", ".label", ".labels")
_NUMBERS = re.compile(r"(?:[\s,;]+[-+]?[0-9.][0-9.eE+-]*){4}")


@dataclass
class Found:
    """The files of one side, and what their dataset says of them."""

    files: ImageFiles
    # Whether `files` has the background images too.
    listed: bool
    # None leaves it to the files' names and the columns.
    format: str | None = None
    names: list[tuple[Label, str]] = field(default_factory=list)
    classes: int | None = None
    # The fields of `ReadOptions` that describe keypoints.
    keypoints: dict[str, Any] = field(default_factory=dict)
    # Each code has a count and its first message, which reads on from the count.
    warnings: dict[str, tuple[int, str]] = field(default_factory=dict)

    def warn(self, code: str, count: int, message: str) -> None:
        earlier, message = self.warnings.get(code, (0, message))
        self.warnings[code] = earlier + count, printable(message)

    def unread(self, paths: list[str], root: str, reason: str) -> None:
        if paths:
            path = paths[0]
            first = os.path.relpath(path, root) if path.startswith(root) else os.path.basename(path)
            self.warn("unread-labels", len(paths), f"label file(s) are not scored (first, {first}): {reason}")


@dataclass
class Folder:
    """Files by id, which is the path below the folder, with slashes and without extensions."""

    text: dict[str, str] = field(default_factory=dict)
    xml: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, str] = field(default_factory=dict)
    # The pictures whose id an earlier one has.
    namesakes: list[str] = field(default_factory=list)
    names_file: str | None = None
    other_files: list[str] = field(default_factory=list)

    def misnamed(self, boxes: dict[str, str]) -> list[str]:
        """The files that hold rows under another extension, for images that have none in `boxes`."""
        texts = [path for path in self.other_files if extension(path) in _TEXT_EXTENSIONS]
        read = {os.path.splitext(path)[0] for path in boxes.values()} if texts else set()
        return [path for path in texts if os.path.splitext(path)[0] not in read and holds_rows(path)]

    def samples(self) -> list[str]:
        """A few files that may hold labels in another tool's format."""
        documents = [path for path in self.other_files if extension(path) == ".json"]
        return [*self.xml.values()][:1] + documents[:3]


def folded(name: str) -> str:
    """Windows and macOS take names that differ only in letter case or Unicode form for one."""
    return unicodedata.normalize("NFC", name).lower()


def holds_rows(path: str) -> bool:
    """Whether a file begins with boxes, and not with names, a list or prose."""
    if extension(path) == ".xml":
        return os.path.isfile(path) and "<bndbox>" in head(path)
    return os.path.isfile(path) and _NUMBERS.search(first_line(path)[:200]) is not None


def is_picture(name: str) -> bool:
    return without_extension(name) != name


def image_name(name: str) -> str:
    """The image that a file such as a.png, a.txt or a.png.txt.gz is for."""
    stem, dot, _ = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return without_extension(stem if dot else name)


def without_extension(name: str) -> str:
    """Only a picture's extension goes: other dots are part of the name."""
    stem, dot, ending = name.rpartition(".")
    return stem if dot and ending.lower() in PICTURES else name


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        _refuse_unreadable(error)


def _refuse_unreadable(error: OSError) -> NoReturn:
    path = error.filename
    raise InputError(f"cannot read {path}: {error.strerror}", "unreadable", path) from None


def names_in(folder: str) -> frozenset[str]:
    """The names in a folder, or none if there is no such folder."""
    with readable():
        return frozenset(os.listdir(folder) if os.path.isdir(folder) else ())


def scan(root: str, *, deep: bool = True) -> Folder:
    """Everything below `root`, in order of path, except hidden files and read-me files."""
    found, seen = Folder(), set()
    kinds = {"txt": found.text, "xml": found.xml, **dict.fromkeys(PICTURES, found.pictures)}

    for folder, below, files in os.walk(root, onerror=_refuse_unreadable, followlinks=True):
        # A link back to a folder already seen would repeat its images, or never end.
        if (real := os.path.realpath(folder)) in seen:
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(name for name in below if deep and not name.startswith((".", "__MACOSX")))
        prefix = "" if folder == root else os.path.relpath(folder, root).replace(os.sep, "/") + "/"
        start = os.path.join(folder, "")
        for name in sorted(files):
            stem, _, ending = name.rpartition(".")
            # Nearly every name is an id with one dot and a known ending, which needs none of the tests below.
            id, kind = prefix + stem, kinds.get(ending)
            if kind is not None and "." not in stem and stem.lower() not in _SPECIAL_STEMS and id not in kind:
                kind[id] = start + name
                continue
            lower = name.lower()
            if lower.endswith((".txt.gz", ".xml.gz")):
                stem, _, ending = stem.rpartition(".")
            kind = kinds.get(ending.lower())
            if lower.startswith("."):
                continue
            # A picture called labels.jpg has a labels.txt too.
            aside = (lower in NAME_LISTS or lower.startswith("readme.")) and kind is not found.pictures
            if aside and not (kind is found.text and _is_yolo(start + name)):
                if lower in NAME_LISTS:
                    found.names_file = found.names_file or start + name
            elif kind is None:
                found.other_files.append(start + name)
            else:
                id = prefix + (without_extension(stem) if "." in stem else stem)
                if (held := kind.setdefault(id, start + name)) == start + name:
                    continue
                if kind is not found.pictures:
                    raise InputError(
                        f"{held} and {start}{name} are for the same image; keep one", "images", root
                    )
                found.namesakes.append(start + name)
    return found


def table_kind(has_folder: Callable[[str], bool], names: Callable[[str], Iterable[str]]) -> str | None:
    """The table format that keeps deleted and rewritten files in a folder, beside the live ones.

    The arguments are given the name of a folder inside that one.
    """
    for kind, log in (("Delta Lake", "_delta_log"), ("Hudi", ".hoodie")):
        if has_folder(log):
            return kind
    is_iceberg = has_folder("metadata") and any(".metadata.json" in name for name in names("metadata"))
    return "Iceberg" if is_iceberg else None


def holds_parquet(folder: str) -> bool:
    """Whether a folder is a Parquet table and no dataset of per-image files, by what lies directly in it."""
    inside = partial(os.path.join, folder)
    found = bool(table_kind(lambda name: os.path.isdir(inside(name)), lambda name: names_in(inside(name))))
    with readable(), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name.lower()
            if name.endswith((".txt", ".xml", "data.yaml")) and not name.startswith(("_", ".", "readme")):
                return False
            found |= name.endswith(PARQUET_EXTENSIONS) or ("=" in name and entry.is_dir())
    return found and not any(
        os.path.isdir(os.path.join(folder, name)) for name in ("labels", "labelTxt", "Annotations")
    )


def subfolder(root: str, name: str) -> str | None:
    """The folder of this name, in the letter cases that people give it."""
    paths = (os.path.join(root, spelling) for spelling in (name, name.lower(), name.capitalize()))
    return next(filter(os.path.isdir, paths), None)


def beside(path: str, old: str, new: str) -> str | None:
    """The path with its last folder named `old` replaced by `new`, as YOLO pairs images with labels."""
    parts = os.path.abspath(path).split(os.sep)

    def replaced(old: str, new: str) -> str | None:
        if old not in parts:
            return None
        at = len(parts) - 1 - parts[::-1].index(old)
        return os.sep.join([*parts[:at], new, *parts[at + 1 :]])

    # A folder called Images may be a user's library, so it counts only where its partner exists.
    capitalized = replaced(old.capitalize(), new.capitalize())
    return replaced(old, new) or (capitalized if capitalized and os.path.isdir(capitalized) else None)


def with_pictures(boxes: dict[str, str], pictures: dict[str, str]) -> ImageFiles:
    """A picture with no file of boxes is a background image."""
    if pictures and (unpaired := boxes.keys() - pictures.keys()):
        # A file whose name is spelled otherwise than its picture's takes that spelling, as predictions do.
        free = {folded(id): id for id in pictures if id not in boxes}
        respelled = {id: free.pop(folded(id), id) for id in sorted(unpaired)}
        boxes = {respelled.get(id, id): path for id, path in boxes.items()}
    # Unlike a set, this keeps the order of the scan, which is nearly sorted.
    return [(id, boxes.get(id), pictures.get(id)) for id in sorted(boxes | pictures)]


def _is_yolo(path: str) -> bool:
    """Whether a file holds YOLO's rows. A list of names may hold numbers too, but not a line of fractions."""
    return holds_rows(path) and len(re.findall(r"[ \t]0?\.[0-9]", first_line(path))) > 1
