"""Turns per-class sweeps into curves, operating points and thresholds.

Released pickles of `ClassifierEvaluator` name `boxscore._sweeps.Classes`, so this module cannot move.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _core
from ._base.arguments import array, is_one, number
from ._base.errors import InputError
from ._base.labels import Label
from ._base.late import np
from ._metrics.thresholds import OperatingPoint, Threshold

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._metrics.curves import ConfidenceCurve, PrCurve, RocCurve
    from ._render.page.content import Slider

ALL_CLASSES = "all classes"


@dataclass(frozen=True)
class Classes:
    """Labels and their names, in the order of every per-class array."""

    labels: tuple[Label, ...]
    names: tuple[str, ...]

    def index(self, label: object) -> int:
        """The position of a class given by label or, failing that, by name."""
        if is_one(label) and label in self.labels:
            return self.labels.index(label)
        if isinstance(label, str) and self.names.count(label) == 1:
            return self.names.index(label)
        known = ", ".join(map(repr, self.labels[:8])) + (", ..." if len(self.labels) > 8 else "")
        raise InputError(f"label {label!r} does not name one class; the labels are {known}")


@dataclass(frozen=True)
class Sweeps:
    """One sweep per class. In the methods, `index` picks a class, and None means all classes."""

    classes: Classes
    sweeps: Sequence[_core.Sweep]
    iou: float | None = None
    weighted: bool = False
    threads: int | None = None
    # What `iou` is a threshold of.
    measure: str = "IoU"
    # The curve of all classes, if the sweeps are thinned, since their own points do not give it.
    mean: _core.Curve | None = None

    def confidence_curve(self, index: int | None) -> ConfidenceCurve:
        from ._metrics.curves import ConfidenceCurve

        return ConfidenceCurve._of(
            self._columns(index),
            weighted=self.weighted,
            name=self.name(index),
            iou=self.iou,
            _measure=self.measure,
            per_class=tuple(map(self.confidence_curve, self.with_truth())) if index is None else (),
        )

    def pr_curve(self, index: int | None, ap: Sequence[float], lines: Sequence[Any] = ()) -> PrCurve:
        """`ap` is every class's average precision. A detector adds the `lines` that enclose those areas."""
        from ._metrics.curves import PrCurve

        columns = self._columns(index)
        return PrCurve(
            name=self.name(index),
            iou=self.iou,
            _measure=self.measure,
            confidence=columns["confidence"],
            precision=columns["precision"],
            recall=columns["recall"],
            ap=_core.mean(np.array([ap[i] for i in self.with_truth()], float))
            if index is None
            else ap[index],
            per_class=tuple(self.pr_curve(i, ap, lines) for i in self.with_truth()) if index is None else (),
            _line=(lines[index][::2], lines[index][1::2]) if lines and index is not None else None,
            _gives_envelope=not lines or self.mean is None,
        )

    def at(self, index: int | None, confidence: object) -> OperatingPoint:
        """`confidence` is one number, a mapping by label or name, or one number per class in order."""
        return self.at_levels(index, self.levels(confidence))

    def levels(self, confidence: object) -> float | list[float]:
        """The argument of `at`, checked: one confidence, or one for each class."""
        if isinstance(confidence, Threshold):
            return confidence.confidence
        if not isinstance(confidence, Mapping) and array(confidence, "confidence").ndim == 0:
            return number(confidence, "confidence")
        return self._confidences(confidence)

    def at_levels(self, index: int | None, levels: float | list[float]) -> OperatingPoint:
        if not isinstance(levels, list):
            return self.point(index, levels)
        by_label = dict(zip(self.classes.labels, levels, strict=True))
        return OperatingPoint(
            confidence=by_label if index is None else levels[index], **self._point(index, levels, 1.0)
        )

    def point(self, index: int | None, confidence: float) -> OperatingPoint:
        """As `at`, for one confidence that is already checked. NaN keeps no prediction."""
        return OperatingPoint(confidence=confidence, **self._point(index, confidence, 1.0))

    def best_threshold(
        self,
        index: int | None,
        *,
        beta: float = 1.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fp: float | None = None,
    ) -> Threshold:
        beta, target = checked_target(beta, min_precision=min_precision, min_recall=min_recall, max_fp=max_fp)
        best = self._curve(index, beta).best(**target)
        return self.threshold(index, best["confidence"], best["reached"], beta)

    def threshold(self, index: int | None, confidence: float, reached: bool, beta: float) -> Threshold:
        f_beta, point = self._point(index, confidence, beta)["f1"], self._point(index, confidence, 1.0)
        return Threshold(confidence=confidence, reached=reached, beta=beta, f_beta=f_beta, **point)

    def slider(
        self, index: int | None, confidence: float | None, note: str, best: float | None = None
    ) -> Slider:
        """The report's slider. It starts at `confidence`, or else at the `best` F1, which may be known."""
        from ._render.page.content import Slider, at_stops

        best = self.best_threshold(index).confidence if best is None else best
        start = best if confidence is None else confidence
        ends = [score for sweep in self.sweeps for score in sweep.score_range() or ()]
        stops = slider_stops(ends, len(self.sweeps), best, start)
        points = [self.point(index, stop) for stop in stops]
        tp, fp = np.zeros((2, len(self.sweeps), len(stops)))
        for row, sweep in enumerate(self.sweeps):
            scores = sweep.confidence
            tp[row], fp[row] = at_stops(scores, sweep.tp, stops), at_stops(scores, sweep.fp, stops)
        return Slider(
            stops=stops,
            start=0 if math.isnan(start) else min(int(stops.searchsorted(start)), len(stops) - 1),
            best=int(stops.searchsorted(best)) if math.isfinite(best) else None,
            scope=self.name(index),
            note=note,
            points=[[p.precision, p.recall, p.f1, p.tp, p.fp, p.fn] for p in points],
            tp=tp,
            fp=fp,
        )

    def name(self, index: int | None) -> str:
        return ALL_CLASSES if index is None else self.classes.names[index]

    def with_truth(self) -> list[int]:
        return [index for index, sweep in enumerate(self.sweeps) if sweep.positives > 0]

    @cached_property
    def _mean_f1_curve(self) -> _core.Curve:
        """It is kept, since it takes a sort of all the scores, and every default confidence comes from it."""
        return self.mean or _core.mean_curve(self.sweeps, 1.0, self.threads)

    def _columns(self, index: int | None) -> dict[str, Any]:
        return (self._mean_f1_curve if index is None else self.sweeps[index]).columns()

    def _curve(self, index: int | None, beta: float) -> _core.Curve:
        if index is None:
            return self._mean_f1_curve if beta == 1 else _core.mean_curve(self.sweeps, beta, self.threads)
        return self.sweeps[index].curve(beta)

    def _point(self, index: int | None, confidence: float | list[float], beta: float) -> dict[str, Any]:
        if index is None:
            each = confidence if isinstance(confidence, list) else [confidence] * len(self.sweeps)
            point = _core.mean_point(self.sweeps, each, beta)
        else:
            level = confidence[index] if isinstance(confidence, list) else confidence
            point = self.sweeps[index].point(level, beta)
        counts = {} if self.weighted else {key: int(point[key]) for key in ("tp", "fp", "fn")}
        return {"iou": self.iou, "_measure": self.measure, **point, **counts}

    def _confidences(self, confidence: object) -> list[float]:
        """Classes without truth may be left out of a mapping; they then keep no prediction."""
        if isinstance(confidence, Mapping):
            given = {self.classes.index(label): value for label, value in confidence.items()}
        else:
            given = dict(enumerate(array(confidence, "confidence").tolist()))
            if len(given) != len(self.sweeps):
                raise InputError(f"confidence has {len(given)} values for {len(self.sweeps)} classes")
        for index in self.with_truth():
            if index not in given:
                raise InputError(f"confidence has no value for class {self.classes.names[index]!r}; add one")
        return [self._confidence(given.get(index, math.inf), index) for index in range(len(self.sweeps))]

    def _confidence(self, value: object, index: int) -> float:
        # What best_threshold(per_class=True) returns can be passed back, classes with no prediction too.
        if isinstance(value, Threshold):
            return value.confidence
        return number(value, f"the confidence of {self.classes.names[index]!r}")


