"""Lines, cells and text on a picture that the engine paints. Places are in points, from the top left."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import ft2font
from matplotlib.colors import to_rgb
from matplotlib.font_manager import get_font

from ... import _core

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from .fonts import Fonts
    from .lines import Pen

_DPI = 160
_PIXELS = _DPI / 72
# A dash and a gap, in widths of the line. With their round ends they are as long as matplotlib's.
_DASHES = {"--": (2.9, 2.4), ":": (0.15, 2.5)}
# At this resolution hinting only costs time. matplotlib 3.10 made the flags an enum.
_UNHINTED = (
    ft2font.LoadFlags.NO_HINTING if hasattr(ft2font, "LoadFlags") else vars(ft2font)["LOAD_NO_HINTING"]
)


class _Lettering(NamedTuple):
    """A text's share of each pixel. It is `length` long, and its baseline lies below `above` of the rows.

    The first column lies `indent` after the text's start.
    """

    shares: NDArray[np.uint8]
    length: float
    above: int
    indent: float


class Letterer:
    """Turns text into pixels, once for all the pictures of a folder."""

    def __init__(self, fonts: Fonts) -> None:
        self.fonts = fonts
        self._known: dict[tuple[str, float, bool, int], _Lettering] = {}
        self._fonts: dict[tuple[int, bool], Any] = {}

    def letter(self, text: str, size: float, bold: bool = False, angle: int = 0) -> _Lettering:
        if (key := (text, size, bold, angle)) not in self._known:
            font = self._font(bold)
            font.set_size(size, _DPI)
            font.set_text(text, angle, flags=_UNHINTED)
            font.draw_glyphs_to_bitmap(antialiased=True)
            # FreeType measures in 64ths of a pixel.
            length, height = font.get_width_height()
            above = int((height - font.get_descent()) / 64) + 1
            indent = font.get_bitmap_offset()[0] / 64
            self._known[key] = _Lettering(np.array(font.get_image()), length / 64, above, indent)
        return self._known[key]

    def _font(self, bold: bool) -> Any:
        # A name may have brought in another family.
        if (key := (len(self.fonts.families), bold)) not in self._fonts:
            self._fonts[key] = get_font(self.fonts.files(bold))
        return self._fonts[key]


class Sheet:
    def __init__(self, inches: tuple[float, float], letterer: Letterer) -> None:
        self.width, self.height = 72 * inches[0], 72 * inches[1]
        self.picture = _core.Picture(int(inches[0] * _DPI + 1e-6), int(inches[1] * _DPI + 1e-6), _DPI)
        self._letterer = letterer

    def length(self, text: str, size: float) -> float:
        return self._letterer.letter(text, size).length / _PIXELS

    def text(
        self,
        text: str,
        x: float,
        baseline: float,
        size: float,
        colour: str = "black",
        *,
        align: float = 0,
        bold: bool = False,
    ) -> None:
        """`align` is the share of the text that lies before `x`."""
        shares, length, above, indent = self._letterer.letter(text, size, bold)
        self._stamp(shares, x * _PIXELS - align * length + indent, baseline * _PIXELS - above, colour)

    def upright_text(self, text: str, baseline: float, y: float, size: float, *, align: float) -> None:
        """It reads upwards."""
        shares, length, above, indent = self._letterer.letter(text, size)
        bottom = y * _PIXELS + align * length - indent
        self._stamp(shares.T[::-1], baseline * _PIXELS - above, bottom - shares.shape[1])

    def slanted_text(self, text: str, right: float, top: float, size: float) -> None:
        """It rises at 45 degrees."""
        shares = self._letterer.letter(text, size, angle=45).shares
        self._stamp(shares, right * _PIXELS - shares.shape[1], top * _PIXELS)

    def line(self, x: ArrayLike, y: ArrayLike, pen: Pen) -> None:
        """NaN ends one line and starts another."""
        points = (np.column_stack([x, y]) * _PIXELS).astype(np.float32)
        width, dashes = pen.width * _PIXELS, _DASHES.get(pen.style)
        lengths = dashes and (dashes[0] * width, dashes[1] * width)
        self.picture.lines(points, width, _rgb(pen.colour), pen.opacity, lengths)

    def rules(self, places: ArrayLike, start: float, end: float, pen: Pen, *, upright: bool = False) -> None:
        """Level or upright lines, each moved by up to half a pixel to where it is sharp."""
        middle = round(pen.width * _PIXELS) % 2 / 2
        sharp = (np.round(np.ravel(places) * _PIXELS - middle) + middle) / _PIXELS
        along, across = np.tile([start, end, math.nan], len(sharp)), sharp.repeat(3)
        x, y = (across, along) if upright else (along, across)
        self.line(x, y, pen)

    def cells(self, left: float, top: float, right: float, bottom: float, colours: NDArray[np.uint8]) -> None:
        """Fills a rectangle with equal cells. `colours` is `[row, column, RGBA]`."""
        rows, columns = (
            np.round(np.linspace(start, end, count + 1) * _PIXELS).clip(0).astype(int).tolist()
            for start, end, count in ((top, bottom, colours.shape[0]), (left, right, colours.shape[1]))
        )
        self.picture.cells(columns, rows, colours[..., :3].tobytes())

    def _stamp(self, shares: NDArray[np.uint8], left: float, top: float, colour: str = "black") -> None:
        self.picture.stamp(round(left), round(top), shares.shape[1], shares.tobytes(), _rgb(colour))


@cache
def _rgb(colour: str) -> bytes:
    return bytes(round(255 * part) for part in to_rgb(colour))
