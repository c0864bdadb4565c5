"""What a summary needs of a ranking, for a ledger that is ranked in pieces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label
from .._protocol import Protocol
from . import pieces as _pieces
from .pieces import NO_RANGE, Census, LocalPieces, Pieces, Rounds, Route

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .pieces import Steps


def needs_ledger(question: str) -> InputError:
    return InputError(
        f"{question} needs every prediction in one process, but a cluster's result keeps only its scores "
        "and thinned curves; score on one machine, on a part of the images if need be"
    )


class Digest:
    """Answers as `_core.Ranking` does, to the bit, except that its sweeps are thinned.

    The sweeps' counts are real at each confidence that they list, and the best F1 is among those.
    """

    has_boxes = False

    def __init__(
        self,
        protocol: Protocol,
        parts: Sequence[dict[str, Any]],
        deal: Callable[[list[Route]], Pieces],
        *,
        size: int,
        thresholds: Sequence[int] = (),
        confidences: Sequence[float] = (),
        most_exact: float = np.inf,
    ) -> None:
        """parts: the census of each ledger.
        deal: makes the pieces, of about `size` predictions each.
        thresholds: those to have sweeps at, besides the main one.
        confidences: those that the sweeps must list.
        most_exact: if more predictions than this lie near the best F1, the best listed confidence stands.
        """
        self.census = census = Census.of(parts)
        self.images, self.sized = census.images, census.sized
        sample, contenders = ([own for part in parts for own in part[key]] for key in ("sample", "matches"))
        routes = _pieces.routes(census, sample, size)
        lowest = [census.low] if routes else []
        grid = _pieces.grid(
            [own for _, own in sample], [own for _, own in contenders], [*lowest, *confidences]
        )

        positives = [census.positives[label] for label in census.names]
        self._rounds = Rounds(
            protocol,
            {label: index for index, label in enumerate(census.names)},
            np.array(positives, np.int64).reshape(-1, 1 + len(protocol.area_ranges)),
            frozenset(label for label, _, cuts in routes if cuts),
        )
        self._main, self._caps = protocol._main(), [protocol.max_detections, *protocol._lower_caps()]
        pieces, thresholds = deal(routes), list(dict.fromkeys([self._main, *thresholds]))
        first = self._rounds.first(pieces, self._caps, thresholds, grid)
        self._scores, self._steps, self._lines, self._above = first

        exact = _around_best(self._steps[self._main], self._positives(), grid, most_exact)
        found = self._rounds.second(pieces, self._main, grid, exact, self._above)
        self._ties, self._knots = [own[1] for own in found], [own[2] for own in found]
        sweeps = self._sweeps([own[0] for own in found])
        best = _core.mean_curve(sweeps, 1.0, None).best(None, None, None)
        self._grid = sorted({*grid, *(best or ())[:1]}, reverse=True)
        self._steps[self._main] = [_thinned(own[0], self._grid) for own in found]

    def whole(self, question: str) -> _core.Ranking:
        raise needs_ledger(question)

    def counting(self, confidence: float | None) -> list[_core.Sweep]:
        """Sweeps whose counts are real at `confidence`, by default that of the best F1."""
        if confidence is None or confidence in self._grid:
            return self.sweeps(self._main)
        return self._sweeps(self._recounted(confidence))

    def classes(self) -> list[tuple[Label, str, int, int]]:
        return [
            (label, str(label) if name is None else name, truths, self.census.predictions[label])
            for (label, name), truths in zip(self.census.names.items(), self._positives(), strict=True)
        ]

    def frequencies(self) -> list[tuple[Label, str]]:
        return list(self.census.frequencies.items())

    def score_range(self) -> tuple[float, float] | None:
        return (self.census.low, self.census.high) if self.census.low <= self.census.high else None

    def warnings(self) -> list[tuple[str, int, str]]:
        return [(code, *rest) for code, rest in self.census.warnings.items()]

    def scores(self, cap: int | None, lower_caps: Sequence[int]) -> list[NDArray[np.float64]]:
        if cap not in self._caps:
            return self.whole(f"max_detections={cap}, unless it is the protocol's,").scores(cap, lower_caps)
        own, *lower = (self._scores[self._caps.index(each)] for each in (cap, *lower_caps))
        return [table.flatten() for table in (own[..., 0], own[..., 1], *(each[..., 1] for each in lower))]

    def sweeps(self, threshold: int) -> list[_core.Sweep]:
        return self._sweeps(self._steps[threshold])

    def pr_lines(self, threshold: int) -> list[NDArray[np.float64]]:
        if threshold in self._lines:
            return self._lines[threshold]
        return self.whole("pr_curve() at this iou").pr_lines(threshold)

    def ties(self, threshold: int) -> list[_core.Ties]:
        return self._ties

    def printed(self, threshold: int, smooth: bool) -> tuple[float, list[list[float]]]:
        return _core.printed_from_knots(list(zip(self._knots, self._positives(), strict=True)), smooth)

    def _recounted(self, confidence: float) -> list[Steps]:
        raise needs_ledger(f"counting at confidence {confidence}")

    def _positives(self) -> list[int]:
        return [int(count) for count in self._rounds.positives[:, 0]]

    def _sweeps(self, steps: Sequence[Steps]) -> list[_core.Sweep]:
        return list(map(_core.sweep_of_steps, (own.flatten() for own in steps), self._positives()))


class LocalDigest(Digest):
    """The ledger is at hand, so other questions can be answered too, though with more memory."""

    def __init__(self, protocol: Protocol, ledger: _core.Ledger, threads: int | None) -> None:
        self._ledger, self._threads, dealer = ledger, threads, _core.Dealer(ledger)
        self._ranking: _core.Ranking | None = None

        def deal(routes: list[Route]) -> Pieces:
            self._pieces = LocalPieces(dealer, routes, threads)
            return self._pieces

        super().__init__(protocol, [dealer.census(_pieces.SAMPLE)], deal, size=_pieces.PIECE)

    def whole(self, question: str) -> _core.Ranking:
        self._ranking = self._ranking or self._ledger.rank(self._threads)
        return self._ranking

    def _recounted(self, confidence: float) -> list[Steps]:
        found = self._rounds.second(self._pieces, self._main, [confidence], NO_RANGE, self._above)
        return [own[0] for own in found]


def ranked(protocol: Protocol, ledger: _core.Ledger, threads: int | None) -> _core.Ranking | Digest:
    """Ranking at once needs a second copy of the ledger, which matters only if the boxes were let go."""
    if ledger.has_boxes or ledger.predictions <= 2 * _pieces.PIECE:
        return ledger.rank(threads)
    return LocalDigest(protocol, ledger, threads)


def _cells(steps: Steps, grid: Sequence[float]) -> NDArray[np.float64]:
    """The hits and the false alarms that each confidence of the grid adds."""
    cells = np.searchsorted(-np.array(grid), -steps[:, 0])
    return np.array([np.bincount(cells, column, len(grid)) for column in steps.T[1:]], np.float64)


def _thinned(steps: Steps, grid: Sequence[float]) -> Steps:
    cells = _cells(steps, grid)
    return np.ascontiguousarray(np.vstack([grid, cells]).T[cells.any(axis=0)])


def _around_best(
    steps: Sequence[Steps], positives: Sequence[int], grid: Sequence[float], most: float
) -> tuple[float, float]:
    """The range of scores that must hold the best mean F1.

    Between two confidences of the grid, F1 is at most what it would be if all of the hits came first.
    """
    reached, bound, counts = np.zeros((3, len(grid)))
    for own, truths in zip(steps, positives, strict=True):
        cells = _cells(own, grid)
        tp, fp = cells.cumsum(axis=1)
        counts += cells.sum(axis=0)
        if truths:
            reached += 2 * tp / (truths + tp + fp)
            bound += 2 * tp / (truths + tp + fp - cells[1])
    possible = np.flatnonzero((bound >= reached.max(initial=0) - 1e-6) & (counts > 0))
    if not possible.size:
        return NO_RANGE
    # Where nothing is a hit, all points are equal, and the first wins.
    first, last = possible[0], possible[-1 if reached.any() else 0]
    if counts[first : last + 1].sum() > most:
        return NO_RANGE
    return grid[last], grid[first - 1] if first else np.inf
