"""Is B better than A? Both are scored on the same resamples, so what the images share cancels out."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import choice, json_rows, number, whole
from .._base.errors import BoxscoreWarning, InputError, announce
from .._base.labels import Label
from .._metrics.curves import overlay
from .._metrics.intervals import Difference
from .._metrics.thresholds import Threshold
from .._protocol import Protocol
from .._render.chart import Chart
from .._render.document import Alert, Document, Heading, Name, Note, Part, Section, Table, paragraphs
from .._render.text import confidence_text, rate, signed
from .bootstrap import LEAST_TRUTHS, ResampledResult, Resamples, star_note, starred
from .groups import caveats
from .headings import group_name, heading, measure, objects, rules
from .images import image_name, shared_columns
from .result import DetectionResult
from .scores import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = ("pr", "precision", "recall", "f1")
# A comment on a pull request has limited room.
_COMMENT_CLASSES = 30
_FIELDS = tuple(field.name for field in fields(Difference))
_HEADER = ("A", "B", "B-A", "low", "high", "")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ResampledResult[Difference]):
    """What `compare` returns. Where a method's `confidence` is None, each result is at its own best F1."""

    _b: Resamples
    # Each result's warnings about its input.
    _input_warnings: tuple[Sequence[BoxscoreWarning], Sequence[BoxscoreWarning]]
    # The command gives the name of each side's predictions.
    _sources: tuple[str, ...] = ()
    _others: tuple[Comparison, ...] = ()

    @property
    def other_geometries(self) -> dict[str, Comparison]:
        """The comparisons of the masks or keypoints that both results have beside their boxes."""
        return {other.protocol.geometry: other for other in self._others}

    @property
    def protocol(self) -> Protocol:
        return self._a.scores.protocol

    @property
    def warnings(self) -> tuple[BoxscoreWarning, ...]:
        """The results' warnings, marked "A:" or "B:" unless both have them, then those of the intervals."""
        a, b = self._input_warnings
        marked = (
            BoxscoreWarning(warning.code, f"{side}: {warning.message}")
            for side, warnings, others in (("A", a, b), ("B", b, a))
            for warning in warnings
            if warning not in others
        )
        return (*(warning for warning in a if warning in b), *marked, *super().warnings)

    def per_class(self) -> dict[str, Any]:
        """Columns for the classes that have truth.

        They are label, name, truths, ap_a, ap_b, ap_difference, ap_low, ap_high, and the same for ap50.
        """
        scores, a, b = self._a.scores, self._a.per_class(), self._b.per_class()
        # The two results may differ in the classes that have no truth.
        in_a, in_b = (np.flatnonzero(side.scores.truths) for side in (self._a, self._b))
        columns: dict[str, Any] = {
            "label": [scores.classes.labels[index] for index in in_a],
            "name": [scores.classes.names[index] for index in in_a],
            "truths": scores.truths[in_a],
        }
        for key in a:
            differences = [b[key][j].less(a[key][i]) for i, j in zip(in_a, in_b, strict=True)]
            for field in _FIELDS:
                columns[f"{key}_{field}"] = np.array([getattr(each, field) for each in differences])
        return columns

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold] | None = None,
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> dict[str, Difference]:
        """Differences in the precision, recall and f1 of the results' `at`."""
        a, b = (side.rates(confidence, label, iou) for side in (self._a, self._b))
        return {key: b[key].less(a[key]) for key in a}

    def changed_images(
        self, count: int = 10, *, confidence: float | None = None, iou: float | None = None
    ) -> dict[str, Any]:
        """Columns for the images whose number of mistakes changed most, either way.

        They are image_id, file, truths, fp_a, fn_a, fp_b, fn_b and `difference`: B's mistakes less A's.
        """
        sides = self._a, self._b
        return _core.changed_images(
            self._a.scores.summary,
            self._b.scores.summary,
            threshold=self._a.scores.position(iou),
            confidences=[side.confidences(side.point(confidence, None, iou)) for side in sides],
            count=whole(count, "count", 0, 2**63 - 1),
        )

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
        a, b = self._a.point(confidence), self._b.point(confidence)
        images = json_rows(self._shared_images(confidence))
        others = {key: other.to_dict(confidence=confidence) for key, other in self.other_geometries.items()}
        confidences = {"a": a.confidence, "b": b.confidence}
        return self._json(confidences, self.at(confidence), changed_images=images, other_geometries=others)

    def to_markdown(self, *, confidence: float | None = None) -> str:
        """A comment for a pull request."""
        return self._document(confidence, comment=True).markdown()

    def save(self, folder: str | os.PathLike[str], *, confidence: float | None = None) -> None:
        """Write comparison.json, comparison.md and each group's four overlaid curves. Needs matplotlib."""
        from .._render.folder import STEMS, save_comparison

        groups = {"": self, **{group_name(other.protocol): other for other in self._others}}
        charts = {
            group + STEMS[curve]: each._chart(curve) for group, each in groups.items() for curve in _CURVES
        }
        summary, markdown = self.to_dict(confidence=confidence), self.to_markdown(confidence=confidence)
        save_comparison(folder, summary, markdown, charts, self._a.scores.threads)

    def __repr__(self) -> str:
        return f"Comparison({self.protocol.name!r}, map={self.map})"

    @property
    def _a(self) -> Resamples:
        return self._resamples

    def _document(
        self, confidence: float | None = None, failures: Sequence[str] = (), *, comment: bool = False
    ) -> Document:
        """A comment on a pull request leads with the verdict, and has fewer classes."""
        verdict, paired = _verdict(self.map), f"Paired {self._a.heading()}"
        opening: list[Part]
        verdicts = [f"On {objects(other.protocol)}: {_verdict(other.map)}" for other in self._others]
        if comment:
            named = zip("AB", self._sources, strict=False)
            sources = (part for side, source in named for part in (f"{side} is ", Name(source), ". "))
            failed = (Alert("Failed", failure) for failure in failures)
            opening = [
                Heading(verdict),
                *verdicts,
                *failed,
                Note(*sources, f"{rules(self.protocol)}. {paired}."),
            ]
        else:
            names = self._names() if self._sources else []
            opening = [Section(heading(self.protocol), *names, paired), Section(verdict, *verdicts)]
        most = _COMMENT_CLASSES if comment else None
        return Document(
            *opening,
            *paragraphs(self._notes()),
            Section(_metric_table(self.metrics()), title="" if comment else "Overall"),
            self._point_section(confidence),
            self._class_section(most),
            self._image_section(confidence),
            *(section for other in self._others for section in other._group_sections(confidence, most)),
            *self.warnings,
        )

    def _group_sections(self, confidence: float | None, most: int | None) -> list[Section]:
        """What a second group adds to the document of the boxes."""
        overall = Section(_metric_table(self.metrics()), title="Overall")
        sections = overall, self._point_section(confidence), self._class_section(most)
        name = objects(self.protocol).capitalize()
        return [Section(*section.blocks, title=f"{name}. {section.title}") for section in sections]

    def _notes(self) -> list[str]:
        return caveats(*(each.protocol for each in (self, *self._others)))

    def _point_section(self, confidence: float | None) -> Section:
        if confidence is None:
            a, b = (confidence_text(side.best_f1().confidence) for side in (self._a, self._b))
            where = f"each one's best F1 (A {a}, B {b})"
        else:
            where = f"confidence {confidence_text(number(confidence, 'confidence'))}"
        return Section(
            _metric_table(self.at(confidence)),
            title=f"At {where}, {measure(self.protocol)} {self._a.scores.any_iou():g}",
        )

    def _class_section(self, most: int | None) -> Section:
        classes = self.per_class()
        truths, changes = classes["truths"], classes["ap_difference"]
        shown = np.sort(np.argsort(-np.abs(changes), kind="stable")[:most])

        def line(index: int) -> list[str]:
            ap = Difference(**{field: classes[f"ap_{field}"][index] for field in _FIELDS})
            direction = _direction(ap) if truths[index] >= LEAST_TRUTHS else ""
            return [classes["name"][index], starred(truths[index]), *_cells(ap), direction]

        title = "AP by class, from the largest drop"
        if len(shown) < len(changes):
            title += f" (the {len(shown)} of {len(changes):,} that changed most)"
        table = Table(["class", "truths ", *_HEADER], map(line, sorted(shown, key=changes.__getitem__)))
        return Section(table, star_note(truths[shown]), title=title)

    def _image_section(self, confidence: float | None) -> Section | None:
        lines = [
            [
                image_name(row["image_id"], row["file"]),
                *(f"{row[key]:,}" for key in ("truths", "fp_a", "fp_b", "fn_a", "fn_b")),
                f"{row['difference']:+,}",
            ]
            for row in json_rows(self._shared_images(confidence))
        ]
        header = ["image", "truths", "FP A", "FP B", "FN A", "FN B", "mistakes"]
        return Section(Table(header, lines), title="The images that changed most") if lines else None

    def _shared_images(self, confidence: float | None) -> dict[str, Any]:
        """The changed images, under names that hold no absolute path."""
        columns = self.changed_images(confidence=confidence)
        return shared_columns(columns, self._a.scores.images, self._b.scores.images)

    def _chart(self, curve: str, label: Label | None = None, iou: float | None = None) -> Chart:
        sides = self._a.scores, self._b.scores
        curves = [(side.pr_curve if curve == "pr" else side.confidence_curve)(label, iou) for side in sides]
        return overlay(curves, self._names(), curve).noting(caveats(self.protocol))

    def _metric(self, name: str) -> Difference:
        return self._b.metric(name).less(self._a.metric(name))

    def _names(self) -> list[str]:
        return [f"{side}: {source}" for side, source in zip("AB", self._sources, strict=False)] or ["A", "B"]


