"""The part of the torchmetrics layer that needs no torch. See frameworks/ for the rest."""

import sys
from unittest import mock

import numpy as np
import pytest

from boxscore.compat.pycocotools import mask

with mock.patch.dict(sys.modules, {"boxscore.compat.torchmetrics._metric": mock.Mock()}):
    from boxscore.compat.torchmetrics._scores import MetricSettings, compute
    from boxscore.compat.torchmetrics._sides import SideColumns


def side(boxes, labels, **columns):
    masks = mask.frPyObjects(np.float64(boxes), 50, 200)
    return SideColumns(
        images=np.zeros(len(boxes), int),
        labels=np.array(labels),
        boxes=np.float64(boxes),
        masks=masks,
        **columns,
    )


@pytest.mark.parametrize(("average", "expected"), [("macro", (0.5 + 0) / 2), ("micro", (1 + 1) / 2)])
def test_boxes_and_masks(average, expected):
    """Class 3 is found after a false alarm, which is the object of class 7. All overlaps are 0.6."""
    truth = side([[0, 0, 40, 40], [100, 0, 40, 40]], [3, 7], crowds=np.zeros(2, bool))
    found = side([[100, 0, 40, 24], [0, 0, 40, 24]], [3, 3], scores=np.array([0.9, 0.8]))
    settings = MetricSettings(
        iou_type=("bbox", "segm"),
        iou_thresholds=[0.5, 0.75],
        rec_thresholds=[0.5, 1.0],
        max_detection_thresholds=[1, 10, 100],
        class_metrics=False,
        extended_summary=True,
        average=average,
        backend="pycocotools",
    )
    result = compute(truth, found, 1, settings)
    assert result["classes"].tolist() == [3, 7]
    for kind in settings.iou_type:
        values = [result[f"{kind}_{key}"].item() for key in ("map_50", "map_75", "map_medium", "map_large")]
        # The false alarm is small, so among medium objects it costs nothing.
        assert values == [expected, 0, 0.25 if average == "macro" else 0.5, -1]
        assert next(iter(result[f"{kind}_ious"].values())).max() == np.float32(0.6)
