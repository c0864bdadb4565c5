"""The curves that a classifier's pictures and report show.

Whole curves take hundreds of bytes for each score. So a large classifier's are made a class at a time, at no
more points than can be seen. Each point has its real counts, and the areas are those of the whole curves.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import _core
from .._metrics.calibration import CalibrationCurve, are_probabilities, calibration
from .._metrics.curves import ConfidenceCurve, PrCurve, RocCurve
from .._render.page.content import Slider
from .._render.series import class_strips
from .._sweeps import Sweeps, roc_curve, slider_stops
from .scores import POOLED, ClassifierScores

if TYPE_CHECKING:
    from .._render.chart import Floats

# Curves with up to this many points in all are drawn from the whole.
MOST_WHOLE = 1 << 17
# The search for the best F1 counts at this many hits in each pass over the scores.
HITS_PER_PASS = 1 << 16
_BINS = 10


class Drawing(NamedTuple):
    """`sweeps` and `negatives` are by row of scores. `slider` has no note."""

    sweeps: Sweeps
    negatives: Sequence[float]
    slider: Slider
    confidence_curve: ConfidenceCurve
    pr_curve: PrCurve
    roc: RocCurve
    calibration: CalibrationCurve | None


def drawing(scores: ClassifierScores) -> Drawing:
    samples, row = scores.samples, scores.samples.row(None)
    if samples.outline["most_points"] > MOST_WHOLE:
        return _thinned(scores, row)
    sweeps, whole = scores.sweeps, scores.class_sweeps.whole
    return Drawing(
        sweeps,
        whole["negatives"],
        sweeps.slider(row, samples.threshold, ""),
        sweeps.confidence_curve(row),
        scores.pr_curve(row),
        scores.roc(row),
        scores.calibration(row, _BINS) if are_probabilities(whole["sweeps"]) else None,
    )


def _thinned(scores: ClassifierScores, row: int | None) -> Drawing:
    samples, areas = scores.samples, scores.areas["per_row"]
    overview, rows = samples.engine.overview(row, HITS_PER_PASS), len(samples.scored_classes)
    mean = overview["curve"].columns()
    # Both columns of a binary problem set the slider's range, and only one is in the overview.
    ends = mean["confidence"][[0, -1]].tolist() if row is None or rows == 1 else _ends(scores)
    best = overview["curve"].best()["confidence"]
    stops = slider_stops(ends, rows, best, best if samples.threshold is None else samples.threshold)
    # A score on an edge of the calibration's bins belongs to the bin below.
    edges = np.nextafter(np.arange(1, _BINS) / _BINS, 1)
    # A lone class is the bold line, which may stray by half a pixel.
    strips = class_strips(rows) if row is None else 2 * class_strips(1)
    thinned = samples.engine.thinned(None, [*stops, *edges], strips)

    sweeps = replace(scores.sweeps, sweeps=thinned["sweeps"], mean=overview["curve"])
    slider, negatives = sweeps.slider(row, samples.threshold, "", best), thinned["negatives"]
    lines = list(map(_area_line, thinned["sweeps"], thinned["heights"]))

    def roc(row: int) -> RocCurve:
        auc = float(areas["roc_auc"][row])
        return roc_curve(sweeps.sweeps[row], negatives[row], name=sweeps.name(row), level=None, auc=auc)

    reliability = None
    if are_probabilities(thinned["sweeps"]):
        means = thinned["means"] if row is None else [thinned["means"][row]]
        reliability = (
            scores.calibration(None, _BINS)
            if row is None and samples.task == "multi-class"
            else calibration(means, name=sweeps.name(row), iou=None, bins=_BINS, confidence=None)
        )
    return Drawing(
        sweeps,
        negatives,
        slider,
        sweeps.confidence_curve(row),
        sweeps.pr_curve(row, areas["average_precision"].tolist(), lines),
        _pooled_roc(mean, slider, overview["auc"], tuple(map(roc, sweeps.with_truth())))
        if row is None
        else roc(row),
        reliability,
    )


def _ends(scores: ClassifierScores) -> list[float]:
    """Each class's least and greatest score, among the samples that have weight."""
    sweeps = scores.samples.engine.thinned(None, [], 1)["sweeps"]
    return [end for sweep in sweeps for end in sweep.score_range() or ()]


def _area_line(sweep: _core.Sweep, heights: Floats) -> Floats:
    """Recall and precision in turn, along the stairs whose area is AP."""
    rising = np.isfinite(heights)
    edges = np.r_[0.0, sweep.tp[rising] / sweep.positives]
    return np.column_stack([np.repeat(edges, 2)[1:-1], np.repeat(heights[rising].clip(0, 1), 2)]).ravel()


def _pooled_roc(
    mean: dict[str, Floats], slider: Slider, auc: float, per_class: tuple[RocCurve, ...]
) -> RocCurve:
    """The mean curve's counts are those of the pooled classes. The slider's dot needs its stops as well."""
    within = (mean["confidence"][-1] < slider.stops) & (slider.stops < mean["confidence"][0])
    confidence = np.r_[math.inf, mean["confidence"], slider.stops[within]]
    order = np.unique(-confidence, return_index=True)[1]
    tp, fp = (
        # Weights that were added in two orders can differ in their last bits.
        np.maximum.accumulate(np.r_[0.0, mean[key], stops.sum(axis=0)[within]][order])
        for key, stops in (("tp", slider.tp), ("fp", slider.fp))
    )
    with np.errstate(invalid="ignore"):
        rates = {"fpr": fp / fp[-1], "tpr": tp / tp[-1]}
    return RocCurve(
        name=POOLED,
        level=None,
        confidence=confidence[order],
        auc=auc,
        positives=float(tp[-1]),
        negatives=float(fp[-1]),
        per_class=per_class,
        **rates,
    )
