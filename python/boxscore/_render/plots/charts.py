"""What each curve's picture holds: points, legend texts and headings. Nothing here needs matplotlib."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..._base.arguments import choice
from ..text import count, rate
from .canvas import confidence_text, iou_facts
from .thinning import MAIN_STRIPS, area_steps, class_strips, steps, thin

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve

Floats: TypeAlias = "NDArray[np.float64]"

METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}

# Means this close are equal, as they are to best_threshold, so that both name the same confidence.
_SLACK = 1e-12


@dataclass(frozen=True, kw_only=True)
class Series:
    """One line. `caption` follows the name in the legend, and `merit` ranks the classes.

    `table` holds the curve's own points among those drawn; `x` and `y` add corners and ends.
    """

    name: str
    caption: str
    merit: float = math.nan
    x: Floats
    y: Floats
    table: dict[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A bold line over its classes' lines. `measure` says what the classes' captions are."""

    title: str
    facts: list[str]
    notes: list[str]
    x_label: str
    y_label: str
    main: Series
    classes: list[Series]
    measure: str
    x_range: tuple[float, float] = (0.0, 1.0)
    # The x axis is linear up to here and logarithmic beyond.
    log_from: float | None = None
    mark: tuple[float, float] | None = None
    guide: float | None = None
    chance: bool = False
    # Shown in place of lines, where there are none.
    excuse: str = "No predictions"


def confidence_chart(curve: ConfidenceCurve, metric: str) -> Chart:
    word = METRICS[choice(metric, "metric", METRICS)]
    low, high = _confidence_range(curve.confidence)
    best_f1 = _peak(curve.f1)
    guide = None if best_f1 is None else float(curve.confidence[best_f1])

    def series(member: ConfidenceCurve, strips: int) -> Series:
        values = getattr(member, metric)
        columns = {metric: values, "tp": member.tp, "fp": member.fp, "fn": member.fn}
        kept = thin(member.confidence, values, strips)
        table = _take(kept, confidence=member.confidence, **columns)
        x, y = steps(member.confidence, values, kept)
        # Above the top score nothing is kept: recall and F1 are 0, and precision is undefined.
        nothing = math.nan if metric == "precision" else 0.0
        if np.isfinite(y).any():
            x, y = np.r_[high, x[0], x, low], np.r_[nothing, nothing, y, y[-1]]
        above = 0 if guide is None else np.count_nonzero(member.confidence >= guide)
        merit = float(values[above - 1]) if above else nothing
        return Series(name=member.name, caption=_short_rate(merit), merit=merit, x=x, y=y, table=table)

    values = getattr(curve, metric)
    # Of equal precisions the lowest confidence finds most; of equal recalls the highest errs least.
    peak = _peak(values, last=metric == "precision")
    mark = None if peak is None else (float(curve.confidence[peak]), float(values[peak]))
    caption = "-" if mark is None else f"{mark[1]:.2f} at {confidence_text(mark[0])}"
    means = metric == "precision" and len(curve.per_class) > 1
    return Chart(
        title=f"{word}-Confidence Curve",
        facts=iou_facts(curve.iou) + ([] if guide is None else [f"best F1 at {confidence_text(guide)}"]),
        notes=["The mean leaves out a class with no prediction left."] if means else [],
        x_label="Confidence",
        y_label=word,
        main=replace(series(curve, MAIN_STRIPS), caption=caption),
        classes=[series(member, class_strips(len(curve.per_class))) for member in curve.per_class],
        measure=word if guide is None else f"{word} at {confidence_text(guide)}",
        x_range=(low, high),
        mark=mark,
        guide=guide,
        excuse="No truth to find" if len(curve.confidence) else "No predictions",
    )


def pr_chart(curve: PrCurve) -> Chart:
    at = "" if curve.iou is None else f"@{curve.iou:g}"

    def series(member: PrCurve, strips: int) -> Series:
        columns = {"precision": member.precision, "envelope": _envelope(member.precision)}
        kept = thin(member.recall, columns["envelope" if member._line else "precision"], strips)
        table = _take(kept, confidence=member.confidence, recall=member.recall, **columns)
        x, y = member._line or area_steps(member.recall, member.precision, kept)
        return Series(name=member.name, caption=rate(member.ap), merit=member.ap, x=x, y=y, table=table)

    classes = [series(member, class_strips(len(curve.per_class))) for member in curve.per_class]
    if classes:
        main = _mean_line(curve, classes, f"{rate(curve.ap)} mAP{at}")
    else:
        main = replace(series(curve, MAIN_STRIPS), caption=f"{rate(curve.ap)} AP{at}")
    return Chart(
        title="Precision-Recall Curve",
        facts=[*iou_facts(curve.iou), "the area under a line is its AP"],
        notes=[],
        x_label="Recall",
        y_label="Precision",
        main=main,
        classes=classes,
        measure=f"AP{at}",
        excuse="No truth to find" if len(curve.confidence) else "No predictions",
    )


