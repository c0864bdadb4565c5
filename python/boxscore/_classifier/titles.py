"""Finds the class that a column's title names: `cat`, `Cat`, `p_cat`, `cat score`, `prob3`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from .._sweeps import Classes

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Titled:
    """Columns with titles, as much of a dataframe as the command line needs."""

    columns: Sequence[str]
    values: NDArray[Any]

    def __array__(self, dtype: None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.values


def titles_of(value: object) -> list[str] | None:
    """The titles of a dataframe's columns or of a series. Columns that are merely numbered have none."""
    if isinstance(name := getattr(value, "name", None), str):
        return [name]
    columns = getattr(value, "column_names", getattr(value, "columns", None))
    if not isinstance(columns, Iterable):
        return None
    titles = list(columns)
    return None if titles == list(range(len(titles))) else list(map(str, titles))


def stems(titles: Sequence[str]) -> list[list[str]]:
    """The titles as they are, and then without what they all start or end with."""
    start, end = _shared_start(titles), _shared_start([title[::-1] for title in titles])[::-1]
    starts = ("", re.sub(r"[^\W_]*$", "", start), start.rstrip("0123456789"))
    ends = ("", re.sub(r"^[^\W_]*", "", end))
    return [
        [title.removeprefix(start).removesuffix(end) for title in titles]
        for start in dict.fromkeys(starts)
        for end in dict.fromkeys(ends)
    ]


def match(titles: Sequence[str], spellings: Iterable[Sequence[object]]) -> list[int | str]:
    """For each title, the position of the class it names, or else its stem.

    Each of `spellings` lists all the classes in one way, such as by label or by name.
    """
    exact = {str(text): position for spelling in spellings for position, text in enumerate(spelling)}
    loose = {_fold(text): position for text, position in exact.items()}
    readings: list[list[int | str]] = [
        [exact.get(stem, loose.get(_fold(stem), stem)) for stem in reading] for reading in stems(titles)
    ]
    return max(readings, key=lambda reading: len({item for item in reading if isinstance(item, int)}))


def mentioned(title: str, classes: Classes) -> int | None:
    """The class with the longest label or name that a lone title is, or starts or ends with."""
    title = _fold(title)
    found = [
        (len(word), position)
        for spelling in (classes.labels, classes.names)
        for position, text in enumerate(spelling)
        if (word := _fold(str(text))) and (f"_{title}".endswith(f"_{word}") or title.startswith(f"{word}_"))
    ]
    return max(found)[1] if found else None


def _shared_start(texts: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


def _fold(text: str) -> str:
    """Lower case, with `_` between words and before a number: `Class 1` and `class1` fold alike."""
    return re.sub(r"[\s_.-]+|(?<=[^\W\d_])(?=\d)", "_", unicodedata.normalize("NFC", text).strip().casefold())
