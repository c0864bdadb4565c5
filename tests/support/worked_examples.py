"""Tiny scenes on which the evaluators disagree, with the AP that each tool gives."""

from typing import NamedTuple

from boxscore._reference.scene import Image, Prediction, Scene, Truth

# The figures have five decimals.
TOLERANCE = 5e-6


def strip(left, right):
    """An xyxy box 100 high, so that IoU is a matter of its two ends."""
    return float(left), 0.0, float(right), 100.0


def one_image(truths, predictions, labels=(0,)):
    return Scene((Image(1, tuple(truths), tuple(predictions)),), "xyxy", labels)


def strips(truths, predictions):
    """One image and one class; the predictions score 0.9, 0.8 and so on."""
    return one_image(
        (Truth(strip(*ends), 0) for ends in truths),
        (Prediction(strip(*ends), 0, (9 - rank) / 10) for rank, ends in enumerate(predictions)),
    )


class Example(NamedTuple):
    case: str
    preset: str
    scene: Scene
    map50: float
    map: float


SCENES = {
    "perfect": strips([(0, 100)], [(0, 100)]),
    "half found": strips([(0, 100), (200, 300)], [(0, 100)]),
    "loose first": strips([(0, 100)], [(0, 62), (0, 92)]),
    "second choice": strips([(0, 100), (20, 120)], [(0, 100), (5, 105)]),
    "equal IoU": strips([(0, 100), (40, 140)], [(20, 120), (0, 100)]),
}

# AP at IoU 0.5, and over the preset's thresholds, for each of the scenes in order.
_TABLE = {
    "yolov5-6.0": [(0.995, 0.995), (0.75, 0.75), (0.995, 0.2985), (0.6225, 0.6225), (0.995, 0.623)],
    "yolov5": [(0.995, 0.995), (0.75, 0.75), (0.995, 0.597), (0.6225, 0.6225), (0.995, 0.623)],
    "ultralytics-8.4.175": [(0.995, 0.995), (0.495, 0.495), (0.995, 0.597), (0.495, 0.495), (0.995, 0.5465)],
    "ultralytics": [(0.995, 0.995), (0.495, 0.495), (0.995, 0.597), (0.995, 0.745), (0.495, 0.3465)],
    "coco": [(1, 1), (0.50495, 0.50495), (1, 0.6), (1, 0.75248), (1, 0.55149)],
    "voc07": [(1, 1), (0.54545, 0.54545), (1, 1), (0.54545, 0.54545), (0.54545, 0.54545)],
    "voc12": [(1, 1), (0.5, 0.5), (1, 1), (0.5, 0.5), (0.5, 0.5)],
}
# The releases on the other side of each change.
_TABLE["ultralytics-8.4.36"] = _TABLE["yolov5"]
_TABLE["ultralytics-8.4.37"] = _TABLE["ultralytics-8.4.175"]
_TABLE["ultralytics-8.4.176"] = _TABLE["ultralytics"]

# IoU is 0.5 only if both end pixels count. The VOC devkit accepts it; ports that ask for more do not.
_END_PIXELS = strips([(0, 99)], [(0, 49)])
_ON_A_THRESHOLD = strips([(0, 100)], [(0, 60)])

EXAMPLES = [
    *(
        Example(case, preset, scene, *figures)
        for preset, column in _TABLE.items()
        for (case, scene), figures in zip(SCENES.items(), column, strict=True)
    ),
    *(Example("end pixels", preset, _END_PIXELS, 1, 1) for preset in ("voc07", "voc12")),
    *(Example("end pixels", preset, _END_PIXELS, 0, 0) for preset in ("coco", "yolov5", "ultralytics")),
    Example("on a threshold", "coco", _ON_A_THRESHOLD, 1, 0.3),
    Example("on a threshold", "yolov5", _ON_A_THRESHOLD, 0.995, 0.2985),
    Example("on a threshold", "ultralytics", _ON_A_THRESHOLD, 0.995, 0.2985),
]

_FOUND_LAST = Truth(strip(200, 300), 0), Prediction(strip(200, 300), 0, 0.1)


def _ahead_of_a_hit(truths, boxes):
    """A false alarm changes AP only if a hit ranks after it."""
    predictions = (Prediction(box, 0, 0.9) for box in boxes)
    return one_image([*truths, _FOUND_LAST[0]], [*predictions, _FOUND_LAST[1]])


# Coincidences that a short run of generated scenes can miss. Compare them at IoU 0, 0.5 and 1.
RARE_SCENES = {
    "crowd found twice": _ahead_of_a_hit([Truth(strip(0, 100), 0, iscrowd=True)], [strip(0, 40)] * 2),
    "difficult found twice": _ahead_of_a_hit([Truth(strip(0, 100), 0, difficult=True)], [strip(0, 100)] * 2),
    "out of range found twice": _ahead_of_a_hit([Truth(strip(0, 100), 0, area=2e10)], [strip(0, 100)] * 2),
    "crowd closer than a truth": _ahead_of_a_hit(
        [Truth(strip(0, 100), 0, iscrowd=True), Truth(strip(0, 70), 0)], [strip(0, 100)]
    ),
    "IoU just below 1": _ahead_of_a_hit([Truth(strip(0, 100), 0)], [strip(0, 100 - 1e-10)]),
    "equal IoU": SCENES["equal IoU"],
}
