"""Explains a suspiciously low score by trying the usual mistakes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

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
    if not scores.predictions.any() or math.isnan(score):
        return None
    if score < _HEALTHY:
        unpredicted = _core.unpredicted_share(ledger)
        # Shifted ids and a wrong split can leave a fair score behind, but show in what goes unmatched.
        predicted, true = scores.predictions > 0, scores.truths > 0
        shifted = (predicted & ~true).any() and (true & ~predicted).any()
        suspicious = score < _SUSPICIOUS or shifted or unpredicted >= 0.5
        if suspicious and (cured := _cured(ledger, iou, score, threads)):
            return cured
    # Large objects near the origin overlap themselves in a wrong box format, but only loosely.
    strict = mean(scores.ap_at(0.75))
    if score >= _SUSPICIOUS and strict < _LOOSE * score:
        return _cured(ledger, 0.75, strict, threads)
    start = f"{metric} is {score:.3f}"
    if score >= _SUSPICIOUS:
        return None
    given = _core.only_batch(ledger)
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


def _cured(ledger: _core.Ledger, iou: float, score: float, threads: int | None) -> BoxscoreWarning | None:
    if (best := _core.best_cure(ledger, iou, score, threads)) is None:
        return None
    (options, found), metric = best, metric_name(iou)
    cure = _cure(options, f"{metric} is about {found:.2f}", _core.unpredicted_share(ledger))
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
