"""Tables for a terminal."""

from __future__ import annotations

import decimal
import math
import unicodedata
from collections.abc import Sequence

WIDTH = 80


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def rate(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def signed(value: float) -> str:
    return "-" if math.isnan(value) else f"{round(value, 12) + 0.0:+.3f}"


def confidence_text(value: float) -> str:
    """Six digits, rounded down: typed back in, it must still keep the score that it stands for."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    return f"{float(decimal.Context(prec=6, rounding=decimal.ROUND_FLOOR).create_decimal(repr(value))):.6g}"


def count(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.6g}"


def escaped(text: str) -> str:
    """Users' text for a place in HTML."""
    from html import escape

    return escape(printable(text))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(columns_aligned([header, *rows]))


def columns_aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names on the left, shortened so that the lines fit WIDTH; figures aligned on the right."""
    lines = [[printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(_width, column)) for column in zip(*lines, strict=True))
    gap = 2 if min(first, 16) + sum(others) + 2 * len(others) <= WIDTH else 1
    first = min(first, max(8, WIDTH - sum(others) - gap * len(others)))
    return [
        _fit(name, first)
        + "".join(" " * (w + gap - _width(c)) + c for c, w in zip(cells, others, strict=True))
        for name, *cells in lines
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shortened(text: str, width: int) -> str:
    """Long names lose their middle, since names that share a start usually differ at the end."""
    text = printable(text)
    if _width(text) <= width:
        return text
    keep = min(len(text) // 2, width // 2)
    while _width(short := f"{text[:keep]}~{text[len(text) - keep :]}") > width:
        keep -= 1
    return short


def _fit(text: str, width: int) -> str:
    text = shortened(text, width)
    return text + " " * (width - _width(text))
