"""A YOLO run's folder, which may hold labels/, predictions.json or both."""

import json

import pytest
from PIL import Image

from box_files import write
from boxscore._cli import main
from eval_runs import evaluate, refusal, report

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

SQUARE = [20, 20, 60, 20, 60, 60, 20, 60]
RECORD = {"image_id": "a", "file_name": "a.png", "category_id": 1, "score": 0.9}
# Each task's label, what its JSON holds, and a row of text that misses the label.
TASKS = {
    "detect": ("0 .4 .4 .4 .4", {"bbox": [20, 20, 40, 40]}, "0 .9 .9 .1 .1"),
    "pose": (
        "0 .4 .4 .4 .4 .3 .3 2",
        {"bbox": [20, 20, 40, 40], "keypoints": [30, 30, 1]},
        "0 .9 .9 .1 .1 .9 .9 .5",
    ),
    "obb": (
        "0 .2 .2 .6 .2 .6 .6 .2 .6",
        {"rbox": [40, 40, 40, 40, 0], "poly": SQUARE},
        "0 .8 .8 .9 .8 .9 .9 .8 .9",
    ),
    "segment": (
        "0 .2 .2 .6 .2 .6 .6 .2 .6",
        {"bbox": [20, 20, 40, 40], "segmentation": [SQUARE]},
        "0 .8 .8 .9 .8 .9 .9",
    ),
}


def saved(task, score=" .9", name="predictions.json"):
    label, fields, row = TASKS[task]
    write("labels/val/a.txt", label), Image.new("L", (100, 100)).save(write("images/val/a.png", ""))
    write("data.yaml", "val: images/val\nnames: [bolt]\n" + "kpt_shape: [1, 3]" * (task == "pose"))
    write(f"run/{name}", json.dumps([RECORD | fields], indent=1))
    for clutter in ("args.yaml", "BoxPR_curve.png", "val_batch0_pred.jpg", "results.csv", "weights/best.pt"):
        write(f"run/{clutter}", "task: any")
    if task == "obb":
        for folder in ("predictions_txt", "predictions_merged_txt"):
            write(f"run/{folder}/Task1_bolt.txt", "a .9 80 80 90 80 90 90 80 90")
    if score is not None:
        write("run/labels/a.txt", row + score)
    return "data.yaml", "run", "--protocol", "ultralytics"


def is_json(*arguments):
    found = report(*arguments)
    assert "unread-labels" not in [warning["code"] for warning in found["warnings"]]
    return found["metrics"]["map50"] > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_json_is_read_where_the_text_holds_less(task):
    assert is_json(*saved(task, score=None))
    assert is_json(*saved(task, score=""))
    assert is_json(*saved(task)) == (task == "segment")
    assert is_json(*saved(task), "--prediction-format", "coco")
    assert not is_json(*saved(task), "--prediction-format", "yolo")
    write("run/labels/a.txt", "")
    assert evaluate("data.yaml", "run").map50 > 0.9


def test_a_segment_run_gives_both_groups():
    assert list(report(*saved("segment"))["other_geometries"]) == ["mask"]


@pytest.mark.parametrize("folder", ["run", "run/labels"])
def test_a_gate_names_the_masks_however_they_were_saved(folder):
    config, _, *protocol = saved("segment")
    missed = int(folder != "run")
    assert main(["eval", config, folder, *protocol, "--fail-under", "mask.map50=0.5"]) == missed
    assert main(["compare", config, "run", folder, *protocol, "--max-drop", "mask.map=0.01"]) == missed


def test_json_cannot_tell_a_picture_from_its_namesake_in_a_subfolder():
    arguments = saved("segment")
    Image.new("L", (100, 100)).save(write("images/val/north/a.png", ""))
    assert 'could be "a" or "north/a"' in refusal(*arguments)
    assert evaluate("data.yaml", "run/labels").map50 == 0


def test_json_is_known_though_a_name_has_the_digits_of_another_script():
    arguments, name = saved("detect", score=None), "\N{FULLWIDTH DIGIT THREE}.png"
    Image.new("L", (100, 100)).save(write(f"images/val/{name}", ""))
    record = RECORD | TASKS["detect"][1]
    write(
        "run/predictions.json",
        json.dumps([record, record | {"image_id": 3, "file_name": name, "score": 0.1}]),
    )
    assert is_json(*arguments)


def test_yolov5_names_its_json_for_the_weights():
    assert is_json(*saved("detect", score=None, name="best_predictions.json"))
    assert "name the JSON file" in refusal(*saved("detect", score=None, name="last_predictions.json"))


def test_one_run_saved_both_ways_compares_equal(capsys):
    saved("obb", score=None), write("text/labels/a.txt", TASKS["obb"][0] + " .9")
    assert main(["compare", "data.yaml", "text", "run", "--protocol", "ultralytics", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["map"]["difference"] == 0
