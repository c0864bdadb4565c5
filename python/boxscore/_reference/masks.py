"""Masks as sets of pixels, from COCO's polygons and run-length encodings, and from YOLO's outlines."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .scene import Box, Mask, Pixel


def from_pixels(rows: Sequence[Sequence[float]]) -> Mask | None:
    """1 and 255 are inside and 0 is outside. With any other value, there is no mask."""
    values = {(x, y): value for y, row in enumerate(rows) for x, value in enumerate(row)}
    if not all(value in (0, 1, 255) for value in values.values()):
        return None
    return frozenset(pixel for pixel, value in values.items() if value)


def from_runs(runs: Sequence[int], height: int) -> Mask:
    """Runs go down each column in turn, and alternate between background and mask."""
    values = [index % 2 for index, run in enumerate(runs) for _ in range(run)]
    return frozenset(divmod(place, height) for place, value in enumerate(values) if value)


def runs_of_text(text: str) -> list[int]:
    """Each character is a digit in base 32, lowest first; a number's last digit is signed."""
    runs: list[int] = []
    number, weight = 0, 1
    for character in text:
        more, digit = divmod(ord(character) - ord("0"), 32)
        if more:
            number, weight = number + digit * weight, weight * 32
        else:
            number += (digit if digit < 16 else digit - 32) * weight
            # From the fourth on, a number is the change since the last run of the same kind.
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number, weight = 0, 1
    return runs


def from_polygons(polygons: Sequence[Sequence[float]], height: int, width: int) -> Mask:
    """Each polygon is x, y, x, y and so on. The mask is their union."""
    return frozenset(pixel for polygon in polygons for pixel in _inside(polygon, height, width))


def restored(outline: Sequence[float], height: int, width: int) -> Mask:
    """The mask whose boundary pixels YOLO saved: every whole point on the rounded outline, or inside it."""
    whole = [round(value) for value in outline]
    vertices = list(zip(whole[::2], whole[1::2], strict=True))
    edges = [sorted(edge) for edge in pairwise(vertices + vertices[:1])]

    def is_set(x: int, y: int) -> bool:
        above = 0
        for (x0, y0), (x1, y1) in edges:
            side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
            if side == 0 and (x0, y0) <= (x, y) <= (x1, y1):
                return True
            above += x0 <= x < x1 and side > 0
        return above % 2 == 1

    return frozenset((x, y) for x in range(width) for y in range(height) if is_set(x, y))


def exclusive(masks: Sequence[Mask]) -> list[Mask]:
    """Paints the largest first, and equal ones in order. Each keeps what is not painted over."""
    order = sorted(range(len(masks)), key=lambda index: -len(masks[index]))
    owners = {pixel: index for index in order for pixel in masks[index]}
    return [frozenset(pixel for pixel in mask if owners[pixel] == index) for index, mask in enumerate(masks)]


def mask_box(mask: Mask) -> Box:
    """Left, top, width and height."""
    if not mask:
        return 0, 0, 0, 0
    columns, rows = zip(*mask, strict=True)
    return min(columns), min(rows), max(columns) - min(columns) + 1, max(rows) - min(rows) + 1


def mask_iou(truth: Mask, prediction: Mask, *, crowd: bool = False) -> float:
    overlap = len(truth & prediction)
    return overlap / len(prediction if crowd else truth | prediction) if overlap else 0.0


def _inside(polygon: Sequence[float], height: int, width: int) -> Iterator[Pixel]:
    """The outline is traced on a grid five times finer. A pixel is inside if the outline crosses its
    column an odd number of times above its middle.
    """
    fine = [int(5 * value + 0.5) for value in polygon]
    vertices = list(zip(fine[::2], fine[1::2], strict=True))
    crossings: dict[int, list[int]] = {}
    for start, end in pairwise(vertices + vertices[:1]):
        for a, b in pairwise(_line(start, end)):
            column, offset = divmod(min(a[0], b[0]), 5)
            if a[0] != b[0] and offset == 2:
                crossings.setdefault(column, []).append(math.ceil((min(a[1], b[1]) - 2) / 5))
    for column in range(width):
        for row in range(height):
            if sum(crossing <= row for crossing in crossings.get(column, ())) % 2:
                yield column, row


def _line(start: Pixel, end: Pixel) -> list[Pixel]:
    """One point for each step along the longer axis, from its lower end."""
    if abs(end[1] - start[1]) > abs(end[0] - start[0]):
        return [(x, y) for y, x in _line(start[::-1], end[::-1])]
    (x0, y0), (x1, y1) = sorted((start, end))
    slope = (y1 - y0) / (x1 - x0) if x1 > x0 else 0.0
    return [(x0 + step, int(y0 + slope * step + 0.5)) for step in range(x1 - x0 + 1)]
