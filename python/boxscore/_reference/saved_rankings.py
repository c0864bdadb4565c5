"""Class folders against the ranked names that YOLO saves for each picture."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from .classifier import ratio

# A file's lines: each is a probability and a name.
Lines = Sequence[tuple[float, str]]


def file_stems(stems: Sequence[str]) -> list[str]:
    """The name that `predict` gives to each picture's file, when it meets their stems in this order."""
    taken: list[str] = []
    for stem in stems:
        names = [stem, *(f"{stem}-{number}" for number in range(2, len(stems) + 2))]
        taken.append(next(name for name in names if name not in taken))
    return taken


def lacking(truth: Sequence[str], files: Sequence[Lines], trained: Collection[str] | None) -> set[str]:
    """The true classes that the model cannot have.

    They are on no line. Besides, either it was not trained on them, or every file lists all that it has.
    """
    names = {name for lines in files for _, name in lines}
    whole = len(names) > 1 and all(
        len(lines) == len(names) and sum(probability for probability, _ in lines) >= 0.95 for lines in files
    )
    return {name for name in set(truth) - names if whole or (trained is not None and name not in trained)}


def doubtful(truth: Sequence[str], files: Sequence[Lines], trained: Collection[str] | None) -> set[str]:
    """The other true classes that are on no line, where the model was made for other folders than these."""
    names = {name for lines in files for _, name in lines}
    return (
        set() if names <= {*truth, *(trained or ())} else set(truth) - names - lacking(truth, files, trained)
    )


def top_k_accuracy(truth: Sequence[str], files: Sequence[Lines], absent: Collection[str], k: int) -> float:
    """NaN if a file ends before line `k` and before its true class. The model has no class in `absent`."""
    hits = 0
    for name, lines in zip(truth, files, strict=True):
        ranked = [listed for _, listed in lines]
        if name not in ranked and name not in absent and len(ranked) < k:
            return math.nan
        hits += name in ranked[:k]
    return ratio(hits, len(truth))


def printed(truth: Sequence[str], files: Sequence[Lines], trained: Collection[str] | None) -> list[float]:
    """Top-1, top-5 and fitness. YOLO leaves out the pictures of classes that its model lacks."""
    if doubtful(truth, files, trained):
        return [math.nan] * 3
    absent = lacking(truth, files, trained)
    kept = [sample for sample, name in enumerate(truth) if name not in absent]
    top1, top5 = (top_k_accuracy([truth[s] for s in kept], [files[s] for s in kept], (), k) for k in (1, 5))
    return [top1, top5, (top1 + top5) / 2]
