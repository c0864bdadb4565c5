"""Finds the files of a dataset that keeps one per image."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .._errors import InputError

PICTURES = frozenset(
    ["jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp", "gif", "jp2", "heic", "avif", "dng", "mpo", "pfm"]
)
NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "classes.names", "obj.names", "_darknet.labels")

# An image's id, its file of boxes and its picture.
ImageFiles = list[tuple[str, str | None, str | None]]


@dataclass
class Folder:
    """Files by id, which is the path below the folder, with slashes and without extensions."""

    text: dict[str, str] = field(default_factory=dict)
    xml: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, str] = field(default_factory=dict)
    names_file: str | None = None
    other_files: int = 0


def without_extension(name: str) -> str:
    """Only a picture's extension goes: other dots are part of the name."""
    stem, dot, extension = name.rpartition(".")
    return stem if dot and extension.lower() in PICTURES else name


def scan(root: str) -> Folder:
    """Everything below `root`, in order of path, except hidden files and read-me files."""
    found, seen = Folder(), set()
    kinds = {"txt": found.text, "xml": found.xml, **dict.fromkeys(PICTURES, found.pictures)}

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for folder, below, files in os.walk(root, onerror=refuse, followlinks=True):
        # A link back to a folder already seen would repeat its images, or never end.
        if (real := os.path.realpath(folder)) in seen:
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(name for name in below if not name.startswith((".", "__MACOSX")))
        prefix = "" if folder == root else os.path.relpath(folder, root).replace(os.sep, "/") + "/"
        start = os.path.join(folder, "")
        for name in sorted(files):
            lower = name.lower()
            stem, _, extension = name.rpartition(".")
            if lower.startswith((".", "readme.")):
                continue
            if lower in NAME_LISTS:
                found.names_file = found.names_file or start + name
            elif (kind := kinds.get(extension.lower())) is None:
                found.other_files += 1
            else:
                held = kind.setdefault(
                    prefix + (without_extension(stem) if "." in stem else stem), start + name
                )
                if held != start + name and kind is not found.pictures:
                    raise InputError(f"{held} and {start}{name} are for the same image; keep one")
    return found


def beside(path: str, old: str, new: str) -> str | None:
    """The path with its last folder named `old` replaced by `new`, as YOLO pairs images with labels."""
    parts = os.path.abspath(path).split(os.sep)
    if old not in parts:
        return None
    parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return os.sep.join(parts)


def with_pictures(boxes: dict[str, str], pictures: dict[str, str]) -> ImageFiles:
    """A picture with no file of boxes is a background image."""
    # Unlike a set, this keeps the order of the scan, which is nearly sorted.
    return [(id, boxes.get(id), pictures.get(id)) for id in sorted(boxes | pictures)]
