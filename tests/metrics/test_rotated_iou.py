"""`rotated_iou` and `rotated_corners` against the twin, and the twin against shapely."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from boxscore import InputError, box_iou, rotated_corners, rotated_iou
from boxscore._reference import rotated
from scoring import close
from shape_strategies import seeds

fewer = settings(max_examples=settings.default.max_examples // 3)
SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10]]


def turned(*boxes):
    return rotated_corners(boxes, angle="degrees-clockwise")


def on_a_grid(rng):
    """Concave, crossed and flat shapes, which share corners and edges."""
    return rng.integers(0, 5, (5, 4, 2)).astype(float)


def rectangles(rng):
    return turned(*rng.uniform([0, 0, 1, 1, -400], [30, 30, 40, 40, 400], (5, 5)))


def thin(rng):
    """They lie nearly along one line."""
    return turned(
        *rng.normal([0, 0, 1000, 0.02, rng.uniform(0, 360)], [0.005, 0.005, 50, 0.002, 0.001], (5, 5))
    )


def far_away(rng):
    return on_a_grid(rng) + np.array([2e9, -7e11])


def nearly_upright(rng):
    return turned(*np.c_[rng.integers(2, 6, (5, 4)), 90 * rng.integers(4, size=5) + rng.normal(0, 1e-13, 5)])


def pairs(measure, boxes, **options):
    return np.array([[measure(a, b, **options) for b in boxes.tolist()] for a in boxes.tolist()])


@pytest.mark.parametrize("make", [on_a_grid, rectangles, thin, far_away, nearly_upright])
@fewer
@given(seeds)
def test_the_exact_iou_is_the_twins(make, rng):
    boxes = make(rng)
    found, expected = rotated_iou(boxes, boxes), pairs(rotated.exact_iou, boxes)
    assert found == pytest.approx(expected, rel=0, abs=1e-10 if make is thin else 1e-14)
    assert (found[expected == 0] == 0).all()
    assert (found[expected == 1] == 1).all()


@pytest.mark.parametrize("make", [on_a_grid, rectangles, thin])
@fewer
@given(seeds)
def test_the_twin_is_shapelys(make, rng):
    def polygon(corners):
        """An outline that only touches itself keeps its area."""
        edges = shapely.linestrings([[corners[i - 1], corners[i]] for i in range(4)])
        given = shapely.Polygon(corners)
        return given.convex_hull if shapely.crosses(edges[:2], edges[2:]).any() else shapely.make_valid(given)

    def iou(truth, prediction, crowd):
        true, predicted = polygon(truth), polygon(prediction)
        shared = true.intersection(predicted).area
        return shared and shared / (predicted.area + (0 if crowd else true.area - shared))

    boxes, crowd = make(rng)[:4], rng.random() < 0.3
    expected = pairs(iou, boxes, crowd=crowd)
    assert pairs(rotated.exact_iou, boxes, crowd=crowd) == pytest.approx(expected, rel=0, abs=1e-9)
    for corners in boxes.tolist():
        _, _, width, height, _ = rotated.smallest_rectangle(corners)
        assert width * height == pytest.approx(shapely.MultiPoint(corners).oriented_envelope.area, abs=1e-6)


@pytest.mark.parametrize("make", [on_a_grid, rectangles])
@given(seeds)
def test_probiou_is_the_twins(make, rng):
    boxes = make(rng)
    found = rotated_iou(boxes, boxes, measure="probiou")
    assert found == pytest.approx(pairs(rotated.probiou, boxes), rel=0, abs=1e-8)


@given(seeds, st.sampled_from([on_a_grid, rectangles, thin]))
def test_a_box_matches_itself_exactly_from_any_corner_in_either_direction(rng, make):
    boxes = make(rng)
    again = np.roll(boxes[:, :: rng.choice([1, -1])], rng.integers(4), axis=1)
    has_area = [rotated.area(corners) > 0 for corners in boxes.tolist()]
    assert rotated_iou(boxes, again).diagonal().tolist() == has_area
    assert np.array_equal(*(rotated_iou(boxes, each, measure="probiou") for each in (boxes, again)))


@given(seeds)
def test_stretching_the_image_changes_nothing(rng):
    boxes = rectangles(rng)
    assert rotated_iou(*[boxes / [1920, 37]] * 2) == close(rotated_iou(boxes, boxes))


def test_upright_boxes_in_many_tasks_have_the_iou_of_boxes():
    boxes = np.random.default_rng(0).integers(0, 100, (400, 4))
    corners = turned(*np.c_[boxes, np.zeros(400)])
    assert np.array_equal(
        rotated_iou(corners, corners[:333]), box_iou(boxes, boxes[:333], box_format="cxcywh")
    )


@pytest.mark.parametrize(
    ("a", "b", "exact", "probiou"),
    [
        ([5, 5, 90, 30, 10], [5, 5, 30, 90, 100], 1, 0.999553),
        ([0, 0, 50, 50, 0], [0, 0, 50, 50, 45], 0.5**0.5, 0.999553),
        ([0, 0, 90, 30, 0], [30, 0, 90, 30, 0], 0.5, 0.608186),
        ([0, 0, 100, 20, 0], [0, 0, 100, 20, 30], 0.25, 0.400154),
        ([0, 0, 10, 10, 0], [10, 0, 10, 10, 0], 0, 0.118598),
        ([0, 0, 10, 10, 0], [1e4, 0, 10, 10, 0], 0, 0),
        ([0, 0, 10, 10, 0], [0, 0, 10, 0, 20], 0, 0.000013),
        ([0, 0, 0, 0, 0], [500, 0, 0, 0, 0], 0, 0.999553),
    ],
)
def test_by_hand(a, b, exact, probiou):
    assert rotated_iou(turned(a), turned(b)).item() == close(exact)
    assert rotated_iou(turned(a), turned(b), measure="probiou").item() == pytest.approx(probiou, abs=1e-6)


def test_concave_crossed_and_flat_outlines():
    dart, crossed = [[0, 0], [10, 0], [2, 2], [0, 10]], [[0, 0], [10, 0], [0, 10], [10, 10]]
    line = [[0.1, 0.3], [0.2, 0.6], [0.7, 2.1], [0.3, 0.9]]
    assert rotated_iou([dart, crossed, line], [SQUARE, line]).tolist() == [[0.2, 0], [1, 0], [0, 0]]


@given(seeds)
def test_corners_are_the_twins_in_every_unit(rng):
    boxes = rng.uniform([-9, -9, 0, 0, -20], [99, 99, 50, 50, 20], (4, 5))
    expected = np.array([rotated.corners_of(box) for box in boxes])
    for unit, factor in (("radians", 1), ("degrees", 180 / math.pi)):
        for direction, sign in (("clockwise", 1), ("counterclockwise", -1)):
            given = boxes * [1, 1, 1, 1, factor * sign]
            assert rotated_corners(given, angle=f"{unit}-{direction}") == close(expected)


@pytest.mark.parametrize("quarters", [-5, -2, -1, 0, 1, 2, 3, 4, 4001])
def test_quarter_turns_are_exact(quarters):
    upright = np.array([4 + 1j, 4 - 1j, -4 - 1j, -4 + 1j])
    expected = upright * [1, 1j, -1, -1j][quarters % 4]
    assert (turned([0, 0, 8, 2, 90 * quarters])[0] @ [1, 1j]).tolist() == expected.tolist()


def test_layouts_of_arrays():
    flat = np.asfortranarray(np.reshape([SQUARE, SQUARE], (2, 8)), np.float16)
    assert rotated_iou(flat, [SQUARE]).tolist() == [[1], [1]]
    assert (rotated_iou([], flat).shape, rotated_iou(flat, turned(), measure="probiou").shape) == (
        (0, 2),
        (2, 0),
    )


class FromACorner(list):
    """As torchvision's BoundingBoxes."""

    canvas_size, format = (99, 99), SimpleNamespace(name="XYWHR")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rotated_iou([SQUARE], [[0, 0, 4, 4, 30]]), "b has shape .* rotated_corners"),
        (lambda: rotated_iou(SQUARE, [SQUARE]), r"a has shape \(4, 2\)"),
        (lambda: rotated_iou([SQUARE], [SQUARE, [*SQUARE[:3], [0, math.nan]]]), "b, row .* finite"),
        (lambda: rotated_iou([SQUARE], [SQUARE], measure="giou"), "choose from exact, probiou"),
        (lambda: rotated_corners([[0, 0, 4, 4, 30]], angle="degrees"), "choose from radians-clockwise"),
        (lambda: rotated_corners(FromACorner([[0, 0, 4, 4, 30]]), angle="degrees-clockwise"), "at a corner"),
        (lambda: box_iou(FromACorner([[0, 0, 4, 4, 30]]), [], box_format="xyxy"), 'under "corners"'),
        (lambda: turned([0, 0, 4, 4]), r"as \[n, 5\]"),
        (lambda: turned([0, 0, -4, 4, 0]), "negative side"),
        (lambda: turned([0, 0, 4, 4, math.inf]), "finite"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
