"""The shapes behind the rows of `matches`, as lines to draw."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .scores import Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The x and y of each point. One point is a dot, two are a stroke, and more are a closed loop.
Line: TypeAlias = list[list[float]]


def row_outlines(scores: Scores, rows: _core.MatchColumns) -> Iterator[tuple[list[Line], list[Line]]]:
    """The lines of each row's object and of its partner: its shape, or else that of the second group."""
    shaped = next((each for each in (scores, *scores.others) if each.has_shapes), scores)
    images = rows["image"].astype(np.int64)
    if shaped is not scores:
        numbers = {image_id: number for number, image_id in enumerate(shaped.images.ids)}
        images = np.array([numbers.get(image_id, -1) for image_id in scores.images.ids], np.int64)[images]
    found = _outlines(shaped, images, rows)
    points, lengths = found["points"], iter(found["point_counts"].tolist())
    start = 0

    def lines(count: int) -> Iterator[Line]:
        nonlocal start
        for length in islice(lengths, count):
            start += length
            yield points[start - length : start].tolist()

    for own, partner in found["line_counts"].reshape(-1, 2).tolist():
        yield list(lines(own)), list(lines(partner))


def row_corners(scores: Scores, rows: _core.MatchColumns) -> NDArray[np.float64]:
    """`[row, 2, 8]`: the four corners of each row's rotated box, and of its partner's or else NaN."""
    found = _outlines(scores, rows["image"].astype(np.int64), rows)
    corners = np.full((len(found["line_counts"]), 8), np.nan)
    corners[found["line_counts"] > 0] = found["points"].reshape(-1, 8)
    return corners.reshape(-1, 2, 8)


def _outlines(scores: Scores, images: NDArray[np.int64], rows: _core.MatchColumns) -> _core.Outlines:
    """Each row's object and its partner, in turn."""

    def in_turn(own: NDArray[Any], partner: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([own, partner]).ravel()

    # An image numbered -1 is not looked into, which spares boxes the search.
    images = images if scores.has_shapes else np.full_like(images, -1)
    return _core.outlines(
        scores.summary,
        np.repeat(images, 2),
        in_turn(rows["position"], rows["partner_position"]),
        in_turn(rows["score"], rows["partner_score"]),
    )
