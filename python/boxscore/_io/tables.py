"""Parquet files and dataframes, read a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from . import frames
from .arrow import Layout, RowBatch, plain, pyarrow, reading, unpaired
from .options import ReadOptions

# A batch's columns stay in a core's cache while they are converted.
BATCH_ROWS = 1 << 16

# A closed range of images' keys.
Keys = tuple[int, int]


@dataclass(frozen=True)
class Frame:
    """A table in memory. `table` has the columns that its layout uses, each named by its position."""

    source: str
    table: Any

    def count(self) -> int:
        return int(self.table.num_rows)

    def split(self, rows: int) -> list[Frame]:
        return [self]

    def batches(self, layout: Layout, keys: Keys | None) -> Iterator[RowBatch]:
        start = 0
        with reading(self.source):
            for batch in self.table.to_batches(BATCH_ROWS):
                arrays = {at: batch[str(at)] for at in layout.used}
                yield _batch(self.source, layout, start, arrays)
                start += len(batch)


@dataclass(frozen=True)
class ParquetFile:
    """`constants` are the columns that its folders name, as in label=cat/part-0.parquet."""

    source: str
    path: str
    constants: dict[str, str | None]
    # None is all of the row groups.
    groups: range | None = None

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._open().schema_arrow.names, *self.constants]))

    def count(self) -> int:
        return int(self._open().metadata.num_rows)

    def split(self, rows: int) -> list[ParquetFile]:
        """Runs of row groups, with about `rows` in each."""
        groups = self._open().num_row_groups
        step = max(1, groups * rows // max(self.count(), 1))
        return [replace(self, groups=range(groups)[first : first + step]) for first in range(0, groups, step)]

    def batches(self, layout: Layout, keys: Keys | None) -> Iterator[RowBatch]:
        """Row groups are passed over if their statistics show no image with a key in the range."""
        file, names = self._open(), layout.titles
        stored = [names[at] for at in layout.used if at < len(file.schema_arrow)]

        def column(batch: Any, name: str) -> Any:
            if name in stored:
                return batch[name]
            value = pyarrow().array([self.constants[name]], "large_string")
            return pyarrow().DictionaryArray.from_arrays(np.zeros(len(batch), np.int64), value)

        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        starts = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
        # pyarrow decodes a column on each thread of its own pool, which knows nothing of our limit.
        in_parallel = min(len(stored), pyarrow().cpu_count()) <= _core.default_threads()
        for group in self.groups or range(len(groups)):
            if keys and not _may_hold(groups[group], names[layout.image], keys):
                continue
            start = starts[group]
            with reading(self.source):
                for batch in file.iter_batches(BATCH_ROWS, [group], stored, use_threads=in_parallel):
                    arrays = {at: column(batch, names[at]) for at in layout.used}
                    yield _batch(self.source, layout, start, arrays)
                    start += len(batch)

    def _open(self) -> Any:
        parquet = pyarrow("pyarrow.parquet")
        # With a buffer, a column of a large row group is not read whole.
        with reading(self.source):
            return parquet.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False)


def _batch(source: str, layout: Layout, start: int, arrays: dict[int, Any]) -> RowBatch:
    if layout.corners is not None:
        arrays[layout.corners] = unpaired(arrays[layout.corners])
    arrays = {at: plain(values, source, layout.titles[at]) for at, values in arrays.items()}
    numbers = np.arange(start, start + len(arrays[layout.image]), dtype=np.int64)
    return RowBatch(source, layout, numbers, arrays)


def _may_hold(group: Any, image: str, keys: Keys) -> bool:
    for chunk in map(group.column, range(group.num_columns)):
        known = chunk.statistics if chunk.path_in_schema == image else None
        # Only the keys of 64-bit integers keep their order.
        if known and known.has_min_max and type(known.min) is int and known.max < 2**63:
            return _core.image_key(known.min) <= keys[1] and keys[0] <= _core.image_key(known.max)
    return True


def _kind(layout: Layout) -> tuple[object, ...]:
    return layout.box_format, layout.labelled, layout.geometry, layout.has_angles


@dataclass(frozen=True)
class BoxTable:
    """One side's files or frames, each with the layout of its columns."""

    source: str
    parts: Sequence[tuple[Frame | ParquetFile, Layout]]
    # The whole dataframe, if it has masks or keypoints. Those are read as arrays.
    shaped_frame: Any = None

    def __post_init__(self) -> None:
        (first, layout), *others = self.parts
        for other, other_layout in others:
            if _kind(other_layout) != _kind(layout):
                raise InputError(
                    f"{other.source} has other columns than {first.source}; write them alike",
                    "columns",
                    other.source,
                )

    def count(self) -> int:
        return sum(part.count() for part, _ in self.parts)

    def rows(self, keys: Keys | None) -> Rows:
        batches = (batch for part, layout in self.parts for batch in part.batches(layout, keys))
        return Rows(self.parts[0][1], batches)


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows. `layout` is its first part's. On a cluster, `whole` surveys all of it."""

    layout: Layout
    batches: Iterator[RowBatch] | Sequence[RowBatch]
    whole: _core.Survey | None = None


def has_boxes(titles: Sequence[Any], options: ReadOptions) -> bool:
    return options.columns is not None or _core.names_a_box(list(map(str, titles)))


def of_frame(source: str, frame: Any, options: ReadOptions) -> BoxTable:
    """`frame` is as `frames.opened` leaves it."""
    layout = Layout.of(source, list(map(str, frames.names(frame))), options)
    columns = frames.selected(source, frame, [(at, at) for at in layout.used], layout.corners)
    return BoxTable(source, [(Frame(source, columns), layout)])
