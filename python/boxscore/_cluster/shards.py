"""Brings the rows of each image together, and matches each shard of images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from .. import _core
from .._detection.engine import Engine
from .._io.options import ReadOptions
from .._io.source import Source
from . import chunks
from .chunks import Shard, Slice
from .sides import Side, shuffled, task_size, under
from .tasks import Future, Tasks


@dataclass(frozen=True)
class Job:
    """What every shard needs to know. The sources have no rows, and their whole tables' surveys."""

    engine: Engine
    truth: Source
    predictions: Source

    @staticmethod
    def of(engine: Engine, truth: Side, predictions: Source, has_boxes: bool) -> Job:
        # As on one machine, predictions that have no rows leave the geometry to the protocol.
        geometry = predictions.data.layout.geometry if has_boxes else engine.protocol.geometry
        # The budget is the client's.
        engine = replace(engine, protocol=engine.protocol_for(geometry), memory_budget=None)
        return Job(engine, under(truth.source, truth.survey), predictions)

    def read(self, source: Source, *slices: list[Slice]) -> _core.Dataset:
        own = (each for some in slices for each in some if each.side == source.options.side)
        rows = replace(source.data, batches=[batch for each in own for batch in each.batches])
        return source.with_rows(rows).read(geometry=self.engine.protocol.geometry)

    def match(self, plan: _core.ShardPlan, shard: int, sides: Sequence[_core.Dataset]) -> Shard:
        ledger = self.engine.empty_ledger()
        findings = plan.match(shard, ledger, sides)
        return Shard(_core.pack_ledger(ledger), findings)


@dataclass(frozen=True)
class Matching:
    """The shards of an evaluation, which the cluster is matching."""

    job: Job
    surveys: Sequence[_core.Survey]
    # Each gives a `Shard`, in the order of their images.
    shards: list[Future]

    def concluded(self, findings: list[_core.ShardFindings]) -> _core.Ledger:
        """A ledger with only the warnings. It refuses what one machine would."""
        job, ledger = self.job, self.job.engine.empty_ledger()
        _core.conclude_shards(
            ledger, findings, [job.read(job.truth), job.read(job.predictions)], self.surveys
        )
        return ledger


def match_shuffled(
    tasks: Tasks, engine: Engine, truth: Side, predictions: Side, threads: int, true_options: ReadOptions
) -> Matching:
    sides, surveys = (truth, predictions), [truth.survey, predictions.survey]
    job = Job.of(engine, truth, under(predictions.source, predictions.survey), predictions.survey.has_boxes)
    # Integers meet as they are. Which other names mean one image is settled by all of the names together.
    listed = surveys
    if true_options.image_sizes or any(survey.has_names for survey in surveys):
        lists = (side.each(tasks, "images", chunks.list_images) for side in sides)
        listed = list(tasks.results([tasks.tree("images", _core.Survey.merged, each) for each in lists]))
    outline = job.read(replace(job.truth, options=true_options))
    rows = task_size(sum(survey.rows for survey in surveys), threads)
    plan = tasks.share("plan", _core.ShardPlan.of(listed, outline, rows))
    cuts = [*truth.cut(tasks, plan), *predictions.cut(tasks, plan)]
    # The workers let go of each chunk once it is cut, and so never hold the rows twice.
    truth.chunks.clear()
    predictions.chunks.clear()
    shards = match_slices(tasks, job, plan, shuffled(tasks, cuts))
    return Matching(job, surveys, list(shards.values()))


def match_slices(tasks: Tasks, job: Job, plan: Future, slices: dict[int, list[Future]]) -> dict[int, Future]:
    """The shards, by ascending number."""
    shared, numbers = tasks.share("job", job), sorted(slices)
    calls = ((partial(_match, number), [shared, plan, *slices[number]]) for number in numbers)
    return dict(zip(numbers, tasks.submit("match", calls), strict=True))


def _match(shard: int, job: Job, plan: _core.ShardPlan, *slices: list[Slice]) -> Shard:
    return job.match(plan, shard, [job.read(source, *slices) for source in (job.truth, job.predictions)])
