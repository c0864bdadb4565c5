"""A classifier's result as JSON, and as a document to print."""

from __future__ import annotations

import decimal
import math
from collections.abc import Sequence
from typing import Any

from .._base.arguments import json_rows, jsonable
from .._base.errors import BoxscoreWarning
from .._metrics.confusion import Confusion
from .._render.document import Document, Figures, Note, Section, Table
from .._render.text import count, printable, rate
from .samples import Samples
from .scores import AVERAGES, ClassifierScores

MAX_ROWS = 30
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
AS_YOLO = "As YOLO's val gives it"
NO_AREAS = "ROC AUC and AP are undefined: saved text has only the best few scores, rounded."
_AREAS = {"roc_auc": "AUC", "average_precision": "AP"}


def fields(
    scores: ClassifierScores, warnings: Sequence[BoxscoreWarning], confusion: Confusion | None = None
) -> dict[str, Any]:
    """JSON values, with the matrix still an array. A caller that has the `confusion` gives it."""
    confusion = confusion or (scores.confusion() if scores.has_confusion() else None)
    samples, point = scores.samples, scores.operating_point()
    bound = samples.engine.auc_error_bound(samples.row(None), "macro") if samples.scored_classes else None
    return {
        "schema": 1,
        "task": samples.task,
        "samples": len(samples),
        "split": samples.pictures and samples.pictures.split,
        "positive": None if samples.positive is None else samples.classes.labels[samples.positive],
        "metrics": jsonable(scores.metrics()),
        "averages": {average: jsonable(scores.rates[average]) for average in AVERAGES},
        "roc_auc_interval": jsonable(_interval(scores)),
        "roc_auc_error_bound": jsonable(bound),
        "per_class": json_rows(scores.per_class()),
        "operating_point": point.to_dict() if point else None,
        "printed_point": samples.rankings and jsonable(samples.rankings.printed),
        "confusion": confusion and confusion._fields(),
        "warnings": [warning.to_dict() for warning in warnings],
    }


def document(scores: ClassifierScores, warnings: Sequence[BoxscoreWarning]) -> Document:
    samples, metrics = scores.samples, scores.metrics()
    lines = [scope(samples)]
    if samples.scored_classes:
        lines += [*auc_lines(scores), f"Average precision {rate(metrics['average_precision'])}"]
    elif samples.rankings:
        lines.append(NO_AREAS)
    accuracy = "accuracy (all labels right)" if samples.task == "multi-label" else "accuracy"
    top5 = {"top5_accuracy": "top-5"} if shows_top5(scores) else {}
    titles = {"accuracy": accuracy, **top5, "precision": "precision", "recall": "recall", "f1": "F1"}
    figures = Figures({title: rate(metrics[key]) for key, title in titles.items()})
    notes = (Note(line, wrap=True, indent="  ") for line in lines)
    return Document(
        Section(*notes, *warnings, Section(figures, title=decision(samples))),
        Section(Figures(printed), title=AS_YOLO) if (printed := printed_figures(scores)) else None,
        _classes(scores),
        _matrix(scores.confusion()) if scores.has_confusion(most_classes=9) else None,
    )


def shows_top5(scores: ClassifierScores) -> bool:
    """Among five classes or fewer it is 1 whatever the scores, so it is shown only as YOLO prints it."""
    return len(scores.samples.classes.names) > 5 and not math.isnan(scores.top5_accuracy)


def printed_figures(scores: ClassifierScores) -> dict[str, str]:
    rankings = scores.samples.rankings
    return {name: rate(value) for name, value in rankings.printed.items()} if rankings else {}


def verdict(auc: float) -> str:
    if math.isnan(auc):
        return "undefined"
    if auc < 0.5:
        return "worse than chance (is the positive class reversed?)"
    if auc > 0.95:
        return "excellent (rare: check for leakage)"
    return "low" if auc < 0.7 else "moderate" if auc < 0.85 else "good"


def scope(samples: Samples) -> str:
    names, weighted = samples.classes.names, "" if samples.weights is None else " weighted"
    classes = (
        f"{len(names):,} classes, macro averages"
        if samples.positive is None
        else f"positive class {printable(names[samples.positive])}"
    )
    split = f" of split {samples.pictures.split}" if samples.pictures and samples.pictures.split else ""
    return f"{samples.task.capitalize()}: {len(samples):,}{weighted} samples{printable(split)}, {classes}"


def auc_lines(scores: ClassifierScores) -> list[str]:
    row = scores.samples.row(None)
    auc = scores.area_figures(row)["roc_auc"]
    lines = ["ROC AUC undefined" if math.isnan(auc) else f"ROC AUC {rate(auc)}: {verdict(auc)}"]
    if (bound := scores.samples.engine.auc_error_bound(row, "macro")) > 0:
        lines.append(f"  from binned scores: within {_rounded_up(bound):.2g} of the exact figure")
    if (interval := _interval(scores)) and not math.isnan(interval[0]):
        lines.append(f"  95% interval {rate(interval[0])} to {rate(interval[1])} (DeLong)")
    return lines


def decision(samples: Samples) -> str:
    if samples.threshold is not None:
        return f"At confidence {samples.threshold:.6g}"
    if not samples.outline["decided"]:
        return "Undefined without a threshold"
    return "By top score" if samples.predicted is None else "As predicted"


def _interval(scores: ClassifierScores) -> tuple[float, float] | None:
    """DeLong's interval is shown for a binary problem that has scores and no weights."""
    samples = scores.samples
    row = samples.row(None) if samples.scored_classes and samples.weights is None else None
    return None if row is None else scores.auc_interval(row)


def _rounded_up(bound: float) -> float:
    return float(decimal.Context(prec=2, rounding=decimal.ROUND_CEILING).create_decimal(bound))


def _classes(scores: ClassifierScores) -> Section:
    columns = scores.per_class()
    keys = RATES | _AREAS if scores.samples.scored_classes else RATES
    classes = len(columns["name"])
    by_f1 = sorted(range(classes), key=lambda c: (math.isnan(f1 := columns["f1"][c]), f1 if f1 >= 0 else 0))
    lines = [
        [columns["name"][c], count(columns["truths"][c]), *(rate(columns[key][c]) for key in keys)]
        for c in (by_f1[:MAX_ROWS] if classes > MAX_ROWS else range(classes))
    ]
    for average in AVERAGES:
        rates = scores.rates[average]
        lines.append([f"({average})", "", *(rate(rates[key]) if key in rates else "" for key in keys)])
    cut = f"The {MAX_ROWS} classes of lowest F1; per_class() and --json have all {classes:,}."
    return Section(Table(["Class", "Truths", *keys.values()], lines), cut * (classes > MAX_ROWS))


def _matrix(confusion: Confusion) -> Table | None:
    """Where the names do not fit across, the columns are numbered instead."""
    named = confusion._table()
    corner, numbers = named.header[0], [str(number + 1) for number in range(len(named.rows))]
    lines = ([f"{number} {name}", *cells] for number, (name, *cells) in zip(numbers, named.rows, strict=True))
    # A table that is too wide shortens its first column, and with it the corner.
    tables = named, Table([corner, *numbers], lines)
    return next((table for table in tables if table.text().startswith(corner)), None)
