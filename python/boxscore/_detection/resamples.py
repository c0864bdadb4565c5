"""A result's figures in each resample of its images, and the interval that follows from them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import jsonable, whole
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._render.html import notebook, one_row
from .._render.text import rate
from .scores import Metric

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._metrics.thresholds import OperatingPoint
    from .result import DetectionResult

LEVEL = 0.95
# Intervals cover about 94% from here up in benches/intervals.py, whose classes have two truths to an image.
LEAST_TRUTHS = 200
LEAST_IMAGES = 100
_LEAST_RESAMPLES = 100
# Each class keeps up to six figures per resample, so this is about 1 GB.
_MAX_CELLS = 20_000_000
_THRESHOLDS = (0.5, 0.75)


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A figure of the whole set of images, and its 95% interval."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        return {key: jsonable(value) for key, value in vars(self).items()}

    def __str__(self) -> str:
        return f"{rate(self.value)} ({rate(self.low)} to {rate(self.high)})"

    def _repr_html_(self) -> str:
        return notebook(one_row(vars(self)))


class Figure(NamedTuple):
    """A value, and the same in each resample: NaN where that drew no truth for it."""

    value: float
    samples: NDArray[np.float64]

    def interval(self, least: float = 0.0) -> Interval:
        """The middle 95% of the samples, centred on the value and then lengthened against its bias.

        A finite test set flatters AP. A mean over many classes keeps that bias while its spread shrinks, so
        plain percentiles, which add the bias once more, can miss even the value itself. The samples' mean
        shows about half of the bias, as is usual for a monotone envelope.
        """
        samples = self.samples[~np.isnan(self.samples)]
        if math.isnan(self.value) or not samples.size:
            return Interval(value=self.value, low=math.nan, high=math.nan)
        centre = samples.mean()
        below, above = np.quantile(samples, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]) - centre
        bias = 2 * (centre - self.value)
        low, high = self.value + min(below, 0) - max(bias, 0), self.value + max(above, 0) - min(bias, 0)
        return Interval(value=self.value, low=float(max(low, least)), high=float(min(high, 1.0)))


class Resamples:
    """Results with the same `pool` of image ids, `count` and `seed` are resampled alike."""

    def __init__(
        self, result: DetectionResult, count: int, seed: int, pool: Sequence[Label] | None = None
    ) -> None:
        self.result = result
        self.count = whole(count, "resamples", 1, 1_000_000)
        self.seed = whole(seed, "seed", 0, 2**64 - 1)
        classes = len(result._scores.truths)
        if self.count * classes > _MAX_CELLS:
            raise InputError(
                f"{self.count:,} resamples of {classes:,} classes would take too much memory; "
                f"ask for at most {_MAX_CELLS // classes:,}"
            )
        self.images = result._scores.ranking.images if pool is None else len(pool)
        self._places: Sequence[int] = range(self.images)
        if pool is not None:
            place = dict(zip(pool, self._places, strict=True))
            self._places = [place[image_id] for image_id in result._images.ids]
        # By area range, then by the kind, threshold and cap of a Metric: `[resample, class]`.
        self._areas = {"all": self._resample("all")}

    def metrics(self) -> dict[str, Figure]:
        return {name: self.metric(name) for name in self.result._scores.summary}

    def metric(self, name: str) -> Figure:
        scores = self.result._scores
        metric = scores.summary[name]
        return Figure(scores.value(metric), _class_mean(self._samples(metric)[:, metric.classes]))

    def per_class(self) -> dict[str, list[Figure]]:
        """Each class's "ap" and "ap50"."""
        columns, summary = self.result.per_class(), self.result._scores.summary
        return {
            key: list(map(Figure, columns[key].tolist(), self._samples(summary[f"m{key}"]).T))
            for key in ("ap", "ap50")
        }

    def rates(self, point: OperatingPoint, label: Label | None) -> dict[str, Figure]:
        """Precision, recall and F1 at a point of the result, whose confidence every resample keeps."""
        scores = self.result._scores
        counts = _core.resample_counts(
            scores.ranking, self._draws, scores.position(point.iou), confidences(self.result, point)
        )
        tp, fp, truths = np.moveaxis(counts.reshape(self.count, len(scores.truths), 3), 2, 0)
        with np.errstate(invalid="ignore"):
            rates = {"precision": tp / (tp + fp), "recall": tp / truths, "f1": 2 * tp / (tp + fp + truths)}

        def samples(values: NDArray[np.float64]) -> NDArray[np.float64]:
            if label is not None:
                return values[:, scores.classes.index(label)]
            # A class with no kept prediction has no precision, so that mean leaves it out.
            return _class_mean(np.where(truths > 0, values, np.nan))

        return {key: Figure(getattr(point, key), samples(values)) for key, values in rates.items()}

    def doubts(self) -> Iterator[BoxscoreWarning]:
        scores = self.result._scores
        if (few := np.flatnonzero((scores.truths > 0) & (scores.truths < LEAST_TRUTHS))).size:
            fewest = few[np.argsort(scores.truths[few], kind="stable")[:3]]
            names = ", ".join(f"{scores.classes.names[i][:80]!r} has {scores.truths[i]}" for i in fewest)
            yield BoxscoreWarning(
                "few-truths",
                f"{few.size:,} of {np.count_nonzero(scores.truths):,} class(es) have fewer than "
                f"{LEAST_TRUTHS} truths ({names}{', ...' if few.size > 3 else ''}), so their intervals are "
                "too narrow; label more of them",
            )
        if self.images < LEAST_IMAGES:
            yield BoxscoreWarning(
                "few-images",
                f"there are only {self.images} image(s) to resample, so every interval is too narrow; "
                f"score at least {LEAST_IMAGES}",
            )
        if self.count < _LEAST_RESAMPLES:
            yield BoxscoreWarning(
                "few-resamples",
                f"{self.count} resample(s) cannot place the ends of a 95% interval; ask for 1,000",
            )

    def heading(self) -> str:
        return f"{LEVEL:.0%} intervals from {self.count:,} resamples of {self.images:,} images"

    def to_dict(self) -> dict[str, Any]:
        return {"images": self.images, "resamples": self.count, "seed": self.seed, "level": LEVEL}

    @property
    def _draws(self) -> tuple[int, int, int, Sequence[int]]:
        return self.count, self.seed, self.images, self._places

    def _samples(self, metric: Metric) -> NDArray[np.float64]:
        if metric.area not in self._areas:
            self._areas[metric.area] = self._resample(metric.area)
        undefined = np.broadcast_to(np.nan, (self.count, len(self.result._scores.truths)))
        return self._areas[metric.area].get((metric.kind, metric.iou, metric.cap), undefined)

    def _resample(self, area: str) -> dict[tuple[str, float | None, int | None], NDArray[np.float64]]:
        scores, protocol = self.result._scores, self.result.protocol
        ious = [iou for iou in _THRESHOLDS if area == "all" and protocol._position(iou) is not None]
        caps = [*(scores.lower_caps if area == "all" else ()), None]
        keys = [*(("ap", iou, None) for iou in (None, *ious)), *(("recall", None, cap) for cap in caps)]
        flat = _core.resample_scores(
            scores.ranking, self._draws, scores.areas.index(area), list(map(scores.position, ious)), caps
        )
        figures = np.moveaxis(flat.reshape(self.count, len(scores.truths), len(keys)), 2, 0)
        return dict(zip(keys, figures, strict=True))


def operating_point(
    result: DetectionResult, confidence: Any, label: Label | None = None, iou: float | None = None
) -> OperatingPoint:
    """Without a confidence, the best F1's."""
    if confidence is None:
        return result.best_threshold(label=label, iou=iou)
    return result.at(confidence, label=label, iou=iou)


def confidences(result: DetectionResult, point: OperatingPoint) -> list[float]:
    """One for each class."""
    if isinstance(point.confidence, dict):
        return list(point.confidence.values())
    return [point.confidence] * len(result._scores.truths)


def starred(truths: int) -> str:
    return f"{truths:,}{'*' if truths < LEAST_TRUTHS else ' '}"


def star_note(truths: Sequence[int]) -> list[str]:
    few = any(0 < own < LEAST_TRUTHS for own in truths)
    return [f"* Fewer than {LEAST_TRUTHS} truths: the interval is too narrow."] * few


def _class_mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each resample's mean over the classes that are defined in it."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=1) / np.count_nonzero(~np.isnan(values), axis=1))
