"""The rules of the reference that no installed evaluator can check, on scenes small enough to work out."""

import math
from dataclasses import astuple, replace

import pytest
from hypothesis import given

import strategies
from boxscore._reference.confusion import confusion
from boxscore._reference.geometry import box_iou
from boxscore._reference.integration import average_precision
from boxscore._reference.ledger import Ledger, ledger
from boxscore._reference.matching import match
from boxscore._reference.printed import printed_point
from boxscore._reference.protocol import preset
from boxscore._reference.roc import UNSCORED, image_samples, object_samples
from boxscore._reference.scene import Image, Prediction, Scene, Truth
from boxscore._reference.summary import metrics
from boxscore._reference.sweep import at, curve, froc, sweep
from boxscore._reference.threshold import best_threshold
from worked_examples import SCENES, one_image, strip, strips

COCO = preset("coco")
HERE, THERE = strip(0, 100), strip(200, 300)

# Class 0: one of two found. Class 1: one found. Class 2: a crowd, and a false alarm on an object of class 0.
YARD = Scene(
    (
        Image(1, (Truth(HERE, 0), Truth(THERE, 1)), (Prediction(HERE, 0, 0.9), Prediction(THERE, 1, 0.4))),
        Image(2, (Truth(HERE, 0),), (Prediction(HERE, 2, 0.6),)),
        Image(3, (Truth(HERE, 2, iscrowd=True),), (Prediction(HERE, 2, 0.8),)),
        Image(4, (), (Prediction(HERE, 0, 0.6),)),
    ),
    "xyxy",
    (0, 1, 2),
)


@pytest.mark.parametrize("name", ["ultralytics-8.4.191", "ultralytics-8.4", "voc"])
def test_unknown_preset_is_refused(name):
    with pytest.raises(ValueError, match=name):
        preset(name)


def test_yolo_epsilon():
    tiny, empty = (0.0, 0.0, 0.01, 0.01), (5.0, 5.0, 5.0, 5.0)
    assert box_iou(tiny, tiny, "xyxy", "yolo") == pytest.approx(0.999, abs=1e-5)
    assert box_iou(empty, empty, "xyxy", "yolo") == 0
    assert math.isnan(box_iou(empty, empty, "xyxy", "yolo-no-epsilon"))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("free", [[1, 0], [0, -1]]), ("best", [[-1, 0], [0, -1]]), ("once", [[-1, 0], [-1, -1]])],
)
def test_match(rule, expected):
    assert match([[0.9, 0.6], [0.7, 0.0]], [0.1, 0.8], [0.5, 0.75], rule) == expected


def test_match_takes_the_last_of_equal_truths_for_the_first_of_equal_scores():
    assert match([[0.5, 0.5], [0.5, 0.5]], [0.3, 0.3], [0.5]) == [[1, 0]]


@pytest.mark.parametrize(
    ("found", "positives", "method", "expected"),
    [
        (3, 10, "11-point", 3 / 11),
        (6, 10, "11-point", 7 / 11),
        (7, 10, "101-point", 70 / 101),
        (1, 100, "ramp", 0.505),
        (1, 100, "drop", 0.005),
        (0, 5, "ramp", 0),
    ],
)
def test_recall_grids_and_endings(found, positives, method, expected):
    assert average_precision([True] * found, positives, method) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "flag", "hits", "positives"),
    [
        ("voc12", "difficult", [], 1),
        ("voc12", "iscrowd", [], 1),
        ("coco", "iscrowd", [True], 1),
        ("coco", "difficult", [True, True], 2),
        ("yolov5", "difficult", [True, False], 1),
        ("yolov5", "iscrowd", [True, False], 1),
    ],
)
def test_flags(name, flag, hits, positives):
    truths = [Truth(HERE, 0, **{flag: True}), Truth(strip(0, 80), 0)]
    found = ledger(one_image(truths, [Prediction(HERE, 0, 0.9)] * 2), preset(name), 0, 0.5)
    assert (found.hits, found.positives) == (hits, positives)


def test_under_best_a_truth_out_of_range_competes_and_is_used_up():
    protocol = replace(preset("voc12"), area_ranges={"big": (5000, 20000)})
    scene = one_image([Truth(HERE, 0, area=1), Truth(strip(0, 80), 0)], [Prediction(HERE, 0, 0.9)] * 2)
    assert ledger(scene, protocol, 0, 0.5, "big") == Ledger([0.9], [False], 1)


