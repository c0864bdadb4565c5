"""The file of a saved `ClassifierEvaluator`. A released form must go on loading: tests/data has one of each.

It is a zip archive, so every part has a CRC-32. Its first member is the evaluator's state as JSON, in which
`{"npy": NAME}` stands for the array in another member. Nothing in it is a pickle.
"""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from .._base import signatures
from .._base.arguments import array
from .._base.errors import InputError
from .._base.files import explained, write_file
from .labels import as_label

_MEMBER = "boxscore-classifier.json"
# Small batches are joined up to this many values, since each member has a cost.
_JOINED_VALUES = 1 << 20


def save(path: str, state: dict[str, Any]) -> None:
    """`state` is as the evaluator's pickles hold it."""
    write_file(path, partial(_write, state), signatures.CLASSIFIER_STATE)


def load(path: str) -> dict[str, Any]:
    with explained("read", path), open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                state: dict[str, Any] = json.loads(archive.read(_MEMBER), object_hook=partial(_read, archive))
        except MemoryError:
            raise
        # A damaged archive makes zipfile and NumPy raise errors of many kinds.
        except Exception:
            raise InputError(
                f"{path} is not a saved classifier evaluator, or is truncated or corrupt; check the path, or "
                "restore a whole copy",
                "state",
                path,
            ) from None
    return state


def _write(state: dict[str, Any], path: Path) -> None:
    arrays: list[Sequence[Any]] = []

    def encoded(value: Any) -> Any:
        if isinstance(value, frozenset):
            return {"set": sorted(value, key=repr)}
        if isinstance(value, np.integer | np.bool_):
            return value.item()
        if not isinstance(value, np.ndarray | _Parts):
            # Among objects, a number may be a Decimal, a Fraction or a NumPy float.
            return float(value)
        parts = value.arrays if isinstance(value, _Parts) else [value]
        if parts[0].dtype.kind in "OT":
            return {"objects": [item for part in parts for item in part.tolist()]}
        arrays.append(parts)
        return {"npy": f"{len(arrays)}.npy"}

    stored = {**state, "classes": _classes(state["classes"]), "batches": list(_joined(state["batches"]))}
    text = json.dumps(stored, default=encoded)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MEMBER), text)
        for number, parts in enumerate(arrays, 1):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, parts[0] if len(parts) == 1 else np.concatenate(parts), allow_pickle=False)


def _read(archive: zipfile.ZipFile, value: dict[str, Any]) -> Any:
    match value:
        case {"npy": name}:
            with archive.open(name) as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
                # The CRC is checked only at the member's end.
                if member.read(1):
                    raise ValueError(name)
                return values
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"set": items}:
            return frozenset(items)
        case {"pairs": pairs}:
            return dict(pairs)
    return value


def _classes(classes: Any) -> Any:
    """Labels go in pairs, because JSON's keys are all text."""
    if isinstance(classes, Mapping):
        return {"pairs": [[as_label(label), str(name)] for label, name in classes.items()]}
    return None if classes is None else array(classes, "classes").tolist()


class _Parts:
    """Arrays that are joined only when their turn comes to be written."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.arrays = arrays


def _joined(batches: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    def layout(batch: dict[str, Any]) -> object:
        return [(values.dtype, values.shape[1:]) for values in batch["arrays"].values()], batch["titles"]

    for _, group in groupby(batches, layout):
        alike = list(group)
        largest = max(values.size for batch in alike for values in batch["arrays"].values())
        step = max(1, _JOINED_VALUES // largest)
        for run in (alike[start : start + step] for start in range(0, len(alike), step)):
            arrays = {key: _Parts([batch["arrays"][key] for batch in run]) for key in run[0]["arrays"]}
            yield {"arrays": arrays, "titles": run[0]["titles"]}
