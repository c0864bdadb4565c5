"""The YOLO layers on arrays, against the tools' recorded output and the reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxscore import InputError, evaluate
from boxscore._reference import integration
from boxscore._reference.confusion import confusion
from boxscore._reference.geometry import box_iou
from boxscore._reference.numeric import f32
from boxscore._reference.printed import GRID, printed_point
from boxscore._reference.protocol import preset
from boxscore._reference.summary import ap
from boxscore.compat import ultralytics, yolov5
from oracles import yolo_golden
from strategies import scenes
from yolo_runs import IOUV, images_of, ultralytics_run, yolov5_run

TOOLS = {"yolov5": (yolov5, yolov5_run), "ultralytics": (ultralytics, ultralytics_run)}
each_tool = pytest.mark.parametrize("name", TOOLS)
corner_scenes = scenes(ids=("int",), box_formats=("xyxy",), flags=False)


def assert_close(found, expected):
    np.testing.assert_allclose(found, np.reshape(expected, np.shape(found)), rtol=0, atol=1e-12)


@each_tool
def test_recorded_output(name):
    tool, run = TOOLS[name]
    for scene, answers in yolo_golden():
        answer, images = answers[name], images_of(scene)
        hits, found, matrix = run(tool, images, len(scene.labels))
        for image, actual, recorded in zip(scene.images, hits, answer["correct"], strict=True):
            order = np.argsort([-each.score for each in image.predictions], kind="stable")
            assert actual.tolist() == [recorded[index] for index in order]
        for actual, key in zip(found[2:7], ("p", "r", "f1", "ap", "classes"), strict=True):
            assert_close(actual, answer[key])
        assert matrix.matrix.tolist() == answer["confusion"]
        if name == "ultralytics":
            as_validated = run(tool, images, len(scene.labels), conf=0.001)[2]
            assert as_validated.matrix.tolist() == answer["confusion_as_val"]


def in_single_precision(image):
    found = tuple(replace(each, score=f32(each.score)) for each in image.predictions)
    return replace(image, predictions=found)


@each_tool
@given(corner_scenes)
def test_ties_go_as_in_the_reference(name, scene):
    (tool, run), protocol = TOOLS[name], preset(name)
    scene = replace(scene, images=tuple(map(in_single_precision, scene.images)))
    _, found, matrix = run(tool, images_of(scene), max(scene.labels) + 1)
    expected = [
        [ap(scene, protocol, iou=t, label=label) for t in protocol.iou_thresholds] for label in found[6]
    ]
    assert_close(found[5], expected)
    used = [*scene.labels, -1]
    counts = confusion(scene, protocol, confidence=0.25, iou=0.45, rule=name)
    assert matrix.matrix[np.ix_(used, used)].T.tolist() == counts


@each_tool
@settings(max_examples=settings().max_examples // 4)
@given(corner_scenes)
def test_printed_point(name, scene):
    tool, run = TOOLS[name]
    scene = replace(scene, images=tuple(map(in_single_precision, scene.images)))
    found, point = run(tool, images_of(scene), 91)[1], printed_point(scene, preset(name))
    assert_close(found[2:5], [point.precision, point.recall, point.f1] if point else [])


@given(corner_scenes)
def test_iou_to_the_bit(scene):
    truths, _, boxes, _, _ = images_of(scene)[0]
    expected = [[box_iou(a, b, "xyxy", "yolo") for b in boxes.tolist()] for a in truths.tolist()]
    assert yolov5.box_iou(truths, boxes).tolist() == expected
    assert ultralytics.box_iou(truths.astype(float), np.asfortranarray(boxes)).tolist() == expected


def test_iou_width_and_epsilon():
    a, b = np.array([[0.0, 0, 1, 1]]), np.array([[0.0, 0, 1, 0.5]])
    assert yolov5.box_iou(a, b).item() == 0.5 / (1 + 1e-7)
    assert yolov5.box_iou(a.astype(int), b.astype(np.float16), eps=1).dtype == np.float32
    assert ultralytics.box_iou(a, b, eps=1).item() == 0.25


@each_tool
@given(st.lists(st.booleans(), min_size=1, max_size=12), st.integers(0, 3))
def test_compute_ap_and_the_envelope(name, hits, missed):
    tool, method, positives = TOOLS[name][0], preset(name).integration, max(sum(hits) + missed, 1)
    found, precisions, recalls = tool.compute_ap(
        *zip(*integration.recall_and_precision(hits, positives), strict=True)
    )
    assert_close(found, integration.average_precision(hits, positives, method))
    assert len(recalls) == len(hits) + (2 if method == "ramp" else 3)
    if tool is ultralytics:
        flat = np.zeros(len(hits))
        *_, grid, envelope = tool.ap_per_class(np.c_[hits], flat, flat, np.zeros(positives))
        knots = list(zip(recalls.tolist(), precisions.tolist(), strict=True))
        assert grid.tolist() == list(GRID)
        assert_close(envelope[0, ::37], [integration.interpolate(knots, x) for x in GRID[::37]])


STATS = ([[1], [0], [1], [0]], [0.9, 0.8, 0.7, 0.6], [0, 0, 2, 5], [0, 0, 1, 2])
BOX = [[0, 0, 9, 9]]


@each_tool
def test_counts_are_worked_back_from_the_rates(name):
    tp, fp, *_ = TOOLS[name][0].ap_per_class(*STATS)
    assert (tp.tolist(), fp.tolist()) == ([1, 0, 1], [1, 0, 0])


@each_tool
def test_impossible_boxes_match_nothing(name):
    boxes = np.float32([[9, 9, 0, 0], [0, 0, np.nan, 9], [0, 0, np.inf, np.inf], *BOX])
    image = (np.float32(BOX), np.float32([0]), boxes, np.float32([0.9, 0.8, 0.7, 0.6]), np.zeros(4))
    tool, run = TOOLS[name]
    [hits], _, matrix = run(tool, [image], 1)
    assert hits.sum(axis=1).tolist() == [0, 0, 0, 10]
    assert [each.tolist() for each in matrix.tp_fp()] == [[1], [3]]


def test_a_classifier_counts_its_first_choice(capsys):
    matrix = ultralytics.ConfusionMatrix({0: "a", 1: "b"}, task="classify")
    matrix.process_cls_preds([[[0, 1], [1, 0]], [[0, 1]]], [[1, 1], [1]])
    matrix.print()
    assert capsys.readouterr().out == "0.0 2.0\n0.0 1.0\n"


def test_pictures_have_yolos_names(tmp_path):
    told = []
    ultralytics.ap_per_class(*STATS, True, told.append, tmp_path, {0: "$a", 2: "c"}, prefix="Box")
    matrix = ultralytics.ConfusionMatrix({0: "a"})
    matrix.plot(save_dir=tmp_path, on_plot=lambda path, _: told.append(path))
    assert sorted(told) == sorted(tmp_path.iterdir())
    yolov5.ConfusionMatrix(1).plot(save_dir=tmp_path, names=["a"])
    assert {path.name for path in tmp_path.iterdir()} == {
        *(f"Box{stem}_curve.png" for stem in ("PR", "F1", "P", "R")),
        *("confusion_matrix.png", "confusion_matrix_normalized.png"),
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: yolov5.box_iou([[0, 0, 1]], BOX), r"first boxes has shape \(1, 3\)"),
        (lambda: yolov5.box_iou(BOX, [list("abcd")]), "must hold real numbers"),
        (lambda: yolov5.process_batch([[0, *BOX[0]]], [[*BOX[0], 1, 0]], IOUV), "rows of 6 numbers"),
        (lambda: yolov5.ConfusionMatrix(2).process_batch(None, [2]), "class 2, but the matrix has 2"),
        (lambda: yolov5.ConfusionMatrix(2).process_batch(None, [-1]), "class -1"),
        (lambda: yolov5.compute_ap([0.5, 0.2], [1, 1]), "recall falls"),
        (lambda: yolov5.ap_per_class([1, 0], [0.9, 0.8], [0, 0], [0]), r"\[detection, IoU threshold\]"),
        (lambda: yolov5.ap_per_class([[1], [1]], [0.9, 0.8], [0, 0], [0]), "more hits than its 1 truth"),
        (lambda: yolov5.ap_per_class([[1]], [np.nan], [0], [0]), r"conf\[0\] is NaN"),
        (lambda: ultralytics.match_predictions([0, 0], [0], [[1], [1]]), r"which is \(1, 2\)"),
        (lambda: ultralytics.ConfusionMatrix({0: "a"}).process_cls_preds([[[1]]], [[0]]), "has class 1"),
        (lambda: ultralytics.install(release="8.3.0"), "8.4.0 and later"),
        (lambda: ultralytics.install(release="latest"), "8.4.0 and later"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: ultralytics.match_predictions([0], [0], [[1]], use_scipy=True),
        lambda: ultralytics.ConfusionMatrix(save_matches=True),
        lambda: yolov5.ap_per_class(*STATS, eps=1e-3),
    ],
)
def test_what_is_not_supported_raises(call):
    with pytest.raises(NotImplementedError):
        call()


@pytest.mark.parametrize(("release", "share"), [("8.3.197", 0.1), ("8.3.198", 0.0)])
def test_when_fitness_dropped_map50(release, share):
    truth, found = [{"boxes": BOX, "labels": [0]}], [{"boxes": [[0, 0, 9, 6]], "labels": [0], "scores": [1]}]
    result = evaluate(truth, found, box_format="xyxy", protocol=f"ultralytics-{release}")
    expected = share * result.map50 + (1 - share) * result.map
    assert result.to_dict()["printed_point"]["fitness"] == pytest.approx(expected)
    assert preset(f"ultralytics-{release}").map50_in_fitness == share
