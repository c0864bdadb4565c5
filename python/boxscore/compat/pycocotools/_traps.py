"""Warnings for where pycocotools' number, which is the one given, is not what its user meant."""

from __future__ import annotations

from ..._base.errors import warn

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
    "the annotations or results have changed since evaluate(), and ious, _gts and _dts describe "
    "them as they are now; read those before making changes, or call evaluate() again",
)
NEGATIVE_CAP = (
    "negative-cap",
    "a cap in maxDets is negative, so each image loses its last results, as in pycocotools; for no limit, "
    "give a large cap",
)


def warn_of_nan() -> None:
    """The engine's steps call this too."""
    warn(
        "not-a-number",
        "a score, a coordinate or an IoU threshold is NaN. As in pycocotools, such a score ranks last, and "
        "such an IoU counts as a match at every threshold; remove those results, and check the model",
    )
