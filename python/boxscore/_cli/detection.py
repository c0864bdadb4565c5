"""The arguments that every command for detectors shares, and the evaluation that they describe."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .._base.boxes import ANGLES, BOX_FORMATS
from .._base.errors import InputError, announce
from .._detection.engine import Engine
from .._detection.evaluator import evaluate
from .._detection.result import DetectionResult
from .._io.formats import FILE_FORMATS
from .._io.options import ReadOptions, read_options
from .._io.sides import keypoint_shape
from .._io.source import Predictions, Truth
from .._protocol import DEFAULT_GEOMETRY, DEFAULT_PROTOCOL, GEOMETRIES, PRESETS, Protocol
from .progress import step

_Figure = TypeVar("_Figure")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def add_arguments(parser: argparse.ArgumentParser, predictions: Sequence[str] = ("predictions",)) -> None:
    add_files(parser, predictions)
    rules = parser.add_argument_group("protocol").add_argument
    rules(
        "--protocol",
        default=DEFAULT_PROTOCOL,
        metavar="P",
        help=f"{', '.join(PRESETS)} or ultralytics-X.Y.Z (default: coco)",
    )
    rules("--iou", type=_numbers, nargs="+", metavar="T", help="IoU thresholds, in place of the protocol's")
    rules(
        "--max-detections",
        type=_cap,
        default=argparse.SUPPRESS,
        metavar="N",
        help="the cap per image and class (lvis: per image), or 'none'",
    )
    add_geometry(rules)
    add_reading(parser)
    parser.add_argument(
        "--keep-boxes",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="--no-keep-boxes streams large files in little memory, and gives no confusion matrix",
    )
    parser.add_argument(
        "--memory-budget",
        metavar="SIZE",
        help="without boxes, what to hold before the rest goes to disk or stays on Dask (default: 1GB)",
    )


def add_files(parser: argparse.ArgumentParser, predictions: Sequence[str] = ("predictions",)) -> None:
    parser.add_argument(
        "truth",
        metavar="TRUTH",
        help="COCO JSON, a YOLO data.yaml or label folder, a folder of VOC's or DOTA's labels, or a table",
    )
    for name in predictions:
        parser.add_argument(
            name,
            metavar=name.upper(),
            help="COCO results, a YOLO run's folder, VOC's or DOTA's result files, or a table",
        )


def add_geometry(rules: Callable[..., object]) -> None:
    rules(
        "--geometry",
        type=str.lower,
        choices=GEOMETRIES,
        help="what is compared (default: what the predictions hold, and boxes if they have any)",
    )
    rules(
        "--sigmas",
        type=float,
        nargs="+",
        metavar="S",
        help="each keypoint's spread (default: the data.yaml's, or else the protocol's)",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    given = parser.add_argument_group("input").add_argument
    given("--names", metavar="FILE", help="class names: a data.yaml, or a text file with one per line")
    given(
        "--split",
        metavar="S",
        help="the split of a data.yaml, a dataset's folder or a table (default: val)",
    )
    given("--image-sizes", metavar="CSV", help="a table of image, width and height, for normalised boxes")
    given(
        "--class-offset",
        type=int,
        metavar="N",
        help="add N to every predicted class (default: as the files state, or else 0)",
    )
    given(
        "--class-map",
        metavar="coco80|coco91|FILE",
        help="map predicted classes: 0-79 to COCO's ids (coco80), the reverse (coco91), or by a file",
    )
    given(
        "--on-invalid",
        choices=("raise", "drop"),
        default="raise",
        help="refuse bad predictions (default), or drop them",
    )
    given("--threads", type=int, metavar="N", help="default: one per core, up to BOXSCORE_THREADS")

    for side in ("truth", "prediction"):
        layout = parser.add_argument_group(f"{side} files, where they are not as detected").add_argument
        example = "label,x1,y1,x2,y2" if side == "truth" else "label,score,x,y,w,h"
        layout(f"--{side}-format", type=str.lower, choices=FILE_FORMATS)
        layout(
            f"--{side}-columns",
            metavar="LIST",
            help=f"in order, such as {example}; for a table, also role=header",
        )
        layout(f"--{side}-box-format", type=str.lower, choices=BOX_FORMATS)
        layout(
            f"--{side}-angle",
            type=str.lower,
            choices=ANGLES,
            metavar="UNIT-DIRECTION",
            help=f"how to read a rotated box's angle, as seen on the screen: {', '.join(ANGLES)}",
        )
        layout(
            f"--{side}-normalized",
            type=_boolean,
            nargs="?",
            const=True,
            metavar="true|false",
            help="whether coordinates are fractions of the image's size",
        )


def run(args: argparse.Namespace) -> DetectionResult:
    protocol = chosen_protocol(args)
    return score(args, read_truth(args, protocol, now=args.keep_boxes), args.predictions, protocol)


def chosen_protocol(args: argparse.Namespace) -> Protocol:
    protocol = preset(args, args.protocol)
    if args.iou:
        protocol = protocol.replace(iou_thresholds=[value for group in args.iou for value in group])
    if "max_detections" in args:
        protocol = protocol.replace(max_detections=args.max_detections)
    return protocol


def preset(args: argparse.Namespace, name: str) -> Protocol:
    named = {} if args.geometry is None else {"geometry": args.geometry}
    return Protocol.preset(name).replace(**named, sigmas=args.sigmas)


def read_truth(args: argparse.Namespace, protocol: Protocol, *, now: bool = True) -> Truth:
    options = _options(args, protocol, "truth", names=args.names, image_sizes=args.image_sizes)
    with step("1/3 reading the truth"):
        return Truth(args.truth, options, now=now)


def read_predictions(
    args: argparse.Namespace, truth: Truth, path: str, protocol: Protocol, *, now: bool = True
) -> Predictions:
    options = _options(
        args,
        protocol,
        "prediction",
        on_invalid=args.on_invalid,
        class_offset=args.class_offset,
        class_map=args.class_map,
        keypoint_shape=keypoint_shape(truth._source),
    )
    with step("2/3 reading the predictions"):
        try:
            return Predictions(path, options, now=now)
        except InputError:
            # A fault in the truth is reported first.
            if now or not truth._source.is_large:
                truth._source.read()
            raise


def score(args: argparse.Namespace, truth: Truth, path: str, protocol: Protocol) -> DetectionResult:
    # Without boxes, the predictions are read as they are matched.
    predictions = read_predictions(args, truth, path, protocol, now=args.keep_boxes)
    with step("3/3 matching and scoring"):
        return evaluate(
            truth,
            predictions,
            protocol=protocol,
            on_invalid=args.on_invalid,
            keep_boxes=args.keep_boxes,
            memory_budget=args.memory_budget,
            threads=args.threads,
        )


def run_on_cluster(args: argparse.Namespace) -> DetectionResult:
    from .._cluster import on_cluster

    protocol = chosen_protocol(args)
    engine = Engine.of(
        protocol=protocol,
        on_invalid=args.on_invalid,
        keep_boxes=False,
        memory_budget=args.memory_budget,
        threads=args.threads,
    )
    truth = read_truth(args, protocol, now=False)
    sides = truth, read_predictions(args, truth, args.predictions, protocol, now=False)
    with step("scoring on the cluster"):
        result = DetectionResult(on_cluster(engine, *sides, args.scheduler))
        found = result.warnings
    announce(found)
    return result


def _options(args: argparse.Namespace, protocol: Protocol, side: str, **options: Any) -> ReadOptions:
    keys = ("format", "columns", "box_format", "angle", "normalized")
    layout = {key: getattr(args, f"{side}_{key}") for key in keys}
    options |= {"geometry": protocol.geometry, "infer_geometry": protocol._infers_geometry}
    return read_options(threads=args.threads, split=args.split, **layout, **options)


def _numbers(text: str) -> list[float]:
    """A comma separates only numbers that have points, since 0,5 means a half."""
    try:
        return (
            [float(part) for part in text.strip(",").split(",")]
            if "." in text
            else [float(text.replace(",", "."))]
        )
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number; list every threshold, as in --iou 0.5 0.75, after the files"
        ) from None


def _cap(text: str) -> int | None:
    if text.lower() != "none" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor 'none'")
    return None if text.lower() == "none" else int(text)


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return _BOOLEANS[text.lower()]


def by_gate_name(groups: dict[str, dict[str, _Figure]]) -> dict[str, _Figure]:
    """`groups` is by geometry, the main one first. mask.map holds whether or not the masks have boxes."""
    figures = dict(next(iter(groups.values())))
    for geometry, group in groups.items():
        if geometry != DEFAULT_GEOMETRY:
            figures |= {f"{geometry}.{name}": figure for name, figure in group.items()}
    return figures