def compare(a: DetectionResult, b: DetectionResult, *, resamples: int = 1000, seed: int = 0) -> Comparison:
    """How `b` differs from the baseline `a`, with paired bootstrap intervals over images.

    Both are results of `evaluate` on the same truth, under the same protocol. They need not keep boxes.
    """
    comparison = paired(a, b, resamples, seed)
    announce(comparison._a.warnings())
    return comparison


def paired(
    a: DetectionResult, b: DetectionResult, resamples: int, seed: int, sources: tuple[str, ...] = ()
) -> Comparison:
    """As `compare`, but it issues no warning."""
    for name, given in (("a", a), ("b", b)):
        if not isinstance(given, DetectionResult):
            raise InputError(
                f"{name} is a {type(given).__name__}; give two detectors' results, as in "
                "compare(evaluate(truth, old), evaluate(truth, new))",
                place=name,
            )
    # One run's text holds only masks, and the other's JSON has them beside its boxes.
    a, b = a.other_geometries.get(b.protocol.geometry, a), b.other_geometries.get(a.protocol.geometry, b)
    if a.protocol.geometry != b.protocol.geometry:
        raise InputError(
            f"a was scored on {objects(a.protocol)} and b on {objects(b.protocol)}; name one geometry for "
            'both, such as --geometry box (geometry="box"), which takes the bounds of any shape',
            "protocol",
        )
    if a.protocol != b.protocol:
        raise InputError(
            f"a was scored under {a.protocol!r} and b under {b.protocol!r}; use one protocol, or `explain` "
            "to see what the protocols change",
            "protocol",
        )

    def resampled(a: Scores, b: Scores) -> tuple[Resamples, Resamples]:
        pool_a, pool_b = _core.pool_images(a.summary, b.summary)
        return Resamples(a, resamples, seed, pool_a), Resamples(b, resamples, seed, pool_b)

    main = resampled(a._scores, b._scores)
    # The results' warnings cover their second groups.
    others = tuple(
        Comparison(*resampled(in_a, in_b), ((), ()), sources)
        for in_a in a._scores.others
        for in_b in b._scores.others
        if in_a.protocol == in_b.protocol
    )
    return Comparison(*main, (a.warnings, b.warnings), sources, others)


def _verdict(difference: Difference) -> str:
    if math.isnan(difference.difference):
        return "map is undefined"
    direction = _direction(difference)
    return f"{f'B is {direction}' if direction else 'No clear difference'}: map {difference}"


def _direction(difference: Difference) -> str:
    # The margin is for rounding: two sums of the same figures may differ in the last bit.
    return "better" if difference.low > 1e-12 else "worse" if difference.high < -1e-12 else ""


def _cells(figure: Difference) -> list[str]:
    return [rate(figure.a), rate(figure.b), *map(signed, (figure.difference, figure.low, figure.high))]


def _metric_table(differences: dict[str, Difference]) -> Table:
    lines = ([name, *_cells(figure), _direction(figure)] for name, figure in differences.items())
    return Table(["metric", *_HEADER], lines)
