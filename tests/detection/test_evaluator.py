"""The evaluator's promises: the same bits however the work is cut up, and no state left half changed."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from scoring import bits, crowded, evaluate, evaluator_for, quietly, score, summary


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols(), st.data())
def test_batches_and_merges_in_any_order(scene, protocol, data):
    truth, predictions, ids = strategies.as_mappings(scene)
    order, size = data.draw(st.permutations(range(len(ids)))), data.draw(st.integers(1, 3))
    shards = [evaluator_for(scene, protocol) for _ in range(3)]
    for start in range(0, len(ids), size):
        batch = [[side[index] for index in order[start : start + size]] for side in (truth, predictions, ids)]
        data.draw(st.sampled_from(shards)).update(batch[0], batch[1], image_ids=batch[2])
    assert bits(quietly(shards[0].merge(*shards[1:]).compute)) == bits(score(scene, protocol))


@given(strategies.scenes(), strategies.protocols(), st.integers(1, 3))
def test_without_ids_images_rank_by_arrival(scene, protocol, size):
    truth, predictions, _ = strategies.as_mappings(scene)
    batched, whole = evaluator_for(scene, protocol), evaluator_for(scene, protocol)
    for start in range(0, len(truth), size):
        batched.update(truth[start : start + size], predictions[start : start + size])
    whole.update(truth, predictions, image_ids=range(len(truth)))
    assert bits(quietly(batched.compute)) == bits(quietly(whole.compute))


@pytest.mark.parametrize("classes", [1, 7])
@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
def test_any_thread_count(classes, protocol):
    data = crowded(classes)
    results = [evaluate(data, protocol=protocol, threads=threads) for threads in (1, 2, 7)]
    assert results[0].map > 0.05
    assert len({bits(result) for result in results}) == 1


def _map_of_crowded():
    return evaluate(crowded(7), threads=4).map


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the default only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_works_in_a_child_forked_after_use():
    expected = _map_of_crowded()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_map_of_crowded).get(timeout=120) == expected


def image(score=None):
    return {"boxes": [[0, 0, 10, 10]], "labels": [0], **({} if score is None else {"scores": [score]})}


MISS = {"boxes": [], "labels": [], "scores": []}


def test_threads_may_share_an_evaluator():
    evaluator = boxscore.Evaluator(box_format="xyxy")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id: evaluator.update([image()], [image(id / 200)], image_ids=[id]), range(200)))
    assert evaluator.compute().at(0).tp == 200


def test_threads_may_compute_while_others_update():
    evaluator = boxscore.Evaluator(box_format="xyxy")

    def step(id):
        evaluator.update([image()], [image(id / 200)], image_ids=[id])
        return id % 7 or quietly(evaluator.compute).at(0).fp

    with ThreadPoolExecutor(4) as pool:
        assert not any(list(pool.map(step, range(200)))[::7])
    assert evaluator.compute().at(0).tp == 200


def test_saving_does_not_wait_for_the_call_that_a_signal_interrupted():
    evaluator = boxscore.Evaluator(box_format="xyxy")
    evaluator.update([image()], [image(0.5)])
    with ThreadPoolExecutor(1) as pool, evaluator._ledgers._lock:
        saved = pool.submit(pickle.dumps, evaluator).result(timeout=30)
    assert quietly(pickle.loads(saved).compute).at(0).tp == 1


@pytest.mark.parametrize("with_ids", [False, True])
def test_batches_that_wait_to_be_matched_give_what_those_matched_at_once_give(with_ids):
    """There are enough boxes that some batches are matched in the loop, and the rest only by `compute`."""
    rng = np.random.default_rng(0)
    evaluators = [boxscore.Evaluator(box_format="xywh", keep_boxes=keep) for keep in (True, False)]
    for step in range(40):
        boxes = rng.integers(0, 30, (9, 1000, 4)).astype(float)
        labels, scores = rng.integers(0, 5, (9, 1000)), rng.random((9, 1000)).round(2)
        truth = [{"boxes": boxes[at, :9], "labels": labels[at, :9]} for at in range(9)]
        found = [{"boxes": boxes[at], "labels": labels[at], "scores": scores[at]} for at in range(9)]
        for evaluator in evaluators:
            ids = np.arange(9) * 40 + step if with_ids else None
            evaluator.update(truth[:8], found[:8], image_ids=None if ids is None else ids[:8])
            # With ids, this batch repeats an image.
            evaluator.update(truth[7:], found[7:], image_ids=None if ids is None else ids[7:])
        # The caller's arrays are free at once.
        boxes[:] = -1
    waited, at_once = (quietly(evaluator.compute) for evaluator in evaluators)
    assert summary(waited) == summary(at_once)
    assert {"capped", "empty-boxes"} <= {warning.code for warning in at_once.warnings}


def test_a_result_is_not_changed_by_later_batches_or_by_its_arrays():
    evaluator, found = (
        boxscore.Evaluator(box_format="xyxy"),
        {**image(0.9), "boxes": np.array([[0.0, 0, 10, 10]])},
    )
    evaluator.update([image()], [found])
    first = evaluator.compute()
    found["boxes"][:] = 500
    evaluator.update([image()], [MISS])
    assert (first.ar(), first.confusion().counts.tolist()) == (1, [[1, 0], [0, 0]])
    assert quietly(evaluator.compute).ar() == 0.5
    evaluator.reset()
    with pytest.warns(boxscore.BoxscoreWarning, match="no object"):
        assert np.isnan(evaluator.compute().map)


def test_evaluators_results_and_inputs_pickle():
    data = crowded(3, images=20)
    evaluator = boxscore.Evaluator(box_format="xywh", protocol="yolov5")
    evaluator.update(*data)
    result = quietly(evaluator.compute)
    assert bits(pickle.loads(pickle.dumps(result))) == bits(result)
    assert bits(quietly(pickle.loads(pickle.dumps(evaluator)).compute)) == bits(result)


def test_without_boxes_only_their_questions_are_refused():
    data = crowded(3, images=20)
    lean, full = evaluate(data, keep_boxes=False), evaluate(data)
    assert lean.to_dict() == {**full.to_dict(), "confusion": None}
    assert lean.roc(level="image").tpr.tolist() == full.roc(level="image").tpr.tolist()
    for question in (lean.confusion, lambda: lean.roc(level="object")):
        with pytest.raises(boxscore.InputError, match="keep_boxes"):
            question()


def test_refused_merges_change_nothing():
    evaluator, twin = boxscore.Evaluator(box_format="xyxy"), boxscore.Evaluator(box_format="xyxy")
    evaluator.update([image()], [image(0.9)], image_ids=[1])
    twin.update([image()] * 2, [MISS] * 2, image_ids=[2, 1])
    for other, message in [
        (twin, "image 1 is given twice"),
        (boxscore.Evaluator(box_format="xyxy", protocol="voc07"), "one protocol"),
        (boxscore.Evaluator(box_format="xyxy", classes=["cat"]), "classes"),
        ([twin], "cannot merge a list"),
        (evaluator, "into itself"),
    ]:
        with pytest.raises(boxscore.InputError, match=message):
            evaluator.merge(other)
    assert evaluator.compute().ar() == 1


@pytest.mark.parametrize(("true", "predicted"), [("Cat", "cat"), ("1", 1), (1, "1")])
def test_spellings_are_joined_across_batches(true, predicted):
    box = {"boxes": [[0, 0, 10, 10]]}
    truth = [{**box, "labels": [true]}, {}]
    predictions = [{**box, "labels": [predicted], "scores": [score]} for score in (0.5, 0.9)]
    evaluator = boxscore.Evaluator(box_format="xyxy")
    for image in (1, 0):
        evaluator.update([truth[image]], [predictions[image]], image_ids=[image])
    result, whole = evaluator.compute(), boxscore.evaluate(truth, predictions, box_format="xyxy")
    assert result.map == pytest.approx(0.5)
    assert result.to_dict() == whole.to_dict()
    assert result.matches(confidence=0).to_dict() == whole.matches(confidence=0).to_dict()
