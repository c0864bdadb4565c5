"""Object keypoint similarity (OKS)."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

from .scene import Box, Keypoints


def oks(truth: Keypoints, prediction: Keypoints, box: Box, area: float, sigmas: Sequence[float]) -> float:
    """`box` (left, top, width, height) and `area` are the truth's."""
    if any(visibility > 0 for _, _, visibility in truth):
        targets = [(x, y) if visibility > 0 else None for x, y, visibility in truth]
    else:
        # Any place in the box, tripled about its centre, is then right.
        left, top, width, height = box
        targets = [
            (min(max(x, left - width), left + 2 * width), min(max(y, top - height), top + 2 * height))
            for x, y, _ in prediction
        ]
    terms = [
        math.exp(-(math.dist(target, (x, y)) ** 2) / (8 * sigma**2 * (area + sys.float_info.epsilon)))
        for target, (x, y, _), sigma in zip(targets, prediction, sigmas, strict=True)
        if target is not None
    ]
    return math.fsum(terms) / len(terms)


def extent(points: Keypoints) -> Box:
    """Left, top, width and height of a prediction's points."""
    xs, ys, _ = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
