"""A detector's result as JSON values and as a document. A `confidence` of None means that of the best F1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._base.arguments import json_rows, jsonable, number
from .._base.errors import BoxscoreWarning
from .._metrics.thresholds import OperatingPoint, public_fields
from .._render.document import Document, Figures, Section, Table, paragraphs
from .._render.text import count, rate
from .groups import group_table, note_texts
from .headings import SCHEMA, ap_columns, heading
from .scores import Scores

if TYPE_CHECKING:
    from .._metrics.confusion import Confusion
    from .keypoint_errors import KeypointErrors

_COUNTS = ("tp", "fp", "fn")
_RATES = ("precision", "recall", "f1")


def fields(
    scores: Scores,
    warnings: Sequence[BoxscoreWarning],
    confidence: float | None,
    matrix: Confusion | None = None,
) -> dict[str, Any]:
    """JSON values, with each matrix still an array. A caller that has the `matrix` already may give it."""
    point, classes = counted(scores, confidence)
    matrix = matrix or confusion(scores, confidence)
    # A second group has its own, among its figures.
    points = keypoint_errors(scores, confidence) if scores.protocol.sigmas else None
    return {
        "schema": SCHEMA,
        "protocol": scores.protocol.to_dict(),
        "images": scores.summary.images,
        "metrics": jsonable(scores.metrics()),
        "per_class": json_rows(classes),
        "operating_point": point.to_dict(),
        "printed_point": _printed_point(scores),
        "confusion": None if matrix is None else matrix._fields(),
        "keypoint_errors": None if points is None else points.to_dict(),
        "other_geometries": {
            other.protocol.geometry: fields(other, (), confidence) for other in scores.others
        },
        "notes": note_texts(scores),
        "warnings": [warning.to_dict() for warning in warnings],
    }


def document(scores: Scores, warnings: Sequence[BoxscoreWarning], confidence: float | None) -> Document:
    point, classes = counted(scores, confidence)
    points = keypoint_errors(scores, confidence)
    remark = " (the best F1)" if confidence is None else ""
    return Document(
        Section(heading(scores.protocol), size(scores)),
        *warnings,
        _metrics(scores),
        point._section(remark) if scores.size else "There are no predictions.",
        scores.printed_point._section() if scores.printed_point else None,
        _class_table(scores, classes),
        group_table(scores),
        *paragraphs(note_texts(scores)),
        points._section() if points and points.hits + points.poorly_placed else None,
    )


def counted(scores: Scores, confidence: float | None) -> tuple[OperatingPoint, dict[str, Any]]:
    """The operating point, and the columns of `per_class` with each class's counts and rates there."""
    level = None if confidence is None else number(confidence, "confidence")
    sweeps, level = scores.thresholds().counted(level)
    points = [sweeps.point(index, level) for index in range(len(sweeps.sweeps))]
    columns = {key: [getattr(point, key) for point in points] for key in (*_COUNTS, *_RATES)}
    return sweeps.point(None, level), scores.class_lists() | columns


def confusion(scores: Scores, confidence: float | None) -> Confusion | None:
    """None where there can be no matrix."""
    from .._metrics.confusion import MAX_CLASSES

    return scores.confusion(confidence) if scores.has_boxes and len(scores.truths) <= MAX_CLASSES else None


def keypoint_errors(scores: Scores, confidence: float | None) -> KeypointErrors | None:
    """Those of these scores or of their second group. None where no keypoints were compared and kept."""
    if not any(group.protocol.sigmas and group.has_boxes for group in scores.groups):
        return None
    from .keypoint_errors import find_keypoint_errors

    return find_keypoint_errors(scores, confidence)


def size(scores: Scores) -> str:
    return f"{scores.summary.images:,} images, {scores.positives:,} truths, {scores.size:,} predictions"


def _printed_point(scores: Scores) -> dict[str, Any] | None:
    point = scores.printed_point
    if point is None:
        return None
    names = dict(zip(scores.classes.labels, scores.classes.names, strict=True))
    classes = [
        {"label": label, "name": names[label], **dict(zip(_RATES, rates, strict=True))}
        for label, rates in point.per_class.items()
    ]
    return {**public_fields(point), "per_class": classes}


def _metrics(scores: Scores) -> Figures:
    """A group for each family: map, map by area and frequency, mar, and mar by area."""
    families: dict[tuple[str, bool], dict[str, str]] = {}
    for name, value in scores.metrics().items():
        families.setdefault((name[:3], "_" in name), {})[name] = rate(value)
    return Figures(*families.values(), aligned=True)


def _class_table(scores: Scores, columns: dict[str, Any]) -> Table:
    """Under a YOLO preset, P and R are the tool's own, and are starred."""
    printed, aps, lines = scores.printed_point, ap_columns(scores.protocol), []
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        if printed:
            row["precision"], row["recall"], _ = printed.per_class.get(row["label"], (math.nan,) * 3)
        if row["truths"] or row["predictions"]:
            counts = (count(row[key]) for key in ("truths", "predictions", *_COUNTS))
            lines.append([row["name"], *counts, *(rate(row[key]) for key in ("precision", "recall", *aps))])
    star = "*" if printed else ""
    return Table(
        ["class", "truths", "preds", "TP", "FP", "FN", f"P{star}", f"R{star}", *map(str.upper, aps)], lines
    )
