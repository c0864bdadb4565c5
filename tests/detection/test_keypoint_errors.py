"""The error of each keypoint."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
from boxscore import Evaluator, InputError, Protocol
from boxscore._reference import keypoint_errors as reference
from boxscore._reference.protocol import COCO_KEYPOINTS, preset
from scoring import close, quietly
from shape_strategies import as_scene, random_coco, seeds

SIGMAS = (0.05, 0.1, 0.2, 0.1)
YOLO = Protocol.preset("ultralytics").replace(geometry="keypoints")


def people(offsets, scores=None):
    """An image for each row of `offsets`, which move the predicted points to the right."""
    points = np.full((len(offsets[0]), 3), 50.0)
    common = {"boxes": [[0, 0, 100, 100]], "labels": [0]}
    found = [
        {**common, "keypoints": [points + np.outer(row, [1, 0, 0])], "scores": [score]}
        for row, score in zip(offsets, scores or [0.9] * len(offsets), strict=True)
    ]
    return [{**common, "keypoints": [points]}] * len(offsets), found


def evaluate(data, protocol=YOLO, **options):
    return quietly(boxscore.evaluate, *data, protocol=protocol, box_format="xyxy", **options)


@settings(max_examples=settings.default.max_examples // 2)
@given(
    seeds,
    st.sampled_from(["coco", "ultralytics", "voc12"]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([0.5, 0.75, 0.95, 0.05]),
    st.sampled_from([None, 1]),
)
def test_against_the_reference(rng, name, confidence, iou, label):
    truth, results = random_coco(rng, "keypoints", points=4)
    changes = {"geometry": "keypoints", "sigmas": SIGMAS}
    result = quietly(boxscore.evaluate, truth, results, protocol=Protocol.preset(name).replace(**changes))
    scene, twin = (
        as_scene(truth, results),
        replace(COCO_KEYPOINTS if name == "coco" else preset(name), **changes),
    )
    asked = {"confidence": confidence, "iou": iou, "label": label}
    errors, pairs = result.keypoint_errors(**asked), reference.pairs(scene, twin, **asked)
    hits = sum(pair.is_hit for pair in pairs)
    assert (errors.hits, errors.poorly_placed) == (hits, len(pairs) - hits)
    assert errors.truths == result.per_class()["truths"][: label or None].sum()
    columns = errors.per_point()
    for point in range(len(columns["name"])):
        expected = reference.point_error(scene, twin, pairs, point)._asdict()
        assert {key: columns[key][point] for key in expected} == close(expected)
    assert len(columns["name"]) == (4 if truth["annotations"] else 0)


def test_a_joint_that_spoils_the_hit_still_shows():
    # With two of three points lost, an OKS is 1/3. The hits alone would show no error at all.
    errors = evaluate(people([[0, 0, 0], [0, 900, 800], [0, 700, 600]])).keypoint_errors()
    assert (errors.truths, errors.hits, errors.poorly_placed) == (3, 1, 2)
    columns = errors.per_point()
    assert columns["name"] == ["0", "1", "2"]
    assert columns["median_distance"].tolist() == [0, 700, 600]
    assert columns["close"] == close([1, 1 / 3, 1 / 3])
    assert columns["similarity"] == close([1, 1 / 3, 1 / 3])


def test_with_no_hit_every_prediction_counts():
    result = evaluate(people([[0, 900, 800], [0, 700, 600]], [0.9, 0.2]))
    errors = result.keypoint_errors()
    assert (errors.confidence, errors.poorly_placed) == (-math.inf, 2)
    assert "Keypoint errors of all predictions" in str(result)
    assert result.keypoint_errors(confidence=0.5).poorly_placed == 1


@pytest.mark.parametrize("protocol", [YOLO, "ultralytics"])
def test_the_table_and_the_json_have_them_in_either_group(protocol):
    data = people([[0] * 9 + [25] + [0] * 7])
    result = evaluate(data, protocol)
    assert ["left_wrist", "1", "25.0", "0.022", "0.000"] in map(str.split, str(result).splitlines())
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    figures = figures["other_geometries"].get("keypoints", figures)
    assert figures["keypoint_errors"] == result.keypoint_errors().to_dict()
    wrist = {"name": "left_wrist", "labelled": 1, "median_distance": 25, "close": 0}
    similarity = pytest.approx(math.exp(-(25**2) / (8 * 0.062**2 * 5300)), abs=1e-6)
    assert figures["keypoint_errors"]["per_point"][9] == {**wrist, "similarity": similarity}

    unkept = evaluate(data, protocol, keep_boxes=False)
    assert "left_wrist" not in str(unkept) + json.dumps(unkept.to_dict())
    with pytest.raises(InputError, match="keep_boxes"):
        unkept.keypoint_errors()


def test_names_come_from_the_categories():
    truth, results = random_coco(np.random.default_rng(1), "keypoints", points=2)
    for category in truth["categories"]:
        category["keypoints"] = ["beak", "<b>tail\x1b"]
    errors = quietly(boxscore.evaluate, truth, results, protocol=YOLO).keypoint_errors()
    assert errors.per_point()["name"] == ["beak", "<b>tail\x1b"]
    assert "\x1b" not in str(errors)
    assert "<b>" not in errors._repr_html_()


def test_the_same_bits_in_any_batches():
    truth, found = people(np.random.default_rng(0).normal(0, 40, (30, 5)))
    evaluator = Evaluator(protocol=YOLO, box_format="xyxy")
    for start in 20, 0, 10:
        evaluator.update(truth[start : start + 10], found[start : start + 10])
    assert quietly(evaluator.compute).keypoint_errors().to_dict() == (
        evaluate((truth, found)).keypoint_errors().to_dict()
    )


def test_with_no_pair_no_table_is_printed():
    result = evaluate(people([[900, 900]]))
    assert result.keypoint_errors().per_point()["labelled"].tolist() == [0, 0]
    assert "Keypoint errors" not in str(result)


def test_boxes_have_none():
    result = evaluate(people([[0, 0]]), "coco")
    assert result.to_dict()["keypoint_errors"] is None
    with pytest.raises(InputError, match="geometry box has no keypoints"):
        result.keypoint_errors()
