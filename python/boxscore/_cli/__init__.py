"""The `boxscore` command. Exit status: 0 done, 1 a gate failed, 2 bad input or usage."""

from __future__ import annotations

import argparse
import functools
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from .. import __version__
from .._base.errors import BoxscoreWarning, InputError
from .._render.text import printable
from . import classify, compare, evaluate, explain, run, threshold
from .streams import Stream


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="boxscore",
        allow_abbrev=False,
        description="Score object detectors and classifiers, with each well-known evaluator's own numbers.",
        epilog="Exit status: 0 done, 1 a gate failed, 2 bad input or usage. See `boxscore COMMAND --help`.",
    )
    parser.add_argument("--version", action="version", version=f"boxscore {__version__}")
    # An abbreviation that works today would be broken by the next flag that starts alike.
    strict: Any = functools.partial(argparse.ArgumentParser, allow_abbrev=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, parser_class=strict)
    for module in (evaluate, threshold, explain, compare, classify, run):
        module.add_command(commands)
    return parser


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
            args = _parser().parse_args(argv)
            if args.run is not run.run:
                return _run(args, out)
        except (InputError, OSError, MemoryError) as error:
            _say("error", str(error) or "out of memory")
            return 2
        except KeyboardInterrupt:
            return 130
    # A script's streams, errors and warnings are its own, and behave as Python has them.
    run.run(args)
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
    print(f"{erase}boxscore: {kind}: {printable(str(message))}", file=sys.stderr, flush=True)
