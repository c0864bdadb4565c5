"""A drop-in for lvis-api."""

import logging

from .eval import LVISEval
from .lvis import LVIS
from .results import LVISResults
from .vis import LVISVis

__all__ = ["LVIS", "LVISEval", "LVISResults", "LVISVis"]

# Importing lvis sets up the root logger, and scripts that never do so themselves count on it for their logs.
logging.basicConfig(format="[%(asctime)s] %(name)s %(levelname)s: %(message)s", datefmt="%m/%d %H:%M:%S")
