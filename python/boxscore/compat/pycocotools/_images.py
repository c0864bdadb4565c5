"""Evaluation one image and category at a time, from Python's records. Overridden methods need it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError, warn
from . import _traps, mask
from ._dialect import Dialect, box_share
from ._entries import Entry
from ._sources import Record

# A keypoint this far away adds nothing to an OKS.
_FAR = 1e15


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


def true_area(iou_type: str) -> Callable[[Record], Any]:
    """What measures a truth, whether or not it states an area."""
    return masked_area if iou_type == "segm" else area


def spreads(sigmas: Any) -> NDArray[np.float64]:
    """The sigmas that give pycocotools' variances, which it rounds to the sigmas' own type."""
    roots: NDArray[np.float64] = np.sqrt(np.asarray((np.asarray(sigmas) * 2) ** 2, np.float64))
    return roots / 2


def is_unlabelled(truth: Record) -> Any:
    if "num_keypoints" in truth:
        return truth["num_keypoints"] == 0
    return not any(flag > 0 for flag in truth["keypoints"][2::3])


def best(results: Sequence[Record], cap: int) -> list[Record]:
    """The top `cap` results, by falling score and then in the order given."""
    return _core.coco_best(results, cap)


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
    if np.abs(predicted).max(initial=0) <= _FAR and not np.isnan(true.sum() + boxes.sum()):
        return _core.keypoint_oks(predicted, true, boxes, scales, sigmas)
    # The engine takes only finite points. A NaN spoils a pair if its point is labelled, or if none is.
    labelled = true[..., 2] > 0
    is_unmarked = ~labelled.any(1, keepdims=True)
    spoiled = np.isnan(predicted[..., :2]).any(2) @ (labelled | is_unmarked).T
    spoiled |= (np.isnan(true).any(2) & labelled).any(1) | (is_unmarked & np.isnan(boxes)).any(1)
    predicted, true = np.nan_to_num(predicted).clip(-_FAR, _FAR), np.where(np.isnan(true), 0, true)
    similarities = _core.keypoint_oks(predicted, true, boxes, scales, sigmas)
    similarities[spoiled] = np.nan
    return similarities


def match(
    head: tuple[Any, Any, Any, Any],
    truths: Sequence[Record],
    results: Sequence[Record],
    ious: Any,
    thresholds: Any,
    unfinished: Any = (),
    measure: Callable[[Record], Any] = area,
    kind: type[Entry] = Entry,
) -> Record:
    """An entry of evalImgs. `head` is its image, category, area range and cap, and `ious` is [result, truth].

    Results of the `unfinished` categories are ignored unless they are matched. `measure` gives the area of a
    truth that states no area.
    """
    compared = _comparable(ious, thresholds) if truths and results and len(ious) else None
    return _core.coco_entry(
        kind, head, truths, results, len(thresholds), compared, unfinished, (measure, area)
    )


def _comparable(ious: Any, thresholds: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Both as float64. Narrow IoUs round the thresholds, unless both are NumPy's, which widens them."""
    values, least = np.asarray(ious), np.asarray(thresholds)
    both_numpy = isinstance(ious, np.ndarray) and isinstance(thresholds, np.ndarray)
    if not both_numpy and values.dtype.kind == "f":
        least = least.astype(values.dtype)
    return values.astype(np.float64, copy=False), least.astype(np.float64, copy=False)


def caps(values: Any) -> list[int]:
    if not all(abs(value) < np.inf and value == int(value) for value in values):
        raise InputError(f"maxDets is {list(values)}; give whole numbers")
    if any(value < 0 for value in values):
        warn(*_traps.NEGATIVE_CAP)
    return [max(-(2**32), min(int(value), 2**32 - 1)) for value in values]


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
    runs = [
        category * len(evaluated.areaRng) + area_range for category, area_range in product(classes, areas)
    ]
    starts = [run * len(evaluated.imgIds) for run in runs]
    if starts and images and starts[-1] + images[-1] >= len(entries):
        raise InputError(
            f"evalImgs has {len(entries)} entries, not one for each category, area range and image of "
            "params; call evaluate() again"
        )
    filled = _core.coco_tables_of_entries(
        entries if isinstance(entries, list) else [entries[place] for place in range(len(entries))],
        Entry,
        starts,
        images,
        (len(params.iouThrs), len(classes), len(areas)),
        list(params.recThrs),
        kept_caps,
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
