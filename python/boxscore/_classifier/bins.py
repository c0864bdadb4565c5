"""Samples that were counted into bins, standing in for `Samples` under a `ClassifierResult`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._confusion import Confusion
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
    rivals. `right` counts the multi-label samples with nothing wrong, and is NaN at any other threshold.
    """

    size: int
    binned: BinnedScores
    cells: NDArray[np.int64]
    top: Histogram
    right: float

    def __len__(self) -> int:
        return self.size

    def scored(self) -> BinnedScores:  # type: ignore[override]
        return self.binned

    def top_scored(self) -> Scored:
        return as_scored(self.top)

    def at(self, confidence: object) -> Samples:
        moved = super().at(confidence)
        same = moved.threshold == self.threshold
        return self if same else replace(self, threshold=moved.threshold, right=math.nan)

    @cached_property
    def counts(self) -> Counts:
        if self.task == "multi-label":
            tn_fp, fn_tp = np.stack([self._split(row) for row in range(len(self.truth))], axis=2)
            return Counts(fn_tp[1], tn_fp[1], fn_tp[0], self.size, self.right / self.size)
        cells = self._cells()
        tp = cells.diagonal()
        return Counts(
            tp, cells.sum(axis=0) - tp, cells.sum(axis=1) - tp, self.size, int(tp.sum()) / self.size
        )

    def confusion(self) -> Confusion:
        if self.task == "multi-label":
            return super().confusion()
        names, cells = self.classes.names, self._cells().copy()
        return Confusion(labels=names, counts=cells, background=False, confidence=self.threshold, iou=None)

    def _cells(self) -> NDArray[Any]:
        if self.threshold is None or self.positive is None:
            return self.cells
        cells = self._split(self.scored_classes.index(self.positive))
        return cells if self.positive == 1 else cells[::-1, ::-1]

    def _split(self, row: int) -> NDArray[np.int64]:
        """`[[tn, fp], [fn, tp]]` at the threshold."""
        low, _, positives, negatives = columns(self.binned.histograms[row])
        kept = low >= self.threshold
        return np.array([[side[~kept].sum(), side[kept].sum()] for side in (negatives, positives)], np.int64)
