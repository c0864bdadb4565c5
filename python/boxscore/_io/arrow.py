"""Decodes Arrow's columns for the engine, which has all of the rules for their rows.

The usual types are taken from their buffers. `to_numpy` and `pyarrow.array` would import pandas, and `cast`
pyarrow.compute, which takes longer than reading millions of rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.errors import InputError, extra
from .options import ReadOptions

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The engine checks a dictionary for each batch, so one much larger than its batch is decoded instead.
_LARGE_DICTIONARY = 1 << 17
# The types that the engine reads as they are, by Arrow's names and NumPy's.
_ENGINE_TYPES = {"float": "f4", "double": "f8", "int32": "i4", "int64": "i8"}


def pyarrow(module: str = "pyarrow") -> Any:
    return extra(module, "parquet")


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow().ArrowException, OSError, OverflowError) as error:
        raise unreadable_table(source, str(error)) from None


def unreadable_table(source: str, cause: str) -> InputError:
    message = f"{source} cannot be read as a table: {cause.rstrip('.')}; repair it or write it again"
    return InputError(message, "format", source)


@dataclass(frozen=True)
class Layout:
    """What the engine makes of a table's titles. Columns go by their position."""

    titles: Sequence[str]
    used: Sequence[int]
    image: int
    # Whether any column says more of an image than its id: its file or its size.
    describes_images: bool
    labelled: bool
    box_format: str
    # What its rows are scored as, and whether they give that by angles.
    geometry: str
    has_angles: bool
    # The column that lists a rotated box's corners, if one does.
    corners: int | None

    @staticmethod
    def of(source: str, titles: Sequence[str], options: ReadOptions) -> Layout:
        return Layout(titles, **_core.table_layout(source, titles, options))


class Column(NamedTuple):
    """Numbers; the bytes of text or a list's items, with `offsets`; or a dictionary, with `codes`."""

    values: NDArray[Any] | list[Column]
    nulls: NDArray[np.bool_] | None = None
    offsets: NDArray[np.int64] | None = None
    codes: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class RowBatch:
    """Some rows of a table. `arrays` has each column that is in use, as `plain` leaves it."""

    source: str
    layout: Layout
    # Each row's number in its source.
    numbers: NDArray[np.int64]
    arrays: dict[int, Any]
    # Whether its row group is known to be in order of image id.
    is_ascending: bool = False

    @staticmethod
    def joined(batches: Sequence[RowBatch]) -> RowBatch:
        """Joins batches of one source. Dictionaries are decoded, since every slice would carry them whole."""
        arrays = {at: _joined([batch.arrays[at] for batch in batches]) for at in batches[0].arrays}
        return replace(
            batches[0], numbers=np.concatenate([batch.numbers for batch in batches]), arrays=arrays
        )

    def take(self, rows: NDArray[np.integer[Any]]) -> RowBatch:
        picks = _array(rows)
        arrays = {at: values.take(picks) for at, values in self.arrays.items()}
        return replace(self, numbers=self.numbers[rows], arrays=arrays)

    def slice(self, start: int, stop: int) -> RowBatch:
        """It shares this batch's buffers, and would be pickled with all of them. `joined` copies."""
        arrays = {at: values[start:stop] for at, values in self.arrays.items()}
        return replace(self, numbers=self.numbers[start:stop], arrays=arrays)

    @property
    def aligned_numbers(self) -> NDArray[np.int64]:
        """A cluster may deliver an array at any address."""
        return np.require(self.numbers, None, ["C", "A"])

    @property
    def columns(self) -> list[tuple[int, Column]]:
        with reading(self.source):
            return [(at, column(values)) for at, values in self.arrays.items()]


def plain(values: Any, source: str, title: str) -> Any:
    """An array of numbers, of booleans, of text, of lists of those, or of codes for text."""
    if str(kind := values.type) in _ENGINE_TYPES:
        return values
    arrow = pyarrow()
    types = arrow.types
    if isinstance(kind, arrow.BaseExtensionType):
        return plain(values.storage, source, title)
    if types.is_dictionary(kind):
        items = plain(values.dictionary, source, title)
        if _is_text(items.type) and len(items) <= max(len(values), _LARGE_DICTIONARY):
            return arrow.DictionaryArray.from_arrays(values.indices, items)
        return items.take(values.indices)
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
        return values.cast(arrow.float32()) if types.is_float16(kind) else values
    if types.is_boolean(kind) or _is_text(kind):
        return values
    if types.is_null(kind):
        return arrow.nulls(len(values), arrow.int32())
    if _is_list(kind) and not types.is_nested(kind.value_type):
        return values
    if types.is_nested(kind):
        raise InputError(
            f"{source}: column {title!r} holds {kind}; give a row for each box, with its numbers in four "
            "columns or in one list",
            "columns",
            source,
        )
    # This takes in dates, and the text that some writers of Parquet do not mark as text.
    return values.cast(arrow.large_string())


