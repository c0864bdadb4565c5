"""The COCO object in which an LVIS object keeps its records, so that files reach the engine unparsed."""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from ... import _core
from ..pycocotools._files import HeldFile
from ..pycocotools._sources import Record, Results, ResultsFile, Source, TruthFile, completed
from ..pycocotools.coco import COCO


class Header(Source):
    """A truth without its annotations, which its results copy. `parts` replace those of the `file`."""

    is_lvis = True

    def __init__(self, parts: Record, file: HeldFile | None = None) -> None:
        super().__init__(_core.deep_copy(parts, {}))
        self._file = file

    def part(self, key: str) -> Any:
        return self._parts.get(key) if key in self._parts or self._file is None else self._file.parsed(key)

    def document(self) -> Record:
        if self._file is None:
            return self._parts
        text = self._file.text().removeprefix(b"\xef\xbb\xbf")
        if span := _core.json_span(text, "annotations"):
            text = text[: span[0]] + b"[]" + text[span[1] :]
        return {**json.loads(text), **self._parts}


class Store(COCO):
    """It prints nothing, and its results have the whole of its header."""

    def _say(self, line: str) -> None:
        pass

    def _blank(self) -> COCO:
        return Store()

    def _for_results(self) -> Header:
        if isinstance(self._source, TruthFile) and "dataset" not in vars(self):
            return Header(self._parts, self._source.file)
        return Header({**self.dataset, "annotations": []})

    def _document(self, source: TruthFile | Results) -> Record:
        if isinstance(source, Results) and isinstance(header := source._truth, Header):
            return {**header.document(), **self._parts, "annotations": source.records()}
        return super()._document(source)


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
        return completed(self._truth, capped(self.file.parsed(), self.cap), self.file.name)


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
