"""The folder that a detector's or a classifier's `save` writes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._render.chart import Chart, MatrixChart
from .._render.folder import STEMS, save_result
from .._render.page import page
from .._render.page.content import Report, at_stops
from .confusion import Confusion
from .curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve


def save_folder(
    folder: str | os.PathLike[str],
    *,
    summary: dict[str, Any],
    report: Report,
    confusion: Confusion | None,
    confidence_curve: ConfidenceCurve | None,
    pr_curve: PrCurve | None,
    roc: RocCurve | None,
    froc: FrocCurve | None,
    notes: Sequence[str] = (),
    threads: int | None = None,
) -> None:
    """Write result.json and report.html, and a PNG and a CSV for each chart of whatever is not None.

    `notes` go on each curve's picture, which may be passed on without the page.
    """
    matrices: dict[str, MatrixChart] = {}
    if confusion:
        matrices["confusion_matrix"] = confusion._chart(None)
        matrices["confusion_matrix_normalized"] = confusion._chart("truth")
    curves: dict[str, Chart] = {}
    if confidence_curve:
        curves = {STEMS[metric]: confidence_curve._chart(metric) for metric in ("precision", "recall", "f1")}
    others = {"PR_curve": pr_curve, "ROC_curve": roc, "FROC_curve": froc}
    curves |= {stem: curve._chart() for stem, curve in others.items() if curve}

    # The slider moves a dot along these two curves, which needs its x and y at each stop.
    marks = {}
    if roc and (slider := report.slider):
        marks["ROC_curve"] = [at_stops(roc.confidence, axis, slider.stops) for axis in (roc.fpr, roc.tpr)]
    if froc and (slider := report.slider):
        axes = froc.false_alarms_per_image, froc.recall
        marks["FROC_curve"] = [at_stops(froc.confidence, axis, slider.stops) for axis in axes]
    pictures = {stem: chart.noting(notes) for stem, chart in curves.items()}
    for group in report.groups:
        pictures |= {
            group.name + STEMS[key]: chart.noting(group.notes) for key, chart in group.charts.items()
        }
    save_result(folder, summary, partial(page, report, curves, marks), matrices | pictures, threads)
