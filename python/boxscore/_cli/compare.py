"""`boxscore compare`."""

from __future__ import annotations

import argparse
import json
import warnings

from .._base.errors import BoxscoreWarning, announce
from .._base.paths import short_names
from .._base.urls import Url, is_url
from .._detection.compare import paired
from .._detection.result import DetectionResult
from .._protocol import DEFAULT_GEOMETRY, Protocol
from . import detection
from .gates import MAX_DROP, exit_status
from .progress import step

USAGE = "TRUTH A B [options]"
DESCRIPTION = "Show how the predictions B differ from the baseline A, with paired 95% intervals."
EXAMPLES = """
  boxscore compare instances_val.json old.json new.json
  boxscore compare data.yaml runs/main/labels runs/branch/labels --max-drop map=0.005 --markdown"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    output, form = group.add_argument, group.add_mutually_exclusive_group().add_argument
    output("--confidence", type=float, metavar="C", help="where to count (default: at each one's best F1)")
    output("--resamples", type=int, default=1000, metavar="N", help="of the images (default: 1000)")
    output("--seed", type=int, default=0, metavar="N", help="of the resamples (default: 0)")
    output("--out", metavar="DIR", help="write the overlaid curves, comparison.json and comparison.md there")
    form("--json", action="store_true", help="print JSON instead of the tables")
    form("--markdown", action="store_true", help="print a comment for a pull request instead")
    MAX_DROP.add_to(
        group,
        "exit 1 if B's map, map50, ..., precision, recall or f1 is more than VALUE under A's, or "
        "undefined; repeatable",
    )
    detection.add_arguments(parser, predictions=("a", "b"))


def run(args: argparse.Namespace) -> int:
    if args.out is not None:
        from .._render.folder import COMPARISON_FILES, check_folder

        check_folder(args.out, COMPARISON_FILES, (args.truth, args.a, args.b))
    protocol = detection.chosen_protocol(args)
    truth = detection.read_truth(args, protocol)
    with warnings.catch_warnings():
        # The comparison repeats them, saying whose they are.
        warnings.simplefilter("ignore", BoxscoreWarning)
        a, b = (detection.score(args, truth, path, protocol) for path in (args.a, args.b))
        # Boxes may have come with the shapes that are all that the other run holds.
        if _lacks(a, b.protocol):
            a = detection.score(args, truth, args.a, b.protocol)
        elif _lacks(b, a.protocol):
            b = detection.score(args, truth, args.b, a.protocol)
    paths = [Url.of(path).name if is_url(path) else path for path in (args.a, args.b)]
    short = short_names(paths)
    with step("resampling"):
        names = tuple(short.get(path, path) for path in paths)
        comparison = paired(a, b, args.resamples, args.seed, names)
        groups = (comparison, *comparison.other_geometries.values())
        figures = detection.by_gate_name(
            {group.protocol.geometry: group.metrics() | group.at(args.confidence) for group in groups}
        )
    drops = {name: -figure.difference for name, figure in figures.items()}
    failures = MAX_DROP.failures(args.max_drop, drops)
    announce(comparison.warnings)
    if args.out is not None:
        with step("drawing the plots"):
            comparison.save(args.out, confidence=args.confidence)
    if args.json:
        print(json.dumps(comparison.to_dict(confidence=args.confidence)))
    elif args.markdown:
        print(comparison._document(args.confidence, failures, comment=True).markdown())
    else:
        print(comparison._document(args.confidence).text())
    return exit_status(failures)


def _lacks(result: DetectionResult, protocol: Protocol) -> bool:
    is_scored = protocol.geometry in (result.protocol.geometry, *result.other_geometries)
    return result.protocol.geometry == DEFAULT_GEOMETRY and not is_scored
