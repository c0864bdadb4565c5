"""AP and recall by class, area range, IoU threshold and cap."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import choice, frozen, number, whole
from .._base.errors import InputError
from .._protocol import FREQUENCIES, Protocol
from .._sweeps import Classes
from .digest import Digest

if TYPE_CHECKING:
    from numpy.typing import NDArray


def mean(values: NDArray[np.float64]) -> float:
    """The mean of the defined values, or NaN."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else math.nan


class Metric(NamedTuple):
    """The arguments of `Scores.select`, and the classes that the mean is over."""

    kind: str
    iou: float | None = None
    area: str = "all"
    cap: int | None = None
    classes: NDArray[np.bool_] | slice = slice(None)


class Scores:
    """Arrays are `[class, area, threshold]`, with NaN where a class has no counted truth."""

    def __init__(self, protocol: Protocol, digest: _core.Ranking | Digest) -> None:
        self.protocol, self.digest, self.main = protocol, digest, protocol._main()
        classes = digest.classes()
        labels, names, truths, predictions = zip(*classes, strict=True) if classes else ((),) * 4
        self.classes = Classes(labels, names)
        self.truths = frozen(np.array(truths, dtype=np.int64))
        self.predictions = frozen(np.array(predictions, dtype=np.int64))
        self.areas = ["all", *protocol.area_ranges]
        cap = protocol.max_detections
        self.lower_caps = protocol._lower_caps()
        ap, *recalls = self._compute(cap, self.lower_caps)
        self._ap = {cap: ap}
        self._recall = dict(zip([cap, *self.lower_caps], recalls, strict=True))

    @property
    def ranking(self) -> _core.Ranking:
        """For the questions that a digest cannot answer."""
        return self.digest.whole("this question") if isinstance(self.digest, Digest) else self.digest

    def position(self, iou: float | None) -> int:
        if iou is None:
            return self.main
        position = self.protocol._position(number(iou, "iou", 0, 1))
        if position is None:
            known = ", ".join(f"{threshold:g}" for threshold in self.protocol.iou_thresholds)
            raise InputError(
                f"iou {iou} is not among the protocol's thresholds ({known}); evaluate with "
                f"Protocol.preset({self.protocol.name!r}).replace(iou_thresholds=[{iou}])"
            )
        return position

    def select(self, metric: str, iou: float | None, area: str, cap: int | None) -> NDArray[np.float64]:
        """`[class, threshold]` of "ap" or "recall". None means every threshold, and the protocol's cap."""
        own = self.protocol.max_detections
        cap = own if cap is None else whole(cap, "max_detections", 1, _core.MAX_CAP)
        if own and cap and cap > own:
            raise InputError(
                f"max_detections is {cap}, and only the top {own} were matched; evaluate with "
                f"Protocol.preset({self.protocol.name!r}).replace(max_detections={cap})"
            )
        table = self._ap if metric == "ap" else self._recall
        if cap not in table:
            self._ap[cap], self._recall[cap] = self._compute(cap, [])
        values = table[cap][:, self.areas.index(choice(area, "area", self.areas))]
        return values if iou is None else values[:, [self.position(iou)]]

    def ap_at(self, iou: float) -> NDArray[np.float64]:
        """Each class's AP, or NaN for all if the protocol lacks this threshold."""
        if self.protocol._position(iou) is None:
            return np.full(len(self.truths), math.nan)
        return self.select("ap", iou, "all", None)[:, 0]

    def metrics(self) -> dict[str, float]:
        return {name: self.value(metric) for name, metric in self.summary.items()}

    def value(self, metric: Metric) -> float:
        if metric.iou is not None and self.protocol._position(metric.iou) is None:
            return math.nan
        return mean(self.select(metric.kind, metric.iou, metric.area, metric.cap)[metric.classes])

    @cached_property
    def summary(self) -> dict[str, Metric]:
        """Every summary figure that the protocol defines, by name."""
        summary = {"map": Metric("ap"), "map50": Metric("ap", iou=0.5), "map75": Metric("ap", iou=0.75)}
        summary.update({f"map_{area}": Metric("ap", area=area) for area in self.areas[1:]})
        if self.protocol._federated:
            known = dict(self.digest.frequencies())
            for frequency in FREQUENCIES:
                chosen = np.array([known.get(label) == frequency for label in self.classes.labels], bool)
                summary[f"map_{frequency}"] = Metric("ap", classes=chosen)
        if self.protocol._recall_caps is not None:
            summary.update({f"mar{cap}": Metric("recall", cap=cap) for cap in self.lower_caps})
            summary[f"mar{self.protocol.max_detections or ''}"] = Metric("recall")
        summary.update({f"mar_{area}": Metric("recall", area=area) for area in self.areas[1:]})
        return summary

    def _compute(self, cap: int | None, lower_caps: list[int]) -> list[NDArray[np.float64]]:
        shape = (len(self.truths), len(self.areas), len(self.protocol.iou_thresholds))
        arrays = [values.reshape(shape) for values in self.digest.scores(cap, lower_caps)]
        if not self.digest.sized:
            for values in arrays:
                values[:, 1:] = math.nan
        return arrays
