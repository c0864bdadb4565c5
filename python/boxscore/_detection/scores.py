"""What is known of one evaluation: a summary, and the ledger unless that stayed on a cluster."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import choice, frozen, number, whole
from .._base.errors import InputError
from .._base.labels import Label
from .._metrics.calibration import CalibrationCurve, calibration
from .._metrics.confusion import Confusion, check_size
from .._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
from .._metrics.thresholds import PrintedPoint, Threshold
from .._protocol import FREQUENCIES, GEOMETRIES, Protocol
from .._sweeps import ALL_CLASSES, Classes, Sweeps, roc_curve
from .headings import group_name, matrix_measure, measure

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .images import Images


class Partitioning(NamedTuple):
    """How a ledger is summarised when it is too large to rank at once."""

    # About how many predictions are ranked together.
    size: int = 1 << 22
    # The most points of a thinned curve, and the confidences that must be among them.
    curve_points: int = 1000
    confidences: tuple[float, ...] = ()


def summary_options(protocol: Protocol, partitioning: Partitioning) -> _core.SummaryOptions:
    return {
        "main": protocol._main(),
        "map50": protocol._position(0.5),
        "lower_caps": protocol._lower_caps(),
        "fitness_map50": protocol._fitness_map50,
        "smooth": protocol._smooth,
        "partition_size": partitioning.size,
        "curve_points": partitioning.curve_points,
        "confidences": partitioning.confidences,
    }


class Metric(NamedTuple):
    """The arguments of `Scores.select`, and the classes that the mean is over."""

    kind: str
    iou: float | None = None
    area: str = "all"
    cap: int | None = None
    classes: NDArray[np.bool_] | slice = slice(None)


@dataclass(frozen=True, eq=False)
class Scores:
    """What the analyses ask of an evaluation. Everything is computed when it is first asked for.

    `label` is a class's label or name, and None means all classes. `iou` is one of the protocol's
    thresholds, and None means the main one, except in `select` and `average`.
    """

    protocol: Protocol
    # A cluster's ledgers never leave its workers, which send their summary instead.
    ledger: _core.Ledger | None
    threads: int | None = None
    cluster_summary: _core.Summary | None = None
    partitioning: Partitioning = field(default_factory=Partitioning)
    # The scores of the shapes beside the boxes, which YOLO scores too.
    others: tuple[Scores, ...] = ()
    # Each such geometry that could not be scored, and why.
    unscored: tuple[tuple[str, str], ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scores, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def summary(self) -> _core.Summary:
        if self.ledger is None:
            assert self.cluster_summary
            return self.cluster_summary
        return _core.Summary.of(self.ledger, summary_options(self.protocol, self.partitioning), self.threads)

    # What was scored

    @cached_property
    def _class_columns(self) -> _core.ClassColumns:
        return self.summary.classes()

    @cached_property
    def classes(self) -> Classes:
        return Classes(tuple(self._class_columns["label"]), tuple(self._class_columns["name"]))

    @cached_property
    def truths(self) -> NDArray[np.int64]:
        """Each class's counted truths."""
        return frozen(self._class_columns["truths"])

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        return frozen(self._class_columns["predictions"])

    @cached_property
    def images(self) -> Images:
        from .images import Images

        return Images(**_core.list_images(self.summary))

    @property
    def has_boxes(self) -> bool:
        return self.ledger is not None and self.ledger.has_boxes

    @property
    def has_shapes(self) -> bool:
        return GEOMETRIES[self.protocol.geometry].has_shapes

    @property
    def groups(self) -> tuple[Scores, ...]:
        """These scores, and then those of any second group."""
        return self, *self.others

    @property
    def lacks_box_group(self) -> bool:
        """Whether these are masks or keypoints, beside which the protocol's tool also scores boxes."""
        return self.protocol._second_geometry and not GEOMETRIES[self.protocol.geometry].is_box

    def subset(self, ids: Any) -> Scores:
        others = tuple(other.subset(ids) for other in self.others)
        return replace(self, ledger=_core.subset(self.summary, ids), others=others)

    # Arguments

    @cached_property
    def areas(self) -> list[str]:
        return ["all", *self.protocol.area_ranges]

    def index(self, label: Label | None) -> int | None:
        return None if label is None else self.classes.index(label)

    def position(self, iou: float | None) -> int:
        if iou is None:
            return self.protocol._main()
        position = self.protocol._position(number(iou, "iou", 0, 1))
        if position is None:
            known = ", ".join(f"{threshold:g}" for threshold in self.protocol.iou_thresholds)
            raise InputError(
                f"iou {iou} is not among the protocol's thresholds ({known}); evaluate with "
                f"Protocol.preset({self.protocol.name!r}).replace(iou_thresholds=[{iou}])",
                place="iou",
            )
        return position

    def any_iou(self, iou: float | None = None) -> float:
        """The protocol's spelling of one of its thresholds, or any other value as it is."""
        position = self.protocol._main() if iou is None else self.protocol._position(number(iou, "iou", 0, 1))
        return number(iou, "iou") if position is None else self.protocol.iou_thresholds[position]

    def confusion_arguments(
        self, confidence: float | None, iou: float | None, rule: str | None
    ) -> tuple[float, float, str]:
        """The confidence, IoU and rule of `confusion` and `matches`, checked and with their defaults."""
        self.summary.require_ledger("confusion() or matches()")
        if rule is not None:
            choice(rule, "rule", ("yolov5", "ultralytics"))
            confidence, iou = 0.25 if confidence is None else confidence, 0.45 if iou is None else iou
        iou = self.any_iou(iou)
        confidence = self.best_f1(iou).confidence if confidence is None else number(confidence, "confidence")
        return confidence, iou, rule or "protocol"

    def best_f1(self, iou: float) -> Threshold:
        """At `iou` if that is one of the protocol's thresholds, and otherwise at the main one."""
        return self.sweeps(None if self.protocol._position(iou) is None else iou).best_threshold(None)

    # AP and recall

    def select(self, kind: str, iou: float | None, area: str, cap: int | None) -> NDArray[np.float64]:
        """`[class, threshold]` of "ap" or "recall". None means every threshold, and the protocol's cap."""
        limit = self.protocol.max_detections
        cap = limit if cap is None else whole(cap, "max_detections", 1, _core.MAX_CAP)
        if limit and cap and cap > limit:
            raise InputError(
                f"max_detections is {cap}, and only the top {limit} were matched; evaluate with "
                f"Protocol.preset({self.protocol.name!r}).replace(max_detections={cap})",
                place="max_detections",
            )
        if (kind, cap) not in self._tables:
            shape = -1, len(self.areas), len(self.protocol.iou_thresholds)
            self._tables[kind, cap] = self.summary.table(kind, cap).reshape(shape)
        values = self._tables[kind, cap][:, self.areas.index(choice(area, "area", self.areas))]
        return values if iou is None else values[:, [self.position(iou)]]

    def average(self, kind: str, iou: float | None, label: Label | None, area: str, cap: int | None) -> float:
        """The mean of what `select` gives, over all classes or for one."""
        values = self.select(kind, iou, area, cap)
        return _core.mean(values if label is None else values[self.classes.index(label)])

    def ap_at(self, iou: float) -> NDArray[np.float64]:
        """Each class's AP, or NaN for all if the protocol lacks this threshold."""
        if self.protocol._position(iou) is None:
            return np.full(len(self.truths), math.nan)
        return self.select("ap", iou, "all", None)[:, 0]

    def map_at(self, iou: float) -> float:
        return _core.mean(self.ap_at(iou))

    @property
    def map(self) -> float:
        return self.value(Metric("ap"))

    def metrics(self) -> dict[str, float]:
        return {name: self.value(metric) for name, metric in self.metric_definitions.items()}

    def value(self, metric: Metric) -> float:
        if metric.iou is not None and self.protocol._position(metric.iou) is None:
            return math.nan
        return _core.mean(self.select(metric.kind, metric.iou, metric.area, metric.cap)[metric.classes])

    @cached_property
    def metric_definitions(self) -> dict[str, Metric]:
        """Every summary figure that the protocol defines, by name."""
        metrics = {"map": Metric("ap"), "map50": Metric("ap", iou=0.5), "map75": Metric("ap", iou=0.75)}
        metrics.update({f"map_{area}": Metric("ap", area=area) for area in self.areas[1:]})
        if self.protocol._by_frequency:
            for frequency in FREQUENCIES:
                chosen = np.array([each == frequency for each in self._class_columns["frequency"]], bool)
                metrics[f"map_{frequency}"] = Metric("ap", classes=chosen)
        if self.protocol._recall_caps is not None:
            metrics.update({f"mar{cap}": Metric("recall", cap=cap) for cap in self.protocol._lower_caps()})
            metrics[f"mar{self.protocol.max_detections or ''}"] = Metric("recall")
        metrics.update({f"mar_{area}": Metric("recall", area=area) for area in self.areas[1:]})
        return metrics

    def per_class(self) -> dict[str, Any]:
        return {
            "label": list(self.classes.labels),
            "name": list(self.classes.names),
            "truths": self.truths.copy(),
            "predictions": self.predictions.copy(),
            "ap": self._class_columns["ap"].copy(),
            "ap50": self.ap_at(0.5),
            "ap75": self.ap_at(0.75),
            "ar": self._class_columns["ar"].copy(),
        }

    @cached_property
    def _tables(self) -> dict[tuple[str, int | None], NDArray[np.float64]]:
        """The `[class, area, threshold]` tables so far, by kind and cap."""
        return {}

    # Curves

    def sweeps(self, iou: float | None = None) -> Sweeps:
        """Each class's counts at every distinct score or, without a ledger, at up to 1,000 of them."""
        position = self.position(iou)
        if position not in self._sweeps:
            self._sweeps[position] = self._of_classes(self.summary.sweeps(position), position)
        return self._sweeps[position]

    def counting_sweeps(self, confidence: float | None) -> Sweeps:
        """Sweeps that may be thinned, but count truly at `confidence` or, without one, at the best F1."""
        if self.summary.is_ranked:
            return self.sweeps()
        return self._of_classes(self.summary.counting_sweeps(confidence), self.position(None))

    def _of_classes(self, sweeps: list[_core.Sweep], position: int) -> Sweeps:
        iou = self.protocol.iou_thresholds[position]
        return Sweeps(self.classes, sweeps, iou, threads=self.threads, measure=measure(self.protocol))

    @cached_property
    def _sweeps(self) -> dict[int, Sweeps]:
        return {}

    def pr_curve(self, label: Label | None = None, iou: float | None = None) -> PrCurve:
        sweeps = self.sweeps(iou)
        ap = self.select("ap", sweeps.iou, "all", None)[:, 0].tolist()
        return sweeps.pr_curve(self.index(label), ap, self.summary.pr_lines(self.position(iou)))

    def confidence_curve(self, label: Label | None = None, iou: float | None = None) -> ConfidenceCurve:
        return self.sweeps(iou).confidence_curve(self.index(label))

    def froc(self, label: Label | None = None, iou: float | None = None) -> FrocCurve:
        def convert(curve: ConfidenceCurve) -> FrocCurve:
            return FrocCurve(
                name=curve.name,
                iou=self.any_iou(iou),
                _measure=curve._measure,
                confidence=curve.confidence,
                false_alarms_per_image=self.summary.per_image(curve.fp),
                recall=curve.recall,
                per_class=tuple(map(convert, curve.per_class)),
            )

        return convert(self.confidence_curve(label, iou))

    def roc(self, level: str = "image", label: Label | None = None, iou: float | None = None) -> RocCurve:
        index = self.index(label)
        if choice(level, "level", ("image", "object")) == "object":
            found, overall = _core.roc_sweeps(self.summary, self.any_iou(iou)), ALL_CLASSES
        elif iou is None:
            found, overall = _core.roc_sweeps(self.summary, None), "any class"
        else:
            raise InputError(
                'iou plays no part at level="image"; leave it out, or ask for level="object"', place="iou"
            )
        sweeps, negatives = found["sweeps"], found["negatives"]

        def of_class(index: int) -> RocCurve:
            return roc_curve(sweeps[index], negatives[index], name=self.classes.names[index], level=level)

        if index is not None:
            return of_class(index)
        per_class = tuple(map(of_class, np.flatnonzero(self.truths).tolist()))
        return roc_curve(sweeps[-1], negatives[-1], name=overall, level=level, per_class=per_class)

    def calibration(
        self,
        label: Label | None = None,
        iou: float | None = None,
        bins: int = 10,
        confidence: float | None = None,
    ) -> CalibrationCurve:
        self.summary.require_ledger("calibration()")
        sweeps, index = self.sweeps(iou), self.index(label)
        chosen = sweeps.sweeps if index is None else [sweeps.sweeps[index]]
        return calibration(
            chosen,
            name=sweeps.name(index),
            iou=sweeps.iou,
            bins=bins,
            confidence=confidence,
            measure=sweeps.measure,
        )

    # Operating points

    @cached_property
    def printed_point(self) -> PrintedPoint | None:
        if (figures := self.summary.printed_point()) is None:
            return None
        rows = zip(self.classes.labels, figures["classes"], strict=True)
        # YOLO's fitness adds up its groups of columns.
        parts = [point.fitness for other in self.others if (point := other.printed_point)]
        return PrintedPoint(
            confidence=figures["confidence"],
            iou=self.any_iou(),
            precision=figures["precision"],
            recall=figures["recall"],
            f1=figures["f1"],
            fitness=math.nan if self.unscored else sum(parts, figures["fitness"]),
            per_class={label: (p, r, f1) for label, (p, r, f1) in rows if not math.isnan(p)},
            _measure=measure(self.protocol),
            _group=group_name(self.protocol) if self.lacks_box_group or parts else "",
            _whole_fitness=not self.lacks_box_group,
        )

    def confusion(
        self, confidence: float | None = None, iou: float | None = None, rule: str | None = None
    ) -> Confusion:
        names = self.classes.names
        check_size(len(names))
        confidence, iou, rule = self.confusion_arguments(confidence, iou, rule)
        return Confusion(
            labels=(*names, "background"),
            counts=_core.confusion(self.summary, confidence, iou, rule).reshape(len(names) + 1, -1),
            background=True,
            confidence=confidence,
            iou=iou,
            _measure=matrix_measure(self.protocol, rule),
        )
