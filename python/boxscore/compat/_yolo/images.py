"""One image's IoUs, hits and confusion, from tensors or arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.arguments import array, floats
from ..._base.boxes import box_array
from ..._base.errors import InputError, warn
from ..._protocol import Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    # The classes of the truths, and those of the predictions.
    ImageLabels = tuple[NDArray[np.float64], NDArray[np.float64]]

EPSILON = 1e-7


def like(values: NDArray[Any], given: Any) -> Any:
    """A tensor on the device of `given` if that is a tensor, and otherwise the array."""
    torch = sys.modules.get("torch")
    return torch.from_numpy(values).to(given.device) if torch and isinstance(given, torch.Tensor) else values


def warn_of_gradients(function: str, *values: Any) -> None:
    if (
        any(getattr(each, "requires_grad", False) for each in values)
        and sys.modules["torch"].is_grad_enabled()
    ):
        warn(
            "no-gradient",
            f"{function} gives no gradient; for a loss, use one written in torch, and otherwise detach",
        )


def iou_matrix(first: object, second: object, *, narrow: bool, epsilon: float = EPSILON) -> NDArray[Any]:
    """In float32 if `narrow`, and otherwise in float64 where either side is."""
    a, b = box_array(first, "the first boxes"), box_array(second, "the second boxes")
    wide = not narrow and any(side.dtype == np.float64 and side.size for side in (a, b))
    width = np.float64 if wide else np.float32
    out: NDArray[Any] = np.empty((len(a), len(b)), width)
    _core.yolo_iou(_reals(a, width, "the first boxes"), _reals(b, width, "the second boxes"), epsilon, out)
    return out


def column(value: object, what: str, count: int | None = None) -> NDArray[np.float64]:
    values = floats(value, what)
    if values.shape[1:] not in ((), (1,)) or count not in (None, values.size):
        expected = "" if count is None else f" for {count:,} box(es)"
        raise InputError(f"{what} has shape {values.shape}{expected}; give one number for each")
    return values.reshape(-1)


def hits(iou: object, labels: ImageLabels, thresholds: object, protocol: Protocol) -> NDArray[np.bool_]:
    """`[prediction, threshold]`, from IoUs as `[truth, prediction]`."""
    matrix, levels = array(iou, "iou"), column(thresholds, "iouv").tolist()
    shape = (len(labels[0]), len(labels[1]))
    if matrix.shape != shape and (matrix.size or 0 not in shape):
        raise InputError(f"iou has shape {matrix.shape}; give [label, detection], which is {shape}")
    matrix = _reals(matrix, np.float64 if matrix.dtype == np.float64 else np.float32, "iou").reshape(shape)
    return _core.yolo_hits(
        matrix,
        truths=labels[0],
        predictions=labels[1],
        thresholds=levels,
        rule=protocol.rule,
        equal_iou=protocol._equal_iou,
    )


def count(
    matrix: NDArray[Any],
    iou: NDArray[Any],
    labels: ImageLabels,
    scores: NDArray[np.float64],
    *,
    confidence: float,
    threshold: float,
    rule: str,
) -> None:
    """Add an image to a `[predicted, true]` matrix. Scores must exceed `confidence`, and IoUs `threshold`."""
    cells = _core.yolo_confusion(
        iou,
        truths=labels[0],
        predictions=labels[1],
        scores=scores.astype(iou.dtype),
        confidence=confidence,
        threshold=threshold,
        classes=len(matrix) - 1,
        rule=rule,
    )
    np.add.at(matrix, (cells["predicted"], cells["truth"]), 1.0)


def tp_fp(matrix: NDArray[Any], classes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    tp = matrix.diagonal()[:classes].copy()
    return tp, matrix[:classes].sum(axis=1) - tp


def text(matrix: NDArray[Any]) -> str:
    return "\n".join(" ".join(map(str, row)) for row in matrix.tolist())


def _reals(values: NDArray[Any], width: type, what: str) -> NDArray[Any]:
    return np.require(values if values.dtype.kind == "f" else floats(values, what), width, ["C", "A"])
