"""pycocotools' COCO class."""

from __future__ import annotations

import contextlib
import copy
import os
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sized
from functools import cached_property
from itertools import chain, compress, filterfalse, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.errors import InputError
from .. import _genuine
from . import _drawing, _lists, _sources
from . import mask as maskUtils
from ._files import HeldFile, collector_paused
from ._sources import MismatchError, Record, Results, ResultsArray, ResultsFile, Source, TruthFile

__all__ = ["COCO", "maskUtils"]

_INDEXES = ("anns", "imgToAnns", "catToImgs", "imgs", "cats")


class COCO(_genuine.FallsThrough):
    """Annotations or results, with pycocotools' attributes and methods.

    A file is read by the engine. `dataset` and the indexes become Python dicts when they are first read; from
    then on they are what is scored, edits included.
    """

    _genuine = "pycocotools.coco", "COCO"
    # Where the records wait. None once they are in `dataset`.
    _source: TruthFile | Results | None = None
    # What evaluations have left to be written into the records, once those are dicts.
    _on_parse: tuple[Callable[[COCO], None], ...] = ()

    def __init__(self, annotation_file: Any = None) -> None:
        self._wait_for(None)
        if annotation_file is None:
            vars(self).update(_indexes({}), dataset={})
            return
        self._say("loading annotations into memory...")
        start = time.time()
        if isinstance(annotation_file, dict):
            self.dataset = dict(annotation_file)
        else:
            with HeldFile.loading(annotation_file) as file:
                self._load(file)
        self._say(f"Done (t={time.time() - start:0.2f}s)")
        self.createIndex()

    @cached_property
    def dataset(self) -> Any:
        return self._parse("dataset")

    @cached_property
    def anns(self) -> Any:
        return self._parse("anns")

    @cached_property
    def imgToAnns(self) -> Any:
        return self._parse("imgToAnns")

    @cached_property
    def catToImgs(self) -> Any:
        return self._parse("catToImgs")

    @cached_property
    def imgs(self) -> Any:
        return _by_id(self._indexed_part("images"), "images")

    @cached_property
    def cats(self) -> Any:
        return _by_id(self._indexed_part("categories"), "categories")

    def createIndex(self) -> None:
        """Index `dataset`. Call it after adding or removing records."""
        self._say("creating index...")
        if self._source is None or "dataset" in vars(self) or not self._source.may_wait():
            if self._source is not None and "dataset" not in vars(self):
                self.dataset = self._document(self._source)
            _lists.complete_sharing(self.dataset.get("annotations"))
            self._source = None
            vars(self).update(_indexes(self.dataset))
        else:
            for name in _INDEXES:
                vars(self).pop(name, None)
        self._say("index created!")

    def info(self) -> None:
        for key, value in (self._part("info") or {}).items():
            self._say(f"{key}: {value}")

    def getAnnIds(
        self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None
    ) -> list[Any]:
        """The ids of the annotations that pass every filter given. `areaRng` excludes its ends."""
        if images := _listed(imgIds):
            records = list(chain.from_iterable(map(self.imgToAnns.get, images, repeat(()))))
        else:
            records = self.dataset.get("annotations", ())
        records = _having(records, "category_id", catIds)
        if len(areaRng):
            records = [record for record in records if self._is_within(record["area"], areaRng)]
        if iscrowd is not None:
            records = [record for record in records if record.get("iscrowd", 0) == iscrowd]
        return list(map(itemgetter("id"), records))

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        """The ids of the categories that pass every filter given."""
        filters = {"name": catNms, "supercategory": supNms, "id": catIds}
        if not any(map(_listed, filters.values())) and (outline := self._outline()) and outline.classes:
            return outline.classes
        records = self._part("categories") or []
        for key, wanted in filters.items():
            if isinstance(wanted, str) and key != "id":
                # pycocotools searches a bare string for each name, so "hot dog" also finds "dog".
                records = [record for record in records if not wanted or record[key] in wanted]
            else:
                records = _having(records, key, wanted)
        return [record["id"] for record in records]

    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        """The ids of the images that are among `imgIds` and show all of `catIds`."""
        images, labels = _listed(imgIds), _listed(catIds)
        if not images and not labels:
            outline = self._outline()
            return outline.images if outline else list(self.imgs)
        found = set(images or self.catToImgs[labels.pop(0)])
        for label in labels:
            found &= set(self.catToImgs[label])
        return list(found)

    def loadAnns(self, ids: Any = ()) -> list[Record]:
        return list(map(self.anns.__getitem__, _listed(ids)))

    def loadCats(self, ids: Any = ()) -> list[Record]:
        return list(map(self.cats.__getitem__, _listed(ids)))

    def loadImgs(self, ids: Any = ()) -> list[Record]:
        return list(map(self.imgs.__getitem__, _listed(ids)))

    def loadRes(self, resFile: Any) -> COCO:
        """Results for these images, from a path, a list of records or an N x 7 array.

        A list's records gain "id", "area" and "iscrowd", in place. Without `install`, those of a very long
        list gain them when they are first read through the object that is returned.
        """
        truth = self if isinstance(self, COCO) else _adopted(self)
        truth._say("Loading and preparing results...")
        start = time.time()
        source = truth._read_results(resFile)
        images = source.images()
        # A script that was written for pycocotools may count on the error.
        if not images and truth._genuine == COCO._genuine and "pycocotools" in _genuine.served:
            raise _sources.NoResultsError("there are no results; pycocotools needs at least one", "record")
        if unknown := list(filterfalse(truth._known_images().__contains__, images)):
            raise MismatchError(
                f"Results do not correspond to current coco set: image_id {unknown[0]!r:.80} is not among "
                f"its images ({len(set(unknown))} unknown in all); check the split, and the type of the ids",
                "images",
            )
        truth._say(f"DONE (t={time.time() - start:0.2f}s)")

        results = truth._blank()
        results._wait_for(source)
        if source.are_captions():
            results.dataset["images"] = _having(results.dataset["images"], "id", images)
        results.createIndex()
        return results

    def loadNumpyAnnotations(self, data: NDArray[Any]) -> list[Record]:
        """Records from rows of image, x, y, width, height, score and category."""
        return _sources.records_of_rows(_rows(data))

    def annToRLE(self, ann: Record) -> Any:
        """An annotation's polygons or plain RLE as compressed RLE."""
        shape = ann["segmentation"]
        if not isinstance(shape, list) and not isinstance(shape["counts"], list):
            return shape
        image = self.imgs[ann["image_id"]]
        encoded = maskUtils.frPyObjects(shape, image["height"], image["width"])
        return maskUtils.merge(encoded) if isinstance(shape, list) else encoded

    def annToMask(self, ann: Record) -> Any:
        """An annotation's mask, as an array of 0 and 1."""
        return maskUtils.decode(self.annToRLE(ann))

    def showAnns(self, anns: list[Record], draw_bbox: bool = False) -> None:
        """Draw annotations on matplotlib's current axes, or print captions."""
        _drawing.show(self, anns, draw_bbox)

    def download(self, tarDir: Any = None, imgIds: Any = ()) -> Any:
        """boxscore never uses the network. After `install`, the genuine package does this."""
        try:
            fetch = _genuine.member("pycocotools.coco", "COCO.download")
        except AttributeError as error:
            raise NotImplementedError(str(error)) from None
        return fetch(self, tarDir, imgIds)

    def _say(self, line: str) -> None:
        print(line)

    def _is_within(self, area: Any, ends: Any) -> Any:
        return ends[0] < area < ends[1]

    def _blank(self) -> COCO:
        return COCO()

    def _wait_for(self, source: TruthFile | Results | None) -> None:
        for name in ("dataset", *_INDEXES):
            vars(self).pop(name, None)
        self._source = source
        # Parts of the source that were parsed ahead of the rest.
        self._parts: Record = {}

    def _load(self, file: HeldFile) -> None:
        boxes = file.dataset("truth", "box") if file.head().startswith(b"{") else None
        if boxes is not None and (source := TruthFile(file, boxes)).outline.lists_images:
            self._wait_for(source)
            _unparsed[id(self)] = self
            return
        self.dataset = file.parsed()
        if not isinstance(self.dataset, dict):
            raise MismatchError(
                f"{file.name} holds a {type(self.dataset).__name__}, not a dict; read results with loadRes",
                "format",
                file.name,
            )

    def _for_results(self) -> Source:
        """What results take over from this truth."""
        if self._source is not None and self._outline():
            return self._source
        parts = {key: _core.deep_copy(self._part(key), {}) for key in ("info", "categories")}
        return Source({**parts, "images": list(self._part("images") or ())})

    def _read_results(self, given: Any) -> Results:
        truth, name = self._for_results(), "the results"
        if isinstance(given, str | os.PathLike):
            file = HeldFile(given)
            if results := self._read_file(truth, file):
                return results
            given, name = file.parsed(), file.name
        elif isinstance(given, np.ndarray):
            if type(self).loadNumpyAnnotations is COCO.loadNumpyAnnotations:
                with contextlib.suppress(InputError):
                    return ResultsArray(truth, _rows(given))
            given = self.loadNumpyAnnotations(given)
        return _lists.results_of(truth, given, name)

    def _read_file(self, truth: Source, file: HeldFile) -> Results | None:
        return ResultsFile.read(truth, file)

    def _known_images(self) -> Container[Any]:
        """The ids of `getImgIds`, without listing them for every batch of results."""
        if getattr(self.getImgIds, "__func__", None) is not _get_image_ids:
            return set(self.getImgIds())
        known: Container[Any] = (
            self._source.images if isinstance(self._source, TruthFile) and self._outline() else self.imgs
        )
        return known

    def _outline(self) -> _core.CocoOutline | None:
        """The ids in a file of annotations, for as long as nobody can have changed them."""
        if isinstance(self._source, TruthFile) and vars(self).keys().isdisjoint(("dataset", "imgs", "cats")):
            return None if self._parts else self._source.outline
        return None

    def _part(self, key: str) -> Any:
        """`dataset[key]` or None, without parsing the annotations."""
        return self.dataset.get(key) if "dataset" in vars(self) else self._indexed_part(key)

    def _indexed_part(self, key: str) -> Any:
        """The same for the indexes, which an assigned `dataset` reaches only by `createIndex`."""
        if self._source is None:
            return self.dataset.get(key)
        if key not in self._parts:
            self._parts[key] = self._source.part(key)
        return self._parts[key]

    def _document(self, source: TruthFile | Results) -> Record:
        return {**source.document(), **{key: part for key, part in self._parts.items() if part is not None}}

    def _parse(self, name: str) -> Any:
        """Indexes are made together with `dataset`, so that later edits reach them only by `createIndex`."""
        if (source := self._source) is not None:
            document, indexes = self._document(source), source.indexes()
            indexes = (
                {**_indexes({**document, "annotations": ()}), **indexes} if indexes else _indexes(document)
            )
            for key, value in {**indexes, "dataset": document}.items():
                vars(self).setdefault(key, value)
            self._source = None
            for write in vars(self).pop("_on_parse", ()):
                write(self)
        if name not in vars(self):
            raise AttributeError(f"this {type(self).__name__} has no {name!r}; call COCO.__init__ first")
        return vars(self)[name]

    def __setstate__(self, state: Record) -> None:
        vars(self).update(state)
        if isinstance(self._source, TruthFile):
            _unparsed[id(self)] = self

    def __delattr__(self, name: str) -> None:
        if self._source is not None and name in ("dataset", *_INDEXES):
            self._parse(name)
        super().__delattr__(name)

    def __copy__(self) -> Any:
        """The copy shares the dicts, so they have to exist."""
        if self._source is not None:
            self._parse("dataset")
        return _reconstruct(self, None, *self.__reduce_ex__(4))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """The engine copies the records, and the usual steps then find them in `memo`."""
        with collector_paused():
            for name in ("dataset", *_INDEXES):
                _core.deep_copy(vars(self).get(name), memo)
            return _reconstruct(self, memo, *self.__reduce_ex__(4))


