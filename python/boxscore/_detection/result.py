"""What an evaluation of a detector can be asked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, overload

from .._base.arguments import number
from .._base.errors import BoxscoreWarning, InputError, announce
from .._base.labels import Label
from .._metrics.thresholds import OperatingPoint, PrintedPoint, Threshold
from .._protocol import Protocol
from .._render.document import Displayed, Document
from .._render.json_text import with_lists
from . import summary as _summary
from .groups import note_texts
from .input_warnings import input_warnings
from .scores import Scores

# Each of these loads with the question that it answers.
if TYPE_CHECKING:
    from .._metrics.calibration import CalibrationCurve
    from .._metrics.confusion import Confusion
    from .._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
    from .bootstrap import Bootstrap
    from .errors import Errors
    from .keypoint_errors import KeypointErrors
    from .matches import Matches


@dataclass(frozen=True, eq=False, repr=False)
class DetectionResult(Displayed):
    """What `evaluate` and `Evaluator.compute` return. An undefined value is NaN.

    In the methods, `label` is a class's label or name, and by default means all classes. For curves and
    thresholds, `iou` is one of the protocol's thresholds: by default 0.5, or else the lowest.
    """

    _scores: Scores

    @property
    def protocol(self) -> Protocol:
        return self._scores.protocol

    def __getstate__(self) -> dict[str, Any]:
        return {"_scores": self._scores}

    def __repr__(self) -> str:
        return f"DetectionResult({self.protocol.name!r}, map={self.map:.4f}, map50={self.map50:.4f})"

    def _document(self) -> Document:
        return _summary.document(self._scores, self.warnings, None)

    @cached_property
    def warnings(self) -> tuple[BoxscoreWarning, ...]:
        """Warnings about the input, each with a `code` and a `message`."""
        return tuple(input_warnings(self._scores))

    @property
    def other_geometries(self) -> dict[str, DetectionResult]:
        """The results of the masks or keypoints that came beside the boxes, by geometry.

        The `ultralytics` presets score them where no geometry is named and the truth has them too.
        """
        return {other.protocol.geometry: DetectionResult(other) for other in self._scores.others}

    # How good?

    @property
    def map(self) -> float:
        """Mean AP over the classes that have truth, and over the protocol's IoU thresholds."""
        return self._scores.map

    @property
    def map50(self) -> float:
        return self._scores.map_at(0.5)

    @property
    def map75(self) -> float:
        return self._scores.map_at(0.75)

    def metrics(self) -> dict[str, float]:
        """Every summary figure that the protocol defines, flat, for a logger."""
        return self._scores.metrics()

    def per_class(self) -> dict[str, Any]:
        """Columns for a dataframe: label, name, truths, predictions, ap, ap50, ap75 and ar."""
        return self._scores.per_class()

    def ap(
        self,
        *,
        iou: float | None = None,
        label: Label | None = None,
        area: str = "all",
        max_detections: int | None = None,
    ) -> float:
        """Average precision: the mean over all thresholds, or at `iou`. The cap can only be lowered."""
        return self._scores.average("ap", iou, label, area, max_detections)

    def ar(
        self,
        *,
        iou: float | None = None,
        label: Label | None = None,
        area: str = "all",
        max_detections: int | None = None,
    ) -> float:
        """Average recall, with every prediction kept. The arguments are those of `ap`."""
        return self._scores.average("recall", iou, label, area, max_detections)

    # Curves

    def pr_curve(self, *, label: Label | None = None, iou: float | None = None) -> PrCurve:
        """Precision against recall at every distinct score."""
        return self._scores.pr_curve(label, iou)

    def confidence_curve(self, *, label: Label | None = None, iou: float | None = None) -> ConfidenceCurve:
        """Counts, precision, recall and F1 at every distinct score."""
        return self._scores.confidence_curve(label, iou)

    def froc(self, *, label: Label | None = None, iou: float | None = None) -> FrocCurve:
        """Recall against false alarms per image."""
        return self._scores.froc(label, iou)

    def roc(self, *, level: str = "image", label: Label | None = None, iou: float | None = None) -> RocCurve:
        """Boxes have no true negatives, so `level` says what the samples are. Unscored samples rank last.

        "image": does the image hold the class, scored by its top prediction of the class. Without `label`,
            does it hold any class.
        "object": is a truth of the class, scored by the class's top prediction that overlaps it by `iou`.
            Without `label`, the samples of all classes are pooled.
        """
        return self._scores.roc(level, label, iou)

    # Which threshold?

    def at(
        self,
        confidence: float | Threshold | Sequence[float] | Mapping[Any, float | Threshold],
        *,
        label: Label | None = None,
        iou: float | None = None,
    ) -> OperatingPoint:
        """Counts and rates when scores at or above `confidence` are kept: one value, or one per class."""
        return self._scores.thresholds(iou).at(self._scores.index(label), confidence)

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
            raise InputError("give label or per_class, not both", place="label")
        scores, max_fp = self._scores, None
        thresholds = scores.thresholds(iou)
        if max_false_alarms_per_image is not None:
            max_fp = (
                number(max_false_alarms_per_image, "max_false_alarms_per_image", 0) * scores.summary.images
            )
        best = partial(
            thresholds.best, beta=beta, min_precision=min_precision, min_recall=min_recall, max_fp=max_fp
        )
        if not per_class:
            return best([scores.index(label)])[0]
        indexes = scores.truths.nonzero()[0].tolist()
        return dict(zip([scores.classes.labels[index] for index in indexes], best(indexes), strict=True))

    @property
    def printed_point(self) -> PrintedPoint | None:
        """The P, R and fitness that a YOLO preset's tool prints. None under other presets."""
        point = self._scores.printed_point
        return point and replace(
            point, per_class=dict(point.per_class), _notes=tuple(note_texts(self._scores))
        )

    # Which mistakes?

    def confusion(
        self, *, confidence: float | None = None, iou: float | None = None, rule: str | None = None
    ) -> Confusion:
        """The confusion matrix, `[true, predicted]`, with the background last.

        By default, the matching behind AP fills the diagonal, at the best F1 confidence, and leftovers are
        then paired across classes. `rule` "yolov5" or "ultralytics" gives that tool's own matrix instead,
        by default at its confidence 0.25 and IoU 0.45. That compares the boxes of masks and keypoints, and
        rotated boxes by ProbIoU.
        """
        return self._scores.confusion(confidence, iou, rule)

    def matches(
        self, *, confidence: float | None = None, iou: float | None = None, rule: str | None = None
    ) -> Matches:
        """A row for each prediction and each missed truth, with its partner and verdict.

        The arguments are those of `confusion`, whose cells it lists. So by default it keeps the predictions
        at or above the best F1 confidence; `confidence=0` keeps them all.
        """
        from .matches import list_matches

        return list_matches(self._scores, *self._scores.confusion_arguments(confidence, iou, rule))

    def errors(self, *, iou: float | None = None) -> Errors:
        """How much AP each of TIDE's six kinds of error costs."""
        from .errors import find_errors

        return find_errors(self._scores, iou)

    def keypoint_errors(
        self, *, confidence: float | None = None, iou: float | None = None, label: Label | None = None
    ) -> KeypointErrors:
        """How far each keypoint lies from its true place, also where keypoints are the second group.

        By default it keeps the predictions at or above the best F1 confidence, or all if none is a hit.
        """
        from .keypoint_errors import find_keypoint_errors

        return find_keypoint_errors(self._scores, confidence, iou, label)

    def subset(self, image_ids: Iterable[Label]) -> DetectionResult:
        """The result of these images alone, without matching again. They may also be named by file."""
        from .images import chosen_ids

        return DetectionResult(self._scores.subset(chosen_ids(image_ids)))

    # How sure?

    def bootstrap(self, *, resamples: int = 1000, seed: int = 0) -> Bootstrap:
        """95% intervals for the metrics, each class's AP and any operating point, by resampling images."""
        from .bootstrap import Bootstrap, Resamples

        intervals = Bootstrap(Resamples(self._scores, resamples, seed))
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
        return self._scores.calibration(label, iou, bins, confidence)

    # Keep it

    def to_dict(self, *, confidence: float | None = None) -> dict[str, Any]:
        """Everything in plain JSON values, with counts at `confidence`, by default that of the best F1."""
        return with_lists(_summary.fields(self._scores, self.warnings, confidence))

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        confidence: float | None = None,
        images: str | os.PathLike[str] | bool | None = None,
    ) -> None:
        """Write report.html, result.json, the plots, and the numbers behind each as CSV. Needs matplotlib.

        With `images`, the folder of the pictures, the report draws its examples on thumbnails. True stands
        for the pictures that the truth's data.yaml names, or that lie beside its labels.
        """
        from .report import save

        save(self._scores, self.warnings, folder, confidence, images)
