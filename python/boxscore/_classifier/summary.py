"""A classifier's result as text for a terminal."""

from __future__ import annotations

import decimal
import math
import textwrap
from typing import TYPE_CHECKING

from .._metrics.confusion import Confusion
from .._render.html import notebook, one_row
from .._render.text import WIDTH, count, printable, rate, table
from .counts import AVERAGES
from .samples import Samples

if TYPE_CHECKING:
    from .result import ClassifierResult

MAX_ROWS = 30
_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_AREAS = {"roc_auc": "AUC", "average_precision": "AP"}


def verdict(auc: float) -> str:
    if math.isnan(auc):
        return "undefined"
    if auc < 0.5:
        return "worse than chance (is the positive class reversed?)"
    if auc > 0.95:
        return "excellent (rare: check for leakage)"
    return "low" if auc < 0.7 else "moderate" if auc < 0.85 else "good"


def summary(result: ClassifierResult, samples: Samples) -> str:
    parts = [_headline(result, samples), _classes(result, samples)]
    if samples.task != "multi-label" and samples.decided and len(samples.classes.labels) <= 9:
        parts.append(_matrix(samples.confusion()))
    return "\n\n".join(filter(None, parts))


def html(result: ClassifierResult, samples: Samples) -> str:
    return notebook(
        f"{scope(samples)}. {decision(samples)}.",
        *result.warnings,
        one_row(result.metrics()),
        auc_sentence(result, samples),
        result.per_class(),
    )


def auc_sentence(result: ClassifierResult, samples: Samples) -> str:
    return "" if samples.scores is None else "; ".join(map(str.strip, _auc_lines(result, samples))) + "."


def scope(samples: Samples) -> str:
    names, weighted = samples.classes.names, "" if samples.weights is None else " weighted"
    classes = (
        f"{len(names):,} classes, macro averages"
        if samples.positive is None
        else f"positive class {printable(names[samples.positive])}"
    )
    return f"{samples.task.capitalize()}: {len(samples):,}{weighted} samples, {classes}"


def _auc_lines(result: ClassifierResult, samples: Samples) -> list[str]:
    auc = result.roc_auc()
    lines = ["ROC AUC undefined" if math.isnan(auc) else f"ROC AUC {rate(auc)}: {verdict(auc)}"]
    if (bound := result.roc_auc_error_bound()) > 0:
        lines.append(f"  from binned scores: within {_rounded_up(bound):.2g} of the exact figure")
    if samples.task == "binary" and samples.weights is None:
        low, high = result.roc_auc_interval()
        if not math.isnan(low):
            lines.append(f"  95% interval {rate(low)} to {rate(high)} (DeLong)")
    return lines


def decision(samples: Samples) -> str:
    if samples.threshold is not None:
        return f"At confidence {samples.threshold:.6g}"
    if not samples.decided:
        return "Undefined without a threshold"
    return "By top score" if samples.predicted is None else "As predicted"


def _headline(result: ClassifierResult, samples: Samples) -> str:
    metrics, lines = result.metrics(), [scope(samples)]
    if samples.scores is not None:
        lines += [*_auc_lines(result, samples), f"Average precision {rate(metrics['average_precision'])}"]
    lines.append(f"{decision(samples)}:")
    accuracy = "accuracy (all labels right)" if samples.task == "multi-label" else "accuracy"
    lines.append(
        f"  {accuracy} {rate(metrics['accuracy'])}  precision {rate(metrics['precision'])}"
        f"  recall {rate(metrics['recall'])}  F1 {rate(metrics['f1'])}"
    )
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)


def _rounded_up(bound: float) -> float:
    return float(decimal.Context(prec=2, rounding=decimal.ROUND_CEILING).create_decimal(bound))


def _classes(result: ClassifierResult, samples: Samples) -> str:
    columns = result.per_class()
    keys = _RATES if samples.scores is None else _RATES | _AREAS
    classes = len(columns["name"])
    shown = sorted(range(classes), key=lambda c: (math.isnan(f1 := columns["f1"][c]), f1 if f1 >= 0 else 0))
    rows = [
        [columns["name"][c], count(columns["truths"][c]), *(rate(columns[key][c]) for key in keys)]
        for c in (shown[:MAX_ROWS] if classes > MAX_ROWS else range(classes))
    ]
    for average in AVERAGES:
        rates = map(rate, samples.counts.averaged(average).values())
        rows.append([f"({average})", "", *rates, *[""] * (len(keys) - len(_RATES))])
    text = "\n".join(line.rstrip() for line in table(["Class", "Truths", *keys.values()], rows).split("\n"))
    if classes > MAX_ROWS:
        text += f"\nThe {MAX_ROWS} classes of lowest F1; per_class() and --json have all {classes:,}."
    return text


def _matrix(confusion: Confusion) -> str:
    """Where the names do not fit across, the columns are numbered instead."""
    cells = [list(map(count, row)) for row in confusion.counts]
    numbers = [str(position + 1) for position in range(len(cells))]
    numbered = [f"{number} {name}" for number, name in zip(numbers, confusion.labels, strict=True)]
    for across, down in ((confusion.labels, confusion.labels), (numbers, numbered)):
        text = table(
            ["true \\ predicted", *across], [[name, *row] for name, row in zip(down, cells, strict=True)]
        )
        # A table that is too wide shortens its first column, and with it this corner.
        if text.startswith("true \\ predicted"):
            return text
    return ""
