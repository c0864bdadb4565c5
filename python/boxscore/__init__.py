"""Scores object detectors and classifiers, with each well-known evaluator's own numbers."""

from ._array_functions import average_precision, box_iou, match, sweep
from ._evaluator import Evaluator, evaluate
from ._protocol import Protocol
from ._read import Predictions, Truth, read_predictions, read_truth
from ._result import DetectionResult
from ._classifier import ClassifierResult, evaluate_classifier
from ._confusion import Confusion
from ._core import __version__
from ._curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
from ._errors import BoxscoreWarning, InputError
from ._points import OperatingPoint, PrintedPoint, Threshold

__all__ = [
    "BoxscoreWarning",
    "ClassifierResult",
    "ConfidenceCurve",
    "Confusion",
    "FrocCurve",
    "InputError",
    "OperatingPoint",
    "PrCurve",
    "RocCurve",
    "Threshold",
    "__version__",
    "average_precision",
    "box_iou",
    "match",
    "sweep",
    "Evaluator",
    "evaluate",
    "Protocol",
    "Predictions",
    "Truth",
    "read_predictions",
    "read_truth",
    "DetectionResult",
    "PrintedPoint",
    "evaluate_classifier",
]
