"""The functions and the confusion matrix, on their own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import array
from ..._base.errors import InputError
from ..._protocol import Protocol
from .._yolo import curves, images, pictures
from ._shapes import probiou_matrix

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_PROTOCOL = Protocol.preset("ultralytics")
_IOUV = np.array(_PROTOCOL.iou_thresholds, np.float32)


def box_iou(box1: Any, box2: Any, eps: float = images.EPSILON) -> Any:
    """The IoU of each of `box1` with each of `box2`, in float32. It has no gradient."""
    images.warn_of_gradients("box_iou", box1, box2)
    return images.like(images.iou_matrix(box1, box2, narrow=True, epsilon=eps), box1)


def match_predictions(
    pred_classes: Any, true_classes: Any, iou: Any, use_scipy: bool = False, *, iouv: Any = None
) -> Any:
    """Whether each detection is a hit at each IoU threshold. Earlier detections choose first.

    iou: `[label, detection]`.
    iouv: the thresholds, which Ultralytics takes from its validator; by default 0.5, 0.55 ... 0.95.
    """
    if use_scipy:
        raise NotImplementedError("use_scipy=True is not supported: boxscore only matches greedily")
    labels = images.column(true_classes, "true_classes"), images.column(pred_classes, "pred_classes")
    return images.like(images.hits(iou, labels, _IOUV if iouv is None else iouv, _PROTOCOL), pred_classes)


def compute_ap(
    recall: ArrayLike, precision: ArrayLike
) -> tuple[np.float64, NDArray[np.float64], NDArray[np.float64]]:
    """AP, and the precisions and recalls of the envelope that it is the area under."""
    return curves.knots_and_ap(recall, precision, _PROTOCOL.integration)


def ap_per_class(
    tp: ArrayLike,
    conf: ArrayLike,
    pred_cls: ArrayLike,
    target_cls: ArrayLike,
    plot: bool = False,
    on_plot: Callable[[Path], object] | None = None,
    save_dir: pictures.Folder = Path(),
    names: pictures.Names = None,
    eps: float = curves.EPSILON,
    prefix: str = "",
) -> tuple[NDArray[Any], ...]:
    """tp, fp, precision, recall and F1 at the best mean F1, then AP and the classes that have labels.

    After those seven come precision, recall and F1 at 1,000 confidences, that grid, and the best precision
    at the same 1,000 recalls. Equal confidences keep their input order.
    """
    stats = curves.Stats.read(tp, conf, pred_cls, target_cls)
    found = stats.curves(_PROTOCOL.integration, eps)
    for path in pictures.save_curves(stats, found, names, save_dir, prefix) if plot else ():
        if on_plot:
            on_plot(path)
    return with_curves(stats, found)


class ConfusionMatrix:
    """`matrix` is `[predicted, true]`. Tasks with boxes have the background last."""

    def __init__(
        self, names: Mapping[int, str] | None = None, task: str = "detect", save_matches: bool = False
    ) -> None:
        if save_matches:
            raise NotImplementedError("save_matches=True is not supported; use Ultralytics' own class")
        self.task = task
        self.names = {} if names is None else names
        self.nc = len(self.names)
        side = self.nc + (task not in ("classify", "semantic"))
        self.matrix = np.zeros((side, side))
        self.matches = None

    def process_batch(
        self,
        detections: Mapping[str, Any],
        batch: Mapping[str, Any],
        conf: float = 0.25,
        iou_thres: float = 0.45,
    ) -> None:
        """Count one image. Both sides have "bboxes" and "cls", and the detections also "conf".

        Boxes of five numbers are rotated, and are compared by ProbIoU.
        """
        iou = _similarities(batch["bboxes"], detections["bboxes"])
        labels = (
            images.column(batch["cls"], "batch['cls']", iou.shape[0]),
            images.column(detections["cls"], "detections['cls']", iou.shape[1]),
        )
        scores = images.column(detections["conf"], "detections['conf']", iou.shape[1])
        images.count(self.matrix, iou, labels, scores, confidence=conf, threshold=iou_thres, rule="free")

    def process_cls_preds(self, preds: Sequence[Any], targets: Sequence[Any]) -> None:
        """Count a classifier's batches. A row of `preds` lists classes, the likeliest first."""
        for ranked, true in zip(preds, targets, strict=True):
            chosen = images.column(array(ranked, "preds")[:, 0], "preds")
            sides = np.stack([chosen, images.column(true, "targets", len(chosen))])
            if (unknown := sides[~np.isin(sides, range(self.nc))]).size:
                message = f"a sample has class {unknown[0]:g}, but the matrix has {self.nc} classes"
                raise InputError(message, "classes")
            rows, columns = sides.astype(np.uint32)
            self.matrix += _core.Classification(rows, classes=len(self.matrix), predicted=columns).confusion()

    def tp_fp(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return images.tp_fp(self.matrix, self.nc)

    def plot(
        self,
        normalize: bool = True,
        save_dir: pictures.Folder = "",
        on_plot: Callable[[Path, dict[str, Any]], object] | None = None,
    ) -> None:
        path = Path(save_dir, f"confusion_matrix{'_normalized' if normalize else ''}.png")
        pictures.save_matrix(self.matrix, self.nc, self.names, normalize, path)
        if on_plot:
            on_plot(path, {"type": "confusion_matrix", "matrix": self.matrix.tolist()})

    def print(self) -> None:
        print(images.text(self.matrix))


def with_curves(stats: curves.Stats, found: _core.YoloCurves) -> tuple[NDArray[Any], ...]:
    grid = np.linspace(0, 1, found.envelope.shape[1])
    envelope = found.envelope if len(found.envelope) else np.zeros((1, len(grid)))
    return *stats.printed(found), found.precision, found.recall, found.f1, grid, envelope


def _similarities(truths: Any, predictions: Any) -> NDArray[Any]:
    if any(np.shape(boxes)[1:] == (5,) for boxes in (truths, predictions)):
        return probiou_matrix(truths, predictions)
    return images.iou_matrix(truths, predictions, narrow=True)
