"""Reads the state of torchmetrics' own class: lists with an entry for each image, and boxes as xywh."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..._base.errors import InputError
from ._batches import TensorBatch, mask_columns

# For each side, the key in a batch that each state is filled from.
_KEYS = {
    "detection": {"box": "boxes", "mask": "masks", "scores": "scores", "labels": "labels"},
    "groundtruth": {"box": "boxes", "mask": "masks", "labels": "labels", "crowds": "iscrowd", "area": "area"},
}
NAMES = tuple(f"{side}_{state}" for side, states in _KEYS.items() for state in states)


def columns(states: Mapping[str, Any], iou_type: Sequence[str]) -> list[dict[str, Any]]:
    """The predictions and the truths, each as one batch."""
    images = len(states["detection_labels"])
    kept = {"box": "bbox" in iou_type, "mask": "segm" in iou_type}
    sides = []
    for (side, keys), what in zip(_KEYS.items(), ("preds", "target"), strict=True):
        if any(len(states[f"{side}_{state}"]) != images * kept.get(state, True) for state in keys):
            raise InputError(f"the state does not hold {images:,} image(s) for iou_type={iou_type!r}")
        lists = {key: states[f"{side}_{state}"] for state, key in keys.items() if kept.get(state, True)}
        items = [dict(zip(lists, image, strict=True)) for image in zip(*lists.values(), strict=True)]
        batch = TensorBatch(items, what)
        found = batch.columns([kind for kind in iou_type if kind != "segm"], "xywh")
        if kept["mask"]:
            if list(map(len, lists["masks"])) != batch.counts:
                raise InputError(f"the state's {side}_mask does not have a mask for each label")
            found.update(mask_columns([mask for image in lists["masks"] for mask in image]))
        sides.append(found)
    return sides


def usual(states: Mapping[str, Any]) -> bool:
    """Whether torchmetrics takes these labels, scores and flags for what `columns` takes them for."""
    labels = [*states["detection_labels"], *states["groundtruth_labels"]]
    scores, crowds = states["detection_scores"], states["groundtruth_crowds"]
    kinds = {type(each) for each in (*labels, *scores, *crowds)}
    if not crowds or not all(issubclass(kind, torch.Tensor) for kind in kinds):
        return False
    classes, flags = torch.cat(labels), torch.cat(list(crowds))
    # One empty tensor of floats makes torchmetrics round every label to that type.
    limit = 1 / torch.finfo(classes.dtype).eps if classes.is_floating_point() else 2**31
    return (
        classes.dtype != torch.bool
        and (not classes.numel() or max(classes.max().item(), -classes.min().item()) < limit)
        and all(each.is_floating_point() or not each.numel() for each in scores)
        and bool(((flags == 0) | (flags == 1)).all())
    )
