"""Functions of `sklearn.metrics` 1.9, with the same arguments and results. scikit-learn is not needed.

Bad input raises `InputError`, a `ValueError`. Unlike scikit-learn, these refuse negative weights.
"""

from ._agreement import balanced_accuracy_score, cohen_kappa_score, matthews_corrcoef
from ._areas import average_precision_score, roc_auc_score
from ._curves import auc, det_curve, precision_recall_curve, roc_curve
from ._decisions import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    jaccard_score,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from ._report import classification_report
from ._scores import brier_score_loss, log_loss, top_k_accuracy_score

__all__ = [
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "det_curve",
    "f1_score",
    "fbeta_score",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
]
