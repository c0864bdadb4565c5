"""The `boxscore` command. Exit status: 0 done, 1 a gate failed, 2 bad input or usage."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import NoReturn

from .. import __version__
from .._base.errors import BoxscoreWarning, InputError, safe_to_show
from .._render.text import printable
from .streams import Stream

# Each command's module and summary. A module has USAGE, DESCRIPTION, EXAMPLES, `add_arguments` and `run`.
_COMMANDS = {
    "eval": ("evaluate", "score a detector: mAP, counts, confusion matrix and plots"),
    "threshold": ("threshold", "choose a detector's confidence threshold"),
    "explain": ("explain", "show why evaluators give the same predictions different scores"),
    "compare": ("compare", "tell whether one detector is better than another"),
    "classify": ("classify", "score a classifier"),
    "run": ("run", "run a Python script with boxscore in place of pycocotools"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(safe_to_show(message))


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """Only a command that is among the `words` is loaded, since loading them all would slow each one down."""
    # argparse makes a formatter to check each argument, and one with no width imports shutil to find it.
    checker = partial(argparse.HelpFormatter, width=80)
    parser = _Parser(
        prog="boxscore",
        formatter_class=checker,
        # An abbreviation that works today would be broken by the next flag that starts alike.
        allow_abbrev=False,
        description="Score object detectors and classifiers, with each well-known evaluator's own numbers.",
        epilog="Exit status: 0 done, 1 a gate failed, 2 bad input or usage. See `boxscore COMMAND --help`.",
    )
    parser.add_argument("--version", action="version", version=f"boxscore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (file, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, allow_abbrev=False, formatter_class=checker)
        if name in words:
            module = importlib.import_module(f".{file}", __name__)
            command.usage = module.USAGE and f"boxscore {name} {module.USAGE}"
            command.description, command.epilog = module.DESCRIPTION, f"examples:{module.EXAMPLES}"
            command.set_defaults(command=name, run=module.run)
            module.add_arguments(command)
        command.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.formatter_class = argparse.HelpFormatter
    return parser


def launch() -> int:
    """The command as a process of its own, which it tunes for a short life. A script's is left as it is."""
    if sys.argv[1:2] == ["run"]:
        return main()
    # No command multiplies matrices, and OpenBLAS's idle threads would spin on the cores that read the files.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    status = main()
    # The interpreter would search them all for garbage again as it exits.
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with (
        Stream(sys.stdout) as out,
        Stream(sys.stderr) as errors,
        redirect_stdout(out),
        redirect_stderr(errors),
    ):
        try:
            words = sys.argv[1:] if argv is None else argv
            args = _parser(words).parse_args(words)
            if args.command != "run":
                return _run(args, out)
        except (InputError, OSError, MemoryError) as error:
            _say("error", str(error) or "out of memory")
            return 2
        except KeyboardInterrupt:
            return 130
    # A script runs outside the handlers above, so its streams, errors and warnings behave as under Python.
    args.run(args)
    return 0


def _run(args: argparse.Namespace, out: Stream) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("always", BoxscoreWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        status: int = args.run(args)
    out.flush()
    if isinstance(out.failure, BrokenPipeError):
        # A build acts on a gate's verdict, whether or not anything read the text to its end.
        return status if vars(args).get("fail_under") or vars(args).get("max_drop") else 141
    if out.failure:
        _say("error", f"cannot write to standard output: {out.failure.strerror}")
        return status or 2
    return status


def _say(kind: str, message: object) -> None:
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase}boxscore: {kind}: {printable(safe_to_show(str(message)))}", file=sys.stderr, flush=True)
