"""Warnings about input that has a score, but perhaps not the one that its owner meant."""

from __future__ import annotations

from collections.abc import Iterator

from .. import _core
from .._base.errors import BoxscoreWarning
from .headings import map_name
from .low_score import low_score, quoted_class
from .scores import Scores

# A finding's kind is its warning's code, except that a reported one brings a code with it. A message is
# filled in from the finding's facts, and from those that `_message` adds.
_MESSAGES = {
    "reported": "{count:,} {message}",
    "crowd-flags": (
        "{crowds:,} of the {truths:,} truths have iscrowd 1 and so do not count, but they seem to be single "
        "objects. Some tools flag every painted mask so; set iscrowd to 0 on those"
    ),
    "no-truth": (
        "the truth has no object that counts (crowds and difficult objects may not), so every score is "
        "undefined"
    ),
    "no-predictions": "there is no prediction at all, so every AP is 0",
    "class-without-truth": (
        "{predictions:,} prediction(s) are of {count:,} class(es) with no truth ({names}), which no mean "
        "includes; if they should match, check --class-offset or --class-map"
    ),
    "similar-classes": (
        "{count:,} class(es) of the truth differ from another only in letter case or spacing (such as "
        "{names}), and are scored apart; if they are one class, spell them alike"
    ),
    "ties": (
        "{predictions:,} predictions stand in ties of equal scores between hits and false alarms (such as "
        "{size:,} of class {name} at {score:.6g}), whose order can move {metric} by about {spread:.2f}. They "
        "rank by image id, then input order; save scores with more digits"
    ),
    "cut-scores": (
        "the lowest of {predictions:,} scores is {lowest:.3g}, so they seem cut at a confidence, and AP is "
        "not comparable with published figures; save predictions down to 0.001"
    ),
}


def input_warnings(scores: Scores) -> list[BoxscoreWarning]:
    found = list(_of_geometry(scores))
    codes = {warning.code for warning in found}
    # The boxes have shown whether another split fits better, and reading one takes as long as the scoring.
    for other in scores.others:
        found += [
            BoxscoreWarning(warning.code, f"in the geometry {other.protocol.geometry}, {warning.message}")
            for warning in _of_geometry(other, try_splits=False)
            if warning.code not in codes
        ]
    for geometry, fault in scores.unscored:
        message = (
            f"the geometry {geometry} could not be scored beside the boxes, so fitness is undefined: {fault}"
        )
        found.append(BoxscoreWarning("unscored-geometry", message))
    return found


def _of_geometry(scores: Scores, try_splits: bool = True) -> Iterator[BoxscoreWarning]:
    if diagnosis := low_score(scores, try_splits):
        yield diagnosis
    for finding in _core.check_input(scores.summary):
        yield BoxscoreWarning(finding.get("code") or finding["kind"], _message(finding, scores))


def _message(finding: _core.Finding, scores: Scores) -> str:
    facts = dict(finding)
    match finding:
        case {"kind": "class-without-truth", "classes": classes}:
            names = ", ".join(quoted_class(scores, index) for index in classes[:5])
            facts |= {"count": len(classes), "names": names + (", ..." if len(classes) > 5 else "")}
        case {"kind": "similar-classes", "example": example}:
            facts["names"] = " and ".join(quoted_class(scores, index) for index in example)
        case {"kind": "ties", "class": index}:
            facts |= {"name": quoted_class(scores, index), "metric": map_name(scores.any_iou())}
    return _MESSAGES[finding["kind"]].format_map(facts)
