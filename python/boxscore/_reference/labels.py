"""When a class that is given as text or as a float is a number."""

from __future__ import annotations

import re

_WHOLE = r"-?(0|[1-9][0-9]*)"


def exact_integer(value: float, digits: int = 53) -> int | None:
    """None unless a float with this many binary digits stands for just one integer."""
    return int(value) if abs(value) < 2**digits and value.is_integer() else None


def class_label(text: str, *, padded: bool = False) -> int | str:
    """A number only as programs write one: 3, 3.0, 3,0 or 3.0e+00. With `padded`, 03 is one too."""
    if padded and re.fullmatch("-?[0-9]+", text):
        return int(text)
    number = re.sub("^0+(?=[0-9])", "", text) if padded else text
    if re.fullmatch(_WHOLE, number):
        return int(number)
    # The comma in 3,000 may separate thousands.
    if re.fullmatch(_WHOLE + "[.,][0-9]*([eE][-+]?[0-9]+)?", number) and not number.endswith(",000"):
        whole = exact_integer(float(number.replace(",", ".")))
        return text if whole is None else whole
    return text
