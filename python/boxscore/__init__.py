"""Scores object detectors and classifiers, with each well-known evaluator's own numbers."""

import importlib as _importlib
import typing as _typing

from ._array_functions import average_precision, box_iou, match, sweep
from ._core import __version__
from ._errors import BoxscoreWarning, InputError
from ._protocol import Protocol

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

# These load when first used, so that a program pays only for what it asks.
if _typing.TYPE_CHECKING:
    from ._analysis.bootstrap import Bootstrap
    from ._analysis.comparison import Comparison, Difference, compare
    from ._analysis.errors import Errors
    from ._analysis.explanation import Explanation, explain
    from ._analysis.matches import Matches
    from ._analysis.resamples import Interval
    from ._calibration import CalibrationCurve
    from ._classifier import ClassifierEvaluator, ClassifierResult, evaluate_classifier
    from ._confusion import Confusion
    from ._curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
    from ._evaluator import Evaluator, evaluate
    from ._points import OperatingPoint, PrintedPoint, Threshold
    from ._read import Predictions, Truth, read_predictions, read_truth
    from ._result import DetectionResult
else:
    _HOMES = {
        "._analysis.bootstrap": ("Bootstrap",),
        "._analysis.comparison": ("Comparison", "Difference", "compare"),
        "._analysis.errors": ("Errors",),
        "._analysis.explanation": ("Explanation", "explain"),
        "._analysis.matches": ("Matches",),
        "._analysis.resamples": ("Interval",),
        "._calibration": ("CalibrationCurve",),
        "._classifier": ("ClassifierEvaluator", "ClassifierResult", "evaluate_classifier"),
        "._confusion": ("Confusion",),
        "._curves": ("ConfidenceCurve", "FrocCurve", "PrCurve", "RocCurve"),
        "._evaluator": ("Evaluator", "evaluate", "Predictions", "Truth", "read_predictions", "read_truth"),
        "._points": ("OperatingPoint", "PrintedPoint", "Threshold"),
        "._result": ("DetectionResult",),
    }

    def __getattr__(name: str) -> object:
        if name in ("compat", "dask"):
            return _importlib.import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(_importlib.import_module(home, __name__), name))
        raise AttributeError(f"module 'boxscore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
