"""What `evaluate_classifier` returns."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, overload

from .._base.arguments import choice, number, whole
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._metrics.calibration import CalibrationCurve
from .._metrics.confusion import Confusion
from .._metrics.curves import ConfidenceCurve, PrCurve, RocCurve
from .._metrics.thresholds import OperatingPoint, Threshold
from .._render.document import Displayed, Document
from .._render.json_text import with_lists
from . import summary
from .samples import Samples
from .scores import AVERAGES, ClassifierScores


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierResult(Displayed):
    """A classifier's scores. An undefined value is NaN.

    `label` picks a class, by label or name, to take against the rest. Without it, the answer is about
    the positive class of a binary problem, and otherwise about all classes.
    """

    __module__ = "boxscore"

    _samples: Samples
    warnings: tuple[BoxscoreWarning, ...]

    def metrics(self, *, average: str | None = None) -> dict[str, float]:
        """`accuracy`, `precision`, `recall`, `f1`, `roc_auc`, `average_precision` and `top5_accuracy`.

        `average` is "macro", "weighted" or "micro"; by default, the positive class or else "macro".
        Averaged precision, recall and F1 are scikit-learn's, in which a class's 0/0 counts as 0.
        A binary problem's `roc_auc` and `average_precision` are always the positive class's.
        """
        return self._scores.metrics(None if average is None else choice(average, "average", AVERAGES))

    def top_k_accuracy(self, k: int) -> float:
        """The share of the samples whose true class is among the `k` with the highest scores.

        Of classes with one score, the first ranks higher, as it does for `accuracy`. The share is 1 where
        there are no more than `k` classes, and NaN for multi-label or where the input does not rank so far.
        """
        return self._scores.top_k_accuracy(whole(k, "k", 1, sys.maxsize))

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe, one row per class."""
        return self._scores.per_class()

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
                    'and takes no label or max_fpr; use "ovr"',
                    place="multi_class",
                )
            if samples.binned:
                raise InputError('multi_class="ovo" needs every sample; use "ovr", or leave bins out')
            return samples.engine.one_vs_one(average)
        return self._scores.area_figures(row, average, max_fpr)["roc_auc"]

    def roc_auc_error_bound(self, *, label: Label | None = None, average: str = "macro") -> float:
        """The most that `roc_auc` with these arguments can differ from the exact figure. 0 without `bins`."""
        row = self._samples.row(label)
        return self._samples.engine.auc_error_bound(row, choice(average, "average", AVERAGES))

    def roc_auc_interval(self, *, label: Label | None = None, level: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for one class's AUC; NaN with under two positives or negatives."""
        row = self._samples.row(label)
        if row is None:
            raise InputError(
                "the interval is for one class against the rest; name it with label", place="label"
            )
        if self._samples.weights is not None:
            raise InputError("DeLong's interval is not defined for weighted samples; leave weights out")
        if not 0 < number(level, "level") < 1:
            raise InputError(
                f"level is {level!r}; give a number between 0 and 1, such as 0.95", place="level"
            )
        return self._scores.auc_interval(row, float(level))

    def pr_curve(self, *, label: Label | None = None) -> PrCurve:
        """Precision against recall."""
        return self._scores.pr_curve(self._samples.row(label))

    def confidence_curve(self, *, label: Label | None = None) -> ConfidenceCurve:
        """Counts, precision, recall and F1 at every distinct score."""
        return self._scores.confidence_curve(self._samples.row(label))

    def roc(self, *, label: Label | None = None) -> RocCurve:
        """The ROC curve. Over all classes it pools their scores, so its `auc` is the micro average."""
        return self._scores.roc(self._samples.row(label))

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold],
        *,
        label: Label | None = None,
    ) -> OperatingPoint:
        """Counts and rates when scores at or above `confidence`, one value or one per class, are positive."""
        row = self._samples.row(label)
        return self._scores.sweeps.at(row, confidence)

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
        row, sweeps = self._samples.row(label), self._scores.sweeps

        def best(row: int | None) -> Threshold:
            return sweeps.best_threshold(row, beta=beta, min_precision=min_precision, min_recall=min_recall)

        if per_class and label is not None:
            raise InputError("label picks one class and per_class asks for all; give one of them")
        return {sweeps.classes.labels[r]: best(r) for r in sweeps.with_truth()} if per_class else best(row)

    def confusion(self, *, confidence: float | None = None) -> Confusion:
        """The matrix of the decisions. For a binary problem, `confidence` replaces the threshold."""
        return self._scores.at(confidence).confusion()

    def calibration(
        self, *, label: Label | None = None, bins: int = 10, confidence: float | None = None
    ) -> CalibrationCurve:
        """The reliability curve and ECE of the scores, or of those at or above `confidence`.

        Without `label`, a multi-class problem is judged by each sample's top score, and a multi-label one
        by all its scores together.
        """
        return self._scores.calibration(self._samples.row(label), bins, confidence)

    def to_dict(self, *, confidence: float | None = None) -> dict[str, Any]:
        """Plain JSON values, with null for whatever is undefined. `confidence` replaces the threshold."""
        return with_lists(summary.fields(self._scores.at(confidence), self.warnings))

    def save(self, folder: str | os.PathLike[str], *, confidence: float | None = None) -> None:
        """Write report.html, result.json, and each curve and matrix as a picture and as CSV."""
        from . import report

        report.save(self._scores.at(confidence), self.warnings, folder)

    def __copy__(self) -> ClassifierResult:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Whatever has been computed is left behind, and computed again when asked for.
        return ClassifierResult, (replace(self._samples), self.warnings)

    def _fields(self) -> dict[str, Any]:
        """What `to_dict` gives, with the matrix still an array."""
        return summary.fields(self._scores, self.warnings)

    def _document(self) -> Document:
        return summary.document(self._scores, self.warnings)

    @cached_property
    def _scores(self) -> ClassifierScores:
        return ClassifierScores(self._samples)
