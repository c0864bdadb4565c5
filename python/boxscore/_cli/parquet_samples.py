"""A classifier's samples from Parquet, with one copy of their scores."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.errors import InputError
from .._io import tables
from .._io.arrow import column, constant, plain, pyarrow, reading
from .._io.locations import Location
from .._io.parquet_folders import parquet_files

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Each column that is being decoded holds a page or two, which may be all of it.
_COLUMNS_AT_ONCE = 16
_ITEMS_AT_ONCE = 1 << 19

# The titles of the truth, the predicted labels, the scores and the weights.
Wanted = tuple[Sequence[str], Sequence[str], Sequence[str], str | None]


class ParquetSamples:
    """`scores` is [sample, column], and `is_listed` says whether they came in one column of lists."""

    def __init__(self, location: Location, wanted: Wanted) -> None:
        self._files = files = parquet_files(location)
        titles, counts = files[0].names(), [file.count() for file in files]
        for file in files:
            if sorted(file.names()) != sorted(titles):
                message = f"{file.source} has other columns than {files[0].source}; write them alike"
                raise InputError(message, "columns", file.source)
        self._starts = [0, *accumulate(counts)]
        sizes = [(file.source, count) for file, count in zip(files, counts, strict=True)]
        reader = _core.SampleColumns(location.name, titles, sizes, wanted)
        roles, total = reader.roles, self._starts[-1]
        scored = [title for title, (role, _) in zip(titles, roles, strict=True) if role == "score"]
        dtype = np.float32 if all(_are_singles(file, scored) for file in files) else np.float64
        self.scores: NDArray[Any] = np.empty((total, len(scored)), dtype, order="F")
        self.weights = None if wanted[3] is None else np.empty(total)
        self.is_listed = False

        for file, start, end in zip(files, self._starts, self._starts[1:], strict=False):
            done = dict.fromkeys(range(len(titles)), start)
            with closing(_pieces(file, titles, roles)) as pieces, reading(file.source):
                for at, values in pieces:
                    rows, decoded = slice(done[at], done[at] + len(values)), column(values)
                    done[at] = rows.stop
                    numbers = reader.add(file.source, at, rows.start, len(values), decoded)
                    self._keep(*roles[at], rows, decoded, numbers)
            if any(done[at] != end for at, (role, _) in enumerate(roles) if role != "unread"):
                message = f"{file.source} has other rows than its footer counts; write it again"
                raise InputError(message, "format", file.source)
        self.labels = reader.finish()

    def locate(self, row: int) -> tuple[str, str]:
        """The file of a row of the whole table, and its place there."""
        number = bisect_right(self._starts, row) - 1
        return self._files[number].source, f"row {row - self._starts[number]}"

    def _keep(self, role: str, position: int, rows: slice, decoded: Any, numbers: Any) -> None:
        """`numbers` is None if the piece holds floats, and those are good."""
        is_list = isinstance(decoded.values, list) and decoded.offsets is not None
        if numbers is None:
            numbers = decoded.values[0].values if is_list else decoded.values
        if role == "weight" and self.weights is not None:
            self.weights[rows] = numbers
        elif role == "score" and is_list:
            numbers = numbers.reshape(rows.stop - rows.start, -1)
            if rows.start == 0:
                self.scores = np.empty((len(self.scores), numbers.shape[1]), self.scores.dtype)
                self.is_listed = True
            self.scores[rows] = numbers
        elif role == "score":
            self.scores[rows, position] = numbers


def _pieces(
    file: tables.ParquetFile, titles: Sequence[str], roles: Sequence[tuple[str, int]]
) -> Generator[tuple[int, Any], None, None]:
    """Each is a column's position among the titles, and its next rows."""
    arrow, schema = pyarrow(), file.file.footer.schema
    kinds = {field.name: field.type for field in schema}
    places = {title: at for at, title in enumerate(titles)}
    for title in file.constants.keys() - kinds.keys() if file.count() else ():
        yield places[title], constant(file.constants[title], file.count())

    stored = [title for title in kinds if roles[places[title]][0] != "unread" or _tells_apart(kinds[title])]
    lists = [title for title in stored if arrow.types.is_nested(_storage(kinds[title]))]
    flat = [title for title in stored if title not in lists]
    passes = [
        (flat[at : at + _COLUMNS_AT_ONCE], tables.BATCH_ROWS) for at in range(0, len(flat), _COLUMNS_AT_ONCE)
    ]
    passes += [([title], max(1, _ITEMS_AT_ONCE // file.file.widest())) for title in lists]
    spans = file.file.spans(tables.BATCH_ROWS)
    with closing(file.file.batches(passes, spans, _core.default_threads())) as batches:
        for batch in filter(len, batches):
            # Of two columns with one title, neither was asked for.
            for title, values in dict(zip(batch.schema.names, batch.columns, strict=True)).items():
                yield places[title], _spelled(values, roles[places[title]][0], file.source, title)


def _spelled(values: Any, role: str, source: str, title: str) -> Any:
    arrow, kind = pyarrow(), _storage(values.type)
    if role == "label" and arrow.types.is_boolean(kind):
        # The classes are then true and false, and not 1 and 0.
        return values.cast(arrow.string())
    if role == "unread" and arrow.types.is_temporal(kind):
        return values.view(arrow.int64() if kind.bit_width == 64 else arrow.int32())
    if arrow.types.is_nested(getattr(kind, "value_type", kind)):
        raise InputError(
            f"{source}: column {title!r} holds {kind}; give a label or a number in each cell or, for the "
            "scores, one list of numbers",
            "columns",
            source,
        )
    return plain(values, source, title)


def _tells_apart(kind: Any) -> bool:
    """Whether a column that was not asked for is read to find repeated samples. Pictures' bytes are not."""
    types, kind = pyarrow().types, _storage(kind)
    item = getattr(kind, "value_type", kind)
    is_simple = types.is_primitive(item) or types.is_decimal(item) or "string" in str(item)
    return bool(is_simple and not types.is_nested(item) and (item is kind or not types.is_temporal(item)))


def _are_singles(file: tables.ParquetFile, titles: Sequence[str]) -> bool:
    kinds = {field.name: _storage(field.type) for field in file.file.footer.schema}
    items = (getattr(kind, "value_type", kind) for kind in map(kinds.get, titles))
    return all(str(item) in ("float", "halffloat") for item in items)


def _storage(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)
