"""Picks one split among a dataset's folders or lists, by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .._errors import InputError

DEFAULT = "val"
_SPELLINGS = (("train", "training"), ("val", "valid", "validation"), ("test", "testing"), ("trainval",))
_SPLIT_OF = {word: words[0] for words in _SPELLINGS for word in words}
# How the name of a split's list of images ends.
LIST_NAME = re.compile(rf"({'|'.join(_SPLIT_OF)})(20\d\d)?$", re.IGNORECASE)


def spellings(split: str) -> tuple[str, ...]:
    return (split, *next((words for words in _SPELLINGS if split.lower() in words), ()))


def parsed(name: str) -> tuple[str, str] | None:
    """The split in a name such as val2017 or obj_train_data, and the name's other words."""
    words = re.findall(r"[^\W\d_]+", name.lower())
    found = [_SPLIT_OF[word] for word in words if word in _SPLIT_OF]
    return (found[0], " ".join(word for word in words if word not in _SPLIT_OF)) if len(found) == 1 else None


def is_named(path: str, split: str) -> bool:
    """Whether the path is that split's own, as instances_val2017.json, labels/val and val/labels are."""
    folder, name = os.path.split(os.path.abspath(path))
    if os.path.isfile(path) and _stands_for(name.partition(".")[0], split):
        return True
    plain = (own for own in (name, os.path.basename(folder)) if not (parsed(own) or ("", ""))[1])
    return any(_stands_for(own, split) for own in plain)


def check_named(path: str, source: str, split: str | None, known: Iterable[str] = ()) -> None:
    """Refuses a split that was asked of an input which has none to choose from."""
    if split is not None and not is_named(path, split):
        raise InputError(
            f"{source} has no split {split!r} (it has: {', '.join(known) or 'none'}); check --split "
            "(split=), or leave it out to score all of this input"
        )


def folders(ids: Iterable[str]) -> list[str]:
    """The outermost folders of these relative paths that are named for a split."""
    found = set()
    for parts in (folder.split("/") for folder in {id.rpartition("/")[0] for id in ids}):
        if depth := next((depth for depth, part in enumerate(parts, 1) if parsed(part)), None):
            found.add("/".join(parts[:depth]))
    return sorted(found)


def choose(source: str, places: list[str], split: str | None, default: str | None) -> str | None:
    """The split's place. None if the places are not several splits, and none is the one asked for."""
    names = {place: place.rpartition("/")[2] for place in places}
    # One folder called train may hold trains, and train_station is not the sibling of test_track.
    kinds = {kind for name in names.values() if (kind := parsed(name))}
    several = len({rest for _, rest in kinds}) < len(kinds)
    wanted = split or (default if several else None)
    found = [place for place in places if names[place] == wanted]
    found = found or [place for place in places if wanted and _stands_for(names[place], wanted)]
    if len(found) == 1:
        return found[0]
    if several or found:
        fault = f"has no single one for the split {wanted!r}" if wanted else "is not scored whole"
        raise InputError(
            f"{source} holds several splits, and {fault} (it has: {', '.join(places[:8])}); choose with "
            "--split (split=), or give that split's own path"
        )
    return None


def _stands_for(name: str, split: str) -> bool:
    kind = parsed(name)
    if split.lower() in _SPLIT_OF:
        return kind is not None and kind[0] == _SPLIT_OF[split.lower()]
    return re.search(rf"(?<![^\W_]){re.escape(split)}(?![^\W_])", name, re.IGNORECASE) is not None
