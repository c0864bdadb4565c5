"""Ultralytics' metric functions (8.4.190), with the same arguments and results.

`install()` makes Ultralytics' own validation use them; nothing else here needs Ultralytics. Upright boxes are
corners, in pixels. Tensors give tensors on the same device, and arrays give arrays.
"""

from ._functions import ConfusionMatrix, ap_per_class, box_iou, compute_ap, match_predictions
from ._install import install, uninstall
from ._shapes import batch_probiou, kpt_iou, mask_iou

__all__ = [
    "ConfusionMatrix",
    "ap_per_class",
    "batch_probiou",
    "box_iou",
    "compute_ap",
    "install",
    "kpt_iou",
    "mask_iou",
    "match_predictions",
    "uninstall",
]
