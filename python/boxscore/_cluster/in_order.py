"""Matches predictions as they are read, where their statistics show them in order of integer image ids.

Each chunk is then a shard, but for an image that it shares with its neighbour. Only that image's rows are
held and moved. A chunk takes its own classes and units for the table's, which is checked at the end.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._detection.engine import Engine
from .._io.arrow import RowBatch, numbers
from .._io.source import Source
from .chunks import Chunk, Parts, Reading, Shard, Slice
from .shards import Job, Matching, match_slices
from .sides import Side, runs, shuffled, under, without_rows
from .tasks import Tasks

_LEAST, _GREATEST = -(2**63), 2**63 - 1
# A chunk that is this many times the size of a task is better cut into shards.
_MOST_OVERSIZE = 4

# A chunk's parts, and the first and last id of the images that no other chunk has.
OrderedChunk = tuple[Parts, int, int]


def ordered_chunks(predictions: Source, rows: int) -> list[OrderedChunk] | None:
    """None unless the chunks are in order."""
    if not predictions.is_table:
        return None
    chunks, bounds = runs(predictions.data, rows), []
    for parts in chunks:
        stated = [found for part, layout in parts for found in part.image_ranges(layout)]
        known = [found for found in stated if found and found[2] < _GREATEST]
        if not known or len(known) < len(stated) or sum(each[0] for each in known) > _MOST_OVERSIZE * rows:
            return None
        bounds.append((min(each[1] for each in known), max(each[2] for each in known)))
    if any(before[1] > after[0] for before, after in pairwise(bounds)):
        return None
    firsts = [_LEAST, *(after[0] + (after[0] == before[1]) for before, after in pairwise(bounds))]
    lasts = [*(least - 1 for least, _ in bounds[1:]), _GREATEST]
    found = list(zip(chunks, firsts, lasts, strict=True))
    return found if all(first <= last for _, first, last in found) else None


def match_in_order(
    tasks: Tasks, engine: Engine, truth: Side, predictions: Source, ordered: list[OrderedChunk]
) -> Matching | None:
    """None says that the predictions must be read again, and shuffled."""
    if truth.survey.has_names:
        return None
    starts = sorted({start for _, first, last in ordered for start in (first, last + 1)})[:-1]
    shard_at = {start: shard for shard, start in enumerate(starts)}
    own = [shard_at[first] for _, first, _ in ordered]
    plan = tasks.share("plan", _core.ShardPlan.at(starts[1:]))
    job = Job.of(engine, truth, without_rows(predictions), has_boxes=True)
    shared, slices = tasks.share("job", job), shuffled(tasks, truth.cut(tasks, plan))
    calls = [
        (partial(_read_and_match, shard, chunk), [shared, plan, *slices.pop(shard, ())])
        for shard, chunk in zip(own, ordered, strict=True)
    ]
    try:
        read = Side.awaited(tasks, predictions, tasks.submit("read-and-match", calls))
        job = replace(job, predictions=under(read.source, read.survey))
        if read.survey.has_names or not read.survey.has_boxes or not _guessed_right(job, read):
            return None
    except InputError as error:
        if error.code in ("unreadable", "limit"):
            raise
        # Only the whole table can say whether a chunk's refusal holds, and in what words.
        return None
    shards = dict(zip(own, read.each(tasks, "match", _shard), strict=True))
    for shard, futures in shuffled(tasks, read.cut(tasks, plan)).items():
        # The statistics were wrong.
        if shard in shards:
            return None
        slices[shard] = [*slices.get(shard, ()), *futures]
    shards |= match_slices(tasks, job, plan, slices)
    return Matching(job, [truth.survey, read.survey], [shards[shard] for shard in sorted(shards)])


def _guessed_right(job: Job, read: Side) -> bool:
    ledger, truth, whole = job.engine.empty_ledger(), job.read(job.truth), job.read(job.predictions)
    return all(
        _core.is_read_alike(
            ledger, truth, [survey, read.survey], [job.read(under(read.source, survey)), whole]
        )
        for survey in read.surveys
    )


def _read_and_match(
    shard: int, chunk: OrderedChunk, job: Job, plan: _core.ShardPlan, *truth: list[Slice]
) -> Chunk:
    (parts, first, last), source = chunk, job.predictions
    reading, others = Reading(parts), list[RowBatch]()

    def batches() -> Iterator[RowBatch]:
        for batch in reading:
            ids = numbers(batch.arrays[batch.layout.image])
            if int(ids.min()) < first or int(ids.max()) > last:
                signed = ids.astype(np.int64)
                others.append(batch.take(np.flatnonzero((signed < first) | (signed > last))))
            yield batch

    survey, rows = _core.Survey.with_rows(
        source.name, replace(source.data, batches=batches()), source.options
    )
    matched = job.match(plan, shard, [job.read(job.truth, *truth), rows])
    return Chunk(Slice(source.options.side, others), survey, reading.checksum, matched)


def _shard(source: Source, chunk: Chunk) -> Shard | None:
    return chunk.shard