def test_equal_scores_rank_digits_by_value_and_before_text():
    guess = (Prediction(HERE, 0, 0.5),)
    images = (Image("a", (), guess), Image(10, (Truth(HERE, 0),), guess), Image("9", (), guess * 2))
    assert ledger(Scene(images, "xyxy", (0,)), COCO, 0, 0.5).hits == [False, False, True, False]


@pytest.mark.parametrize(
    ("name", "cap", "recalls"),
    [("coco", 10, ["mar1", "mar10"]), ("coco", None, ["mar1", "mar10", "mar"]), ("voc12", 5, [])],
)
def test_summary_names(name, cap, recalls):
    protocol = replace(preset(name), iou_thresholds=(0.5,), max_detections=cap, area_ranges={"any": (0, 1)})
    summary = metrics(SCENES["perfect"], protocol)
    assert list(summary) == ["map", "map50", "map75", "map_any", *recalls, "mar_any"]
    assert math.isnan(summary["map75"])


def test_mean_curve_counts_every_class_and_averages_those_with_truth():
    assert {score: astuple(point) for score, point in curve(YARD, COCO).items()} == {
        0.9: pytest.approx((1, 0, 2, 1, 0.25, 1 / 3)),
        0.6: pytest.approx((1, 2, 2, 0.5, 0.25, 0.25)),
        0.4: pytest.approx((2, 2, 1, 0.75, 0.75, 0.75)),
    }
    assert froc(YARD, COCO) == {0.9: (0, 0.25), 0.6: (0.5, 0.25), 0.4: (0.5, 0.75)}
    assert astuple(at(YARD, COCO, {0: 0.9, 1: 0.4})) == pytest.approx((2, 0, 1, 1, 0.75, 5 / 6))


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({}, (0.9, True)),
        ({"min_recall": 1}, (0.6, True)),
        ({"min_recall": 1, "min_precision": 0.6}, (0.6, False)),
        ({"min_recall": 1, "max_fp": 0}, (0.9, False)),
    ],
)
def test_best_threshold(target, expected):
    # F1 is 2/3 at both ends.
    points = sweep(Ledger([0.9, 0.8, 0.7, 0.6], [True, False, False, True], 2))
    assert best_threshold(points, **target) == expected


def test_yolov5_6_0_prints_the_unsmoothed_best():
    scene = strips([(0, 100)], [(0, 100), (200, 300)])
    assert printed_point(scene, preset("yolov5-6.0")).index == 899
    assert printed_point(scene, preset("yolov5")).index == 849


def test_roc_samples():
    assert image_samples(YARD, COCO, label=0) == [(1, 0.9), (1, UNSCORED), (0, UNSCORED), (0, 0.6)]
    assert image_samples(YARD, COCO) == [(1, 0.9), (1, 0.6), (0, 0.6)]
    assert object_samples(YARD, COCO, label=2) == [(0, UNSCORED), (0, UNSCORED), (0, 0.6)]
    class_0, class_1 = [(1, 0.9), (0, UNSCORED), (1, UNSCORED)], [(0, UNSCORED), (1, 0.4), (0, UNSCORED)]
    assert object_samples(YARD, COCO) == class_0 + class_1


def test_confusion_pairs_leftovers_across_classes():
    expected = [[1, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert confusion(YARD, COCO, confidence=0.6, iou=0.5) == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("yolov5", [[0, 1, 0], [0, 0, 0], [1, 0, 0]]), ("ultralytics", [[1, 0, 0], [0, 0, 0], [0, 1, 0]])],
)
def test_confusion_rules_differ_on_a_closer_box_with_a_lower_score(rule, expected):
    predictions = [Prediction(strip(0, 62), 0, 0.9), Prediction(strip(0, 92), 1, 0.3)]
    scene = one_image([Truth(HERE, 0)], predictions, labels=(0, 1))
    assert confusion(scene, COCO, confidence=0.25, iou=0.45, rule=rule) == expected


@given(strategies.scenes(ids=("mixed",)), strategies.protocols(), strategies.scores)
def test_confusion_agrees_with_the_operating_point(scene, protocol, confidence):
    iou = protocol.iou_thresholds[-1]
    counts = confusion(scene, protocol, confidence=confidence, iou=iou)
    for i, label in enumerate(scene.labels):
        point = at(scene, protocol, confidence, iou=iou, label=label)
        assert counts[i][i] == point.tp
        assert sum(counts[i]) == point.tp + point.fn
        assert sum(row[i] for row in counts) == point.tp + point.fp
