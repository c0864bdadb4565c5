"""The numbers that the page's script reads, cut to fit a file that can be mailed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..._base.arguments import jsonable
from ..text import confidence_text, shortened
from .content import EXAMPLES_PER_CELL, Matrix, Report, cell_peaks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..chart import Chart, Floats, Series

# The bytes that the data may take, thumbnails aside. The rest of 5 MB is for the page itself.
_ROOM = 4_700_000
_CHARTS = {"PR_curve": "Precision against recall", "ROC_curve": "", "FROC_curve": "FROC"}
_GROUP_CHARTS = {"pr": "precision-recall", "precision": "precision", "recall": "recall", "f1": "F1"}
_COUNTS = ("Truths", "Predictions", "TP", "FP", "FN")
_NOTES = {"PR_curve": ["The dot is the slider's precision and recall"]}
_MAIN_POINTS, _CLASS_POINTS = 400, 24_000
_MOST_LISTED = 5_000
# Items are measured this many at a time, since encoding each alone takes several times as long.
_MEASURED_AT_ONCE = 128

_Item = TypeVar("_Item")


def page_data(report: Report, charts: Mapping[str, Chart], marks: Mapping[str, Sequence[Floats]]) -> str:
    """JSON that is safe inside a script element."""
    # A matrix refers to classes by position, so it needs them all.
    most = None if isinstance(report.matrix, Matrix) else _MOST_LISTED
    listed = np.sort(np.argsort(-report.columns["Truths"], kind="stable")[:most])
    data: dict[str, Any] = {
        "classes": len(report.names),
        "names": [shortened(report.names[index], 80) for index in listed],
        "counts": _COUNTS,
        "columns": {
            title: (_numbers if title in _COUNTS else jsonable)(values[listed])
            for title, values in report.columns.items()
        },
        "slider": None,
        "matrix": None,
        "charts": [],
    }
    if slider := report.slider:
        data["slider"] = {
            "stops": jsonable(slider.stops),
            "texts": list(map(confidence_text, slider.stops.tolist())),
            **jsonable({"start": slider.start, "best": slider.best, "points": slider.points}),
            "scope": shortened(slider.scope, 80),
            "tp": _numbers(slider.tp[listed]),
            "fp": _numbers(slider.fp[listed]),
        }
        data["charts"] = [
            _chart(stem, charts[stem], marks.get(stem), report.curved, listed)
            for stem in _CHARTS
            if stem in charts
        ]
        data["charts"] += [
            _chart(f"{group.name}-{key}", chart, None, group.curved, listed)
            | {"title": f"{group.name} {_GROUP_CHARTS[key]}", "beside": True}
            for group in report.groups
            for key, chart in group.charts.items()
        ]
    if (chart := report.calibration) and chart.bars is not None and chart.bars.any():
        data["charts"].append(_reliability(chart, chart.bars))
    if isinstance(report.matrix, Matrix):
        data["matrix"] = _matrix(report.matrix, _ROOM - _size(data))
    return _json(data)


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _size(value: object) -> int:
    return len(_json(value).encode()) + 1


def _numbers(values: NDArray[Any]) -> Any:
    """Shortens counts for JSON. Whole ones lose their ".0"; weighted ones keep nine digits, and show six."""
    if values.size and np.abs(values).max() < 2**53 and (values == np.round(values)).all():
        return values.astype(np.int64).tolist()
    return np.array([float(f"{value:.9g}") for value in values.flat]).reshape(values.shape).tolist()


def _matrix(matrix: Matrix, room: int) -> dict[str, Any]:
    """Counts may take most of the room, and examples the rest. `omitted` is the largest count left out."""
    spare = room // 4
    cells, left, room = _fitting(_cells(matrix.changes), lambda cell: [cell[0], cell[2]], room - spare)
    keyed = ((f"{example.true},{example.predicted}", example) for example in matrix.examples)
    shown, *_ = _fitting(keyed, lambda item: [item[0], item[1][3:-1], 0], room + spare)
    examples: dict[str, list[Any]] = {}
    for key, example in shown:
        examples.setdefault(key, []).append((example.order, [*example[3:-1], example.thumbnail or 0]))
    return {
        "background": matrix.background,
        "fixed": matrix.fixed,
        "cells": {key: changes for key, _, changes in cells},
        "omitted": left[1] if left else 0.0,
        "perCell": EXAMPLES_PER_CELL,
        "examples": {key: [example for _, example in sorted(members)] for key, members in examples.items()},
    }


def _fitting(
    items: Iterable[_Item], stored: Callable[[_Item], object], room: int
) -> tuple[list[_Item], _Item | None, int]:
    """The first items, as many as fit when `stored`; the next, if there is one; and the room after that."""
    fitted, rest = list[_Item](), iter(items)
    while some := list(islice(rest, _MEASURED_AT_ONCE)):
        if (size := _size(list(map(stored, some))) - len("[]")) <= room:
            fitted += some
            room -= size
            continue
        for item in some:
            if (room := room - _size(stored(item))) < 0:
                return fitted, item, room
            fitted.append(item)
    return fitted, None, room


def _cells(changes: NDArray[Any]) -> Iterator[tuple[str, float, list[float]]]:
    """Each cell's key, largest count, and stops and counts in turn; the largest first."""
    starts, peaks = cell_peaks(changes)
    cells = np.column_stack([changes[starts, :2], starts, np.append(starts, len(changes))[1:]]).astype(
        np.int64
    )
    flat, order = _numbers(changes[:, 2:].ravel()), np.argsort(-peaks, kind="stable")
    for (true, predicted, start, end), peak in zip(cells[order].tolist(), peaks[order].tolist(), strict=True):
        yield f"{true},{predicted}", peak, flat[2 * start : 2 * end]


