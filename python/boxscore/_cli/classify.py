"""`boxscore classify`: scores a classifier from class folders, from a table, or from .npy files."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label
from .._classifier import evaluate_classifier
from .._classifier.inputs import DEFAULT_THRESHOLD
from .._classifier.labels import composed, listed
from .._classifier.titles import Titled
from .._io.files import PARQUET_EXTENSIONS
from .._render.json_text import json_pieces
from .cells import Cell, class_labels, flag_labels, typed
from .gates import FAIL_UNDER, exit_status
from .progress import step

if TYPE_CHECKING:
    from numpy.typing import NDArray

USAGE = """DATASET PREDICTIONS [options]
       boxscore classify [TABLE] --truth COLUMN... [options]"""
DESCRIPTION = """Score a binary, multi-class or multi-label classifier.
DATASET has a folder of pictures for each class, and PREDICTIONS the text that
YOLO's predict saved for them. Without TABLE, each COLUMN is a .npy file."""
EXAMPLES = """
  boxscore classify datasets/pets runs/classify/predict --split test
  boxscore classify scores.csv --truth outcome --scores risk --positive sick
  boxscore classify scores.csv --truth animal --scores p_cat p_dog p_bird
  boxscore classify scores.parquet --truth label --scores probabilities
  boxscore classify --truth labels.npy --scores logits.npy --threshold 0"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "table",
        nargs="?",
        metavar="DATASET|TABLE",
        help="a folder of splits or of classes; or a table: CSV, TSV or Parquet. Give it first",
    )
    add("predictions", nargs="?", metavar="PREDICTIONS", help="a run's folder, or the labels folder in it")
    add("--split", metavar="NAME", help="the split of DATASET (default: val, or else test)")
    columns: dict[str, Any] = {"nargs": "+", "metavar": "COLUMN", "default": []}
    add("--truth", help="the true labels; for multi-label, a 0/1 column per class", **columns)
    add(
        "--scores",
        help="the positive class's scores, a column per class, named after it, or one of lists",
        **columns,
    )
    add("--predicted", help="the predicted labels, laid out like --truth", **columns)
    add("--weights", metavar="COLUMN", help="a weight per sample")
    add(
        "--positive",
        metavar="LABEL",
        help="the positive class, unless the labels are 0/1, -1/1 or true/false",
    )
    add(
        "--classes",
        nargs="+",
        metavar="CLASS",
        help="the class of each score column, names for 0, 1, ..., or the model's name for each class folder",
    )
    add(
        "--threshold",
        type=float,
        default=DEFAULT_THRESHOLD,
        metavar="T",
        help="scores at or above T are positive (default 0.5, for probabilities; give 0 for logits)",
    )
    add("--out", metavar="DIR", help="write report.html, result.json, the plots and their numbers there")
    add("--json", action="store_true", help="print JSON instead of a table")
    FAIL_UNDER.add_to(
        parser,
        "exit 1 if accuracy, top5_accuracy, f1 or another metric is under VALUE or undefined; repeatable",
    )


def run(args: argparse.Namespace) -> int:
    _check_inputs(args)
    if args.out is not None:
        from .._render.folder import CURVE_FILES, SUMMARY_FILES, check_folder

        # Whether there is a matrix shows only later, and `save` then checks its files.
        names = SUMMARY_FILES | (CURVE_FILES if args.scores else {})
        arrays = [*args.truth, *args.scores, *args.predicted, *filter(None, [args.weights])]
        check_folder(args.out, names, [args.table] if args.table else arrays)
    with step("1/2 reading"):
        data = _from_columns(args) if args.predictions is None else _from_folders(args)
    with step("2/2 scoring"):
        result = evaluate_classifier(**data, threshold=args.threshold)
        failures = FAIL_UNDER.failures(args.fail_under, result.metrics())
    if args.out is not None:
        with step("drawing the plots"):
            result.save(args.out)
    sys.stdout.writelines(json_pieces(result._fields(), indent=2) if args.json else [str(result)])
    print()
    return exit_status(failures)


def _check_inputs(args: argparse.Namespace) -> None:
    columns = [name for name in ("truth", "scores", "predicted", "weights") if getattr(args, name)]
    if args.predictions is not None:
        if columns:
            raise InputError(
                f"--{columns[0]} names a column of one table, and two paths were given; give DATASET "
                "PREDICTIONS without it, or a single TABLE"
            )
    elif args.table and os.path.isdir(args.table) and not (args.truth and _is_parquet(args.table)):
        raise InputError(f"{args.table} is a folder; give the folder of its saved predictions after it")
    elif not args.truth:
        raise InputError("give DATASET PREDICTIONS, or name the true labels with --truth")
    elif args.split is not None:
        raise InputError("--split is for DATASET PREDICTIONS; leave it out")


def _from_folders(args: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in ("split", "classes", "positive")}
    return {"truth": args.table, "predicted": args.predictions, **options}


def _from_columns(args: argparse.Namespace) -> dict[str, Any]:
    data = _from_arrays(args) if args.table is None else _from_table(args)
    classes = _classes(args.classes, data) if args.classes else None
    # What is typed is text; it means a number only where the labels are numbers.
    spelled = composed if _is_text(data["truth"]) else typed
    return {**data, "classes": classes, "positive": None if args.positive is None else spelled(args.positive)}


def _is_text(labels: Any) -> bool:
    return any(isinstance(label, str | bytes) for label in np.asarray(labels).flat[:1])


def _classes(texts: list[str], data: dict[str, Any]) -> list[Label]:
    """Whole numbers are the labels themselves, unless the samples show that they are names for 0, 1, ...

    Where one column holds those names and the other holds positions, `data` gets positions for both.
    """
    labels, names = list(map(typed, texts)), list(map(composed, texts))
    sides = {key: np.asarray(data[key]) for key in ("truth", "predicted") if data.get(key) is not None}
    if any(isinstance(label, str) for label in labels) or any(map(_is_text, sides.values())):
        return list(names)
    if any(side.dtype.kind not in "iuf" or side.shape[1:] > (1,) for side in sides.values()):
        return labels
    as_labels = {key for key, side in sides.items() if np.isin(side, labels).all()}
    as_positions = {key for key, side in sides.items() if np.isin(side, range(len(labels))).all()}
    if not as_positions or as_labels ^ as_positions != sides.keys():
        return labels
    for key in as_labels:
        data[key] = np.array(labels).argsort()[np.searchsorted(sorted(labels), sides[key])]
    return list(names)


def _from_arrays(args: argparse.Namespace) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for option in ("truth", "scores", "predicted", "weights"):
        paths = [args.weights] if option == "weights" and args.weights else getattr(args, option) or []
        if len(paths) > 1 or (paths and paths[0].lower().endswith((".csv", ".tsv"))):
            raise InputError(
                f"--{option} is {listed(paths)}; put the table first, or give one .npy file here"
            )
        if paths:
            data[option] = _load(paths[0])
    return data


def _load(path: str) -> NDArray[Any]:
    try:
        with open(path, "rb") as file:
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False))
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror or error}; give a .npy file, or a table first",
            "unreadable",
            path,
        ) from None
    # NumPy's parser of headers raises several kinds of error, and documents only one.
    except Exception as error:
        raise InputError(
            f"cannot read {path}: {error}; write it with numpy.save, as numbers or str", "format", path
        ) from None


def _from_table(args: argparse.Namespace) -> dict[str, Any]:
    if args.table.lower().endswith(".npy"):
        raise InputError(
            f"{args.table} is not a table; give arrays as --truth TRUTH.npy --scores SCORES.npy",
            "format",
            args.table,
        )
    titles = [*args.truth, *args.predicted]
    try:
        table = _read_parquet(args) if _is_parquet(args.table) else _read_csv(args)
    except UnicodeEncodeError as error:
        raise InputError(
            f"the column {error.object!r} is not valid text; check the terminal's encoding"
        ) from None

    columns = table.labels
    cells = [
        {
            text: Cell(number, path, f"{place}, column {title!r}")
            for text, number, (path, place) in zip(
                column["texts"], column["numbers"], map(table.locate, column["lines"]), strict=True
            )
        }
        for title, column in zip(titles, columns, strict=True)
    ]
    single = len(args.truth) == 1 and len(args.predicted) <= 1
    labels = (
        class_labels(cells, len(columns[0]["rows"]), args.classes or ())
        if single
        else map(flag_labels, cells)
    )
    values = [
        _column(list(by_text.values()))[column["rows"]]
        for by_text, column in zip(labels, columns, strict=True)
    ]
    split = len(args.truth)
    return {
        "truth": Titled(args.truth, np.column_stack(values[:split])),
        "predicted": Titled(args.predicted, np.column_stack(values[split:])) if args.predicted else None,
        "scores": table.scores if args.scores else None,
        "weights": table.weights,
    }


class _Table(NamedTuple):
    labels: Sequence[Any]
    # The file and the place that one of the labels' `lines` stands for.
    locate: Callable[[int], tuple[str, str]]
    scores: Any
    weights: NDArray[np.float64] | None


def _is_parquet(table: str) -> bool:
    from .._base.urls import is_url
    from .._io.folders import holds_parquet

    is_named = table.lower().rstrip("/\\").endswith(PARQUET_EXTENSIONS)
    return is_named or is_url(table) or (os.path.isdir(table) and holds_parquet(table))


def _read_csv(args: argparse.Namespace) -> _Table:
    table = _core.read_classifier_table(
        args.table, truth=args.truth, predicted=args.predicted, scores=args.scores, weights=args.weights
    )
    scores = Titled(args.scores, table["scores"].reshape(-1, len(args.scores) or 1))
    return _Table(table["labels"], lambda line: (args.table, f"line {line}"), scores, table["weights"])


def _read_parquet(args: argparse.Namespace) -> _Table:
    from .._base.urls import is_url
    from .._io import locations
    from .parquet_samples import ParquetSamples

    location = locations.of_url(args.table) if is_url(args.table) else locations.local(args.table)
    table = ParquetSamples(location, (args.truth, args.predicted, args.scores, args.weights))
    scores = table.scores if table.is_listed else Titled(args.scores, table.scores)
    return _Table(table.labels, table.locate, scores, table.weights)


def _column(labels: list[Label]) -> NDArray[Any]:
    # As objects, one long label does not widen every row, and no large number passes through a float.
    small = all(isinstance(label, int) and abs(label) < 2**63 for label in labels)
    return np.array(labels, None if small else object)
