"""The engine against the real evaluators: pycocotools run live, and YOLO's tools as recorded."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import boxscore
import oracles
import strategies
from boxscore._reference.protocol import preset
from scoring import close, precision_table, quietly, score
from worked_examples import EXAMPLES, TOLERANCE

GOLDEN = [
    pytest.param(scene, tool, answer, id=f"{tool}-{number}")
    for number, (scene, answers) in enumerate(oracles.yolo_golden())
    for tool, answer in answers.items()
]


def assert_same_bits(result, answer):
    labels, areas = result.per_class()["label"], ["all", *result.protocol.area_ranges]
    thresholds = result.protocol.iou_thresholds
    tables = {cap: precision_table(result, cap) for cap in {cell[-1] for cell in answer.precision}}
    for cell, row in answer.precision.items():
        iou, label, area, cap = cell
        actual = tables[cap][labels.index(label), areas.index(area), thresholds.index(iou)]
        assert np.array_equal(actual, row, equal_nan=True), cell
        recall = result.ar(iou=iou, label=label, area=area, max_detections=cap)
        assert np.array_equal(recall, answer.recall[cell], equal_nan=True), cell


@given(strategies.scenes())
def test_coco_data_equals_pycocotools(scene):
    result, answer = quietly(boxscore.evaluate, *strategies.as_coco(scene)), oracles.pycocotools(scene)
    assert_same_bits(result, answer)
    assert tuple(result.metrics()) == oracles.COCO_SUMMARY
    assert result.metrics() == close(answer.metrics)


@given(strategies.scenes(), strategies.iou_thresholds, strategies.caps, strategies.area_ranges)
def test_arrays_equal_pycocotools_with_other_settings(scene, thresholds, cap, areas):
    protocol = replace(preset("coco"), iou_thresholds=thresholds, max_detections=cap, area_ranges=areas)
    answer = oracles.pycocotools(scene, iou_thresholds=thresholds, caps=[cap], area_ranges=areas)
    assert_same_bits(score(scene, protocol), answer)


@pytest.mark.parametrize(("scene", "tool", "answer"), GOLDEN)
def test_yolo_golden(scene, tool, answer):
    result = score(scene, preset(tool))
    for label, row in zip(answer["classes"], answer["ap"], strict=True):
        assert [result.ap(iou=iou, label=label) for iou in result.protocol.iou_thresholds] == close(row)
    assert (result.map, result.map50) == close((answer["map"], answer["map50"]))

    point = result.printed_point
    assert (list(point.per_class), point.confidence) == (answer["classes"], answer["conf"])
    assert (point.precision, point.recall, point.fitness) == close(
        [answer[k] for k in ("mp", "mr", "fitness")]
    )
    for actual, key in zip(zip(*point.per_class.values(), strict=True), ("p", "r", "f1"), strict=True):
        assert actual == close(answer[key])

    assert result.confusion(rule=tool).counts.T.tolist() == answer["confusion"]
    if tool == "ultralytics":
        assert result.confusion(rule=tool, confidence=0.001).counts.T.tolist() == answer["confusion_as_val"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: f"{example.preset}: {example.case}")
def test_worked_example(example):
    truth, predictions, _ = strategies.as_mappings(example.scene)
    result = quietly(boxscore.evaluate, truth, predictions, protocol=example.preset, box_format="xyxy")
    assert (result.map50, result.map) == pytest.approx((example.map50, example.map), abs=TOLERANCE)
