"""Evaluation of all images at once, in the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._protocol import Protocol
from . import _images, _traps
from ._sources import Record, Results, ResultsArray, ResultsFile, TruthFile
from .coco import COCO

# For each image, the categories known to be absent, and those not labelled exhaustively.
Federation = Mapping[Any, tuple[list[Any], list[Any]]]

_GEOMETRIES = {"bbox": "box"}


def unchanged(cls: type, *names: str) -> Callable[[object], bool]:
    """A test that an object still has these methods of `cls`: not overridden, nor patched anywhere."""
    originals = {name: getattr(cls, name) for name in names}
    return lambda one: all(
        getattr(getattr(one, name, None), "__func__", None) is method for name, method in originals.items()
    )


_has_own_getters = unchanged(COCO, "getAnnIds", "loadAnns")


@dataclass(frozen=True)
class _Side:
    dataset: _core.Dataset
    # Of results, where the engine's own measure may not be pycocotools'.
    areas: NDArray[np.float64] | None = None
    # The positions of the records whose id is 0.
    zeros: tuple[int, ...] = ()


def match(truth: Any, results: Any, params: Any, federation: Federation | None) -> _core.Ledger | None:
    """None if the engine has no way to express these settings. It may also refuse a record."""
    rules, images, classes = _rules(params), _ids(params.imgIds), _ids(params.catIds)
    if rules is None or not images or not classes:
        return None
    truths, predictions = _truth(truth, params), _predictions(results, params)
    if predictions is None:
        return None
    if truths.zeros:
        _traps.warn(*_traps.ID_ZERO)
    selection: dict[str, object] = {
        "images": images,
        "classes": classes,
        "pooled": not params.useCats,
        "areas": predictions.areas,
        "uncredited": truths.zeros,
        "federated": None if federation is None else [federation[image] for image in images],
    }
    ledger = _core.Ledger.empty(rules, [], False, False)
    _core.coco_match(ledger, truths.dataset, predictions.dataset, selection)
    return ledger


def _rules(params: Any) -> dict[str, object] | None:
    thresholds = sorted(set(map(float, params.iouThrs)))
    ranges = [(float(ends[0]), float(ends[1])) for ends in params.areaRng]
    if not (0 < len(thresholds) <= _core.MAX_THRESHOLDS and 0 < len(ranges) <= _core.MAX_AREA_RANGES):
        return None
    if params.iouType not in _GEOMETRIES:
        return None
    cap = _images.caps(params.maxDets)[-1]
    settings = {"iou_thresholds": thresholds, "area_ranges": ranges, "max_detections": cap}
    return {**Protocol.preset("coco")._rules(), **settings}


def _ids(values: Any) -> list[int | str] | None:
    """None unless they are distinct, and each is a whole number or text."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    ids = [int(value) if isinstance(value, float) and value.is_integer() else value for value in plain]
    return ids if set(map(type, ids)) <= {int, str} and len(set(ids)) == len(ids) else None


def _waiting(coco: Any) -> TruthFile | Results | None:
    """The source of records that nobody has read, edited or replaced."""
    if _has_own_getters(coco) and vars(coco).keys().isdisjoint(("dataset", "anns", "imgToAnns")):
        source: TruthFile | Results | None = coco._source
        return source
    return None


def _truth(coco: Any, params: Any) -> _Side:
    if isinstance(source := _waiting(coco), TruthFile):
        outline = _core.CocoOutline(source.boxes)
        # The reader leaves out the annotations of unlisted categories, which catIds may still ask for.
        lost = "unlisted-class" in outline.warnings and not set(params.catIds) <= set(outline.classes or ())
        if not lost and "duplicate-annotation-ids" not in outline.warnings:
            return _Side(source.boxes, zeros=() if outline.zero_id is None else (outline.zero_id,))
    records = _images.selected(coco, params)
    zeros = tuple(position for position, record in enumerate(records) if record["id"] == 0)
    return _Side(_dataset("the selected annotations", "truth", records), zeros=zeros)


def _predictions(coco: Any, params: Any) -> _Side | None:
    source = _waiting(coco)
    if isinstance(source, ResultsFile):
        return _Side(source.boxes)
    if isinstance(source, ResultsArray):
        return _Side(source.boxes, source.areas)
    if isinstance(source, Results):
        records = source.records()
    else:
        records = _images.selected(coco, params)
        if any(float(record["id"]) <= 0 for record in records):
            return None
    dataset = _dataset("the selected results", "prediction", records)
    return _Side(dataset, np.fromiter(map(_images.area, records), np.float64, len(records)))


def _dataset(name: str, side: str, records: list[Record]) -> _core.Dataset:
    return _core.from_coco(name, (side, "xywh", False), {"annotations": records})
