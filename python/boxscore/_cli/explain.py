"""`boxscore explain`."""

from __future__ import annotations

import argparse
import json

from .._detection.explain import DEFAULT_PROTOCOLS, explain, leading
from .._protocol import DEFAULT_GEOMETRY, DEFAULT_PROTOCOL
from . import detection
from .progress import step

USAGE = "TRUTH PREDICTIONS [options]"
DESCRIPTION = "Score under several protocols, and walk from each to the next, one rule at a time."
EXAMPLES = """
  boxscore explain instances_val.json results.json
  boxscore explain data.yaml runs/val/labels --protocols yolov5 ultralytics
  boxscore explain data.yaml runs/obb/val --protocols ultralytics dota"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    detection.add_files(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    rules = parser.add_argument_group("protocols").add_argument
    rules(
        "--protocols",
        "--protocol",  # as the other commands spell it
        type=lambda text: text.replace(",", " ").split(),
        nargs="+",
        action="extend",
        metavar="P",
        help="two or more, in the order to walk them (default: the tools that score the geometry; for "
        f"boxes, {' '.join(DEFAULT_PROTOCOLS[DEFAULT_GEOMETRY])})",
    )
    detection.add_geometry(rules)
    detection.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    names = [name for group in args.protocols or () for name in group]
    first = leading([detection.preset(args, name) for name in names or [DEFAULT_PROTOCOL]])
    truth = detection.read_truth(args, first)
    given = truth, detection.read_predictions(args, truth, args.predictions, first)
    with step("3/3 scoring under each protocol"):
        explanation = explain(
            *given,
            protocols=names or None,
            geometry=args.geometry,
            sigmas=args.sigmas,
            on_invalid=args.on_invalid,
            threads=args.threads,
        )
    print(json.dumps(explanation.to_dict()) if args.json else explanation)
    return 0