def constant(text: str | None, count: int) -> Any:
    """An array with the same text in each row."""
    arrow = pyarrow()
    if text is None:
        return arrow.nulls(count, arrow.int32())
    spelled = text.encode(errors="backslashreplace")
    ends, codes = np.array([0, len(spelled)], np.int64), np.zeros(count, np.int32)
    return arrow.DictionaryArray.from_arrays(
        _array(codes),
        arrow.Array.from_buffers(arrow.large_string(), 1, [None, *map(arrow.py_buffer, (ends, spelled))]),
    )


def unpaired(values: Any) -> Any:
    """Lists of points as lists of their numbers. Any other array is left as it is."""
    if not _is_list(values.type) or not _is_list(values.type.value_type):
        return values
    points = values.flatten()
    if (_lengths(points) != 2).any():
        return values
    offsets = np.concatenate([[0], 2 * np.cumsum(_lengths(values), dtype=np.int64)])
    return pyarrow().LargeListArray.from_arrays(offsets, points.flatten(), mask=values.is_null())


def column(values: Any) -> Column:
    """Decodes an array that `plain` returned, sharing its buffers wherever their type is the engine's."""
    nulls = ~_bits(values, 0) if values.null_count else None
    if dtype := _ENGINE_TYPES.get(str(kind := values.type)):
        return Column(_view(values, dtype, len(values)), nulls)
    arrow = pyarrow()
    if arrow.types.is_dictionary(kind):
        codes = numbers(values.indices).astype(np.int32, copy=False)
        return Column([column(values.dictionary)], nulls, codes=codes)
    if _is_list(kind):
        offsets, items = _items(values)
        return Column([column(plain(items, "a table", "a list"))], nulls, offsets)
    if arrow.types.is_boolean(kind):
        return Column(_bits(values, 1).astype(np.int32), nulls)
    if arrow.types.is_integer(kind) and kind != arrow.uint64():
        found = numbers(values)
        return Column(found.astype(np.promote_types(found.dtype, np.int32), copy=False), nulls)
    if not _is_text(kind):
        try:
            return Column(numbers(values.cast(arrow.int64())), nulls)
        except arrow.ArrowInvalid:
            # Only text keeps every digit of a decimal, or of an integer past 63 bits.
            values = values.cast(arrow.large_string())
    offsets = _offsets(values, is_large=arrow.types.is_large_string(values.type))
    text = np.frombuffer(values.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Column(text, nulls, np.subtract(offsets, offsets[0], dtype=np.int64))


def numbers(values: Any) -> NDArray[Any]:
    """A view of an array of integers or floats. Where that has a null, the view holds anything."""
    kind, types = values.type, pyarrow().types
    letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
    return _view(values, f"{letter}{kind.byte_width}", len(values))


def _array(values: NDArray[Any]) -> Any:
    arrow = pyarrow()
    buffers = [None, arrow.py_buffer(np.ascontiguousarray(values))]
    return arrow.Array.from_buffers(arrow.from_numpy_dtype(values.dtype), len(values), buffers)


def _view(values: Any, dtype: str, count: int) -> NDArray[Any]:
    if not len(values):
        return np.zeros(count, dtype)
    view = np.frombuffer(values.buffers()[1], dtype, count, values.offset * np.dtype(dtype).itemsize)
    # A cluster may deliver a buffer at any address.
    return view if view.flags.aligned else view.copy()


def _bits(values: Any, buffer: int) -> NDArray[np.bool_]:
    first, skipped = divmod(values.offset, 8)
    packed = np.frombuffer(values.buffers()[buffer] or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(values), bitorder="little")[skipped:].view(np.bool_)


def _offsets(values: Any, *, is_large: bool) -> NDArray[Any]:
    return _view(values, "i8" if is_large else "i4", len(values) + 1)


def _items(lists: Any) -> tuple[NDArray[np.int64], Any]:
    """Where each list starts among the items of all, and those items."""
    kind, types = lists.type, pyarrow().types
    if types.is_fixed_size_list(kind):
        size = kind.list_size
        offsets = size * np.arange(len(lists) + 1, dtype=np.int64)
        return offsets, lists.values.slice(size * lists.offset, size * len(lists))
    if types.is_list(kind) or types.is_large_list(kind):
        ends = _offsets(lists, is_large=types.is_large_list(kind))
        return np.subtract(ends, ends[0], dtype=np.int64), lists.values[int(ends[0]) : int(ends[-1])]
    return np.concatenate([[0], np.cumsum(_lengths(lists), dtype=np.int64)]), lists.flatten()


def _lengths(lists: Any) -> NDArray[Any]:
    return numbers(pyarrow("pyarrow.compute").list_value_length(lists).fill_null(0))


def _is_text(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _is_list(kind: Any) -> bool:
    types = pyarrow().types
    return types.is_nested(kind) and hasattr(kind, "value_type")


def _joined(arrays: Sequence[Any]) -> Any:
    decoded = [array.dictionary_decode() if hasattr(array, "dictionary") else array for array in arrays]
    # The text of all may be too long for the short type.
    if _is_text(decoded[0].type):
        decoded = [array.cast(pyarrow().large_string()) for array in decoded]
    return pyarrow().concat_arrays(decoded)
