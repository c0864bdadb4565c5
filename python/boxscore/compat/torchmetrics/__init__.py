"""`torchmetrics.detection.MeanAveragePrecision` (1.9), with the same arguments and results.

It needs torch and torchmetrics, but not torchvision, pycocotools or faster-coco-eval.
"""

from ._metric import MeanAveragePrecision

__all__ = ["MeanAveragePrecision"]
