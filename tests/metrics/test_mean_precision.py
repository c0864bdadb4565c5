"""Mean precision leaves out a class with no kept prediction. Recall and F1 count that class as 0."""

import math

import pytest

from eval_runs import evaluate
from scoring import in_partitions

BOX, FAR = [0, 0, 10, 10], [50, 50, 10, 10]
IMAGES = range(20)
TRUTH = {
    "images": [{"id": image} for image in IMAGES],
    "annotations": [
        {"image_id": image, "category_id": label, "bbox": BOX} for image in IMAGES for label in (0, 1)
    ],
}


def found(*rows):
    return [
        {"image_id": image, "category_id": label, "bbox": box, "score": score}
        for image in IMAGES
        for label, box, score in rows
    ]


# Class 0 is found. Class 1 has only false alarms, and class 2 has no truth.
FOUND = found((2, FAR, 0.95), (0, BOX, 0.9), (1, FAR, 0.05))


def test_a_silent_class_is_left_out_until_it_predicts():
    result = evaluate(TRUTH, FOUND)
    point = result.at(0.5)
    assert (point.precision, point.recall, point.f1) == (1, 0.5, 0.5)
    assert result.at(0.05).precision == 0.5
    assert result.at({0: 0.05, 1: 0.5}).precision == 1
    for curve in (result.confidence_curve(), result.pr_curve()):
        assert curve.precision.tolist() == pytest.approx([math.nan, 1, 0.5], nan_ok=True)


def test_with_nothing_kept_precision_is_undefined():
    point = evaluate(TRUTH, FOUND).to_dict(confidence=1)["operating_point"]
    assert (point["precision"], point["recall"], point["f1"]) == (None, 0, 0)


def test_a_precision_target_can_be_met():
    threshold = evaluate(TRUTH, FOUND).best_threshold(min_precision=0.99)
    assert (threshold.reached, threshold.confidence) == (True, 0.9)


def test_partitions_agree():
    result = in_partitions(evaluate(TRUTH, FOUND, keep_boxes=False), 8)
    assert result.to_dict()["operating_point"]["precision"] == 1


def test_resamples_agree():
    intervals = evaluate(TRUTH, FOUND + found((0, FAR, 0.8))[:7]).bootstrap(resamples=20)
    assert intervals.at(0.5)["precision"] == intervals.at(0.5, label=0)["precision"]


def test_the_printed_point_stays_the_tools_own():
    printed = evaluate(TRUTH, found((0, BOX, 0.9)), protocol="yolov5").printed_point
    assert printed.precision == 0.5
