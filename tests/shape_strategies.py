"""Generated masks, polygons and keypoints, small enough for the reference to draw."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_pixels(rng, height, width):
    """Empty, full, speckled, or a block, whose runs may or may not reach the foot of a column."""
    kind = rng.integers(6)
    if kind < 3:
        return (rng.random((height, width)) < [0, 1, rng.random()][kind]).astype(np.uint8)
    (top, bottom), (left, right) = np.sort(rng.integers(0, [[height + 1], [width + 1]], (2, 2)))
    pixels = np.zeros((height, width), np.uint8)
    pixels[top:bottom, left:right] = 1
    return pixels


def random_polygon(rng, height, width):
    """It may cross itself, leave the image and repeat a point. Coarse steps put vertices on ties."""
    points = rng.uniform(-0.3, 1.3, (rng.integers(3, 9), 2)) * [width, height]
    step = rng.choice([1, 0.5, 0.1, 0.01, 1e-9])
    points = np.round(points / step) * step
    if rng.random() < 0.3:
        points[1] = points[0]
    return points.ravel().tolist()


def plain_runs(pixels):
    flat = np.r_[0, pixels.ravel(order="F")]
    return np.diff(np.r_[0, np.flatnonzero(np.diff(flat)), pixels.size]).tolist()
