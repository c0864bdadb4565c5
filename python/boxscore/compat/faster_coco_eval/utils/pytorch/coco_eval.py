"""Evaluation batch by batch, on one rank or on many."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from ....pycocotools._datasets import unchanged
from ....pycocotools._files import collector_paused
from ....pycocotools._sources import Record
from ....pycocotools.cocoeval import _copied
from ...core import COCO, COCOeval_faster
from ...core import mask as mask_util
from ...core.cocoeval import _sizes

__all__ = ["FasterCocoEvaluator", "all_gather", "convert_to_xywh", "merge"]

# For each image's id, its "scores" and "labels", and its "boxes" (corners), "masks" or "keypoints".
_Predictions = Mapping[Any, Mapping[str, Any]]


class FasterCocoEvaluator:
    """Call `update` for each batch; then `synchronize_between_processes`, `accumulate` and `summarize`."""

    def __init__(
        self,
        coco_gt: Any,
        iou_types: Sequence[str],
        lvis_style: bool = False,
        ranges: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(iou_types, list | tuple):
            raise AssertionError(f'iou_types is {iou_types!r}; give a list, such as ["bbox"]')
        self.coco_gt = copy.deepcopy(coco_gt)
        self.iou_types, self.lvis_style = iou_types, lvis_style
        self.ranges = _sizes() if ranges is None else ranges
        # None asks torch.distributed.
        self.world_size: int | None = None
        self.stats_as_dict: Record = {iou_type: [] for iou_type in iou_types}
        FasterCocoEvaluator.cleanup(self)

    def cleanup(self) -> None:
        """Forget the batches, for a new run."""
        options: Record = {"ranges": self.ranges, "lvis_style": self.lvis_style, "separate_eval": True}
        self.coco_eval = {
            iou_type: COCOeval_faster(self.coco_gt, iouType=iou_type, print_function=print, **options)
            for iou_type in self.iou_types
        }
        self.img_ids: list[Any] = []
        self.eval_imgs: dict[str, list[Any]] = {iou_type: [] for iou_type in self.iou_types}

    def update(self, predictions: _Predictions) -> None:
        images = list(np.unique(list(predictions)))
        self.img_ids.extend(images)
        for iou_type in self.iou_types:
            run = self.coco_eval[iou_type]
            with collector_paused():
                rows = _rows(predictions) if iou_type == "bbox" and _has_original_steps(self) else None
                results = self.prepare(predictions, iou_type) if rows is None else rows
                with contextlib.redirect_stdout(io.StringIO()):
                    run.cocoDt = COCO.loadRes(self.coco_gt, results) if len(results) else COCO()
                    run.params.imgIds = list(images)
                    run.evaluate()
                shape = len(run.params.catIds), len(run.params.areaRng), len(run.params.imgIds)
                self.eval_imgs[iou_type].append(np.fromiter(run._evalImgs_cpp, object).reshape(shape))

    def synchronize_between_processes(self) -> None:
        """Every rank must call this. An image that came twice counts once."""
        for iou_type in self.iou_types:
            run = self.coco_eval[iou_type]
            run.params.imgIds, run._evalImgs_cpp = merge(
                self.img_ids, self.eval_imgs[iou_type], self.world_size
            )
            run._paramsEval = _copied(run.params)

    def accumulate(self) -> None:
        for run in self.coco_eval.values():
            run.accumulate()

    def summarize(self) -> None:
        for iou_type, run in self.coco_eval.items():
            print(f"IoU metric: {iou_type}")
            run.summarize()
            self.stats_as_dict[iou_type] = run.stats_as_dict

    def prepare(self, predictions: _Predictions, iou_type: str) -> list[Record]:
        """The predictions as COCO's results."""
        makers = {
            "bbox": self.prepare_for_coco_detection,
            "segm": self.prepare_for_coco_segmentation,
            "keypoints": self.prepare_for_coco_keypoint,
        }
        if iou_type not in makers:
            raise ValueError(f"Unknown iou type {iou_type}; choose from {', '.join(makers)}")
        return makers[iou_type](predictions)

    def prepare_for_coco_detection(self, predictions: _Predictions) -> list[Record]:
        return _results(predictions, "bbox", lambda found: convert_to_xywh(found["boxes"]).tolist())

    def prepare_for_coco_segmentation(self, predictions: _Predictions) -> list[Record]:
        """Masks are [n, 1, height, width], and a pixel above 0.5 is set."""

        def encoded(found: Mapping[str, Any]) -> list[Record]:
            if not len(found["masks"]):
                return []
            pixels = np.asarray(torch.as_tensor(found["masks"][:, 0] > 0.5).cpu()).transpose(1, 2, 0)
            return [{**rle, "counts": rle["counts"].decode()} for rle in mask_util.encode(pixels)]

        return _results(predictions, "segmentation", encoded)

    def prepare_for_coco_keypoint(self, predictions: _Predictions) -> list[Record]:
        return _results(predictions, "keypoints", lambda found: found["keypoints"].flatten(1).tolist())


