"""YOLO's rules for masks and keypoints, beside Ultralytics' own functions and a live validation."""

import cv2
import numpy as np
import pytest
import torch
from ultralytics.data.utils import polygon2mask, polygons2masks_overlap
from ultralytics.utils.metrics import OKS_SIGMA, kpt_iou
from ultralytics.utils.ops import masks2segments

from boxscore._reference import keypoints, masks
from eval_runs import evaluate
from live_runs import tensor, validate, write_dataset


def star(rng, centre, radius):
    """A polygon with no holes, which may be concave."""
    count = rng.integers(4, 12)
    angles = (np.arange(count) + rng.uniform(0, 0.5, count)) * 2 * np.pi / count
    return centre + radius * rng.uniform(0.7, 1.2, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]


def test_restoring_a_traced_outline_gives_its_mask_back():
    rng = np.random.default_rng(0)
    for _ in range(40):
        pixels = polygon2mask((24, 30), [star(rng, rng.uniform(0, 24, 2), rng.uniform(4, 14)).ravel()])
        [outline] = masks2segments(pixels[None])
        assert masks.restored(outline.ravel().tolist(), 24, 30) == masks.from_pixels(pixels)


def test_truths_share_out_their_pixels_as_the_loader_does():
    rng = np.random.default_rng(0)
    square = np.array([[4.0, 4], [12, 4], [12, 12], [4, 12]])
    # Between more masks, the order of equal ones depends on the processor.
    scenes = [[square, square + 3], [square] * 3]
    scenes += [[star(rng, rng.uniform(8, 24, 2), radius) for radius in (8, 3, 16)] for _ in range(20)]
    for polygons in scenes:
        painted, order = polygons2masks_overlap((32, 32), polygons)
        ours = masks.exclusive([masks.from_pixels(polygon2mask((32, 32), [one.ravel()])) for one in polygons])
        for colour, position in enumerate(order, 1):
            assert ours[position] == masks.from_pixels(painted == colour)


@pytest.mark.parametrize("count", [1, 2, 5, 17])
def test_oks(count):
    rng = np.random.default_rng(count)
    sigmas = keypoints.default_sigmas((count, 3), (), yolo=True)
    assert sigmas == pytest.approx(OKS_SIGMA if count == 17 else np.ones(count) / count)
    for spread in [0, 1, 5, 30] * 25:
        truth = np.c_[rng.uniform(0, 640, (count, 2)), rng.integers(3, size=count)]
        found = truth + rng.normal(0, spread, truth.shape) + rng.choice([0, 0, 1e5], (count, 1))
        size = rng.choice([0, 40.3, 200.7], 2)
        area = tensor(size, 2).prod(1) * 0.53
        expected = kpt_iou(tensor(truth, count, 3), tensor(found, count, 3), area, sigmas).item()
        terms = keypoints.yolo_terms(truth, found, keypoints.yolo_area((0, 0, *size)), sigmas)
        # Where each point is exact or hopeless, an OKS lands on a threshold, and every bit counts.
        assert keypoints.yolo_oks(terms.values()) == pytest.approx(expected, rel=0, abs=3e-7 if spread else 0)


@pytest.mark.parametrize(("size", "radii"), [((640, 480), (40, 90)), ((960, 540), (60, 130))])
def test_saved_masks_score_close_to_the_live_run(tmp_path, size, radii):
    rng, outlines = np.random.default_rng(1), {}
    for stem in map(str, range(12)):
        centres = rng.uniform(1.3 * radii[1], np.array(size) - 1.3 * radii[1], (3, 2))
        large = [star(rng, centre, rng.uniform(*radii)) for centre in centres]
        # The last lies within the first, whose prediction covers it too.
        outlines[stem] = [*large, star(rng, centres[0], 0.8 * radii[0])]

    def invent(stem, gain, pad, shape, validator):
        moved = [one + rng.normal(0, 0.05 * np.ptp(one[:, 0]), one.shape) for one in outlines[stem]]
        moved = [one.clip(1, np.array(size) - 2) * gain + pad for one in moved]
        boxes = tensor([np.r_[one.min(0) - 1, one.max(0) + 1] for one in moved], 4)
        # The network's prototypes are a quarter of its input's size.
        quarters = [polygon2mask(shape, [one.ravel()], downsample_ratio=4) for one in moved]
        logits = tensor([cv2.GaussianBlur(one - 0.5, (0, 0), 0.6) for one in quarters], *quarters[0].shape)
        found = validator.process(logits, torch.eye(len(moved)), boxes, shape=shape)
        return {
            "bboxes": boxes,
            "masks": found,
            "cls": tensor([0, 0, 1, 1]),
            "conf": tensor(-np.sort(-rng.random(4))),
        }

    images = {
        stem: (size, [np.r_[at // 2, (one / size).ravel()] for at, one in enumerate(polygons)])
        for stem, polygons in outlines.items()
    }
    config = write_dataset(tmp_path, images, ["leaf", "stone"])
    run = validate("segment", tmp_path, invent)
    live = pytest.approx(run.metrics.seg.map, abs=0.02)
    both = evaluate(config, run.save_dir / "predictions.json", protocol="ultralytics")
    assert both.map == pytest.approx(run.metrics.box.map, abs=1e-6)
    assert both.other_geometries["mask"].map == live
    assert evaluate(config, run.save_dir / "labels", protocol="ultralytics").map == live
    # Without YOLO's rules for masks, the scene scores otherwise.
    assert evaluate(config, run.save_dir / "labels", protocol="coco").map != live
