"""pycocotools' COCOeval and Params."""

from __future__ import annotations

import contextlib
import copy
import io
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import chain, product
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from ... import _core
from ..._base.errors import InputError, warn
from ..._protocol import GEOMETRIES
from .. import _genuine
from . import _datasets, _engine, _images, _summary, _traps, _writes
from . import mask as maskUtils
from ._dialect import Dialect
from ._entries import Entry
from ._files import collector_paused
from ._sources import Record

__all__ = ["COCOeval", "Params", "maskUtils"]

_IOU_TYPES = ("segm", "bbox", "keypoints")
# What `evaluate` leaves behind besides the matches themselves.
_DETAILS = ("_gts", "_dts", "ious", "evalImgs")
_ORIGINAL_IOU = maskUtils.iou


def _checked(iou_type: str) -> str:
    if iou_type not in _IOU_TYPES:
        raise InputError(f"iouType not supported: {iou_type!r}; choose from {', '.join(_IOU_TYPES)}")
    return iou_type


class Params:
    """What COCOeval scores, and on which grids."""

    _checked = staticmethod(_checked)

    def __init__(self, iouType: str = "segm") -> None:
        if self._checked(iouType) == "keypoints":
            self.setKpParams()
        else:
            self.setDetParams()
        self.iouType = iouType
        self.useSegm: int | None = None

    def setDetParams(self) -> None:
        self._reset([1, 10, 100], small=(0, 32**2))

    def setKpParams(self) -> None:
        self._reset([20])
        self.kpt_oks_sigmas: Any = np.array(GEOMETRIES["keypoints"].sigmas)

    def _reset(self, caps: list[int], **smallest: tuple[float, float]) -> None:
        ranges = {"all": (0, 1e10), **smallest, "medium": (32**2, 96**2), "large": (96**2, 1e10)}
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.linspace(0.5, 0.95, 10)
        self.recThrs: Any = np.linspace(0, 1, 101)
        self.maxDets: Any = caps
        self.areaRng: Any = [list(ends) for ends in ranges.values()]
        self.areaRngLbl: Any = list(ranges)
        self.useCats: Any = 1


