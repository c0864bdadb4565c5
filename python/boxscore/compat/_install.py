"""Makes other libraries' import names resolve to the layers, and undoes that."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from .._base.errors import BoxscoreWarning, announce

# The releases whose behaviour the layers follow.
RELEASES = {"pycocotools": "2.0.11", "faster_coco_eval": "1.8.1"}

# While installed: the modules that were displaced, and the finder that reports the releases.
_installed: list[tuple[dict[str, ModuleType], Any]] = []


def install() -> None:
    """Make `import pycocotools` and `import faster_coco_eval` give boxscore's layers, in this process.

    Call it before importing the code that uses them. Neither package need be installed.
    """
    if _installed:
        return
    from . import _faster_coco_eval, _releases, pycocotools
    from .pycocotools import coco, cocoeval, mask

    displaced = _remove()
    sys.modules["pycocotools"] = pycocotools
    sys.modules.update({f"pycocotools.{one.__name__.split('.')[-1]}": one for one in (coco, cocoeval, mask)})
    sys.modules.update(_faster_coco_eval.modules(RELEASES["faster_coco_eval"]))
    finder: Any = _releases.Finder(RELEASES)
    sys.meta_path.insert(0, finder)
    _installed.append((displaced, finder))
    announce(
        BoxscoreWarning(
            "already-imported",
            f"{name} was imported before install(), and code that already holds its classes keeps them; call "
            "install() before the other imports",
        )
        for name in RELEASES
        if name in displaced
    )


def uninstall() -> None:
    """Undo `install`. Code that has already imported a layer keeps it."""
    if _installed:
        displaced, finder = _installed.pop()
        _remove()
        sys.modules.update(displaced)
        sys.meta_path[:] = [other for other in sys.meta_path if other is not finder]


def _remove() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in RELEASES}
