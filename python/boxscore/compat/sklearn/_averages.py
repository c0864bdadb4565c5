"""From counts to rates and their averages, with scikit-learn's handling of 0/0."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import choice
from ..._base.errors import InputError
from ..._classifier.labels import listed
from . import _arguments as arguments
from ._targets import MultiLabel, Outcomes, Targets, chosen_labels

if TYPE_CHECKING:
    from numpy.typing import NDArray

    _Floats = NDArray[np.float64]
    Rate = float | _Floats

RATES = ("precision", "recall", "f-score")
_LACKING = {
    "precision": "predicted",
    "recall": "true",
    "f-score": "true nor predicted",
    "jaccard": "true or predicted",
}


@dataclass(frozen=True)
class Averaging:
    """The counts of some classes or, for the average "samples", of every sample, and how to reduce them."""

    outcomes: Outcomes
    average: str | None
    sample_weights: _Floats | None
    zero_division: float | str

    def rates(self, beta: float, warn_for: Collection[str]) -> tuple[Rate, Rate, Rate]:
        counts = self._pooled(self.outcomes.tp, self.outcomes.truths, self.outcomes.predictions)
        # At either end of beta the F-score is another rate, whose warning is enough.
        warned = RATES if 0 < beta < math.inf else RATES[:2]
        precision, recall, f_score = (
            self._reduced(values, rate if rate in warned and rate in warn_for else None)
            for values, rate in zip(_core.class_rates(*counts, beta), RATES, strict=True)
        )
        return precision, recall, f_score

    def jaccard(self) -> Rate:
        return self._reduced(_core.jaccard(*self._pooled(*self.outcomes)), "jaccard")

    def _pooled(self, *columns: NDArray[Any]) -> tuple[_Floats, _Floats, _Floats]:
        first, second, third = (
            np.asarray(column.sum(keepdims=True) if self.average == "micro" else column, float)
            for column in columns
        )
        return first, second, third

    def _reduced(self, values: _Floats, warn_of: str | None) -> Rate:
        gaps = np.isnan(values)
        if gaps.any():
            values[gaps] = 0 if self.zero_division == "warn" else self.zero_division
            if warn_of and self.zero_division == "warn":
                self._warn(warn_of, len(values))
        if self.average is None:
            return values
        if self.average == "weighted":
            return _core.mean(values, self.outcomes.truths.astype(float))
        if self.average == "samples" and self.sample_weights is not None:
            return _core.mean(values, self.sample_weights)
        skipped = np.isnan(values)
        if skipped.any() and not skipped.all():
            # NumPy's nanmean keeps each NaN's place in the sum, and the last bit can tip a printed figure.
            return _core.mean(np.where(skipped, 0, values), 1.0 - skipped)
        return _core.mean(values)

    def _warn(self, rate: str, rows: int) -> None:
        row, item = ("samples", "labels") if self.average == "samples" else ("labels", "samples")
        where = "due to" if rows == 1 else f"in {row} with"
        message = (
            f"{rate.capitalize()} is ill-defined and being set to 0.0 {where} no {_LACKING[rate]} {item}. "
            "Choose its value with zero_division."
        )
        arguments.warn("zero-division", message, undefined=True)


def averaging(
    targets: Targets, labels: object, pos_label: object, average: str | None, zero_division: float | str
) -> Averaging:
    if average is not None:
        choice(average, "average", ("binary", "micro", "macro", "weighted", "samples"))
    positive = None if pos_label is None else arguments.read_label(pos_label, "pos_label")
    if average == "binary":
        chosen: list[Any] | None = [_checked_positive(positive, targets)]
    else:
        chosen = chosen_labels(labels, targets)
        if positive not in (None, 1):
            message = (
                f"Note that pos_label (set to {positive!r}) is ignored when average is {average!r}; for that "
                f"class alone, give labels=[{positive!r}]"
            )
            arguments.warn("unused-positive", message)
    outcomes = (
        targets.by_sample(chosen, targets.weights) if average == "samples" else targets.by_class(chosen)
    )
    return Averaging(outcomes, average, targets.weights, zero_division)


def check_zero_division(value: object, *, nan: bool = True) -> None:
    if isinstance(value, str) and value == "warn":
        return
    if not (isinstance(value, numbers.Real) and (value in (0, 1) or (nan and math.isnan(value)))):
        choices = "'warn', 0, 1 or NaN" if nan else "'warn', 0 or 1"
        raise InputError(f"zero_division is {value!r}; give {choices}", place="zero_division")


def _checked_positive(positive: object, targets: Targets) -> object:
    if isinstance(targets, MultiLabel) or len(labels := targets.labels) > 2:
        task = "multilabel-indicator" if isinstance(targets, MultiLabel) else "multiclass"
        raise InputError(
            f"Target is {task} but average='binary'; set average to 'micro', 'macro', 'weighted' or None"
        )
    if positive is None or (len(labels) == 2 and positive not in labels):
        raise InputError(f"pos_label={positive} is not a valid label; choose from {listed(labels)}")
    return positive
