"""Settles what the classes are, which is positive, and which column of scores is whose."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._sweeps import Classes
from .labels import Labels, check_labels, given_classes, in_order, is_code, listed
from .titles import match, stems

_GIVE_CLASSES = "list the class of each column, in order, in classes (--classes)"


def named(labels: Sequence[Label], boolean: bool) -> Classes:
    boolean &= set(labels) <= {0, 1}
    return Classes(tuple(labels), tuple(str(bool(label) if boolean else label) for label in labels))


def at_least_two(found: list[Label], positive: Label | None) -> list[Label]:
    """Where the samples are all of one class, adds the class that they lack."""
    if len(found) > 1:
        return found
    (only,) = found
    if positive not in (None, only) and isinstance(positive, type(only)):
        return in_order([only, positive])
    if only in (-1, 0, 1):
        return [-1 if only == -1 else 0, 1]
    return [f"not {only}", only]


def positive_position(classes: Classes, positive: Label | None) -> int | None:
    if len(classes.labels) > 2:
        if positive is not None:
            raise InputError(
                f"positive is for two classes, and there are {len(classes.labels):,}: "
                f"{listed(classes.labels)}; leave it out",
                place="positive",
            )
        return None
    if positive is None:
        if set(classes.labels) not in ({0, 1}, {-1, 1}):
            raise InputError(
                f"either of {listed(classes.labels)} could be the positive class; name it with positive "
                "(--positive). A single column of scores must rise with that class",
                "classes",
            )
        positive = 1
    if positive not in classes.labels and str(positive) not in classes.names:
        raise InputError(f"positive is {positive!r}; choose from {listed(classes.labels)}", place="positive")
    return classes.index(positive if positive in classes.labels else str(positive))


def matrix_positive(classes: Classes, positive: Label | None, *, multi_label: bool) -> int | None:
    """A matrix of truth gives averages over its classes, unless it is one-hot and a positive is named."""
    if positive is not None and multi_label:
        raise InputError(
            "positive is for binary problems, and truth is a multi-label matrix; leave it out",
            place="positive",
        )
    return None if positive is None else positive_position(classes, positive)


def of_labels(
    truth: Labels,
    predicted: Labels | None,
    given: object,
    positive: Label | None,
    columns: int,
    titles: list[str] | None,
) -> tuple[Classes, list[int], list[BoxscoreWarning]]:
    """The classes, the column of scores of each, and a warning if the columns' order had to be assumed."""
    found = in_order(truth.distinct + (predicted.distinct if predicted else []))
    if given is not None:
        classes = given_classes(given, text_labels=isinstance(found[0], str))
        return classes, column_order(classes, columns, titles) if columns > 1 else [0], []
    check_labels(truth, predicted)
    if isinstance(found[0], str) != isinstance(found[-1], str):
        raise InputError(
            f"the labels mix numbers and text, such as {listed([found[0], found[-1]])}; use one kind, "
            "or name the numbers in classes (--classes)",
            "classes",
        )
    if columns <= 1:
        return named(at_least_two(found, positive), truth.boolean), [0], []
    labels, guesses = _of_columns(found, truth.boolean, columns, titles)
    column_of = {label: column for column, label in enumerate(labels)}
    classes = named(in_order(labels), truth.boolean)
    return classes, [column_of[label] for label in classes.labels], guesses


def _of_columns(
    found: list[Label], boolean: bool, columns: int, titles: list[str] | None
) -> tuple[list[Label], list[BoxscoreWarning]]:
    """The label of each column of scores, for a caller who gave no `classes`."""
    numbered = all(isinstance(label, int) for label in found)
    if titles:
        reading = match(titles, [found, named(found, boolean).names])
        matched = {item for item in reading if isinstance(item, int)}
        labels = [found[item] if isinstance(item, int) else _label(item, numbered) for item in reading]
        if len(matched) == len(found) and len(set(labels)) == columns:
            return labels, []
        if matched or not numbered:
            missing = [label for position, label in enumerate(found) if position not in matched]
            raise InputError(
                f"the score columns {listed(titles)} do not name each class once"
                + (f": none is named {listed(missing)}" if missing else "")
                + f"; rename them, or {_GIVE_CLASSES}",
                "columns",
                "scores",
            )
    if all(isinstance(label, int) and 0 <= label < columns for label in found):
        return list(range(columns)), []
    if len(found) != columns:
        raise InputError(
            f"scores has {columns:,} columns for {len(found):,} labels, {listed(found)}; {_GIVE_CLASSES}",
            "columns",
            "scores",
        )
    message = f"the score columns were taken to be in sorted order, {listed(found)}; to be sure, "
    return found, [] if numbered else [BoxscoreWarning("column-order", message + _GIVE_CLASSES)]


def column_order(classes: Classes, columns: int, titles: list[str] | None) -> list[int]:
    """The column of each given class: by title where the titles name them all, else by position."""
    if columns != len(classes.labels):
        raise InputError(
            f"scores has {columns:,} columns for {len(classes.labels):,} classes; {_GIVE_CLASSES}",
            "columns",
            "scores",
        )
    reading = match(titles, [classes.labels, classes.names]) if titles else []
    if order := _inverse(reading, columns):
        return order
    # Titles such as p1, p2 and p3 may only count the columns, but a name in the wrong place is a conflict.
    words = [None if is_code(name) else name for name in classes.names]
    for column, item in enumerate(match(titles, [words]) if titles else []):
        if isinstance(item, int) and item != column and words[item]:
            raise InputError(
                f"the columns {listed(titles or [])} name only some of the classes {listed(classes.names)}, "
                "and in another order; name them alike",
                "columns",
            )
    return list(range(columns))


def flag_order(what: str, titles: list[str] | None, truth_titles: Sequence[str]) -> list[int]:
    """The column that goes with each column of a multi-label truth."""
    reading = match(titles, stems(truth_titles)) if titles else []
    if order := _inverse(reading, len(truth_titles)):
        return order
    if any(isinstance(item, int) and item != column for column, item in enumerate(reading)):
        raise InputError(
            f"the columns of {what}, {listed(titles or [])}, match only some of truth's, "
            f"{listed(truth_titles)}; name them alike",
            "columns",
            what,
        )
    return list(range(len(truth_titles)))


def _inverse(reading: list[int | str], classes: int) -> list[int] | None:
    columns = {item: column for column, item in enumerate(reading) if isinstance(item, int)}
    return [columns[position] for position in range(classes)] if len(columns) == classes else None


def _label(stem: str, numbered: bool) -> Label:
    return int(stem) if numbered and re.fullmatch(r"-?[0-9]{1,18}", stem) else stem
