"""Warnings about input that has a score, but perhaps not the one its owner meant."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterator

import numpy as np

from .. import _core
from .._base.errors import BoxscoreWarning
from .low_score import CUT, low_score, metric_name
from .scores import Scores

# How far apart the best and the worst order of equal scores must put mAP50 to deserve a warning.
_TIE_SPREAD = 0.01


def input_warnings(scores: Scores) -> Iterator[BoxscoreWarning]:
    ledger = scores.ledger or _core.Ledger.empty(scores.protocol._rules(), [], False, False)
    if diagnosis := low_score(scores, ledger, scores.threads):
        yield diagnosis
    yield from scores.ledger_warnings

    if scores.has_boxes and (crowds := _core.false_crowds(scores.ranking)):
        yield BoxscoreWarning(
            "crowd-flags",
            f"{crowds[0]:,} of the {crowds[1]:,} truths have iscrowd 1 and so do not count, but they "
            "seem to be single objects. Some tools flag every painted mask so; set iscrowd to 0 on those",
        )

    if not scores.truths.any():
        yield BoxscoreWarning(
            "no-truth",
            "the truth has no object that counts (crowds and difficult objects may not), so every score is "
            "undefined",
        )
    elif not scores.predictions.any():
        yield BoxscoreWarning("no-predictions", "there is no prediction at all, so every AP is 0")
    elif scores.protocol._federated:
        pass  # A prediction is judged only if the truth speaks of its class, so no class is unknown.
    elif (unknown := np.flatnonzero((scores.truths == 0) & (scores.predictions > 0))).size:
        names = ", ".join(repr(scores.classes.names[index][:80]) for index in unknown[:5])
        yield BoxscoreWarning(
            "class-without-truth",
            f"{scores.predictions[unknown].sum():,} prediction(s) are of {unknown.size:,} class(es) with "
            f"no truth ({names}{', ...' if unknown.size > 5 else ''}), which no mean includes; if they "
            "should match, check --class-offset or --class-map",
        )

    if alike := _similar_names(scores):
        yield BoxscoreWarning(
            "similar-classes",
            f"{len(alike):,} class(es) of the truth differ from another only in letter case or spacing "
            f"(such as {alike[0]}), and are scored apart; if they are one class, spell them alike",
        )

    yield from _ties(scores)

    low, high = scores.score_range or (0.0, 0.0)
    # A few predictions may all be confident by chance; this many, spread evenly from 0, could not be.
    count = int(scores.predictions.sum())
    if CUT <= low < high <= 1 and count >= 20 and (1 - low) ** count < 1e-4:
        yield BoxscoreWarning(
            "cut-scores",
            f"the lowest of {count:,} scores is {low:.3g}, so they seem cut at a "
            "confidence, and AP is not comparable with published figures; save predictions down to 0.001",
        )


def _similar_names(scores: Scores) -> list[str]:
    spellings: dict[str, str] = {}
    alike = []
    for name in itertools.compress(scores.classes.names, scores.truths.tolist()):
        first = spellings.setdefault(unicodedata.normalize("NFKC", name).strip().lower(), name)
        # An alphabet's capitals are classes of their own.
        if first != name and len(name) > 1:
            alike.append(f"{first[:80]!r} and {name[:80]!r}")
    return alike


def _ties(scores: Scores) -> Iterator[BoxscoreWarning]:
    ties = scores.summary.ties()
    spreads = [own[0] / truths for own, truths in zip(ties, scores.truths, strict=True) if truths]
    if spreads and (spread := sum(spreads) / len(spreads)) >= _TIE_SPREAD:
        (size, score), name = max(zip((own[2] for own in ties), scores.classes.names, strict=True))
        metric = metric_name(scores.protocol.iou_thresholds[scores.main])
        yield BoxscoreWarning(
            "ties",
            f"{sum(own[1] for own in ties):,} predictions stand in ties of equal scores between hits and "
            f"false alarms (such as {size:,} of class {name[:80]!r} at {score:.6g}), whose order can move "
            f"{metric} by about {spread:.2f}. They rank by image id, then input order; save scores with "
            "more digits",
        )
