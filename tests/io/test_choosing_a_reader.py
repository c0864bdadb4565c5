"""Splits, gzip, other tools' files, and class names that look like numbers."""

import gzip
import shutil
from pathlib import Path

import pytest

import boxscore
from box_files import coco_results, coco_truth, per_image, pictures, voc_xml, write
from box_scene import MAP, PREDICTIONS, SIZES, TRUTHS
from boxscore._detection import engine
from boxscore._io import lists
from eval_runs import evaluate, refusal, report, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

BOX = "0 .5 .5 .2 .2\n"


def annotations(folder, names=("0", "1")):
    for image in SIZES:
        write(f"{folder}/{image}.xml", voc_xml(image, names))
    return folder


def table(path, boxes):
    rows = [
        ",".join(map(str, [image, label, x, y, x + w, y + h, *score]))
        for image, label, x, y, w, h, *score in boxes
    ]
    return write(path, "\n".join(["image,label,x1,y1,x2,y2" + ",score" * (len(boxes[0]) > 6), *rows]))


@pytest.mark.parametrize(
    ("val", "train"),
    [
        ("val", "train"),
        ("Validation", "Training"),
        ("labels/val2017", "labels/train2017"),
        ("valset", "trainset"),
        ("ValLabels", "TrainLabels"),
        ("val", "train_aug"),
        ("training_data/val", "training_data/train"),
        ("obj_valid_data", "obj_train_data"),
        ("export/v2/valid/labels", "export/v2/train/labels"),
    ],
)
def test_a_folder_of_several_splits_is_not_scored_whole(val, train):
    per_image(f"set/{val}", TRUTHS), write(f"set/{train}/z.txt", BOX)
    assert scored("set", per_image("found", PREDICTIONS))[0] == MAP
    assert "1 images" in repr(boxscore.read_truth("set", split="train"))
    assert "several splits" in refusal("set", "found", "--split", "test")


@pytest.mark.parametrize("name", ["dev", "eval", "holdout", "minival", "test-dev"])
def test_a_split_of_another_name_must_be_chosen(name):
    per_image(f"set/{name}", TRUTHS), write("set/train/z.txt", BOX)
    assert "several splits" in refusal("set", per_image("found", PREDICTIONS))
    assert scored("set", "found", "--split", name)[0] == MAP


@pytest.mark.parametrize("given", ["kit", "kit/VOC2007", "kit/VOC2007/{}"])
@pytest.mark.parametrize(
    ("folder", "place", "line"),
    [
        ("Annotations", "ImageSets/Main", "{0}"),
        ("annotations", "ImageSets", "{0}.jpg"),
        ("Annotations", ".", "JPEGImages/{0}.jpg Annotations/{0}.xml"),
    ],
)
def test_vocs_lists_apply_whichever_folder_is_given(given, folder, place, line):
    annotations(f"kit/VOC2007/{folder}"), write(f"kit/VOC2007/{folder}/z.xml", voc_xml("a1", "01"))
    write(f"kit/VOC2007/{place}/test.txt", "\n".join(map(line.format, SIZES)))
    write(f"kit/VOC2007/{place}/train.txt", line.format("z"))
    arguments = given.format(folder), per_image("found", PREDICTIONS)
    assert "(it has: test, train)" in refusal(*arguments)
    assert scored(*arguments, "--split", "test") == (MAP, [])


def test_two_voc_datasets_are_not_scored_as_one():
    for year in ("kit/VOC2007", "kit/VOC2012"):
        annotations(f"{year}/Annotations"), write(f"{year}/ImageSets/Main/val.txt", "\n".join(SIZES))
    assert "give one dataset's folder" in refusal("kit", per_image("found", PREDICTIONS))


def test_splits_of_xml_of_pictures_and_of_predictions():
    annotations("xml/val"), write("xml/train/z.xml", voc_xml("a1"))
    assert scored("xml", per_image("found/val", PREDICTIONS)) == (MAP, [])
    pictures("images/val"), per_image("labels/val", TRUTHS), pictures("images/train")
    assert scored("images", "found") == (MAP, [])
    write("found/train/z.txt", "0 .5 .5 .2 .2 .9")
    assert "several splits" in refusal("images", "found")
    assert scored("images", "found", "--split", "val") == (MAP, [])
    assert evaluate("xml", boxscore.read_predictions("found", split="val")).map == MAP


