"""A drop-in for faster_coco_eval."""

from .._install import RELEASES
from .core import COCO, COCOeval_faster, mask

__all__ = ["COCO", "COCOeval_faster", "mask"]
__version__ = RELEASES["faster_coco_eval"]
