from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__version__: str

_Floats: TypeAlias = NDArray[np.float64]

# Sweeps. A point is tp, fp, fn, precision, recall, F-score; a curve's columns put confidence first.

@final
class Sweep:
    @property
    def positives(self) -> float: ...
    def point(self, confidence: float, beta: float) -> list[float]: ...
    def curve(self, beta: float) -> Curve: ...
    def roc(self, negatives: float) -> tuple[_Floats, _Floats, _Floats, float]: ...

@final
class Curve:
    def columns(self) -> list[_Floats]: ...
    def best(
        self, min_precision: float | None, min_recall: float | None, max_fp: float | None
    ) -> tuple[float, bool] | None: ...

def mean_point(sweeps: Sequence[Sweep], confidences: Sequence[float], beta: float) -> list[float]: ...
def mean_curve(sweeps: Sequence[Sweep], beta: float, threads: int | None) -> Curve: ...
