"""`explain`, and its command."""

import itertools
import json
import math
import pickle
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import Protocol
from boxscore._cli import main
from boxscore._detection.explain import _bare
from boxscore._detection.protocol_steps import steps_between
from locations import CASES, EXAMPLE
from scoring import close, public, quietly, score
from shape_strategies import random_coco, seeds

FILES = [str(EXAMPLE / "truth.json"), str(EXAMPLE / "predictions.json")]
REAL = CASES / "core" / "yolo-voc2007"
fewer = settings(max_examples=settings.default.max_examples // 3)


def test_every_walk_arrives_by_one_rule_at_a_time():
    varied = (
        Protocol.preset("coco").replace(geometry="keypoints"),
        Protocol.preset("coco").replace(geometry="keypoints", sigmas=[0.1]),
        Protocol.preset("lvis").replace(geometry="mask", max_detections=None),
        Protocol.preset("yolov5").replace(iou_thresholds=[0.3, 0.5]),
        *(Protocol.preset("ultralytics").replace(geometry=each) for each in ("mask", "keypoints", "rotated")),
    )
    for start, end in itertools.product(
        [*map(Protocol.preset, (*strategies.PRESETS, "lvis", "dota", "dota-1.5")), *varied], repeat=2
    ):
        steps = list(steps_between(start, end))
        assert _bare(steps[-1][2] if steps else start)._rules() == _bare(end)._rules()
        assert len({rule for rule, _, _ in steps}) == len(steps)
        assert all(re.fullmatch(r"[A-Z].*\w\)?\.", sentence) for _, sentence, _ in steps)


def assert_adds_up(found):
    for walk in found.to_dict()["walks"]:
        for key, gap in walk["gap"].items():
            effects = [step[f"{key}_effect"] for step in walk["steps"]]
            if gap is not None and None not in effects:
                assert math.fsum(effects) == pytest.approx(gap, rel=0, abs=1e-15)


@fewer
@given(strategies.scenes(), st.lists(strategies.protocols(), min_size=2, max_size=3))
def test_scores_are_evaluates_and_steps_add_up(scene, protocols):
    truth, predictions, ids = strategies.as_mappings(scene)
    truth = [{**each, "image_id": image_id} for each, image_id in zip(truth, ids, strict=True)]
    found = quietly(
        boxscore.explain, truth, predictions, protocols=map(public, protocols), box_format=scene.box_format
    )
    assert found.scores()["map"].tolist() == close([score(scene, each).map for each in protocols])
    assert_adds_up(found)


@fewer
@given(seeds, st.sampled_from(["box", "mask", "keypoints"]))
def test_masks_keypoints_and_lvis(rng, geometry):
    inputs = random_coco(rng, geometry)
    protocols = [Protocol.preset(name).replace(geometry=geometry) for name in ("yolov5", "lvis", "coco")]
    found = quietly(boxscore.explain, *inputs, protocols=protocols)
    expected = [quietly(boxscore.evaluate, *inputs, protocol=each).map50 for each in protocols]
    assert found.scores()["map50"].tolist() == close(expected)
    assert found.scores()["protocol"][-1] == ("coco" if geometry == "box" else f"coco ({geometry})")
    assert_adds_up(found)


@pytest.mark.parametrize(
    ("geometry", "names", "rules"),
    [
        ("mask", ["yolov5", "ultralytics", "coco"], {"overlapping masks", "saved outlines"}),
        ("keypoints", ["ultralytics", "coco"], {"OKS", "unlabelled truths"}),
        ("rotated", ["ultralytics", "dota", "coco"], {"ProbIoU", "strict threshold", "recall grid"}),
    ],
)
def test_each_geometry_has_its_own_default_walk(geometry, names, rules, written, capsys):
    inputs = random_coco(np.random.default_rng(1), geometry)
    found = quietly(boxscore.explain, *inputs, geometry=geometry)
    protocols = [Protocol.preset(name).replace(geometry=geometry) for name in names]
    assert list(found.protocols) == protocols
    expected = [quietly(boxscore.evaluate, *inputs, protocol=each).map for each in protocols]
    assert (found.scores()["map"].tolist(), min(expected) > 0) == (close(expected), True)
    assert ("approximate" in str(found)) == (geometry == "mask")
    assert rules <= set(found.steps()["rule"])
    assert_adds_up(found)
    files = written("truth.json", inputs[0]), written("results.json", inputs[1])
    assert main(["explain", *files, "--geometry", geometry, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["walks"] == found.to_dict()["walks"]


def test_walks_with_other_keypoints_than_cocos():
    inputs = random_coco(np.random.default_rng(1), "keypoints", points=4)
    found = quietly(boxscore.explain, *inputs, geometry="keypoints")
    assert [each["protocol"]["sigmas"] for each in found.to_dict()["scores"]] == [[0.25] * 4] * 2
    assert "so coco is given" in str(found)
    yolo = Protocol.preset("ultralytics").replace(geometry="keypoints")
    coco = Protocol.preset("coco").replace(geometry="keypoints", sigmas=[0.1] * 4)
    protocols = [coco, yolo, Protocol.preset("ultralytics").replace(geometry="box"), yolo, coco]
    inputs[1][:] = [{"bbox": [0, 0, 8, 4], **each} for each in inputs[1]]
    found = quietly(boxscore.explain, *inputs, protocols=protocols)
    expected = [quietly(boxscore.evaluate, *inputs, protocol=each).map for each in protocols]
    assert found.scores()["map"].tolist() == close(expected)
    assert_adds_up(found)


def turned(found, scale=1):
    """Ten squares, and predictions of the first few, each moved and turned."""
    true = np.array([[200 * i + 50, 50, 90, 90, 0] for i in range(10)])
    boxes = true, true[: len(found)] + [[moved, 0, 0, 0, degrees] for moved, degrees in found]
    true, found = (boxscore.rotated_corners(each, angle="degrees-clockwise") * scale for each in boxes)
    predictions = {"corners": found, "labels": [0] * len(found), "scores": np.linspace(0.9, 0.1, len(found))}
    return [{"corners": true, "labels": [0] * 10}], [predictions]


@pytest.mark.parametrize("protocols", [None, ["ultralytics", "dota"]])
def test_the_walk_to_dota_shows_how_much_is_probiou(protocols):
    # The last two have exact IoUs of 0.5 and 0.44, and both pass 0.5 by ProbIoU.
    found = quietly(boxscore.explain, *turned([(0, 0)] * 6 + [(30, 0), (35, 0)]), protocols=protocols)
    walk = found.to_dict()["walks"][0]
    effects = {step["rule"]: step["map50_effect"] for step in walk["steps"]}
    assert (walk["from"], walk["to"], next(iter(effects))) == ("ultralytics (rotated)", "dota", "ProbIoU")
    assert effects == close(
        dict.fromkeys(effects, 0)
        | {
            "ProbIoU": -0.1,
            "integration": 8 / 11 - 0.695,
            "recall grid": -1 / 11,
            "strict threshold": -1 / 11,
        }
    )
    assert "ProbIoU. Rotated boxes" in str(found)


def test_probiou_is_left_out_of_the_default_without_pixels_but_refused_by_name():
    inputs = turned([(0, 10)], scale=1 / 4000)
    found = quietly(boxscore.explain, *inputs)
    assert found.scores()["protocol"] == ["dota", "coco (rotated)"]
    assert any("ultralytics is left out" in str(warning) for warning in found.warnings)
    with pytest.raises(boxscore.InputError, match="ProbIoU is worked out in pixels"):
        boxscore.explain(*inputs, protocols=["ultralytics", "dota"])


def test_dota_settles_rows_that_could_be_polygons(tmp_path, capsys):
    for folder, score_field in (("labels", ""), ("predictions", " 0.9")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(f"0 0.1 0.1 0.5 0.2 0.6 0.7 0.2 0.4{score_field}")
    folders = str(tmp_path / "labels"), str(tmp_path / "predictions")
    assert main(["explain", *folders, "--protocols", "coco", "dota", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert [(each["protocol"]["geometry"], each["map"]) for each in scores] == [("rotated", close(1))] * 2


def span(left, right):
    return [left, 0, right, 100]


@pytest.mark.parametrize(
    ("protocols", "truth", "boxes", "rule", "effect"),
    [
        (
            ("yolov5", "ultralytics"),
            {"boxes": [span(0, 100), span(200, 300)]},
            [span(0, 100)],
            "integration",
            -0.255,
        ),
        (
            ("ultralytics-8.4.175", "ultralytics"),
            {"boxes": [span(0, 100), span(20, 120)]},
            [span(0, 100), span(5, 105)],
            "matching",
            0.5,
        ),
        (("coco", "voc12"), {"boxes": [span(0, 99)]}, [span(0, 49)], "pixel convention", 1),
        (
            ("voc12", "coco"),
            {"boxes": [span(0, 100), span(200, 300)], "difficult": [0, 1]},
            [span(0, 100)],
            "ignored truths",
            51 / 101 - 1,
        ),
        (
            ("coco", Protocol.preset("coco").replace(max_detections=1)),
            {"boxes": [span(0, 100)]},
            [span(500, 600), span(0, 100)],
            "cap",
            -0.5,
        ),
    ],
)
def test_a_gap_is_laid_at_the_rule_that_causes_it(protocols, truth, boxes, rule, effect):
    truth = {**truth, "labels": [0] * len(truth["boxes"])}
    predictions = {"boxes": boxes, "labels": [0] * len(boxes), "scores": [0.9, 0.8][: len(boxes)]}
    steps = quietly(boxscore.explain, [truth], [predictions], protocols=protocols, box_format="xyxy").steps()
    effects = dict(zip(steps["rule"], steps["map50_effect"].tolist(), strict=True))
    assert effects == close(dict.fromkeys(effects, 0) | {rule: effect})


def test_the_printed_steps_add_up_too(capsys):
    assert main(["explain", *FILES]) == 0
    text = capsys.readouterr().out
    table, *walks, note = text.split("\n\n")
    assert [line.split()[0] for line in table.splitlines()[1:]] == [
        "yolov5",
        "ultralytics",
        "coco",
        "voc12",
        "voc07",
    ]
    assert len(walks) == 4
    for walk in walks:
        *steps, gap = re.findall(r"^ +([-+]?\d+\.\d\d) +([-+]?\d+\.\d\d)  ", walk, re.MULTILINE)
        assert [sum(map(float, column)) for column in zip(*steps, strict=True)] == close([*map(float, gap)])
    assert "order is a choice" in note
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "options",
    [
        ["--protocols", "coco", "YOLOv5"],
        ["--protocols", "coco,yolov5"],
        ["--protocol", "coco", "--protocol", "yolov5"],
    ],
)
def test_json_is_the_librarys(capsys, options):
    assert main(["explain", *FILES, "--json", *options]) == 0
    found = pickle.loads(pickle.dumps(boxscore.explain(*FILES, protocols=["coco", "yolov5"])))
    assert json.loads(capsys.readouterr().out) == found.to_dict()


def test_voc_is_left_out_of_the_default_without_pixels_but_refused_by_name(tmp_path, capsys):
    for folder, line in (("labels", "0 0.5 0.5 0.2 0.2"), ("predictions", "0 0.5 0.5 0.2 0.2 0.9")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(line)
    command = ["explain", str(tmp_path / "labels"), str(tmp_path / "predictions")]
    assert main(command) == 0
    out, err = capsys.readouterr()
    assert ("voc" in out, "VOC protocols are left out" in err) == (False, True)
    assert main([*command, "--protocols", "coco", "voc07"]) == 2


@pytest.mark.parametrize("protocols", ["coco", ["coco"], [], ["coco", "yolo"], Protocol.preset("coco")])
def test_refusals(protocols):
    with pytest.raises(boxscore.InputError, match="protocol"):
        boxscore.explain(*FILES, protocols=protocols)


@pytest.mark.skipif(
    not REAL.is_dir(), reason="../shared/cases holds other people's data, so it is not included"
)
def test_a_real_gap_is_nearly_all_integration(tmp_path):
    shutil.unpack_archive(REAL / "data.tar.gz", tmp_path)
    inputs = tmp_path / "labels", tmp_path / "predictions"
    found = quietly(boxscore.explain, *inputs, protocols=["yolov5", "ultralytics"])
    assert found.scores()["map50"].tolist() == pytest.approx([0.769902, 0.690875], abs=3e-4)
    assert found.steps()["rule"] == ["integration", "matching"]
    assert found.steps()["map50_effect"].tolist() == pytest.approx([-0.079, 0], abs=1e-3)
