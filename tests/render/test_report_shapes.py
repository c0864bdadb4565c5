"""What the report draws of masks, keypoints and rotated boxes, and of YOLO's second group."""

import base64
import io
import json
import os
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

import boxscore
from boxscore import InputError
from boxscore._detection.drawing import row_lines
from eval_runs import command, evaluate, refusal
from reports import FILES, data_of, recorded_charts, saved, without_plots
from scoring import quietly
from shape_strategies import random_pixels, seeds
from task_runs import FIGURE, TASKS, write_run


def missed_lines(key, shape, geometry, **changes):
    protocol = boxscore.Protocol.preset("coco").replace(geometry=geometry, **changes)
    result = evaluate([{key: [shape], "labels": [0], "area": [9]}], [], protocol=protocol)
    [(lines, partner)] = row_lines(result._scores, result.matches()._columns)
    assert partner == []
    return lines


def windings(loops, height, width):
    """How often the loops go round the middle of each pixel."""
    counts = np.zeros((height, width), int)
    for loop in loops:
        for (x, top), (_, bottom) in zip(loop, [*loop[1:], loop[0]], strict=True):
            counts[int(min(top, bottom)) : int(max(top, bottom)), int(x) :] += int(np.sign(top - bottom))
    return counts


@given(seeds)
def test_small_runs_are_traced_exactly_with_their_holes_and_parts(rng):
    pixels = random_pixels(rng, *rng.integers(1, 8, 2))
    assert np.array_equal(windings(missed_lines("masks", pixels, "mask"), *pixels.shape), pixels)


def test_large_runs_are_traced_closely_in_few_points():
    radius = np.hypot(*(np.mgrid[:700, :900] - [[[350]], [[500]]]))
    loops = missed_lines("masks", (radius < 300) & (radius > 100), "mask")
    assert sum(map(len, loops)) < 120
    for loop, expected in zip(loops, (300, 100), strict=True):
        assert np.hypot(*(np.array(loop) - [500, 350]).T) == pytest.approx(expected, abs=8)
    speckles = missed_lines("masks", np.random.default_rng(0).random((120, 120)) < 0.4, "mask")
    assert 0 < sum(map(len, speckles)) <= 200


def test_a_skeleton_leaves_out_unlabelled_points_and_other_layouts_are_dots():
    points = np.c_[100 + 50 * FIGURE, np.arange(17) != 9]
    lines = missed_lines("keypoints", points, "keypoints")
    assert [line[0] for line in lines if len(line) == 1] == np.delete(points, 9, 0)[:, :2].tolist()
    bones = [line for line in lines if len(line) == 2]
    assert len(bones) == 18
    assert points[[8, 10], :2].tolist() in bones
    lines = missed_lines("keypoints", points[:3], "keypoints", sigmas=[0.1] * 3)
    assert lines == points[:3, None, :2].tolist()


def test_a_skeleton_is_the_one_that_the_truth_states():
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    truth = {
        "images": [{"id": 1}],
        "annotations": [annotation | {"keypoints": [1, 2, 2, 3, 4, 2, 5, 6, 2]}],
        "categories": [{"id": 1, "name": "hand", "keypoints": ["a", "b", "c"], "skeleton": [[1, 3]]}],
    }
    protocol = boxscore.Protocol.preset("coco").replace(geometry="keypoints", sigmas=[0.1] * 3)
    result = evaluate(truth, [], protocol=protocol)
    [(lines, _)] = row_lines(result._scores, result.matches()._columns)
    assert [line for line in lines if len(line) == 2] == [[[1, 2], [5, 6]]]


def examples(path):
    return [example for cell in data_of(path)["matrix"]["examples"].values() for example in cell]


def points_of(path):
    return np.array(re.findall(r"-?\d+", path), int).reshape(-1, 2)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("form", ["text", "json"])
def test_each_true_shape_lies_on_its_object(task, form, tmp_path, monkeypatch):
    write_run(tmp_path, task, images=2)
    monkeypatch.setattr("boxscore._detection.drawing._ROWS_AT_ONCE", 4)
    monkeypatch.chdir(tmp_path)
    result = evaluate("data.yaml", form, protocol="ultralytics")
    monkeypatch.chdir(tmp_path / "labels")
    shown = examples(saved(result, tmp_path / "out", images=True))
    assert any(drawn[3] and drawn[4] for *_, drawn, _ in shown)
    for *_, (frame, box, _, shape, _), url in shown:
        if shape:
            # A box is drawn too only where it is the box that was matched.
            assert (box is not None) == bool(result.other_geometries)
            picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L")
            points = points_of(shape[task == "pose"]) - frame[:2]
            inside = points if task == "pose" else points + 0.3 * (points.mean(0) - points)
            assert len(points) == 16 if task == "pose" else len(points) >= 4
            assert min(picture.getpixel(tuple(point)) for point in inside.astype(int).tolist()) > 150
    for name in ("report.html", "result.json"):
        assert tmp_path.name not in (tmp_path / "out" / name).read_text("utf-8")
    assert "data:image/jpeg" not in saved(result, tmp_path / "out").read_text("utf-8")


