"""YOLOv5's metric functions (6.2 onward), with the same arguments and results. YOLOv5 is not needed.

Boxes are corners, in pixels. Tensors give tensors on the same device, and arrays give arrays.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import array, whole
from .._base.errors import InputError
from .._protocol import Protocol
from ._yolo import curves, images, pictures

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

__all__ = ["ConfusionMatrix", "ap_per_class", "box_iou", "compute_ap", "process_batch"]

_PROTOCOL = Protocol.preset("yolov5")


def box_iou(box1: Any, box2: Any, eps: float = images.EPSILON) -> Any:
    """The IoU of each of `box1` with each of `box2`, in float64 if either is, else float32. No gradient."""
    images.warn_of_gradients("box_iou", box1, box2)
    return images.like(images.iou_matrix(box1, box2, narrow=False, epsilon=eps), box1)


def process_batch(detections: Any, labels: Any, iouv: Any) -> Any:
    """Whether each detection is a hit at each IoU threshold. Earlier detections choose first.

    detections: rows of box, confidence and class.
    labels: rows of class and box.
    """
    iou, classes, _ = _image(detections, labels)
    return images.like(
        images.hits(iou, classes, iouv, _PROTOCOL), iouv if hasattr(iouv, "detach") else detections
    )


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
    save_dir: pictures.Folder = ".",
    names: pictures.Names = (),
    eps: float = curves.EPSILON,
    prefix: str = "",
) -> tuple[NDArray[Any], ...]:
    """tp, fp, precision, recall and F1 at the best mean F1, then AP and the classes that have labels.

    Equal confidences keep their input order.
    """
    stats = curves.Stats.read(tp, conf, pred_cls, target_cls)
    found = stats.curves(_PROTOCOL.integration, eps)
    if plot:
        pictures.save_curves(stats, found, names, save_dir, prefix)
    return stats.printed(found)


class ConfusionMatrix:
    """`matrix` is `[predicted, true]`, with the background last."""

    def __init__(self, nc: int, conf: float = 0.25, iou_thres: float = 0.45) -> None:
        self.nc = whole(nc, "nc", 0, 2**31)
        self.conf = conf
        self.iou_thres = iou_thres
        self.matrix = np.zeros((self.nc + 1, self.nc + 1))

    def process_batch(self, detections: Any, labels: Any) -> None:
        """Count one image. Where `detections` is None, `labels` holds just the classes."""
        if detections is None:
            detections, labels = (), np.pad(images.column(labels, "labels")[:, None], ((0, 0), (0, 4)))
        images.count(
            self.matrix,
            *_image(detections, labels),
            confidence=self.conf,
            threshold=self.iou_thres,
            rule="best",
        )

    def tp_fp(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return images.tp_fp(self.matrix, self.nc)

    def plot(
        self, normalize: bool = True, save_dir: pictures.Folder = "", names: pictures.Names = ()
    ) -> None:
        pictures.save_matrix(self.matrix, self.nc, names, normalize, Path(save_dir, "confusion_matrix.png"))

    def print(self) -> None:
        print(images.text(self.matrix))


def _image(
    detections: object, labels: object
) -> tuple[NDArray[Any], images.ImageLabels, NDArray[np.float64]]:
    """IoUs, classes and confidences."""
    found = _rows(detections, "detections", 6, "box, confidence and class")
    true = _rows(labels, "labels", 5, "class and box")
    classes = images.column(true[:, 0], "labels"), images.column(found[:, 5], "detections")
    iou = images.iou_matrix(true[:, 1:], found[:, :4], narrow=False)
    return iou, classes, images.column(found[:, 4], "detections")


def _rows(value: object, what: str, columns: int, content: str) -> NDArray[Any]:
    rows = array(value, what)
    if not rows.size:
        return np.empty((0, columns), np.float32)
    # A segmentation model's detections go on with mask coefficients.
    if rows.ndim != 2 or (rows.shape[1] < columns if what == "detections" else rows.shape[1] != columns):
        raise InputError(f"{what} has shape {rows.shape}; give rows of {columns} numbers: {content}")
    return rows
