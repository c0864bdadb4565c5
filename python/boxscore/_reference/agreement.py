"""The figures that allow for chance, from a whole confusion matrix `[true][predicted]`. 0/0 is NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product

from .numeric import mean, ratio

Matrix = Sequence[Sequence[float]]


def balanced_accuracy(cells: Matrix, *, adjusted: bool) -> float:
    recalls = [row[label] / sum(row) for label, row in enumerate(cells) if any(row)]
    chance = 1 / len(recalls) if adjusted else 0
    if chance == 1:
        return math.nan if recalls == [1] else -math.inf
    return (mean(recalls) - chance) / (1 - chance)


def matthews(cells: Matrix) -> float:
    """Pearson's correlation of the two sides, each written as one-hot vectors."""
    classes = range(len(cells))
    pairs = {pair: Fraction(cells[pair[0]][pair[1]]) for pair in product(classes, classes)}
    total = sum(pairs.values())

    def deviation(pair: tuple[int, int], side: int, label: int) -> Fraction:
        share = sum((weight for other, weight in pairs.items() if other[side] == label), Fraction()) / total
        return (pair[side] == label) - share

    def covariance(first: int, second: int) -> float:
        terms = (
            weight * deviation(pair, first, label) * deviation(pair, second, label)
            for pair, weight in pairs.items()
            for label in classes
            if weight
        )
        return float(sum(terms))

    return ratio(covariance(0, 1), math.sqrt(covariance(0, 0) * covariance(1, 1)))


def kappa(cells: Matrix, power: int) -> float:
    """A disagreement costs the distance between its classes to this power: 0, 1 or 2."""
    truths, predictions = [sum(row) for row in cells], [sum(column) for column in zip(*cells, strict=True)]
    costs = {(i, j): abs(i - j) ** power for i, j in product(range(len(cells)), repeat=2) if i != j}
    observed = sum(cost * cells[i][j] for (i, j), cost in costs.items())
    expected = ratio(sum(cost * truths[i] * predictions[j] for (i, j), cost in costs.items()), sum(truths))
    return 1 - ratio(observed, expected)
