"""Chooses what to read of a YOLO run's folder, which may hold its predictions as text, as JSON or as both."""

from __future__ import annotations

import os
import re
from itertools import islice

from .dota import RESULT_NAME
from .files import first_line, head
from .folders import holds_rows, readable, scan, subfolder

# YOLOv5 begins the name with that of the weights.
_JSON_NAME = re.compile(r"(?:(?!\.).*_)?predictions\.json(?:\.gz)?", re.IGNORECASE)
_MOST_RUN_FILES = 200


def saved_json(folder: str, *, wanted: bool) -> str | None:
    """The run's JSON, if that is `wanted` or holds more than its text does."""
    # A run's folder is short. A folder of labels is long, and listing it again would slow every reading.
    with readable(), os.scandir(folder) as entries:
        names = {entry.name for entry in islice(entries, _MOST_RUN_FILES) if _JSON_NAME.fullmatch(entry.name)}
    names.update(name for name in ["predictions.json"] if os.path.isfile(os.path.join(folder, name)))
    if len(names) != 1 or not os.path.isfile(path := os.path.join(folder, names.pop())):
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
