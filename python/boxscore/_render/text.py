"""Numbers and users' names as text, and columns of both for a terminal."""

from __future__ import annotations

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


def short_rate(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2f}"


def signed(value: float) -> str:
    return "-" if math.isnan(value) else f"{round(value, 12) + 0.0:+.3f}"


def confidence_text(value: float) -> str:
    """Six digits, rounded down: typed back in, it must still keep the score that it stands for."""
    import decimal

    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    return f"{float(decimal.Context(prec=6, rounding=decimal.ROUND_FLOOR).create_decimal(repr(value))):.6g}"


def short_confidence(value: float) -> str:
    """Three decimals, unless those would show a small confidence as 0 or a huge one in full."""
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:.3g}"


def iou_facts(iou: float | None, measure: str) -> list[str]:
    return [] if iou is None else [f"{measure} {iou:g}"]


def count(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.6g}"


def escaped(text: str, *, quote: bool = True) -> str:
    """Users' text for a place in HTML."""
    from html import escape

    return escape(printable(text), quote)


def columns_aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names on the left, shortened so that the lines fit WIDTH; figures aligned on the right."""
    lines = [[printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(display_width, column)) for column in zip(*lines, strict=True))
    gap = 2 if min(first, 16) + sum(others) + 2 * len(others) <= WIDTH else 1
    first = min(first, max(8, WIDTH - sum(others) - gap * len(others)))
    return [
        _fit(name, first)
        + "".join(" " * (w + gap - display_width(c)) + c for c, w in zip(cells, others, strict=True))
        for name, *cells in lines
    ]


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shortened(text: str, width: int) -> str:
    if len(text) <= width and text.isascii() and text.isprintable():
        return text
    return without_middle(printable(text), width, "~")


def without_middle(characters: Sequence[str], width: int, mark: str) -> str:
    """Long names lose their middle, since names that share a start usually differ at the end."""
    text = characters if isinstance(characters, str) else "".join(characters)
    keep = min(len(characters), width) // 2
    while display_width(text) > width:
        text = "".join([*characters[:keep], mark, *characters[len(characters) - keep :]])
        keep -= 1
    return text


def _fit(text: str, width: int) -> str:
    text = shortened(text, width)
    return text + " " * (width - display_width(text))
