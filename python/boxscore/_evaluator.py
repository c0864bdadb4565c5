"""`evaluate`, and the `Evaluator` that does the same batch by batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._diagnosis import naming_the_split
from ._errors import InputError, announce
from ._inputs import Inputs
from ._protocol import BOX_FORMATS, Protocol
from ._read import drops, lists
from ._result import DetectionResult
from ._values import choice, whole


class Evaluator:
    """Scores a detector batch by batch. The arguments are those of `evaluate`.

    The result is the same, to the bit, for any batch size and, given image ids, in any order.
    """

    # One batch of many may be all background; `evaluate` sees the whole, and can say more about it.
    _partial = True

    def __init__(
        self,
        *,
        box_format: str | None,
        protocol: str | Protocol = "coco",
        classes: Sequence[str] | Mapping[Any, str] | None = None,
        on_invalid: str = "raise",
        keep_boxes: bool = True,
        threads: int | None = None,
    ) -> None:
        self._protocol = protocol if isinstance(protocol, Protocol) else Protocol.preset(protocol)
        self._classes = lists.names(classes, "classes")
        self._keep_boxes = bool(keep_boxes)
        self._inputs = Inputs(
            box_format=None if box_format is None else choice(box_format, "box_format", BOX_FORMATS),
            drop_invalid=drops(on_invalid),
            threads=thread_count(threads),
            geometry=self._protocol.geometry,
        )
        self.reset()

    def update(self, truth: Any, predictions: Any, *, image_ids: Any = None) -> None:
        """Match a batch of images. If it is refused, the evaluator is unchanged.

        image_ids: an id for each image of the batch. Without ids, images are numbered as they arrive, and
            that order decides between equal scores.
        """
        datasets = self._inputs.datasets(truth, predictions, image_ids)
        with naming_the_split(self._ledger, datasets, self._inputs.threads):
            self._ledger.update(*datasets, self._inputs.threads, self._keep_boxes)

    def merge(self, *others: Evaluator) -> Evaluator:
        """Add the images of other evaluators, which stay as they are. Returns this evaluator."""
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(
                    f"cannot merge a {type(other).__name__}; give evaluators, each as an argument"
                )
            if other._protocol != self._protocol:
                raise InputError(
                    f"cannot merge {other._protocol!r} into {self._protocol!r}; use one protocol"
                )
        self._ledger.merge([other._ledger for other in others])
        return self

    def compute(self) -> DetectionResult:
        """The result so far. More batches may follow, and do not change it."""
        result = self._result()
        announce(result.warnings)
        return result

    def reset(self) -> None:
        """Forget every image."""
        rules = self._protocol._rules()
        self._ledger = _core.Ledger.empty(rules, self._classes, self._inputs.drop_invalid, self._partial)

    def __repr__(self) -> str:
        return f"Evaluator(box_format={self._inputs.box_format!r}, protocol={self._protocol!r})"

    def _result(self) -> DetectionResult:
        return DetectionResult(self._protocol, self._ledger.copy(), self._inputs.threads)


class _Whole(Evaluator):
    _partial = False


def evaluate(
    truth: Any,
    predictions: Any,
    *,
    protocol: str | Protocol = "coco",
    box_format: str | None = None,
    classes: Sequence[str] | Mapping[Any, str] | None = None,
    on_invalid: str = "raise",
    keep_boxes: bool = True,
    threads: int | None = None,
) -> DetectionResult:
    """Score a detector's predictions against the truth.

    Each of `truth` and `predictions` is one of:

    - a path, or what `read_truth` or `read_predictions` returned;
    - parsed COCO data: the dict, or the list of results;
    - a list with a mapping per image: "boxes", "labels" and, for predictions, "scores". Truth may add
      "iscrowd", "difficult" and "area", and either side "image_id";
    - one mapping of flat columns with those names and "image_ids", or a dataframe with such columns.

    Under a protocol whose geometry is "mask" or "keypoints", arrays give "masks" (`[n, height, width]`, or
    RLEs) or "keypoints" (`[n, points, 3]`) in place of "boxes". True keypoints also need "area" or "boxes".

    protocol: a preset's name or a `Protocol`.
    box_format: "xyxy", "xywh" or "cxcywh". Arrays need it; files and COCO data have their own.
    classes: class names, as a list (label = position) or a mapping from label to name.
    on_invalid: "raise", or "drop" to leave bad predictions out with a warning.
    keep_boxes: False saves memory, but `confusion` and object-level `roc` then cannot be asked.
    threads: by default one per core. The result never depends on it.
    """
    evaluator = _Whole(
        box_format=box_format,
        protocol=protocol,
        classes=classes,
        on_invalid=on_invalid,
        keep_boxes=keep_boxes,
        threads=threads,
    )
    evaluator.update(truth, predictions)
    result = evaluator._result()
    announce(result.warnings)
    return result


def thread_count(threads: int | None) -> int | None:
    return None if threads is None else whole(threads, "threads", 1, 1024)
