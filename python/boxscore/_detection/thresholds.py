"""Operating points and thresholds by counting, which needs no ranking and no whole curve."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from .. import _core
from .._metrics.thresholds import OperatingPoint, Threshold
from .._sweeps import Sweeps, checked_target

# Whole sweeps cost about this many passes, and then answer at once. A loop over confidences gets them.
_PASSES_PER_SWEEPS = 16


class Thresholds:
    """The questions at one IoU threshold. `index` picks a class, and None means all classes.

    `blank` has a sweep with no points for each class. `whole` gives the whole sweeps, if there is room.
    """

    def __init__(
        self, counter: _core.Counter, position: int, blank: Sweeps, whole: Callable[[], Sweeps] | None
    ) -> None:
        self._counter, self._position, self._blank, self._whole = counter, position, blank, whole
        self._questions = 0
        self._latest: tuple[list[float], Sweeps] | None = None

    @cached_property
    def best_f1(self) -> _core.Best:
        [found] = self._counter.best(self._position, [None], 1.0)
        return found

    def counted(self, confidence: float | None) -> tuple[Sweeps, float]:
        """Sweeps that count truly at `confidence` or, without one, at the best F1; and that confidence."""
        if confidence is None:
            return replace(self._blank, sweeps=self.best_f1["sweeps"]), self.best_f1["confidence"]
        return self._sweeps_at([confidence] * len(self._blank.sweeps)), confidence

    def at(self, index: int | None, confidence: object) -> OperatingPoint:
        levels = self._blank.levels(confidence)
        each = levels if isinstance(levels, list) else [levels] * len(self._blank.sweeps)
        if index is not None:
            each = [level if other == index else math.nan for other, level in enumerate(each)]
        return self._sweeps_at(each).at_levels(index, levels)

    def best(
        self, indexes: Sequence[int | None], beta: float = 1.0, **given: float | None
    ) -> list[Threshold]:
        """Either some classes' own thresholds, or that of `[None]`. The targets are those of `Sweeps`."""
        beta, target = checked_target(beta, **given)
        if list(indexes) == [None] and beta == 1 and set(target.values()) == {None}:
            found = [self.best_f1]
        elif whole := self._whole_if_due():
            return [whole.best_threshold(index, beta=beta, **target) for index in indexes]
        else:
            found = self._counter.best(self._position, indexes, beta, **target)
        sweeps = list(self._blank.sweeps)
        for index, best in zip(indexes, found, strict=True):
            sweeps[slice(None) if index is None else slice(index, index + 1)] = best["sweeps"]
        counted = replace(self._blank, sweeps=sweeps)
        return [
            counted.threshold(index, best["confidence"], best["reached"], beta)
            for index, best in zip(indexes, found, strict=True)
        ]

    def _sweeps_at(self, levels: list[float]) -> Sweeps:
        latest = self._latest
        if latest is None or latest[0] != levels:
            if whole := self._whole_if_due():
                return whole
            sweeps = self._counter.sweeps_at(self._position, levels)
            latest = self._latest = levels, replace(self._blank, sweeps=sweeps)
        return latest[1]

    def _whole_if_due(self) -> Sweeps | None:
        self._questions += 1
        return self._whole() if self._whole and self._questions > _PASSES_PER_SWEEPS else None
