"""YOLO's folders, data.yaml and predictions.json."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import boxscore
from box_files import coco_truth, per_image, pictures, write, yolo_row
from box_scene import MAP, NAMES, PREDICTIONS, SIZES, TRUTHS
from eval_runs import evaluate, refusal, report, scored
from stored_rows import rows_read

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")


def names(*arguments):
    return [row["name"] for row in report(*arguments)["per_class"]]


def saved_json(offset=0):
    """As `save_json` writes it: in pixels, with stems for ids."""
    keys = ("image_id", "category_id", "bbox", "score")
    rows = [(image, label + offset, box, score) for image, label, *box, score in PREDICTIONS]
    return write("predictions.json", [dict(zip(keys, row, strict=True)) for row in rows])


def polygon(image, label, x, y, w, h, *score):
    width, height = SIZES[image]
    points = [(x, y + h / 2), (x + w / 3, y), (x + w, y + h / 4), (x + w / 2, y + h)]
    return " ".join(map(str, [label, *(v for px, py in points for v in (px / width, py / height)), *score]))


def test_labels_alone_have_no_sizes_and_cannot_list_background_images():
    arguments = per_image("labels", TRUTHS), per_image("found", PREDICTIONS)
    assert scored(*arguments) == (MAP, ["background-images"])
    assert report(*arguments)["metrics"]["map_large"] is None
    assert "--image-sizes" in refusal(*arguments, "--protocol", "voc12")


ROWS = {
    "polygons": polygon,
    "polygons among boxes": lambda *box: (polygon if box[1] else yolo_row)(*box),
    "float classes": lambda image, label, *rest: yolo_row(image, float(label), *rest),
    "numpy.savetxt": lambda *box: " ".join(f"{float(value):.18e}" for value in yolo_row(*box).split()),
    "tabs and padding": lambda *box: "  " + yolo_row(*box).replace(" ", " \t") + " ",
    "commas": lambda *box: yolo_row(*box).replace(" ", ", "),
    "decimal commas": lambda *box: yolo_row(*box).replace(".", ","),
    "blank lines and CRLF": lambda *box: f"\r\n{yolo_row(*box)}\r",
}


@pytest.mark.parametrize("spelling", ROWS)
def test_rows(spelling):
    write(Path(per_image("labels", TRUTHS, ROWS[spelling]), "c3.txt"), "")
    options = ["--geometry", "box"] * spelling.startswith("polygons")
    assert scored("labels", per_image("found", PREDICTIONS, ROWS[spelling]), *options) == (MAP, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks(encoding):
    per_image("labels", TRUTHS, text=lambda rows: "\n".join(rows).encode(encoding))
    assert scored("labels", per_image("found", PREDICTIONS))[0] == MAP


def test_duplicate_labels_count_once():
    pictures("images")
    assert scored(per_image("labels", TRUTHS * 2), per_image("found", PREDICTIONS)) == (
        MAP,
        ["duplicate-rows"],
    )


def test_a_box_far_outside_its_image_is_ordinary():
    pictures("images"), per_image("found", PREDICTIONS), write("found/d4.txt", "0 .04 3.8 .4 5.3 .01")
    assert scored(per_image("labels", TRUTHS), "found") == (MAP, [])


def test_pictures_that_cover_the_labels_list_every_image():
    pictures("images"), per_image("found", PREDICTIONS), write("found/e5.txt", "0 .5 .5 .1 .1 .01")
    assert 'image "e5" is not in labels' in refusal(per_image("labels", TRUTHS), "found")
    os.remove("images/a1.png")
    assert scored("labels", "found") == (MAP, ["background-images"])


def test_a_darknet_export():
    per_image("set/obj_train_data", TRUTHS), pictures("set/obj_train_data")
    write("set/obj.names", "\n".join(NAMES)), write("set/obj.data", "classes = 2")
    write("set/train.txt", "".join(f"data/obj_train_data/{image}.png\n" for image in SIZES))
    assert scored("set", saved_json()) == (MAP, [])


def test_different_polygons_that_share_a_box_are_both_kept():
    write("labels/a.txt", "0 .1 .1 .9 .1 .9 .9\n0 .1 .1 .1 .9 .9 .9\n0 .1 .1 .9 .1 .9 .9\n")
    assert repr(boxscore.read_truth("labels")) == "Truth('labels': 1 images, 1 classes, 2 boxes)"


@pytest.mark.parametrize("place", ["set/labels/classes.txt", "set/classes.txt", "set/labels/obj.names"])
def test_a_list_of_names_among_the_labels(place):
    per_image("set/labels", TRUTHS), write(place, "\ufeffcat \r\ntraffic light\r\n\r\n")
    for clutter in ("README.txt", "._a1.txt", "val.cache", ".ipynb_checkpoints/a1-checkpoint.txt"):
        write(f"set/labels/{clutter}", "not labels")
    assert names("set", per_image("found", PREDICTIONS)) == NAMES


@pytest.mark.parametrize("name", ["{}.txt", "night/{}.txt", "{}.jpg.txt", "labels/{}.TXT"])
def test_nested_folders_and_file_names(name):
    per_image("labels", TRUTHS, name="night/{}.txt"), pictures("images/night")
    assert scored("labels", per_image("found", PREDICTIONS, name=name)) == (MAP, [])


def test_one_stem_in_two_folders():
    write("labels/day/1.txt", "0 .2 .2 .1 .1"), write("labels/night/1.txt", "0 .7 .7 .1 .1")
    write("found/day/1.txt", "0 .2 .2 .1 .1 .9"), write("found/night/1.txt", "0 .7 .7 .1 .1 .8")
    assert scored("labels", "found") == (pytest.approx(1), [])
    assert '"1" could be "day/1" or "night/1"' in refusal("labels", "found/day")


# The split's images and labels, and what data.yaml says about them.
LAYOUTS = {
    "a folder": ("images/val", "labels/val", "val: images/val"),
    "a path": ("x/images/val", "x/labels/val", "path: x\nval: images/val  # 4 images"),
    "a stale path": ("images/val", "labels/val", "path: ../datasets/set\nval: images/val"),
    "another machine's path": ("valid/images", "valid/labels", r"val: C:\Users\me\set\valid\images"),
    "Roboflow": ("valid/images", "valid/labels", "train: ../train/images\nval: ../valid/images"),
    "a list of folders": ("images/val", "labels/val", "val:\n  - images/val\n  - images/val"),
    "a list of images": ("images/all", "labels/all", "val: val.txt"),
    "labels beside images": ("val", "val", "val: val"),
    "another key": ("images/val", "labels/val", "valid: images/val"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_data_yaml(layout):
    images, labels, entries = LAYOUTS[layout]
    pictures(f"set/{images}"), per_image(f"set/{labels}", TRUTHS)
    write("set/labels/all/unlisted.txt", "0 .5 .5 .5 .5")
    write("set/val.txt", "".join(f"./images/all/{image}.png\r\n" for image in SIZES))
    write("set/data.yaml", f"{entries}\nnames: [cat, traffic light]")
    # The JSON is in pixels, so this needs the sizes in the images' headers.
    assert scored("set/data.yaml", saved_json()) == (MAP, [])
    assert scored("set", per_image("found", PREDICTIONS)) == (MAP, [])


@pytest.mark.parametrize(
    "entry",
    ["['no', '010']", "\n  - no\n  - 010", "\n  1: 010\n  0: no", "{'0': no, '1': '010'}", "names.txt"],
)
def test_names_stay_text(entry):
    per_image("labels", TRUTHS), write("names.txt", "no\n010")
    write("data.yaml", f"val: images\nnc: 2\nnames: {entry}")
    assert names("data.yaml", per_image("found", PREDICTIONS)) == ["no", "010"]


def test_nothing_in_data_yaml_is_run():
    download = "download: |\n  open('ran', 'w')\nhook: !!python/object/apply:os.mkdir [ran]\n"
    write("data.yaml", f"val: images\n{download}")
    assert "does not exist" in refusal("data.yaml", per_image("found", PREDICTIONS))
    per_image("labels", TRUTHS)
    assert scored("data.yaml", "found")[0] == MAP
    assert not os.path.exists("ran")


@pytest.mark.parametrize("layout", ["set/labels/{}", "set/{}/labels"])
def test_a_datasets_folder_without_data_yaml_has_splits_too(layout):
    per_image(layout.format("test"), TRUTHS), write(layout.format("valid") + "/z.txt", "0 .5 .5 .1 .1")
    assert scored("set", per_image("found", PREDICTIONS), "--split", "test")[0] == MAP
    assert "1 images" in repr(boxscore.read_truth("set"))


@pytest.mark.parametrize("root", ["set", "set/labels"])
def test_a_split_that_is_asked_for_is_never_passed_over(root):
    per_image("set/labels/test", TRUTHS), write("set/labels/train/z.txt", "0 .5 .5 .1 .1")
    assert scored(root, per_image("found", PREDICTIONS), "--split", "test")[0] == MAP
    assert "'dev' (it has: test, train)" in refusal(root, "found", "--split", "dev")


def test_a_list_of_images_excludes_the_rest():
    pictures("images"), per_image("labels", TRUTHS), per_image("found", PREDICTIONS)
    assert scored(write("val.txt", "".join(f"images/{image}.png\n" for image in SIZES)), "found") == (MAP, [])
    assert 'image "c3" is not in val.txt' in refusal(
        write("val.txt", "images/a1.png\nimages/b2.png"), "found"
    )


@pytest.mark.parametrize("extension", ["jpg", "JPEG", "bmp", "tiff", "webp"])
def test_sizes_from_image_headers(extension):
    pictures("images", extension)
    assert scored(per_image("labels", TRUTHS), saved_json()) == (MAP, [])


@pytest.mark.parametrize("extension", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(orientation, extension):
    os.mkdir("images")
    exif = Image.Exif()
    exif[0x0112] = orientation
    for image, size in SIZES.items():
        Image.new("RGB", size[::-1] if orientation > 4 else size).save(
            f"images/{image}.{extension}", exif=exif
        )
    assert scored(per_image("labels", TRUTHS), saved_json()) == (MAP, [])


def test_an_unreadable_image_is_refused_only_where_its_size_matters():
    pictures("images"), write("images/a1.png", "not an image")
    assert scored(per_image("labels", TRUTHS), per_image("found", PREDICTIONS)) == (MAP, [])
    assert 'size of image "a1" is unknown' in refusal("labels", saved_json())


@pytest.mark.parametrize(
    "table",
    [
        "image,width,height\n" + "".join(f"{image},{w},{h}\n" for image, (w, h) in SIZES.items()),
        "Sizes\n\nHeight;Width;File name\n" + "".join(f"{h};{w};{i}.jpg\n" for i, (w, h) in SIZES.items()),
        "stem\tw\th\n" + "".join(f"val/{image}\t{w}.0\t{h}.0\n" for image, (w, h) in SIZES.items()),
        "".join(f"{image},{w},{h}\n" for image, (w, h) in SIZES.items()) * 2,
    ],
)
def test_image_sizes_and_ultralytics_json(table):
    options = "--image-sizes", write("sizes.csv", table), "--class-offset", "-1"
    assert scored(per_image("labels", TRUTHS), saved_json(offset=1), *options)[0] == MAP
    truth = boxscore.read_truth("labels", image_sizes=SIZES)
    assert evaluate(truth, boxscore.read_predictions("predictions.json", class_offset=-1)).map == MAP


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,width,height\na1,0,5", 'line 2, column "width": "0" is no size'),
        ("image,width,height\na1,5,5\na1,5,6", 'line 3, column "image": "a1" is listed twice'),
        ("image,columns,rows\na1,5,5", "no header with the columns image, width and height"),
    ],
)
def test_bad_image_sizes(table, message):
    assert message in refusal(
        per_image("labels", TRUTHS), saved_json(), "--image-sizes", write("s.csv", table)
    )


def test_names_join_positions_to_cocos_ids():
    truth = coco_truth([(image, 7 - label, *box) for image, label, *box in TRUTHS])
    truth["categories"] = [{"id": 7, "name": "Cat"}, {"id": 6, "name": "traffic light"}]
    arguments = write("t.json", truth), per_image("found", PREDICTIONS)
    assert scored(*arguments, "--names", write("names.txt", "\n".join(NAMES))) == (MAP, [])
    for name, text in [
        ("m.csv", "from,to\n0,7\n1,6"),
        ("m.json", '{"0": 7, "1": 6}'),
        ("m.yaml", str(NAMES)),
    ]:
        assert scored(*arguments, "--class-map", write(name, text)) == (MAP, [])
    assert "no entry for class 1" in refusal(*arguments, "--class-map", write("m.txt", "0 7"))
    shutil.copy("names.txt", "found/classes.txt")
    assert scored(*arguments) == (MAP, [])


_NUMBERS = st.from_regex(r"[01](\.[0-9]{0,18})?([eE]-[0-9]{1,2})?|\.[0-9]{1,3}", fullmatch=True)


@given(
    st.lists(st.lists(_NUMBERS, min_size=5, max_size=5), min_size=1, max_size=3, unique_by=tuple),
    st.sampled_from(["\n", "\r\n"]),
)
def test_plain_rows_are_read_as_python_reads_them(tmp_path_factory, rows, end):
    path = tmp_path_factory.mktemp("plain") / "a.txt"
    path.write_bytes(end.join(" ".join(["07", *row]) for row in rows).encode())
    expected = [("a", 7, list(map(float, row[:4])), float(row[4]), 0) for row in rows]
    assert rows_read(path, "prediction") == expected


def test_pose_labels_are_read_as_their_boxes():
    per_image("labels", TRUTHS, lambda *box: yolo_row(*box) + " .1 .1 2 .9 .9 2")
    write("data.yaml", "val: images\nkpt_shape: [2, 3]")
    assert scored("data.yaml", per_image("found", PREDICTIONS))[0] == MAP
    assert scored("labels", "found")[0] == MAP
    for points in (2, 17):
        for path in Path(per_image(f"posed{points}", PREDICTIONS)).rglob("*.txt"):
            rows = [row.rpartition(" ") for row in path.read_text().splitlines()]
            path.write_text("".join(f"{box}{' .1 .9 .5' * points} {score}\n" for box, _, score in rows))
        assert scored("data.yaml", f"posed{points}")[0] == MAP
        assert evaluate("data.yaml", f"posed{points}").map == MAP


@pytest.mark.parametrize(
    ("side", "row", "message"),
    [
        ("found", "0 .5 .5 .1 .1", "save_conf"),
        ("found", "0 .1 .1 .9 .1 .9 .9", "save_conf"),
        ("found", "0 .5 .5 .1 .1 nan", "score is NaN"),
        ("found", "0 .5 .5 -.1 .1 .9", "negative width"),
        ("found", "0 50 50 10 10 .9", "--prediction-normalized false"),
        ("labels", "0 .5 .5 .1 .1 .9", "swapped"),
        ("labels", "0 .5 .5", "neither a box nor a polygon"),
        ("labels", "0 .5 .5 .1 O.1", 'a coordinate is "O.1"'),
        ("labels", "cat .5 .5 .1 .1", "--truth-columns"),
        ("labels", ".5 .5 .1 .1 0", "not a whole number"),
    ],
)
def test_bad_rows(side, row, message):
    per_image("labels", TRUTHS), per_image("found", PREDICTIONS), write(f"{side}/c3.txt", f"\r\n\n{row}")
    refused = refusal("labels", "found")
    assert f"{Path(side, 'c3.txt')}, line 3: " in refused
    assert message in refused


def test_wrong_folders():
    per_image("labels", TRUTHS), write("data.yaml", "train: images"), write("run/PR_curve.png", "")
    assert "nor is any other predicted image" in refusal(
        "labels", per_image("found", PREDICTIONS, name="x{}.txt")
    )
    assert "save_txt" in refusal("labels", "run")
    assert "swapped" in refusal("labels", "data.yaml")
    assert "(it has: train)" in refusal("data.yaml", "found")
    assert "is not valid YAML" in refusal(write("data.yaml", "val: [a"), "found")
