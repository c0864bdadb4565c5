"""Matches shards of images on a Dask cluster. Their ledgers then come home, or are summarised there."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .. import _core
from .._base.errors import InputError
from .._protocol import GEOMETRIES
from .connection import connect
from .shards import Matching, start_matching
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
        matching = start_matching(tasks, engine, truth, predictions)
        _core.begin_progress("predictions matched", matching.surveys[1].rows)
        return _brought_home(tasks, engine, matching)


def _brought_home(tasks: Tasks, engine: Engine, matching: Matching) -> Scores:
    from .._detection.scores import Scores

    protocol, findings = matching.job.engine.protocol, []
    home = engine.empty_ledger(protocol.geometry)
    # The workers let go of each ledger once it is here.
    waiting = (matching.shards.pop(0) for _ in range(len(matching.shards)))
    for ledger, found in tasks.results(waiting, _LEDGERS_AHEAD):
        home.merge([ledger], padded=False)
        findings.append(found)
        _core.advance_progress(found.predictions)
    home.merge([matching.concluded(findings)], padded=False)
    return Scores(protocol, home, engine.threads)
