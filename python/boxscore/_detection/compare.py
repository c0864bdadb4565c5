"""Is B better than A? Both are scored on the same resamples, so what the images share cancels out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import choice, jsonable, whole
from .._base.errors import BoxscoreWarning, InputError, announce
from .._base.labels import Label
from .._metrics.confusion import rows
from .._metrics.curves import overlay
from .._metrics.thresholds import Threshold
from .._protocol import Protocol
from .._render.chart import Chart
from .._render.html import named_rows, notebook, one_row
from .._render.text import rate, signed
from . import compare_text
from .headings import SCHEMA, rules
from .resamples import Figure, Resamples, confidences, operating_point
from .result import DetectionResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_CURVES = ("pr", "precision", "recall", "f1")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One figure of both results. `difference` is `b - a`, and `low` to `high` is its paired 95% interval."""

    a: float
    b: float
    difference: float
    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        return {key: jsonable(value) for key, value in vars(self).items()}

    def __str__(self) -> str:
        interval = f"{signed(self.low)} to {signed(self.high)}"
        return f"{rate(self.a)} -> {rate(self.b)}: {signed(self.difference)} ({interval})"

    def _repr_html_(self) -> str:
        return notebook(one_row(vars(self)))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. Where a method's `confidence` is None, each result is at its own best F1."""

    _a: Resamples
    _b: Resamples
    # Where the predictions came from, if the command line knows.
    _sources: tuple[str, ...] = ()

    @property
    def protocol(self) -> Protocol:
        return self._a.result.protocol

    @property
    def resamples(self) -> int:
        return self._a.count

    @property
    def seed(self) -> int:
        return self._a.seed

    @property
    def warnings(self) -> tuple[BoxscoreWarning, ...]:
        """The two results' own, marked "A:" or "B:" unless both have them, then doubts of the intervals."""
        a, b = self._a.result.warnings, self._b.result.warnings
        marked = (
            BoxscoreWarning(own.code, f"{side}: {own.message}")
            for side, ours, theirs in (("A", a, b), ("B", b, a))
            for own in ours
            if own not in theirs
        )
        return (*(own for own in a if own in b), *marked, *self._a.doubts())

    @property
    def map(self) -> Difference:
        return self._metric("map")

    @property
    def map50(self) -> Difference:
        return self._metric("map50")

    @property
    def map75(self) -> Difference:
        return self._metric("map75")

    def metrics(self) -> dict[str, Difference]:
        """A difference for each of the results' `metrics()`."""
        return {name: self._metric(name) for name in self._a.result._scores.summary}

    def per_class(self) -> dict[str, Any]:
        """Columns for the classes that have truth.

        They are label, name, truths, ap_a, ap_b, ap_difference, ap_low, ap_high, and the same for ap50.
        """
        scores, a, b = self._a.result._scores, self._a.per_class(), self._b.per_class()
        ours, theirs = (np.flatnonzero(side.result._scores.truths) for side in (self._a, self._b))
        columns: dict[str, Any] = {
            "label": [scores.classes.labels[index] for index in ours],
            "name": [scores.classes.names[index] for index in ours],
            "truths": scores.truths[ours],
        }
        for key in a:
            found = [_difference(a[key][i], b[key][j]) for i, j in zip(ours, theirs, strict=True)]
            for field in fields(Difference):
                columns[f"{key}_{field.name}"] = np.array([getattr(own, field.name) for own in found])
        return columns

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold] | None = None,
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> dict[str, Difference]:
        """Differences in the precision, recall and f1 of the results' `at`."""
        a, b = (
            side.rates(operating_point(side.result, confidence, label, iou), label)
            for side in (self._a, self._b)
        )
        return {key: _difference(a[key], b[key]) for key in a}

    def changed_images(
        self, count: int = 10, *, confidence: float | None = None, iou: float | None = None
    ) -> dict[str, Any]:
        """Columns for the images whose number of mistakes changed most, either way.

        They are image_id, file, truths, fp_a, fn_a, fp_b, fn_b and `difference`: B's mistakes less A's.
        """
        results = self._a.result, self._b.result
        pool, files = _pool(*results), dict[Label, str]()
        for result in results:
            files |= {
                key: own for key, own in zip(result._images.ids, result._images.files, strict=True) if own
            }
        (tp_a, fp_a, truths), (tp_b, fp_b, _) = (_counts(own, pool, confidence, iou).T for own in results)
        difference = (fp_b - tp_b) - (fp_a - tp_a)
        order = np.lexsort((-difference, -np.abs(difference)))[: np.count_nonzero(difference)]
        order = order[: whole(count, "count", 0, 2**63 - 1)]
        counts = {"truths": truths, "fp_a": fp_a, "fn_a": truths - tp_a, "fp_b": fp_b, "fn_b": truths - tp_b}
        return {
            "image_id": [pool[place] for place in order],
            "file": [files.get(pool[place]) for place in order],
            **{key: values[order] for key, values in counts.items()},
            "difference": difference[order],
        }

    def plot(
        self,
        ax: Axes | None = None,
        *,
        curve: str = "pr",
        label: Label | None = None,
        iou: float | None = None,
    ) -> Axes:
        """Draw both results' "pr" curves, or their "precision", "recall" or "f1" against confidence."""
        from .._render.plots import show

        return show(self._chart(choice(curve, "curve", _CURVES), label, iou), ax)

    def to_dict(self, *, confidence: float | None = None) -> dict[str, Any]:
        a, b = (operating_point(side.result, confidence) for side in (self._a, self._b))
        return {
            "schema": SCHEMA,
            "protocol": self.protocol.to_dict(),
            **self._a.to_dict(),
            "metrics": {name: own.to_dict() for name, own in self.metrics().items()},
            "per_class": rows(self.per_class()),
            "operating_point": {
                "confidence": jsonable({"a": a.confidence, "b": b.confidence}),
                "iou": a.iou,
                **{key: own.to_dict() for key, own in self.at(confidence).items()},
            },
            "changed_images": rows(compare_text.changed_images(self, confidence)),
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def to_markdown(self, *, confidence: float | None = None) -> str:
        """A comment for a pull request."""
        return compare_text.markdown(self, confidence)

    def save(self, folder: str | os.PathLike[str], *, confidence: float | None = None) -> None:
        """Write comparison.json, comparison.md and the four overlaid curves. Needs matplotlib."""
        from .._render.folder import save_comparison

        charts = {curve: self._chart(curve) for curve in _CURVES}
        summary, markdown = self.to_dict(confidence=confidence), self.to_markdown(confidence=confidence)
        announce(save_comparison(folder, summary, markdown, charts))

    def __repr__(self) -> str:
        return f"Comparison({self.protocol.name!r}, map={self.map})"

    def __str__(self) -> str:
        return compare_text.text(self, None)

    def _repr_html_(self) -> str:
        return notebook(
            f"{rules(self.protocol)}. Paired {self._a.heading()}.",
            compare_text.verdict(self.map),
            *self.warnings,
            named_rows(self.metrics()),
            "At each one's best F1:",
            named_rows(self.at()),
            self.per_class(),
            "The images that changed most:",
            compare_text.changed_images(self, None),
        )

    def _chart(self, curve: str, label: Label | None = None, iou: float | None = None) -> Chart:
        sides = self._a.result._scores, self._b.result._scores
        curves = [(side.pr_curve if curve == "pr" else side.confidence_curve)(label, iou) for side in sides]
        return overlay(curves, self._names(), curve)

    def _metric(self, name: str) -> Difference:
        return _difference(self._a.metric(name), self._b.metric(name))

    def _names(self) -> list[str]:
        return [f"{side}: {own}" for side, own in zip("AB", self._sources, strict=False)] or ["A", "B"]


def compare(a: DetectionResult, b: DetectionResult, *, resamples: int = 1000, seed: int = 0) -> Comparison:
    """How `b` differs from the baseline `a`, with paired bootstrap intervals over images.

    Both are results of `evaluate` on the same truth, under the same protocol. They need not keep boxes.
    """
    comparison = paired(a, b, resamples, seed)
    announce(comparison._a.doubts())
    return comparison


def paired(
    a: DetectionResult, b: DetectionResult, resamples: int, seed: int, sources: tuple[str, ...] = ()
) -> Comparison:
    for name, given in (("a", a), ("b", b)):
        if not isinstance(given, DetectionResult):
            raise InputError(
                f"{name} is a {type(given).__name__}; give two detectors' results, as in "
                "compare(evaluate(truth, old), evaluate(truth, new))"
            )
    if a.protocol != b.protocol:
        raise InputError(
            f"a was scored under {a.protocol!r} and b under {b.protocol!r}; use one protocol, or `explain` "
            "to see what the protocols change"
        )
    pool = _pool(a, b)
    _check_truth(a, b, pool)
    return Comparison(Resamples(a, resamples, seed, pool), Resamples(b, resamples, seed, pool), sources)


def _pool(a: DetectionResult, b: DetectionResult) -> list[Label]:
    """Every image id. A truth that lists no background image leaves each result those that it predicted."""
    return sorted({*a._images.ids, *b._images.ids}, key=lambda own: (isinstance(own, str), own))


def _counts(
    result: DetectionResult, pool: list[Label], confidence: float | None, iou: float | None
) -> NDArray[np.int64]:
    """For each image of the pool: hits, false alarms and truths."""
    scores, point = result._scores, operating_point(result, confidence, None, iou)
    place = {image_id: index for index, image_id in enumerate(pool)}
    own = _core.image_counts(scores.ranking, scores.position(iou), confidences(result, point))
    counts = np.zeros((len(pool), 3), np.int64)
    counts[[place[image_id] for image_id in result._images.ids]] = own.reshape(-1, 3)
    return counts


def _check_truth(a: DetectionResult, b: DetectionResult, pool: list[Label]) -> None:
    def truths(result: DetectionResult) -> dict[tuple[str, Label], int]:
        images = zip(pool, _counts(result, pool, np.inf, None)[:, 2].tolist(), strict=True)
        classes = zip(result._scores.classes.labels, result._scores.truths.tolist(), strict=True)
        kinds = (("image", images), ("class", classes))
        return {(kind, key): count for kind, counts in kinds for key, count in counts if count}

    ours, theirs = truths(a), truths(b)
    for key in ours | theirs:
        if ours.get(key) != theirs.get(key):
            raise InputError(
                f"{key[0]} {key[1]!r} has {ours.get(key, 0):,} truth(s) in a and {theirs.get(key, 0):,} in "
                "b; score both on the same truth, with the same image ids, or take the same subset of each"
            )
    if (image := a._scores.ranking.first_changed_truth(b._scores.ranking)) is not None:
        raise InputError(
            f"image {image!r} has other true objects in a than in b, so the difference would not be the "
            "models'; score both on the same truth, with the same image ids"
        )


def _difference(a: Figure, b: Figure) -> Difference:
    own = Figure(b.value - a.value, b.samples - a.samples).interval(least=-1.0)
    return Difference(a=a.value, b=b.value, difference=own.value, low=own.low, high=own.high)
