"""Checks a batch, and joins its images' tensors into columns on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, compress
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..._base.arguments import array, finite
from ..._base.errors import InputError, warn
from ..._io.shape_columns import mask_column
from ._sides import SideColumns

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The type that holds any batch's values exactly, and the shape of a row. "counts" has the number of objects
# in each image. A row of "mask_sizes" is a mask's height, its width and its number of bytes in "mask_text".
COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "counts": (np.int64, ()),
    "labels": (np.int64, ()),
    "scores": (np.float64, ()),
    "crowds": (np.uint8, ()),
    "area": (np.float64, ()),
    "box": (np.float64, (4,)),
    "mask_sizes": (np.int64, (3,)),
    "mask_text": (np.uint8, ()),
}


def joined(parts: Iterable[NDArray[Any]], column: str) -> NDArray[Any]:
    dtype, row = COLUMNS[column]
    values: NDArray[Any] = np.concatenate([np.empty((0, *row), dtype), *parts], dtype=dtype, casting="unsafe")
    return values


def mask_columns(masks: Sequence[tuple[tuple[int, int], bytes]]) -> dict[str, NDArray[Any]]:
    return {
        "mask_sizes": np.array([(*size, len(text)) for size, text in masks], np.int64).reshape(-1, 3),
        "mask_text": np.frombuffer(bytearray().join(text for _, text in masks), np.uint8),
    }


def listed_masks(sizes: NDArray[Any], text: NDArray[Any]) -> list[tuple[tuple[int, int], bytes]]:
    """Undoes `mask_columns`."""
    rows, runs = sizes.tolist(), text.tobytes()
    ends = accumulate(row[2] for row in rows)
    return [
        ((height, width), runs[end - length : end])
        for (height, width, length), end in zip(rows, ends, strict=True)
    ]


def side_columns(columns: Mapping[str, NDArray[Any]], images: Any, iou_type: Sequence[str]) -> SideColumns:
    """`images` has the number of each image, in the columns' order."""
    wide: dict[str, Any] = {
        column: np.asarray(values, COLUMNS[column][0]) for column, values in columns.items()
    }
    masks = None
    if "segm" in iou_type:
        listed = listed_masks(wide["mask_sizes"], wide["mask_text"])
        masks = [{"size": list(size), "counts": text} for size, text in listed]
    return SideColumns(
        images=np.repeat(images, wide["counts"]),
        labels=wide["labels"],
        boxes=wide["box"] if "bbox" in iou_type else None,
        masks=masks,
        scores=wide.get("scores"),
        crowds=wide["crowds"].view(bool) if "crowds" in wide else None,
        given_areas=wide.get("area"),
    )


def as_tensors(value: Any) -> Any:
    """Arrays, also inside dicts, as tensors on torch's default device, where torchmetrics' results are."""
    if isinstance(value, dict):
        return {key: as_tensors(item) for key, item in value.items()}
    return torch.as_tensor(value) if isinstance(value, np.ndarray) else value


