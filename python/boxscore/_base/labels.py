"""Class labels and image ids: integers or text."""

from __future__ import annotations

from typing import Any

from .arguments import array
from .errors import InputError

Label = int | str


def as_id(value: Any, what: str) -> Label:
    """An integer or text. A float must be whole, and small enough not to have lost digits."""
    if hasattr(value, "item") and array(value, what).size == 1:
        value = value.item()
    if isinstance(value, str):
        return value
    # Databases export their integers as decimals.
    if hasattr(value, "to_integral_value") and value.is_finite() and value == value.to_integral_value():
        return int(value)
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer() and abs(value) < 2**53):
        return int(value)
    raise InputError(f"{what} holds {value!r}; give integers or text")


def id_list(values: Any, what: str) -> list[Label]:
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what} is {values!r}; give a list with an id for each image")
    return [as_id(value, what) for value in (values.tolist() if hasattr(values, "tolist") else values)]
