"""Recognises what was passed as truth or as predictions."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._base.boxes import believed_format
from .._base.errors import InputError
from .._base.labels import Label, as_id, id_list
from . import Predictions, Reader, Source, Truth
from .arrays import KEYS, Arrays, formatless
from .federation import federated
from .frames import is_dask_frame, is_frame
from .tables import Table
from .yolo import keypoint_shape

_COCO_LISTS = ("annotations", "predictions", "results", "detections")


@dataclass(frozen=True)
class Inputs:
    box_format: str | None
    drop_invalid: bool
    threads: int | None
    geometry: str = "box"
    partial: bool = False

    def datasets(self, truth: Any, predictions: Any, image_ids: Any) -> tuple[_core.Dataset, _core.Dataset]:
        if image_ids is None and (plain := self._plain_batch(truth, predictions)):
            return plain
        _check_order(truth, predictions)
        predictions = self._posed(truth, predictions)
        ids = None if image_ids is None else id_list(image_ids, "image_ids")
        if ids is not None and not (_is_per_image(truth) or is_frame(truth) or _is_flat(truth)):
            raise InputError("image_ids is for arrays; this truth names its own images, so leave it out")
        truth_ids = prediction_ids = ids
        if ids is not None:
            _check_ids(truth, ids, "truth")
            _check_ids(predictions, ids, "predictions")
        else:
            truth_ids, prediction_ids = _own_ids(truth, "truth"), _own_ids(predictions, "predictions")
            # Two lists pair up by position, so either one's ids serve both.
            if _is_per_image(truth) and _is_per_image(predictions) and len(truth) == len(predictions):
                truth_ids, prediction_ids = truth_ids or prediction_ids, prediction_ids or truth_ids
            elif truth_ids and _is_per_image(predictions):
                prediction_ids = prediction_ids or truth_ids
        return self._dataset(truth, "truth", truth_ids), self._dataset(
            predictions, "prediction", prediction_ids
        )

    def streamed(self, truth: Any, predictions: Any) -> tuple[_core.Dataset, Source] | None:
        """The truth, and where to read the predictions a part at a time, if they are large and allow that."""
        _check_order(truth, predictions)
        if _is_per_image(truth) or (isinstance(predictions, Predictions) and predictions._datasets):
            return None
        source = self._source(self._posed(truth, predictions), "prediction")
        return (self._dataset(truth, "truth", None), source) if source and source.parts() > 1 else None

    def table_sources(self, truth: Any, predictions: Any) -> list[Source]:
        _check_order(truth, predictions)
        sources = []
        for data, side in ((truth, "truth"), (predictions, "prediction")):
            source = replace(self, partial=False)._source(data, side)
            if not source or not (isinstance(source.given, Table) or is_dask_frame(source.given)):
                raise InputError(
                    f"the {side} side is neither Parquet nor a dataframe, which a cluster needs; convert it, "
                    "or score it on one machine"
                )
            sources.append(source)
        return sources

    def _plain_batch(self, truth: Any, predictions: Any) -> tuple[_core.Dataset, _core.Dataset] | None:
        """A training loop's batch is so small that telling it from every other input would slow it down."""
        if not (type(truth) is type(predictions) is list and truth and predictions and self.box_format):
            return None
        if self.geometry != "box" or not (_is_plain(truth[0]) and _is_plain(predictions[0])):
            return None
        checks = self.box_format, self.drop_invalid
        true = _core.from_entries("truth", ("truth", *checks), truth, None, formatless)
        found = true and _core.from_entries(
            "predictions", ("prediction", *checks), predictions, None, formatless
        )
        return (true, found) if true and found else None

    def _posed(self, truth: Any, predictions: Any) -> Any:
        """Predictions for a pose dataset have keypoints after each box, as its labels do."""
        if not (shape := keypoint_shape(truth._source.given if isinstance(truth, Truth) else truth)):
            return predictions
        source = self._source(predictions, "prediction")
        if source is None or source.reader.pose or not isinstance(source.given, str | os.PathLike):
            return predictions
        return Predictions(replace(source, reader=replace(source.reader, pose=shape)), now=False)

    def _source(self, data: Any, side: str) -> Source | None:
        if isinstance(data, Truth | Predictions):
            return data._source
        if not isinstance(data, str | os.PathLike) and not (self.geometry == "box" and is_frame(data)):
            return None
        reader = Reader(
            side=side,
            drop_invalid=self.drop_invalid,
            threads=self.threads,
            geometry=self.geometry,
            fallback_format=self.box_format,
            partial=self.partial and is_frame(data),
        )
        return Source.of(reader, data)

    def _dataset(self, data: Any, side: str, ids: list[Label] | None) -> _core.Dataset:
        source = "truth" if side == "truth" else "predictions"
        if isinstance(data, Truth | Predictions):
            return data._with(self.geometry)
        if readable := self._source(data, side):
            return readable.read(listed=ids if side == "truth" else None)
        empty = isinstance(data, list | tuple) and not data
        if _is_coco(data) or (empty and side == "prediction"):
            return _core.from_coco(source, (side, "xywh", self.drop_invalid, self.geometry), data)
        if is_frame(data) and not _is_flat(data):
            raise InputError(
                f"{source} has no column {KEYS[self.geometry]!r}, which the geometry {self.geometry} needs; "
                "give COCO JSON or arrays"
            )
        if not _is_per_image(data) and not _is_flat(data):
            keys = f" with keys {', '.join(map(repr, list(data)[:8]))}" if isinstance(data, Mapping) else ""
            raise InputError(
                f"{source} is a {type(data).__name__}{keys}; give a path, a dataframe, COCO data, a "
                "list with a mapping per image, or a mapping of the columns image_ids, boxes, labels and "
                "(for predictions) scores"
            )
        box_format = believed_format(data if _is_per_image(data) else [data], self.box_format, source)
        arrays = Arrays(source, side, box_format, self.geometry, self.drop_invalid, self.threads)
        if _is_per_image(data):
            dataset = arrays.per_image(data, ids)
            return federated(dataset, data) if side == "truth" else dataset
        columns = data if isinstance(data, Mapping) else {name: data[name] for name in data.columns}
        return arrays.flat(columns, ids if side == "truth" else None)


