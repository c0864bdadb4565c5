"""The packages that the layers stand in for. While installed, they serve whatever the layers lack.

Their modules are kept out of `sys.modules`, and are imported among themselves, so that no genuine class
ever derives from a layer's.
"""

from __future__ import annotations

import copyreg
import importlib
import inspect
import pkgutil
import sys
import threading
from collections.abc import Collection, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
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


def set_aside(packages: Collection[str]) -> None:
    """Moves these packages' modules from `sys.modules` to `modules`."""
    # None there only blocks an import.
    taken = {name: module for name, module in take(packages).items() if module}
    modules.update(taken)
    copyreg.dispatch_table.update(dict.fromkeys(_hidden_classes(taken), _reduce))


def put_back() -> None:
    """Every name leads to the genuine module again."""
    take(served)
    for kind in _hidden_classes(modules):
        copyreg.dispatch_table.pop(kind, None)
    sys.modules.update(modules)
    modules.clear()
    served.clear()


def _hidden_classes(among: Mapping[str, ModuleType]) -> list[type]:
    """pickle looks a class up by its name, and refuses these, because the name leads to a layer."""
    return [
        kind
        for name, module in among.items()
        if Path(__file__).parent.joinpath(name.replace(".", "/") + ".py").is_file()
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == name
    ]


def _reduce(instance: Any) -> tuple[Any, ...]:
    """The object stays genuine. `Params` become the layer's, so that a saved `eval` needs no boxscore."""
    module, name = type(instance).__module__, type(instance).__name__
    state = instance.__reduce_ex__(2)[2:]
    if name == "Params":
        return object.__new__, (importlib.import_module(module).Params,), *state
    return _blank, (module, name), *state


def _blank(module: str, name: str) -> Any:
    """Pickles call this by name."""
    return object.__new__(
        getattr(load(module) if root(module) in served else importlib.import_module(module), name)
    )


def find(name: str) -> ModuleSpec | None:
    """Where the genuine module is. Nothing is imported."""
    parent, path = name.rpartition(".")[0], None
    if parent and not (path := getattr(find(parent), "submodule_search_locations", None)):
        return None
    # Old releases of six add finders that have no `find_spec`.
    finders = [
        one for one in sys.meta_path if root(type(one).__module__) != "boxscore" and hasattr(one, "find_spec")
    ]
    spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
    if spec is None or parent or spec.origin:
        return spec
    # A folder of data that is named lvis would pass for a namespace package.
    return spec if any(pkgutil.iter_modules(spec.submodule_search_locations or ())) else None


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
        # A package that was made for another NumPy or Python can raise anything.
        except Exception as error:
            why = f"the installed {package} cannot be imported: {error}"
            raise ImportError(lacking(piece or name, why), name=name) from error
        finally:
            set_aside([package])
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
