"""Bootstrap intervals of a figure, and of the difference between two figures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._base.arguments import jsonable
from .._render.document import Displayed, Document
from .._render.text import rate, signed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Interval(Displayed):
    """A figure of the whole set of images, and its 95% interval."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        return {key: jsonable(value) for key, value in vars(self).items()}

    def _document(self) -> Document:
        return Document(f"{rate(self.value)} ({rate(self.low)} to {rate(self.high)})")


@dataclass(frozen=True, kw_only=True)
class Difference(Displayed):
    """One figure of both results. `difference` is `b - a`, and `low` to `high` is its paired 95% interval."""

    a: float
    b: float
    difference: float
    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        return {key: jsonable(value) for key, value in vars(self).items()}

    def _document(self) -> Document:
        interval = f"{signed(self.low)} to {signed(self.high)}"
        return Document(f"{rate(self.a)} -> {rate(self.b)}: {signed(self.difference)} ({interval})")


class Estimate(NamedTuple):
    """A figure, and the same figure in each resample. A resample that drew no truth for it has NaN."""

    value: float
    samples: NDArray[np.float64]

    def interval(self) -> Interval:
        return Interval(**_core.interval(self))

    def less(self, baseline: Estimate) -> Difference:
        """The baseline must come from the same resamples."""
        gap = _core.interval(self, baseline)
        return Difference(
            a=baseline.value, b=self.value, difference=gap["value"], low=gap["low"], high=gap["high"]
        )
