"""The result of an evaluation on a cluster."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from .. import _core
from .._detection.digest import Digest, needs_ledger
from .._detection.result import DetectionResult
from .._detection.scores import Scores


@dataclass(frozen=True, eq=False, repr=False)
class ClusterResult(DetectionResult):
    """Its ledger is empty: the real ones never left the workers."""

    _digest: Digest

    def at(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_ledger("at()")

    def best_threshold(self, **_: Any) -> NoReturn:
        raise needs_ledger("choosing a threshold (the best F1 is in to_dict())")

    def calibration(self, **_: Any) -> NoReturn:
        raise needs_ledger("calibration()")

    def _pairing(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_ledger("confusion() or matches()")

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self.protocol, self._digest)

    def _class_sweeps(self, position: int) -> list[_core.Sweep]:
        return self._digest.sweeps(position)
