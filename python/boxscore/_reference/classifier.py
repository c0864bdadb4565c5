"""A classifier's metrics, each straight from its definition.

A sample is `(hit, score, weight)`: whether it is of the class in question, its score for that class, and
how much it counts. 0/0 is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from itertools import combinations, pairwise
from statistics import NormalDist, fmean, variance

Sample = tuple[bool, float, float]


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def mean(values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    """Over the values that are defined. If none of them has weight, they count equally."""
    pairs = zip(values, weights or [1.0] * len(values), strict=True)
    defined = [(value, weight) for value, weight in pairs if not math.isnan(value)]
    if not any(weight for _, weight in defined):
        defined = [(value, 1.0) for value, _ in defined]
    return ratio(sum(value * weight for value, weight in defined), sum(weight for _, weight in defined))


# Decisions. Each sample has a set of classes, which holds exactly one unless the problem is multi-label.


def counts(
    truth: Sequence[Set[int]], predicted: Sequence[Set[int]], weights: Sequence[float], label: int
) -> tuple[float, float, float]:
    """True positives, false positives and false negatives."""
    samples = [(label in t, label in p, w) for t, p, w in zip(truth, predicted, weights, strict=True)]
    return (
        sum(weight for hit, chosen, weight in samples if hit and chosen),
        sum(weight for hit, chosen, weight in samples if not hit and chosen),
        sum(weight for hit, chosen, weight in samples if hit and not chosen),
    )


def rates(tp: float, fp: float, fn: float) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    return ratio(tp, tp + fp), ratio(tp, tp + fn), ratio(2 * tp, 2 * tp + fp + fn)


def jaccard(tp: float, fp: float, fn: float) -> float:
    return ratio(tp, tp + fp + fn)


def mean_rates(
    truth: Sequence[Set[int]],
    predicted: Sequence[Set[int]],
    weights: Sequence[float],
    labels: Sequence[int],
    *,
    weighted: bool,
) -> list[float]:
    """Precision, recall and F1 over the classes in `labels`. Here alone, 0/0 counts as 0."""
    each = [counts(truth, predicted, weights, label) for label in labels]
    columns = zip(*(rates(*counted) for counted in each), strict=True)
    sizes = [tp + fn for tp, _, fn in each] if weighted else None
    return [mean([0.0 if math.isnan(rate) else rate for rate in column], sizes) for column in columns]


def accuracy(truth: Sequence[Set[int]], predicted: Sequence[Set[int]], weights: Sequence[float]) -> float:
    return ratio(sum(w for t, p, w in zip(truth, predicted, weights, strict=True) if t == p), sum(weights))


def confusion(
    truth: Sequence[int], predicted: Sequence[int], weights: Sequence[float], classes: int
) -> list[list[float]]:
    cells = [[0.0] * classes for _ in range(classes)]
    for row, column, weight in zip(truth, predicted, weights, strict=True):
        cells[row][column] += weight
    return cells


def top_k_accuracy(
    truth: Sequence[int], scores: Sequence[Sequence[float]], weights: Sequence[float], k: int
) -> float:
    """`scores` is `[sample][class]`. The sort is stable, so of equal scores the first class ranks higher."""
    ranked = [sorted(range(len(row)), key=row.__getitem__, reverse=True) for row in scores]
    samples = zip(truth, ranked, weights, strict=True)
    return ratio(sum(weight for label, classes, weight in samples if label in classes[:k]), sum(weights))


def sklearn_top_k_accuracy(
    truth: Sequence[int], scores: Sequence[Sequence[float]], weights: Sequence[float], k: int
) -> float:
    """Of equal scores the last class ranks higher. A lone score is the second class's, which loses a tie."""
    if len(scores[0]) == 1:
        threshold = 0.5 if all(0 <= score <= 1 for [score] in scores) else 0.0
        return top_k_accuracy(truth, [(threshold, score) for [score] in scores], weights, k)
    last = len(scores[0]) - 1
    return top_k_accuracy([last - label for label in truth], [row[::-1] for row in scores], weights, k)


# Rankings.