class COCOeval(_genuine.FallsThrough):
    """Scores `cocoDt` against `cocoGt`: call `evaluate`, `accumulate` and `summarize`.

    The engine matches all images at once, and `ious`, `evalImgs`, `_gts` and `_dts` are built when they are
    first read. If `_prepare`, `computeIoU`, `computeOks` or `evaluateImg` is overridden, `evaluate` calls
    them image by image, as pycocotools does.
    """

    _genuine = "pycocotools.cocoeval", "COCOeval"
    # What the engine matched last, and this object as it was then, from which the details are built.
    _ledger: _core.Ledger | None = None
    _then: COCOeval | None = None
    _matched: _engine.Matched | None = None
    # What a layer that builds on this one may set.
    _checked = staticmethod(_checked)
    _has_original_steps: ClassVar[Callable[[Any], bool]]

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt = cocoGt
        self.cocoDt = cocoDt
        self.params = Params(iouType)
        self._paramsEval: Any = {}
        self.eval: Record = {}
        self.stats: Any = []
        self._gts, self._dts, self.evalImgs = (defaultdict(list) for _ in range(3))
        self.ious = {}
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    @cached_property
    def _gts(self) -> Any:
        return self._grouped("_gts")

    @cached_property
    def _dts(self) -> Any:
        return self._grouped("_dts")

    @cached_property
    def ious(self) -> Any:
        then = self._detailed()
        return then._all_ious() if "ious" not in vars(then) else then.ious

    @cached_property
    def evalImgs(self) -> Any:
        if (matched := self._matched) is not None:
            with collector_paused():
                entries = matched.entries(Entry)
            self._matched = None
            return entries
        then = self._detailed()
        if "ious" not in vars(then):
            then._all_ious()
        return then._all_images()

    def evaluate(self) -> None:
        """Match results to annotations in every image."""
        start, params = time.time(), self.params
        self._say("Running per image evaluation...")
        if params.useSegm is not None:
            params.iouType = "segm" if params.useSegm == 1 else "bbox"
            self._say(f"useSegm (deprecated) is not None. Running {params.iouType} evaluation")
        self._say(f"Evaluate annotation type *{self._checked(params.iouType)}*")
        params.imgIds = _distinct(params.imgIds)
        params.catIds = _distinct(params.catIds) if params.useCats else params.catIds
        params.maxDets = sorted(params.maxDets)
        if np.isnan(params.iouThrs).any():
            _traps.warn_of_nan()
        if not _images.caps(params.maxDets):
            raise InputError("maxDets is empty; give caps such as [1, 10, 100]")

        self._ledger = self._then = self._matched = matched = refusal = None
        try:
            matched = self._match() if self._has_original_steps() and maskUtils.iou is _ORIGINAL_IOU else None
        except InputError as error:
            refusal = _engine.reworded(error)
        self._ledger = _ledger_of(matched)
        if self._ledger is None:
            _engine.despite(refusal, self._match_each_image, "pycocotools")
        else:
            for name in _DETAILS:
                vars(self).pop(name, None)
            self.eval = {}
            # A script that was written for pycocotools may count on these.
            if self._genuine == COCOeval._genuine and "pycocotools" in _genuine.served:
                _writes.leave(self.cocoGt, self.cocoDt, params)
            then = object.__new__(type(self))
            vars(then).update(vars(self), params=_copied(params), _ledger=None)
            self._then, self._matched = then, matched if isinstance(matched, _engine.Matched) else None
        self._paramsEval = _copied(self.params)
        self._say(f"DONE (t={time.time() - start:0.2f}s).")

    def accumulate(self, p: Any = None) -> None:
        """Fill `eval` with precision, recall and scores: from `evalImgs`, if that was read or assigned."""
        self._say("Accumulating evaluation results...")
        start, params = time.time(), self.params if p is None else p
        if not self._paramsEval:
            raise InputError("Please run evaluate() first")
        if "evalImgs" in vars(self) and not len(self.evalImgs):
            self._say("Please run evaluate() first")
        if params.useCats != 1:
            params.catIds = [-1]
        try:
            tables = self._tables(params)
        except InputError as error:
            self._left_to_pycocotools(error, "accumulate", params)
            tables = {name: self.eval[name] for name in ("precision", "recall", "scores")}
        date = time.strftime("%Y-%m-%d %H:%M:%S")
        self.eval = {"params": params, "counts": list(tables["precision"].shape), "date": date, **tables}
        self._say(f"DONE (t={time.time() - start:0.2f}s).")

    def summarize(self) -> None:
        """Print the twelve numbers, or ten for keypoints, and keep them in `stats`."""
        self.stats = np.array([self._report(line) for line in _summary.lines(self.params)])

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """[result, annotation], with the results by falling score; an empty list if either side is empty."""
        truths, results = self._cell(imgId, catId)
        if not truths or not results:
            return []
        iou_type, cap = self.params.iouType, self.params.maxDets[-1]
        are_plain_boxes = iou_type == "bbox" and maskUtils.iou is _ORIGINAL_IOU
        if are_plain_boxes and (ious := _core.coco_box_ious(truths, results, cap)) is not None:
            return ious
        if iou_type == "keypoints":
            raise InputError('iouType is "keypoints"; call computeOks')
        key = "bbox" if self._checked(iou_type) == "bbox" else "segmentation"
        shapes = [result[key] for result in _images.best(results, cap)]
        crowds = [int(truth.get("iscrowd", 0)) for truth in truths]
        return maskUtils.iou(shapes, [truth[key] for truth in truths], crowds)

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, for keypoints."""
        truths, results = self._gts[imgId, catId], self._dts[imgId, catId]
        if not truths or not results:
            return []
        results = _images.best(results, self.params.maxDets[-1])
        try:
            return _images.oks(truths, results, self.params.kpt_oks_sigmas, Dialect())
        except InputError as error:
            return self._left_to_pycocotools(error, "computeOks", imgId, catId)

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Record | None:
        """One entry of `evalImgs`, from `ious`. None if the image has nothing of this category."""
        params, cell = self.params, (imgId, catId)
        # Callers ask for every cell, and most are empty, so even the call of `_cell` is worth sparing.
        truths, results = (self._gts[cell], self._dts[cell]) if params.useCats else self._cell(*cell)
        if not truths and not results:
            return None
        head, measure = (imgId, catId, aRng, maxDet), _images.true_area(params.iouType)
        return _images.match(head, truths, results, self.ious[cell], params.iouThrs, measure=measure)

    def _prepare(self) -> None:
        """Group the selected records into `_gts` and `_dts`, by image and category."""
        params = self.params
        truths, results = _images.selected(self.cocoGt, params), _images.selected(self.cocoDt, params)
        if any(truth["id"] == 0 for truth in truths):
            warn(*_traps.ID_ZERO)
        # Ids that are not numbers do no harm until their records are matched.
        with contextlib.suppress(TypeError, ValueError):
            if min(map(itemgetter("id"), results)) <= 0:
                warn(*_traps.RESULT_ID)
        _writes.set_ignore(truths, params.iouType)
        _regroup(self, truths, results)

    def _say(self, line: str) -> None:
        print(line)

    def _report(self, line: _summary.Line) -> float:
        value = _summary.mean(line.cells(self.eval, self.params))
        self._say(line.text(self.params, value))
        return value

    def _match(self) -> _engine.Matched | _core.Ledger | None:
        """Beside a bare ledger, evalImgs is built image by image."""
        return _engine.match(self.cocoGt, self.cocoDt, self.params, None, Dialect())

    def _match_each_image(self) -> None:
        self._prepare()
        self._all_ious()
        self._all_images()

    def _tables(self, params: Any) -> dict[str, Any]:
        if self._ledger is None or not self._ledger_serves(params):
            return _images.tables(self.evalImgs, self._paramsEval, params)
        return _core.coco_tables(
            self._ledger,
            iou_thresholds=list(params.iouThrs),
            recalls=list(params.recThrs),
            caps=_images.caps(params.maxDets),
        )

    def _left_to_pycocotools(self, refusal: InputError, step: str, *arguments: Any) -> Any:
        """Runs the genuine step on input that ours refuses. If that fails too, the refusal is raised."""
        # A layer that builds on this one has other rules.
        if self._genuine != COCOeval._genuine:
            raise refusal
        try:
            method = _genuine.member("pycocotools.cocoeval", f"COCOeval.{step}")
        except AttributeError:
            fault = f"{refusal}. boxscore leaves such input to pycocotools, if that is there after install()"
            raise InputError(fault, refusal.code) from None
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                value = method(self, *arguments)
        except (LookupError, TypeError, ValueError):
            raise refusal from None
        warn("bad-records", f"{refusal}. It is left to pycocotools' own {step}")
        return value

    def _cell(self, image: Any, category: Any) -> tuple[list[Record], list[Record]]:
        if self.params.useCats:
            return self._gts[image, category], self._dts[image, category]
        truths, results = (
            [record for label in self.params.catIds for record in groups[image, label]]
            for groups in (self._gts, self._dts)
        )
        return truths, results

    def _categories(self) -> Any:
        return self.params.catIds if self.params.useCats else [-1]

    def _all_ious(self) -> Any:
        measure = self.computeOks if "keypoints" in self.params.iouType else self.computeIoU
        cells = ((image, category) for image in self.params.imgIds for category in self._categories())
        with collector_paused():
            self.ious = {cell: measure(*cell) for cell in cells}
        return self.ious

    def _all_images(self) -> Any:
        params = self.params
        with collector_paused():
            self.evalImgs = [
                self.evaluateImg(image, category, areas, params.maxDets[-1])
                for category in self._categories()
                for areas in params.areaRng
                for image in params.imgIds
            ]
        return self.evalImgs

    def _detailed(self) -> COCOeval:
        """This object as `evaluate` found it, prepared for going image by image."""
        if self._then is None or self._ledger is None:
            raise AttributeError(f"this {type(self).__name__} has not evaluated anything; call evaluate()")
        if "_gts" not in vars(self._then):
            self._then._prepare()
            _writes.set_last_ignore(chain.from_iterable(self._then._gts.values()), self._then.params)
            if not _same_scores(self._ledger, _ledger_of(self._then._match()), self._then.params.iouThrs):
                warn(*_traps.CHANGED_RECORDS)
        return self._then

    def _grouped(self, name: str) -> Any:
        """`_gts` or `_dts`, with the empty lists that pycocotools' steps leave in them."""
        then = self._detailed()
        groups = getattr(then, name)
        with collector_paused():
            for cell in product(then.params.imgIds, then.params.catIds):
                groups[cell]
        return groups

    def _ledger_serves(self, params: Any) -> bool:
        if self._then is None or "evalImgs" in vars(self):
            return False
        then = self._then.params
        matched = set(then.maxDets) & set(self._paramsEval.maxDets)
        capped = all(cap >= 0 and cap in matched for cap in params.maxDets)
        return capped and _layout(params) == _layout(self._paramsEval) == _layout(then)


