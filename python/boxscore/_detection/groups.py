"""YOLO's groups of columns: Box, and beside it Mask or Pose."""

from __future__ import annotations

import math

from .._protocol import Protocol
from .._render.document import Section, Table
from .._render.text import count, rate
from .headings import ap_columns, group_name
from .scores import Scores

_MASKS_DIFFER = (
    "Mask figures are approximate, since YOLO compares masks at its input size and not at the image's. They "
    "are usually within 0.02 of the live run's; small objects can differ by more."
)
_MASKS_ALONE = (
    "These are YOLO's Mask columns alone. Its fitness adds the Box part, which needs the boxes of save_json, "
    "scored with no geometry named."
)
_POSES_ALONE = (
    "These are YOLO's Pose columns alone. Its fitness adds the Box part, which is scored too where no "
    "geometry is named."
)


def group_table(scores: Scores) -> Section | None:
    """The table that YOLO prints for a segment or pose run."""
    if not scores.others:
        return None
    aps = ap_columns(scores.protocol)
    titles = ["P*", "R*", *map(str.upper, aps)]
    header = [
        title
        for group in scores.groups
        for title in (f"{group_name(group.protocol)} {titles[0]}", *titles[1:])
    ]
    cells = [_cells(group, aps) for group in scores.groups]
    classes = zip(scores.classes.labels, scores.classes.names, scores.truths, strict=True)
    rows = [
        [name, count(truths), *(cell for group in cells for cell in group.get(label, ["-"] * len(titles)))]
        for label, name, truths in [(None, "all", scores.truths.sum()), *classes]
        if truths
    ]
    return Section(Table(["class", "truths", *header], rows), title="YOLO's columns")


def note_texts(scores: Scores) -> list[str]:
    """What must be said wherever these figures are shown as YOLO's."""
    alone = _MASKS_ALONE if scores.protocol.geometry == "mask" else _POSES_ALONE
    return [alone] * scores.lacks_box_group + caveats(*(group.protocol for group in scores.groups))


def caveats(*protocols: Protocol) -> list[str]:
    """The notes that belong beside any figure of these protocols, even where no fitness is shown."""
    return [_MASKS_DIFFER] if any(protocol._restored_outlines for protocol in protocols) else []


def _cells(scores: Scores, aps: list[str]) -> dict[object, list[str]]:
    """Each class's figures by label, and the means under None."""
    point, columns = scores.printed_point, scores.per_class()
    assert point
    means = {"ap50": scores.map_at(0.5), "ap": scores.map}
    rows: dict[object, list[float]] = {None: [point.precision, point.recall, *(means[key] for key in aps)]}
    for index, label in enumerate(columns["label"]):
        precision, recall, _ = point.per_class.get(label, (math.nan,) * 3)
        rows[label] = [precision, recall, *(columns[key][index] for key in aps)]
    return {label: list(map(rate, values)) for label, values in rows.items()}
