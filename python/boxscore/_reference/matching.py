"""The Free, Best and Once rules. They see IoUs, as `iou[truth][prediction]`, and never boxes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from .protocol import EqualIou, Rule

Matrix = Sequence[Sequence[float]]


def match(
    iou: Matrix, scores: Sequence[float], thresholds: Sequence[float], rule: Rule = "free"
) -> list[list[int]]:
    """For each threshold, each prediction's truth, or -1. Of truths with equal IoU the last is taken."""
    rows = []
    for threshold in thresholds:
        pairs = pair(iou, scores, threshold, rule, lowest=min(thresholds), equal_iou="last")
        rows.append([pairs.get(prediction, -1) for prediction in range(len(scores))])
    return rows


def pair(
    iou: Matrix,
    scores: Sequence[float],
    threshold: float,
    rule: Rule,
    *,
    lowest: float,
    equal_iou: EqualIou,
    ignored: Collection[int] = (),
    reusable: Collection[int] = (),
) -> dict[int, int]:
    """Maps each matched prediction to its truth. `reusable` truths are never used up.

    Free: a prediction takes its best untaken truth, an ignored one only if no other will do.
    Best: it looks only at its best truth, ignored or not, and gets nothing if that one is taken.
    Once: Best decides at the `lowest` threshold, and the pairs that also reach `threshold` stay.
    """
    least = lowest if rule == "once" else threshold
    pairs: dict[int, int] = {}
    for prediction in by_falling_score(scores):
        taken = {truth for truth in pairs.values() if truth not in reusable}
        candidates = [truth for truth, row in enumerate(iou) if row[prediction] >= least]
        if rule == "free":
            untaken = [truth for truth in candidates if truth not in taken]
            candidates = [truth for truth in untaken if truth not in ignored] or untaken
        best = highest({truth: iou[truth][prediction] for truth in candidates}, equal_iou)
        if best is not None and best not in taken:
            pairs[prediction] = best
    return {prediction: truth for prediction, truth in pairs.items() if iou[truth][prediction] >= threshold}


def by_falling_score(scores: Sequence[float]) -> list[int]:
    """Positions; equal scores stay in the order given."""
    return sorted(range(len(scores)), key=lambda position: -scores[position])


def highest(ious: Mapping[int, float], equal_iou: EqualIou) -> int | None:
    """The position with the highest IoU, or None if there is none."""
    if not ious:
        return None
    tied = [position for position, iou in ious.items() if iou == max(ious.values())]
    return min(tied) if equal_iou == "first" else max(tied)
