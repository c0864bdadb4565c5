"""The engine's datasets for the records of a COCO object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError
from ..._io.options import ReadOptions, Side
from . import _images
from ._entries import FileIds
from ._lists import ResultsList, plain_ids
from ._sources import Record, Results, ResultsArray, ResultsFile, TruthFile
from .coco import COCO

Waiting = TruthFile | Results | None


def unchanged(cls: type, *names: str) -> Callable[[object], bool]:
    """A test that an object still has these methods of `cls`: not overridden, nor patched anywhere."""
    originals = {name: getattr(cls, name) for name in names}
    return lambda one: all(
        getattr(getattr(one, name, None), "__func__", None) is method for name, method in originals.items()
    )


_has_original_getters = unchanged(COCO, "getAnnIds", "loadAnns")


@dataclass(frozen=True)
class EngineInput:
    dataset: _core.Dataset
    # The results' areas, where the engine might measure them otherwise than pycocotools does.
    areas: NDArray[np.float64] | None = None
    # The positions of the records whose id is 0.
    zeros: tuple[int, ...] = ()
    # The records' ids, by position. None if they are numbered from 1.
    ids: Any = None


def waiting(coco: Any) -> Waiting:
    """The source of records that nobody has read, edited or replaced."""
    if _has_original_getters(coco) and vars(coco).keys().isdisjoint(("dataset", "anns", "imgToAnns")):
        source: Waiting = coco._source
        return source
    return None


def truth(coco: Any, source: Waiting, params: Any, geometry: str) -> EngineInput:
    zeros: tuple[int, ...]
    if isinstance(source, TruthFile):
        outline = source.outline
        # The reader leaves out the annotations of unlisted categories, which catIds may still ask for.
        lost = "unlisted-class" in outline.warnings and not set(params.catIds) <= set(outline.classes or ())
        if (
            not lost
            and "duplicate-annotation-ids" not in outline.warnings
            and (dataset := source.dataset(geometry))
        ):
            zeros = () if outline.zero_id is None else (outline.zero_id,)
            return EngineInput(dataset, zeros=zeros, ids=FileIds(source.file))
    records, ids, are_positive = _selected(coco, params)
    zeros = () if are_positive else tuple(position for position, number in enumerate(ids) if number == 0)
    return EngineInput(_dataset("annotation", "truth", records, geometry), zeros=zeros, ids=ids)


def predictions(coco: Any, source: Waiting, params: Any, geometry: str) -> EngineInput | None:
    if isinstance(source, ResultsFile) and (dataset := source.dataset(geometry)):
        return EngineInput(dataset)
    if isinstance(source, ResultsArray) and geometry == "box":
        return EngineInput(source.boxes, source.areas)
    if isinstance(source, ResultsList) and (found := source.read(params.imgIds, geometry)):
        return EngineInput(found[0]["dataset"], found[0]["areas"], ids=found[1])
    records, ids, are_positive = _selected(coco, params)
    if not are_positive and any(isinstance(number, str) or number <= 0 for number in ids):
        return None
    dataset = _dataset("result", "prediction", records, geometry)
    try:
        areas = np.fromiter(map(itemgetter("area"), records), np.float64, len(records))
    except KeyError:
        areas = np.fromiter(map(_images.area, records), np.float64, len(records))
    return EngineInput(dataset, areas, ids=ids)


def _selected(coco: Any, params: Any) -> tuple[list[Record], list[Any], bool]:
    """The records that the getters give, their ids, and whether those are known to be integers from 1."""
    # Fewer ids than records call for a warning.
    if _has_original_getters(coco) and len(coco.anns) >= len(coco.dataset.get("annotations", ())):
        labels = set(plain_ids(params.catIds)) if params.useCats else None
        return _core.select_records(coco.imgToAnns, coco.anns, plain_ids(params.imgIds), labels)
    records = _images.selected(coco, params)
    return records, [record["id"] for record in records], False


def _dataset(noun: str, side: Side, records: list[Record], geometry: str) -> _core.Dataset:
    try:
        options = ReadOptions(side=side, geometry=geometry)
        return _core.read_coco(f"the {noun}s", {"annotations": records}, options, ids_only=True)
    except InputError as error:
        # A position among the selected records would lead nowhere. A result's id is its place in its file.
        if error._record:
            number, fault = error._record
            raise InputError(f"{noun} id {records[number - 1].get('id')}: {fault}", error.code) from None
        raise
