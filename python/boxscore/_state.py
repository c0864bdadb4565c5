"""An evaluator's settings as they are saved. A released form must go on loading: see src/state.rs."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from typing import Any

from ._errors import InputError
from ._protocol import Protocol


def dumps(arguments: dict[str, Any]) -> str:
    """From the arguments of `Evaluator`. Labels go in pairs, because JSON's keys are all text."""
    protocol, classes = dataclasses.asdict(arguments["protocol"]), list(arguments["classes"].items())
    return json.dumps({**arguments, "protocol": protocol, "classes": classes})


def loads(text: str) -> dict[str, Any]:
    saved = json.loads(text)
    protocol = Protocol(**{key: _tuples(value) for key, value in saved["protocol"].items()})
    return {**saved, "protocol": protocol, "classes": dict(saved["classes"]) or None}


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """Yields a path to write, which takes the place of `path` only once it is whole."""
    import tempfile

    target = os.path.realpath(path)
    with (
        explained("write", path),
        tempfile.TemporaryDirectory("", ".boxscore-", os.path.dirname(target)) as staging,
    ):
        yield os.path.join(staging, "state")
        os.replace(os.path.join(staging, "state"), target)


@contextlib.contextmanager
def explained(verb: str, path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot {verb} {os.fspath(path)!r}: {error.strerror or error}; check the path"
        ) from error


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
