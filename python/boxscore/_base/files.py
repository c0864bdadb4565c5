"""The one way that boxscore writes files: whole or not at all, and only over files that it wrote."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from .errors import Code, InputError
from .signatures import Signature

Writer = Callable[[Path], object]


def write_file(path: str, write: Writer, signature: Signature, inputs: Iterable[str] = ()) -> None:
    """The caller named this very path, so a link there is followed to the file that it stands for."""
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)
    check_replaceable(target, signature, inputs)
    write_files(target.parent, {target.name: write})


def write_files(folder: Path, writers: Mapping[str, Writer]) -> None:
    """Files take their places only once all are written, so a failure leaves the folder as it was."""
    import tempfile

    # It lies inside the folder, so that each move is atomic.
    with explained("write", folder / next(iter(writers))):
        temporary = tempfile.TemporaryDirectory(prefix=".boxscore-", dir=folder)
    with temporary as staging:
        for name, write in writers.items():
            with explained("write", folder / name):
                write(staged := Path(staging, name))
                with staged.open("rb+") as file:
                    os.fsync(file)
                # There may be no earlier file, and some file systems have no permissions.
                with suppress(OSError):
                    shutil.copymode(folder / name, staged)
        for name in writers:
            with explained("write", folder / name):
                os.replace(Path(staging, name), folder / name)


def text_writer(lines: Iterable[str]) -> Writer:
    return partial(_write_text, lines)


def check_replaceable(path: Path, signature: Signature, inputs: Iterable[str] = ()) -> None:
    """An empty file, as `tempfile` or a shell's redirection leaves, has nothing to lose."""
    with explained("write", path):
        if not os.path.lexists(path):
            return
        if path.exists() and any(os.path.exists(given) and path.samefile(given) for given in inputs):
            reason = "it is an input of this run"
        elif path.is_symlink():
            reason = "it is a link to another file"
        elif is_ours(path, signature) or (path.is_file() and not path.stat().st_size):
            return
        else:
            reason = "it is there already, and is not one that boxscore saved"
    raise InputError(
        f"cannot write {str(path)!r}: {reason}; save somewhere else, or move it away", "unwritable", str(path)
    )


def is_ours(path: Path, signature: Signature) -> bool:
    return not path.is_symlink() and path.is_file() and os.access(path, os.R_OK) and signature(path)


@contextmanager
def explained(verb: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns an OSError into a refusal that says what could not be done to which file."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        code: Code = "unreadable" if verb == "read" else "unwritable"
        raise InputError(f"cannot {verb} {os.fspath(path)!r}: {cause}", code, os.fspath(path)) from error


def _write_text(lines: Iterable[str], path: Path) -> None:
    # A name taken from an undecodable file name holds lone surrogates; escaped, they are still valid JSON.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(lines)
