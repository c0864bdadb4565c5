"""An evaluator's settings as they are saved. A released form must go on loading: see src/state."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from .. import _core
from .._protocol import Protocol


def dumps(arguments: dict[str, Any]) -> str:
    """Encodes the arguments of `Evaluator`. Labels go in pairs, because JSON's keys are all text."""
    protocol, classes = arguments["protocol"].__getstate__(), list(arguments["classes"].items())
    return json.dumps({**arguments, "protocol": protocol, "classes": classes})


def loads(text: str) -> dict[str, Any]:
    saved = json.loads(text)
    protocol = Protocol.__new__(Protocol)
    protocol.__setstate__(saved["protocol"])
    return {**saved, "protocol": protocol, "classes": dict(saved["classes"]) or None}


def save(path: str, arguments: dict[str, Any], ledger: _core.Ledger) -> None:
    """Image ids stay as given, even absolute paths: they order ties and reveal repeated images."""
    from .._base import signatures
    from .._base.files import write_file
    from .._base.paths import short_names, without_paths

    short = short_names(ledger.sources) | short_names(ledger.files)
    short |= {message: without_paths(message) for message in ledger.messages}
    changes = {old: new for old, new in short.items() if old != new}
    write_file(path, partial(_core.save_evaluator, dumps(arguments), ledger, changes), signatures.STATE)
