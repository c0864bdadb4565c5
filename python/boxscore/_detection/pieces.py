"""Ranks a ledger piece by piece, so that its predictions are never all sorted in one place.

A piece is some whole classes, or a range of the scores of one large class. The pieces are read twice. The
first round gives AP, recall and thinned curves. The second gives what depends on the pieces above, or on the
first round: the exact best F1, ties, and YOLO's printed point.
"""

from __future__ import annotations

import math
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.labels import Label
from .._protocol import Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    # Rows of confidence, hits and false alarms, by falling confidence.
    Steps = NDArray[np.float64]

# How many predictions are ranked at once.
PIECE = 1 << 22
CURVE_POINTS = 1000
SAMPLE = 1 << 13

# Keys are integers, which hash alike in every process.
Key = tuple[int, ...]
Read = Callable[[int, _core.Ranking], Iterable[tuple[Key, Any]]]
Combine = Callable[[Key, list[Any]], Any]
Route = tuple[Label, int, list[float]]


class Pieces(typing.Protocol):
    def gather(self, read: Read, combine: Combine) -> dict[Key, Any]:
        """Reads each piece with its number, and combines each key's values, in the order of the pieces."""


@dataclass(frozen=True)
class LocalPieces:
    """Makes each piece when its turn comes."""

    dealer: _core.Dealer
    routes: list[Route]
    threads: int | None

    def gather(self, read: Read, combine: Combine) -> dict[Key, Any]:
        done: dict[Key, Any] = {}
        held: dict[Key, list[Any]] = {}
        count = max((first + len(cuts) + 1 for _, first, cuts in self.routes), default=0)
        for only in range(count):
            for number, piece in self.dealer.deal(self.routes, only):
                found = dict(read(number, piece.rank(self.threads)))
                # A class's pieces follow one another, so a key that this piece lacks is complete.
                done.update({key: combine(key, held.pop(key)) for key in held.keys() - found.keys()})
                for key, value in found.items():
                    held.setdefault(key, []).append(value)
        return done | {key: combine(key, values) for key, values in held.items()}


@dataclass
class Census:
    """What one or several ledgers hold. Classes are by ascending label."""

    images: int = 0
    sized: bool = True
    names: dict[Label, str | None] = field(default_factory=dict)
    positives: dict[Label, NDArray[np.int64]] = field(default_factory=dict)
    predictions: dict[Label, int] = field(default_factory=dict)
    frequencies: dict[Label, str] = field(default_factory=dict)
    warnings: dict[str, tuple[int, str]] = field(default_factory=dict)
    low: float = math.inf
    high: float = -math.inf

    @staticmethod
    def of(parts: Iterable[dict[str, Any]]) -> Census:
        """From `Dealer.census`."""
        whole = Census()
        for part in parts:
            whole.images += part["images"]
            whole.sized &= part["sized"]
            whole.frequencies.update(part["frequencies"])
            whole.low, whole.high = (
                min(whole.low, part["score_range"][0]),
                max(whole.high, part["score_range"][1]),
            )
            for label, name, positives, predictions in part["classes"]:
                whole.names[label] = name if whole.names.get(label) is None else whole.names[label]
                whole.positives[label] = whole.positives.get(label, 0) + np.array(positives, np.int64)
                whole.predictions[label] = whole.predictions.get(label, 0) + predictions
            for code, count, message in part["warnings"]:
                before, message = whole.warnings.get(code, (0, message))
                whole.warnings[code] = before + count, message
        whole.names = dict(sorted(whole.names.items(), key=lambda own: (isinstance(own[0], str), own[0])))
        return whole


def routes(census: Census, sample: Iterable[tuple[Label, float]], size: int) -> list[Route]:
    """Small classes share a piece of up to `size` predictions. A larger one is cut at sampled scores."""
    scores: dict[Label, list[float]] = {}
    for label, score in sample:
        scores.setdefault(label, []).append(score)
    found: list[Route] = []
    last, room = -1, 0
    for label in census.names:
        count, cuts = census.predictions[label], []
        if count > size:
            cuts = _quantiles(scores.get(label, []), math.ceil(count / size) + 1)[1:-1]
        if count > room:
            last, room = last + 1, size
        if count:
            found.append((label, last, cuts))
            last, room = last + len(cuts), room - count
    return found


