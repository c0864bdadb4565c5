"""Warnings about input that has a score, but perhaps not the one its owner meant."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from . import _core
from ._errors import BoxscoreWarning
from ._scores import Scores, mean

# Below this mAP50 the usual mistakes are tried; below the next, the score is reported even with no cure.
_SUSPICIOUS = 0.2
_NEAR_ZERO = 0.005
# How far apart the best and the worst order of equal scores must put mAP50 to deserve a warning.
_TIE_SPREAD = 0.01


def doubts(scores: Scores, ledger: _core.Ledger, threads: int | None) -> Iterator[BoxscoreWarning]:
    iou = scores.protocol.iou_thresholds[scores.main]
    metric = f"mAP{iou * 100:g}"
    yield from _low_score(scores, ledger, threads, iou, metric)
    for code, count, message in scores.ranking.warnings():
        yield BoxscoreWarning(code, f"{count:,} {message}")

    if not scores.truths.any():
        yield BoxscoreWarning("no-truth", "the truth has no object that counts, so every score is undefined")
    elif (unknown := np.flatnonzero((scores.truths == 0) & (scores.predictions > 0))).size:
        names = ", ".join(repr(scores.classes.names[index][:80]) for index in unknown[:5])
        yield BoxscoreWarning(
            "class-without-truth",
            f"{scores.predictions[unknown].sum():,} prediction(s) are of {unknown.size:,} class(es) with no truth "
            f"({names}{', ...' if unknown.size > 5 else ''}), which no mean includes; if they should match, "
            "check --class-offset or --class-map",
        )

    spread, tied = scores.ranking.tie_spread(scores.main)
    if spread >= _TIE_SPREAD:
        yield BoxscoreWarning(
            "ties",
            f"{tied:,} predictions stand in ties of equal scores between hits and false alarms, whose order can "
            f"move {metric} by about {spread:.2f}. They rank by image id, then input order; save scores with "
            "more digits",
        )

    low, high = scores.ranking.score_range() or (0.0, 0.0)
    # A few predictions may all be confident by chance; this many, spread evenly from 0, could not be.
    if 0.1 <= low < high <= 1 and (1 - low) ** int(scores.predictions.sum()) < 1e-4:
        yield BoxscoreWarning(
            "cut-scores",
            f"the lowest of {scores.predictions.sum():,} scores is {low:.3g}, so they seem cut at a confidence, and "
            "AP is not comparable with published figures; save predictions down to 0.001",
        )


def _low_score(
    scores: Scores, ledger: _core.Ledger, threads: int | None, iou: float, metric: str
) -> Iterator[BoxscoreWarning]:
    score = mean(scores.ap_at(iou))
    predicted, true = scores.predictions > 0, scores.truths > 0
    if not predicted.any() or not true.any():
        return
    # Shifted ids and a wrong split can leave a fair score behind, but show in what goes unmatched.
    shifted = (predicted & ~true).any() and (true & ~predicted).any()
    unpredicted = ledger.unpredicted_share()
    if not (score < _SUSPICIOUS or (score < 0.7 and (shifted or unpredicted >= 0.5))):
        return

    trials = ledger.trials(iou, threads)
    as_given = next((found for options, found in trials if not options), score)
    best = max((found for _, found in trials), default=0.0)
    if best >= 1.3 * max(as_given, score) + 0.1:
        options, found = min(
            (trial for trial in trials if trial[1] >= best - 0.02), key=lambda trial: len(trial[0])
        )
        if options[0][0] == "split":
            cure = (
                f"{unpredicted:.0%} of the labelled images have no prediction; on the others, {metric} is about "
                f"{found:.2f}. If the predictions cover another split, choose it with --split (split=)"
            )
        else:
            flags = " ".join(f"--{name} {value}" for name, value in options)
            cure = f"with {flags}, {metric} is about {found:.2f} (in Python, {_keywords(options)})"
        yield BoxscoreWarning(options[0][0], f"{metric} is {score:.3f}, but {cure}")
    elif score < _NEAR_ZERO:
        tried = "no usual mistake explains it" if trials else "keep_boxes=True would try the usual mistakes"
        yield BoxscoreWarning(
            "low-score",
            f"{metric} is {score:.3f}, and {tried}; check that both sides have the same images, classes, "
            "image sizes and order of columns",
        )


def _keywords(options: list[tuple[str, str]]) -> str:
    calls: dict[str, list[str]] = {}
    for name, value in options:
        reader = "read_truth" if name.startswith("truth-") else "read_predictions"
        keyword = name.removeprefix("truth-").removeprefix("prediction-").replace("-", "_")
        shown = value if keyword == "class_offset" else "True" if value == "true" else f'"{value}"'
        calls.setdefault(reader, []).append(f"{keyword}={shown}")
    return " and ".join(f"{reader}(..., {', '.join(keywords)})" for reader, keywords in calls.items())
