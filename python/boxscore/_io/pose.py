"""What a data.yaml says of its keypoints."""

from __future__ import annotations

import math
from typing import Any

from .._base.errors import InputError
from .files import is_count, is_given
from .folders import Found


def _shape(data: dict[str, Any], path: str) -> tuple[int, int] | None:
    if not is_given(given := data.get("kpt_shape")):
        return None
    if not isinstance(given, list) or len(given) != 2 or not is_count(given[0]) or given[1] not in ("2", "3"):
        raise InputError(
            f"{path}: kpt_shape is not a count of keypoints and 2 or 3; write it as in [17, 3]",
            "format",
            path,
        )
    return int(given[0]), int(given[1])


def describe(found: Found, data: dict[str, Any], path: str) -> None:
    """Names and a skeleton change no score, so those that do not fit are left out with a warning."""
    if (stated := _shape(data, path)) is None:
        return
    points = stated[0]
    found.keypoints = {"keypoint_shape": stated, "keypoint_sigmas": _sigmas(data, points, path)}
    for key, field, read, wanted in (
        ("kpt_names", "keypoint_names", _names, f"{points} names"),
        ("skeleton", "skeleton", _skeleton, f"pairs of points, from 1 to {points}"),
    ):
        if not is_given(given := data.get(key)) or not given:
            continue
        # Either may be given for each class.
        lists = list(given.values()) if isinstance(given, dict) else [given]
        values = [read(one, points) if isinstance(one, list) else None for one in lists]
        if None in values:
            message = f"entry of {path} is left out, since {key} is not a list of {wanted}"
            found.warn("keypoint-layout", 1, message)
        elif all(value == values[0] for value in values):
            found.keypoints[field] = values[0]


def _sigmas(data: dict[str, Any], points: int, path: str) -> list[float]:
    if not is_given(given := data.get("kpt_oks_sigmas")) or given == []:
        return []
    rows: list[list[Any]] = [
        row if isinstance(row, list) else [row] for row in (given if isinstance(given, list) else [given])
    ]
    try:
        # An alias may repeat a long list many times, so the items are counted before they are read.
        sigmas = [float(item) for row in rows for item in row] if sum(map(len, rows)) == points else []
    except (TypeError, ValueError):
        sigmas = []
    if not sigmas or not all(0 < sigma < math.inf for sigma in sigmas):
        raise InputError(
            f"{path}: kpt_oks_sigmas is not {points} positive numbers, one for each point of kpt_shape; "
            "correct it, or remove it",
            "sigmas",
            path,
        )
    return sigmas


def _names(given: list[Any], points: int) -> list[str] | None:
    return given if len(given) == points and all(isinstance(name, str) for name in given) else None


def _skeleton(given: list[Any], points: int) -> list[tuple[int, int]] | None:
    """Points are numbered from 1, as in COCO, unless one of them is 0."""
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in given):
        return None
    if not all(end == "0" or is_count(end) for pair in given for end in pair):
        return None
    first = 0 if any("0" in pair for pair in given) else 1
    pairs = [(int(a) - first, int(b) - first) for a, b in given]
    return pairs if all(0 <= end < points for pair in pairs for end in pair) else None
