"""The reference against the real evaluators, so that it can stand in for them in testing the core."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

import oracles
import strategies
from boxscore._reference.confusion import confusion
from boxscore._reference.printed import printed_point
from boxscore._reference.protocol import preset
from boxscore._reference.roc import UNSCORED, Sample, roc
from boxscore._reference.summary import ap, ar, metrics, precision
from worked_examples import EXAMPLES, RARE_SCENES, TOLERANCE

GOLDEN = [
    pytest.param(scene, preset(tool), answer, id=f"{tool}-{number}")
    for number, (scene, answers) in enumerate(oracles.yolo_golden())
    for tool, answer in answers.items()
]


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-12, nan_ok=True)


def assert_same_bits(scene, protocol, answer):
    for cell, row in answer.precision.items():
        iou, label, area, cap = cell
        capped = replace(protocol, max_detections=cap)
        ours = precision(scene, capped, iou=iou, label=label, area=area)
        assert np.array_equal(ours, row, equal_nan=True), cell
        recall = ar(scene, capped, iou=iou, label=label, area=area)
        assert np.array_equal(recall, answer.recall[cell], equal_nan=True), cell


@given(strategies.scenes())
def test_coco_equals_pycocotools(scene):
    answer = oracles.pycocotools(scene)
    assert_same_bits(scene, preset("coco"), answer)
    assert metrics(scene, preset("coco")) == close(answer.metrics)


@given(strategies.scenes(), strategies.iou_thresholds, strategies.caps, strategies.area_ranges)
def test_coco_equals_pycocotools_with_other_settings(scene, thresholds, cap, areas):
    answer = oracles.pycocotools(scene, iou_thresholds=thresholds, caps=[cap], area_ranges=areas)
    assert_same_bits(scene, replace(preset("coco"), iou_thresholds=thresholds, area_ranges=areas), answer)


@pytest.mark.parametrize("case", RARE_SCENES)
def test_coco_equals_pycocotools_on_rare_scenes(case):
    scene, thresholds = RARE_SCENES[case], (0.0, 0.5, 1.0)
    answer = oracles.pycocotools(scene, iou_thresholds=thresholds)
    assert_same_bits(scene, replace(preset("coco"), iou_thresholds=thresholds), answer)


@pytest.mark.parametrize(("scene", "protocol", "answer"), GOLDEN)
def test_yolo_average_precision(scene, protocol, answer):
    for label, row in zip(answer["classes"], answer["ap"], strict=True):
        assert [ap(scene, protocol, iou=iou, label=label) for iou in protocol.iou_thresholds] == close(row)
    summary = metrics(scene, protocol)
    assert (summary["map"], summary["map50"]) == close((answer["map"], answer["map50"]))


@pytest.mark.parametrize(("scene", "protocol", "answer"), GOLDEN)
def test_yolo_printed_point(scene, protocol, answer):
    point = printed_point(scene, protocol)
    assert point.labels == answer["classes"]
    assert (point.index, point.confidence) == (answer["conf_index"], answer["conf"])
    assert point.precision == close(answer["p"])
    assert point.recall == close(answer["r"])
    assert point.f1 == close(answer["f1"])
    assert point.fitness == close(answer["fitness"])


@pytest.mark.parametrize(("scene", "protocol", "answer"), GOLDEN)
def test_yolo_confusion(scene, protocol, answer):
    def predicted_by_true(confidence):
        counts = confusion(scene, protocol, confidence=confidence, iou=0.45, rule=protocol.name)
        return np.transpose(counts).tolist()

    assert predicted_by_true(0.25) == answer["confusion"]
    if protocol.name == "ultralytics":
        assert predicted_by_true(0.001) == answer["confusion_as_val"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: f"{example.preset}: {example.case}")
def test_worked_example(example):
    summary = metrics(example.scene, preset(example.preset))
    assert (summary["map50"], summary["map"]) == pytest.approx((example.map50, example.map), abs=TOLERANCE)


_sample_scores = st.lists(strategies.scores | st.just(UNSCORED), min_size=1, max_size=8)


@given(_sample_scores, _sample_scores)
def test_roc_equals_scikit_learn(positives, negatives):
    samples = [Sample(True, score) for score in positives] + [Sample(False, score) for score in negatives]
    # scikit-learn refuses -inf, and -1 ranks last too.
    columns = [sample.positive for sample in samples], [max(sample.score, -1) for sample in samples]
    fpr, tpr, _ = roc_curve(*columns, drop_intermediate=False)
    ours = roc(samples)
    assert (ours.fpr, ours.tpr) == (fpr.tolist(), tpr.tolist())
    assert ours.auc == close(roc_auc_score(*columns))
