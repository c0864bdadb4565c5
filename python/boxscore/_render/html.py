"""Text and tables as HTML, for the report and for notebooks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.paths import without_paths
from .text import confidence_text, count, printable, rate

_MOST_ROWS = 100
_COUNTS = frozenset(["tp", "fp", "fn", "tn", "truths", "predictions"])


def text(value: object) -> str:
    from html import escape

    return escape(printable(str(value)))


def notebook(*parts: str | Warning | Mapping[str, Any] | list[list[str]]) -> str:
    """Paragraphs and tables. A table is a mapping of columns, or rows of text with the header first."""
    body = "".join(map(_part, filter(None, parts)))
    # Without these classes, a notebook would typeset a name that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def one_row(values: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {key: [value] for key, value in values.items()}


def named_rows(records: Mapping[str, object]) -> dict[str, list[Any]]:
    """Columns of a row per metric, from dataclasses of one kind."""
    fields = vars(next(iter(records.values())))
    return {"metric": list(records), **{key: [vars(own)[key] for own in records.values()] for key in fields}}


def _part(part: str | Warning | Mapping[str, Any] | list[list[str]]) -> str:
    if isinstance(part, Warning):
        return f"<p><b>Warning:</b> {text(without_paths(str(part)))}</p>"
    return f"<p>{text(part)}</p>" if isinstance(part, str) else _table(part)


def _table(table: Mapping[str, Any] | list[list[str]]) -> str:
    columns = (
        table.items()
        if isinstance(table, Mapping)
        else [(key, own) for key, *own in zip(*table, strict=True)]
    )
    head = "".join(f"<th>{text(key)}</th>" for key, _ in columns)
    cells = [[f"<td>{text(_cell(key, value))}</td>" for value in own[:_MOST_ROWS]] for key, own in columns]
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    length = max(len(own) for _, own in columns)
    note = f"<p>The first {_MOST_ROWS} of {length:,} rows.</p>" * (length > _MOST_ROWS)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def _cell(key: str, value: object) -> str:
    if not isinstance(value, float | np.floating):
        return "-" if value is None else str(value)
    if key == "confidence":
        return confidence_text(float(value))
    return count(float(value)) if key in _COUNTS else rate(float(value))
