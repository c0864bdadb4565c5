"""A mask on a model's padded input, brought back to its image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from .scene import Mask


def restored(rows: Sequence[Sequence[float]], height: int, width: int) -> Mask:
    """The image was scaled to fit the input, and centred. Its part is resized, and cut above a half."""
    gain = min(len(rows) / height, len(rows[0]) / width)
    down, across = _weights(len(rows), height, gain), _weights(len(rows[0]), width, gain)
    return frozenset(
        (x, y)
        for y in range(height)
        for x in range(width)
        if sum(a * b for row, a in down[y] for column, b in across[x] if rows[row][column]) > Fraction(1, 2)
    )


def _weights(padded: int, length: int, gain: float) -> list[list[tuple[int, Fraction]]]:
    """For each of the image's pixels along an axis, the input's pixels that it draws on, and how much."""
    filled = max(round(length * gain), 1)
    padding, weights = (padded - filled) // 2, []
    for pixel in range(length):
        centre = (pixel + Fraction(1, 2)) * filled / length - Fraction(1, 2)
        near = {at: 1 - abs(centre - at) for at in (math.floor(centre), math.floor(centre) + 1)}
        weights.append([(padding + min(max(at, 0), filled - 1), share) for at, share in near.items()])
    return weights
