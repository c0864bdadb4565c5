"""Decodes Arrow's columns for the engine, which has all of the rules for their rows."""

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


def pyarrow(module: str = "pyarrow") -> Any:
    return extra(module, "parquet")


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow().ArrowException, OSError, OverflowError) as error:
        raise InputError(
            f"{source} cannot be read as a table: {str(error).rstrip('.')}; repair it or write it again",
            "format",
            source,
        ) from None


@dataclass(frozen=True)
class Layout:
    """What the engine makes of a table's titles. Columns go by their position."""

    titles: Sequence[str]
    used: Sequence[int]
    image: int
    # Whether a further column names the image, such as a file beside an id.
    names_files: bool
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
    codes: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class RowBatch:
    """Some rows of a table. `arrays` has each column that is in use, as `plain` leaves it."""

    source: str
    layout: Layout
    # Each row's number in its source.
    numbers: NDArray[np.int64]
    arrays: dict[int, Any]

    @staticmethod
    def joined(batches: Sequence[RowBatch]) -> RowBatch:
        """Joins batches of one source. Dictionaries are decoded, since every slice would carry them whole."""
        arrays = {at: _joined([batch.arrays[at] for batch in batches]) for at in batches[0].arrays}
        return replace(
            batches[0], numbers=np.concatenate([batch.numbers for batch in batches]), arrays=arrays
        )

    def take(self, rows: NDArray[np.uint64]) -> RowBatch:
        arrays = {at: values.take(rows) for at, values in self.arrays.items()}
        return replace(self, numbers=self.numbers[rows], arrays=arrays)

    @property
    def aligned_numbers(self) -> NDArray[np.int64]:
        """A cluster may deliver an array at any address."""
        return np.require(self.numbers, None, ["C", "A"])

    @property
    def columns(self) -> list[tuple[int, Column]]:
        with reading(self.source):
            return [(at, column(values)) for at, values in self.arrays.items()]


def plain(values: Any, source: str, title: str) -> Any:
    """An array of numbers, of text, of lists of those, or of codes for text."""
    arrow, kind = pyarrow(), values.type
    types = arrow.types
    if isinstance(kind, arrow.BaseExtensionType):
        return plain(values.storage, source, title)
    if types.is_dictionary(kind):
        items = plain(values.dictionary, source, title)
        if types.is_large_string(items.type) and len(items) <= len(values):
            return arrow.DictionaryArray.from_arrays(values.indices, items)
        return items.take(values.indices)
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
        return values.cast(arrow.float32()) if types.is_float16(kind) else values
    if types.is_boolean(kind) or types.is_null(kind):
        return values.cast(arrow.int8())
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


def unpaired(values: Any) -> Any:
    """Lists of points as lists of their numbers. Any other array is left as it is."""
    arrow, lengths = pyarrow(), pyarrow("pyarrow.compute").list_value_length
    if not _is_list(values.type) or not _is_list(values.type.value_type):
        return values
    points = values.flatten()
    if (_numbers(lengths(points)) != 2).any():
        return values
    offsets = np.concatenate([[0], 2 * np.cumsum(_numbers(lengths(values)), dtype=np.int64)])
    return arrow.LargeListArray.from_arrays(offsets, points.flatten(), mask=values.is_null())


def column(values: Any) -> Column:
    """Decodes an array that `plain` returned, sharing its buffers wherever their type is the engine's."""
    arrow, kind = pyarrow(), values.type
    nulls = np.asarray(values.is_null()) if values.null_count else None
    if arrow.types.is_dictionary(kind):
        return Column([column(values.dictionary)], nulls, codes=_numbers(values.indices.cast(arrow.int64())))
    if _is_list(kind):
        lengths = _numbers(pyarrow("pyarrow.compute").list_value_length(values))
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return Column([column(plain(values.flatten(), "a table", "a list"))], nulls, offsets)
    if arrow.types.is_floating(kind):
        return Column(_numbers(values), nulls)
    if not arrow.types.is_large_string(kind):
        try:
            return Column(_numbers(values.cast(arrow.int64())), nulls)
        except arrow.ArrowInvalid:
            # Only text keeps every digit of a decimal, or of an integer past 63 bits.
            values = values.cast(arrow.large_string())
    _, ends, text = values.buffers()
    offsets = np.frombuffer(ends or bytes(8), np.int64)[values.offset :][: len(values) + 1]
    return Column(np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]], nulls, offsets - offsets[0])


def _numbers(values: Any) -> NDArray[Any]:
    filled = values.fill_null(0) if values.null_count else values
    numbers: NDArray[Any] = np.require(filled.to_numpy(), None, ["C", "A"])
    return numbers


def _is_list(kind: Any) -> bool:
    types = pyarrow().types
    return types.is_nested(kind) and hasattr(kind, "value_type")


def _joined(arrays: Sequence[Any]) -> Any:
    decoded = [array.dictionary_decode() if hasattr(array, "dictionary") else array for array in arrays]
    return pyarrow().concat_arrays(decoded)
