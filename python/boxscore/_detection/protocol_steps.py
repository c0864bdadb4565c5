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


def steps_between(start: Protocol, end: Protocol) -> Iterator[tuple[str, str, Protocol]]:
    """Each rule that differs, a sentence, and the protocol with this rule and those before it changed."""
    now = start
    for rule, changes in _changes(start, end):
        changed = replace(now, **changes)
        if changed != now:
            yield rule, _SENTENCES[rule](now, changed), changed
        now = changed


def _changes(start: Protocol, end: Protocol) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each rule, and the settings that change it, in order.

    Federated labels work only with COCO's area range, and inclusive pixels only with its arithmetic. So each
    is switched off before that other setting changes, and switched on after it.
    """

    def of_end(*keys: str) -> dict[str, Any]:
        return {key: getattr(end, key) for key in keys}

    if not end._federated:
        yield "federated labels", of_end("_federated", "_cap_per_image")
    yield "integration", of_end("integration")
    yield "matching", of_end("rule", "_equal_iou")
    yield "ignored truths", of_end("_ignore", "_marks", "_all_areas")
    yield "cap", of_end("max_detections")
    yield "pixel convention", {"_inclusive_pixels": start._inclusive_pixels and end._inclusive_pixels}
    if start._arithmetic != end._arithmetic:
        # 0.9 and pycocotools' 0.8999999999999999 are one threshold.
        respelled = list(map(start._position, end.iou_thresholds)) == list(range(len(start.iou_thresholds)))
        yield "arithmetic", of_end("_arithmetic", "iou_thresholds") if respelled else of_end("_arithmetic")
    yield "pixel convention", of_end("_inclusive_pixels")
    yield "thresholds", of_end("iou_thresholds")
    yield "geometry", of_end("geometry", "sigmas")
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
    return (
        f"IoU is worked out in {_ARITHMETICS[new._arithmetic]}, instead of {_ARITHMETICS[old._arithmetic]}."
    )


def _thresholds(old: Protocol, new: Protocol) -> str:
    def span(protocol: Protocol) -> str:
        thresholds = protocol.iou_thresholds
        first, last, count = thresholds[0], thresholds[-1], len(thresholds)
        return f"IoU {first:g} alone" if count == 1 else f"{count} IoU thresholds from {first:g} to {last:g}"

    return f"The mean is over {span(new)}, instead of {span(old)}."


def _geometry(old: Protocol, new: Protocol) -> str:
    if old.geometry == new.geometry:
        return "The keypoints have other sigmas."
    before, after = (GEOMETRIES[protocol.geometry].description for protocol in (old, new))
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
}
