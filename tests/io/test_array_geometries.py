"""Which of the shapes in arrays are read, and what stands in for a missing box."""

import numpy as np
import pytest

import boxscore
from boxscore import InputError, Protocol
from scoring import quietly

DIAMOND = np.array([[[10.0, 0], [20, 10], [10, 20], [0, 10]]])
SQUARE = np.array([[[0.0, 0], [20, 0], [20, 20], [0, 20]]])
LOWER = np.tri(20, dtype=bool)[None]
POINTS = np.dstack([np.linspace(0, 20, 17), np.linspace(0, 20, 17), np.full(17, 2)])
# Each pair has the same bounds, and is too unlike for a match at 0.75.
PAIRS = {
    "rotated": ({"corners": DIAMOND}, {"corners": SQUARE}),
    "mask": ({"masks": LOWER}, {"masks": LOWER.transpose(0, 2, 1)}),
    "keypoints": ({"keypoints": POINTS, "area": [400]}, {"keypoints": POINTS[:, ::-1]}),
}
BOX = {"boxes": np.array([[0.0, 0, 20, 20]])}
TRUE, FOUND = {"labels": [0]}, {"labels": [0], "scores": [0.9]}
EMPTIES = [
    {},
    {"image_id": 0},
    {"boxes": np.empty((0, 4)), "labels": [], "scores": []},
    {"masks": None, "labels": []},
]


def scored(truth, predictions, geometry=None, protocol="coco", **options):
    protocol = Protocol.preset(protocol).replace(geometry=geometry) if geometry else protocol
    result = quietly(boxscore.evaluate, truth, predictions, protocol=protocol, **options)
    return result.protocol.geometry, round(result.map75, 2)


@pytest.mark.parametrize("geometry", PAIRS)
def test_shapes_alone_are_scored_as_those_or_as_their_bounds(geometry):
    true, other = PAIRS[geometry]
    assert scored([true | TRUE], [true | FOUND]) == (geometry, 1)
    assert scored([true | TRUE], [other | FOUND]) == (geometry, 0)
    assert scored([true | TRUE], [other | FOUND], "box") == ("box", 1)
    for box_format in ("xyxy", "xywh"):
        assert scored([true | TRUE], [BOX | FOUND], box_format=box_format) == ("box", 1)
    flat = {"image_ids": [7]}
    assert scored(true | TRUE | flat, other | FOUND | flat) == (geometry, 0)


@pytest.mark.parametrize("geometry", PAIRS)
@pytest.mark.parametrize("empty", EMPTIES, ids=str)
def test_a_leading_empty_image_decides_nothing(geometry, empty):
    true, other = PAIRS[geometry]
    truth, predictions = [empty, true | TRUE], [empty, other | FOUND]
    assert scored(truth, predictions) == (geometry, 0)
    evaluator = boxscore.Evaluator(box_format=None)
    for pair in zip(truth, predictions, strict=True):
        evaluator.update(*([{key: entry[key] for key in entry if key != "image_id"}] for entry in pair))
    assert quietly(evaluator.compute).protocol.geometry == geometry


def test_true_points_need_no_scale_for_their_bounds():
    truth = [{"keypoints": POINTS} | TRUE]
    assert scored(truth, [BOX | FOUND], box_format="xyxy") == ("box", 1)
    with pytest.raises(InputError, match="no area and no box"):
        scored(truth, [{"keypoints": POINTS} | FOUND])


@pytest.mark.parametrize("geometry", ["mask", "keypoints"])
def test_shapes_beside_boxes_are_a_second_group_for_yolo(geometry):
    true, other = PAIRS[geometry]
    sides = [{}, true | BOX | TRUE], [{}, other | BOX | FOUND]
    assert scored(*sides, box_format="xyxy") == ("box", 1)
    result = quietly(boxscore.evaluate, *sides, protocol="ultralytics", box_format="xyxy")
    assert (result.map, result.other_geometries[geometry].map75) == pytest.approx((0.995, 0))
    result = quietly(boxscore.evaluate, [{}, BOX | TRUE], sides[1], protocol="ultralytics", box_format="xyxy")
    assert not result.other_geometries


def test_corners_are_scored_in_place_of_boxes_beside_them():
    truth, far = [{"corners": DIAMOND} | BOX | TRUE], {"boxes": np.array([[50.0, 50, 60, 60]])}
    assert scored(truth, [{"corners": DIAMOND.reshape(1, 8)} | far | FOUND]) == ("rotated", 1)
    assert scored(truth, [{"corners": DIAMOND} | far | FOUND], "box", box_format="xyxy") == ("box", 0)
    assert scored(truth, [{"angles": [30]} | BOX | FOUND], "box", box_format="xyxy") == ("box", 1)


@pytest.mark.parametrize(
    ("predictions", "code", "message"),
    [
        ([{"boxes": np.ones((1, 5))}], "argument", "rotated_corners"),
        ([{"corners": np.ones((1, 5))}], "argument", "rotated_corners"),
        ([{"boxes": SQUARE}], "argument", 'under "corners"'),
        ([{"corners": np.ones((1, 3, 2))}], "argument", r"\[n, 4, 2\] or \[n, 8\]"),
        ([{"corners": SQUARE * np.nan}], "record", "finite"),
        ([{"masks": LOWER, "keypoints": POINTS}], "geometry", "--geometry"),
        ([{"masks": LOWER}, {"masks": LOWER} | BOX], "geometry", r"\[1\] has 'boxes'"),
        ([{"masks": LOWER} | BOX, {"masks": LOWER}], "geometry", r"\[1\] has no 'boxes'"),
        ([{"corners": SQUARE}, BOX], "geometry", r"\[1\] has no 'corners'"),
        ([{"boxes": np.array([[0.0, 0, 9, 9]]), "angles": [30]}], "geometry", "'angles' beside its boxes"),
        ([{"bboxes": [[0, 0, 9, 9]]}], "argument", "has no 'boxes'"),
    ],
)
def test_refusals(predictions, code, message):
    with pytest.raises(InputError, match=message) as caught:
        scored([{}] * len(predictions), [entry | FOUND for entry in predictions], box_format="xyxy")
    assert caught.value.code == code


@pytest.mark.parametrize("blank", [np.zeros((1, 20, 20), bool), np.zeros((20, 20), bool)])
def test_a_background_images_placeholder_is_no_object(blank):
    background = {"boxes": np.empty((0, 4)), "labels": [], "masks": blank}
    sides = ([background, BOX | {"masks": LOWER} | keys] for keys in (TRUE, FOUND))
    assert quietly(boxscore.evaluate, *sides, box_format="xyxy").map == pytest.approx(1)
