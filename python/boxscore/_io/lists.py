"""The small files that accompany boxes: class names, class maps and image sizes."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from .._base.arguments import floats
from .._base.errors import InputError
from .._base.labels import Label, as_id
from .files import MAX_NAMES_BYTES, YAML_EXTENSIONS, extension, lines, load

_DOCUMENTS = (*YAML_EXTENSIONS, ".json")
_TABLES = (".csv", ".tsv")

# Headers, without case or punctuation, the likeliest first.
_ID_TITLES = ("id", "classid", "categoryid", "labelid", "index", "idx", "number", "label", "class")
_NAME_TITLES = ("name", "names", "classname", "categoryname", "displayname", "labelname", "class", "label")
_FROM_TITLES = ("from", "predicted", "prediction", "source", "old", *_ID_TITLES)
_TO_TITLES = ("to", "true", "truth", "target", "new", *_NAME_TITLES)
_NUMBERED = re.compile(r"([0-9]{1,9})(\s*[,;:\t]\s*|\s+)(\w.*)")


def names(given: Any, what: str) -> list[tuple[Label, str]]:
    """Labels and names, from a list (label = position), a mapping or a file."""
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        if extension(path) in _DOCUMENTS:
            return yaml_names(load(path), path)
        return names(_table_names(path) if extension(path) in _TABLES else _line_names(path), path)
    if not hasattr(given, "__len__") or isinstance(given, set | frozenset | bytes):
        raise InputError(
            f"{what} is a {type(given).__name__}; give a list of names, or a mapping from label to name"
        )
    if len(given) > _core.MAX_CLASSES:
        raise InputError(
            f"{what} lists more than {_core.MAX_CLASSES} classes, which is the limit", "limit", what
        )
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
    return [(as_id(label, what), str(as_id(_scalar(name, what), what))) for label, name in pairs]


def yaml_names(data: Any, path: str) -> list[tuple[Label, str]]:
    # A data.yaml with "nc" alone is no mapping from name to label.
    if isinstance(data, dict) and not _numbers(data) and ("nc" in data or not _numbers(data.values())):
        data = data.get("names")
    # Where the names are digits too, the labels are the side that counts from 0.
    if (
        isinstance(data, dict)
        and _numbers(data.values())
        and (not _numbers(data) or (_counts(data.values()) and not _counts(data) and not _counts(data, 1)))
    ):
        return names(_once([(label, name) for name, label in data.items()], path), path)
    if isinstance(data, str) and data and "\0" not in data:
        return names(_line_names(os.path.join(os.path.dirname(path), data)), path)
    if not data or not isinstance(data, dict | list):
        raise InputError(f'{path} has no "names"; add the list of class names', "format", path)
    return names({_label(key): name for key, name in data.items()} if isinstance(data, dict) else data, path)


def class_map(given: Any) -> list[tuple[Label, Label]]:
    if isinstance(given, str) and given == "coco80":
        return list(enumerate(_core.COCO80_IDS))
    if isinstance(given, str) and given == "coco91":
        return [(id, position) for position, id in enumerate(_core.COCO80_IDS)]
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        pairs = _once(_mapped(path), path, _core.class_label)
        # The code 01 is a name in a table, and the number 1 among YOLO's rows.
        padded = {_label(label): to for label, to in pairs.items() if isinstance(label, str)}
        return [(label, _core.class_label(to)) for label, to in (padded | pairs).items()]
    if not isinstance(given, Mapping):
        raise InputError(
            f'class_map is a {type(given).__name__}; give "coco80", "coco91", a mapping or a file'
        )
    return [(as_id(label, "class_map"), as_id(to, "class_map")) for label, to in given.items()]


def image_sizes(given: Any) -> list[tuple[Label, list[float]]]:
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        if os.path.isdir(path := os.fspath(given)) or extension(path) in _DOCUMENTS:
            raise InputError(
                f"{path} is not a table; give a CSV file of image, width and height", "format", path
            )
        return _core.read_image_sizes(path)
    if not isinstance(given, Mapping):
        raise InputError(
            f"image_sizes is a {type(given).__name__}; give a file, or a mapping to (width, height)"
        )
    sizes = []
    for image, size in given.items():
        lengths = floats(size, f"the size of image {image!r}")
        if lengths.shape != (2,) or not all(0 < length < math.inf for length in lengths):
            raise InputError(f"the size of image {image!r} is {size!r}; give a positive width and height")
        sizes.append((as_id(image, "image_sizes"), lengths.tolist()))
    return sizes


def _line_names(path: str) -> list[str] | dict[Label, str]:
    """A name per line; on every line a label and its name, as in "0: cat"; or one line of names."""
    found = lines(path, MAX_NAMES_BYTES)
    parts = [match.groups() for match in map(_NUMBERED.fullmatch, found) if match]
    # "1,5" and "12:30" are names, unless what comes first in each counts the lines.
    if any(name[0].isdigit() and not gap.startswith(": ") for _, gap, name in parts):
        parts = parts if len(parts) > 1 and _counts(label for label, *_ in parts) else []
    if len(found) == 1 and "," in found[0] and not parts:
        return [name for part in found[0].strip("[]").split(",") if (name := part.strip(" '\""))]
    if not parts or len(parts) < len(found):
        return found
    # "10 euro" and "20 euro" are names, and so are "0 stars" and "1 stars".
    spaced = not parts[0][1].strip(" ")
    if spaced and (int(parts[0][0]) != 0 or len({name for *_, name in parts}) < len(parts)):
        return found
    return _once([(label, name) for label, _, name in parts], path)


def _table_names(path: str) -> list[str] | dict[Label, str]:
    pairs = _table_pairs(path, _ID_TITLES, _NAME_TITLES)
    if not pairs:
        column = [cell for line in lines(path, MAX_NAMES_BYTES) if (cell := line.strip(',;\t"'))]
        return column[1:] if column and _plain(column[0]) in _NAME_TITLES else column
    numeric = [isinstance(_label(cell), int) for cell in pairs[-1]]
    if numeric == [False, True]:
        pairs = [(label, name) for name, label in pairs]
    # Above numbered rows, the others are titles.
    first = next(at for at, pair in enumerate(pairs) if not any(numeric) or isinstance(_label(pair[0]), int))
    return _once(pairs[first:], path)


def _mapped(path: str) -> list[tuple[str, str]]:
    """Each predicted class, and its true class."""
    if extension(path) in _TABLES and (pairs := _table_pairs(path, _FROM_TITLES, _TO_TITLES)):
        return pairs
    if extension(path) not in _DOCUMENTS:
        return [_pair(line, path) for line in lines(path, MAX_NAMES_BYTES) if not line.startswith("#")]
    data = load(path)
    if not isinstance(data, dict | list):
        raise InputError(
            f"{path} is not a class map; give a mapping from predicted class to true class", "format", path
        )
    items = data.items() if isinstance(data, dict) else enumerate(data)
    return [(str(label), str(as_id(_scalar(to, path), path))) for label, to in items]


def _pair(line: str, path: str) -> tuple[str, str]:
    fields = re.split(r"[,;:\t=]>?|->", line, maxsplit=1)
    fields = [field.strip(' \t"') for field in (fields if len(fields) == 2 else line.split(maxsplit=1))]
    if len(fields) != 2:
        raise InputError(
            f"{path} has the line {line[:80]!r}; give a predicted class, then its true class", "format", path
        )
    return fields[0], fields[1]


def _table_pairs(path: str, keys: Sequence[str], values: Sequence[str]) -> list[tuple[str, str]]:
    """The two columns with such titles or, without a header, the only two."""
    rows = _core.read_class_rows(path)
    for at, row in enumerate(rows[:100]):
        titles = list(map(_plain, row))
        key = next((titles.index(title) for title in keys if title in titles), None)
        others = (titles.index(title) for title in values if title in titles)
        value = next((column for column in others if column != key), None)
        if key is not None and value is not None:
            return [(row[key], row[value]) for row in rows[at + 1 :]]
    filled = [column for column in zip(*rows, strict=True) if any(column)]
    if len(filled) > 2:
        raise InputError(
            f"{path} has {len(filled)} columns; head two of them {keys[0]!r} and {values[0]!r}, or keep two",
            "columns",
            path,
        )
    return list(zip(*filled, strict=True))


def _numbers(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) and isinstance(_label(value), int) for value in values)


def _counts(values: Iterable[str], start: int = 0) -> bool:
    labels = list(map(_label, values))
    return set(labels) == set(range(start, start + len(labels)))


def _plain(title: str) -> str:
    return "".join(filter(str.isalnum, title.lower()))


def _label(text: str) -> Label:
    return _core.class_label(text, padded=True)


def _once(
    pairs: list[tuple[str, str]], path: str, label: Callable[[str], Label] = _label
) -> dict[Label, str]:
    found: dict[Label, str] = {}
    for key, value in pairs:
        if not key or not value:
            raise InputError(
                f"{path}: {(key or value)[:80]!r} stands alone; fill in its pair, or remove it",
                "format",
                path,
            )
        if found.setdefault(label(key), value) != value:
            raise InputError(
                f"{path} lists class {key[:80]!r} twice, with two meanings; keep one", "classes", path
            )
    return found


def _scalar(value: Any, what: str) -> Any:
    # The message does not show the value, since a few YAML aliases can stand for a list of any size.
    if isinstance(value, list | dict):
        raise InputError(
            f"{what} has a list or a mapping where a class belongs; give plain names", "format", what
        )
    return value
