"""lvis-api's LVISEval and Params."""

from __future__ import annotations

import copy
import logging
import time
from collections import OrderedDict, defaultdict
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ... import _core
from ..._base.errors import InputError, warn
from .._genuine import FallsThrough
from ..pycocotools import _datasets, _images, _summary, _traps, cocoeval
from ..pycocotools import mask as mask_utils
from ..pycocotools._engine import despite, reworded
from ..pycocotools._files import collector_paused
from ..pycocotools._late import LateDict
from ..pycocotools._sources import Record
from . import _details, _engine
from ._details import Details, categories
from .lvis import LVIS
from .results import LVISResults, _as_results, _as_truth

__all__ = ["LVIS", "LVISEval", "LVISResults", "Params", "mask_utils"]

_SHAPE_KEYS = {"bbox": "bbox", "segm": "segmentation"}
_ORIGINAL_IOU = mask_utils.iou
_SIZES = ("small", "medium", "large")
_EVALUATED_TWICE = (
    "evaluated-twice",
    "this LVISEval has evaluated some of these records before. lvis-api keeps them and adds them again, so "
    "they count more than once, which can move the score; make a new LVISEval",
)


class Params:
    """What LVISEval scores, and on which grids. `max_dets` only names results: LVISResults has the cap."""

    def __init__(self, iou_type: str) -> None:
        coco = cocoeval.Params("bbox")
        self.img_ids: Any = []
        self.cat_ids: Any = []
        self.iou_thrs = coco.iouThrs
        self.rec_thrs = coco.recThrs
        self.max_dets = 300
        self.area_rng = coco.areaRng
        self.area_rng_lbl = coco.areaRngLbl
        self.use_cats = 1
        self.img_count_lbl = ["r", "c", "f"]
        self.iou_type = iou_type


