"""What `evaluate_classifier` returns."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np

from .._base.arguments import choice, jsonable, number
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._metrics.calibration import CalibrationCurve, calibration
from .._metrics.confusion import MAX_CLASSES, Confusion, rows
from .._metrics.curves import ConfidenceCurve, PrCurve, RocCurve
from .._metrics.thresholds import OperatingPoint, Threshold
from .._sweeps import ALL_CLASSES, Classes, Sweeps, roc_curve
from .areas import Areas, one_vs_one
from .bins import Binned
from .counts import AVERAGES, mean
from .samples import Samples
from .summary import html, summary


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierResult:
    """A classifier's scores. An undefined value is NaN.

    `label` picks a class, by label or name, to take against the rest. Without it, the answer is about
    the positive class of a binary problem, and otherwise about all classes.
    """

    __module__ = "boxscore"

    _samples: Samples
    warnings: tuple[BoxscoreWarning, ...]

    def metrics(self, *, average: str | None = None) -> dict[str, float]:
        """`accuracy`, `precision`, `recall`, `f1`, `roc_auc` and `average_precision`.

        `average` is "macro", "weighted" or "micro"; by default, the positive class or else "macro".
        Averaged precision, recall and F1 are scikit-learn's, in which a class's 0/0 counts as 0.
        A binary problem's `roc_auc` and `average_precision` are always the positive class's.
        """
        return self._metrics(self._samples, average)

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe, one row per class."""
        return self._per_class(self._samples)

    def roc_auc(
        self,
        *,
        label: Label | None = None,
        average: str = "macro",
        multi_class: str = "ovr",
        max_fpr: float = 1.0,
    ) -> float:
        """The area under the ROC curve: of each class against the rest ("ovr"), or of each pair ("ovo").

        With `max_fpr`, the area up to that rate, rescaled so that chance is 0.5 and the best is 1.
        """
        samples, row = self._samples, self._samples.row(label)
        choice(average, "average", AVERAGES)
        max_fpr = number(max_fpr, "max_fpr", 1e-100, 1)
        if choice(multi_class, "multi_class", ("ovr", "ovo")) == "ovo" and samples.task != "binary":
            if samples.task == "multi-label" or label is not None or average == "micro" or max_fpr < 1:
                raise InputError(
                    'multi_class="ovo" is a macro or weighted mean over the pairs of a multi-class problem, '
                    'and takes no label or max_fpr; use "ovr"'
                )
            if isinstance(samples, Binned):
                raise InputError('multi_class="ovo" needs every sample; use "ovr", or leave bins out')
            return one_vs_one(samples.truth, samples.scored().scores, samples.weights, average)
        if row is not None and max_fpr == 1:
            return float(self._areas.auc[row])
        if row is not None:
            return float(samples.scored().only(row).areas(max_fpr).auc[0])
        return self._averaged_areas(average, max_fpr)[0]

    def roc_auc_error_bound(self, *, label: Label | None = None, average: str = "macro") -> float:
        """The most that `roc_auc` with these arguments can differ from the exact figure. 0 without `bins`."""
        samples, row = self._samples, self._samples.row(label)
        choice(average, "average", AVERAGES)
        if not isinstance(samples, Binned):
            return 0.0
        scores = samples.binned if row is None else samples.binned.only(row)
        return (scores.pooled() if average == "micro" else scores).error_bound(weighted=average == "weighted")

    def roc_auc_interval(self, *, label: Label | None = None, level: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for one class's AUC; NaN with under two positives or negatives."""
        row = self._samples.row(label)
        if row is None:
            raise InputError("the interval is for one class against the rest; name it with label")
        if self._samples.weights is not None:
            raise InputError("DeLong's interval is not defined for weighted samples; leave weights out")
        if not 0 < number(level, "level") < 1:
            raise InputError(f"level is {level!r}; give a number between 0 and 1, such as 0.95")
        return self._areas.interval(row, float(level))

    def pr_curve(self, *, label: Label | None = None) -> PrCurve:
        """Precision against recall."""
        row = self._samples.row(label)
        return self._sweeps[0].pr_curve(row, self._areas.average_precision.tolist())

    def confidence_curve(self, *, label: Label | None = None) -> ConfidenceCurve:
        """Counts, precision, recall and F1 at every distinct score."""
        row = self._samples.row(label)
        return self._sweeps[0].confidence_curve(row)

    def roc(self, *, label: Label | None = None) -> RocCurve:
        """The ROC curve. Over all classes it pools their scores, so its `auc` is the micro average."""
        row = self._samples.row(label)
        sweeps, negatives = self._sweeps

        def own(row: int) -> RocCurve:
            return roc_curve(sweeps.sweeps[row], negatives[row], name=sweeps.classes.names[row], level=None)

        if row is not None:
            return own(row)
        ((pooled_negatives, pooled),) = self._samples.scored().pooled().sweeps()
        per_class = tuple(map(own, sweeps.with_truth()))
        return roc_curve(pooled, pooled_negatives, name="micro average", level=None, per_class=per_class)

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold],
        *,
        label: Label | None = None,
    ) -> OperatingPoint:
        """Counts and rates when scores at or above `confidence`, one value or one per class, are positive."""
        row = self._samples.row(label)
        return self._sweeps[0].at(row, confidence)

    @overload
    def best_threshold(
        self,
        *,
        beta: float = ...,
        label: Label | None = ...,
        per_class: Literal[False] = ...,
        min_precision: float | None = ...,
        min_recall: float | None = ...,
    ) -> Threshold: ...

    @overload
    def best_threshold(
        self,
        *,
        beta: float = ...,
        per_class: Literal[True],
        min_precision: float | None = ...,
        min_recall: float | None = ...,
    ) -> dict[Label, Threshold]: ...

    def best_threshold(
        self,
        *,
        beta: float = 1.0,
        label: Label | None = None,
        per_class: bool = False,
        min_precision: float | None = None,
        min_recall: float | None = None,
    ) -> Threshold | dict[Label, Threshold]:
        """The confidence with the best F-beta among those that meet the targets.

        With `per_class`, one for each class that has scores and truth; `at` accepts the answer.
        """
        row, sweeps = self._samples.row(label), self._sweeps[0]

        def best(row: int | None) -> Threshold:
            return sweeps.best_threshold(row, beta=beta, min_precision=min_precision, min_recall=min_recall)

        if per_class and label is not None:
            raise InputError("label picks one class and per_class asks for all; give one of them")
        return {sweeps.classes.labels[r]: best(r) for r in sweeps.with_truth()} if per_class else best(row)

    def confusion(self, *, confidence: float | None = None) -> Confusion:
        """The matrix of the decisions. For a binary problem, `confidence` replaces the threshold."""
        return self._samples.at(confidence).confusion()

    def calibration(
        self, *, label: Label | None = None, bins: int = 10, confidence: float | None = None
    ) -> CalibrationCurve:
        """The reliability curve and ECE of the scores, or of those at or above `confidence`.

        Without `label`, a multi-class problem is judged by each sample's top score, and a multi-label one
        by all its scores together.
        """
        row, (sweeps, _) = self._samples.row(label), self._sweeps
        if row is not None:
            name, chosen = sweeps.classes.names[row], [sweeps.sweeps[row]]
        elif self._samples.task == "multi-class":
            name, chosen = "top score", [sweep for _, sweep in self._samples.top_scored().sweeps()]
        else:
            name, chosen = ALL_CLASSES, list(sweeps.sweeps)
        return calibration(chosen, name=name, iou=None, bins=bins, confidence=confidence)

    def to_dict(self, *, confidence: float | None = None) -> dict[str, Any]:
        """Plain JSON values, with null for whatever is undefined. `confidence` replaces the threshold."""
        samples = self._samples.at(confidence)
        has_interval = samples.task == "binary" and samples.scores is not None and samples.weights is None
        confusion = _confusion(samples)
        return {
            "schema": 1,
            "task": samples.task,
            "samples": len(samples),
            "positive": None if samples.positive is None else samples.classes.labels[samples.positive],
            "metrics": jsonable(self._metrics(samples, None)),
            "averages": {average: jsonable(samples.counts.averaged(average)) for average in AVERAGES},
            "roc_auc_interval": jsonable(self.roc_auc_interval()) if has_interval else None,
            "roc_auc_error_bound": None if samples.scores is None else jsonable(self.roc_auc_error_bound()),
            "per_class": rows(self._per_class(samples)),
            "operating_point": _operating_point(samples),
            "confusion": confusion.to_dict() if confusion else None,
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def save(self, folder: str | os.PathLike[str], *, confidence: float | None = None) -> None:
        """Write report.html, result.json, and each curve and matrix as a picture and as CSV."""
        from .._metrics.saving import save_folder
        from .report import classifier_report

        samples, scored = self._samples.at(confidence), self._samples.scores is not None
        roc = self.roc() if scored else None
        save_folder(
            folder,
            summary=self.to_dict(confidence=confidence),
            confusion=_confusion(samples),
            confidence_curve=self.confidence_curve() if scored else None,
            pr_curve=self.pr_curve() if scored else None,
            roc=roc,
            froc=None,
            report=classifier_report(self, samples, roc),
        )

    def __repr__(self) -> str:
        return summary(self, self._samples)

    def _repr_html_(self) -> str:
        return html(self, self._samples)

    def __reduce__(self) -> tuple[Any, ...]:
        # Whatever has been computed is left behind, and computed again when asked for.
        return ClassifierResult, (replace(self._samples), self.warnings)

    @cached_property
    def _areas(self) -> Areas:
        return self._samples.scored().areas()

    @cached_property
    def _sweeps(self) -> tuple[Sweeps, Sequence[float]]:
        """Sweeps take three times the memory of the scores, so they wait until a curve needs them."""
        samples = self._samples
        negatives, sweeps = zip(*samples.scored().sweeps(), strict=True)
        classes = Classes(
            tuple(samples.classes.labels[position] for position in samples.scored_classes),
            tuple(samples.classes.names[position] for position in samples.scored_classes),
        )
        return Sweeps(classes, sweeps, weighted=samples.weights is not None), negatives

    def _averaged_areas(self, average: str, max_fpr: float = 1.0) -> tuple[float, float]:
        if average == "micro":
            return self._samples.scored().pooled().areas(max_fpr).averaged(average)
        return (self._areas if max_fpr == 1 else self._samples.scored().areas(max_fpr)).averaged(average)

    def _metrics(self, samples: Samples, average: str | None) -> dict[str, float]:
        counts = samples.counts
        if average is None and samples.positive is not None:
            rates = {key: float(values[samples.positive]) for key, values in counts.rates().items()}
        else:
            rates = counts.averaged(choice("macro" if average is None else average, "average", AVERAGES))
        if samples.scores is None:
            auc = precision = math.nan
        elif (row := samples.row(None)) is not None:
            auc, precision = float(self._areas.auc[row]), float(self._areas.average_precision[row])
        else:
            auc, precision = self._averaged_areas(average or "macro")
        return {"accuracy": counts.accuracy, **rates, "roc_auc": auc, "average_precision": precision}

    def _per_class(self, samples: Samples) -> dict[str, Any]:
        counts = samples.counts
        areas = np.full((2, len(counts.tp)), math.nan)
        if samples.scores is not None:
            areas[:, samples.scored_classes] = self._areas.auc, self._areas.average_precision
        return {
            "label": list(samples.classes.labels),
            "name": list(samples.classes.names),
            "truths": counts.truths.copy(),
            "predictions": counts.predictions,
            "tp": counts.tp.copy(),
            "fp": counts.fp.copy(),
            "fn": counts.fn.copy(),
            # Weights can round to just under zero.
            "tn": np.maximum(counts.total - counts.truths - counts.fp, 0),
            **counts.rates(),
            "roc_auc": areas[0],
            "average_precision": areas[1],
        }


def _confusion(samples: Samples) -> Confusion | None:
    has_matrix = samples.task != "multi-label" and len(samples.classes.labels) <= MAX_CLASSES
    return samples.confusion() if has_matrix and samples.decided else None


def _operating_point(samples: Samples) -> dict[str, Any] | None:
    """What `at(threshold)` gives, read from the counts so that no sweep has to be kept."""
    if samples.threshold is None:
        return None
    counts = samples.counts
    if samples.positive is None:
        members = slice(None)
        # A class with truth has a recall and an F1. It has no precision if nothing of it is kept.
        rates = {key: mean(values[counts.truths > 0]) for key, values in counts.rates().items()}
    else:
        members = slice(samples.positive, samples.positive + 1)
        rates = {key: float(values[samples.positive]) for key, values in counts.rates().items()}
    tp, fp, fn = (column[members].sum().item() for column in (counts.tp, counts.fp, counts.fn))
    return OperatingPoint(confidence=samples.threshold, iou=None, tp=tp, fp=fp, fn=fn, **rates).to_dict()
