"""Box formats, areas, and the similarity of two objects in each evaluator's own arithmetic."""

from __future__ import annotations

from .keypoints import oks, terms, yolo_area, yolo_oks, yolo_terms
from .masks import mask_iou
from .numeric import f32, ratio
from .protocol import Arithmetic, Protocol
from .rotated import exact_iou, probiou
from .scene import Box, BoxFormat, Prediction, Truth


def to_xyxy(box: Box, box_format: BoxFormat) -> Box:
    if box_format == "xyxy":
        return box
    x, y, width, height = box
    if box_format == "xywh":
        return x, y, x + width, y + height
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def to_xywh(box: Box, box_format: BoxFormat) -> Box:
    """A size that is given is kept: going through the corners would change its last bits."""
    left, top, right, bottom = to_xyxy(box, box_format)
    if box_format == "xyxy":
        return left, top, right - left, bottom - top
    return left, top, box[2], box[3]


def box_area(box: Box, box_format: BoxFormat) -> float:
    """The area that area ranges test, the same under every protocol."""
    _, _, width, height = to_xywh(box, box_format)
    return width * height


def area_of(one: Truth | Prediction, box_format: BoxFormat) -> float:
    return box_area(one.box, box_format) if one.area is None else one.area


def similarity(
    truth: Truth, prediction: Prediction, box_format: BoxFormat, protocol: Protocol, *, crowd: bool = False
) -> float:
    """The IoU of the boxes, masks or rotated boxes, their ProbIoU, or the OKS of the keypoints."""
    if protocol.geometry == "box":
        return box_iou(truth.box, prediction.box, box_format, protocol.arithmetic, crowd=crowd)
    if protocol.geometry == "mask":
        value = mask_iou(truth.mask, prediction.mask, crowd=crowd)
    elif protocol.geometry == "rotated":
        pair = truth.corners, prediction.corners
        value = probiou(*pair) if protocol.probiou else exact_iou(*pair, crowd=crowd)
        value = int(value * 1e12 + 0.5) / 1e12
    elif protocol.yolo_oks:
        value = yolo_oks(keypoint_terms(truth, prediction, box_format, protocol).values())
    else:
        box, area = to_xywh(truth.box, box_format), area_of(truth, box_format)
        value = oks(truth.keypoints, prediction.keypoints, box, area, protocol.sigmas)
    return value if protocol.arithmetic in ("coco", "voc") else f32(value)


def keypoint_terms(
    truth: Truth, prediction: Prediction, box_format: BoxFormat, protocol: Protocol
) -> dict[int, float]:
    """Each labelled point's part of the OKS, by its position."""
    area = area_of(truth, box_format)
    if protocol.yolo_oks and truth.boxed:
        area = yolo_area(to_xyxy(truth.box, box_format))
    find = yolo_terms if protocol.yolo_oks else terms
    return find(truth.keypoints, prediction.keypoints, area, protocol.sigmas)


def box_iou(
    truth: Box, prediction: Box, box_format: BoxFormat, arithmetic: Arithmetic, *, crowd: bool = False
) -> float:
    """Against a crowd, the overlap is divided by the prediction's area instead of the union."""
    if arithmetic == "coco":
        return _coco_iou(to_xywh(truth, box_format), to_xywh(prediction, box_format), crowd)
    corners = to_xyxy(truth, box_format), to_xyxy(prediction, box_format)
    if arithmetic == "voc":
        return _voc_iou(*corners, crowd)
    return _yolo_iou(*corners, crowd, epsilon=f32(1e-7) if arithmetic == "yolo" else 0.0)


def least_iou(threshold: float, arithmetic: Arithmetic, *, strict: bool = False) -> float:
    """The number that an IoU is really compared with. A strict threshold leaves room for rounding."""
    rounded = threshold if arithmetic in ("coco", "voc") else f32(threshold)
    if strict:
        return rounded + 1e-10
    return min(threshold, 1 - 1e-10) if arithmetic == "coco" else rounded


def _coco_iou(truth: Box, prediction: Box, crowd: bool) -> float:
    (tx, ty, tw, th), (px, py, pw, ph) = truth, prediction
    width = min(tx + tw, px + pw) - max(tx, px)
    height = min(ty + th, py + ph) - max(ty, py)
    if width <= 0 or height <= 0:
        return 0.0
    overlap = width * height
    return ratio(overlap, pw * ph if crowd else (pw * ph + tw * th) - overlap)


def _voc_iou(truth: Box, prediction: Box, crowd: bool) -> float:
    def area(left: float, top: float, right: float, bottom: float) -> float:
        """Both end pixels are inside."""
        return max(right - left + 1, 0.0) * max(bottom - top + 1, 0.0)

    overlap = area(*_intersection(truth, prediction))
    return overlap / (area(*prediction) if crowd else (area(*prediction) + area(*truth)) - overlap)


def _yolo_iou(truth: Box, prediction: Box, crowd: bool, epsilon: float) -> float:
    """Without epsilon, two empty boxes give NaN."""

    def area(left: float, top: float, right: float, bottom: float) -> float:
        return f32(max(f32(f32(right) - f32(left)), 0.0) * max(f32(f32(bottom) - f32(top)), 0.0))

    overlap = area(*_intersection(truth, prediction))
    union = area(*prediction) if crowd else f32(f32(area(*truth) + area(*prediction)) - overlap)
    return f32(ratio(overlap, f32(union + epsilon)))


def _intersection(a: Box, b: Box) -> Box:
    """Inside out where the boxes do not meet."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
