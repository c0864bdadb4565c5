"""Turns a batch of Arrow columns into rows for the engine."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._columns import as_id, id_column
from .._errors import InputError, extra
from .._values import Label

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._columns import IdColumn

NamedLabel = tuple[Label, str | None]


def pyarrow(module: str = "pyarrow") -> Any:
    return extra(module, "parquet")


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow().ArrowException, OSError, OverflowError) as error:
        raise InputError(
            f"{source} cannot be read as a table: {str(error).rstrip('.')}; repair it or write it again"
        ) from None


@dataclass(frozen=True)
class Layout:
    """The positions of the columns in use. A box is one list column, or four."""

    image: int
    label: int | None
    coordinates: Sequence[int]
    value: int | None
    flags: Sequence[tuple[int, int]]
    class_name: int | None
    # Further columns that name the image, such as a file beside an id.
    other_images: Sequence[int]
    # The image's width and height, unless they turn out to be the box's.
    size: Sequence[int] | None
    box_format: str
    # The warning, if no column is known to hold the class.
    unlabelled: str | None

    @staticmethod
    def of(source: str, names: Sequence[str], roles: Any, checks: Any, given: bool) -> Layout:
        header = io.StringIO("sep=,\n")
        header.seek(0, io.SEEK_END)
        csv.writer(header, quoting=csv.QUOTE_ALL).writerow(names)
        return Layout(**_core.table_layout(source, header.getvalue(), roles, checks, given))

    def used(self) -> list[int]:
        own = [self.image, self.label, *self.coordinates, self.value, *(column for column, _ in self.flags)]
        own += [self.class_name, *self.other_images, *(self.size or ())]
        return sorted({column for column in own if column is not None})


class Columns(NamedTuple):
    """A batch as `_core.from_batches` takes it."""

    source: str
    numbers: NDArray[np.int64]
    boxes: NDArray[np.float64]
    values: NDArray[np.float64]
    flags: NDArray[np.uint8]
    labels: IdColumn
    images: IdColumn
    states: NDArray[np.uint8]
    faults: list[str]


@dataclass(frozen=True)
class Batch:
    """Some rows of a table. `columns` has the name and the values of each that the layout uses."""

    source: str
    numbers: NDArray[np.int64]
    layout: Layout
    columns: dict[int, tuple[str, Any]]

    @staticmethod
    def joined(batches: Sequence[Batch]) -> Batch:
        """Of batches from one source."""
        first, concatenate = batches[0], pyarrow().concat_arrays
        columns = {
            at: (name, concatenate([batch.columns[at][1] for batch in batches]))
            for at, (name, _) in first.columns.items()
        }
        return Batch(first.source, np.concatenate([own.numbers for own in batches]), first.layout, columns)

    def take(self, rows: NDArray[np.intp]) -> Batch:
        columns = {at: (name, values.take(rows)) for at, (name, values) in self.columns.items()}
        return Batch(self.source, self.numbers[rows], self.layout, columns)

    def ids(self, at: int) -> IdColumn:
        """Nulls read as some id; `columns_for` marks them."""
        (name, values), arrow = self.columns[at], pyarrow()
        if values.null_count == len(values):
            return np.zeros(len(values), np.int64), None
        if values.null_count:
            values = values.fill_null(values.drop_null()[0])
        if arrow.types.is_large_string(values.type):
            coded = values.dictionary_encode()
            return coded.indices.to_numpy().astype(np.int64), coded.dictionary.to_pylist()
        return id_column(values.to_numpy(zero_copy_only=False), f"{self.source}: column {name!r}")

    def distinct(self, key: int, others: Sequence[int]) -> list[tuple[Any, ...]]:
        """The distinct rows of a column of ids and some others, in order. Rows with no id are left out."""
        (name, ids), arrow = self.columns[key], pyarrow()
        if ids.null_count == len(ids):
            return []
        used = [ids, *(self.columns[at][1] for at in others)]
        codes = np.zeros(len(ids), np.int64)
        for values in used:
            if values.null_count < len(values):
                own = values.dictionary_encode(null_encoding="encode").indices.to_numpy()
                mixed = arrow.array(codes * len(ids) + own)
                codes = mixed.dictionary_encode().indices.to_numpy().astype(np.int64)
        # Codes count up in order of appearance.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        rows = zip(*(values.take(firsts).to_pylist() for values in used), strict=True)
        return [(as_id(id, f"{self.source}: column {name!r}"), *rest) for id, *rest in rows if id is not None]

    def labels(self) -> list[NamedLabel]:
        """The distinct pairs of label and name, in order of appearance."""
        label, name = self.layout.label, self.layout.class_name
        if label is None:
            return [(0, None)]
        with reading(self.source):
            found = self.distinct(label, [] if name is None else [name])
        return [(own, str(rest[0]) if rest and rest[0] not in (None, "") else None) for own, *rest in found]

    def gives_image_sizes(self, converted: Columns) -> bool:
        """A box's stated size may be rounded, or count both end pixels."""
        if self.layout.size is None:
            return False
        stated = np.stack([self._numbers(*self.columns[at]) for at in self.layout.size], axis=1)
        boxes, boxless = converted.boxes, converted.states == _core.BOXLESS
        with np.errstate(invalid="ignore", over="ignore"):
            own = boxes[:, 2:] - boxes[:, :2] * (self.layout.box_format == "xyxy")
            return bool(((np.abs(stated - own) >= 2) & (own >= 0)).any() or (stated[boxless] > 0).any())

    def columns_for(self, *, truth: bool) -> Columns:
        layout, count = self.layout, len(self.numbers)
        states, faults = np.zeros(count, np.uint8), list[str]()

        def mark(bad: Any, fault: str) -> None:
            faults.append(fault)
            states[np.asarray(bad)] = len(faults)

        flags = np.zeros(count, np.uint8)
        for at, flag in layout.flags:
            marks = np.nan_to_num(self._numbers(*self.columns[at]), nan=0)
            mark(
                (marks != 0) & (marks != 1), f"column {self.columns[at][0]!r} is neither 0 nor 1; correct it"
            )
            flags[marks == 1] |= flag
        boxes = np.empty((count, 4))
        if len(layout.coordinates) == 4:
            for side, at in enumerate(layout.coordinates):
                boxes[:, side] = self._numbers(*self.columns[at])
        else:
            name = self.columns[layout.coordinates[0]][0]
            mark(~self._fill(boxes), f"column {name!r} does not hold four numbers, none null; correct it")

        described = [
            at
            for at in (*layout.coordinates, layout.label, None if truth else layout.value)
            if at is not None
        ]
        for name, values in (self.columns[at] for at in (*described, layout.image)):
            if values.null_count:
                mark(values.is_null(), f"column {name!r} is null; fill it in, or remove the row")
        if all(self.columns[at][1].null_count for at in described):
            blank = np.all([self.columns[at][1].is_null() for at in described], axis=0)
            states[blank & np.asarray(self.columns[layout.image][1].is_valid())] = _core.BOXLESS

        values = (
            np.full(count, np.nan) if layout.value is None else self._numbers(*self.columns[layout.value])
        )
        labels = (np.zeros(count, np.int64), None) if layout.label is None else self.ids(layout.label)
        values = np.require(values, np.float64, ["C", "A"])
        return Columns(
            self.source,
            self.numbers.copy(),
            boxes,
            values,
            flags,
            labels,
            self.ids(layout.image),
            states,
            faults,
        )

    def _numbers(self, name: str, values: Any) -> NDArray[Any]:
        """Nulls read as NaN."""
        arrow = pyarrow()
        try:
            values = (
                values if arrow.types.is_float32(values.type) else values.cast(arrow.float64(), safe=False)
            )
        except arrow.ArrowException as error:
            raise InputError(f"{self.source}: column {name!r} must hold numbers: {error}") from None
        return np.asarray(values.to_numpy(zero_copy_only=False))

    def _fill(self, boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Copies a list column, and returns which rows hold a whole box."""
        (name, lists), arrow = self.columns[self.layout.coordinates[0]], pyarrow()
        boxes.fill(np.nan)
        if lists.null_count == len(lists):
            return np.zeros(len(lists), bool)
        if not hasattr(lists.type, "value_type") or hasattr(lists.type.value_type, "value_type"):
            raise InputError(
                f"{self.source}: column {name!r} holds {lists.type}; give a row for each box, with a list of "
                "four numbers"
            )
        whole: NDArray[np.bool_] = (
            np.array(pyarrow("pyarrow.compute").list_value_length(lists).fill_null(0)) == 4
        )
        values = (lists if whole.all() else lists.filter(arrow.array(whole))).flatten()
        boxes[whole] = self._numbers(name, values).reshape(-1, 4)
        if values.null_count:
            whole[whole] = np.asarray(values.is_valid()).reshape(-1, 4).all(axis=1)
        return whole


def plain(values: Any) -> Any:
    """Categories as their values, and all text as one type."""
    arrow = pyarrow()
    if arrow.types.is_dictionary(values.type):
        values = plain(values.dictionary).take(values.indices)
    if arrow.types.is_float16(values.type):
        return values.cast(arrow.float32())
    # Some writers of Parquet do not mark their text as text.
    texts = (arrow.string(), arrow.string_view(), arrow.binary(), arrow.large_binary(), arrow.binary_view())
    return values.cast(arrow.large_string()) if values.type in texts else values
