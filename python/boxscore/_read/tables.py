"""Parquet files and dataframes, read a batch at a time."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np

from .. import _core
from .._errors import InputError
from .._values import Label
from .arrow import Batch, Columns, Layout, NamedLabel, plain, pyarrow, reading

# A batch's columns stay in a core's cache while they are converted.
BATCH_ROWS = 1 << 16
EXTENSIONS = (".parquet", ".parq", ".pq")

# A closed range of images' keys.
Keys = tuple[int, int]
# An image's further names, and its size.
_Stated = tuple[Sequence[str], Sequence[float] | None]


@dataclass(frozen=True)
class Frame:
    """A table in memory. `table` has the columns that its layout uses, each named by its position."""

    source: str
    header: list[str]
    table: Any

    def count(self) -> int:
        return int(self.table.num_rows)

    def split(self, rows: int) -> list[Frame]:
        return [self]

    def batches(self, layout: Layout, keys: Keys | None) -> Iterator[Batch]:
        start = 0
        with reading(self.source):
            for batch in self.table.to_batches(BATCH_ROWS):
                columns = {at: (self.header[at], plain(batch[str(at)])) for at in layout.used()}
                yield Batch(self.source, np.arange(start, start := start + len(batch)), layout, columns)


@dataclass(frozen=True)
class ParquetFile:
    """`constants` are the columns that its folders name, as in label=cat/part-0.parquet."""

    source: str
    path: str
    constants: dict[str, Label]
    # None is all of the row groups.
    groups: range | None = None

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._open().schema_arrow.names, *self.constants]))

    def count(self) -> int:
        return int(self._open().metadata.num_rows)

    def split(self, rows: int) -> list[ParquetFile]:
        """Runs of row groups, with about `rows` in each."""
        groups = self._open().num_row_groups
        step = max(1, groups * rows // max(self.count(), 1))
        return [replace(self, groups=range(groups)[first : first + step]) for first in range(0, groups, step)]

    def batches(self, layout: Layout, keys: Keys | None) -> Iterator[Batch]:
        """Row groups are passed over if their statistics show no image with a key in the range."""
        file, names = self._open(), self.names()
        stored = [names[at] for at in layout.used() if at < len(file.schema_arrow)]

        def column(batch: Any, name: str) -> Any:
            return plain(
                batch[name] if name in stored else pyarrow().repeat(self.constants[name], len(batch))
            )

        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        starts = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
        for group in self.groups or range(len(groups)):
            if keys and not _may_hold(groups[group], names[layout.image], keys):
                continue
            start = starts[group]
            with reading(self.source):
                for batch in file.iter_batches(BATCH_ROWS, [group], stored):
                    columns = {at: (names[at], column(batch, names[at])) for at in layout.used()}
                    yield Batch(self.source, np.arange(start, start := start + len(batch)), layout, columns)

    def _open(self) -> Any:
        parquet = pyarrow("pyarrow.parquet")
        # With a buffer, a column of a large row group is not read whole.
        with reading(self.source):
            return parquet.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False)


def _may_hold(group: Any, image: str, keys: Keys) -> bool:
    for chunk in map(group.column, range(group.num_columns)):
        known = chunk.statistics if chunk.path_in_schema == image else None
        # Only the keys of 64-bit integers keep their order.
        if known and known.has_min_max and type(known.min) is int and known.max < 2**63:
            low, high = _core.shard_keys((np.array([known.min, known.max], np.int64), None)).tolist()
            return bool(low <= keys[1] and keys[0] <= high)
    return True


def holds_parquet(path: str) -> bool:
    """By its name or, for a folder that is no dataset of per-image files, by what lies directly in it."""
    if path.lower().rstrip("/\\").endswith(EXTENSIONS):
        return True
    if not os.path.isdir(path):
        return False
    with reading(path), os.scandir(path) as entries:
        found = False
        for entry in entries:
            name = entry.name.lower()
            if name.endswith((".txt", ".xml", "data.yaml")) and not name.startswith(("_", ".", "readme")):
                return False
            found |= name.endswith(EXTENSIONS) or ("=" in name and entry.is_dir())
        return found and not any(os.path.isdir(os.path.join(path, own)) for own in ("labels", "Annotations"))


def parquet_files(source: str, path: str) -> list[ParquetFile]:
    """A file, or a folder's files in natural order. Names that start with _ or . are writers' own notes."""
    path = os.path.abspath(path)
    if not os.path.isdir(path):
        return [ParquetFile(source, path, {})]
    found = []
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if name[0] not in "_."]
        own = (name for name in names if name[0] not in "_." and name.lower().endswith(EXTENSIONS))
        found += [os.path.relpath(os.path.join(folder, name), path) for name in own]
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))

    def file(name: str) -> ParquetFile:
        pairs = (folder.partition("=") for folder in name.split(os.sep)[:-1])
        constants = {unquote(key): _constant(unquote(value)) for key, equals, value in pairs if equals}
        return ParquetFile(os.path.join(source, name), os.path.join(path, name), constants)

    if not found:
        raise InputError(f"{source} holds no Parquet files ({', '.join(EXTENSIONS)}); check the path")
    return [file(name) for name in found]


def _constant(text: str) -> Any:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text


@dataclass(frozen=True)
class Table:
    """One side's files or frames, each with the layout of its columns."""

    source: str
    parts: Sequence[tuple[Frame | ParquetFile, Layout]]

    def __post_init__(self) -> None:
        (first, layout), *others = self.parts
        for other, own in others:
            if (own.box_format, own.label is None) != (layout.box_format, layout.label is None):
                raise InputError(f"{other.source} has other columns than {first.source}; write them alike")

    def count(self) -> int:
        return sum(part.count() for part, _ in self.parts)

    def rows(self, keys: Keys | None = None) -> Rows:
        batches = (batch for part, layout in self.parts for batch in part.batches(layout, keys))
        return Rows(self.source, self.parts[0][1], batches, labels=self._named_labels)

    @cached_property
    def _named_labels(self) -> list[NamedLabel]:
        """From the whole table, so that every part of it has the same classes."""
        if all(layout.class_name is None for _, layout in self.parts):
            return []
        unused: Any = {"coordinates": (), "value": None, "flags": (), "other_images": (), "size": None}
        batches = (
            own for part, layout in self.parts for own in part.batches(replace(layout, **unused), None)
        )
        return named_labels(pair for batch in batches for pair in batch.labels())


