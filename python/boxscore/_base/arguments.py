"""Checks and conversions for what callers pass in and results hand out."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import InputError
from .late import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Array = TypeVar("_Array", bound="NDArray[Any]")


class DefaultText(str):
    """A default, which differs from the same text given on purpose."""


class DefaultNumber(int):
    """A default, which differs from the same number given on purpose."""


def array(value: object, what: str) -> NDArray[Any]:
    """A list, array or tensor as an array, without importing torch."""
    tensor: Any = value
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        # NumPy has no bfloat16, and widening to float32 is exact.
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        value = (tensor.float() if narrow else tensor).numpy()
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} is not a rectangular array: {error}") from None


def floats(value: object, what: str) -> NDArray[np.float64]:
    """Real numbers of any dtype and layout, as contiguous float64."""
    if type(value) is np.ndarray and value.dtype == np.float64 and value.flags.carray:
        return value
    values = array(value, what)
    if values.size and values.dtype.kind in "cmMSU":
        raise InputError(f"{what} must hold real numbers, not {values.dtype}; convert it first")
    if (
        values.dtype == object
        and values.ndim == 1
        and values.size
        and isinstance(values[0], list | np.ndarray)
    ):
        # A dataframe's column of lists.
        return floats(values.tolist(), what)
    try:
        return np.require(values, np.float64, ["C", "A"])
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{what} must hold real numbers: {error}") from None


def finite(value: object, what: str) -> NDArray[np.float64]:
    values = floats(value, what)
    if not np.isfinite(values).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0].tolist()
        found = np.atleast_1d(values)[tuple(place)]
        shown = "NaN" if np.isnan(found) else found
        raise InputError(f"{what}{place} is {shown}, which is not finite; remove or repair it")
    return values


def number(value: object, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) is float and low <= value <= high:
        return value
    try:
        values = floats(value, what)
    except InputError:
        values = np.array(math.nan)
    if values.ndim or not low <= values <= high:
        bounds = (
            "" if low == -math.inf else f" from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
        )
        raise InputError(f"{what} is {value!r}; give one number{bounds}")
    return float(values)


def whole(value: object, what: str, low: int, high: int) -> int:
    """Also a float or a tensor that holds one, as the sum of some flags is."""
    plain: Any = array(value, what).item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(plain, float) and plain.is_integer():
        plain = int(plain)
    if isinstance(plain, bool) or not isinstance(plain, int) or not low <= plain <= high:
        far = high > 2**50 and not (isinstance(plain, int) and plain > high)
        bounds = f"from {low:,} " + ("up" if far else f"to {high:,}")
        raise InputError(f"{what} is {value!r}; give a whole number {bounds}")
    return plain


def byte_count(value: object, what: str) -> int:
    """A number of bytes, or text such as "500MB", "4 G" or "1.5GiB"."""
    if not isinstance(value, str):
        return whole(value, what, 1, 2**62)
    parts = re.fullmatch(r"(\d{1,19}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", value.strip().lower())
    if not parts:
        raise InputError(f"{what} is {value!r}; give a size such as 500MB or 4GB")
    digits, prefix, binary = parts.groups("")
    unit = (1024 if binary else 1000) ** (" kmgt".index(prefix or " "))
    return whole(round(float(digits) * unit), what, 1, 2**62)


def is_one(value: object) -> bool:
    """Whether `in` can look for it: an array compares element by element."""
    return not getattr(value, "ndim", 0)


def path_text(value: object, what: str) -> str:
    """An empty path, as an unset shell variable leaves, would stand for the current folder."""
    text = os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else ""
    if not text or "\0" in text:
        raise InputError(f"{what} is {value!r}; give a path")
    if ":/" in text:
        from .urls import Url, is_url

        # It would be taken for a folder named after its scheme, with any password in the next one's name.
        if is_url(text):
            raise InputError(f"{what} is the URL {Url.of(text).name}; give a local path")
    return text


def choice(value: object, what: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{what} is {value!r}; choose from {', '.join(choices)}")
    return value


def frozen(values: _Array) -> _Array:
    values.setflags(write=False)
    return values


def jsonable(value: Any) -> Any:
    """Plain JSON values, with null for whatever is undefined or infinite."""
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist()) if value.dtype.kind == "f" else value.tolist()
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Columns as JSON records."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*jsonable(columns).values(), strict=True)]
