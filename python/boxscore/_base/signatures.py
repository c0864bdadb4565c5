"""Tells each kind of file that boxscore saves from another program's file of the same name.

The file's content decides. No list of what was saved is kept, since one would be wrong as soon as a file
was replaced. What a released version wrote must go on being recognised.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from .errors import extra

Signature = Callable[[Path], bool]

_END_BYTES = 1 << 16
_MATCHES = "image_id,file,label,name,score,x1,y1,x2,y2,verdict,iou,partner_label,partner_name,"


def _framed(start: bytes, end: bytes = b"") -> Signature:
    """Patterns for how the file starts and how it ends. Notes added at the end make it the user's."""

    def signature(path: Path) -> bool:
        with path.open("rb") as file:
            first = file.read(_END_BYTES)
            file.seek(max(0, path.stat().st_size - _END_BYTES))
            return bool(re.match(start, first, re.DOTALL) and re.search(end + rb"\Z", file.read()))

    return signature


_JSON = rb'\{\s*"schema": 1,\s*'
# The list of warnings closes each summary.
_JSON_END = rb'("warnings": \[|"\s*\}\s*)\]\s*\}\n'

RESULT_JSON = _framed(
    _JSON + rb'("task": "[a-z-]+",\s*"samples"|"protocol": .*\}, "images": \d+, "metrics")', _JSON_END
)
COMPARISON_JSON = _framed(_JSON + rb'"protocol": .*"resamples": .*"metrics": \{"map": \{"a": ', _JSON_END)
COMPARISON_MARKDOWN = _framed(
    rb"### (map is undefined|(B is \w+|No clear difference): map ).*\n\| metric \| A \| B \| B-A \|",
    rb"\n(</details>|Warning: .*(`|</code>))\n",
)
REPORT = _framed(
    rb'<!doctype html>\r?\n.*<title>(Detection|Classifier) report</title>.*<dl id="headline">', rb"</html>\n"
)
# Version 0.1 left matplotlib's name in a plot. Its 160 dpi and its compression level tell it from YOLO's.
PLOT = _framed(
    rb"\x89PNG.{33}tEXtSoftware\0(boxscore|Matplotlib.{,99}pHYs\0\0\x18\x9b.{13}IDAT\x78\x5e)", rb"IEND.{4}"
)
MATRIX_CSV = _framed(rb"true \\ predicted[,\n]", rb"(,[\d.e+-]*|predicted)\n")
CURVE_CSV = _framed(
    rb"class,confidence,((precision|recall|f1),tp,fp,fn|recall,precision(,envelope)?|fpr,tpr"
    rb"|false_alarms_per_image,recall)\n",
    rb",[\w.+-]*\n",
)
MATCHES_CSV = _framed(_MATCHES.encode() + rb"[\w,]*partner_(y2|corner_y4)\n", rb",[\w.+-]*\n")
STATE = _framed(rb"boxscore state \d+\n")
CLASSIFIER_STATE = _framed(rb"PK\x03\x04.{26}boxscore-classifier\.json")


def matches_parquet(path: Path) -> bool:
    try:
        schema = extra("pyarrow.parquet", "parquet").read_schema(path)
    except (OSError, ValueError):
        return False
    # pandas leaves metadata in a table that it has saved again.
    titles = ",".join(schema.names)
    return (
        titles.startswith(_MATCHES)
        and titles.endswith(("partner_y2", "partner_corner_y4"))
        and not schema.metadata
    )
