"""The formats that are read, a row each. A reader is loaded only when its format comes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

from .. import _core
from .._base.errors import InputError
from .._protocol import GEOMETRIES
from .files import PARQUET_EXTENSIONS, YAML_EXTENSIONS
from .options import ReadOptions, refuse_columns

# A table cannot hold these, so a dataframe that has them is read as arrays.
ARRAY_SHAPES = frozenset(row.key for row in GEOMETRIES.values() if not row.is_box)


class Format(NamedTuple):
    # It is given the input's name in messages, its data, and the options.
    read: Callable[[str, Any, ReadOptions], _core.Dataset]
    # A file with one of these is taken to be in this format.
    extensions: tuple[str, ...] = ()


def _coco(name: str, path: str, options: ReadOptions) -> _core.Dataset:
    refuse_columns(name, "COCO JSON", options)
    if options.side == "truth" and options.split is not None:
        from .splits import check_named

        check_named(path, name, options.split)
    return _core.read_coco(name, path, options)


def _per_image(format: str | None, name: str, path: str, options: ReadOptions) -> _core.Dataset:
    from . import per_image

    return per_image.read(name, path, format, options)


def _batches(name: str, table: Any, options: ReadOptions) -> _core.Dataset:
    if not GEOMETRIES[options.geometry].is_box and table.shaped_frame is not None:
        from .arrays import read_columns
        from .frames import as_arrays

        return read_columns(name, as_arrays(table.shaped_frame), options)
    return _core.read_table(name, table.rows(options.threads), options)


@cache
def _arrays() -> ModuleType:
    """A training loop asks for every batch, and an import statement would take ten times as long."""
    from . import arrays

    return arrays


def _on_cluster_only(name: str, frame: Any, options: ReadOptions) -> _core.Dataset:
    raise InputError(f"{name} is a Dask dataframe; score it with boxscore.dask.evaluate", place=name)


# These are the formats that a user can name.
FILE_FORMATS = {
    "coco": Format(_coco, ("", ".json", ".jsonl", ".ndjson")),
    "yolo": Format(partial(_per_image, "yolo"), (".txt", *YAML_EXTENSIONS)),
    "voc": Format(partial(_per_image, "voc"), (".xml",)),
    "dota": Format(partial(_per_image, "dota")),
    "text": Format(partial(_per_image, "text")),
    "table": Format(_core.read_table, (".csv", ".tsv")),
    "parquet": Format(_batches, PARQUET_EXTENSIONS),
}
FORMATS = FILE_FORMATS | {
    # The files inside decide whether a folder is YOLO's, VOC's, DOTA's or plain text.
    "folder": Format(partial(_per_image, None)),
    "frame": Format(_batches),
    "rows": Format(_core.read_table),
    "dask frame": Format(_on_cluster_only),
    "coco data": Format(_core.read_coco),
    "entries": Format(lambda name, data, options: _arrays().read_mappings(name, data, options)),
    "columns": Format(lambda name, data, options: _arrays().read_columns(name, data, options)),
}
