"""Scores class folders against the ranked names that YOLO's `predict` saves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from .. import _core
from .._base.errors import BoxscoreWarning
from .._base.labels import Label
from .._io.files import printable
from .._io.folders import subfolder
from .._sweeps import Classes
from .class_folders import Split, existing_folder
from .classes import positive_position
from .labels import composed, listed
from .samples import Pictures, Rankings, Samples


def read_saved_text(
    split: Split, predictions: object, positive: Label | None
) -> tuple[Samples, list[BoxscoreWarning]]:
    folder = existing_folder(predictions, "predicted", "give the run's folder, or the labels folder in it")
    found = _core.read_saved_rankings(split.path, split.classes, subfolder(folder, "labels") or folder)
    classes = Classes(tuple(found["names"]), tuple(found["names"]))
    rankings = Rankings(tuple(found["top_k"]), found["printed"])
    samples = Samples(
        classes=classes,
        positive=None if positive is None else positive_position(classes, composed(str(positive))),
        truth=found["truth"],
        predicted=found["predicted"],
        pictures=Pictures(split.name, found["pictures"]),
        rankings=rankings,
    )
    lacking, doubtful = ([classes.names[at] for at in each] for each in (found["lacking"], found["doubtful"]))
    return samples, [*split.warnings(), *unused(found["unused"]), *_warnings(rankings, lacking, doubtful)]


def unused(paths: Sequence[str]) -> Iterator[BoxscoreWarning]:
    if paths:
        yield BoxscoreWarning(
            "unused-predictions",
            f"the predictions for {len(paths):,} picture(s) outside this split are not scored (first, "
            f"{printable(paths[0])}); if another split was predicted, choose it with split (--split)",
        )


def _warnings(
    rankings: Rankings, lacking: Sequence[str], doubtful: Sequence[str]
) -> Iterator[BoxscoreWarning]:
    if lacking:
        yield BoxscoreWarning(
            "class-not-in-model",
            f"the model has no class {listed(lacking)}, so those pictures count as wrong. YOLO's own figures "
            "leave them out",
        )
    if doubtful:
        yield BoxscoreWarning(
            "class-not-in-model",
            f"no line names {listed(doubtful)}, and some name a class that has no folder, so the model may "
            "lack that class or call it otherwise. Its pictures count as wrong, and YOLO's own figures are "
            "undefined; if only the name differs, give the model's names in classes (--classes)",
        )
    if math.isnan(rankings.accuracy(5)):
        yield BoxscoreWarning(
            "short-files",
            "some files have fewer than five lines and end before the true class, so top-5 accuracy is "
            "undefined; save the five best classes of each picture",
        )
