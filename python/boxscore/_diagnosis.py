"""Explains a suspiciously low score by trying the usual mistakes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import _core
from ._errors import BoxscoreWarning, InputError
from ._read.reader import other_splits
from ._scores import Scores, mean

_Sides = tuple[_core.Dataset, _core.Dataset]

# Below this mAP50 the usual mistakes are always tried.
_SUSPICIOUS = 0.2
# From here on, no cure could raise the score by enough to be believed.
_HEALTHY = 0.7
# Boxes are suspiciously loose where mAP75 is below this share of mAP50.
_LOOSE = 0.25
# Below this, the score is reported even with no cure.
_NEAR_ZERO = 0.005
# In objects. Another reading of a tiny input may find one or two more by chance.
_LEAST_GAIN = 2.5
# A class with a lower AP was in effect never found.
_DEAD = 0.05
# With more, a confusion matrix is too large to make unasked.
_MOST_CLASSES = 1_500
# Scores that all lie above this were cut at a confidence.
CUT = 0.1

_MISTAKES = {
    "class-offset": "the predicted classes seem to be numbered one off",
    "class-map": "one side seems to number COCO's classes 0 to 79, and the other 1 to 90",
    "prediction-box-format": "the predicted boxes seem to be {}",
    "truth-box-format": "the true boxes seem to be {}",
    "prediction-normalized": "the predicted boxes seem to be normalised",
    "truth-normalized": "the true boxes seem to be normalised",
    "prediction-columns": "the score seems to come before the box",
}


def metric_name(iou: float) -> str:
    return f"mAP{iou * 100:g}"


def low_score(scores: Scores, ledger: _core.Ledger, threads: int | None) -> BoxscoreWarning | None:
    iou = scores.protocol.iou_thresholds[scores.main]
    score, metric = mean(scores.ap_at(iou)), metric_name(iou)
    objects = int(scores.truths.sum())
    if not scores.predictions.any() or math.isnan(score) or objects < _LEAST_GAIN:
        return None
    if score < _HEALTHY:
        # Shifted ids and a wrong split can leave a fair score behind, but show in what goes unmatched.
        predicted, true = scores.predictions > 0, scores.truths > 0
        shifted = (predicted & ~true).any() and (true & ~predicted).any()
        suspicious = score < _SUSPICIOUS or shifted or _unpredicted_share(scores, ledger)
        if suspicious and (cured := _cured(scores, ledger, iou, threads)):
            return cured
        if mix_up := _mix_up(scores, iou):
            return BoxscoreWarning("class-order", f"{metric} is {score:.3f}, but {mix_up.message}")
    if score >= _SUSPICIOUS:
        # Large objects near the origin overlap themselves in a wrong box format, but only loosely.
        loose = mean(scores.ap_at(0.75)) < _LOOSE * score
        return _cured(scores, ledger, 0.75, threads) if loose else None

    start, given = f"{metric} is {score:.3f}", _core.only_batch(ledger)
    if given and (cure := _better_split(ledger, given, iou, threads, score)):
        return BoxscoreWarning("split", f"{start}, but {cure}")
    if score >= _NEAR_ZERO:
        return None

    truth, predictions = _core.undeclared_fractions(ledger)
    if truth != predictions:
        side, other = ("truth", "predicted") if truth else ("prediction", "true")
        return BoxscoreWarning(
            f"{side}-normalized",
            f"{start}: the {side} boxes look normalised, and the {other} ones are in pixels; multiply them "
            f"by the images' sizes, or give --{side}-normalized true (normalized=True) and --image-sizes",
        )
    if objects < 2 * _LEAST_GAIN:
        return None
    kept = scores.digest.has_boxes
    tried = "no usual mistake explains it" if kept else "keep_boxes=True would try the usual mistakes"
    return BoxscoreWarning(
        "low-score",
        f"{start}, and {tried}; check that both sides have the same images, classes, image sizes and order "
        "of columns",
    )


@contextlib.contextmanager
def naming_the_split(ledger: _core.Ledger, given: _Sides, threads: int | None) -> Iterator[None]:
    """Predictions for another split are refused, since their images are unknown. This adds which split."""
    try:
        yield
    except InputError as error:
        if cure := _better_split(ledger, given, 0.5, threads, 0.0):
            error.args = (f"{error}. The predictions fit another split: {cure}",)
        raise


def _better_split(
    ledger: _core.Ledger, given: _Sides, iou: float, threads: int | None, score: float
) -> str | None:
    """Names a split of the truth's dataset against which the predictions do far better than `score`."""
    if (source := _core.folder_source(given[0])) is None:
        return None
    # A split that is mostly unpredicted cannot score well, and a training split is slow to read.
    for split, truth in other_splits(source, 4 * given[1].summary()[1], threads):
        found = _core.score_against(ledger, given, truth, iou, threads)
        if found is not None and found >= 2 * score + 0.1:
            return (
                f'with --split {split}, {metric_name(iou)} is about {found:.2f} (in Python, split="{split}")'
            )
    return None


