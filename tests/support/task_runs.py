"""A YOLO dataset of each task, with pictures, and a run saved both as text and as JSON."""

import json

import numpy as np
from PIL import Image, ImageDraw

import boxscore
from shape_strategies import as_rle

TASKS = {"segment": "mask", "pose": "keypoints", "obb": "rotated"}
SIZE = np.array([320, 200])
# A standing figure in a box of side 1, in COCO's order.
_X = [50, 55, 45, 60, 40, 72, 28, 85, 15, 95, 5, 63, 37, 66, 34, 68, 32]
_Y = [9, 5, 5, 8, 8, 22, 22, 38, 38, 52, 52, 55, 55, 76, 76, 97, 97]
FIGURE = np.c_[_X, _Y] / 100 - 0.5


def _points(task, random, centre):
    if task == "pose":
        return centre + (FIGURE + random.normal(0, 0.02, (17, 2))) * [45, 80]
    if task == "obb":
        box = [*centre, 80, 22, random.uniform(0, np.pi)]
        return boxscore.rotated_corners([box], angle="radians-clockwise")[0]
    turns = np.linspace(0, 2 * np.pi, count := random.integers(5, 10), endpoint=False)
    return centre + random.uniform(22, 40, (count, 1)) * np.c_[np.cos(turns), np.sin(turns)]


def _row(task, label, points, *score):
    numbers = points / SIZE
    if task == "pose":
        low, high = numbers.min(0), numbers.max(0)
        # The left ear is never labelled.
        flags = np.where(np.arange(17) == 3, 0, 2) if not score else np.full(17, 0.9)
        numbers = np.r_[(low + high) / 2, high - low, np.c_[numbers, flags].ravel()]
    return " ".join([str(label), *(f"{value:.6g}" for value in (*numbers.ravel(), *score))]) + "\n"


def _record(task, stem, label, points, score):
    record = {"image_id": stem, "file_name": f"{stem}.png", "category_id": label + 1, "score": score}
    if task == "obb":
        (across, down), sides = points[0] - points[3], np.linalg.norm(points[0] - points[[3, 1]], axis=1)
        box = [*points.mean(0), *sides, np.arctan2(down, across)]
        return record | {"rbox": box, "poly": points.ravel().tolist()}
    record["bbox"] = [*points.min(0), *np.ptp(points, axis=0)]
    if task == "pose":
        return record | {"keypoints": np.c_[points, np.full(17, 0.9)].ravel().tolist()}
    ImageDraw.Draw(mask := Image.new("1", tuple(SIZE))).polygon(points.ravel().tolist(), fill=1)
    return record | {"segmentation": as_rle(np.array(mask))}


def write_run(root, task, *, names=("ant", "bee"), images=6, noise=2.0):
    """Returns data.yaml, the run of text and the run of JSON. Some objects are missed or mistaken."""
    random, records = np.random.default_rng(0), []
    for folder in ("images/val", "labels/val", "text/labels", "json"):
        (root / folder).mkdir(parents=True)
    for stem in (f"frame_{number}" for number in range(images)):
        picture, labels, found = Image.new("RGB", tuple(SIZE), "#345"), "", []
        for place in range(3):
            centre = np.array([60 + 100 * place, random.uniform(60, 140)])
            label, points = int(random.integers(len(names))), _points(task, random, centre)
            labels += _row(task, label, points)
            if task == "pose":
                for x, y in points:
                    ImageDraw.Draw(picture).ellipse([x - 2, y - 2, x + 2, y + 2], fill="#ccc")
            else:
                ImageDraw.Draw(picture).polygon(points.ravel().tolist(), fill="#ccc")
            guess = points + random.normal(0, noise, 2 if task == "obb" else points.shape)
            guess = guess.round() if task == "segment" else guess
            if random.random() < 0.9:
                named = label if random.random() < 0.85 else (label + 1) % len(names)
                found.append((named, guess, round(random.uniform(0.3, 1), 4)))
        found.append((0, _points(task, random, SIZE / 2).round(0 if task == "segment" else 9), 0.0625))
        found.sort(key=lambda row: -row[2])
        picture.save(root / f"images/val/{stem}.png")
        (root / f"labels/val/{stem}.txt").write_text(labels)
        (root / f"text/labels/{stem}.txt").write_text("".join(_row(task, *row) for row in found))
        records += [_record(task, stem, *row) for row in found]
    (root / "json/predictions.json").write_text(json.dumps(records))
    shape = "kpt_shape: [17, 3]\n" * (task == "pose")
    (root / "data.yaml").write_text(f"val: images/val\nnames: {json.dumps(list(names))}\n{shape}")
    return root / "data.yaml", root / "text", root / "json"
