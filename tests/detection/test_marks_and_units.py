"""Crowds, difficult objects, LVIS's lists and fractions are honoured, or the input is refused."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import boxscore
from box_files import coco_results, coco_truth, write
from boxscore import InputError
from eval_runs import evaluate, refusal, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

FOUND = [{"boxes": [[0, 0, 10, 10]], "labels": [0], "scores": [0.9]}]


def marked(flag):
    """One object that is found, and a marked one that is not."""
    return [{"boxes": [[0, 0, 10, 10], [50, 50, 10, 10]], "labels": [0, 0], flag: [False, True]}]


@pytest.mark.parametrize("flag", ["iscrowd", "difficult"])
@pytest.mark.parametrize(("protocol", "perfect"), [("voc12", 1), ("yolov5", 0.995), ("ultralytics", 0.995)])
def test_a_marked_object_need_not_be_found(flag, protocol, perfect):
    result = evaluate(marked(flag), FOUND, box_format="xywh", protocol=protocol)
    assert result.map50 == pytest.approx(perfect)
    assert list(result.per_class()["truths"]) == [1]


def test_difficult_objects_need_a_protocol_to_be_named():
    with pytest.raises(InputError, match=r"1 object\(s\) as difficult.*voc12"):
        evaluate(marked("difficult"), FOUND, box_format="xywh")
    assert evaluate(marked("difficult"), FOUND, box_format="xywh", protocol="coco").map == pytest.approx(
        51 / 101
    )


def test_lvis_lists_need_a_protocol_to_be_named():
    truth = coco_truth()
    for image in truth["images"]:
        image.update(neg_category_ids=[], not_exhaustive_category_ids=[])
    files = write("truth.json", truth), write("results.json", coco_results())
    assert "--protocol lvis" in refusal(*files)
    assert scored(*files, "--protocol", "lvis")[0] > scored(*files, "--protocol", "coco")[0]


def test_tiny_boxes_in_whole_pixels_are_ordinary_under_voc():
    truth = [{"boxes": [[0, 0, 2, 2]], "labels": [0]}]
    result = evaluate(truth, [{**truth[0], "scores": [0.9]}], box_format="xyxy", protocol="voc12")
    assert (result.map, list(result.warnings)) == (1, [])


def test_fractions_have_no_area_in_pixels():
    truth = [{"boxes": [[0.1, 0.1, 0.8, 0.8]], "labels": [0]}]
    predictions = [{**truth[0], "scores": [0.9]}]
    metrics = evaluate(truth, predictions, box_format="xywh").metrics()
    assert metrics["map"] == pytest.approx(1)
    assert all(math.isnan(metrics[f"map_{size}"]) for size in ("small", "medium", "large"))
    with pytest.raises(InputError, match="VOC protocols count real pixels"):
        evaluate(truth, predictions, box_format="xywh", protocol="voc07")


class BoundingBoxes(np.ndarray):
    """Has the attributes of torchvision's class; tests/frameworks has the real one."""

    canvas_size = (100, 100)


def stating(format, boxes):
    tensor = np.array(boxes, dtype=float).view(BoundingBoxes)
    tensor.format = SimpleNamespace(name=format)
    return tensor


@pytest.mark.parametrize("box_format", ["xyxy", "xywh"])
def test_a_tensor_that_states_its_format_is_believed(box_format):
    truth = [{"boxes": stating("CXCYWH", [[30, 30, 20, 20]]), "labels": [0]}]
    plain = [[20, 20, 40, 40]] if box_format == "xyxy" else [[20, 20, 20, 20]]
    predictions = [{"boxes": plain, "labels": [0], "scores": [0.9]}]
    assert evaluate(truth, predictions, box_format=box_format).map == pytest.approx(1)
    assert boxscore.box_iou(truth[0]["boxes"], truth[0]["boxes"], box_format=box_format).tolist() == [[1]]


def test_one_side_in_two_formats_is_refused():
    truth = [{"boxes": stating(format, [[20, 20, 40, 40]]), "labels": [0]} for format in ("XYXY", "XYWH")]
    with pytest.raises(InputError, match="mixes the box formats"):
        evaluate(truth, FOUND * 2, box_format="xyxy")
