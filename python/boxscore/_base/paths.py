"""Shortens absolute paths in what is saved for other people, since they describe the sender's computer.

POSIX and Windows paths are both recognised on every system: a dataset keeps those of the one that made it.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count, takewhile

_LONGEST_PATH = 4096
# A slash, a drive, a UNC share or a file URL. Open Images has classes such as /m/01g317, which are no paths.
_ROOT = r"(?:file:/+|[A-Za-z]:[\\/]+|\\\\+|(?!/[mg]/\w+(?![\w./-]))/+)(?=[^\s\\/])"
_ABSOLUTE = re.compile(_ROOT)
# A folder's name may hold spaces, so an unquoted path runs on to its last separator. The search for that
# stops at what ends a clause, at the start of another name, and after the name of a file.
_STOP = r"""[:;] |\s['"]|[\s(]""" + _ROOT + r"|\.(?:json|csv|tsv|txt|ya?ml|xml|parquet|gz|npy)[,.)]?\s"
_PATH = re.compile(
    rf"""(?<=(?<!\w)(?P<quote>["'`])){_ROOT}.*?(?=(?P=quote)(?![\w\\/]))"""
    rf"""|(?<![^\s(\[="'`]){_ROOT}(?:(?:(?!{_STOP})[^"\n])*[\\/])?[^\s"]*?(?=[,;:.)\]'`]{{,3}}(?:[\s"]|$))""",
    re.IGNORECASE,
)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each absolute path among the names, the fewest of its last parts that tell it from the others."""
    distinct, namesakes = set(names), dict[str, dict[str, list[str]]]()
    for path in sorted(filter(_ABSOLUTE.match, distinct)):
        # Without its colon, no drive or scheme can make a short name absolute again.
        parts = [part for part in re.split(r":*[\\/]+", path) if part]
        namesakes.setdefault(parts[-1], {})[path] = parts
    taken, short = distinct.difference(*namesakes.values()), dict[str, str]()
    for paths in namesakes.values():
        for path, end in _ends(paths):
            # It may be a relative name too, or one path may be spelled in two ways.
            numbered = (f"{end} ({number})" for number in count(2))
            short[path] = next(name for name in chain([end], numbered) if name not in taken)
            taken.add(short[path])
    return short


def _ends(paths: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """The folders that all these paths begin with tell none apart, and are never shown."""
    levels = zip(*(parts[:-1] for parts in paths.values()), strict=False)
    common, length = len(list(takewhile(lambda level: len(set(level)) == 1, levels))), 0
    while paths:
        length += 1
        ends = {path: "/".join(parts[common:][-length:]) for path, parts in paths.items()}
        uses = Counter(ends.values())
        paths = {
            path: parts
            for path, parts in paths.items()
            if uses[ends[path]] > 1 and length < len(parts) - common
        }
        yield from ((path, end) for path, end in ends.items() if path not in paths)


def without_paths(message: str) -> str:
    """The message, with each absolute path in it shortened."""
    spans, rest = [], 0
    while found := _PATH.search(message, rest):
        path = found[0] if found["quote"] else _as_read(found[0], message[found.start() :])
        spans += [message[rest : found.start()], path]
        rest = found.start() + len(path)
    short = short_names(spans[1::2])
    return "".join(short.get(span, span) for span in spans) + message[rest:]


def _as_read(guess: str, text: str) -> str:
    """The path that `text` begins with.

    Messages quote the paths that they find in data, so an unquoted path is one that this process read. If it
    is still on the disk, that shows where it ends, whatever its folders are called and whatever follows it.
    """
    starts = (text[: end.start()] for end in re.finditer(r"(?=[,;:.)]{,3}(\s|$))", text[:_LONGEST_PATH]))
    placed = takewhile(_has_folder, filter(_ABSOLUTE.match, starts))
    known = [*filter(os.path.exists, placed), *filter(_has_folder, [guess])]
    return max(known, key=len, default=guess)


def _has_folder(path: str) -> bool:
    return os.path.isdir(os.path.dirname(path))
