"""The shapes behind the rows of `matches`, as lines to draw."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .scores import Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The x and y of each point. One point is a dot, two are a stroke, and more are a closed loop.
Line: TypeAlias = list[list[float]]

# A page stops asking once it is full, so the later rows are never traced.
_ROWS_AT_ONCE = 2_000


def row_lines(scores: Scores, rows: _core.MatchColumns) -> Iterator[tuple[list[Line], list[Line]]]:
    """The lines of each row's object and of its partner: its shape, or else that of the second group."""
    shaped = next((each for each in scores.groups if each.has_shapes), None)
    if shaped is None:
        yield from repeat(([], []), len(rows["image"]))
        return
    numbers = {image_id: number for number, image_id in enumerate(shaped.images.ids)}
    images = np.array([numbers.get(image_id, -1) for image_id in scores.images.ids], np.int64)[rows["image"]]
    for start in range(0, len(images), _ROWS_AT_ONCE):
        found = _lines(shaped, images, rows, slice(start, start + _ROWS_AT_ONCE))
        points = iter(found["points"].tolist())
        lines = (list(islice(points, count)) for count in found["point_counts"].tolist())
        for own, partner in found["line_counts"].reshape(-1, 2).tolist():
            yield list(islice(lines, own)), list(islice(lines, partner))


def row_corners(scores: Scores, rows: _core.MatchColumns) -> NDArray[np.float64]:
    """`[row, 2, 8]`: the four corners of each row's rotated box, and of its partner's or else NaN."""
    found = _lines(scores, rows["image"].astype(np.int64), rows, slice(None))
    corners = np.full((len(found["line_counts"]), 8), np.nan)
    corners[found["line_counts"] > 0] = found["points"].reshape(-1, 8)
    return corners.reshape(-1, 2, 8)


def _lines(
    scores: Scores, images: NDArray[np.int64], rows: _core.MatchColumns, part: slice
) -> _core.ShapeLines:
    """The object and the partner, in turn, of some of the rows. `images` numbers theirs as `scores` does."""

    def in_turn(own: NDArray[Any], partner: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([own[part], partner[part]]).ravel()

    return _core.shape_lines(
        scores.summary,
        in_turn(images, images),
        in_turn(rows["position"], rows["partner_position"]),
        in_turn(rows["score"], rows["partner_score"]),
    )
