"""The numbers behind each picture, as CSV."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .matrix import edge_names

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .charts import Chart
    from .matrix import MatrixPicture


def chart_lines(chart: Chart) -> Iterator[str]:
    """One row per point drawn: the bold line's, then each class's."""
    yield ",".join(["class", *chart.main.table]) + "\n"
    for series in (chart.main, *chart.classes):
        name = csv_text(series.name)
        for row in zip(*map(csv_numbers, series.table.values()), strict=True):
            yield f"{name},{','.join(row)}\n"


def matrix_lines(picture: MatrixPicture) -> Iterator[str]:
    """The whole matrix, a row per true class as in `Confusion.counts`."""
    true, predicted = edge_names(picture.matrix, picture.names)
    yield ",".join(["true \\ predicted", *map(csv_text, predicted)]) + "\n"
    for name, row in zip(true, picture.values, strict=True):
        yield ",".join([csv_text(name), *csv_numbers(row)]) + "\n"


def csv_text(name: str) -> str:
    # A spreadsheet would run these as formulas, quoted or not.
    if name.startswith(("=", "+", "-", "@", "\t", "\r")):
        name = "'" + name
    # Some spreadsheets split at semicolons and tabs too, which would let a formula start mid-name.
    return '"' + name.replace('"', '""') + '"' if any(c in name for c in ',;"\t\r\n') else name


def csv_numbers(values: NDArray[Any]) -> list[str]:
    """The shortest text that reads back exactly, and nothing for NaN."""
    # Most of a large matrix is 0, and formatting is what takes the time.
    texts = np.full(len(values), "0", dtype=object)
    undefined = np.isnan(values)
    written = (values != 0) & ~undefined
    texts[undefined] = ""
    texts[written] = list(map(repr, values[written].tolist()))
    return list(texts)
