"""Tells beforehand, from Parquet's statistics, whether two tables can be matched as they are read."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, cast

from .. import _core
from .._base.errors import InputError
from .arrow import RowBatch
from .source import Source
from .tables import BoxTable, ImageRange, Rows

# Small windows need little fresh memory, but each leaves a batch in the ledger, so a long table's are larger.
_WINDOWS, _FEWEST_ROWS, _MOST_ROWS = 64, 1 << 17, 1 << 20
# Each side holds two windows of 48 bytes a row, and the truth's are seldom as large.
_BYTES_PER_ROW = 160


class _Stretch(NamedTuple):
    """The fewest row groups after which no image has a lower id than one before."""

    end: int
    is_one_group: bool
    outgrows_budget: bool


class SortedTable:
    """The engine reads its `rows`, and ends a window after a batch that leaves `ends_window` set."""

    def __init__(self, source: Source, stretches: Sequence[_Stretch], most_rows: int) -> None:
        self.name, self.options, self.count = source.name, source.options, int(source.data.count())
        self.ends_window = False
        self._source, self._stretches = source, stretches
        self._window = min(most_rows, _MOST_ROWS, max(_FEWEST_ROWS, self.count // _WINDOWS))
        # A row group that makes several windows shows by its ids whether it can be cut.
        self._rows: Rows = source.data.rows(source.options.threads, range(2 * self._window, most_rows + 1))
        self._batches = cast(Generator[RowBatch, None, None], self._rows.batches)
        self._first: list[RowBatch] = []

    @property
    def rows(self) -> Rows:
        return replace(self._rows, batches=self._marked())

    def for_geometry(self, geometry: str) -> SortedTable:
        self.options = self._source.options_for(geometry)
        return self

    def first_rows(self) -> _core.Dataset | None:
        """The first batch, which shows what the table is scored as. None if it cannot."""
        try:
            self._first = self._first or [next(self._batches)]
            options = self.options._replace(store=None)
            first = _core.read_table(self.name, replace(self._rows, batches=self._first), options)
        except (InputError, StopIteration):
            return None
        return first if first.scored_as else None

    def close(self) -> None:
        self._batches.close()

    def _marked(self) -> Generator[RowBatch, None, None]:
        stretches, stretch, read, cut = iter(self._stretches), _Stretch(0, False, False), 0, 0
        with closing(self._batches):
            for batch in chain(self._first, self._batches):
                if read == stretch.end:
                    stretch = next(stretches, stretch)
                read += len(batch.numbers)
                # A row group that outgrows the budget is cut on the guess that it is in order.
                is_in_order = stretch.is_one_group and (batch.is_ascending or stretch.outgrows_budget)
                self.ends_window = (is_in_order or read == stretch.end) and read - cut >= self._window
                cut = read if self.ends_window else cut
                yield batch


def sorted_tables(truth: Source, predictions: Source, budget: int) -> tuple[SortedTable, ...]:
    """Both tables, if one is large and their rows come in order of integer image ids. Otherwise neither."""
    sources, most = (truth, predictions), max(1, budget // _BYTES_PER_ROW)
    is_large = any(source.data.count() > min(most, 2 * _FEWEST_ROWS) for source in sources)
    if not is_large or not all(map(_is_plain, sources)):
        return ()
    found = [_stretches(source.data.image_ranges(), most) for source in sources]
    if not all(found) or any(each.outgrows_budget and not each.is_one_group for each in chain(*found)):
        return ()
    return tuple(SortedTable(*pair, most) for pair in zip(sources, found, strict=True))


def _is_plain(source: Source) -> bool:
    """Whether a table is not yet read, and says nothing of an image but its id."""
    options = source.options
    if source.datasets or options.image_sizes:
        return False
    table = cast(BoxTable, source.data)
    if table.shaped_frame is not None or options.image_ids is not None or options.split is not None:
        return False
    return not any(layout.describes_images for _, layout in table.parts)


def _stretches(ranges: Sequence[ImageRange] | None, most_rows: int) -> list[_Stretch]:
    if ranges is None:
        return []
    ends = [0, *accumulate(rows for rows, _, _ in ranges)]
    highest = list(accumulate((high for _, _, high in ranges), max))
    lowest = list(accumulate((low for _, low, _ in reversed(ranges)), min))[::-1]
    edges = [0, *(at for at in range(1, len(ranges)) if highest[at - 1] <= lowest[at]), len(ranges)]
    return [
        _Stretch(ends[last], last - first == 1, ends[last] - ends[first] > most_rows)
        for first, last in pairwise(edges)
    ]
