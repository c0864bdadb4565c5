"""xtcocotools' COCOeval and Params."""

from __future__ import annotations

import contextlib
import copy
import io
from typing import Any

import numpy as np

from ... import _core
from ..._base.errors import InputError
from ..._protocol import GEOMETRIES
from ..pycocotools import _datasets, _dialect, _engine, _images, _summary, cocoeval
from ..pycocotools._files import HeldFile
from ..pycocotools._sources import Record
from . import _inputs
from . import mask as maskUtils
from ._parts import BODY, part_of

__all__ = ["COCOeval", "Params", "maskUtils"]

_ORIGINAL_IOU = maskUtils.iou


def _checked(iou_type: str) -> str:
    if iou_type not in ("segm", "bbox") and not (isinstance(iou_type, str) and part_of(iou_type)):
        raise InputError(
            f"iouType not supported: {iou_type!r}; choose from segm, bbox, keypoints, or keypoints_ and "
            "one of crowd, wholebody, foot, face, lefthand and righthand"
        )
    return iou_type


class Params(cocoeval.Params):
    """What COCOeval scores, and on which grids. The sigmas belong to COCOeval itself."""

    def __init__(self, iouType: str = "segm") -> None:
        super().__init__("keypoints" if part_of(_checked(iouType)) else iouType)
        self.iouType = iouType

    def setKpParams(self) -> None:
        self._reset([20])


