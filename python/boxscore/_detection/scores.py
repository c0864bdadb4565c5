"""What is known of one evaluation: a summary, and the ledger unless that stayed on a cluster."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import compress, count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .. import _core
from .._base.arguments import choice, frozen, number, whole
from .._base.errors import InputError
from .._base.labels import Label
from .._base.late import np
from .._metrics.thresholds import PrintedPoint, Threshold
from .._protocol import FREQUENCIES, GEOMETRIES, Protocol
from .._sweeps import ALL_CLASSES, Classes, Sweeps, roc_curve
from .headings import group_name, matrix_measure, measure
from .thresholds import CLUSTER_POINTS, Thresholds

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._metrics.calibration import CalibrationCurve
    from .._metrics.confusion import Confusion
    from .._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
    from .images import Images


class Partitioning(NamedTuple):
    """How a ledger is summarised when it is too large to rank at once."""

    # About the most predictions that are ranked together.
    size: int = 1 << 22


class Limits(NamedTuple):
    """How much counting holds at once. No threshold and no count depends on these."""

    # The least and the most cells of a table of counts. It gets one for every 256 predictions.
    cells: tuple[int, int] = (1 << 18, 1 << 21)
    # How many scores one pass lists.
    listed: int = 1 << 23
    # The most predictions whose report is drawn from whole curves.
    whole: int = 1 << 20
    # The most predictions whose scores `calibration` adds in order, which takes a pass for each listing.
    ordered: int = 1 << 27


_ANY_CLASS = "any class"
# A ROC curve's sweep and negatives, and its AUC if the sweep is thinned.
_RocRow: TypeAlias = tuple[_core.Sweep, float, float | None]


def summary_options(protocol: Protocol, partitioning: Partitioning) -> _core.SummaryOptions:
    return {
        "main": protocol._main(),
        "map50": protocol._position(0.5),
        "lower_caps": protocol._lower_caps(),
        "fitness_map50": protocol._fitness_map50,
        "smooth": protocol._smooth,
        "partition_size": partitioning.size,
    }


class Metric(NamedTuple):
    """A mean of "ap" or "recall". None means every threshold, the protocol's cap, or every class."""

    kind: str
    iou: float | None = None
    area: str = "all"
    cap: int | None = None
    classes: list[bool] | None = None