def checked_target(beta: float, **target: float | None) -> tuple[float, dict[str, float | None]]:
    """The arguments of `best_threshold`. Its callers work `max_fp` out, so that is not checked."""
    beta = number(beta, "beta", 0, 1e6)
    for key in ("min_precision", "min_recall"):
        target[key] = None if target.get(key) is None else number(target[key], key, 0, 1)
    return beta, target


def slider_stops(scores: Sequence[float], classes: int, *marked: float) -> NDArray[np.float64]:
    """Round numbers over the range of the `scores`, and those of `marked` that are finite."""
    from ._render.page.content import round_stops

    even = round_stops(min(scores, default=0.0), max(scores, default=1.0), classes)
    return np.array(sorted({*even.tolist(), *filter(math.isfinite, marked)}))


def roc_curve(
    sweep: _core.Sweep,
    negatives: float,
    *,
    name: str,
    level: str | None,
    per_class: tuple[RocCurve, ...] = (),
    auc: float | None = None,
) -> RocCurve:
    """A sweep that is thinned comes with the `auc` of the whole."""
    from ._metrics.curves import RocCurve

    curve = sweep.roc(negatives)
    if auc is not None:
        curve["auc"] = auc
    return RocCurve(
        name=name, level=level, positives=sweep.positives, negatives=negatives, per_class=per_class, **curve
    )
