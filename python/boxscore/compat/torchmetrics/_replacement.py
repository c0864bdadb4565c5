"""The class that `install` puts in the place of torchmetrics' own.

Its user did not choose it, so it is a subclass with the same state, and only takes shortcuts. Each hands over
to the genuine method if the input is unusual, or if the script has changed a step that it would skip.
"""

from __future__ import annotations

import contextlib
import copyreg
import math
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from torchmetrics.detection import helpers, mean_ap
from torchmetrics.utilities import imports

from ..._io.shape_columns import mask_column
from .._genuine import root
from . import _scores, _states
from ._batches import as_tensors, side_columns

_Genuine: Any = mean_ap.MeanAveragePrecision
# Where unpatched steps come from. The layers' classes also hold a logger's method and attribute getters.
_HOMES = ("torchmetrics", "boxscore", "logging", "operator")
# The shortcuts leave such input to the genuine method. torch raises the first where it cannot join or compare
# tensors that torchmetrics only lists, such as uint16 labels.
_DECLINED = (RuntimeError, TypeError, ValueError)


class MeanAveragePrecision(_Genuine):  # type: ignore[misc]
    """torchmetrics' `MeanAveragePrecision`, computed by boxscore."""

    def update(self, preds: list[dict[str, Any]], target: list[dict[str, Any]]) -> None:
        """Add a batch, with a dict of tensors for each image."""
        if (added := _added_states(self, preds, target)) is None:
            super().update(preds, target)
            return
        for state, images in added.items():
            getattr(self, state).extend(images)

    def compute(self) -> dict[str, Any]:
        """The scores of all the images so far."""
        return _result(self) or super().compute()

    def _forward_full_state_update(self, *args: Any, **kwargs: Any) -> Any:
        """The earlier images are set aside, or each step would copy them all. Others' code may need them."""
        is_plain = type(self) is MeanAveragePrecision and all(
            _unpatched(step) and _unpatched(getattr(step, "__wrapped__", step))
            for step in (self.update, self.compute)
        )
        aside = _states.NAMES if is_plain else ()
        earlier = {state: getattr(self, state) for state in aside}
        self.__dict__.update({state: [] for state in aside})
        try:
            return super()._forward_full_state_update(*args, **kwargs)
        finally:
            self.__dict__.update(
                {state: [*images, *getattr(self, state)] for state, images in earlier.items()}
            )

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """Code that imported the genuine class before `install` makes instances of this one too."""
        return (cls is MeanAveragePrecision and _Genuine in other.__mro__) or NotImplemented


def export(undo: contextlib.ExitStack) -> None:
    """Puts the class wherever torchmetrics exports its own."""
    for module in map(sys.modules.get, (mean_ap.__name__, "torchmetrics.detection")):
        if getattr(module, "MeanAveragePrecision", None) is _Genuine:
            vars(module)["MeanAveragePrecision"] = MeanAveragePrecision
            undo.callback(setattr, module, "MeanAveragePrecision", _Genuine)
    # Pickle refuses a class whose name leads to another.
    copyreg.pickle(_Genuine, _reduce)
    undo.callback(copyreg.dispatch_table.pop, _Genuine, None)
    _forget_backends()
    undo.callback(_forget_backends)


def _forget_backends() -> None:
    """torchmetrics remembers which packages it found, and `install` and `uninstall` change that."""
    for name, requirement in vars(imports).items():
        if "COCO" in name:
            getattr(requirement, "__dict__", {}).pop("available", None)


def _added_states(metric: Any, preds: Any, target: Any) -> dict[str, list[Any]] | None:
    """What the genuine `update` would append, with all boxes converted at once."""
    steps = [
        _Genuine.update,
        mean_ap._input_validator,
        mean_ap._get_safe_item_values,
        helpers._fix_empty_tensors,
    ]
    if "segm" in metric.iou_type:
        steps.append(metric._coco_backend.mask_utils.encode)
    if not all(map(_unpatched, steps)):
        return None
    mean_ap._input_validator(preds, target, iou_type=metric.iou_type)
    added = {f"detection_{key}": [item[key] for item in preds] for key in ("labels", "scores")}
    added["groundtruth_labels"] = [item["labels"] for item in target]
    for state, key in (("groundtruth_crowds", "iscrowd"), ("groundtruth_area", "area")):
        added[state] = [item[key] if key in item else torch.zeros_like(item["labels"]) for item in target]
    try:
        for side, items in (("detection", preds), ("groundtruth", target)):
            if "bbox" in metric.iou_type:
                added[f"{side}_box"] = _boxes(items, metric.box_format)
            if "segm" in metric.iou_type:
                added[f"{side}_mask"] = [_masks(item["masks"]) for item in items]
    except _DECLINED:
        return None
    cap = metric.max_detection_thresholds[-1]
    for labels in added["detection_labels"] if metric.warn_on_many_detections else ():
        if labels.shape[0] > cap:
            helpers._warning_on_too_many_detections(cap)
    return added


