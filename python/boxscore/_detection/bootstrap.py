"""How far a result would move on another set of images like these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arguments import jsonable
from .._base.errors import BoxscoreWarning
from .._base.labels import Label
from .._metrics.confusion import rows
from .._metrics.thresholds import Threshold
from .._render.html import named_rows, notebook
from .._render.text import confidence_text, rate, table
from .headings import SCHEMA, ap_columns, heading, rules
from .resamples import Interval, Resamples, operating_point, star_note, starred


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """What `DetectionResult.bootstrap` returns: the result's figures, each with a 95% interval."""

    _resamples: Resamples

    @property
    def resamples(self) -> int:
        return self._resamples.count

    @property
    def seed(self) -> int:
        return self._resamples.seed

    @property
    def warnings(self) -> tuple[BoxscoreWarning, ...]:
        """Reasons to think the intervals too narrow."""
        return tuple(self._resamples.doubts())

    @property
    def map(self) -> Interval:
        return self._resamples.metric("map").interval()

    @property
    def map50(self) -> Interval:
        return self._resamples.metric("map50").interval()

    @property
    def map75(self) -> Interval:
        return self._resamples.metric("map75").interval()

    def metrics(self) -> dict[str, Interval]:
        """An interval for each of the result's `metrics()`."""
        return {name: figure.interval() for name, figure in self._resamples.metrics().items()}

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, truths, ap, ap_low, ap_high, and the same for ap50."""
        known = self._resamples.result.per_class()
        columns = {key: known[key] for key in ("label", "name", "truths")}
        for key, figures in self._resamples.per_class().items():
            ends = np.reshape([(own.low, own.high) for own in (each.interval() for each in figures)], (-1, 2))
            columns |= {key: known[key], f"{key}_low": ends[:, 0], f"{key}_high": ends[:, 1]}
        return columns

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold] | None = None,
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> dict[str, Interval]:
        """Intervals for the precision, recall and f1 of the result's `at`; by default at the best F1."""
        point = operating_point(self._resamples.result, confidence, label, iou)
        return {key: figure.interval() for key, figure in self._resamples.rates(point, label).items()}

    def to_dict(self) -> dict[str, Any]:
        result = self._resamples.result
        point = result.best_threshold()
        return {
            "schema": SCHEMA,
            "protocol": result.protocol.to_dict(),
            **self._resamples.to_dict(),
            "metrics": {name: own.to_dict() for name, own in self.metrics().items()},
            "per_class": rows(self.per_class()),
            "operating_point": {
                "confidence": jsonable(point.confidence),
                "iou": point.iou,
                **{key: own.to_dict() for key, own in self.at().items()},
            },
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def __repr__(self) -> str:
        return f"Bootstrap({self._resamples.result.protocol.name!r}, map={self.map}, map50={self.map50})"

    def _repr_html_(self) -> str:
        result = self._resamples.result
        point = result.best_threshold()
        return notebook(
            f"{rules(result.protocol)}. {self._resamples.heading()}.",
            *self.warnings,
            named_rows(self.metrics()),
            f"At confidence {confidence_text(point.confidence)} (the best F1), IoU {point.iou:g}:",
            named_rows(self.at()),
            self.per_class(),
        )

    def __str__(self) -> str:
        def figures(intervals: dict[str, Interval]) -> str:
            lines = [[name, *map(rate, vars(own).values())] for name, own in intervals.items()]
            return table(["metric", "value", "low", "high"], lines)

        result, columns = self._resamples.result, self.per_class()
        point = result.best_threshold()
        aps = ap_columns(result.protocol)
        keys = [f"{key}{end}" for key in aps for end in ("", "_low", "_high")]
        classes = [
            [columns["name"][index], starred(truths), *(rate(columns[key][index]) for key in keys)]
            for index, truths in enumerate(columns["truths"].tolist())
            if truths
        ]
        blocks = [
            f"{heading(result.protocol).text()}\n{self._resamples.heading()}",
            figures(self.metrics()),
            f"At confidence {confidence_text(point.confidence)} (the best F1), IoU {point.iou:g}:\n"
            + figures(self.at()),
            table(
                ["class", "truths ", *(own for key in aps for own in (key.upper(), "low", "high"))], classes
            ),
            *star_note(columns["truths"]),
        ]
        return "\n\n".join(blocks)
