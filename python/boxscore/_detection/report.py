"""A detector's report, and the folder that holds it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .. import _core
from .._base.arguments import number
from .._base.errors import BoxscoreWarning
from .._metrics.calibration import are_probabilities
from .._metrics.confusion import MAX_CLASSES
from .._metrics.saving import save_folder
from .._render.page.content import EXAMPLES_PER_CELL, Cost, Example, Matrix, Report, Slider, cell_peaks
from .._render.text import rate, shortened
from . import summary
from .errors import KINDS, find_errors
from .headings import measure, rules
from .images import image_name
from .matches import Matches
from .scores import Scores
from .thumbnails import Pictures, sketch

_MOST_EXAMPLES = 20_000
_MOST_THUMBNAILS = 1_000
_NO_BOXES = "This needs the boxes, which were not kept (keep_boxes=False)."


def save(
    scores: Scores,
    warnings: Sequence[BoxscoreWarning],
    folder: str | os.PathLike[str],
    confidence: float | None,
    images: str | os.PathLike[str] | None,
) -> None:
    pictures = None if images is None else Pictures(images, has_boxes=scores.has_boxes)
    save_folder(
        folder,
        roc=scores.roc(),
        froc=scores.froc(),
        summary=summary.as_dict(scores, warnings, confidence),
        confusion=summary.confusion(scores, confidence),
        confidence_curve=scores.confidence_curve(),
        pr_curve=scores.pr_curve(),
        report=_report(scores, warnings, confidence, pictures),
    )
    if pictures:
        pictures.warn()


def _report(
    scores: Scores, warnings: Sequence[BoxscoreWarning], confidence: float | None, pictures: Pictures | None
) -> Report:
    sweeps, protocol = scores.sweeps(), scores.protocol
    slider = sweeps.slider(
        None,
        None if confidence is None else number(confidence, "confidence"),
        f"At {measure(protocol)} {sweeps.iou:g}. Over all classes, rates are means over the classes that "
        "have truth, and counts are sums. Precision leaves out a class with no kept prediction.",
    )
    matrix: Matrix | str = _NO_BOXES
    if len(scores.truths) > MAX_CLASSES:
        matrix = f"A matrix holds at most {MAX_CLASSES:,} classes."
    elif scores.has_boxes:
        matrix = _matrix(scores, slider, pictures)

    metrics = {_title(key): rate(value) for key, value in scores.metrics().items()}
    lacking = [f"mAP{iou}" for iou in (50, 75) if protocol._position(iou / 100) is None]
    per_class, printed = scores.per_class(), scores.printed_point
    aps = {key.upper(): per_class[key] for key in ("ap", "ap50", "ap75") if _title(f"m{key}") not in lacking}
    costs_note, costs = _costs(scores) if scores.has_boxes else (_NO_BOXES, [])
    return Report(
        title="Detection report",
        facts=[rules(protocol), summary.size(scores)],
        headline={key: value for key, value in islice(metrics.items(), 3) if key not in lacking},
        figures=dict(islice(metrics.items(), 3, None)),
        remarks=[str(printed).replace("*", "").replace("\n", "")] if printed else [],
        warnings=warnings,
        names=scores.classes.names,
        columns={"Truths": scores.truths, "Predictions": scores.predictions, **aps},
        curved=sweeps.with_truth(),
        slider=slider,
        matrix=matrix,
        costs_note=costs_note,
        costs=costs,
        calibration=scores.calibration()._chart() if are_probabilities(sweeps.sweeps) else None,
    )


def _title(metric: str) -> str:
    return f"m{metric[1:3].upper()}{metric[3:].replace('_', ' ', 1)}"


def _costs(scores: Scores) -> tuple[str, list[Cost]]:
    errors = find_errors(scores, None)
    note = (
        f"mAP@{errors.iou:g} is {rate(errors.ap)}. Fixing one kind of error alone would add its cost. Fixes "
        "overlap, so costs do not add up. The slider plays no part."
    )
    return note, list(map(Cost, KINDS, KINDS.values(), errors.counts.values(), errors.cost.values()))


def _matrix(scores: Scores, slider: Slider, pictures: Pictures | None) -> Matrix:
    iou = scores.any_iou()
    found = _core.confusion_at_stops(scores.summary, slider.stops.tolist(), iou, EXAMPLES_PER_CELL)
    steps, columns, first, end = found["changes"], found["examples"], found["first"], found["end"]
    changes = np.column_stack([steps["cell_true"], steps["cell_predicted"], steps["stop"], steps["count"]])
    cells = np.column_stack([columns["cell_true"], columns["cell_predicted"]])
    # A page has room for only some examples, so the cells take turns. Large cells get more turns, and
    # examples that show at the opening confidence go first.
    later = (slider.start < first) | (slider.start >= end)
    starts, peaks = cell_peaks(changes)
    side = [len(scores.truths) + 1, 1]
    sizes = peaks[np.searchsorted(changes[starts, :2] @ side, cells @ side)]
    turns = (1 + found["place"] + 4 * later) / (1 + np.log(sizes))
    wanted = np.argsort(turns, kind="stable")[:_MOST_EXAMPLES]
    # The examples that get thumbnails go by image, so that each picture is opened once.
    pictured = wanted[:_MOST_THUMBNAILS]
    pictured[:] = pictured[np.argsort(columns["image"][pictured], kind="stable")]
    chosen = Matches(
        confidence=math.nan, iou=iou, _classes=scores.classes, _images=scores.images, _columns=columns
    )._rows(wanted)
    keys = np.column_stack([cells[wanted], wanted, first[wanted], end[wanted]]).tolist()
    examples = _examples(chosen, keys, pictures, measure(scores.protocol))
    return Matrix(background=True, changes=changes, examples=examples)


def _examples(
    members: Matches, keys: list[list[int]], pictures: Pictures | None, similarity: str
) -> Iterator[Example]:
    images, columns = members._images, members.columns()
    lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    image_numbers = members._columns["image"].tolist()
    for rank, (key, image, *values) in enumerate(zip(keys, image_numbers, *lists, strict=True)):
        row = dict(zip(columns, values, strict=True))
        box, partner = (
            [row[side + corner] for corner in ("x1", "y1", "x2", "y2")] for side in ("", "partner_")
        )
        boxes = [box, None if row["partner_name"] is None else partner]
        # The truth's box comes first, and only a missed row is a truth.
        if row["verdict"] != "missed":
            boxes.reverse()
        size, fractions = images.sizes[image], images.fractions[image]
        drawn = None
        if pictures and rank < _MOST_THUMBNAILS:
            drawn = pictures.thumbnail(row["image_id"], row["file"], boxes, size, fractions)
        rectangles, thumbnail = drawn or (sketch(boxes, size, fractions), None)
        name = image_name(images.shared.ids[image], images.shared.files[image]).replace("\\", "/")
        title = shortened(f"image {name}" if name.isdecimal() else name, 60)
        true, predicted, order, first, end = key
        yield Example(
            true, predicted, order, first, end, title, _caption(row, similarity), rectangles, thumbnail
        )


def _caption(row: dict[str, Any], similarity: str) -> str:
    verdict, partner = row["verdict"], row["partner_name"]
    if partner is None:
        return (
            "no unmatched prediction near it"
            if verdict == "missed"
            else f"{verdict}, score {row['score']:.3g}"
        )
    partner, overlap = shortened(partner, 24), f"{similarity} {row['iou']:.2f}"
    if verdict == "missed":
        return f"nearest: {partner}, score {row['partner_score']:.3g}\n{overlap}"
    other = f" with {partner}" if row["partner_label"] != row["label"] else ""
    return f"{verdict}, score {row['score']:.3g}\n{overlap}{other}"
