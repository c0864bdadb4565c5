"""Something that can be read, and read again: for another geometry, or a part at a time."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._base.arguments import whole
from . import lists
from .reader import Reader
from .tables import Rows, Table

# A streamed file is read in parts of at least this many rows.
PART_ROWS = 1 << 20
# Each part costs a pass over the file. Six bring the boxes held down to 8 bytes per prediction, and Parquet
# is quick to read again.
_MOST_PARTS, _MOST_TABLE_PARTS = 6, 16
_BYTES_PER_ROW, _BYTES_PER_GZIPPED_ROW = 64, 16


@dataclass(frozen=True)
class Source:
    reader: Reader
    # A path, a table, or a Dask dataframe.
    given: Any
    # None if the user gave none. A given 0 overrules the offset that the files call for.
    class_offset: int | None = None
    class_map: object = None

    @staticmethod
    def of(
        reader: Reader, given: object, class_offset: int | None = None, class_map: object = None
    ) -> Source:
        offset = None if class_offset is None else whole(class_offset, "class_offset", -(2**62), 2**62)
        mapping = None if class_map is None else dict(lists.class_map(class_map))
        return Source(reader, reader.table(given) or given, offset, mapping)

    def read(self, **changes: Any) -> _core.Dataset:
        """`changes` are to the reader."""
        dataset = replace(self.reader, **changes).read(self.given)
        if self.class_offset is None and self.class_map is None:
            return dataset
        return dataset.relabelled(
            self.class_offset or 0, None if self.class_map is None else lists.class_map(self.class_map)
        )

    def stamp(self) -> tuple[int, int] | None:
        """What tells one writing of a file from the next."""
        if not isinstance(self.given, str | os.PathLike) or not os.path.isfile(self.given):
            return None
        status = os.stat(self.given)
        return status.st_size, status.st_mtime_ns

    def parts(self) -> int:
        """How many to stream it in. A pipe has no size, and can be read only once."""
        if isinstance(self.given, Table):
            return min(_MOST_TABLE_PARTS, math.ceil(self.given.count() / PART_ROWS))
        if not isinstance(self.given, str | os.PathLike):
            return 1
        path = os.fsdecode(self.given)
        files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
        texts = filter(os.path.isfile, [path, *(own for own in files if own.endswith((".txt", ".txt.gz")))])
        rows = sum(
            os.path.getsize(own) / (_BYTES_PER_GZIPPED_ROW if own.lower().endswith(".gz") else _BYTES_PER_ROW)
            for own in texts
        )
        return min(_MOST_PARTS, math.ceil(rows / PART_ROWS))

    def portable(self, rows: Rows) -> Source:
        """For a machine that has `rows`, but not the files that the options name."""
        sizes = {image: size for image, *size in lists.image_sizes(self.reader.image_sizes)}
        names = dict(lists.names(self.reader.names, "names"))
        return replace(
            self, given=rows, reader=replace(self.reader, names=names or None, image_sizes=sizes or None)
        )
