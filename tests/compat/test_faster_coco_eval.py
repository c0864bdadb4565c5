"""The faster_coco_eval layer, beside the genuine package."""

import copy

import faster_coco_eval
import numpy as np
import pytest
from hypothesis import given

from boxscore.compat import faster_coco_eval as layer
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import matched_at_once
from shape_strategies import seeds


def as_ultralytics_calls(api, truth, results, iou_type, lvis_style, caps):
    lines = []
    truths = api.COCO(copy.deepcopy(truth))
    found = truths.loadRes(copy.deepcopy(results))
    run = api.COCOeval_faster(
        truths, found, iouType=iou_type, lvis_style=lvis_style, print_function=lines.append
    )
    run.params.imgIds = truths.getImgIds()[1:]
    run.params.maxDets = caps or run.params.maxDets
    run.evaluate()
    run.accumulate()
    run.summarize()
    # A number on the edge of its third decimal may round either way.
    return run, [line.rpartition("=")[0] for line in lines if "Average" in line]


@pytest.mark.filterwarnings("ignore:.*negative width")
@given(rng=seeds)
def test_faster_coco_eval_as_ultralytics_calls_it(written, rng):
    iou_type, lvis_style = pick(rng, *IOU_TYPES), rng.random() < 0.6
    truth, results = problem(rng, iou_type, images=5)
    labels = [category["id"] for category in truth["categories"]]
    for record in truth["annotations"]:
        record["id"] += record["image_id"] << 32
    for category in truth["categories"]:
        category["frequency"] = pick(rng, *"rcf")
    for image in truth["images"]:
        for key in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[key] = [label for label in labels if rng.random() < 0.4]
    if by_image := iou_type == "bbox" and rng.random() < 0.3:
        bad = {
            "image_id": 1,
            "category_id": labels[0],
            "id": 1,
            "bbox": [0, 0, -1, 1],
            "area": 1,
            "iscrowd": 0,
        }
        truth["annotations"].append(bad)
    truth, results = (pick(rng, side, written(name, side)) for name, side in (("t", truth), ("r", results)))
    arguments = truth, results, iou_type, lvis_style, pick(rng, None, None, [300], [1, 2, 3, 50])

    (ours, our_lines), (real, lines) = (
        as_ultralytics_calls(api, *arguments) for api in (layer, faster_coco_eval)
    )
    assert matched_at_once(ours) != by_image
    assert list(ours.stats_as_dict) == list(real.stats_as_dict)
    assert ours.stats_as_dict == pytest.approx(real.stats_as_dict, abs=1e-12)
    np.testing.assert_allclose(ours.stats, real.stats, atol=1e-12)
    assert our_lines == lines
