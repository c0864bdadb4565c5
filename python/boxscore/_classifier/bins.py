"""Samples that were counted into bins, standing in for `Samples` under a `ClassifierResult`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .areas import Areas, Scored
from .counts import Counts, mean
from .samples import Samples

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A shift and the bins, flat, as src/classifier/bins.rs describes them.
Histogram: TypeAlias = "tuple[int, NDArray[np.float64]]"
EMPTY: Histogram = (0, np.empty(0))


@dataclass(frozen=True)
class Binning:
    limit: int
    threshold: float

    def add(self, held: Histogram, hits: NDArray[np.uint8], scores: NDArray[np.float64]) -> Histogram:
        return self.merge([held, _core.count_bins(hits, scores, held[0], self.limit, self.threshold)])

    def merge(self, parts: Iterable[Histogram]) -> Histogram:
        return _core.merge_bins(list(parts), self.limit, self.threshold)


def columns(histogram: Histogram) -> NDArray[np.float64]:
    """Each bin's lowest score, highest score, positives and negatives, as four rows."""
    return histogram[1].reshape(-1, 4).T


def as_scored(histogram: Histogram) -> Scored:
    """A bin's samples all take its lowest score, so the counts at that confidence are the true ones."""
    low, _, positives, negatives = columns(histogram)
    hits = np.repeat(np.array([1, 0], np.uint8), len(low))
    return Scored(hits[None], np.tile(low, 2)[None], np.r_[positives, negatives])


@dataclass(frozen=True, eq=False)
class BinnedScores:
    """What `Scored` is for whole samples."""

    binning: Binning
    histograms: Sequence[Histogram]

    def areas(self, max_fpr: float = 1.0) -> Areas:
        each = [as_scored(histogram).areas(max_fpr) for histogram in self.histograms]
        return Areas(*map(np.concatenate, zip(*each, strict=True)))

    def sweeps(self) -> list[tuple[float, _core.Sweep]]:
        return [as_scored(histogram).sweeps()[0] for histogram in self.histograms]

    def only(self, row: int) -> BinnedScores:
        return BinnedScores(self.binning, [self.histograms[row]])

    def pooled(self) -> BinnedScores:
        return BinnedScores(self.binning, [self.binning.merge(self.histograms)])

    def error_bound(self, *, weighted: bool) -> float:
        """A positive and a negative in one bin count half, and in truth 0 or 1, unless all its scores tie."""
        bounds, sizes = [], []
        for low, high, positives, negatives in map(columns, self.histograms):
            pairs = positives.sum() * negatives.sum()
            bounds.append(math.fsum((positives * negatives)[low < high]) / (2 * pairs) if pairs else math.nan)
            sizes.append(positives.sum())
        return mean(np.array(bounds), np.array(sizes) if weighted else None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Binned(Samples):
    """Of `scores`, and of a multi-label `truth`, only each row's least and greatest value are left.

    `cells` is the confusion matrix by top score, and `top` the histogram of top scores, where classes are
    rivals. `right` counts the multi-label samples with nothing wrong at the binning's threshold.
    `normalized` is whether every sample's scores summed to 1.
    """

    size: int
    binned: BinnedScores
    cells: NDArray[np.int64]
    top: Histogram
    right: float
    normalized: bool = True

    def __len__(self) -> int:
        return self.size

    def scored(self) -> BinnedScores:  # type: ignore[override]
        return self.binned

    def scores_sum_to_one(self) -> bool:
        return self.normalized

    def scores_rank_as_probabilities(self) -> bool:
        """Only the extremes are left, so what could be log-probabilities or percentages is taken for them."""
        assert self.scores is not None
        return bool(self.scores.max() <= 0 or 0 <= self.scores.min() <= self.scores.max() <= 100)

    def top_scored(self) -> Scored:
        return as_scored(self.top)

    def pairs(self, chosen: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        cells = self._cells() * chosen[:, None]
        true, predicted = np.nonzero(cells)
        return true, predicted, cells[true, predicted]

    def _counted(self) -> Counts:
        if self.task == "multi-label":
            (_, fp), (fn, tp) = np.stack([self._split(row) for row in range(len(self.truth))], axis=2)
            right = self.right if self.threshold == self.binned.binning.threshold else math.nan
        else:
            cells = self._cells()
            tp = cells.diagonal()
            fp, fn, right = cells.sum(axis=0) - tp, cells.sum(axis=1) - tp, int(tp.sum())
        return Counts.of(np.c_[tp, fp, fn], right, self.size, multi_label=self.task == "multi-label")

    def _cells(self) -> NDArray[Any]:
        if self.threshold is None or self.positive is None:
            return self.cells.copy()
        cells = self._split(self.scored_classes.index(self.positive))
        return cells if self.positive == 1 else cells[::-1, ::-1]

    def _split(self, row: int) -> NDArray[np.int64]:
        """`[[tn, fp], [fn, tp]]` at the threshold."""
        low, _, positives, negatives = columns(self.binned.histograms[row])
        kept = low >= self.threshold
        return np.array([[side[~kept].sum(), side[kept].sum()] for side in (negatives, positives)], np.int64)
