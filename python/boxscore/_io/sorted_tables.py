"""Tells beforehand, from Parquet's statistics, whether two tables can be matched as they are read."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, cast

from .. import _core
from .._base.errors import InputError
from .arrow import RowBatch
from .options import ReadOptions
from .source import Source
from .tables import BoxTable, ImageRange, Rows

# A window is worth the threads that match it once it has this many rows.
_WINDOW_ROWS = 1 << 18
# Each side holds two windows of 48 bytes a row, and the truth's are seldom as large.
_BYTES_PER_ROW = 160


@dataclass(frozen=True)
class SortedTable:
    """The engine reads it in windows, each of which ends after one of the `cuts`, a count of rows."""

    name: str
    rows: Rows
    options: ReadOptions
    cuts: Sequence[int]
    count: int


class SortedTables:
    """Truth and predictions whose rows come in order of integer image ids. They can be matched once."""

    def __init__(self, sources: Sequence[Source], cuts: Sequence[Sequence[int]]) -> None:
        self._sources, self._cuts = sources, cuts
        self._rows = [source.data.rows(source.options.threads) for source in sources]
        # The predictions' first batch, if it has been looked at.
        self._first: list[RowBatch] = []

    @staticmethod
    def of(truth: Source, predictions: Source, budget: int) -> SortedTables | None:
        """None unless both tables are such, and one is too large for a single window."""
        sources, most = (truth, predictions), max(1, budget // _BYTES_PER_ROW)
        is_large = any(source.data.count() > min(most, _WINDOW_ROWS) for source in sources)
        if not is_large or not all(map(_is_plain, sources)):
            return None
        cuts = []
        for source in sources:
            ranges = source.data.image_ranges()
            if ranges is None or (found := _cuts(ranges, most)) is None:
                return None
            cuts.append(found)
        return SortedTables(sources, cuts) if any(cuts) else None

    def first_predictions(self) -> _core.Dataset | None:
        """Their first batch, which shows what they are scored as. None if it cannot."""
        source, rows = self._sources[1], self._rows[1]
        try:
            self._first = self._first or [next(rows.batches)]
            options = source.options._replace(store=None)
            first = _core.read_table(source.name, replace(rows, batches=self._first), options)
        except (InputError, StopIteration):
            return None
        return first if first.scored_as else None

    def tables(self, geometry: str) -> list[SortedTable]:
        tables = []
        for source, rows, first, cuts in zip(
            self._sources, self._rows, ([], self._first), self._cuts, strict=True
        ):
            resumed = replace(rows, batches=_resumed(first, rows.batches))
            tables.append(
                SortedTable(source.name, resumed, source.options_for(geometry), cuts, source.data.count())
            )
        return tables

    def close(self) -> None:
        for rows in self._rows:
            rows.batches.close()


def _resumed(first: list[RowBatch], rest: Any) -> Generator[RowBatch, None, None]:
    with closing(rest):
        yield from first
        yield from rest


def _is_plain(source: Source) -> bool:
    """Whether a table is not yet read, and says nothing of an image but its id."""
    options = source.options
    if source.datasets or options.image_sizes:
        return False
    table = cast(BoxTable, source.data)
    if table.shaped_frame is not None or options.image_ids is not None or options.split is not None:
        return False
    return not any(layout.describes_images for _, layout in table.parts)


def _cuts(ranges: Sequence[ImageRange], most: int) -> list[int] | None:
    """Where no later row has a lower id than an earlier one. None if over `most` rows would have to wait.

    A single row group that is larger is cut anyway, on the guess that it is sorted within.
    """
    ends = [0, *accumulate(rows for rows, _, _ in ranges)]
    highest = list(accumulate((high for _, _, high in ranges), max))
    lowest = list(accumulate((low for _, low, _ in reversed(ranges)), min))[::-1]
    edges = [0, *(at for at in range(1, len(ranges)) if highest[at - 1] <= lowest[at]), len(ranges)]
    cuts, window = [0], min(_WINDOW_ROWS, most)
    for first, last in pairwise(edges):
        start, end = ends[first], ends[last]
        if end - start > most:
            if last - first > 1:
                return None
            cuts += range(start + window, end, window)
        if end - cuts[-1] >= window and last < len(ranges):
            cuts.append(end)
    return cuts[1:]
