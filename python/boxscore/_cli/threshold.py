"""`boxscore threshold`."""

from __future__ import annotations

import argparse
import json
from typing import Any, NamedTuple

from .._base.labels import Label
from .._detection.groups import caveats
from .._detection.headings import SCHEMA, heading
from .._detection.result import DetectionResult
from .._metrics.thresholds import Threshold
from .._protocol import Protocol
from .._render.document import Document, Part, Table, paragraphs
from .._render.text import confidence_text, count, rate
from . import detection

USAGE = "TRUTH PREDICTIONS [options]"
DESCRIPTION = """Find the confidence with the best F-score among those that meet the targets,
at IoU 0.5 or the lowest --iou. If none meets them, give the closest point."""
EXAMPLES = """
  boxscore threshold truth.json predictions.json --min-precision 0.95
  boxscore threshold data.yaml labels --per-class --max-false-alarms-per-image 0.1"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target = parser.add_argument_group("target").add_argument
    target(
        "--beta",
        type=float,
        default=1.0,
        metavar="B",
        help="recall counts B times as much as precision (default: 1)",
    )
    target("--min-precision", type=float, metavar="P", help="the least precision")
    target("--min-recall", type=float, metavar="R", help="the least recall")
    target("--max-false-alarms-per-image", type=float, metavar="N", help="on average")
    target("--per-class", action="store_true", help="also choose a confidence for each class")
    target("--json", action="store_true", help="print JSON instead of text")
    detection.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    result = detection.run(args)
    # Each of YOLO's groups of columns has a confidence of its own.
    groups = [_Choice.of(each, args) for each in (result, *result.other_geometries.values())]
    notes = caveats(*(group.protocol for group in groups))
    if args.json:
        answer = {
            "schema": SCHEMA,
            **groups[0].to_dict(),
            "other_geometries": {group.protocol.geometry: group.to_dict() for group in groups[1:]},
            "notes": notes,
            "warnings": [warning.to_dict() for warning in result.warnings],
        }
        print(json.dumps(answer))
    else:
        parts = (part for group in groups for part in group.parts())
        print(Document(*parts, *paragraphs(notes)).text())
    return 0


class _Choice(NamedTuple):
    """The thresholds of one geometry. `classes` is None unless they were asked for."""

    protocol: Protocol
    overall: Threshold
    classes: dict[Label, Threshold] | None
    names: dict[Label, str]

    @staticmethod
    def of(result: DetectionResult, args: argparse.Namespace) -> _Choice:
        target = {
            key: getattr(args, key)
            for key in ("beta", "min_precision", "min_recall", "max_false_alarms_per_image")
        }
        return _Choice(
            result.protocol,
            result.best_threshold(**target),
            result.best_threshold(per_class=True, **target) if args.per_class else None,
            dict(zip(result._scores.classes.labels, result._scores.classes.names, strict=True)),
        )

    def to_dict(self) -> dict[str, Any]:
        points = (self.classes or {}).items()
        rows = [{"label": label, "name": self.names[label], **point.to_dict()} for label, point in points]
        return {
            "protocol": self.protocol.to_dict(),
            "threshold": self.overall.to_dict(),
            "per_class": None if self.classes is None else rows,
        }

    def parts(self) -> list[Part]:
        header = ["class", "confidence", "P", "R", f"F{self.overall.beta:g}", "TP", "FP", "FN", "target"]
        rows = [[self.names[label], *_cells(point)] for label, point in (self.classes or {}).items()]
        return [heading(self.protocol), self.overall._section(), Table(header, rows) if rows else None]


def _cells(point: Threshold) -> list[str]:
    rates = map(rate, (point.precision, point.recall, point.f_beta))
    counts = map(count, (point.tp, point.fp, point.fn))
    return [confidence_text(point.confidence), *rates, *counts, "met" if point.reached else "missed"]
