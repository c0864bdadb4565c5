"""Arrays as input: a mapping of flat columns, or a list with a mapping per image."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arguments import array, floats
from .._base.boxes import box_array, stated_format
from .._base.errors import InputError
from .._base.labels import Label, as_id
from .._protocol import GEOMETRIES
from .shape_columns import mask_column, shape_column

if TYPE_CHECKING:
    from numpy.typing import NDArray

    IdColumn = tuple[NDArray[np.int64], list[Label] | None]

KEYS = {name: geometry.key for name, geometry in GEOMETRIES.items()}
_FLAGS = {"iscrowd": 1, "difficult": 2, "ignore": 0x80}
_UNBOXED = 8
_OTHER_CURES = {
    "scores": " or, if this is the truth, swap the arguments",
    "image_ids": " or, if this is one image, put it in a list",
}


def contiguous(value: object) -> NDArray[Any]:
    return np.require(array(value, "an entry"), None, ["C", "A"])


def formatless(value: object) -> NDArray[Any]:
    """As `contiguous`, for the way in that does not look at a tensor's own box format."""
    if stated_format(value):
        raise InputError("the tensor states its format")
    return contiguous(value)


def _id_array(value: object, what: str) -> NDArray[Any]:
    values = array(value, what)
    # NumPy would turn a list of mixed or huge ids into text or floats.
    if isinstance(value, list | tuple) and values.ndim == 1 and values.dtype.kind in "fU":
        return np.array(value, dtype=object)
    return values


