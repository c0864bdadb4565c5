"""Which pictures and labels a YOLO dataset comes to, and which of them YOLO skips."""

import io
import os
import shutil
import struct
import unicodedata
from pathlib import Path

import pytest
from PIL import Image

import boxscore
from box_files import per_image, pictures, write
from box_scene import MAP, PREDICTIONS, SIZES, TRUTHS
from boxscore._detection import engine
from eval_runs import evaluate, refusal, report, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

BOX = "0 .5 .5 .2 .2\n"
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege")


def dataset(entries="val: images/val", folder="val"):
    pictures(f"set/images/{folder}"), per_image(f"set/labels/{folder}", TRUTHS)
    write("set/data.yaml", f"{entries}\nnames: [cat, traffic light]")
    return "set/data.yaml", per_image("found", PREDICTIONS)


def warning(*arguments):
    found = report(*arguments)
    assert found["metrics"]["map"] == MAP
    (only,) = found["warnings"]
    return f"{only['code']}: {only['message']}"


def picture(kind="PNG", size=(300, 400), orientation=None, **options):
    exif, data = Image.Exif(), io.BytesIO()
    if orientation:
        exif[0x0112] = orientation
    Image.effect_noise(size, 90).convert("RGB").save(data, kind, exif=exif.tobytes(), **options)
    return data.getvalue()


@pytest.mark.parametrize("extension", ["heif", "HEIC", "avif", "dng", "mpo", "jp2"])
def test_every_type_of_picture_counts(extension):
    arguments = dataset()
    os.rename("set/images/val/d4.png", f"set/images/val/d4.{extension}")
    assert scored(*arguments) == (MAP, [])


@pytest.mark.parametrize("truth", ["set/data.yaml", "set/labels/val", "set/images/val", "set/val.txt"])
@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("d4.png", "d4.TXT"),
        ("d4.png", "D4.txt"),
        ("d4.png", "d4.png.txt"),
        ("é.png", unicodedata.normalize("NFD", "é.txt")),
        ("North/d4.png", "north/d4.txt"),
        ("labels.png", "labels.txt"),
    ],
)
def test_a_label_is_found_however_its_name_is_spelled(truth, image, label):
    dataset()
    os.renames("set/images/val/d4.png", f"set/images/val/{image}")
    os.renames("set/labels/val/d4.txt", f"set/labels/val/{label}")
    write("set/val.txt", "\n".join(f"./images/val/{name}" for name in ("a1.png", "b2.png", "c3.png", image)))
    found = report(truth, "found")
    assert (found["metrics"]["map"], found["images"], found["warnings"]) == (MAP, 4, [])


def test_label_files_that_no_picture_claims_are_named():
    arguments = dataset()
    write("set/labels/val/notes.txt", "checked by hand"), write("set/images/val/c3.txt", "a caption")
    assert scored(*arguments) == (MAP, [])
    write("set/labels/val/gone.txt", BOX), write("set/images/val/c3.txt", BOX)
    message = warning(*arguments)
    assert message.startswith("unread-labels: 2 label file(s)")
    assert "gone.txt" in message


def test_folders_in_another_letter_case():
    assert scored(*dataset("val: Images/VAL")) == (MAP, [])
    os.rename("set/images", "set/Images"), os.rename("set/labels", "set/Labels")
    for truth in ("set/data.yaml", "set/Labels/val", "set/Images/val"):
        assert scored(truth, "found") == (MAP, [])


@pytest.mark.parametrize("name", ["data.yml", "dataset.yaml"])
def test_a_datasets_folder_is_read_by_its_yaml(name):
    config, found = dataset("val: images/night", "night")
    os.rename(config, f"set/{name}"), write("set/labels/day/z.txt", BOX)
    assert scored("set", found) == (MAP, [])


def test_two_pictures_of_one_name():
    arguments = dataset()
    shutil.copy("set/images/val/a1.png", "set/images/val/a1.jpg")
    assert "share one name" in refusal(*arguments)
    assert warning("set/labels/val", "found").startswith("shared-names: 1 picture(s)")


