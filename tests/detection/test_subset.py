"""`subset` gives what scoring those images alone would."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from locations import EXAMPLE
from scoring import evaluator_for, quietly, score


@pytest.fixture(scope="module")
def example():
    return quietly(boxscore.evaluate, EXAMPLE / "truth.json", EXAMPLE / "predictions.json")


def figures(result):
    return {key: value for key, value in result.to_dict().items() if key != "warnings"}


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols(), st.booleans(), st.data())
def test_a_subset_is_a_fresh_evaluation(scene, protocol, keep_boxes, data):
    chosen = data.draw(st.lists(st.sampled_from(scene.images), unique_by=lambda image: image.id))
    evaluator = evaluator_for(scene, protocol, keep_boxes=keep_boxes)
    for batch in (scene.images[:2], scene.images[2:]):
        truth, predictions, ids = strategies.as_mappings(replace(scene, images=batch))
        evaluator.update(truth, predictions, image_ids=ids)
    actual = quietly(evaluator.compute).subset(image.id for image in chosen)
    fresh = score(replace(scene, images=tuple(chosen)), protocol, keep_boxes=keep_boxes)
    assert figures(actual) == figures(fresh)
    if keep_boxes:
        assert actual.matches(confidence=0).to_dict() == fresh.matches(confidence=0).to_dict()


@pytest.mark.parametrize(
    "ids",
    [{2, 3, 4}, range(2, 5), np.array([4, 3, 2, 2]), ["street_02.jpg", "street_03.jpg", "street_04.jpg"]],
)
def test_images_can_be_named_in_any_usual_way(example, ids):
    assert figures(example.subset(ids)) == figures(example.subset([2, 3, 4]))


def test_a_subset_can_be_narrowed_again_and_pickled(example):
    again = pickle.loads(pickle.dumps(example.subset(range(1, 9)))).subset([2, 7])
    assert figures(again) == figures(example.subset([2, 7])) != figures(example)


def test_images_without_ids_go_by_arrival():
    evaluator = boxscore.Evaluator(box_format="xyxy")
    for right in (10, 2):
        found = {"boxes": [[0, 0, right, 10]], "labels": [0], "scores": [0.9]}
        evaluator.update([{"boxes": [[0, 0, 10, 10]], "labels": [0]}], [found])
    result = quietly(evaluator.compute)
    assert [round(result.subset([number]).map) for number in (0, 1)] == [1, 0]


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, 999], "999 is not in the result"), ([True, False], "booleans"), ("12", "image_ids")],
)
def test_refusals(example, ids, message):
    with pytest.raises(boxscore.InputError, match=message):
        example.subset(ids)


@pytest.mark.parametrize(
    ("place", "question"),
    [
        ("image_ids", lambda result: result.subset([7])),
        ("image_ids", lambda result: result.subset([True])),
        ("image_id", lambda result: result.matches().where(image_id=7)),
    ],
)
def test_a_refused_image_names_its_argument(place, question):
    image = {"boxes": [[0, 0, 9, 9]], "labels": [0]}
    result = boxscore.evaluate([image], [image | {"scores": [0.9]}], box_format="xyxy")
    with pytest.raises(boxscore.InputError) as refusal:
        question(result)
    assert (refusal.value.code, refusal.value.place) == ("argument", place)
