"""`evaluate`, and the `Evaluator` that does the same batch by batch."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._base.arguments import path_text
from .._base.errors import InputError, announce
from .._io.read import Predictions, Truth, read_predictions, read_truth
from .._protocol import DEFAULT_PROTOCOL, Protocol
from . import state as _state
from .engine import Engine
from .ledgers import Findings, Ledgers
from .result import DetectionResult

__all__ = ["Evaluator", "Predictions", "Truth", "evaluate", "read_predictions", "read_truth"]

_OLDER_RULES = "one has the rules that an earlier release gave this preset, so score its images again"


class Evaluator:
    """Scores a detector batch by batch. The arguments are those of `evaluate`.

    The result is the same, to the bit, for any batch size and, given image ids, in any order. `box_format`
    must be given, so that its absence cannot end a training run at its first validation. It may be None for
    input that states its own.
    """

    __module__ = "boxscore"

    def __init__(
        self,
        *,
        box_format: str | None,
        protocol: str | Protocol = DEFAULT_PROTOCOL,
        classes: Sequence[str] | Mapping[Any, str] | None = None,
        on_invalid: str = "raise",
        keep_boxes: bool = True,
        memory_budget: int | str | None = None,
        threads: int | None = None,
    ) -> None:
        self._engine = Engine.of(
            protocol=protocol,
            box_format=box_format,
            classes=classes,
            on_invalid=on_invalid,
            keep_boxes=keep_boxes,
            memory_budget=memory_budget,
            threads=threads,
            partial=True,
        )
        # The command needs no reader of arrays, but a loop does, and its first step should not stall on it.
        from .._io import arrays  # noqa: F401

        self.reset()

    def update(self, truth: Any, predictions: Any, *, image_ids: Any = None) -> None:
        """Match a batch of images. If it is refused, the evaluator is unchanged.

        image_ids: an id for each image of the batch. Without ids, images are numbered as they arrive, and
            that order decides between equal scores. An image that comes again, identical, counts once.
        """
        self._ledgers.update(truth, predictions, image_ids)

    def merge(self, *others: Evaluator) -> Evaluator:
        """Add the images of other evaluators, which stay as they are. Returns this evaluator."""
        if any(other is self for other in others):
            raise InputError("cannot merge an evaluator into itself; give only the others", place="others")
        return self._merge(others, padded=False)

    def compute(self) -> DetectionResult:
        """The result so far. More batches may follow, and do not change it."""
        return _result(self._ledgers.copy())

    def reset(self) -> None:
        """Forget every image."""
        self._ledgers = Ledgers(self._engine)

    def gather(self, group: Any = None) -> Evaluator:
        """A new evaluator with the images of every rank of a torch.distributed group.

        Every rank must call it. An image that a sampler's padding gave to two ranks counts once; without
        `image_ids`, that cannot be done, and is refused. Without a process group, this is a copy.
        """
        from .gathering import of_every_rank

        ranks = of_every_rank(self._arguments(), self._ledgers.copy(), group)
        gathered = Evaluator(**self._arguments())
        return gathered._merge([Evaluator._of(*rank) for rank in ranks], padded=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and everything matched so far, in a format that every later release loads."""
        _state.save(path_text(path, "path"), self._arguments(), self._ledgers.copy())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Evaluator:
        """The evaluator that `save` wrote. The file is data only: loading it runs no code."""
        from .._base.files import explained

        with explained("read", path := path_text(path, "path")):
            return Evaluator._restored(path)

    def __reduce__(self) -> tuple[Any, ...]:
        added = {name: value for name, value in vars(self).items() if name not in ("_engine", "_ledgers")}
        return type(self)._restored, (self._dump(),), added

    @classmethod
    def _restored(cls, saved: bytes | str) -> Evaluator:
        """Pickles call this by name."""
        return cls._of(*_state.load(saved))

    @classmethod
    def _of(cls, arguments: dict[str, Any], ledgers: list[_core.Ledger], findings: Findings) -> Evaluator:
        evaluator = cls.__new__(cls)
        Evaluator.__init__(evaluator, **arguments)
        evaluator._ledgers = Ledgers(evaluator._engine, ledgers, findings)
        return evaluator

    def _dump(self) -> bytes:
        ledgers = self._ledgers.copy()
        return _core.dump_evaluator(_state.dumps(self._arguments(), ledgers.findings), ledgers.stored())

    def _arguments(self) -> dict[str, Any]:
        engine = self._engine
        return {
            "box_format": engine.box_format,
            "protocol": engine.protocol,
            "classes": dict(engine.classes),
            "on_invalid": "drop" if engine.drop_invalid else "raise",
            "keep_boxes": engine.keep_boxes,
            "memory_budget": engine.memory_budget,
            "threads": engine.threads,
        }

    def _merge(self, others: Sequence[Evaluator], *, padded: bool) -> Evaluator:
        protocol = self._engine.protocol
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(
                    f"cannot merge a {type(other).__name__}; give evaluators, each as an argument",
                    place="others",
                )
            if (theirs := other._engine.protocol) != protocol:
                advice = _OLDER_RULES if repr(theirs) == repr(protocol) else "use one protocol"
                raise InputError(f"cannot merge {theirs!r} into {protocol!r}; {advice}", "protocol", "others")
        self._ledgers.merge([other._ledgers for other in others], padded)
        return self

    def __repr__(self) -> str:
        return f"Evaluator(box_format={self._engine.box_format!r}, protocol={self._engine.protocol!r})"


