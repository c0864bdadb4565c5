"""NumPy, imported when it is first used.

Its import takes as long as scoring COCO does, and a table of scores from files needs none of it. The modules
on that path take `np` from here, and tests/test_package.py checks that they load no NumPy.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

__all__ = ["np"]

if TYPE_CHECKING:
    import numpy as np
else:
    from types import ModuleType

    def _fetch(name: str) -> object:
        """Tools that look through modules ask for such names as `__file__`, and must not set it off."""
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(np).setdefault(name, getattr(importlib.import_module("numpy"), name))

    np = ModuleType("numpy")
    np.__getattr__ = _fetch
