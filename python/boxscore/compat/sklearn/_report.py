"""The table of each class's rates, as text or as a dict."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.arguments import array
from ..._base.errors import InputError
from ..._classifier.labels import listed
from . import _arguments as arguments
from ._averages import RATES, Averaging, check_zero_division
from ._targets import MultiLabel, Targets, chosen_labels, read

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    # A name, and then a value for each of `_COLUMNS`.
    _Row = tuple[Any, ...]

_COLUMNS = ("precision", "recall", "f1-score", "support")


def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Collection[str] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> str | dict[str, Any]:
    """Each class's precision, recall, F1 and number of truths, and then their averages.

    labels: which to report. If they cover every sample, the micro average is shown as the accuracy.
    target_names: a name for each of those labels.
    output_dict: give the unrounded figures by name, rather than text with `digits` decimals.
    """
    check_zero_division(zero_division)
    as_dict = arguments.switch(output_dict, "output_dict")
    if not isinstance(digits, numbers.Integral) or digits < 0:
        raise InputError(f"digits is {digits!r}; give a whole number from 0 up", place="digits")
    targets = read(y_true, y_pred, sample_weight)
    chosen = chosen_labels(labels, targets)
    if target_names is not None:
        names = _given_names(target_names, targets, chosen)
    elif labels is not None:
        names = list(map(str, array(labels, "labels")))
    else:
        names = _label_names(targets, y_true, y_pred)

    outcomes = targets.by_class(chosen)
    columns = *Averaging(outcomes, None, None, zero_division).rates(1.0, RATES), outcomes.truths
    classes = list(zip(names, *(np.asarray(column).tolist() for column in columns), strict=False))

    multi_label = isinstance(targets, MultiLabel)
    complete = not multi_label and (chosen is None or set(chosen).issuperset(targets.labels))
    averages = []
    for average in ("micro", "macro", "weighted", "samples")[: 4 if multi_label else 3]:
        counts = targets.by_sample(chosen, targets.weights) if average == "samples" else outcomes
        rates = Averaging(counts, average, targets.weights, zero_division).rates(1.0, RATES)
        name = "accuracy" if average == "micro" and complete else f"{average} avg"
        averages.append((name, *rates, outcomes.truths.sum().item()))
    return _dict(classes + averages) if as_dict else _text(classes, averages, names, int(digits))


def _given_names(target_names: Any, targets: Targets, chosen: Sequence[Any] | None) -> list[Any]:
    if isinstance(target_names, str) or not hasattr(target_names, "__len__"):
        raise InputError(f"target_names is {listed([target_names])}; give a list", place="target_names")
    names = list(target_names)
    if chosen is None and len(names) != len(targets.labels):
        raise InputError(
            f"Number of classes, {len(targets.labels)}, does not match size of target_names, {len(names)}; "
            "list the label of each name in labels",
            place="target_names",
        )
    if chosen is not None and len(names) != len(chosen):
        message = f"labels size, {len(chosen)}, does not match size of target_names, {len(names)}"
        arguments.warn("class-names", message)
    return names


def _label_names(targets: Targets, y_true: object, y_pred: object) -> list[str]:
    """The labels as their arrays' type prints them, so that 1 may be `1`, `1.0` or `True`."""
    if isinstance(targets, MultiLabel) or isinstance(targets.labels[0], str):
        return list(map(str, targets.labels))
    types = [_label_type(y_true)]
    # The predictions' type counts only if they add a label.
    if len(targets.labels) > len(targets.truth.distinct):
        types.append(_label_type(y_pred))
    return list(map(str, np.array(targets.labels, np.result_type(*types))))


def _label_type(value: object) -> np.dtype[Any]:
    """scikit-learn turns pandas' nullable numbers, and its own kinds of boolean, into floats."""
    found, declared = arguments.read_target(value, "labels").dtype, arguments.declared_type(value)
    if hasattr(declared, "numpy_dtype") or (hasattr(declared, "na_value") and found.kind == "b"):
        return np.dtype(float)
    return found


def _dict(rows: list[_Row]) -> dict[str, Any]:
    table: dict[str, Any] = {name: dict(zip(_COLUMNS, map(float, row), strict=True)) for name, *row in rows}
    if "accuracy" in table:
        table["accuracy"] = table["accuracy"]["precision"]
    return table


def _text(classes: list[_Row], averages: list[_Row], names: list[Any], digits: int) -> str:
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"the classes' names are [{listed(names)}]; give text for one or more")
    width = max(digits, len("weighted avg"), *map(len, names))

    def line(name: str, cells: Sequence[str]) -> str:
        return f"{name.rjust(width)}  {' '.join(cell.rjust(9) for cell in cells)}\n"

    def figures(row: _Row) -> list[str]:
        return [*(f"{rate:.{digits}f}" for rate in row[1:4]), str(row[4])]

    lines = [line("", _COLUMNS), "\n", *(line(row[0], figures(row)) for row in classes), "\n"]
    for row in averages:
        lines.append(line(row[0], ["", "", *figures(row)[2:]] if row[0] == "accuracy" else figures(row)))
    return "".join(lines)
