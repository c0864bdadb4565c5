"""When a class that is given as text or as a float is a number."""

from __future__ import annotations

import re

_WHOLE = r"-?(0|[1-9][0-9]*)"


def exact_integer(value: float, digits: int = 53) -> int | None:
    """None unless a float with this many binary digits stands for just one integer."""
    return int(value) if abs(value) < 2**digits and value.is_integer() else None


def class_label(text: str, *, padded: bool = False) -> int | str:
    """A number only as programs write one: 3, 3.0, 3,0 or 3.0e+00. `padded` is for lists of names."""
    if padded:
        return _listed_label(text)
    if re.fullmatch(_WHOLE, text):
        return int(text)
    # The comma in 3,000 may separate thousands.
    if re.fullmatch(_WHOLE + "[.,][0-9]*([eE][-+]?[0-9]+)?", text) and not text.endswith(",000"):
        whole = exact_integer(float(text.replace(",", ".")))
        return text if whole is None else whole
    return text


def _listed_label(text: str) -> int | str:
    """Here 03 and 3e+00 are numbers too."""
    if found := re.fullmatch(r"(-?[0-9]+)(\.0*|,0)?", text):
        return int(found[1])
    if re.fullmatch(r"-?[0-9](\.[0-9]*)?[eE]\+0?[0-9]", text) and float(text).is_integer():
        return int(float(text))
    return text
