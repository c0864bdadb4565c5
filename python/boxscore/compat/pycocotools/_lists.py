"""Results that were given as a list. Its owner still has the records, and may edit them at any time."""

from __future__ import annotations

import weakref
from collections import defaultdict
from itertools import count, pairwise
from typing import Any

import numpy as np

from ... import _core
from ..._io.options import ReadOptions
from .. import _genuine
from ._files import collector_paused
from ._sources import Record, Results, Source, complete, completed, measure_of, surveyed

# Writing into the records takes longer than scoring them, so a longer list waits until someone looks.
COMPLETED_AT_ONCE = 50_000


def results_of(truth: Source, records: Any, name: str) -> Results:
    complete_sharing(records)
    if survey := surveyed(records):
        return ResultsList(truth, records, survey)
    return IndexedResults(truth, completed(truth, records, name))


def complete_sharing(records: Any) -> None:
    """Completes the lists that hold any of these records, which someone is about to use."""
    if _incomplete and isinstance(records, list):
        for results in list(_incomplete):
            if _core.shares_records(results.survey["records"], records):
                results.records()


def plain_ids(ids: Any) -> list[Any]:
    """`evaluate` leaves NumPy's integers in the parameters, and those are slow to compare with Python's."""
    return list(map(int, ids)) if set(map(type, ids)) == {np.int64} else list(ids)


class IndexedResults(Results):
    """Records of any kind, which are indexed at once."""

    def may_wait(self) -> bool:
        return False


class ResultsList(Results):
    """The survey stands for pycocotools' indexes: it holds the records as `loadRes` found them."""

    # What the records' keys will be made of, until they are written.
    _unwritten: _core._ListMeasures | None = None

    def __init__(self, truth: Source, records: list[Record], survey: _core._ListSurvey) -> None:
        super().__init__(truth, records)
        self.survey = survey
        self._measure = measure_of(records[0])
        self._is_indexed = False
        measures = survey["measures"]
        if not measures:
            completed(truth, records, "the results")
        # Only in a list that has none of the keys can a later edit be told from a value to replace.
        elif len(records) <= COMPLETED_AT_ONCE or not survey["untouched"]:
            complete(truth, survey["records"], self._measure, measures, replace=True)
        else:
            # A script for the genuine package may read the keys from its own list. Only the polygons that
            # are made of boxes wait then, which cost the most and tell it nothing new.
            if _genuine.served:
                complete(truth, survey["records"], self._measure, measures, replace=True, polygons=False)
            self._unwritten = measures
            _incomplete.add(self)
        survey["measures"] = None

    def images(self) -> list[Any]:
        return list(self.survey["images"])

    def are_captions(self) -> bool:
        return False

    def may_wait(self) -> bool:
        """Only for the `createIndex` that ends `loadRes`. A later one sees the list as it is then."""
        is_first, self._is_indexed = not self._is_indexed, True
        return is_first

    def records(self) -> list[Record]:
        if self._unwritten is not None:
            complete(self._truth, self.survey["records"], self._measure, self._unwritten, replace=False)
            self._unwritten = None
            _incomplete.discard(self)
        return self._records

    def indexes(self) -> Record:
        records, images, starts = (self.survey[key].tolist() for key in ("records", "images", "starts"))
        by_image: dict[Any, list[Record]] = defaultdict(list)
        by_category: dict[Any, list[Any]] = defaultdict(list)
        with collector_paused():
            for image, (start, end) in zip(images, pairwise(starts), strict=True):
                by_image[image] += records[start:end]
            each = np.repeat(self.survey["images"], np.diff(starts))
            for label, image in zip(self.survey["labels"].tolist(), each.tolist(), strict=True):
                by_category[label].append(image)
        return {"anns": dict(zip(count(1), records)), "imgToAnns": by_image, "catToImgs": by_category}

    def read(self, images: Any, geometry: str) -> tuple[_core._ReadResults, Any] | None:
        """The results in these images as they are now, and their ids unless those are all, from 1.

        None if an edit has made the survey differ from what `getAnnIds` and `loadAnns` would find.
        """
        has_shapes = geometry == self._measure or (geometry == "keypoints" and self._measure == "box")
        if not (has_shapes or (geometry == "mask" and self.survey["masked"])):
            self.records()
        chosen = np.fromiter(map(set(plain_ids(images)).__contains__, self.survey["images"]), bool)
        areas = None if self._unwritten is None else self._unwritten["areas"]
        options = ReadOptions(side="prediction", geometry=geometry)
        read = _core.read_surveyed(self.survey, np.flatnonzero(chosen), areas, options)
        if read is None or chosen.all():
            return None if read is None else (read, None)
        return read, (np.flatnonzero(np.repeat(chosen, np.diff(self.survey["starts"]))) + 1).tolist()

    def __setstate__(self, state: Record) -> None:
        vars(self).update(state)
        if self._unwritten is not None:
            _incomplete.add(self)


_incomplete: weakref.WeakSet[ResultsList] = weakref.WeakSet()