def named_labels(pairs: Iterable[NamedLabel]) -> list[NamedLabel]:
    """Each label once. If one has two names, the column holds something else, and none has a name."""
    distinct = list(dict.fromkeys(pairs))
    labels = dict.fromkeys(label for label, _ in distinct)
    return distinct if len(labels) == len(distinct) else list(labels.items())


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows. `images` and `labels` are all that there are, if the rows do not show it."""

    source: str
    layout: Layout
    batches: Iterator[Batch] | Sequence[Batch]
    images: Sequence[Label] | None = None
    labels: Sequence[NamedLabel] = ()

    def dataset(self, checks: _core.AllChecks) -> _core.Dataset:
        checks = (checks[0], self.layout.box_format, checks[2], "box", checks[4])
        stated: dict[Label, _Stated] = {}

        def converted(batch: Batch) -> Columns:
            columns = batch.columns_for(truth=checks[0] == "truth")
            _note_images(batch, batch.gives_image_sizes(columns), stated, checks[0])
            return columns

        dataset = _core.from_batches(
            self.source,
            checks,
            map(converted, self.batches),
            self.images,
            self.labels,
            self.layout.unlabelled,
        )
        return dataset.with_images(stated) if stated else dataset


def _note_images(batch: Batch, sized: bool, stated: dict[Label, _Stated], side: str) -> None:
    """Rows that share an id but differ in file or size are of two images."""
    layout = batch.layout
    count, used = len(layout.other_images), [*layout.other_images, *((sized and layout.size) or ())]
    if not used:
        return
    with reading(batch.source):
        rows = batch.distinct(layout.image, used)
    for image, *values in rows:
        others = ["" if value is None else str(value) for value in values[:count]]
        size = [
            float(length) for length in values[count:] if length is not None and 0 < float(length) < math.inf
        ]
        now = others, size if len(size) == 2 else None
        before = stated.setdefault(image, now)
        pairs = zip([*before[0], *(before[1] or ())], [*others, *(now[1] or ())], used, strict=False)
        for old, new, at in pairs:
            if old != new:
                raise InputError(
                    f"{batch.source}: column {batch.columns[at][0]!r} has both {old!r} and {new!r} for image "
                    f"{image!r}, so that id stands for two images; give each a unique id or, if the column "
                    f"means something else, leave it out with --{side}-columns (columns=), as in _=header"
                )
        stated[image] = others, before[1] or now[1]
