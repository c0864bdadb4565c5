"""Top-k accuracy from scores: against the twin and scikit-learn, whole and batch by batch."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import top_k_accuracy_score

from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore._reference import classifier as reference
from classifier_problems import SCORES, WEIGHTS, assert_close
from locations import DATA

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")


@st.composite
def tied_problems(draw):
    classes = draw(st.integers(3, 8))
    sample = st.tuples(
        st.integers(0, classes - 1), st.lists(SCORES, min_size=classes, max_size=classes), WEIGHTS
    )
    truth, scores, weights = zip(*draw(st.lists(sample, min_size=1, max_size=12)), strict=True)
    return list(truth), list(scores), [1.0, *weights[1:]]


def every_k(result):
    return [result.top_k_accuracy(k) for k in range(1, 10)]


@given(tied_problems(), st.booleans())
def test_the_engine_agrees_with_the_twin(problem, weighted):
    truth, scores, weights = problem
    result = evaluate_classifier(truth, scores=scores, weights=weights if weighted else None)
    each = weights if weighted else [1.0] * len(truth)
    assert_close(every_k(result), [reference.top_k_accuracy(truth, scores, each, k) for k in range(1, 10)])
    assert result.top_k_accuracy(1) == result.metrics()["accuracy"]
    assert result.top_k_accuracy(5) == result.metrics()["top5_accuracy"] <= 1


@given(tied_problems(), st.integers(0, 12), st.sampled_from([None, 4]), st.booleans())
def test_batches_bins_merges_and_pickles_change_no_bit(problem, cut, bins, one_hot):
    truth, scores = np.array(problem[0]), np.array(problem[1])
    expected = every_k(evaluate_classifier(truth, scores=scores))
    if one_hot:
        # Scores outside 0 to 1 make one-hot truth multi-class.
        truth, scores = np.eye(scores.shape[1])[truth], scores.round(2) + 40
        expected = every_k(evaluate_classifier(truth, scores=scores))
    first, second = (ClassifierEvaluator(bins=bins, classes=range(scores.shape[1])) for _ in range(2))
    for sample in range(len(truth)):
        (first if sample < cut else second).update(truth[sample : sample + 1], scores[sample : sample + 1])
    result = pickle.loads(pickle.dumps(first)).merge(second).compute()
    assert every_k(result) == every_k(pickle.loads(pickle.dumps(result))) == expected


def test_scikit_learn_differs_only_in_giving_a_tie_to_the_last_class():
    random = np.random.default_rng(0)
    # More samples than the engine takes in one block.
    truth, scores, weights = random.integers(0, 9, 5000), random.random((5000, 9)), random.random(5000)
    for k in (1, 2, 5):
        theirs = top_k_accuracy_score(truth, scores, k=k, sample_weight=weights)
        assert_close(evaluate_classifier(truth, scores=scores, weights=weights).top_k_accuracy(k), theirs)
        ours = evaluate_classifier(truth, scores=scores.round(1)).top_k_accuracy(k)
        assert_close(ours, top_k_accuracy_score(8 - truth, scores.round(1)[:, ::-1], k=k))
        assert ours != top_k_accuracy_score(truth, scores.round(1), k=k)


def test_each_kind_of_problem():
    binary = evaluate_classifier([0, 0, 1, 1], scores=[0.1, 0.5, 0.5, 0.9])
    assert every_k(binary)[:5] == [0.75, 1, 1, 1, 1]
    assert "top-5" not in str(binary)
    labels = evaluate_classifier([0, 1, 2, 2], predicted=[0, 1, 2, 0])
    assert_close(every_k(labels)[:5], [0.75, *[math.nan] * 4])
    multi_label = evaluate_classifier([[1, 1, 0], [0, 1, 0]], scores=[[0.9, 0.8, 0.1], [0.2, 0.9, 0.1]])
    assert np.isnan(every_k(multi_label)).all()
    assert multi_label.to_dict()["metrics"]["top5_accuracy"] is None
    six = evaluate_classifier(range(6), scores=np.tile(np.arange(6, 0, -1) / 21, (6, 1)), predicted=range(6))
    assert every_k(six)[:6] == [1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1]
    assert "accuracy 1.000  top-5 0.833" in str(six)


@pytest.mark.parametrize("k", [0, -1, 1.5, "5", True, None, 2**70])
def test_k_is_a_whole_number_from_one(k):
    with pytest.raises(InputError, match="k is"):
        evaluate_classifier([0, 1], scores=[0.1, 0.9]).top_k_accuracy(k)


def test_released_bins_hold_no_ranks_however_many_samples_follow():
    old = pickle.loads((DATA / "pickles" / "classifier-multi-class-binned.pickle").read_bytes())
    classes = len(old.compute().per_class()["label"])
    new = pickle.loads(pickle.dumps(old))
    new.reset()
    labels = old.compute().per_class()["label"]
    new.update(labels, np.eye(classes))
    assert new.compute().top_k_accuracy(2) == 1
    before = old.compute()
    old.update(labels, np.eye(classes))
    for result in (before, old.compute(), new.merge(old).compute()):
        assert result.top_k_accuracy(1) == result.metrics()["accuracy"]
        assert math.isnan(result.top_k_accuracy(2))
        assert result.top_k_accuracy(classes) == 1