class _MixUp(NamedTuple):
    message: str
    # Whether the classes all moved by the same number of places.
    shift: bool


def _mix_up(scores: Scores, iou: float) -> _MixUp | None:
    """Names in another order leave classes whose objects are all found, each class under one other."""
    dead = ~(scores.ap_at(iou) >= _DEAD)
    lost, count = np.flatnonzero(dead & (scores.truths > 0)), len(scores.truths)
    objects = int(scores.truths[lost].sum())
    if objects < 0.3 * scores.truths.sum() or count > _MOST_CLASSES or not scores.digest.has_boxes:
        return None
    lowest, _ = scores.digest.score_range() or (0.0, 0.0)
    # This rule pairs boxes whatever their classes, the most confident prediction first.
    confusion = scores.ranking.confusion(min(lowest - 1, 0), iou, "ultralytics")
    counts = confusion.reshape(count + 1, -1)[lost, :-1]
    others, found = counts.argmax(axis=1), counts.max(axis=1)
    found *= (others != lost) & dead[others]
    total, moved = int(found.sum()), found > 0
    one_to_one = len(set(others[moved])) >= 0.9 * moved.sum()
    if total < max(_LEAST_GAIN, objects / 2, 0.8 * counts.sum()) or not one_to_one:
        return None
    example = found.argmax()
    true, predicted = (scores.classes.names[index][:80] for index in (lost[example], others[example]))
    return _MixUp(
        f"{total:,} of the {objects:,} objects of {len(lost):,} class(es) are found under another class "
        f"(such as {true!r} as {predicted!r}); check the names' order, or give --class-map FILE (class_map=)",
        shift=bool(np.bincount(others - lost + count, found).max() >= 0.8 * total),
    )


def _unpredicted_share(scores: Scores, ledger: _core.Ledger) -> float:
    """The share of labelled images that the predictions never mention, or 0 if misses could explain it."""
    unpredicted, labelled = _core.unpredicted(ledger)
    lowest, _ = scores.digest.score_range() or (0.0, 0.0)
    # With scores down to 0, a detector says something about nearly every image; with a cut, it need not.
    enough = max(10, (0.5 if lowest < CUT else 0.7) * labelled)
    return unpredicted / labelled if unpredicted >= enough else 0.0


def _cured(scores: Scores, ledger: _core.Ledger, iou: float, threads: int | None) -> BoxscoreWarning | None:
    score, unpredicted = mean(scores.ap_at(iou)), _unpredicted_share(scores, ledger)
    best = _core.best_cure(ledger, iou, score, unpredicted > 0, threads)
    if best is None or (best[1] - score) * scores.truths.sum() < _LEAST_GAIN:
        return None
    (options, found), metric = best, metric_name(iou)
    # Among classes in another order, an offset puts a few right by chance.
    if options[-1][0].endswith("offset") and (mix_up := _mix_up(scores, iou)) and not mix_up.shift:
        return None
    cure = _cure(options, f"{metric} is about {found:.2f}", unpredicted)
    return BoxscoreWarning(options[0][0].replace("further", "class"), f"{metric} is {score:.3f}, but {cure}")


def _cure(options: list[tuple[str, str]], outcome: str, unpredicted: float) -> str:
    name, value = options[0]
    if name == "split":
        return (
            f"{unpredicted:.0%} of the labelled images have no prediction; on the others, {outcome}. If the "
            "predictions cover one split, give that split's folder, or a data.yaml with --split (split=)"
        )
    if name == "further-offset":
        return (
            f"with {int(value):+} added to the classes that your --class-offset or --class-map gives, "
            f"{outcome}; check that option"
        )
    flags = " ".join(f"--{name} {value}" for name, value in options)
    mistakes = ", and ".join(_MISTAKES[name].format(value) for name, value in options)
    return f"with {flags}, {outcome}: {mistakes} (in Python, {_keywords(options)}, or convert the arrays)"


def _keywords(options: list[tuple[str, str]]) -> str:
    calls: dict[str, list[str]] = {}
    for name, value in options:
        reader = "read_truth" if name.startswith("truth-") else "read_predictions"
        keyword = name.removeprefix("truth-").removeprefix("prediction-").replace("-", "_")
        shown = value if keyword == "class_offset" else "True" if value == "true" else f'"{value}"'
        calls.setdefault(reader, []).append(f"{keyword}={shown}")
    return " and ".join(f"{reader}(..., {', '.join(keywords)})" for reader, keywords in calls.items())
