"""Functions of `sklearn.metrics` 1.9, with the same arguments and results. scikit-learn is not needed.

Bad input raises `InputError`, a `ValueError`. Unlike scikit-learn, these refuse negative weights.
"""

from ._areas import average_precision_score, roc_auc_score
from ._curves import auc, precision_recall_curve, roc_curve
from ._decisions import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)

__all__ = [
    "accuracy_score",
    "auc",
    "average_precision_score",
    "confusion_matrix",
    "f1_score",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]
