"""A classifier's checked samples, and the decisions that follow from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import number
from .._base.errors import InputError
from .._metrics.confusion import Confusion, check_size
from .._sweeps import Classes
from .areas import Scored
from .counts import Counts, confusion
from .labels import one_label
from .scores import rank_as_probabilities, sum_to_one

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """`truth` and `predicted` hold positions in `classes` or, for multi-label, `[class, sample]` flags.

    `scores` is `[class, sample]`, or one row for the positive class. Decisions come from `predicted`,
    else from `threshold`, else from the top score, where the classes are rivals.
    """

    classes: Classes
    positive: int | None
    truth: NDArray[Any]
    predicted: NDArray[Any] | None
    scores: NDArray[np.float64] | None
    threshold: float | None = None
    weights: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return int(self.truth.shape[-1])

    @property
    def task(self) -> str:
        return "multi-label" if self.truth.ndim == 2 else "multi-class" if self.positive is None else "binary"

    @property
    def rivals(self) -> bool:
        """Whether each class has a score, and a sample has only one class."""
        return self.task != "multi-label" and self.scores is not None and len(self.scores) > 1

    @property
    def decided(self) -> bool:
        """False for scores that are not probabilities, and that need a threshold which nobody gave."""
        return self.predicted is not None or self.threshold is not None or self.rivals

    @property
    def scored_classes(self) -> list[int]:
        """The class of each row of `scores`."""
        rows = 0 if self.scores is None else len(self.scores)
        return [self.positive] if rows == 1 and self.positive is not None else list(range(rows))

    def row(self, label: object) -> int | None:
        """The row of `scores` for a label. No label means the positive class or else, as None, all."""
        position = self.positive if label is None else self.classes.index(one_label(label, "label"))
        if self.scores is None:
            raise InputError("this needs scores, and only predicted labels were given; give scores too")
        if position is not None and position not in self.scored_classes:
            raise InputError(
                f"the scores are not those of {label!r}; give a column for each class, or make it positive"
            )
        return None if position is None else self.scored_classes.index(position)

    def scored(self) -> Scored:
        assert self.scores is not None
        if self.task == "multi-label":
            return Scored(self.truth, self.scores, self.weights)
        hits = self.truth == np.array(self.scored_classes, np.uint32)[:, None]
        return Scored(hits.view(np.uint8), self.scores, self.weights)

    def scores_sum_to_one(self) -> bool:
        return self.scores is not None and sum_to_one(self.scores)

    def scores_rank_as_probabilities(self) -> bool:
        return self.scores is not None and rank_as_probabilities(self.scores)

    def top_scored(self) -> Scored:
        """Each sample's top score, and whether its class is the true one."""
        assert self.scores is not None
        hits = self.scores.argmax(axis=0) == self.truth
        return Scored(hits.view(np.uint8)[None], self.scores.max(axis=0)[None], self.weights)

    def at(self, confidence: object) -> Samples:
        """The same samples, decided at another threshold. None changes nothing."""
        if confidence is None:
            return self
        self.row(None)
        if self.task == "multi-class":
            raise InputError(
                "confidence has no effect on a multi-class decision, which goes to the top score; leave it "
                "out, or use at(confidence) to take each class against the rest"
            )
        return replace(self, predicted=None, threshold=number(confidence, "confidence"))

    @cached_property
    def counts(self) -> Counts:
        # Any threshold gives the numbers of truths.
        return self._counted() if self.decided else self.at(0)._counted().undecided()

    def confusion(self) -> Confusion:
        if self.task == "multi-label":
            raise InputError(
                "multi-label has no single confusion matrix; per_class() has each class's counts"
            )
        if not self.decided:
            raise InputError(
                "the scores are not probabilities, so the matrix needs a threshold; give confidence, which "
                "is 0 for logits"
            )
        check_size(len(self.classes.labels))
        names, cells = self.classes.names, self._cells()
        return Confusion(labels=names, counts=cells, background=False, confidence=self.threshold, iou=None)

    def pairs(self, chosen: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The true class, predicted class and number of samples of each filled cell in the chosen rows."""
        kept = chosen[self.truth] if self.weights is None else chosen[self.truth] & (self.weights > 0)
        cells = self.truth[kept].astype(np.int64) * len(chosen) + self._decisions()[kept]
        filled, sizes = np.unique(cells, return_counts=True)
        return filled // len(chosen), filled % len(chosen), sizes

    def _counted(self) -> Counts:
        multi_label = self.task == "multi-label"
        if multi_label:
            found = _core.multi_label_counts(self.truth, self._decisions(), self.weights)
        else:
            classes = len(self.classes.labels)
            found = _core.single_label_counts(self.truth, self._decisions(), classes, self.weights)
        cells, right, total = found
        total = int(total) if self.weights is None else total
        counts = Counts.of(self._typed(cells).reshape(-1, 3), right, total, multi_label=multi_label)
        if self.weights is None or counts.members.all():
            return counts
        # To scikit-learn, a sample of no weight still brings its classes into the mean.
        return replace(counts, members=replace(self, weights=None).counts.members)

    def _cells(self) -> NDArray[Any]:
        return self._typed(confusion(self.truth, self._decisions(), len(self.classes.labels), self.weights))

    def _typed(self, counts: NDArray[np.float64]) -> NDArray[Any]:
        return counts.astype(np.int64) if self.weights is None else counts

    def _decisions(self) -> NDArray[Any]:
        if self.predicted is not None:
            return self.predicted
        assert self.scores is not None
        if self.threshold is None:
            return np.asarray(self.scores.argmax(axis=0), np.uint32)
        if self.positive is None:
            return (self.scores >= self.threshold).view(np.uint8)
        kept = self.scores[self.scored_classes.index(self.positive)] >= self.threshold
        return np.asarray(kept == bool(self.positive), np.uint32)
