"""What callers pass for a confidence, a count, a label or a path."""

import json

import numpy as np
import pandas
import pytest

import boxscore
from boxscore._cli import main
from locations import EXAMPLE

FILES = [str(EXAMPLE / name) for name in ("truth.json", "predictions.json")]
RESULT = boxscore.evaluate(*FILES)


def test_a_threshold_serves_as_a_confidence():
    best = RESULT.best_threshold(min_precision=0.85)
    assert RESULT.at(best) == RESULT.at(best.confidence)
    assert RESULT.to_dict(confidence=best) == RESULT.to_dict(confidence=best.confidence)
    assert RESULT.matches(confidence=best).counts["hit"] == best.tp


def test_a_count_may_be_a_sum_of_floats():
    assert boxscore.average_precision([1], [0.9], positives=np.ones(4).sum()) == 0.25
    with pytest.raises(boxscore.InputError, match=r"2\.5; give a whole number from 1 up"):
        boxscore.average_precision([1], [0.9], positives=2.5)


def test_scores_may_be_a_column_of_lists():
    scores = pandas.Series([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.4, 0.1, 0.5], [0.5, 0.1, 0.4]])
    assert boxscore.evaluate_classifier([0, 1, 2, 2], scores=scores).metrics()["accuracy"] == 3 / 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RESULT.ap(label=np.array([1, 2])), "does not name one class"),
        (lambda: RESULT.matches().cell(np.array([1, 2]), None), "does not name one class"),
        (lambda: RESULT.matches().where(image_id=np.array([1, 2])), "does not name one image"),
        (lambda: RESULT.ap(max_detections=300), r"replace\(max_detections=300\)"),
        (lambda: RESULT.confusion(confidence={1: 0.3}), "give one number"),
        (lambda: RESULT.save(""), "give a path"),
        (lambda: RESULT.save("out", images=3), "give a path"),
        (lambda: RESULT.matches().save(None), "give a path"),
        (lambda: boxscore.Evaluator(box_format="xyxy").save(None), "give a path"),
        (lambda: boxscore.Evaluator.load(None), "give a path"),
    ],
)
def test_refusals(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(boxscore.InputError, match=message):
        call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("typed", ["0.5 0.75", "0.5,0.75", "0.5, 0.75", "0,5 0,75"])
def test_thresholds_as_they_are_typed(typed, capsys):
    assert main(["eval", *FILES, "--json", "--iou", *typed.split()]) == 0
    assert json.loads(capsys.readouterr().out)["protocol"]["iou_thresholds"] == [0.5, 0.75]


def test_changing_an_answer_leaves_the_result_as_it_was():
    result = boxscore.evaluate(*FILES, protocol="yolov5")
    before = result.to_dict()
    result.printed_point.per_class.clear()
    assert result.to_dict() == before
