"""The patterns which show that a classifier's outputs are counted for the wrong classes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import fmean


def _surprise(hits: float, tries: float, chance: float) -> float:
    """Chernoff's bound on the negative logarithm of the probability of so many hits."""
    if hits <= tries * chance:
        return 0.0
    sides = (hits, chance), (tries - hits, 1 - chance)
    return sum(count * math.log(count / tries / share) for count, share in sides if count)


def _long_paths(links: dict[int, int]) -> Iterator[tuple[list[int], bool]]:
    """Each cycle, and each chain of more than three links, with whether it is a cycle."""
    for start in links:
        path = [start]
        while links[path[-1]] in links and links[path[-1]] != start:
            path.append(links[path[-1]])
        cycle = links[path[-1]] == start
        if start == min(path) if cycle else start not in links.values() and len(path) > 3:
            yield path, cycle


def moved_classes(cells: Sequence[Sequence[int]]) -> dict[int, int]:
    """From a true class to the one that stands in for it, given the matrix `[true][predicted]`."""
    classes, total = range(len(cells)), sum(map(sum, cells))
    truths = [sum(row) for row in cells]
    suspects = [t for t in classes if truths[t] and 4 * cells[t][t] <= truths[t]]
    links = {}
    for t in suspects:
        p = max(classes, key=cells[t].__getitem__)
        column = {other: cells[other][p] for other in suspects}
        likeliest = max(column, key=column.__getitem__)
        if likeliest == t and cells[t][p] >= 3 * cells[t][t] and (p in suspects or not truths[p]):
            links[t] = p

    picking = 2 * math.log(len(cells))
    shares = [sum(row[p] for row in cells) / total for p in classes]
    evidence = {t: _surprise(cells[t][p], truths[t], shares[p]) - picking for t, p in links.items()}

    def moved(group: Sequence[int]) -> int:
        return sum(cells[t][links[t]] for t in group)

    def convincing(group: Sequence[int], least: float) -> bool:
        alike = math.log(sum(cells[t][t] < 0.8 * truths[t] for t in classes) / 2)
        beyond_alike = _surprise(moved(group), moved(group) + sum(cells[t][t] for t in group), 0.5) - alike
        return min(sum(evidence[t] for t in group) + picking, beyond_alike) > least

    found = [t for path, cycle in _long_paths(links) if convincing(path, 4.5 if cycle else 9) for t in path]
    strong = [t for t in links if evidence[t] > 0]
    accuracy = sum(cells[t][t] for t in classes) / total
    if len(strong) > 2 and moved(strong) / total > 3 * accuracy and convincing(strong, 9):
        found += strong
    return {t: links[t] for t in found}


def moved_flags(truth: Sequence[Sequence[int]], scores: Sequence[Sequence[float]]) -> dict[int, int]:
    """The same for a multi-label problem of 20 to 2,000 samples, from matrices `[class][sample]`."""
    classes, size = range(len(truth)), len(truth[0])

    def z(flags: Sequence[int], row: Sequence[float]) -> float:
        wins = sum((a > b) + (a >= b) for a, flag in zip(row, flags, strict=True) if flag for b in row)
        spread = max(math.sqrt(sum(flags) * (1 - sum(flags) / size)), 0.5) / math.sqrt(12)
        return (wins / (2 * size) - sum(flags) / 2) / spread

    fits, links = [[z(flags, row) for row in scores] for flags in truth], {}
    for t in classes:
        p, in_place = max(classes, key=fits[t].__getitem__), max(fits[t][t], 0)
        leads = fits[t][p] > 3 * in_place and fits[t][p] - in_place > 1.5 + math.sqrt(
            2 * math.log(len(truth))
        )
        if leads and max(classes, key=[row[p] for row in fits].__getitem__) == t:
            links[t] = p
    return {t: links[t] for path, _ in _long_paths(links) for t in path}


def is_top_confidence(truth: Sequence[int], scores: Sequence[float], predicted: Sequence[int] | None) -> bool:
    """Whether probabilities for two classes seem to be those of the winning class, and not of class 1."""
    if min(scores) < 0.5:
        return False
    sides = [
        [s for s, label in zip(scores, predicted or truth, strict=True) if label == side] for side in (0, 1)
    ]
    if predicted:
        return sum(score > min(sides[1], default=1) for score in sides[0]) > max(1, len(sides[0]) / 4)
    spread = min(scores) < 0.6 and max(scores) > 0.9
    return spread and len(sides[0]) >= max(5, len(scores) / 4) and fmean(sides[0]) > 0.75
