"""The small files that accompany boxes: class names, class maps, image sizes and YAML."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._columns import as_id
from .._errors import InputError
from .._values import Label, floats

_YAML = (".yaml", ".yml", ".json")
_MAX_YAML_BYTES = 4 << 20
_MAX_LIST_BYTES = 256 << 20


def lines(path: str) -> list[str]:
    """The lines that have content."""
    try:
        text = _read(path, _MAX_LIST_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return [line.strip() for line in text.splitlines() if line.strip()]


def first_line(path: str) -> str:
    """Enough to tell what kind of file this is."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(1 << 16).strip().partition("\n")[0].strip()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def load_yaml(path: str) -> Any:
    """Every scalar stays text, so that a class named "no" or "010" keeps its name, and no tag is obeyed."""
    import yaml

    try:
        return yaml.load(_read(path, _MAX_YAML_BYTES), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a list of names or a data.yaml") from None


def names(given: Any, what: str) -> list[tuple[Label, str]]:
    """Labels and names, from a list (label = position), a mapping or a file."""
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        return yaml_names(load_yaml(path), path) if path.lower().endswith(_YAML) else names(lines(path), path)
    if not hasattr(given, "__len__") or isinstance(given, set | frozenset | bytes):
        raise InputError(
            f"{what} is a {type(given).__name__}; give a list of names, or a mapping from label to name"
        )
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
    return [(as_id(label, what), str(as_id(_scalar(name, what), what))) for label, name in pairs]


def yaml_names(data: Any, path: str) -> list[tuple[Label, str]]:
    if isinstance(data, dict) and not all(isinstance(_label(key), int) for key in data):
        data = data.get("names")
    if isinstance(data, str) and data:
        return names(lines(os.path.join(os.path.dirname(path), data)), path)
    if not data:
        raise InputError(f'{path} has no "names"; add the list of class names')
    return names({_label(key): name for key, name in data.items()} if isinstance(data, dict) else data, path)


def class_map(given: Any) -> list[tuple[Label, Label]]:
    if isinstance(given, str) and given == "coco80":
        return list(enumerate(_core.coco80_ids()))
    if isinstance(given, str) and given == "coco91":
        return [(id, position) for position, id in enumerate(_core.coco80_ids())]
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        data = load_yaml(path) if path.lower().endswith(_YAML) else _pairs(path)
        if not isinstance(data, dict | list):
            raise InputError(f"{path} is not a class map; give a mapping from predicted class to true class")
        items = (
            data.items() if isinstance(data, dict) else ((str(index), to) for index, to in enumerate(data))
        )
        return [(_label(label), _label(_scalar(to, path))) for label, to in items]
    if not isinstance(given, Mapping):
        raise InputError(
            f'class_map is a {type(given).__name__}; give "coco80", "coco91", a mapping or a file'
        )
    return [(as_id(label, "class_map"), as_id(to, "class_map")) for label, to in given.items()]


def image_sizes(given: Any) -> list[tuple[Label, float, float]]:
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        return _core.read_image_sizes(os.fspath(given))
    if not isinstance(given, Mapping):
        raise InputError(
            f"image_sizes is a {type(given).__name__}; give a file, or a mapping to (width, height)"
        )
    sizes = []
    for image, size in given.items():
        lengths = floats(size, f"the size of image {image!r}")
        if lengths.shape != (2,) or not all(0 < length < math.inf for length in lengths):
            raise InputError(f"the size of image {image!r} is {size!r}; give a positive width and height")
        sizes.append((as_id(image, "image_sizes"), float(lengths[0]), float(lengths[1])))
    return sizes


def _read(path: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            size, data = os.fstat(file.fileno()).st_size, bytearray()
            while size <= limit and (block := file.read(1 << 20)):
                data += block
                size = max(size, len(data))
            if size > limit:
                raise InputError(f"{path} is larger than the limit of {limit >> 20} MiB for such a file")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return bytes(data)


def _pairs(path: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for line in lines(path):
        fields = [field.strip(' "') for field in re.split(r"[,;:\t]", line) if field.strip(' "')]
        fields = line.split(maxsplit=1) if len(fields) == 1 else fields
        if fields and (len(fields) != 2 or pairs.setdefault(fields[0], fields[1]) != fields[1]):
            raise InputError(
                f"{path} has the line {line[:80]!r}; give each predicted class once, then its true class"
            )
    return pairs


def _label(text: str) -> Label:
    return int(text.partition(".")[0]) if re.fullmatch(r"-?[0-9]{1,99}(\.0*)?", text) else text


def _scalar(value: Any, what: str) -> Any:
    # Never shown: a few YAML aliases can stand for a list of any size.
    if isinstance(value, list | dict):
        raise InputError(f"{what} has a list or a mapping where a class belongs; give plain names")
    return value
