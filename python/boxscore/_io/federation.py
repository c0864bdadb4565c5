"""LVIS's federated labels, for truth that is given as a mapping per image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._base.errors import InputError
from .._base.labels import Label, id_list
from .._protocol import FREQUENCIES

_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")
_SPELLINGS = {spelling: word for word in FREQUENCIES for spelling in (word, word[0])}


def federated(truth: _core.Dataset, entries: Sequence[Mapping[str, Any]]) -> _core.Dataset:
    """`truth` was made from `entries`. It gains their lists of classes, and their classes' frequencies."""
    if not entries or _LISTS[0] not in entries[0]:
        return truth
    checked = []
    frequencies: dict[Label, str] = {}
    for index, entry in enumerate(entries):
        lists = [id_list(entry[key], f"truth[{index}][{key!r}]") for key in _LISTS if key in entry]
        checked.append(lists if len(lists) == len(_LISTS) else None)
        if "frequency" in entry:
            what = f"truth[{index}]['frequency']"
            given, labels = id_list(entry["frequency"], what), id_list(entry["labels"], "labels")
            words = [_SPELLINGS.get(str(own).lower(), "") for own in given]
            if len(words) != len(labels) or not all(words):
                raise InputError(f'{what} is {given[:8]}; give "r", "c" or "f" for each object')
            frequencies.update(zip(labels, words, strict=True))
    return truth.federated(checked, list(frequencies.items()))
