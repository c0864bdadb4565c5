"""The images of one split: from YOLO's data.yaml, a list of images, or a VOC devkit folder."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, field
from typing import Any

from .._errors import InputError
from .._values import Label
from . import lists
from .folders import ImageFiles, beside, scan, without_extension

_VALIDATION = ("val", "valid", "validation")
NAMES = ("train", *_VALIDATION, "test")


@dataclass
class Split:
    files: ImageFiles
    # Whether `files` has the background images too.
    listed: bool
    names: list[tuple[Label, str]] = field(default_factory=list)
    keypoints: bool = False


def has_keypoints(truth: object) -> bool:
    """Whether this is the path of a pose dataset, whose predictions could pass for polygons."""
    if not isinstance(truth, str | os.PathLike):
        return False
    path = os.path.join(truth, "data.yaml") if os.path.isdir(truth) else os.fspath(truth)
    data = lists.load(path) if path.lower().endswith((".yaml", ".yml")) and os.path.isfile(path) else None
    return isinstance(data, dict) and "kpt_shape" in data


def data_yaml(path: str, split: str) -> Split:
    """Only the split, path, names and kpt_shape entries are read; "download" is never run."""
    data = lists.load(path)
    data = data if isinstance(data, dict) else {}
    given = (data.get(key) for key in _spellings(split))
    entry = next((entry for entry in given if entry not in (None, "", "null", "~")), None)
    entries: list[Any] = entry if isinstance(entry, list) else [entry]
    if not entries or not all(isinstance(item, str) for item in entries):
        known = ", ".join(key for key in ("train", "val", "test") if data.get(key)) or "none"
        raise InputError(
            f"{path} has no folder or list for the split {split!r} (it has: {known}); check --split"
        )

    home = os.path.dirname(os.path.abspath(path))
    base = data["path"] if isinstance(data.get("path"), str) else ""
    if any("\0" in item for item in (base, *entries)):
        raise InputError(f"{path} has a path with a null character; correct it")
    base = os.path.expanduser(base)
    # A dataset that was moved keeps a stale "path", so the file's own folder is tried too.
    roots = [os.path.join(home, base), *([base] if base else []), home]
    found = _images([_locate(item, roots, path) for item in entries], path)
    found.names = lists.yaml_names(data, path) if data.get("names") else []
    found.keypoints = "kpt_shape" in data
    return found


def labels_folder(root: str, split: str | None) -> str:
    """Where a dataset's or a run's folder keeps the split's labels."""
    if split is not None and (found := _split_folder(root, split)):
        return found
    if split not in (None, "val"):
        known = [name for name in NAMES if any(map(os.path.isdir, _places(root, name)))]
        if known:
            raise InputError(
                f"{root} has no folder for the split {split!r} (it has: {', '.join(known)}); check --split"
            )
    return labels if os.path.isdir(labels := os.path.join(root, "labels")) else root


def has_split(root: str, split: str) -> bool:
    """Whether `split` could change what is read from this folder."""
    indexes = (os.path.join(root, "data.yaml"), os.path.join(root, "ImageSets", "Main", f"{split}.txt"))
    return any(map(os.path.isfile, indexes)) or _split_folder(root, split) is not None


def pictures(path: str) -> Split:
    """A folder of images, or a text file that lists them."""
    return _images([path], path)


def devkit(root: str, split: str) -> Split:
    annotations = scan(os.path.join(root, "Annotations")).xml
    sets = os.path.join(root, "ImageSets", "Main")
    if not os.path.isdir(sets):
        return Split([(id, file, None) for id, file in annotations.items()], listed=False)
    if not os.path.isfile(listing := os.path.join(sets, f"{split}.txt")):
        known = ", ".join(id for id in scan(sets).text if "_" not in id) or "none"
        raise InputError(
            f"{root} has no list for the split {split!r} (it has: {known}); check --split, or give the "
            "Annotations folder"
        )
    ids = dict.fromkeys(without_extension(line) for line in lists.lines(listing))
    if missing := [id for id in ids if id not in annotations]:
        raise InputError(
            f"{root}: the split {split!r} lists image {missing[0]!r}, which has no XML file; add it"
        )
    return Split([(id, annotations[id], None) for id in sorted(ids)], listed=True)


def _split_folder(root: str, split: str) -> str | None:
    # Every call has the default split, so it does not narrow a folder that is not laid out as a dataset.
    places = [place for name in _spellings(split) for place in _places(root, name)[: 2 + (split != "val")]]
    return next(filter(os.path.isdir, places), None)


def _places(root: str, split: str) -> list[str]:
    return [os.path.join(root, *place) for place in (("labels", split), (split, "labels"), (split,))]


def _spellings(split: str) -> tuple[str, ...]:
    return (split, *_VALIDATION) if split in _VALIDATION else (split,)


def _locate(entry: str, roots: list[str], path: str) -> str:
    entry = entry.replace("\\", "/")
    # Roboflow writes "../valid/images" for a folder that lies beside the file.
    tries = [
        os.path.normpath(os.path.join(root, own))
        for root in roots
        for own in (entry, entry.removeprefix("../"))
    ]
    # A path from another machine still ends in the split's own folders, such as valid/images.
    parts = entry.strip("/").split("/")
    tries += [os.path.normpath(os.path.join(roots[-1], *parts[start:])) for start in range(len(parts) - 1)]
    for attempt in tries:
        if os.path.exists(attempt) or os.path.isdir(_labels(attempt)):
            return attempt
    raise InputError(
        f"{path} names {entry!r}, but {tries[0]} does not exist; correct it, or give the labels folder"
    )


def _labels(folder: str) -> str:
    return beside(folder, "images", "labels") or os.path.abspath(folder)


def _images(places: list[str], source: str) -> Split:
    # By the picture's path without its extension: the label file and the picture.
    images: dict[str, tuple[str | None, str | None]] = {}
    listed, labels_of = True, functools.cache(_labels)
    for place in places:
        if os.path.isfile(place):
            found = [_listed_picture(line, place) for line in lists.lines(place)]
        else:
            found = list(scan(place).pictures.values()) if os.path.isdir(place) else []
        for picture in map(os.path.abspath, found):
            folder, name = os.path.split(without_extension(picture))
            label = os.path.join(labels_of(folder), f"{name}.txt")
            images[os.path.join(folder, name)] = (label if os.path.isfile(label) else None, picture)
        if not found and os.path.isdir(_labels(place)):
            # The pictures are absent, and the labels alone cannot list the background images.
            listed = False
            for id, label in scan(_labels(place)).text.items():
                images[os.path.join(os.path.abspath(place), id)] = (label, None)
    if not any(label for label, _ in images.values()):
        raise InputError(
            f"{source}: no label file was found for {places[0]}; YOLO's belong in {_labels(places[0])}, and "
            "COCO JSON is given by its file's name"
        )
    common = os.path.join(os.path.commonpath(list({os.path.dirname(image) for image in images})), "")
    return Split(
        sorted((image[len(common) :].replace(os.sep, "/"), *files) for image, files in images.items()), listed
    )


def _listed_picture(line: str, listing: str) -> str:
    """A relative path starts at the list's folder or, as darknet has it, at the working directory."""
    line = line.replace("\\", "/")
    near = os.path.join(os.path.dirname(listing), line)
    return line if not line.startswith("./") and not os.path.exists(near) and os.path.exists(line) else near
