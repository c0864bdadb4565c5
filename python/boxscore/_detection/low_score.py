"""Explains a low or middling score by trying the usual mistakes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from .. import _core
from .._base.errors import BoxscoreWarning, InputError
from .._io.source import other_splits
from .scores import Scores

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
    score, metric = scores.map_at(iou), metric_name(iou)
    objects = int(scores.truths.sum())
    if not scores.predictions.any() or math.isnan(score) or objects < _LEAST_GAIN:
        return None
    start = f"{metric} is {score:.3f}"
    # This comes first, since an offset would move the one class onto some true class and seem a cure.
    if cause := _single_class(scores):
        return BoxscoreWarning("single-class", f"{start}, but {cause}")
    # Shifted ids and a wrong split can leave a fair score behind, but show in what goes unmatched.
    predicted, true = scores.predictions > 0, scores.truths > 0
    shifted = (predicted & ~true).any() and (true & ~predicted).any()
    suspicious = score < _SUSPICIOUS or (score < _HEALTHY and (shifted or _unpredicted_share(scores, ledger)))
    if suspicious and (cured := _cured(scores, ledger, iou, threads)):
        return cured
    if mix_up := _mix_up(scores, iou):
        return BoxscoreWarning("class-order", f"{start}, but {mix_up.message}")
    # Large objects near the origin overlap themselves in a wrong box format, but only loosely.
    loose = score >= _SUSPICIOUS and scores.map_at(0.75) < _LOOSE * score
    if loose and (cured := _cured(scores, ledger, 0.75, threads)):
        return cured
    # Fractions differ from pixels by a scale too, but have a warning of their own.
    truth, predictions = _core.undeclared_fractions(ledger)
    if truth == predictions and (cause := _rescaling(scores)):
        return BoxscoreWarning("input-size", f"{start}, but {cause}")
    if score >= _SUSPICIOUS:
        return None

    given = _core.only_batch(ledger)
    if given and (cure := _better_split(ledger, given, iou, threads, score)):
        return BoxscoreWarning("split", f"{start}, but {cure}")
    if score >= _NEAR_ZERO:
        return None

    if truth != predictions:
        side, other = ("truth", "predicted") if truth else ("prediction", "true")
        return BoxscoreWarning(
            f"{side}-normalized",
            f"{start}: the {side} boxes look normalised, and the {other} ones are in pixels; multiply them "
            f"by the images' sizes, or give --{side}-normalized true (normalized=True) and --image-sizes",
        )
    if objects < 2 * _LEAST_GAIN:
        return None
    kept = scores.has_boxes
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
    for split, truth in other_splits(source, 4 * given[1].images, threads):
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
    if not scores.has_boxes or not (mix_up := _core.mix_up(scores.ranking, scores.ap_at(iou).tolist())):
        return None
    classes, objects, found, example, shift = mix_up
    true, predicted = (scores.classes.names[index][:80] for index in example)
    return _MixUp(
        f"{found:,} of {objects:,} sampled objects of {classes:,} class(es) are found under another class "
        f"(such as {true!r} as {predicted!r}); check the names' order, or give --class-map FILE (class_map=)",
        shift,
    )


def _single_class(scores: Scores) -> str | None:
    if not scores.has_boxes or not (single := _core.single_class(scores.ranking)):
        return None
    predicted, classes = single
    return (
        f"every prediction is of one class, {scores.classes.names[predicted][:80]!r}, and they find "
        f"objects of {classes:,} classes, as in a class-agnostic run (YOLO's single_cls); predict with the "
        "classes, or give the truth one class too"
    )


def _rescaling(scores: Scores) -> str | None:
    if not scores.has_boxes or not (rescaling := _core.rescaling(scores.ranking)):
        return None
    (across, down), padded, iou, objects, (before, after) = rescaling
    padding = ", and padded as in a letterbox" if padded else ""
    return (
        "the predicted boxes seem to be for resized images, such as the network's input (one is scaled by "
        f"about {across:.2f} across and {down:.2f} down{padding}). Mapped back, they find {after:,} of "
        f"{objects:,} sampled objects at IoU {iou:g}, up from {before:,}; scale the boxes to each image's "
        "own size"
    )


def _unpredicted_share(scores: Scores, ledger: _core.Ledger) -> float:
    """The share of labelled images that the predictions never mention, or 0 if misses could explain it."""
    unpredicted, labelled = _core.unpredicted(ledger)
    lowest, _ = scores.score_range or (0.0, 0.0)
    # With scores down to 0, a detector says something about nearly every image; with a cut, it need not.
    enough = max(10, (0.5 if lowest < CUT else 0.7) * labelled)
    return unpredicted / labelled if unpredicted >= enough else 0.0


def _cured(scores: Scores, ledger: _core.Ledger, iou: float, threads: int | None) -> BoxscoreWarning | None:
    score, unpredicted = scores.map_at(iou), _unpredicted_share(scores, ledger)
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
