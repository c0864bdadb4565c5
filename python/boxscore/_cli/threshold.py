"""`boxscore threshold`."""

from __future__ import annotations

import argparse
import json

from .._detection.headings import SCHEMA, heading
from .._metrics.thresholds import Threshold
from .._render.document import Document, Table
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
    target = {
        key: getattr(args, key)
        for key in ("beta", "min_precision", "min_recall", "max_false_alarms_per_image")
    }
    overall = result.best_threshold(**target)
    classes = result.best_threshold(per_class=True, **target) if args.per_class else {}
    names = dict(zip(result._scores.classes.labels, result._scores.classes.names, strict=True))
    if args.json:
        rows = [{"label": label, "name": names[label], **point.to_dict()} for label, point in classes.items()]
        answer = {
            "schema": SCHEMA,
            "protocol": result.protocol.to_dict(),
            "threshold": overall.to_dict(),
            "per_class": rows if args.per_class else None,
            "warnings": [warning.to_dict() for warning in result.warnings],
        }
        print(json.dumps(answer))
        return 0

    header = ["class", "confidence", "P", "R", f"F{overall.beta:g}", "TP", "FP", "FN", "target"]
    table = Table(header, ([names[label], *_cells(point)] for label, point in classes.items()))
    print(Document(heading(result.protocol), overall._section(), table if classes else None).text())
    return 0


def _cells(point: Threshold) -> list[str]:
    rates = map(rate, (point.precision, point.recall, point.f_beta))
    counts = map(count, (point.tp, point.fp, point.fn))
    return [confidence_text(point.confidence), *rates, *counts, "met" if point.reached else "missed"]
