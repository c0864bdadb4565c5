"""The words for the engine's diagnosis of a low or middling score."""

from __future__ import annotations

from functools import partial

from .. import _core
from .._base.errors import BoxscoreWarning, InputError
from .._io.source import other_splits
from .headings import map_name, objects
from .scores import Scores

# Each mistake's key is the flag that corrects it.
_MISTAKES = {
    "class-offset": "the predicted classes seem to be numbered one off",
    "class-map": "one side seems to number COCO's classes 0 to 79, and the other 1 to 90",
    "prediction-box-format": "the predicted boxes seem to be {}",
    "truth-box-format": "the true boxes seem to be {}",
    "prediction-normalized": "the predicted boxes seem to be normalised",
    "truth-normalized": "the true boxes seem to be normalised",
    "prediction-columns": "the score seems to come before the box",
}
# What else two sides may disagree about, by geometry.
_CONVENTIONS = {"keypoints": "order of keypoints", "rotated": "unit and direction of angles"}


def low_score(scores: Scores, try_splits: bool) -> BoxscoreWarning | None:
    splits = partial(other_splits, geometry=scores.protocol.geometry, threads=scores.threads)
    map75 = scores.protocol._position(0.75)
    found = _core.diagnose_low_score(scores.summary, map75, splits if try_splits else lambda *_: iter(()))
    if found is None:
        return None
    code, ending = _words(found, scores)
    return BoxscoreWarning(code, f"{map_name(found['iou'])} is {found['score']:.3f}{ending}")


def name_better_split(
    error: InputError, ledger: _core.Ledger, sides: tuple[_core.Dataset, _core.Dataset], threads: int | None
) -> None:
    """Predictions for another split are refused, since their images are unknown. This adds which split."""
    if error.code in ("geometry", "sigmas", "units"):
        return
    splits = partial(other_splits, geometry=ledger.geometry, threads=threads)
    if found := _core.better_split(ledger, *sides, 0.5, splits, threads):
        advice = _split_advice(found["split"], 0.5, found["corrected"])
        error.args = (f"{error}. The predictions fit another split: {advice}",)


def quoted_class(scores: Scores, index: int) -> str:
    return repr(scores.classes.names[index][:80])


def _words(found: _core.Finding, scores: Scores) -> tuple[str, str]:
    """The warning's code, and what its message says after the score."""

    def outcome() -> str:
        return f"{map_name(found['iou'])} is about {found['corrected']:.2f}"

    shapes = objects(scores.protocol)
    match found:
        case {"kind": "single-class", "predicted": predicted, "classes": classes}:
            return "single-class", (
                f", but every prediction is of one class, {quoted_class(scores, predicted)}, and they find "
                f"objects of {classes:,} classes, as in a class-agnostic run (YOLO's single_cls); predict "
                "with the classes, or give the truth one class too"
            )
        case {"kind": "misread", "options": options}:
            settings = [(_flag(option), option["value"]) for option in options]
            flags = " ".join(f"--{flag} {value}" for flag, value in settings)
            mistakes = ", and ".join(_MISTAKES[flag].format(value) for flag, value in settings)
            return settings[0][0], (
                f", but with {flags}, {outcome()}: {mistakes} (in Python, {_calls(options)}, or convert the "
                "arrays)"
            )
        case {"kind": "further-offset", "offset": offset}:
            return "class-offset", (
                f", but with {offset:+} added to the classes that your --class-offset or --class-map gives, "
                f"{outcome()}; check that option"
            )
        case {"kind": "angle", "side": side}:
            changes = ["taken as radians"] * found["radians"] + ["turned the other way"] * found["reversed"]
            whose = "true" if side == "truth" else "predicted"
            return "angle", (
                f", but with the {whose} angles {' and '.join(changes)}, {outcome()}; check each side's "
                "unit and direction, and state them with --truth-angle and --prediction-angle (angle=)"
            )
        case {"kind": "unpredicted", "share": share}:
            return "split", (
                f", but {share:.0%} of the labelled images have no prediction; on the others, {outcome()}. "
                "If the predictions cover one split, give that split's folder, or a data.yaml with --split "
                "(split=)"
            )
        case {"kind": "other-split", "split": split}:
            return "split", f", but {_split_advice(split, found['iou'], found['corrected'])}"
        case {"kind": "class-order", "example": example}:
            true, predicted = (quoted_class(scores, index) for index in example)
            return "class-order", (
                f", but {found['found']:,} of {found['objects']:,} sampled objects of {found['classes']:,} "
                f"class(es) are found under another class (such as {true} as {predicted}); check the names' "
                "order, or give --class-map FILE (class_map=)"
            )
        case {"kind": "input-size", "across": across, "down": down}:
            padding = ", and padded as in a letterbox" if found["padded"] else ""
            return "input-size", (
                f", but the predicted {shapes} seem to be for resized images, such as the network's input "
                f"(one is scaled by about {across:.2f} across and {down:.2f} down{padding}). Mapped back, "
                f"they find {found['after']:,} of {found['objects']:,} sampled objects at "
                f"{'box ' * scores.has_shapes}IoU {found['fit_iou']:g}, up from {found['before']:,}; scale "
                f"the {shapes} to each image's own size"
            )
        case {"kind": "normalized", "side": side}:
            other = "predicted" if side == "truth" else "true"
            return f"{side}-normalized", (
                f": the {side} {shapes} look normalised, and the {other} ones are in pixels; multiply "
                f"them by the images' sizes, or give --{side}-normalized true (normalized=True) and "
                "--image-sizes"
            )
    tried = (
        "no usual mistake explains it" if scores.has_boxes else "keep_boxes=True would try the usual mistakes"
    )
    return "low-score", (
        f", and {tried}; check that both sides have the same images, classes, image sizes and "
        f"{_CONVENTIONS.get(scores.protocol.geometry, 'order of columns')}"
    )


def _split_advice(split: str, iou: float, score: float) -> str:
    return f'with --split {split}, {map_name(iou)} is about {score:.2f} (in Python, split="{split}")'


def _flag(option: dict[str, str]) -> str:
    """Only predictions have their classes mapped, so those flags name no side."""
    name = option["argument"].replace("_", "-")
    return name if name.startswith("class-") else f"{option['side']}-{name}"


def _calls(options: list[dict[str, str]]) -> str:
    """The calls of `read_truth` and `read_predictions` that apply the options."""
    calls: dict[str, list[str]] = {}
    for option in options:
        argument, value = option["argument"], option["value"]
        literal = value if argument == "class_offset" else "True" if value == "true" else f'"{value}"'
        reader = "read_truth" if option["side"] == "truth" else "read_predictions"
        calls.setdefault(reader, []).append(f"{argument}={literal}")
    return " and ".join(f"{reader}(..., {', '.join(keywords)})" for reader, keywords in calls.items())
