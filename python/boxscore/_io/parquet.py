"""One Parquet file. Its footer is read once, and its rows are those of that version or are refused."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from .._base.errors import InputError
from .arrow import pyarrow, unreadable_table
from .locations import Location, OpenFile, RemotePath

# With a buffer, a column of a large row group is not read whole.
_BUFFER = 1 << 20
# Each request to a store takes long, so row groups of up to this many bytes are fetched at once.
_MOST_FETCHED = 1 << 27
# A batch with a dictionary ends with its row group, and smaller batches would cost more than they save.
_FEWEST_CODED_ROWS = 1 << 12
_FEWEST_SHARED_ROWS = 1 << 15


# Some columns, and the most rows in each of their batches.
Pass = tuple[Sequence[str], int]


class Footer(NamedTuple):
    version: object
    metadata: Any
    schema: Any


class Parquet:
    def __init__(self, location: Location, digest: int | None = None) -> None:
        """`digest` is that of the footer which another process has read."""
        self.location, self._expected = location, digest

    def __reduce__(self) -> tuple[Any, ...]:
        return Parquet, (self.location, self._digest if "footer" in vars(self) else self._expected)

    @cached_property
    def footer(self) -> Footer:
        handle, version = self.location.open()
        try:
            with self._decoding(version):
                file = pyarrow("pyarrow.parquet").ParquetFile(handle)
                footer = Footer(version, file.metadata, file.schema_arrow)
        finally:
            self.location.close(handle)
        if self._expected is not None and self._expected != self._digest_of(footer):
            raise self._changed() from None
        return footer

    @cached_property
    def _digest(self) -> int:
        return self._digest_of(self.footer)

    def _digest_of(self, footer: Footer) -> int:
        """Machines may have copies of a file, whose times differ. A store has one version for all."""
        version = footer.version if isinstance(self.location, RemotePath) else None
        return zlib.crc32(repr(version).encode(), zlib.crc32(pickle.dumps(footer.metadata)))

    @cached_property
    def starts(self) -> list[int]:
        """The first row of each row group, and then the count of rows."""
        metadata = self.footer.metadata
        return [
            0,
            *accumulate(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)),
        ]

    def check_unchanged(self) -> None:
        self._check(self.footer.version)

    def spans(self, rows: int, groups: range | None = None) -> list[range]:
        """Runs of row groups, none empty. Each is one group, or small ones with up to `rows` in all."""
        starts, spans = self.starts, list[range]()
        for group in range(len(starts) - 1) if groups is None else groups:
            if spans and starts[group + 1] - starts[spans[-1].start] <= rows:
                spans[-1] = range(spans[-1].start, group + 1)
            else:
                spans.append(range(group, group + 1))
        return [span for span in spans if starts[span.start] < starts[span.stop]]

    def integer_range(self, name: str, span: range) -> tuple[int, int] | None:
        """The least and the greatest of a column of integers, if the statistics tell them."""
        _, metadata, schema = self.footer
        field = schema.get_field_index(name)
        if field < 0 or name not in self._leaves or not pyarrow().types.is_integer(schema.field(field).type):
            return None
        groups = filter(lambda group: group.num_rows, map(metadata.row_group, span))
        known = [group.column(self._leaves[name]).statistics for group in groups]
        if not all(each is not None and each.has_min_max for each in known):
            return None
        return min(each.min for each in known), max(each.max for each in known)

    def widest(self) -> int:
        """About how many values a row has in the column of the longest lists."""
        metadata = self.footer.metadata
        for group in (metadata.row_group(span[-1]) for span in self.spans(0)[:1]):
            most = max(group.column(leaf).num_values for leaf in range(group.num_columns))
            return int(most // group.num_rows) or 1
        return 1

    def batches(
        self, passes: Sequence[Pass], spans: Sequence[range], threads: int, *, by_span: bool = False
    ) -> Generator[Any, None, None]:
        """Record batches, pass after pass over the file or over each span. None holds rows of two spans."""
        (version, metadata, _), location = self.footer, self.location
        handle, found = location.open()
        try:
            if found != version:
                raise self._changed()
            with self._decoding(version):
                is_remote = isinstance(location, RemotePath)
                is_fetched = is_remote and all(
                    metadata.row_group(span.start).total_byte_size <= _MOST_FETCHED for span in spans
                )
                file = pyarrow("pyarrow.parquet").ParquetFile(
                    handle,
                    metadata=metadata,
                    read_dictionary=self._coded(passes, spans[0].start) if spans else None,
                    buffer_size=0 if is_fetched else _BUFFER * (8 if is_remote else 1),
                    pre_buffer=is_fetched,
                )
                is_shared = metadata.num_rows >= _FEWEST_SHARED_ROWS and not isinstance(location, OpenFile)
                steps = [(each, span) for each in passes for span in spans]
                for (names, rows), span in sorted(steps, key=lambda step: by_span and step[1].start):
                    # pyarrow decodes a column on each thread of a pool that knows nothing of our limit.
                    in_parallel = is_shared and 1 < min(len(names), pyarrow().cpu_count()) <= threads
                    yield from file.iter_batches(rows, span, names, use_threads=in_parallel)
            self._check(version)
        finally:
            location.close(handle)

    @cached_property
    def _leaves(self) -> dict[str, int]:
        schema = self.footer.metadata.schema
        return {schema.column(leaf).path: leaf for leaf in range(len(schema))}

    def _coded(self, passes: Sequence[Pass], number: int) -> list[str]:
        """The columns of text that a row group stores as codes. Text that is spelled out takes four bytes."""
        group = self.footer.metadata.row_group(number)
        if group.num_rows < _FEWEST_CODED_ROWS:
            return []
        names = (name for names, _ in passes for name in names if name in self._leaves)
        chunks = {name: group.column(self._leaves[name]) for name in names}
        return [
            name
            for name, chunk in chunks.items()
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and chunk.total_uncompressed_size < 4 * group.num_rows
        ]

    @contextmanager
    def _decoding(self, version: object) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        # A file that is written in Python may raise anything.
        except Exception as error:
            cause = self.location.cause(error)
        else:
            return
        # A file that has changed or gone seems to be broken.
        self._check(version)
        name = self.location.name
        if "magic bytes" in cause and isinstance(self.location, OpenFile | RemotePath):
            raise InputError(
                f"{name} is not Parquet, or is cut short; a URL or an open file must be Parquet, so give any "
                "other format by its path",
                "format",
                name,
            ) from None
        raise unreadable_table(name, cause) from None

    def _check(self, version: object) -> None:
        if self.location.version() != version:
            raise self._changed() from None

    def _changed(self) -> InputError:
        name = self.location.name
        return InputError(f"{name} changed while it was being read; evaluate it again", "unreadable", name)
