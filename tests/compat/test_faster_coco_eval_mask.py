"""faster_coco_eval's mask functions, and boundary IoU in the engine, the twin and the genuine package."""

from unittest import mock

import faster_coco_eval
import numpy as np
import pytest
from faster_coco_eval.core import mask as real
from hypothesis import given

from boxscore._reference import boundaries, masks
from boxscore.compat import faster_coco_eval as layer
from boxscore.compat.faster_coco_eval.core import mask as ours
from coco_problems import pick
from coco_runs import assert_same, matched_at_once
from shape_strategies import seeds


def _pixels(rng, height, width):
    """A rectangle, often up to the image's edges, with a few holes."""
    pixels = np.zeros((height, width), np.uint8, order="F")
    top, left, bottom, right = (pick(rng, 0, 0, 1, 2) for _ in range(4))
    pixels[top : height - bottom, left : width - right] = 1
    pixels[rng.random(pixels.shape) < pick(rng, 0, 0, 0.01, 0.1, 1)] = 0
    return pixels


def _twin(rle):
    return masks.from_runs(masks.runs_of_text(rle["counts"].decode()), rle["size"][0])


def _image(rng):
    """Some are too low for any square, and with 9 x 12 and 0.1 the depth is halfway between two."""
    height, width = pick(rng, (9, 12), (12, 9), (2, 14), (4, 20), (1, 1), rng.integers(1, 16, 2).tolist())
    return height, width, pick(rng, 0.02, 0.1, 0.1, 0.15, 0)


@given(rng=seeds)
def test_a_boundary_is_the_twins_and_the_genuine_one(rng):
    height, width, ratio = _image(rng)
    rle = real.encode(_pixels(rng, height, width))
    assert ours.rleToBoundary(rle, ratio) == real.rleToBoundary(rle, ratio)
    assert boundaries.boundary(_twin(rle), height, width, ratio) == _twin(real.rleToBoundary(rle, ratio))
    if real.opencv_available:
        assert ours.rleToBoundary(rle, ratio, "opencv") == real.rleToBoundaryCV(rle, ratio)


def test_the_backends_round_a_half_differently():
    full = ours.encode(np.ones((9, 12), np.uint8))
    assert ours.area(ours.rleToBoundary(full, 0.1)) == 9 * 12 - 7 * 10
    assert ours.area(ours.rleToBoundaryCV(full, 0.1)) == 9 * 12 - 5 * 8


@given(rng=seeds)
def test_the_engine_matches_by_the_twins_boundary_iou(rng):
    height, width, ratio = _image(rng)
    rles = [real.encode(_pixels(rng, height, width)) for _ in range(2)]
    crowd, cell = rng.random() < 0.25, {"image_id": 1, "category_id": 1}
    iou = boundaries.boundary_iou(*map(_twin, rles), height, width, ratio, crowd=crowd)
    for api in (faster_coco_eval, layer):
        truth = api.COCO(
            {
                "images": [{"id": 1, "height": height, "width": width}],
                "categories": [{"id": 1}],
                "annotations": [{**cell, "id": 7, "segmentation": rles[0], "iscrowd": int(crowd)}],
            }
        )
        results = truth.loadRes([{**cell, "score": 1, "segmentation": rles[1]}])
        run = api.COCOeval_faster(truth, results, "boundary", boundary_dilation_ratio=ratio)
        run.params.iouThrs = np.array([iou])
        run.evaluate()
        assert matched_at_once(run) == (api is layer)
        assert run.eval["matched"] == {"1_7": iou}
        assert run.ious[1, 1].tolist() == [[iou]]


BOX, TRIANGLE = [1, 2, 5, 4], [0, 0, 9, 1, 4, 7.5]
RLES = [real.frPyObjects(shape, 8, 10) for shape in (BOX, TRIANGLE, [2, 2, 2, 2])]
RUNS = {"size": [8, 10], "counts": [3, 40, 37]}
CALLS = [
    *(("frPyObjects", shape, 8, 10) for shape in (BOX, TRIANGLE, RUNS, [RUNS], [BOX, BOX], np.array([BOX]))),
    *(("frPyObjects", shapes, 8, 10) for shapes in ([TRIANGLE, BOX], [BOX, TRIANGLE], [[1, 2]], [1, 2])),
    *(("segmToRle", shape, 10, 8) for shape in ([], [[]], [BOX], [[1, 2]], [BOX, TRIANGLE], RUNS, None)),
    ("segmToRle", {"size": [8, 10], "counts": RLES[0]["counts"].decode()}, 10, 8),
    *(("merge", RLES, kind) for kind in (0, 1, -1, 2)),
    ("merge", [], 2),
    ("frPyObjects", {"size": [8, 10], "counts": [3, 40]}, 8, 10),
    ("area", RLES),
    ("area", RLES[0]),
    ("toBbox", RLES),
    ("decode", RLES),
    ("iou", RLES, RLES[:2], []),
    ("iou", [BOX], [[0, 0, 3, 3], BOX], [1, 0]),
    ("iou", [[28, 3, np.nan, 17], [1, np.nan, 2, 2], [np.nan, 50, 2, 2], BOX], [[12, 13, 14, 28], BOX], []),
    ("iou", [], RLES, [0]),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_mask_functions_take_what_the_genuine_ones_take(call):
    assert_same(getattr(ours, call[0])(*call[1:]), getattr(real, call[0])(*call[1:]))


@pytest.mark.parametrize("step", ["core.cocoeval.maskUtils", "core.mask.rleToBoundary"])
def test_a_patched_step_keeps_its_effect(step):
    def square(side):
        return {"image_id": 1, "category_id": 1, "segmentation": [[0, 0, side, 0, side, side, 0, side]]}

    truth = {"images": [{"id": 1, "height": 99, "width": 99}], "categories": [{"id": 1}]}
    known = layer.COCO({**truth, "annotations": [{**square(50), "id": 1, "area": 2500}]})
    run = layer.COCOeval_faster(
        known, known.loadRes([{**square(40), "bbox": [0] * 4, "score": 1}]), "boundary"
    )
    run.evaluate()
    assert not run.eval["matched"]
    masks = mock.Mock(wraps=layer.mask, iou=lambda *_: np.array([[0.64]]))
    with mock.patch(f"{layer.__name__}.{step}", masks if "Utils" in step else lambda rle, _: rle):
        run.evaluate()
    assert run.eval["matched"] == {"1_1": 0.64}
