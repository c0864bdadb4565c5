"""A classifier's figures and curves. The engine computes each when it is first asked for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._metrics.calibration import CalibrationCurve, calibration
from .._metrics.confusion import MAX_CLASSES, Confusion, check_size
from .._metrics.curves import PrCurve, RocCurve
from .._metrics.thresholds import OperatingPoint
from .._sweeps import ALL_CLASSES, Classes, Sweeps, roc_curve
from .samples import Samples

AVERAGES = ("macro", "weighted", "micro")
_COUNTS = ("truths", "predictions", "tp", "fp", "fn", "tn")
_AREAS = ("roc_auc", "average_precision")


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
    def class_sweeps(self) -> _core.ClassSweeps:
        return self.original.class_sweeps if self.original else self.samples.engine.sweeps()

    @cached_property
    def sweeps(self) -> Sweeps:
        if self.original:
            return self.original.sweeps
        classes, positions = self.samples.classes, self.samples.scored_classes
        scored = Classes(
            tuple(classes.labels[position] for position in positions),
            tuple(classes.names[position] for position in positions),
        )
        return Sweeps(scored, self.class_sweeps["sweeps"], weighted=self.samples.weights is not None)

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

        columns, z = self.areas["per_row"], -NormalDist().inv_cdf((1 - level) / 2)
        return _core.auc_interval(columns["roc_auc"][row], variance=columns["variance"][row], z=z)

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

    def pr_curve(self, row: int | None) -> PrCurve:
        return self.sweeps.pr_curve(row, self.areas["per_row"]["average_precision"].tolist())

    def roc(self, row: int | None) -> RocCurve:
        if row is not None:
            sweep, negatives = self.class_sweeps["sweeps"][row], self.class_sweeps["negatives"][row]
            return roc_curve(sweep, negatives, name=self.sweeps.classes.names[row], level=None)
        per_class = tuple(map(self.roc, self.sweeps.with_truth()))
        pooled = self.samples.engine.sweeps(pooled=True)
        [sweep], [negatives] = pooled["sweeps"], pooled["negatives"]
        return roc_curve(sweep, negatives, name="micro average", level=None, per_class=per_class)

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
        cells = samples.engine.confusion()
        return Confusion(
            labels=samples.classes.names,
            counts=cells.astype(np.int64) if samples.weights is None else cells,
            background=False,
            confidence=samples.threshold,
            iou=None,
        )
