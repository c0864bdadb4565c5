"""A classifier's checked scores, in the width and the order of memory that they were given in."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array
from .._base.errors import InputError
from .._metrics.score_arrays import finite_scores
from .titles import Titled

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A result copies the caller's scores, unless they have more than two columns and more bytes than this.
MOST_COPIED = 64 << 20
# Batches with fewer samples than this, on average, are read sooner as one.
_SMALL_BATCH = 16


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """`parts` are `[sample, column]`, one below the other, and `order` has the column of each class.

    `shared` means that the caller may still write to them. If they are also `watched`, the engine takes a
    checksum when it first reads a class's scores, and refuses them once that differs.
    """

    parts: tuple[NDArray[Any], ...]
    order: tuple[int, ...]
    span: tuple[float, float]
    shared: bool = False
    watched: bool = False

    @classmethod
    def read(cls, value: object, samples: int, what: str = "scores") -> ScoreMatrix:
        """A view of one score for each sample, or of a matrix."""
        if isinstance(held := value.values if isinstance(value, Titled) else value, ScoreMatrix):
            return held
        given = array(value, what)
        scores, span = finite_scores(given, what)
        if scores.ndim not in (1, 2) or len(scores) != samples or scores.size == 0:
            raise InputError(
                f"{what} has shape {scores.shape} for {samples:,} samples; give one score per sample, "
                "or a [sample, class] matrix",
                place=what,
            )
        shared = np.may_share_memory(scores, given) and not isinstance(value, list | tuple)
        return cls((scores.reshape(samples, -1),), tuple(range(scores.size // samples)), span, shared)

    @classmethod
    def stacked(cls, batches: Sequence[NDArray[Any]]) -> ScoreMatrix:
        """Of matrices with the same columns, to which nothing writes."""
        width, small = batches[0].shape[1], sum(map(len, batches)) < _SMALL_BATCH * len(batches)
        if width <= 2 or small or len({batch.dtype for batch in batches}) > 1:
            batches = [np.concatenate(batches)]
        parts, spans = zip(*(finite_scores(batch, "scores") for batch in batches), strict=True)
        return cls(parts, tuple(range(width)), (min(low for low, _ in spans), max(high for _, high in spans)))

    @cached_property
    def engine(self) -> _core.Scores:
        return _core.Scores(self.parts, columns=self.order, range=self.span, watched=self.watched)

    @property
    def shape(self) -> tuple[int, int]:
        """The classes and the samples."""
        return len(self.order), sum(map(len, self.parts))

    def ordered(self, order: Sequence[int]) -> ScoreMatrix:
        return replace(self, order=tuple(order))

    def kept(self) -> ScoreMatrix:
        """The same, such that the caller's later changes cannot reach a result unnoticed."""
        if not self.shared:
            return self
        [scores] = self.parts
        if len(self.order) > 2 and scores.nbytes > MOST_COPIED and not _is_mapped(scores):
            return replace(self, watched=True)
        return replace(self, parts=(scores.copy("K"),), shared=False)

    def row(self, row: int) -> NDArray[Any]:
        """One class's scores, where there are at most two."""
        [scores] = self.parts
        return scores[:, self.order[row]]

    def __reduce__(self) -> tuple[Any, ...]:
        # Protocol 5 may hand the memory itself to a loader, which would not watch it.
        parts = tuple(part.copy("K") for part in self.parts) if self.watched else self.parts
        self.engine.check_unchanged()
        return ScoreMatrix, (parts, self.order, self.span)


def _is_mapped(owner: object) -> bool:
    """A file can be cut short, and shared memory closed. To read either afterwards kills the process."""
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap | memoryview)
