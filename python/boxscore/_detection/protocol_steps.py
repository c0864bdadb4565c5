"""The steps from one protocol to another, a rule at a time, with a sentence for each change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .._protocol import GEOMETRIES, Protocol

_INTEGRATIONS = {
    "ramp": "the area under a curve that slopes on to recall 1, which credits objects never found",
    "drop": "the area under a curve that falls to 0 at the last recall reached",
    "101-point": "the mean precision at 101 recalls",
    "11-point": "the mean precision at 11 recalls",
    "all-point": "the exact area under the curve",
}
_RULES = {
    "free": "the best truth that is still free",
    "best": "its best truth, or none if that is taken",
    "once": "at every threshold, only the truth that it took at the lowest",
}
_FLAGS = {"iscrowd": "crowd regions", "difficult": "difficult truths", "ignore": "truths marked ignore"}
_TREATMENTS = {
    "counted": "count as ordinary objects",
    "left out": "are left out of the truth",
    "ignored": "and the predictions on them are ignored",
}
_ARITHMETICS = {
    "coco": "double precision",
    "yolo": "single precision with 1e-7 added to the union",
    "yolo-6.0": "plain single precision",
}
# A tool's own ways to compare shapes, each with its setting.
_SHAPE_RULES = {
    "ProbIoU": "_probiou",
    "overlapping masks": "_exclusive_masks",
    "saved outlines": "_restored_outlines",
    "OKS": "_yolo_oks",
}


def steps_between(start: Protocol, end: Protocol) -> Iterator[tuple[str, str, Protocol]]:
    """Each rule that differs, a sentence, and the protocol with this rule and those before it changed."""
    now = start
    for rule, changes in _changes(start, end):
        changed = replace(now, **changes)
        if changed._rules() != now._rules():
            yield rule, _SENTENCES[rule](now, changed), changed
        now = changed


def _changes(start: Protocol, end: Protocol) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each rule, and the settings that change it, in order.

    Federated labels work only with COCO's area range, inclusive pixels only with its arithmetic, and DOTA's
    grid only with 11-point AP. So each is switched off before that other setting changes, and switched on
    after it. A tool's own ways to compare shapes go first or come last, to be measured under its other rules.
    Truths with no labelled keypoint count only while YOLO's OKS holds, since COCO's would match them with
    anything near.
    """

    def of_end(*keys: str) -> dict[str, Any]:
        return {key: getattr(end, key) for key in keys}

    def of_both(key: str) -> dict[str, Any]:
        return {key: getattr(start, key) and getattr(end, key)}

    def ignoring(protocol: Protocol) -> dict[str, Any]:
        flags = tuple(flag for flag in protocol._ignore if flag != "unlabelled")
        return {"_ignore": (*flags, "unlabelled") if "unlabelled" in start._ignore + end._ignore else flags}

    def shape_rules(without: Protocol) -> Iterator[tuple[str, dict[str, Any]]]:
        """Those that one end lacks. Sigmas change with OKS, whose kind decides which will do by default."""
        for rule, key in _SHAPE_RULES.items():
            differs = start.geometry == end.geometry and getattr(start, key) != getattr(end, key)
            if differs and not getattr(without, key):
                yield rule, of_end(key, "sigmas")

    yield "unlabelled truths", ignoring(start)
    yield from shape_rules(without=end)
    if not end._federated:
        yield "federated labels", of_end("_federated", "_cap_per_image")
    yield "recall grid", of_both("_multiplied_recalls")
    yield "integration", of_end("integration")
    yield "recall grid", of_end("_multiplied_recalls")
    yield "matching", of_end("rule", "_equal_iou")
    yield "ignored truths", ignoring(end) | of_end("_marks", "_counts_difficult", "_all_areas")
    yield "cap", of_end("max_detections")
    yield "pixel convention", of_both("_inclusive_pixels")
    if start._arithmetic != end._arithmetic:
        # 0.9 and pycocotools' 0.8999999999999999 are one threshold.
        respelled = list(map(start._position, end.iou_thresholds)) == list(range(len(start.iou_thresholds)))
        yield "arithmetic", of_end("_arithmetic", "iou_thresholds") if respelled else of_end("_arithmetic")
    yield "pixel convention", of_end("_inclusive_pixels")
    yield "strict threshold", of_end("_strict_thresholds")
    yield "thresholds", of_end("iou_thresholds")
    yield from shape_rules(without=start)
    yield "geometry", of_end("geometry", "sigmas", *_SHAPE_RULES.values())
    yield "unlabelled truths", of_end("_ignore")
    yield "federated labels", of_end("_federated", "_cap_per_image")


def _federation(_: Protocol, new: Protocol) -> str:
    if new._federated:
        return "A class is judged only in the images that were checked for it, and the cap is per image."
    return "A class is judged in every image, checked for it or not, and the cap is per image and class."


def _integration(old: Protocol, new: Protocol) -> str:
    return f"AP is {_INTEGRATIONS[new.integration]}, instead of {_INTEGRATIONS[old.integration]}."


def _matching(old: Protocol, new: Protocol) -> str:
    ties = f"the {new._equal_iou} of two truths with equal IoU"
    if old.rule == new.rule:
        return f"A prediction takes {ties}, instead of the {old._equal_iou}."
    also = f", and {ties}" if old._equal_iou != new._equal_iou else ""
    return f"A prediction takes {_RULES[new.rule]} (instead of {_RULES[old.rule]}){also}."


