"""Where Parquet can be: at a path, at a URL, or in a file that the caller has open."""

from __future__ import annotations

import io
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn
from urllib.parse import quote, unquote

from .._base.errors import InputError
from .._base.urls import Url
from .arrow import pyarrow
from .files import printable

# What a store says of an object that changes when it is written again.
_VERSION_KEYS = ("etag", "versionid", "generation", "last-modified")
_REFUSED = re.compile(
    r"denied|forbidden|unauthori[sz]ed|unauthenticated|signature|access_?key|expired|status 40[13]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LocalPath:
    # What messages call it.
    name: str
    # It is absolute, since the working directory may change.
    path: str

    @property
    def basename(self) -> str:
        return os.path.basename(self.path)

    @property
    def identity(self) -> str:
        """The same for every link to one folder."""
        return os.path.realpath(self.path)

    def parent(self) -> LocalPath:
        return LocalPath(self.name, os.path.dirname(self.path))

    def child(self, name: str) -> LocalPath:
        return LocalPath(os.path.join(self.name, printable(name)), os.path.join(self.path, name))

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def entries(self) -> dict[str, bool]:
        """Whether each name in this folder is a folder's. Pipes and devices are left out."""
        with _explained(self), os.scandir(self.path) as entries:
            # A broken link stays, so that a missing part of the table is refused.
            kept = (each for each in entries if each.is_dir() or each.is_file() or not os.path.exists(each))
            return {entry.name: entry.is_dir() for entry in kept}

    def open(self) -> tuple[Any, object]:
        """One of pyarrow's files, and its version."""
        version = self.version()
        with _explained(self):
            return pyarrow().OSFile(os.fsencode(self.path)), version

    def close(self, handle: Any) -> None:
        handle.close()

    def version(self) -> object:
        with _explained(self):
            status = os.stat(self.path)
        if stat.S_ISFIFO(status.st_mode):
            _refuse(self.name, "is a pipe, and Parquet is read from its end; save it as a file first")
        return status.st_size, status.st_mtime_ns, status.st_ino

    def cause(self, error: BaseException) -> str:
        return str(error)


@dataclass(frozen=True)
class RemotePath:
    """A path in one of pyarrow's filesystems."""

    name: str
    path: str = field(repr=False)
    filesystem: Any = field(repr=False)
    url: Url

    @property
    def basename(self) -> str:
        return posixpath.basename(self.path)

    @property
    def identity(self) -> str:
        return self.path

    def parent(self) -> RemotePath:
        return replace(self, path=posixpath.dirname(self.path))

    def child(self, name: str) -> RemotePath:
        return replace(self, name=posixpath.join(self.name, name), path=posixpath.join(self.path, name))

    def is_folder(self) -> bool:
        kinds = pyarrow("pyarrow.fs").FileType
        with _explained(self):
            kind = self.filesystem.get_file_info(self.path).type
            if kind == kinds.NotFound:
                raise FileNotFoundError
        return bool(kind == kinds.Directory)

    def entries(self) -> dict[str, bool]:
        filesystems = pyarrow("pyarrow.fs")
        with _explained(self):
            listed = self.filesystem.get_file_info(filesystems.FileSelector(self.path))
        return {each.base_name: each.type == filesystems.FileType.Directory for each in listed}

    def open(self) -> tuple[Any, object]:
        with _explained(self):
            handle = self.filesystem.open_input_file(self.path)
            stated = {key.lower(): value for key, value in handle.metadata().items()}
            marks = [stated[key] for key in _VERSION_KEYS if key in stated]
            return handle, (handle.size(), marks or self.filesystem.get_file_info(self.path).mtime_ns)

    def close(self, handle: Any) -> None:
        handle.close()

    def version(self) -> object:
        handle, version = self.open()
        handle.close()
        return version

    def cause(self, error: BaseException) -> str:
        return _without(self.url, error)


@dataclass(frozen=True)
class OpenFile:
    """It is the caller's, so it is left open and where it stood."""

    name: str
    file: Any = field(repr=False)
    position: int
    # What the file calls itself, which may be a URL.
    url: Url

    def open(self) -> tuple[Any, object]:
        arrow, version = pyarrow(), self.version()
        is_native = isinstance(self.file, arrow.NativeFile)
        return self.file if is_native else arrow.PythonFile(self.file, "r"), version

    def close(self, handle: Any) -> None:
        with suppress(OSError, ValueError):
            self.file.seek(self.position)

    def version(self) -> object:
        if getattr(self.file, "closed", False):
            _refuse(self.name, "is closed; keep it open until it has been scored")
        with _explained(self):
            self.file.seek(0, os.SEEK_END)
            size = self.file.tell()
            self.file.seek(self.position)
        if isinstance(getattr(self.file, "raw", self.file), io.FileIO | pyarrow().OSFile):
            return size, os.fstat(self.file.fileno()).st_mtime_ns
        return size

    def cause(self, error: BaseException) -> str:
        return _without(self.url, error)

    def in_memory(self) -> OpenFile:
        """A copy that can be sent to another process."""
        handle, _ = self.open()
        with _explained(self):
            content = handle.read_at(handle.size(), 0)
        self.close(handle)
        return OpenFile(self.name, io.BytesIO(content), 0, Url.of(self.name))


Place = LocalPath | RemotePath
Location = Place | OpenFile


def local(path: str) -> LocalPath:
    return LocalPath(printable(path), os.path.abspath(path))


def of_url(text: str) -> Place:
    """A file:// URL gives its path."""
    url, filesystems = Url.of(text), pyarrow("pyarrow.fs")
    name, scheme = printable(url.name), url.start.partition(":")[0].lower()
    # A parser would take the first part of such a key for a host, and send the rest there.
    if re.search("[/?#@]", url.login[:-1]):
        _refuse(name, "has a / ? # or @ in what comes before its last @; write them as %2F, %3F, %23 and %40")
    # pyarrow takes no host in a file's URL, not even this one.
    place = url.place.removeprefix("localhost") if url.start.lower() == "file://" else url.place
    # People leave spaces and accents as they are.
    escaped = quote(os.fsencode(url.login + place + url.options), safe="%/:?#[]@!$&'()*+,;=")
    try:
        filesystem, path = filesystems.FileSystem.from_uri(url.start.lower() + escaped)
    except Exception as error:
        cause = _without(url, error)
        if "Unrecognized filesystem type" not in cause:
            _refuse(name, f"cannot be opened: {cause}; check the URL")
        _refuse(
            name,
            f"has the scheme {scheme}, for which pyarrow has no filesystem; use one such as s3, gs, abfs, "
            "hdfs or file, or download it. In Python, a file that fsspec has opened works too",
        )
    if isinstance(filesystem, filesystems.LocalFileSystem):
        return local(path)
    return RemotePath(name, path.rstrip("/") or path, filesystem, url)


def of_file(side: str, file: Any) -> Location:
    """`side` names a file that has no name."""
    names = (getattr(file, key, None) for key in ("full_name", "name", "path"))
    own = next((os.fspath(name) for name in names if isinstance(name, str | os.PathLike)), side)
    url = Url.of(own) if ":/" in own else Url("", "", own, "")
    name = printable(url.name)
    is_text = isinstance(file, io.TextIOBase) or isinstance(getattr(file, "encoding", None), str)
    if not hasattr(file, "read"):
        # fsspec.open returns this, and opens the file only in a `with`.
        if "b" in file.mode and not file.compression:
            filesystems = pyarrow("pyarrow.fs")
            return RemotePath(
                name, file.path, filesystems.PyFileSystem(filesystems.FSSpecHandler(file.fs)), url
            )
        _refuse(name, 'is to be opened as text or unpacked; Parquet needs the mode "rb" and no compression')
    if getattr(file, "closed", False):
        _refuse(name, "is closed; keep it open until it has been scored")
    if is_text:
        _refuse(
            name, 'is open as text; open Parquet with the mode "rb", and give any other format by its path'
        )
    if hasattr(file, "readable") and not file.readable():
        _refuse(name, 'is not open for reading; open it with the mode "rb"')
    if not hasattr(file, "seek") or (hasattr(file, "seekable") and not file.seekable()):
        _refuse(name, "cannot seek, and Parquet is read from its end; read it into an io.BytesIO first")
    with _explained(OpenFile(name, file, 0, url)):
        return OpenFile(name, file, file.tell(), url)


@contextmanager
def _explained(location: Location) -> Iterator[None]:
    """A filesystem or a file that is written in Python may raise anything."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError:
        _refuse(location.name, "does not exist; check the path")
    except Exception as error:
        cause = location.cause(error).rstrip(". ")
        if isinstance(error, PermissionError) or _REFUSED.search(cause.replace(location.name, "")):
            _refuse(
                location.name, f"cannot be read, since access is refused ({cause}); check the credentials"
            )
        _refuse(location.name, f"cannot be read: {cause}; check that it can be reached")


def _without(url: Url, error: BaseException) -> str:
    """A library's message, without the secrets of the URL that it may quote."""
    text = str(error) or type(error).__name__
    spellings = {spell(secret) for secret in url.secrets for spell in (str, unquote, quote)}
    for secret in sorted(spellings, key=len, reverse=True):
        # A short one would be found inside ordinary words.
        edge = r"\b" if len(secret) < 6 and secret.isalnum() else ""
        text = re.sub(edge + re.escape(secret) + edge, "***", text)
    return re.sub(r"(://[^\s'\"?#]*)[?#][^\s'\"]*", r"\1", text)


def _refuse(name: str, problem: str) -> NoReturn:
    raise InputError(f"{name} {problem}", "unreadable", name) from None
