"""`confusion(rule="ultralytics")` of saved segment, pose and OBB runs, against the validator's own matrix."""

import json

import numpy as np
import pytest
import torch

from eval_runs import evaluate
from live_runs import tensor, validate
from task_runs import TASKS, write_run


@pytest.mark.parametrize("task", TASKS)
def test_the_matrix_is_the_validators(task, tmp_path):
    config, _, run = write_run(tmp_path, task, images=8, noise=12)
    config.write_text(config.read_text() + "train: images/val\n")
    records = json.loads((run / "predictions.json").read_text())

    def invent(stem, gain, pad, shape, _):
        own = [record for record in records if record["image_id"] == stem]
        if task == "obb":
            boxes = [np.array(record["rbox"]) * [*gain, *gain, 1] + [*pad, 0, 0, 0] for record in own]
        else:
            boxes = [(np.reshape(record["bbox"], (2, 2)).cumsum(0) * gain + pad).ravel() for record in own]
        return {
            "conf": tensor([record["score"] for record in own]),
            "cls": tensor([record["category_id"] - 1 for record in own]),
            "bboxes": tensor(boxes, len(boxes[0])),
            # The matrix pays these no heed.
            "masks": torch.zeros(len(own), shape[0] // 4, shape[1] // 4, dtype=torch.uint8),
            "keypoints": torch.zeros(len(own), 17, 3),
        }

    validator = validate(task, tmp_path, invent, plots=True, conf=0.25, save_txt=False, save_json=False)
    expected = validator.confusion_matrix.matrix.T.tolist()
    result = evaluate(config, run, protocol="ultralytics")
    shapes = result.other_geometries.get(TASKS[task]) or evaluate(config, run)
    for each in (result, shapes):
        assert each.confusion(rule="ultralytics").counts.tolist() == expected
    # The shapes' own measure would give another matrix.
    assert shapes.confusion(confidence=0.25, iou=0.45).counts.tolist() != expected
