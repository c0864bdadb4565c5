"""Puts a faster subclass in the place of torchmetrics' `MeanAveragePrecision`, once that has been imported.

The rest of torchmetrics stays genuine, so it is not among the packages that a layer stands in for. Nothing
here imports torch.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _genuine

# These share one set of rules and one layout of the state. Any other release keeps its own class.
_RELEASES = ("1.7.0", "1.7.1", "1.7.2", "1.7.3", "1.7.4", "1.8.0", "1.8.1", "1.8.2", "1.9.0")


class Finder(MetaPathFinder):
    def __init__(self, undo: contextlib.ExitStack) -> None:
        self._undo = undo

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec: Any = _genuine.find(name) if name == "torchmetrics" else None
        if spec:
            spec.loader = _Loader(spec.loader, self)
        return spec or None

    def replace(self) -> None:
        """Does nothing until torchmetrics has been imported."""
        release = getattr(sys.modules.get("torchmetrics"), "__version__", None)
        if release not in _RELEASES or self not in sys.meta_path:
            return
        home = importlib.import_module("torchmetrics.detection.mean_ap")
        # A class that the script has put there stays.
        if home.MeanAveragePrecision.__module__ == home.__name__:
            from .torchmetrics._replacement import export

            export(self._undo)


class _Loader:
    """The genuine loader, with a step after the package and all that it imports are complete."""

    def __init__(self, genuine: Any, finder: Finder) -> None:
        self._genuine, self._finder = genuine, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_genuine"), name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._genuine
        self._genuine.exec_module(module)
        self._finder.replace()