def grid(sample: Sequence[float], contenders: Sequence[float], always: Sequence[float]) -> list[float]:
    """The falling confidences of a thinned curve, with room for one more.

    Most predictions are clutter, so half of the points follow the contenders, where the curves bend.
    """
    room = CURVE_POINTS - 1 - len(always)
    chosen = set(sample)
    if len(chosen) > room:
        chosen = {*_quantiles(sample, room // 2), *_quantiles(contenders, room // 2)}
    return sorted(chosen.union(always), reverse=True)


def _quantiles(scores: Sequence[float], count: int) -> list[float]:
    """Up to `count` distinct scores, falling, from the highest to the lowest."""
    if not scores:
        return []
    return sorted(set(np.quantile(scores, np.linspace(0, 1, count), method="nearest").tolist()), reverse=True)


class FirstRound(typing.NamedTuple):
    # `[cap, class, lane, AP or recall]`.
    scores: NDArray[np.float64]
    # By threshold and class: the thinned sweep, and the line that encloses AP.
    steps: dict[int, list[Steps]]
    lines: dict[int, list[NDArray[np.float64]]]
    # By piece and class: the hits and counted predictions in the pieces above, at the first threshold.
    above: dict[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class Rounds:
    """What is read from the pieces. A class goes by its position in the census."""

    protocol: Protocol
    positions: dict[Label, int]
    positives: NDArray[np.int64]
    # The classes that lie in several pieces.
    split: frozenset[Label]

    def first(
        self, pieces: Pieces, caps: Sequence[int | None], thresholds: Sequence[int], grid: list[float]
    ) -> FirstRound:
        """The first of `caps` is the protocol's own."""
        positives = np.repeat(self.positives, len(self.protocol.iou_thresholds), axis=1)
        scores = np.empty((len(caps), *positives.shape, 2))
        scores[:] = np.where(positives > 0, 0.0, math.nan)[..., None]
        steps = {threshold: [_NO_STEPS] * len(positives) for threshold in thresholds}
        lines = {threshold: [np.empty(0)] * len(positives) for threshold in thresholds}
        above = {}
        read = partial(self._read_first, caps, thresholds, grid)
        for (index, *rest), value in pieces.gather(read, partial(self._combine_first, thresholds)).items():
            if rest:
                scores[rest[0], index, rest[1] : rest[1] + len(value[0])] = value[0]
                for threshold, line in value[1].items():
                    lines[threshold][index] = line
                continue
            for threshold, own in zip(thresholds, value[0], strict=True):
                steps[threshold][index] = own
            above.update({(number, index): counts for number, counts in value[1].items()})
        return FirstRound(scores, steps, lines, above)

    def second(
        self,
        pieces: Pieces,
        threshold: int,
        grid: list[float],
        exact: tuple[float, float],
        above: dict[tuple[int, int], tuple[int, int]],
    ) -> list[tuple[Steps, _core.Ties, list[_core.Knot]]]:
        """For each class: its steps, with every score in the `exact` range; its ties; and YOLO's knots."""
        found = pieces.gather(partial(self._read_second, threshold, grid, exact, above), _combine_second)
        return [found.get((index,)) or _combine_second((index,), []) for index in range(len(self.positions))]

    def _read_first(
        self,
        caps: Sequence[int | None],
        thresholds: Sequence[int],
        grid: list[float],
        number: int,
        ranking: _core.Ranking,
    ) -> Iterator[tuple[Key, Any]]:
        labels = [label for label, *_ in ranking.classes()]
        steps = [_steps(ranking, threshold, grid, NO_RANGE) for threshold in thresholds]
        for label, own in zip(labels, zip(*steps, strict=True), strict=True):
            yield (self.positions[label],), (number, own)
        for which, cap in enumerate(caps):
            for label, lanes in zip(labels, _core.stretches(ranking, cap), strict=True):
                # A large class is integrated lane by lane, so that no process needs all of it.
                width = 1 if label in self.split else len(lanes)
                for lane in range(0, len(lanes), width):
                    yield (self.positions[label], which, lane), lanes[lane : lane + width]

    def _combine_first(self, thresholds: Sequence[int], key: Key, values: list[Any]) -> Any:
        if len(key) == 1:
            above, hits, counted = {}, 0, 0
            for number, own in values:
                above[number] = hits, counted
                hits, counted = hits + int(own[0][:, 1].sum()), counted + int(own[0][:, 1:].sum())
            return [_joined(own) for own in zip(*(own for _, own in values), strict=True)], above
        index, which, first = key
        # Arrays that came over a network may be misaligned.
        values = [[(np.require(hits, None, "A"), counted) for hits, counted in own] for own in values]
        scores, lines = [], {}
        for lane, own in enumerate(zip(*values, strict=True), first):
            positives = int(self.positives[index, lane // len(self.protocol.iou_thresholds)])
            scores.append(_core.integrate(own, positives, self.protocol.integration))
            # The lanes over all areas come first, so their numbers are those of their thresholds.
            if which == 0 and lane in thresholds:
                lines[lane] = _core.pr_line(own, positives, self.protocol.integration)
        return scores, lines

    def _read_second(
        self,
        threshold: int,
        grid: list[float],
        exact: tuple[float, float],
        above: dict[tuple[int, int], tuple[int, int]],
        number: int,
        ranking: _core.Ranking,
    ) -> Iterator[tuple[Key, Any]]:
        keys = [(self.positions[label],) for label, *_ in ranking.classes()]
        before = [above[number, index] for (index,) in keys]
        printed = self.protocol._fitness_map50 is not None
        knots = _core.knots(ranking, threshold, before) if printed else [[] for _ in keys]
        found = zip(
            _steps(ranking, threshold, grid, exact), ranking.ties(threshold, before), knots, strict=True
        )
        return zip(keys, found, strict=True)


NO_RANGE = (math.inf, -math.inf)
_NO_STEPS = np.empty((0, 3))


def _steps(
    ranking: _core.Ranking, threshold: int, grid: list[float], exact: tuple[float, float]
) -> list[Steps]:
    return [np.stack(columns, axis=1) for columns in _core.thinned_steps(ranking, threshold, grid, exact)]


def _joined(steps: Iterable[Steps]) -> Steps:
    return np.concatenate([_NO_STEPS, *steps])


def _combine_second(_: Key, values: list[Any]) -> tuple[Steps, _core.Ties, list[_core.Knot]]:
    ties = [own[1] for own in values]
    largest = max((own[2] for own in ties), key=lambda tie: tie[0], default=(0, 0.0))
    return (
        _joined(own[0] for own in values),
        (sum(own[0] for own in ties), sum(own[1] for own in ties), largest),
        [knot for own in values for knot in own[2]],
    )
