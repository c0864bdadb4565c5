"""The images of a result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from .._base.arguments import array, is_one
from .._base.errors import InputError
from .._base.labels import Label, id_list
from .._base.paths import short_names


@dataclass(frozen=True)
class Images:
    """The images in ranking order. A file or size is None if the input had none, or kept no boxes."""

    ids: Sequence[Label]
    files: Sequence[str | None]
    sizes: Sequence[tuple[float, float] | None]
    # Whether the boxes are fractions of a size that is unknown.
    fractions: Sequence[bool]
    # The pictures that were found beside the truth's labels. Unlike a file that an input names, these may be
    # opened.
    pictures: Sequence[str | None]

    @cached_property
    def shared(self) -> Images:
        """The same images under names that hold no absolute path, for output that other people may see."""
        return replace(self, ids=_shortened(self.ids, self.ids), files=_shortened(self.files, self.files))

    def index(self, image_id: object) -> int:
        """The position of an image given by id or, failing that, by file, whole or shortened."""
        if is_one(image_id) and image_id in self.ids:
            return self.ids.index(image_id)
        for files in (self.files, self.shared.files) if isinstance(image_id, str) else ():
            if files.count(image_id) == 1:
                return files.index(image_id)
        known = ", ".join(map(repr, self.ids[:4])) + (", ..." if len(self.ids) > 4 else "")
        raise InputError(
            f"image_id {image_id!r} does not name one image; the ids are {known}", place="image_id"
        )


def shared_columns(columns: dict[str, Any], *among: Images) -> dict[str, Any]:
    """Columns whose image_id and file hold no absolute path, and still tell all those images apart."""
    ids = [image_id for images in among for image_id in images.ids]
    files = [file for images in among for file in images.files]
    return columns | {
        "image_id": _shortened(columns["image_id"], ids),
        "file": _shortened(columns["file"], files),
    }


def _shortened(names: Iterable[Any], among: Iterable[Label | None]) -> list[Any]:
    short = short_names(str(name) for name in among if name is not None)
    return [short.get(name, name) for name in names]


def chosen_ids(image_ids: Any) -> list[Label]:
    """Checks the argument of `subset`."""
    values = list(image_ids) if isinstance(image_ids, Iterator) else image_ids
    ids = id_list(values, "image_ids")
    # A mask would read as the images 0 and 1.
    if ids and array(next(iter(values)), "image_ids").dtype == bool:
        raise InputError(
            "image_ids holds booleans; give the ids of the images that the mask selects", place="image_ids"
        )
    return ids


def image_name(image_id: Label, file: str | None) -> str:
    """The file, by which a person would look for the image, or else its id."""
    return file or str(image_id)
