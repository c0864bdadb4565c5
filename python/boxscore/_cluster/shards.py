"""Brings the rows of each image together, and matches each shard of images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from .. import _core
from .._detection.engine import Engine
from .._io import frames
from .._io.arrow import Layout
from .._io.sides import open_tables
from .._io.source import Source
from .._io.tables import BoxTable, Rows
from . import chunks
from .tasks import Future, Tasks

# About the most rows that a task reads or matches, unless one row group or one image has more.
_MOST_ROWS = 1 << 21
# With this many tasks each, the threads finish at about the same time.
_TASKS_PER_THREAD = 4


class Shard(NamedTuple):
    ledger: _core.Ledger
    findings: _core.ShardFindings


@dataclass(frozen=True)
class Job:
    """What every shard needs to know. The sources have no rows, and their whole tables' surveys."""

    engine: Engine
    sources: Sequence[Source]

    def datasets(self, slices: Sequence[chunks.Slice]) -> list[_core.Dataset]:
        def read(source: Source) -> _core.Dataset:
            batches = [batch for each in slices if each.side == source.options.side for batch in each.batches]
            rows = source.with_rows(replace(source.data, batches=batches))
            return rows.read(geometry=self.engine.protocol.geometry)

        return list(map(read, self.sources))


@dataclass
class Matching:
    """The shards of an evaluation, which the cluster is matching."""

    job: Job
    surveys: Sequence[_core.Survey]
    # Each gives a `Shard`, in the order of their images.
    shards: list[Future]

    def concluded(self, findings: list[_core.ShardFindings]) -> _core.Ledger:
        """A ledger with only the warnings. It refuses what one machine would."""
        ledger = self.job.engine.empty_ledger()
        _core.conclude_shards(ledger, findings, self.job.datasets(()), self.surveys)
        return ledger


@dataclass
class _Side:
    # It has no rows.
    source: Source
    # Each gives a `Chunk`.
    chunks: list[Future]
    checksums: Sequence[int] = ()

    def each(self, tasks: Tasks, name: str, function: Any, *shared: Future) -> list[Future]:
        calls = zip(self.checksums, self.chunks, strict=True)
        return tasks.submit(
            name, ((partial(function, self.source, checksum), [*shared, chunk]) for checksum, chunk in calls)
        )


def start_matching(tasks: Tasks, engine: Engine, truth: Any, predictions: Any) -> Matching:
    sources = open_tables(truth, predictions, engine.options)
    threads = max(1, tasks.threads())

    def task_size(rows: int) -> int:
        return max(1, min(_MOST_ROWS, rows // (_TASKS_PER_THREAD * threads)))

    counts = [source.data.count() if source.is_table else 0 for source in sources]
    _core.begin_progress("rows read", sum(counts) if all(source.is_table for source in sources) else 0)
    sides = [_read(tasks, source, task_size(sum(counts))) for source in sources]
    surveys = _surveyed(tasks, sides)
    for source in sources:
        # A worker knows a file only by its footer.
        if source.is_table:
            source.data.check_unchanged()

    # Integers meet as they are. Which other names mean one image is settled by all of the names together.
    listed = surveys
    if any(survey.has_names for survey in surveys):
        lists = (side.each(tasks, "images", chunks.list_images) for side in sides)
        listed = list(tasks.results([tasks.tree("images", _core.Survey.merged, each) for each in lists]))
    plan = _core.ShardPlan.of(listed, sources[0].name, task_size(sum(each.rows for each in surveys)))
    del listed

    # As on one machine, predictions that have no rows leave the geometry to the protocol.
    geometry = sides[1].source.data.layout.geometry if surveys[1].has_boxes else engine.protocol.geometry
    job = Job(
        replace(engine, protocol=engine.protocol_for(geometry), memory_budget=None),
        [
            side.source.with_rows(replace(side.source.data, whole=survey.for_shards()))
            for side, survey in zip(sides, surveys, strict=True)
        ],
    )
    shared_plan, shared_job = tasks.share("plan", plan), tasks.share("job", job)
    cuts = [future for side in sides for future in side.each(tasks, "cut", chunks.cut, shared_plan)]
    del sides
    slices = tasks.exchange("shuffle", cuts, list(tasks.results(tasks.map("shards", list, cuts))))
    calls = ((_match, [shared_job, shared_plan, *slices[shard]]) for shard in sorted(slices))
    return Matching(job, surveys, tasks.submit("match", calls))


def _read(tasks: Tasks, source: Source, rows: int) -> _Side:
    """Starts reading chunks of about `rows` rows, of which there is at least one."""
    if source.format == "dask frame":
        frame = frames.with_index(source.data)
        layout = Layout.of(source.name, list(map(str, frame.columns)), source.options)
        empty = source.with_rows(Rows(layout, ()))
        partitions = tasks.client.compute(frame[[frame.columns[at] for at in layout.used]].to_delayed())
        calls = ((partial(chunks.read_frame, empty, at), [each]) for at, each in enumerate(partitions))
        return _Side(empty, tasks.submit("read", calls))
    table: BoxTable = source.data
    empty = source.with_rows(Rows(table.parts[0][1], ()))
    # Small files share a task.
    runs, held = [list[Any]()], 0
    for part, layout in table.parts:
        for piece in part.split(rows):
            if held and held + piece.count() > rows:
                runs.append([])
                held = 0
            runs[-1].append((piece, layout))
            held += piece.count()
    return _Side(empty, tasks.submit("read", ((partial(chunks.read, empty, run), ()) for run in runs)))


def _surveyed(tasks: Tasks, sides: Sequence[_Side]) -> list[_core.Survey]:
    """Waits for the chunks, and notes their checksums. Faults are refused in input order."""
    waiting = [tasks.map("survey", attrgetter("survey", "checksum"), side.chunks) for side in sides]
    surveys = []
    for side, futures in zip(sides, waiting, strict=True):
        parts, checksums = [], []
        for survey, checksum in tasks.results(futures):
            _core.advance_progress(survey.rows)
            parts.append(survey)
            checksums.append(checksum)
        side.checksums = checksums
        surveys.append(_core.Survey.merged(parts))
        surveys[-1].check(side.source.name, side.source.options)
    return surveys


def _match(job: Job, plan: _core.ShardPlan, *slices: list[chunks.Slice]) -> Shard:
    ledger = job.engine.empty_ledger()
    datasets = job.datasets([each for some in slices for each in some])
    return Shard(ledger, plan.match(ledger, datasets))
