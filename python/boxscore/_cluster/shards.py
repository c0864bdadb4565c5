"""Shuffles the rows of both sides by image, and matches each shard of images."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from .. import _core
from .._errors import InputError, extra
from .._evaluator import Evaluator
from .._pieces import Route
from .._read import frames
from .._read.arrow import Batch, Layout, NamedLabel
from .._read.source import Source
from .._read.tables import Frame, ParquetFile, Rows, Table, named_labels

# The most rows of Parquet that a task reads, unless one row group has more.
_CHUNK = 1 << 21

# A shard's number, a side's, a chunk's, and that chunk's rows of the shard.
_Slice = tuple[int, int, int, Batch]


@dataclass(frozen=True)
class Shard:
    number: int
    ledger: _core.Ledger
    # For each side, its name and how many images it has here.
    sides: tuple[tuple[str, int], ...]

    def census(self, count: int) -> tuple[int, dict[str, Any]]:
        return self.number, {**_core.Dealer(self.ledger).census(count), "sides": self.sides}

    def deal(self, routes: list[Route]) -> list[tuple[int, _core.Ledger]]:
        return _core.Dealer(self.ledger).deal(routes, None)

    def __sizeof__(self) -> int:
        """Tells a worker when to spill to disk."""
        return self.ledger.__sizeof__()


def matched(settings: Evaluator, truth: Any, predictions: Any, client: Any) -> Any:
    """A bag of shards."""
    delayed, bags = (extra(name, "dask") for name in ("dask.delayed", "dask.bag"))
    threads = max(1, sum(client.nthreads().values()))
    sides = [_side(source, threads) for source in settings._inputs.table_sources(truth, predictions)]

    def labelled(source: Source, chunks: list[Any]) -> Source:
        """Classes are joined by name within each shard, so each must know all the truth's, and all names."""
        if source.reader.side != "truth" and source.given.layout.class_name is None:
            return source
        found = client.gather(client.compute([delayed.delayed(_labels)(chunk) for chunk in chunks]))
        return replace(source, given=replace(source.given, labels=named_labels(itertools.chain(*found))))

    sources = [labelled(*side) for side in sides]

    chunks = [(side, *own) for side in (0, 1) for own in enumerate(sides[side][1])]
    slices = bags.from_delayed([delayed.delayed(_sliced)(*chunk, len(chunks)) for chunk in chunks])
    return slices.groupby(itemgetter(0), shuffle="tasks").map(partial(_match, settings._ledger, sources))


def joining_warnings(parts: Sequence[dict[str, Any]]) -> None:
    """One shard cannot tell whether predicted images without labels are a few, or all. Adds to `parts`."""
    labelled, predicted = (sum(part["sides"][side][1] for part in parts) for side in (0, 1))
    if not (strangers := sum(part["images"] for part in parts) - labelled):
        return
    (truth, _), (predictions, _) = parts[0]["sides"]
    if labelled and strangers == predicted:
        raise InputError(
            f"no image of {predictions} is in {truth}; check that both sides cover the same split and name "
            "images alike"
        )
    message = (
        f"predicted image(s) have no labels in {truth} and count as background, so their predictions are "
        "false alarms; remove those that belong to another split"
    )
    parts[0]["warnings"].append(("background-images", strangers, message))


def _side(source: Source, threads: int) -> tuple[Source, list[Any]]:
    """A source with no rows yet, and a task for each chunk of its rows."""
    delayed, reader = extra("dask.delayed", "dask").delayed, source.reader
    if frames.is_dask_frame(source.given):
        frame = frames.with_index(source.given)
        name, header = reader.side_name, list(map(str, frame.columns))
        layout = _by_id(reader.layout(name, header))
        partitions = frame[[frame.columns[at] for at in layout.used()]].to_delayed()
        chunks = [
            delayed(_partition)(partition, f"{name}, partition {number}", header, layout)
            for number, partition in enumerate(partitions)
        ]
    else:
        table: Table = source.given
        name, layout = table.source, table.parts[0][1]
        rows = min(_CHUNK, table.count() // (2 * threads))
        # Dask would take a dataclass argument apart, to look for tasks in it.
        chunks = [
            delayed(partial(_read, own, _by_id(layout)))()
            for part, layout in table.parts
            for own in part.split(rows)
        ]
    return source.portable(Rows(name, layout, ())), chunks or [delayed(list)()]


def _by_id(layout: Layout) -> Layout:
    """Rows meet by image id, so a file's name would join only those that shared a shard by chance."""
    return replace(layout, other_images=())


def _read(part: Frame | ParquetFile, layout: Layout) -> list[Batch]:
    """One batch, or none."""
    batches = list(part.batches(layout, None))
    return [Batch.joined(batches)] if batches else []


def _partition(frame: Any, source: str, header: list[str], layout: Layout) -> list[Batch]:
    picks = [(at, place) for place, at in enumerate(layout.used())]
    return _read(Frame(source, header, frames.selected(source, frames.opened(source, frame), picks)), layout)


def _labels(chunk: list[Batch]) -> list[NamedLabel]:
    return [label for batch in chunk for label in batch.labels()]


def _sliced(side: int, number: int, chunk: list[Batch], shards: int) -> list[_Slice]:
    slices = []
    for batch in chunk:
        # Mixed first, since ids are often all multiples of some round number.
        keys = _core.shard_keys(batch.ids(batch.layout.image)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(
            32
        )
        homes = (keys % np.uint64(shards)).astype(np.int64)
        order, ends = np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))
        slices += [
            (shard, side, number, batch.take(rows))
            for shard, rows in enumerate(np.split(order, ends[:-1]))
            if rows.size
        ]
    return slices


def _match(empty: _core.Ledger, sources: list[Source], group: tuple[int, Iterable[_Slice]]) -> Shard:
    # Input order decides between equal scores within an image.
    slices, datasets = sorted(group[1], key=itemgetter(2)), []
    for side, source in enumerate(sources):
        rows = replace(source.given, batches=[own[3] for own in slices if own[1] == side])
        datasets.append(replace(source, given=rows).read())
    ledger = empty.copy()
    ledger.update(datasets[0], datasets[1], 1, False)
    return Shard(group[0], ledger, tuple(dataset.summary()[:2] for dataset in datasets))
