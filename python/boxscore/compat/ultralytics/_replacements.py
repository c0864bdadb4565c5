"""What `install` puts in place of each of Ultralytics' functions.

Each has the original's arguments, and hands the original whatever it could not answer with the same numbers.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._base.errors import InputError
from ..._protocol import Protocol
from .._yolo import curves, images
from . import _functions, _shapes

Function = Callable[..., Any]
AP_HELPERS = ("compute_ap", "smooth")
CONFUSION_HELPERS = ("box_iou", "batch_probiou", "_append_matches")
# A float32 counts pixels exactly up to here.
_MAX_PIXELS = 1 << 24
# The core raises one of these for input that it leaves to Ultralytics. They are caught by `try`, which costs
# nothing, because an image takes only microseconds.
_DECLINED = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)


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
    torch, hits = sys.modules["torch"], _steps(protocol.rule, protocol._equal_iou).hits
    # For classes on a GPU, some releases answer there and others on the CPU. The first answer shows which.
    homes = {torch.device("cpu"): torch.device("cpu")}

    def match_predictions(
        self: Any, pred_classes: Any, true_classes: Any, iou: Any, use_scipy: bool = False
    ) -> Any:
        device = getattr(pred_classes, "device", None)
        try:
            if not use_scipy and device in homes:
                found = hits(iou.cpu().numpy(), true_classes, pred_classes, self.iouv)
                return torch.from_numpy(found).to(homes[device])
        except _DECLINED:
            pass
        answer = original(self, pred_classes, true_classes, iou, use_scipy)
        homes[device] = answer.device
        return answer

    return match_predictions


def box_matcher(original: Function, protocol: Protocol) -> Function:
    """It joins `box_iou` and `match_predictions` in one call, for as long as both are boxscore's."""
    module = sys.modules["ultralytics.models.yolo.detect.val"]
    hits = _steps(protocol.rule, protocol._equal_iou).hits
    measure, match = module.box_iou, module.DetectionValidator.match_predictions

    def _process_batch(self: Any, preds: Mapping[str, Any], batch: Mapping[str, Any]) -> Any:
        try:
            if module.box_iou is measure and self.match_predictions.__func__ is match:
                return {"tp": hits((batch["bboxes"], preds["bboxes"]), batch["cls"], preds["cls"], self.iouv)}
        except _DECLINED:
            pass
        return original(self, preds, batch)

    return _process_batch


def mask_matcher(original: Function, protocol: Protocol) -> Function:
    """As `box_matcher`, for masks on the CPU. It reads their bytes, which the original turns into floats."""
    module = sys.modules["ultralytics.models.yolo.segment.val"]
    hits = _steps(protocol.rule, protocol._equal_iou).mask_hits
    kind = module.SegmentationValidator
    parts = module.mask_iou, kind.match_predictions, super(kind, kind)._process_batch

    def _process_batch(self: Any, preds: Mapping[str, Any], batch: Mapping[str, Any]) -> Any:
        try:
            of_boxes = super(kind, self)._process_batch
            if (module.mask_iou, self.match_predictions.__func__, of_boxes.__func__) == parts:
                found = hits((batch["masks"], preds["masks"]), batch["cls"], preds["cls"], self.iouv)
                return of_boxes(preds, batch) | {"tp_m": found}
        except _DECLINED:
            pass
        return original(self, preds, batch)

    return _process_batch


def counter(original: Function, protocol: Protocol) -> Function:
    module = sys.modules["ultralytics.utils.metrics"]
    count = _steps(protocol.rule, protocol._equal_iou).count
    helpers = module.box_iou, module.batch_probiou, module.ConfusionMatrix._append_matches

    def process_batch(
        self: Any,
        detections: Mapping[str, Any],
        batch: Mapping[str, Any],
        conf: float = 0.25,
        iou_thres: float = 0.45,
    ) -> None:
        try:
            if (
                self.matches is None
                and (module.box_iou, module.batch_probiou, self._append_matches.__func__) == helpers
                and len(self.matrix) == self.nc + 1
                # NumPy rounds Python's float to the IoUs' width, but not its own.
                and type(iou_thres) is float
            ):
                pairs: Any = batch["bboxes"], detections["bboxes"]
                if pairs[0].shape[1] == 5 and _are_plain(2, *pairs):
                    pairs = _shapes.probiou_matrix(*pairs)
                limits = conf, iou_thres
                return count(self.matrix, pairs, batch["cls"], detections["cls"], detections["conf"], limits)
        except _DECLINED:
            pass
        original(self, detections, batch, conf, iou_thres)

    return process_batch


def integrator(original: Function, protocol: Protocol) -> Function:
    """Ultralytics still draws the curves, so that its pictures and its loggers stay as they are."""
    metrics = sys.modules["ultralytics.utils.metrics"]
    helpers = list(map(vars(metrics).get, AP_HELPERS))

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
        is_ours = eps == curves.EPSILON and list(map(vars(metrics).get, AP_HELPERS)) == helpers
        if not is_ours or not (found := _curves(tp, conf, pred_cls, target_cls, protocol)):
            return original(tp, conf, pred_cls, target_cls, plot, on_plot, save_dir, names or {}, eps, prefix)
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


def _curves(tp: Any, conf: Any, pred_cls: Any, target_cls: Any, protocol: Protocol) -> tuple[Any, ...] | None:
    """None for what only a custom validator gives, such as partial hits, or several hits on one truth."""
    are_arrays = isinstance(tp, np.ndarray) and isinstance(conf, np.ndarray)
    if not (are_arrays and tp.dtype == bool and conf.dtype.kind == "f" and conf.ndim == 1):
        return None
    try:
        stats = curves.Stats.read(tp, conf, pred_cls, target_cls)
        # Equal confidences rank as NumPy's default sort leaves them, as they do for Ultralytics.
        found = stats.curves(protocol.integration, curves.EPSILON, np.argsort(-conf))
    except InputError:
        return None
    return _functions.with_curves(stats, found)


@cache
def _steps(rule: str, equal_iou: str) -> _core.ValidatorSteps:
    """It is shared, so that the confusion matrix finds the tensors that the matching has read."""
    return _core.ValidatorSteps(rule, equal_iou)


def _are_plain(axes: int, *values: Any) -> bool:
    """Whether they are float32 tensors on the CPU that need no gradient. Any others stay with torch."""
    torch = sys.modules["torch"]
    return all(
        isinstance(value, torch.Tensor)
        and value.dtype == torch.float32
        and value.is_cpu
        and value.ndim == axes
        and not value.requires_grad
        for value in values
    )
