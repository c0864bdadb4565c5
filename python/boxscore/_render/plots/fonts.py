"""Users' names as text that matplotlib draws literally, in a font that has the characters."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties, findfont, get_font

from ..._base.errors import warn
from ..text import printable, without_middle

if TYPE_CHECKING:
    from matplotlib.text import Text

# Names are shortened to the width of this many Latin letters.
NAME_WIDTH = 28

# These are tried first, because they match the Latin text: upright, sans serif and of normal weight.
_PREFERRED = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Microsoft YaHei",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "Noto Sans CJK JP",
    "SimHei",
)


class Fonts:
    """The fonts of one picture or one folder, and the names that none of them can draw."""

    def __init__(self) -> None:
        self.families: list[str] = list(rcParams["font.family"])
        self._charmaps: dict[str, Container[int]] = {}
        self._spelled: list[str] = []

    def text(self, name: str) -> str:
        """`name`, shortened. A character that no font has becomes its code, so names stay distinct."""
        # A cut name cannot show more than this, so the rest needs neither a font nor a warning.
        kept = name if len(name) <= 4 * NAME_WIDTH else name[: 2 * NAME_WIDTH] + name[-2 * NAME_WIDTH :]
        kept = printable(kept)
        characters = [c if self._can_draw(c) else ascii(c)[1:-1] for c in kept]
        if "".join(characters) != kept:
            self._spelled.append(kept)
        return without_middle(characters, NAME_WIDTH, "…")

    def apply(self, texts: Iterable[Text]) -> None:
        """Make artists that hold the results of `text` draw them as they are."""
        for text in texts:
            text.set(fontfamily=list(self.families), parse_math=False, usetex=False)

    def files(self, bold: bool) -> Sequence[str]:
        """The fonts that draw the results of `text` so far, in order. Users' text is never bold."""
        weight, files = "bold" if bold else "normal", []
        # The last comes with matplotlib, and has the signs that a font of the user's may lack.
        for family in (*self.families, "DejaVu Sans"):
            with suppress(ValueError):
                wanted = FontProperties(family=[family], weight=weight)
                files.append(findfont(wanted, fallback_to_default=False))
            if bold and files:
                break
        return list(dict.fromkeys(files))

    def warn(self) -> None:
        if not self._spelled:
            return
        warn(
            "missing-font",
            f"no installed font can draw {self._spelled[0]!r}, so the plots show such characters as codes; "
            "install a font that has them (for Chinese, Japanese and Korean, Noto Sans CJK: "
            "`apt-get install fonts-noto-cjk`) and run again",
        )

    def _can_draw(self, character: str) -> bool:
        if character.isascii() or any(ord(character) in self._codes(family) for family in self.families):
            return True
        for family in self._installed:
            if ord(character) in self._codes(family):
                self.families.append(family)
                return True
        return False

    def _codes(self, family: str) -> Container[int]:
        if family not in self._charmaps:
            try:
                path = findfont(FontProperties(family=[family]), fallback_to_default=False)
                self._charmaps[family] = get_font(path).get_charmap()
            except (OSError, RuntimeError, ValueError):
                self._charmaps[family] = ()
        return self._charmaps[family]

    @cached_property
    def _installed(self) -> list[str]:
        return installed_families()


def installed_families() -> list[str]:
    """Font families on this computer, the best for names first."""
    # matplotlib lists fonts once and keeps the list on disk, so it misses any installed since.
    manager = font_manager.fontManager
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    # Last Resort claims every character and draws a placeholder for each.
    names = {
        font.name
        for font in manager.ttflist
        if font.style == "normal"
        and font.weight in (400, 500, "normal", "regular")
        and "lastresort" not in font.name.replace(" ", "").lower()
    }
    return [name for name in _PREFERRED if name in names] + sorted(names - set(_PREFERRED))
