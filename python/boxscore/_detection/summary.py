"""A detector's result as JSON values, and as text for a terminal."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

from .._base.arguments import jsonable, number
from .._metrics.confusion import MAX_CLASSES, Confusion, rows
from .._metrics.thresholds import OperatingPoint
from .._protocol import Protocol
from .._render.html import notebook, one_row
from .._render.text import WIDTH, count, printable, rate, table

if TYPE_CHECKING:
    from .result import DetectionResult

SCHEMA = 1
_COUNTS = ("tp", "fp", "fn")
_RATES = ("precision", "recall", "f1")


def confusion(result: DetectionResult, confidence: float | None) -> Confusion | None:
    """None where there can be no matrix."""
    scores = result._scores
    possible = scores.digest.has_boxes and len(scores.truths) <= MAX_CLASSES
    return result.confusion(confidence=confidence) if possible else None


def as_dict(result: DetectionResult, confidence: float | None) -> dict[str, Any]:
    point, classes = points(result, confidence)
    matrix = confusion(result, confidence)
    return {
        "schema": SCHEMA,
        "protocol": result.protocol.to_dict(),
        "images": result._scores.digest.images,
        "metrics": jsonable(result.metrics()),
        "per_class": rows(_per_class(result, classes)),
        "operating_point": point.to_dict(),
        "printed_point": _printed(result),
        "confusion": None if matrix is None else matrix.to_dict(),
        "warnings": [warning.to_dict() for warning in result.warnings],
    }


def text(result: DetectionResult, confidence: float | None) -> str:
    point, classes = points(result, confidence)
    scores, printed = result._scores, result.printed_point
    chosen = "" if confidence is not None else " (the best F1)"
    blocks = [
        f"{heading(result.protocol)}\n{size(result)}",
        _metrics(result.metrics()),
        str(point).replace(":", f"{chosen}:", 1) if scores.predictions.any() else "There are no predictions.",
        *([str(printed)] if printed else []),
        _class_table(result, classes),
    ]
    return "\n\n".join(blocks)


def html(result: DetectionResult) -> str:
    point, classes = points(result, None)
    printed = result.printed_point
    return notebook(
        f"{rules(result.protocol)}. {size(result)}.",
        *result.warnings,
        one_row(result.metrics()),
        "At the best F1:",
        one_row(vars(point)),
        str(printed).replace("\n", "") if printed else "",
        _per_class(result, classes),
    )


def _per_class(result: DetectionResult, classes: list[dict[str, Any]]) -> dict[str, Any]:
    return result.per_class() | {key: [own[key] for own in classes] for key in (*_COUNTS, *_RATES)}


def size(result: DetectionResult) -> str:
    scores = result._scores
    truths, predictions = scores.truths.sum(), scores.predictions.sum()
    return f"{scores.digest.images:,} images, {truths:,} truths, {predictions:,} predictions"


def heading(protocol: Protocol) -> str:
    return textwrap.fill(rules(protocol), WIDTH, subsequent_indent="  ")


def measure(protocol: Protocol) -> str:
    return {"box": "IoU", "mask": "mask IoU", "keypoints": "OKS"}[protocol.geometry]


def rules(protocol: Protocol) -> str:
    thresholds = protocol.iou_thresholds
    iou = (
        ", ".join(f"{t:g}" for t in thresholds)
        if len(thresholds) < 4
        else f"{thresholds[0]:g} to {thresholds[-1]:g}"
    )
    cap = f"cap {protocol.max_detections}" if protocol.max_detections else "no cap"
    changed = " (changed)" if set(protocol._changed()) - {"geometry"} else ""
    settings = f"{measure(protocol)} {iou}, {protocol.rule} matching, {protocol.integration} AP, {cap}"
    return f"Protocol {protocol.name}{changed}: {settings}"


def ap_columns(protocol: Protocol) -> list[str]:
    """The columns of `per_class` that a table of classes shows."""
    return (
        ["ap50", "ap"] if protocol._position(0.5) is not None and len(protocol.iou_thresholds) > 1 else ["ap"]
    )


def points(result: DetectionResult, confidence: float | None) -> tuple[OperatingPoint, list[dict[str, Any]]]:
    """The operating point, and each class's figures there."""
    level = None if confidence is None else number(confidence, "confidence")
    sweeps = result._counting(level)
    level = sweeps.best_threshold(None).confidence if level is None else level
    classes = [sweeps._point(index, level, 1.0) for index in range(len(sweeps.sweeps))]
    return OperatingPoint(confidence=level, **sweeps._point(None, level, 1.0)), classes


def _printed(result: DetectionResult) -> dict[str, Any] | None:
    point = result.printed_point
    if point is None:
        return None
    names = dict(zip(result._scores.classes.labels, result._scores.classes.names, strict=True))
    classes = [
        {"label": label, "name": names[label], **dict(zip(_RATES, rates, strict=True))}
        for label, rates in point.per_class.items()
    ]
    return {**jsonable(vars(point)), "per_class": classes}


def _metrics(metrics: dict[str, float]) -> str:
    """A line for each family: map, map by area and frequency, mar, mar by area."""
    lines: dict[tuple[str, bool], list[str]] = {}
    width = max(map(len, metrics))
    for key, value in metrics.items():
        lines.setdefault((key[:3], "_" in key), []).append(f"{printable(key):<{width}} {rate(value):>5}")
    per_line = max(1, WIDTH // (width + 11))
    return "\n".join(
        "  " + "     ".join(cells[start : start + per_line])
        for cells in lines.values()
        for start in range(0, len(cells), per_line)
    )


def _class_table(result: DetectionResult, classes: list[dict[str, Any]]) -> str:
    """Under a YOLO preset, P and R are the tool's own, and are starred."""
    columns, printed = result.per_class(), result.printed_point
    aps = ap_columns(result.protocol)
    lines = []
    for index, own in enumerate(classes):
        truths, predictions = columns["truths"][index], columns["predictions"][index]
        if truths or predictions:
            rates = (own["precision"], own["recall"])
            if printed:
                rates = printed.per_class.get(columns["label"][index], (float("nan"),) * 3)[:2]
            counts = (truths, predictions, *(own[key] for key in _COUNTS))
            lines.append(
                [
                    columns["name"][index],
                    *map(count, counts),
                    *map(rate, (*rates, *(columns[key][index] for key in aps))),
                ]
            )
    star = "*" if printed else ""
    return table(
        ["class", "truths", "preds", "TP", "FP", "FN", f"P{star}", f"R{star}", *map(str.upper, aps)], lines
    )
