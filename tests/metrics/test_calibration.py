"""The reliability curve and ECE, against the twin and scikit-learn."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve

import strategies
from boxscore import InputError, evaluate_classifier
from boxscore._reference.calibration import ece, reliability
from boxscore._reference.ledger import ledger
from classifier_problems import assert_close, problems
from scoring import quietly, score

BINS = st.sampled_from([1, 2, 4, 10, 15])
FLOORS = st.sampled_from([None, 0.25, 0.5, 2.0])


def assert_as_twin(curve, samples, bins, floor):
    kept = [sample for sample in samples if floor is None or sample[1] >= floor]
    found = np.column_stack([curve.predictions, curve.confidence, curve.precision])
    np.testing.assert_allclose(found, reliability(kept, bins), rtol=0, atol=1e-11)
    assert_close(curve.ece, ece(kept, bins))


@given(problems(), BINS, FLOORS)
def test_classifiers_agree_with_the_twin(problem, bins, floor):
    problem.scores = np.where(problem.scores == 1, 1, np.abs(problem.scores) % 1)
    result, labels = quietly(problem.result), [1] if problem.task == "binary" else range(problem.classes)
    overall = [sample for label in labels for sample in problem.samples(label)]
    if problem.task == "multi-class":
        right, top = problem.predicted == problem.truth, problem.scores.max(axis=1)
        overall = list(zip(right, top, problem.each_weight, strict=True))
    assert_as_twin(result.calibration(bins=bins, confidence=floor), overall, bins, floor)
    assert_as_twin(result.calibration(label=1, bins=bins), problem.samples(1), bins, None)


@given(strategies.scenes(), strategies.protocols(), BINS, FLOORS, st.data())
def test_detectors_agree_with_the_twin(scene, protocol, bins, floor, data):
    iou = data.draw(st.sampled_from(protocol.iou_thresholds))
    label = data.draw(st.sampled_from([None, *scene.labels]))
    ledgers = [ledger(scene, protocol, each, iou) for each in scene.labels if label in (None, each)]
    samples = [(hit, score, 1.0) for one in ledgers for hit, score in zip(one.hits, one.scores, strict=True)]
    result = score(scene, protocol)
    if all(0 <= sample[1] <= 1 for sample in samples):
        assert_as_twin(
            result.calibration(label=label, iou=iou, bins=bins, confidence=floor), samples, bins, floor
        )
    else:
        with pytest.raises(InputError, match="is for probabilities"):
            result.calibration(label=label, iou=iou)


def test_the_twin_agrees_with_scikit_learn_on_the_edges_too():
    random = np.random.default_rng(0)
    scores = random.integers(0, 101, 500) / 100
    truth = random.random(500) < scores**2
    rows = np.array(reliability([(hit, score, 1.0) for hit, score in zip(truth, scores, strict=True)], 10))
    assert_close(rows[:, [2, 1]].T, calibration_curve(truth, scores, n_bins=10))


def test_by_hand_and_as_a_picture():
    curve = evaluate_classifier([0, 0, 1, 0, 1], scores=[0.0, 0.2, 0.8, 0.9, 1.0]).calibration(bins=4)
    assert_close(curve.precision, [0, math.nan, math.nan, 2 / 3])
    assert_close(curve.ece, (0.2 + 0.7) / 5)
    assert repr(pickle.loads(pickle.dumps(curve))) == "CalibrationCurve('1', 4 bins, ece=0.180)"
    line = curve.plot(Figure().add_subplot()).lines[-1]
    assert_close(line.get_xydata(), [[0.1, 0], [0.9, 2 / 3]])
    assert line.get_label() == "ECE 0.180"


def test_logits_and_bad_bins_are_refused():
    with pytest.raises(InputError, match="one score is -2; apply a sigmoid"):
        evaluate_classifier([0, 1], scores=[-2, 3], threshold=0).calibration()
    with pytest.raises(InputError, match="bins is 0"):
        evaluate_classifier([0, 1], scores=[0.2, 0.7]).calibration(bins=0)