def counts_at(samples: Sequence[Sample], confidence: float) -> tuple[float, float, float]:
    return (
        sum(weight for hit, score, weight in samples if hit and score >= confidence),
        sum(weight for hit, score, weight in samples if not hit and score >= confidence),
        sum(weight for hit, score, weight in samples if hit and score < confidence),
    )


def confidences(samples: Sequence[Sample]) -> list[float]:
    """The distinct scores of the samples that count, falling."""
    return sorted({score for _, score, weight in samples if weight}, reverse=True)


def roc(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    """False and true positive rates, from (0, 0) to (1, 1)."""
    positives, negatives, _ = counts_at(samples, -math.inf)
    points = [counts_at(samples, confidence) for confidence in (math.inf, *confidences(samples))]
    return [(ratio(fp, negatives), ratio(tp, positives)) for tp, fp, _ in points]


def average_precision(samples: Sequence[Sample]) -> float:
    """The mean, over the positives, of the precision at each one's score."""
    positives = [(score, weight) for hit, score, weight in samples if hit and weight]
    precisions = [rates(*counts_at(samples, score))[0] for score, _ in positives]
    return mean(precisions, [weight for _, weight in positives])


def _win(positive: float, negative: float) -> float:
    return 1.0 if positive > negative else 0.5 if positive == negative else 0.0


def auc(samples: Sequence[Sample]) -> float:
    """The chance that a positive outscores a negative."""
    pairs = [(_win(p[1], n[1]), p[2] * n[2]) for p in samples if p[0] for n in samples if not n[0]]
    return ratio(sum(win * weight for win, weight in pairs), sum(weight for _, weight in pairs))


def partial_auc(samples: Sequence[Sample], max_fpr: float) -> float:
    """The area up to `max_fpr`, on a scale from 0.5 for chance to 1 for a perfect ranking."""
    if math.isnan(auc(samples)):
        return math.nan
    area = 0.0
    for (left, low), (right, high) in pairwise(roc(samples)):
        width = min(right, max_fpr) - left
        if width > 0:
            area += width * (low + (high - low) * width / (right - left) / 2)
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def auc_interval(samples: Sequence[Sample], level: float) -> tuple[float, float]:
    """DeLong, DeLong and Clarke-Pearson's interval. Weights play no part."""
    positives = [score for hit, score, _ in samples if hit]
    negatives = [score for hit, score, _ in samples if not hit]
    if min(len(positives), len(negatives)) < 2:
        return math.nan, math.nan
    of_positives = [fmean(_win(p, n) for n in negatives) for p in positives]
    of_negatives = [fmean(_win(p, n) for p in positives) for n in negatives]
    spread = math.sqrt(variance(of_positives) / len(positives) + variance(of_negatives) / len(negatives))
    margin = NormalDist().inv_cdf((1 + level) / 2) * spread
    return max(0.0, fmean(of_positives) - margin), min(1.0, fmean(of_positives) + margin)


def one_vs_one(
    truth: Sequence[int], scores: Sequence[Sequence[float]], weights: Sequence[float], *, weighted: bool
) -> float:
    """Hand and Till's mean over pairs of classes. `scores` is `[sample][class]`."""
    areas, sizes = [], []
    for pair in combinations(sorted(set(truth)), 2):
        members = [sample for sample in zip(truth, scores, weights, strict=True) if sample[0] in pair]
        areas.append(
            fmean(auc([(label == c, row[c], weight) for label, row, weight in members]) for c in pair)
        )
        sizes.append(sum(weight for _, _, weight in members))
    return mean(areas, sizes if weighted else None)


def best_confidence(samples: Sequence[Sample], beta: float, min_precision: float) -> float | None:
    """The highest confidence with the best F-beta, among those precise enough; None if there are none."""
    merits = {}
    for confidence in confidences(samples):
        tp, fp, fn = counts_at(samples, confidence)
        if ratio(tp, tp + fp) >= min_precision - 1e-12:
            merits[confidence] = ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)
    return next((c for c, merit in merits.items() if merit >= max(merits.values()) - 1e-12), None)
