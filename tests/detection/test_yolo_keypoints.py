"""YOLO's OKS, and the sigmas that the truth brings."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Picture

import boxscore
from boxscore import Evaluator, InputError, Protocol
from boxscore._reference import keypoints, summary
from boxscore._reference.protocol import preset
from boxscore._reference.scene import Image, Prediction, Scene, Truth
from scoring import bits, close, quietly
from shape_strategies import as_scene, pick, random_coco, seeds

YOLO = Protocol.preset("ultralytics").replace(geometry="keypoints")
COCO = Protocol.preset("coco").replace(geometry="keypoints")


def person(points, **more):
    return {"boxes": [[0, 0, 100, 200]], "keypoints": [points], "labels": [0], **more}


def guess(points):
    return {"keypoints": [points], "labels": [0], "scores": [0.9]}


def evaluate(truth, found, protocol=YOLO):
    return quietly(boxscore.evaluate, truth, found, protocol=protocol, box_format="xyxy")


def oks(truth, points, protocol=YOLO):
    result = evaluate([truth], [guess(points)], protocol)
    return result.matches(confidence=0, iou=1e-6).columns()["iou"][0]


@settings(max_examples=settings.default.max_examples // 3)
@given(seeds, st.sampled_from([1, 2, 4, 17]))
def test_coco_files_against_the_reference(rng, points):
    truth, results = random_coco(rng, "keypoints", points=points)
    scene = as_scene(truth, results)
    if rng.random() < 0.3:
        truth["annotations"] = [
            {key: value for key, value in each.items() if key != "bbox"} for each in truth["annotations"]
        ]
        images = (
            replace(image, truths=tuple(replace(each, boxed=False) for each in image.truths))
            for image in scene.images
        )
        scene = replace(scene, images=tuple(images))
    sigmas = keypoints.default_sigmas((points, 3), (), yolo=True)
    twin = replace(preset("ultralytics"), geometry="keypoints", sigmas=sigmas)
    result = quietly(boxscore.evaluate, truth, results, protocol=YOLO)
    assert result.metrics() == close(summary.metrics(scene, twin))
    assert not truth["annotations"] or result.protocol.sigmas == pytest.approx(sigmas)


@settings(max_examples=settings.default.max_examples // 3)
@given(seeds, st.sampled_from([2, 5, 17]))
def test_points_with_no_visibility_against_the_reference_in_any_batches(rng, points):
    truth, found, images = [], [], []
    for number in range(4):
        true = rng.integers(-1, 9, (pick(rng, [2, 3, 0]) if number else 1, points, 2))
        near = true[rng.integers(len(true), size=4)] if len(true) else np.zeros((1, points, 2))
        near = near + rng.choice([0, 0, 0, -0.5, 1, 1e4], near.shape)
        boxes, scores = [(0, 0, pick(rng, [8, 20, 0]), 10) for _ in true], rng.integers(1, 4, len(near)) / 4
        truth.append({"boxes": boxes, "keypoints": true, "labels": [0] * len(true)})
        found.append({"keypoints": near, "labels": [0] * len(near), "scores": scores})
        truths = (
            Truth(box, 0, keypoints=keypoints.with_visibility(each.tolist(), yolo=True))
            for box, each in zip(boxes, true, strict=True)
        )
        predictions = (
            Prediction((0, 0, 0, 0), 0, score, keypoints=[(x, y, 0) for x, y in each.tolist()])
            for score, each in zip(scores, near, strict=True)
        )
        images.append(Image(number, tuple(truths), tuple(predictions)))
    twin = replace(preset("ultralytics"), geometry="keypoints", sigmas=(1 / points,) * points)
    result = evaluate(truth, found)
    assert result.metrics() == close(summary.metrics(Scene(tuple(images), "xyxy", (0,)), twin))

    evaluator = Evaluator(protocol=YOLO, box_format="xyxy")
    for one, other in zip(truth, found, strict=True):
        evaluator.update([one], [other])
    assert bits(quietly(evaluator.compute)) == bits(result)


def test_the_scale_is_a_share_of_the_box_whatever_area_is_stated():
    expected = math.exp(-(30**2 + 40**2) / (8 * 1**2 * 0.53 * 100 * 200))
    assert oks(person([[10, 10, 2]]), [[40, 50]]) == pytest.approx(expected, abs=1e-6)
    assert oks(person([[10, 10, 2]], area=[5]), [[40, 50]]) == pytest.approx(expected, abs=1e-6)
    unboxed = {"keypoints": [[[10, 10, 2]]], "labels": [0], "area": [0.53 * 100 * 200]}
    assert oks(unboxed, [[40, 50]]) == pytest.approx(expected, abs=1e-6)


def test_half_of_the_points_are_a_hit_despite_the_epsilon():
    assert oks(person([[10, 10, 2], [20, 20, 2]]), [[10, 10], [1e5, 20]]) == 0.5


def test_a_true_point_at_the_origin_counts_and_a_negative_one_does_not():
    assert oks(person([[10, 10], [0, 0]]), [[10, 10], [1e5, 0]]) == 0.5
    assert oks(person([[10, 10], [-0.5, 3]]), [[10, 10], [1e5, 0]]) == pytest.approx(1)
    assert oks(person([[10, 10, 2], [-0.5, 3, 2]]), [[10, 10], [1e5, 0]]) == 0.5
    assert oks(person([[10, 10], [-0.5, 3]]), [[10, 10], [1e5, 0]], COCO.replace(sigmas=[1, 1])) == 0.5


def test_every_predicted_point_is_compared():
    assert oks(person([[1, 1, 2], [0, 0, 2]]), [[-0.01, -0.01, 0], [0, 0, 0]]) > 0.999


def test_a_truth_with_no_labelled_point_is_a_miss_and_there_is_no_cap():
    points = np.arange(25 * 17 * 3).reshape(25, 17, 3) * 100.0
    found = {"keypoints": points.copy(), "labels": [0] * 25, "scores": np.linspace(0.9, 0.1, 25)}
    points[-1, :, 2] = 0
    truth = {"boxes": [[0, 0, 9, 9]] * 25, "keypoints": points, "labels": [0] * 25}
    counts = [evaluate([truth], [found], protocol).at(0) for protocol in (YOLO, COCO)]
    assert [(point.tp, point.fp, point.fn) for point in counts] == [(24, 1, 1), (20, 0, 4)]


@pytest.mark.parametrize("shape", [(17, 3), (17, 2), (5, 3), (1, 2)])
def test_a_result_shows_the_sigmas_that_were_used(shape):
    points = np.ones(shape)
    result = evaluate([person(points)], [guess(points[:, :2])])
    expected = pytest.approx(keypoints.default_sigmas(shape, (), yolo=True))
    for protocol in result.protocol, pickle.loads(pickle.dumps(result)).protocol:
        assert (protocol.sigmas, protocol.to_dict()["changed"]) == (expected, ["geometry"])
    assert result.to_dict()["protocol"]["sigmas"] == expected
    assert "changed" not in str(result)
    # They were not given, so they do not bind another truth.
    assert evaluate([person(np.ones((4, 3)))], [guess(np.ones((4, 3)))], result.protocol).protocol.sigmas == (
        (0.25,) * 4
    )


def test_given_sigmas_hold_even_if_they_are_cocos():
    given = YOLO.replace(sigmas=COCO.sigmas).replace(max_detections=50)
    for protocol in given, pickle.loads(pickle.dumps(given)), replace(YOLO, sigmas=tuple(COCO.sigmas)):
        result = evaluate([person(np.ones((17, 2)))], [guess(np.ones((17, 2)))], protocol)
        assert result.protocol.sigmas == COCO.sigmas
        assert "sigmas" in result.protocol.to_dict()["changed"]
    assert "sigmas" not in given.replace(sigmas=None).to_dict()["changed"]


@pytest.mark.parametrize("keep_boxes", [True, False])
def test_batches_with_other_sigmas_are_not_pooled(keep_boxes, tmp_path):
    def filled(numbers):
        evaluator = Evaluator(protocol=YOLO, box_format="xyxy", keep_boxes=keep_boxes)
        evaluator.update([{"boxes": [], "keypoints": [], "labels": []}], [guess(np.ones((17, 3)))])
        evaluator.update([person(np.ones((17, numbers)))], [guess(np.ones((17, 3)))])
        return evaluator

    filled(2).save(tmp_path / "state")
    evaluator = Evaluator.load(tmp_path / "state")
    with pytest.raises(InputError, match="other sigmas than the earlier"):
        evaluator.update([person(np.ones((17, 3)))], [guess(np.ones((17, 3)))])
    with pytest.raises(InputError, match="other sigmas than the earlier"):
        evaluator.merge(filled(3))
    evaluator.merge(filled(2))
    result = quietly(evaluator.compute)
    assert (result.protocol.sigmas, result.at(0).tp) == ((1 / 17,) * 17, 2)


def test_what_no_sigmas_fit_is_refused():
    five, four = np.ones((5, 3)), np.ones((4, 3))
    for truth, found, protocol, message in (
        ([person(five)], [guess(five)], COCO, "5 keypoints, but the protocol has 17 sigmas"),
        ([person(five)], [guess(four)], YOLO, "4 keypoints, but the protocol has 5 sigmas"),
        (
            [person(five), person(five[:, :2])],
            [guess(five)] * 2,
            YOLO,
            "have a visibility and some have none",
        ),
    ):
        with pytest.raises(InputError, match=message) as raised:
            evaluate(truth, found, protocol)
        assert raised.value.code == "sigmas"


@pytest.mark.parametrize("protocol", [YOLO, COCO])
def test_the_sigmas_of_a_data_yaml_hold_unless_others_are_given(protocol, tmp_path):
    for folder in "images/val", "labels/val", "found":
        (tmp_path / folder).mkdir(parents=True)
    Picture.new("L", (200, 100)).save(tmp_path / "images/val/a.png")
    (tmp_path / "labels/val/a.txt").write_text("0 0.5 0.5 0.5 1 0.5 0.5 -0.005 -0.005\n")
    (tmp_path / "found/a.txt").write_text("0 0.5 0.5 0.5 1 0.55 0.5 0.9 0.9 0.8\n")
    config = tmp_path / "data.yaml"
    text = "val: images/val\nnames: [bird]\nkpt_shape: [2, 2]\nkpt_names: {0: [beak, tail]}\nkpt_oks_sigmas: "
    config.write_text(text + "[0.2, 0.3]")
    area = 100 * 100 * (0.53 if protocol is YOLO else 1)
    for sigmas, used, changed in (None, 0.2, []), ([0.1, 0.1], 0.1, ["sigmas"]):
        result = evaluate(config, tmp_path / "found", protocol.replace(sigmas=sigmas))
        assert (result.protocol.sigmas[0], result.protocol.to_dict()["changed"][1:]) == (used, changed)
        points = result.keypoint_errors().per_point()
        assert (points["name"], points["labelled"].tolist()) == (["beak", "tail"], [1, 0])
        assert points["median_distance"][0] == pytest.approx(10)
        assert points["similarity"][0] == pytest.approx(math.exp(-100 / (8 * used**2 * area)))
    for sigmas in "[0.2]", "[0.2, 0]", "[0.2, 1e-30]":
        config.write_text(text + sigmas)
        with pytest.raises(InputError, match="kpt_oks_sigmas"):
            evaluate(config, tmp_path / "found", protocol)


def test_an_evaluator_that_was_given_the_same_sigmas_merges():
    """Format 1 saved COCO's sigmas as if they had been given."""
    evaluators = [
        Evaluator(protocol=each, box_format="xyxy") for each in (COCO, COCO.replace(sigmas=COCO.sigmas))
    ]
    for evaluator in evaluators:
        evaluator.update([person(np.ones((17, 3)))], [guess(np.ones((17, 3)))])
    evaluators[0].merge(evaluators[1])
    assert quietly(evaluators[0].compute).at(0).tp == 2
