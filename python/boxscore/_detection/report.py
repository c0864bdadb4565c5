"""A detector's report, and the folder that holds it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import number
from .._base.errors import BoxscoreWarning
from .._base.labels import Label
from .._metrics.calibration import are_probabilities
from .._metrics.confusion import MAX_CLASSES
from .._metrics.saving import save_folder
from .._render.document import Section
from .._render.page.content import EXAMPLES_PER_CELL, Cost, Example, Group, Matrix, Report, Slider, cell_peaks
from .._render.text import rate, shortened
from .._sweeps import Sweeps, slider_stops
from . import summary
from .drawing import row_lines
from .errors import KINDS, find_errors
from .groups import caveats, group_table, note_texts
from .headings import group_name, measure, objects, rules
from .images import image_name
from .matches import Matches
from .scores import Scores
from .sketches import Figure, sketch
from .thumbnails import Pictures

# The most points of a thinned curve, besides the slider's stops. That is a few for each pixel.
_POINTS = 3_800
_MOST_EXAMPLES = 20_000
_MOST_THUMBNAILS = 1_000
_NO_BOXES = "This needs the boxes, which were not kept (keep_boxes=False)."
_SECOND_GROUP = (
    "The slider, the matrix and the examples' verdicts are those of the boxes. The {} have their own curves "
    "and columns below."
)
_STARS = "* As YOLO prints them: interpolated, at each group's own confidence."


def save(
    scores: Scores,
    warnings: Sequence[BoxscoreWarning],
    folder: str | os.PathLike[str],
    confidence: float | None,
    images: str | os.PathLike[str] | bool | None,
) -> None:
    pictures = None if images is None or images is False else Pictures(images, scores)
    level = None if confidence is None else number(confidence, "confidence")
    sweeps, stops = _drawn_sweeps(scores, level)
    curve, matrix = sweeps.confidence_curve(None), summary.confusion(scores, level)
    save_folder(
        folder,
        roc=scores.image_roc(None, stops, None if _is_drawn_whole(scores) else _POINTS),
        froc=scores.froc_of(curve),
        summary=summary.fields(scores, warnings, level, matrix),
        confusion=matrix,
        confidence_curve=curve,
        pr_curve=scores.pr_curve_of(sweeps),
        report=_report(scores, sweeps, warnings, level, pictures),
        notes=caveats(scores.protocol),
        threads=scores.threads,
    )
    if pictures:
        pictures.warn()


def _is_drawn_whole(scores: Scores) -> bool:
    """This depends on the predictions alone, so that every route writes the same files."""
    return scores.size <= scores.limits.whole


def _drawn_sweeps(scores: Scores, confidence: float | None) -> tuple[Sweeps, list[float]]:
    """The sweeps behind the curves, and the slider's stops, at which they count truly."""
    thresholds = scores.thresholds()
    best = thresholds.best_f1
    marked = best["confidence"], math.nan if confidence is None else confidence
    stops = slider_stops(best["score_range"] or (), len(scores.truths), *marked).tolist()
    return thresholds.whole if _is_drawn_whole(scores) else thresholds.thinned(stops, _POINTS), stops


