#!/usr/bin/env python3
"""Write a synthetic YOLO dataset, and the text that a validation run saves for it.

    yolo_runs.py TASK FOLDER

FOLDER gets data.yaml, blank pictures, labels, and run/labels. The objects are those of workloads.py. A
predicted outline is traced from a drawn mask by OpenCV, as YOLO's are, so it has about a hundred points.
"""

import argparse
import importlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import HEIGHT, SHAPES, WIDTH, generate, keypoints, outlines

SIZE = np.array([WIDTH, HEIGHT])
Data = dict[str, np.ndarray]
# The numbers of each truth's row and of each prediction's, between the class and the score.
Rows = list[list[np.ndarray]]


def fractions(points: np.ndarray) -> np.ndarray:
    return (points.reshape(-1, 2) / SIZE).ravel()


def segment(data: Data, rng: np.random.Generator) -> Rows:
    cv2 = importlib.import_module("cv2")

    def traced(outline: np.ndarray) -> np.ndarray:
        points = outline.reshape(-1, 2).clip(0, SIZE - 1).astype(np.int32)
        corner = points.min(axis=0)
        mask = cv2.fillPoly(np.zeros(np.ptp(points, axis=0)[::-1] + 1, np.uint8), [points - corner], 1)
        contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
        return contour[:, 0] + corner if len(contour) >= 3 else points

    true, found = outlines(data, rng)
    return [[fractions(outline).clip(0, 1) for outline in true], [fractions(traced(one)) for one in found]]


def pose(data: Data, rng: np.random.Generator) -> Rows:
    def row(box: np.ndarray, points: list[float]) -> np.ndarray:
        centred = fractions(np.r_[box[:2] + box[2:] / 2, box[2:]])
        return np.r_[centred, (np.reshape(points, (-1, 3)) / [*SIZE, 1]).ravel()]

    sides = zip((data["truth_box"], data["box"]), keypoints(data, rng, float), strict=True)
    return [[row(box, one["keypoints"]) for box, one in zip(*side, strict=True)] for side in sides]


def obb(data: Data, _: np.random.Generator) -> Rows:
    def turned(boxes: np.ndarray) -> list[np.ndarray]:
        # The boxes shrink towards the middle, where no corner leaves the picture. Near-misses turn alike.
        centres, sides = (boxes[:, :2] + boxes[:, 2:] / 2) / 2 + SIZE / 4, boxes[:, 2:] * 0.28
        angles = np.radians(centres.sum(axis=1) / 3)
        along, across = np.c_[np.cos(angles), np.sin(angles)], np.c_[-np.sin(angles), np.cos(angles)]
        u, v = along * sides[:, :1] / 2, across * sides[:, 1:] / 2
        corners = centres[:, None] + np.stack([u + v, u - v, -u - v, v - u], axis=1)
        return list((corners / SIZE).reshape(-1, 8))

    return [turned(data["truth_box"]), turned(data["box"])]


TASKS: dict[str, tuple[Callable[[Data, np.random.Generator], Rows], str, int, str]] = {
    "segment": (segment, "masks", 1_000, ""),
    "pose": (pose, "keypoints", 5_000, "kpt_shape: [17, 3]\n"),
    "obb": (obb, "coco", 5_000, ""),
}


def write_side(folder: Path, images: int, image: np.ndarray, rows: list[np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    starts = np.searchsorted(image, np.arange(images + 1))
    for index in range(images):
        lines = (("%g " * len(row)).rstrip() % tuple(row) for row in rows[starts[index] : starts[index + 1]])
        (folder / f"{index:06d}.txt").write_text("".join(f"{line}\n" for line in lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()

    make_rows, workload, images, keys = TASKS[args.task]
    shape = SHAPES[workload]._replace(images=images, polygons=False)
    data = generate(shape, 0)
    true, found = make_rows(data, np.random.default_rng(1))
    true = [np.r_[label, row] for label, row in zip(data["truth_class"], true, strict=True)]
    found = [np.r_[columns] for columns in zip(data["class"], found, data["score"], strict=True)]
    write_side(args.folder / "labels/val", images, data["truth_image"], true)
    write_side(args.folder / "run/labels", images, data["image"], found)

    (pictures := args.folder / "images/val").mkdir(parents=True, exist_ok=True)
    blank = importlib.import_module("PIL.Image").new("L", (WIDTH, HEIGHT))
    for index in range(images):
        blank.save(pictures / f"{index:06d}.jpg")
    names = [f"class{label}" for label in range(shape.classes)]
    (args.folder / "data.yaml").write_text(f"train: images/val\nval: images/val\nnames: {names}\n{keys}")
    print(f"{images} images, {len(true)} truths, {len(found)} detections")


if __name__ == "__main__":
    main()
