"""The generated scenes really contain the hard cases that the other tests rely on."""

from itertools import combinations

import pytest
from hypothesis import given, settings

import strategies
from boxscore._reference.geometry import box_area, box_iou
from boxscore._reference.protocol import preset


def ious(scene):
    """For each prediction, its IoU with every truth of its class."""
    return [
        [box_iou(t.box, p.box, scene.box_format, "coco") for t in image.truths if t.label == p.label]
        for image in scene.images
        for p in image.predictions
    ]


def truths(scene):
    return [truth for image in scene.images for truth in image.truths]


def ranks(image):
    return [(prediction.label, prediction.score) for prediction in image.predictions]


CASES = {
    "scores tied in an image": lambda s: any(len(set(ranks(i))) < len(ranks(i)) for i in s.images),
    "scores tied across images": lambda s: any(
        set(ranks(a)) & set(ranks(b)) for a, b in combinations(s.images, 2)
    ),
    "best IoU tied": lambda s: any(max(r) >= 0.5 and r.count(max(r)) > 1 for r in ious(s) if r),
    "IoU on a threshold": lambda s: any(set(r) & set(preset("coco").iou_thresholds) for r in ious(s)),
    "no truth": lambda s: any(i.predictions and not i.truths for i in s.images),
    "no prediction": lambda s: any(i.truths and not i.predictions for i in s.images),
    "empty image": lambda s: any(not i.truths and not i.predictions for i in s.images),
    "crowd": lambda s: any(t.iscrowd for t in truths(s)),
    "difficult": lambda s: any(t.difficult for t in truths(s)),
    "given area on a boundary": lambda s: any(t.area in (32**2, 96**2) for t in truths(s)),
    "box area on a boundary": lambda s: any(
        box_area(p.box, s.box_format) in (32**2, 96**2) for i in s.images for p in i.predictions
    ),
    "zero-size box": lambda s: any(box_area(t.box, s.box_format) == 0 for t in truths(s)),
    "non-integer coordinate": lambda s: any(value * 2 % 1 for t in truths(s) for value in t.box),
    "int ids": lambda s: isinstance(s.images[0].id, int),
    "text ids": lambda s: isinstance(s.images[0].id, str),
    "ids out of order": lambda s: any(a.id > b.id for a, b in combinations(s.images, 2)),
    "gaps in class ids": lambda s: any(t.label >= len(s.labels) for t in truths(s)),
}


@pytest.fixture(scope="module")
def sample():
    drawn = []

    @settings(max_examples=200)
    @given(strategies.scenes())
    def collect(scene):
        drawn.append(scene)

    collect()
    return drawn


@pytest.mark.parametrize("case", CASES)
def test_scenes_contain(case, sample):
    assert sum(map(CASES[case], sample)) >= 3
