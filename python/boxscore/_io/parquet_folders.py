"""Finds the files that hold a Parquet table's rows."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote

from .._base.errors import InputError
from . import splits
from .arrow import Layout, pyarrow, reading
from .files import PARQUET_EXTENSIONS
from .folders import table_format
from .options import ReadOptions
from .tables import BoxTable, ParquetFile


def open_table(source: str, path: str, options: ReadOptions) -> BoxTable:
    files = _parquet_files(source, path)
    return BoxTable(source, [(file, Layout.of(file.source, file.names(), options)) for file in files])


def _parquet_files(source: str, path: str) -> list[ParquetFile]:
    """A file, or a folder's files in natural order."""
    root = Path(os.path.abspath(path))
    if not root.is_dir():
        return [ParquetFile(source, str(root), {})]
    # The table that a partition belongs to decides which of its files count.
    top = root
    while "=" in top.name:
        top = top.parent
    if top.name == "data" and table_format(str(top.parent)) == "Iceberg":
        top = top.parent
    with reading(source):
        found = {
            file.relative_to(root).as_posix(): columns
            for file, columns in _live_files(source, root, top, set())
        }
    if not found:
        raise InputError(
            f"{source} holds no Parquet files ({', '.join(PARQUET_EXTENSIONS)}); check the path",
            "format",
            source,
        )

    def part(name: str) -> ParquetFile:
        pairs = (map(unquote, folder.split("=", 1)) for folder in name.split("/")[:-1] if "=" in folder)
        constants = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
        return ParquetFile(os.path.join(source, name), str(root / name), constants | found[name])

    names = sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    parts, named = list(map(part, names)), [splits.IN_PATH.search(name) for name in names]
    if not all(named):
        return parts
    return [
        replace(file, constants=file.constants | {"split": file.constants.get("split", split[1])})
        for file, split in zip(parts, filter(None, named), strict=True)
    ]


def _live_files(
    source: str, folder: Path, top: Path, seen: set[Path]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each live file, with the columns that a log gives it. `top` is the folder, or the table it is in."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if (kind := table_format(str(top))) == "Delta Lake":
        yield from (live for live in _delta_files(source, top) if live[0].is_relative_to(folder))
        return
    if kind:
        _refuse_table(source, f"is kept by {kind}, whose deleted rows stay in its files")
    # Names that start with _ or . are a writer's notes or unfinished files.
    for path in sorted(entry for entry in folder.iterdir() if entry.name[0] not in "_."):
        if path.is_dir():
            yield from _live_files(source, path, path, seen)
        elif path.name.lower().endswith(PARQUET_EXTENSIONS):
            yield path, {}
        elif path.is_file():
            with path.open("rb") as file:
                if file.read(4) == b"PAR1":
                    raise InputError(
                        f"{source} holds {path.name}, which is Parquet by another name; end its name with "
                        ".parquet if it is part of the table, or else move it",
                        "format",
                        source,
                    )


def _delta_files(source: str, table: Path) -> list[tuple[Path, dict[str, Any]]]:
    """Replays the log from its last checkpoint, or from its start."""
    log = table / "_delta_log"
    commits, checkpoints = (
        {int(path.name[:20]): path for path in log.glob("[0-9]" * 20 + ending)}
        for ending in (".json", ".checkpoint.parquet")
    )
    start = max(checkpoints, default=-1)
    versions = range(start + 1, max([start, 0, *commits]) + 1)
    if not all(version in commits for version in versions):
        _refuse_table(source, "is a Delta Lake table whose log lacks some versions")
    live: dict[str, Any] = {}
    try:
        actions = []
        if checkpoints:
            saved = pyarrow("pyarrow.parquet").ParquetFile(checkpoints[start]).read()
            # Its removals are already applied.
            actions = saved.drop_columns({"remove"} & {*saved.column_names}).to_pylist()
        for version in versions:
            commit = [json.loads(line) for line in commits[version].read_bytes().splitlines() if line.strip()]
            # A commit may remove a file and add it again, in either order.
            actions += sorted(commit, key=lambda action: "add" in action)
        for action in actions:
            settings = dict((action.get("metaData") or {}).get("configuration") or ())
            if action.get("sidecar") or settings.get("delta.columnMapping.mode", "none") != "none":
                _refuse_table(source, "is a Delta Lake table with mapped columns or sidecar files")
            if removed := action.get("remove"):
                live.pop(unquote(removed["path"]), None)
            if added := action.get("add"):
                live[unquote(added["path"])] = added
        if any(added.get("deletionVector") for added in live.values()):
            _refuse_table(
                source, "is a Delta Lake table with deletion vectors, so its files hold deleted rows"
            )
        columns = {name: dict(added.get("partitionValues") or ()) for name, added in live.items()}
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        _refuse_table(source, "is a Delta Lake table whose log cannot be read")
    # The log is data, so it may only pick among the files that lie in the folder.
    present = {path.relative_to(table).as_posix(): path for path in table.rglob("*")}
    if missing := columns.keys() - present.keys():
        _refuse_table(source, f"is a Delta Lake table that lacks its file {min(missing)[:200]!r}")
    return [(present[name], values) for name, values in columns.items()]


def _refuse_table(source: str, problem: str) -> NoReturn:
    raise InputError(
        f"{source} {problem}; read it with its own library, and pass the dataframe or export it as Parquet",
        "format",
        source,
    )
