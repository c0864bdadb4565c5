"""The Metric: its arguments, its state, and how ranks share that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities import rank_zero_warn
from torchmetrics.utilities.distributed import gather_all_tensors

from ..._base.arguments import choice, finite, whole
from ..._base.boxes import BOX_FORMATS
from ..._base.errors import BoxscoreWarning, InputError
from ..._protocol import thresholds
from . import _files, _scores, _states
from ._batches import TensorBatch, as_tensors, joined, listed_masks, side_columns
from ._sides import SideColumns

_SHARED = ("counts", "labels", "box", "mask_sizes", "mask_text")
_SIDES = {"detection": (*_SHARED, "scores"), "groundtruth": (*_SHARED, "crowds", "area")}
_STATES = {f"_{side}_{column}": column for side, columns in _SIDES.items() for column in columns}
_IOU_TYPES = ("bbox", "segm")


def _per_image(side: str, column: str) -> property:
    """One of torchmetrics' states, to be read: a tensor for each image."""

    def read(metric: Any) -> tuple[Any, ...]:
        batches = zip(getattr(metric, f"_{side}_{column}"), getattr(metric, f"_{side}_counts"), strict=False)
        return tuple(
            image for rows, counts in batches if len(counts) for image in rows.split(counts.tolist())
        )

    return property(read)


def _masks_per_image(side: str) -> property:
    def read(metric: Any) -> tuple[Any, ...]:
        sizes, text, counts = (
            metric._joined(f"_{side}_{name}") for name in ("mask_sizes", "mask_text", "counts")
        )
        masks = iter(listed_masks(sizes, text))
        return tuple(tuple(islice(masks, count)) for count in counts) if "segm" in metric.iou_type else ()

    return property(read)


