"""Chooses what to read of a YOLO run's folder, which may hold its predictions as text, as JSON or as both."""

from __future__ import annotations

import os
import re

from .dota import RESULT_NAME
from .files import first_line, head
from .folders import holds_rows, names_in, scan, subfolder

# YOLOv5 begins the name with that of the weights.
_JSON_NAME = re.compile(r"(?:(?!\.).*_)?predictions\.json(?:\.gz)?", re.IGNORECASE)


def saved_json(folder: str, *, wanted: bool) -> str | None:
    """The run's JSON, if that is `wanted` or holds more than its text does."""
    names = [name for name in names_in(folder) if "json" in name.lower() and _JSON_NAME.fullmatch(name)]
    if len(names) != 1 or not os.path.isfile(path := os.path.join(folder, names[0])):
        return None
    if wanted:
        return path
    texts = scan(subfolder(folder, "labels") or folder).text
    text = next((file for id, file in texts.items() if not RESULT_NAME.search(id) and holds_rows(file)), None)
    if text is None:
        return path
    record = head(path)
    # The text of a segment run has no boxes, and that of any run has no confidence without save_conf.
    if '"segmentation"' in record:
        return path
    points = re.search(r'"keypoints":\s*\[([^\]]*)', record)
    unscored = 9 if '"rbox"' in record else 5 + (points[1].count(",") + 1 if points else 0)
    return path if len(first_line(text).split()) == unscored else None
