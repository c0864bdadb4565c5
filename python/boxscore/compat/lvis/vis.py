"""lvis-api's LVISVis class."""

from __future__ import annotations

import logging
from typing import Any

from .._genuine import FallsThrough
from .results import _as_results, _as_truth

__all__ = ["LVISVis"]


class LVISVis(FallsThrough):
    """After `install`, the genuine class lends every method. Its own constructor would refuse our objects."""

    _genuine = "lvis.vis", "LVISVis"

    def __init__(self, lvis_gt: Any, lvis_dt: Any = None, img_dir: Any = None, dpi: int = 75) -> None:
        self.logger = logging.getLogger("lvis.vis")
        self.lvis_gt = _as_truth(lvis_gt)
        self.lvis_dt = None if lvis_dt is None else _as_results(self.lvis_gt, lvis_dt)
        self.img_dir, self.dpi = img_dir or ".", dpi
        if self.img_dir == ".":
            self.logger.warning("img_dir not specified. Images will be downloaded.")
