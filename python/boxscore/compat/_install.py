"""Makes other libraries' import names resolve to the layers, and undoes that."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .._base.errors import BoxscoreWarning, announce

# The packages that are served, and the releases whose behaviour their layers follow.
RELEASES = {"pycocotools": "2.0.11", "faster_coco_eval": "1.8.1", "lvis": "0.5.3", "xtcocotools": "1.14.3"}

# While installed: what undoes it.
_installed: list[contextlib.ExitStack] = []


def install() -> None:
    """Make imports of pycocotools and its kin give boxscore's layers, in this process.

    Call it before importing the code that uses them. None of the packages need be installed; one that is
    serves whatever its layer lacks. torchmetrics' `MeanAveragePrecision` becomes a faster subclass.
    """
    if _installed:
        return
    from . import _genuine, _imports, _releases, _torchmetrics

    def restore() -> None:
        _genuine.put_back()
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in finders]

    imports = _imports.Finder()
    torchmetrics = _torchmetrics.Finder(imports.undo)
    finders: list[Any] = [imports, torchmetrics, _releases.Finder(RELEASES)]
    sys.meta_path[:0] = finders
    _genuine.set_aside(RELEASES)
    _genuine.served.update(RELEASES)
    imports.undo.callback(restore)
    _installed.append(imports.undo)
    torchmetrics.replace()
    announce(
        BoxscoreWarning(
            "already-imported",
            f"{name} was imported before install(), and code that already holds its classes keeps them; call "
            "install() before the other imports",
        )
        for name in RELEASES
        if name in _genuine.modules
    )


def uninstall() -> None:
    """Undo `install`. Code that has already imported a layer keeps it."""
    if _installed:
        _installed.pop().close()
