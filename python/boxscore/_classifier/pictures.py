"""Scores class folders against a model's saved text, or against its `Results`."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._io import splits
from .._sweeps import Classes
from .class_folders import Split, open_split
from .classes import positive_position
from .inputs import is_default, read_scores, with_threshold
from .labels import composed, listed, one_label
from .samples import Pictures, Samples
from .saved_text import read_saved_text, unused
from .score_matrix import ScoreMatrix
from .yolo_results import ModelOutputs, model_outputs


def read_pictures(
    dataset: object,
    scores: object,
    predicted: object,
    classes: object,
    positive: object,
    threshold: object,
    weights: object,
    split: object,
) -> tuple[Samples, list[BoxscoreWarning]]:
    """As `read_samples`, where the truth is a dataset's folder."""
    if weights is not None:
        raise InputError("class folders have no order for weights to follow; leave them out", place="weights")
    wanted = None if positive is None else one_label(positive, "positive")
    if (scores is None) != (predicted is None):
        given = predicted if scores is None else scores
        if isinstance(given, str | os.PathLike):
            if not is_default(threshold):
                raise InputError(
                    "threshold would have no effect, since each file's first line decides; leave it out",
                    place="threshold",
                )
            return read_saved_text(open_split(dataset, split, classes), given, wanted)
        if outputs := model_outputs(given):
            return _read_results(open_split(dataset, split, classes), outputs, wanted, threshold)
    raise InputError(
        "truth is a path, so it stands for class folders; give either the folder of saved text as predicted, "
        "or a list of Results as scores. With other scores, give one label per sample as truth",
        place="truth",
    )


def _read_results(
    split: Split, outputs: ModelOutputs, positive: Label | None, threshold: object
) -> tuple[Samples, list[BoxscoreWarning]]:
    pictures = _core.list_class_pictures(split.path, split.classes)
    rows = _rows(split, pictures, outputs.paths)
    names = tuple(map(composed, outputs.names.values()))
    columns = {name: column for column, name in enumerate(names)}
    name_of = {each.folder: composed(each.name) for each in split.classes}
    true_names = [name_of[picture.partition(os.sep)[0]] for picture in pictures]
    if len(columns) < max(len(names), 2):
        raise InputError(
            f"the model's classes are {listed(names)}; give two or more different ones", "classes"
        )
    if lacking := sorted(set(true_names).difference(names)):
        raise InputError(
            f"{split.path} has pictures of {listed(lacking)}, and the model has no such class: "
            f"{listed(names)}; remove those folders, or give the model's name for each folder in classes",
            "classes",
            split.path,
        )
    classes = Classes(names, names)
    samples = Samples(
        classes=classes,
        positive=None if positive is None else positive_position(classes, composed(str(positive))),
        truth=np.array([columns[name] for name in true_names], np.uint32),
        scores=ScoreMatrix.stacked([read_scores(outputs.scores, len(outputs.paths)).T[rows]]),
        pictures=Pictures(split.name, pictures),
    )
    samples, guesses = with_threshold(samples, threshold)
    others = [outputs.paths[row] for row in sorted(set(range(len(outputs.paths))).difference(rows))]
    return samples, [*split.warnings(), *unused(others), *guesses]


def _rows(split: Split, pictures: Sequence[str], paths: Sequence[str]) -> list[int]:
    """For each picture, the result whose path ends as its own does, from the class's folder on.

    The dataset may have moved since it was predicted, so a path's start counts only if it names a split.
    """
    wanted = {_parts(picture): list[int]() for picture in pictures}
    depths = sorted(set(map(len, wanted)), reverse=True)
    own = os.path.basename(os.path.abspath(split.path))
    for row, parts in enumerate(map(_parts, paths)):
        if depth := next((depth for depth in depths if parts[-depth:] in wanted), None):
            above = "".join(parts[-depth - 1 : -depth])
            if above == own or not splits.are_several([above, own]):
                wanted[parts[-depth:]].append(row)
    rows = []
    for picture in pictures:
        found = wanted[_parts(picture)]
        if not found:
            raise InputError(
                f"no result has the path of {os.path.join(split.path, picture)}; predict every "
                "picture from its file, choose another split, or give one label per result as truth",
                "images",
                "scores",
            )
        if len(found) > 1:
            raise InputError(
                f"scores[{found[0]}] and scores[{found[1]}] are both for {picture}; keep one",
                "repeated",
                "scores",
            )
        rows.append(found[0])
    return rows


def _parts(path: str) -> tuple[str, ...]:
    return tuple(composed(path).replace("\\", "/").split("/"))
