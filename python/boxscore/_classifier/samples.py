"""A classifier's checked samples, as the engine takes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import number
from .._base.errors import InputError
from .._sweeps import Classes
from .labels import one_label
from .score_matrix import ScoreMatrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Pictures(NamedTuple):
    """The split that the samples come from, if it has a name, and each one's path below its folder."""

    split: str | None
    paths: Sequence[str]


class Rankings(NamedTuple):
    """The figures of saved text. `top_k` runs from k = 1 up, and its last holds for every greater k too."""

    top_k: tuple[float, ...]
    # What YOLO's `val` gives for the model that saved the text.
    printed: dict[str, float]

    def accuracy(self, k: int) -> float:
        return self.top_k[:k][-1]


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """`truth` and `predicted` hold positions in `classes` or, for multi-label, `[class, sample]` flags.

    `scores` has a row for each class, or one row for the positive class. Where the samples were counted into
    bins, `truth` is the `_core.BinCounts` and there are no arrays.
    """

    classes: Classes
    positive: int | None
    truth: Any
    predicted: NDArray[Any] | None = None
    scores: ScoreMatrix | None = None
    weights: NDArray[np.float64] | None = None
    threshold: float | None = None
    pictures: Pictures | None = None
    rankings: Rankings | None = None

    @cached_property
    def engine(self) -> _core.Classification:
        return _core.Classification(
            self.truth,
            classes=len(self.classes.labels),
            predicted=self.predicted,
            scores=self.scores.engine if self.scores else None,
            weights=self.weights,
            positive=self.positive,
            threshold=self.threshold,
        )

    @cached_property
    def outline(self) -> _core.ClassificationOutline:
        return self.engine.outline()

    def __len__(self) -> int:
        return self.outline["size"]

    @property
    def task(self) -> str:
        return self.outline["task"]

    @property
    def binned(self) -> bool:
        return isinstance(self.truth, _core.BinCounts)

    @property
    def scored_classes(self) -> list[int]:
        """The class of each row of scores. It is empty if only labels were predicted."""
        rows = self.outline["rows"]
        return [self.positive] if rows == 1 and self.positive is not None else list(range(rows))

    def row(self, label: object) -> int | None:
        """The row of scores for a label. No label means the positive class or else, as None, all."""
        position = self.positive if label is None else self.classes.index(one_label(label, "label"))
        if not (scored := self.scored_classes):
            raise InputError(
                "this needs every class's score, and saved text has only the best few, rounded; give the "
                "model's Results as scores"
                if self.rankings
                else "this needs scores, and only predicted labels were given; give scores too"
            )
        if position is not None and position not in scored:
            raise InputError(
                f"the scores are not those of {label!r}; give a column for each class, or make it positive",
                place="label",
            )
        return None if position is None else scored.index(position)

    def at(self, confidence: object) -> Samples:
        """The same samples, decided at another threshold."""
        self.row(None)
        if self.task == "multi-class":
            raise InputError(
                "confidence has no effect on a multi-class decision, which goes to the top score; leave it "
                "out, or use at(confidence) to take each class against the rest",
                place="confidence",
            )
        return replace(self, predicted=None, threshold=number(confidence, "confidence"))
