"""How far a result would move on another set of images like these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _core
from .._base.arguments import json_rows, jsonable, whole
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._metrics.intervals import Difference, Estimate, Interval
from .._metrics.thresholds import OperatingPoint, Threshold
from .._render.document import Displayed, Document, Section, Table, paragraphs
from .._render.text import confidence_text, rate
from .groups import caveats
from .headings import SCHEMA, ap_columns, heading
from .scores import Metric, Scores

# Intervals cover about 94% from here up in benches/intervals.py, whose classes have two truths to an image.
LEAST_TRUTHS = 200
_LEAST_IMAGES = 100
_LEAST_RESAMPLES = 100
_PER_CLASS = ("ap", "ap50")
# Each class keeps those two figures per resample, so this is 320 MB.
_MAX_CELLS = 20_000_000

_Figure = TypeVar("_Figure", Interval, Difference)


class Resamples:
    """An evaluation's figures in each resample of its images.

    Two evaluations whose images are placed in one `pool` are resampled alike, given one `count` and `seed`.
    """

    def __init__(self, scores: Scores, count: int, seed: int, pool: _core.ImagePool | None = None) -> None:
        self.scores = scores
        self.count = whole(count, "resamples", 1, 1_000_000)
        self.seed = whole(seed, "seed", 0, 2**64 - 1)
        classes = len(scores.truths)
        if self.count * classes > _MAX_CELLS:
            raise InputError(
                f"{self.count:,} resamples of {classes:,} classes would take too much memory; "
                f"ask for at most {_MAX_CELLS // classes:,}",
                "limit",
                "resamples",
            )
        if pool is None:
            pool = {"size": scores.summary.images, "places": range(scores.summary.images)}
        self.images = pool["size"]
        self._draws: _core.Draws = {"resamples": self.count, "seed": self.seed, "pool": pool}
        # The other area ranges are resampled when one of their metrics is first asked for.
        self._samples = self._resample("all")

    def metric(self, name: str) -> Estimate:
        metric = self.scores.metric_definitions[name]
        if name not in self._samples:
            self._samples |= self._resample(metric.area)
        return Estimate(self.scores.value(metric), self._samples[name]["mean"])

    def per_class(self) -> dict[str, list[Estimate]]:
        """Each class's "ap" and "ap50"."""
        columns = self.scores.per_class()
        return {
            key: list(map(Estimate, columns[key].tolist(), self._samples[f"m{key}"]["per_class"].T))
            for key in _PER_CLASS
        }

    def best_f1(self) -> Threshold:
        return self.scores.thresholds().best([None])[0]

    def point(
        self, confidence: object, label: Label | None = None, iou: float | None = None
    ) -> OperatingPoint:
        """The operating point at a confidence or, without one, at the best F1."""
        thresholds, index = self.scores.thresholds(iou), self.scores.index(label)
        return thresholds.best([index])[0] if confidence is None else thresholds.at(index, confidence)

    def confidences(self, point: OperatingPoint) -> list[float]:
        """Each class's confidence at an operating point."""
        if isinstance(point.confidence, dict):
            return list(point.confidence.values())
        return [point.confidence] * len(self.scores.truths)

    def rates(self, confidence: object, label: Label | None, iou: float | None) -> dict[str, Estimate]:
        """Precision, recall and F1 at an operating point, whose confidence every resample keeps."""
        scores, point = self.scores, self.point(confidence, label, iou)
        samples = _core.resample_rates(
            scores.summary, self._draws, scores.position(iou), self.confidences(point), scores.index(label)
        )
        return {key: Estimate(getattr(point, key), values) for key, values in samples.items()}

    def warnings(self) -> Iterator[BoxscoreWarning]:
        scores = self.scores
        if (few := np.flatnonzero((scores.truths > 0) & (scores.truths < LEAST_TRUTHS))).size:
            fewest = few[np.argsort(scores.truths[few], kind="stable")[:3]]
            names = ", ".join(f"{scores.classes.names[i][:80]!r} has {scores.truths[i]}" for i in fewest)
            yield BoxscoreWarning(
                "few-truths",
                f"{few.size:,} of {np.count_nonzero(scores.truths):,} class(es) have fewer than "
                f"{LEAST_TRUTHS} truths ({names}{', ...' if few.size > 3 else ''}), so their intervals are "
                "too narrow; label more of them",
            )
        if self.images < _LEAST_IMAGES:
            yield BoxscoreWarning(
                "few-images",
                f"there are only {self.images} image(s) to resample, so every interval is too narrow; "
                f"score at least {_LEAST_IMAGES}",
            )
        if self.count < _LEAST_RESAMPLES:
            yield BoxscoreWarning(
                "few-resamples",
                f"{self.count} resample(s) cannot place the ends of a 95% interval; ask for 1,000",
            )

    def heading(self) -> str:
        return f"{_core.INTERVAL_LEVEL:.0%} intervals from {self.count:,} resamples of {self.images:,} images"

    def _resample(self, area: str) -> dict[str, _core.Resampled]:
        """The samples of every metric of one area range, by name."""
        scores = self.scores

        def request(name: str, metric: Metric) -> _core.ResampledMetric:
            threshold = None if metric.iou is None else scores.position(metric.iou)
            return {
                "kind": metric.kind,
                "threshold": threshold,
                "cap": metric.cap,
                "classes": metric.classes,
                "per_class": name.removeprefix("m") in _PER_CLASS,
            }

        metrics = {name: metric for name, metric in scores.metric_definitions.items() if metric.area == area}
        # A metric at a threshold that the protocol lacks is undefined in every resample.
        requests = {
            name: request(name, metric)
            for name, metric in metrics.items()
            if metric.iou is None or scores.protocol._position(metric.iou) is not None
        }
        undefined: _core.Resampled = {
            "mean": np.full(self.count, np.nan),
            "per_class": np.broadcast_to(np.nan, (self.count, len(scores.truths))),
        }
        area_index = scores.areas.index(area)
        samples = _core.resample_metrics(scores.summary, self._draws, area_index, list(requests.values()))
        return dict.fromkeys(metrics, undefined) | dict(zip(requests, samples, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class ResampledResult(Displayed, Generic[_Figure]):
    """What a bootstrap and a comparison share. Their figures are intervals and differences, respectively."""

    # In a comparison, these are the baseline's.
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
        return tuple(self._resamples.warnings())

    @property
    def map(self) -> _Figure:
        return self._metric("map")

    @property
    def map50(self) -> _Figure:
        return self._metric("map50")

    @property
    def map75(self) -> _Figure:
        return self._metric("map75")

    def metrics(self) -> dict[str, _Figure]:
        """One for each of a result's `metrics()`."""
        return {name: self._metric(name) for name in self._resamples.scores.metric_definitions}

    def per_class(self) -> dict[str, Any]:
        raise NotImplementedError

    def _metric(self, name: str) -> _Figure:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        return caveats(self._resamples.scores.protocol)

    def _json(self, confidence: object, rates: dict[str, _Figure], **extra: Any) -> dict[str, Any]:
        scores = self._resamples.scores
        return {
            "schema": SCHEMA,
            "protocol": scores.protocol.to_dict(),
            "images": self._resamples.images,
            "resamples": self.resamples,
            "seed": self.seed,
            "level": _core.INTERVAL_LEVEL,
            "metrics": {name: figure.to_dict() for name, figure in self.metrics().items()},
            "per_class": json_rows(self.per_class()),
            "operating_point": {
                "confidence": jsonable(confidence),
                "iou": scores.any_iou(),
                **{key: figure.to_dict() for key, figure in rates.items()},
            },
            **extra,
            "notes": self._notes(),
            "warnings": [warning.to_dict() for warning in self.warnings],
        }


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(ResampledResult[Interval]):
    """What `DetectionResult.bootstrap` returns: the result's figures, each with a 95% interval."""

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, truths, ap, ap_low, ap_high, and the same for ap50."""
        classes = self._resamples.scores.per_class()
        columns = {key: classes[key] for key in ("label", "name", "truths")}
        for key, estimates in self._resamples.per_class().items():
            intervals = [estimate.interval() for estimate in estimates]
            for field, title in (("value", key), ("low", f"{key}_low"), ("high", f"{key}_high")):
                columns[title] = np.array([getattr(interval, field) for interval in intervals])
        return columns

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold] | None = None,
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> dict[str, Interval]:
        """Intervals for the precision, recall and f1 of the result's `at`; by default at the best F1."""
        rates = self._resamples.rates(confidence, label, iou)
        return {key: estimate.interval() for key, estimate in rates.items()}

    def to_dict(self) -> dict[str, Any]:
        return self._json(self._resamples.best_f1().confidence, self.at())

    def __repr__(self) -> str:
        return f"Bootstrap({self._resamples.scores.protocol.name!r}, map={self.map}, map50={self.map50})"

    def _metric(self, name: str) -> Interval:
        return self._resamples.metric(name).interval()

    def _document(self) -> Document:
        def figures(intervals: dict[str, Interval]) -> Table:
            lines = ([name, *map(rate, vars(interval).values())] for name, interval in intervals.items())
            return Table(["metric", "value", "low", "high"], lines)

        protocol, point = self._resamples.scores.protocol, self._resamples.best_f1()
        columns, aps = self.per_class(), ap_columns(protocol)
        keys = [f"{key}{end}" for key in aps for end in ("", "_low", "_high")]
        header = ["class", "truths ", *(title for key in aps for title in (key.upper(), "low", "high"))]
        classes = (
            [columns["name"][index], starred(truths), *(rate(columns[key][index]) for key in keys)]
            for index, truths in enumerate(columns["truths"].tolist())
            if truths
        )
        where = (
            f"At confidence {confidence_text(point.confidence)} (the best F1), {point._measure} {point.iou:g}"
        )
        return Document(
            Section(heading(protocol), self._resamples.heading()),
            *self.warnings,
            figures(self.metrics()),
            Section(figures(self.at()), title=where),
            Table(header, classes),
            star_note(columns["truths"]),
            *paragraphs(self._notes()),
        )


def starred(truths: int) -> str:
    """A class's number of truths, with a star if they are too few for a sound interval."""
    return f"{truths:,}{'*' if truths < LEAST_TRUTHS else ' '}"


def star_note(truths: Iterable[int]) -> str | None:
    few = any(0 < count < LEAST_TRUTHS for count in truths)
    return f"* Fewer than {LEAST_TRUTHS} truths: the interval is too narrow." if few else None
