"""The one place that fills a ledger: for `evaluate`, `Evaluator`, `explain` and a cluster's shards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label
from .._io.options import ReadOptions, read_options
from .._io.sides import open_sides, stream_parts
from .._protocol import DEFAULT_PROTOCOL, Protocol
from .low_score import name_better_split


@dataclass(frozen=True)
class Engine:
    """The checked arguments of an evaluation, and the steps from its input to a ledger."""

    protocol: Protocol
    box_format: str | None
    classes: list[tuple[Label, str]]
    drop_invalid: bool
    keep_boxes: bool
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
        threads: int | None = None,
        partial: bool = False,
    ) -> Engine:
        """Checks the arguments of `evaluate`."""
        checked = read_options(default_box_format=box_format, on_invalid=on_invalid, threads=threads)
        return Engine(
            protocol=protocol if isinstance(protocol, Protocol) else Protocol.preset(protocol),
            classes=[] if classes is None else _class_names(classes),
            box_format=checked.default_box_format,
            drop_invalid=checked.drop_invalid,
            keep_boxes=bool(keep_boxes),
            threads=checked.threads,
            partial=partial,
        )

    @cached_property
    def options(self) -> ReadOptions:
        return ReadOptions(
            geometry=self.protocol.geometry,
            drop_invalid=self.drop_invalid,
            threads=self.threads,
            default_box_format=self.box_format,
            partial=self.partial,
        )

    def empty_ledger(self) -> _core.Ledger:
        return _core.Ledger.empty(self.protocol._rules(), self.classes, self.drop_invalid, self.partial)

    def read(self, truth: Any, predictions: Any) -> tuple[_core.Dataset, _core.Dataset]:
        true, predicted = open_sides(truth, predictions, self.options)
        return true.read(), predicted.read()

    def match(self, truth: _core.Dataset, predictions: _core.Dataset) -> _core.Ledger:
        """A new ledger of two sides that are already read."""
        ledger = self.empty_ledger()
        ledger.update(truth, predictions, self.threads, self.keep_boxes)
        return ledger

    def update(self, ledger: _core.Ledger, truth: Any, predictions: Any, image_ids: Any = None) -> None:
        """Reads and matches any input. If it is refused, the ledger is unchanged."""
        true, predicted = open_sides(truth, predictions, self.options, image_ids)
        if not self.keep_boxes and (parts := stream_parts(true, predicted)) > 1:
            dataset, outline = true.read(), predicted.read("outline")
            _core.update_in_parts(ledger, dataset, outline, parts, predicted.read, self.threads)
            return
        datasets = true.read(), predicted.read()
        try:
            ledger.update(*datasets, self.threads, self.keep_boxes)
        except InputError as error:
            name_better_split(error, ledger, datasets, self.threads)
            raise


def _class_names(classes: Sequence[str] | Mapping[Any, str]) -> list[tuple[Label, str]]:
    from .._io import lists

    return lists.names(classes, "classes")
