"""lvis-api's LVISResults class."""

from __future__ import annotations

import contextlib
import logging
import os
from typing import Any

from ... import _core
from ..._base.errors import InputError
from ..pycocotools import _datasets
from ..pycocotools._sources import MismatchError, NoResultsError, Record, ResultsFile
from ._store import CappedFile, Store, capped
from .lvis import LVIS

__all__ = ["LVIS", "LVISResults"]


class LVISResults(LVIS):
    """Results from a path or a list. Each image keeps its best `max_dets`, or all if that is negative."""

    _genuine = "lvis.results", "LVISResults"

    def __init__(self, lvis_gt: Any, results: Any, max_dets: int = 300) -> None:
        truth = self._store_of(lvis_gt)
        self.logger = logging.getLogger("lvis.results")
        self.logger.info("Loading and preparing results.")
        if not isinstance(results, str | os.PathLike):
            self.logger.warning("Assuming user provided the results in correct format.")
            self._store = self._listed(truth, results, max_dets)
        else:
            unparsed = _unparsed(truth, results, max_dets) if _has_original_loading(self) else None
            self._store = unparsed or self._listed(truth, self._load_json(results), max_dets)
        if _has_original_index(self):
            self._log_index()
        else:
            self._create_index()

    def limit_dets_per_image(self, anns: list[Record], max_dets: int) -> list[Record]:
        try:
            return capped(anns, max_dets)
        except (KeyError, TypeError) as error:
            raise InputError(
                f"some results have no image_id or no score ({error!r}); give both in every result", "record"
            ) from None

    def get_top_results(self, img_id: Any, score_thrs: float) -> list[Record]:
        """An image's results that score more than `score_thrs`."""
        found = self.load_anns(self.get_ann_ids(img_ids=[img_id]))
        return [result for result in found if result["score"] > score_thrs]

    def _store_of(self, truth: Any) -> Any:
        if isinstance(truth, LVIS):
            return truth._store
        if not isinstance(truth, str | os.PathLike):
            raise _unsupported("lvis_gt", truth, "an LVIS object or a path")
        return Store(truth if _has_original_loading(self) else self._load_json(truth))

    def _listed(self, truth: Store, results: Any, cap: int) -> Any:
        if not isinstance(results, list):
            raise MismatchError(f"the results are a {type(results).__name__}; give a list", "format")
        kept = self.limit_dets_per_image(results, cap) if cap >= 0 else results
        if not kept:
            raise NoResultsError("there are no results to score; lvis-api needs at least one", "record")
        return truth.loadRes(kept)


_has_original_loading = _datasets.unchanged(LVISResults, "_load_json", "limit_dets_per_image")
_has_original_index = _datasets.unchanged(LVISResults, "_create_index")


def _unparsed(truth: Store, path: Any, cap: int) -> Any:
    """None if Python has to parse the file. A record that is refused may be one that the cap discards."""
    if not isinstance(cap, int) or cap == 0 or cap > _core.MAX_CAP:
        return None
    with contextlib.suppress(InputError):
        found = truth.loadRes(path)
        if isinstance(source := found._source, ResultsFile):
            found._source = CappedFile(source, cap) if cap > 0 else source
            return found
    return None


def _unsupported(name: str, value: object, kinds: str) -> TypeError:
    return TypeError(f"{name} is a {type(value).__name__}; give {kinds}")


def _as_truth(given: Any) -> LVIS:
    if not isinstance(given, LVIS | str | os.PathLike):
        raise _unsupported("lvis_gt", given, "an LVIS object or a path")
    return given if isinstance(given, LVIS) else LVIS(given)


def _as_results(truth: LVIS, given: Any) -> LVISResults:
    if not isinstance(given, LVISResults | list | str | os.PathLike):
        raise _unsupported("lvis_dt", given, "an LVISResults object, a list or a path")
    return given if isinstance(given, LVISResults) else LVISResults(truth, given)