def id_column(values: NDArray[Any], what: str) -> IdColumn:
    kind = values.dtype.kind
    if kind == "f":
        # Past this, a float of this width stands for several integers.
        limit = 2.0 ** (min(np.finfo(values.dtype).nmant, 52) + 1)
        if (strange := np.flatnonzero((values != np.floor(values)) | ~(np.abs(values) < limit))).size:
            raise InputError(
                f"{what} holds {values[strange[0]]}, which is no exact integer; give integers or text"
            )
    if kind in "bif" or not values.size or (kind == "u" and values.max() < 2**63):
        return np.require(values, np.int64, ["C", "A"]), None
    items = values.tolist()
    try:
        codes = {item: code for code, item in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise InputError(f"{what} holds lists or mappings; give integers or text") from None
    return np.fromiter(map(codes.__getitem__, items), np.int64, len(items)), [
        as_id(item, what) for item in codes
    ]


@dataclass(frozen=True)
class Arrays:
    """Turns one side's arrays into a dataset."""

    source: str
    side: str
    box_format: str | None
    geometry: str
    drop_invalid: bool
    threads: int | None

    def flat(self, columns: Mapping[str, Any], listed: list[Label] | None) -> _core.Dataset:
        found = self._checked(columns, self.source, ("image_ids",))
        images = id_column(found["image_ids"], f"{self.source}['image_ids']")
        return self._dataset(found, images, None, listed, numbered=False)

    def per_image(self, entries: Sequence[Any], ids: list[Label] | None) -> _core.Dataset:
        if ids is not None and len(ids) != len(entries):
            raise InputError(
                f"{self.source} has {len(entries)} image(s), but there are {len(ids)} image ids; give an "
                "entry for every image, empty ones too"
            )
        if ids is not None and len(set(ids)) != len(ids):
            repeated = next(id for index, id in enumerate(ids) if ids.index(id) != index)
            raise InputError(
                f"image id {repeated!r} is given twice in {self.source}; give each image a unique id, and "
                "one entry with all of its boxes"
            )
        if self.geometry == "box" and self.box_format:
            checks = self.side, self.box_format, self.drop_invalid
            if quick := _core.from_entries(self.source, checks, entries, ids, contiguous):
                return quick
        parts = [self._checked(entry, f"{self.source}[{index}]", ()) for index, entry in enumerate(entries)]
        counts = [len(part["labels"]) for part in parts]
        # An empty list has NumPy's default dtype, which would turn the other entries' labels into floats.
        parts = [part for part in parts if len(part["labels"])]
        columns = {key: self._joined(key, parts) for key in {key for part in parts for key in part}}
        images = np.repeat(np.arange(len(counts), dtype=np.int64), counts), ids
        starts = [0, *itertools.accumulate(counts)]
        listed = list[Label](range(len(counts))) if ids is None else ids
        return self._dataset(
            columns or self._checked({}, self.source, ()), images, starts, listed, ids is None
        )

    def _checked(self, entry: Any, place: str, extra: tuple[str, ...]) -> dict[str, NDArray[Any]]:
        if not isinstance(entry, Mapping):
            raise InputError(f"{place} is a {type(entry).__name__}; give a mapping with boxes and labels")
        columns = self._shapes(entry, place)
        count = len(columns[KEYS[self.geometry]])
        truth = self.side == "truth"
        required = ("labels", *extra) if truth else ("labels", "scores", *extra)
        for key in (*required, *(("area", *_FLAGS) if truth else ())):
            value, what = entry.get(key), f"{place}[{key!r}]"
            if value is None and key not in required:
                continue
            if value is None and count:
                raise InputError(f"{place} has no {key!r}; add one for each box{_OTHER_CURES.get(key, '')}")
            values = (_id_array if key in ("labels", "image_ids") else array)(
                () if value is None else value, what
            )
            if values.size != count or (count and values.ndim and len(values) != count):
                raise InputError(
                    f"{what} has shape {values.shape} for {count} box(es); give one value for each"
                )
            if key == "area" and np.isnan(floats(values, what)).any():
                raise InputError(f"{what} holds NaN; give finite areas, or none")
            columns[key] = values if values.ndim == 1 else values.reshape(count)
        return columns

    def _shapes(self, entry: Mapping[str, Any], place: str) -> dict[str, NDArray[Any]]:
        key = KEYS[self.geometry]
        if entry and key not in entry:
            other = next((geometry for geometry, own in KEYS.items() if own in entry), None)
            cure = f", or give the protocol geometry={other!r}" if other else ""
            raise InputError(
                f"{place} has no {key!r} (it has {', '.join(map(repr, list(entry)[:8]))}); add them{cure}"
            )
        value, what = entry.get(key, ()), f"{place}[{key!r}]"
        if self.geometry == "box":
            return {key: self._boxes(entry, place)}
        if self.geometry == "mask":
            return {key: np.fromiter(mask_column(value, what, self.threads), object)}
        columns = {key: np.asarray(shape_column(self.geometry, value, what, self.threads))}
        # A truth's box gives OKS its scale, and stands in for points that are all unlabelled.
        if self.side == "truth" and entry.get("boxes") is not None:
            columns["boxes"] = self._boxes(entry, place)
            if (boxes := len(columns["boxes"])) != len(columns[key]):
                raise InputError(f"{place} has {boxes} box(es) for {len(value)} object(s); give one for each")
        return columns

    def _boxes(self, entry: Mapping[str, Any], place: str) -> NDArray[Any]:
        if self.box_format is None and "boxes" in entry:
            raise InputError(
                'arrays need box_format, which is never guessed; give "xyxy", "xywh" or "cxcywh"'
            )
        return box_array(entry.get("boxes", ()), f"{place}['boxes']")

    def _joined(self, key: str, parts: list[dict[str, NDArray[Any]]]) -> NDArray[Any]:
        if (
            self.geometry == "keypoints"
            and len({part[key].shape[1:] if key in part else () for part in parts}) > 1
        ):
            raise InputError(
                f"the entries of {self.source} differ in their {key!r}; give every object as many"
            )
        absent = np.nan if key == "area" else 0
        pieces = [part[key] if key in part else np.full(len(part["labels"]), absent) for part in parts]
        if len({piece.dtype for piece in pieces}) > 1:
            what = f"{self.source}[...][{key!r}]"
            pieces = [piece.astype(object) if key == "labels" else floats(piece, what) for piece in pieces]
        return np.concatenate(pieces)

    def _dataset(
        self,
        columns: Mapping[str, NDArray[Any]],
        images: IdColumn,
        starts: list[int] | None,
        listed: list[Label] | None,
        numbered: bool,
    ) -> _core.Dataset:
        def numbers(key: str) -> NDArray[np.float64]:
            return floats(columns[key], f"{key!r} of {self.source}")

        count, boxed = len(columns["labels"]), "boxes" in columns
        flags = np.full(count, 0 if boxed else _UNBOXED, np.uint8)
        for key in _FLAGS.keys() & columns.keys():
            marks = numbers(key)
            if (strange := marks[(marks != 0) & (marks != 1)]).size:
                raise InputError(f"{key!r} of {self.source} holds {strange[0]:g}; give 0 or 1")
            flags[marks == 1] |= _FLAGS[key]
        value = "area" if self.side == "truth" else "scores"
        values = numbers(value) if value in columns else np.full(count, np.nan)
        labels = id_column(columns["labels"], f"'labels' of {self.source}")
        return _core.from_columns(
            self.source,
            (self.side, self.box_format or "xywh", self.drop_invalid, self.geometry),
            numbers("boxes") if boxed else np.zeros((count, 4)),
            values,
            flags,
            labels,
            images,
            starts,
            listed,
            numbered,
            self.threads,
            columns["masks"].tolist() if "masks" in columns else columns.get("keypoints"),
        )