def _check_order(truth: Any, predictions: Any) -> None:
    if isinstance(truth, Predictions) or isinstance(predictions, Truth):
        raise InputError("the arguments are swapped: truth comes first, then predictions")


def _is_plain(entry: Any) -> bool:
    return type(entry) is dict and "image_id" not in entry and "neg_category_ids" not in entry


def _is_coco(data: Any) -> bool:
    if isinstance(data, list | tuple):
        first = data[0] if data else None
        return (
            isinstance(first, Mapping)
            and "boxes" not in first
            and ("bbox" in first or "category_id" in first)
        )
    return isinstance(data, dict) and any(key in data for key in _COCO_LISTS)


def _is_per_image(data: Any) -> bool:
    return isinstance(data, list | tuple) and not _is_coco(data)


def _is_flat(data: Any) -> bool:
    """A mapping of columns, or a dataframe."""
    names = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    return any(key in names for key in KEYS.values())


def _own_ids(data: Any, source: str) -> list[Label] | None:
    """The "image_id" of each entry, as torchvision's targets have it."""
    if not _is_per_image(data) or not data:
        return None
    if not all(isinstance(entry, Mapping) and "image_id" in entry for entry in data):
        return None
    return [as_id(entry["image_id"], f"{source}[{index}]['image_id']") for index, entry in enumerate(data)]


def _check_ids(data: Any, ids: list[Label], source: str) -> None:
    for index, (entry, given) in enumerate(zip(data if _is_per_image(data) else (), ids, strict=False)):
        if isinstance(entry, Mapping) and entry.get("image_id") is not None:
            own = as_id(entry["image_id"], f"{source}[{index}]['image_id']")
            if str(own) != str(given):
                raise InputError(
                    f"{source}[{index}] has the image_id {own!r}, but image_ids gives it {given!r}; make "
                    "them agree, or leave one of them out"
                )
