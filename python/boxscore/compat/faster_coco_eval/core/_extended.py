"""faster_coco_eval's `extended_metrics`: each class at the confidence with the best mean F1."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base.errors import InputError
from ...pycocotools import _summary
from ...pycocotools._sources import Record

_Floats = NDArray[np.float64]
_CONFIDENCES_AT_ONCE = 4096


def metrics(run: Any) -> Record:
    params = run.params
    halves = np.flatnonzero(np.isclose(params.iouThrs, 0.5))
    if not halves.size:
        raise InputError(
            f"extended_metrics requires IoU threshold 0.50, and iouThrs is {list(params.iouThrs)}; add it"
        )
    labels, precisions, recalls = _best_point(run)
    rows = []
    for place, label in enumerate(params.catIds if params.useCats else ()):
        cells = run.eval["precision"][:, :, place, 0, -1]
        if label in labels and (ap50 := _summary.mean(cells[halves[0]])) > -1:
            column, name = labels.index(label), run.cocoGt.cats[label]["name"]
            rows.append(_row(name, _summary.mean(cells), ap50, precisions[column], recalls[column]))
    stats = run.stats_as_dict
    means = (precisions.mean(), recalls.mean()) if labels else (0.0, 0.0)
    overall = _row("all", stats["AP_all"], stats["AP_50"], *means)
    return {
        "class_map": [*rows, overall],
        "map": stats["AP_50"],
        "precision": overall["precision"],
        "recall": overall["recall"],
    }


def _row(name: str, ap: float, ap50: float, precision: Any, recall: Any) -> Record:
    return {
        "class": name,
        "map@50:95": ap,
        "map@50": ap50,
        "precision": float(precision),
        "recall": float(recall),
    }


def _best_point(run: Any) -> tuple[list[Any], _Floats, _Floats]:
    """The classes that have truths, with their precision and recall. The lowest confidence wins a tie.

    Every record counts, selected or not, and any match of an IoU from 0.5 is a hit, even one on a crowd.
    """
    hits = {int(pair.partition("_")[0]) for pair, iou in run.eval["matched"].items() if iou >= 0.5}
    scores, hit_scores = defaultdict(list), defaultdict(list)
    for number, result in run.cocoDt.anns.items():
        scores[result["category_id"]].append(float(result["score"]))
        if number in hits:
            hit_scores[result["category_id"]].append(float(result["score"]))
    truths = run.cocoGt.anns.values()
    positives = Counter(truth["category_id"] for truth in truths if not truth.get("iscrowd", 0))
    # The order of a set decides the order of the sums, and so their last bit.
    wanted = run.params.catIds if run.params.useCats else {label for label in scores}  # noqa: C416
    labels = [label for label in wanted if positives[label]]
    if not labels or not scores:
        return [], np.empty(0), np.empty(0)
    confidences = np.unique(np.concatenate(list(scores.values())))
    ranked = [[np.sort(side[label]) for label in labels] for side in (scores, hit_scores)]

    def rates(at: _Floats) -> tuple[_Floats, _Floats]:
        """Both are [confidence, class]."""
        kept, found = (np.stack([len(one) - one.searchsorted(at) for one in side], axis=1) for side in ranked)
        return found / np.maximum(kept, 1), found / [positives[label] for label in labels]

    def mean_f1(at: _Floats) -> Any:
        precision, recall = rates(at)
        total = precision + recall
        return (2.0 * precision * recall / np.where(total > 0, total, 1)).mean(axis=1)

    starts = range(0, len(confidences), _CONFIDENCES_AT_ONCE)
    f1 = np.concatenate([mean_f1(confidences[start : start + _CONFIDENCES_AT_ONCE]) for start in starts])
    precision, recall = rates(confidences[[f1.argmax()]])
    return labels, precision[0], recall[0]
