"""One small scene with a score worked out by hand, and writers of it in every format."""

import contextlib
import io
import json
import warnings
from pathlib import Path

import pytest

import boxscore
from boxscore._cli import main

NAMES = ["cat", "traffic light"]
# c3 is a background image, and d4 has no prediction.
SIZES = {"a1": (200, 100), "b2": (100, 200), "c3": (160, 160), "d4": (400, 400)}
IDS = {image: number for number, image in enumerate(SIZES, 1)}
# Image, class, x, y, w, h and, for predictions, score.
TRUTHS = [
    ("a1", 0, 10, 10, 40, 40),
    ("a1", 1, 100, 20, 20, 60),
    ("b2", 0, 20, 100, 60, 80),
    ("d4", 1, 100, 100, 200, 200),
]
PREDICTIONS = [
    ("a1", 0, 10, 10, 40, 40, 0.9),
    ("a1", 1, 100, 20, 20, 60, 0.6),
    ("b2", 0, 20, 100, 60, 58, 0.7),
    ("c3", 0, 40, 40, 20.5, 20, 0.8),
]
# Each class has precision 1 at 51 of the 101 recalls. The second cat, at IoU 0.725, adds precision 2/3 at
# the other 50, for half of the thresholds and half of the classes.
MAP = pytest.approx((51 + 50 * 2 / 3 / 4) / 101, abs=1e-12)


def write(path, content, encoding="utf-8"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return path


def coco_truth(truths=TRUTHS):
    return {
        "info": {},
        "licenses": [],
        "images": [
            {"id": IDS[image], "file_name": f"{image}.jpg", "width": width, "height": height}
            for image, (width, height) in SIZES.items()
        ],
        "annotations": [
            {
                "id": number,
                "image_id": IDS[image],
                "category_id": label,
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            for number, (image, label, *box) in enumerate(truths, 1)
        ],
        "categories": [{"id": label, "name": name} for label, name in enumerate(NAMES)],
    }


def coco_results(predictions=PREDICTIONS):
    return [
        {"image_id": IDS[image], "category_id": label, "bbox": box, "score": score}
        for image, label, *box, score in predictions
    ]


def yolo_row(image, label, x, y, w, h, *score):
    width, height = SIZES[image]
    values = (label, (x + w / 2) / width, (y + h / 2) / height, w / width, h / height, *score)
    return " ".join(map(str, values))


def per_image(folder, boxes, row=yolo_row, *, name="{}.txt", text=lambda rows: "\n".join(rows) + "\n"):
    for image in {box[0] for box in boxes}:
        write(Path(folder, name.format(image)), text([row(*box) for box in boxes if box[0] == image]))
    return folder


def pictures(folder, extension="png"):
    from PIL import Image

    Path(folder).mkdir(parents=True, exist_ok=True)
    for image, size in SIZES.items():
        Image.new("RGB", size).save(Path(folder, f"{image}.{extension}"))


def voc_xml(image, names=NAMES):
    objects = "".join(
        f"<object><name>{names[label]}</name><difficult>0</difficult><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for image_id, label, x, y, w, h in TRUTHS
        if image_id == image
    )
    width, height = SIZES[image]
    return f"<annotation><size><width>{width}</width><height>{height}</height></size>{objects}</annotation>"


def command(*arguments):
    """The exit status, standard output and standard error of `boxscore eval`."""
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        status = main(["eval", *map(str, arguments)])
    return status, out.getvalue(), errors.getvalue()


def report(*arguments):
    status, out, errors = command(*arguments, "--json")
    assert status == 0, errors
    return json.loads(out)


def scored(*arguments):
    """The command's mAP, and the codes of its warnings."""
    found = report(*arguments)
    return found["metrics"]["map"], [warning["code"] for warning in found["warnings"]]


def refusal(*arguments):
    status, out, errors = command(*arguments)
    assert (status, out) == (2, ""), errors
    return errors


def evaluate(truth, predictions, **options):
    """Leaves warnings to `result.warnings`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", boxscore.BoxscoreWarning)
        return boxscore.evaluate(truth, predictions, **options)
