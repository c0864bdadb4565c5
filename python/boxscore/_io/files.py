"""What a file's name and its text tell, before any reader sees it."""

from __future__ import annotations

import io
import os
import re
from typing import Any

from .. import _core
from .._base.errors import InputError

PARQUET_EXTENSIONS = (".parquet", ".parq", ".pq")
YAML_EXTENSIONS = (".yaml", ".yml")
MAX_NAMES_BYTES = 4 << 20
_MAX_LIST_BYTES = 256 << 20


def printable(name: str) -> str:
    """A file's name may hold bytes that are no text, and those cannot cross into the engine's messages."""
    return name.encode(errors="backslashreplace").decode()


def extension(path: str) -> str:
    """The extension in lower case, and within any gzip."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def is_yaml(path: str) -> bool:
    return extension(path) in YAML_EXTENSIONS


def head(path: str) -> str:
    """Enough of a file to tell what kind it is."""
    return _core.read_text(path, None)


def first_line(path: str) -> str:
    return re.split("[\r\n]", head(path).strip(), maxsplit=1)[0].strip()


def lines(path: str, limit: int = _MAX_LIST_BYTES) -> list[str]:
    """The lines that have content."""
    return [line.strip() for line in _core.read_text(path, limit).splitlines() if line.strip()]


def load(path: str) -> Any:
    """YAML or JSON. Scalars stay text, so a class named "no" or "010" keeps its name; no tag is obeyed."""
    import json

    import yaml

    text, kind = _core.read_text(path, MAX_NAMES_BYTES), "JSON" if extension(path) == ".json" else "YAML"
    try:
        if kind == "JSON":
            return json.loads(text, parse_int=str, parse_float=str)
        return yaml.load(io.StringIO(text), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        problem = " ".join(str(error).replace('in "<file>", ', "at ").split())
        raise InputError(f"{path} is not valid {kind}: {problem[:300]}; repair it", "format", path) from None
    except RecursionError:
        message = f"{path} is nested too deeply to be a list of names or a data.yaml"
        raise InputError(message, "limit", path) from None


def is_given(value: object) -> bool:
    """Whether a value that `load` returned is not null."""
    return value not in (None, "", "null", "~")


def is_count(value: object) -> bool:
    return isinstance(value, str) and value.isdecimal() and len(value) < 7 and int(value) > 0
