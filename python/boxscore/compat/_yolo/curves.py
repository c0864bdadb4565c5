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
GRID = 1000


def knots_and_ap(recall: object, precision: object, method: str) -> tuple[np.float64, Floats, Floats]:
    across, up = finite(recall, "recall"), finite(precision, "precision")
    if across.ndim != 1 or across.shape != up.shape:
        raise InputError(f"recall has shape {across.shape} and precision {up.shape}; give two equal lists")
    if (np.diff(across, prepend=0, append=1) < 0).any():
        raise InputError("recall falls, or leaves the range 0 to 1; give the points by falling confidence")
    ap, envelope, recalls = _core.yolo_ap(across, up, method)
    return np.float64(ap), envelope, recalls


@dataclass(frozen=True)
class Stats:
    """Every prediction of a run, and the classes that have truths."""

    hits: NDArray[np.bool_]
    scores: Floats
    labels: Floats
    classes: Floats
    truths: NDArray[np.intp]

    @staticmethod
    def read(tp: object, conf: object, pred_cls: object, target_cls: object) -> Stats:
        scores, hits = column(finite(conf, "conf"), "conf"), array(tp, "tp")
        if hits.ndim != 2 or len(hits) != len(scores) or not hits.shape[1] or hits.dtype.kind not in "biuf":
            raise InputError(
                f"tp is {hits.dtype} of shape {hits.shape} for {len(scores):,} scores; give booleans, as "
                "[detection, IoU threshold]"
            )
        classes, truths = np.unique(finite(target_cls, "target_cls"), return_counts=True)
        labels = column(pred_cls, "pred_cls", len(scores))
        return Stats(np.ascontiguousarray(hits, bool), scores, labels, classes, truths)

    def curves(self, method: str, eps: float) -> Curves:
        if eps != EPSILON:
            raise NotImplementedError(f"eps is {eps!r}, and only its default is supported; leave it out")
        classes = list(zip(self.classes.tolist(), self.truths.tolist(), strict=True))
        best, (ap, *curves) = _core.yolo_curves(
            self.hits.view(np.uint8), self.scores, self.labels, classes, method
        )
        return Curves(
            self,
            method,
            best,
            ap.reshape(-1, self.hits.shape[1]),
            *(curve.reshape(-1, GRID) for curve in curves),
        )


@dataclass(frozen=True)
class Curves:
    """A row per class. `best` is the column of the printed point."""

    stats: Stats
    method: str
    best: int
    ap: Floats
    precision: Floats
    recall: Floats
    f1: Floats
    envelope: Floats

    def printed(self) -> tuple[NDArray[Any], ...]:
        """tp, fp, precision, recall, F1, AP and the classes. The counts are worked back from the rates."""
        precision, recall, f1 = (curve[:, self.best] for curve in (self.precision, self.recall, self.f1))
        tp = np.round(recall * self.stats.truths)
        fp = np.round(tp / (precision + EPSILON) - tp)
        return tp, fp, precision, recall, f1, self.ap, self.stats.classes.astype(int)
