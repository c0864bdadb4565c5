"""An entry of `evalImgs`, whose lists and arrays are made only when someone looks at them."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from ... import _core
from ._files import HeldFile
from ._sources import Record


class Entry(dict[str, Any]):
    """Acts as pycocotools' dict, and is copied and pickled as a plain one.

    At first it holds only `image_id`, `category_id`, `aRng` and `maxDet`. Any other use opens it, and then it
    is an ordinary dict. Until then nobody can have changed its matches, so `accumulate` takes the engine's.
    """

    __slots__ = ("_area", "_cell")
    # The engine sets both. The cell is None once the entry is open.
    _area: int
    _cell: _core.CocoCell | None

    def _open(self) -> None:
        if (cell := getattr(self, "_cell", None)) is not None:
            fields = cell.fields(self._area, None)
            # Another thread may have opened and edited it meanwhile.
            if self._cell is not None:
                dict.update(self, fields)
                self._cell = None

    def __missing__(self, key: str) -> Any:
        self._open()
        if dict.__contains__(self, key):
            return self[key]
        raise KeyError(key)

    def __bool__(self) -> bool:
        return dict.__len__(self) > 0

    def __copy__(self) -> Record:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Record:
        cell = getattr(self, "_cell", None)
        twin = memo[id(self)] = {} if cell is None else type(self)()
        dict.update(twin, {key: copy.deepcopy(value, memo) for key, value in dict.items(self)})
        if isinstance(twin, Entry):
            twin._cell, twin._area = cell, self._area
        return twin

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """The entry stays closed."""
        items: Iterable[tuple[str, Any]] = dict.items(self)
        if (cell := getattr(self, "_cell", None)) is not None:
            items = chain(items, cell.fields(self._area, _zeros).items())
        return dict, (), None, None, iter(items)


@lru_cache(maxsize=1024)
def _zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """How such an array is pickled. The tuples are shared, so a pickle spells each only once."""
    return np.zeros, (shape, dtype)


def _opening(method: Callable[..., Any]) -> Callable[..., Any]:
    def opened(*args: Any, **options: Any) -> Any:
        # In a comparison, the other side may be an entry too.
        for value in args[:2]:
            if isinstance(value, Entry):
                value._open()
        return method(*args, **options)

    return opened


# Having its own __iter__ also makes `dict(entry)` and `{**entry}` ask for the keys.
for _name in (
    *("clear", "copy", "get", "items", "keys", "pop", "popitem", "setdefault", "update", "values"),
    *("__contains__", "__delitem__", "__iter__", "__len__", "__repr__", "__reversed__", "__setitem__"),
    *("__eq__", "__ior__", "__ne__", "__or__", "__ror__"),
):
    setattr(Entry, _name, _opening(getattr(dict, _name)))


class FileIds:
    """The ids of a file's annotations, by position. They are read when an entry is first opened."""

    _read: ClassVar[weakref.WeakKeyDictionary[HeldFile, list[Any]]] = weakref.WeakKeyDictionary()

    def __init__(self, file: HeldFile) -> None:
        self._file = file

    @cached_property
    def _ids(self) -> list[Any]:
        if (file := self._file) not in self._read:
            if columns := _core.json_columns(file.text(), ids=["id"], list="annotations"):
                self._read[file] = columns["id"].tolist()
            else:
                self._read[file] = [record["id"] for record in file.parsed("annotations")]
        return self._read[file]

    def __getitem__(self, position: int) -> Any:
        return self._ids[position]
