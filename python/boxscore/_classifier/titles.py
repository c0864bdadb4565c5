"""Finds the class that a column's title names: `cat`, `Cat`, `p_cat`, `cat score`, `prob3`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from .._sweeps import Classes
from .labels import comparable, composed, is_code

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_CUTS = 4
# A word of the first set says "the probability of", and one of the second only "a model's output".
# The words of the third are skipped.
_PROBABILITY = {"p", "pr", "prob", "probs", "proba", "probas", "probability", "probabilities", "class", "cls"}
_OUTPUT = {
    "score",
    "scores",
    "conf",
    "confidence",
    "logit",
    "logits",
    "pred",
    "predicted",
    "prediction",
    "risk",
}
_LINKS = {"y", "is", "of", "for", "label", "target"}
# A number after one of these counts something other than classes.
_COUNTERS = {"fold", "seed", "run", "model", "epoch", "split", "trial", "rater", "reader", "v", "t", "day"}
_SYNONYMS = (("0", "false", "no", "neg", "negative"), ("1", "true", "yes", "pos", "positive"))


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
    # A class's own name may share its first or last part, as in p_2.1 and p_2.10, so each cut is tried.
    inner_starts = [start[: cut.end()] for cut in re.finditer(r"[\W_]+", start)][:_MAX_CUTS]
    inner_ends = [end[cut.start() :] for cut in re.finditer(r"[\W_]+", end)][-_MAX_CUTS:]
    starts = (
        "",
        re.sub(r"[^\W_]*$", "", start),
        start.rstrip("0123456789"),
        *inner_starts,
        re.split(r"\d", start)[0],
    )
    ends = ("", re.sub(r"^[^\W_]*", "", end), *inner_ends)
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
    loose: dict[str, int | None] = {}
    for text, position in exact.items():
        # A loose spelling that two classes share, as 01 and 001 do, names neither.
        key = _loose(text)
        loose[key] = position if loose.get(key, position) == position else None

    def read(texts: list[str]) -> list[int | str]:
        taken = {exact[text] for text in texts if text in exact}
        free = {
            key: position for key, position in loose.items() if position is not None and position not in taken
        }
        return [exact.get(text, free.get(_loose(text), text)) for text in texts]

    return max(
        map(read, stems(titles)), key=lambda reading: len({item for item in reading if isinstance(item, int)})
    )


def mentioned(title: str, classes: Classes) -> tuple[int | None, bool]:
    """Which of two classes a lone title names, if any, and whether it can hardly mean anything else."""
    words = _words(title[:200])
    spellings = [
        (_words(str(text)), at, True)
        for texts in (classes.labels, classes.names)
        for at, text in enumerate(texts)
    ]
    if set(classes.labels) in ({0, 1}, {-1, 1}) and all(
        is_code(name) or name in ("False", "True") for name in classes.names
    ):
        spellings += [
            ([word], at, False) for at, label in enumerate(classes.labels) for word in _SYNONYMS[label == 1]
        ]
    found = []
    for name, position, literal in spellings:
        for start in (at for at in range(len(words)) if name and words[at : at + len(name)] == name):
            before = [word for word in words[:start] if word not in _LINKS]
            after, numeric = set(words[start + len(name) :]) - _LINKS, is_code(name[0])
            negated = before[-1:] in (["not"], ["non"], ["no"])
            before = before[:-1] if negated else before
            if numeric and _COUNTERS.intersection(before[-1:]):
                continue
            plain = after <= _PROBABILITY | _OUTPUT and bool(
                _PROBABILITY.intersection(before[-1:])
                or (
                    {*before} <= _PROBABILITY | _OUTPUT
                    and (after & _PROBABILITY or (literal and not numeric))
                )
            )
            found.append((len(name), plain, position ^ negated))
    # The longest name wins, so that `no_risk` is not read as `risk`. A title that names both names neither.
    best = {item for item in found if item[:2] == max(found)[:2]}
    return next((position, plain) for _, plain, position in best) if len(best) == 1 else (None, False)


def _words(text: str) -> list[str]:
    """In lower case. `P(y=-1)` has the words p, y and -1, and `probNotSick` has three as well."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed(text)).casefold()
    return [
        word.removesuffix(".0") for word in re.findall(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)*|[^\W\d_]+", spaced)
    ]


def _shared_start(texts: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


def _loose(text: str) -> str:
    """Lower case, with `_` between words and before a number: `Class 1` and `class01` come out alike."""
    text = str(comparable(text))
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\s_.-]+|(?<=[^\W\d_])(?=\d)", "_", text))
