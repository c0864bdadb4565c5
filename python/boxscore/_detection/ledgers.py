"""An evaluation's ledgers, one for each geometry that its input can be scored in.

Where the protocol names no geometry, each batch narrows the choice. One with predictions keeps what they are
scored as. One without keeps whatever its truth holds. So the outcome does not depend on how the images are
cut into batches, or on their order.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from .._base.errors import InputError
from .._io.sides import Sides
from .._protocol import DEFAULT_GEOMETRY, GEOMETRIES
from .engine import Engine
from .scores import Scores

_BESIDE_BOXES = [name for name, row in GEOMETRIES.items() if not row.is_box]
_INCOMPLETE = "some batches lack its shapes; give every batch the same shapes"


@dataclass
class Findings:
    """What the batches have shown of the geometries. It only grows, so their order does not matter."""

    # Why a geometry could not be scored.
    faults: dict[str, str] = field(default_factory=dict)
    # The second groups that any prediction has, and those that any truth has.
    predicted: set[str] = field(default_factory=set)
    labelled: set[str] = field(default_factory=set)

    def __or__(self, other: Findings) -> Findings:
        return Findings(
            other.faults | self.faults, self.predicted | other.predicted, self.labelled | other.labelled
        )


class Ledgers:
    def __init__(
        self, engine: Engine, ledgers: Iterable[_core.Ledger] = (), findings: Findings | None = None
    ) -> None:
        self.engine = engine
        # Boxes come first. It is empty while every geometry is still open.
        self.by_geometry = {ledger.geometry: ledger for ledger in ledgers if ledger.batches}
        if not engine.protocol._infers_geometry and not self.by_geometry:
            self.by_geometry[engine.protocol.geometry] = engine.empty_ledger()
        for ledger in self.by_geometry.values():
            ledger.set_share(engine.ledger_share)
        self.findings = findings or Findings()
        # It keeps the ledgers in step. A ledger that stands alone is updated under its own lock.
        self._lock = threading.Lock()

    def update(self, truth: Any, predictions: Any, image_ids: Any = None) -> None:
        """Reads and matches any input. If it is refused, nothing changes."""
        engine = self.engine
        sides = engine.open(truth, predictions, image_ids)
        try:
            offered = engine.geometries(sides)
            held = self.by_geometry
            if len(held) == 1 and (offered is None or offered[0] in held):
                [(geometry, ledger)] = held.items()
                truth = engine.update(ledger, sides, geometry)
                if engine.protocol._second_geometry:
                    self._note(truth, offered)
                return
            with self._lock:
                self._narrow(sides, offered)
        except BaseException:
            sides.close()
            raise

    def merge(self, others: Sequence[Ledgers], padded: bool) -> None:
        copies = [other.copy() for other in others]
        with self._lock:
            geometries = list(self.by_geometry or GEOMETRIES)
            for other in copies:
                geometries = self._common(
                    geometries, other.by_geometry or GEOMETRIES, "another evaluator's images"
                )
            merged = {geometry: self._ledger(geometry) for geometry in geometries}
            if len(merged) > 1:
                merged = {geometry: ledger.copy(self.engine.threads) for geometry, ledger in merged.items()}
            for geometry, ledger in merged.items():
                ledger.merge([other._ledger(geometry) for other in copies], padded, self.engine.threads)
            if any(each.by_geometry for each in (self, *copies)):
                self.by_geometry = merged
            for other in copies:
                self.findings |= other.findings

    def copy(self) -> Ledgers:
        def copy_of(held: dict[str, _core.Ledger]) -> Ledgers:
            copy = Ledgers(self.engine, findings=self.findings | Findings())
            copy.by_geometry = {geometry: each.copy(self.engine.threads) for geometry, each in held.items()}
            return copy

        # Copying matches the batches that wait. Under the lock, a signal's handler that saves would hang.
        if len(held := self.by_geometry) <= 1:
            return copy_of(held)
        with self._lock:
            return copy_of(self.by_geometry)

    def stored(self) -> list[_core.Ledger]:
        """The ledgers to save or to score, of which there is at least one."""
        return list(self.by_geometry.values()) or [self.engine.empty_ledger()]

    def scores(self) -> Scores:
        """It shares the ledgers, so they must not be updated afterwards."""
        engine = self.engine
        main, *others = self.stored()
        if not main.has_predictions:
            return Scores(engine.protocol_of(main), main, engine.threads)
        found = self.findings
        lost = (found.predicted & found.labelled) - self.by_geometry.keys()
        is_expected = engine.protocol._infers_geometry and main.geometry == DEFAULT_GEOMETRY
        return Scores(
            engine.protocol_of(main),
            main,
            engine.threads,
            others=tuple(Scores(engine.protocol_of(each), each, engine.threads) for each in others),
            unscored=tuple(
                (each, found.faults.get(each, _INCOMPLETE)) for each in sorted(lost) if is_expected
            ),
        )

    def _ledger(self, geometry: str) -> _core.Ledger:
        return self.by_geometry.get(geometry) or self.engine.empty_ledger(geometry)

    def _narrow(self, sides: Sides, offered: Sequence[str] | None) -> None:
        # Only a later batch could call for another geometry.
        wanted = list(offered or (GEOMETRIES if self.engine.partial else [self.engine.protocol.geometry]))
        main, *others = self._common(list(self.by_geometry or GEOMETRIES), wanted, "these predictions")
        ledgers = {geometry: self._ledger(geometry) for geometry in (main, *others)}
        counts, faults = [(ledger, ledger.updates) for ledger in ledgers.values()], {}
        truth = self.engine.update(ledgers[main], sides, main)
        try:
            for geometry in others:
                ledger = ledgers.pop(geometry)
                # Some truths can be read as rotated boxes without saying so.
                if geometry not in _BESIDE_BOXES or truth.may_hold(geometry) or ledger.has_truth:
                    try:
                        self.engine.update(ledger, sides, geometry)
                        ledgers[geometry] = ledger
                    except InputError as error:
                        faults[geometry] = str(error)
        except BaseException:
            # An interruption must not leave this batch in only some of the ledgers.
            for ledger, updates in counts:
                ledger.undo(updates)
            raise
        self.by_geometry = ledgers
        self.findings.faults |= faults
        self._note(truth, offered)

    def _note(self, truth: _core.Dataset, offered: Sequence[str] | None) -> None:
        if offered:
            self.findings.predicted.update(offered[1:])
        if truth.scored_as:
            self.findings.labelled.update(filter(truth.may_hold, _BESIDE_BOXES))

    def _common(self, earlier: Sequence[str], later: Iterable[str], what: str) -> list[str]:
        later = list(later)
        if common := [geometry for geometry in earlier if geometry in later]:
            return common
        if fault := self.findings.faults.get(later[0]):
            raise InputError(fault, "geometry")
        raise InputError(
            f"{what} are scored in the geometry {later[0]}, and the earlier images in {earlier[0]}; give "
            "every batch the same shapes, or name the protocol's geometry",
            "geometry",
        )
