"""Shuffles the rows of both sides by image, and matches each shard of images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import extra
from .._detection.engine import Engine
from .._io import frames
from .._io.arrow import Batch, Layout, column
from .._io.source import Source
from .._io.tables import Frame, ParquetFile, Rows, Table

# The most rows of Parquet that a task reads, unless one row group has more.
_CHUNK = 1 << 21

# A shard's number, a side's, a chunk's, and that chunk's rows of the shard.
_Slice = tuple[int, int, int, Batch]


@dataclass(frozen=True)
class Shard:
    number: int
    ledger: _core.Ledger
    # What a plan of partitions needs to know of this shard.
    sample: bytes

    def __sizeof__(self) -> int:
        """Tells a worker when to spill to disk."""
        return self.ledger.__sizeof__()


def matched(engine: Engine, truth: Any, predictions: Any, client: Any) -> Any:
    """A bag of shards."""
    delayed, bags = (extra(name, "dask") for name in ("dask.delayed", "dask.bag"))
    threads = max(1, sum(client.nthreads().values()))
    sides = [_side(source, client, threads) for source in engine.inputs.table_sources(truth, predictions)]
    sources = _surveyed(sides, client)
    count = sum(len(chunks) for _, chunks in sides)
    slices = [
        delayed.delayed(partial(_sliced, source.given, side, number, count))(chunk)
        for side, source in enumerate(sources)
        for number, chunk in enumerate(sides[side][1])
    ]
    shuffled = bags.from_delayed(slices).groupby(itemgetter(0), shuffle="tasks")
    return shuffled.map(
        partial(_match, replace(engine, keep_boxes=False, threads=1, partial=True), sources, count)
    )


def _surveyed(sides: Sequence[tuple[Source, list[Any]]], client: Any) -> list[Source]:
    """Tells each shard what only a whole table shows, such as its classes and whether it is in fractions."""
    delayed = extra("dask.delayed", "dask").delayed
    # Rows meet by image id. Where file names may overrule the ids, the images are first joined here.
    by_file = any(source.given.layout.names_files for source, _ in sides)
    tasks = [
        [delayed(partial(_survey, source, by_file))(chunk) for chunk in chunks] for source, chunks in sides
    ]
    found = client.gather([client.compute(side) for side in tasks])
    truth, predictions = (
        _core.Survey.merged(parts, source.given.source, source.reader.side, source.reader.split)
        for parts, (source, _) in zip(found, sides, strict=True)
    )

    def told(source: Source, whole: _core.Survey) -> Source:
        normalized = whole.normalized if source.reader.normalized is None else source.reader.normalized
        reader = replace(source.reader, normalized=normalized)
        return replace(source, reader=reader, given=replace(source.given, whole=whole))

    wholes = _core.Survey.joined(truth, predictions, sides[0][0].given.source)
    return [told(source, whole) for (source, _), whole in zip(sides, wholes, strict=True)]


def _side(source: Source, client: Any, threads: int) -> tuple[Source, list[Any]]:
    """A source with no rows yet, and a task for each chunk of its rows."""
    delayed, reader = extra("dask.delayed", "dask").delayed, source.reader
    if frames.is_dask_frame(source.given):
        frame = frames.with_index(source.given)
        name, header = reader.side_name, list(map(str, frame.columns))
        layout = reader.layout(name, header)
        partitions = frame[[frame.columns[at] for at in layout.used]].to_delayed()
        chunks = [
            delayed(partial(_partition, f"{name}, partition {number}", header, layout))(partition)
            for number, partition in enumerate(partitions)
        ]
        # Each is read twice, and may be costly to compute.
        chunks = client.persist(chunks)
    else:
        table: Table = source.given
        name, layout = table.source, table.parts[0][1]
        rows = min(_CHUNK, table.count() // (2 * threads))
        # Dask would take a dataclass argument apart, to look for tasks in it.
        chunks = [
            delayed(partial(_read, run, layout))() for part, layout in table.parts for run in part.split(rows)
        ]
    return source.portable(Rows(name, layout, ())), chunks or [delayed(list)()]


def _read(part: Frame | ParquetFile, layout: Layout) -> list[Batch]:
    """One batch, or none."""
    batches = list(part.batches(layout, None))
    return [Batch.joined(batches)] if batches else []


def _partition(source: str, header: list[str], layout: Layout, frame: Any) -> list[Batch]:
    picks = [(at, place) for place, at in enumerate(layout.used)]
    return _read(Frame(source, header, frames.selected(source, frames.opened(source, frame), picks)), layout)


def _survey(source: Source, with_images: bool, chunk: list[Batch]) -> _core.Survey:
    return source.reader.survey(replace(source.given, batches=chunk), with_images)


def _sliced(rows: Rows, side: int, number: int, shards: int, chunk: list[Batch]) -> list[_Slice]:
    assert rows.whole
    slices = []
    for batch in chunk:
        keys = rows.whole.shard_keys(column(batch.arrays[batch.layout.image]), len(batch.numbers))
        # Mixed first, since ids are often all multiples of some round number.
        homes = ((keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(shards)).astype(np.int64)
        order, ends = np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))
        slices += [
            (shard, side, number, batch.take(picked))
            for shard, picked in enumerate(np.split(order, ends[:-1]))
            if picked.size
        ]
    return slices


def _match(engine: Engine, sources: list[Source], shards: int, group: tuple[int, Iterable[_Slice]]) -> Shard:
    # Input order decides between equal scores within an image.
    slices, datasets = sorted(group[1], key=itemgetter(2)), []
    for side, source in enumerate(sources):
        rows = replace(source.given, batches=[batch for _, of_side, _, batch in slices if of_side == side])
        datasets.append(replace(source, given=rows).read())
    ledger = engine.match(*datasets)
    return Shard(group[0], ledger, _core.sample_shard(ledger, datasets[0], datasets[1], shards))
