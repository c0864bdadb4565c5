"""Ultralytics' `Results`, and supervision's `Detections` and `KeyPoints`, as a mapping per image.

They are known by their attributes, so neither package is imported. No picture is kept.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, ValuesView
from functools import partial
from typing import Any

import numpy as np

from .._base.arguments import array, floats
from .._base.errors import InputError
from .._base.labels import Label, as_id
from .._protocol import DEFAULT_GEOMETRY
from .options import ReadOptions
from .shape_columns import Prepared, letterboxed_column, mask_column

Entry = dict[str, Any]

# Restoring a mask takes memory for each of its image's rows and columns.
_MAX_SIDE = 1_000_000


class Objects(list[Entry]):
    """A mapping for each image, with what else the objects say."""

    def __init__(self) -> None:
        super().__init__()
        # Each image's width and height, and its path, where it has them.
        self.sizes: list[tuple[float, float] | None] = []
        self.paths: list[str | None] = []
        self.names: dict[Label, str] = {}
        # Whether `names` is a model's whole list, and not only the classes that these images have.
        self.lists_names = False


def is_object(value: object) -> bool:
    return _is_results(value) or _is_supervision(value)


def holds_objects(value: Any) -> bool:
    """Whether it is such an object or a stream, or else its first item that is not empty is one."""
    if not isinstance(value, list | tuple | Mapping | ValuesView):
        # An open file is an iterator too.
        return is_object(value) or (isinstance(value, Iterator) and not hasattr(value, "read"))
    for item in value.values() if isinstance(value, Mapping) else value:
        if not isinstance(item, dict | list | tuple):
            return is_object(item)
        if item:
            return not isinstance(item, dict) and is_object(item[0])
    return False


def converted(name: str, value: Any, options: ReadOptions) -> tuple[Objects, ReadOptions]:
    """`value` is one object, an iterable of them, or a mapping from image to object."""
    reader = _Reader(name, options, is_stream=isinstance(value, Iterator))
    if is_object(value):
        reader.add(value, name)
    elif isinstance(value, Mapping):
        for image, item in value.items():
            place = f"{name}[{image!r}]"
            reader.add(item, place)["image_id"] = as_id(
                os.fspath(image) if isinstance(image, os.PathLike) else image, place
            )
    else:
        for index, item in enumerate(value):
            reader.add(item, f"{name}[{index}]")
    if not (objects := reader.objects):
        raise InputError(
            f"{name} is a stream that is empty or was already read; make it again, or keep it as a list",
            place=name,
        )
    return objects, options._replace(default_box_format="xyxy", names=list(objects.names.items()))


def _is_results(value: object) -> bool:
    return hasattr(value, "orig_shape") and hasattr(value, "names") and hasattr(value, "boxes")


def _is_supervision(value: object) -> bool:
    # A dataframe has an attribute for each of its columns.
    is_shaped = hasattr(value, "xyxy") or hasattr(value, "xy")
    return is_shaped and hasattr(value, "class_id") and isinstance(getattr(value, "data", None), Mapping)


class _Reader:
    def __init__(self, name: str, options: ReadOptions, is_stream: bool) -> None:
        self.name, self.options, self.is_stream = name, options, is_stream
        self.objects = Objects()
        self._listed: object = None

    def add(self, item: Any, place: str) -> Entry:
        # A model returns a list even for one image.
        if isinstance(item, list | tuple) and len(item) == 1:
            item = item[0]
        size = path = None
        try:
            if _is_results(item):
                height, width = _height_and_width(item.orig_shape, f"{place}.orig_shape")
                size, path = (width, height), str(getattr(item, "path", None) or "")
                entry = self._results(item, place, (height, width))
            elif _is_supervision(item):
                entry = self._supervision(item, place)
            elif isinstance(item, Mapping) and not item:
                entry = {}
            else:
                raise InputError(
                    f"{place} is a {type(item).__name__}; give one Results or Detections for each image, or "
                    "else a list of mappings"
                )
        except InputError as error:
            error.place = self.name
            raise
        self.objects.append(entry)
        self.objects.sizes.append(size)
        self.objects.paths.append(path)
        return entry

    def _results(self, item: Any, place: str, size: tuple[float, float]) -> Entry:
        if item.names is not self._listed and item.names is not None:
            from . import lists

            self._name(lists.names(item.names, f"{place}.names"), place)
            self._listed, self.objects.lists_names = item.names, True
        is_rotated = getattr(item, "obb", None) is not None
        if (found := item.obb if is_rotated else item.boxes) is None:
            _check_no_other_task(item, place)
            return {}
        # A row is a box, a tracker's id if there is one, a score and a class.
        rows, width = array(found.data, place), 5 if is_rotated else 4
        if not rows.size:
            return {}
        if rows.ndim != 2 or rows.shape[1] - width not in (2, 3):
            raise InputError(f"{place} has boxes of shape {rows.shape}; give rows as Ultralytics makes them")
        entry: Entry = {"labels": rows[:, -1].copy(), "scores": rows[:, -2].copy()}
        if is_rotated:
            # Its own corners are rounded to the tensor's type.
            turned = floats(rows[:, :width], place)
            return entry | {"corners": Prepared(len(turned), lambda: turned)}
        entry["boxes"] = rows[:, :width].copy()
        if getattr(item, "keypoints", None) is not None:
            entry["keypoints"] = array(item.keypoints.data, f"{place}.keypoints")
        if getattr(item, "masks", None) is not None:
            masks = item.masks.data
            self._add_masks(entry, len(masks), partial(letterboxed_column, masks, size, f"{place}.masks"))
        return entry

    def _supervision(self, item: Any, place: str) -> Entry:
        data, has_boxes = item.data, hasattr(item, "xyxy")
        if not len(item.xyxy if has_boxes else item.xy):
            return {}
        entry = {"labels": self._labels(item.class_id, data.get("class_name"), place)}
        if self.options.side == "truth":
            entry |= {key: data[key] for key in ("iscrowd", "area") if key in data}
        else:
            key = "confidence" if has_boxes else "detection_confidence"
            if (scores := getattr(item, key, None)) is None:
                raise InputError(
                    f"{place} has no {key}; give each prediction one or, if this is the truth, swap the "
                    "arguments"
                )
            entry["scores"] = scores
        if not has_boxes:
            entry["keypoints"] = _points(item, place)
            return entry | ({"boxes": data["xyxy"]} if "xyxy" in data and "scores" not in entry else {})
        entry["boxes"] = item.xyxy
        if "xyxyxyxy" in data:
            entry["corners"] = data["xyxyxyxy"]
        if getattr(item, "mask", None) is not None:
            self._add_masks(entry, len(item.mask), partial(_supervision_masks, item.mask, f"{place}.mask"))
        return entry

    def _labels(self, labels: Any, names: Any, place: str) -> Any:
        if labels is None and names is None:
            raise InputError(
                f"{place} has no class_id; give each object one, or 0 if there is a single class"
            )
        if labels is None or names is None:
            return names if labels is None else labels
        what = f"{place}.class_id"
        pairs = zip(array(labels, what).tolist(), array(names, what).tolist(), strict=False)
        self._name([(as_id(label, what), str(name)) for label, name in dict.fromkeys(pairs)], place)
        return labels

    def _name(self, names: Iterable[tuple[Label, str]], place: str) -> None:
        for label, name in names:
            if (earlier := self.objects.names.setdefault(label, name)) != name:
                raise InputError(
                    f"{place} calls class {label!r} {name!r}, and it was {earlier!r} before; give each class "
                    "one number throughout",
                    "classes",
                )

    def _add_masks(self, entry: Entry, count: int, encode: partial[Any]) -> None:
        """A list's masks are encoded only if they are scored. A stream's are encoded now, to free them."""
        options = self.options
        if not self.is_stream:
            entry["masks"] = Prepared(count, partial(encode, options.threads))
        elif options.geometry != DEFAULT_GEOMETRY or options.infer_geometry:
            entry["masks"] = Prepared(count, encode(options.threads).copy)


def _height_and_width(shape: object, what: str) -> list[float]:
    sides: list[float] = floats(shape, what).reshape(-1)[:2].tolist()
    if len(sides) < 2 or not all(0 <= side <= _MAX_SIDE for side in sides):
        raise InputError(f"{what} is {sides}; give the image's height and width, each up to {_MAX_SIDE:,}")
    return sides


def _check_no_other_task(item: Any, place: str) -> None:
    if getattr(item, "probs", None) is not None:
        raise InputError(f"{place} is a classifier's result, which has no boxes; use evaluate_classifier")
    for key in ("masks", "keypoints", "semantic_mask", "depth"):
        if getattr(item, key, None) is not None:
            raise InputError(f"{place} has {key} and no boxes, so no object has a class or a score; add them")


def _supervision_masks(masks: Any, what: str, threads: int | None) -> Any:
    if not hasattr(masks, "to_dense"):
        return mask_column(masks, what, threads)
    # Compact masks are made dense one at a time.
    return [rle for mask in masks for rle in mask_column(mask[None], what, threads)]


def _points(item: Any, place: str) -> Any:
    """Without flags, supervision marks a missing point by putting it at the origin."""
    points = floats(item.xy, f"{place}.xy")[..., :2]
    flags = (getattr(item, "visible", None), item.data.get("keypoint_visibility"), points.any(axis=-1))
    return np.dstack([points, next(each for each in flags if each is not None)])
