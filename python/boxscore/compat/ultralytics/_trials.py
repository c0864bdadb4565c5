"""Tries a replacement against Ultralytics' own function, on small scenes rich in ties and thresholds.

A trial calls a function in several ways, and yields all that each call gave or changed. Its scenes are the
same every time.
"""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.arguments import array

if TYPE_CHECKING:
    from numpy.typing import NDArray

Function = Callable[..., Any]
# It is given the function, and the module or class that holds the original.
Trial = Callable[[Function, Any], Iterator[Any]]

_THRESHOLDS = np.arange(50, 100, 5) / 100
_NAMES = dict(enumerate("abcde"))
# How many truths and predictions each image has. The last has more than Ultralytics' cap.
_IMAGES = ((0, 0), (0, 3), (3, 0), (1, 1), (2, 9), (9, 2), (6, 24), (12, 40), (8, 320))
# Doubles are curves and their sums. Everything else must be equal to the bit.
_TOLERANCE = 1e-12


def difference(trial: Trial, owner: Any, original: Function, replacement: Function) -> str | None:
    """How the original differs, as the end of a sentence that begins with its name."""
    try:
        if _parameters(original) != _parameters(replacement):
            return f"has other parameters, ({', '.join(_parameters(original))})"
        pairs = zip(trial(original, owner), trial(replacement, owner), strict=True)
        return None if all(_are_same(*pair) for pair in pairs) else "gives other results"
    except Exception as error:
        # A release that is not known may fail in any way.
        return f"could not be tried ({type(error).__name__}: {error})"


