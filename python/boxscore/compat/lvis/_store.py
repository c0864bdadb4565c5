"""The COCO object in which an LVIS object keeps its records, so that files reach the engine unparsed."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from ..pycocotools._sources import Record, ResultsFile, completed
from ..pycocotools.coco import COCO


class Store(COCO):
    """It prints nothing."""

    def _say(self, line: str) -> None:
        pass

    def _blank(self) -> COCO:
        return Store()


def stored(name: str) -> Any:
    """An attribute that is the store's attribute `name`."""
    return property(
        lambda self: getattr(self._store, name),
        lambda self, value: setattr(self._store, name, value),
        lambda self: vars(self._store).pop(name, None),
    )


class CappedFile(ResultsFile):
    """A file of results, of which each image keeps its best. The engine applies the cap to its datasets."""

    def __init__(self, whole: ResultsFile, cap: int) -> None:
        vars(self).update(vars(whole))
        self.cap = cap

    def records(self) -> list[Record]:
        return completed(capped(self.file.parsed(), self.cap), self.file.name)


def capped(results: list[Record], cap: int) -> list[Record]:
    """Grouped by image. Only an image that has too many is sorted."""
    images: defaultdict[Any, list[Record]] = defaultdict(list)
    for image, run in groupby(results, itemgetter("image_id")):
        images[image].extend(run)
    kept = (
        found if len(found) <= cap else sorted(found, key=itemgetter("score"), reverse=True)[:cap]
        for found in images.values()
    )
    return list(chain.from_iterable(kept))
