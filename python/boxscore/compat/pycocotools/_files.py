"""A JSON file as it was when it was opened, for reading again later."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import stat
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from ... import _core
from ..._base.errors import InputError
from ..._io.files import printable
from ..._io.options import ReadOptions, Side

# Copying a larger file into memory would take as long as scoring it, so it is kept open instead.
COPIED_BYTES = 8 << 20
# Past this size, the copy is worth a thread.
_THREAD_BYTES = 1 << 20
_HEAD_BYTES = 256 << 10
_END_BYTES = 8 << 10


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Making millions of containers otherwise sets off one futile garbage collection after another."""
    # Whoever paused it will resume it. A thread that paused it again might do so just after that.
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class HeldFile:
    """Deleting or replacing the file is harmless. A large one that is overwritten in place is refused."""

    _text: bytes | None = None

    def __init__(self, path: str | bytes | os.PathLike[Any], *, copies_later: bool = False) -> None:
        self.name = os.fsdecode(path)
        self._datasets: dict[tuple[str, str], _core.Dataset | None] = {}
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            copies_later = copies_later and status.st_size > _THREAD_BYTES and _core.default_threads() > 1
            is_copied = status.st_size <= COPIED_BYTES and not copies_later
            # On Windows, nobody could delete a file that is kept open.
            if is_copied or not stat.S_ISREG(status.st_mode) or os.name == "nt":
                self._text = file.read()
            else:
                self._version = _version(status)
                self._descriptor = os.dup(file.fileno())
                self._close = weakref.finalize(self, os.close, self._descriptor)

    @classmethod
    @contextlib.contextmanager
    def loading(cls, path: str | bytes | os.PathLike[Any]) -> Iterator[HeldFile]:
        """Makes any copy on another thread, while the engine reads the file in place."""
        file = cls(path, copies_later=True)
        if file._text is not None or file._version[2] > COPIED_BYTES:
            yield file
            return
        texts: list[bytes] = []

        def copy() -> None:
            with contextlib.suppress(InputError, OSError):
                texts.append(file.text())

        copier = threading.Thread(target=copy)
        with contextlib.suppress(RuntimeError):
            copier.start()
        try:
            yield file
        finally:
            if copier.is_alive():
                copier.join()
        # If the thread was refused or its reading failed, this one tries, and raises.
        file._text = texts[0] if texts else file.text()
        file._close()

    def head(self) -> bytes:
        """The start of the text, after any white space or byte order mark."""
        start = os.pread(self._descriptor, _HEAD_BYTES, 0) if self._text is None else self._text[:_HEAD_BYTES]
        return start.lstrip(b"\xef\xbb\xbf \t\r\n")

    def first_record(self) -> dict[str, Any] | None:
        """None unless the file begins as a list, with an object that ends within its head."""
        head = self.head()
        with contextlib.suppress(ValueError, RecursionError):
            record = json.JSONDecoder().raw_decode(head[1:].lstrip().decode(errors="replace"))[0]
            if head.startswith(b"[") and isinstance(record, dict):
                return record
        return None

    def text(self) -> bytes:
        if self._text is not None:
            return self._text
        # Forked processes share the descriptor's position, so it is never used.
        parts, offset = [], 0
        while part := os.pread(self._descriptor, min(self._version[2], 1 << 30), offset):
            parts.append(part)
            offset += len(part)
        if _version(os.fstat(self._descriptor)) != self._version:
            raise InputError(
                f"{self.name} was overwritten after it was loaded, and its records had not been read yet; "
                "load it again, or read the COCO object's `dataset` before the file changes",
                "unreadable",
                self.name,
            )
        return b"".join(parts)

    def parsed(self, key: str | None = None) -> Any:
        """The whole document, or the value of one of its keys: None if it has no such key."""
        text = self.text()
        if key is not None:
            span = _core.json_span(text.removeprefix(b"\xef\xbb\xbf"), key)
            text = text.removeprefix(b"\xef\xbb\xbf")[slice(*span)] if span else b"null"
        with contextlib.suppress(ValueError), collector_paused():
            return _core.parse_json(text)
        # Python takes more, such as a byte order mark, and has the last word.
        try:
            with collector_paused():
                return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{self.name} is not valid JSON: {error}; repair it or write it again", "format", self.name
            ) from None

    def dataset(self, side: Side, geometry: str) -> _core.Dataset | None:
        """What the engine reads in it. None if it refuses the file, which pycocotools may yet accept."""
        if (side, geometry) not in self._datasets:
            # A truth with keypoints is nearly always scored by them, and that reading holds its boxes too.
            is_posed = (side, geometry) == ("truth", "box") and b'"keypoints"' in self._ends()
            posed = self.dataset(side, "keypoints") if is_posed else None
            self._datasets[side, geometry] = posed or self._read(ReadOptions(side=side, geometry=geometry))
        return self._datasets[side, geometry]

    def _ends(self) -> bytes:
        """The text at both ends, one of which mostly holds a truth's categories or an annotation."""
        if self._text is not None:
            return self._text[:_END_BYTES] + self._text[-_END_BYTES:]
        starts = 0, max(self._version[2] - _END_BYTES, 0)
        return b"".join(os.pread(self._descriptor, _END_BYTES, start) for start in starts)

    def _read(self, options: ReadOptions) -> _core.Dataset | None:
        with contextlib.suppress(InputError):
            if self._is_in_place():
                dataset = _core.read_coco(printable(self.name), self.name, options, ids_only=True)
                if self._is_in_place():
                    return dataset
            return _core.read_coco(printable(self.name), self.text(), options, ids_only=True)
        return None

    def _is_in_place(self) -> bool:
        try:
            return self._text is None and _version(os.stat(self.name)) == self._version
        except OSError:
            return False

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "_text": self.text(), "_datasets": {}}

    def __deepcopy__(self, memo: object) -> HeldFile:
        return self
