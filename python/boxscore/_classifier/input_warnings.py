"""Warnings about samples whose scores are well defined but easy to misread."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import BoxscoreWarning
from .labels import MISSING, folded, is_code, listed
from .mixups import mixups
from .samples import Samples
from .scores import is_one_hot

if TYPE_CHECKING:
    from numpy.typing import NDArray


def doubts(samples: Samples) -> Iterator[BoxscoreWarning]:
    names, counts = samples.classes.names, samples.counts
    present = counts.truths > 0

    def which(chosen: NDArray[np.bool_]) -> str:
        return listed([names[position] for position in np.flatnonzero(chosen)])

    if samples.task != "multi-label" and present.sum() == 1:
        undefined = "the recall of any other" if samples.scores is None else "ROC AUC"
        message = f"every sample is of class {which(present)}, so {undefined} is undefined; add other classes"
        yield BoxscoreWarning("one-class", message)
    elif not present.all():
        message = (
            f"no sample is of class {which(~present)}; recall, AUC and AP are undefined there, and mean AUC "
            "and AP leave it out"
        )
        if samples.decided and (counted := counts.members & ~present).any():
            message += f". Macro precision, recall and F1 count {which(counted)} as 0, as scikit-learn does"
        yield BoxscoreWarning("class-without-truth", message)

    unpredicted = present & (counts.predictions == 0)
    if samples.positive is not None:
        unpredicted[1 - samples.positive] = False
    if unpredicted.any():
        message = f"class {which(unpredicted)} is never predicted, so its precision is undefined"
        yield BoxscoreWarning("class-never-predicted", message + ", and averages count it as 0")

    if samples.task == "multi-label":
        weighed = samples.truth if samples.weights is None else samples.truth[:, samples.weights > 0]
        if samples.scores is not None and (everywhere := weighed.all(axis=1)).any():
            message = f"every sample has class {which(np.asarray(everywhere))}; AUC is undefined there"
            yield BoxscoreWarning("one-class", message + ", and averages leave it out")
        if samples.threshold is not None and is_one_hot(samples.truth):
            message = (
                "every sample has exactly one class, but each class is cut at the threshold, as multi-label; "
                "for multi-class, give one label per sample, or softmax scores and no threshold"
            )
            yield BoxscoreWarning("one-hot-truth", message)
    else:
        yield from _spellings(samples)
    yield from mixups(samples)


def _spellings(samples: Samples) -> Iterator[BoxscoreWarning]:
    alike: dict[str, list[str]] = {}
    for label in samples.classes.labels:
        if isinstance(label, str):
            alike.setdefault(str(folded(label)), []).append(label)
    if twins := next((labels for labels in alike.values() if len(labels) > 1), None):
        message = f"the labels {listed(twins)} differ only in case or spaces, and count as different classes"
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
