"""Takes columns out of a dataframe. Only those in use are converted, so the others may hold anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._base.errors import InputError
from .arrow import pyarrow, reading


def empty() -> Any:
    return pyarrow().table({role: [] for role in ("image", "score", "x1", "y1", "x2", "y2")})


def opened(source: str, frame: Any) -> Any:
    """A frame whose columns can be picked by name, or else an Arrow table."""
    if _is_a(frame, "LazyFrame"):
        frame = frame.collect()
    if _is_a(frame, "DataFrame") and hasattr(frame, "columns"):
        return with_index(frame) if hasattr(frame, "reset_index") else frame
    with reading(source):
        return pyarrow().table(frame)


def with_index(frame: Any) -> Any:
    """A pandas or Dask frame with its named index as columns, unless it has those columns already."""
    names = getattr(frame.index, "names", None) or [frame.index.name]
    wanted = [name for name in names if name is not None and name not in frame.columns]
    if len(wanted) == len(names):
        return frame.reset_index()
    return (frame.reset_index(wanted) if wanted else frame).reset_index(drop=True)


def names(frame: Any) -> list[Any]:
    return list(frame.column_names if _is_a(frame, "Table") else frame.columns)


def as_arrays(frame: Any) -> dict[str, Any]:
    """Every column, as the reader of arrays takes it."""
    if _is_a(frame, "Table"):
        return dict(frame.to_pydict())
    # NumPy would make a row of each of Polars' structs, such as an RLE.
    columns = {name: frame[name] for name in frame.columns}
    return {name: each.to_list() if _is_a(each.dtype, "Struct") else each for name, each in columns.items()}


def selected(source: str, frame: Any, picks: Sequence[tuple[int, int]], corners: int | None) -> Any:
    """An Arrow table. Each pick is the number that names a column there, and its position in `frame`.

    `corners` is the number of a column whose cells may be arrays of points.
    """
    arrow, header = pyarrow(), names(frame)

    def column(number: int, at: int) -> Any:
        if isinstance(frame, arrow.Table):
            return frame.column(at)
        try:
            if number == corners and hasattr(frame, "iloc") and frame[header[at]].dtype == object:
                # Arrow takes no array of two dimensions as a cell.
                cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in frame[header[at]]]
                return arrow.array(cells, from_pandas=True)
            return arrow.table(frame[[header[at]]]).column(0)
        except (arrow.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{source}: column {header[at]!r} cannot be read ({error.args[0]}); give it one plain type, "
                "such as int64, float64 or str",
                "columns",
                source,
            ) from None

    return arrow.table({str(number): column(number, at) for number, at in picks})


def _is_a(data: object, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(data).__mro__)
