"""Arrays as input: a mapping of flat columns, or a list with a mapping per image.

The engine reads plain NumPy arrays where they lie, and has all of the rules for their rows. This module
converts lists, tensors and unusual dtypes for it, and refuses what has the wrong shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, floats
from .._base.boxes import MAPPINGS, believed_format, box_array, stated_format
from .._base.errors import InputError
from .._base.labels import Label, as_id, id_list
from .._protocol import GEOMETRIES
from .options import ReadOptions
from .shape_columns import shape_column

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LVIS_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")
_ID_KEYS = ("labels", "image_ids", "frequency")
# The keys that must be there, each with another likely cause of its absence.
_REQUIRED = {
    "labels": "",
    "scores": " or, if this is the truth, swap the arguments",
    "image_ids": " or, if this is one image, put it in a list",
}
_PLAIN_DTYPES = frozenset(map(np.dtype, ("f8", "f4", "i8", "i4", "u1", "?")))


def read_columns(name: str, columns: Mapping[str, Any], options: ReadOptions) -> _core.Dataset:
    return read_mappings(name, [columns], options, flat=True)


def read_mappings(
    name: str, mappings: Sequence[Any], options: ReadOptions, flat: bool = False
) -> _core.Dataset:
    """`mappings` has one mapping for each image or, if `flat`, a single one of columns."""
    believed = options.default_box_format
    # Boxes in a NumPy array settle the format, which spares a training loop a search of every entry.
    first = mappings[0].get("boxes") if mappings and type(mappings[0]) is dict else None
    if not (believed and type(first) is np.ndarray and first.size):
        believed = believed_format(mappings, believed, name)
    if believed != options.default_box_format:
        options = options._replace(default_box_format=believed)
    converter = _Converter(name, mappings, options, flat)
    if believed is None and converter.reads_boxes and any(_has(entry, "boxes") for entry in mappings):
        message = 'arrays need box_format, which is never guessed; give "xyxy", "xywh" or "cxcywh"'
        raise InputError(message, "box-format", name)
    federated = options.side == "truth" and not flat and bool(mappings) and _has(mappings[0], _LVIS_LISTS[0])
    return _core.read_arrays(
        name, mappings, options, flat=flat, federated=federated, convert=converter.convert
    )


def _has(entry: object, key: str) -> bool:
    return isinstance(entry, MAPPINGS) and entry.get(key) is not None


class _Converter:
    """Converts columns on request. The engine asks for an entry's shapes first, and then for its boxes."""

    def __init__(self, name: str, mappings: Sequence[Any], options: ReadOptions, flat: bool) -> None:
        self.name, self.mappings, self.options, self.flat = name, mappings, options, flat
        self.geometry = geometry = GEOMETRIES[options.geometry]
        self.reads_boxes = not geometry.has_shapes or (geometry.truth_boxes and options.side == "truth")
        self.shape_count = 0

    def convert(self, index: int, key: str, rows: int | None) -> object:
        """One column of one mapping, as the engine takes it. None if an optional column is absent."""
        entry, place = self.mappings[index], self.name if self.flat else f"{self.name}[{index}]"
        try:
            if not isinstance(entry, MAPPINGS):
                raise InputError(f"{place} is a {type(entry).__name__}; give a mapping with boxes and labels")
            if key == "shapes":
                return self._shapes(entry, place)
            if key == "boxes":
                return self._boxes(entry, place)
            if key in _LVIS_LISTS:
                return id_list(entry[key], f"{place}[{key!r}]") if key in entry else None
            return _column(entry.get(key), place, key, rows or 0)
        except InputError as error:
            # The helpers that convert values do not know which argument they are working on.
            error.place = self.name
            raise

    def _shapes(self, entry: Mapping[str, Any], place: str) -> object:
        what = f"{place}[{self.geometry.key!r}]"
        shapes = shape_column(self.options.geometry, self._objects(entry, place), what, self.options.threads)
        self.shape_count = len(shapes)
        return shapes

    def _boxes(self, entry: Mapping[str, Any], place: str) -> NDArray[Any] | None:
        what, format = f"{place}['boxes']", self.options.default_box_format
        if stated_format(entry.get("boxes")) not in (None, format):
            # This refuses the mixture, unless these boxes are empty.
            believed_format(self.mappings, format, self.name)
        if not self.geometry.has_shapes:
            return _numbers(box_array(self._objects(entry, place), what), what)
        if not self.reads_boxes or entry.get("boxes") is None:
            return None
        if len(boxes := box_array(entry["boxes"], what)) != self.shape_count:
            counts = f"{len(boxes)} box(es) for {self.shape_count} object(s)"
            raise InputError(f"{place} has {counts}; give one for each")
        return _numbers(boxes, what)

    def _objects(self, entry: Mapping[str, Any], place: str) -> object:
        """What the geometry compares. An empty mapping is an image with no objects."""
        key = self.geometry.key
        if entry and key not in entry:
            other = next((name for name, row in GEOMETRIES.items() if row.key in entry), None)
            advice = f", or give the protocol geometry={other!r}" if other else ""
            raise InputError(
                f"{place} has no {key!r} (it has {', '.join(map(repr, list(entry)[:8]))}); add them{advice}",
                "geometry" if other else "argument",
            )
        return entry.get(key, ())


def _column(value: object, place: str, key: str, rows: int) -> object:
    if value is None and rows and key in _REQUIRED:
        raise InputError(f"{place} has no {key!r}; add one for each box{_REQUIRED[key]}")
    if value is None:
        return None
    what = f"{place}[{key!r}]"
    values = array(value, what)
    if values.size != rows or (rows and values.ndim and len(values) != rows):
        raise InputError(f"{what} has shape {values.shape} for {rows} box(es); give one value for each")
    if key not in _ID_KEYS:
        return _numbers(values.reshape(rows), what)
    # NumPy turns a list of mixed or huge ids into text or floats.
    if isinstance(value, list | tuple) and values.ndim == 1 and values.dtype.kind in "fU":
        values = np.array(value, dtype=object)
    return _ids(values.reshape(rows), what)


def _numbers(values: NDArray[Any], what: str) -> NDArray[Any]:
    if values.dtype not in _PLAIN_DTYPES:
        return floats(values, what)
    return values if values.flags.c_contiguous and values.flags.aligned else values.copy()


def _ids(values: NDArray[Any], what: str) -> NDArray[Any] | tuple[NDArray[np.int64], list[Label]]:
    """Numbers, or else the distinct ids and each row's position among them."""
    kind = values.dtype.kind
    if values.dtype.itemsize == 2 and kind == "f" and (abs(values) >= 2048).any():
        # Once they are widened, the engine could not tell that these stand for several integers.
        raise InputError(f"{what} holds a float16 that is no exact integer; give integers or text", "record")
    if kind in "bi" or not values.size or (kind == "u" and values.max() < 2**63):
        return _numbers(values.astype(np.int64, copy=False), what)
    if kind == "f":
        return _numbers(values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False), what)
    items = values.tolist()
    try:
        codes = {item: code for code, item in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise InputError(f"{what} holds lists or mappings; give integers or text") from None
    ids = [as_id(item, what) for item in codes]
    return np.fromiter(map(codes.__getitem__, items), np.int64, len(items)), ids
