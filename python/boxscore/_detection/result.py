"""What an evaluation of a detector can be asked."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .. import _core
from .._base.arguments import choice, number
from .._base.errors import BoxscoreWarning, InputError, announce
from .._base.labels import Label
from .._metrics.calibration import CalibrationCurve, calibration
from .._metrics.confusion import Confusion, check_size
from .._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
from .._metrics.thresholds import OperatingPoint, PrintedPoint, Threshold
from .._protocol import Protocol
from .._sweeps import ALL_CLASSES, Sweeps, roc_curve
from . import summary as _summary
from .digest import Digest, ranked
from .input_warnings import doubts
from .scores import Scores, mean

# Each of these loads with the question that it answers.
if TYPE_CHECKING:
    from .bootstrap import Bootstrap
    from .errors import Errors
    from .images import Images
    from .matches import Matches


@dataclass(frozen=True, eq=False, repr=False)
class DetectionResult:
    """What `evaluate` and `Evaluator.compute` return. An undefined value is NaN.

    In the methods, `label` is a class's label or name, and by default means all classes. For curves and
    thresholds, `iou` is one of the protocol's thresholds: by default 0.5, or else the lowest.
    """

    protocol: Protocol
    _ledger: _core.Ledger
    _threads: int | None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"DetectionResult({self.protocol.name!r}, map={self.map:.4f}, map50={self.map50:.4f})"

    def __str__(self) -> str:
        return _summary.text(self, None)

    def _repr_html_(self) -> str:
        return _summary.html(self)

    @cached_property
    def warnings(self) -> tuple[BoxscoreWarning, ...]:
        """Doubts about the input, each with a `code` and a `message`."""
        return tuple(doubts(self._scores, self._ledger, self._threads))

    # How good?

    @property
    def map(self) -> float:
        """Mean AP over the classes that have truth, and over the protocol's IoU thresholds."""
        return self.ap()

    @property
    def map50(self) -> float:
        return mean(self._scores.ap_at(0.5))

    @property
    def map75(self) -> float:
        return mean(self._scores.ap_at(0.75))

    def metrics(self) -> dict[str, float]:
        """Every summary figure that the protocol defines, flat, for a logger."""
        return self._scores.metrics()

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, truths, predictions, ap, ap50, ap75 and ar."""
        scores = self._scores
        return {
            "label": list(scores.classes.labels),
            "name": list(scores.classes.names),
            "truths": scores.truths.copy(),
            "predictions": scores.predictions.copy(),
            "ap": scores.select("ap", None, "all", None).mean(axis=1),
            "ap50": scores.ap_at(0.5),
            "ap75": scores.ap_at(0.75),
            "ar": scores.select("recall", None, "all", None).mean(axis=1),
        }

    def ap(
        self,
        *,
        iou: float | None = None,
        label: Label | None = None,
        area: str = "all",
        max_detections: int | None = None,
    ) -> float:
        """Average precision: the mean over all thresholds, or at `iou`. The cap can only be lowered."""
        return self._mean("ap", iou, label, area, max_detections)

    def ar(
        self,
        *,
        iou: float | None = None,
        label: Label | None = None,
        area: str = "all",
        max_detections: int | None = None,
    ) -> float:
        """Average recall, with every prediction kept. The arguments are those of `ap`."""
        return self._mean("recall", iou, label, area, max_detections)

    # Curves

    def pr_curve(self, *, label: Label | None = None, iou: float | None = None) -> PrCurve:
        """Precision against recall at every distinct score."""
        sweeps = self._sweeps(iou)
        ap = self._scores.select("ap", sweeps.iou, "all", None)[:, 0].tolist()
        lines = self._scores.digest.pr_lines(self._scores.position(iou))
        return sweeps.pr_curve(self._index(label), ap, lines)

    def confidence_curve(self, *, label: Label | None = None, iou: float | None = None) -> ConfidenceCurve:
        """Counts, precision, recall and F1 at every distinct score."""
        return self._sweeps(iou).confidence_curve(self._index(label))

    def froc(self, *, label: Label | None = None, iou: float | None = None) -> FrocCurve:
        """Recall against false alarms per image."""

        def convert(curve: ConfidenceCurve) -> FrocCurve:
            return FrocCurve(
                name=curve.name,
                iou=self.protocol.iou_thresholds[self._scores.position(iou)],
                confidence=curve.confidence,
                false_alarms_per_image=curve.fp / max(self._scores.digest.images, 1),
                recall=curve.recall,
                per_class=tuple(map(convert, curve.per_class)),
            )

        return convert(self.confidence_curve(label=label, iou=iou))

    def roc(self, *, level: str = "image", label: Label | None = None, iou: float | None = None) -> RocCurve:
        """Boxes have no true negatives, so `level` says what the samples are. Unscored samples rank last.

        "image": does the image hold the class, scored by its top prediction of the class. Without `label`,
            does it hold any class.
        "object": is a truth of the class, scored by the class's top prediction that overlaps it by `iou`.
            Without `label`, the samples of all classes are pooled.
        """
        ranking, index = self._scores.ranking, self._index(label)
        if choice(level, "level", ("image", "object")) == "object":
            sweeps, overall = ranking.object_sweeps(self._any_iou(iou)), ALL_CLASSES
        elif iou is None:
            sweeps, overall = ranking.image_sweeps(), "any class"
        else:
            raise InputError('iou plays no part at level="image"; leave it out, or ask for level="object"')

        def of_class(index: int) -> RocCurve:
            return roc_curve(*sweeps[index], name=self._scores.classes.names[index], level=level)

        if index is not None:
            return of_class(index)
        per_class = tuple(map(of_class, np.flatnonzero(self._scores.truths).tolist()))
        return roc_curve(*sweeps[-1], name=overall, level=level, per_class=per_class)

    # Which threshold?

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold],
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> OperatingPoint:
        """Counts and rates when scores at or above `confidence` are kept: one value, or one per class."""
        return self._sweeps(iou).at(self._index(label), confidence)

    @overload
    def best_threshold(
        self,
        *,
        per_class: Literal[False] = False,
        label: Label | None = None,
        iou: float | None = None,
        beta: float = 1.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_false_alarms_per_image: float | None = None,
    ) -> Threshold: ...

    @overload
    def best_threshold(
        self,
        *,
        per_class: Literal[True],
        iou: float | None = None,
        beta: float = 1.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_false_alarms_per_image: float | None = None,
    ) -> dict[Label, Threshold]: ...

    def best_threshold(
        self,
        *,
        per_class: bool = False,
        label: Label | None = None,
        iou: float | None = None,
        beta: float = 1.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_false_alarms_per_image: float | None = None,
    ) -> Threshold | dict[Label, Threshold]:
        """The confidence with the best F-beta among those that meet the targets.

        If none meets them, the answer is the closest point, with `reached` False. `per_class` gives one for
        each class that has truth, by label; `at` takes that dict as it is.
        """
        if per_class and label is not None:
            raise InputError("give label or per_class, not both")
        sweeps, max_fp = self._sweeps(iou), None
        if max_false_alarms_per_image is not None:
            allowed = number(max_false_alarms_per_image, "max_false_alarms_per_image", 0)
            max_fp = allowed * self._scores.digest.images

        def best(index: int | None) -> Threshold:
            return sweeps.best_threshold(
                index, beta=beta, min_precision=min_precision, min_recall=min_recall, max_fp=max_fp
            )

        if per_class:
            return {sweeps.classes.labels[index]: best(index) for index in sweeps.with_truth()}
        return best(self._index(label))

    @property
    def printed_point(self) -> PrintedPoint | None:
        """The P, R and fitness that a YOLO preset's tool prints. None under other presets."""
        return self._printed and replace(self._printed, per_class=dict(self._printed.per_class))

    @cached_property
    def _printed(self) -> PrintedPoint | None:
        weight, scores = self.protocol._fitness_map50, self._scores
        if weight is None:
            return None
        confidence, classes = scores.digest.printed(scores.main, self.protocol._smooth)
        precision, recall, f1 = map(mean, np.reshape(classes, (-1, 3)).T)
        return PrintedPoint(
            confidence=confidence,
            iou=self.protocol.iou_thresholds[scores.main],
            precision=precision,
            recall=recall,
            f1=f1,
            fitness=weight * self.map50 + (1 - weight) * self.map if weight else self.map,
            per_class={
                label: (p, r, f)
                for label, (p, r, f) in zip(scores.classes.labels, classes, strict=True)
                if not math.isnan(p)
            },
        )

    # Which mistakes?

    def confusion(
        self, *, confidence: float | None = None, iou: float | None = None, rule: str | None = None
    ) -> Confusion:
        """The confusion matrix, `[true, predicted]`, with the background last.

        By default, the matching behind AP fills the diagonal, at the best F1 confidence, and leftovers are
        then paired across classes. `rule` "yolov5" or "ultralytics" gives that tool's own matrix instead,
        by default at its confidence 0.25 and IoU 0.45.
        """
        names = self._scores.classes.names
        check_size(len(names))
        confidence, iou, rule = self._pairing(confidence, iou, rule)
        counts = self._scores.ranking.confusion(confidence, iou, rule)
        return Confusion(
            labels=(*names, "background"),
            counts=counts.reshape(len(names) + 1, -1),
            background=True,
            confidence=confidence,
            iou=iou,
        )

    def matches(
        self, *, confidence: float | None = None, iou: float | None = None, rule: str | None = None
    ) -> Matches:
        """A row for each prediction and each missed truth, with its partner and verdict.

        The arguments are those of `confusion`, whose cells it lists. So by default it keeps the predictions
        at or above the best F1 confidence; `confidence=0` keeps them all.
        """
        from .matches import list_matches

        return list_matches(self, *self._pairing(confidence, iou, rule))

    def errors(self, *, iou: float | None = None) -> Errors:
        """How much AP each of TIDE's six kinds of error costs."""
        from .errors import find_errors

        return find_errors(self, iou)

    def subset(self, image_ids: Iterable[Label]) -> DetectionResult:
        """The result of these images alone, without matching again. They may also be named by file."""
        from .images import chosen_ids

        return replace(self, _ledger=_core.subset(self._ledger, self._scores.ranking, chosen_ids(image_ids)))

    # How sure?

    def bootstrap(self, *, resamples: int = 1000, seed: int = 0) -> Bootstrap:
        """95% intervals for the metrics, each class's AP and any operating point, by resampling images."""
        from .bootstrap import Bootstrap
        from .resamples import Resamples

        intervals = Bootstrap(Resamples(self, resamples, seed))
        announce(intervals.warnings)
        return intervals

    def calibration(
        self,
        *,
        label: Label | None = None,
        iou: float | None = None,
        bins: int = 10,
        confidence: float | None = None,
    ) -> CalibrationCurve:
        """The reliability curve and ECE of the predictions, or of those scored at or above `confidence`."""
        sweeps, index = self._sweeps(iou), self._index(label)
        name = ALL_CLASSES if index is None else sweeps.classes.names[index]
        chosen = sweeps.sweeps if index is None else [sweeps.sweeps[index]]
        return calibration(chosen, name=name, iou=sweeps.iou, bins=bins, confidence=confidence)

    # Keep it

    def to_dict(self, *, confidence: float | None = None) -> dict[str, Any]:
        """Everything in plain JSON values, with counts at `confidence`, by default that of the best F1."""
        return _summary.as_dict(self, confidence)

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        confidence: float | None = None,
        images: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write report.html, result.json, the plots, and the numbers behind each as CSV. Needs matplotlib.

        With `images`, the folder of the pictures, the report draws its examples on thumbnails.
        """
        from .._render.folder import save_folder
        from .report import detector_report

        roc, froc = self.roc(level="image"), self.froc()
        save_folder(
            folder,
            summary=self.to_dict(confidence=confidence),
            confusion=_summary.confusion(self, confidence),
            confidence_curve=self.confidence_curve(),
            pr_curve=self.pr_curve(),
            roc=roc,
            froc=froc,
            report=detector_report(self, confidence, images, roc, froc),
        )

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self.protocol, ranked(self.protocol, self._ledger, self._threads))

    @cached_property
    def _images(self) -> Images:
        from .images import Images

        return Images.of(self._scores.ranking)

    @cached_property
    def _swept(self) -> dict[int, Sweeps]:
        return {}

    def _sweeps(self, iou: float | None) -> Sweeps:
        scores = self._scores
        position = scores.position(iou)
        if position not in self._swept:
            threshold = self.protocol.iou_thresholds[position]
            self._swept[position] = Sweeps(
                scores.classes, self._class_sweeps(position), threshold, threads=self._threads
            )
        return self._swept[position]

    def _class_sweeps(self, position: int) -> list[_core.Sweep]:
        return self._scores.ranking.sweeps(position)

    def _counting(self, confidence: float | None) -> Sweeps:
        """Sweeps that may be thinned, but count truly at `confidence` or, without one, at the best F1."""
        scores = self._scores
        if not isinstance(scores.digest, Digest):
            return self._sweeps(None)
        iou = self.protocol.iou_thresholds[scores.main]
        return Sweeps(scores.classes, scores.digest.counting(confidence), iou, threads=self._threads)

    def _index(self, label: Label | None) -> int | None:
        return None if label is None else self._scores.classes.index(label)

    def _any_iou(self, iou: float | None) -> float:
        """The protocol's own spelling of a threshold, or any other value as it is."""
        position = self._scores.main if iou is None else self.protocol._position(number(iou, "iou", 0, 1))
        return number(iou, "iou") if position is None else self.protocol.iou_thresholds[position]

    def _pairing(
        self, confidence: float | None, iou: float | None, rule: str | None
    ) -> tuple[float, float, str]:
        """The arguments of `confusion` and `matches`, with their defaults."""
        if rule is not None:
            choice(rule, "rule", ("yolov5", "ultralytics"))
            confidence, iou = 0.25 if confidence is None else confidence, 0.45 if iou is None else iou
        iou = self._any_iou(iou)
        if confidence is None:
            known = self.protocol._position(iou) is not None
            confidence = self.best_threshold(iou=iou if known else None).confidence
        else:
            confidence = number(confidence, "confidence")
        return confidence, iou, rule or "protocol"

    def _mean(self, metric: str, iou: float | None, label: Label | None, area: str, cap: int | None) -> float:
        values = self._scores.select(metric, iou, area, cap)
        return mean(values if label is None else values[self._scores.classes.index(label)])