class LVISEval(FallsThrough):
    """Scores `lvis_dt` against `lvis_gt`: call `run`, then `print_results` or `get_results`.

    The engine matches all images at once, and `ious`, `eval_imgs`, `_gts` and `_dts` are built when they are
    first read. Steps that are overridden are called as lvis-api calls them.
    """

    _genuine = "lvis.eval", "LVISEval"
    _details: Details | None = None

    def __init__(self, lvis_gt: Any, lvis_dt: Any, iou_type: str = "segm") -> None:
        self.logger = logging.getLogger("lvis.eval")
        _shape_key(iou_type)
        self.lvis_gt = _as_truth(lvis_gt)
        self.lvis_dt = _as_results(self.lvis_gt, lvis_dt)
        self._gts, self._dts, self.eval_imgs = (defaultdict(list) for _ in range(3))
        self.ious = {}
        self.eval: Record = {}
        self.results: Record = OrderedDict()
        self.params = Params(iou_type)
        self.params.img_ids = sorted(self.lvis_gt.get_img_ids())
        self.params.cat_ids = sorted(self.lvis_gt.get_cat_ids())

    @cached_property
    def _gts(self) -> Any:
        return self._evaluated().prepared._gts

    @cached_property
    def _dts(self) -> Any:
        return self._evaluated().prepared._dts

    @cached_property
    def img_nel(self) -> Any:
        return self._evaluated().prepared.img_nel

    @cached_property
    def ious(self) -> Any:
        return self._evaluated().ious()

    @cached_property
    def eval_imgs(self) -> Any:
        return self._evaluated().eval_imgs()

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    def evaluate(self) -> None:
        """Match results to annotations in every image."""
        params = self.params
        self.logger.info("Running per image evaluation.")
        self.logger.info("Evaluate annotation type *%s*", params.iou_type)
        params.img_ids = cocoeval._distinct(params.img_ids)
        ledger = refusal = None
        if _has_original_grouping(self) and _details.occupied(self):
            warn(*_EVALUATED_TWICE)
        elif _has_original_grouping(self) and _has_original_steps(self) and mask_utils.iou is _ORIGINAL_IOU:
            try:
                ledger = self._match()
            except InputError as error:
                refusal = reworded(error)
        if ledger is not None:
            self.freq_groups = self._prepare_freq_group()
            self._defer(ledger, "_gts", "_dts", "img_nel")
            return
        despite(refusal, self._match_each_image, "lvis-api")

    def accumulate(self) -> None:
        """Fill `eval` with precision and recall: from `eval_imgs`, if that was read or assigned."""
        self.logger.info("Accumulating evaluation results.")
        params, details = self.params, self._details
        groups: _details.Groups = []
        if details is None or "eval_imgs" in vars(self) or _layout(params) != _layout(details.params):
            details, groups = None, _details.grouped(self.eval_imgs, params)
        if details is not None and details.ledger is not None:
            thresholds, recalls = list(params.iou_thrs), list(params.rec_thrs)
            caps = [_engine.NO_CAP]
            tables = _core.coco_tables(details.ledger, iou_thresholds=thresholds, recalls=recalls, caps=caps)
        else:
            tables = _details.tables(details.groups if details else groups, params)
        precision, recall = tables["precision"][..., 0], tables["recall"][..., 0]
        areas = len(params.area_rng)
        self.eval = {
            "params": params,
            "counts": list(precision.shape),
            "date": time.strftime("%Y-%m-%d %H:%M:%S"),
            "precision": precision,
            "recall": recall,
            "dt_pointers": LateDict(lambda: _details.pointers(details.groups if details else groups, areas)),
        }

    def summarize(self) -> None:
        """Fill `results` with the thirteen numbers."""
        if not self.eval:
            raise RuntimeError("Please run accumulate() first.")
        results, cap = self.results, self.params.max_dets
        results["AP"] = self._summarize("ap")
        for percent in (50, 75):
            results[f"AP{percent}"] = self._summarize("ap", iou_thr=percent / 100)
        for size in _SIZES:
            results[f"AP{size[0]}"] = self._summarize("ap", area_rng=size)
        for group, letter in enumerate("rcf"):
            results[f"AP{letter}"] = self._summarize("ap", freq_group_idx=group)
        results[f"AR@{cap}"] = self._summarize("ar")
        for size in _SIZES:
            results[f"AR{size[0]}@{cap}"] = self._summarize("ar", area_rng=size)

    def print_results(self) -> None:
        params, cap = _engine.as_pycocotools(self.params), self.params.max_dets
        for key, value in self.results.items():
            kind = key[2:3]
            iou = float(key[2:]) / 100 if kind.isdigit() else None
            area, group = (kind if kind and kind in letters else "all" for letters in ("sml", "rcf"))
            line = _summary.Line("precision" if "AP" in key else "recall", cap, iou, area)
            print(line.text(params, value, f"catIds={group:>3}"))

    def get_results(self) -> Record:
        if not self.results:
            self.logger.warning("results is empty. Call run().")
        return self.results

    def compute_iou(self, img_id: Any, cat_id: Any) -> Any:
        """[result, annotation], with the results by falling score; an empty list if either side is empty."""
        truths, results = self._get_gt_dt(img_id, cat_id)
        if not len(truths) and not len(results):
            return []
        key = _shape_key(self.params.iou_type)
        shapes = [result[key] for result in _images.best(results, _engine.NO_CAP)]
        return mask_utils.iou(shapes, [truth[key] for truth in truths], [0] * len(truths))

    def evaluate_img(self, img_id: Any, cat_id: Any, area_rng: Any) -> Record | None:
        """One entry of `eval_imgs`, from `ious`. None if the image has nothing of this category."""
        truths, results = self._get_gt_dt(img_id, cat_id)
        if not len(truths) and not len(results):
            return None
        # LVIS has no crowds, so the matcher must not see that flag.
        plain = [{"id": truth["id"], "ignore": truth["ignore"], "area": truth["area"]} for truth in truths]
        head, ious = (img_id, cat_id, area_rng, _engine.NO_CAP), self.ious[img_id, cat_id]
        unfinished = self.img_nel[results[0]["image_id"]] if len(results) else ()
        entry = _images.match(head, plain, results, ious, self.params.iou_thrs, unfinished)
        for truth, marked in zip(truths, plain, strict=True):
            truth["_ignore"] = marked["_ignore"]
        return {
            "image_id": img_id,
            "category_id": cat_id,
            "area_rng": area_rng,
            "dt_ids": entry["dtIds"],
            "gt_ids": entry["gtIds"],
            "dt_matches": entry["dtMatches"],
            "gt_matches": entry["gtMatches"],
            "dt_scores": entry["dtScores"],
            "gt_ignore": entry["gtIgnore"],
            "dt_ignore": entry["dtIgnore"],
        }

    def _prepare(self) -> None:
        """Add the selected records to `_gts` and `_dts`, less the results that the labels cannot judge."""
        params = self.params
        chosen = {"img_ids": params.img_ids, "cat_ids": params.cat_ids if len(params.cat_ids) else None}
        truths, results = (
            side.load_anns(side.get_ann_ids(**chosen)) for side in (self.lvis_gt, self.lvis_dt)
        )
        if params.iou_type == "segm":
            self._to_mask(truths, self.lvis_gt)
            self._to_mask(results, self.lvis_dt)
        if any(truth["id"] == 0 for truth in truths):
            warn(*_traps.ID_ZERO)
        lists = _engine.federation(self.lvis_gt.load_imgs(ids=params.img_ids))
        checked = {(image, label) for image, (absent, _) in lists.items() for label in absent}
        for truth in truths:
            truth.setdefault("ignore", 0)
            checked.add(cell := (truth["image_id"], truth["category_id"]))
            self._gts[cell].append(truth)
        for result in results:
            if (cell := (result["image_id"], result["category_id"])) in checked:
                self._dts[cell].append(result)
        self.img_nel = {image: unfinished for image, (_, unfinished) in lists.items()}
        self.freq_groups = self._prepare_freq_group()

    def _to_mask(self, anns: list[Record], lvis: LVIS) -> None:
        for record in anns:
            record["segmentation"] = lvis.ann_to_rle(record)

    def _prepare_freq_group(self) -> list[list[int]]:
        """For each of `img_count_lbl`, its categories' positions in `cat_ids`."""
        names = list(self.params.img_count_lbl)
        groups: list[list[int]] = [[] for _ in names]
        for place, frequency in enumerate(_engine.frequencies(self.lvis_gt, self.params)):
            if frequency not in names:
                raise InputError(
                    f"category {self.params.cat_ids[place]} has the frequency {frequency!r:.80}; give one of "
                    f"{names}",
                    "classes",
                )
            groups[names.index(frequency)].append(place)
        return groups

    def _get_gt_dt(self, img_id: Any, cat_id: Any) -> tuple[list[Record], list[Record]]:
        if self.params.use_cats:
            return self._gts.get((img_id, cat_id), []), self._dts.get((img_id, cat_id), [])
        truths, results = (
            [record for label in self.params.cat_ids for record in groups.get((img_id, label), ())]
            for groups in (self._gts, self._dts)
        )
        return truths, results

    def _summarize(
        self, summary_type: str, iou_thr: Any = None, area_rng: str = "all", freq_group_idx: Any = None
    ) -> Any:
        """The mean of the cells that are not -1, or -1 if there are none."""
        params = self.params
        cells = self.eval["precision" if summary_type == "ap" else "recall"]
        if iou_thr is not None:
            cells = cells[np.asarray(params.iou_thrs) == iou_thr]
        cells = cells[..., [place for place, name in enumerate(params.area_rng_lbl) if name == area_rng]]
        if summary_type == "ap" and freq_group_idx is not None:
            # Several categories that count as one have no frequency.
            is_pooled = not params.use_cats and len(params.cat_ids) > cells.shape[2]
            cells = cells[:, :, [] if is_pooled else self.freq_groups[freq_group_idx]]
        defined = cells[cells > -1]
        return defined.mean() if defined.size else -1

    def _match(self) -> _core.Ledger | None:
        is_known = self.params.iou_type in _SHAPE_KEYS
        return _engine.match(self.lvis_gt, self.lvis_dt, self.params) if is_known else None

    def _match_each_image(self) -> None:
        self._prepare()
        if _has_original_steps(self):
            # Any fault in the records must show now.
            self._defer(None).groups  # noqa: B018
            return
        images, labels, self._details = self.params.img_ids, categories(self.params), None
        with collector_paused():
            self.ious = {cell: self.compute_iou(*cell) for cell in product(images, labels)}
            cells = product(labels, self.params.area_rng, images)
            self.eval_imgs = [self.evaluate_img(image, label, areas) for label, areas, image in cells]

    def _defer(self, ledger: _core.Ledger | None, *more: str) -> Details:
        """Leaves `ious`, `eval_imgs` and `more` attributes to a copy of this object as it is now."""
        then = copy.copy(self)
        vars(then).update(_gts=self._gts, _dts=self._dts, _details=None, eval={}, eval_imgs=[], ious={})
        ids = {id(ids): copy.copy(ids) for ids in (self.params.img_ids, self.params.cat_ids)}
        then.params = copy.deepcopy(self.params, ids)
        for name in ("ious", "eval_imgs", *more):
            vars(self).pop(name, None)
        self._details = Details(then, ledger)
        return self._details

    def _evaluated(self) -> Details:
        if self._details is None:
            raise AttributeError(f"this {type(self).__name__} has not evaluated anything; call evaluate()")
        return self._details


_has_original_grouping = _datasets.unchanged(LVISEval, "_prepare", "_to_mask")
_has_original_steps = _datasets.unchanged(LVISEval, "_get_gt_dt", "compute_iou", "evaluate_img")


def _shape_key(iou_type: str) -> str:
    if iou_type not in _SHAPE_KEYS:
        raise InputError(f"iou_type {iou_type!r} is not supported; choose from {', '.join(_SHAPE_KEYS)}")
    return _SHAPE_KEYS[iou_type]


def _layout(params: Any) -> list[list[Any]]:
    return cocoeval._layout(_engine.as_pycocotools(params))
