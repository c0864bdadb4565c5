"""What the caller says of an input."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .. import _core
from .._base.arguments import choice, whole
from .._base.boxes import ANGLES, BOX_FORMATS
from .._base.errors import InputError
from .._base.labels import Label
from .._protocol import DEFAULT_GEOMETRY

Side = Literal["truth", "prediction"]


class ReadOptions(NamedTuple):
    """The engine reads these fields by name, and src/read/options.rs describes them. None means not given.

    They hold the content of any file that the caller named, so they serve on another machine too.
    """

    side: Side = "truth"
    format: str | None = None
    geometry: str = DEFAULT_GEOMETRY
    infer_geometry: bool = False
    angle: str | None = None
    drop_invalid: bool = False
    store: _core.RowStore | None = None
    threads: int | None = None
    box_format: str | None = None
    default_box_format: str | None = None
    normalized: bool | None = None
    columns: Sequence[tuple[str, str | None]] | None = None
    split: str | None = None
    may_be_split: bool = False
    image_ids: Sequence[Label] | None = None
    partial: bool = False
    keypoint_shape: tuple[int, int] | None = None
    keypoint_sigmas: Sequence[float] = ()
    keypoint_names: Sequence[str] = ()
    skeleton: Sequence[tuple[int, int]] = ()
    names: Sequence[tuple[Label, str]] = ()
    image_sizes: Sequence[tuple[Label, Sequence[float]]] = ()
    # A given 0 overrules the offset that the files call for.
    class_offset: int | None = None
    class_map: Sequence[tuple[Label, Label]] | None = None
    # Per-image files of more images than this are refused unread.
    most_images: int | None = None

    @property
    def infers(self) -> bool:
        """Whether this input decides the geometry, which only predictions do."""
        return self.infer_geometry and self.side == "prediction"


def read_options(
    *,
    on_invalid: str = "raise",
    threads: int | None = None,
    box_format: str | None = None,
    default_box_format: str | None = None,
    angle: str | None = None,
    normalized: bool | None = None,
    columns: object = None,
    split: str | None = None,
    names: object = None,
    image_sizes: object = None,
    class_offset: int | None = None,
    class_map: object = None,
    **fields: Any,
) -> ReadOptions:
    """Checks a user's arguments, and reads the files that they name. Other `fields` pass as they are."""
    if normalized not in (None, True, False):
        raise InputError(f"normalized is {normalized!r}; give True, False or None")
    if not isinstance(split, str | None):
        raise InputError(f'split is {split!r}; give a name, such as "val"')
    if names is not None or image_sizes is not None or class_map is not None:
        from . import lists

        fields["names"], fields["image_sizes"] = lists.names(names, "names"), lists.image_sizes(image_sizes)
        fields["class_map"] = None if class_map is None else lists.class_map(class_map)
    return ReadOptions(
        drop_invalid=choice(on_invalid, "on_invalid", ("raise", "drop")) == "drop",
        threads=None if threads is None else whole(threads, "threads", 1, 1024),
        box_format=_box_format(box_format),
        default_box_format=_box_format(default_box_format),
        angle=None if angle is None else choice(angle, "angle", ANGLES),
        normalized=None if normalized is None else bool(normalized),
        columns=None if columns is None else _roles(columns),
        split=split,
        class_offset=None if class_offset is None else whole(class_offset, "class_offset", -(2**62), 2**62),
        **fields,
    )


def refuse_columns(name: str, kind: str, options: ReadOptions) -> None:
    if options.columns is not None:
        raise InputError(
            f"{name} is read as {kind}, which has no columns; leave them out, or give the format",
            "columns",
            name,
        )


def _box_format(value: object) -> str | None:
    return None if value is None else choice(value, "box_format", BOX_FORMATS)


def _roles(columns: object) -> list[tuple[str, str | None]]:
    """Each described column's role and, where it is picked by name, its header."""
    if isinstance(columns, Mapping):
        if any(isinstance(header, list | tuple) for header in columns.values()):
            raise InputError(
                f"columns is {columns!r}; map each role to one header, and so a box in four columns "
                "as x1, y1, x2 and y2, or x, y, w and h, or cx, cy, w and h"
            )
        return [(str(role), str(header)) for role, header in columns.items()]
    if isinstance(columns, str):
        columns = re.split("[,;]", columns) if re.search("[,;]", columns) else columns.split()
    if not isinstance(columns, list | tuple):
        raise InputError(f"columns is {columns!r}; give a list such as label,x1,y1,x2,y2")
    parts = [str(word).partition("=") for word in columns]
    return [(role.strip(), header.strip() if equals else None) for role, equals, header in parts]
