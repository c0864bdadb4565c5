"""Puts the functions into Ultralytics' validators, and takes them out again.

Only functions are swapped, never classes, so results and checkpoints load without boxscore.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ..._base.errors import InputError
from ..._protocol import Protocol
from .._yolo import curves
from ._functions import box_iou, count, hits, with_curves

_OLDEST = (8, 4, 0)
# Before this release, the confusion matrix pairs by another rule and overrules some confidences.
_FREE_CONFUSION = (8, 4, 184)

_originals: dict[tuple[Any, str], Any] = {}


def install(*, release: str | None = None) -> None:
    """From now on, in this process, Ultralytics' validation and training score with boxscore.

    release: whose rules to follow, such as "8.4.190"; by default, the installed release's. One newer than
        was checked is refused, since its rules may have changed.
    """
    release = release or import_module("ultralytics").__version__
    try:
        protocol = Protocol.preset(f"ultralytics-{release}")
    except InputError:
        protocol = None
    if protocol is None or (number := tuple(map(int, release.split(".")))) < _OLDEST:
        raise InputError(
            f"Ultralytics {release} is not among the releases that install() supports, 8.4.0 to "
            '8.4.190; to follow the newest of them regardless, give release="8.4.190"',
            place="release",
        )
    uninstall()
    metrics = import_module("ultralytics.utils.metrics")
    validator = import_module("ultralytics.engine.validator").BaseValidator
    swaps: dict[tuple[Any, str], Callable[..., Any]] = {
        (import_module("ultralytics.models.yolo.detect.val"), "box_iou"): box_iou,
        (validator, "match_predictions"): _matcher(validator.match_predictions, protocol),
        (metrics, "ap_per_class"): _integrator(metrics, protocol),
    }
    if number >= _FREE_CONFUSION:
        swaps[metrics.ConfusionMatrix, "process_batch"] = _counter(metrics.ConfusionMatrix.process_batch)
    _originals.update({place: getattr(*place) for place in swaps})
    for place, function in swaps.items():
        setattr(*place, function)


def uninstall() -> None:
    """Undo `install`, if it was called."""
    while _originals:
        place, original = _originals.popitem()
        setattr(*place, original)


def _matcher(original: Callable[..., Any], protocol: Protocol) -> Callable[..., Any]:
    def match_predictions(
        self: Any, pred_classes: Any, true_classes: Any, iou: Any, use_scipy: bool = False
    ) -> Any:
        if use_scipy:
            return original(self, pred_classes, true_classes, iou, use_scipy)
        return hits(pred_classes, true_classes, iou, self.iouv, protocol)

    return match_predictions


def _counter(original: Callable[..., None]) -> Callable[..., None]:
    def process_batch(
        self: Any,
        detections: Mapping[str, Any],
        batch: Mapping[str, Any],
        conf: float = 0.25,
        iou_thres: float = 0.45,
    ) -> None:
        rotated = 5 in (batch["bboxes"].shape[-1], detections["bboxes"].shape[-1])
        if rotated or self.matches is not None:
            original(self, detections, batch, conf, iou_thres)
        else:
            count(self.matrix, detections, batch, conf, iou_thres)

    return process_batch


def _integrator(metrics: ModuleType, protocol: Protocol) -> Callable[..., Any]:
    """Ultralytics still draws the curves, so that its pictures and its loggers stay as they are."""

    def ap_per_class(
        tp: Any,
        conf: Any,
        pred_cls: Any,
        target_cls: Any,
        plot: bool = False,
        on_plot: Any = None,
        save_dir: Path = Path(),
        names: Mapping[int, str] | None = None,
        eps: float = curves.EPSILON,
        prefix: str = "",
    ) -> Any:
        stats = curves.Stats.read(tp, conf, pred_cls, target_cls)
        found = with_curves(stats, stats.curves(protocol.integration, eps))
        if plot:
            ap, classes, precision, recall, f1, grid, envelope = found[5:]
            legend = {row: names[label] for row, label in enumerate(classes) if names and label in names}
            path = save_dir / f"{prefix}PR_curve.png"
            metrics.plot_pr_curve(grid, envelope, ap, path, legend, on_plot=on_plot)
            for stem, title, rows in (
                ("F1", "F1", f1),
                ("P", "Precision", precision),
                ("R", "Recall", recall),
            ):
                path = save_dir / f"{prefix}{stem}_curve.png"
                metrics.plot_mc_curve(grid, rows, path, legend, ylabel=title, on_plot=on_plot)
        return found

    return ap_per_class