@dataclass(frozen=True, eq=False)
class Scores:
    """What the analyses ask of an evaluation. Everything is computed when it is first asked for.

    `label` is a class's label or name, and None means all classes. `iou` is one of the protocol's
    thresholds, and None means the main one, except in a `Metric` and in `average`.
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
    # Takes a packed question to a cluster's shards, and gives what `_core.answer` makes of it for each.
    ask: Callable[[bytes], Iterable[bytes]] | None = None
    limits: Limits = field(default_factory=Limits)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scores, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def summary(self) -> _core.Summary:
        if self.ledger is None:
            assert self.cluster_summary
            return self.cluster_summary
        return _core.Summary.of(self.ledger, summary_options(self.protocol, self.partitioning), self.threads)

    @cached_property
    def counter(self) -> _core.Counter:
        least, most = self.limits.cells
        cells = min(max(least, self.size // 256), most)
        return _core.Counter(self.summary, self.ask, cells, self.limits.listed, self.limits.whole)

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
        return frozen(np.array(self._class_columns["truths"], np.int64))

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        return frozen(np.array(self._class_columns["predictions"], np.int64))

    @cached_property
    def size(self) -> int:
        """The predictions of all classes."""
        return sum(self._class_columns["predictions"])

    @property
    def positives(self) -> int:
        """The counted truths of all classes."""
        return sum(self._class_columns["truths"])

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
        return self.thresholds(None if self.protocol._position(iou) is None else iou).best([None])[0]

    # AP and recall

    def table(self, kind: str, cap: int | None) -> _core.Table:
        """Of "ap" or "recall". None means the protocol's cap."""
        limit = self.protocol.max_detections
        cap = limit if cap is None else whole(cap, "max_detections", 1, _core.MAX_CAP)
        if limit and cap and cap > limit:
            raise InputError(
                f"max_detections is {cap}, and only the top {limit} were matched; evaluate with "
                f"Protocol.preset({self.protocol.name!r}).replace(max_detections={cap})",
                place="max_detections",
            )
        if (kind, cap) not in self._tables:
            shape = len(self.areas), len(self.protocol.iou_thresholds)
            self._tables[kind, cap] = self.summary.table(kind, cap, *shape)
        return self._tables[kind, cap]

    def average(self, kind: str, iou: float | None, label: Label | None, area: str, cap: int | None) -> float:
        """A `Metric` that a user asks for, over all classes or for one."""
        table, lane = self.table(kind, cap), self._lane(area, iou)
        return table.mean(*lane, None if label is None else [self.classes.index(label)])

    def _lane(self, area: str, iou: float | None) -> tuple[int, int | None]:
        return self.areas.index(choice(area, "area", self.areas)), None if iou is None else self.position(iou)

    def ap_at(self, iou: float) -> list[float]:
        """Each class's AP, or NaN for all if the protocol lacks this threshold."""
        if (position := self.protocol._position(iou)) is None:
            return [math.nan] * len(self.classes.labels)
        return self.table("ap", None).column(0, position)

    def map_at(self, iou: float) -> float:
        return self.value(Metric("ap", iou))

    @property
    def map(self) -> float:
        return self.value(Metric("ap"))

    def metrics(self) -> dict[str, float]:
        return {name: self.value(metric) for name, metric in self.metric_definitions.items()}

    def value(self, metric: Metric) -> float:
        if metric.iou is not None and self.protocol._position(metric.iou) is None:
            return math.nan
        classes = None if metric.classes is None else list(compress(count(), metric.classes))
        return self.table(metric.kind, metric.cap).mean(*self._lane(metric.area, metric.iou), classes)

    @cached_property
    def metric_definitions(self) -> dict[str, Metric]:
        """Every summary figure that the protocol defines, by name."""
        metrics = {"map": Metric("ap"), "map50": Metric("ap", iou=0.5), "map75": Metric("ap", iou=0.75)}
        metrics.update({f"map_{area}": Metric("ap", area=area) for area in self.areas[1:]})
        if self.protocol._by_frequency:
            for frequency in FREQUENCIES:
                chosen = [each == frequency for each in self._class_columns["frequency"]]
                metrics[f"map_{frequency}"] = Metric("ap", classes=chosen)
        if self.protocol._recall_caps is not None:
            metrics.update({f"mar{cap}": Metric("recall", cap=cap) for cap in self.protocol._lower_caps()})
            metrics[f"mar{self.protocol.max_detections or ''}"] = Metric("recall")
        metrics.update({f"mar_{area}": Metric("recall", area=area) for area in self.areas[1:]})
        return metrics

    def class_lists(self) -> dict[str, list[Any]]:
        """The columns of `per_class`, as lists."""
        columns = self._class_columns
        return {
            "label": list(self.classes.labels),
            "name": list(self.classes.names),
            "truths": columns["truths"].copy(),
            "predictions": columns["predictions"].copy(),
            "ap": columns["ap"].copy(),
            "ap50": self.ap_at(0.5),
            "ap75": self.ap_at(0.75),
            "ar": columns["ar"].copy(),
        }

    def per_class(self) -> dict[str, Any]:
        columns = self.class_lists()
        counts = {key: np.array(columns[key], np.int64) for key in ("truths", "predictions")}
        return columns | counts | {key: np.array(columns[key], float) for key in ("ap", "ap50", "ap75", "ar")}

    @cached_property
    def _tables(self) -> dict[tuple[str, int | None], _core.Table]:
        """The tables so far, by kind and cap."""
        return {}

    # Curves

    def sweeps(self, iou: float | None = None) -> Sweeps:
        """Each class's counts at every distinct score or, without a ledger, at up to 1,000 of them."""
        thresholds = self.thresholds(iou)
        return thresholds.outline if self.ledger is None else thresholds.whole

    def pr_curve(self, label: Label | None = None, iou: float | None = None) -> PrCurve:
        return self.pr_curve_of(self.sweeps(iou), self.index(label))

    def pr_curve_of(self, sweeps: Sweeps, index: int | None = None) -> PrCurve:
        position = self.position(sweeps.iou)
        if position not in self._lines:
            self._lines[position] = self.summary.pr_lines(position)
        return sweeps.pr_curve(index, self.table("ap", None).column(0, position), self._lines[position])

    @cached_property
    def _lines(self) -> dict[int, Sequence[NDArray[np.float64]]]:
        """The lines that enclose AP, by threshold. They may take a pass over a ledger on disk."""
        return {}

    def confidence_curve(self, label: Label | None = None, iou: float | None = None) -> ConfidenceCurve:
        return self.sweeps(iou).confidence_curve(self.index(label))

    def froc(self, label: Label | None = None, iou: float | None = None) -> FrocCurve:
        return self.froc_of(self.confidence_curve(label, iou))

    def froc_of(self, curve: ConfidenceCurve) -> FrocCurve:
        from .._metrics.curves import FrocCurve

        assert curve.iou is not None
        return FrocCurve(
            name=curve.name,
            iou=curve.iou,
            _measure=curve._measure,
            confidence=curve.confidence,
            false_alarms_per_image=self.summary.per_image(curve.fp),
            recall=curve.recall,
            per_class=tuple(map(self.froc_of, curve.per_class)),
        )

    def roc(self, level: str = "image", label: Label | None = None, iou: float | None = None) -> RocCurve:
        index = self.index(label)
        if choice(level, "level", ("image", "object")) == "object":
            found = _core.roc_sweeps(self.summary, self.any_iou(iou))
            rows = [(*row, None) for row in zip(found["sweeps"], found["negatives"], strict=True)]
            return self._roc(rows, index, level, ALL_CLASSES)
        if iou is not None:
            raise InputError(
                'iou plays no part at level="image"; leave it out, or ask for level="object"', place="iou"
            )
        if self.ledger is None:
            return self._roc(self._cluster_image_sweeps, index, level, _ANY_CLASS)
        return self.image_roc(index, (), None)

    def image_roc(self, index: int | None, stops: Sequence[float], points: int | None) -> RocCurve:
        """Whole, or thinned to `points` and the last at or above each of `stops`. The AUC is the whole's."""
        return self._roc(self.counter.image_sweeps(stops, points), index, "image", _ANY_CLASS)

    @cached_property
    def _cluster_image_sweeps(self) -> Sequence[_RocRow]:
        return self.counter.image_sweeps((), CLUSTER_POINTS)

    def _roc(self, rows: Sequence[_RocRow], index: int | None, level: str, overall: str) -> RocCurve:
        def curve(row: int, name: str, per_class: tuple[RocCurve, ...] = ()) -> RocCurve:
            sweep, negatives, auc = rows[row]
            return roc_curve(sweep, negatives, name=name, level=level, per_class=per_class, auc=auc)

        names = self.classes.names
        if index is not None:
            return curve(index, names[index])
        return curve(
            -1, overall, tuple(curve(row, names[row]) for row in np.flatnonzero(self.truths).tolist())
        )

    def calibration(
        self,
        label: Label | None = None,
        iou: float | None = None,
        bins: int = 10,
        confidence: float | None = None,
        in_order: bool = True,
    ) -> CalibrationCurve:
        """Unless the scores are added `in_order`, the last digits of their means may differ."""
        from .._metrics.calibration import calibration

        position, index = self.position(iou), self.index(label)
        if self.size <= self.limits.whole:
            sweeps, binned = self.thresholds(iou).whole.sweeps, None
        else:
            sweeps = self.counter.improbable_ends(position) or []
            in_order = in_order and self.size <= self.limits.ordered
            binned = partial(self.counter.calibration, position, index, in_order)
        return calibration(
            sweeps if index is None else sweeps[index : index + 1],
            name=ALL_CLASSES if index is None else self.classes.names[index],
            iou=self.protocol.iou_thresholds[position],
            bins=bins,
            confidence=confidence,
            measure=measure(self.protocol),
            binned=binned,
        )

    # Operating points

    def thresholds(self, iou: float | None = None) -> Thresholds:
        position = self.position(iou)
        if position not in self._thresholds:
            sweeps = self.counter.sweeps_at(position, [math.nan] * len(self.classes.labels))
            iou, name = self.protocol.iou_thresholds[position], measure(self.protocol)
            blank = Sweeps(self.classes, sweeps, iou, threads=self.threads, measure=name)
            is_held = self.ledger is not None and not self.ledger.is_spilled
            has_room = self.has_boxes or (is_held and self.size <= self.limits.listed)
            self._thresholds[position] = Thresholds(self.counter, position, blank, has_room)
        return self._thresholds[position]

    @cached_property
    def _thresholds(self) -> dict[int, Thresholds]:
        return {}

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
        from .._metrics.confusion import Confusion, check_size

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
