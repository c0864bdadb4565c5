"""Which warnings a scene's classes and scores deserve."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from itertools import groupby

from .ledger import Ledger, capped, ledger
from .numeric import mean
from .protocol import Protocol
from .scene import Id, Scene

CODES = ("no-truth", "no-predictions", "class-without-truth", "similar-classes", "ties", "cut-scores")


def tie_spread(ranked: Ledger) -> float:
    """About how far AP could move between putting each tie's hits first and putting them last."""
    spread, hits_above, above = 0.0, 0, 0
    for _, tie in groupby(zip(ranked.scores, ranked.hits, strict=True), key=lambda mark: mark[0]):
        marks = [hit for _, hit in tie]
        hits, false_alarms = marks.count(True), marks.count(False)
        # The tie's middle hit stands for all of its hits.
        tp, place = hits_above + (hits + 1) / 2, above + (hits + 1) / 2
        spread += hits * (tp / place - tp / (place + false_alarms))
        hits_above, above = hits_above + hits, above + len(marks)
    return spread / ranked.positives


def warning_codes(scene: Scene, protocol: Protocol, iou: float, names: Mapping[Id, str]) -> list[str]:
    """Those of `CODES` that apply, where `iou` is the protocol's main threshold."""
    ledgers = {label: ledger(scene, protocol, label, iou) for label in scene.labels}
    with_truth = [label for label in scene.labels if ledgers[label].positives]
    predictions = [
        image.predictions[position]
        for image in scene.images
        for label in scene.labels
        for position in capped(image, scene.box_format, protocol, label)
    ]
    scores = [prediction.score for prediction in predictions]
    spellings = {names[label] for label in with_truth if len(names[label]) > 1}
    folded = {unicodedata.normalize("NFKC", name.strip()).lower() for name in spellings}
    unknown = any(prediction.label not in with_truth for prediction in predictions)
    cut = len(scores) >= 20 and 0.1 <= min(scores) < max(scores) <= 1
    applies = {
        "no-truth": not with_truth,
        "no-predictions": bool(with_truth) and not predictions,
        "class-without-truth": bool(with_truth) and unknown and not protocol.federated,
        "similar-classes": len(folded) < len(spellings),
        "ties": mean(tie_spread(ledgers[label]) for label in with_truth) >= 0.01,
        "cut-scores": cut and (1 - min(scores)) ** len(scores) < 1e-4,
    }
    return [code for code in CODES if applies[code]]
