"""What `install` puts in place of each of Ultralytics' functions.

Each has the original's arguments, and hands the original whatever it could not answer with the same numbers.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.arguments import array
from ..._protocol import Protocol
from .._yolo import curves, images
from . import _functions, _shapes

Function = Callable[..., Any]
# A float32 counts pixels exactly up to here.
_MAX_PIXELS = 1 << 24


def box_iou(original: Function, _: Protocol) -> Function:
    def box_iou(box1: Any, box2: Any, eps: float = images.EPSILON) -> Any:
        return (_functions.box_iou if _are_plain(2, box1, box2) else original)(box1, box2, eps)

    return box_iou


def mask_iou(original: Function, _: Protocol) -> Function:
    def mask_iou(mask1: Any, mask2: Any, eps: float = images.EPSILON) -> Any:
        is_ours = _are_plain(2, mask1, mask2) and 0 < mask1.shape[1] <= _MAX_PIXELS
        matrix = _shapes.mask_matrix(mask1, mask2, eps) if is_ours else None
        return original(mask1, mask2, eps) if matrix is None else images.like(matrix, mask1)

    return mask_iou


def kpt_iou(original: Function, _: Protocol) -> Function:
    def kpt_iou(kpt1: Any, kpt2: Any, area: Any, sigma: Any, eps: float = images.EPSILON) -> Any:
        is_ours = _are_plain(3, kpt1, kpt2) and _are_plain(1, area) and np.shape(sigma) == kpt1.shape[1:2]
        return (_shapes.kpt_iou if is_ours else original)(kpt1, kpt2, area, sigma, eps)

    return kpt_iou


def batch_probiou(original: Function, _: Protocol) -> Function:
    def batch_probiou(obb1: Any, obb2: Any, eps: float = images.EPSILON) -> Any:
        return (_shapes.batch_probiou if _are_plain(2, obb1, obb2) else original)(obb1, obb2, eps)

    return batch_probiou


def matcher(original: Function, protocol: Protocol) -> Function:
    def match_predictions(
        self: Any, pred_classes: Any, true_classes: Any, iou: Any, use_scipy: bool = False
    ) -> Any:
        # The ProbIoU of a very thin box can be NaN, which Ultralytics takes for the best.
        if use_scipy or np.isnan(matrix := array(iou, "iou")).any():
            return original(self, pred_classes, true_classes, iou, use_scipy)
        return _functions.hits(pred_classes, true_classes, matrix, self.iouv, protocol)

    return match_predictions


def counter(original: Function, _: Protocol) -> Function:
    def process_batch(
        self: Any,
        detections: Mapping[str, Any],
        batch: Mapping[str, Any],
        conf: float = 0.25,
        iou_thres: float = 0.45,
    ) -> None:
        boxes = batch["bboxes"], detections["bboxes"]
        is_ours = self.matches is None and (not _functions.are_rotated(*boxes) or _are_plain(2, *boxes))
        if is_ours and not np.isnan(iou := _functions.similarities(*boxes)).any():
            _functions.count(self.matrix, iou, detections, batch, conf, iou_thres)
        else:
            original(self, detections, batch, conf, iou_thres)

    return process_batch


def integrator(original: Function, protocol: Protocol) -> Function:
    """Ultralytics still draws the curves, so that its pictures and its loggers stay as they are."""
    metrics = sys.modules["ultralytics.utils.metrics"]

    def ap_per_class(
        tp: Any,
        conf: Any,
        pred_cls: Any,
        target_cls: Any,
        plot: bool = False,
        on_plot: Any = None,
        save_dir: Path = Path(),
        names: Mapping[int, str] | None = None,
        eps: float = curves.EPSILON,
        prefix: str = "",
    ) -> Any:
        if eps != curves.EPSILON:
            return original(tp, conf, pred_cls, target_cls, plot, on_plot, save_dir, names or {}, eps, prefix)
        # Equal confidences rank as NumPy's default sort leaves them, as they do for Ultralytics.
        order = np.argsort(-conf)
        stats = curves.Stats.read(tp.take(order, axis=0), conf[order], pred_cls[order], target_cls)
        found = _functions.with_curves(stats, stats.curves(protocol.integration, eps))
        ap, classes, precision, recall, f1, grid, envelope = found[5:]
        if plot and len(classes):
            legend = {row: names[label] for row, label in enumerate(classes) if names and label in names}
            path = save_dir / f"{prefix}PR_curve.png"
            metrics.plot_pr_curve(grid, envelope, ap, path, legend, on_plot=on_plot)
            for stem, title, rows in (
                ("F1", "F1", f1),
                ("P", "Precision", precision),
                ("R", "Recall", recall),
            ):
                path = save_dir / f"{prefix}{stem}_curve.png"
                metrics.plot_mc_curve(grid, rows, path, legend, ylabel=title, on_plot=on_plot)
        return found

    return ap_per_class


def _are_plain(axes: int, *values: Any) -> bool:
    """Whether they are float32 tensors on the CPU that need no gradient. Any others stay with torch."""
    torch = sys.modules["torch"]
    return all(
        isinstance(value, torch.Tensor)
        and value.dtype == torch.float32
        and value.device.type == "cpu"
        and value.ndim == axes
        and not value.requires_grad
        for value in values
    )