def test_predictions_for_subfolders_are_named_with_underscores():
    for folder, images in {"north": ["a1", "d4"], "south/east": ["b2", "c3"]}.items():
        per_image(f"labels/val/{folder}", [box for box in TRUTHS if box[0] in images])
        name = folder.replace("/", "_") + "_{}.txt"
        per_image("found", [box for box in PREDICTIONS if box[0] in images], name=name)
        for image in images:
            write(f"images/val/{folder}/{image}.png", picture(size=SIZES[image]))
    assert scored(write("data.yaml", "val: images/val"), "found") == (MAP, [])


@needs_links
def test_labels_lie_beside_the_target_of_a_link():
    _, found = dataset()
    os.makedirs("mine/images"), os.symlink(os.path.abspath("set/images/val"), "mine/images/val")
    config = write("mine/data.yaml", "val: images/val")
    assert scored(config, found) == (MAP, [])
    write("mine/labels/val/a1.txt", BOX)
    assert warning(config, found).startswith("unread-labels: 1 ")
    shutil.rmtree("mine/labels"), os.symlink(os.path.abspath("set/labels"), "mine/labels")
    assert scored(config, found) == (MAP, [])
    os.remove("mine/labels"), os.rename("set/labels", "mine/labels")
    assert scored(config, found) == (MAP, [])


@pytest.mark.parametrize(
    ("entries", "moved"),
    [
        ("path: /content/set\nval: images/val", True),
        ("path: ../datasets/set/\nval: images/val", True),
        ("val: set/images/val", True),
        ("path: /mnt/other\nval: images/val", False),
        ("val: holdout/images/val", False),
    ],
)
def test_a_stale_path_is_named_unless_the_dataset_only_moved(entries, moved):
    if moved:
        assert scored(*dataset(entries)) == (MAP, [])
    else:
        assert "so images/val in its own folder is read instead" in warning(*dataset(entries))


def test_a_relative_path_is_looked_for_where_ultralytics_looks():
    dataset()
    config = write("configs/yard.yaml", "path: set\nval: images/val")
    assert scored(config, "found") == (MAP, [])
    shutil.copytree("set", "configs/set")
    assert "make it absolute" in refusal(config, "found")
    shutil.rmtree("configs/set"), os.renames("set", "datasets/set")
    assert scored(config, "found") == (MAP, [])


@pytest.mark.parametrize("with_pictures", [True, False])
@pytest.mark.parametrize(
    ("start", "codes"),
    [
        ("data/", []),
        ("set/", []),
        ("/home/me/set/", []),
        ("C:\\work\\set\\", []),
        ("/mnt/other/", ["stale-path"]),
    ],
)
def test_a_list_from_another_machine(start, codes, with_pictures):
    arguments = dataset("val: lists/val.txt")
    write("set/lists/val.txt", "".join(f"{start}images/val/{image}.png\n" for image in SIZES))
    if not with_pictures:
        shutil.rmtree("set/images")
    assert scored(*arguments) == (MAP, codes)


def test_listed_pictures_that_are_nowhere():
    arguments = dataset("val: val.txt")
    write("set/val.txt", "".join(f"./images/val/{image}.png\n" for image in SIZES) + "/gone/z.png")
    assert warning(*arguments).startswith("missing-images: 1 ")
    write("set/val.txt", "/gone/z.png")
    assert "for the pictures that" in refusal(*arguments)


