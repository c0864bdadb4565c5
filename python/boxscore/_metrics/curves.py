"""The curves that detectors and classifiers share.

Each is exact: one point per distinct score, by falling confidence. A curve over all classes holds the
classes' own curves in `per_class`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import frozen
from .._render.html import notebook
from .._render.text import rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_POINTS_SHOWN = 15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Curve:
    name: str
    confidence: NDArray[np.float64]

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        areas = "".join(f", {key}={rate(vars(self)[key])}" for key in ("ap", "auc") if key in vars(self))
        return f"{type(self).__name__}({self.name!r}, {len(self.confidence)} points{areas})"

    def _repr_html_(self) -> str:
        points = len(self.confidence)
        shown = np.linspace(0, points - 1, min(points, _POINTS_SHOWN)).round().astype(np.intp)
        columns = {key: values[shown] for key, values in vars(self).items() if isinstance(values, np.ndarray)}
        return notebook(repr(self), columns, f"{len(shown)} evenly spaced points." * (len(shown) < points))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConfidenceCurve(_Curve):
    """Counts and rates when scores at or above each confidence are kept.

    Over all classes, counts are sums and rates are means over the classes that have truth. Precision
    leaves out a class with no kept prediction. `iou` is None where no boxes are involved.
    """

    iou: float | None
    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]
    per_class: tuple[ConfidenceCurve, ...] = ()

    def plot(self, ax: Axes | None = None, *, metric: str = "f1") -> Axes:
        """Draw "precision", "recall" or "f1" against confidence."""
        from .._render.plots import confidence_curve

        return confidence_curve(self, ax, metric)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrCurve(_Curve):
    """Precision against recall, with no envelope. Over all classes both are class means and `ap` is mAP."""

    iou: float | None
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    ap: float
    per_class: tuple[PrCurve, ...] = ()
    # The recalls and precisions of the line that a detector's protocol takes the area under. A classifier
    # has none: its AP is the area under the curve's own steps.
    _line: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the line whose area is `ap`."""
        from .._render.plots import pr_curve

        return pr_curve(self, ax)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RocCurve(_Curve):
    """True against false positive rate, from (0, 0) at confidence +inf to (1, 1).

    Samples with no score come last, at -inf. `level` is "image" or "object" for a detector and None for
    a classifier. Without positives or without negatives, that rate and `auc` are NaN.
    """

    level: str | None
    fpr: NDArray[np.float64]
    tpr: NDArray[np.float64]
    auc: float
    positives: float
    negatives: float
    per_class: tuple[RocCurve, ...] = ()

    def plot(self, ax: Axes | None = None) -> Axes:
        from .._render.plots import roc_curve

        return roc_curve(self, ax)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FrocCurve(_Curve):
    """Recall against false alarms per image. Over all classes, recall is the class mean."""

    iou: float
    false_alarms_per_image: NDArray[np.float64]
    recall: NDArray[np.float64]
    per_class: tuple[FrocCurve, ...] = ()

    def plot(self, ax: Axes | None = None) -> Axes:
        from .._render.plots import froc_curve

        return froc_curve(self, ax)