class TensorBatch:
    """`what` is "preds" or "target"."""

    def __init__(self, items: Any, what: str) -> None:
        if not isinstance(items, Sequence) or not all(
            issubclass(kind, Mapping) for kind in set(map(type, items))
        ):
            raise InputError(f"Expected argument `{what}` to be of type Sequence, with a dict for each image")
        self.items, self.what = items, what
        self.labels = self._tensors("labels")
        self.counts = [labels.numel() for labels in self.labels]
        self.lengths = [(count,) for count in self.counts]

    def columns(self, iou_type: Sequence[str], box_format: str) -> dict[str, NDArray[Any]]:
        """Arrays that share nothing with the batch. A column is widened only if its images' types differ."""
        if any(labels.is_floating_point() and labels.numel() for labels in self.labels):
            raise InputError(f"the labels in `{self.what}` are floats; give integers, with .long()")
        columns = {"counts": np.array(self.counts, np.int64), "labels": self._column("labels", self.labels)}
        if "bbox" in iou_type:
            columns["box"] = self._finite("boxes", "box", partial(_xywh, box_format=box_format))
        if "segm" in iou_type:
            columns.update(self._masks())
        if self.what == "preds":
            columns["scores"] = self._finite("scores", "scores")
        else:
            columns["crowds"] = self._optional("iscrowd", "crowds", torch.Tensor.bool)
            columns["area"] = self._optional("area", "area")
        return columns

    def _tensors(self, key: str, absent: Any = None) -> list[Any]:
        values = [item.get(key, absent) for item in self.items]
        for index, value in enumerate(values):
            if not isinstance(value, torch.Tensor):
                if key not in self.items[index]:
                    raise InputError(f"Expected all dicts in `{self.what}` to contain the `{key}` key")
                raise InputError(
                    f"Expected all {key} in `{self.what}` to be of type Tensor; {self.what}[{index}] has a "
                    f"{type(value).__name__}"
                )
        return values

    def _column(
        self, column: str, values: list[Any], key: str = "labels", convert: Callable[..., Any] | None = None
    ) -> NDArray[Any]:
        """`convert` works in each image's own type, as torchmetrics does, but on all at once if it can."""
        row = COLUMNS[column][1]
        wanted = [(count, *row) for count in self.counts] if row else self.lengths
        if [value.shape for value in values] != wanted:
            for index, (value, shape) in enumerate(zip(values, wanted, strict=True)):
                if value.shape != shape and (shape[0] or value.numel()):
                    raise self._misfit(index, key, shape)
        parts = list(compress(values, self.counts))
        alike = len({(part.dtype, part.device) for part in parts}) == 1
        copies = [torch.cat(group).detach() for group in ([parts] if alike else zip(parts))]
        arrays = [array(convert(copy) if convert else copy, key) for copy in copies]
        return arrays[0] if alike else joined(arrays, column)

    def _misfit(self, index: int, key: str, wanted: tuple[int, ...]) -> InputError:
        return InputError(
            f"{self.what}[{index}][{key!r}] has shape {list(self.items[index][key].shape)} for "
            f"{self.counts[index]} label(s), a different length or shape; give {list(wanted)}"
        )

    def _finite(self, key: str, column: str, convert: Callable[..., Any] | None = None) -> NDArray[Any]:
        values = self._column(column, self._tensors(key), key, convert)
        if not np.isfinite(values).all():
            for index, of_image in enumerate(np.split(values, np.cumsum(self.counts))):
                finite(of_image, f"{self.what}[{index}][{key!r}]")
        return values

    def _optional(self, key: str, column: str, convert: Callable[..., Any] | None = None) -> NDArray[Any]:
        """Zero in the images that lack it."""
        zeros = np.zeros(sum(self.counts), COLUMNS[column][0])
        if not any(key in item for item in self.items):
            return zeros
        values = self._tensors(key, torch.from_numpy(zeros))
        for index, (value, count) in enumerate(zip(values, self.counts, strict=True)):
            if value.numel() > count and value.ndim == 1:
                values[index] = value[:count]
                if count and key in self.items[index]:
                    warn(
                        "surplus-values",
                        f"an image has more values of {key!r} than labels, and the first are used, as in "
                        f"torchmetrics; where a transform drops boxes, drop their {key!r} too",
                    )
        return self._column(column, values, key, convert)

    def _masks(self) -> dict[str, NDArray[Any]]:
        masks = []
        for index, (planes, count) in enumerate(zip(self._tensors("masks"), self.counts, strict=True)):
            if planes.shape[:1] != (count,):
                raise self._misfit(index, "masks", (count, *planes.shape[-2:]))
            masks += mask_column(planes, f"{self.what}[{index}]['masks']", None)
        return mask_columns(masks)


def _xywh(boxes: Any, box_format: str) -> Any:
    """By way of corners, rounding as torchvision does. `boxes` may be overwritten."""
    if box_format == "cxcywh":
        centre, half = boxes[:, :2], 0.5 * boxes[:, 2:]
        boxes = torch.cat([centre - half, centre + half], dim=1)
    if box_format != "xywh":
        left, top, right, bottom = boxes.unbind(1)
        right.sub_(left)
        bottom.sub_(top)
    return boxes
