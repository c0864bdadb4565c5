"""Writes the scene of box_scene.py in every format."""

import json
from pathlib import Path

from box_scene import IDS, NAMES, PREDICTIONS, SIZES, TRUTHS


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
