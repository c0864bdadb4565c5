"""torchvision's COCO dataset, on this package."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torchvision

from .... import faster_coco_eval

_Transform = Callable[..., Any] | None


class FasterCocoDetection(torchvision.datasets.CocoDetection):  # type: ignore[misc]
    """Making one calls `init_as_pycocotools`, because torchvision imports pycocotools."""

    def __init__(
        self,
        root: str | Path,
        annFile: str,
        transform: _Transform = None,
        target_transform: _Transform = None,
        transforms: _Transform = None,
    ) -> None:
        faster_coco_eval.init_as_pycocotools()
        super().__init__(root, annFile, transform, target_transform, transforms)
        self.ids = sorted(self.coco.imgs)
