"""Runs Ultralytics' own dataset, validator and savers offline, with invented predictions for a network."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import ultralytics
import yaml
from PIL import Image
from ultralytics.data.utils import check_det_dataset
from ultralytics.models import yolo

ultralytics.settings.update({"sync": False})

_VALIDATORS = {
    "segment": yolo.segment.SegmentationValidator,
    "pose": yolo.pose.PoseValidator,
    "obb": yolo.obb.OBBValidator,
}


def write_dataset(root, images, names, **keys):
    """`images` maps a stem to its width and height, and its label rows. Returns the path of data.yaml."""
    for folder in ("images/val", "labels/val"):
        Path(root, folder).mkdir(parents=True, exist_ok=True)
    for stem, (size, rows) in images.items():
        Image.new("L", size).save(Path(root, f"images/val/{stem}.png"))
        lines = (" ".join(f"{value:g}" for value in row) + "\n" for row in rows)
        Path(root, f"labels/val/{stem}.txt").write_text("".join(lines))
    config = Path(root, "data.yaml")
    config.write_text(yaml.safe_dump({"train": "images/val", "val": "images/val", "names": names, **keys}))
    return config


def tensor(values, *shape):
    return torch.tensor(np.array(values), dtype=torch.float32).reshape(-1, *shape)


def validate(task, root, invent, **options):
    """The validator after a run, with its figures in `results` and its saved files in `save_dir`.

    `invent(stem, gain, pad, shape, validator)` returns what suppression would leave of an image, in the
    pixels of the network's input, which are the image's times `gain` plus `pad`.
    """
    saving = {"save_txt": True, "save_conf": True, "save_json": True}
    settings = {
        "task": task,
        "mode": "val",
        "imgsz": 640,
        "rect": True,
        "batch": 4,
        "workers": 0,
        "plots": False,
    }
    folder = Path(tempfile.mkdtemp(prefix="run", dir=root))
    validator = _VALIDATORS[task](save_dir=folder, args=settings | saving | options)
    validator.data = data = check_det_dataset(str(Path(root, "data.yaml")), autodownload=False)
    validator.device, validator.training, validator.stride = torch.device("cpu"), False, 32
    validator.dataloader = validator.get_dataloader(data["val"], validator.args.batch)
    validator.init_metrics(SimpleNamespace(names=data["names"]))
    for batch in map(validator.preprocess, validator.dataloader):
        shape, images = tuple(batch["img"].shape[2:]), zip(batch["im_file"], batch["ratio_pad"], strict=True)
        found = [
            invent(Path(file).stem, np.array(gain[::-1]), np.array(pad), shape, validator)
            for file, (gain, pad) in images
        ]
        validator.update_metrics(found, batch)
    validator.results = validator.get_stats()
    if validator.jdict:
        (folder / "predictions.json").write_text(json.dumps(validator.jdict))
    return validator
