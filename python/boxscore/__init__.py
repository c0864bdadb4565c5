"""Scores object detectors and classifiers, with each well-known evaluator's own numbers."""

from ._classifier import ClassifierResult, evaluate_classifier
from ._confusion import Confusion
from ._core import __version__
from ._curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve
from ._errors import BoxscoreWarning, InputError
from ._points import OperatingPoint, Threshold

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
    "evaluate_classifier",
]
