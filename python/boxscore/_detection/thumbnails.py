"""Places an example's boxes on a small canvas, over a crop of its image where there is one."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._base.arguments import path_text
from .._base.errors import InputError, warn
from .._base.labels import Label
from .._io.folders import scan, without_extension

if TYPE_CHECKING:
    from PIL.Image import Image

Boxes: TypeAlias = Sequence[Sequence[float] | None]
Size: TypeAlias = tuple[float, float]
# Rectangles on the canvas, as x, y, width and height: the image's, and then the boxes'.
Sketch: TypeAlias = list[list[int] | None]

CANVAS = (280, 210)


def sketch(boxes: Boxes, size: Size | None, fractions: bool) -> Sketch:
    """Places the boxes in the whole image's frame, which shows where to look when there is no picture."""
    if fractions:
        boxes, size = _scaled(boxes, CANVAS), CANVAS
    return _placed(boxes, (0, 0, *size) if size and min(size) > 0 else _around(boxes, 0))


class Pictures:
    """The pictures below a folder. A name only ever picks from that listing, and never makes a path."""

    def __init__(self, folder: str | os.PathLike[str], *, has_boxes: bool) -> None:
        self._folder = path_text(folder, "images (--images)")
        if not has_boxes:
            raise InputError(
                "thumbnails need the boxes, which were not kept; keep them, or leave images out",
                "needs-boxes",
                "images",
            )
        if not os.path.isdir(self._folder):
            raise InputError(
                f"images (--images) is {self._folder!r}, which is not a folder; give the pictures' folder",
                "unreadable",
                self._folder,
            )
        self._by_name: dict[str, list[tuple[list[str], str]]] = {}
        for name, path in scan(self._folder).pictures.items():
            parts = _parts(name)
            self._by_name.setdefault(parts[-1], []).append((parts, path))
        self._asked: set[str] = set()
        self._failed: dict[str, str] = {}
        self._open = lru_cache(maxsize=1)(_open)

    def thumbnail(
        self, image_id: Label, file: str | None, boxes: Boxes, size: Size | None, fractions: bool
    ) -> tuple[Sketch, str] | None:
        """The sketch and a data URL; None where the picture cannot be found or read."""
        from PIL.Image import DecompressionBombError

        name = file or str(image_id)
        self._asked.add(name)
        paths = self._find(name) or self._find(str(image_id))
        if len(paths) != 1:
            self._failed[name] = "several files have that name" if paths else "no file has that name"
            return None
        try:
            picture, full_size = self._open(paths[0], size)
        except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:
            self._failed[name] = f"it cannot be read ({type(error).__name__})"
            return None
        width, height = (1, 1) if fractions else size if size and min(size) > 0 else full_size
        boxes = _scaled(boxes, (picture.width / width, picture.height / height))
        region = _inside(_around(boxes, max(picture.size) / 5), picture.size)
        rectangles = _placed(boxes, region)
        assert rectangles[0]
        crop = picture.resize(
            (max(rectangles[0][2], 1), max(rectangles[0][3], 1)), box=region, reducing_gap=2
        )
        # Pillow would carry the picture's comment over.
        crop.info.clear()
        crop.save(data := io.BytesIO(), "JPEG", quality=70)
        return rectangles, "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()

    def warn(self) -> None:
        if not self._failed:
            return
        name, reason = next(iter(self._failed.items()))
        warn(
            "missing-picture",
            f"{len(self._failed):,} of the {len(self._asked):,} images of the report's examples have no "
            f"thumbnail, such as {name!r}: {reason}; check the folder given as images (--images)",
        )

    def _find(self, name: str) -> list[str]:
        """The files of that name whose folders agree with the name's for longest."""
        parts = _parts(without_extension(name))

        def agreement(candidate: list[str]) -> tuple[int, bool]:
            shared = max(n for n in range(1, len(candidate) + 1) if candidate[-n:] == parts[-n:])
            return shared, shared == len(candidate)

        found = self._by_name.get(parts[-1], [])
        most = max((agreement(candidate) for candidate, _ in found), default=None)
        return [path for candidate, path in found if agreement(candidate) == most]


def _parts(name: str) -> list[str]:
    """The id 139 is also the file 000000000139.jpg."""
    *folders, stem = name.replace("\\", "/").split("/")
    return [*folders, stem.lstrip("0") if stem.isdecimal() else stem]


def _open(path: str, size: Size | None) -> tuple[Image, Size]:
    """The picture, reduced where that is quicker to decode, and its full size."""
    from PIL import Image, ImageOps

    with Image.open(path) as stored:
        full_size = stored.size
        stored.draft(None, (4 * CANVAS[0],) * 2)
        picture = ImageOps.exif_transpose(stored)
        # Boxes are on the picture as it is shown, unless their file gives the size that it is stored in.
        if picture.size != stored.size:
            picture, full_size = (stored, full_size) if size == full_size else (picture, full_size[::-1])
        if picture.mode.startswith(("I", "F")):
            # Converting would clip all but the darkest of 16-bit values to white.
            values = np.nan_to_num(np.asarray(picture, np.float32))
            picture = Image.fromarray(
                np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
            )
        return picture.convert("RGB"), full_size


def _scaled(boxes: Boxes, scale: Size) -> Boxes:
    return [box and [edge * scale[side % 2] for side, edge in enumerate(box)] for box in boxes]


def _around(boxes: Boxes, least_width: float) -> tuple[float, float, float, float]:
    """A region of the canvas's shape, about twice as large as the boxes."""
    left, top, right, bottom = zip(*filter(None, boxes), strict=True)
    x, y, shape = (min(left) + max(right)) / 2, (min(top) + max(bottom)) / 2, CANVAS[0] / CANVAS[1]
    half = max(max(right) - x, (max(bottom) - y) * shape, least_width / 3.6) * 1.8 or 1
    return x - half, y - half / shape, x + half, y + half / shape


def _inside(region: Sequence[float], size: Size) -> tuple[float, float, float, float]:
    """The region, moved and if need be cut so that it lies in the image."""
    width, height = (min(size[axis], region[axis + 2] - region[axis]) for axis in (0, 1))
    left = max(0, min((region[0] + region[2] - width) / 2, size[0] - width))
    top = max(0, min((region[1] + region[3] - height) / 2, size[1] - height))
    return left, top, min(left + width, size[0]), min(top + height, size[1])


def _placed(boxes: Boxes, region: Sequence[float]) -> Sketch:
    scale = min(CANVAS[axis] / ((region[axis + 2] - region[axis]) or 1) for axis in (0, 1))
    middle = [(region[0] + region[2]) / 2, (region[1] + region[3]) / 2] * 2

    def place(box: Sequence[float]) -> list[int]:
        # The edges are bounded, since a box may lie anywhere. In this order, min and max also replace NaN.
        x1, y1, x2, y2 = [round(max(-999, min(999, (box[side] - middle[side]) * scale))) for side in range(4)]
        return [x1 + CANVAS[0] // 2, y1 + CANVAS[1] // 2, x2 - x1, y2 - y1]

    return [place(box) if box else None for box in (region, *boxes)]
