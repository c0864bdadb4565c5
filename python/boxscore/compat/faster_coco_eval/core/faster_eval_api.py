"""faster_coco_eval's evaluator."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from ...._base.errors import InputError
from ...pycocotools import _engine
from ...pycocotools._datasets import unchanged
from ...pycocotools._sources import Record
from ...pycocotools.cocoeval import _copied, _distinct, _layout
from . import _extended, _figures, _matching, _tables
from ._groups import Groups
from .cocoeval import COCOeval as COCOevalBase

__all__ = ["COCOeval", "COCOevalBase", "COCOeval_faster"]

logger = logging.getLogger("faster_coco_eval.core.faster_eval_api")

# What `evaluate` leaves to be built when it is first read.
_DETAILS = ("ious", "gt_dataset", "dt_dataset")
_MARKS = ("tp", "fp", "fn", "gt_id", "dt_id", "iou")


class COCOeval_faster(COCOevalBase):
    """Scores `cocoDt` against `cocoGt`: call `run`, or `evaluate`, `accumulate` and `summarize`.

    The engine matches all images at once. If `_prepare`, `computeIoU` or `computeOks` is overridden,
    `evaluate` calls them image by image.
    """

    _genuine = "faster_coco_eval.core.faster_eval_api", "COCOeval_faster"
    # What `evaluate` found last, and the objects and parameters that it was given.
    _matches: _tables.Matches | None = None
    _inputs: tuple[Any, Any, Any] | None = None

    @cached_property
    def ious(self) -> Any:
        return self._prepared()._all_ious()

    @cached_property
    def gt_dataset(self) -> Groups:  # type: ignore[override]
        return self._prepared().gt_dataset

    @cached_property
    def dt_dataset(self) -> Groups:  # type: ignore[override]
        return self._prepared().dt_dataset

    @cached_property
    def _evalImgs_cpp(self) -> list[Any]:
        """The matches, as [category, area range, image]. `accumulate` uses a list that is assigned here."""
        if self._matches is None:
            raise AttributeError(f"this {type(self).__name__} has not evaluated anything; call evaluate()")
        return _tables.entries(self._matches)

    def evaluate(self) -> None:
        """Match results to annotations in every image. Without `separate_eval`, also fill `eval`."""
        start, params = time.time(), self.params
        self.print_function(f"Evaluate annotation type *{params.iouType}*")
        if params.iouType not in _figures.REGIONS and "keypoints" not in params.iouType:
            raise _figures.unknown(params.iouType)
        params.imgIds = _distinct(params.imgIds)
        params.catIds = _distinct(params.catIds) if params.useCats else params.catIds
        params.maxDets = sorted(params.maxDets)

        self._matches = self._match()
        vars(self).pop("_evalImgs_cpp", None)
        self._paramsEval = _copied(self.params)
        self._inputs = self.cocoGt, self.cocoDt, _copied(self.params)
        if not self.separate_eval:
            self.eval = _tables.tables(self._matches, self._paramsEval)
        self.print_function("COCOeval_opt.evaluate() finished...")
        self.print_function(f"DONE (t={time.time() - start:0.2f}s).")

    def accumulate(self) -> None:  # type: ignore[override]
        """Fill `eval` under the parameters that were evaluated, which are in `_paramsEval`."""
        self.print_function("Accumulating evaluation results...")
        start = time.time()
        if self.separate_eval or "_evalImgs_cpp" in vars(self):
            self.eval = _tables.tables(self._accumulated(), self._paramsEval)
        self.matched = False
        if self.extra_calc:
            try:
                self.math_matches()
                self.matched = True
            # faster_coco_eval goes on without the marks, as when `cocoDt` holds only the last batch.
            except Exception:
                logger.exception("the records could not be marked as tp, fp or fn")
        self.print_function("COCOeval_opt.accumulate() finished...")
        self.print_function(f"DONE (t={time.time() - start:0.2f}s).")

    def summarize(self) -> None:
        super().summarize()
        if self.matched:
            self.all_stats = np.append(self.all_stats, [self.compute_mIoU(), self.compute_mAUC()])

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    @property
    def stats_as_dict(self) -> dict[str, float]:
        """`all_stats` by name."""
        names = [figure.name for figure in _figures.listed(self.params, self.lvis_style)]
        if self.matched:
            names += ["mIoU", f"mAUC_{int(self.params.iouThrs[0] * 100)}"]
        return {name: float(self.all_stats[place]) for place, name in enumerate(names)}

    @property
    def extended_metrics(self) -> Record:
        """Each class's AP, and its precision and recall at the confidence with the best mean F1."""
        return _extended.metrics(self)

    def math_matches(self) -> None:
        """Mark each result as "tp" or "fp", and each missed annotation as "fn", with their partners."""
        truths, results = self.cocoGt.anns, self.cocoDt.anns
        for record in (*results.values(), *truths.values()):
            for mark in _MARKS:
                record.pop(mark, None)
        # A record may have other partners at other thresholds, and keeps the closest.
        for pair, iou in sorted(self.eval["matched"].items(), key=itemgetter(1)):
            result, truth = map(int, pair.split("_"))
            truths[truth]["dt_id"] = result
            results[result].update(tp=True, gt_id=truth, iou=iou)
        for records, partner, mark in ((results, "gt_id", "fp"), (truths, "dt_id", "fn")):
            for record in records.values():
                if partner not in record:
                    record[mark] = True

    def compute_mIoU(self) -> float:
        """The mean IoU of the pairs that match at any threshold."""
        if (pairs := self.eval.get("matched")) is None:
            raise RuntimeError("Matching data is missing; call evaluate() and accumulate() first")
        return float(sum(pairs.values()) / len(pairs)) if pairs else 0.0

    def compute_mAUC(self) -> float:
        """The mean of `calc_auc` over the categories and area ranges, at the first threshold."""
        if not {"counts", "precision"} <= self.eval.keys():
            raise RuntimeError("Accumulation results are missing; call evaluate() and accumulate() first")
        table = self.eval["precision"][0]
        # faster_coco_eval runs the caps' curves together, and so does this.
        curves = (table[:, category, area].ravel() for category, area in np.ndindex(table.shape[1:3]))
        areas = [area for curve in curves if (area := self.calc_auc(self.params.recThrs, curve)) != -1]
        return float(sum(areas) / len(areas)) if areas else 0.0

    @staticmethod
    def calc_auc(recall_list: Any, precision_list: Any, method: str = "c++") -> Any:
        """The area under the envelope of a curve. "c++" adds in order, in extended precision."""
        kind = np.longdouble if method == "c++" else None
        steps = np.diff(np.asarray(recall_list, kind))
        envelope = np.maximum.accumulate(np.asarray(precision_list, kind)[::-1])[::-1]
        terms = (steps * envelope[1 : len(steps) + 1])[steps != 0]
        return terms.sum() if kind is None else round(float(terms.cumsum()[-1:].sum()), 15)

    def __getstate__(self) -> Record:
        """The engine's matches cannot be pickled, so their entries take their place."""
        return {**vars(self), "_matches": None if self._matches is None else _tables.entries(self._matches)}

    def _match(self) -> _tables.Matches:
        """faster_coco_eval scores some records that the engine refuses, so those go image by image."""
        refusal = None
        try:
            if _has_original_steps(self) and (matched := _matching.at_once(self)):
                for name in _DETAILS:
                    vars(self).pop(name, None)
                return matched
        except InputError as error:
            refusal = _engine.reworded(error)
        return _engine.despite(refusal, self._match_each_image, "faster_coco_eval", InputError)

    def _match_each_image(self) -> list[Any]:
        for name in ("gt_dataset", "dt_dataset"):
            vars(self).setdefault(name, Groups())
        self._prepare()
        _matching.check_scores(self)
        self.ious = self._all_ious()
        return _matching.by_image(self)

    def _accumulated(self) -> _tables.Matches:
        """The engine's own matches serve until someone takes the entries, or changes `_paramsEval`."""
        if "_evalImgs_cpp" not in vars(self):
            if self._matches is None or self._inputs is None:
                raise AssertionError("evaluate() must be called before accumulate()")
            now, then = self._paramsEval, self._inputs[2]
            if _layout(now) == _layout(then) and list(now.maxDets) == then.maxDets:
                return self._matches
        return self._evalImgs_cpp

    def _all_ious(self) -> dict[tuple[Any, Any], Any]:
        """As in faster_coco_eval, only an image and category with records on both sides is computed."""
        params = self.params
        measure = self.computeIoU if params.iouType in _figures.REGIONS else self.computeOks
        truths, results = (
            groups.cells.keys() if params.useCats else {(image, -1) for image, _ in groups.cells}
            for groups in (self.gt_dataset, self.dt_dataset)
        )
        labels = params.catIds if params.useCats else [-1]
        cells = ((image, label) for image in params.imgIds for label in labels)
        return {cell: measure(*cell) if cell in truths and cell in results else [] for cell in cells}

    def _prepared(self) -> COCOeval_faster:
        """A copy that has the objects and parameters of the last evaluation, with their records grouped."""
        if self._inputs is None:
            raise AttributeError(f"this {type(self).__name__} has not evaluated anything; call evaluate()")
        then = object.__new__(type(self))
        vars(then).update(vars(self))
        then.cocoGt, then.cocoDt, then.params = self._inputs
        then.gt_dataset, then.dt_dataset = Groups(), Groups()
        then._prepare()
        for name in ("gt_dataset", "dt_dataset"):
            vars(self).setdefault(name, vars(then)[name])
        return then


_has_original_steps = unchanged(COCOevalBase, "_prepare", "computeIoU", "computeOks")


class COCOeval(COCOeval_faster):
    """It prints, as pycocotools' class does, until `print_function` is assigned."""

    _genuine = "faster_coco_eval.core.faster_eval_api", "COCOeval"
    _printing: Callable[..., object] = print

    @property
    def print_function(self) -> Callable[..., object]:
        return self._printing

    @print_function.setter
    def print_function(self, value: Callable[..., object]) -> None:
        self._printing = value
