"""An image that comes twice, to one evaluator or to two that are compared, must be the same image."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import boxscore
from box_files import coco_results, coco_truth
from box_scene import PREDICTIONS, TRUTHS
from boxscore import InputError, Protocol
from eval_runs import evaluate
from scoring import quietly

MASKS = Protocol.preset("coco").replace(geometry="mask")


def test_a_repeated_image_is_compared_by_its_shapes():
    full, hollow = np.ones((1, 5, 5), bool), np.ones((1, 5, 5), bool)
    hollow[0, 2, 2] = False
    evaluator = boxscore.Evaluator(box_format=None, protocol=MASKS)

    def update(true, found):
        truth = {"masks": true, "labels": [0], "area": [25]}
        evaluator.update([truth], [{"masks": found, "labels": [0], "scores": [0.9]}], image_ids=[1])

    update(full, full)
    update(full, full)
    with pytest.raises(InputError, match="with different predictions"):
        update(full, hollow)
    with pytest.raises(InputError, match="for two different images"):
        update(hollow, full)


@pytest.mark.parametrize("keep_boxes", [True, False])
def test_compare_refuses_a_truth_that_was_corrected(keep_boxes):
    moved = [TRUTHS[0], TRUTHS[1], ("b2", 0, 20, 100, 60, 58), TRUTHS[3]]
    a, b = (evaluate(coco_truth(truths), coco_results(), keep_boxes=keep_boxes) for truths in (TRUTHS, moved))
    with pytest.raises(InputError, match="image 2 has other true objects"):
        boxscore.compare(a, b, resamples=10)


def test_compare_takes_one_truth_in_another_order_and_rounding():
    rounded = [(image, label, x + 1e-4, *rest) for image, label, x, *rest in reversed(TRUTHS)]
    a = evaluate(coco_truth(), coco_results())
    b = evaluate(coco_truth(rounded), coco_results(PREDICTIONS[:1]))
    compared = quietly(boxscore.compare, a, b, resamples=10).to_dict()
    assert compared["images"] == 4


def test_threads_may_share_an_evaluator():
    evaluator = boxscore.Evaluator(box_format="xywh")
    image = {"boxes": [[0, 0, 10, 10]] * 20, "labels": list(range(20))}

    def work(id):
        evaluator.update([image], [{**image, "scores": [1 / (id + 2)] * 20}], image_ids=[id])
        return id % 20 or evaluator.compute().map

    with ThreadPoolExecutor(8) as pool:
        answers = quietly(lambda: list(pool.map(work, range(400))))
    assert answers[::20] == [pytest.approx(1)] * 20
    assert quietly(evaluator.compute).to_dict()["images"] == 400
