"""The one place that fills a ledger: for `evaluate`, `Evaluator`, `explain` and a cluster's shards."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import _core
from .._base.arguments import byte_count
from .._base.errors import InputError
from .._base.labels import Label
from .._io.options import ReadOptions, read_options
from .._io.sides import Sides, open_sides
from .._protocol import DEFAULT_PROTOCOL, GEOMETRIES, UNUSED_SIGMAS, Protocol
from .low_score import name_better_split

DEFAULT_MEMORY_BUDGET = 10**9


@dataclass(frozen=True)
class Engine:
    """The checked arguments of an evaluation, and the steps from its input to a ledger."""

    protocol: Protocol
    box_format: str | None
    classes: list[tuple[Label, str]]
    drop_invalid: bool
    keep_boxes: bool
    # In bytes. None is the default.
    memory_budget: int | None
    threads: int | None
    # Whether an update is one batch of many. Such a batch may be all background, and may repeat an image.
    partial: bool

    @staticmethod
    def of(
        *,
        protocol: str | Protocol = DEFAULT_PROTOCOL,
        box_format: str | None = None,
        classes: Sequence[str] | Mapping[Any, str] | None = None,
        on_invalid: str = "raise",
        keep_boxes: bool = True,
        memory_budget: int | str | None = None,
        threads: int | None = None,
        partial: bool = False,
    ) -> Engine:
        """Checks the arguments of `evaluate`."""
        checked = read_options(default_box_format=box_format, on_invalid=on_invalid, threads=threads)
        if keep_boxes and memory_budget is not None:
            raise InputError(
                "boxes that are kept stay in memory, so --memory-budget (memory_budget=) needs "
                "--no-keep-boxes (keep_boxes=False)",
                place="memory_budget",
            )
        return Engine(
            protocol=protocol if isinstance(protocol, Protocol) else Protocol.preset(protocol),
            classes=[] if classes is None else _class_names(classes),
            box_format=checked.default_box_format,
            drop_invalid=checked.drop_invalid,
            keep_boxes=bool(keep_boxes),
            memory_budget=None if memory_budget is None else byte_count(memory_budget, "memory_budget"),
            threads=checked.threads,
            partial=partial,
        )

    @property
    def budget(self) -> int:
        """About how many bytes of rows and outcomes are held before the rest go to temporary files."""
        return self.memory_budget or DEFAULT_MEMORY_BUDGET

    @property
    def ledger_share(self) -> int | None:
        """How many bytes a ledger holds before it spills. One that keeps its boxes never does."""
        return None if self.keep_boxes else min(self.budget // 2, sys.maxsize)

    @cached_property
    def options(self) -> ReadOptions:
        return ReadOptions(
            geometry=self.protocol.geometry,
            infer_geometry=self.protocol._infers_geometry,
            drop_invalid=self.drop_invalid,
            threads=self.threads,
            default_box_format=self.box_format,
            partial=self.partial,
        )

    def protocol_for(self, geometry: str) -> Protocol:
        """The protocol, with its tool's rules for a geometry that the predictions chose."""
        protocol = self.protocol
        is_settled = not protocol._infers_geometry or (geometry == protocol.geometry and not protocol.sigmas)
        return protocol if is_settled else protocol.replace(geometry=geometry)

    def protocol_of(self, ledger: _core.Ledger) -> Protocol:
        """The protocol that a ledger was filled under, with the sigmas that were used."""
        return self.protocol_for(ledger.geometry)._having_used(ledger.sigmas)

    def empty_ledger(self, geometry: str | None = None) -> _core.Ledger:
        rules = self.protocol_for(geometry or self.protocol.geometry)._rules()
        ledger = _core.Ledger.empty(rules, self.classes, self.drop_invalid, self.partial)
        ledger.set_share(self.ledger_share)
        return ledger

    def open(self, truth: Any, predictions: Any, image_ids: Any = None) -> Sides:
        # Rows that wait to be matched may hold as much as the ledger.
        return Sides(*open_sides(truth, predictions, self.options, image_ids), self.ledger_share)

    def geometries(self, sides: Sides) -> list[str] | None:
        """What the predictions are scored as, and then any second group. None if they leave it open."""
        protocol = self.protocol
        if not protocol._infers_geometry:
            return [protocol.geometry]
        predictions = sides.inferred()
        if (main := predictions.scored_as) is None:
            return None
        geometries = [main, *predictions.beside_boxes] if protocol._second_geometry else [main]
        if protocol.sigmas and all(GEOMETRIES[geometry].sigmas is None for geometry in geometries):
            raise InputError(UNUSED_SIGMAS)
        return geometries

    def match(self, truth: _core.Dataset, predictions: _core.Dataset) -> _core.Ledger:
        """A new ledger of two sides that are already read."""
        ledger = self.empty_ledger()
        ledger.update(truth, predictions, self.threads, self.keep_boxes)
        return ledger

    def update(self, ledger: _core.Ledger, sides: Sides, geometry: str) -> _core.Dataset:
        """Matches the sides in the ledger's geometry, and returns the truth. A refusal changes nothing."""
        if sides.sorted:
            true_table, predicted_table = (table.for_geometry(geometry) for table in sides.sorted)
            outline = _core.update_sorted(ledger, true_table, predicted_table, self.threads)
            sides.end_sorted()
            if outline:
                return outline
        truth, predictions = sides.read(geometry)
        try:
            if not self.keep_boxes and (truth.is_stored or predictions.is_stored):
                _core.update_stored(ledger, truth, predictions, self.threads)
            else:
                ledger.update(truth, predictions, self.threads, self.keep_boxes)
        except InputError as error:
            if error.code != "limit":
                name_better_split(error, ledger, (truth, predictions), self.threads)
            raise
        return truth


def _class_names(classes: Sequence[str] | Mapping[Any, str]) -> list[tuple[Label, str]]:
    from .._io import lists

    return lists.names(classes, "classes")
