"""lvis-api's LVIS class."""

from __future__ import annotations

import copy
import logging
import math
from functools import cached_property
from typing import Any

from ... import _core
from .._genuine import FallsThrough
from ..pycocotools import _datasets
from ..pycocotools import mask as mask_utils
from ..pycocotools._files import HeldFile
from ..pycocotools._sources import MismatchError, Record, TruthFile
from ._store import Store, stored

__all__ = ["LVIS", "mask_utils"]


class LVIS(FallsThrough):
    """Annotations, with lvis-api's attributes and methods.

    The file is read by the engine. `dataset` and the indexes become Python dicts when they are first read;
    from then on they are what is scored, edits included.
    """

    _genuine = "lvis.lvis", "LVIS"
    dataset = stored("dataset")
    anns = stored("anns")
    imgs = stored("imgs")
    cats = stored("cats")
    img_ann_map = stored("imgToAnns")
    cat_img_map = stored("catToImgs")

    def __init__(self, annotation_path: Any) -> None:
        self.logger = logging.getLogger("lvis.lvis")
        self.logger.info("Loading annotations.")
        if _has_original_loading(self):
            self._store = Store(annotation_path)
            self._log_index()
            return
        self.dataset = self._load_json(annotation_path)
        if not isinstance(self.dataset, dict):
            kind = type(self.dataset).__name__
            raise MismatchError(f"the annotations are a {kind}, not a dict; check the file", "format")
        self._create_index()

    @cached_property
    def _store(self) -> Any:
        """Subclasses often assign `dataset` without calling `__init__`."""
        return Store()

    def get_ann_ids(self, img_ids: Any = None, cat_ids: Any = None, area_rng: Any = None) -> list[Any]:
        """The ids of the annotations that pass every filter given.

        `area_rng` excludes its ends. With `cat_ids` alone, annotations that have no area are left out.
        """
        unfiltered = cat_ids is None and area_rng is None
        if img_ids is not None:
            by_image = self.img_ann_map
            records = [record for image in img_ids for record in by_image[image]]
        # detectron2 asks for every id, only to see whether there are any.
        elif unfiltered and (ids := self._unparsed_ids()) is not None:
            return ids
        else:
            records = self.dataset["annotations"]
        if unfiltered:
            return [record["id"] for record in records]
        if cat_ids is not None:
            labels = set(cat_ids)
            records = [record for record in records if record["category_id"] in labels]
        ends = (0, math.inf) if area_rng is None else area_rng
        return [record["id"] for record in records if ends[0] < record["area"] < ends[1]]

    def get_cat_ids(self) -> list[Any]:
        outline = self._store._outline()
        return list(outline.classes if outline and outline.classes else self.cats)

    def get_img_ids(self) -> list[Any]:
        return list(self._store.getImgIds())

    def load_anns(self, ids: Any = None) -> list[Record]:
        return self._load_helper(self.anns, ids)

    def load_cats(self, ids: Any) -> list[Record]:
        return self._load_helper(self.cats, ids)

    def load_imgs(self, ids: Any) -> list[Record]:
        return self._load_helper(self.imgs, ids)

    def ann_to_rle(self, ann: Record) -> Any:
        """An annotation's polygons or plain RLE as compressed RLE."""
        return self._store.annToRLE(ann)

    def ann_to_mask(self, ann: Record) -> Any:
        """An annotation's mask, as an array of 0 and 1."""
        return mask_utils.decode(self.ann_to_rle(ann))

    def _load_helper(self, _dict: Any, ids: Any) -> list[Record]:
        """All of them, if `ids` is None."""
        return list(_dict.values() if ids is None else map(_dict.__getitem__, ids))

    def _load_json(self, path: Any) -> Any:
        return HeldFile(path).parsed()

    def _create_index(self) -> None:
        self._store.createIndex()
        self._log_index()

    def _log_index(self) -> None:
        self.logger.info("Creating index.")
        self.logger.info("Index created.")

    def _unparsed_ids(self) -> list[Any] | None:
        if not isinstance(source := _datasets.waiting(self._store), TruthFile):
            return None
        ids = (_core.json_columns(source.file.text(), ids=["id"], list="annotations") or {}).get("id")
        return None if ids is None else list(ids.tolist())

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _store=copy.copy(self._store))
        return twin

    def __setstate__(self, state: Record) -> None:
        """The genuine class's pickles hold `dataset` and the indexes themselves."""
        for name, value in state.items():
            setattr(self, name, value)


_has_original_loading = _datasets.unchanged(LVIS, "_load_json", "_create_index")
