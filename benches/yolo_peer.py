"""Ultralytics' own matching and AP for each task, on tensors that are made off the clock."""

import atexit
import importlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from workloads import HEIGHT, WIDTH

SIZE = np.array([WIDTH, HEIGHT])
Tensors = dict[str, Any]


class Clock:
    # The seconds that a contestant has spent, within its run, on input too large to prepare beforehand.
    paused = 0.0


def module(name: str) -> Any:
    # On import it would otherwise look for the network and write settings to the user's home.
    if "YOLO_CONFIG_DIR" not in os.environ:
        os.environ["YOLO_CONFIG_DIR"] = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, os.environ["YOLO_CONFIG_DIR"], ignore_errors=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    return importlib.import_module(f"ultralytics.{name}")


def validator(task: str, name: str) -> Any:
    kind = getattr(module(f"models.yolo.{task}"), name)
    return kind(save_dir=Path(os.environ["YOLO_CONFIG_DIR"]))


def mean_ap(hits: list[np.ndarray], images: list[tuple[Tensors, Tensors]]) -> float:
    scores, predicted = (np.concatenate([found[key] for found, _ in images]) for key in ("conf", "cls"))
    true = np.concatenate([truth["cls"] for _, truth in images])
    return float(
        module("utils.metrics").ap_per_class(np.concatenate(hits), scores, predicted, true)[5].mean()
    )


def tensors(**columns: Any) -> Tensors:
    torch = importlib.import_module("torch")
    return {key: torch.from_numpy(np.array(column, np.float32)) for key, column in columns.items()}


def corners(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def detect(labels: Path, predictions: Path) -> Callable[[], float]:
    """The matching, ap_per_class and one confusion matrix."""
    checker = validator("detect", "DetectionValidator")

    def read(path: Path, fields: int) -> Tensors:
        """The files are in falling score, as its matching needs. Boxes of unknown size scale to 640."""
        rows = np.array(path.read_text().split(), dtype=float).reshape(-1, fields)
        return tensors(cls=rows[:, 0], bboxes=corners(rows[:, 1:5] * 640), conf=rows[:, -1])

    images = [(read(predictions / path.name, 6), read(path, 5)) for path in sorted(labels.glob("*.txt"))]
    classes = 1 + int(np.concatenate([side["cls"] for image in images for side in image]).max())
    names = {label: str(label) for label in range(classes)}

    def run() -> float:
        confusion, hits = module("utils.metrics").ConfusionMatrix(names=names), []
        for found, truth in images:
            hits.append(checker._process_batch(found, truth)["tp"])
            confusion.process_batch(found, truth, conf=0.25, iou_thres=0.45)
        return mean_ap(hits, images)

    return run


def _read(path: Path, truth: bool, shapes: Callable[[list[np.ndarray]], Tensors]) -> Tensors:
    rows = [np.array(line.split(), float) for line in path.read_text().splitlines()]
    numbers = [row[1:] if truth else row[1:-1] for row in rows]
    return tensors(cls=[row[0] for row in rows], conf=[row[-1] for row in rows]) | shapes(numbers)


def _pose(rows: list[np.ndarray]) -> Tensors:
    table = np.reshape(rows, (-1, 55))
    points = table[:, 4:].reshape(-1, 17, 3) * [*SIZE, 1]
    return tensors(bboxes=corners(table[:, :4] * np.tile(SIZE, 2)), keypoints=points)


def _obb(rows: list[np.ndarray]) -> Tensors:
    pixels = (np.reshape(rows, (-1, 8)) * np.tile(SIZE, 4)).astype(np.float32)
    return tensors(bboxes=module("utils.ops").xyxyxyxy2xywhr(pixels).reshape(-1, 5))


def _segment(rows: list[np.ndarray]) -> Tensors:
    outlines = [row.reshape(-1, 2) * SIZE for row in rows]
    boxes = np.reshape([[*points.min(axis=0), *points.max(axis=0)] for points in outlines], (-1, 4))
    return tensors(bboxes=boxes) | {"outlines": outlines}


def _with_masks(images: list[tuple[Tensors, Tensors]], shrink: int) -> Iterator[tuple[Tensors, Tensors]]:
    """Dense masks for one image at a time, of the types that its validator holds."""
    torch, data = importlib.import_module("torch"), module("data.utils")
    for found, truth in images:
        start = time.perf_counter()
        drawn = data.polygons2masks((HEIGHT, WIDTH), map(np.rint, found["outlines"]), 1, shrink)
        found = found | {"masks": torch.from_numpy(drawn)}
        if truth["outlines"]:
            owners, order = data.polygons2masks_overlap((HEIGHT, WIDTH), truth["outlines"], shrink)
            masks = owners == np.arange(1, len(order) + 1)[:, None, None]
            truth = tensors(cls=truth["cls"][order], bboxes=truth["bboxes"][order], masks=masks)
        Clock.paused += time.perf_counter() - start
        yield found, truth


def table(task: str, folder: Path, shrink: int = 1) -> Callable[[], float]:
    """Every group of columns that it prints for a task. The last group's mAP is returned."""
    name, shapes = {
        "segment": ("SegmentationValidator", _segment),
        "pose": ("PoseValidator", _pose),
        "obb": ("OBBValidator", _obb),
    }[task]
    checker = validator(task, name)
    checker.sigma = module("utils.metrics").OKS_SIGMA
    images = [
        (_read(folder / "run/labels" / path.name, False, shapes), _read(path, True, shapes))
        for path in sorted((folder / "labels/val").glob("*.txt"))
    ]

    def run() -> float:
        hits = [
            checker._process_batch(*image)
            for image in (_with_masks(images, shrink) if task == "segment" else images)
        ]
        maps = [mean_ap([image[group] for image in hits], images) for group in hits[0]]
        return maps[-1]

    return run
