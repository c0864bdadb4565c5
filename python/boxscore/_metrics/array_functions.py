"""The engine's steps, one at a time, on plain arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, choice, finite, floats, whole
from .._base.boxes import ANGLES, BOX_FORMATS, believed_format, box_array
from .._base.errors import InputError
from .score_arrays import finite_scores

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from .curves import ConfidenceCurve


def box_iou(a: ArrayLike, b: ArrayLike, *, box_format: str) -> NDArray[np.float64]:
    """The IoU of each box of `a` with each box of `b`, as `[len(a), len(b)]`. Empty boxes score 0.

    box_format: "xyxy", "xywh" or "cxcywh".
    """
    believed = believed_format([{"boxes": a}, {"boxes": b}], box_format, "box_iou")
    box_format = choice(believed, "box_format", BOX_FORMATS)
    first, second = floats(box_array(a, "a"), "a"), floats(box_array(b, "b"), "b")
    out = np.empty((len(first), len(second)))
    _core.box_iou(first, second, box_format, out)
    return out


def rotated_iou(a: ArrayLike, b: ArrayLike, *, measure: str = "exact") -> NDArray[np.float64]:
    """The IoU of each rotated box of `a` with each of `b`, as `[len(a), len(b)]`.

    A box is the x and y of four corners, as `[n, 4, 2]` or `[n, 8]`, in either direction around it. A
    crossed outline counts as the convex shape of its corners.

    measure: "exact", the shared area over the union, which is 0 for a box with no area; or "probiou",
        Ultralytics' measure between the smallest rectangles around the corners, which must be in pixels.
    """
    probiou = choice(measure, "measure", ("exact", "probiou")) == "probiou"
    first, second = _corners(a, "a"), _corners(b, "b")
    out = np.zeros((len(first), len(second)))
    _core.rotated_iou(first, second, probiou, out)
    return out


def rotated_corners(boxes: ArrayLike, *, angle: str) -> NDArray[np.float64]:
    """The corners, as `[n, 4, 2]`, of boxes given as `[n, 5]`: the centre's x and y, width, height and angle.

    angle: its unit, and its direction on a screen whose y points down. "radians-clockwise" (Ultralytics,
        mmrotate), "degrees-clockwise" (OpenCV), "degrees-counterclockwise" (Detectron2, torchvision) or
        "radians-counterclockwise".
    """
    angle, values = choice(angle, "angle", ANGLES), floats(boxes, "boxes")
    if values.shape[1:] != (5,) and values.shape != (0,):
        message = f"boxes has shape {values.shape}; give cx, cy, width, height and angle, as [n, 5]"
        raise InputError(message, place="boxes")
    if getattr(getattr(boxes, "format", None), "name", None) == "XYWHR":
        message = "boxes is in torchvision's format xywhr, which starts at a corner; convert it to cxcywhr"
        raise InputError(message, "box-format", "boxes")
    return _core.rotated_corners(values.reshape(-1, 5), angle).reshape(-1, 4, 2)


def match(
    iou: ArrayLike, scores: ArrayLike, *, thresholds: ArrayLike, rule: str = "free"
) -> NDArray[np.int64]:
    """Match predictions greedily, by falling score. `iou` is `[truth, prediction]`.

    Returns `[threshold, prediction]`: the truth that each prediction matched, or -1. A single threshold,
    not in a list, gives one row. Equal scores keep their input order; on equal IoU the last truth wins.

    rule: "free" (the best truth not yet taken), "best" (the best truth, with no second choice), or
        "once" (best at the lowest threshold, and the same pairs at the others).
    """
    from .. import _protocol

    values, matrix = floats(_scores(scores), "scores"), finite(iou, "iou")
    if matrix.shape == (0,):
        matrix = matrix.reshape(0, len(values))
    if matrix.ndim != 2 or matrix.shape[1] != len(values):
        message = f"iou has shape {matrix.shape} for {len(values)} scores; give [truth, prediction]"
        raise InputError(message, place="iou")
    levels = _protocol.thresholds(thresholds, "thresholds")
    partners = _core.match_iou(matrix, values, levels, choice(rule, "rule", _protocol.RULES))
    return partners.reshape((*array(thresholds, "thresholds").shape, len(values)))


def sweep(hits: ArrayLike, scores: ArrayLike, *, positives: int | None = None) -> ConfidenceCurve:
    """Counts, precision, recall and F1 at every distinct score, falling.

    positives: how many there were to find; by default, the number of hits.
    """
    from .curves import ConfidenceCurve

    columns = _core.sweep_hits(*_samples(hits, scores, positives)).columns()
    return ConfidenceCurve._of(columns, name="sweep", iou=None)


def average_precision(
    hits: ArrayLike, scores: ArrayLike, *, positives: int | None = None, method: str = "all-point"
) -> float:
    """AP of one ranked list, or NaN without positives. Equal scores keep their input order.

    positives: how many there were to find; by default, the number of hits.
    method: "all-point" (VOC 2010 on), "11-point" (VOC 2007), "101-point" (COCO), "ramp" (YOLOv5) or
        "drop" (Ultralytics).
    """
    from .. import _protocol

    method = choice(method, "method", _protocol.INTEGRATIONS)
    return _core.average_precision(*_samples(hits, scores, positives), method)


def _corners(boxes: object, what: str) -> NDArray[np.float64]:
    values = floats(boxes, what)
    if values.shape[1:] not in ((4, 2), (8,)) and values.shape != (0,):
        advice = ", which rotated_corners makes of five numbers" if values.shape[1:] == (5,) else ""
        message = f"{what} has shape {values.shape}; give four corners, as [n, 4, 2] or [n, 8]{advice}"
        raise InputError(message, place=what)
    return values.reshape(-1, 8)


def _scores(scores: object) -> NDArray[Any]:
    values, _ = finite_scores(scores, "scores")
    if values.ndim != 1:
        raise InputError(f"scores has shape {values.shape}; give one score per prediction", place="scores")
    return values


def _samples(
    hits: object, scores: object, positives: int | None
) -> tuple[NDArray[np.uint8], NDArray[Any], int]:
    values, given = _scores(scores), array(hits, "hits")
    given = given if given.dtype.kind in "biuf" else floats(given, "hits")
    if given.shape != values.shape:
        message = f"hits has shape {given.shape} and scores {values.shape}; give one of each per prediction"
        raise InputError(message, place="hits")
    flags = np.ascontiguousarray(given) if given.dtype == bool else given == 1
    found = int(np.count_nonzero(flags))
    if given.dtype != bool and found != np.count_nonzero(given):
        first = np.argmax(given != flags)
        raise InputError(f"hits[{first}] is {given[first]:g}; give booleans, or 0 and 1", "record", "hits")
    return (
        flags.view(np.uint8),
        values,
        found if positives is None else whole(positives, "positives", found, 2**52),
    )
