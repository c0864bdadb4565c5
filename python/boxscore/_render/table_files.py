"""CSV and Parquet files. A column is an array of numbers, or a list of ids or text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from .. import _core
from .._base import signatures
from .._base.errors import InputError, extra
from .._base.files import write_file
from .._base.late import np
from .chart import Chart, MatrixChart

# Text is made for this many rows at a time, since it takes many times the room of the numbers.
_CHUNK = 1 << 14


def write_chart(chart: Chart | MatrixChart, path: Path) -> None:
    _write(_chart_lines(chart), path)


def _chart_lines(chart: Chart | MatrixChart) -> Iterator[bytes]:
    """A row for each true class of a matrix, or for each point drawn, with the bold line's first."""
    if isinstance(chart, MatrixChart):
        true, predicted = chart.axis_names(chart.names)
        yield _header(["true \\ predicted", *predicted])
        for name, row in zip(true, chart.values, strict=True):
            yield _core.csv_rows([_field(name), _column(row[None])], 1)
        return
    yield _header(["class", *chart.main.table])
    for series in (chart.main, *chart.classes):
        columns = map(_column, series.table.values())
        yield _core.csv_rows([_field(series.name), *columns], len(series.table["confidence"]))


def save_columns(path: str, columns: dict[str, Any], inputs: Iterable[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        lines = chain([_header(columns)], _rows(list(columns.values())))
        write_file(path, partial(_write, lines), signatures.MATCHES_CSV, inputs)
    elif suffix == ".parquet":
        write_file(path, partial(_write_parquet, columns), signatures.matches_parquet, inputs)
    else:
        raise InputError(f"cannot tell the format of {path!r}; end it in .csv or .parquet", place=path)


def _write_parquet(columns: dict[str, Any], path: Path) -> None:
    pyarrow, parquet = extra("pyarrow", "parquet"), extra("pyarrow.parquet", "parquet")
    arrays = {key: pyarrow.array(_one_type(column), from_pandas=True) for key, column in columns.items()}
    with path.open("wb") as file:
        parquet.write_table(pyarrow.table(arrays), file)


def _write(lines: Iterable[bytes], path: Path) -> None:
    with path.open("wb", buffering=1 << 18) as file:
        file.writelines(lines)


def _header(titles: Iterable[str]) -> bytes:
    return b",".join(map(_field, titles)) + b"\n"


def _rows(columns: Sequence[Any]) -> Iterator[bytes]:
    for start in range(0, len(columns[0]), _CHUNK):
        parts = [column[start : start + _CHUNK] for column in columns]
        yield _core.csv_rows(list(map(_column, parts)), len(parts[0]))


def _column(values: Any) -> Any:
    """As the engine takes it: numbers as `[row, field]`, and anything else as finished fields."""
    if not isinstance(values, np.ndarray):
        fields = {value: _field(value) for value in set(values)}
        return list(map(fields.__getitem__, values))
    numbers = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)
    return numbers if numbers.ndim == 2 else numbers[:, None]


def _field(value: object) -> bytes:
    text = _quoted(value) if isinstance(value, str) else "" if value is None else str(value)
    # A name taken from an undecodable file name holds lone surrogates.
    return text.encode(errors="backslashreplace")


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
