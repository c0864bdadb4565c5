"""One small scene, with a score worked out by hand."""

import pytest

NAMES = ["cat", "traffic light"]
# c3 is a background image, and d4 has no prediction.
SIZES = {"a1": (200, 100), "b2": (100, 200), "c3": (160, 160), "d4": (400, 400)}
IDS = {image: number for number, image in enumerate(SIZES, 1)}
# Image, class, x, y, w, h and, for predictions, score.
TRUTHS = [
    ("a1", 0, 10, 10, 40, 40),
    ("a1", 1, 100, 20, 20, 60),
    ("b2", 0, 20, 100, 60, 80),
    ("d4", 1, 100, 100, 200, 200),
]
PREDICTIONS = [
    ("a1", 0, 10, 10, 40, 40, 0.9),
    ("a1", 1, 100, 20, 20, 60, 0.6),
    ("b2", 0, 20, 100, 60, 58, 0.7),
    ("c3", 0, 40, 40, 20.5, 20, 0.8),
]
# Each class has precision 1 at 51 of the 101 recalls. The second cat, at IoU 0.725, adds precision 2/3 at
# the other 50, for half of the thresholds and half of the classes.
MAP = pytest.approx((51 + 50 * 2 / 3 / 4) / 101, abs=1e-12)
