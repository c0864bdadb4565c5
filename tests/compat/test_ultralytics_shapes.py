"""The drop-in's IoUs of shapes on arrays. tests/frameworks holds them to Ultralytics' own bits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxscore import InputError, rotated_corners, rotated_iou
from boxscore._reference.masks import from_pixels, mask_iou
from boxscore.compat import ultralytics

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds, st.sampled_from([1, 63, 64, 65, 300]))
def test_masks_agree_with_the_twin(random, pixels):
    ends = np.sort(random.integers(pixels + 1, size=(2, 5, 1)), axis=0)
    masks = (
        (random.random((5, pixels)) < 0.8) & (ends[0] <= np.arange(pixels)) & (np.arange(pixels) < ends[1])
    )
    sets = [from_pixels([mask.tolist()]) for mask in masks]
    expected = [[mask_iou(a, b) for b in sets] for a in sets[:2]]
    np.testing.assert_allclose(ultralytics.mask_iou(masks[:2], masks), expected, atol=1e-6)


@given(seeds)
def test_probiou_agrees_with_the_engine(random):
    boxes = np.c_[
        random.choice([40, 50, 900], (6, 2)), random.uniform(10, 40, (6, 2)), random.uniform(-3, 3, 6)
    ]
    corners = rotated_corners(boxes, angle="radians-clockwise")
    expected = rotated_iou(corners[:2], corners[2:], measure="probiou")
    np.testing.assert_allclose(ultralytics.batch_probiou(boxes[:2], boxes[2:]), expected, atol=2e-4)


def test_oks_counts_only_labelled_points():
    truths = [[[0, 0, 2], [9, 9, 1], [50, 50, 0]], [[0, 0, 0]] * 3]
    found = [[[0, 0], [9, 13], [0, 0]], [[900, 900]] * 3]
    # The second point is 4 away, and 4² / (8 x 0.1² x 200) is 1.
    expected = [[(1 + np.exp(-1)) / 2, 0], [0, 0]]
    np.testing.assert_allclose(ultralytics.kpt_iou(truths, found, [200, 200], [0.1] * 3), expected, atol=1e-6)


def test_the_confusion_matrix_takes_rotated_boxes():
    matrix, truth = (
        ultralytics.ConfusionMatrix({0: "a"}, "obb"),
        {"bboxes": [[50, 50, 90, 10, 0]], "cls": [0]},
    )
    for angle in (0.05, 1.5):
        matrix.process_batch({"bboxes": [[50, 50, 90, 10, angle]], "cls": [0], "conf": [0.9]}, truth)
    matrix.process_batch({"bboxes": np.empty((0, 5)), "cls": [], "conf": []}, truth)
    assert matrix.matrix.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("mask_iou", ([[0.5, 1]], [[0, 1]]), "threshold it first"),
        ("mask_iou", ([[0, 1]], [[0, 1, 1]]), r"give \[n, pixels\]"),
        ("mask_iou", ([[]], [[]]), r"give \[n, pixels\]"),
        ("kpt_iou", (np.ones((1, 2, 3)), np.ones((1, 2, 3)), [1], [0.1]), r"give \[n, points, 3\]"),
        ("kpt_iou", (np.ones((2, 1, 3)), np.ones((1, 1, 3)), [1], [0.1]), r"give \[n, points, 3\]"),
        ("batch_probiou", ([[0, 0, 9, 9]], [[0, 0, 9, 9, 0]]), "five numbers"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(ultralytics, function)(*arguments)
