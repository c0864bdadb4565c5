"""Evaluation of all images at once, by the engine's rules for LVIS."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from ... import _core
from ..._base.errors import InputError, warn
from ..._protocol import Protocol
from ..pycocotools import _datasets, _engine
from ..pycocotools._dialect import Dialect
from ..pycocotools._sources import Record, TruthFile
from ._store import CappedFile
from .lvis import LVIS

NO_CAP = 2**32 - 1
_RULES = Protocol.preset("lvis")._rules()
_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")

_has_original_getters = _datasets.unchanged(
    LVIS, "get_ann_ids", "load_anns", "load_cats", "load_imgs", "_load_helper", "ann_to_rle"
)


def match(truth: Any, results: Any, params: Any) -> _core.Ledger | None:
    """Returns None if the engine cannot express these settings. It raises on a refused record."""
    if not (_has_original_getters(truth) and _has_original_getters(results)):
        return None
    if _shares_ids(truth._store) or _shares_ids(results._store):
        warn(
            "duplicate-annotation-ids",
            "several records share an id, and each is replaced by the last with that id, as in lvis-api; "
            "number them uniquely from 1",
        )
        return None
    source, cap = _datasets.waiting(results._store), NO_CAP
    if isinstance(source, CappedFile) and params.use_cats:
        cap = source.cap
    elif isinstance(source, CappedFile):
        # Pooling reorders equal scores, so the cap has to come first.
        results._store._parse("dataset")
    lists = _core.lvis_lists(file) if (file := _unparsed(truth, "images", "imgs")) else {}
    if not lists.keys() >= set(params.img_ids):
        given = federation(truth.load_imgs(params.img_ids))
        lists = {image: (_labels(absent), _labels(others)) for image, (absent, others) in given.items()}
    settings = as_pycocotools(params, cap)
    matched = _engine.match(truth._store, results._store, settings, lists, Dialect(), preset=_RULES)
    return None if matched is None else matched.ledger


def as_pycocotools(params: Any, cap: int = NO_CAP) -> SimpleNamespace:
    return SimpleNamespace(
        iouType=params.iou_type,
        imgIds=params.img_ids,
        catIds=params.cat_ids,
        useCats=params.use_cats,
        iouThrs=params.iou_thrs,
        areaRng=params.area_rng,
        maxDets=[cap],
    )


def federation(images: list[Record]) -> dict[Any, tuple[Any, Any]]:
    """For each image, the categories known to be absent, and those not labelled exhaustively."""
    if lacking := next((image for image in images if not all(key in image for key in _LISTS)), None):
        raise InputError(
            f"image {lacking['id']!r:.80} lacks {' or '.join(_LISTS)}; give both lists, which may be empty",
            "protocol",
        )
    return {image["id"]: (list(image[_LISTS[0]]), image[_LISTS[1]]) for image in images}


def frequencies(truth: Any, params: Any) -> list[Any]:
    """The frequency of each selected category."""
    file = _unparsed(truth, "categories", "cats") if _has_original_getters(truth) else None
    letters = _core.lvis_frequencies(file) if file else {}
    if letters.keys() >= set(params.cat_ids) and set(letters.values()) <= set(params.img_count_lbl):
        return [letters[label] for label in params.cat_ids]
    return [category.get("frequency") for category in truth.load_cats(params.cat_ids)]


def _labels(listed: Any) -> list[Any]:
    """Those that can equal a selected category, in the types that the engine takes."""
    return [label for label in map(_engine._plain, listed) if isinstance(label, int | str)]


def _shares_ids(store: Any) -> bool:
    """lvis-api selects a record by its own area and then scores the last of that id, whatever its area."""
    if (source := _datasets.waiting(store)) is None:
        return len(store.anns) < sum(map(len, store.imgToAnns.values()))
    return isinstance(source, TruthFile) and "duplicate-annotation-ids" in source.outline.warnings


def _unparsed(truth: LVIS, part: str, index: str) -> _core.Dataset | None:
    """What the engine read of the truth's file, for as long as nobody can have changed this part of it."""
    store, source = truth._store, _datasets.waiting(truth._store)
    if isinstance(source, TruthFile) and part not in store._parts and index not in vars(store):
        return source.boxes
    return None
