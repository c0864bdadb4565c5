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
    return list(frame.column_names if isinstance(frame, pyarrow().Table) else frame.columns)


def selected(source: str, frame: Any, picks: Sequence[tuple[int, int]]) -> Any:
    """An Arrow table. Each pick is the number that names a column there, and its position in `frame`."""
    arrow, header = pyarrow(), names(frame)

    def column(at: int) -> Any:
        if isinstance(frame, arrow.Table):
            return frame.column(at)
        try:
            return arrow.table(frame[[header[at]]]).column(0)
        except (arrow.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{source}: column {header[at]!r} cannot be read ({error.args[0]}); give it one plain type, "
                "such as int64, float64 or str",
                "columns",
                source,
            ) from None

    return arrow.table({str(number): column(at) for number, at in picks})


def _is_a(data: object, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(data).__mro__)
