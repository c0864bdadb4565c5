"""Rotated boxes beside the real DOTA devkit, Ultralytics and torchvision."""

import numpy as np
import pytest
import torch
from dotadevkit.evaluate.task1 import voc_eval
from torchvision.ops import box_convert
from ultralytics.utils import metrics, ops

import boxscore
from boxscore import Protocol, rotated_corners, rotated_iou
from boxscore._reference import rotated, summary
from boxscore._reference.protocol import preset
from boxscore._reference.scene import Image, Prediction, Scene, Truth
from scoring import close, quietly


def random_boxes(rng, count):
    return rng.uniform([0, 0, 8, 8, -4], [120, 120, 70, 40, 4], (count, 5))


def corners_of(boxes):
    return rotated_corners(boxes, angle="radians-clockwise")


@pytest.mark.parametrize(("name", "version"), [("dota", "1.0"), ("dota-1.5", "1.5")])
@pytest.mark.parametrize("seed", range(8))
def test_the_devkit(name, version, seed, tmp_path):
    """Ten truths count in each version, so that recalls fall on the grid. Scores are distinct."""
    rng, images, lines = np.random.default_rng(seed), [], []
    for number in range(2):
        boxes = random_boxes(rng, 5 + (version == "1.0"))
        true = (corners_of(boxes) + rng.normal(0, 0.7, (len(boxes), 4, 2))).round(1)[
            :, :: rng.choice([1, -1])
        ]
        near = boxes[rng.integers(len(boxes), size=14)]
        found = corners_of(near + rng.normal(0, [3, 3, 1, 1, 0.1], near.shape)).round(1)
        truths = [
            Truth(rotated.bounds(c), 0, difficult=i == 0, corners=c) for i, c in enumerate(true.tolist())
        ]
        predictions = [Prediction(rotated.bounds(c), 0, rng.random(), corners=c) for c in found.tolist()]
        images.append(Image(number, tuple(truths), tuple(predictions)))
        text = "".join(f"{spelled(each)} ship {each.difficult:d}\n" for each in truths)
        (tmp_path / f"{number}.txt").write_text(text)
        lines += [f"{number} {each.score} {spelled(each)}\n" for each in predictions]
    (tmp_path / "ship.out").write_text("".join(lines))
    (tmp_path / "set").write_text("0\n1\n")
    files = f"{tmp_path}/{{}}.out", f"{tmp_path}/{{}}.txt", tmp_path / "set", "ship", 0.5

    expected = voc_eval(*files, True, version)[2]
    assert 0 < expected < 1
    assert summary.metrics(Scene(tuple(images), "xywh", (0,)), preset(name))["map"] == close(expected)
    truth = [columns(image.truths, difficult="difficult") for image in images]
    found = [columns(image.predictions, scores="score") for image in images]
    assert quietly(boxscore.evaluate, truth, found, protocol=name).map == close(expected)
    all_point = Protocol.preset(name).replace(integration="all-point")
    expected = voc_eval(*files, False, version)[2]
    assert quietly(boxscore.evaluate, truth, found, protocol=all_point).map == close(expected)


def spelled(one):
    return " ".join(str(value) for corner in one.corners for value in corner)


def columns(objects, **fields):
    fields |= {"corners": "corners", "labels": "label"}
    return {key: [getattr(one, field) for one in objects] for key, field in fields.items()}


def test_ultralytics_probiou():
    boxes = random_boxes(np.random.default_rng(0), 40)
    # Points, lines and specks, where the formula's epsilons decide.
    boxes[:6, 2:] = [[0, 0, 0], [0, 0, 0], [20, 0, 0], [0, 20, 0], [0.05, 0.05, 1], [0.1, 0.02, 2]]
    boxes[5, :2] = boxes[4, :2]
    expected = metrics.batch_probiou(torch.tensor(boxes), torch.tensor(boxes)).numpy()
    corners = ops.xywhr2xyxyxyxy(torch.tensor(boxes))
    assert corners_of(torch.tensor(boxes, requires_grad=True)) == close(corners.numpy())
    assert rotated_iou(corners, corners, measure="probiou") == pytest.approx(expected, abs=1e-6)
    twin = [[rotated.probiou(a, b) for b in corners.tolist()] for a in corners.tolist()]
    assert np.array(twin) == pytest.approx(expected, abs=1e-6)


def test_ultralytics_fits_the_same_rectangles():
    rng = np.random.default_rng(1)
    drawn = corners_of(random_boxes(rng, 60)) + rng.normal(0, 1.5, (60, 4, 2))
    fitted = ops.xyxyxyxy2xywhr(torch.tensor(drawn, dtype=torch.float32).reshape(-1, 8)).double()
    ours = np.array([rotated.smallest_rectangle(each) for each in drawn.tolist()])
    assert ours[:, 2] * ours[:, 3] == pytest.approx((fitted[:, 2] * fitted[:, 3]).numpy(), rel=1e-5)
    # Where two rectangles have that area, OpenCV's rounding chooses.
    same = rotated_iou(corners_of(ours), corners_of(fitted)).diagonal() > 0.9999
    assert same.mean() > 0.85
    expected = metrics.batch_probiou(fitted[same], fitted[same]).numpy()
    assert rotated_iou(drawn[same], drawn[same], measure="probiou") == pytest.approx(expected, abs=1e-4)


def test_torchvisions_angle():
    boxes = torch.tensor(random_boxes(np.random.default_rng(2), 20) * [1, 1, 1, 1, 50])
    ours = rotated_corners(boxes, angle="degrees-counterclockwise")
    assert rotated_iou(box_convert(boxes, "cxcywhr", "xyxyxyxy"), ours).diagonal() == pytest.approx(
        1, abs=1e-5
    )