def _boxes(items: Sequence[Mapping[str, Any]], box_format: str) -> list[Any]:
    from torchvision.ops import box_convert

    boxes = [item["boxes"] for item in items]
    sizes = [each.numel() for each in boxes]
    filled = list(compress(boxes, sizes))
    if len({(each.shape[1:], each.dtype, each.device) for each in filled}) != 1 or filled[0].ndim != 2:
        converted = (box_convert(each, box_format, "xywh") for each in filled)
    else:
        # Views would not do, since each would take all the batch's boxes into a pickle.
        joined = box_convert(torch.cat(filled), box_format, "xywh")
        converted = iter(torch.split_with_sizes_copy(joined, [each.shape[0] for each in filled]))
    return [
        next(converted) if size else helpers._fix_empty_tensors(each)
        for each, size in zip(boxes, sizes, strict=True)
    ]


def _masks(masks: Any) -> tuple[Any, ...]:
    if len(masks) and (masks.ndim != 3 or masks.dtype not in (torch.bool, torch.uint8)):
        raise ValueError("torchmetrics decides what these masks mean")
    return tuple(mask_column(masks, "masks", None))


def _result(metric: Any) -> dict[str, Any] | None:
    """None if only the genuine `compute` can tell the result, or the error."""
    if not _computes_as_released(metric._coco_backend):
        return None
    try:
        settings = _scores.MetricSettings.of(metric, metric._coco_backend.backend)
        states = {state: getattr(metric, state) for state in _states.NAMES}
        if not (_usual_settings(settings) and _states.usual(states)):
            return None
        images = np.arange(len(metric.detection_labels))
        found, truth = (
            side_columns(side, images, settings.iou_type)
            for side in _states.columns(states, settings.iou_type)
        )
        result: dict[str, Any] = as_tensors(_scores.compute(truth, found, len(images), settings))
    except _DECLINED:
        return None
    return result


def _usual_settings(settings: _scores.MetricSettings) -> bool:
    """A script can assign any of them after the constructor has checked it."""
    caps, recalls = settings.max_detection_thresholds, list(settings.rec_thresholds)
    return (
        tuple(settings.iou_type) in (("bbox",), ("segm",), ("bbox", "segm"), ("segm", "bbox"))
        and list(map(type, caps)) == [int] * 3
        and 1 <= caps[0] <= caps[1] <= caps[2]
        and recalls == sorted(recalls)
        and all(map(math.isfinite, recalls))
        # At 0, masks of different sizes would match here, and do not in pycocotools.
        and (min(settings.iou_thresholds) > 0 or "segm" not in settings.iou_type)
    )


def _computes_as_released(backend: Any) -> bool:
    """Whether the genuine `compute` would run only torchmetrics' own code, and the layer that it names."""
    steps = (_Genuine.compute, mean_ap._calculate_map_with_coco, helpers._get_classes, type(backend))
    if not all(map(_unpatched, steps)) or list(vars(backend)) != ["backend"]:
        return False
    evaluator, masks = backend.cocoeval, backend.mask_utils
    return (
        evaluator.__module__.startswith(f"boxscore.compat.{backend.backend}.")
        and all(map(_unpatched, (evaluator, backend.coco, masks.area, masks.iou)))
        and _unpatched(type(evaluator(iouType="bbox").params))
    )


def _unpatched(step: Any) -> bool:
    """Whether a function, or every method of a class, is still the one that its package defines."""
    members = [step]
    if isinstance(step, type):
        members = [member for kind in step.__mro__[:-1] for member in vars(kind).values()]
    for member in members:
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        if callable(function) and not isinstance(function, type):
            # A wrapper takes the `__module__` of what it wraps, but keeps its own globals.
            home = getattr(function, "__globals__", {}).get("__name__") or getattr(function, "__module__", "")
            if root(home or "") not in _HOMES:
                return False
    return True


class _Exported:
    """Unpickles as the class that has torchmetrics' name there."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{mean_ap.__name__}:MeanAveragePrecision",)


class _Allocator:
    """Makes a blank metric: of the same class in a copy, and of the exported one in a pickle."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __call__(self) -> Any:
        return object.__new__(self._kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (object.__new__, _Exported())


def _reduce(metric: Any) -> tuple[Any, ...]:
    return _Allocator(type(metric)), (), metric.__getstate__()


copyreg.pickle(MeanAveragePrecision, _reduce)
