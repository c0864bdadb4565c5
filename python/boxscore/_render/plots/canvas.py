"""What every plot shares: the need for matplotlib, colours, a layout and a heading."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._base.errors import extra

if TYPE_CHECKING:
    from matplotlib.layout_engine import LayoutEngine

MAIN = "#12306b"
MUTED = "#6b7280"
FAINT = "#aeb4bd"


def require_matplotlib() -> None:
    extra("matplotlib", "plot")


def layout() -> LayoutEngine:
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    return ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.12)


class Heading(NamedTuple):
    """A title, and under it the conditions of measurement and then any notes. Sizes are in points."""

    title: str
    title_size: float
    lines: list[str]
    size: float

    @staticmethod
    def of(
        title: str, facts: Sequence[str], notes: Sequence[str], width: float, scale: float = 1.0
    ) -> Heading:
        size = 9.5 * scale
        columns = max(30, int(width / (0.55 * size)))
        lines = [line for text in ("  ·  ".join(facts), *notes) for line in textwrap.wrap(text, columns)]
        return Heading(title, 13 * scale, lines, size)

    @property
    def rise(self) -> float:
        """From the top of the frame to the title's baseline."""
        return 10 + 1.35 * self.size * len(self.lines)
