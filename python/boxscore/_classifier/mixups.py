"""Finds scores that belong to another class than the one they are counted for.

A weak model confuses classes too, so each finding needs a pattern that chance would hardly ever give.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.errors import BoxscoreWarning, InputError
from .bins import Binned, as_scored
from .labels import listed
from .samples import Samples

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A class counts as misplaced if another gets this many times more of its samples than it does.
_LEAD = 3
# The fewest samples on each side from which a pattern of scores is believed.
_FEW = 5


def mixups(samples: Samples) -> Iterator[BoxscoreWarning]:
    columns = 0 if samples.scores is None else len(samples.scores)
    if columns == 1 and (found := _top_confidence(samples)):
        yield found
    elif samples.task == "multi-label":
        yield from _class_order(samples, _moved_flags(samples))
    elif samples.decided and (moved := _moved_classes(samples)):
        yield from _class_order(samples, moved)
    elif columns > 1 and samples.predicted is not None:
        by_score = replace(samples, predicted=None)
        yield from _class_order(by_score, _moved_classes(by_score))


def _class_order(samples: Samples, moved: dict[int, int]) -> Iterator[BoxscoreWarning]:
    if not moved:
        return
    names = samples.classes.names
    shown = ", ".join(f"{listed([names[t]])} as {listed([names[moved[t]]])}" for t in sorted(moved)[:4])
    if samples.scores is None or (samples.predicted is not None and samples.task != "multi-label"):
        cause = "predicted seems to number or name the classes in another order than truth; make them agree"
    elif len(samples.scores) == 1:
        cause = "their order seems reversed; make the class that the scores rise with positive (--positive)"
    else:
        cause = (
            "the score columns seem to be in another order than the classes; list the class of each "
            "column, in order, in classes (--classes), or reorder the columns"
        )
    message = f"{len(moved):,} classes are mostly predicted as another ({shown}{', ...' * (len(moved) > 4)})"
    yield BoxscoreWarning("class-order", f"{message}, so {cause}")


def _moved_classes(samples: Samples) -> dict[int, int]:
    """From a true class to the one that stands in for it, where that forms a cycle or a chain."""
    counts = samples.counts
    suspect = counts.tp * _LEAD < counts.truths - counts.tp + 1e-9 * counts.truths
    if suspect.sum() < 2:
        return {}
    true, predicted, size = samples.pairs(suspect)
    truths = np.bincount(true, size, len(suspect))
    right = np.bincount(true, size * (true == predicted), len(suspect))
    share = counts.predictions / counts.total
    # A link joins a class to its commonest prediction, if no other suspect is predicted so more often.
    links = {
        int(true[cell]): (int(predicted[cell]), float(size[cell]))
        for cell in np.intersect1d(_largest(true, size), _largest(predicted, size))
        if size[cell] >= _LEAD * right[true[cell]]
        and (suspect[predicted[cell]] or counts.truths[predicted[cell]] == 0)
    }

    # Evidence is in nats. Each link pays for having been picked among all pairs of classes.
    picking = math.log(len(suspect))
    surprise = {t: _surprise(k, truths[t], share[p]) - 2 * picking for t, (p, k) in links.items()}

    # Among many classes that look alike, some two will seem swapped.
    alike = math.log((counts.tp < 0.8 * counts.truths).sum() / 2)

    def convincing(group: list[int], least: float) -> bool:
        """Beyond a model that guesses, and beyond one that cannot tell these classes apart."""
        moved, stayed = sum(links[t][1] for t in group), right[group].sum()
        beyond_chance = sum(surprise[t] for t in group) + 2 * picking
        return len(group) > 1 and min(beyond_chance, _surprise(moved, moved + stayed, 0.5) - alike) > least

    targets = {t: p for t, (p, _) in links.items()}
    found = [
        t
        for group, closed in _paths(targets)
        if (closed or len(group) > 3) and convincing(group, 4.5 if closed else 9)
        for t in group
    ]
    # A weak model's shuffled classes show only here and there, but explain far more than the given order.
    strong = [t for t in links if surprise[t] > 0]
    gain = sum(links[t][1] for t in strong) / len(samples)
    if gain > _LEAD * counts.accuracy and len(strong) > 2 and convincing(strong, 9):
        found += strong
    return {t: targets[t] for t in found}


def _largest(groups: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.intp]:
    """The position of each group's largest size."""
    order = np.lexsort((-sizes, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _paths(targets: dict[int, int]) -> Iterator[tuple[list[int], bool]]:
    """The chains and cycles of a one-to-one mapping, each with whether it is a cycle."""
    left = dict(targets)
    for start in [*(targets.keys() - targets.values()), *targets]:
        path, at = [], start
        while at in left:
            path.append(at)
            at = left.pop(at)
        if path:
            yield path, at == start


def _surprise(hits: float, tries: float, chance: float) -> float:
    """Chernoff's bound on the negative logarithm of the probability of so many hits."""
    if not tries * chance < hits or chance <= 0:
        return 0.0
    sides = ((hits, chance), (tries - hits, 1 - chance))
    return sum(count * math.log(count / tries / share) for count, share in sides if count > 0)


def _moved_flags(samples: Samples) -> dict[int, int]:
    """Multi-label classes that follow each other's columns, and not their own."""
    given = samples.predicted if samples.scores is None else samples.scores
    # Every pair of classes is compared, so the number of samples is kept within a fixed amount of work.
    classes = len(samples.truth)
    most = min(len(samples), 2000, 100_000_000 // classes**2)
    if isinstance(samples, Binned) or given is None or most < 4 * _FEW:
        return {}
    picked = random.Random(0).sample(range(len(samples)), most)
    truth, scores = samples.truth[:, picked].astype(np.float64), given[:, picked]
    truth -= truth.mean(axis=1, keepdims=True)
    # Ranks run from 0 to 1, with a variance of at most 1/12 however skewed the scores are.
    ranks = [
        (line.searchsorted(row) + line.searchsorted(row, "right")) / (2 * most)
        for row, line in zip(scores, np.sort(scores), strict=True)
    ]
    # Mann and Whitney's z, of each class's truth against each column.
    fit = (
        math.sqrt(12) * truth @ np.transpose(ranks) / np.maximum(np.linalg.norm(truth, axis=1), 0.5)[:, None]
    )
    own, best = np.maximum(fit.diagonal(), 0), fit.max(axis=1)
    misplaced = (best > _LEAD * own) & (best - own > 1.5 + math.sqrt(2 * math.log(classes)))
    targets = {
        int(t): int(p) for t in np.flatnonzero(misplaced) if fit[:, p := fit[t].argmax()].argmax() == t
    }
    return {t: targets[t] for group, closed in _paths(targets) if closed or len(group) > 3 for t in group}


def _top_confidence(samples: Samples) -> BoxscoreWarning | None:
    """The confidence in the winning one of two classes is never under a half, whichever class wins."""
    assert samples.scores is not None
    scale = 100 if samples.scores.max() > 1 else 1
    low, high = samples.scores.min() / scale, samples.scores.max() / scale
    halved = 0.5 <= low <= high <= 1
    if samples.predicted is not None:
        kept = samples.predicted == samples.positive
        positive, negative = samples.scores[0, kept], samples.scores[0, ~kept]
        if not (len(positive) and len(negative)):
            return None
        if not halved and min(len(positive), len(negative)) >= _FEW and negative.min() > positive.max():
            raise InputError(
                "every sample predicted negative has a higher score than those predicted positive, so the "
                "scores are the other class's; name that class with positive (--positive), or negate them"
            )
        # No threshold on these scores gives the decisions, or comes near.
        found = halved and (negative > positive.min()).sum() > max(1, len(negative) / 4)
        sign = "even where the negative class is predicted"
    elif halved and low < 0.6 and high > 0.9 and samples.threshold in (None, scale / 2):
        scored = as_scored(samples.binned.histograms[0]) if isinstance(samples, Binned) else samples.scored()
        weights = (scored.hits[0] == 0) * (1.0 if scored.weights is None else scored.weights)
        # A model that calls everything positive, and is right to, is not this sure of the negatives.
        found = (
            weights.sum() >= max(_FEW, samples.counts.total / 4)
            and np.average(scored.scores[0], weights=weights) > 0.75 * scale
        )
        sign = "and the negatives score high too"
    else:
        return None
    message = (
        f"no score is under a half, {sign}, so they seem to be the confidence in the winning class. AUC, "
        "AP and the curves need the positive class's, which is 1 - score where the other is predicted"
    )
    return BoxscoreWarning("top-confidence", message) if found else None