_has_original_steps = unchanged(FasterCocoEvaluator, "prepare", "prepare_for_coco_detection")


def convert_to_xywh(boxes: torch.Tensor) -> torch.Tensor:
    """From corners, in the tensor's own type."""
    return torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dim=1)


def all_gather(data: Any, world_size: int | None = None) -> list[Any]:
    """Every rank's `data`, by pickle."""
    if world_size is None:
        world_size = dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1
    gathered = [data] * world_size
    if world_size > 1:
        with collector_paused():
            dist.all_gather_object(gathered, data)
    return gathered


def merge(img_ids: Any, eval_imgs: list[Any], world_size: int | None = None) -> tuple[list[Any], list[Any]]:
    """All ranks' images in ascending order, and the entries of each one's first appearance."""
    images, batches = (list(chain.from_iterable(all_gather(own, world_size))) for own in (img_ids, eval_imgs))
    distinct, firsts = np.unique(images, return_index=True)
    return distinct.tolist(), np.concatenate(batches, axis=2).take(firsts, axis=2).ravel().tolist()


def _results(predictions: _Predictions, key: str, shapes: Callable[[Any], list[Any]]) -> list[Record]:
    results = []
    for image, found in predictions.items():
        if len(found):
            scores, labels = found["scores"].tolist(), found["labels"].tolist()
            results += [
                {"image_id": image, "category_id": int(labels[row]), key: shape, "score": scores[row]}
                for row, shape in enumerate(shapes(found))
            ]
    return results


def _rows(predictions: _Predictions) -> Any:
    """Boxes as the array that `loadRes` takes, which spares their dicts.

    Returns None unless all images have tensors of the same types, and doubles can hold the ids.
    """
    found = {image: one for image, one in predictions.items() if len(one)}
    columns = [[one[key] for one in found.values()] for key in ("boxes", "scores", "labels")]
    if not all(isinstance(image, int | np.integer) for image in found) or not all(map(_are_alike, columns)):
        return None
    counts = list(map(len, columns[0]))
    shapes = [[(count, 4) for count in counts], *[[(count,) for count in counts]] * 2]
    if [[tensor.shape for tensor in column] for column in columns] != shapes:
        return None
    boxes, scores, labels = map(torch.cat, columns)
    rows = np.empty((len(boxes), 7))
    rows[:, 0], rows[:, 1:5] = np.repeat(list(found), counts), _array(convert_to_xywh(boxes))
    rows[:, 5], rows[:, 6] = _array(scores), _array(labels)
    return rows if (abs(rows[:, ::6]) < 2**53).all() else None


def _are_alike(tensors: list[Any]) -> bool:
    plain = all(type(tensor) is torch.Tensor for tensor in tensors)
    return plain and len({(tensor.dtype, tensor.device) for tensor in tensors}) == 1


def _array(tensor: torch.Tensor) -> Any:
    """NumPy has no bfloat16."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
