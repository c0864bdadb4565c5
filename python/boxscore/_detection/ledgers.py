"""An evaluation's ledgers, one for each geometry that its input can be scored in.

Where the protocol names no geometry, each batch narrows the choice. One with predictions keeps what they are
scored as. One without keeps whatever its truth holds. So the outcome does not depend on how the images are
cut into batches, or on their order.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _core
from .._base.errors import InputError
from .._io.sides import Sides
from .._protocol import GEOMETRIES
from .engine import Engine
from .scores import Scores


class Ledgers:
    def __init__(
        self, engine: Engine, ledgers: Iterable[_core.Ledger] = (), faults: dict[str, str] | None = None
    ) -> None:
        self.engine = engine
        # Boxes come first. It is empty while every geometry is still open.
        self.by_geometry = {ledger.geometry: ledger for ledger in ledgers if not ledger.is_empty}
        if not engine.protocol._infers_geometry and not self.by_geometry:
            self.by_geometry[engine.protocol.geometry] = engine.empty_ledger()
        # Why a geometry that the input holds could not be scored.
        self.faults = faults or {}
        # It keeps the ledgers in step. A ledger that stands alone needs no more than its own lock.
        self._lock = threading.Lock()

    def update(self, truth: Any, predictions: Any, image_ids: Any = None) -> None:
        """Reads and matches any input. If it is refused, nothing changes."""
        engine = self.engine
        sides = engine.open(truth, predictions, image_ids)
        offered = engine.geometries(sides)
        held = self.by_geometry
        if len(held) == 1 and not self.faults and (offered is None or offered[0] in held):
            [(geometry, ledger)] = held.items()
            engine.update(ledger, sides, geometry)
            return
        with self._lock:
            self._narrow(sides, offered)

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
                merged = {geometry: ledger.copy() for geometry, ledger in merged.items()}
            for geometry, ledger in merged.items():
                ledger.merge([other._ledger(geometry) for other in copies], padded)
            if any(each.by_geometry for each in (self, *copies)):
                self.by_geometry = merged
            self.faults = {key: fault for each in (*copies, self) for key, fault in each.faults.items()}

    def copy(self) -> Ledgers:
        with self._lock:
            copy = Ledgers(self.engine, faults=dict(self.faults))
            copy.by_geometry = {geometry: ledger.copy() for geometry, ledger in self.by_geometry.items()}
            return copy

    def stored(self) -> list[_core.Ledger]:
        """There is always one."""
        return list(self.by_geometry.values()) or [self.engine.empty_ledger()]

    def scores(self) -> Scores:
        """It shares the ledgers, so they must not be updated afterwards."""
        engine = self.engine
        main, *others = self.stored()
        if not main.has_predictions:
            return Scores(engine.protocol_of(main), main, engine.threads)
        return Scores(
            engine.protocol_of(main),
            main,
            engine.threads,
            others=tuple(Scores(engine.protocol_of(each), each, engine.threads) for each in others),
            unscored=tuple(self.faults.items()),
        )

    def _ledger(self, geometry: str) -> _core.Ledger:
        return self.by_geometry.get(geometry) or self.engine.empty_ledger(geometry)

    def _narrow(self, sides: Sides, offered: Sequence[str] | None) -> None:
        # Only a later batch could call for another geometry.
        wanted = list(offered or (GEOMETRIES if self.engine.partial else [self.engine.protocol.geometry]))
        main, *others = self._common(list(self.by_geometry or GEOMETRIES), wanted, "these predictions")
        ledgers = {geometry: self._ledger(geometry) for geometry in (main, *others)}
        truth = self.engine.update(ledgers[main], sides, main)
        # An interruption from here on must not leave a ledger that lacks this batch.
        self.by_geometry = {main: ledgers[main]}
        self.faults = {key: fault for key, fault in self.faults.items() if key in wanted}
        self.faults |= dict.fromkeys(others, "the evaluation was interrupted")
        kept = dict(self.by_geometry)
        faults = {key: fault for key, fault in self.faults.items() if key not in others}
        for geometry in others:
            if not (truth.may_hold(geometry) or ledgers[geometry].has_truth):
                continue
            try:
                self.engine.update(ledgers[geometry], sides, geometry)
                kept[geometry] = ledgers[geometry]
            except InputError as error:
                faults[geometry] = str(error)
        self.by_geometry, self.faults = kept, faults

    def _common(self, earlier: Sequence[str], later: Iterable[str], what: str) -> list[str]:
        later = list(later)
        if common := [geometry for geometry in earlier if geometry in later]:
            return common
        if later[0] in self.faults:
            raise InputError(self.faults[later[0]], "geometry")
        raise InputError(
            f"{what} are scored in the geometry {later[0]}, and the earlier images in {earlier[0]}; give "
            "every batch the same shapes, or name the protocol's geometry",
            "geometry",
        )
