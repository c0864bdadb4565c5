"""Shuffles the rows of both sides by image, and matches each shard of images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

from .. import _core
from .._base.errors import extra
from .._detection.engine import Engine
from .._io import frames
from .._io.arrow import Layout, RowBatch, column
from .._io.sides import open_tables
from .._io.source import Source
from .._io.tables import BoxTable, Frame, ParquetFile, Rows
from .._protocol import Protocol

# The most rows of Parquet that a task reads, unless one row group has more.
_CHUNK = 1 << 21

# The numbers of a shard, a side and a chunk, and the chunk's rows that belong to the shard.
_Slice = tuple[int, int, int, RowBatch]


@dataclass(frozen=True)
class Shard:
    number: int
    ledger: _core.Ledger
    # What a plan of partitions needs to know of this shard.
    sample: bytes

    def __sizeof__(self) -> int:
        """Tells a worker when to spill to disk."""
        return self.ledger.__sizeof__()


def matched(engine: Engine, truth: Any, predictions: Any, client: Any) -> tuple[Protocol, Any]:
    """The protocol for what the predictions hold, and a Dask bag of `Shard`s."""
    delayed, bags = (extra(name, "dask") for name in ("dask.delayed", "dask.bag"))
    threads = max(1, sum(client.nthreads().values()))
    sides = [_side(source, client, threads) for source in open_tables(truth, predictions, engine.options)]
    sources = _surveyed(sides, client)
    predicted: Rows = sources[1].data
    assert predicted.whole
    # As on one machine, predictions that have no rows leave the geometry to the protocol.
    geometry = predicted.layout.geometry if predicted.whole.has_boxes else engine.protocol.geometry
    protocol = engine.protocol_for(geometry)
    count = sum(len(chunks) for _, chunks in sides)
    slices = [
        delayed.delayed(partial(_sliced, source.data, side, number, count))(chunk)
        for side, source in enumerate(sources)
        for number, chunk in enumerate(sides[side][1])
    ]
    shuffled = bags.from_delayed(slices).groupby(itemgetter(0), shuffle="tasks")
    engine = replace(engine, protocol=protocol, keep_boxes=False, threads=1, partial=True)
    return protocol, shuffled.map(partial(_match, engine, sources, count))


def _surveyed(sides: Sequence[tuple[Source, list[Any]]], client: Any) -> list[Source]:
    """Tells each shard what only a whole table shows, such as its classes and whether it is in fractions."""
    delayed = extra("dask.delayed", "dask").delayed
    # Rows meet by image id. Where file names may overrule the ids, the images are first joined here.
    by_file = any(source.data.layout.names_files for source, _ in sides)
    tasks = [
        [delayed(partial(_survey, source, by_file))(chunk) for chunk in chunks] for source, chunks in sides
    ]
    found = client.gather([client.compute(side) for side in tasks])
    truth, predictions = (
        _core.Survey.merged(parts, source.name, source.options)
        for parts, (source, _) in zip(found, sides, strict=True)
    )
    wholes = _core.Survey.joined(truth, predictions, sides[0][0].name)
    return [
        source.with_rows(replace(source.data, whole=whole))
        for (source, _), whole in zip(sides, wholes, strict=True)
    ]


def _side(source: Source, client: Any, threads: int) -> tuple[Source, list[Any]]:
    """A source with no rows yet, and a task for each chunk of its rows."""
    delayed = extra("dask.delayed", "dask").delayed
    if source.format == "dask frame":
        frame = frames.with_index(source.data)
        layout = Layout.of(source.name, list(map(str, frame.columns)), source.options)
        partitions = frame[[frame.columns[at] for at in layout.used]].to_delayed()
        chunks = [
            delayed(partial(_read_frame, f"{source.name}, partition {number}", layout))(partition)
            for number, partition in enumerate(partitions)
        ]
        # Each is read twice, and may be costly to compute.
        chunks = client.persist(chunks)
    else:
        table: BoxTable = source.data
        layout = table.parts[0][1]
        rows = min(_CHUNK, table.count() // (2 * threads))
        # Dask would take a dataclass argument apart, to look for tasks in it.
        chunks = [
            delayed(partial(_read, run, layout))() for part, layout in table.parts for run in part.split(rows)
        ]
    return source.with_rows(Rows(layout, ())), chunks or [delayed(list)()]


def _read(part: Frame | ParquetFile, layout: Layout) -> list[RowBatch]:
    """Joins the rows into one batch, or none if there are no rows."""
    batches = list(part.batches(layout))
    return [RowBatch.joined(batches)] if batches else []


def _read_frame(source: str, layout: Layout, frame: Any) -> list[RowBatch]:
    picks = [(at, place) for place, at in enumerate(layout.used)]
    columns = frames.selected(source, frames.opened(source, frame), picks, layout.corners)
    return _read(Frame(source, columns), layout)


def _survey(source: Source, with_images: bool, chunk: list[RowBatch]) -> _core.Survey:
    return _core.Survey.of(source.name, replace(source.data, batches=chunk), source.options, with_images)


def _sliced(rows: Rows, side: int, number: int, shards: int, chunk: list[RowBatch]) -> list[_Slice]:
    assert rows.whole
    slices = []
    for batch in chunk:
        images = column(batch.arrays[batch.layout.image])
        by_shard = enumerate(rows.whole.shard_rows(images, len(batch.numbers), shards))
        slices += [(shard, side, number, batch.take(picked)) for shard, picked in by_shard if picked.size]
    return slices


def _match(engine: Engine, sources: list[Source], shards: int, group: tuple[int, Iterable[_Slice]]) -> Shard:
    # Input order decides between equal scores within an image.
    slices, datasets = sorted(group[1], key=itemgetter(2)), []
    for side, source in enumerate(sources):
        rows = replace(source.data, batches=[batch for _, of_side, _, batch in slices if of_side == side])
        datasets.append(source.with_rows(rows).read(geometry=engine.protocol.geometry))
    ledger = engine.match(*datasets)
    return Shard(group[0], ledger, _core.sample_shard(ledger, datasets[0], datasets[1], shards))