def test_no_split_is_guessed_and_loose_labels_are_named():
    per_image("set/test", TRUTHS), write("set/train/z.txt", BOX), write("set/test/c3.txt", "")
    assert "(it has: test, train)" in refusal("set", per_image("found", PREDICTIONS))
    shutil.move("set/test", "set/val"), write("set/loose.txt", BOX)
    assert scored("set", "found") == (MAP, ["unread-labels"])
    per_image("run/labels", PREDICTIONS), write("run/d4.txt", "0 .5 .5 .2 .2 .9")
    assert scored("set/val", "run") == (MAP, ["unread-labels"])


def test_a_folder_that_may_be_no_split_is_named_when_left_out():
    per_image("set/val", TRUTHS), write("set/val/c3.txt", ""), write("set/train/y.txt", BOX)
    assert scored("set", per_image("found", PREDICTIONS)) == (MAP, [])
    write("set/train_station/z.txt", BOX)
    (warning,) = report("set", "found")["warnings"]
    assert (warning["code"], "train_station" in warning["message"]) == ("unread-labels", True)


@pytest.mark.parametrize("name", ["d4.csv", "d4.pred", "d4"])
def test_rows_under_another_extension_are_named(name):
    row = "0 .5 .5 .2 .2 .9"
    arguments = annotations("xml"), per_image("found", PREDICTIONS)
    write("found/a1.csv", row), write("found/a1.txt.bak", row), write("found/log.csv", "epoch,loss")
    assert scored(*arguments) == (MAP, [])
    write(f"found/{name}", row)
    assert scored(*arguments) == (MAP, ["unread-labels"])


@pytest.mark.parametrize("folders", [("train", "bus"), ("train_station", "test_track"), ("val", "night")])
def test_folders_that_only_sound_like_splits(folders):
    per_image(f"set/{folders[0]}", TRUTHS[:2]), per_image(f"set/{folders[1]}", TRUTHS[2:])
    assert scored("set", per_image("found", PREDICTIONS))[0] == MAP


@pytest.mark.parametrize("name", ["{}.txt", "autosplit_{}.txt"])
def test_lists_beside_one_folder_are_splits(name):
    pictures("set/obj"), per_image("set/obj", TRUTHS), write("set/obj/z.txt", BOX)
    write("set/" + name.format("val"), "".join(f"data/obj/{image}.png\n" for image in SIZES))
    write("set/" + name.format("train"), "data/obj/z.png"), write("set/obj.names", "cat\nlight")
    found = report("set", per_image("found", PREDICTIONS))
    assert (found["metrics"]["map"], found["per_class"][1]["name"]) == (MAP, "light")
    assert "1 images" in repr(boxscore.read_truth("set", split="train"))


@pytest.mark.parametrize(
    "truth",
    [
        lambda name: write(f"instances_{name}2017.json", coco_truth()),
        lambda name: write(f"{name}/_annotations.coco.json", coco_truth()),
        lambda name: per_image(f"labels/{name}", TRUTHS),
        lambda name: per_image(f"{name}/labels", TRUTHS),
        lambda name: annotations(name),
        lambda name: annotations(f"{name}/Annotations") and name,
    ],
)
def test_a_split_is_refused_unless_the_path_is_that_split(truth):
    found = per_image("found", PREDICTIONS)
    assert scored(truth("valid"), found, "--split", "val")[0] == MAP
    assert "has no split 'test'" in refusal(truth("valid"), found, "--split", "test")
    with pytest.raises(boxscore.InputError, match="has no split 'val'"):
        boxscore.read_truth(truth("all"), split="val")


def gzipped(path):
    for file in [entry for entry in (Path(path), *Path(path).rglob("*")) if entry.is_file()]:
        write(f"{file}.gz", gzip.compress(file.read_bytes())), file.unlink()
    return path if Path(path).is_dir() else f"{path}.gz"


