"""The analyses of saved segment, pose and OBB runs. test_shapes.py has the engine against its twin."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest

import boxscore
from boxscore import InputError, Protocol
from boxscore._cli import main
from eval_runs import evaluate
from scoring import bits, quietly, summary
from task_runs import FIGURE, SIZE, TASKS, write_run

MEASURES = {"segment": "mask IoU", "pose": "OKS", "obb": "ProbIoU"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {task: write_run(tmp_path_factory.mktemp(task), task) for task in TASKS}


def of_task(task, truth, run, **options):
    result = evaluate(truth, run, protocol="ultralytics", **options)
    return result.other_geometries.get(TASKS[task], result)


def printed(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    return capsys.readouterr().out


@pytest.mark.parametrize("task", TASKS)
def test_every_printout_and_plot_names_the_measure(task, runs):
    result = of_task(task, *runs[task][:2])
    comparison = quietly(boxscore.compare, result, result, resamples=5)
    values = [result, result.at(0.3), result.best_threshold(), result.printed_point, result.matches()]
    values += [result.errors(), quietly(result.bootstrap, resamples=5), comparison]
    curves = result.pr_curve(), result.confidence_curve(label="ant"), result.froc(), result.calibration()
    charts = [*(curve._chart() for curve in curves), result.confusion()._chart(None), comparison._chart("f1")]
    texts = [value._repr_html_() for value in pickle.loads(pickle.dumps([*values, result.confusion()]))]
    for text in (
        *texts,
        *(chart.facts[0] if len(chart.facts) == 1 else str(chart.facts) for chart in charts),
    ):
        assert f"{MEASURES[task]} 0.5" in text
        assert "IoU" not in text.replace(MEASURES[task], "")
    assert not re.search(r'"_\w+":', json.dumps([result.to_dict(), result.best_threshold().to_dict()]))


def test_a_mask_figure_is_never_shown_as_yolos_without_its_note(runs, capsys):
    truth, text, both = runs["segment"]
    for run in (text, both):
        for words in (["eval", truth, run], ["threshold", truth, run], ["compare", truth, run, both]):
            words += ["--protocol", "ultralytics", *["--resamples", 5] * (words[0] == "compare")]
            assert "approximate" in printed(capsys, *words)
            assert "approximate" in json.loads(printed(capsys, *words, "--json"))["notes"][-1]
    alone, whole = (str(evaluate(truth, run, protocol="ultralytics").printed_point) for run in (text, both))
    assert "Mask part of fitness" in alone
    assert "part of fitness" not in whole
    assert "approximate" in alone
    assert "approximate" in whole
    assert "approximate" not in printed(capsys, "threshold", truth, text)


@pytest.mark.parametrize("task", TASKS)
def test_subsets_states_and_streams_keep_both_groups(task, runs, tmp_path):
    truth, _, run = runs[task]
    records = json.loads((run / "predictions.json").read_text())
    whole = evaluate(truth, run, protocol="ultralytics")
    assert list(whole.other_geometries) == ([] if task == "obb" else [TASKS[task]])
    streamed = evaluate(truth, run, protocol="ultralytics", keep_boxes=False)
    assert of_task(task, truth, run).metrics() == of_task(task, truth, run, keep_boxes=False).metrics()
    assert streamed.printed_point == whole.printed_point

    halves = []
    for stems in ([f"frame_{number}" for number in numbers] for numbers in ((0, 2, 4), (1, 3, 5))):
        listing = tmp_path / "half.txt"
        listing.write_text("".join(f"{truth.parent}/images/val/{stem}.png\n" for stem in stems))
        (tmp_path / "data.yaml").write_text(truth.read_text().replace("images/val", "half.txt"))
        half = boxscore.Evaluator(box_format=None, protocol="ultralytics")
        half.update(tmp_path / "data.yaml", [record for record in records if record["image_id"] in stems])
        assert summary(whole.subset(stems)).count('"map"') == 1 + len(whole.other_geometries)
        assert bits(whole.subset(stems)) == bits(quietly(half.compute)).replace(str(tmp_path), "")
        half.save(tmp_path / "state")
        halves.append(pickle.loads(pickle.dumps(boxscore.Evaluator.load(tmp_path / "state"))))
    assert bits(quietly(halves[0].merge(halves[1]).gather().compute)) == bits(whole)


@pytest.mark.parametrize("task", TASKS)
def test_a_run_of_text_is_compared_with_one_of_json(task, runs, capsys):
    words = ["compare", *runs[task], "--resamples", 20, "--json"]
    for protocol in ("coco", "ultralytics"):
        found = json.loads(printed(capsys, *words, "--protocol", protocol))
        is_beside_boxes = task == "pose"
        assert found["protocol"]["geometry"] == ("box" if is_beside_boxes else TASKS[task])
        for each in (found, *found["other_geometries"].values()):
            assert each["metrics"]["map"]["a"] > 0.3
            assert each["metrics"]["map"]["difference"] == pytest.approx(
                0, abs=0.05 * (task == "segment") + 1e-6
            )
    assert list(found["other_geometries"]) == ["keypoints"] * is_beside_boxes
    assert json.loads(printed(capsys, *words, "--geometry", "box"))["protocol"]["geometry"] == "box"


@pytest.mark.parametrize("task", TASKS)
def test_one_truth_in_two_formats_is_the_same_and_a_changed_shape_is_not(task, runs, tmp_path):
    config, run, _ = runs[task]
    key = {"segment": "segmentation", "pose": "keypoints", "obb": "poly"}[task]
    shutil.copytree(config.parent, tmp_path, dirs_exist_ok=True)
    truth = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 0, "name": "ant"}, {"id": 1, "name": "bee"}],
    }
    for path in sorted((tmp_path / "labels/val").iterdir()):
        truth["images"].append({"id": path.stem, "width": 320, "height": 200})
        rows = [np.array(line.split(), float) for line in path.read_text().splitlines()]
        for row in rows:
            points = row[5:].reshape(17, 3)[:, :2] if task == "pose" else row[1:].reshape(-1, 2)
            # Tenths of a pixel put half of a polygon's vertices where rounding decides their place.
            pixels = (points * SIZE).round(1)
            points[:] = pixels / SIZE
            record = {"id": len(truth["annotations"]) + 1, "image_id": path.stem, "category_id": int(row[0])}
            if task == "pose":
                record["bbox"] = (np.r_[row[1:3] - row[3:5] / 2, row[3:5]] * np.tile(SIZE, 2)).tolist()
                pixels = np.c_[pixels, row[7::3]]
            shape = pixels.ravel().tolist()
            truth["annotations"].append(record | {key: [shape] if task == "segment" else shape})
        path.write_text("".join(" ".join(f"{value:.6g}" for value in row) + "\n" for row in rows))

    def compared(geometry):
        protocol = Protocol.preset("ultralytics").replace(geometry=geometry)
        a, b = (evaluate(side, run, protocol=protocol) for side in (tmp_path / "data.yaml", truth))
        return quietly(boxscore.compare, a, b, resamples=2).map.difference

    assert compared(TASKS[task]) == pytest.approx(0, abs=0.02)
    first = truth["annotations"][0]
    if task == "segment":
        first[key][0][3] += 25
    else:
        # Its mirror image has the same centre and bounds.
        across = np.array(first[key][:: 2 + (task == "pose")])
        first[key][:: 2 + (task == "pose")] = (across.min() + across.max() - across).tolist()
    with pytest.raises(InputError, match="other true objects"):
        compared(TASKS[task])


def test_a_drop_in_the_second_group_alone_is_shown_and_can_fail_a_build(runs, tmp_path, capsys):
    truth, _, run = runs["pose"]
    records = json.loads((run / "predictions.json").read_text())
    worse = [record | {"keypoints": [value + 6 for value in record["keypoints"]]} for record in records]
    (tmp_path / "worse.json").write_text(json.dumps(worse))
    words = ["compare", truth, run, tmp_path / "worse.json", "--protocol", "ultralytics", "--resamples", 50]
    text = printed(capsys, *words, "--max-drop", "map=0")
    assert "No clear difference" in text
    assert "On keypoints: B is worse" in text
    assert "Keypoints. Overall" in printed(
        capsys, *words, "--markdown", "--max-drop", "keypoints.map=0.1", status=1
    )


@pytest.mark.parametrize("task", ["segment", "pose"])
def test_yolos_matrix_compares_the_boxes_of_masks_and_keypoints(task, runs):
    truth, _, run = runs[task]
    boxes, shapes = evaluate(truth, run, protocol="ultralytics"), of_task(task, truth, run)
    asked = {"rule": "ultralytics", "iou": 0.85}
    assert shapes.confusion(**asked).counts.tolist() == boxes.confusion(**asked).counts.tolist()
    assert shapes.matches(**asked).to_dict() == boxes.matches(**asked).to_dict()
    assert shapes.confusion(**asked)._chart(None).facts[-1] == "IoU 0.85"


def test_yolos_matrix_refuses_keypoints_without_boxes(runs):
    truth, _, run = runs["pose"]
    records = json.loads((run / "predictions.json").read_text())
    bare = [{key: value for key, value in record.items() if key != "bbox"} for record in records]
    result = evaluate(truth, bare, protocol=Protocol.preset("ultralytics").replace(geometry="keypoints"))
    with pytest.raises(InputError, match="boxes of poses"):
        result.confusion(rule="ultralytics")


@pytest.mark.parametrize("sized", [True, False])
def test_matches_give_the_corners_of_rotated_boxes(sized, tmp_path):
    truth, run, _ = write_run(tmp_path, "obb", images=3)
    if not sized:
        shutil.rmtree(tmp_path / "images")
    result = evaluate(truth, run)
    matches = result.matches(confidence=0)
    hits = matches.where(verdict="hit").columns()
    own, partners = (
        np.transpose([hits[f"{side}corner_{axis}{n}"] for n in "1234" for axis in "xy"]).reshape(-1, 4, 2)
        for side in ("", "partner_")
    )
    first = np.loadtxt(run / "labels/frame_0.txt")
    assert np.isclose(first[:, 1:9], (own[0] / (SIZE if sized else 1)).ravel()).all(1).any()
    assert own[:, :, 0].min(1) == pytest.approx(hits["x1"])
    assert np.diag(boxscore.rotated_iou(own, partners)) == pytest.approx(hits["iou"])
    columns = matches.columns()
    assert np.array_equal(np.isnan(columns["partner_corner_y4"]), np.isnan(columns["iou"]))
    for name in ("matches.csv", "matches.parquet") * 2:
        matches.save(tmp_path / name)
    if not sized:
        with pytest.raises(InputError, match="ProbIoU, which needs pixels"):
            result.confusion(rule="ultralytics")


def five_numbers(angles, **marks):
    centres = np.random.default_rng(0).uniform(100, 900, (len(angles), 2)).tolist()
    return [
        {"id": n + 1, "image_id": n // 2, "category_id": 1, "bbox": [*centre, 60, 24, angle], **marks}
        for n, (centre, angle) in enumerate(zip(centres, angles.tolist(), strict=True))
    ]


@pytest.mark.parametrize(
    ("true", "predicted", "advice"),
    [
        (1, -1, "predicted angles turned the other way"),
        (1, np.pi / 180, "predicted angles taken as radians,"),
        (1, -np.pi / 180, "predicted angles taken as radians and turned the other way"),
        (-np.pi / 180, 1, "true angles taken as radians and turned the other way"),
        (1, 1, None),
    ],
)
def test_a_misread_angle_is_named(true, predicted, advice):
    degrees = np.linspace(-85, 85, 40)
    truth = {"images": [{"id": n} for n in range(20)], "categories": [{"id": 1, "name": "ship"}]}
    predictions = five_numbers(predicted * degrees, score=0.9)
    if advice is None:
        predictions = predictions[::2]
    result = evaluate(truth | {"annotations": five_numbers(true * degrees)}, predictions)
    messages = [warning.message for warning in result.warnings if warning.code == "angle"]
    assert [advice in message and "about 1.00" in message for message in messages] == [True] * bool(advice)


@pytest.mark.parametrize("geometry", ["keypoints", "rotated"])
def test_shapes_at_the_networks_size_or_under_shifted_classes_are_named(geometry):
    rng = np.random.default_rng(0)
    boxes = np.c_[rng.uniform(100, 900, (40, 2)), rng.uniform(40, 90, (40, 2)), rng.uniform(0, 3, 40)]

    def side(scale, offset=0, **scores):
        corners = boxscore.rotated_corners(boxes, angle="radians-clockwise") * scale
        points = (boxes[:, None, :2] + FIGURE * boxes[:, None, 2:4]) * scale
        shapes = (
            {"corners": corners}
            if geometry == "rotated"
            else {"keypoints": points, "boxes": boxes[:, :4] * scale}
        )
        return {"image_ids": np.arange(40) // 2, "labels": np.arange(40) % 3 + offset, **shapes, **scores}

    options = {"protocol": Protocol.preset("coco").replace(geometry=geometry), "box_format": "cxcywh"}
    scores = np.linspace(0.01, 1, 40)
    resized = evaluate(side(1), side(0.64, scores=scores), **options).warnings[0]
    assert (resized.code, geometry in resized.message) == ("input-size", True)
    assert evaluate(side(1), side(1, 1, scores=scores), **options).warnings[0].code == "class-offset"
    assert not evaluate(side(1), side(1, scores=scores), **options).warnings


@pytest.mark.parametrize("task", TASKS)
def test_a_run_saved_without_scores_is_refused_by_name(task, runs, tmp_path):
    truth, run, _ = runs[task]
    for path in (run / "labels").iterdir():
        (tmp_path / path.name).write_text(re.sub(r" \S+\n", "\n", path.read_text()))
    with pytest.raises(InputError, match="save_conf"):
        evaluate(truth, tmp_path, protocol="ultralytics")
