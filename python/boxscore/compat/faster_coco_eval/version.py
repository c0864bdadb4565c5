"""The release whose behaviour this layer follows."""

from .._install import RELEASES

__version__ = RELEASES["faster_coco_eval"]
__author__ = "boxscore"
