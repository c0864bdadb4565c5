"""An evaluator's settings as they are saved. A released form must go on loading: see src/state."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from .. import _core
from .._protocol import Protocol
from .engine import DEFAULT_MEMORY_BUDGET
from .ledgers import Findings, Ledgers


def dumps(arguments: dict[str, Any], findings: Findings) -> str:
    """Encodes the arguments of `Evaluator`. Labels go in pairs, because JSON's keys are all text."""
    import json

    protocol, classes = arguments["protocol"].__getstate__(), list(arguments["classes"].items())
    found = [findings.faults, sorted(findings.predicted), sorted(findings.labelled)]
    return json.dumps({**arguments, "protocol": protocol, "classes": classes, "findings": found})


def load(saved: bytes | str) -> tuple[dict[str, Any], list[_core.Ledger], Findings]:
    """The arguments, ledgers and findings in some bytes, or in the file at a path."""
    settings, ledgers = _core.load_evaluator(saved, _share_while_loading(_core.saved_settings(saved)))
    arguments, findings = loads(settings)
    return arguments, ledgers, findings


def _share_while_loading(settings: str | None) -> int:
    """A larger machine may have saved the state, so its budget can only lower the default."""
    import json

    try:
        budget = int(json.loads(settings or "")["memory_budget"])
    except (ValueError, TypeError, KeyError, OverflowError):
        # Either none was given, or the state is corrupt, which loading it will tell.
        budget = DEFAULT_MEMORY_BUDGET
    return max(0, min(budget, DEFAULT_MEMORY_BUDGET)) // 2


def loads(text: str) -> tuple[dict[str, Any], Findings]:
    import json

    saved = json.loads(text)
    faults, predicted, labelled = saved.pop("findings", ({}, (), ()))
    findings = Findings(faults, set(predicted), set(labelled))
    protocol = Protocol.__new__(Protocol)
    protocol.__setstate__(saved["protocol"])
    return {**saved, "protocol": protocol, "classes": dict(saved["classes"]) or None}, findings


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
    faults = {key: without_paths(fault) for key, fault in ledgers.findings.faults.items()}
    settings = dumps(arguments, replace(ledgers.findings, faults=faults))
    write_file(path, partial(_core.save_evaluator, settings, stored, changes), signatures.STATE)
