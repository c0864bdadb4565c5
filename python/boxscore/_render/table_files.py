"""CSV and Parquet files. A column is an array of numbers, or a list of ids or text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from .._base import signatures
from .._base.errors import InputError, extra
from .._base.files import text_writer, write_file
from .chart import Chart, MatrixChart

# Text is made for this many rows at a time, since it takes many times the room of the numbers.
_CHUNK = 1 << 14


def chart_lines(chart: Chart | MatrixChart) -> Iterator[str]:
    """A row for each true class of a matrix, or for each point drawn, with the bold line's first."""
    if isinstance(chart, MatrixChart):
        true, predicted = map(_fields, chart.axis_names(chart.names))
        yield ",".join(["true \\ predicted", *predicted]) + "\n"
        for name, row in zip(true, chart.values, strict=True):
            yield ",".join([name, *_fields(row)]) + "\n"
        return
    yield ",".join(["class", *chart.main.table]) + "\n"
    for series in (chart.main, *chart.classes):
        yield from _rows([[series.name] * len(series.table["confidence"]), *series.table.values()])


def save_columns(path: str, columns: dict[str, Any], inputs: Iterable[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        lines = chain([",".join(columns) + "\n"], _rows(list(columns.values())))
        write_file(path, text_writer(lines), signatures.MATCHES_CSV, inputs)
    elif suffix == ".parquet":
        write_file(path, partial(_write_parquet, columns), signatures.matches_parquet, inputs)
    else:
        raise InputError(f"cannot tell the format of {path!r}; end it in .csv or .parquet", place=path)


def _write_parquet(columns: dict[str, Any], path: Path) -> None:
    pyarrow, parquet = extra("pyarrow", "parquet"), extra("pyarrow.parquet", "parquet")
    arrays = {key: pyarrow.array(_one_type(column), from_pandas=True) for key, column in columns.items()}
    with path.open("wb") as file:
        parquet.write_table(pyarrow.table(arrays), file)


def _rows(columns: list[Any]) -> Iterator[str]:
    for start in range(0, len(columns[0]), _CHUNK):
        fields = [_fields(column[start : start + _CHUNK]) for column in columns]
        yield "\n".join(map(",".join, zip(*fields, strict=True))) + "\n"


def _fields(column: Any) -> list[str]:
    """A number becomes the shortest text that reads back exactly. NaN and None become nothing."""
    if not isinstance(column, np.ndarray):
        texts = {value: _quoted(value) if isinstance(value, str) else str(value) for value in set(column)}
        return list(map((texts | {None: ""}).__getitem__, column))
    # Most of a large matrix is 0, and formatting is what takes the time.
    fields = np.full(len(column), "0", dtype=object)
    undefined = np.isnan(column)
    written = (column != 0) & ~undefined
    fields[undefined] = ""
    fields[written] = list(map(repr, column[written].tolist()))
    return list(fields)


def _quoted(name: str) -> str:
    # A spreadsheet would run these as formulas, quoted or not.
    if name.startswith(("=", "+", "-", "@", "\t", "\r")):
        name = "'" + name
    # Some spreadsheets split at semicolons and tabs too, which would let a formula start mid-name.
    return '"' + name.replace('"', '""') + '"' if any(c in name for c in ',;"\t\r\n') else name


def _one_type(column: Any) -> Any:
    """Ids become text if some are text already, or need more than 64 bits."""
    if isinstance(column, np.ndarray):
        return column
    values = set(column) - {None}
    if all(isinstance(value, int) and -(2**63) <= value < 2**63 for value in values):
        return column
    return list(map({value: str(value) for value in values}.get, column))
