"""What `evaluate` leaves besides the score. Nearly all of LVIS's cells are empty, and these skip them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, product
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError, warn
from ..pycocotools import _images, _traps
from ..pycocotools._files import collector_paused
from ..pycocotools._sources import Record
from ..pycocotools.cocoeval import _same_scores
from ._engine import NO_CAP

# The entries of `eval_imgs` that are not None, in a list for each category and area range.
Groups = list[list[Record]]


def categories(params: Any) -> list[Any]:
    return list(params.cat_ids) if params.use_cats else [-1]


def occupied(scorer: Any) -> set[tuple[Any, Any]]:
    """The selected cells that have records."""
    params = scorer.params
    images, labels = set(params.img_ids), set(params.cat_ids)
    return {
        (image, label if params.use_cats else -1)
        for (image, label), records in chain(scorer._gts.items(), scorer._dts.items())
        if records and image in images and label in labels
    }


class Details:
    """`scorer` is a copy of an LVISEval, as `evaluate` found it. Without a ledger, it has been prepared."""

    def __init__(self, scorer: Any, ledger: _core.Ledger | None) -> None:
        self.params = scorer.params
        self.ledger = ledger
        self._scorer = scorer

    @cached_property
    def prepared(self) -> Any:
        if self.ledger is not None:
            self._scorer._prepare()
        return self._scorer

    @cached_property
    def _ious(self) -> dict[tuple[Any, Any], Any]:
        scorer = self.prepared
        if self.ledger is not None:
            try:
                again = scorer._match()
            except InputError:
                again = None
            if not _same_scores(self.ledger, again, self.params.iou_thrs):
                warn(*_traps.CHANGED_RECORDS)
        with collector_paused():
            ious = scorer.ious = {cell: scorer.compute_iou(*cell) for cell in occupied(scorer)}
        return ious

    @cached_property
    def groups(self) -> Groups:
        places = self._places()
        images: dict[Any, list[Any]] = {label: [] for label in categories(self.params)}
        for image, label in sorted(self._ious, key=lambda cell: places[cell[0]]):
            images[label].append(image)
        with collector_paused():
            return [
                [self._scorer.evaluate_img(image, label, areas) for image in images[label]]
                for label, areas in product(categories(self.params), self.params.area_rng)
            ]

    def ious(self) -> dict[tuple[Any, Any], Any]:
        found = self._ious
        with collector_paused():
            return {
                cell: found.get(cell, []) for cell in product(self.params.img_ids, categories(self.params))
            }

    def eval_imgs(self) -> list[Record | None]:
        places = self._places()
        entries: list[Record | None] = [None] * (len(self.groups) * len(places))
        for number, group in enumerate(self.groups):
            for entry in group:
                entries[number * len(places) + places[entry["image_id"]]] = entry
        return entries

    def _places(self) -> dict[Any, int]:
        return {image: place for place, image in enumerate(self.params.img_ids)}


def grouped(entries: Any, params: Any) -> Groups:
    """`entries` are taken by position, as `[category, area range, image]`."""
    groups, images = len(categories(params)) * len(params.area_rng), len(params.img_ids)
    if len(entries) < groups * images:
        raise InputError(
            f"eval_imgs has {len(entries)} entries, not one for each category, area range and image of "
            "params; call evaluate() first"
        )
    return [list(filter(None, entries[group * images : (group + 1) * images])) for group in range(groups)]


def _joined(group: list[Record], *keys: str) -> Iterable[NDArray[Any]]:
    return (np.concatenate([entry[key] for entry in group], axis=-1) for key in keys)


def tables(groups: Groups, params: Any) -> dict[str, NDArray[np.float64]]:
    """No cap applies here, so a group can pass for a single image."""
    ours = ("dt_scores", "dt_matches", "dt_ignore", "gt_ignore")
    theirs = ("dtScores", "dtMatches", "dtIgnore", "gtIgnore")
    entries = [dict(zip(theirs, _joined(group, *ours), strict=True)) if group else None for group in groups]
    settings = SimpleNamespace(
        imgIds=[0],
        catIds=range(len(categories(params))),
        useCats=1,
        iouThrs=params.iou_thrs,
        recThrs=params.rec_thrs,
        areaRng=params.area_rng,
        maxDets=[NO_CAP],
    )
    return _images.tables(entries, settings, settings)


def pointers(groups: Groups, areas: int) -> dict[int, dict[int, Record]]:
    """`eval["dt_pointers"]`: the ranked results of each category and area range."""
    found: dict[int, dict[int, Record]] = {}
    for number, group in enumerate(groups):
        found.setdefault(number // areas, {})[number % areas] = _ranked(group)
    return found


def _ranked(group: list[Record]) -> Record:
    if all(np.all(entry["gt_ignore"]) for entry in group):
        return {}
    scores, ids, matches, ignored = _joined(group, "dt_scores", "dt_ids", "dt_matches", "dt_ignore")
    order = np.argsort(-scores, kind="stable")
    matched, counted = matches[:, order] != 0, ignored[:, order] == 0
    return {"dt_ids": ids[order], "tps": matched & counted, "fps": ~matched & counted}
