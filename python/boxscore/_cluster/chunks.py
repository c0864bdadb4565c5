"""A chunk is the rows that one task reads. It is read once, surveyed, and cut into the shards' slices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from .. import _core
from .._base.errors import InputError
from .._io import frames
from .._io.arrow import Layout, RowBatch, column
from .._io.source import Source
from .._io.tables import Frame, ParquetFile

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Parts = Sequence[tuple[Frame | ParquetFile, Layout]]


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
class Shard:
    """What matching leaves of a shard's images."""

    packed_ledger: NDArray[np.uint8]
    findings: _core.ShardFindings

    def __sizeof__(self) -> int:
        return self.packed_ledger.nbytes

    def ledger(self) -> _core.Ledger:
        return _core.unpack_ledger(self.packed_ledger)


@dataclass(frozen=True)
class Chunk:
    # Those that have yet to be matched.
    rows: Slice
    survey: _core.Survey
    # A lost chunk is read again, and this tells whether it is still the one that was surveyed.
    checksum: int
    # The rest, if they were matched as they were read.
    shard: Shard | None = None

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__() + self.shard.__sizeof__()


class Reading:
    """A chunk's batches, and the checksum of those so far."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self.checksum = parts, 0

    def __iter__(self) -> Iterator[RowBatch]:
        for part, layout in self._parts:
            for batch in part.batches(layout):
                self.checksum = _core.checksum([values for _, values in batch.columns], self.checksum)
                yield batch


def unchanged(function: Callable[..., Any], source: Source, checksum: int, chunk: Chunk, *rest: Any) -> Any:
    """Calls a function such as `cut`. Here and below, `source` has no rows."""
    if checksum != chunk.checksum:
        raise InputError(
            f"{source.name} changed while it was being read: rows that a lost worker held were not the same "
            "the second time; evaluate it again",
            "unreadable",
            source.name,
        )
    return function(source, chunk, *rest)


def read(source: Source, parts: Parts) -> Chunk:
    reading, batches = Reading(parts), list[RowBatch]()

    # Each batch is surveyed while it is in the cache, and a bad row is refused before the rest are read.
    def kept() -> Iterator[RowBatch]:
        for batch in reading:
            batches.append(batch)
            yield batch

    survey = _core.Survey.of(source.name, replace(source.data, batches=kept()), source.options, False)
    return Chunk(Slice(source.options.side, batches), survey, reading.checksum)


def read_frame(source: Source, number: int, frame: Any) -> Chunk:
    """`frame` is a partition of a Dask dataframe, with only the columns that are used."""
    name, layout = f"{source.name}, partition {number}", source.data.layout
    picks = [(at, place) for place, at in enumerate(layout.used)]
    columns = frames.selected(name, frames.opened(name, frame), picks, layout.corners)
    return read(source, [(Frame(name, columns), layout)])


def list_images(source: Source, chunk: Chunk) -> _core.Survey:
    rows = replace(source.data, batches=chunk.rows.batches)
    return _core.Survey.of(source.name, rows, source.options, True)


def cut(source: Source, chunk: Chunk, plan: _core.ShardPlan) -> dict[int, list[Slice]]:
    """Each shard's rows. Those that already stand together are not copied."""
    side, by_shard = source.options.side, defaultdict[int, list[RowBatch]](list)
    for batches in _by_source(chunk.rows.batches):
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
