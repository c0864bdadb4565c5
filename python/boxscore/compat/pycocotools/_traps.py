"""Warnings for where pycocotools' number, which is the one given, is not what its user meant."""

from __future__ import annotations

ID_ZERO = (
    "annotation-id-zero",
    "an annotation has id 0, so a hit on it counts as a false alarm, as in pycocotools; number annotations "
    "from 1",
)
RESULT_ID = (
    "result-id-zero",
    "a result has an id below 1, so its match stays free for other results, as in pycocotools; number "
    "results from 1, as loadRes does",
)
CHANGED_PARAMS = (
    "changed-params",
    "the images, categories or area ranges differ from those that were evaluated. pycocotools then takes "
    "matches by position, so they may belong to others; call evaluate() again",
)
CHANGED_RECORDS = (
    "changed-annotations",
    "the annotations or results have changed since evaluate(), and ious, evalImgs, _gts and _dts describe "
    "them as they are now; read those before making changes, or call evaluate() again",
)