def roc_chart(curve: RocCurve) -> Chart:
    samples = f"{curve.level or 'sample'}s"

    def lack(member: RocCurve) -> str:
        return f"no {'negative' if member.positives else 'positive'} {samples}"

    def series(member: RocCurve, strips: int) -> Series:
        # Strips run along the curve, since strips of fpr would cut the corner of its steep start.
        kept = thin(np.nan_to_num(member.fpr) + np.nan_to_num(member.tpr), member.tpr, strips)
        table = _take(kept, confidence=member.confidence, fpr=member.fpr, tpr=member.tpr)
        caption = f"({lack(member)})" if math.isnan(member.auc) else rate(member.auc)
        x, y = table["fpr"], table["tpr"]
        return Series(name=member.name, caption=caption, merit=member.auc, x=x, y=y, table=table)

    main = series(curve, MAIN_STRIPS)
    if not math.isnan(curve.auc):
        main = replace(main, caption=f"{main.caption} AUC")
    undefined = sum(math.isnan(member.auc) for member in curve.per_class)
    if curve.per_class and not any(member.negatives for member in curve.per_class):
        reason = f"No class has negative {samples}"
    elif not math.isnan(curve.auc):
        reason = f"No class has both positive and negative {samples}"
    else:
        reason = f"There are {lack(curve)}"
    notes = []
    if 0 < undefined < len(curve.per_class):
        notes = [
            f"No curve for {undefined:,} of {len(curve.per_class):,} classes, "
            f"which lack positive or negative {samples}."
        ]
    elif undefined and not math.isnan(curve.auc):
        notes = [f"{reason}."]
    return Chart(
        title="ROC Curve" + (f", {curve.level} level" if curve.level else ""),
        facts=[f"{count(curve.positives)} positive and {count(curve.negatives)} negative {samples}"],
        notes=notes,
        x_label="False positive rate",
        y_label="True positive rate",
        main=main,
        classes=[series(member, class_strips(len(curve.per_class))) for member in curve.per_class],
        measure="AUC",
        chance=True,
        excuse=f"{reason},\nso ROC is undefined."
        + ("\nSee the FROC curve." if curve.level and curve.positives else ""),
    )


def froc_chart(curve: FrocCurve) -> Chart:
    alarms = curve.false_alarms_per_image
    most = float(alarms[-1]) if len(alarms) else 0.0
    budget = min(1.0, most)
    # The axis spans at most five decades, and none below one false alarm in the whole set.
    least = max(float(alarms[alarms > 0][0]), most / 1e5) if most > 0 else 1.0
    log_from = 10.0 ** math.floor(math.log10(least))

    def series(member: FrocCurve, strips: int) -> Series:
        rates = member.false_alarms_per_image
        kept = thin(np.log1p(rates / log_from), member.recall, strips)
        table = _take(kept, confidence=member.confidence, false_alarms_per_image=rates, recall=member.recall)
        x, y = steps(rates, member.recall, kept)
        if np.isfinite(y).any():
            x, y = np.r_[0.0, x[0], x], np.r_[0.0, 0.0, y]
        within = np.count_nonzero(rates <= budget)
        merit = float(member.recall[within - 1]) if within else 0.0
        return Series(name=member.name, caption=_short_rate(merit), merit=merit, x=x, y=y, table=table)

    main = series(curve, MAIN_STRIPS)
    sums = len(curve.per_class) > 1
    return Chart(
        title="FROC Curve",
        facts=iou_facts(curve.iou),
        notes=["The bold line adds up the classes' false alarms and averages their recall."] if sums else [],
        x_label="False alarms per image",
        y_label="Recall",
        main=replace(main, caption=f"{main.caption} at {budget:.3g} per image"),
        classes=[series(member, class_strips(len(curve.per_class))) for member in curve.per_class],
        measure=f"Recall at {budget:.3g} per image",
        x_range=(0.0, max(most, log_from) * 1.2),
        log_from=log_from,
        mark=(budget, main.merit),
        guide=budget,
        excuse="No truth to find" if len(alarms) else "No predictions",
    )


def _take(kept: NDArray[np.intp], **columns: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {key: column[kept] for key, column in columns.items()}


def _short_rate(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2f}"


def _peak(values: Floats, *, last: bool = False) -> int | None:
    if not np.isfinite(values).any():
        return None
    return int(np.flatnonzero(values >= np.nanmax(values) - _SLACK)[-1 if last else 0])


def _confidence_range(confidence: Floats) -> tuple[float, float]:
    """0 to 1, unless the scores lie outside it, as logits do."""
    finite = confidence[np.isfinite(confidence)]
    if not len(finite) or 0 <= finite[-1] <= finite[0] <= 1:
        return 0.0, 1.0
    margin = 0.02 * ((finite[0] - finite[-1]) or abs(finite[0]))
    return float(finite[-1] - margin), float(finite[0] + margin)


def _envelope(precision: Floats) -> Floats:
    return np.fmax.accumulate(precision[::-1])[::-1]


def _mean_line(curve: PrCurve, classes: list[Series], caption: str) -> Series:
    """A class counts as 0 at recalls that it never reaches, as it does in its AP."""
    lines = [(own.x, own.y) for own in classes if np.isfinite(own.x).any()]
    grid = np.arange(MAIN_STRIPS + 1 if lines else 0) / MAIN_STRIPS
    corners = np.unique(np.concatenate([[], *(across for across, _ in lines)]))
    x = np.union1d(grid, corners) if len(corners) <= 4 * MAIN_STRIPS else grid
    # Where a line drops, it has one height from the left and another from the right.
    sides = np.zeros((len(x), 2))
    for across, up in lines:
        sides[:, 0] += np.interp(-x, -across[::-1], up[::-1], left=0.0) / len(classes)
        sides[:, 1] += np.where(x < across[-1], np.interp(x, across, up), 0.0) / len(classes)
    blank, heights = np.full_like(grid, math.nan), sides[x.searchsorted(grid), 0]
    table = {"confidence": blank, "recall": grid, "precision": blank, "envelope": heights}
    x, y = np.repeat(x, 2)[:-1], sides.ravel()[:-1]
    return Series(name=curve.name, caption=caption, merit=curve.ap, x=x, y=y, table=table)
