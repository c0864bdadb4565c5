"""The text of a table's cells and of the command's options, as labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .._base.errors import InputError
from .._base.labels import Label
from .._classifier.labels import composed, listed

_BOOLEANS = {"false": False, "true": True}
# Spellings that parse as numbers, but that no program writes for a whole one: 007, or 1e3.
_CODE = re.compile(r"0[0-9]+(\.[0-9]+)?|[0-9]+[eE][0-9]+")
_DOTTED = re.compile(r"[0-9]+\.[0-9]+")


class Cell(NamedTuple):
    """The number that a label spells, if any, and where it first appears."""

    number: float | None
    path: str
    position: str

    def error(self, text: str, fault: str) -> InputError:
        return InputError(f"{self.path}, {self.position}: {listed([text])} {fault}", "record", self.path)


Cells = dict[str, Cell]


def flag_labels(cells: Cells) -> dict[str, Label]:
    """What each text of a multi-label column stands for."""
    labels = {text: typed(text, cell.number) for text, cell in cells.items()}
    for text, label in labels.items():
        if label not in (0, 1):
            raise cells[text].error(text, "is not 0 or 1, as multi-label columns must be")
    return labels


def class_labels(columns: Sequence[Cells], rows: int, classes: Collection[str]) -> list[dict[str, Label]]:
    """What each text stands for, in the truth and then in predicted. A column is all numbers or all names."""
    names = set(map(composed, classes))
    _refuse_scores(columns, rows, names)
    numbers = [{text: typed(text, cell.number) for text, cell in cells.items()} for cells in columns]
    texts: list[dict[str, Label]] = [{text: composed(text) for text in cells} for cells in columns]
    worded = [any(isinstance(label, str) for label in labels.values()) for labels in numbers]
    if len(set(worded)) == 1:
        return texts if worded[0] else numbers

    words, digits = worded.index(True), worded.index(False)
    spelled = set(texts[digits].values())
    if spelled <= names:
        return texts
    # A spreadsheet may have dropped one column's leading zeros.
    codes = names or columns[words]
    padded = {int(text): text for text in codes if re.fullmatch("[0-9]{1,100}", text)}
    if len(padded) == len(codes) and (not names or set(numbers[digits].values()) <= padded.keys()):
        texts[digits] = {text: padded.get(int(label), text) for text, label in numbers[digits].items()}
    elif names or spelled.isdisjoint(texts[words].values()):
        # The numbers are positions, which `classes` names.
        texts[digits] = numbers[digits]
    return texts


def _refuse_scores(columns: Sequence[Cells], rows: int, names: Collection[str]) -> None:
    """Fractions are class codes, such as 2.1, if they are listed or the truth shows that codes are in use."""
    fractions = [
        [text for text, cell in cells.items() if cell.number is not None and not cell.number.is_integer()]
        for cells in columns
    ]
    truth = columns[0]
    coded = any(cell.number is None and "." in text for text, cell in truth.items()) or (
        bool(fractions[0])
        and len(truth) <= max(20, rows / 2)
        and any(cell.number is None or cell.number > 1 for cell in truth.values())
    )
    for cells, found in zip(columns, fractions, strict=True):
        numeric = all(cell.number is not None for cell in cells.values())
        is_coded = coded and not cells.keys().isdisjoint(truth)
        for text in found if numeric else ():
            if text not in names and not (is_coded and _DOTTED.fullmatch(text)):
                raise cells[text].error(
                    text,
                    "is not a label; give scores to --scores or, if it names a class, list the classes in "
                    "--classes",
                )


def typed(text: str, number: float | None = None) -> Label:
    """A boolean or whole number if the text spells one, and otherwise a name."""
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if _CODE.fullmatch(text):
        return text
    # Long ids never pass through a float.
    if re.fullmatch(r"[+-]?[0-9]{1,100}", text):
        return int(text)
    return (
        int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else composed(text)
    )