class MeanAveragePrecision(Metric):  # type: ignore[misc]
    """COCO's mAP and mAR of boxes, masks or both. See torchmetrics for the arguments and the keys.

    `backend` loads nothing. It only says whose `map` to give under a largest cap other than 100.

    The state stays on the CPU. Each of its lists has a tensor per batch or, while synced, per rank.
    """

    is_differentiable = False
    higher_is_better = True
    # With False, a refused batch in `forward` would lose all earlier ones.
    full_state_update = True
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0
    warn_on_many_detections = True

    detection_box = _per_image("detection", "box")
    detection_mask = _masks_per_image("detection")
    detection_scores = _per_image("detection", "scores")
    detection_labels = _per_image("detection", "labels")
    groundtruth_box = _per_image("groundtruth", "box")
    groundtruth_mask = _masks_per_image("groundtruth")
    groundtruth_labels = _per_image("groundtruth", "labels")
    groundtruth_crowds = _per_image("groundtruth", "crowds")
    groundtruth_area = _per_image("groundtruth", "area")

    def __init__(
        self,
        box_format: str = "xyxy",
        iou_type: str | Sequence[str] = "bbox",
        iou_thresholds: list[float] | None = None,
        rec_thresholds: list[float] | None = None,
        max_detection_thresholds: list[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: str = "macro",
        backend: str = "pycocotools",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.box_format = choice(box_format, "box_format", BOX_FORMATS)
        self.iou_type = _iou_types(iou_type)
        self.iou_thresholds = (
            _grid(iou_thresholds, "iou_thresholds") or torch.linspace(0.5, 0.95, 10).tolist()
        )
        thresholds(self.iou_thresholds, "iou_thresholds")
        self.rec_thresholds = _grid(rec_thresholds, "rec_thresholds") or torch.linspace(0, 1, 101).tolist()
        self.max_detection_thresholds = _caps(max_detection_thresholds)
        for name, value in (("class_metrics", class_metrics), ("extended_summary", extended_summary)):
            if not isinstance(value, bool):
                raise InputError(f"{name} is {value!r}; give True or False")
        self.class_metrics = class_metrics
        self.extended_summary = extended_summary
        self.average = choice(average, "average", ("macro", "micro"))
        self.backend = choice(backend, "backend", ("pycocotools", "faster_coco_eval"))
        for state in _STATES:
            self.add_state(state, default=[], dist_reduce_fx=None)
        # A MetricCollection updates only one of the metrics whose states are equal after its first batch.
        reading = [BOX_FORMATS.index(box_format), *(int(kind in self.iou_type) for kind in _IOU_TYPES)]
        self.add_state("_reading", default=torch.tensor(reading, device="cpu"))
        self._input_device = self.device

    def update(self, preds: Sequence[Mapping[str, Any]], target: Sequence[Mapping[str, Any]]) -> None:
        """Add a batch, with a dict of tensors for each image. If it is refused, the state is unchanged."""
        found, truth = TensorBatch(preds, "preds"), TensorBatch(target, "target")
        if len(preds) != len(target):
            raise InputError(
                f"Expected argument `preds` and `target` to have the same length, not {len(preds)} and "
                f"{len(target)}; give a dict for every image, empty ones too"
            )
        sides = [batch.columns(self.iou_type, self.box_format) for batch in (found, truth)]
        cap = self.max_detection_thresholds[-1]
        if self.warn_on_many_detections and max(found.counts, default=0) > cap:
            message = (
                f"Encountered more than {cap} detections in a single image, of which only the best {cap} of "
                "each class count; raise max_detection_thresholds, or set warn_on_many_detections to False"
            )
            rank_zero_warn(BoxscoreWarning("many-detections", message))
        self._append(sides)
        if found.labels and found.labels[0].device != self._input_device:
            self._input_device = found.labels[0].device

    def compute(self) -> dict[str, Any]:
        settings = _scores.MetricSettings.of(self, self.backend)
        result: dict[str, Any] = as_tensors(_scores.compute(*self._sides(), settings))
        return result

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw one result or several; by default, that of `compute`."""
        return self._plot(val, ax)

    def tm_to_coco(self, name: str = "tm_map_input") -> None:
        """Write the state as the COCO files `{name}_preds.json` and `{name}_target.json`."""
        _files.write(*self._sides(), name)

    @staticmethod
    def coco_to_tm(
        coco_preds: str,
        coco_target: str,
        iou_type: str | Sequence[str] = ("bbox",),
        backend: str = "pycocotools",
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Two COCO files as arguments for `update`: the images that have truth, with boxes as xywh."""
        preds, target = _files.read(coco_preds, coco_target, _iou_types(iou_type))
        return list(map(as_tensors, preds)), list(map(as_tensors, target))

    def _append(self, sides: Sequence[Mapping[str, Any]]) -> None:
        for side, columns in zip(_SIDES, sides, strict=True):
            for column, values in columns.items():
                getattr(self, f"_{side}_{column}").append(torch.from_numpy(values))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """A state that torchmetrics' own class saved becomes one batch."""
        if all(prefix + name in state_dict for name in _states.NAMES):
            saved = {name: state_dict.pop(prefix + name) for name in _states.NAMES}
            sides = _states.columns(saved, self.iou_type)
            self.__dict__.update({state: [] for state in _STATES})
            self._append(sides)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _sides(self) -> tuple[SideColumns, SideColumns, int]:
        sizes = [len(counts) for counts in self._detection_counts]
        images = np.arange(sum(sizes))
        if self._is_synced:
            # torchmetrics takes an image from each rank in turn, and that order decides ties.
            turns = np.concatenate([np.arange(size) for size in sizes])
            images = np.argsort(np.argsort(turns, kind="stable"))
        return self._side("groundtruth", images), self._side("detection", images), len(images)

    def _side(self, side: str, images: Any) -> SideColumns:
        columns = {column: self._joined(f"_{side}_{column}") for column in _SIDES[side]}
        return side_columns(columns, images, self.iou_type)

    def _joined(self, state: str) -> Any:
        return joined((part.numpy(force=True) for part in getattr(self, state)), _STATES[state])

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        """One exchange per column, so ranks may hold different numbers of batches, or none."""
        # NCCL takes only GPU tensors, and torchmetrics' own state is on the inputs' device.
        device = self._input_device if self.device.type == "cpu" else self.device
        for state in _STATES:
            local = torch.from_numpy(self._joined(state)).to(device)
            ranks = dist_sync_fn(local, group=process_group or self.process_group)
            setattr(self, state, [part.cpu() for part in ranks])

    def _copy_state_dict(self) -> dict[str, Any]:
        """No tensor is ever changed, so `forward` need not copy all earlier batches at each step."""
        return {state: list(getattr(self, state)) for state in _STATES}

    def _apply(self, fn: Callable[..., Any], exclude_state: Sequence[str] = ()) -> Any:
        return super()._apply(fn, exclude_state=(*_STATES, "_reading"))


def _iou_types(value: str | Sequence[str]) -> tuple[str, ...]:
    kinds = value if isinstance(value, list | tuple) and value else (value,)
    return tuple(choice(kind, "iou_type", _IOU_TYPES) for kind in kinds)


def _grid(values: list[float] | None, what: str) -> list[float] | None:
    if values is not None and (not isinstance(values, list) or finite(values, what).ndim != 1):
        raise InputError(f"{what} is {values!r}; give a list of numbers, or None")
    return values


def _caps(caps: list[int] | None) -> list[int]:
    if caps is not None and (not isinstance(caps, list) or len(caps) != 3):
        raise InputError(f"max_detection_thresholds is {caps!r}; give a list of length 3, or None")
    return sorted(
        whole(cap, "an entry of max_detection_thresholds", 1, 2**31 - 1) for cap in caps or (1, 10, 100)
    )
