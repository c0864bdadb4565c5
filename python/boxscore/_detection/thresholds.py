"""Operating points, thresholds and sweeps by counting, which needs no ranking."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from .. import _core
from .._metrics.thresholds import OperatingPoint, Threshold
from .._sweeps import Sweeps, checked_target

# The most points of a cluster's curves.
CLUSTER_POINTS = 1000
# Whole sweeps cost about this many passes, and then answer at once. A loop over confidences gets them.
_PASSES_PER_SWEEPS = 16


class Thresholds:
    """The questions at one IoU threshold. `index` picks a class, and None means all classes.

    `blank` has an empty sweep for each class. `has_room` says whether whole sweeps may be made unasked.
    """

    def __init__(self, counter: _core.Counter, position: int, blank: Sweeps, has_room: bool) -> None:
        self._counter, self._position, self._blank, self._has_room = counter, position, blank, has_room
        self._questions = 0
        self._latest: tuple[list[float], Sweeps] | None = None

    @cached_property
    def whole(self) -> Sweeps:
        """With a point for every distinct score."""
        return replace(self._blank, sweeps=self._counter.sweeps(self._position))

    @cached_property
    def outline(self) -> Sweeps:
        """What a cluster gives in their place."""
        best = self.best_f1["confidence"]
        return self.thinned([] if math.isnan(best) else [best], CLUSTER_POINTS)

    def thinned(self, stops: Sequence[float], points: int) -> Sweeps:
        """Some of the whole sweeps' points, among them the last at or above each of `stops`."""
        sweeps, mean = self._counter.thinned(self._position, stops, points)
        return replace(self._blank, sweeps=sweeps, mean=mean)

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
        is_mean = list(indexes) == [None]
        if is_mean and beta == 1 and set(target.values()) == {None}:
            found = [self.best_f1]
        # Whole sweeps would sort every score again for the mean of another F-score.
        elif (beta == 1 or not is_mean) and (whole := self._whole_if_due()):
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
        return self.whole if self._has_room and self._questions > _PASSES_PER_SWEEPS else None
