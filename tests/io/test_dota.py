"""DOTA's labels and results."""

import pytest
from PIL import Image

import boxscore
from box_files import write
from eval_runs import refusal, report, scored
from stored_rows import rows_read

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

HEADER = "imagesource:GoogleEarth\ngsd:0.146\n"
# Two thin boxes at right angles, which share their bounds.
RISING, FALLING = "10.5 20 20 10.5 90 80 80 90", "80 10.5 90 20 20 90 10.5 80"
DOTA = "--protocol", "dota"


def labels(folder="labelTxt"):
    write(f"{folder}/P1.txt", f"{HEADER}{RISING} small-vehicle 0\n{FALLING} plane 0\n")
    write(f"{folder}/P2.txt", HEADER)
    return folder


def results(folder="results"):
    """The vehicle is found, and the plane is not."""
    write(f"{folder}/Task1_small-vehicle.txt", f"P1 0.9 {RISING}\nP2 0.3 {RISING}\n")
    write(f"{folder}/Task1_plane.txt", f"P1 0.8 {RISING}\n")
    write(f"{folder}/Task1_ship.txt", "")
    return folder


def score(*arguments):
    return round(scored(*arguments)[0], 2)


def test_results_are_scored_as_rotated_boxes():
    assert report(labels(), results())["protocol"]["geometry"] == "rotated"
    assert score("labelTxt", "results") == score("labelTxt", "results", *DOTA) == 0.5
    assert score("labelTxt", "results", "--geometry", "box") == 1
    assert score("labelTxt", "results", "--truth-format", "dota", "--prediction-format", "dota") == 0.5
    assert score("labelTxt/P1.txt", "results/Task1_small-vehicle.txt", "--on-invalid", "drop", *DOTA) == 0.5
    assert "DOTA's rotated boxes" in refusal("labelTxt", "results", "--geometry", "keypoints")


@pytest.mark.parametrize(
    ("ending", "name", "difficult"),
    [
        ("plane", "plane", False),
        ("plane 0", "plane", False),
        ("plane 0.0", "plane", False),
        ("plane False", "plane", False),
        ("plane 1", "plane", True),
        ("plane 2", "plane", True),
        ("plane -1", "plane", True),
        ("plane true", "plane", True),
        ("small vehicle", "small vehicle", False),
        ("Boeing 737 1", "Boeing 737", True),
        ("3", 3, False),
        ("3 1", 3, True),
    ],
)
def test_names_and_flags(ending, name, difficult):
    write("labelTxt/P1.txt", f"{RISING} {ending}"), write("flagged/P1.txt", f"{RISING} plane 1")
    flags = rows_read("flagged")[0][4] if difficult else 0
    assert [(*row[:3], row[4]) for row in rows_read("labelTxt")] == [
        ("P1", name, [10.5, 10.5, 90, 90], flags)
    ]
    assert bool(flags) == difficult


