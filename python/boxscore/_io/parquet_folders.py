"""Finds the files that hold a Parquet table's rows."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn
from urllib.parse import unquote

from .._base.errors import InputError
from . import splits
from .arrow import Layout, pyarrow, reading
from .files import PARQUET_EXTENSIONS
from .folders import table_kind
from .locations import Location, OpenFile, Place, RemotePath
from .options import ReadOptions
from .parquet import Parquet
from .tables import BoxTable, ParquetFile

# Reading a footer from a store is mostly waiting.
_FOOTERS_AT_ONCE = 8

# The names that lead from a folder to one of its files, and the columns that a log gives that file.
_Found = tuple[tuple[str, ...], dict[str, Any]]


def open_table(location: Location, options: ReadOptions) -> BoxTable:
    parts, layouts = [], dict[tuple[str, ...], Layout]()
    for file in parquet_files(location):
        if (names := tuple(file.names())) not in layouts:
            layouts[names] = Layout.of(file.source, list(names), options)
        parts.append((file, layouts[names]))
    return BoxTable(location.name, parts, location)


def parquet_files(location: Location) -> list[ParquetFile]:
    """A file, or a folder's files in natural order, each with its footer read."""
    if isinstance(location, OpenFile) or not location.is_folder():
        files = [ParquetFile(Parquet(location), {})]
    else:
        files = _folder_files(location)
    if isinstance(location, RemotePath) and len(files) > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
            list(pool.map(ParquetFile.count, files))
    else:
        list(map(ParquetFile.count, files))
    return files


def _folder_files(root: Place) -> list[ParquetFile]:
    source = root.name
    # The table that a partition belongs to decides which of its files count.
    top, within = root, tuple[str, ...]()
    while "=" in top.basename:
        top, within = top.parent(), (top.basename, *within)
    if top.basename == "data" and _outer_kind(top.parent()) == "Iceberg":
        _refuse_kept(source, "Iceberg")
    kind = _outer_kind(top) if within else None
    with reading(source):
        if kind == "Delta Lake":
            live = _delta_files(source, top)
            listed = [(path[len(within) :], values) for path, values in live if path[: len(within)] == within]
        elif kind:
            _refuse_kept(source, kind)
        else:
            listed = list(_live_files(source, root, set()))
    found = {"/".join(path): values for path, values in listed}
    if not found:
        raise InputError(
            f"{source} holds no Parquet files ({', '.join(PARQUET_EXTENSIONS)}); check the path",
            "format",
            source,
        )

    def part(name: str) -> ParquetFile:
        pairs = (map(unquote, folder.split("=", 1)) for folder in name.split("/")[:-1] if "=" in folder)
        constants = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
        return ParquetFile(Parquet(root.child(name)), constants | found[name])

    names = sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    parts, named = list(map(part, names)), [splits.IN_PATH.search(name) for name in names]
    if not all(named):
        return parts
    return [
        replace(file, constants=file.constants | {"split": file.constants.get("split", split[1])})
        for file, split in zip(parts, filter(None, named), strict=True)
    ]


def _kind(folder: Place, entries: dict[str, bool]) -> str | None:
    return table_kind(lambda name: entries.get(name, False), lambda name: folder.child(name).entries())


def _outer_kind(folder: Place) -> str | None:
    """A user may have the right to list only the folder that they named."""
    try:
        return _kind(folder, folder.entries())
    except InputError:
        return None


def _live_files(source: str, folder: Place, seen: set[str]) -> Iterator[_Found]:
    if folder.identity in seen:
        return
    seen.add(folder.identity)
    entries = folder.entries()
    if (kind := _kind(folder, entries)) == "Delta Lake":
        yield from _delta_files(source, folder)
        return
    if kind:
        _refuse_kept(source, kind)
    # Names that start with _ or . are a writer's notes or unfinished files.
    for name in sorted(name for name in entries if name[:1] not in "_."):
        if entries[name]:
            inner = _live_files(source, folder.child(name), seen)
            yield from (((name, *path), values) for path, values in inner)
        elif name.lower().endswith(PARQUET_EXTENSIONS):
            yield (name,), {}
        elif _begins_as_parquet(folder.child(name)):
            raise InputError(
                f"{source} holds {name}, which is Parquet by another name; end its name with .parquet if it "
                "is part of the table, or else move it",
                "format",
                source,
            )


def _begins_as_parquet(file: Place) -> bool:
    is_broken_link = not isinstance(file, RemotePath) and not os.path.exists(file.path)
    return not is_broken_link and _content(file, 4) == b"PAR1"


def _content(file: Place, most: int | None = None) -> bytes:
    with file.open()[0] as handle:
        return bytes(handle.read(most))


def _delta_files(source: str, table: Place) -> list[_Found]:
    """Replays the log from its last checkpoint, or from its start."""
    log = table.child("_delta_log")
    logged = log.entries()
    commits, checkpoints = (
        {int(name[:20]): log.child(name) for name in logged if re.fullmatch("[0-9]{20}" + ending, name)}
        for ending in (r"\.json", r"\.checkpoint\.parquet")
    )
    start = max(checkpoints, default=-1)
    versions = range(start + 1, max([start, 0, *commits]) + 1)
    if not all(version in commits for version in versions):
        _refuse_table(source, "is a Delta Lake table whose log lacks some versions")
    live: dict[str, Any] = {}
    try:
        actions = []
        if checkpoints:
            with checkpoints[start].open()[0] as handle:
                saved = pyarrow("pyarrow.parquet").ParquetFile(handle).read()
            # Its removals are already applied.
            actions = saved.drop_columns({"remove"} & {*saved.column_names}).to_pylist()
        for version in versions:
            commit = [json.loads(line) for line in _content(commits[version]).splitlines() if line.strip()]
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
        if not all(isinstance(value, str | None) for values in columns.values() for value in values.values()):
            raise TypeError
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        _refuse_table(source, "is a Delta Lake table whose log cannot be read")
    listings: dict[Sequence[str], dict[str, bool]] = {}

    # The log is data, so it may only pick among the files that lie in the folder.
    def is_present(path: Sequence[str]) -> bool:
        for depth, name in enumerate(path):
            if (folder := path[:depth]) not in listings:
                listings[folder] = (table.child("/".join(folder)) if folder else table).entries()
            if listings[folder].get(name) != (depth < len(path) - 1):
                return False
        return True

    found = [(tuple(name.split("/")), values) for name, values in columns.items()]
    if missing := ["/".join(path) for path, _ in found if not is_present(path)]:
        _refuse_table(source, f"is a Delta Lake table that lacks its file {min(missing)[:200]!r}")
    return found


def _refuse_kept(source: str, kind: str) -> NoReturn:
    _refuse_table(source, f"is kept by {kind}, whose deleted rows stay in its files")


def _refuse_table(source: str, problem: str) -> NoReturn:
    raise InputError(
        f"{source} {problem}; read it with its own library, and pass the dataframe or export it as Parquet",
        "format",
        source,
    )
