"""The rates of a confusion matrix, `[true][predicted]`, from their definitions."""

from __future__ import annotations

from collections.abc import Sequence

from .numeric import ratio

Cells = Sequence[Sequence[float]]


def accuracy(cells: Cells) -> float:
    return ratio(sum(row[true] for true, row in enumerate(cells)), sum(map(sum, cells)))


def against_the_rest(cells: Cells, label: int) -> dict[str, float]:
    def total(is_true: bool, is_predicted: bool) -> float:
        return sum(
            cell
            for true, row in enumerate(cells)
            for predicted, cell in enumerate(row)
            if (true == label, predicted == label) == (is_true, is_predicted)
        )

    tp, fp, fn, tn = total(True, True), total(False, True), total(True, False), total(False, False)
    return {
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "accuracy": ratio(tp + tn, tp + fp + fn + tn),
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "fpr": ratio(fp, fp + tn),
    }


def shares_of_rows(cells: Cells) -> list[list[float]]:
    return [[ratio(cell, sum(row)) for cell in row] for row in cells]
