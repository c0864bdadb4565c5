"""How other packages' objects meet the other side: which paths name images, and when names join classes."""

from __future__ import annotations

import os
import re

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label
from .folders import PICTURES
from .objects import Objects
from .source import Source

# Ultralytics gives arrays and tensors these paths, numbered from 0 in every call.
_PLACEHOLDER = re.compile(r"image\d+\.jpg")
# These formats have a file for each image, and no order of their own.
_PER_IMAGE = ("folder", "yolo", "voc", "dota", "text")


def name_images(truth: Source, predictions: Source) -> None:
    """Gives entries their paths as "image_id" where those name them. The rest pair up by position."""
    for source, other in (truth, predictions), (predictions, truth):
        objects = source.data
        if not isinstance(objects, Objects) or not objects or "image_id" in objects[0]:
            continue
        if _are_names(objects, source, other):
            for entry, path in zip(objects, objects.paths, strict=True):
                entry["image_id"] = path


def join_by_names(truth: Source, predictions: Source) -> None:
    """Where both sides name their objects' classes, makes the names the predictions' labels.

    Detections name only the classes that they have. A batch may then share no name with the other side, and
    its numbers would join two different classes.
    """
    true, predicted = truth.data, predictions.data
    if not (isinstance(true, Objects) and isinstance(predicted, Objects) and predicted.names):
        return
    has_objects = any("labels" in entry for entry in true)
    if true.lists_names or (has_objects and not true.names):
        return
    for entry in predicted:
        if "labels" in entry:
            labels = np.asarray(entry["labels"]).tolist()
            entry["labels"] = [predicted.names.get(label, label) for label in labels]
    predictions.options = predictions.options._replace(names=())


def _are_names(objects: Objects, source: Source, other: Source) -> bool:
    paths = [path or "" for path in objects.paths]
    is_distinct = len(set(paths)) == len(paths)
    is_picture = list(map(_is_picture, paths))
    # A video's frames share its path. Paths that only look like placeholders are not in a call's order.
    is_one_call = paths == [f"image{index}.jpg" for index in range(len(paths))]
    may_be_names = is_distinct and all(paths) and not is_one_call

    if other.format == "entries":
        ids = other.stated_ids()
        # An evaluator saves its ids whole, so it takes no path for one that only a position pairs up.
        if ids is None and source.options.partial and not any(getattr(other.data, "paths", ())):
            return False
        if not is_distinct or ids is None:
            return is_distinct and all(is_picture)
        if not all(is_picture):
            return may_be_names and set(paths) <= set(ids)
        return len(ids) != len(paths) or not _are_other_numbers(ids, paths)
    # A picture that comes twice among others is then refused.
    if any(is_picture) and (is_distinct or len(set(paths)) > 1):
        return True
    if may_be_names and not source.options.partial:
        return True
    if other.format in _PER_IMAGE and None not in objects.paths:
        raise InputError(
            f"{source.name} has paths such as {paths[0]!r}, which Ultralytics gives to arrays or to every "
            f"frame of a video, and {other.name} knows its images only by name; predict on the files, or "
            "give a mapping from each image's name to its result",
            "images",
            source.name,
        )
    return False


def _is_picture(path: str) -> bool:
    return path.rpartition(".")[2].lower() in PICTURES and not _PLACEHOLDER.fullmatch(path)


def _are_other_numbers(ids: list[Label], paths: list[str]) -> bool:
    """Whether the ids number the images in a way of their own, so that no path names another entry."""
    if not all(isinstance(each, int) for each in ids):
        return False
    stems = (os.path.splitext(re.split(r"[/\\]", path)[-1])[0] for path in paths)
    numbers, known = (_core.class_label(stem, padded=True) for stem in stems), set(ids)
    return all(number == own or number not in known for number, own in zip(numbers, ids, strict=True))
