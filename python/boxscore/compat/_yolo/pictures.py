"""boxscore's pictures, under YOLO's file names."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _core
from ..._base.files import write_files
from ..._metrics.confusion import Confusion
from ..._render.plots.canvas import layout, require_matplotlib
from ..._sweeps import Classes, Sweeps
from .curves import Stats

if TYPE_CHECKING:
    from numpy.typing import NDArray

Folder = str | os.PathLike[str]
Names = Mapping[int, str] | Sequence[str] | None


def save_curves(
    stats: Stats, curves: _core.YoloCurves, names: Names, folder: Folder, prefix: str
) -> list[Path]:
    labels = stats.classes.astype(int).tolist()
    each = []
    for label, truths in zip(stats.classes, stats.truths.tolist(), strict=True):
        rows = stats.labels == label
        hits = stats.hits[rows, 0].view("uint8")
        each.append(_core.sweep_hits(hits, stats.scores[rows].astype(float), truths))
    sweeps = Sweeps(Classes(tuple(labels), _named(labels, names)), each, iou=0.5)
    by_confidence = sweeps.confidence_curve(None)
    pr_curve = sweeps.pr_curve(None, curves.ap[:, 0].tolist(), curves.lines)
    plots: dict[str, Callable[..., object]] = {"PR": pr_curve.plot}
    for stem, metric in (("F1", "f1"), ("P", "precision"), ("R", "recall")):
        plots[stem] = partial(by_confidence.plot, metric=metric)
    return [_save(plot, Path(folder, f"{prefix}{stem}_curve.png")) for stem, plot in plots.items()]


def save_matrix(matrix: NDArray[Any], classes: int, names: Names, normalize: bool, path: Path) -> Path:
    background = len(matrix) > classes
    confusion = Confusion(
        labels=_named(range(classes), names) + ("background",) * background,
        counts=matrix.T.astype(np.int64),
        background=background,
        confidence=None,
        iou=None,
    )
    return _save(partial(confusion.plot, normalize="truth" if normalize else None), path, (12, 9))


def _named(labels: Sequence[int], names: Names) -> tuple[str, ...]:
    known = names if isinstance(names, Mapping) else dict(enumerate(names or ()))
    return tuple(str(known.get(label, label)) for label in labels)


def _save(plot: Callable[..., object], path: Path, inches: tuple[float, float] = (9, 6)) -> Path:
    require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, layout=layout())
    plot(figure.add_subplot())
    # The caller is YOLO, which replaces its own earlier picture.
    write_files(path.parent, {path.name: partial(figure.savefig, dpi=160)})
    return path
