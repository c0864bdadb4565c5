"""One side's chunks on the cluster, as the client knows them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

from .. import _core
from .._io import frames
from .._io.arrow import Layout
from .._io.source import Source
from .._io.tables import BoxTable, Rows
from . import chunks
from .tasks import Future, Tasks

# About the most rows that a task reads or matches, unless one row group or one image has more.
_MOST_ROWS = 1 << 21
# With this many tasks each, the threads finish at about the same time.
_TASKS_PER_THREAD = 4


def task_size(rows: int, threads: int) -> int:
    return max(1, min(_MOST_ROWS, rows // (_TASKS_PER_THREAD * max(threads, 1))))


def without_rows(source: Source) -> Source:
    """What a worker needs to read some of a table's rows. The images' sizes reach it in the plan."""
    source = replace(source, options=source.options._replace(image_sizes=()))
    if source.is_table:
        return source.with_rows(Rows(source.data.parts[0][1], ()))
    titles = list(map(str, frames.with_index(source.data).columns))
    return source.with_rows(Rows(Layout.of(source.name, titles, source.options), ()))


def under(source: Source, survey: _core.Survey) -> Source:
    """`source` has no rows. They will be read as part of the table that was surveyed."""
    return source.with_rows(replace(source.data, whole=survey.for_shards()))


def runs(table: BoxTable, rows: int) -> list[chunks.Parts]:
    """The parts of one or more chunks of about `rows` rows. Small files share a chunk."""
    found, held = [list[Any]()], 0
    for part, layout in table.parts:
        for piece in part.split(rows):
            if held and held + piece.count() > rows:
                found.append([])
                held = 0
            found[-1].append((piece, layout))
            held += piece.count()
    return list(found)


def start_reading(tasks: Tasks, source: Source, rows: int) -> list[Future]:
    """Each future gives a `Chunk`."""
    empty = without_rows(source)
    if source.is_table:
        return tasks.submit(
            "read", ((partial(chunks.read, empty, run), ()) for run in runs(source.data, rows))
        )
    frame = frames.with_index(source.data)
    partitions = tasks.client.compute(
        frame[[frame.columns[at] for at in empty.data.layout.used]].to_delayed()
    )
    calls = ((partial(chunks.read_frame, empty, number), [each]) for number, each in enumerate(partitions))
    return tasks.submit("read", calls)


@dataclass(frozen=True)
class Side:
    # It has no rows.
    source: Source
    survey: _core.Survey
    # These three have an item for each chunk.
    chunks: list[Future]
    surveys: Sequence[_core.Survey]
    checksums: Sequence[int]

    @staticmethod
    def awaited(tasks: Tasks, source: Source, reading: list[Future]) -> Side:
        """Faults are refused in input order."""
        surveys, checksums = [], []
        for survey, checksum in tasks.results(tasks.map("survey", attrgetter("survey", "checksum"), reading)):
            _core.advance_progress(survey.rows)
            surveys.append(survey)
            checksums.append(checksum)
        # A worker knows a file only by its footer.
        if source.is_table:
            source.data.check_unchanged()
        whole = _core.Survey.merged(surveys)
        whole.check(source.name, source.options)
        return Side(without_rows(source), whole, reading, surveys, checksums)

    def each(self, tasks: Tasks, name: str, function: Callable[..., Any], *shared: Future) -> list[Future]:
        """Gives `function` the source, a chunk that has not changed, and the shared values."""
        calls = (
            (partial(chunks.unchanged, function, self.source, checksum), [chunk, *shared])
            for checksum, chunk in zip(self.checksums, self.chunks, strict=True)
        )
        return tasks.submit(name, calls)

    def cut(self, tasks: Tasks, plan: Future) -> list[Future]:
        return self.each(tasks, "cut", chunks.cut, plan)


def shuffled(tasks: Tasks, cuts: list[Future]) -> dict[int, list[Future]]:
    """For each shard that has rows, futures of lists of its slices."""
    return tasks.exchange("shuffle", cuts, list(tasks.results(tasks.map("shards", list, cuts))))
