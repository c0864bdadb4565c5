#!/usr/bin/env python3
"""Draw the scenes of truth.json as cartoons, for the report's thumbnails: draw.py FOLDER. Needs Pillow."""

import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

PAINTS = ["#e8e4d8", "#f2c14e", "#5b8fd6", "#8fb8c9", "#d9895b", "#9d8fd1"]
DARK, GLASS, SKIN = "#1d2129", "#cfe6f5", "#e0b48f"

# Shapes in hundredths of the box. None stands for the object's own paint.
PARTS = {
    "person": [
        ("rectangle", [22, 55, 45, 100], DARK),
        ("rectangle", [55, 55, 78, 100], DARK),
        ("polygon", [20, 22, 80, 22, 100, 56, 0, 56], None),
        ("ellipse", [26, 0, 74, 21], SKIN),
    ],
    "car": [
        ("polygon", [0, 82, 0, 42, 12, 38, 24, 0, 64, 0, 80, 38, 100, 48, 100, 82], None),
        ("polygon", [20, 38, 28, 9, 43, 9, 43, 38], GLASS),
        ("polygon", [48, 38, 48, 9, 61, 9, 73, 38], GLASS),
        ("ellipse", [11, 66, 33, 100], DARK),
        ("ellipse", [67, 66, 89, 100], DARK),
    ],
    "truck": [
        ("rectangle", [0, 0, 68, 82], "#dfe2e6"),
        ("polygon", [70, 82, 70, 24, 90, 24, 100, 52, 100, 82], None),
        ("polygon", [76, 50, 76, 31, 88, 31, 95, 50], GLASS),
        ("ellipse", [10, 74, 28, 100], DARK),
        ("ellipse", [74, 74, 92, 100], DARK),
    ],
    "bicycle": [
        ("ellipse", [0, 50, 42, 100], DARK),
        ("ellipse", [58, 50, 100, 100], DARK),
        ("line", [21, 75, 36, 28, 68, 28, 48, 75, 21, 75, 48, 75, 32, 14, 22, 14, 42, 14], None),
        ("line", [79, 75, 62, 2, 76, 2], None),
    ],
}
# Drawn larger and then reduced, for smooth edges.
ZOOM = 2


def scene(image, objects):
    rng = random.Random(image["id"])
    width, height = image["width"] * ZOOM, image["height"] * ZOOM
    picture = Image.new("RGB", (width, height), "#646b76")
    pen = ImageDraw.Draw(picture)
    for y in range(height // 6, height, height // 3):
        for x in range(0, width, 160):
            pen.rectangle([x, y, x + 80, y + 6], "#99a0a8")
    for name, box in sorted(objects, key=lambda each: -each[1][2] * each[1][3]):
        paint = rng.choice(PAINTS)
        for shape, points, colour in PARTS[name]:
            placed = [ZOOM * (box[i % 2] + box[2 + i % 2] * point / 100) for i, point in enumerate(points)]
            getattr(pen, shape)(placed, fill=colour or paint, width=2 * ZOOM)
    return picture.reduce(ZOOM)


def main(folder):
    truth = json.loads(Path(__file__).with_name("truth.json").read_text())
    names = {category["id"]: category["name"] for category in truth["categories"]}
    folder.mkdir(parents=True, exist_ok=True)
    for image in truth["images"]:
        annotations = [each for each in truth["annotations"] if each["image_id"] == image["id"]]
        objects = [(names[each["category_id"]], each["bbox"]) for each in annotations]
        scene(image, objects).save(folder / image["file_name"], quality=92)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
