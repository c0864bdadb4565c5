"""Parquet files and dataframes, read a batch at a time."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from . import frames
from .ahead import ahead
from .arrow import Layout, RowBatch, constant, numbers, plain, pyarrow, reading, unpaired
from .locations import Location, OpenFile
from .options import ReadOptions
from .parquet import Parquet

# A batch's columns stay in a core's cache while they are converted.
BATCH_ROWS = 1 << 16
_BATCHES_AHEAD = 8
_NONE = range(0)

# How many rows some consecutive batches hold, and their least and greatest image id.
ImageRange = tuple[int, int, int]


@dataclass(frozen=True)
class Frame:
    """A table in memory. `table` has the columns that its layout uses, each named by its position."""

    source: str
    table: Any

    def count(self) -> int:
        return int(self.table.num_rows)

    def split(self, rows: int) -> list[Frame]:
        return [self]

    def image_ranges(self, layout: Layout) -> Iterator[ImageRange | None]:
        for batch in filter(len, self.table.to_batches(BATCH_ROWS)):
            images = batch[str(layout.image)]
            if images.null_count or not pyarrow().types.is_integer(images.type):
                yield None
            else:
                yield len(images), int(numbers(images).min()), int(numbers(images).max())

    def batches(
        self, layout: Layout, threads: int = 1, previewed: range = _NONE
    ) -> Generator[RowBatch, None, None]:
        start = 0
        with reading(self.source):
            for batch in filter(len, self.table.to_batches(BATCH_ROWS)):
                arrays = {at: batch[str(at)] for at in layout.used}
                yield _batch(self.source, layout, start, arrays)
                start += len(batch)


@dataclass(frozen=True)
class ParquetFile:
    """`constants` are the columns that its folders name, as in label=cat/part-0.parquet."""

    file: Parquet
    constants: dict[str, str | None]
    # None is all of the row groups.
    groups: range | None = None

    @property
    def source(self) -> str:
        return self.file.location.name

    def names(self) -> list[str]:
        stored = self.file.footer.schema.names
        return [*stored, *(name for name in self.constants if name not in stored)]

    def count(self) -> int:
        starts, groups = self.file.starts, self.groups
        return starts[-1] if groups is None else starts[groups.stop] - starts[groups.start]

    def split(self, rows: int) -> list[ParquetFile]:
        """Runs of row groups, with about `rows` in each, for other processes to read."""
        if isinstance(location := self.file.location, OpenFile):
            return [replace(self, file=Parquet(location.in_memory()))]
        groups = self.file.footer.metadata.num_row_groups
        step = max(1, groups * rows // max(self.count(), 1))
        return [replace(self, groups=range(groups)[first : first + step]) for first in range(0, groups, step)]

    def image_ranges(self, layout: Layout) -> Iterator[ImageRange | None]:
        for span in self.file.spans(BATCH_ROWS, self.groups):
            known = self.file.integer_range(layout.titles[layout.image], span)
            yield known and (self.file.starts[span.stop] - self.file.starts[span.start], *known)

    def batches(
        self, layout: Layout, threads: int = 1, previewed: range = _NONE
    ) -> Generator[RowBatch, None, None]:
        names, width = layout.titles, len(self.file.footer.schema)
        stored = [names[at] for at in layout.used if at < width]
        spans = self.file.spans(BATCH_ROWS, self.groups)
        start = self.file.starts[spans[0].start] if spans else 0
        image, passes = names[layout.image], [(stored, BATCH_ROWS)]
        longest = max(
            (self.file.starts[span.stop] - self.file.starts[span.start] for span in spans), default=0
        )
        if is_previewed := longest in previewed and image in stored:
            passes = [([image], longest), ([name for name in stored if name != image], BATCH_ROWS)]
        images, is_ascending = None, False
        with (
            closing(self.file.batches(passes, spans, threads, by_span=True)) as batches,
            reading(self.source),
        ):
            for batch in filter(len, batches):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                if is_previewed and image in columns:
                    images = pyarrow().concat_arrays([images, columns[image]]) if images else columns[image]
                    ids = numbers(images)
                    is_ascending = not images.null_count and bool((ids[:-1] <= ids[1:]).all())
                    continue
                if images is not None:
                    columns[image], images = images[: len(batch)], images[len(batch) :]
                arrays = {
                    at: columns[names[at]] if at < width else constant(self.constants[names[at]], len(batch))
                    for at in layout.used
                }
                yield replace(_batch(self.source, layout, start, arrays), is_ascending=is_ascending)
                start += len(batch)


def _batch(source: str, layout: Layout, start: int, arrays: dict[int, Any]) -> RowBatch:
    if layout.corners is not None:
        arrays[layout.corners] = unpaired(arrays[layout.corners])
    arrays = {at: plain(values, source, layout.titles[at]) for at, values in arrays.items()}
    rows = np.arange(start, start + len(arrays[layout.image]), dtype=np.int64)
    return RowBatch(source, layout, rows, arrays)


def _kind(layout: Layout) -> tuple[object, ...]:
    return layout.box_format, layout.labelled, layout.geometry, layout.has_angles


@dataclass(frozen=True)
class BoxTable:
    """One side's files or frames, each with the layout of its columns."""

    source: str
    parts: Sequence[tuple[Frame | ParquetFile, Layout]]
    # Where its files were found.
    location: Location | None = None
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

    def image_ranges(self) -> list[ImageRange] | None:
        """In reading order, without reading a file's rows. None unless all ids are known to be integers."""
        ranges = []
        for part, layout in self.parts:
            for found in part.image_ranges(layout):
                if found is None or found[2] >= 2**63:
                    return None
                ranges.append(found)
        return ranges

    def rows(self, threads: int | None, previewed: range = _NONE) -> Rows:
        """Closing the batches lets go of the file and the thread that they use.

        Where the rows of a file's longest row group count as `previewed`, each group's integer image ids are
        read before its other columns, so that its batches know whether they ascend.
        """
        (first, layout), *_ = self.parts
        if isinstance(first, Frame) or self.count() <= BATCH_ROWS:
            return Rows(layout, self._batches(1, previewed))
        threads = threads or _core.default_threads()
        batches = self._batches(threads, previewed)
        return Rows(layout, ahead(batches, _BATCHES_AHEAD) if threads > 1 else batches)

    def check_unchanged(self) -> None:
        """For files whose rows other processes have read."""
        for part, _ in self.parts:
            if isinstance(part, ParquetFile):
                part.file.check_unchanged()

    def _batches(self, threads: int, previewed: range) -> Generator[RowBatch, None, None]:
        for part, layout in self.parts:
            yield from part.batches(layout, threads, previewed)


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
