"""Evaluation one image and category at a time, from Python's records. Overridden methods need it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, product
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError, warn
from . import _traps, mask
from ._dialect import Dialect, box_share
from ._sources import Record


def selected(coco: Any, params: Any) -> list[Record]:
    """The records in the chosen images and categories, found by id as pycocotools finds them."""
    if coco is None:
        raise InputError("cocoGt or cocoDt is None; give both before evaluating")
    filters = {"imgIds": params.imgIds, **({"catIds": params.catIds} if params.useCats else {})}
    records: list[Record] = coco.loadAnns(coco.getAnnIds(**filters))
    if hasattr(coco, "imgToAnns") and len(coco.anns) < len(coco.dataset.get("annotations", ())):
        listed = chain.from_iterable(coco.imgToAnns.get(image, ()) for image in params.imgIds)
        if shadowed := next((record for record in listed if coco.anns.get(record["id"]) is not record), None):
            warn(
                "duplicate-annotation-ids",
                f"several annotations share an id (such as {shadowed['id']!r:.80}), and each is replaced by "
                "the last with that id, as in pycocotools; number them uniquely from 1",
            )
    return records


def area(record: Record) -> Any:
    return record["area"] if "area" in record else record["bbox"][2] * record["bbox"][3]


def masked_area(truth: Record) -> Any:
    return truth["area"] if "area" in truth else mask.area(truth["segmentation"])


def spreads(sigmas: Any) -> NDArray[np.float64]:
    """The sigmas that give pycocotools' variances, which it rounds to the sigmas' own type."""
    roots: NDArray[np.float64] = np.sqrt(np.asarray((np.asarray(sigmas) * 2) ** 2, np.float64))
    return roots / 2


def is_unlabelled(truth: Record) -> Any:
    if "num_keypoints" in truth:
        return truth["num_keypoints"] == 0
    return not any(flag > 0 for flag in truth["keypoints"][2::3])


def best(results: list[Record], cap: int) -> list[Record]:
    """The top `cap` results, by falling score and then in the order given."""
    if any(result["score"] != result["score"] for result in results):
        raise InputError(
            f"a result in image {results[0]['image_id']!r:.80} has a score of NaN; remove it", "record"
        )
    return sorted(results, key=itemgetter("score"), reverse=True)[:cap]


def oks(truths: list[Record], results: list[Record], sigmas: Any, dialect: Dialect) -> NDArray[np.float64]:
    """The OKS of each result with each truth, as `[result, truth]`."""
    sigmas = spreads(sigmas)
    truths = [
        truth if len(truth["keypoints"]) else {**truth, "keypoints": [0] * 3 * len(sigmas)}
        for truth in truths
    ]
    if odd := next(
        (record for record in truths + results if len(record["keypoints"]) != 3 * len(sigmas)), None
    ):
        raise InputError(
            f"a record in image {odd['image_id']!r:.80} has {len(odd['keypoints'])} keypoint values, but "
            f"kpt_oks_sigmas has {len(sigmas)} points; give x, y and a flag for each, or set kpt_oks_sigmas",
            "sigmas",
        )
    predicted, true = (
        np.array([record["keypoints"] for record in side], np.float64).reshape(len(side), len(sigmas), 3)
        for side in (results, truths)
    )
    boxes = np.array([truth["bbox"] for truth in truths], np.float64)
    scales = np.array(list(map(box_share if dialect.box_scaled_oks else area, truths)), np.float64)
    return _core.keypoint_oks(predicted, true, boxes, scales, sigmas)


def match(
    truths: list[Record],
    results: list[Record],
    ious: Any,
    params: Any,
    areas: Any,
    unfinished: Any,
    dialect: Dialect,
) -> Record:
    """The matches in an entry of evalImgs. `ious` is [result, truth]."""
    low, high = areas[0], areas[1]
    true_area = masked_area if params.iouType == "segm" else area
    for truth in truths:
        size = 0 if truth["ignore"] or (dialect.zero_areas and "area" not in truth) else true_area(truth)
        truth["_ignore"] = int(bool(truth["ignore"] or size < low or size > high))
    columns = sorted(range(len(truths)), key=lambda column: truths[column]["_ignore"])
    truths = [truths[column] for column in columns]
    excused = [
        bool((size := area(result)) < low or size > high or result["category_id"] in unfinished)
        for result in results
    ]
    result_ids, truth_ids = [result["id"] for result in results], [truth["id"] for truth in truths]
    ignored = [truth["_ignore"] for truth in truths]
    try:
        matches = _core.coco_match_image(
            np.ascontiguousarray(params.iouThrs, np.float64),
            np.asarray(ious, np.float64) if len(ious) and truths and results else None,
            truth_ids=list(map(float, truth_ids)),
            ignored=list(map(bool, ignored)),
            crowds=[bool(truth.get("iscrowd")) for truth in truths],
            columns=columns,
            prediction_ids=list(map(float, result_ids)),
            excused=excused,
        )
    except InputError as error:
        raise InputError(f"image {results[0]['image_id']!r:.80}: {error}") from None
    return {
        "dtIds": result_ids,
        "gtIds": truth_ids,
        "dtMatches": matches["dtMatches"],
        "gtMatches": matches["gtMatches"],
        "dtScores": [result["score"] for result in results],
        "gtIgnore": np.array(ignored),
        "dtIgnore": matches["dtIgnore"],
    }


def caps(values: Any) -> list[int]:
    if not all(value >= 0 and value == int(value) for value in values):
        raise InputError(f"maxDets is {list(values)}; give whole numbers from 0")
    return [min(int(value), 2**32 - 1) for value in values]


def tables(entries: Sequence[Record | None], evaluated: Any, params: Any) -> dict[str, NDArray[np.float64]]:
    """From `entries`, which are [category, area range, image] under the parameters `evaluated`.

    Settings that were not evaluated are skipped, and the rest move up: that is what pycocotools does.
    """
    axes: list[tuple[list[Any], list[Any]]] = [
        (list(params.catIds), list(evaluated.catIds) if evaluated.useCats else [-1]),
        (list(map(tuple, params.areaRng)), list(map(tuple, evaluated.areaRng))),
        (list(params.imgIds), list(evaluated.imgIds)),
    ]
    if any(now != then[: len(now)] for now, then in axes):
        warn(*_traps.CHANGED_PARAMS)
    classes, areas, images = (_places(now, set(then)) for now, then in axes)
    kept_caps = caps([cap for cap in params.maxDets if cap in evaluated.maxDets])
    thresholds, recalls = len(params.iouThrs), list(params.recThrs)

    matches = []
    for category, area_range in product(classes, areas):
        start = (category * len(evaluated.areaRng) + area_range) * len(evaluated.imgIds)
        if images and start + images[-1] >= len(entries):
            raise InputError(
                f"evalImgs has {len(entries)} entries, not one for each category, area range and image of "
                "params; call evaluate() again"
            )
        present = [entry for image in images if (entry := entries[start + image]) is not None]
        matches.append(_joined(present, thresholds))
    filled = _core.coco_tables_of_matches(
        matches,
        thresholds=thresholds,
        classes=len(classes),
        areas=len(areas),
        recalls=recalls,
        caps=kept_caps,
    )
    missing = (len(params.catIds) - len(classes), len(params.areaRng) - len(areas))
    padding = [(0, count) for count in (*missing, len(params.maxDets) - len(kept_caps))]
    if not np.any(padding):
        return filled
    return {
        name: np.pad(table, [(0, 0)] * (table.ndim - 3) + padding, constant_values=-1)
        for name, table in filled.items()
    }


def _places(values: list[Any], known: set[Any]) -> list[int]:
    return [place for place, value in enumerate(values) if value in known]


def _joined(entries: list[Record], thresholds: int) -> _core._RecordedMatches:
    positives = sum(
        len(ignored) - np.count_nonzero(ignored) for ignored in map(itemgetter("gtIgnore"), entries)
    )
    entries = [entry for entry in entries if len(entry["dtScores"])] if positives else []
    counts = np.array([len(entry["dtScores"]) for entry in entries], np.int64)
    scores = np.fromiter(chain.from_iterable(map(itemgetter("dtScores"), entries)), np.float64)
    ranks = np.arange(len(scores)) - np.repeat(counts.cumsum() - counts, counts)
    matched, ignored = (
        np.concatenate([entry[key] for entry in entries] or [np.empty((thresholds, 0))], axis=1).astype(
            bool, "C"
        )
        for key in ("dtMatches", "dtIgnore")
    )
    return {
        "scores": scores,
        "ranks": ranks.astype(np.uint32),
        "matched": matched,
        "ignored": ignored,
        "positives": int(positives),
    }
