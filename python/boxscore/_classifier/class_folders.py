"""Finds the split of a dataset that keeps a folder of pictures for each class, and names its classes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._base.arguments import array, path_text
from .._base.errors import BoxscoreWarning, InputError
from .._io import splits
from .._io.files import printable
from .._io.folders import is_picture, names_in
from .labels import composed, listed


class ClassFolder(NamedTuple):
    """The engine reads these fields, and src/classifier/saved/files.rs describes them."""

    folder: str
    name: str
    in_split: bool
    trained: bool


@dataclass(frozen=True)
class Split:
    """`name` is None for class folders that lie in no split."""

    path: str
    name: str | None
    classes: list[ClassFolder]

    def warnings(self) -> Iterator[BoxscoreWarning]:
        loose = sorted(name for name in names_in(self.path) if is_picture(name) and not name.startswith("."))
        if loose := [name for name in loose if os.path.isfile(os.path.join(self.path, name))]:
            message = f"{len(loose):,} picture(s) lie in no class's folder, and are not scored"
            yield BoxscoreWarning("pictures-without-class", f"{message} (first, {printable(loose[0])})")


def existing_folder(value: object, what: str, advice: str) -> str:
    path = path_text(value, what)
    if not os.path.exists(path):
        raise InputError(f"cannot read {path}: there is no such folder; {advice}", "unreadable", path)
    if not os.path.isdir(path):
        raise InputError(f"{path} is not a folder; {advice}", "format", path)
    return path


def open_split(dataset: object, split: object, classes: object) -> Split:
    """`dataset` holds splits, or else class folders. `classes` has the model's names for those folders."""
    root = existing_folder(dataset, "truth", "give a dataset with a folder of pictures for each class")
    if not (split is None or (isinstance(split, str) and split)):
        raise InputError(f"split is {split!r}; give the name of a split, such as test", place="split")
    chosen = _chosen_split(root, split)
    path = os.path.join(root, chosen) if chosen else root
    parent, name = os.path.split(os.path.abspath(path))
    is_split = bool(chosen) or name.lower() in splits.spellings("val") + splits.spellings("test")
    # The model's classes are the folders that it was trained on, though the split may lack some.
    trainings = (os.path.join(parent, folder) for folder in splits.spellings("train") if is_split)
    present, trained = set(_subfolders(path)), set(next(filter(None, map(_subfolders, trainings)), ()))
    folders = sorted(present | trained)
    found = [
        ClassFolder(folder, printable(named), folder in present, folder in trained or not trained)
        for folder, named in zip(folders, _names(folders, classes), strict=True)
    ]
    return Split(path, printable(name) if is_split or splits.parsed(name) else None, found)


def _subfolders(path: str) -> list[str]:
    shown = (name for name in names_in(path) if not name.startswith((".", "__MACOSX")))
    return sorted(name for name in shown if os.path.isdir(os.path.join(path, name)))


def _chosen_split(root: str, split: str | None) -> str | None:
    """The split's folder in `root`. None if `root` holds the classes itself."""

    def holds_classes(folder: str) -> bool:
        path = os.path.join(root, folder)
        inside = _subfolders(path)
        return len(inside) > sum(map(is_picture, names_in(path).difference(inside)))

    # A class may be called train or valid too, but it holds pictures, and lies among other classes.
    folders = _subfolders(root)
    places = [name for name in folders if (splits.parsed(name) or name == split) and holds_classes(name)]
    if split in places:
        return split
    if not (places and (places == folders or splits.are_several(places) or "val" in places)):
        splits.check_named(root, root, split)
        return None
    if chosen := splits.choose(root, places, split or _default_split(places), None):
        return chosen
    raise InputError(
        f"{root} has no split {split or 'val'!r} (it has: {', '.join(places[:8])}); choose with --split "
        "(split=), or give that split's own folder",
        "split",
        root,
    )


def _default_split(places: Sequence[str]) -> str:
    """The first that is there, in the order in which YOLO looks for them."""
    kinds = {kind[0] for place in places if (kind := splits.parsed(place))}
    otherwise = "test" if "test" in kinds and "val" not in kinds else "val"
    return next((name for name in ("val", "validation", "valid") if name in places), otherwise)


def _names(folders: Sequence[str], classes: object) -> list[str]:
    """A list follows the folders as YOLO sorts them or, if they are numbered 0, 1, ..., their numbers."""
    if classes is None:
        return list(folders)
    own = list(map(composed, folders))
    numbers = [int(folder) for folder in own if folder.isascii() and folder.isdigit()]
    numbered = len(numbers) == len(own)
    if isinstance(classes, Mapping) and any(isinstance(key, str) for key in classes):
        named = {composed(str(folder)): str(name) for folder, name in classes.items()}
        return [named.get(folder, folder) for folder in own]
    if not isinstance(classes, Mapping):
        classes = dict(enumerate(array(classes, "classes").reshape(-1).tolist()))
    names = [composed(str(classes[key])) for key in sorted(classes)]
    if set(own) <= set(names):
        return own
    if numbered and set(numbers) <= classes.keys():
        return [str(classes[number]) for number in numbers]
    if numbered and numbers != sorted(numbers):
        raise InputError(
            f"the class folders {listed(own)} sort otherwise as text than as numbers, so classes (--classes) "
            "could follow either order; give a name for each number from 0, or a mapping from folder to name",
            "classes",
            "classes",
        )
    moved = any(name != folder and name in own for folder, name in zip(own, names, strict=False))
    if moved or len(names) != len(own):
        raise InputError(
            f"classes (--classes) has {len(names):,} names, {listed(names)}, for {len(own):,} class folders, "
            f"{listed(own)}; give the model's name for each folder, in that order",
            "classes",
            "classes",
        )
    return names
