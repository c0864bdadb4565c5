"""faster_coco_eval's evaluator and dataset for torch."""

from .coco_dataset import FasterCocoDetection
from .coco_eval import FasterCocoEvaluator

__all__ = ["FasterCocoDetection", "FasterCocoEvaluator"]
