"""An evaluator's settings as they are saved. A released form must go on loading: see src/state."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from .. import _core
from .._protocol import Protocol
from .ledgers import Ledgers


def dumps(arguments: dict[str, Any], faults: dict[str, str]) -> str:
    """Encodes the arguments of `Evaluator`. Labels go in pairs, because JSON's keys are all text."""
    protocol, classes = arguments["protocol"].__getstate__(), list(arguments["classes"].items())
    return json.dumps({**arguments, "protocol": protocol, "classes": classes, "faults": faults})


def loads(text: str) -> tuple[dict[str, Any], dict[str, str]]:
    saved = json.loads(text)
    faults = saved.pop("faults", {})
    protocol = Protocol.__new__(Protocol)
    protocol.__setstate__(saved["protocol"])
    return {**saved, "protocol": protocol, "classes": dict(saved["classes"]) or None}, faults


def save(path: str, arguments: dict[str, Any], ledgers: Ledgers) -> None:
    """Image ids stay as given, even absolute paths: they order ties and reveal repeated images."""
    from .._base import signatures
    from .._base.files import write_file
    from .._base.paths import short_names, without_paths

    stored, short = ledgers.stored(), dict[str, str]()
    for ledger in stored:
        short |= short_names(ledger.sources) | short_names(ledger.files)
        short |= {message: without_paths(message) for message in ledger.messages}
    changes = {old: new for old, new in short.items() if old != new}
    settings = dumps(arguments, {key: without_paths(fault) for key, fault in ledgers.faults.items()})
    write_file(path, partial(_core.save_evaluator, settings, stored, changes), signatures.STATE)