# The picture's name and content, its labels, and the words of the cause.
CORRUPT = {
    "above": ("z.png", picture(), BOX + "0 1.02 .5 .1 .1", "above 1.01"),
    "negative": ("z.png", picture(), "0 -0.02 .5 .1 .1", "negative"),
    "a polygon's box": ("z.png", picture(), "0 -.5 0 .9 0 .9 .9", "above 1.01"),
    "class": ("z.png", picture(), "2 .5 .5 .1 .1", "class past"),
    "mixed": ("z.png", picture(), BOX + "0 .1 .1 .9 .1 .9 .9", "mixes"),
    "tiny": ("z.png", picture(size=(9, 40)), BOX, "under 10 pixels"),
    "empty": ("z.jpg", b"", BOX, "cannot be read"),
    "cut short": ("z.png", picture()[:5000], BOX, "cut short"),
    "half a JPEG": ("z.jpg", picture("JPEG", comment=b"\xff\xd9")[:5000], BOX, "cut short"),
    "gif": ("z.gif", picture("GIF"), BOX, "type"),
}


@pytest.mark.parametrize("fault", CORRUPT)
def test_an_image_that_yolo_skips_counts_only_if_the_run_covers_it(fault, monkeypatch):
    name, content, labels, cause = CORRUPT[fault]
    arguments = dataset()
    write(f"set/images/val/{name}", content), write("set/labels/val/z.txt", labels)
    message = warning(*arguments)
    assert message.startswith("corrupt-images: 1 ")
    assert cause in message
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    assert warning(*arguments, "--no-keep-boxes") == message
    write("found/z.txt", "")
    assert report(*arguments)["images"] == 5


def test_what_yolo_tolerates_is_not_skipped():
    arguments = dataset()
    write("set/images/val/z.jpg", picture("JPEG", (10, 10)) + b"a camera's trailer")
    write("set/labels/val/z.txt", "1 1.01 -0.01 1 1\n0 .99 .99 .5 .5")
    found = report(*arguments)
    assert (found["images"], found["warnings"]) == (5, [])


def test_a_run_that_covers_one_corrupt_image_saw_the_others():
    arguments = dataset()
    for image in SIZES:
        write(f"set/images/val/{image}.png", "")
    assert scored(*arguments) == (MAP, [])


def test_keypoints_outside_the_image_are_corrupt():
    write("labels/a.txt", "0 .5 .5 .2 .2 .5 .5 2"), write("labels/b.txt", "0 .5 .5 .2 .2 1.5 .5 2")
    write("found/a.txt", "0 .5 .5 .2 .2 .5 .5 .1 .9")
    config = write("data.yaml", "val: images\nkpt_shape: [1, 3]")
    assert scored(config, "found") == (pytest.approx(1), ["corrupt-images"])


def exif_last():
    png = picture(size=(400, 300), orientation=6)
    start = png.index(b"eXIf") - 4
    end = start + 12 + struct.unpack_from(">I", png, start)[0]
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


def late_exif():
    jpeg = picture("JPEG", (400, 300), 8)
    return jpeg[:2] + (b"\xff\xe2\xff\xff" + bytes(0xFFFD)) * 3 + jpeg[2:]


# Each is shown 300 wide and 400 high.
TURNED = {
    "upright.tif": lambda: picture("TIFF", orientation=3),
    "turned.tif": lambda: picture("TIFF", (400, 300), 6),
    "directory-last.tif": lambda: picture("TIFF", (400, 300), 8, compression="tiff_lzw"),
    "big.tif": lambda: picture("TIFF", (400, 300), 5, big_tiff=True),
    "exif-last.png": exif_last,
    "late-exif.jpg": late_exif,
    "top-down.bmp": lambda: (bmp := picture("BMP"))[:22] + struct.pack("<i", -400) + bmp[26:],
    "first-version.bmp": lambda: b"BM" + struct.pack("<4I4H", 0, 0, 26, 12, 300, 400, 1, 24) + bytes(99),
    "plain.jp2": lambda: picture("JPEG2000"),
}


@pytest.mark.parametrize("name", TURNED)
def test_a_pictures_size_is_the_one_shown(name):
    write(f"images/{name}", TURNED[name]()), write(f"labels/{Path(name).stem}.txt", BOX)
    found = [{"image_id": Path(name).stem, "category_id": 0, "bbox": [120, 160, 60, 80], "score": 0.9}]
    assert evaluate(boxscore.read_truth("labels"), found).map == pytest.approx(1)
