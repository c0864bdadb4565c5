"""The mask functions and OKS, against pycocotools and against the reference."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as theirs
from pycocotools.cocoeval import COCOeval

from boxscore import BoxscoreWarning, InputError, _core
from boxscore._reference import keypoints, masks
from boxscore.compat.pycocotools import mask as ours
from shape_strategies import plain_runs, random_pixels, random_polygon, seeds

# pycocotools' own decode predates NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

sides = st.integers(1, 40)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.flags.f_contiguous == expected.flags.f_contiguous
        assert found.tobytes() == expected.tobytes()
    else:
        assert repr(found) == repr(expected)


def both(name, *arguments):
    expected = getattr(theirs, name)(*arguments)
    assert_same(getattr(ours, name)(*arguments), expected)
    return expected


def stack(rng, height, width):
    planes = [random_pixels(rng, height, width) for _ in range(rng.integers(1, 5))]
    return np.asfortranarray(np.stack(planes, axis=2))


def as_set(pixels):
    return frozenset(map(tuple, np.argwhere(pixels.T).tolist()))


@given(seeds, sides, sides)
def test_arrays_and_runs(rng, height, width):
    pixels = stack(rng, height, width)
    rles = both("encode", pixels)
    assert ours.encode(np.ascontiguousarray(pixels)) == rles
    assert ours.encode(np.ascontiguousarray(pixels[:, :, 0], bool)) == both("encode", pixels[:, :, 0])
    both("encode", pixels[:, :, :1])
    assert ours.encode(pixels[:, :1, 0]) == theirs.encode(pixels[:, :1, 0].copy("F"))
    as_text = [{**rle, "counts": rle["counts"].decode()} for rle in rles]
    for name in ("decode", "area", "toBbox"):
        both(name, rles)
        both(name, as_text[0])
    both("merge", rles)
    both("merge", as_text, True)
    plain = [{"size": [height, width], "counts": plain_runs(plane)} for plane in pixels.transpose(2, 0, 1)]
    assert both("frPyObjects", plain, height, width) == rles
    both("frPyObjects", plain[0], height, width)

    mask = masks.from_runs(masks.runs_of_text(as_text[0]["counts"]), height)
    assert mask == as_set(pixels[:, :, 0])
    assert list(masks.mask_box(mask)) == ours.toBbox(rles[0]).tolist()


@given(seeds, sides, sides)
def test_polygons_and_boxes(rng, height, width):
    polygons = [random_polygon(rng, height, width) for _ in range(20)]
    rles = both("frPyObjects", [*polygons, [1, 2, 9, 7], [3, 3]], height, width)
    both("frPyObjects", rng.uniform(-5, 40, (9, 4)).round(1), height, width)
    assert masks.from_polygons(polygons[:2], height, width) == as_set(ours.decode(ours.merge(rles[:2])))


@given(seeds)
def test_large_and_far_polygons(rng):
    both("frPyObjects", [random_polygon(rng, 3000, 2000) for _ in range(3)], 2500, 1500)
    both("frPyObjects", [random_polygon(rng, 20_000, 9)], 15_000, 7)


@given(seeds, sides, sides)
def test_iou(rng, height, width):
    predictions, truths = stack(rng, height, width), stack(rng, height, width)
    crowds = rng.integers(0, 2, truths.shape[2]).tolist()
    ious = both("iou", theirs.encode(predictions), theirs.encode(truths), crowds)
    for (p, t), iou in np.ndenumerate(ious):
        assert masks.mask_iou(as_set(truths[..., t]), as_set(predictions[..., p]), crowd=crowds[t]) == iou
    boxes = rng.uniform(0, 9, (5 + len(crowds), 4)).round(rng.integers(3))
    both("iou", boxes[:5].astype(np.float32), boxes[5:].tolist(), np.array(crowds))


@given(seeds, st.sampled_from([(90, 300), (2100, 40), (9000, 2000)]))
def test_masks_with_long_text(rng, size):
    """Such text is read by vectors, unless the image is too large for their lanes."""
    rles = both("frPyObjects", [random_polygon(rng, *size) for _ in range(5)], *size)
    rles += [both("merge", rles[:count]) for count in (2, 5)]
    for name in ("area", "toBbox"):
        both(name, rles)
    both("iou", rles, rles[::-1], [0] * len(rles))


def test_lists_may_hold_any_kind_of_number():
    both("frPyObjects", [[np.float32(0.3), 0, 5.5, np.int64(0), True, 5]], 6, 6)
    both("frPyObjects", {"size": [2, 3], "counts": [np.int64(1), 2.0, 3]}, 2, 3)
    with pytest.raises(InputError, match="real numbers"):
        ours.frPyObjects([[0, 0, 5, 0, 5, "five"]], 6, 6)


def test_empty_and_unusual_input():
    rle = both("encode", np.asfortranarray([[0, 255, 255], [3, 1, 0]], np.uint8))
    both("iou", [], [rle], [0])
    both("iou", [rle], [], [])
    for name in ("merge", "area", "toBbox"):
        both(name, [])
    both("decode", both("encode", np.zeros((0, 3), np.uint8, order="F")))
    both("encode", np.zeros((2, 3, 0), np.uint8, order="F"))
    with_empty_runs = both("frPyObjects", {"size": [3, 2], "counts": [1, 0, 1, 2, 0, 1, 1]}, 3, 2)
    for name in ("decode", "area", "toBbox"):
        both(name, with_empty_runs)
    both("area", {"size": np.array([2, 3]), "counts": rle["counts"]})


def test_traps_give_pycocotools_answer_and_warn():
    small, large = (theirs.encode(np.ones((side, side), np.uint8, order="F")) for side in (2, 3))
    with pytest.warns(BoxscoreWarning, match="IoU of -1"):
        both("iou", [small], [large], [0])
    with pytest.warns(BoxscoreWarning, match="merge into nothing"):
        both("merge", [small, large])
    with pytest.warns(BoxscoreWarning, match="7 numbers"):
        both("frPyObjects", [[0, 0, 5, 0, 5, 5, 1]], 6, 6)


@pytest.mark.parametrize(
    ("size", "counts", "message"),
    [
        ([2, 2], "12", "fewer pixels"),
        ([2, 2], "14", "more pixels"),
        ([2, 2], "1O", "negative run"),
        ([2, 2], "b'13'", "from character 1"),
        ([2, 2], "1é", "from character 2"),
        ([2, 2], [1, -1, 4], "hold -1"),
        ([2, 2], [1.5, 2.5], "hold 1.5"),
        ([-2, 2], "4", "whole numbers"),
        ([10**6, 10**6], "4", "past the limit"),
    ],
)
def test_bad_masks_are_refused(size, counts, message):
    rle = {"size": size, "counts": counts}
    for call in (ours.decode, ours.area, lambda rle: ours.iou([rle], [rle], [0])):
        with pytest.raises(InputError, match=message):
            call(rle)


@pytest.mark.parametrize(
    ("polygon", "message"),
    [([0, 0, 1, 1, 2, np.nan], "NaN"), ([0, 0, 1, 1, 2, 1e9], "limit"), ([0, 0, 1e6, 1] * 9, "simplify")],
)
def test_bad_polygons_are_refused(polygon, message):
    with pytest.raises(InputError, match=message):
        ours.frPyObjects([polygon], 10, 10)


@given(seeds, st.sampled_from([1, 5, 17, 133]))
def test_oks(rng, count):
    sigmas = rng.uniform(0.02, 0.2, count)
    truths = np.dstack([rng.uniform(0, 60, (4, count, 2)), rng.integers(0, 3, (4, count))])
    truths[0, :, 2] = 0
    predictions = truths[rng.integers(0, 4, 5)] + rng.normal(0, rng.choice([0, 2, 20]), (5, count, 3))
    boxes, areas = rng.uniform(0, 30, (4, 4)), np.r_[rng.uniform(100, 4000, 3), 0]
    found = _core.keypoint_oks(predictions, truths, boxes, areas, sigmas)

    records = [{"keypoints": truths[t].ravel(), "bbox": boxes[t], "area": areas[t]} for t in range(4)]
    run = SimpleNamespace(
        params=SimpleNamespace(maxDets=[20], kpt_oks_sigmas=sigmas),
        _gts={(1, 1): records},
        _dts={(1, 1): [{"keypoints": points.ravel(), "score": 1} for points in predictions]},
    )
    # NumPy's exp differs from the C library's in the last bit on some processors.
    np.testing.assert_allclose(found, COCOeval.computeOks(run, 1, 1), rtol=1e-15, atol=1e-300)
    for (p, t), value in np.ndenumerate(found):
        twin = keypoints.oks(truths[t].tolist(), predictions[p].tolist(), boxes[t], areas[t], sigmas)
        assert value == pytest.approx(twin, abs=1e-14)
