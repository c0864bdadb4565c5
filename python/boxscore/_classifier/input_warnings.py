"""Warnings about samples whose scores are well defined but easy to misread."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import BoxscoreWarning, InputError
from .labels import MISSING, comparable, is_code, listed
from .samples import Samples

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The cause and the remedy of each mix-up of order that the engine can find.
_ORDERS = {
    "predicted-order": "predicted seems to number or name the classes in another order than truth; make "
    "them agree",
    "reversed": "their order seems reversed; make the class that the scores rise with positive (--positive)",
    "score-order": "the score columns seem to be in another order than the classes; list the class of each "
    "column, in order, in classes (--classes), or reorder the columns",
}
_SIGNS_OF_TOP_CONFIDENCE = {
    "top-confidence-by-predicted": "even where the negative class is predicted",
    "top-confidence-by-truth": "and the negatives score high too",
}


def input_warnings(samples: Samples) -> Iterator[BoxscoreWarning]:
    drawn = random.Random(0).sample(range(len(samples)), samples.outline["samples_to_draw"])
    diagnosis = samples.engine.diagnosis(drawn)
    yield from _undefined_figures(samples)
    if diagnosis["without_negatives"] and samples.scored_classes:
        message = f"every sample has class {_names(samples, diagnosis['without_negatives'])}"
        yield BoxscoreWarning("one-class", message + "; AUC is undefined there, and averages leave it out")
    if diagnosis["one_hot"] and samples.threshold is not None:
        message = (
            "every sample has exactly one class, but each class is cut at the threshold, as multi-label; "
            "for multi-class, give one label per sample, or softmax scores and no threshold"
        )
        yield BoxscoreWarning("one-hot-truth", message)
    if samples.task != "multi-label":
        yield from _spellings(samples)
    if diagnosis["mixup"]:
        yield _mixup(samples, diagnosis["mixup"], diagnosis["moves"])


def _names(samples: Samples, positions: Iterable[int]) -> str:
    return listed([samples.classes.names[position] for position in positions])


def _undefined_figures(samples: Samples) -> Iterator[BoxscoreWarning]:
    counts = samples.engine.counts()
    present = counts["per_class"]["truths"] > 0

    def which(chosen: NDArray[np.bool_]) -> str:
        return _names(samples, np.flatnonzero(chosen).tolist())

    if samples.task != "multi-label" and present.sum() == 1:
        undefined = "ROC AUC" if samples.scored_classes else "the recall of any other"
        message = f"every sample is of class {which(present)}, so {undefined} is undefined; add other classes"
        yield BoxscoreWarning("one-class", message)
    elif not present.all():
        message = (
            f"no sample is of class {which(~present)}; recall, AUC and AP are undefined there, and mean AUC "
            "and AP leave it out"
        )
        if samples.outline["decided"] and (counted := counts["averaged"] & ~present).any():
            message += f". Macro precision, recall and F1 count {which(counted)} as 0, as scikit-learn does"
        yield BoxscoreWarning("class-without-truth", message)

    unpredicted = present & (counts["per_class"]["predictions"] == 0)
    if samples.positive is not None:
        unpredicted[1 - samples.positive] = False
    if unpredicted.any():
        message = f"class {which(unpredicted)} is never predicted, so its precision is undefined"
        yield BoxscoreWarning("class-never-predicted", message + ", and averages count it as 0")


def _mixup(samples: Samples, mixup: str, moves: dict[int, int]) -> BoxscoreWarning:
    if mixup in _ORDERS:
        shown = [
            f"{_names(samples, [true])} as {_names(samples, [moves[true]])}" for true in sorted(moves)[:4]
        ]
        examples = ", ".join(shown) + ", ..." * (len(moves) > 4)
        message = f"{len(moves):,} classes are mostly predicted as another ({examples}), so {_ORDERS[mixup]}"
        return BoxscoreWarning("class-order", message)
    if mixup in _SIGNS_OF_TOP_CONFIDENCE:
        return BoxscoreWarning(
            "top-confidence",
            f"no score is under a half, {_SIGNS_OF_TOP_CONFIDENCE[mixup]}, so they seem to be the confidence "
            "in the winning class. AUC, AP and the curves need the positive class's, which is 1 - score "
            "where the other is predicted",
        )
    raise InputError(
        "every sample predicted negative has a higher score than those predicted positive, so the scores "
        "are the other class's; name that class with positive (--positive), or negate them",
        "classes",
        "scores",
    )


def _spellings(samples: Samples) -> Iterator[BoxscoreWarning]:
    alike: dict[str, list[str]] = {}
    for label in samples.classes.labels:
        if isinstance(label, str):
            alike.setdefault(str(comparable(label)), []).append(label)
    if similar := next((labels for labels in alike.values() if len(labels) > 1), None):
        message = (
            f"the labels {listed(similar)} differ only in case or spaces, and count as different classes"
        )
        yield BoxscoreWarning("similar-labels", message + "; if they are one, spell them alike")
    if blank := next((alike[word] for word in MISSING if word in alike), None):
        message = (
            f"the label {listed(blank)} counts as a class; if it marks a missing value, remove those samples"
        )
        yield BoxscoreWarning("missing-label", message)
    words = [labels[0] for key, labels in alike.items() if not is_code(key)]
    if 0 < len(words) < len(alike) / 2:
        message = (
            f"most labels are numbers, but not {listed(words)}; if that is no class, repair those samples"
        )
        yield BoxscoreWarning("stray-label", message)
