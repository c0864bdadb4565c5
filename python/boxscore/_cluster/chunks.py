"""A chunk is the rows that one task reads. It is read once, surveyed, and cut into the shards' slices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from .. import _core
from .._base.errors import InputError
from .._io import frames
from .._io.arrow import Layout, RowBatch, column
from .._io.source import Source
from .._io.tables import Frame, ParquetFile


@dataclass(frozen=True)
class Slice:
    """Some rows of one side, in input order."""

    side: str
    batches: Sequence[RowBatch]

    def __sizeof__(self) -> int:
        """Tells the scheduler what moving it costs, and a worker when to spill to disk."""
        arrays = (values for batch in self.batches for values in batch.arrays.values())
        return sum(values.nbytes for values in arrays) + 8 * sum(len(each.numbers) for each in self.batches)

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrow would send all of the array that a slice looks into.
        return Slice, (self.side, [RowBatch.joined(batches) for batches in _by_source(self.batches)])


@dataclass(frozen=True)
class Chunk:
    rows: Slice
    survey: _core.Survey
    # A lost chunk is read again, and this tells whether it is still what the others were planned with.
    checksum: int

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__()

    def unchanged(self, source: Source, checksum: int) -> Sequence[RowBatch]:
        if checksum != self.checksum:
            raise InputError(
                f"{source.name} changed while it was being read: rows that a lost worker held were not the "
                "same the second time; evaluate it again",
                "unreadable",
                source.name,
            )
        return self.rows.batches


def read(source: Source, parts: Sequence[tuple[Frame | ParquetFile, Layout]]) -> Chunk:
    """`source` has no rows, here and below."""
    batches, checksum = list[RowBatch](), 0

    # Each batch is surveyed while it is in the cache, and a bad row is refused before the rest are read.
    def kept() -> Iterator[RowBatch]:
        nonlocal checksum
        for part, layout in parts:
            for batch in part.batches(layout):
                batches.append(batch)
                checksum = _core.checksum([values for _, values in batch.columns], checksum)
                yield batch

    survey = _core.Survey.of(source.name, replace(source.data, batches=kept()), source.options, False)
    return Chunk(Slice(source.options.side, batches), survey, checksum)


def read_frame(source: Source, number: int, frame: Any) -> Chunk:
    """`frame` is a partition of a Dask dataframe, with only the columns that are used."""
    name, layout = f"{source.name}, partition {number}", source.data.layout
    picks = [(at, place) for place, at in enumerate(layout.used)]
    columns = frames.selected(name, frames.opened(name, frame), picks, layout.corners)
    return read(source, [(Frame(name, columns), layout)])


def list_images(source: Source, checksum: int, chunk: Chunk) -> _core.Survey:
    rows = replace(source.data, batches=chunk.unchanged(source, checksum))
    return _core.Survey.of(source.name, rows, source.options, True)


def cut(source: Source, checksum: int, plan: _core.ShardPlan, chunk: Chunk) -> dict[int, list[Slice]]:
    """Each shard's rows. Those that already stand together are not copied."""
    side, by_shard = source.options.side, defaultdict[int, list[RowBatch]](list)
    for batches in _by_source(chunk.unchanged(source, checksum)):
        images = [(column(batch.arrays[batch.layout.image]), len(batch.numbers)) for batch in batches]
        order, counts = plan.group(side, images)
        waiting = batches[::-1] if order is None else [RowBatch.joined(batches).take(order)]
        for shard, count in counts:
            while count:
                batch = waiting.pop()
                if count < (length := len(batch.numbers)):
                    waiting.append(batch.slice(count, length))
                    batch = batch.slice(0, count)
                by_shard[shard].append(batch)
                count -= len(batch.numbers)
    return {shard: [Slice(side, batches)] for shard, batches in by_shard.items()}


def _by_source(batches: Sequence[RowBatch]) -> list[list[RowBatch]]:
    return [list(run) for _, run in groupby(batches, attrgetter("source"))]
