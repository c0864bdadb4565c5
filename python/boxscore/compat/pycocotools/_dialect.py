"""Where the descendants of pycocotools depart from it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core
from ..._base.errors import InputError
from . import mask
from ._sources import Record


@dataclass(frozen=True)
class Dialect:
    """The defaults are pycocotools' ways."""

    # If given, masks have the lower of their IoU and their boundaries', except against a crowd. The
    # boundaries are this share of the image's diagonal deep.
    boundary: float | None = None
    # Whether OKS is scaled by `box_share`, and not by the truth's area.
    box_scaled_oks: bool = False
    # Whether a truth that states no area has an area of 0.
    zero_areas: bool = False
    # Whether an area is compared with the ranges as a float64, and not in its own type.
    wide_areas: bool = False


def boundary(rle: Any, ratio: float, *, opencv: bool = False) -> Record:
    size, text = mask._encoded(rle)
    return mask._rle(size, _core.mask_boundary(text, size, ratio, opencv))


def box_share(truth: Record) -> Any:
    """What stands for a person's area under `use_area=False`."""
    return truth["bbox"][2] * truth["bbox"][3] * 0.53


def by_crowd_index(images: Iterable[Record], first: float, second: float) -> tuple[list[Any], ...]:
    """The ids of CrowdPose's easy, medium and hard images."""
    groups: tuple[list[Any], ...] = [], [], []
    for image in images:
        if (index := image.get("crowdIndex")) is None:
            raise InputError(
                f'image {image.get("id")!r:.80} has no "crowdIndex", which keypoints_crowd needs; give it '
                'for every image, or use iouType="keypoints"',
                "record",
            )
        groups[0 if index < first else 1 if index < second else 2].append(image["id"])
    return groups


def crowd_scores(scorer: Any, groups: Iterable[list[Any]]) -> list[Any]:
    """The AP of each group of images. Undefined cells count as -1, and `scorer` is left on the last group."""
    scores = []
    for images in groups:
        scorer.params.imgIds = images
        scorer.evaluate()
        scorer.accumulate()
        scores.append(round(np.mean(scorer.eval["precision"][:, :, :, 0, :]), 4))
    return scores
