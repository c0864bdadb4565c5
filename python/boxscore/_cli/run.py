"""`boxscore run`."""

from __future__ import annotations

import argparse
import builtins
import io
import os
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

from .. import compat
from ..compat._install import RELEASES

USAGE = "(SCRIPT | -m MODULE) [ARGS ...]"
DESCRIPTION = """Run a Python script or module unchanged, with its imports of pycocotools and its kin
served by boxscore. The exit status is the script's."""
EXAMPLES = """
  boxscore run val.py --weights best.pt --save-json
  boxscore run -m torch.distributed.run --nproc-per-node 8 train.py
  boxscore run "$(which yolo)" val model=best.pt save_json=True"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as python -m does")
    parser.add_argument(
        "script", nargs=argparse.PARSER, metavar="SCRIPT", help="the script or module, then its arguments"
    )
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> None:
    """runpy would make `__file__` relative, and take `__main__` away before threads and exit handlers end."""
    name, *arguments = args.script[1:] if args.script[0] == "--" else args.script
    sys.argv = [name, *arguments]
    main, code = (_module if args.module else _script)(name, args.refuse)
    vars(main).update(__name__="__main__", __builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = main
    exec(code, vars(main))


def _prepare(folder: Path) -> None:
    """Python puts the script's folder, or the current one, first on the path, where this command's is now."""
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(folder)
    compat.install()
    children = str(Path(compat.__file__).parent / "_children")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (children, os.environ.get("PYTHONPATH"))))
    os.environ["BOXSCORE_SERVES"] = ",".join([*RELEASES, "torchmetrics"])


def _script(name: str, refuse: Callable[[str], NoReturn]) -> tuple[ModuleType, CodeType]:
    """A file, or a folder or an archive that has a __main__.py."""
    path = Path(name).absolute()
    folder: Any = pkgutil.get_importer(str(path))
    if folder and (spec := folder.find_spec("__main__")):
        _prepare(path)
        # Under safe_path, too, a folder or an archive is on the path.
        if sys.path[0] != str(path):
            sys.path.insert(0, str(path))
        return module_from_spec(spec), spec.loader.get_code(spec.name)
    if folder or not path.is_file():
        refuse(f"there is no file {name!r}; give the path of a Python script, or -m and a module")
    _prepare(path.resolve().parent)
    main, text = ModuleType("__main__"), path.read_bytes()
    vars(main).update(__file__=str(path), __cached__=None, __loader__=SourceFileLoader("__main__", str(path)))
    return main, pkgutil.read_code(io.BytesIO(text)) or compile(text, path, "exec", dont_inherit=True)


def _module(name: str, refuse: Callable[[str], NoReturn]) -> tuple[ModuleType, CodeType]:
    _prepare(Path.cwd())
    spec: Any = None
    try:
        spec = find_spec(name) if name and not name.startswith(".") else None
    except ModuleNotFoundError as error:
        # An import that fails inside the module's own packages is the script's error.
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    if spec and spec.submodule_search_locations is not None and not (spec := find_spec(f"{name}.__main__")):
        refuse(f"{name!r} is a package without a __main__.py; name one of its modules")
    if not (spec and hasattr(spec.loader, "get_code") and (code := spec.loader.get_code(spec.name))):
        refuse(f"there is no module {name!r}; give a name that python -m would run")
    sys.argv[0] = spec.origin
    return module_from_spec(spec), code
