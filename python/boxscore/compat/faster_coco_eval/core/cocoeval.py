"""faster_coco_eval's Params, and the base of its evaluator: the selection, the IoUs and the summary."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from ...._base.errors import InputError
from ...._protocol import GEOMETRIES
from ..._genuine import FallsThrough
from ...pycocotools import _dialect, _images, _summary
from ...pycocotools._dialect import Dialect
from ...pycocotools._engine import Federation
from ...pycocotools._sources import Record
from ..version import __author__, __version__
from . import _figures
from . import mask as maskUtils
from ._groups import Groups
from .coco import COCO, _viewed

__all__ = ["COCO", "COCOeval", "Params", "maskUtils"]

logger = logging.getLogger("faster_coco_eval.core.cocoeval")

_LARGEST_AREA = 1e10


def _alias(name: str) -> Any:
    return property(attrgetter(name))


class Params:
    """What an evaluator scores, and on which grids. `ranges` are named area ranges, beside "all"."""

    iou_type = _alias("iouType")
    img_ids = _alias("imgIds")
    cat_ids = _alias("catIds")
    iou_thrs = _alias("iouThrs")
    rec_thrs = _alias("recThrs")
    max_dets = _alias("maxDets")
    area_rng = _alias("areaRng")
    area_rng_lbl = _alias("areaRngLbl")
    use_cats = _alias("useCats")
    img_count_lbl = _alias("imgCountLbl")

    def __init__(
        self, iouType: str = "segm", kpt_sigmas: Any = None, ranges: Mapping[str, Any] | None = None
    ) -> None:
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.linspace(0.5, 0.95, 10)
        self.recThrs: Any = np.linspace(0, 1, 101)
        self.useCats: Any = 1
        if iouType in _figures.REGIONS:
            self.setDetParams(_sizes() if ranges is None else ranges)
        elif "keypoints" in iouType:
            self.setKpParams()
            if kpt_sigmas is not None:
                self.kpt_oks_sigmas: Any = np.array(kpt_sigmas)
        else:
            raise TypeError(str(_figures.unknown(iouType)))
        # These two, and not iouType, decide whether masks and boundaries are compared.
        self.compute_rle = iouType in ("segm", "boundary")
        self.compute_boundary = iouType == "boundary"
        self.iouType = iouType
        self.imgCountLbl = ["r", "c", "f"]

    def setDetParams(self, ranges: Mapping[str, Any]) -> None:
        self._reset([1, 10, 100], ranges)
        ends = ranges.values()
        if all(pair[0] > 0 for pair in ends) or all(pair[1] < _LARGEST_AREA for pair in ends):
            logger.warning("The area ranges do not span the full range from 0 to 1e5^2.")

    def setKpParams(self) -> None:
        self._reset([20], {name: ends for name, ends in _sizes().items() if name != "small"})
        self.kpt_oks_sigmas = np.array(GEOMETRIES["keypoints"].sigmas)

    @property
    def useSegm(self) -> int:
        return int(self.iouType == "segm")

    @useSegm.setter
    def useSegm(self, value: int) -> None:
        self.iouType = "segm" if value == 1 else "bbox"
        logger.warning("useSegm is deprecated; set iouType instead.")

    def _reset(self, caps: list[int], ranges: Mapping[str, Any]) -> None:
        self.maxDets: Any = caps
        self.areaRng: Any = [[0, _LARGEST_AREA], *ranges.values()]
        self.areaRngLbl: Any = ["all", *ranges]


class COCOeval(FallsThrough):
    """It cannot evaluate: `COCOeval_faster` does.

    ranges: named area ranges, in place of small, medium and large.
    extra_calc: mark the records as tp, fp or fn, and add mIoU and mAUC to the summary.
    use_area: if false, OKS is scaled by a share of the true box.
    lvis_style: apply LVIS' lists of absent and unfinished categories, and add APr, APc and APf.
    separate_eval: leave the tables to `accumulate`, so that the matches of several batches can be joined.
    boundary_cpu_count, rle_iou_max_workers: these have no effect, because the engine has its own threads.
    """

    _genuine = "faster_coco_eval.core.cocoeval", "COCOeval"

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "segm",
        ranges: Mapping[str, Any] | None = None,
        print_function: Callable[..., object] = logger.info,
        extra_calc: bool = False,
        kpt_oks_sigmas: Any = None,
        use_area: bool | None = True,
        lvis_style: bool = False,
        separate_eval: bool = False,
        boundary_dilation_ratio: float = 0.02,
        boundary_cpu_count: int = min(os.cpu_count() or 1, 4),
        rle_iou_max_workers: int = 8,
    ) -> None:
        if type(rle_iou_max_workers) is not int or rle_iou_max_workers < 1:
            raise InputError(f"rle_iou_max_workers must be a positive integer, not {rle_iou_max_workers!r}")
        self.cocoGt, self.cocoDt = cocoGt, cocoDt
        self.params = Params(iouType, kpt_oks_sigmas, ranges)
        self._paramsEval: Any = {}
        self.evalImgs: Any = defaultdict(list)
        self.eval: Record = {}
        self.stats: Any = []
        self.ious: Any = {}
        self.gt_dataset, self.dt_dataset = Groups(), Groups()
        self.matched = False
        self.extra_calc, self.use_area, self.separate_eval = extra_calc, use_area, separate_eval
        self.lvis_style = lvis_style and iouType != "keypoints"
        self.boundary_dilation_ratio = boundary_dilation_ratio
        self.boundary_cpu_count, self.rle_iou_max_workers = boundary_cpu_count, rle_iou_max_workers
        self._print_function = print_function

        if lvis_style and not self.lvis_style:
            logger.warning("lvis_style is not supported for keypoints, and is turned off")
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.catToImgs if iouType == "keypoints" else cocoGt.getCatIds())
        for coco in (cocoGt, cocoDt):
            if coco is not None and self.print_function == print:
                coco.print_function = print

    @property
    def print_function(self) -> Callable[..., object]:
        return self._print_function

    @print_function.setter
    def print_function(self, value: Callable[..., object]) -> None:
        self._print_function = value

    def evaluate(self) -> None:
        raise DeprecationWarning("COCOeval.evaluate is deprecated; use COCOeval_faster")

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> None:
        raise DeprecationWarning("COCOeval.evaluateImg is deprecated; use COCOeval_faster.evaluate")

    def accumulate(self, p: Any = None) -> None:
        raise DeprecationWarning("COCOeval.accumulate is deprecated; use COCOeval_faster")

    def summarize(self) -> None:
        """Print the summary. `all_stats` keeps all of it, and `stats` what pycocotools would."""
        if not self.eval:
            raise InputError("Please run accumulate() first")
        figures = _figures.listed(self.params, self.lvis_style)
        values = {
            place: self._summarize(**figure.arguments)
            for place, figure in sorted(enumerate(figures), key=lambda one: one[1].turn)
            if figure.arguments
        }
        self.all_stats = np.array([values.get(place, 0) for place in range(len(figures))], np.float64)
        if self.params.iouType == "keypoints_crowd":
            self.all_stats[-3:] = self.get_type_result(first=0.2, second=0.8)
            for group, value in zip(_figures.CROWDING, self.all_stats[-3:], strict=True):
                line = _summary.Line("precision", self.params.maxDets[-1], area=group)
                self.print_function(line.text(self.params, value).replace("area=", "type="))
        self.stats = self.all_stats[: sum(figure.in_stats for figure in figures)]

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """[result, annotation], with the results by falling score; an empty list if either side is empty."""
        params = self.params
        labels = [catId] if params.useCats else params.catIds
        truths, results = (
            groups.get_instances([imgId], labels, bool(params.useCats))[0][0]
            for groups in (self.gt_dataset, self.dt_dataset)
        )
        if not truths or not results:
            return []
        if not params.compute_rle and params.iouType != "bbox":
            raise InputError(f"iouType is {params.iouType!r}, but computeIoU needs bbox, segm or boundary")
        results = _images.best(results, params.maxDets[-1])
        crowds = [int(truth.get("iscrowd", 0)) for truth in truths]

        def shapes(key: str) -> tuple[list[Any], list[Any]]:
            return [result[key] for result in results], [truth[key] for truth in truths]

        ious = maskUtils.iou(*shapes("rle" if params.compute_rle else "bbox"), crowds)
        if params.compute_boundary and results:
            return np.where(crowds, ious, np.minimum(ious, maskUtils.iou(*shapes("boundary"), crowds)))
        return ious

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, for keypoints."""
        truths = self.gt_dataset.get(imgId, catId)
        results = _images.best(self.dt_dataset.get(imgId, catId), self.params.maxDets[-1])
        if not truths or not results:
            return []
        if self.use_area and (odd := next((truth for truth in truths if "area" not in truth), None)):
            raise InputError(
                f'annotation {odd.get("id")!r:.80} has no "area", which scales its OKS; give use_area=False',
                "record",
            )
        return _images.oks(truths, results, self.params.kpt_oks_sigmas, self._dialect())

    def get_type_result(self, first: float = 0.01, second: float = 0.85) -> list[Any]:
        """The AP of the easy, medium and hard images. The evaluator is left on the hard ones."""
        groups = self.split(
            getattr(self.cocoGt, "annotation_file", None) or self.cocoGt.dataset, first, second
        )
        printing, self.print_function = self.print_function, lambda *_: None
        try:
            return _dialect.crowd_scores(self, groups)
        finally:
            self.print_function = printing

    def split(self, gt_file: Any, first: float = 0.01, second: float = 0.85) -> tuple[list[Any], ...]:
        """The ids of the images whose crowdIndex is below `first`, below `second`, and neither."""
        return _dialect.by_crowd_index(COCO.load_json(gt_file)["images"], first, second)

    def __str__(self) -> str:
        self.summarize()
        return repr(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}() # {__author__=}; {__version__=};"

    def _summarize(
        self,
        ap: int = 1,
        iouThr: float | None = None,
        areaRng: str = "all",
        maxDets: int = 100,
        freq_group_idx: int | None = None,
        catIds: Any = None,
    ) -> float:
        """Prints one line of the summary. `catIds` are positions on the tables' axis of categories."""
        params, line = (
            self.params,
            _summary.Line("precision" if ap == 1 else "recall", maxDets, iouThr, areaRng),
        )
        note = f"catIds=={catIds!s:>3}" if catIds is not None else "catIds=all" if self.lvis_style else ""
        if self.lvis_style and freq_group_idx is not None:
            catIds, note = self.freq_groups[freq_group_idx], f"catIds={params.imgCountLbl[freq_group_idx]:>3}"
        cells = self.eval[line.table][..., params.areaRngLbl.index(areaRng), params.maxDets.index(maxDets)]
        if iouThr is not None:
            cells = cells[np.asarray(params.iouThrs) == iouThr]
        value = _summary.mean(cells if catIds is None else cells[..., catIds])
        self.print_function(line.text(params, value, note))
        return value

    def _prepare(self) -> None:
        """Group the selected records into `gt_dataset` and `dt_dataset`, with their masks as "rle"."""
        params = self.params
        truths, results = self._selected(self.cocoGt), self._selected(self.cocoDt)
        for truth in truths:
            unlabelled = "keypoints" in params.iouType and truth.get("num_keypoints", 0) == 0
            truth["ignore"] = unlabelled or int(truth.get("iscrowd", 0))
        if federation := self._federation():
            checked = {(truth["image_id"], truth["category_id"]) for truth in truths}
            checked.update((image, label) for image, lists in federation.items() for label in lists[0])
            results = [result for result in results if (result["image_id"], result["category_id"]) in checked]

        sizes: dict[Any, tuple[int, int]] = {}
        for coco, records, groups in (
            (self.cocoGt, truths, self.gt_dataset),
            (self.cocoDt, results, self.dt_dataset),
        ):
            if params.compute_rle:
                for image in {record["image_id"] for record in records} - sizes.keys():
                    sizes[image] = coco.imgs[image]["height"], coco.imgs[image]["width"]
            maskUtils.calculateRleForAllAnnotations(
                records,
                sizes,
                params.compute_rle,
                params.compute_boundary,
                self.boundary_dilation_ratio,
                self.boundary_cpu_count,
            )
            groups.clean()
            groups.append_batch(records, False)

    def _prepare_freq_group(self) -> list[list[int]]:
        """The positions of the rare, the common and the frequent categories."""
        names = self.params.imgCountLbl
        groups: list[list[int]] = [[] for _ in names]
        for place, category in enumerate(self.cocoGt.loadCats(self.params.catIds)):
            if category.get("frequency") not in names:
                message = f'category {category["id"]!r:.80} has no "frequency" of r, c or f, which LVIS needs'
                raise InputError(message, "record")
            groups[names.index(category["frequency"])].append(place)
        return groups

    def _selected(self, coco: Any) -> list[Record]:
        if coco is None:
            raise InputError("cocoGt or cocoDt is None; give both before evaluating")
        # pycocotools' objects lack this getter.
        source = coco if hasattr(type(coco), "getAnns") else _viewed(coco, COCO)
        return source.getAnns(imgIds=self.params.imgIds, catIds=self.params.catIds)

    def _federation(self) -> Federation | None:
        """Also sets `img_nel` and `freq_groups`."""
        if not self.lvis_style:
            return None
        federation = {
            image["id"]: (image.get("neg_category_ids", []), image.get("not_exhaustive_category_ids", []))
            for image in self.cocoGt.loadImgs(self.params.imgIds)
        }
        self.img_nel = {image: lists[1] for image, lists in federation.items()}
        self.freq_groups = self._prepare_freq_group()
        return federation

    def _dialect(self) -> Dialect:
        return Dialect(
            boundary=float(self.boundary_dilation_ratio) if self.params.compute_boundary else None,
            box_scaled_oks=not self.use_area,
            zero_areas=True,
            wide_areas=True,
        )


def _sizes() -> dict[str, list[float]]:
    return {"small": [0, 32**2], "medium": [32**2, 96**2], "large": [96**2, _LARGEST_AREA]}
