"""Finds the pictures and labels of a YOLO dataset as Ultralytics does: from data.yaml, a folder or a list."""

from __future__ import annotations

import functools
import os
import posixpath
from collections.abc import Iterator
from typing import Any

from .._base.errors import InputError
from . import lists, other_tools, pose, splits
from .files import MAX_NAMES_BYTES, extension, is_count, is_given, is_yaml, lines, load
from .folders import (
    Found,
    beside,
    folded,
    holds_rows,
    image_name,
    is_picture,
    names_in,
    scan,
    without_extension,
)


def is_without_keypoints(truth: str) -> bool:
    """Whether this path is or holds a data.yaml that has no kpt_shape, which a glance at its text shows."""
    path = config_in(truth) or truth
    return is_yaml(path) and not any("kpt_shape" in line for line in lines(path, MAX_NAMES_BYTES))


def config_in(folder: str) -> str | None:
    names = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in names)), None)


def data_yaml(path: str, split: str) -> Found:
    """Only the entries for the split, the path, classes and keypoints are read; "download" is never run."""
    data = load(path)
    data = data if isinstance(data, dict) else {}
    entry = next((data[key] for key in splits.spellings(split) if is_given(data.get(key))), None)
    entries: list[Any] = entry if isinstance(entry, list) else [entry]
    if not entries or not all(isinstance(item, str) for item in entries):
        known = ", ".join(key for key in data if splits.parsed(key) and is_given(data[key])) or "none"
        raise InputError(
            f"{path} has no folder or list for the split {split!r} (it has: {known}); check --split",
            "split",
            path,
        )
    base = data["path"] if isinstance(data.get("path"), str) and is_given(data["path"]) else ""
    if any("\0" in item for item in (base, *entries)):
        raise InputError(f"{path} has a path with a null character; correct it", "format", path)

    search = _Search(path)
    found = search.images([search.locate(os.path.expanduser(base), item) for item in entries])
    found.names = lists.yaml_names(data, path) if data.get("names") else []
    pose.describe(found, data, path)
    if found.names and {label for label, _ in found.names} == set(range(len(found.names))):
        found.classes = len(found.names)
    elif not found.names and is_count(data.get("nc")):
        found.classes = int(data["nc"])
    return found


def pictures(path: str) -> Found:
    """A folder of images, or a text file that lists them."""
    return _Search(path).images([path])