def test_rotated_boxes_in_fractions_of_unknown_size(tmp_path):
    _, run, _ = write_run(tmp_path, "obb", images=2)
    shutil.move(tmp_path / "images", tmp_path / "pictures")
    result = evaluate(tmp_path / "labels/val", run)
    for images in (None, tmp_path / "pictures"):
        *_, (_, _, _, (true, _), _), _ = next(
            example for example in examples(saved(result, tmp_path / "out", images=images)) if example[4][3]
        )
        corners = points_of(true)
        assert ((corners >= 0) & (corners <= [280, 210])).all()
        assert np.linalg.norm(corners[0] - corners[2]) > 60
    # The picture gives back the box's proportions.
    sides = np.linalg.norm(corners[0] - corners[[1, 3]], axis=1)
    assert sides.max() / sides.min() == pytest.approx(80 / 22, rel=0.05)


@pytest.mark.parametrize("order", ["T P --images O", "--images T P O", "O T --images P", "--images O T P"])
def test_the_flag_needs_no_folder_wherever_it_stands(order, tmp_path):
    truth, run, _ = write_run(tmp_path, "obb", images=1)
    words = {"T": [truth], "P": [run], "O": ["--out", tmp_path / "out"]}
    with without_plots():
        assert command(*(part for word in order.split() for part in words.get(word, [word])))[0] == 0
    assert all(url for *_, url in examples(tmp_path / "out/report.html"))


def test_only_the_truths_own_pictures_are_opened_without_a_folder(tmp_path, monkeypatch):
    assert "no picture is known" in refusal(*FILES, "--images", "--out", tmp_path / "out")
    assert "PREDICTIONS is missing" in refusal(FILES[0])
    truth, _, run = write_run(tmp_path, "obb", images=1)
    picture = tmp_path / "images/val/frame_0.png"
    evaluator = boxscore.Evaluator(box_format=None)
    evaluator.update(truth, run)
    matches = quietly(evaluator.compute).matches()
    assert set(matches.columns()["file"]) == {os.path.realpath(picture)}
    assert len(matches.where(image_id="frame_0.png")) == len(matches)
    evaluator.save(tmp_path / "state")
    assert tmp_path.name.encode() not in (tmp_path / "state").read_bytes()
    monkeypatch.chdir(picture.parent)
    with pytest.raises(InputError, match="no picture is known"):
        quietly(boxscore.Evaluator.load(tmp_path / "state").compute).save(tmp_path / "out", images=True)

    elsewhere = shutil.move(picture.parents[1], tmp_path / "elsewhere") / "val/frame_0.png"
    records = json.loads((run / "predictions.json").read_text())
    records = [record | {"file_name": str(elsewhere)} for record in records]
    (tmp_path / "sizes.csv").write_text("image,width,height\nframe_0,320,200\n")
    sized = boxscore.read_truth(tmp_path / "labels/val", image_sizes=tmp_path / "sizes.csv")
    with pytest.raises(InputError, match="no picture is known"):
        evaluate(sized, records).save(tmp_path / "out", images=True)


def test_a_second_group_has_its_files_and_they_go_with_it(tmp_path):
    truth, _, run = write_run(tmp_path, "segment", images=2)
    result = evaluate(truth, run, protocol="ultralytics")
    with recorded_charts() as charts:
        result.save(out := tmp_path / "out")
    stems = ("MaskF1_curve", "MaskPR_curve", "MaskP_curve", "MaskR_curve")
    assert sorted(path.name for path in out.glob("Mask*")) == [
        f"{stem}.{kind}" for stem in stems for kind in ("csv", "png")
    ]
    (chart,) = (chart for chart in charts if chart.title == "Mask Precision-Recall Curve")
    assert chart.main.merit == pytest.approx(result.other_geometries["mask"].map50)
    assert (chart.facts[0], "approximate" in chart.notes[-1]) == ("mask IoU 0.5", True)

    (out / "MaskP_curve.png").write_bytes(b"YOLO's")
    with pytest.raises(InputError, match=r"MaskP_curve\.png"):
        result.save(out)
    evaluate(truth, run).save(out)
    assert [path.name for path in out.glob("Mask*")] == ["MaskP_curve.png"]
