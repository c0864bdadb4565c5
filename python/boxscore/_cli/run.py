"""`boxscore run`."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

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
    name, *arguments = args.script[1:] if args.script[0] == "--" else args.script
    if not args.module and not (Path(name).is_file() or Path(name, "__main__.py").is_file()):
        args.refuse(f"there is no file {name!r}; give the path of a Python script, or -m and a module")
    sys.argv = [name, *arguments]
    compat.install()
    children = str(Path(compat.__file__).parent / "_children")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (children, os.environ.get("PYTHONPATH"))))
    os.environ["BOXSCORE_SERVES"] = ",".join([*RELEASES, "torchmetrics"])
    # Python puts the script's folder, or the current one, first on the path, where this command's is now.
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(Path.cwd() if args.module else Path(name).resolve().parent)
    if not args.module:
        runpy.run_path(name, run_name="__main__")
    elif why := _cannot_run(name):
        args.refuse(why)
    else:
        runpy.run_module(name, run_name="__main__", alter_sys=True)


def _cannot_run(module: str) -> str | None:
    """An import that fails inside the module's own packages is the script's error, and is raised."""
    try:
        spec = find_spec(module) if module and not module.startswith(".") else None
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        spec = None
    if spec is None:
        return f"there is no module {module!r}; give a name that python -m would run"
    if spec.submodule_search_locations is not None and not find_spec(f"{module}.__main__"):
        return f"{module!r} is a package without a __main__.py; name one of its modules"
    return None
