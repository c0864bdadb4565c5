"""Binary arrays as COCO's run-length masks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray


def encoded(masks: NDArray[Any], threads: int | None = None) -> list[dict[str, Any]]:
    """`masks` is `[mask, row, column]`, of uint8 or bool. Rows or columns first, it is read where it lies."""
    count, height, width = masks.shape
    by_column = masks.strides[1] < masks.strides[2]
    pixels = np.ascontiguousarray(masks.transpose(0, 2, 1) if by_column else masks).view(np.uint8)
    texts = _core.encode_masks(pixels.reshape(count, height * width), (height, width), by_column, threads)
    return [{"size": [height, width], "counts": text} for text in texts]
