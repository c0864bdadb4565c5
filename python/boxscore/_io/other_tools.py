"""Refuses the files of labelling tools by the tool's name, with the export to use."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._base.errors import InputError
from . import lists

# What a file's start holds, what the file is, and the cure.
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
        head = lists.head(path)
        for pattern, kind, cure in _KINDS:
            if pattern.search(head):
                raise InputError(f"{path} is {kind}, which is not read; {cure}")
