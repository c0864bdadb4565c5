"""Balanced accuracy, Matthews' correlation, kappa and Jaccard: the engine, the twins and scikit-learn."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from boxscore._reference import agreement, classifier
from boxscore.compat import sklearn as drop_in
from classifier_problems import assert_close, problems
from sklearn_calls import assert_same, decisions

pytestmark = pytest.mark.filterwarnings("ignore")

PENALTIES = [None, "linear", "quadratic"]
each_library = pytest.mark.parametrize("library", [drop_in, metrics], ids=["engine", "scikit-learn"])


@each_library
@given(problems("binary", "multi-class"), st.booleans(), st.integers(0, 2))
def test_the_twins(library, problem, adjusted, power):
    sides, weights = (problem.truth, problem.predicted), {"sample_weight": problem.weights}
    cells = classifier.confusion(*(side.tolist() for side in sides), problem.each_weight, problem.classes)
    assert_close(
        library.balanced_accuracy_score(*sides, adjusted=adjusted, **weights),
        agreement.balanced_accuracy(cells, adjusted=adjusted),
    )
    assert_close(library.matthews_corrcoef(*sides, **weights), np.nan_to_num(agreement.matthews(cells)))
    assert_close(
        library.cohen_kappa_score(*sides, labels=range(problem.classes), weights=PENALTIES[power], **weights),
        agreement.kappa(cells, power),
    )


@each_library
@given(problems())
def test_the_twin_of_jaccard(library, problem):
    truth, predicted = (
        [set(np.flatnonzero(row)) if row.ndim else {row} for row in side]
        for side in (problem.truth, problem.predicted)
    )
    labels = range(problem.classes)
    counts = [classifier.counts(truth, predicted, problem.each_weight, label) for label in labels]
    options = {"labels": labels, "average": None, "sample_weight": problem.weights}
    found = library.jaccard_score(problem.truth, problem.predicted, **options)
    assert_close(found, np.nan_to_num([classifier.jaccard(*each) for each in counts]))


@given(decisions(), st.booleans(), st.sampled_from(PENALTIES), st.sampled_from([np.nan, 0.0, -1.0]))
def test_labels_and_warnings(case, adjusted, penalty, undefined):
    truth, predicted, weights, labels, _ = case
    assert_same("balanced_accuracy_score", truth, predicted, sample_weight=weights, adjusted=adjusted)
    assert_same("matthews_corrcoef", truth, predicted, sample_weight=weights)
    options = {"labels": labels, "weights": penalty, "replace_undefined_by": undefined}
    assert_same("cohen_kappa_score", truth, predicted, sample_weight=weights, **options)


@pytest.mark.parametrize("classes", [7, 300])
def test_weights_whose_long_sums_drift(classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, classes, 50_000)
    predicted = np.where(rng.random(len(truth)) < 0.3, rng.permutation(truth), truth)
    weights = np.full(len(truth), 0.1)
    for name in ("balanced_accuracy_score", "matthews_corrcoef", "cohen_kappa_score"):
        found, expected = (
            getattr(each, name)(truth, predicted, sample_weight=weights) for each in (drop_in, metrics)
        )
        assert found == pytest.approx(expected, abs=1e-14)


def test_more_classes_than_a_matrix_could_hold():
    size = 100_000
    truth = np.arange(size)
    predicted = np.where(truth % 4 < 2, truth ^ 1, truth)
    assert drop_in.balanced_accuracy_score(truth, predicted) == 0.5
    assert_close(drop_in.matthews_corrcoef(truth, predicted), (size / 2 - 1) / (size - 1))
    # Half are one place out, and chance has a mean squared distance of (size**2 - 1) / 6.
    assert_close(drop_in.cohen_kappa_score(truth, predicted, weights="quadratic"), 1 - 3 / (size**2 - 1))


@pytest.mark.parametrize("weight", [1e-99, 1e99])
def test_the_scale_of_weights_does_not_matter(weight):
    found = drop_in.matthews_corrcoef([0, 0, 1, 1], [0, 1, 1, 1], sample_weight=[weight] * 4)
    assert_close(found, 1 / math.sqrt(3))