def _ignoring(old: Protocol, new: Protocol) -> str:
    changed = [flag for flag in _FLAGS if old._treatment(flag) != new._treatment(flag)]
    if not changed:
        divisor = "the prediction's own area" if "iscrowd" in new._ignore else "the union, as any other is"
        return f"The overlap with a crowd region is divided by {divisor}."
    clauses = (f"{_FLAGS[flag]} {_TREATMENTS[new._treatment(flag)]}" for flag in changed)
    return ", and ".join(clauses).capitalize() + "."


def _cap(old: Protocol, new: Protocol) -> str:
    def kept(cap: int | None) -> str:
        return "all" if cap is None else f"the top {cap:,}"

    scope = "each image" if new._cap_per_image else "each image and class"
    return f"In {scope}, {kept(new.max_detections)} predictions count, instead of {kept(old.max_detections)}."


def _pixels(_: Protocol, new: Protocol) -> str:
    if new._inclusive_pixels:
        return "A box includes its last pixel, so every width and height gains 1."
    return "A box ends at its edge, so widths and heights no longer gain 1."


def _arithmetic(old: Protocol, new: Protocol) -> str:
    if GEOMETRIES[new.geometry].has_shapes and "coco" in (old._arithmetic, new._arithmetic):
        after, before = ("double", "single") if new._arithmetic == "coco" else ("single", "double")
        return f"The {new._measure()[0]} meets the thresholds in {after} precision, instead of {before}."
    return (
        f"IoU is worked out in {_ARITHMETICS[new._arithmetic]}, instead of {_ARITHMETICS[old._arithmetic]}."
    )


def _thresholds(old: Protocol, new: Protocol) -> str:
    def span(protocol: Protocol) -> str:
        name = "OKS" if protocol.geometry == "keypoints" else "IoU"
        thresholds = protocol.iou_thresholds
        first, last, count = thresholds[0], thresholds[-1], len(thresholds)
        if count == 1:
            return f"{name} {first:g} alone"
        return f"{count} {name} thresholds from {first:g} to {last:g}"

    return f"The mean is over {span(new)}, instead of {span(old)}."


def _either(setting: str, on: str, off: str) -> Callable[[Protocol, Protocol], str]:
    """The sentence for a setting that is on or off."""
    return lambda _, new: on if getattr(new, setting) else off


def _oks(old: Protocol, new: Protocol) -> str:
    areas = ["0.53 of the true box's", "the truth's own"]
    after, before = areas if new._yolo_oks else reversed(areas)
    sigmas = "" if old.sigmas == new.sigmas else ", and the keypoints have other sigmas"
    return f"The area that scales distances is {after}, instead of {before}{sigmas}."


def _unlabelled(_: Protocol, new: Protocol) -> str:
    after, before = ("ignored", "missed") if "unlabelled" in new._ignore else ("missed", "ignored")
    return f"A truth with no labelled keypoint is {after}, instead of {before}."


def _geometry(old: Protocol, new: Protocol) -> str:
    if old.geometry == new.geometry:
        return "The keypoints have other sigmas."
    before, after = (protocol._measure()[1] for protocol in (old, new))
    return f"Objects are compared by {after}, instead of {before}."


_SENTENCES: dict[str, Callable[[Protocol, Protocol], str]] = {
    "federated labels": _federation,
    "integration": _integration,
    "matching": _matching,
    "ignored truths": _ignoring,
    "cap": _cap,
    "pixel convention": _pixels,
    "arithmetic": _arithmetic,
    "thresholds": _thresholds,
    "geometry": _geometry,
    "unlabelled truths": _unlabelled,
    "strict threshold": _either(
        "_strict_thresholds",
        "An IoU must exceed the threshold, so one that is exactly on it misses.",
        "An IoU that is exactly on the threshold is enough.",
    ),
    "recall grid": _either(
        "_multiplied_recalls",
        "The 11 recalls are multiples of 0.1 in floating point, so a recall of exactly 0.6 or 0.7 misses its "
        "point.",
        "A recall of exactly 0.6 or 0.7 reaches its point among the 11.",
    ),
    "ProbIoU": _either(
        "_probiou",
        "Rotated boxes are compared as Gaussians, instead of by the area that they share. That is usually "
        "kinder: a square turned by 45 degrees scores 0.9995, instead of 0.707.",
        "Rotated boxes are compared by the area that they share, instead of as Gaussians. That is usually "
        "harsher: a square turned by 45 degrees scores 0.707, instead of 0.9995.",
    ),
    "overlapping masks": _either(
        "_exclusive_masks",
        "A pixel in several true masks belongs only to the smallest, instead of to all.",
        "A pixel in several true masks belongs to all of them, instead of only to the smallest.",
    ),
    "saved outlines": _either(
        "_restored_outlines",
        "An outline that YOLO saved includes the pixels that it runs through, instead of being filled as "
        "COCO's polygons are.",
        "An outline that YOLO saved is filled as COCO's polygons are, instead of including the pixels that "
        "it runs through.",
    ),
    "OKS": _oks,
}
