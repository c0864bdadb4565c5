"""Places an example's boxes and shapes on a small canvas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .._render.page.content import Sketch
from .drawing import Line

Size: TypeAlias = tuple[float, float]
# Left, top, right and bottom.
Region: TypeAlias = tuple[float, float, float, float]

CANVAS = (280, 210)


class Figure(NamedTuple):
    """A truth or a prediction. With `boxed` False, its lines are drawn in place of its box."""

    box: Sequence[float]
    lines: Sequence[Line] = ()
    boxed: bool = True


# The truth and the prediction, of which one may be absent.
Figures: TypeAlias = Sequence[Figure | None]


def sketch(figures: Figures, size: Size | None, fractions: bool) -> Sketch:
    """With no picture, the whole image's frame shows where to look. Shapes need a closer view to be seen."""
    scale = CANVAS if fractions else (1, 1)
    size = CANVAS if fractions else size
    if not size or min(size) <= 0:
        return placed(figures, scale, _around(figures, scale, 0))
    if _has_lines(figures):
        return placed(figures, scale, close_up(figures, scale, size))
    return placed(figures, scale, (0, 0, size[0], size[1]))


def close_up(figures: Figures, scale: Size, size: Size) -> Region:
    """The region around the scaled figures, moved and if need be cut so that it lies in the image."""
    region = _around(figures, scale, max(size) / 5)
    width, height = (min(size[axis], region[axis + 2] - region[axis]) for axis in (0, 1))
    left = max(0, min((region[0] + region[2] - width) / 2, size[0] - width))
    top = max(0, min((region[1] + region[3] - height) / 2, size[1] - height))
    return left, top, min(left + width, size[0]), min(top + height, size[1])


def placed(figures: Figures, scale: Size, region: Region) -> Sketch:
    """Fits the region to the canvas. `scale` takes the figures' coordinates to the region's."""
    left, top, right, bottom = region
    zoom = min(CANVAS[0] / ((right - left) or 1), CANVAS[1] / ((bottom - top) or 1))
    middle_x, middle_y = (left + right) / 2, (top + bottom) / 2

    def place(x: float, y: float) -> tuple[int, int]:
        x, y = (x - middle_x) * zoom, (y - middle_y) * zoom
        # An object may lie anywhere, so this is bounded. In this order, min and max also replace NaN.
        if not (-999 < x < 999 and -999 < y < 999):
            x, y = max(-999, min(999, x)), max(-999, min(999, y))
        return round(x) + CANVAS[0] // 2, round(y) + CANVAS[1] // 2

    def rectangle(box: Sequence[float]) -> list[int]:
        (x1, y1), (x2, y2) = place(box[0], box[1]), place(box[2], box[3])
        return [x1, y1, x2 - x1, y2 - y1]

    def path(line: Line) -> str:
        points = " ".join(["{} {}".format(*place(x * scale[0], y * scale[1])) for x, y in line])
        return f"M{points}" if len(line) == 2 else f"M{points}z"

    def paths(lines: Sequence[Line]) -> list[str]:
        strokes = "".join(path(line) for line in lines if len(line) > 1)
        return [strokes, "".join(path(line) for line in lines if len(line) == 1)]

    drawn: Sketch = [rectangle(region)]
    drawn += [rectangle(_box(figure, scale)) if figure and figure.boxed else None for figure in figures]
    if _has_lines(figures):
        drawn += [paths(figure.lines) if figure else None for figure in figures]
    return drawn


def _has_lines(figures: Figures) -> bool:
    truth, prediction = figures
    return bool((truth and truth.lines) or (prediction and prediction.lines))


def _box(figure: Figure, scale: Size) -> list[float]:
    (x1, y1, x2, y2), (across, down) = figure.box, scale
    return [x1 * across, y1 * down, x2 * across, y2 * down]


def _around(figures: Figures, scale: Size, least_width: float) -> Region:
    """A region of the canvas's shape, about twice as large as the boxes, and closer around shapes."""
    left, top, right, bottom = zip(*(_box(figure, scale) for figure in figures if figure), strict=True)
    x, y, shape = (min(left) + max(right)) / 2, (min(top) + max(bottom)) / 2, CANVAS[0] / CANVAS[1]
    margin = 1.3 if _has_lines(figures) else 1.8
    half = max(max(max(right) - x, (max(bottom) - y) * shape) * margin, least_width / 2) or 1
    return x - half, y - half / shape, x + half, y + half / shape
