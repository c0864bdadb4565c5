"""Puts the functions into Ultralytics' validators, and takes them out again.

Only functions are swapped, never classes, so results and checkpoints load without boxscore. An IoU is swapped
in its validator's module alone, so losses, trackers, exports and the model's NMS never meet it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from ..._base.errors import InputError, warn
from ..._protocol import Protocol
from ..._protocol.presets import NEWEST_ULTRALYTICS
from . import _replacements, _trials

_OLDEST = (8, 4, 0)
# Before this release, the confusion matrix pairs by another rule and overrules some confidences.
_FREE_CONFUSION = (8, 4, 184)
_METRICS, _VALIDATORS = "ultralytics.utils.metrics", "ultralytics.models.yolo.{}.val"


class _Swap(NamedTuple):
    module: str
    # The function's name there, after its class's if it is a method.
    path: str
    # Given the original and the release's protocol, it makes the replacement.
    make: Callable[[Any, Protocol], Callable[..., Any]]
    trial: _trials.Trial
    # Whether the last bits are torch's, so that even a release that was checked is tried.
    is_always_tried: bool = False
    since: tuple[int, ...] = _OLDEST


_SWAPS = (
    _Swap(_VALIDATORS.format("detect"), "box_iou", _replacements.box_iou, _trials.boxes),
    _Swap(_VALIDATORS.format("segment"), "mask_iou", _replacements.mask_iou, _trials.masks, True),
    _Swap(_VALIDATORS.format("pose"), "kpt_iou", _replacements.kpt_iou, _trials.keypoints, True),
    _Swap(_VALIDATORS.format("obb"), "batch_probiou", _replacements.batch_probiou, _trials.rotated, True),
    _Swap(
        "ultralytics.engine.validator", "BaseValidator.match_predictions", _replacements.matcher, _trials.hits
    ),
    _Swap(_METRICS, "ap_per_class", _replacements.integrator, _trials.curves),
    _Swap(
        _METRICS,
        "ConfusionMatrix.process_batch",
        _replacements.counter,
        _trials.confusion,
        True,
        _FREE_CONFUSION,
    ),
)

_originals: dict[tuple[Any, str], Any] = {}


def install(*, release: str | None = None) -> None:
    """From now on, in this process, Ultralytics' validation and training score with boxscore.

    On a release newer than was checked, each function is first tried against Ultralytics' own on a small
    scene. One whose arguments or results differ is not replaced, and a warning names it.

    release: whose rules to follow, such as "8.4.190"; by default, the installed release's.
    """
    release = release or import_module("ultralytics").__version__
    found = re.match(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})(.*)", str(release))
    if not found or (number := tuple(map(int, found.groups()[:3]))) < _OLDEST:
        raise InputError(
            f"Ultralytics {release} is not among the releases that install() supports, 8.4.0 and later",
            place="release",
        )
    is_checked = number <= NEWEST_ULTRALYTICS and not found[4]
    protocol = Protocol.preset("ultralytics-{}.{}.{}".format(*min(number, NEWEST_ULTRALYTICS)))
    import_module("ultralytics")
    uninstall()

    # Every trial comes before the first swap, since the originals call each other.
    chosen, differences = [], []
    for swap in (each for each in _SWAPS if each.since <= number):
        try:
            owner, name = _place(swap)
            original = getattr(owner, name)
        except (ImportError, AttributeError):
            differences.append(f"{swap.path} is not in {swap.module}")
            continue
        replacement = swap.make(original, protocol)
        is_tried = swap.is_always_tried or not is_checked
        if is_tried and (difference := _trials.difference(swap.trial, owner, original, replacement)):
            differences.append(f"{swap.path} {difference}")
        else:
            chosen.append((owner, name, original, replacement))
    if differences:
        warn(
            "release-differs",
            f"Ultralytics {release} keeps {len(differences)} function(s) of its own, so that its numbers "
            f"do not change: {'; '.join(differences)}",
        )
    for owner, name, original, replacement in chosen:
        _originals[owner, name] = original
        setattr(owner, name, replacement)


def uninstall() -> None:
    """Undo `install`, if it was called."""
    while _originals:
        (owner, name), original = _originals.popitem()
        setattr(owner, name, original)


def _place(swap: _Swap) -> tuple[Any, str]:
    module, (kind, _, name) = import_module(swap.module), swap.path.rpartition(".")
    return getattr(module, kind) if kind else module, name
