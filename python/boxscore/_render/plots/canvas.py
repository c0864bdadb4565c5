"""What every picture shares: the need for matplotlib, a layout and a heading."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..._base.errors import extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.layout_engine import LayoutEngine

    from .fonts import Fonts

MAIN = "#12306b"
MUTED = "#6b7280"
FAINT = "#aeb4bd"


def require_matplotlib() -> None:
    extra("matplotlib.figure", "plot")


def layout() -> LayoutEngine:
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    return ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.12)


def room(ax: Axes) -> tuple[float, float]:
    """The width and height of `ax` in points, before any automatic layout."""
    box, scale = ax.get_window_extent(), 72 / ax.figure.dpi
    return box.width * scale, box.height * scale


def heading(
    ax: Axes,
    fonts: Fonts,
    title: str,
    *,
    facts: Iterable[str],
    notes: Sequence[str],
    protocol: str | None,
    scale: float = 1.0,
) -> None:
    """A title, and under it the conditions of measurement and then any notes."""
    size = 9.5 * scale
    named = [] if protocol is None else [f"protocol {fonts.text(protocol)}"]
    columns = max(30, int(room(ax)[0] / (0.55 * size)))
    lines = [
        line for text in ("  ·  ".join([*facts, *named]), *notes) for line in textwrap.wrap(text, columns)
    ]
    ax.set_title(
        title, loc="left", y=1, fontsize=13 * scale, fontweight="bold", pad=10 + 1.35 * size * len(lines)
    )
    subtitle = ax.annotate(
        "\n".join(lines),
        (0, 1),
        xytext=(0, 6),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom",
        fontsize=size,
        color=MUTED,
    )
    fonts.apply([subtitle])
