"""Rotated boxes: the exact IoU of quadrilaterals, in rational numbers, and ProbIoU."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations

from .scene import Box, Corners

Point = tuple[Fraction, Fraction]
# The centre's x and y, the width, the height, and radians clockwise on the screen.
Rectangle = tuple[float, float, float, float, float]

EPSILON = 1e-7


def corners_of(rectangle: Rectangle) -> Corners:
    x, y, width, height, angle = rectangle
    cos, sin = math.cos(angle), math.sin(angle)
    halves = [(a * width / 2, b * height / 2) for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
    return [(x + along * cos - across * sin, y + along * sin + across * cos) for along, across in halves]


def bounds(corners: Corners) -> Box:
    """Left, top, width and height."""
    xs, ys = zip(*corners, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def area(corners: Corners) -> float:
    return float(abs(_signed_area(_outline(corners))))


def exact_iou(truth: Corners, prediction: Corners, *, crowd: bool = False) -> float:
    """A shape with no area scores 0. Against a crowd, the union is the prediction alone."""
    return _exact_iou(tuple((x, y) for x, y in truth), tuple((x, y) for x, y in prediction), crowd)


# Rational numbers are slow, and each threshold and area range asks for the same pairs again.
@lru_cache(maxsize=1 << 12)
def _exact_iou(truth: Corners, prediction: Corners, crowd: bool) -> float:
    if _is_flat(truth) or _is_flat(prediction):
        return 0.0
    true, predicted = _outline(truth), _outline(prediction)
    # A quadrilateral is the sum of two triangles, one of which may count against it.
    a, b, c, d = predicted
    overlap = abs(_shared_area(true, [a, b, c]) + _shared_area(true, [a, c, d]))
    union = abs(_signed_area(predicted)) + (0 if crowd else abs(_signed_area(true)) - overlap)
    return float(overlap / union)


def probiou(truth: Corners, prediction: Corners) -> float:
    """One less the Hellinger distance between the Gaussians of the smallest rectangles around the corners."""

    def moments(rectangle: Rectangle) -> tuple[float, float, float]:
        _, _, width, height, angle = rectangle
        p, q, cos, sin = width**2 / 12, height**2 / 12, math.cos(angle), math.sin(angle)
        return p * cos**2 + q * sin**2, p * sin**2 + q * cos**2, (p - q) * cos * sin

    one, two = smallest_rectangle(truth), smallest_rectangle(prediction)
    a, b, c = (first + second for first, second in zip(moments(one), moments(two), strict=True))
    dx, dy, determinant = one[0] - two[0], one[1] - two[1], max(a * b - c * c, 0.0)
    spreads = math.prod(width * height / 12 for _, _, width, height, _ in (one, two))
    moved = (a * dy**2 + b * dx**2 - 2 * c * dx * dy) / (4 * (determinant + EPSILON))
    reshaped = math.log(determinant / (4 * spreads + EPSILON) + EPSILON) / 2
    distance = min(max(moved + reshaped, EPSILON), 100)
    return max(1 - math.sqrt(1 - math.exp(-distance) + EPSILON), 0.0)


def smallest_rectangle(corners: Corners) -> Rectangle:
    """It has a side along the line through two corners. Of equal areas, the leftmost pair decides."""

    def along(start: tuple[float, float], end: tuple[float, float]) -> Rectangle:
        angle = math.atan2(end[1] - start[1], end[0] - start[0])
        cos, sin = math.cos(angle), math.sin(angle)
        left, top, width, height = bounds([(x * cos + y * sin, y * cos - x * sin) for x, y in corners])
        x, y = left + width / 2, top + height / 2
        return x * cos - y * sin, x * sin + y * cos, width, height, angle

    found = [along(a, b) for a, b in combinations(sorted(corners), 2) if a != b] or [along(*corners[:2])]
    least = min(each[2] * each[3] for each in found)
    return next(each for each in found if each[2] * each[3] <= least * (1 + 1e-9))


def _outline(corners: Corners) -> list[Point]:
    """The corners as given or, if two edges cross, in the order that goes around them."""
    a, b, c, d = ((Fraction(x), Fraction(y)) for x, y in corners)

    def cross(p: Point, q: Point, r: Point, s: Point) -> bool:
        return _side(p, q, r) * _side(p, q, s) < 0 and _side(r, s, p) * _side(r, s, q) < 0

    return [a, c, b, d] if cross(a, b, c, d) else [a, b, d, c] if cross(b, c, d, a) else [a, b, c, d]


def _is_flat(corners: Corners) -> bool:
    """Whether rounding the coordinates of points on a line could give them this much area."""
    _, _, width, height = bounds(corners)
    x, y = (max(map(abs, values)) for values in zip(*corners, strict=True))
    noise: float = 4 * sys.float_info.epsilon * (x * height + y * width)
    return area(corners) <= noise


def _shared_area(outline: list[Point], triangle: list[Point]) -> Fraction:
    """Cuts away what lies outside each edge of the triangle. The area has the sign of its winding."""
    size = _signed_area(triangle)
    for start, end in _edges(triangle):
        kept = []
        for p, q in _edges(outline):
            here, there = _side(start, end, p) * size, _side(start, end, q) * size
            if here >= 0:
                kept.append(p)
            if here * there < 0:
                share = here / (here - there)
                kept.append((p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])))
        outline = kept
    return abs(_signed_area(outline)) * ((size > 0) - (size < 0))


def _edges(points: Sequence[Point]) -> list[tuple[Point, Point]]:
    return [(points[i - 1], point) for i, point in enumerate(points)]


def _side(start: Point, end: Point, point: Point) -> Fraction:
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _signed_area(points: Sequence[Point]) -> Fraction:
    return sum((p[0] * q[1] - q[0] * p[1] for p, q in _edges(points)), Fraction()) / 2
