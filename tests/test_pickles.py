"""Pickles that a release wrote, each beside its answer. Neither ever changes."""

import io
import json
import pickle

import pytest

import boxscore
from boxscore import Protocol
from locations import DATA
from scoring import as_then, quietly

PICKLES = DATA / "pickles"


def each(pattern):
    return pytest.mark.parametrize("path", sorted(PICKLES.glob(pattern)), ids=lambda path: path.stem)


def opened(path):
    return pickle.loads(path.read_bytes()), json.loads(path.with_suffix(".json").read_text())


class PublicNames(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("boxscore."), (module, name)
        return super().find_class(module, name)


def pickled_again(value):
    return PublicNames(io.BytesIO(pickle.dumps(value))).load()


@each("classifier-*.pickle")
def test_released_classifier_evaluators_open_whole(path):
    (evaluator, then), (other, _) = opened(path), opened(path)
    assert as_then(quietly(evaluator.compute).to_dict(), then) == then
    again = pickled_again(evaluator)
    assert quietly(again.compute).to_dict() == quietly(evaluator.compute).to_dict()
    assert quietly(again.merge(other).compute).to_dict()["samples"] == 2 * then["samples"]


@each("evaluator-*.pickle")
def test_released_evaluators_open_whole(path):
    evaluator, then = opened(path)
    for each_one in (evaluator, pickled_again(evaluator), evaluator.merge(opened(path)[0])):
        assert as_then(quietly(each_one.compute).to_dict(), then) == then


def test_released_protocols_are_todays():
    protocols, then = opened(PICKLES / "protocols.pickle")
    assert as_then([protocol.to_dict() for protocol in protocols], then) == then
    for protocol, settings in zip(protocols, then, strict=True):
        changes = {key: settings[key] for key in settings["changed"]}
        today = Protocol.preset(settings["name"]).replace(**changes)
        assert protocol == today == pickled_again(protocol)
        assert hash(protocol) == hash(today)


class Tagged(boxscore.ClassifierEvaluator):
    def __init__(self, tag):
        super().__init__(bins=8)
        self.tag = tag


def test_a_subclass_keeps_its_attributes():
    again = pickled_again(Tagged("epoch 3"))
    assert (type(again), again.tag, repr(again)) == (Tagged, "epoch 3", repr(Tagged("")))


@pytest.mark.parametrize(
    "value", [Protocol.preset("coco"), boxscore.ClassifierEvaluator()], ids=["protocol", "classifier"]
)
def test_a_newer_pickle_is_refused(value):
    with pytest.raises(boxscore.InputError, match=r"format 3.*upgrade"):
        value.__setstate__({**value.__getstate__(), "format": 3})
