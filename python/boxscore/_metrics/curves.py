"""The curves that detectors and classifiers share.

Each has one point per distinct score, by falling confidence, or only some of those points where it is for a
large report or from a cluster. A curve over all classes holds each class's curve in `per_class`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import choice, frozen
from .._render import series as drawn
from .._render.chart import Chart, Floats, Series
from .._render.document import Document, Table
from .._render.text import count, iou_facts, rate, short_confidence, short_rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_POINTS_SHOWN = 15
_METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Curve:
    name: str
    confidence: Floats
    # What `iou` is a threshold of, where a curve has one.
    _measure: str = "IoU"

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
        note = f"{len(shown)} evenly spaced points." * (len(shown) < points)
        return Document(repr(self), Table.of(columns), note).html()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the curve on `ax`, or on a new figure. Needs matplotlib."""
        from .._render.plots import show

        return show(self._chart(), ax)

    def _chart(self) -> Chart:
        raise NotImplementedError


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
    precision: Floats
    recall: Floats
    f1: Floats
    per_class: tuple[ConfidenceCurve, ...] = ()

    @staticmethod
    def _of(columns: dict[str, Floats], *, weighted: bool = False, **fields: Any) -> ConfidenceCurve:
        """Makes a curve of the engine's columns, which hold even whole counts as floats."""
        fields |= columns
        if not weighted:
            fields |= {key: columns[key].astype(np.int64) for key in ("tp", "fp", "fn")}
        return ConfidenceCurve(**fields)

    def plot(self, ax: Axes | None = None, *, metric: str = "f1") -> Axes:
        """Draw "precision", "recall" or "f1" against confidence."""
        from .._render.plots import show

        return show(self._chart(metric), ax)

    def _chart(self, metric: str = "f1") -> Chart:
        word = _METRICS[choice(metric, "metric", _METRICS)]
        low, high = drawn.confidence_range(self.confidence)
        best_f1 = drawn.peak_index(self.f1)
        guide = None if best_f1 is None else float(self.confidence[best_f1])

        def series(member: ConfidenceCurve, strips: int) -> Series:
            values = getattr(member, metric)
            columns = {metric: values, "tp": member.tp, "fp": member.fp, "fn": member.fn}
            kept = drawn.thin(member.confidence, values, strips)
            table = drawn.take(kept, confidence=member.confidence, **columns)
            x, y = drawn.steps(member.confidence, values, kept)
            # Above the top score nothing is kept: recall and F1 are 0, and precision is undefined.
            nothing = math.nan if metric == "precision" else 0.0
            if np.isfinite(y).any():
                x, y = np.concatenate([[high, x[0]], x, [low]]), np.concatenate([[nothing] * 2, y, y[-1:]])
            above = 0 if guide is None else np.count_nonzero(member.confidence >= guide)
            merit = float(values[above - 1]) if above else nothing
            return Series(name=member.name, caption=short_rate(merit), merit=merit, x=x, y=y, table=table)

        values = getattr(self, metric)
        # Of equal precisions the lowest confidence finds most; of equal recalls the highest errs least.
        peak = drawn.peak_index(values, last=metric == "precision")
        dot = None if peak is None else (float(self.confidence[peak]), float(values[peak]))
        caption = "-" if dot is None else f"{dot[1]:.2f} at {short_confidence(dot[0])}"
        means = metric == "precision" and len(self.per_class) > 1
        return Chart(
            title=f"{word}-Confidence Curve",
            facts=iou_facts(self.iou, self._measure)
            + ([] if guide is None else [f"best F1 at {short_confidence(guide)}"]),
            notes=["The mean leaves out a class with no prediction left."] if means else [],
            x_label="Confidence",
            y_label=word,
            main=series(self, drawn.MAIN_STRIPS)._replace(caption=caption, dot=dot),
            classes=[series(member, drawn.class_strips(len(self.per_class))) for member in self.per_class],
            measure=word if guide is None else f"{word} at {short_confidence(guide)}",
            x_range=(low, high),
            guide=guide,
            if_empty="No truth to find" if len(self.confidence) else "No predictions",
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrCurve(_Curve):
    """Precision against recall, with no envelope. Over all classes both are class means and `ap` is mAP.

    `plot` draws the line whose area is `ap`.
    """

    iou: float | None
    precision: Floats
    recall: Floats
    ap: float
    per_class: tuple[PrCurve, ...] = ()
    # The recalls and precisions of the line that a detector's protocol takes the area under. A classifier
    # has none: its AP is the area under the steps of the curve itself.
    _line: tuple[Floats, Floats] | None = None
    # A detector's thinned curve does not, since the best precision may lie between its points.
    _gives_envelope: bool = True

    def _chart(self) -> Chart:
        at = "" if self.iou is None else f"@{self.iou:g}"

        def series(member: PrCurve, strips: int) -> Series:
            columns = {"precision": member.precision, "envelope": drawn.envelope(member.precision)}
            kept = drawn.thin(member.recall, columns["envelope" if member._line else "precision"], strips)
            table = drawn.take(kept, confidence=member.confidence, recall=member.recall, **columns)
            if not member._gives_envelope:
                table["envelope"][:] = math.nan
            x, y = member._line or drawn.area_steps(member.recall, member.precision, kept)
            return Series(name=member.name, caption=rate(member.ap), merit=member.ap, x=x, y=y, table=table)

        classes = [series(member, drawn.class_strips(len(self.per_class))) for member in self.per_class]
        if classes:
            main = drawn.mean_line(classes, self.name, f"{rate(self.ap)} mAP{at}", self.ap)
        else:
            main = series(self, drawn.MAIN_STRIPS)._replace(caption=f"{rate(self.ap)} AP{at}")
        return Chart(
            title="Precision-Recall Curve",
            facts=[*iou_facts(self.iou, self._measure), "the area under a line is its AP"],
            x_label="Recall",
            y_label="Precision",
            main=main,
            classes=classes,
            measure=f"AP{at}",
            if_empty="No truth to find" if len(self.confidence) else "No predictions",
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RocCurve(_Curve):
    """True against false positive rate, from (0, 0) at confidence +inf to (1, 1).

    Samples with no score come last, at -inf. `level` is "image" or "object" for a detector and None for
    a classifier. Without positives or without negatives, that rate and `auc` are NaN.
    """

    level: str | None
    fpr: Floats
    tpr: Floats
    auc: float
    positives: float
    negatives: float
    per_class: tuple[RocCurve, ...] = ()

    def _chart(self) -> Chart:
        samples = f"{self.level or 'sample'}s"

        def lack(member: RocCurve) -> str:
            return f"no {'negative' if member.positives else 'positive'} {samples}"

        def series(member: RocCurve, strips: int) -> Series:
            # Strips run along the curve, since strips of fpr would cut the corner of its steep start.
            kept = drawn.thin(np.nan_to_num(member.fpr) + np.nan_to_num(member.tpr), member.tpr, strips)
            table = drawn.take(kept, confidence=member.confidence, fpr=member.fpr, tpr=member.tpr)
            caption = f"({lack(member)})" if math.isnan(member.auc) else rate(member.auc)
            x, y = table["fpr"], table["tpr"]
            return Series(name=member.name, caption=caption, merit=member.auc, x=x, y=y, table=table)

        main = series(self, drawn.MAIN_STRIPS)
        if not math.isnan(self.auc):
            main = main._replace(caption=f"{main.caption} AUC")
        undefined = sum(math.isnan(member.auc) for member in self.per_class)
        if self.per_class and not any(member.negatives for member in self.per_class):
            reason = f"No class has negative {samples}"
        elif not math.isnan(self.auc):
            reason = f"No class has both positive and negative {samples}"
        else:
            reason = f"There are {lack(self)}"
        notes = []
        if 0 < undefined < len(self.per_class):
            notes = [
                f"No curve for {undefined:,} of {len(self.per_class):,} classes, "
                f"which lack positive or negative {samples}."
            ]
        elif undefined and not math.isnan(self.auc):
            notes = [f"{reason}."]
        return Chart(
            title="ROC Curve" + (f", {self.level} level" if self.level else ""),
            facts=[f"{count(self.positives)} positive and {count(self.negatives)} negative {samples}"],
            notes=notes,
            x_label="False positive rate",
            y_label="True positive rate",
            main=main,
            classes=[series(member, drawn.class_strips(len(self.per_class))) for member in self.per_class],
            measure="AUC",
            diagonal=True,
            if_empty=f"{reason},\nso ROC is undefined."
            + ("\nSee the FROC curve." if self.level and self.positives else ""),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FrocCurve(_Curve):
    """Recall against false alarms per image. Over all classes, recall is the class mean."""

    iou: float
    false_alarms_per_image: Floats
    recall: Floats
    per_class: tuple[FrocCurve, ...] = ()

    def _chart(self) -> Chart:
        alarms = self.false_alarms_per_image
        most = float(alarms[-1]) if len(alarms) else 0.0
        budget = min(1.0, most)
        # The axis spans at most five decades, and none below one false alarm in the whole set.
        least = max(float(alarms[alarms > 0][0]), most / 1e5) if most > 0 else 1.0
        log_from = 10.0 ** math.floor(math.log10(least))

        def series(member: FrocCurve, strips: int) -> Series:
            rates = member.false_alarms_per_image
            kept = drawn.thin(np.log1p(rates / log_from), member.recall, strips)
            table = drawn.take(
                kept, confidence=member.confidence, false_alarms_per_image=rates, recall=member.recall
            )
            x, y = drawn.steps(rates, member.recall, kept)
            if np.isfinite(y).any():
                x, y = np.concatenate([[0.0, x[0]], x]), np.concatenate([[0.0, 0.0], y])
            within = np.count_nonzero(rates <= budget)
            merit = float(member.recall[within - 1]) if within else 0.0
            return Series(name=member.name, caption=short_rate(merit), merit=merit, x=x, y=y, table=table)

        main = series(self, drawn.MAIN_STRIPS)
        note = "The bold line adds up the classes' false alarms and averages their recall."
        return Chart(
            title="FROC Curve",
            facts=iou_facts(self.iou, self._measure),
            notes=[note] if len(self.per_class) > 1 else [],
            x_label="False alarms per image",
            y_label="Recall",
            main=main._replace(caption=f"{main.caption} at {budget:.3g} per image", dot=(budget, main.merit)),
            classes=[series(member, drawn.class_strips(len(self.per_class))) for member in self.per_class],
            measure=f"Recall at {budget:.3g} per image",
            x_range=(0.0, max(most, log_from) * 1.2),
            log_from=log_from,
            guide=budget,
            if_empty="No truth to find" if len(alarms) else "No predictions",
        )


def overlay(curves: Sequence[PrCurve | ConfidenceCurve], names: Sequence[str], metric: str) -> Chart:
    """A baseline's bold line and another result's, on the same axes. `metric` is for confidence curves."""
    a, b = (
        curve._chart() if isinstance(curve, PrCurve) else replace(curve, per_class=())._chart(metric)
        for curve in curves
    )
    return a._replace(
        subject=a.main.name,
        facts=iou_facts(curves[0].iou, curves[0]._measure),
        baseline=a.main._replace(name=names[0]),
        main=b.main._replace(name=names[1]),
        x_range=(min(a.x_range[0], b.x_range[0]), max(a.x_range[1], b.x_range[1])),
    )
