"""AP and the confidence curves, from all images' hits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import array, finite
from ..._base.errors import InputError
from .images import column

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

EPSILON = 1e-16


def knots_and_ap(recall: object, precision: object, method: str) -> tuple[np.float64, Floats, Floats]:
    across, up = finite(recall, "recall"), finite(precision, "precision")
    if across.ndim != 1 or across.shape != up.shape:
        raise InputError(f"recall has shape {across.shape} and precision {up.shape}; give two equal lists")
    if (np.diff(across, prepend=0, append=1) < 0).any():
        raise InputError("recall falls, or leaves the range 0 to 1; give the points by falling confidence")
    envelope = _core.yolo_ap(recall=across, precision=up, method=method)
    return np.float64(envelope["ap"]), envelope["precision"], envelope["recall"]


@dataclass(frozen=True)
class Stats:
    """Every prediction of a run, and the classes that have truths."""

    hits: NDArray[np.bool_]
    # These two have one float width.
    scores: NDArray[Any]
    labels: NDArray[Any]
    classes: Floats
    truths: NDArray[np.intp]

    @staticmethod
    def read(tp: object, conf: object, pred_cls: object, target_cls: object) -> Stats:
        scores, labels = _scores_and_labels(conf, pred_cls)
        hits = array(tp, "tp")
        if hits.ndim != 2 or len(hits) != len(scores) or not hits.shape[1] or hits.dtype.kind not in "biuf":
            raise InputError(
                f"tp is {hits.dtype} of shape {hits.shape} for {len(scores):,} scores; give booleans, as "
                "[detection, IoU threshold]"
            )
        classes, truths = np.unique(finite(target_cls, "target_cls"), return_counts=True)
        return Stats(np.ascontiguousarray(hits, bool), scores, labels, classes, truths)

    def curves(self, method: str, eps: float, order: NDArray[np.intp] | None = None) -> _core.YoloCurves:
        """order: every row, by falling score. Without it, equal scores keep their input order."""
        if eps != EPSILON:
            raise NotImplementedError(f"eps is {eps!r}, and only its default is supported; leave it out")
        return _core.yolo_curves(
            self.hits.view(np.uint8),
            scores=self.scores,
            labels=self.labels,
            order=order,
            classes=self.classes.tolist(),
            truths=self.truths.tolist(),
            method=method,
        )

    def printed(self, curves: _core.YoloCurves) -> tuple[NDArray[Any], ...]:
        """tp, fp, precision, recall, F1, AP and the classes. YOLO works the counts back from the rates."""
        precision, recall, f1 = (
            curve[:, curves.best] for curve in (curves.precision, curves.recall, curves.f1)
        )
        tp = np.round(recall * self.truths)
        fp = np.round(tp / (precision + EPSILON) - tp)
        return tp, fp, precision, recall, f1, curves.ap, self.classes.astype(int)


def _scores_and_labels(conf: object, pred_cls: object) -> tuple[NDArray[Any], NDArray[Any]]:
    """YOLO's own float32 columns are not copied. Any others are widened."""
    scores, labels = array(conf, "conf"), array(pred_cls, "pred_cls")
    sides = (scores, labels)
    is_plain = all(x.dtype == np.float32 and x.shape == (scores.size,) and x.flags.carray for x in sides)
    if is_plain and np.isfinite(scores).all():
        return sides
    scores = column(finite(scores, "conf"), "conf")
    return scores, column(labels, "pred_cls", len(scores))