def evaluate(
    truth: Any,
    predictions: Any,
    *,
    protocol: str | Protocol = DEFAULT_PROTOCOL,
    box_format: str | None = None,
    classes: Sequence[str] | Mapping[Any, str] | None = None,
    on_invalid: str = "raise",
    keep_boxes: bool = True,
    memory_budget: int | str | None = None,
    threads: int | None = None,
) -> DetectionResult:
    """Score a detector's predictions against the truth.

    Each of `truth` and `predictions` is one of:

    - a path, Parquet at a URL or in an open file, or what `read_truth` or `read_predictions` returned;
    - parsed COCO data: the dict, or the list of results;
    - a list with a mapping per image: "boxes", "labels" and, for predictions, "scores". Truth may add
      "iscrowd", "difficult" and "area", and either side "image_id";
    - one mapping of flat columns with those names and "image_ids", or a pandas, Polars or Arrow frame;
    - Ultralytics' `Results` or supervision's `Detections`: one, a list, a generator, or a mapping by image.

    In place of "boxes", arrays may give "masks" (`[n, height, width]`, or RLEs), "keypoints"
    (`[n, points, 3]`) or the "corners" of rotated boxes (`[n, 4, 2]`). True keypoints also need "area" or
    "boxes". Unless the protocol names a geometry, the predictions decide it: boxes, if they have any.

    protocol: a preset's name or a `Protocol`. Truth with difficult objects or LVIS's lists needs one named.
    box_format: "xyxy", "xywh" or "cxcywh". Arrays of boxes need it; other input has its own.
    classes: class names, as a list (label = position) or a mapping from label to name.
    on_invalid: "raise", or "drop" to leave bad predictions out with a warning.
    keep_boxes: False reads large files once, in bounded memory. `confusion`, `matches`, `errors` and
        object-level `roc` then cannot be asked.
    memory_budget: without boxes, how much is held before the rest goes to temporary files, in bytes or as
        text such as "4GB". The default is 1 GB. No result depends on it.
    threads: by default one per core, up to BOXSCORE_THREADS or OMP_NUM_THREADS. No result depends on it.
    """
    engine = Engine.of(
        box_format=box_format,
        protocol=protocol,
        classes=classes,
        on_invalid=on_invalid,
        keep_boxes=keep_boxes,
        memory_budget=memory_budget,
        threads=threads,
    )
    ledgers = Ledgers(engine)
    ledgers.update(truth, predictions)
    return _result(ledgers)


def _result(ledgers: Ledgers) -> DetectionResult:
    result = DetectionResult(ledgers.scores())
    announce(result.warnings)
    return result
