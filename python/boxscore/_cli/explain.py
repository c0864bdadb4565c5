"""`boxscore explain`."""

from __future__ import annotations

import argparse
import json

from .._detection.explain import DEFAULT_PROTOCOLS, explain
from .._protocol import DEFAULT_GEOMETRY
from . import detection
from .progress import step

USAGE = "TRUTH PREDICTIONS [options]"
DESCRIPTION = "Score under several protocols, and walk from each to the next, one rule at a time."
EXAMPLES = """
  boxscore explain instances_val.json results.json
  boxscore explain data.yaml runs/val/labels --protocols yolov5 ultralytics"""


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
        help=f"two or more, in the order to walk them (default: {' '.join(DEFAULT_PROTOCOLS)})",
    )
    detection.add_geometry(rules)
    detection.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    names = [name for group in args.protocols or () for name in group]
    if not names and args.geometry == DEFAULT_GEOMETRY:
        names = list(DEFAULT_PROTOCOLS)
    if not names and (args.geometry not in (None, DEFAULT_GEOMETRY) or args.sigmas):
        names = [name for name in DEFAULT_PROTOCOLS if not name.startswith("voc")]
    protocols = [detection.preset(args, name) for name in names] or None
    first = detection.preset(args, [*names, *DEFAULT_PROTOCOLS][0])
    truth = detection.read_truth(args, first)
    given = truth, detection.read_predictions(args, truth, args.predictions, first)
    with step("3/3 scoring under each protocol"):
        explanation = explain(*given, protocols=protocols, on_invalid=args.on_invalid, threads=args.threads)
    print(json.dumps(explanation.to_dict()) if args.json else explanation)
    return 0
