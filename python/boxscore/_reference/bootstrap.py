"""The bootstrap over images: which images each resample draws, and what they score."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

from .ledger import Ledger, ledger
from .matching import by_falling_score
from .protocol import Protocol
from .scene import Id, Scene, id_order

_WORD = 2**64


def _splitmix64(seed: int, step: int) -> int:
    bits = (seed + step * 0x9E3779B97F4A7C15) % _WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % _WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % _WORD
    return bits ^ bits >> 31


def copies(scene: Scene, seed: int, resample: int) -> Counter[Id]:
    """How often each image is drawn."""
    ids = sorted((image.id for image in scene.images), key=id_order)
    own_seed = _splitmix64(seed, resample + 1)
    return Counter(ids[_splitmix64(own_seed, draw + 1) * len(ids) // _WORD] for draw in range(len(ids)))


def resampled(
    scene: Scene, protocol: Protocol, drawn: Counter[Id], label: Id, iou: float, area: str = "all"
) -> Ledger:
    """A prediction's copies stand together, where it stood."""
    marks: list[tuple[float, bool]] = []
    positives = 0
    for image in sorted(scene.images, key=lambda image: id_order(image.id)):
        of_image = ledger(replace(scene, images=(image,)), protocol, label, iou, area)
        marks += [
            mark for mark in zip(of_image.scores, of_image.hits, strict=True) for _ in range(drawn[image.id])
        ]
        positives += of_image.positives * drawn[image.id]
    marks = [marks[place] for place in by_falling_score([score for score, _ in marks])]
    return Ledger([score for score, _ in marks], [hit for _, hit in marks], positives)


def interval(value: float, samples: list[float], least: float = 0.0) -> tuple[float, float]:
    """The middle 95% of the samples, moved to put their mean on the value, and longer by twice the move."""
    ranked = sorted(sample for sample in samples if not math.isnan(sample))
    if not ranked or math.isnan(value):
        return math.nan, math.nan

    def quantile(share: float) -> float:
        place = share * (len(ranked) - 1)
        below, above = ranked[math.floor(place)], ranked[math.ceil(place)]
        return below + (above - below) * (place % 1)

    move = value - math.fsum(ranked) / len(ranked)
    low, high = min(quantile(0.025) + move, value), max(quantile(0.975) + move, value)
    low, high = (low + 2 * move, high) if move < 0 else (low, high + 2 * move)
    return max(low, least), min(high, 1.0)
