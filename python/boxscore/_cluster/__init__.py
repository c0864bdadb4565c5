"""Matches shards of images on a Dask cluster. Their ledgers then come home, or are summarised there."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from .. import _core
from .._base.errors import InputError
from .._io.sides import open_tables
from .._protocol import GEOMETRIES
from .chunks import Shard
from .connection import connect, threads_at_home
from .in_order import match_in_order, ordered_chunks
from .shards import Matching, match_shuffled
from .sides import Side, start_reading, task_size
from .tasks import Tasks

# Workers load this module too, and need none of what presents a result.
if TYPE_CHECKING:
    from .._detection.engine import Engine
    from .._detection.scores import Scores

# About what a row of either side leaves in a ledger.
_BYTES_PER_ROW = 18
_LEDGERS_AHEAD = 3


def on_cluster(engine: Engine, truth: Any, predictions: Any, client: Any) -> Scores:
    """`engine` keeps no boxes. `client` is as for `connect`."""
    if not GEOMETRIES[engine.protocol.geometry].is_box or engine.protocol._federated:
        raise InputError(
            "tables hold only upright and rotated boxes; score masks, keypoints and LVIS with "
            "boxscore.evaluate",
            "geometry",
            "protocol",
        )
    with ExitStack() as opened, Tasks(connect(client, opened)) as tasks:
        matching = _start_matching(tasks, engine, truth, predictions)
        _core.begin_progress("predictions matched", matching.surveys[1].rows)
        size = _BYTES_PER_ROW * sum(survey.rows for survey in matching.surveys)
        engine = replace(engine, threads=engine.threads or threads_at_home(tasks))
        # A cluster that was started for this call is on this machine, and ends with the call.
        if client is None or size <= engine.budget:
            return _brought_home(tasks, engine, matching)
        return _left_on_cluster(tasks, engine, matching, size, opened)


def _start_matching(tasks: Tasks, engine: Engine, truth: Any, predictions: Any) -> Matching:
    # The workers load their modules while the tables are opened.
    threads, _loading = tasks.warm_up()
    truth, predictions = sources = open_tables(truth, predictions, engine.options)
    counts = [source.data.count() if source.is_table else 0 for source in sources]
    _core.begin_progress("rows read", sum(counts) if truth.is_table and predictions.is_table else 0)
    rows = task_size(sum(counts), threads)
    ordered = None if truth.options.image_sizes else ordered_chunks(predictions, rows)
    # Predictions that are in order wait for the truth, so every thread reads some of that.
    reading = start_reading(tasks, truth, min(rows, 1 + counts[0] // max(threads, 1)) if ordered else rows)
    waiting = [] if ordered else start_reading(tasks, predictions, rows)
    true = Side.awaited(tasks, truth, reading)
    if ordered and (matching := match_in_order(tasks, engine, true, predictions, ordered)):
        return matching
    if ordered:
        _core.begin_progress("rows read", counts[1])
        waiting = start_reading(tasks, predictions, rows)
    predicted = Side.awaited(tasks, predictions, waiting)
    return match_shuffled(tasks, engine, true, predicted, threads, truth.options)


def _brought_home(tasks: Tasks, engine: Engine, matching: Matching) -> Scores:
    from .._detection.scores import Scores

    protocol, findings = matching.job.engine.protocol, []
    home = engine.empty_ledger(protocol.geometry)
    # The workers let go of each ledger once it is here.
    waiting = (matching.shards.pop(0) for _ in range(len(matching.shards)))
    for shard in tasks.results(waiting, _LEDGERS_AHEAD):
        home.merge([shard.ledger()], padded=False)
        findings.append(shard.findings)
        _core.advance_progress(shard.findings.predictions)
    home.merge([matching.concluded(findings)], padded=False)
    return Scores(protocol, home, engine.threads)


def _left_on_cluster(
    tasks: Tasks, engine: Engine, matching: Matching, size: int, opened: ExitStack
) -> Scores:
    from .._detection.scores import Partitioning, Scores, summary_options
    from .reduce import summarize
    from .remote import RemoteLedgers

    protocol, findings = matching.job.engine.protocol, []
    ledgers = tasks.map("ledger", Shard.ledger, matching.shards)
    for found in tasks.results(tasks.map("findings", attrgetter("findings"), matching.shards)):
        findings.append(found)
        _core.advance_progress(found.predictions)
    matching.shards.clear()
    ledgers.append(tasks.share("ledger", matching.concluded(findings)))
    summary = summarize(tasks, protocol, summary_options(protocol, Partitioning()), ledgers)
    ask = RemoteLedgers(tasks.client, ledgers, size)
    scores = Scores(protocol, None, engine.threads, cluster_summary=summary, ask=ask)
    # With the best F1, the result prints even after the cluster has gone.
    with ask.keeping_answers():
        scores.thresholds().counted(None)
    # A connection that was made for this call lasts as long as the result.
    weakref.finalize(ask, opened.pop_all().close)
    return scores
