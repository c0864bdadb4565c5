"""Refuses the files of labelling tools by the tool's name, with the export to use."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._base.errors import InputError
from .files import head

# What a file's start holds, what the file is, and what to do instead.
_KINDS = (
    (
        re.compile(r"<annotations>\s*<(version|meta|image|track)\b"),
        "CVAT's own XML",
        'export the task as "COCO 1.0", "Ultralytics YOLO Detection 1.0" or "PASCAL VOC 1.1"',
    ),
    (
        re.compile(r'"shapes"\s*:\s*\[|"imageData"\s*:'),
        "labelme's own JSON",
        "convert the folder to COCO JSON, as labelme's labelme2coco.py does, or to YOLO's labels",
    ),
)


def check(paths: Iterable[str]) -> None:
    for path in paths:
        start = head(path)
        for pattern, kind, advice in _KINDS:
            if pattern.search(start):
                raise InputError(f"{path} is {kind}, which is not read; {advice}", "format", path)
