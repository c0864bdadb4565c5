"""The packages that the layers stand in for. While installed, they serve whatever the layers lack.

Their modules are kept out of `sys.modules`, and are imported among themselves, so that no genuine class
ever derives from a layer's.
"""

from __future__ import annotations

import importlib
import inspect
import sys
import threading
from collections.abc import Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ClassVar

# The packages whose names lead to a layer now, and their genuine modules that have been imported.
served: set[str] = set()
modules: dict[str, ModuleType] = {}
_lock = threading.RLock()


def root(name: str) -> str:
    return name.partition(".")[0]


def take(packages: Collection[str]) -> dict[str, ModuleType]:
    """Removes these packages' modules from `sys.modules`."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if root(name) in packages}


def find(name: str) -> ModuleSpec | None:
    """Where the genuine module is. Nothing is imported."""
    parent, path = name.rpartition(".")[0], None
    if parent and not (path := getattr(find(parent), "submodule_search_locations", None)):
        return None
    finders = [finder for finder in sys.meta_path if root(type(finder).__module__) != "boxscore"]
    spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
    # A folder of data that is named lvis would pass for a namespace package.
    return spec if spec and (parent or spec.origin) else None


def lacking(piece: str, why: str | None = None) -> str:
    """The message for something that neither the layer nor the genuine package can give."""
    package = root(piece)
    if why is None and find(package) is None:
        why = f"{package} itself is not installed; install it, and it will serve what boxscore does not"
    return f"boxscore does not serve {piece}, and {why or f'the installed {package} has no such thing'}"


def load(name: str, piece: str | None = None) -> ModuleType:
    """Raises an ImportError that names boxscore and `piece`, which is what was asked for."""
    package = root(name)
    with _lock:
        if package not in served:
            raise ImportError(lacking(piece or name, "leaves it to the genuine package only after install()"))
        if name in modules:
            return modules[name]
        if find(name) is None:
            raise ModuleNotFoundError(lacking(piece or name), name=name)
        layers = take([package])
        sys.modules.update({key: module for key, module in modules.items() if root(key) == package})
        served.remove(package)
        try:
            return importlib.import_module(name)
        # An extension that was built for another NumPy raises ValueError.
        except (ImportError, ValueError) as error:
            why = f"the installed {package} cannot be imported: {error}"
            raise ImportError(lacking(piece or name, why), name=name) from error
        finally:
            modules.update(take([package]))
            sys.modules.update(layers)
            served.add(package)


def member(module: str, path: str) -> Any:
    """Such as "COCO.download" of "pycocotools.coco". Raises an AttributeError that names boxscore."""
    piece = f"{module}.{path}"
    try:
        found = load(module, piece)
        for name in path.split("."):
            found = inspect.getattr_static(found, name)
    except ImportError as error:
        raise AttributeError(str(error)) from error.__cause__
    except AttributeError:
        raise AttributeError(lacking(piece)) from None
    return found


class FallsThrough:
    """A layer's class. While installed, the genuine class lends the methods that this one lacks.

    Given an argument that only the genuine class takes, calling this class makes one of those.
    """

    # The genuine module and class.
    _genuine: ClassVar[tuple[str, str]]

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if options and "_genuine" in vars(cls) and root(cls._genuine[0]) in served:
            known = inspect.signature(cls.__init__).parameters
            if unknown := [option for option in options if option not in known]:
                module, name = cls._genuine
                try:
                    genuine = getattr(load(module, f"{module}.{name}({unknown[0]}=...)"), name)
                except ImportError as error:
                    raise TypeError(str(error)) from error.__cause__
                return genuine(*args, **options)
        return super().__new__(cls)

    def __getattr__(self, name: str) -> Any:
        module, owner = self._genuine
        # A property that raises AttributeError also ends here, and its own message is the useful one.
        if name.startswith("__") or hasattr(type(self), name) or root(module) not in served:
            return object.__getattribute__(self, name)
        found = member(module, f"{owner}.{name}")
        return found.__get__(self, type(self)) if hasattr(found, "__get__") else found
