"""JSON of results whose confusion matrix is still an array. As lists or as text it is many times larger."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._base.late import np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def with_lists(fields: dict[str, Any]) -> dict[str, Any]:
    """Plain JSON values."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return [_cells(row, row.dtype.type(0).item(), lambda cell: cell) for row in value]
        return with_lists(value) if isinstance(value, dict) else value

    return {key: plain(value) for key, value in fields.items()}


def json_pieces(
    value: Any, *, indent: int | None = None, ensure_ascii: bool = True, margin: str = "\n"
) -> Iterator[str]:
    """The text of `json.dumps`, a piece at a time. A matrix has a row in each, with no space in it."""
    import json

    inner, outer, comma = (margin + " " * indent, margin, ",") if indent else ("", "", ", ")
    if isinstance(value, np.ndarray):
        zero = repr(value.dtype.type(0).item())
        for number, row in enumerate(value):
            yield f"{comma if number else '['}{inner}[{','.join(_cells(row, zero, repr))}]"
        yield outer + "]" if len(value) else "[]"
    elif _holds_matrix(value):
        for number, (key, item) in enumerate(value.items()):
            yield f"{comma if number else '{'}{inner}{json.dumps(key, ensure_ascii=ensure_ascii)}: "
            yield from json_pieces(item, indent=indent, ensure_ascii=ensure_ascii, margin=inner)
        yield outer + "}"
    else:
        text = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii, allow_nan=False)
        yield text.replace("\n", margin)


def _holds_matrix(value: object) -> bool:
    return isinstance(value, np.ndarray) or (
        isinstance(value, dict) and any(map(_holds_matrix, value.values()))
    )


def _cells(row: NDArray[Any], zero: object, convert: Any) -> list[Any]:
    """Most cells of a large matrix are empty, and those share one object."""
    cells, filled = [zero] * len(row), np.flatnonzero(row != 0)
    for column, cell in zip(filled.tolist(), row[filled].tolist(), strict=True):
        cells[column] = convert(cell)
    return cells