_get_image_ids = COCO.getImgIds
# What the copy module does with an object that has no methods for it.
_reconstruct = vars(copy)["_reconstruct"]


def _adopted(other: Any) -> COCO:
    """One of ours with the truth of another class's object, for which `loadRes` was borrowed."""
    truth = COCO()
    vars(truth).update(dataset=other.dataset, getImgIds=other.getImgIds)
    return truth


def _listed(ids: Any) -> list[Any]:
    """One id or many."""
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    several = isinstance(ids, Iterable) and isinstance(ids, Sized) and not isinstance(ids, str)
    return list(ids) if several else [ids]


def _having(records: Any, key: str, wanted: Any) -> Any:
    values = {value.item() if hasattr(value, "item") else value for value in _listed(wanted)}
    if not values:
        return records
    return list(compress(records, map(values.__contains__, map(itemgetter(key), records))))


def _rows(data: Any) -> NDArray[Any]:
    if not isinstance(data, np.ndarray) or data.shape[1:] != (7,) or not np.isfinite(data[:, [0, 6]]).all():
        raise MismatchError(
            f"the results have shape {np.shape(data)} or ids that are not finite; give an array with rows of "
            "image, x, y, width, height, score and category"
        )
    return data


def _by_id(records: Iterable[Record] | None, name: str) -> dict[Any, Record]:
    try:
        return {record["id"]: record for record in records or ()}
    except (KeyError, TypeError):
        raise InputError(f'some of the {name} have no "id"; give each a unique one', "record") from None


def _indexes(dataset: Record) -> Record:
    records = dataset.get("annotations", ())
    by_image, by_category = defaultdict(list), defaultdict(list)
    try:
        for record in records:
            by_image[record["image_id"]].append(record)
        for record in records if "categories" in dataset else ():
            by_category[record["category_id"]].append(record["image_id"])
    except (KeyError, TypeError):
        raise InputError(
            f"the annotation {record!r:.200} has no image_id or no category_id; repair or remove it", "record"
        ) from None
    return {
        "anns": _by_id(records, "annotations"),
        "imgToAnns": by_image,
        "catToImgs": by_category,
        "imgs": _by_id(dataset.get("images"), "images"),
        "cats": _by_id(dataset.get("categories"), "categories"),
    }


def _parse_before_fork() -> None:
    """A data loader's workers would otherwise each parse the annotations for themselves, in every epoch."""
    while _unparsed:
        with contextlib.suppress(InputError, KeyError), collector_paused():
            _unparsed.popitem()[1]._parse("dataset")


_unparsed: weakref.WeakValueDictionary[int, COCO] = weakref.WeakValueDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_parse_before_fork)