def _report(
    scores: Scores,
    sweeps: Sweeps,
    warnings: Sequence[BoxscoreWarning],
    confidence: float | None,
    pictures: Pictures | None,
) -> Report:
    protocol = scores.protocol
    slider = sweeps.slider(
        None,
        confidence,
        f"At {measure(protocol)} {sweeps.iou:g}. Over all classes, rates are means over the classes that "
        "have truth, and counts are sums. Precision leaves out a class with no kept prediction.",
        scores.thresholds().best_f1["confidence"],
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
    remarks = [str(printed).replace("*", "").replace("\n ", "").replace("  ", ", ")] if printed else []
    remarks += [_SECOND_GROUP.format(objects(other.protocol)) for other in scores.others]
    costs_note, costs = _costs(scores) if scores.has_boxes else (_NO_BOXES, [])
    return Report(
        title="Detection report",
        facts=[rules(protocol), summary.size(scores)],
        headline=_headline(scores, [key for key in islice(metrics, 3) if key not in lacking]),
        figures=dict(islice(metrics.items(), 3, None)),
        remarks=[*remarks, *note_texts(scores)],
        warnings=warnings,
        names=scores.classes.names,
        columns={"Truths": scores.truths, "Predictions": scores.predictions, **aps},
        curved=sweeps.with_truth(),
        slider=slider,
        matrix=matrix,
        costs_note=costs_note,
        costs=costs,
        calibration=scores.calibration(in_order=False)._chart() if are_probabilities(sweeps.sweeps) else None,
        groups=[_group(scores, other) for other in scores.others],
        tables=list(_tables(scores, confidence)),
    )


def _headline(scores: Scores, titles: list[str]) -> dict[str, str]:
    """With a second group, each has the two figures that YOLO prints."""
    return {
        f"{group_name(group.protocol)} {_title(key)}" if scores.others else _title(key): rate(value)
        for group in scores.groups
        for key, value in islice(group.metrics().items(), 2 if scores.others else 3)
        if _title(key) in titles
    }


def _group(scores: Scores, other: Scores) -> Group:
    name, (sweeps, _) = group_name(other.protocol), _drawn_sweeps(other, None)
    curve, charts = sweeps.confidence_curve(None), {"pr": other.pr_curve_of(sweeps)._chart()}
    charts |= {metric: curve._chart(metric) for metric in ("f1", "precision", "recall")}
    # The page numbers the classes as the boxes do.
    numbers = {label: number for number, label in enumerate(scores.classes.labels)}
    return Group(
        name,
        {key: chart._replace(title=f"{name} {chart.title}") for key, chart in charts.items()},
        [numbers.get(other.classes.labels[index], -1) for index in sweeps.with_truth()],
        caveats(other.protocol),
    )


def _tables(scores: Scores, confidence: float | None) -> Iterator[Section]:
    if section := group_table(scores):
        yield Section(*section.blocks, _STARS, *note_texts(scores), title=section.title)
    if errors := summary.keypoint_errors(scores, confidence):
        yield errors._section()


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
        confidence=math.nan,
        iou=iou,
        _measure=measure(scores.protocol),
        _classes=scores.classes,
        _images=scores.images,
        _columns=columns,
    )._rows(wanted)
    keys = np.column_stack([cells[wanted], wanted, first[wanted], end[wanted]]).tolist()
    return Matrix(background=True, changes=changes, examples=_examples(scores, chosen, keys, pictures))


def _examples(
    scores: Scores, members: Matches, keys: list[list[int]], pictures: Pictures | None
) -> Iterator[Example]:
    images, columns = members._images, members.columns()
    boxes = (
        np.column_stack([columns[side + edge] for edge in ("x1", "y1", "x2", "y2")]).tolist()
        for side in ("", "partner_")
    )
    lists = (columns[key] for key in _Facts._fields)
    facts = map(_Facts, *(column.tolist() if isinstance(column, np.ndarray) else column for column in lists))
    lines, has_shapes = row_lines(scores, members._columns), scores.has_shapes
    rows = zip(keys, members._columns["image"].tolist(), facts, lines, *boxes, strict=True)

    @cache
    def title(image: int) -> str:
        name = image_name(images.shared.ids[image], images.shared.files[image]).replace("\\", "/")
        return shortened(f"image {name}" if name.isdecimal() else name, 60)

    for rank, (key, image, row, (own_lines, partner_lines), box, partner_box) in enumerate(rows):
        # A shape stands in for its box only where it is the shape that was matched.
        own, partner = Figure(box, own_lines, not (own_lines and has_shapes)), None
        if row.partner_name is not None:
            partner = Figure(partner_box, partner_lines, not (partner_lines and has_shapes))
        # The truth comes first, and only a missed row is a truth.
        figures = (own, partner) if row.verdict == "missed" else (partner, own)
        pictured = pictures.thumbnail(image, figures) if pictures and rank < _MOST_THUMBNAILS else None
        drawn, thumbnail = pictured or (sketch(figures, images.sizes[image], images.fractions[image]), None)
        true, predicted, order, first, end = key
        caption = _caption(row, members._measure)
        yield Example(true, predicted, order, first, end, title(image), caption, drawn, thumbnail)


class _Facts(NamedTuple):
    """The columns of `matches` that a caption tells of."""

    verdict: str
    label: Label
    score: float
    iou: float
    partner_label: Label | None
    partner_name: str | None
    partner_score: float


def _caption(row: _Facts, similarity: str) -> str:
    verdict, partner = row.verdict, row.partner_name
    if partner is None:
        return (
            "no unmatched prediction near it" if verdict == "missed" else f"{verdict}, score {row.score:.3g}"
        )
    partner, overlap = shortened(partner, 24), f"{similarity} {row.iou:.2f}"
    if verdict == "missed":
        return f"nearest: {partner}, score {row.partner_score:.3g}\n{overlap}"
    other = f" with {partner}" if row.partner_label != row.label else ""
    return f"{verdict}, score {row.score:.3g}\n{overlap}{other}"
