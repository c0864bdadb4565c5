"""Writes matches as CSV or Parquet. A column is an array of numbers, or a list of ids or text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._base import signatures
from .._base.errors import InputError, extra
from .._base.files import text_writer, write_file
from .plots.tables import csv_numbers, csv_text

# Text is made for this many rows at a time, since it takes many times the room of the numbers.
_CHUNK = 1 << 14


def csv_lines(columns: dict[str, Any]) -> Iterator[str]:
    yield ",".join(columns) + "\n"
    for start in range(0, len(next(iter(columns.values()))), _CHUNK):
        fields = [_fields(column[start : start + _CHUNK]) for column in columns.values()]
        yield "\n".join(map(",".join, zip(*fields, strict=True))) + "\n"


def save_columns(path: str, columns: dict[str, Any], inputs: Iterable[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        write_file(path, text_writer(csv_lines(columns)), signatures.MATCHES_CSV, inputs)
    elif suffix == ".parquet":
        write_file(path, partial(_write_parquet, columns), signatures.matches_parquet, inputs)
    else:
        raise InputError(f"cannot tell the format of {path!r}; end it in .csv or .parquet")


def _write_parquet(columns: dict[str, Any], path: Path) -> None:
    pyarrow, parquet = extra("pyarrow", "parquet"), extra("pyarrow.parquet", "parquet")
    arrays = {key: pyarrow.array(_one_type(column), from_pandas=True) for key, column in columns.items()}
    with path.open("wb") as file:
        parquet.write_table(pyarrow.table(arrays), file)


def _fields(column: Any) -> list[str]:
    if isinstance(column, np.ndarray):
        return csv_numbers(column)
    texts = {value: csv_text(value) if isinstance(value, str) else str(value) for value in set(column)}
    return list(map((texts | {None: ""}).__getitem__, column))


def _one_type(column: Any) -> Any:
    """Ids become text if some are text already, or need more than 64 bits."""
    if isinstance(column, np.ndarray):
        return column
    values = set(column) - {None}
    if all(isinstance(value, int) and -(2**63) <= value < 2**63 for value in values):
        return column
    return list(map({value: str(value) for value in values}.get, column))