def boxes(function: Function, _: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for counts in _IMAGES:
        for scale in (1, 0.37, 1e-3):
            yield function(*(_tensor(_boxes(random, count) * scale) for count in counts))


def masks(function: Function, _: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for counts in _IMAGES:
        yield function(*(_masks(random, count).flatten(1) for count in counts))


def keypoints(function: Function, _: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for points, numbers in (17, 3), (17, 2), (5, 3), (1, 2):
        for truths, predictions in _IMAGES[3:]:
            true, found = (random.normal(50, 4, (count, points, 3)) for count in (truths, predictions))
            true[..., 2], found[..., 2] = random.integers(3, size=(truths, points)), random.random(points)
            true[1:2, :, 2], true[2:3, 0, :2], true[3:4, 0, 0] = 0, 0, -1
            found[0, :, :2], found[1:2, :, :2] = true[0, :, :2], 900
            area = _tensor(np.resize([900, 3000, 9000, 500, 0], truths))
            sigma = np.linspace(0.025, 0.107, points)
            yield function(_tensor(true), _tensor(found[..., :numbers]), sigma=sigma, area=area)


def rotated(function: Function, _: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for counts in _IMAGES:
        yield function(*(_tensor(_rotated(random, count)) for count in counts))


def hits(function: Function, _: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    exact = _THRESHOLDS.astype(np.float32)
    levels = np.r_[exact, np.nextafter(exact, 0), np.nextafter(exact, 1), 0, 0, 0.3, 1]
    for thresholds in _THRESHOLDS, [0.3, 0.75]:
        for counts in _IMAGES:
            for choices in levels, [0, 0.5, 0.75, 0.75, 0.9]:
                validator = _Validator(_tensor(thresholds))
                true, predicted = (_tensor(random.integers(2, size=count)) for count in counts)
                iou = random.choice(choices, counts)
                # Only the last predictions of a long list find anything.
                iou[:, :-40] = 0
                yield function(validator, predicted, true, _tensor(iou)), validator.asked


def images(function: Function, kind: Any) -> Iterator[Any]:
    """Besides the hits, it shows whatever else is read from the validator or from the image."""
    random, asked = np.random.default_rng(0), set[str]()

    def read(self: Any, name: str) -> Any:
        asked.add(name)
        return object.__getattribute__(self, name)

    validator: Any = object.__new__(type(kind.__name__, (kind,), {"__getattribute__": read}))
    for thresholds in _THRESHOLDS, np.array([0.3, 0.75]):
        validator.iouv, validator.niou = _tensor(thresholds), len(thresholds)
        for counts in _IMAGES:
            true, found = (
                _Side(
                    bboxes=_tensor(_boxes(random, count)),
                    masks=_masks(random, count),
                    cls=_tensor(random.integers(2, size=count)),
                )
                for count in counts
            )
            found["masks"] = found["masks"].byte()
            # Only the last predictions of a long list find anything.
            found["cls"][:-40] = 2
            answer = function(validator, found, true)
            yield (
                answer,
                found,
                true,
                found.missed,
                true.missed,
                asked - {"iouv", "niou", "match_predictions"},
            )


def confusion(function: Function, kind: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for task, shapes in ("detect", _boxes), ("obb", _rotated), ("segment", _boxes), ("pose", _boxes):
        for options in {}, {"conf": 0.001}, {"conf": 0.5, "iou_thres": 0.5}:
            matrix = kind(names=_NAMES, task=task)
            for counts in _IMAGES if task in ("detect", "obb") else _IMAGES[-2:-1]:
                true, found = (
                    {"bboxes": _tensor(shapes(random, count)), "cls": _tensor(random.integers(4, size=count))}
                    for count in counts
                )
                found["conf"] = _tensor(random.choice([0.001, 0.1, 0.25, 0.5, 0.5, 0.9], counts[1]))
                yield function(matrix, found, true, **options), vars(matrix)


def curves(function: Function, metrics: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    for count, truths, digits in (
        (0, 0, 1),
        (0, 5, 1),
        (9, 0, 1),
        (1, 1, 1),
        (40, 20, 1),
        (400, 200, 2),
        (90, 50, 7),
    ):
        # Class 0 is never true and class 3 never predicted. Class 1 can reach a recall of 1.
        true, predicted = 1 + np.arange(truths) % 3, random.integers(3, size=count)
        tp = random.random((count, 1)) < np.linspace(0.9, 0, 10)
        for label in range(3):
            tp[predicted == label] &= tp[predicted == label].cumsum(0) <= (true == label).sum()
        scores = (random.random(count) ** 3).round(digits).astype(np.float32)
        arguments = tp, scores, predicted.astype(np.float32), true.astype(np.float32)
        # A release may draw by a way that is not intercepted, and must then find no folder to write in.
        options = {"plot": bool(truths), "save_dir": Path(os.devnull), "names": _NAMES, "prefix": "Box"}
        yield _with_plots(partial(function, *arguments, **options), metrics)


class _Validator:
    """It has thresholds, and records whatever else is asked of it, on which a rule could depend."""

    def __init__(self, iouv: Any) -> None:
        self.iouv, self.asked = iouv, list[str]()

    def __getattr__(self, name: str) -> Any:
        self.asked.append(name)
        raise AttributeError(f"it needs the validator's {name}")


class _Side(dict[str, Any]):
    """An image's truths or predictions. It records the optional keys that are looked for."""

    def __init__(self, **columns: Any) -> None:
        super().__init__(columns)
        self.missed = set[object]()

    def __contains__(self, key: object) -> bool:
        if not (is_known := super().__contains__(key)):
            self.missed.add(key)
        return is_known

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _with_plots(call: Callable[[], Any], metrics: Any) -> tuple[Any, list[Any]]:
    """What the call returns, and what it would have drawn."""
    drawn: list[Any] = []
    plotters = {name: value for name, value in vars(metrics).items() if name.startswith("plot_")}
    try:
        for name in plotters:
            setattr(metrics, name, lambda *arguments, **options: drawn.append((arguments, options)))
        return call(), drawn
    finally:
        vars(metrics).update(plotters)


def _boxes(random: np.random.Generator, count: int) -> NDArray[Any]:
    """They lie on a coarse grid, so that IoUs are often equal, or exactly 0.45, 0.5 or 0.75."""
    corners = random.choice([0, 0, 0, 5], (count, 2))
    return np.hstack([corners, corners + random.choice([0, 9, 10, 15, 20, 20, 20], (count, 2))])


def _masks(random: np.random.Generator, count: int) -> Any:
    y, x = np.indices((31, 33))
    left, top, right, bottom = _boxes(random, count).T[..., None, None]
    return _tensor((x >= left) & (y >= top) & (x < right) & (y < bottom))


def _rotated(random: np.random.Generator, count: int) -> NDArray[Any]:
    centres = random.choice([50, 50, 50, 53.3, 400], (count, 2))
    sides = random.choice([0, 1, 20, 20, 33.3], (count, 2))
    return np.hstack([centres, sides, random.choice([0, 0, 0.3, np.pi / 4, np.pi / 2, -2], (count, 1))])


def _tensor(values: Any) -> Any:
    return sys.modules["torch"].from_numpy(np.array(values, np.float32))


def _parameters(function: Function) -> list[str]:
    """Earlier releases have an empty dict as a default where later ones have None."""
    parameters = inspect.signature(function).parameters.values()
    plain = (
        each.replace(annotation=each.empty, default=None if each.default == {} else each.default)
        for each in parameters
    )
    return list(map(str, plain))


def _are_same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(_are_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_are_same, a, b))
    if not hasattr(a, "dtype"):
        return bool(a == b)
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return False
    tolerance = _TOLERANCE if a.dtype == np.float64 else 0
    return bool(np.allclose(array(a, "a result"), array(b, "a result"), 0, tolerance, equal_nan=True))