@pytest.mark.parametrize("keep_boxes", [True, False])
def test_gzip(keep_boxes, monkeypatch):
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    pictures("images")
    truths = per_image("labels", TRUTHS), annotations("xml"), table("t.csv", TRUTHS), table("t.txt", TRUTHS)
    runs = per_image("found", PREDICTIONS), table("p.tsv", PREDICTIONS)
    truths, runs = list(map(gzipped, truths)), list(map(gzipped, runs))
    config = gzipped(write("data.yaml", "val: val.txt.gz"))
    gzipped(write("val.txt", "".join(f"./images/{image}.png\n" for image in SIZES)))
    for truth in (*truths, config):
        assert evaluate(truth, runs[1], keep_boxes=keep_boxes).map == MAP
    assert evaluate(config, runs[0], keep_boxes=keep_boxes).map == MAP
    assert lists.names(gzipped(write("names.json", ["a"])), "names") == [(0, "a")]


@pytest.mark.parametrize("name", ["p.csv", "p.txt", "p.xml", "p.yaml", "p"])
def test_truncated_gzip(name):
    cut = gzip.compress(table("whole.csv", TRUTHS).read_bytes())[:-4]
    assert "truncated" in refusal(write(f"{name}.gz", cut), write("p.json", coco_results()))


def test_gzip_that_expands_without_end():
    write("t.csv.gz", gzip.compress(b"\n" * (1 << 20)) * 200)
    assert "limit of 200 times its size" in refusal("t.csv.gz", write("p.json", coco_results()))


CVAT = '<?xml version="1.0"?>\n<annotations>\n <version>1.1</version><image id="0"/></annotations>'
LABELME = {"version": "5.2", "flags": {}, "shapes": [], "imagePath": "a1.png"}


@pytest.mark.parametrize(
    ("files", "given", "words"),
    [
        ({"set/annotations.xml": CVAT}, "set/annotations.xml", ["CVAT", "COCO 1.0"]),
        ({"set/annotations.xml": CVAT, "set/images/a1.png": ""}, "set", ["CVAT", "COCO 1.0"]),
        ({"set/a1.json": LABELME}, "set", ["labelme", "COCO"]),
        ({"set/a1.json": LABELME, "set/a1.png": ""}, "set", ["labelme", "COCO"]),
        ({"t.xlsx": b"PK\3\4"}, "t.xlsx", ["(.xlsx)", "CSV UTF-8"]),
        ({"t.ODS": b"PK\3\4"}, "t.ODS", ["(.ods)", "CSV UTF-8"]),
        ({"t.xls": b"\xd0\xcf\x11\xe0"}, "t.xls", ["(.xls)", "CSV UTF-8"]),
    ],
)
def test_another_tools_file_is_named(files, given, words):
    for path, content in files.items():
        write(path, content)
    for message in (refusal(given, write("p.json", [])), refusal(write("t.json", coco_truth()), given)):
        assert all(word in message for word in words)


def test_labelme_files_beside_converted_labels_do_no_harm():
    pictures("images"), write("images/a1.json", LABELME), per_image("labels", TRUTHS)
    assert scored("images", per_image("found", PREDICTIONS)) == (MAP, [])


@pytest.mark.parametrize("names", [["11", "12"], ["1", "0"], ["2.1", "2.10"], ["01", "001"]])
def test_class_names_of_digits(names):
    found = per_image("found", PREDICTIONS)
    assert scored(annotations("xml", names), found, "--names", write("n.txt", "\n".join(names))) == (MAP, [])
    per_image("text", PREDICTIONS, lambda _, label, *rest: " ".join(map(str, [names[label], *rest])))
    assert scored("xml", "text", "--prediction-columns", "label,x,y,w,h,score") == (MAP, [])
    assert scored("xml", found, "--class-map", write("m.txt", f"0 {names[0]}\n1 {names[1]}")) == (MAP, [])


@pytest.mark.parametrize("names", [["11", "12"], ["2.1", "2.10"], ["01", "001"]])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("n.txt", "{}\n{}"),
        ("n.txt", "0: {}\n1: {}"),
        ("n.txt", "0 {}\n1 {}"),
        ("n.txt", "[{}, {}]"),
        ("n.csv", "name\n{}\n{}"),
        ("n.csv", "id,name\n0,{}\n1,{}"),
        ("n.yaml", "names: [{}, {}]"),
        ("n.yaml", "names:\n  0: {}\n  1: {}"),
        ("n.json", '{{"{}": 0, "{}": 1}}'),
    ],
)
def test_names_files_of_digits(file, text, names):
    assert lists.names(write(file, text.format(*names)), "names") == list(enumerate(names))
