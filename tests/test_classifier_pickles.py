"""Pickles of `ClassifierEvaluator` that a release wrote, each beside its answer. Neither ever changes."""

import json
import pickle
from pathlib import Path

import pytest

PICKLES = sorted((Path(__file__).parent / "data" / "pickles").glob("classifier-*.pickle"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_released_pickles_open_whole(path):
    evaluator, other = (pickle.loads(path.read_bytes()) for _ in range(2))
    then, now = json.loads(path.with_suffix(".json").read_text()), evaluator.compute().to_dict()
    assert {key: now[key] for key in then} == then
    again = pickle.loads(pickle.dumps(evaluator.merge(other)))
    assert again.compute().to_dict()["samples"] == 2 * then["samples"]
