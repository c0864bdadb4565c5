"""box_iou, match, sweep and average_precision, against their twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

import boxscore
import strategies
from boxscore._reference import geometry, integration, matching
from boxscore._reference.ledger import Ledger
from boxscore._reference.sweep import sweep
from scoring import close


@given(strategies.scenes(max_images=1))
def test_box_iou(scene):
    a, b = ([each.box for each in side] for side in (scene.images[0].truths, scene.images[0].predictions))
    found = boxscore.box_iou(a, b, box_format=scene.box_format)
    assert found.shape == (len(a), len(b))
    expected = [geometry.box_iou(one, other, scene.box_format, "coco") for one in a for other in b]
    assert found.ravel().tolist() == close(expected)


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (5, 8), (9, 33), (800, 700)])
def test_box_iou_has_pycocotools_bits_in_every_vector_lane(shape):
    a, b = (np.random.default_rng(count).random((count, 4)) * 100 for count in shape)
    assert np.array_equal(boxscore.box_iou(a, b, box_format="xywh"), mask.iou(a, b, [0] * len(b)))


_ious = st.sampled_from([0.0, 0.3, 0.5, 0.5, 0.55, 0.75, 0.9, 1.0])


@given(st.lists(strategies.scores, max_size=6), st.sampled_from(["free", "best", "once"]), st.data())
def test_match(scores, rule, data):
    iou = data.draw(st.lists(st.lists(_ious, min_size=len(scores), max_size=len(scores)), max_size=5))
    thresholds = data.draw(st.lists(_ious, min_size=1, max_size=3) | st.just([n / 70 for n in range(70)]))
    found = boxscore.match(iou, scores, thresholds=thresholds, rule=rule)
    assert found.tolist() == matching.match(iou, scores, thresholds, rule)


def test_one_threshold_gives_one_row():
    assert boxscore.match([[0.6, 0.9]], [0.9, 0.8], thresholds=0.75).tolist() == [-1, 0]


_samples = st.lists(st.tuples(st.booleans(), strategies.scores), max_size=14)
_unfound = st.sampled_from([0, 0, 1, 3, 90])


@given(_samples, _unfound)
def test_sweep(samples, unfound):
    hits, scores = [hit for hit, _ in samples], [score for _, score in samples]
    found = boxscore.sweep(hits, scores, positives=sum(hits) + unfound)
    expected = sweep(Ledger(scores=scores, hits=hits, positives=sum(hits) + unfound))
    assert found.confidence.tolist() == list(expected)
    rows = zip(found.tp, found.fp, found.fn, found.precision, found.recall, found.f1, strict=True)
    for row, point in zip(rows, expected.values(), strict=True):
        assert row == close(tuple(vars(point).values()))


@pytest.mark.parametrize("method", ["11-point", "all-point", "101-point", "ramp", "drop"])
@given(samples=_samples, unfound=_unfound)
def test_average_precision(method, samples, unfound):
    hits, scores = [hit for hit, _ in samples], [score for _, score in samples]
    ranked, positives = [hits[index] for index in matching.by_falling_score(scores)], sum(hits) + unfound
    found = boxscore.average_precision(hits, scores, positives=positives, method=method)
    assert found == close(integration.average_precision(ranked, positives, method))


BOX = [[0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: boxscore.box_iou(BOX, [[0, 0, 1]], box_format="xyxy"), r"b has shape \(1, 3\)"),
        (lambda: boxscore.box_iou(BOX, [[2, 0, 1, 1]], box_format="xyxy"), "negative width"),
        (lambda: boxscore.box_iou([[np.nan, 0, 1, 1]], BOX, box_format="xywh"), "not finite"),
        (lambda: boxscore.box_iou(BOX, BOX, box_format="ltrb"), "choose from xyxy"),
        (lambda: boxscore.match([[0.5]], [0.9, 0.8], thresholds=[0.5]), r"\[truth, prediction\]"),
        (lambda: boxscore.match([[0.5]], [0.9], thresholds=[50]), "from 0 to 1"),
        (lambda: boxscore.sweep([1, 2], [0.9, 0.8]), r"hits\[1\] is 2"),
        (lambda: boxscore.sweep([1], [np.nan]), "NaN"),
        (lambda: boxscore.average_precision([1, 1], [0.9, 0.8], positives=1), "positives is 1"),
        (lambda: boxscore.average_precision([1], [0.9, 0.8]), "one of each"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(boxscore.InputError, match=message):
        call()