COCOeval._has_original_steps = _datasets.unchanged(
    COCOeval, "_prepare", "computeIoU", "computeOks", "evaluateImg"
)


def _regroup(scorer: COCOeval, truths: list[Record], results: list[Record]) -> None:
    """Makes these records `_gts` and `_dts`, with masks as RLE, and forgets what was found before."""
    scorer._gts, scorer._dts, scorer.evalImgs = (defaultdict(list) for _ in range(3))
    scorer.eval = {}
    sides = (scorer.cocoGt, truths, scorer._gts), (scorer.cocoDt, results, scorer._dts)
    for coco, records, groups in sides:
        if scorer.params.iouType == "segm":
            _writes.encode_masks(coco, records)
        for record in records:
            groups[record["image_id"], record["category_id"]].append(record)


def _ledger_of(matched: _engine.Matched | _core.Ledger | None) -> _core.Ledger | None:
    return matched.ledger if isinstance(matched, _engine.Matched) else matched


def _distinct(ids: Any) -> list[Any]:
    """Ascending NumPy scalars. numpy.unique would give the same, but its first call imports numpy.ma."""
    values = np.asarray(ids if hasattr(ids, "__getitem__") or np.isscalar(ids) else list(ids)).reshape(-1)
    return list(np.array(sorted(set(values.tolist())), values.dtype))


def _copied(params: Any) -> Any:
    """A deep copy that spends no time on the items of the lists, which are many and immutable."""
    lists = [getattr(params, name, None) for name in ("imgIds", "catIds", "maxDets", "areaRngLbl")]
    lists.extend(params.areaRng)
    return copy.deepcopy(params, {id(items): items.copy() for items in lists if type(items) is list})


def _layout(params: Any) -> list[list[Any]]:
    classes = params.catIds if params.useCats else [-1]
    return [list(axis) for axis in (params.iouThrs, classes, map(tuple, params.areaRng), params.imgIds)]


def _same_scores(first: _core.Ledger, second: _core.Ledger | None, thresholds: Any) -> bool:
    if second is None:
        return False
    recalls = np.linspace(0, 1, 101).tolist()
    before, after = (
        _core.coco_tables(ledger, iou_thresholds=list(thresholds), recalls=recalls, caps=[_core.MAX_CAP])
        for ledger in (first, second)
    )
    return all(np.array_equal(before[table], after[table]) for table in ("precision", "recall"))
