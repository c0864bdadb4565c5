"""Picks one split among a dataset's folders or lists, by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable

from .. import _core
from .._base.errors import InputError

DEFAULT = "val"
_SPELLINGS = _core.SPLIT_SPELLINGS
_SPLIT_OF = {word: words[0] for words in _SPELLINGS for word in words}
# These name a split too, but which of the usual ones it stands for is anyone's guess.
_OTHER_SPLITS = ("dev", "eval", "evaluation", "holdout", "heldout", "minival")
_JOINED = re.compile(rf"\b({'|'.join(_SPLIT_OF)})(set|data|images|labels)\b")
# How the name of a split's list of images ends.
LIST_NAME = re.compile(rf"({'|'.join(_SPLIT_OF)})(20\d\d)?$", re.IGNORECASE)
# The split that a Parquet file's path names, as in test/part-0.parquet and test-00000-of-00002.parquet.
IN_PATH = re.compile(rf"(?:^|[/_.-])({'|'.join(_SPLIT_OF)})(?=[/_.\d-])", re.IGNORECASE)
_WORDS = tuple(_SPLIT_OF)


def list_names(names: Collection[str]) -> list[str]:
    """The names that end as a split's list does. One search of them all clears most large folders."""
    joined = "\n".join(names).lower()
    if not any(words[0] in joined for words in _SPELLINGS):
        return []
    likely = (name for name in names if name.rstrip("0123456789").lower().endswith(_WORDS))
    return list(filter(LIST_NAME.search, likely))


def spellings(split: str) -> tuple[str, ...]:
    return (split, *next((words for words in _SPELLINGS if split.lower() in words), ()))


def parsed(name: str) -> tuple[str, str] | None:
    """The split in a name such as val2017 or obj_train_data, and the name's other words."""
    spaced = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("train val", "trainval")
    words = _JOINED.sub(r"\1 \2", spaced).split()
    found = [word for word in words if word in _SPLIT_OF] or [word for word in words if word in _OTHER_SPLITS]
    if len(found) != 1:
        return None
    return _SPLIT_OF.get(found[0], found[0]), " ".join(word for word in words if word not in found)


def are_several(places: Iterable[str]) -> bool:
    """One folder called train may hold trains, and train_station is not the sibling of test_track."""
    kinds = {kind for place in places if (kind := parsed(place.rpartition("/")[2]))}
    rests = {rest for _, rest in kinds}
    return len(rests) < len(kinds) or ("" in rests and len({split for split, _ in kinds}) > 1)


def is_sibling(place: str, chosen: str) -> bool:
    """Whether a folder is surely a split like the chosen one. Beside val, train_station may be a scene."""
    rest, chosen_rest = ((parsed(path.rpartition("/")[2]) or ("", ""))[1] for path in (place, chosen))
    return rest in ("", chosen_rest)


def is_named(path: str, split: str) -> bool:
    """Whether the path belongs to that split, as instances_val2017.json, labels/val and val/labels are."""
    folder, name = os.path.split(os.path.abspath(path))
    if os.path.isfile(path) and _stands_for(name.partition(".")[0], split):
        return True
    plain = (part for part in (name, os.path.basename(folder)) if not (parsed(part) or ("", ""))[1])
    return any(_stands_for(part, split) for part in plain)


def check_named(path: str, source: str, split: str | None, known: Iterable[str] = ()) -> None:
    """Refuses a split that was asked of an input which has none to choose from."""
    if split is not None and not is_named(path, split):
        raise InputError(
            f"{source} has no split {split!r} (it has: {', '.join(known) or 'none'}); check --split "
            "(split=), or leave it out to score all of this input",
            "split",
            source,
        )


def folders(ids: Iterable[str]) -> list[str]:
    """The outermost folders of these relative paths that are named for a split."""
    parents, found = {id.rpartition("/")[0] for id in ids if "/" in id}, set()
    for parts in (parent.split("/") for parent in parents):
        if depth := next((depth for depth, part in enumerate(parts, 1) if parsed(part)), None):
            found.add("/".join(parts[:depth]))
    if len(found) == 1:
        # A folder such as training_data may be the whole dataset.
        start = f"{min(found)}/"
        inner = folders(f"{parent[len(start) :]}/" for parent in parents if parent.startswith(start))
        if are_several(inner):
            return [start + place for place in inner]
    return sorted(found)


def choose(source: str, places: list[str], split: str | None, default: str | None) -> str | None:
    """The split's place. None if the places are not several splits, and none is the one asked for."""
    names = {place: place.rpartition("/")[2] for place in places}
    several = are_several(places)
    wanted = split or (default if several else None)
    found = [place for place in places if names[place] == wanted]
    found = found or [place for place in places if wanted and _stands_for(names[place], wanted)]
    if len(found) == 1:
        return found[0]
    if several or found:
        fault = f"has no single one for the split {wanted!r}" if wanted else "is not scored whole"
        raise InputError(
            f"{source} holds several splits, and {fault} (it has: {', '.join(places[:8])}); choose with "
            "--split (split=), or give that split's own path",
            "split",
            source,
        )
    return None


def _stands_for(name: str, split: str) -> bool:
    kind = parsed(name)
    if split.lower() in _SPLIT_OF:
        return kind is not None and kind[0] == _SPLIT_OF[split.lower()]
    return re.search(rf"(?<![^\W_]){re.escape(split)}(?![^\W_])", name, re.IGNORECASE) is not None
