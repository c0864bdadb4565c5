"""`boxscore run`."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from pathlib import Path

from .. import compat

USAGE = "SCRIPT [ARGS ...]"
DESCRIPTION = """Run a Python script unchanged, with its imports of pycocotools and faster_coco_eval
served by boxscore. The exit status is the script's."""
EXAMPLES = """
  boxscore run val.py --weights best.pt --save-json
  boxscore run "$(which yolo)" val model=best.pt save_json=True"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "script", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, then its arguments"
    )
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> None:
    words = args.script[1:] if args.script[0] == "--" else args.script
    script = Path(words[0])
    if not script.is_file():
        args.refuse(f"there is no file {words[0]!r}; give the path of a Python script")
    sys.argv = words
    compat.install()
    children = str(Path(compat.__file__).parent / "_children")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (children, os.environ.get("PYTHONPATH"))))
    # Python puts a script's folder first on the path, so it takes the place of this command's folder.
    sys.path[: 0 if getattr(sys.flags, "safe_path", False) else 1] = [str(script.resolve().parent), children]
    runpy.run_path(sys.argv[0], run_name="__main__")
