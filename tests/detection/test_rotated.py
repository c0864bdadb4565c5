"""Rotated boxes and the DOTA presets in the engine, against the reference and by hand."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import Evaluator, InputError, Protocol, rotated_corners, rotated_iou
from boxscore._reference import roc, summary
from boxscore._reference.confusion import confusion
from boxscore._reference.matches import errors, matches
from boxscore._reference.protocol import preset
from scoring import close, quietly, score
from shape_strategies import AREA_RANGES, as_scene, random_coco, seeds


def turned(*boxes):
    return rotated_corners(boxes, angle="degrees-clockwise")


def sides(true, found, **marks):
    """One image and one class, with the predictions in falling score."""
    scores = np.linspace(0.9, 0.1, len(found))
    truth = {"corners": true, "labels": [0] * len(true), **marks}
    return [truth], [{"corners": found, "labels": [0] * len(found), "scores": scores}]


def evaluate(true, found, protocol, **marks):
    return quietly(boxscore.evaluate, *sides(true, found, **marks), protocol=protocol)


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("name", ["coco", "dota", "ultralytics"])
@settings(max_examples=settings.default.max_examples // 4)
@given(seeds, strategies.iou_thresholds, strategies.caps, st.sampled_from([None, "ultralytics"]))
def test_against_the_reference(name, rng, thresholds, cap, rule):
    truth, results = random_coco(rng, "rotated")
    changes = {"iou_thresholds": thresholds, "max_detections": cap, "area_ranges": AREA_RANGES}
    changes["geometry"] = "rotated"
    result = quietly(boxscore.evaluate, truth, results, protocol=Protocol.preset(name).replace(**changes))
    scene, protocol = as_scene(truth, results), replace(preset(name), **changes)
    assert result.metrics() == close(summary.metrics(scene, protocol))

    iou = thresholds[0]
    asked = {"confidence": 0.3, "iou": iou}
    assert result.confusion(**asked, rule=rule).counts.tolist() == confusion(
        scene, protocol, **asked, rule=rule
    )
    assert result.matches(**asked).columns()["verdict"] == [
        row.verdict for row in matches(scene, protocol, **asked)
    ]
    expected = errors(scene, protocol, iou=iou)
    assert result.errors(iou=iou).counts == {kind: count for kind, (count, _) in expected.items()}
    assert result.roc(level="object", iou=iou).auc == close(
        roc.roc(roc.object_samples(scene, protocol, iou=iou)).auc
    )


@settings(max_examples=settings.default.max_examples // 2)
@given(strategies.scenes(), st.sampled_from(["dota", "dota-1.5"]), strategies.iou_thresholds)
def test_dotas_rules_on_upright_boxes_against_the_reference(scene, name, thresholds):
    protocol = replace(preset(name), geometry="box", iou_thresholds=thresholds)
    assert score(scene, protocol).metrics() == close(summary.metrics(scene, protocol))


@pytest.mark.parametrize("offset", [0, 20_000.3])
def test_a_pair_on_the_threshold_hits_under_coco_and_misses_under_dota_however_it_is_turned(offset):
    degrees = np.arange(0, 360, 7.0)
    true = np.c_[offset + degrees * 30, np.full((len(degrees), 3), [offset, 90, 30]), degrees]
    found = true + np.outer(np.cos(np.radians(degrees)), [30, 0, 0, 0, 0])
    found[:, 1] += 30 * np.sin(np.radians(degrees))
    true, found = turned(*true), turned(*found)
    ious = rotated_iou(true, found).diagonal()
    assert ious.min() < 0.5 < ious.max()
    assert evaluate(true, found, "coco").map50 == close(1)
    missed = evaluate(true, found, "dota")
    assert (missed.map, set(missed.matches(confidence=0).columns()["verdict"])) == (
        0,
        {"poorly placed", "missed"},
    )
    assert evaluate(true, found, Protocol.preset("dota").replace(iou_thresholds=0.499999)).map == 1


def test_nothing_exceeds_a_threshold_of_one():
    box = turned([50, 50, 20, 10, 30])
    found = [
        evaluate(box, box, Protocol.preset(name).replace(iou_thresholds=1)).map for name in ("coco", "dota")
    ]
    assert found == close([1, 0])


@pytest.mark.parametrize(("found", "points"), [(3, 3), (5, 6), (6, 6), (7, 7), (8, 9), (10, 11)])
def test_dotas_grid_of_recalls(found, points):
    true = turned(*([30 * i, 0, 20, 10, 30] for i in range(10)))
    assert evaluate(true, true[:found], "dota").map == close(points / 11)
    all_point = Protocol.preset("dota").replace(integration="all-point")
    assert evaluate(true, true[:found], all_point).map == close(found / 10)


@pytest.mark.parametrize(("name", "ap"), [("dota", 1), ("dota-1.5", 6 / 11), ("ultralytics", 0.495)])
def test_difficult_objects(name, ap):
    true = turned([50, 50, 20, 10, 30], [150, 50, 20, 10, 30])
    result = evaluate(true, true[:1], name, difficult=[0, 1])
    assert (result.map, "unhonoured-flag" in codes(result)) == (close(ap), False)


def test_difficult_rotated_truth_is_pointed_to_dota():
    box = turned([50, 50, 20, 10, 30])
    with pytest.raises(InputError, match=r"\) dota to ignore them"):
        boxscore.evaluate(*sides(box, box, difficult=[1]))
    with pytest.warns(boxscore.BoxscoreWarning, match="use the dota protocol"):
        boxscore.evaluate(*sides(box, box, difficult=[1]), protocol="coco")


@pytest.mark.parametrize(
    ("true", "found", "threshold"),
    [
        (turned([0, 0, 20, 10, 0]), turned([20.1, 0, 20, 10, 0]), 0.1),
        (turned([0, 0, 200, 10, 0]), turned([150, 0, 99, 10, 0]), 0.1),
        (turned([0, 0, 200, 10, 0]), turned([150, 0, 10, 10, 0]), 0.01),
        # Their smallest rectangles reach past their corners, and overlap.
        ([[[0, 0], [9, 1], [10, 10], [5, 5]]], [[[20.1, 0], [11.1, 1], [10.1, 10], [15.1, 5]]], 0.2),
        (turned([0, 0, 0, 0, 0]), turned([300, 200, 0, 0, 0]), 0.95),
    ],
)
def test_probiou_finds_pairs_whose_bounds_are_apart(true, found, threshold):
    protocol = Protocol.preset("ultralytics").replace(iou_thresholds=threshold)
    assert evaluate(true, found, protocol).map == close(0.995)


@pytest.mark.parametrize(("margin", "most"), [(0, 0.125), (0.5, 0.082)])
def test_rectangles_whose_bounds_are_apart_stay_under_the_bounds_that_the_search_relies_on(margin, most):
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(-0.4, [4, 0], (2, 300, 2)))
    angles = rng.normal(0, 1, (2, 300, 1)) * rng.choice([0, 5, 90], (2, 300, 1))
    left, right = (turned(*boxes) for boxes in np.concatenate([0 * sizes, sizes, angles], 2))
    left[..., 0] -= (1 + 2 * margin) * left[..., :1].max(1)
    right[..., 0] -= right[..., :1].min(1)
    assert 0.95 * most < rotated_iou(left, right, measure="probiou").max() < most


def test_crossed_outlines_are_scored_as_their_corners_and_flat_ones_miss():
    square, flat = turned([50, 50, 20, 20, 30], [90, 90, 20, 0, 30])
    result = evaluate([square[[0, 1, 3, 2]], flat], [square, flat], "coco")
    assert (result.map, codes(result).count("crossed-outline")) == (close(51 / 101), 1)
    assert "crossed-outline" not in codes(evaluate([square[[0, 1, 3, 2]]], [square], "ultralytics"))


def test_fractions_serve_the_exact_iou_and_not_probiou():
    true, found = turned([50, 50, 40, 20, 30]) / [640, 480], turned([52, 50, 40, 20, 35]) / [640, 480]
    result = evaluate(true, found, "coco")
    assert result.map == close(evaluate(true * [640, 480], found * [640, 480], "coco").map)
    assert np.isnan(result.metrics()["map_small"])
    with pytest.raises(InputError, match="ProbIoU is worked out in pixels"):
        evaluate(true, found, "ultralytics")


@pytest.mark.parametrize(
    ("name", "heading"),
    [("ultralytics", "ProbIoU 0.5 to"), ("coco", "rotated IoU 0.5 to"), ("dota", "rotated IoU above 0.5,")],
)
def test_the_heading_names_the_measure(name, heading):
    box = turned([50, 50, 20, 10, 30])
    assert f"Protocol {name}: {heading}" in str(evaluate(box, box, name))


def test_a_preset_with_its_own_geometry_can_be_changed():
    dota = Protocol.preset("DOTA")
    upright = dota.replace(geometry="box")
    assert (dota.geometry, dota.to_dict()["changed"], repr(dota)) == (
        "rotated",
        [],
        "Protocol.preset('dota')",
    )
    assert repr(upright) == "Protocol.preset('dota').replace(geometry='box')"
    assert (upright.replace(geometry="rotated"), pickle.loads(pickle.dumps(upright))) == (dota, upright)
    true, found = turned([50, 50, 90, 10, 45]), turned([50, 50, 90, 10, -45])
    assert [evaluate(true, found, each).map for each in (dota, upright)] == [0, 1]


@pytest.mark.parametrize("name", ["dota", "dota-1.5", "ultralytics"])
def test_a_saved_evaluator_goes_on_with_the_same_rules(name, tmp_path):
    true = turned(*([200 * i, 0, 90, 30, 0] for i in range(5)))
    batch = sides(true, [*true[:3], true[3] + [30, 0]], difficult=[1, 0, 0, 0, 0])
    kept = Evaluator(protocol=name, box_format="xyxy")
    kept.update(*batch)
    kept.save(tmp_path / "state")
    loaded = Evaluator.load(tmp_path / "state")
    for evaluator in (kept, loaded):
        evaluator.update(*batch)
    assert quietly(loaded.compute).to_dict() == quietly(kept.compute).to_dict()


def test_a_reversed_angle_is_found_on_a_sample_of_many_images():
    rng = np.random.default_rng(0)
    boxes = rng.uniform([0, 0, 80, 10, 20], [900, 900, 120, 20, 70], (1400, 5))
    columns = {"image_ids": rng.integers(0, 700, 1400), "labels": np.arange(1400) % 3}
    reversed_corners = rotated_corners(boxes, angle="degrees-counterclockwise")
    predictions = {"corners": reversed_corners, "scores": rng.random(1400), **columns}
    result = quietly(boxscore.evaluate, {"corners": turned(*boxes), **columns}, predictions)
    assert ["about 1.00" in each.message for each in result.warnings if each.code == "angle"] == [True]


def test_a_true_box_of_zeros_is_named():
    box = turned([50, 50, 40, 20, 30])
    assert codes(evaluate(np.vstack([box, 0 * box]), box, "dota")) == ["empty-boxes"]
