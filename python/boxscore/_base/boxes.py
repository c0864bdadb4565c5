"""Boxes given as an array or a tensor, and their format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .arguments import array
from .errors import InputError
from .late import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
ANGLES = ("radians-clockwise", "radians-counterclockwise", "degrees-clockwise", "degrees-counterclockwise")
# A dict is recognised much faster as a dict than as a Mapping.
MAPPINGS = (dict, Mapping)


def box_array(value: object, what: str) -> NDArray[Any]:
    boxes = array(value, what)
    if boxes.dtype == object and boxes.ndim == 1:
        # A dataframe's column of lists.
        boxes = array(boxes.tolist(), what)
    if boxes.ndim == 2 and boxes.shape[1] == 4:
        return boxes
    if boxes.size == 0:
        return np.empty((0, 4))
    raise InputError(f"{what} has shape {boxes.shape}; give four numbers for each box, as [n, 4]")


def stated_format(boxes: Any) -> str | None:
    """The format that torchvision's BoundingBoxes carry."""
    if not hasattr(boxes, "canvas_size"):
        return None
    if (format := str(boxes.format.name).lower()) not in BOX_FORMATS:
        raise InputError(
            f"a BoundingBoxes tensor in the format {format} holds rotated boxes; give them in the format "
            'xyxyxyxy, under "corners"',
            "box-format",
        )
    return format


def believed_format(entries: Iterable[Any], given: str | None, source: str) -> str | None:
    """The format of one side's boxes. What a tensor states overrules `given`."""
    columns = [entry.get("boxes") for entry in entries if isinstance(entry, MAPPINGS)]
    if not any(map(stated_format, columns)):
        return given
    filled = [boxes for boxes in columns if boxes is not None and array(boxes, "boxes").size] or columns
    formats = {stated_format(boxes) or given for boxes in filled} - {None}
    if len(formats) > 1:
        raise InputError(
            f"{source} mixes the box formats {sorted(map(str, formats))}; convert them to one",
            "box-format",
            source,
        )
    return formats.pop() if formats else given
