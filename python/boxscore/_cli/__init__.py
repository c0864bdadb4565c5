"""The `boxscore` command. Exit status: 0 done, 1 a gate failed, 2 bad input or usage."""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, TextIO

from .. import __version__
from .._errors import BoxscoreWarning, InputError
from .._text import printable
from . import classify, compare, evaluate, explain, run, threshold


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
    try:
        # Parsing writes too, and Python 3.10's argparse lets a failed write of --help through.
        args = _parse(argv)
        if args.run is not run.run:
            return _run(args)
    except BrokenPipeError:
        return 141
    except (InputError, OSError, MemoryError) as error:
        _say("error", str(error) or "out of memory")
        return 2
    except KeyboardInterrupt:
        return 130
    # A script's errors and warnings are its own, and appear as Python shows them.
    run.run(args)
    return 0


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    try:
        return _parser().parse_args(argv)
    except SystemExit:
        with contextlib.suppress(OSError):
            _flush()
        raise


def _run(args: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", BoxscoreWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            status: int = args.run(args)
    finally:
        _flush()
    return status


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        _discard(sys.stdout)
        raise


def _say(kind: str, message: object) -> None:
    """A message that nobody can read does not stop the run."""
    if sys.stderr is None:
        return
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    try:
        print(f"{erase}boxscore: {kind}: {printable(str(message))}", file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """The interpreter flushes once more on exit, and would report a closed pipe or a full disk there."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
