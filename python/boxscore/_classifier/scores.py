"""A classifier's figures and curves. The engine computes each when it is first asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._metrics.calibration import CalibrationCurve, calibration
from .._metrics.confusion import MAX_CLASSES, Confusion, check_size
from .._metrics.curves import ConfidenceCurve, PrCurve, RocCurve
from .._metrics.thresholds import OperatingPoint
from .._sweeps import ALL_CLASSES, Classes, Sweeps, roc_curve
from .samples import Samples

AVERAGES = ("macro", "weighted", "micro")
_COUNTS = ("truths", "predictions", "tp", "fp", "fn", "tn")
_AREAS = ("roc_auc", "average_precision")
POOLED = "micro average"
# What the curves of all classes take for each point: a class's own, the mean's, and the steps between.
_CURVE_BYTES = 200


class ClassSweeps(Sequence[_core.Sweep]):
    """A sweep for each row of scores. Asking for one does not make the others."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._latest: tuple[int, _core.ClassSweeps] | None = None

    @cached_property
    def whole(self) -> _core.ClassSweeps:
        return self._samples.engine.sweeps()

    def of(self, row: int) -> tuple[_core.Sweep, float]:
        """The sweep and its negatives."""
        if "whole" in vars(self) or len(self) == 1:
            return self.whole["sweeps"][row], self.whole["negatives"][row]
        if not (latest := self._latest) or latest[0] != row:
            latest = self._latest = row, self._samples.engine.sweeps(row=row)
        return latest[1]["sweeps"][0], latest[1]["negatives"][0]

    def check_room(self) -> None:
        """Raises MemoryError unless the curves of all classes fit. The engine would abort partway."""
        np.empty(self.whole["points"] * _CURVE_BYTES, np.uint8)

    def __len__(self) -> int:
        return self._samples.outline["rows"]

    def __getitem__(self, row: Any) -> Any:
        return self.of(range(len(self))[row])[0]

    def __iter__(self) -> Iterator[_core.Sweep]:
        return iter(self.whole["sweeps"])


