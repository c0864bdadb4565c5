"""The images of a result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from .. import _core
from .._base.arguments import array, is_one
from .._base.errors import InputError
from .._base.labels import Label, id_list
from .._base.paths import short_names


@dataclass(frozen=True)
class Images:
    """In ranking order. Files and sizes are None where the input had none, or the boxes were not kept."""

    ids: tuple[Label, ...]
    files: tuple[str | None, ...]
    sizes: tuple[tuple[float, float] | None, ...]
    # Whether the boxes are fractions of a size that is unknown.
    fractions: tuple[bool, ...]

    @staticmethod
    def of(ranking: _core.Ranking) -> Images:
        images = _core.list_images(ranking)
        return Images(*(tuple(zip(*images, strict=True)) if images else ((),) * 4))

    @cached_property
    def shared(self) -> Images:
        """With the names that other people see, which hold no absolute path."""
        return replace(self, ids=_shortened(self.ids, self.ids), files=_shortened(self.files, self.files))

    def index(self, image_id: object) -> int:
        """The position of an image given by id or, failing that, by file."""
        if is_one(image_id) and image_id in self.ids:
            return self.ids.index(image_id)
        if isinstance(image_id, str) and self.files.count(image_id) == 1:
            return self.files.index(image_id)
        known = ", ".join(map(repr, self.ids[:4])) + (", ..." if len(self.ids) > 4 else "")
        raise InputError(f"image_id {image_id!r} does not name one image; the ids are {known}")


def shared_columns(columns: dict[str, Any], *among: Images) -> dict[str, Any]:
    """Columns whose image_id and file hold no absolute path, and still tell all those images apart."""
    return columns | {
        "image_id": list(_shortened(columns["image_id"], (name for own in among for name in own.ids))),
        "file": list(_shortened(columns["file"], (name for own in among for name in own.files))),
    }


def _shortened(names: Iterable[Any], among: Iterable[Label | None]) -> tuple[Any, ...]:
    short = short_names(str(name) for name in among if name is not None)
    return tuple(short.get(name, name) for name in names)


def chosen_ids(image_ids: Any) -> list[Label]:
    values = list(image_ids) if isinstance(image_ids, Iterator) else image_ids
    ids = id_list(values, "image_ids")
    # A mask would read as the images 0 and 1.
    if ids and array(next(iter(values)), "image_ids").dtype == bool:
        raise InputError("image_ids holds booleans; give the ids of the images that the mask selects")
    return ids


def image_name(image_id: Label, file: str | None) -> str:
    """What a person would look for."""
    return file or str(image_id)