SAVED = {
    "a byte order mark": lambda text: "\ufeff" + text,
    "CRLF and blank lines": lambda text: text.replace("\n", "\r\n\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "semicolons and decimal commas": lambda text: text.replace(" ", ";").replace(".", ","),
    "a title": lambda text: f"Harbour survey 2\nx1 y1 x2 y2 x3 y3 x4 y4 category difficult\n{text}",
    "no header": lambda text: text.replace(HEADER, ""),
}


@pytest.mark.parametrize("way", SAVED)
def test_as_people_save_them(way, tmp_path):
    labels("truth"), results()
    for path in tmp_path.rglob("*.txt"):
        write(path, SAVED[way](path.read_text()))
    assert score("truth", "results", *DOTA) == 0.5


@pytest.mark.parametrize(
    ("root", "folder", "pictures"),
    [
        ("set", "set/labelTxt", "set/images"),
        ("set/labelTxt", "set/labelTxt", "set/images"),
        ("set", "set/val/labelTxt", "set/val/images"),
        ("set", "set/val/labelTxt-v1.0/labelTxt", "set/val/images/part1"),
        ("set", "set/annfiles", "set/images"),
        ("set/data.yaml", "set/valid/labelTxt", "set/valid/images"),
    ],
)
def test_a_datasets_pictures_give_the_sizes_for_yolos_predictions(root, folder, pictures):
    labels(folder), write("set/train/labelTxt/P9.txt", f"{RISING} plane 0")
    if root.endswith("yaml"):
        write(root, "val: ../valid/images")
    for image in ("P1", "P2", "P3"):
        Image.new("L", (200, 100)).save(write(f"{pictures}/{image}.png", ""))
    corners = (float(value) / (200, 100)[at % 2] for at, value in enumerate(RISING.split()))
    write("run/labels/P1.txt", " ".join(map(str, [1, *corners, 0.9])))
    names = write("names.txt", "plane\nsmall vehicle")
    found = report(root, "run", "--names", names, "--protocol", "ultralytics", "--geometry", "rotated")
    assert (found["images"], found["metrics"]["map50"]) == (3, pytest.approx(0.4975))


def test_two_versions_of_the_labels_are_refused():
    labels("set/labelTxt-v1.0"), labels("set/labelTxt-v1.5")
    assert "labelTxt-v1.0 and labelTxt-v1.5" in refusal("set", results())


def test_yolos_labels_are_read_where_there_are_both():
    labels("set/labelTxt"), write("set/labels/P1.txt", "0 .5 .5 .1 .1")
    assert "1 images" in repr(boxscore.read_truth("set"))
    assert "2 images" in repr(boxscore.read_truth("set", format="dota"))


def test_task_2_is_upright():
    write("upright/Task2_plane.txt", "P1 0.8 10.5 10.5 90 90")
    assert score(labels(), "upright", "--protocol", "voc07") == 0.5
    assert "--geometry box" in refusal("labelTxt", "upright", *DOTA)
    assert scored("labelTxt", results("upright"), *DOTA) == (pytest.approx(0.5), ["unread-labels"])
    assert score("labelTxt", "upright", "--geometry", "box") == 0.5


@pytest.mark.parametrize("separator", " ;,")
def test_pictures_that_are_named_like_results(separator):
    row = separator.join(["0.0", "5e-1", "0.5", ".1", "0.1"])
    write("labels/task1_a.txt", row), write("found/task1_a.txt", f"{row}{separator}0.9")
    assert score("labels", "found") == 1
    write("found/task1_a.txt", ""), write("found/b.txt", "0 .5 .5 .1 .1 .9"), write("labels/b.txt", row)
    assert score("labels", "found") == 0.5


def test_a_table_that_is_named_like_results():
    write("task1_found.txt", "image\tlabel\tscore\tx1\ty1\tx2\ty2\nP1\tplane\t.9\t10.5\t10.5\t90\t90")
    assert score(labels(), "task1_found.txt") == 0.5


def test_an_images_name_may_hold_spaces():
    write("labelTxt/north yard.txt", f"{RISING} plane"), write("r/Task1_plane.txt", f"north yard .5 {RISING}")
    assert score("labelTxt", "r") == 1


@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        ("labelTxt/P2.txt", RISING, "line 1: it has 8 field(s)"),
        ("labelTxt/P2.txt", f"{RISING} plane 0.93", "swapped"),
        ("labelTxt/P2.txt", f"{RISING} plane 0 17", "after the difficult flag"),
        ("labelTxt/P2.txt", f"nan {RISING[5:]} plane", "a coordinate is NaN"),
        ("labelTxt/P2.txt", f"1O {RISING[5:]} plane", 'a coordinate is "1O"'),
        ("labelTxt/P2.txt", f"1e99 {RISING[5:]} plane", "past the limit"),
        ("results/Task1_ship.txt", f"P1 {RISING}", "it has 9 field(s)"),
        ("results/Task1_ship.txt", "P1 .9", "it has 2 field(s)"),
        ("results/Task1_ship.txt", f"P1 .9 1 {RISING}", "it has 11 field(s)"),
        ("results/Task1_ship.txt", f"P1 nan {RISING}", "score is NaN"),
        ("results/Task1_ship.txt", f"P7 .9 {RISING}", 'image "P7" is not in'),
        ("results/Task1_ship.txt", f"P1 .9 {RISING}\nP2 .8 {RISING}\n" * 2, "earlier run"),
        ("results/old/Task1_plane.txt", f"P1 .9 {RISING}", "two runs"),
    ],
)
def test_bad_files(file, row, message):
    labels(), results(), write(file, row)
    assert message in refusal("labelTxt", "results", *DOTA)


def test_swapped_arguments():
    assert "swap" in refusal(results(), labels(), *DOTA)
    assert "swap" in refusal("labelTxt", "labelTxt", *DOTA)
