"""Whether scores can be read as probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _core
from .._base.arguments import number, whole
from .._base.errors import InputError
from .._render.chart import Chart, Floats, Series
from .._render.text import count, iou_facts, rate
from .curves import _Curve

MAX_BINS = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationCurve(_Curve):
    """The reliability curve: predictions in equal bins of score, from 0 up to 1.

    In each bin, `confidence` is the mean score and `precision` the share that is right; both are NaN where
    `predictions` is 0. `ece`, the expected calibration error, is their gap, averaged over predictions.
    """

    iou: float | None
    predictions: Floats
    precision: Floats
    ece: float

    def _chart(self) -> Chart:
        filled = self.predictions > 0
        return Chart(
            title="Reliability Curve",
            subject=self.name,
            facts=[*iou_facts(self.iou, self._measure), f"{count(self.predictions.sum())} predictions"],
            notes=["Below the diagonal, scores are too confident."],
            x_label="Mean confidence",
            y_label="Share that is right",
            main=Series(
                self.name, f"ECE {rate(self.ece)}", self.ece, self.confidence[filled], self.precision[filled]
            ),
            bars=self.predictions,
        )

    def __repr__(self) -> str:
        return f"CalibrationCurve({self.name!r}, {len(self.confidence)} bins, ece={rate(self.ece)})"


def are_probabilities(sweeps: Sequence[_core.Sweep]) -> bool:
    return _core.improbable_score(sweeps) is None


def calibration(
    sweeps: Sequence[_core.Sweep],
    *,
    name: str,
    iou: float | None,
    bins: int,
    confidence: float | None,
    measure: str = "IoU",
    binned: Callable[[int, float], Any] | None = None,
) -> CalibrationCurve:
    """With `binned`, which takes the bins and the least score, the sweeps need show only their ends."""
    least = -math.inf if confidence is None else number(confidence, "confidence")
    if (score := _core.improbable_score(sweeps)) is not None:
        raise InputError(
            f"calibration is for probabilities, and one score is {score:.6g}; apply a sigmoid or softmax to "
            "logits, or divide percentages by 100",
            "record",
        )
    fields = (binned or partial(_core.calibration, sweeps))(whole(bins, "bins", 1, MAX_BINS), least)
    return CalibrationCurve(name=name, iou=iou, _measure=measure, **fields)
