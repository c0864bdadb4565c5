"""`boxscore eval`."""

from __future__ import annotations

import argparse
import sys
import warnings
from functools import partial
from importlib import import_module

from .. import _core
from .._base.background import meanwhile
from .._base.errors import BoxscoreWarning, InputError, announce
from .._detection import summary
from .._detection.result import DetectionResult
from .._render.json_text import json_pieces
from . import detection
from .gates import FAIL_UNDER, exit_status
from .progress import step

USAGE = "TRUTH PREDICTIONS [options]"
DESCRIPTION = "Score a detector's predictions. Each side's format is detected."
EXAMPLES = """
  boxscore eval instances_val.json results.json
  boxscore eval data.yaml runs/segment/val --protocol ultralytics --out report
  boxscore eval Annotations results --protocol voc07 --json
  boxscore eval truth.json results.json --fail-under map50=0.6"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    output = group.add_argument
    output(
        "--confidence", type=float, metavar="C", help="where to count TP, FP and FN (default: at the best F1)"
    )
    output("--out", metavar="DIR", help="write report.html, result.json, the plots and their numbers there")
    output(
        "--images",
        action=_Images,
        nargs="?",
        const=True,
        metavar="DIR",
        help="put thumbnails in report.html, of the pictures in DIR or else of those that data.yaml names; "
        "needs --out",
    )
    output("--json", action="store_true", help="print JSON instead of the table")
    FAIL_UNDER.add_to(
        group, "exit 1 if map, map50, ..., precision, recall or f1 is under VALUE or undefined; repeatable"
    )
    detection.add_arguments(parser)
    # `_settle_files` requires it instead.
    next(action for action in parser._actions if action.dest == "predictions").required = False
    parser.add_argument("--scheduler", metavar="ADDRESS", help="score Parquet on this Dask cluster")


class _Images(argparse.Action):
    """Notes where the option stood, since the word after it may be one of the two files, and no DIR."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: object, option_string: object = None
    ) -> None:
        namespace.images, namespace.images_first = values, namespace.truth is None


def _settle_files(args: argparse.Namespace) -> None:
    if args.predictions is not None:
        return
    if not isinstance(args.images, str):
        raise InputError("PREDICTIONS is missing; give the truth, and then the predictions")
    args.truth, args.predictions = (
        (args.images, args.truth) if args.images_first else (args.truth, args.images)
    )
    args.images = True


def run(args: argparse.Namespace) -> int:
    _settle_files(args)
    if args.images is not None and args.out is None:
        raise InputError("--images is for the report's thumbnails; give --out too")
    if args.out is not None:
        from .._render.folder import MATRIX_FILES, RESULT_FILES, check_folder

        has_boxes = args.keep_boxes and args.scheduler is None
        names = [name for name in RESULT_FILES if has_boxes or name not in MATRIX_FILES]
        check_folder(args.out, names, (args.truth, args.predictions, args.image_sizes, args.class_map))
    result = _scored(args) if args.scheduler is None else detection.run_on_cluster(args)
    failures = FAIL_UNDER.failures(args.fail_under, _figures(result, args)) if args.fail_under else []
    if args.out is not None:
        with step("writing the report"):
            result.save(args.out, confidence=args.confidence, images=args.images)
    with step("counting"):
        text = (
            json_pieces(summary.fields(result._scores, result.warnings, args.confidence))
            if args.json
            else [summary.document(result._scores, (), args.confidence).text()]
        )
    sys.stdout.writelines(text)
    print()
    return exit_status(failures)


def _scored(args: argparse.Namespace) -> DetectionResult:
    """What the output needs is imported while the engine works."""
    needed = "matplotlib.font_manager" if args.out is not None else "numpy" if args.json else None
    # Other formats may import packages of their own, which must not meet a NumPy that is half loaded.
    if not needed or not all(path.endswith(".json") for path in (args.truth, args.predictions)):
        return detection.run(args)
    # An import may catch warnings, and would catch this thread's too. So they wait until it is done.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoxscoreWarning)
        with meanwhile(partial(import_module, needed), args.threads or _core.default_threads()):
            result = detection.run(args)
    announce(result.warnings)
    return result


def _figures(result: DetectionResult, args: argparse.Namespace) -> dict[str, float]:
    def of(group: DetectionResult) -> dict[str, float]:
        point = summary.counted(group._scores, args.confidence)[0]
        return {**group.metrics(), "precision": point.precision, "recall": point.recall, "f1": point.f1}

    groups = (result, *result.other_geometries.values())
    return detection.by_gate_name({group.protocol.geometry: of(group) for group in groups})
