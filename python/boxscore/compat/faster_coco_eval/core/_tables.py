"""What an evaluator's `eval` holds, and the entries that it is made from."""

from __future__ import annotations

import sys
import time
from types import SimpleNamespace
from typing import Any

import numpy as np

from .... import _core
from ...._base.errors import warn
from ...pycocotools import _images
from ...pycocotools._engine import Matched
from ...pycocotools._files import collector_paused
from ...pycocotools._late import LateDict
from ...pycocotools._sources import Record

# pycocotools adds an epsilon to each count of predictions, which is lost in rounding for any count but 1.
_ONE_OF_ONE = 1 / (1 + sys.float_info.epsilon)


# The engine makes these wherever it is asked for one of pycocotools' entries of this class.
Entry: Any = _core.OpaqueEntry
# The engine's matches, or a list of entries as [category, area range, image].
Matches = Matched | list[Any]


def entries(matches: Matches) -> list[Any]:
    with collector_paused():
        return matches.entries(Entry) if isinstance(matches, Matched) else matches


def tables(matches: Matches, params: Any) -> Record:
    """A list is read by position, whatever its length."""
    labels = params.catIds if params.useCats else [-1]
    # pycocotools stops at the first recall that is out of reach, and faster_coco_eval goes on.
    order = np.argsort(params.recThrs, kind="stable")
    recalls = np.asarray(params.recThrs, np.float64)[order].tolist()
    count = len(labels) * len(params.areaRng) * len(params.imgIds)
    if isinstance(matches, Matched):
        caps = _images.caps(params.maxDets)
        made = _core.coco_tables(
            matches.ledger, iou_thresholds=list(params.iouThrs), recalls=recalls, caps=caps
        )
    else:
        matches = list(matches)
        if len(matches) > count:
            warn(
                "surplus-entries",
                f"_evalImgs_cpp has {len(matches)} entries for {count} places. They are taken by position, "
                "as in faster_coco_eval, so the numbers are wrong; drop the entries of images that came "
                "twice, as they do when a distributed sampler pads its batches",
            )
        count, grids = len(matches), SimpleNamespace(**{**vars(params), "catIds": labels, "recThrs": recalls})
        made = _images.tables(matches, grids, grids)
    if np.any(np.diff(order) < 0):
        made.update({name: made[name].take(order.argsort(), axis=1) for name in ("precision", "scores")})
    made["precision"][made["precision"] == _ONE_OF_ONE] = 1
    return {
        "params": params,
        "counts": list(made["precision"].shape),
        "date": time.strftime("%Y-%m-%d %H:%M:%S"),
        # The IoU of each pair that matches anywhere, under "RESULT_ANNOTATION".
        "matched": LateDict(lambda: _core.coco_pairs(entries(matches))),
        **{name: made[name] for name in ("precision", "scores", "recall")},
        "evaluations_size": count,
    }
