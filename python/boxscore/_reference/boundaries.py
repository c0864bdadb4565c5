"""Boundary IoU, as faster-coco-eval computes it."""

from __future__ import annotations

import math
from itertools import product

from .masks import mask_iou
from .scene import Mask


def boundary(mask: Mask, height: int, width: int, ratio: float) -> Mask:
    """The pixels that are not the centre of a full square. `ratio` of the diagonal is half its side."""
    depth = max(1, math.floor(ratio * math.sqrt(height**2 + width**2) - 1e-10 + 0.5))
    places = {x * height + y for x, y in mask}
    square = [dx * height + dy for dx, dy in product(range(-depth, depth + 1), repeat=2)]
    inner: set[int] = set()
    for place in sorted(places):
        above, below = place % height, height - 1 - place % height
        if height > 2 * depth:
            fits = min(above, below) >= depth
        else:
            # No square fits the image. The tool's then runs on into the next column, and it fails to notice
            # where it overhangs both edges, and in the pixels that follow.
            fits = max(above, below) <= depth or place - 1 in inner
        if fits and all(place + step in places for step in square):
            inner.add(place)
    return frozenset(divmod(place, height) for place in places - inner)


def boundary_iou(
    truth: Mask, prediction: Mask, height: int, width: int, ratio: float, *, crowd: bool
) -> float:
    whole = mask_iou(truth, prediction, crowd=crowd)
    if crowd:
        return whole
    return min(whole, mask_iou(*(boundary(mask, height, width, ratio) for mask in (truth, prediction))))
