"""One sample's log loss and Brier score, in floats of 16, 32 or 64 bits.

A sample has a set of true classes, and a probability for each class or for the second of two.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence, Set

EPSILON = {16: 2.0**-10, 32: 2.0**-23, 64: 2.0**-52}


def rounded(value: float, bits: int) -> float:
    code = {16: "e", 32: "f", 64: "d"}[bits]
    return float(struct.unpack(code, struct.pack(code, value))[0])


def log_loss(truth: Set[int], probabilities: Sequence[float], bits: int) -> float:
    row = _of_each_class(probabilities, bits)
    clipped = [min(max(row[label], EPSILON[bits]), 1 - EPSILON[bits]) for label in truth]
    return -rounded(math.fsum(rounded(math.log(probability), bits) for probability in clipped), bits)


def squared_error(truth: Set[int], probabilities: Sequence[float], bits: int) -> float:
    row = _of_each_class(probabilities, bits)
    errors = [rounded((label in truth) - probability, bits) for label, probability in enumerate(row)]
    return rounded(math.fsum(rounded(error * error, bits) for error in errors), bits)


def sums_to_one(probabilities: Sequence[float], bits: int) -> bool:
    total = rounded(math.fsum(_of_each_class(probabilities, bits)), bits)
    return abs(total - 1) <= math.sqrt(EPSILON[bits]) + 1e-8


def _of_each_class(probabilities: Sequence[float], bits: int) -> Sequence[float]:
    return (
        probabilities if len(probabilities) > 1 else [rounded(1 - probabilities[0], bits), probabilities[0]]
    )
