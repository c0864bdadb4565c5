"""faster_coco_eval's classes."""

from . import mask
from .faster_eval_api import COCO, COCOeval_faster

__all__ = ["COCO", "COCOeval_faster", "mask"]
