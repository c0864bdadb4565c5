"""Arithmetic that Python lacks: single precision, and NaN for what is undefined."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable


def f32(value: float) -> float:
    """The nearest single-precision number.

    A double has more than twice the digits, so rounding the sum, product or quotient of two such
    numbers gives exactly what single-precision hardware gives.
    """
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def mean(values: Iterable[float]) -> float:
    """The mean of the values that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return ratio(math.fsum(defined), len(defined))
