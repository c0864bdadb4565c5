"""The ROC and precision-recall curves of one class, in scikit-learn's layout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import floats
from ..._base.errors import InputError
from ..._classifier.labels import Labels, listed
from . import _arguments as arguments

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    _Floats = NDArray[np.float64]


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: float | str | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[_Floats, _Floats, _Floats]:
    """False positive rates, true positive rates and falling thresholds, from (0, 0) at infinity.

    drop_intermediate: leave out each point whose steps in and out are the same.
    """
    thresholds, tp, fp = _counts(y_true, y_score, pos_label, sample_weight)
    if arguments.switch(drop_intermediate, "drop_intermediate"):
        kept = _with_ends((np.diff(tp, 2) != 0) | (np.diff(fp, 2) != 0), len(tp))
        thresholds, tp, fp = thresholds[kept], tp[kept], fp[kept]
    for counts, side, rate in ((fp, "negative", "false"), (tp, "positive", "true")):
        if counts[-1] == 0:
            message = f"No {side} samples in y_true, {rate} positive value is undefined and given as NaN"
            arguments.warn("one-class", message, undefined=True)
    with np.errstate(invalid="ignore"):
        return np.append(0, fp) / fp[-1], np.append(0, tp) / tp[-1], np.append(np.inf, thresholds)


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: float | str | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[_Floats, _Floats, NDArray[Any]]:
    """Precision, recall and rising thresholds. The last point, precision 1 at recall 0, has no threshold.

    drop_intermediate: leave out each point that has the recall of both its neighbours.
    """
    thresholds, tp, fp = _counts(y_true, y_score, pos_label, sample_weight)
    if arguments.switch(drop_intermediate, "drop_intermediate"):
        kept = _with_ends(tp[:-2] != tp[2:], len(tp))
        thresholds, tp, fp = thresholds[kept], tp[kept], fp[kept]
    if tp[-1] == 0:
        warn_of_no_positives()
    recall = tp / tp[-1] if tp[-1] else np.ones_like(tp)
    return np.append((tp / (tp + fp))[::-1], 1), np.append(recall[::-1], 0), thresholds[::-1]


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: float | str | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[_Floats, _Floats, _Floats]:
    """False positive rates, miss rates and rising thresholds, from no misses to no false positives.

    drop_intermediate: leave out each point that has the miss rate of both its neighbours.
    """
    thresholds, tp, fp = _counts(y_true, y_score, pos_label, sample_weight, two_classes=True)
    thresholds, tp, fp = np.append(np.inf, thresholds.astype(float)), np.append(0, tp), np.append(0, fp)
    if arguments.switch(drop_intermediate, "drop_intermediate"):
        kept = _with_ends(tp[:-2] != tp[2:], len(tp))
        thresholds, tp, fp = thresholds[kept], tp[kept], fp[kept]
    span = slice(np.searchsorted(fp, 0, "right") - 1, np.searchsorted(tp, tp[-1]) + 1)
    return fp[span][::-1] / fp[-1], (tp[-1] - tp[span][::-1]) / tp[-1], thresholds[span][::-1]


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under the straight lines through some points. `x` rises throughout, or falls throughout."""
    across, up = floats(x, "x"), floats(y, "y")
    if across.shape[1:] not in ((), (1,)) or up.shape[1:] not in ((), (1,)) or across.size != up.size:
        raise InputError(f"x has shape {across.shape} and y {up.shape}; give one of each per point")
    if across.size < 2:
        raise InputError(f"At least 2 points are needed for an area, and there are {across.size}")
    steps, up = np.diff(across.ravel()), up.ravel()
    falling = (steps < 0).any()
    if falling and not (steps <= 0).all():
        raise InputError("x is neither increasing nor decreasing; sort the points by x")
    area = float((steps * (up[1:] + up[:-1]) / 2).sum())
    return -area if falling else area


def warn_of_no_positives() -> None:
    arguments.warn("one-class", "No positive class found in y_true, recall is set to one and AP to zero")


def samples_of(found: Labels, label: object) -> NDArray[np.uint8]:
    return found.each(np.array([candidate == label for candidate in found.distinct], np.uint8))


def _counts(
    y_true: object, y_score: object, pos_label: object, sample_weight: object, *, two_classes: bool = False
) -> tuple[NDArray[Any], _Floats, _Floats]:
    """Each distinct score, falling and of the type given, and the true and false positives down to it."""
    truth = arguments.read_target(y_true, "y_true")
    scores = arguments.read_scores(y_score, len(truth))
    if truth.ndim == 2 or scores.shape[1] != 1:
        raise InputError(
            f"y_true has shape {truth.shape} and y_score {scores.shape}, but a curve is of one class; "
            "give that class's column"
        )
    found = arguments.read_labels(truth, "y_true")
    if pos_label is None and not any(set(found.distinct) <= usual for usual in ({0, 1}, {-1, 1})):
        raise InputError(
            f"y_true takes value in {{{listed(found.distinct)}}} and pos_label is not specified; give it, "
            "or use the labels 0 and 1, or -1 and 1"
        )
    if two_classes and len(found.distinct) != 2:
        problem = "Only one class is" if len(found.distinct) == 1 else "More than two classes are"
        raise InputError(f"{problem} present in y_true, and this curve needs two: {listed(found.distinct)}")
    hits = samples_of(found, 1 if pos_label is None else arguments.read_label(pos_label, "pos_label"))
    weights = arguments.sample_weights(sample_weight, len(truth))
    matrix = arguments.score_matrix(scores)
    engine = _core.Classification(hits[None], classes=1, scores=matrix.engine, weights=weights)
    [sweep] = engine.sweeps()["sweeps"]
    thresholds, tp, fp = sweep.confidence, sweep.tp, sweep.fp
    if arguments.too_long_for_floats(scores):
        return np.unique(scores)[thresholds.astype(np.intp)], tp, fp
    return thresholds.astype(scores.dtype if scores.dtype.kind in "biuf" else float, copy=False), tp, fp


def _with_ends(inner: NDArray[np.bool_], points: int) -> NDArray[np.intp]:
    kept = np.ones(points, bool)
    kept[1:-1] = inner
    return np.flatnonzero(kept)
