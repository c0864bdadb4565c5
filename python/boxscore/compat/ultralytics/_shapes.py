"""The similarities of masks, keypoints and rotated boxes, in float32. They have no gradient."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import array, floats
from ..._base.errors import InputError
from .._yolo import images

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Singles = NDArray[np.float32]


def mask_iou(mask1: Any, mask2: Any, eps: float = images.EPSILON) -> Any:
    """The IoU of each of `mask1` with each of `mask2`. A mask is a row of zeros and ones."""
    images.warn_of_gradients("mask_iou", mask1, mask2)
    if (matrix := mask_matrix(mask1, mask2, eps)) is None:
        raise InputError("a mask holds more than zeros and ones; threshold it first, as with masks > 0.5")
    return images.like(matrix, mask1)


def kpt_iou(kpt1: Any, kpt2: Any, area: Any, sigma: Any, eps: float = images.EPSILON) -> Any:
    """The OKS of each truth in `kpt1`, as `[n, points, 3]`, with each prediction in `kpt2`.

    area: each truth's scale. The pose validator gives 0.53 times the area of its box.
    """
    images.warn_of_gradients("kpt_iou", kpt1, kpt2, area)
    truths, predictions = _singles(kpt1, "kpt1"), _singles(kpt2, "kpt2")
    areas, sigmas = _singles(area, "area"), _singles(sigma, "sigma")
    points = sigmas.size
    if not (
        points
        and sigmas.ndim == areas.ndim == 1
        and truths.shape == (len(areas), points, 3)
        and predictions.shape[1:] in ((points, 2), (points, 3))
    ):
        shapes = ", ".join(str(each.shape) for each in (truths, predictions, areas, sigmas))
        raise InputError(
            f"kpt1, kpt2, area and sigma have the shapes {shapes}; give [n, points, 3], [m, points, 2 or 3], "
            "[n] and [points]"
        )
    predictions = np.ascontiguousarray(predictions[..., :2])
    return images.like(_core.yolo_oks(truths, predictions, areas, sigmas, eps, _library(kpt1)), kpt1)


def batch_probiou(obb1: Any, obb2: Any, eps: float = images.EPSILON) -> Any:
    """The ProbIoU of each of `obb1` with each of `obb2`. A box is a centre, width, height and radians."""
    images.warn_of_gradients("batch_probiou", obb1, obb2)
    return images.like(probiou_matrix(obb1, obb2, eps), obb1)


def mask_matrix(mask1: Any, mask2: Any, eps: float) -> Singles | None:
    """None if a pixel is neither 0 nor 1."""
    first, second = _singles(mask1, "mask1"), _singles(mask2, "mask2")
    if first.ndim != 2 or first.shape[1:] != second.shape[1:] or not first.shape[1]:
        raise InputError(
            f"the masks have the shapes {first.shape} and {second.shape}; give [n, pixels] and [m, pixels]"
        )
    return _core.yolo_mask_iou(first, second, eps)


def probiou_matrix(obb1: Any, obb2: Any, eps: float = images.EPSILON) -> Singles:
    sides = _singles(obb1, "the first boxes"), _singles(obb2, "the second boxes")
    if any(side.size and side.shape[1:] != (5,) for side in sides):
        raise InputError(
            f"the rotated boxes have the shapes {sides[0].shape} and {sides[1].shape}; give five numbers for "
            "each, as [n, 5]"
        )
    return _core.yolo_probiou(sides[0].reshape(-1, 5), sides[1].reshape(-1, 5), eps, _library(obb1))


def _singles(value: object, what: str) -> Singles:
    values = array(value, what)
    return np.require(values if values.dtype.kind in "bfiu" else floats(values, what), np.float32, ["C", "A"])


def _library(given: object) -> Callable[[str, Singles], Any]:
    """Exponentials, sums and the like come from torch for tensors, so that the last bits are Ultralytics'."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(given, torch.Tensor):
        return _in_numpy

    def in_torch(function: str, values: Singles) -> Any:
        tensor = torch.from_numpy(values)
        return (tensor.sum(-1) if function == "sum" else getattr(torch, function)(tensor)).numpy()

    return in_torch


def _in_numpy(function: str, values: Singles) -> Any:
    with np.errstate(all="ignore"):
        return values.sum(-1) if function == "sum" else getattr(np, function)(values)