def _chart(
    stem: str, chart: Chart, marks: Sequence[Floats] | None, curved: Sequence[int], listed: NDArray[np.intp]
) -> dict[str, Any]:
    """Coordinates are thousandths of the frame."""

    def across(x: Any) -> Any:
        if chart.log_from is None:
            return (x - start) / (end - start)
        return np.log1p(x / chart.log_from) / np.log1p(end / chart.log_from)

    def line(series: Series, points: int) -> dict[str, Any]:
        return {"caption": series.caption, "points": _points(across(series.x), series.y, points)}

    start, end = chart.x_range
    ticks: Sequence[float] = np.linspace(start, end, 6).tolist()
    if chart.log_from is not None:
        ticks = [0, *(tick for power in range(7) if (tick := chart.log_from * 10**power) <= end)]
        # A tick this close to the 0 would overlap its label.
        ticks = [tick for tick in ticks if not 0 < across(tick) < 0.11]
    # The longest line of a protocol that samples recall has 202 corners.
    each = min(202, max(8, _CLASS_POINTS // max(len(chart.classes), 1)))
    classes = dict(zip(curved, chart.classes, strict=True))
    x, y = marks or (np.empty(0),) * 2
    return {
        "id": stem,
        "title": _CHARTS.get(stem) or chart.title.replace(" Curve", ""),
        "note": ". ".join([", ".join(chart.facts), *chart.notes, *_NOTES.get(stem, [])]).strip(". "),
        "axes": [chart.x_label, chart.y_label],
        "ticks": [[round(1000 * across(tick)), f"{float(f'{tick:.3g}'):g}"] for tick in ticks],
        "diagonal": chart.diagonal,
        "ifEmpty": chart.if_empty.split("\n"),
        "name": shortened(chart.main.name, 80),
        "main": line(chart.main, _MAIN_POINTS),
        "classes": [line(classes[index], each) if index in classes else None for index in listed],
        "marks": jsonable(np.round(1000 * np.column_stack([across(x), y]))),
    }


def _reliability(chart: Chart, bars: Floats) -> dict[str, Any]:
    return {
        "id": "reliability",
        "title": "Calibration",
        "note": "Below the diagonal, scores are too confident. Bars show how the scores are spread",
        "axes": [chart.x_label, chart.y_label],
        "diagonal": True,
        "name": shortened(chart.main.name, 80),
        "main": {"caption": chart.main.caption, "points": _points(chart.main.x, chart.main.y, 99)},
        "bars": np.round(1000 * bars / bars.sum()).tolist(),
    }


def _points(x: Floats, y: Floats, most: int) -> Any:
    """x and y in turn, of at most that many points, evenly spaced along the line."""
    points = np.column_stack([x, y])
    points = np.round(1000 * points[np.isfinite(points).all(axis=1)]).astype(np.int64)
    if len(points) > most:
        # Points within a level run go first, since the line is the same without them.
        within = ((points[:-2] == points[1:-1]) & (points[1:-1] == points[2:]))[:, 1]
        points = points[np.r_[True, ~within, True]]
    if len(points) > most:
        along = np.abs(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1).cumsum()
        points = points[np.unique(along.searchsorted(np.linspace(0, along[-1], most)))]
    return points.ravel().tolist()
