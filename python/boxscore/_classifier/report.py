"""The folder that a classifier's `save` writes, and what its report.html shows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.errors import BoxscoreWarning
from .._metrics.confusion import MAX_CLASSES, Confusion
from .._metrics.saving import save_folder
from .._render.page.content import EXAMPLES_PER_CELL, Example, Matrix, Report, Slider
from .._render.text import printable, rate
from . import summary
from .drawing import Drawing, drawing
from .samples import Samples
from .scores import ClassifierScores

if TYPE_CHECKING:
    from numpy.typing import NDArray

_AREAS = {"roc_auc": "ROC AUC", "average_precision": "AP"}


def save(
    scores: ClassifierScores, warnings: Sequence[BoxscoreWarning], folder: str | os.PathLike[str]
) -> None:
    drawn = drawing(scores) if scores.samples.scored_classes else None
    confusion = scores.confusion() if scores.has_confusion() else None
    save_folder(
        folder,
        summary=summary.fields(scores, warnings, confusion),
        confusion=confusion,
        confidence_curve=drawn and drawn.confidence_curve,
        pr_curve=drawn and drawn.pr_curve,
        roc=drawn and drawn.roc,
        froc=None,
        report=_report(scores, warnings, drawn, confusion),
    )


def _report(
    scores: ClassifierScores,
    warnings: Sequence[BoxscoreWarning],
    drawn: Drawing | None,
    confusion: Confusion | None,
) -> Report:
    samples, metrics, per_class = scores.samples, scores.metrics(), scores.per_class()
    slider = drawn and _slider(samples, drawn)
    areas = _AREAS if slider else {}
    top5 = {"top5_accuracy": "Top-5 accuracy"} if summary.shows_top5(scores) else {}
    decided = {"accuracy": "Accuracy", **top5, **summary.RATES}
    printed = ", ".join(f"{name} {value}" for name, value in summary.printed_figures(scores).items())
    columns = {"truths": "Truths", **areas}
    if slider is None or samples.task == "multi-class":
        columns |= {"tp": "TP", "fp": "FP", "fn": "FN", **summary.RATES}
    whole = " Accuracy counts the samples with every label right." * (samples.task == "multi-label")
    return Report(
        title="Classifier report",
        facts=[summary.scope(samples)],
        headline={title: rate(metrics[key]) for key, title in (areas | decided).items()},
        remarks=[
            "; ".join(map(str.strip, summary.auc_lines(scores))) + "." if slider else "",
            f"Accuracy, precision, recall and F1 above are {summary.decision(samples).lower()}.{whole}",
            *([f"{summary.AS_YOLO}: {printed}.", summary.NO_AREAS] if printed else []),
        ],
        warnings=warnings,
        names=samples.classes.names,
        columns={title: per_class[key] for key, title in columns.items()},
        curved=drawn.sweeps.with_truth() if drawn and samples.positive is None else (),
        slider=slider,
        matrix=_matrix(samples, slider, confusion),
        calibration=drawn.calibration._chart() if drawn and drawn.calibration else None,
    )


def _slider(samples: Samples, drawn: Drawing) -> Slider:
    slider, row = drawn.slider, samples.row(None)
    note = "Scores at or above it are positive."
    if samples.binned:
        note += " Scores were binned, so counts are exact only at the evaluator's threshold."
    if row is None:
        note += (
            " Each class is taken against the rest; over all classes, rates are means and counts are sums."
        )
        return replace(slider, note=note)
    # What the positive class does not take goes to the other.
    tp, fp = slider.tp[row], slider.fp[row]
    order = slice(None, None, 1 if samples.positive else -1)
    tn, fn = np.maximum(drawn.negatives[row] - fp, 0), np.maximum(drawn.sweeps.sweeps[row].positives - tp, 0)
    return replace(slider, note=note, tp=np.array([tn, tp][order]), fp=np.array([fn, fp][order]))


def _matrix(samples: Samples, slider: Slider | None, confusion: Confusion | None) -> Matrix | str:
    if samples.task == "multi-label":
        return (
            "A sample can have several classes, so there is no single matrix. The class table has the counts."
        )
    if len(samples.classes.names) > MAX_CLASSES:
        return f"A matrix holds at most {MAX_CLASSES:,} classes."
    if slider and samples.task == "binary":
        cells = [(0, 0, slider.tp[0]), (0, 1, slider.fp[1]), (1, 0, slider.fp[0]), (1, 1, slider.tp[1])]
        changes = np.array([(t, p, *change) for t, p, counts in cells for change in enumerate(counts)])
        examples = () if samples.binned else _by_confidence(samples, slider.stops)
        return Matrix(background=False, changes=changes, examples=examples)
    assert confusion
    counts = confusion.counts
    true, predicted = np.nonzero(counts)
    return Matrix(
        background=False,
        changes=np.column_stack([true, predicted, np.zeros_like(true), counts[true, predicted]]),
        examples=() if samples.binned else _as_decided(samples, len(slider.stops) if slider else 1),
        fixed=f"{summary.decision(samples)}, at any confidence." if slider else "",
    )


def _by_confidence(samples: Samples, stops: NDArray[np.float64]) -> Iterator[Example]:
    """A class's highest scores are the last to leave its positive cell, and the lowest its negative one."""
    assert samples.scores is not None
    assert samples.positive is not None
    scores = samples.scores.row(samples.scored_classes.index(samples.positive))
    for true in (0, 1):
        members = np.flatnonzero((samples.truth == true) & _counted(samples))
        for predicted in (0, 1):
            kept = predicted == samples.positive
            for order, sample in enumerate(members[_least(-scores[members] if kept else scores[members])]):
                score = float(scores[sample])
                edge = int(stops.searchsorted(score, side="right"))
                first, end = (0, edge) if kept else (edge, len(stops))
                yield Example(true, predicted, order, first, end, *_describe(samples, sample, score))


def _as_decided(samples: Samples, stops: int) -> Iterator[Example]:
    """Each cell's surest decisions: every cell's first, then every cell's second, and so on."""
    members = np.flatnonzero(_counted(samples))
    decided = samples.engine.predicted_classes()
    true, predicted = samples.truth[members], decided[members]
    scores = None if samples.scores is None else samples.engine.scores_of(decided)[members]
    cells = true.astype(np.int64) * len(samples.classes.names) + predicted
    order = np.lexsort((cells,) if scores is None else (-scores, cells))
    places = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    for place in range(EXAMPLES_PER_CELL):
        for row in order[places == place]:
            described = _describe(samples, members[row], None if scores is None else scores[row])
            yield Example(int(true[row]), int(predicted[row]), place, 0, stops, *described)


def _counted(samples: Samples) -> NDArray[np.bool_]:
    return np.ones(len(samples), bool) if samples.weights is None else samples.weights > 0


def _least(values: NDArray[Any]) -> NDArray[np.intp]:
    """The positions of the least few, in order, without sorting them all."""
    most = min(EXAMPLES_PER_CELL, len(values))
    near = (
        np.flatnonzero(values <= np.partition(values, most - 1)[most - 1]) if most else np.empty(0, np.intp)
    )
    return near[np.argsort(values[near], kind="stable")[:most]]


def _describe(samples: Samples, sample: int, score: float | None) -> tuple[str, str]:
    title = printable(samples.pictures.paths[sample]) if samples.pictures else f"sample {sample}"
    return title, "" if score is None else f"score {score:.6g}"
