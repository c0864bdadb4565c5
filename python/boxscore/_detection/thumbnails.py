"""Crops of the images, to draw the report's examples on."""

from __future__ import annotations

import base64
import io
import os
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from .._base.arguments import path_text
from .._base.errors import InputError, warn
from .._io.folders import scan, without_extension
from .._render.page.content import Sketch
from .images import image_name
from .scores import Scores
from .sketches import CANVAS, Figures, Size, close_up, placed

if TYPE_CHECKING:
    from PIL.Image import Image

# By a file's name, the parts of its path below the folder, and the whole path.
_Listing: TypeAlias = dict[str, list[tuple[list[str], str]]]


class Pictures:
    """Those below a folder or, given True, those that were found beside the truth's labels.

    A name only ever picks from the folder's listing, and never makes a path.
    """

    def __init__(self, folder: str | os.PathLike[str] | Literal[True], scores: Scores) -> None:
        path = None if folder is True else path_text(folder, "images (--images)")
        if not scores.has_boxes:
            raise InputError(
                "thumbnails need the boxes, which were not kept; keep them, or leave images out",
                "needs-boxes",
                "images",
            )
        self._images = scores.images
        self._by_name = None if path is None else _listing(path)
        if path is None and not any(map(self._find, range(len(self._images.ids)))):
            raise InputError(
                "no picture is known: the truth has none beside its labels, or came from a saved evaluator, "
                "which keeps no path; give the pictures' folder as images (--images DIR)",
                place="images",
            )
        self._asked: set[int] = set()
        self._failed: dict[int, str] = {}
        self._open = lru_cache(maxsize=1)(_open)

    def thumbnail(self, image: int, figures: Figures) -> tuple[Sketch, str] | None:
        """The sketch and a data URL; None where the picture cannot be found or read."""
        from PIL.Image import DecompressionBombError

        self._asked.add(image)
        paths, size = self._find(image), self._images.sizes[image]
        if len(paths) != 1:
            self._failed[image] = "several files have that name" if paths else "no file has that name"
            return None
        try:
            picture, full_size = self._open(paths[0], size)
        # Ultralytics patches Pillow to import another decoder for an unreadable file, and that may be absent.
        except (OSError, ValueError, SyntaxError, ImportError, DecompressionBombError) as error:
            self._failed[image] = f"it cannot be read ({type(error).__name__})"
            return None
        width, height = (
            (1, 1) if self._images.fractions[image] else size if size and min(size) > 0 else full_size
        )
        scale = picture.width / width, picture.height / height
        region = close_up(figures, scale, picture.size)
        drawn = placed(figures, scale, region)
        assert drawn[0]
        across, down = (max(int(length), 1) for length in drawn[0][2:])
        crop = picture.resize((across, down), box=region, reducing_gap=2)
        # Pillow would carry the picture's comment over.
        crop.info.clear()
        crop.save(data := io.BytesIO(), "JPEG", quality=70)
        return drawn, "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()

    def warn(self) -> None:
        if not self._failed:
            return
        image, reason = next(iter(self._failed.items()))
        name = image_name(self._images.ids[image], self._images.files[image])
        where = "the truth's pictures" if self._by_name is None else "the folder given as images (--images)"
        warn(
            "missing-picture",
            f"{len(self._failed):,} of the {len(self._asked):,} images of the report's examples have no "
            f"thumbnail, such as {name!r}: {reason}; check {where}",
        )

    def _find(self, image: int) -> list[str]:
        images = self._images
        if self._by_name is None:
            # A saved evaluator keeps only the end of a path, which must not be taken from the working folder.
            return [path] if (path := images.pictures[image]) and os.path.isabs(path) else []
        name = image_name(images.ids[image], images.files[image])
        return _named(self._by_name, name) or _named(self._by_name, str(images.ids[image]))


def _listing(folder: str) -> _Listing:
    if not os.path.isdir(folder):
        raise InputError(
            f"images (--images) is {folder!r}, which is not a folder; give the pictures' folder",
            "unreadable",
            folder,
        )
    by_name: _Listing = {}
    for name, path in scan(folder).pictures.items():
        parts = _parts(name)
        by_name.setdefault(parts[-1], []).append((parts, path))
    return by_name


def _named(by_name: _Listing, name: str) -> list[str]:
    """The files of that name whose folders agree with the name's for longest."""
    parts = _parts(without_extension(name))

    def agreement(candidate: list[str]) -> tuple[int, bool]:
        shared = max(n for n in range(1, len(candidate) + 1) if candidate[-n:] == parts[-n:])
        return shared, shared == len(candidate)

    found = by_name.get(parts[-1], [])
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
