"""Scores object detectors and classifiers, with each well-known evaluator's own numbers."""

import importlib as _importlib
import typing as _typing

from ._base.errors import BoxscoreWarning, InputError
from ._core import __version__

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
    "KeypointErrors",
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
    "rotated_corners",
    "rotated_iou",
    "sweep",
]

# These load when first used, so that a program pays only for what it asks. NumPy loads with them, and so
# after the command has prepared for it.
if _typing.TYPE_CHECKING:
    from ._classifier import ClassifierEvaluator, ClassifierResult, evaluate_classifier
    from ._detection.bootstrap import Bootstrap
    from ._detection.compare import Comparison, compare
    from ._detection.errors import Errors
    from ._detection.evaluator import Evaluator, evaluate
    from ._detection.explain import Explanation, explain
    from ._detection.keypoint_errors import KeypointErrors
    from ._detection.matches import Matches
    from ._detection.result import DetectionResult
    from ._io.read import Predictions, Truth, read_predictions, read_truth
    from ._metrics.array_functions import (
        average_precision,
        box_iou,
        match,
        rotated_corners,
        rotated_iou,
        sweep,
    )
    from ._metrics.calibration import CalibrationCurve
    from ._metrics.confusion import Confusion
    from ._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
    from ._metrics.intervals import Difference, Interval
    from ._metrics.thresholds import OperatingPoint, PrintedPoint, Threshold
    from ._protocol import Protocol
else:
    _HOMES = {
        "._detection.bootstrap": ("Bootstrap",),
        "._detection.compare": ("Comparison", "compare"),
        "._detection.errors": ("Errors",),
        "._detection.explain": ("Explanation", "explain"),
        "._detection.keypoint_errors": ("KeypointErrors",),
        "._detection.matches": ("Matches",),
        "._metrics.array_functions": (
            "average_precision",
            "box_iou",
            "match",
            "rotated_corners",
            "rotated_iou",
            "sweep",
        ),
        "._protocol": ("Protocol",),
        "._metrics.intervals": ("Difference", "Interval"),
        "._metrics.calibration": ("CalibrationCurve",),
        "._classifier": ("ClassifierEvaluator", "ClassifierResult", "evaluate_classifier"),
        "._metrics.confusion": ("Confusion",),
        "._metrics.curves": ("ConfidenceCurve", "FrocCurve", "PrCurve", "RocCurve"),
        # Whoever reads a side goes on to evaluate it, so these load together.
        "._detection.evaluator": (
            "Evaluator",
            "evaluate",
            "Predictions",
            "Truth",
            "read_predictions",
            "read_truth",
        ),
        "._metrics.thresholds": ("OperatingPoint", "PrintedPoint", "Threshold"),
        "._detection.result": ("DetectionResult",),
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
