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
_MATCH, _BOXES = "BaseValidator.match_predictions", "DetectionValidator._process_batch"


class _Swap(NamedTuple):
    module: str
    # The function's name there, after its class's if it is a method.
    path: str
    # Given the original and the release's protocol, it makes the replacement.
    make: Callable[[Any, Protocol], Callable[..., Any]]
    trial: _trials.Trial
    # Whether even a release that was checked is tried: the last bits are torch's, or forks often edit it.
    is_always_tried: bool = False
    since: tuple[int, ...] = _OLDEST
    # The paths of the functions whose work it does itself. It is swapped only after all of them.
    parts: tuple[str, ...] = ()
    # The other functions of its class or its module that the original calls.
    helpers: tuple[str, ...] = ()


_SWAPS = (
    _Swap(_VALIDATORS.format("detect"), "box_iou", _replacements.box_iou, _trials.boxes, True),
    _Swap(_VALIDATORS.format("segment"), "mask_iou", _replacements.mask_iou, _trials.masks, True),
    _Swap(_VALIDATORS.format("pose"), "kpt_iou", _replacements.kpt_iou, _trials.keypoints, True),
    _Swap(_VALIDATORS.format("obb"), "batch_probiou", _replacements.batch_probiou, _trials.rotated, True),
    _Swap("ultralytics.engine.validator", _MATCH, _replacements.matcher, _trials.hits),
    _Swap(
        _METRICS, "ap_per_class", _replacements.integrator, _trials.curves, helpers=_replacements.AP_HELPERS
    ),
    _Swap(
        _METRICS,
        "ConfusionMatrix.process_batch",
        _replacements.counter,
        _trials.confusion,
        True,
        _FREE_CONFUSION,
        helpers=_replacements.CONFUSION_HELPERS,
    ),
)
_WHOLE_BOXES = _Swap(
    _VALIDATORS.format("detect"),
    _BOXES,
    _replacements.box_matcher,
    _trials.images,
    True,
    parts=("box_iou", _MATCH),
)
_WHOLE_MASKS = _Swap(
    _VALIDATORS.format("segment"),
    "SegmentationValidator._process_batch",
    _replacements.mask_matcher,
    _trials.images,
    True,
    parts=("mask_iou", _MATCH, _BOXES),
)
# The originals call each other, so all trials of a round come before its first swap. A later round's trial
# runs on the parts that are already swapped, and so shows whether the original does more than join them.
_ROUNDS = (_SWAPS, (_WHOLE_BOXES,), (_WHOLE_MASKS,))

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

    swapped: set[str] = set()
    differences = []
    for swaps in _ROUNDS:
        chosen = []
        for swap in (each for each in swaps if each.since <= number and swapped.issuperset(each.parts)):
            outcome = _replacement(swap, protocol, is_checked)
            if isinstance(outcome, str):
                differences.append(f"{swap.path} {outcome}")
            else:
                chosen.append((swap, outcome))
        for swap, replacement in chosen:
            owner, name = _place(swap)
            _originals[owner, name] = getattr(owner, name)
            setattr(owner, name, replacement)
            swapped.add(swap.path)
    if differences:
        warn(
            "release-differs",
            f"Ultralytics {release} keeps {len(differences)} function(s) of its own, so that its numbers "
            f"do not change: {'; '.join(differences)}",
        )


def uninstall() -> None:
    """Undo `install`, if it was called."""
    while _originals:
        (owner, name), original = _originals.popitem()
        setattr(owner, name, original)


def _replacement(swap: _Swap, protocol: Protocol, is_checked: bool) -> Callable[..., Any] | str:
    """Or else why the original stays, as the end of a sentence that begins with its name."""
    try:
        owner, name = _place(swap)
        original = vars(owner)[name]
        replacement = swap.make(original, protocol)
    except (ImportError, AttributeError, KeyError):
        return f"is not in {swap.module}"
    is_tried = swap.is_always_tried or not is_checked
    if is_tried and (difference := _trials.difference(swap.trial, owner, original, replacement)):
        return difference
    # No trial shows all that a user's own function does. A wrapper can borrow a name, but not its globals.
    functions = {**vars(import_module(swap.module)), **vars(owner)}
    for each in name, *swap.helpers:
        home = getattr(functions.get(each, original), "__globals__", {}).get("__name__", "")
        if not home.startswith("ultralytics."):
            return "was replaced by other code" if each == name else f"calls {each}, which was replaced"
    return replacement


def _place(swap: _Swap) -> tuple[Any, str]:
    module, (kind, _, name) = import_module(swap.module), swap.path.rpartition(".")
    return getattr(module, kind) if kind else module, name
