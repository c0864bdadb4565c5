"""Labels, as callers give them, to positions among the classes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array
from .._base.errors import InputError
from .._base.labels import Label
from .._sweeps import Classes

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What programs write for a missing value. Among words, each might also be a class.
MISSING = ("", "na", "n/a", "nan", "null", "<na>")
# Steps on this many values at a time keep their intermediate arrays in the cache.
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Labels:
    """One label per sample: sample `i` has `distinct[rows[i]]`."""

    what: str
    distinct: list[Label]
    rows: NDArray[Any]
    boolean: bool

    def positions(self, classes: Classes) -> NDArray[Any]:
        """Each sample's class, found by label or, failing that, by name. Two classes take a byte each."""
        known: dict[Label, int] = {name: position for position, name in enumerate(classes.names)}
        known.update((label, position) for position, label in enumerate(classes.labels))
        for code, label in enumerate(self.distinct):
            if label not in known:
                raise InputError(
                    f"{self.what}[{np.argmax(self.rows == code)}] is {listed([label])}, which is not among "
                    f"the classes {listed(classes.labels)}; add it to classes (--classes) or repair it",
                    "classes",
                    self.what,
                )
        dtype = np.uint8 if len(classes.labels) == 2 else np.uint32
        return self.each(np.array([known[label] for label in self.distinct], dtype))

    def each(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each sample, from one for each distinct label."""
        if np.array_equal(values, np.arange(len(values))):
            return self.rows.astype(values.dtype, copy=False)
        taken = np.empty(len(self.rows), values.dtype)
        # NumPy widens the positions to 8 bytes first.
        for start in range(0, len(taken), _BLOCK):
            values.take(self.rows[start : start + _BLOCK], out=taken[start : start + _BLOCK], mode="clip")
        return taken

    def spelled_like(self, truth: Labels) -> Labels:
        """`Cat` is the truth's `cat`, unless either side has both spellings."""
        known = {comparable(label): label for label in truth.distinct}
        if len(known) < len(truth.distinct) or len(set(map(comparable, self.distinct))) < len(self.distinct):
            return self
        return replace(self, distinct=[known.get(comparable(label), label) for label in self.distinct])


def composed(text: str) -> str:
    """macOS may save an accented letter as two characters, where a keyboard types one."""
    return unicodedata.normalize("NFC", text)


def comparable(label: Label) -> Label:
    """The label without its differences of case, spacing and composition."""
    return " ".join(composed(label).casefold().split()) if isinstance(label, str) else label


def check_labels(truth: Labels, predicted: Labels | None) -> None:
    """Refuses labels that plainly are not classes, for a caller who listed none."""
    for side in filter(None, (truth, predicted)):
        words = [label for label in side.distinct if isinstance(label, str) and not is_code(label)]
        missing = [word for word in words if comparable(word) in MISSING]
        values = [word for word in words if comparable(word) in ("true", "false")]
        if missing and len(missing) + len(values) == len(words) and len(side.distinct) > len(missing):
            raise InputError(
                f"{side.what}[{np.argmax(side.rows == side.distinct.index(missing[0]))}] is {missing[0]!r} "
                "among numbers or booleans, so it is a missing label; remove the sample, or list it in "
                "classes (--classes)",
                "record",
                side.what,
            )
    if (
        predicted
        and len(truth.rows) >= 10
        and min(len(truth.distinct), len(predicted.distinct)) > 1
        and set(truth.distinct).isdisjoint(predicted.distinct)
    ):
        raise InputError(
            f"truth has the labels {listed(in_order(truth.distinct))}, and predicted has none of them: "
            f"{listed(in_order(predicted.distinct))}; spell them alike, or name the numbers 0, 1, ... in "
            "classes (--classes)",
            "classes",
        )


def is_code(text: str) -> bool:
    """Whether it is made of digits and dots, as `3`, `-1`, `007`, `2.10` and `1e2` are."""
    return re.fullmatch(r"[+-]?[\d.]*\d[\d.]*([eE]\d+)?", text.strip()[:100]) is not None


def listed(labels: Sequence[object]) -> str:
    """The first few, for a message."""
    shown = [text if len(text) <= 60 else f"{text[:57]}..." for text in map(repr, labels[:6])]
    return ", ".join(shown) + (f" and {len(labels) - 6:,} more" if len(labels) > 6 else "")


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers by value, then text by code point."""
    return sorted(set(labels), key=lambda label: (isinstance(label, str), label))


def as_label(value: object) -> Label | None:
    if isinstance(value, str):
        return str.__str__(value) or None
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    return int(value) if isinstance(value, float | np.floating) and float(value).is_integer() else None


def one_label(value: object, what: str) -> Label:
    values = array(value, what)
    label = None if values.ndim else as_label(values.item())
    if label is None:
        raise InputError(f"{what} is {listed([value])}; give one label, a whole number or text", place=what)
    return label


def label_array(value: object, what: str) -> NDArray[Any]:
    """An array in which a single column counts as a vector."""
    values = array(value, what)
    if isinstance(value, list | tuple) and values.dtype.kind == "U":
        # NumPy would turn a NaN among text into the label "nan".
        values = np.array(value, dtype=object)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    if values.ndim not in (1, 2):
        found = f"is a {type(value).__name__}" if values.ndim == 0 else f"has shape {values.shape}"
        raise InputError(
            f"{what} {found}; give one label per sample, or a [sample, class] matrix of 0 and 1", place=what
        )
    if values.size == 0:
        raise InputError(f"{what} is empty; give at least one sample", place=what)
    return values[:, 0] if values.shape[1:] == (1,) else values


def encode(values: NDArray[Any], what: str, *, blanks: bool = False) -> Labels:
    """Finds the distinct labels. With `blanks`, empty text is a label and not a missing one."""
    if values.ndim != 1:
        raise InputError(
            f"{what} has shape {values.shape}; give one label per sample, as truth does", place=what
        )
    if values.dtype.kind in "biuf":
        found, rows = _numbers(values)
    elif values.dtype.kind == "U" and values.itemsize:
        firsts, rows = _core.distinct_texts(np.require(values, None, ["C", "A"])[:, None].view(np.uint32))
        found = values[firsts].tolist()
    elif values.dtype.kind in "OUT":
        items = values.tolist()
        try:
            codes = {item: code for code, item in enumerate(dict.fromkeys(items))}
            rows = np.fromiter(map(codes.__getitem__, items), np.uint32, len(items))
        except TypeError as error:
            raise InputError(f"{what} must hold whole numbers or text: {error}", place=what) from None
        found = list(codes)
    else:
        raise InputError(
            f"{what} must hold whole numbers or text, not {values.dtype}; convert it first", place=what
        )

    distinct: list[Label] = []
    for code, item in enumerate(found):
        label = "" if blanks and isinstance(item, str) and not item else as_label(item)
        if label is None:
            place = f"{what}[{np.argmax(rows == code)}]"
            if isinstance(item, float) and np.isfinite(item):
                raise InputError(
                    f"{place} is {item}, which is not a label; such values belong in scores", "record", what
                )
            shown = "NaN" if isinstance(item, float) and np.isnan(item) else listed([item])
            raise InputError(
                f"{place} is {shown}; give a whole number or text, or remove the sample", "record", what
            )
        distinct.append(label)
    return Labels(what, distinct, rows, all(isinstance(item, bool | np.bool_) for item in found))


def _numbers(values: NDArray[Any]) -> tuple[list[Any], NDArray[Any]]:
    """The distinct numbers, rising, and each one's place among them."""
    if two := _two_numbers(values):
        return two
    low, high = values.min().item(), values.max().item()
    # Labels are nearly always small integers, which a table finds several times faster than a sort.
    if low >= -len(values) and high <= len(values):
        offsets = values.astype(np.intp)
        if values.dtype.kind != "f" or (offsets == values).all():
            offsets -= int(low)
            seen = np.zeros(int(high - low) + 1, bool)
            seen[offsets] = True
            found = (np.flatnonzero(seen) + int(low)).astype(values.dtype).tolist()
            return found, offsets if seen.all() else (np.cumsum(seen) - 1).take(offsets)
    unique = np.unique(values)
    return unique.tolist(), np.searchsorted(unique, values)


def _two_numbers(values: NDArray[Any]) -> tuple[list[Any], NDArray[np.uint8]] | None:
    """The same in one pass and a byte each, if there are no more than two and no NaN."""
    low = high = values[0]
    rows = np.empty(len(values), bool)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        if low == high:
            low, high = np.minimum(low, block.min()), np.maximum(high, block.max())
            if values[0] not in (low, high):
                return None
            if low != high:
                rows[:start] = values[0] == high
        greater = np.not_equal(block, low, out=rows[start : start + _BLOCK])
        if low != high and np.count_nonzero(greater) != np.count_nonzero(block == high):
            return None
    return [low.item(), high.item()][: 1 if low == high else 2], rows.view(np.uint8)


def flags(values: NDArray[Any], what: str) -> NDArray[np.uint8]:
    """A `[sample, class]` matrix of 0 and 1, as a `[class, sample]` copy."""
    by_class = np.empty(values.shape[::-1], bool)
    # A block is a stretch of memory, and has enough samples to fill a cache line of each class.
    source, target = (values.T, by_class) if values.flags.f_contiguous else (values, by_class.T)
    step = max(_BLOCK // max(source[:1].size, 1), 1 if values.flags.f_contiguous else 64)
    try:
        for start in range(0, len(source), step):
            block = source[start : start + step]
            target[start : start + step] = ones = np.equal(block, 1)
            if block.dtype != bool and not (ones | np.equal(block, 0)).all():
                break
        else:
            return by_class.view(np.uint8)
        place = np.argwhere(~(np.equal(values, 1) | np.equal(values, 0)))[0].tolist()
    except (TypeError, ValueError):
        raise InputError(
            f"{what} is a matrix, so it must hold only 0 and 1, with none missing", "record", what
        ) from None
    raise InputError(
        f"{what}{place} is {values[tuple(place)]}, but a multi-label matrix holds only 0 and 1; "
        "probabilities belong in scores",
        "record",
        what,
    )


def given_classes(classes: object, *, text_labels: bool) -> Classes:
    """The `classes` argument. Where the samples' labels are text, a list of names is also the labels."""
    if isinstance(classes, Mapping):
        keys, names = list(classes), list(map(str, classes.values()))
    elif (values := array(classes, "classes")).ndim == 1:
        keys = values.tolist()
        names = list(map(str, keys))
        if not text_labels and all(isinstance(key, str) for key in keys):
            keys = list(range(len(keys)))
    else:
        raise InputError(
            f"classes is a {type(classes).__name__}; give a list, or a mapping from label to name",
            place="classes",
        )

    labels = [label for label in map(as_label, keys) if label is not None]
    if len(set(labels)) < max(len(keys), 2):
        raise InputError(
            f"classes is [{listed(keys)}]; give two or more different whole numbers or names", place="classes"
        )
    pairs = list(zip(labels, names, strict=True))
    if isinstance(classes, Mapping) and all(isinstance(label, int) for label in labels):
        # A model's columns follow its class numbers, whatever order a mapping was written in.
        pairs.sort()
    return Classes(tuple(label for label, _ in pairs), tuple(name for _, name in pairs))
