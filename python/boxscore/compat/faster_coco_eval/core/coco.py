"""faster_coco_eval's COCO class."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import re
import time
import warnings
from collections.abc import Callable, Container, Iterator
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from .... import _core
from ...._base.errors import warn
from ...pycocotools import _traps
from ...pycocotools import coco as plain
from ...pycocotools._files import HeldFile
from ...pycocotools._sources import MismatchError, Record, TruthFile
from ..version import __author__, __version__
from . import mask as maskUtils

__all__ = ["COCO", "maskUtils"]

logger = logging.getLogger("faster_coco_eval.core.coco")

_Kind = TypeVar("_Kind", bound=plain.COCO)

# What faster_coco_eval reads otherwise than the engine does: ids that are not plain integers, and is_crowd.
_IRREGULAR = re.compile(rb'"i(?:s_crowd"|(?:mage_i)?d"\s*:\s*(?:["-]|\d+[.eE]))')


def _alias(name: str) -> Any:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


class COCO(plain.COCO):
    """pycocotools' class with more methods. It logs where that one prints, and makes image ids integers."""

    _genuine = "faster_coco_eval.core.coco", "COCO"
    print_function: Callable[..., object] = logger.debug
    use_deepcopy = False
    _print_function = _alias("print_function")
    img_ann_map = _alias("imgToAnns")
    cat_img_map = _alias("catToImgs")

    def __init__(
        self,
        annotation_file: Any = None,
        use_deepcopy: bool = False,
        print_function: Callable[..., object] = logger.debug,
    ) -> None:
        self.print_function = print_function
        self.use_deepcopy = use_deepcopy
        self.annotation_file = annotation_file
        if isinstance(annotation_file, list):
            raise MismatchError("annotation file format list not supported; read results with loadRes")
        if not isinstance(annotation_file, str | os.PathLike | dict | None):
            raise TypeError(f"type {type(annotation_file)} is not supported; give a path or a dict")
        super().__init__(_core.deep_copy(annotation_file, {}) if use_deepcopy else annotation_file)

    def createIndex(self) -> None:
        start = time.time()
        if "dataset" in vars(self):
            _to_integers(self.dataset.get("images", ()), "id")
            _to_integers(self.dataset.get("annotations", ()), "image_id")
        super().createIndex()
        outline = self._outline()
        if outline.zero_id is not None if outline else 0 in vars(self).get("anns", ()):
            warn(*_traps.ID_ZERO)
        self._say(f"Done (t={time.time() - start:0.2f}s)")

    def getAnns(self, imgIds: Any = None, catIds: Any = None) -> list[Record]:
        """The annotations of these images and categories, with no lookup by id."""
        images, labels = set(_listed(imgIds)), set(_listed(catIds))
        if images:
            by_image = self.imgToAnns
            records = [record for image in images for record in by_image.get(image, ())]
        else:
            records = list(self.dataset.get("annotations", ()))
        return [record for record in records if record["category_id"] in labels] if labels else records

    def getAnnIds(
        self, imgIds: Any = None, catIds: Any = None, areaRng: Any = None, iscrowd: Any = None
    ) -> list[Any]:
        records = COCO.getAnns(self, imgIds, catIds)
        if areaRng is not None and len(areaRng) == 2:
            records = [record for record in records if areaRng[0] < record["area"] < areaRng[1]]
        if iscrowd is not None:
            records = [record for record in records if int(record.get("iscrowd", 0)) == int(iscrowd)]
        return [record["id"] for record in records]

    def getCatIds(self, catNms: Any = None, supNms: Any = None, catIds: Any = None) -> list[Any]:
        # faster_coco_eval takes a bare string as a list of its letters.
        filters = {
            key: set(wanted if isinstance(wanted, str) else _listed(wanted))
            for key, wanted in (("name", catNms), ("supercategory", supNms), ("id", catIds))
        }
        if not any(filters.values()):
            return super().getCatIds()
        return [
            record["id"]
            for record in self._part("categories") or ()
            if all(not wanted or record.get(key) in wanted for key, wanted in filters.items())
        ]

    def getImgIds(self, imgIds: Any = None, catIds: Any = None) -> list[Any]:
        return super().getImgIds(_listed(imgIds), _listed(catIds))

    def loadAnns(self, ids: Any = None) -> list[Record]:
        return _looked_up(self.anns, ids)

    def loadCats(self, ids: Any = None) -> list[Record]:
        return _looked_up(self.cats, ids)

    def loadImgs(self, ids: Any = None) -> list[Record]:
        return _looked_up(self.imgs, ids)

    def get_ann_ids(
        self, img_ids: Any = None, cat_ids: Any = None, area_rng: Any = None, iscrowd: Any = None
    ) -> list[Any]:
        return self.getAnnIds(img_ids, cat_ids, area_rng, iscrowd)

    def get_cat_ids(self, cat_names: Any = None, sup_names: Any = None, cat_ids: Any = None) -> list[Any]:
        return self.getCatIds(cat_names, sup_names, cat_ids)

    def get_img_ids(self, img_ids: Any = None, cat_ids: Any = None) -> list[Any]:
        return self.getImgIds(img_ids, cat_ids)

    def load_anns(self, ids: Any) -> list[Record]:
        return self.loadAnns(ids)

    def load_cats(self, ids: Any) -> list[Record]:
        return self.loadCats(ids)

    def load_imgs(self, ids: Any) -> list[Record]:
        return self.loadImgs(ids)

    @staticmethod
    def load_json(json_file: Any, use_deepcopy: bool | None = False) -> Any:
        """What a file holds, or a copy of a dict or a list."""
        if isinstance(json_file, str | os.PathLike):
            return HeldFile(json_file).parsed()
        return _core.deep_copy(json_file, {}) if use_deepcopy else json_file.copy()

    def loadRes(self, resFile: Any, min_score: float = 0.0) -> COCO:
        """Results that score at least `min_score`, from a path, a list of records or an N x 7 array."""
        # Evaluators call this on pycocotools' objects too, as COCO.loadRes(truth, results).
        truth = self if isinstance(self, COCO) else _viewed(self, COCO)
        if not isinstance(resFile, str | os.PathLike | dict | list | np.ndarray):
            raise TypeError(f"type {type(resFile)} is not supported; give a path, a list or an array")
        if isinstance(resFile, np.ndarray):
            resFile = truth.loadNumpyAnnotations(resFile) if min_score else resFile
        elif min_score or isinstance(resFile, list):
            resFile = COCO.load_json(resFile, truth.use_deepcopy)
        if min_score and isinstance(resFile, list):
            resFile = [record for record in resFile if record.get("score", 1) >= min_score]
        results: Any = plain.COCO.loadRes(truth, resFile)
        return results  # type: ignore[no-any-return]

    def annToRLE(self, ann: Record) -> Any:
        shape = ann["segmentation"]
        if not isinstance(shape, list):
            return maskUtils.segmToRle(shape, 0, 0) if isinstance(shape["counts"], list) else shape
        image = self.imgs[ann["image_id"]]
        return maskUtils.merge(maskUtils.frPyObjects(shape, image["height"], image["width"]))

    def download(self, tarDir: Any = None, imgIds: Any = None) -> None:
        """Does nothing, as in faster_coco_eval."""
        warnings.warn("download is deprecated, and fetches nothing", DeprecationWarning, stacklevel=2)

    def to_dict(self, separate_fn: bool = False) -> Record:
        """The indexed records. With `separate_fn`, missed annotations move to categories named NAME_fn."""
        categories, records = (list(map(dict, index.values())) for index in (self.cats, self.anns))
        if separate_fn:
            shift = max(category["id"] for category in categories)
            categories += [
                {**one, "id": one["id"] + shift, "name": one["name"] + "_fn"} for one in categories
            ]
            for record in records:
                if record.get("fn"):
                    record["category_id"] += shift
        return {
            "info": {"description": "Created from faster-coco-eval"},
            "images": list(self.imgs.values()),
            "annotations": records,
            "categories": categories,
        }

    def dump(self, output_file: str | os.PathLike[str]) -> None:
        text = json.dumps(dict(self), ensure_ascii=False, indent=4)
        with open(output_file, "w", encoding="utf-8") as file:
            file.write(text)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.to_dict().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}(annotation_file) # {__author__=}; {__version__=};"

    def _say(self, line: str) -> None:
        self.print_function(line)

    def _blank(self) -> COCO:
        return COCO()

    def _known_images(self) -> Container[Any]:
        original = getattr(self.getImgIds, "__func__", None) is _get_image_ids
        return plain.COCO._known_images(_viewed(self, plain.COCO) if original else self)

    def _load(self, file: HeldFile) -> None:
        super()._load(file)
        if isinstance(self._source, TruthFile) and _IRREGULAR.search(file.text()):
            self._wait_for(None)
            self.dataset = file.parsed()


_get_image_ids = COCO.getImgIds


def _viewed(coco: Any, kind: type[_Kind]) -> _Kind:
    """The same object, with the methods of another class."""
    view = object.__new__(kind)
    view.__dict__ = vars(coco)
    return view


def _listed(ids: Any) -> list[Any]:
    return [] if ids is None else plain._listed(ids)


def _looked_up(index: Any, ids: Any) -> list[Record]:
    try:
        return list(map(index.__getitem__, _listed(ids)))
    except KeyError as error:
        if isinstance(error.args[0], int | np.integer):
            raise
        raise TypeError(f"ids must be integers, and {error.args[0]!r:.80} is not one") from None


def _to_integers(records: Any, key: str) -> None:
    """Text that is not a number stays as it is, and indexing reports a missing key."""
    with contextlib.suppress(KeyError, TypeError):
        if not set(map(type, map(itemgetter(key), records))) <= {int}:
            for record in records:
                with contextlib.suppress(ValueError):
                    record[key] = int(record[key])