class COCOeval(cocoeval.COCOeval):
    """Scores `cocoDt` against `cocoGt`: call `evaluate`, `accumulate` and `summarize`.

    Without `use_area`, an annotation's area is 0.53 of its box's. In `evalImgs`, -1 stands for no match.
    """

    _genuine = "xtcocotools.cocoeval", "COCOeval"
    _checked = staticmethod(_checked)

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "keypoints",
        sigmas: Any = None,
        use_area: bool = True,
    ) -> None:
        params = Params(iouType)
        super().__init__(cocoGt, cocoDt)
        params.imgIds, params.catIds = self.params.imgIds, self.params.catIds
        self.params = params
        self.sigmas = np.array(GEOMETRIES["keypoints"].sigmas) if sigmas is None else sigmas
        self.use_area = use_area
        self.score_key = "score"
        if cocoGt is not None:
            self.anno_file = getattr(cocoGt, "anno_file", [None])

    def evaluate(self) -> None:
        """Match results to annotations in every image."""
        try:
            super().evaluate()
        except InputError as error:
            if error.code != "sigmas":
                raise
            raise InputError(
                f"some records do not have {len(self.sigmas)} points for {self.params.iouType}, which is the "
                "number of sigmas; give COCOeval a sigma for each point, and each point an x, a y and a flag",
                "sigmas",
            ) from None

    def summarize(self) -> None:
        """Print twelve numbers, ten for keypoints or nine for CrowdPose, and keep them in `stats`."""
        lines = _summary.lines(self._as_pycocotools())
        if self.params.iouType != "keypoints_crowd":
            self.stats = np.array(list(map(self._report, lines)))
            return
        stats = [self._report(line) for line in lines if line.area == "all"]
        scores = self.get_type_result(first=0.2, second=0.8)
        for name, score in zip(("easy", "medium", "hard"), scores, strict=False):
            self._say(
                _summary.Line("precision", 20, area=name).text(self.params, score).replace("area=", "type=")
            )
        self.stats = np.array([*stats, *scores[:3]])

    def get_type_result(self, first: float = 0.01, second: float = 0.85) -> list[Any]:
        """The AP of the easy, medium and hard images. `params` and `eval` are then those of the hard ones."""
        groups = self.split(self.anno_file[0], first, second)
        with contextlib.redirect_stdout(io.StringIO()):
            return _dialect.crowd_scores(self, groups)

    def split(self, gt_file: Any, first: float = 0.01, second: float = 0.85) -> tuple[list[Any], ...]:
        """The ids of the images whose crowdIndex is below `first`, below `second`, and neither."""
        is_held = gt_file is None or isinstance(gt_file, dict)
        images = self.cocoGt.dataset["images"] if is_held else HeldFile(gt_file).parsed("images")
        return _dialect.by_crowd_index(images, first, second)

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """[result, annotation], with the results by falling score; an empty list if either side is empty."""
        if part_of(self.params.iouType):
            raise InputError(f"iouType is {self.params.iouType!r}; call computeOks")
        truths, results = self._cell(imgId, catId)
        key = "bbox" if _checked(self.params.iouType) == "bbox" else "segmentation"
        shapes = [result[key] for result in self._best(results, self.params.maxDets[-1])]
        crowds = [int(truth.get("iscrowd", 0)) for truth in truths]
        return maskUtils.iou(shapes, [truth[key] for truth in truths], crowds)

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, for keypoints."""
        truths, results = self._gts[imgId, catId], self._dts[imgId, catId]
        if not truths or not results:
            return []
        part = part_of(self.params.iouType) or BODY
        truths = [{**self._measured(truth), "keypoints": part.points(truth)} for truth in truths]
        results = [
            {**result, "keypoints": part.points(result)}
            for result in self._best(results, self.params.maxDets[-1])
        ]
        sigmas = self.sigmas
        if len(sigmas) == 1 and results:
            sigmas = np.repeat(sigmas, len(results[0]["keypoints"]) // 3)
        return _images.oks(truths, results, sigmas, _dialect.Dialect())

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Record | None:
        """One entry of `evalImgs`, from `ious`. None if the image has nothing of this category."""
        truths, results = self._cell(imgId, catId)
        if not truths and not results:
            return None
        # pycocotools' matcher writes 0 for no match, so its records are numbered from 1.
        true_ids, result_ids = ([record["id"] for record in side] for side in (truths, results))
        raised = [
            {**self._measured(truth), "id": _raised(place, truth)} for place, truth in enumerate(truths)
        ]
        ranked = [
            {**result, "id": _raised(place, result), "score": result[self.score_key]}
            for place, result in enumerate(results)
        ]
        head = imgId, catId, aRng, maxDet
        entry = dict(_images.match(head, raised, ranked, self.ious[imgId, catId], self.params.iouThrs))
        for truth, marked in zip(truths, raised, strict=True):
            truth["_ignore"] = marked["_ignore"]
        for side, other, ids in (("gt", "dt", true_ids), ("dt", "gt", result_ids)):
            entry[f"{side}Ids"] = [ids[abs(number) - 1] for number in entry[f"{side}Ids"]]
            places = np.abs(entry[f"{other}Matches"]).astype(np.intp)
            entry[f"{other}Matches"] = np.array([-1, *ids], np.int64)[places]
        # A match with an annotation whose id is negative counts as none.
        areas = [result["area"] for result in self._best(results, maxDet)]
        outside = np.array([area < aRng[0] or area > aRng[1] for area in areas], bool)
        entry["dtIgnore"] = entry["dtIgnore"] | ((entry["dtMatches"] < 0) & outside)
        return entry

    def _prepare(self) -> None:
        """Group the selected records into `_gts` and `_dts`, less the results that show no point."""
        params, part = self.params, part_of(self.params.iouType)
        truths, results = self._selected_truths(), _images.selected(self.cocoDt, params)
        for truth in truths:
            truth["ignore"] = _inputs.is_unlabelled(truth, params.iouType) or truth.get("iscrowd", False)
        if part is not None:
            if lacking := [result for result in results if self.score_key not in result]:
                for result in lacking:
                    result[self.score_key] = result["score"]
                _inputs.warn_of_score(self.score_key)
            results = list(filter(part.is_labelled, results))
        cocoeval._regroup(self, truths, results)

    def _selected_truths(self) -> list[Record]:
        """The part's score is taken up only if there are any."""
        truths = _images.selected(self.cocoGt, self.params)
        if truths and (part := part_of(self.params.iouType)):
            self.score_key = part.score_key
        return truths

    def _measured(self, truth: Record) -> Record:
        return {**truth, "area": _inputs.true_area(truth, self.use_area)}

    def _best(self, results: list[Record], cap: int) -> list[Record]:
        keyed = [{"score": result[self.score_key], "result": result} for result in results]
        return [each["result"] for each in _images.best(keyed, cap)]

    def _as_pycocotools(self) -> Any:
        params = copy.copy(self.params)
        if part_of(params.iouType):
            params.iouType, params.kpt_oks_sigmas = "keypoints", self.sigmas
        return params

    def _match(self) -> _core.Ledger | None:
        truths = self._selected_truths()
        if maskUtils.iou is not _ORIGINAL_IOU or any(float(truth["id"]) < 0 for truth in truths):
            return None
        inputs = _inputs.Inputs(self, truths)
        params = self._as_pycocotools()
        matched = _engine.match(self.cocoGt, self.cocoDt, params, None, _dialect.Dialect(), inputs=inputs)
        if matched is not None and inputs.lacks_score:
            _inputs.warn_of_score(self.score_key)
        return None if matched is None else matched.ledger

    def _tables(self, params: Any) -> dict[str, Any]:
        if self._ledger is not None and self._ledger_serves(params):
            return super()._tables(params)
        entries = [entry and {**entry, "dtMatches": entry["dtMatches"] >= 0} for entry in self.evalImgs]
        return _images.tables(entries, self._paramsEval, params)

    def _report(self, line: _summary.Line) -> float:
        value = _summary.mean(line.cells(self.eval, self.params))
        self._say(f"{line.text(self.params, value).rpartition(' ')[0]} {value: .3f}")
        return value


COCOeval._has_original_steps = _datasets.unchanged(
    COCOeval, "_prepare", "computeIoU", "computeOks", "evaluateImg"
)


def _raised(place: int, record: Record) -> int:
    """A record's position from 1, with the sign of its id."""
    return place + 1 if float(record["id"]) >= 0 else -place - 1
