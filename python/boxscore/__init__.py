"""Scores object detectors and classifiers, with each well-known evaluator's own numbers."""

import importlib as _importlib
import typing as _typing

from ._analysis.bootstrap import Bootstrap
from ._analysis.comparison import Comparison, Difference, compare
from ._analysis.errors import Errors
from ._analysis.explanation import Explanation, explain
from ._analysis.matches import Matches
from ._analysis.resamples import Interval
from ._array_functions import average_precision, box_iou, match, sweep
from ._calibration import CalibrationCurve
from ._classifier import ClassifierEvaluator, ClassifierResult, evaluate_classifier
from ._confusion import Confusion
from ._core import __version__
from ._curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
from ._errors import BoxscoreWarning, InputError
from ._evaluator import Evaluator, evaluate
from ._points import OperatingPoint, PrintedPoint, Threshold
from ._protocol import Protocol
from ._read import Predictions, Truth, read_predictions, read_truth
from ._result import DetectionResult

__all__ = [
    "Bootstrap",
    "BoxscoreWarning",
    "CalibrationCurve",
    "ClassifierEvaluator",
    "ClassifierResult",
    "Comparison",
    "ConfidenceCurve",
    "Confusion",
    "DetectionResult",
    "Difference",
    "Errors",
    "Evaluator",
    "Explanation",
    "FrocCurve",
    "InputError",
    "Interval",
    "Matches",
    "OperatingPoint",
    "PrCurve",
    "Predictions",
    "PrintedPoint",
    "Protocol",
    "RocCurve",
    "Threshold",
    "Truth",
    "__version__",
    "average_precision",
    "box_iou",
    "compare",
    "evaluate",
    "evaluate_classifier",
    "explain",
    "match",
    "read_predictions",
    "read_truth",
    "sweep",
]


if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in ("compat", "dask"):
            raise AttributeError(f"module 'boxscore' has no attribute {name!r}")
        return _importlib.import_module(f"{__name__}.{name}")
