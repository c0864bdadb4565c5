"""The part of faster_coco_eval that Ultralytics and torchmetrics use, on top of the pycocotools layer."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._base.errors import InputError
from ...pycocotools import _summary, coco, cocoeval
from ...pycocotools._summary import Line

_log = logging.getLogger("faster_coco_eval")
_FREQUENCIES = ("r", "c", "f")
# This is not a dict, because "AR_50" names both a cap of 50 and an IoU of 0.5.
_Named = list[tuple[str, float]]


class COCO(coco.COCO):
    """Logs where pycocotools prints."""

    _genuine = "faster_coco_eval", "COCO"

    def __init__(
        self, annotation_file: Any = None, *, print_function: Callable[[str], object] = _log.debug
    ) -> None:
        self.print_function = print_function
        super().__init__(annotation_file)

    def _say(self, line: str) -> None:
        self.print_function(line)

    def _blank(self) -> COCO:
        return COCO()


class COCOeval_faster(cocoeval.COCOeval):
    """Its summary follows maxDets and areaRngLbl, and is also kept by name in `stats_as_dict`.

    lvis_style: apply LVIS' lists of absent and unfinished categories, and add APr, APc and APf. The caps stay
        those of maxDets.
    """

    _genuine = "faster_coco_eval", "COCOeval_faster"

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "segm",
        *,
        print_function: Callable[[str], object] = _log.info,
        kpt_oks_sigmas: Any = None,
        lvis_style: bool = False,
    ) -> None:
        super().__init__(cocoGt, cocoDt, iouType)
        self.print_function = print_function
        self.lvis_style = lvis_style and iouType != "keypoints"
        if kpt_oks_sigmas is not None:
            self.params.kpt_oks_sigmas = np.array(kpt_oks_sigmas)

    def evaluate(self) -> None:
        self._federation = None
        if self.lvis_style:
            self._federation = {
                image["id"]: (image.get("neg_category_ids", []), image.get("not_exhaustive_category_ids", []))
                for image in self.cocoGt.loadImgs(self.params.imgIds)
            }
        super().evaluate()

    def summarize(self) -> None:
        caps = list(self.params.maxDets)
        if self.params.iouType == "keypoints":
            names = [f"{kind}_{of}" for kind in ("AP", "AR") for of in ("all", 50, 75, "medium", "large")]
            values = map(self._report, _summary.keypoint_lines(caps[-1]))
            main, more = list(zip(names, values, strict=True)), _Named()
        else:
            main, more = self._summarize_regions(caps)
        self.stats_as_dict = dict(main + more)
        self.all_stats = np.array([value for _, value in main + more])
        self.stats = self.all_stats[: len(main)]

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    def _summarize_regions(self, caps: list[int]) -> tuple[_Named, _Named]:
        """The numbers of `stats`, and the rest, worked out in the order in which they are printed."""

        def by_iou(kind: str, table: str) -> _Named:
            return [(f"{kind}_{iou}", self._report(Line(table, caps[-1], iou / 100))) for iou in (50, 75)]

        def by_size(kind: str, table: str) -> _Named:
            sizes = self.params.areaRngLbl[1:]
            return [(f"{kind}_{size}", self._report(Line(table, caps[-1], area=size))) for size in sizes]

        overall = Line("precision", caps[-1])
        main = [("AP_all", self._report(overall)), *by_iou("AP", "precision"), *by_size("AP", "precision")]
        frequencies = [(f"AP{key}", self._report(overall, key)) for key in _FREQUENCIES if self.lvis_style]
        names = [f"AR_{cap}" for cap in caps]
        if self.lvis_style or caps == [1, 10, 100]:
            names[:3] = ["AR_all", "AR_second", "AR_third"]
        recalls = [self._report(Line("recall", cap)) for cap in caps]
        main += zip(names, recalls + [0.0] * (len(names) - len(caps)), strict=True)
        main += by_size("AR", "recall")
        return main, by_iou("AR", "recall") + frequencies

    def _report(self, line: Line, frequency: str | None = None) -> float:
        cells = line.cells(self.eval, self.params)
        if frequency is not None:
            categories = self.cocoGt.loadCats(self.params.catIds)
            if odd := [
                category["id"] for category in categories if category.get("frequency") not in _FREQUENCIES
            ]:
                message = f'category {odd[0]!r:.80} has no "frequency" of r, c or f, which LVIS needs'
                raise InputError(message, "record")
            cells = cells[:, :, [category["frequency"] == frequency for category in categories]]
        value = _summary.mean(cells)
        self._say(line.text(self.params, value, f"catIds={frequency or 'all':>3}" if self.lvis_style else ""))
        return value

    def _say(self, line: str) -> None:
        self.print_function(line)
