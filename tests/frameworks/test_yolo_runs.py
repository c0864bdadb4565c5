"""Pose and OBB runs, scored from the files that Ultralytics' validator saved, against its own figures."""

import shutil

import numpy as np
import pytest

from eval_runs import evaluate
from live_runs import tensor, validate, write_dataset

NAMES = ["heron", "small boat"]
SIZES = [(640, 480), (360, 640), (800, 450), (320, 320)] * 2


def assert_same(result, metric):
    ours = result.map, result.map50, result.printed_point.precision, result.printed_point.recall
    assert ours == pytest.approx((metric.map, metric.map50, metric.mp, metric.mr), abs=1e-6)
    assert 0.05 < metric.map < 0.9


def guesses(rng, rows):
    """Picks each label up to twice. Returns those rows, and their classes with falling scores."""
    picked = [row for row in rows for _ in range(rng.integers(3))]
    # JSON keeps five decimals of a score, and ties have no single answer.
    scores = np.sort(rng.random(len(picked)).round(5))[::-1]
    return picked, {"conf": tensor(scores), "cls": tensor([row[0] for row in picked])}


@pytest.mark.parametrize(
    ("shape", "keys"),
    [((17, 3), {}), ((2, 2), {}), ((6, 2), {}), ((4, 3), {"kpt_oks_sigmas": [0.1, 0.2, 0.3, 0.15]})],
)
def test_pose(tmp_path, shape, keys):
    rng, (points, numbers) = np.random.default_rng(shape), shape

    def label():
        box = np.r_[rng.uniform(0.3, 0.7, 2), rng.uniform(0.1, 0.3, 2)]
        spots = np.c_[box[:2] + rng.uniform(-0.5, 0.5, (points, 2)) * box[2:], rng.integers(3, size=points)]
        if numbers == 2:
            spots[rng.random(points) < 0.1] = -0.005
        return np.r_[rng.integers(2), box, spots[:, :numbers].ravel()].round(5)

    images = {f"i{at}": (size, [label() for _ in range(at % 5 + 1)]) for at, size in enumerate(SIZES)}
    # A repeated label counts once, and one that differs only in its keypoints is another object.
    first = images["i3"][1][0]
    images["i3"][1].extend([first, np.r_[first[:5], label()[5:]]])
    # The validator skips both of these images.
    images["bare"] = (SIZES[0], [label()[:5]])
    images["outside"] = (SIZES[0], [np.r_[label()[:5], np.full(points * numbers, -1)]])

    def invent(stem, gain, pad, *_):
        size, rows = images[stem]
        picked, found = guesses(rng, rows)
        boxes = [np.r_[row[1:3] - row[3:5] / 2, row[1:3] + row[3:5] / 2] for row in picked]
        boxes = [(box + rng.normal(0, 0.008, 4)).reshape(2, 2) * size * gain + pad for box in boxes]
        spots = [row[5:].reshape(shape)[:, :2] + rng.normal(0, 0.14 / points, (points, 2)) for row in picked]
        spots = [np.c_[one.clip(0.01, 0.99) * size * gain + pad, rng.random(points)] for one in spots]
        keypoints = tensor([one[:, :numbers] for one in spots], *shape)
        return found | {"bboxes": tensor(boxes, 4), "keypoints": keypoints}

    config = write_dataset(tmp_path, images, NAMES, kpt_shape=list(shape), **keys)
    run = validate("pose", tmp_path, invent)
    for saved in (run.save_dir, run.save_dir / "predictions.json"):
        result = evaluate(config, saved, protocol="ultralytics")
        assert_same(result, run.metrics.box)
        assert_same(result.other_geometries["keypoints"], run.metrics.pose)
        assert result.to_dict()["printed_point"]["fitness"] == pytest.approx(run.results["fitness"], abs=1e-6)


def test_obb(tmp_path):
    rng = np.random.default_rng(0)
    boxes = {}

    def label(size):
        box = np.r_[rng.uniform(0.25, 0.75, 2) * size, rng.uniform(2, 90, 2), rng.uniform(-3, 3)]
        cos, sin = np.cos(box[4]), np.sin(box[4])
        corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * box[2:4] / 2 @ [[cos, sin], [-sin, cos]]
        row = np.r_[rng.integers(2), ((box[:2] + corners) / size).ravel()]
        boxes[row.tobytes()] = box
        return row

    images = {f"i{at}": (size, [label(size) for _ in range(at + 1)]) for at, size in enumerate(SIZES)}
    # The validator skips an image whose labels mix boxes with corners.
    images["mixed"] = (SIZES[0], [label(SIZES[0]), [0, 0.5, 0.5, 0.1, 0.1]])

    def invent(stem, gain, pad, *_):
        picked, found = guesses(rng, images[stem][1])
        true = [boxes[row.tobytes()] for row in picked]
        moved = [box + rng.normal(0, 0.12, 5) * [*[box[2:4].min()] * 4, 0.5] for box in true]
        return found | {"bboxes": tensor([box * [*gain, *gain, 1] + [*pad, 0, 0, 0] for box in moved], 5)}

    # A dataset of this name makes the validator write DOTA's results too.
    config = write_dataset(root := tmp_path / "DOTA", images, NAMES)
    run = validate("obb", root, invent)
    run.eval_json({})
    results = run.save_dir / "predictions_txt"
    assert sorted(path.name for path in results.iterdir()) == ["Task1_heron.txt", "Task1_small-boat.txt"]
    for saved in (run.save_dir, run.save_dir / "predictions.json", results):
        assert_same(evaluate(config, saved, protocol="ultralytics"), run.metrics.box)
    shutil.rmtree(run.save_dir / "labels")
    assert_same(evaluate(config, run.save_dir, protocol="ultralytics"), run.metrics.box)