@dataclass(frozen=True, eq=False)
class ClassifierScores:
    """In the methods, `row` picks a row of scores, and None means all.

    `original` is the same samples at another threshold. Areas and sweeps do not depend on the threshold, so
    they are shared with it.
    """

    samples: Samples
    original: ClassifierScores | None = None

    def at(self, confidence: object) -> ClassifierScores:
        """The scores at another threshold. None changes nothing."""
        return self if confidence is None else ClassifierScores(self.samples.at(confidence), self)

    @cached_property
    def rates(self) -> dict[str, dict[str, float]]:
        """The keys are the averages, "default" and "operating_point"."""
        return self.samples.engine.rates()

    @cached_property
    def areas(self) -> _core.ClassAreas:
        return self.original.areas if self.original else self.samples.engine.areas()

    @cached_property
    def class_sweeps(self) -> ClassSweeps:
        return self.original.class_sweeps if self.original else ClassSweeps(self.samples)

    @cached_property
    def _variances(self) -> dict[int, float]:
        """By row, once asked for, since each takes a sort."""
        return self.original._variances if self.original else {}

    @cached_property
    def sweeps(self) -> Sweeps:
        if self.original:
            return self.original.sweeps
        classes, positions = self.samples.classes, self.samples.scored_classes
        scored = Classes(
            tuple(classes.labels[position] for position in positions),
            tuple(classes.names[position] for position in positions),
        )
        return Sweeps(scored, self.class_sweeps, weighted=self.samples.weights is not None)

    def metrics(self, average: str | None = None) -> dict[str, float]:
        samples = self.samples
        areas = dict.fromkeys(_AREAS, math.nan)
        if samples.scored_classes:
            areas = self.area_figures(samples.row(None), average or "macro")
        accuracy, rates = samples.engine.counts()["accuracy"], self.rates[average or "default"]
        return {"accuracy": accuracy, **rates, **areas, "top5_accuracy": self.top5_accuracy}

    @cached_property
    def top5_accuracy(self) -> float:
        return self.top_k_accuracy(5)

    def top_k_accuracy(self, k: int) -> float:
        samples = self.samples
        return samples.rankings.accuracy(k) if samples.rankings else samples.engine.top_k_accuracy(k)

    def operating_point(self) -> OperatingPoint | None:
        """The counts and rates at the threshold, if there is one."""
        if self.samples.threshold is None:
            return None
        point: dict[str, Any] = self.rates["operating_point"]
        if self.samples.weights is None:
            point = point | {key: int(point[key]) for key in ("tp", "fp", "fn")}
        return OperatingPoint(confidence=self.samples.threshold, iou=None, **point)

    def area_figures(self, row: int | None, average: str = "macro", max_fpr: float = 1.0) -> dict[str, float]:
        """`roc_auc` and `average_precision`. `average` matters only without a `row`."""
        pooled = row is None and average == "micro"
        if pooled or max_fpr < 1:
            # The mean of a single row is that row's figure.
            areas = self.samples.engine.areas(row=row, pooled=pooled, max_fpr=max_fpr)
            return areas["means"][average if row is None and not pooled else "macro"]
        if row is None:
            return self.areas["means"][average]
        return {key: float(self.areas["per_row"][key][row]) for key in _AREAS}

    def auc_interval(self, row: int, level: float = 0.95) -> tuple[float, float]:
        from statistics import NormalDist

        auc, z = self.areas["per_row"]["roc_auc"][row], -NormalDist().inv_cdf((1 - level) / 2)
        if row not in self._variances:
            self._variances[row] = self.samples.engine.auc_variance(row, auc)
        return _core.auc_interval(auc, variance=self._variances[row], z=z)

    def per_class(self) -> dict[str, Any]:
        classes, scored = self.samples.classes, self.samples.scored_classes
        areas = {key: np.full(len(classes.labels), math.nan) for key in _AREAS}
        for key in _AREAS if scored else ():
            areas[key][scored] = self.areas["per_row"][key]
        counts = self.samples.engine.counts()["per_class"]
        if self.samples.weights is None:
            counts |= {
                key: counts[key].astype(np.int64) for key in _COUNTS if not np.isnan(counts[key]).any()
            }
        return {"label": list(classes.labels), "name": list(classes.names), **counts, **areas}

    def confidence_curve(self, row: int | None) -> ConfidenceCurve:
        if row is None:
            self.class_sweeps.check_room()
        return self.sweeps.confidence_curve(row)

    def pr_curve(self, row: int | None) -> PrCurve:
        if row is None:
            self.class_sweeps.check_room()
        return self.sweeps.pr_curve(row, self.areas["per_row"]["average_precision"].tolist())

    def roc(self, row: int | None) -> RocCurve:
        if row is not None:
            sweep, negatives = self.class_sweeps.of(row)
            return roc_curve(sweep, negatives, name=self.sweeps.classes.names[row], level=None)
        self.class_sweeps.check_room()
        per_class = tuple(map(self.roc, self.sweeps.with_truth()))
        pooled = self.samples.engine.sweeps(pooled=True)
        [sweep], [negatives] = pooled["sweeps"], pooled["negatives"]
        return roc_curve(sweep, negatives, name=POOLED, level=None, per_class=per_class)

    def calibration(
        self, row: int | None, bins: int = 10, confidence: float | None = None
    ) -> CalibrationCurve:
        if row is not None:
            name, sweeps = self.sweeps.classes.names[row], [self.sweeps.sweeps[row]]
        elif self.samples.task == "multi-class":
            name, sweeps = "top score", [self.samples.engine.top_score_sweep()]
        else:
            name, sweeps = ALL_CLASSES, list(self.sweeps.sweeps)
        return calibration(sweeps, name=name, iou=None, bins=bins, confidence=confidence)

    def has_confusion(self, most_classes: int = MAX_CLASSES) -> bool:
        samples = self.samples
        fits = len(samples.classes.labels) <= most_classes
        return fits and samples.task != "multi-label" and samples.outline["decided"]

    def confusion(self) -> Confusion:
        samples = self.samples
        if samples.task == "multi-label":
            raise InputError(
                "multi-label has no single confusion matrix; per_class() has each class's counts"
            )
        if not samples.outline["decided"]:
            raise InputError(
                "the scores are not probabilities, so the matrix needs a threshold; give confidence, which "
                "is 0 for logits",
                place="confidence",
            )
        check_size(len(samples.classes.labels))
        return Confusion(
            labels=samples.classes.names,
            counts=samples.engine.confusion(whole=samples.weights is None),
            background=False,
            confidence=samples.threshold,
            iou=None,
        )
