"""Curves and matrices for the plot tests, built with NumPy alone from given or simulated detections."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boxscore import ConfidenceCurve, Confusion, FrocCurve, PrCurve, RocCurve


@dataclass
class Detections:
    """One class's predictions, by falling score with no ties, and how many objects there were to find."""

    name: str
    scores: ArrayLike
    hits: ArrayLike
    truths: int


def confidence_curve(classes: Sequence[Detections], iou: float | None = 0.5) -> ConfidenceCurve:
    members = []
    for one in classes:
        hits = np.asarray(one.hits, dtype=np.int64)
        tp, fp = hits.cumsum(), (1 - hits).cumsum()
        members.append(
            ConfidenceCurve(
                name=one.name,
                iou=iou,
                confidence=np.array(one.scores, dtype=float),
                tp=tp,
                fp=fp,
                fn=one.truths - tp,
                precision=tp / (tp + fp),
                recall=tp / one.truths,
                f1=2 * tp / (one.truths + tp + fp),
            )
        )
    scores = np.concatenate([member.confidence for member in members])
    order = np.argsort(-scores)
    firsts = np.concatenate([np.arange(len(member.confidence)) == 0 for member in members])

    def total(key: str) -> Any:
        return np.concatenate([np.diff(getattr(member, key), prepend=0) for member in members])[
            order
        ].cumsum()

    return ConfidenceCurve(
        name="all classes",
        iou=iou,
        confidence=scores[order],
        tp=total("tp"),
        fp=total("fp"),
        fn=sum(one.truths for one in classes) - total("tp"),
        precision=total("precision") / firsts[order].cumsum(),
        recall=total("recall") / len(members),
        f1=total("f1") / len(members),
        per_class=tuple(members),
    )


def pr_curve(curve: ConfidenceCurve) -> PrCurve:
    members = tuple(map(pr_curve, curve.per_class))
    ap = np.mean([m.ap for m in members]) if members else curve.precision @ np.diff(curve.recall, prepend=0)
    return PrCurve(
        name=curve.name,
        iou=curve.iou,
        confidence=curve.confidence,
        precision=curve.precision,
        recall=curve.recall,
        ap=float(ap),
        per_class=members,
    )


def froc_curve(curve: ConfidenceCurve, images: int) -> FrocCurve:
    return FrocCurve(
        name=curve.name,
        iou=0.5,
        confidence=curve.confidence,
        false_alarms_per_image=curve.fp / images,
        recall=curve.recall,
        per_class=tuple(froc_curve(member, images) for member in curve.per_class),
    )


def roc_curve(
    name: str, hits: ArrayLike, level: str | None = "image", per_class: Sequence[RocCurve] = ()
) -> RocCurve:
    """`hits` says of each sample, by falling score, whether it is positive."""
    flags = np.asarray(hits, dtype=np.int64)
    tp, fp = np.r_[0, flags.cumsum()], np.r_[0, (1 - flags).cumsum()]
    with np.errstate(invalid="ignore"):
        tpr, fpr = tp / tp[-1], fp / fp[-1]
    return RocCurve(
        name=name,
        level=level,
        confidence=np.r_[math.inf, np.linspace(1, 0, len(flags))],
        fpr=fpr,
        tpr=tpr,
        auc=float(np.diff(fpr) @ tpr[1:]) if len(flags) else math.nan,
        positives=float(tp[-1]),
        negatives=float(fp[-1]),
        per_class=tuple(per_class),
    )


def simulate(names: Sequence[str], predictions: int = 60) -> dict[str, Any]:
    """The arguments of `save_folder` for a detector with `predictions` per class and uneven skill."""
    rng = np.random.default_rng(0)
    classes = []
    for name in names:
        scores = np.sort(rng.beta(0.5, 1.6, predictions))[::-1]
        hits = rng.random(predictions) < scores ** rng.uniform(0.7, 3)
        classes.append(Detections(name, scores, hits, int(hits.sum() * rng.uniform(1.05, 2)) + 1))
    curve = confidence_curve(classes)

    counts = np.zeros((len(names) + 1,) * 2, dtype=np.int64)
    for index, one in enumerate(classes):
        kept = np.asarray(one.hits)[np.asarray(one.scores) >= 0.4]
        swapped = (one.truths - kept.sum()) // 3
        np.add.at(counts[index], (index + rng.geometric(0.4, swapped)) % len(names), 1)
        counts[index, index] = kept.sum()
        counts[index, -1] = one.truths - counts[index].sum()
        counts[-1, index] = (~kept).sum()

    rocs = [roc_curve(one.name, one.hits) for one in classes]
    return {
        "summary": {"schema": 1, "protocol": {"name": "coco"}},
        "confusion": Confusion(
            labels=(*names, "background"), counts=counts, background=True, confidence=0.4, iou=0.5
        ),
        "confidence_curve": curve,
        "pr_curve": pr_curve(curve),
        "roc": roc_curve("any class", np.diff(curve.tp, prepend=0), per_class=rocs),
        "froc": froc_curve(curve, predictions),
    }
