"""A detector's report."""

from __future__ import annotations

import math
import os
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import number
from .._metrics.calibration import are_probabilities
from .._metrics.confusion import MAX_CLASSES
from .._render.page.content import EXAMPLES_PER_CELL, Example, Matrix, Report, Slider, cell_peaks, marks
from .._render.text import rate, shortened
from .._sweeps import ALL_CLASSES
from . import summary
from .images import image_name
from .matches import Matches
from .thumbnails import Pictures, sketch

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._metrics.curves import FrocCurve, RocCurve
    from .result import DetectionResult

_MOST_EXAMPLES = 20_000
_MOST_THUMBNAILS = 1_000
_NO_BOXES = "This needs the boxes, which were not kept (keep_boxes=False)."


def detector_report(
    result: DetectionResult,
    confidence: float | None,
    images: str | os.PathLike[str] | None,
    roc: RocCurve,
    froc: FrocCurve,
) -> Report:
    scores, sweeps, protocol = result._scores, result._sweeps(None), result.protocol
    pictures = None if images is None else Pictures(images, has_boxes=scores.digest.has_boxes)
    slider = Slider.over(
        sweeps,
        None,
        None if confidence is None else number(confidence, "confidence"),
        scope=ALL_CLASSES,
        note=f"At {summary.measure(protocol)} {sweeps.iou:g}. Over all classes, rates are means over the "
        "classes that have truth, and counts are sums. Precision leaves out a class with no kept prediction.",
    )
    matrix: Matrix | str = _NO_BOXES
    if len(scores.truths) > MAX_CLASSES:
        matrix = f"A matrix holds at most {MAX_CLASSES:,} classes."
    elif scores.digest.has_boxes:
        matrix = _matrix(result, slider, pictures)

    metrics = {_title(key): rate(value) for key, value in result.metrics().items()}
    lacking = [f"mAP{iou}" for iou in (50, 75) if protocol._position(iou / 100) is None]
    per_class, printed = result.per_class(), result.printed_point
    return Report(
        title="Detection report",
        facts=[summary.rules(protocol), summary.size(result)],
        headline={key: value for key, value in islice(metrics.items(), 3) if key not in lacking},
        figures=dict(islice(metrics.items(), 3, None)),
        remarks=[str(printed).replace("*", "").replace("\n", "")] if printed else [],
        warnings=result.warnings,
        missing_pictures=pictures.warning() if pictures else None,
        names=scores.classes.names,
        columns={
            "Truths": scores.truths,
            "Predictions": scores.predictions,
            **{
                key.upper(): per_class[key]
                for key in ("ap", "ap50", "ap75")
                if _title("m" + key) not in lacking
            },
        },
        curved=sweeps.with_truth(),
        slider=slider,
        marks={
            "ROC_curve": marks(roc.confidence, roc.fpr, roc.tpr, slider),
            "FROC_curve": marks(froc.confidence, froc.false_alarms_per_image, froc.recall, slider),
        },
        matrix=matrix,
        errors=result.errors() if scores.digest.has_boxes else _NO_BOXES,
        calibration=result.calibration() if are_probabilities(sweeps.sweeps) else None,
    )


def _title(metric: str) -> str:
    return f"m{metric[1:3].upper()}{metric[3:].replace('_', ' ', 1)}"


def _matrix(result: DetectionResult, slider: Slider, pictures: Pictures | None) -> Matrix:
    scores = result._scores
    iou = result.protocol.iou_thresholds[scores.main]
    changes, runs, codes, figures = _core.confusion_at_stops(
        scores.ranking, slider.stops.tolist(), iou, EXAMPLES_PER_CELL
    )
    changes, runs = changes.reshape(-1, 4), runs.reshape(-1, 3)
    members = Matches(
        confidence=math.nan,
        iou=iou,
        _classes=scores.classes,
        _images=result._images,
        _codes=codes.reshape(-1, 6),
        _figures=figures.reshape(-1, 11),
    )
    # Cells take turns, in which large cells and the opening view have a head start.
    first, end, place = runs.T
    later = (slider.start < first) | (slider.start >= end)
    starts, peaks = cell_peaks(changes)
    side = [len(scores.truths) + 1, 1]
    sizes = peaks[np.searchsorted(changes[starts, :2] @ side, members._cells @ side)]
    wanted = np.argsort((1 + place + 4 * later) / (1 + np.log(sizes)), kind="stable")[:_MOST_EXAMPLES]
    # Each picture is then opened once.
    pictured = wanted[:_MOST_THUMBNAILS]
    pictured[:] = pictured[np.argsort(members._image[pictured], kind="stable")]
    chosen = members._rows(wanted)
    keys = np.column_stack([chosen._cells, wanted, runs[wanted, :2]]).tolist()
    # Listed now, so that the pictures' warnings are known.
    examples = list(_examples(chosen, keys, pictures, summary.measure(result.protocol)))
    return Matrix(background=True, changes=changes, examples=examples)


def _examples(
    members: Matches, keys: list[list[int]], pictures: Pictures | None, measure: str
) -> Iterator[Example]:
    images, columns = members._images, members.columns()
    lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    for rank, (key, image, *values) in enumerate(zip(keys, members._image.tolist(), *lists, strict=True)):
        row = dict(zip(columns, values, strict=True))
        own, partner = (
            [row[side + corner] for corner in ("x1", "y1", "x2", "y2")] for side in ("", "partner_")
        )
        boxes = [own, None if row["partner_name"] is None else partner]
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
            true, predicted, order, first, end, title, _caption(row, measure), rectangles, thumbnail
        )


def _caption(row: dict[str, Any], measure: str) -> str:
    verdict, partner = row["verdict"], row["partner_name"]
    if partner is None:
        return (
            "no unmatched prediction near it"
            if verdict == "missed"
            else f"{verdict}, score {row['score']:.3g}"
        )
    partner, overlap = shortened(partner, 24), f"{measure} {row['iou']:.2f}"
    if verdict == "missed":
        return f"nearest: {partner}, score {row['partner_score']:.3g}\n{overlap}"
    other = f" with {partner}" if row["partner_label"] != row["label"] else ""
    return f"{verdict}, score {row['score']:.3g}\n{overlap}{other}"
