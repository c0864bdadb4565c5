"""Finds one split of a VOC dataset, which keeps all of its XML in one folder and a list for each split."""

from __future__ import annotations

import os
import re

from .._base.errors import InputError
from . import splits
from .files import lines
from .folders import Found, holds_rows, scan, subfolder, without_extension


def is_annotations(folder: str) -> bool:
    return os.path.basename(os.path.abspath(folder)).lower() == "annotations"


def split_lists(annotations: str) -> dict[str, str]:
    """The lists of images that go with an Annotations folder, by name."""
    home = os.path.dirname(os.path.abspath(annotations))
    if sets := subfolder(home, "ImageSets"):
        for place in filter(None, (subfolder(sets, "Main"), sets)):
            if found := scan(place, deep=False).text:
                return found
    beside = scan(home, deep=False).text
    return {id: path for id, path in beside.items() if splits.parsed(id) and not holds_rows(path)}


def split(source: str, annotations: str, listings: dict[str, str], name: str) -> Found:
    listing = next(filter(None, map(listings.get, splits.spellings(name))), None)
    if listing is None:
        # The devkit also has a list for each class and split, such as cat_val.
        known = ", ".join([id for id in listings if "_" not in id] or list(listings)[:8])
        raise InputError(
            f"{source} has no list for the split {name!r} (it has: {known}); choose with --split (split=)",
            "split",
            source,
        )
    files = scan(annotations).xml
    ids = {_image(line, files) for line in lines(listing)}
    if missing := ids - files.keys():
        raise InputError(
            f"{source}: the split {name!r} lists image {min(missing)!r}, which has no XML file; add it",
            "images",
            source,
        )
    return Found([(id, files[id], None) for id in sorted(ids)], True, format="voc")


def _image(line: str, files: dict[str, str]) -> str:
    """A line is an image's name or its picture's path, which the path of its XML file may follow."""
    if (id := without_extension(line)) in files:
        return id
    name = without_extension(re.split(r"[/\\]", line.removesuffix(".xml"))[-1])
    return name if name in files else id
