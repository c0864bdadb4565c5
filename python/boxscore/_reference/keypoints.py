"""Object keypoint similarity (OKS)."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Sequence

from .numeric import f32
from .scene import Box, Keypoints

COCO_SIGMAS = tuple(
    each / 1000 for each in (26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89)
)


def default_sigmas(shape: tuple[int, int], stated: Sequence[float], *, yolo: bool) -> tuple[float, ...]:
    """`shape` is how many points a truth has, and how many numbers each has."""
    if stated:
        return tuple(stated)
    return (1 / shape[0],) * shape[0] if yolo and shape != (17, 3) else COCO_SIGMAS


def with_visibility(pairs: Sequence[Sequence[float]], *, yolo: bool) -> Keypoints:
    """True points that came as an x and a y alone."""
    return [(x, y, 0 if yolo and min(x, y) < 0 else 1) for x, y in pairs]


def oks(truth: Keypoints, prediction: Keypoints, box: Box, area: float, sigmas: Sequence[float]) -> float:
    """`box` (left, top, width, height) and `area` are the truth's."""
    if not any(visibility > 0 for _, _, visibility in truth):
        # Any place in the box, tripled about its centre, is then right.
        left, top, width, height = box
        truth = [
            (min(max(x, left - width), left + 2 * width), min(max(y, top - height), top + 2 * height), 1)
            for x, y, _ in prediction
        ]
    found = terms(truth, prediction, area, sigmas)
    return math.fsum(found.values()) / len(found)


def terms(truth: Keypoints, prediction: Keypoints, area: float, sigmas: Sequence[float]) -> dict[int, float]:
    """Each labelled point's part of the OKS, by its position."""
    scale = 8 * (area + sys.float_info.epsilon)
    return {
        point: math.exp(-(math.dist((x, y), prediction[point][:2]) ** 2) / (sigmas[point] ** 2 * scale))
        for point, (x, y, visibility) in enumerate(truth)
        if visibility > 0
    }


def yolo_area(corners: Box) -> float:
    left, top, right, bottom = map(f32, corners)
    return f32(f32(f32(right - left) * f32(bottom - top)) * f32(0.53))


def yolo_terms(
    truth: Keypoints, prediction: Keypoints, area: float, sigmas: Sequence[float]
) -> dict[int, float]:
    """The same in single precision."""

    def term(point: int) -> float:
        dx, dy = (f32(f32(truth[point][axis]) - f32(prediction[point][axis])) for axis in (0, 1))
        spread = f32(f32((2 * f32(sigmas[point])) ** 2) * f32(f32(area) + f32(1e-7))) * 2
        return f32(math.exp(-f32(f32(f32(dx * dx) + f32(dy * dy)) / spread)))

    return {point: term(point) for point, (_, _, visibility) in enumerate(truth) if visibility > 0}


def yolo_oks(found: Collection[float]) -> float:
    """Takes the terms. A truth with no labelled point has none, and is like nothing."""
    return f32(f32(math.fsum(found)) / f32(len(found) + f32(1e-7)))


def extent(points: Keypoints) -> Box:
    """Left, top, width and height of a prediction's points."""
    xs, ys, _ = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