class _Search:
    """`source` is the data.yaml, list or folder that the user gave."""

    def __init__(self, source: str) -> None:
        self.source, self.home = source, os.path.dirname(os.path.abspath(source))
        self.found = Found([], listed=True)
        self.listing, self.labels = functools.cache(names_in), functools.cache(self._labels)

    def locate(self, base: str, entry: str) -> str:
        """Where an entry of data.yaml is. `base` is the file's "path"."""
        base, entry = base.replace("\\", "/"), entry.replace("\\", "/")

        def below(*root: str) -> str | None:
            # Roboflow writes "../valid/images" for a folder that lies beside the file.
            places = (os.path.join(*root, path) for path in (entry, entry.removeprefix("../")))
            return next(filter(self._exists, map(self._respelled, places)), None)

        near, working = below(self.home, base), below(base) if base else None
        if near and working:
            self._check_same(near, working, f"its path {base!r}")
        # Ultralytics keeps the datasets that it downloads in a folder of this name.
        downloaded = [below(root, "datasets", base) for root in (self.home, "") if base]
        for candidate in (near, working, *downloaded):
            if candidate:
                return candidate
        stated = posixpath.join(base, entry)
        for dropped, tail in [(base, entry.removeprefix("../")), *_tails(stated)]:
            # One folder's name, such as "images", is too little to go by.
            telling = "/" in tail or entry.endswith((".txt", ".txt.gz")) or dropped == base
            if (telling or self._is_home(dropped)) and self._exists(place := os.path.join(self.home, tail)):
                self._moved(dropped, tail, 1)
                return place
        raise InputError(
            f"{self.source} names {entry!r}, but {os.path.normpath(os.path.join(self.home, stated))} does "
            "not exist; correct it, or give the labels folder",
            "unreadable",
            self.source,
        )

    def images(self, places: list[str]) -> Found:
        # By the picture's path without its extension: the label file and the picture.
        images: dict[str, tuple[str | None, str | None]] = {}
        nearby: list[str] = []
        for place in places:
            if os.path.isfile(place):
                folders = self._listed(place)
            else:
                place, folders, labels = self._folder(place, nearby)
                if not folders:
                    # The pictures are absent, and the labels alone cannot list the background images.
                    self.found.listed = False
                    images |= {os.path.join(place, id): (label, None) for id, label in labels.items()}
            for folder, names in folders.items():
                start = os.path.join(folder, "")
                for name, label in zip(names, self._paired(folder, names), strict=True):
                    image, picture = start + name.rpartition(".")[0], start + name
                    if (namesake := images.setdefault(image, (label, picture))[1]) not in (picture, None):
                        raise InputError(
                            f"{namesake} and {picture} share one name, so YOLO gives them one label file "
                            "and one file of predictions; rename or remove one",
                            "images",
                            self.source,
                        )
                    if label is None and f"{name.rpartition('.')[0]}.txt" in self.listing(folder):
                        nearby.append(f"{image}.txt")
        if not (read := {label for label, _ in images.values() if label}):
            self._refuse_unlabelled(places[0])
        self.found.unread(
            [path for path in dict.fromkeys(nearby) if path not in read and holds_rows(path)],
            self.home,
            'YOLO reads those at the real path of a picture, with the last "images" replaced by "labels"',
        )
        parents = {image.rpartition(os.sep)[0] + os.sep for image in images}
        common = os.path.join(os.path.commonpath(list(parents)), "")
        files = ((image[len(common) :].replace(os.sep, "/"), *files) for image, files in images.items())
        self.found.files = sorted(files)
        return self.found

    def _folder(self, place: str, nearby: list[str]) -> tuple[str, dict[str, list[str]], dict[str, str]]:
        """The pictures' place, their names by folder, and the label files by id. It extends `nearby`."""

        def labels(folder: str) -> dict[str, str]:
            return scan(home).text if os.path.isdir(home := self.labels(folder)) else {}

        # Ultralytics takes the labels beside a link's target. Those beside the link serve if it has none.
        link, place = os.path.abspath(place), os.path.realpath(place)
        found = labels(place)
        if os.path.realpath(self.labels(link)) != os.path.realpath(self.labels(place)):
            if any(map(holds_rows, found.values())):
                nearby += labels(link).values()
            else:
                place, found = link, labels(link)
        nearby += found.values()
        folders: dict[str, list[str]] = {}
        if os.path.isdir(place):
            inside = scan(place)
            for picture in (*inside.pictures.values(), *inside.namesakes):
                folder, _, name = picture.rpartition(os.sep)
                folders.setdefault(folder, []).append(name)
        return place, folders, found

    def _listed(self, listing: str) -> dict[str, list[str]]:
        """The names of a list's pictures, by the folder in which they are found."""
        stated: dict[str, list[str]] = {}
        for line in lines(listing):
            if not line.startswith("#") or is_picture(line):
                folder, name = posixpath.split(line.strip('"').replace("\\", "/"))
                stated.setdefault(folder, []).append(name if is_picture(name) else f"{name}.")
        folders: dict[str, list[str]] = {}
        for folder, names in stated.items():
            if (place := self._listed_folder(listing, folder, names)) is None:
                message = (
                    f"picture(s) that {os.path.basename(listing)} lists are left out, since no folder holds"
                )
                self.found.warn("missing-images", len(names), f"{message} them (first, {names[0]!r})")
                continue
            held = self.listing(place)
            if not held.issuperset(names):
                alike = {folded(file): file for file in held}
                names = [name if name in held else alike.get(folded(name), name) for name in names]
            folders.setdefault(os.path.abspath(place), []).extend(names)
        return folders

    def _listed_folder(self, listing: str, folder: str, names: list[str]) -> str | None:
        """A relative path starts at the list's folder or, as darknet and YOLO have it, at the working one."""
        wanted = {folded(image_name(name)) for name in names}

        def holds(place: str) -> bool:
            held = (file for home in (place, self.labels(place)) for file in self.listing(home))
            return any(folded(image_name(file)) in wanted for file in held)

        list_folders = (os.path.dirname(resolve(listing)) for resolve in (os.path.realpath, os.path.abspath))
        roots = list(dict.fromkeys([*list_folders, self.home]))
        near = [self._respelled(os.path.normpath(os.path.join(root, folder))) for root in roots]
        working = [] if folder == "." or folder.startswith("./") else [os.path.abspath(folder)]
        if held := list(filter(holds, near[:1] + working)) or list(filter(holds, near[1:]))[:1]:
            self._check_same(held[0], held[-1], f"the listed folder {folder!r}")
            return held[0]
        for dropped, tail in [*_tails(folder), (folder, ".")]:
            if place := next(
                filter(holds, (os.path.normpath(os.path.join(root, tail)) for root in roots)), None
            ):
                # CVAT's and darknet's lists start at a folder called data, which is the export itself.
                if dropped != "data":
                    self._moved(dropped, os.path.relpath(place, self.home), len(names))
                return place
        # These may be background images, whose pictures were not copied along with the labels.
        return next(filter(self._exists, near + working), None)

    def _paired(self, folder: str, names: list[str]) -> list[str | None]:
        """Each picture's label file. Its name may differ in ways that Windows or macOS would not see."""
        start, held = os.path.join(self.labels(folder), ""), self.listing(self.labels(folder))
        found = [file if (file := f"{name.rpartition('.')[0]}.txt") in held else None for name in names]
        if None in found:
            taken = {f"{without_extension(file)}.txt" for file in self.listing(folder) if is_picture(file)}
            free = (file for file in sorted(held.difference(taken, found)) if extension(file) == ".txt")
            alike = {folded(image_name(file)): file for file in free}
            found = [
                file or alike.pop(folded(image_name(name)), None)
                for file, name in zip(found, names, strict=True)
            ]
        return [file and start + file for file in found]

    def _labels(self, folder: str) -> str:
        usual = self._respelled(beside(folder, "images", "labels") or os.path.abspath(folder))
        # Exports for rotated boxes keep DOTA's labels instead.
        dota = None if os.path.isdir(usual) else beside(folder, "images", "labelTxt")
        return dota if dota and os.path.isdir(dota) else usual

    def _respelled(self, folder: str) -> str:
        """The folder as the disk spells it, where that differs only in letter case or Unicode form."""
        parent, name = os.path.split(folder)
        if not name or os.path.exists(folder) or folder.count(os.sep) > 100:
            return folder
        parent = self._respelled(parent)
        return os.path.join(
            parent,
            min((entry for entry in self.listing(parent) if folded(entry) == folded(name)), default=name),
        )

    def _exists(self, place: str) -> bool:
        return os.path.exists(place) or (
            beside(place, "images", "labels") is not None and os.path.isdir(self.labels(place))
        )

    def _is_home(self, stated: str) -> bool:
        return posixpath.basename(stated.rstrip("/")) == os.path.basename(self.home)

    def _moved(self, dropped: str, tail: str, count: int) -> None:
        """A dataset that kept its folder's name has only moved. Any other may be another dataset."""
        if not self._is_home(dropped):
            message = (
                f"path(s) that {self.source} names do not exist, so {tail} in its own folder is read "
                "instead; correct them, if that is another dataset"
            )
            self.found.warn("stale-path", count, message)

    def _check_same(self, near: str, working: str, what: str) -> None:
        if os.path.realpath(near) != os.path.realpath(working):
            raise InputError(
                f"{self.source}: {what} leads to {os.path.normpath(near)} and, from the working directory, "
                f"where YOLO looks, to {os.path.abspath(working)}; make it absolute, or run elsewhere",
                "format",
                self.source,
            )

    def _refuse_unlabelled(self, place: str) -> None:
        if os.path.isfile(place):
            raise InputError(
                f"{self.source}: no label file was found for the pictures that {place} lists; correct its "
                'paths, and keep the labels at the same paths with "labels" for "images"',
                "unreadable",
                self.source,
            )
        for folder in filter(os.path.isdir, (place, self.labels(place))):
            other_tools.check(scan(folder).samples())
        raise InputError(
            f"{self.source}: no label file was found for {place}; YOLO's belong in {self.labels(place)}, and "
            "COCO JSON is given by its file's name",
            "unreadable",
            self.source,
        )


def _tails(path: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a path in two, the longest end first. One from another machine still ends as it did."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")][-32:]
    return (("/".join(parts[:cut]), "/".join(parts[cut:])) for cut in range(len(parts)))
