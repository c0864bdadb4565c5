"""Arrays as input: a mapping of flat columns, or a list with a mapping per image.

The engine reads plain NumPy arrays where they lie, and has all of the rules for their rows. This module
converts lists, tensors and unusual dtypes for it, and refuses what has the wrong shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import array, floats
from .._base.boxes import MAPPINGS, believed_format, box_array, stated_format
from .._base.errors import InputError
from .._base.labels import Label, as_id, id_list
from .._protocol import DEFAULT_GEOMETRY, GEOMETRIES
from .options import ReadOptions
from .shape_columns import point_shape, rotated_advice, shape_column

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
_SHAPE_KEYS = frozenset(row.key for row in GEOMETRIES.values() if row.has_shapes)
# What people call an angle or a rotated box. These are not read, and must not pass in silence.
_TURNING_KEYS = ("angle", "angles", "theta", "rbox", "rboxes", "obb", "xywhr", "xyxyxyxy")
_TELLING_KEYS = _SHAPE_KEYS.union(_TURNING_KEYS)


class Contents(NamedTuple):
    """What the engine is told of mappings that hold more than boxes."""

    # The shapes that are read, which give the boxes where those are asked for and absent.
    geometry: str
    # The other shapes that are there.
    unread: Sequence[str]
    # Each image's width and height, where they are known.
    sizes: Sequence[tuple[float, float] | None]


def read_columns(name: str, columns: Mapping[str, Any], options: ReadOptions) -> _core.Dataset:
    return read_mappings(name, [columns], options, flat=True)


def read_mappings(
    name: str, mappings: Sequence[Any], options: ReadOptions, flat: bool = False
) -> _core.Dataset:
    """`mappings` has one mapping for each image or, if `flat`, a single one of columns."""
    first = mappings[0] if mappings else None
    boxes = first.get("boxes") if type(first) is dict else None
    contents = None
    # Boxes alone in a NumPy array settle everything, which spares a training loop a search of every entry.
    if not (
        type(boxes) is np.ndarray
        and boxes.size
        and options.default_box_format
        and options.geometry == DEFAULT_GEOMETRY
        and type(mappings) is list
        and _TELLING_KEYS.isdisjoint(mappings[0])
    ):
        contents, options = _surveyed(name, mappings, options)
    geometry = contents.geometry if contents else DEFAULT_GEOMETRY
    convert = _Converter(name, mappings, options, geometry, flat).convert
    federated = options.side == "truth" and not flat and _has(first, _LVIS_LISTS[0])
    return _core.read_arrays(
        name, mappings, options, contents, flat=flat, federated=federated, convert=convert
    )


def _surveyed(
    name: str, mappings: Sequence[Any], options: ReadOptions
) -> tuple[Contents | None, ReadOptions]:
    """The first mapping that has an object shows what they all hold."""
    held: list[str] = []
    for entry in mappings:
        if held := _held(entry):
            break
    geometry = _geometry(name, held, options)
    if held and geometry == DEFAULT_GEOMETRY and options.infers:
        _check_unturned(name, entry)
    if _reads_boxes(geometry, options):
        believed = believed_format(mappings, options.default_box_format, name)
        if believed is None and any(DEFAULT_GEOMETRY in _held(each) for each in mappings):
            message = 'arrays need box_format, which is never guessed; give "xyxy", "xywh" or "cxcywh"'
            raise InputError(message, "box-format", name)
        if believed != options.default_box_format:
            options = options._replace(default_box_format=believed)
    sizes = getattr(mappings, "sizes", ())
    unread = [each for each in held if each != DEFAULT_GEOMETRY]
    if geometry == DEFAULT_GEOMETRY and not unread and not any(sizes):
        return None, options
    if geometry in unread and (options.side == "prediction" or geometry == options.geometry):
        unread.remove(geometry)
    if (row := GEOMETRIES[geometry]).sigmas and geometry in held and not options.keypoint_shape:
        options = options._replace(keypoint_shape=point_shape(entry[row.key]))
    return Contents(geometry, unread, sizes), options


def _geometry(name: str, held: list[str], options: ReadOptions) -> str:
    """Which of the geometries that are `held` to read."""
    if options.geometry != DEFAULT_GEOMETRY or not held:
        return options.geometry
    boxes = [each for each in held if GEOMETRIES[each].is_box]
    if boxes:
        # Upright boxes beside rotated ones are only their bounds.
        return boxes[-1] if options.infers else boxes[0]
    if options.infers and len(held) > 1:
        keys = " and ".join(repr(GEOMETRIES[each].key) for each in held)
        choices = " or ".join(map(repr, held))
        raise InputError(
            f"{name} has {keys} and no boxes, so what to score is unclear; give the protocol "
            f"geometry={choices} (--geometry)",
            "geometry",
            name,
        )
    return held[0]


def _check_unturned(name: str, entry: Mapping[str, Any]) -> None:
    if key := next((key for key in _TURNING_KEYS if key in entry and entry[key] is not None), None):
        raise InputError(
            f"{name} has {key!r} beside its boxes; give rotated boxes as 'corners', which rotated_corners "
            "makes of a centre, a size and an angle or, to score the boxes as upright, give the protocol "
            "geometry='box'",
            "geometry",
            name,
        )


def _held(entry: object) -> list[str]:
    """The geometries in which a mapping gives at least one object."""
    if not isinstance(entry, MAPPINGS):
        return []
    # Loaders often give a background image a blank mask as a placeholder.
    if entry.get("boxes") is not None and not (_is_filled(entry["boxes"]) or _is_filled(entry.get("labels"))):
        return []
    return [
        geometry for geometry, row in GEOMETRIES.items() if row.key in entry and _is_filled(entry[row.key])
    ]


def _is_filled(column: Any) -> bool:
    """Whatever is no column at all counts as filled, so that reading it names the fault."""
    if (shape := getattr(column, "shape", None)) is not None:
        return 0 not in shape
    return column is not None and (not hasattr(column, "__len__") or len(column) > 0)


def _is_empty(entry: Mapping[str, Any]) -> bool:
    """Whether a mapping plainly has no object, as opposed to objects under keys that are not known."""
    columns = [entry[key] for key in ("boxes", *_SHAPE_KEYS, "labels", "scores") if key in entry]
    return not any(map(_is_filled, columns)) and (bool(columns) or entry.keys() <= {"image_id"})


def _reads_boxes(geometry: str, options: ReadOptions) -> bool:
    row = GEOMETRIES[geometry]
    return not row.has_shapes or (
        row.truth_boxes and options.side == "truth" and geometry == options.geometry
    )


def _has(entry: object, key: str) -> bool:
    return isinstance(entry, MAPPINGS) and entry.get(key) is not None


class _Converter:
    """Converts columns on request. The engine asks for an entry's shapes first, and then for its boxes."""

    def __init__(
        self, name: str, mappings: Sequence[Any], options: ReadOptions, geometry: str, flat: bool
    ) -> None:
        self.name, self.mappings, self.options, self.flat = name, mappings, options, flat
        self.geometry, self.shape_count = geometry, 0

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
        what = f"{place}[{GEOMETRIES[self.geometry].key!r}]"
        shapes = shape_column(self.geometry, self._objects(entry, place), what, self.options.threads)
        self.shape_count = len(shapes)
        if self.geometry != self.options.geometry and _is_filled(entry.get("boxes")):
            self._check_bounds_serve(place)
        return shapes

    def _check_bounds_serve(self, place: str) -> None:
        """The first object had no box. Boxes that come later must not be passed over for its shapes."""
        if not (self.options.infers and GEOMETRIES[self.geometry].is_box):
            raise InputError(
                f"{place} has 'boxes', and an earlier image has shapes without them; give every image the "
                f"same keys, or the protocol geometry={self.geometry!r}",
                "geometry",
            )

    def _boxes(self, entry: Mapping[str, Any], place: str) -> NDArray[Any] | None:
        if not _reads_boxes(self.geometry, self.options):
            return None
        what, format = f"{place}['boxes']", self.options.default_box_format
        if stated_format(entry.get("boxes")) not in (None, format):
            # This refuses the mixture, unless these boxes are empty.
            believed_format(self.mappings, format, self.name)
        if self.geometry == DEFAULT_GEOMETRY:
            return _numbers(_upright(self._objects(entry, place), what), what)
        if entry.get("boxes") is None:
            return None
        if len(boxes := _upright(entry["boxes"], what)) != self.shape_count:
            counts = f"{len(boxes)} box(es) for {self.shape_count} object(s)"
            raise InputError(f"{place} has {counts}; give one for each")
        return _numbers(boxes, what)

    def _objects(self, entry: Mapping[str, Any], place: str) -> object:
        """What the geometry compares. An image with no objects needs no column of them."""
        key = GEOMETRIES[self.geometry].key
        if (objects := entry.get(key)) is not None:
            return objects
        if _is_empty(entry):
            return ()
        other = next(iter(_held(entry)), None)
        advice = f", or give the protocol geometry={other!r}" if other else ""
        keys = [repr(each) for each in entry if entry[each] is not None][:8]
        raise InputError(
            f"{place} has no {key!r} (it has {', '.join(keys)}); add them{advice}",
            "geometry" if other else "argument",
        )


def _upright(value: object, what: str) -> NDArray[Any]:
    try:
        return box_array(value, what)
    except InputError as error:
        advice = rotated_advice(value, what)
        raise InputError(f"{error}{advice}", error.code) from None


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
