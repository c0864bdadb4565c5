"""A drop-in for faster_coco_eval."""

import sys

from .core import COCO, COCOeval_faster, coco, mask
from .core import faster_eval_api as cocoeval
from .version import __author__, __version__

__all__ = [
    "COCO",
    "COCOeval_faster",
    "__author__",
    "__version__",
    "coco",
    "cocoeval",
    "init_as_pycocotools",
    "mask",
]


def init_as_pycocotools() -> None:
    """Make imports of pycocotools give this package."""
    sys.modules["pycocotools"] = sys.modules[__name__]
    sys.modules.update({"pycocotools.coco": coco, "pycocotools.cocoeval": cocoeval, "pycocotools.mask": mask})
