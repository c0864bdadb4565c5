"""Answers imports of other libraries' names: with a layer's module, or else with the genuine one.

A layer is a package beside this file, whose public modules have the names of its library's.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pkgutil
import sys
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .._base.errors import warn
from . import _genuine
from ._genuine import root

_LAYERS = "boxscore.compat."


class Finder(MetaPathFinder, Loader):
    def __init__(self) -> None:
        # What puts the layers' modules and classes back as they were.
        self.undo = contextlib.ExitStack()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if root(name) not in _genuine.served:
            return None
        if name == root(name) and (folder := _own_copy(name)):
            _genuine.served.remove(name)
            warn(
                "own-copy",
                f"{folder} has its own {name}, which may have been edited, so boxscore does not replace it; "
                "move it away to use boxscore's",
            )
            return None
        if not (spec := _layer(name) or _genuine.find(name)):
            # An import must say what is missing, but `importlib.util.find_spec` must answer None.
            if sys._getframe(2).f_globals.get("__name__") == "importlib.util":
                return None
            raise ModuleNotFoundError(_genuine.lacking(name), name=name)
        alias = ModuleSpec(name, self, origin=spec.origin)
        alias.submodule_search_locations = spec.submodule_search_locations
        return alias

    def exec_module(self, module: ModuleType) -> None:
        """An import gives whatever `sys.modules` holds afterwards, so one module can have two names."""
        name = module.__name__
        if _layer(name) is None:
            sys.modules[name] = _genuine.load(name)
            return
        layer = importlib.import_module(_LAYERS + name)
        # `from package import module` skips the import of a module that is an attribute already.
        for found in pkgutil.iter_modules(vars(layer).get("__path__", ())):
            if not found.ispkg:
                importlib.import_module(f"{layer.__name__}.{found.name}")
        for key, loaded in list(sys.modules.items()):
            if f"{key}.".startswith(f"{layer.__name__}.") and "._" not in key:
                self._adopt(key.removeprefix(_LAYERS), loaded)

    def _adopt(self, name: str, layer: ModuleType) -> None:
        sys.modules[name], members = layer, vars(layer)
        if "__getattr__" in members:
            return
        exported = members.pop("__all__", None)
        members["__getattr__"] = partial(_member, name, exported)
        self.undo.callback(members.pop, "__getattr__")
        if exported is not None:
            self.undo.callback(members.update, __all__=exported)
        # Training scripts save `eval`, which holds the parameters, and load it where boxscore is not.
        if (params := members.get("Params")) and params.__module__ == layer.__name__:
            params.__module__ = name
            self.undo.callback(setattr, params, "__module__", layer.__name__)


def _layer(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if "._" in name or (parent and not getattr(_layer(parent), "submodule_search_locations", None)):
        return None
    return find_spec(_LAYERS + name)


def _own_copy(package: str) -> Path | None:
    """The folder that the package would be imported from, if it is the project's and not an installation."""
    spec = _genuine.find(package)
    if spec is None or not (place := next(iter(spec.submodule_search_locations or ()), spec.origin)):
        return None
    folder = Path(place).parent.resolve()
    if folder.name.endswith(("-packages", ".egg")) or any(folder.glob(f"{package}-*.dist-info")):
        return None
    # PYTHONPATH is a way to install, too, unless it names the script's folder or the current one.
    listed = {Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    near = {Path.cwd(), *(Path(script).resolve().parent for script in sys.argv[:1] if script)}
    return None if folder in listed - near else folder


def _member(module: str, exported: list[str] | None, name: str) -> Any:
    """What the layer's module lacks."""
    if name == "__all__":
        # Scripts count on `import *` for whatever the genuine module imports, such as np and json.
        with contextlib.suppress(ImportError):
            genuine = vars(_genuine.load(module))
            return genuine.get("__all__") or [key for key in genuine if not key.startswith("_")]
        if exported is not None:
            return exported
    if name.startswith("__") and name not in ("__version__", "__author__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if _layer(inner := f"{module}.{name}") or _genuine.find(inner):
        return importlib.import_module(inner)
    return _genuine.member(module, name)
