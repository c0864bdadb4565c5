"""`compat.sklearn` against scikit-learn: the same values, types, warnings and refusals."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from boxscore import InputError
from boxscore.compat import sklearn as drop_in
from classifier_problems import assert_close, problems

pytest.importorskip("sklearn", minversion="1.9", reason="earlier releases have other edge cases")

RATES = ("precision_score", "recall_score", "f1_score", "precision_recall_fscore_support")
CURVES = ("roc_curve", "precision_recall_curve")
SPELLINGS = [(0, 1, 2, 3), (-1, 1, 5, 2**40), (2.0, 1.0, 7.0, 0.0), ("b", "a", "", "B")]
many = settings(max_examples=max(150, settings().max_examples))


def outcome(function, arguments, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = function(*arguments, **options)
    # What filters match on: the category and the opening words.
    issued = {
        (issubclass(each.category, UndefinedMetricWarning), str(each.message)[:24])
        for each in caught
        if issubclass(each.category, UserWarning)
    }
    return value if isinstance(value, tuple) else (value,), issued


def assert_same(name, *arguments, **options):
    try:
        expected, expected_warnings = outcome(getattr(metrics, name), arguments, options)
    except ValueError:
        with pytest.raises(InputError):
            outcome(getattr(drop_in, name), arguments, options)
        return
    found, found_warnings = outcome(getattr(drop_in, name), arguments, options)
    assert found_warnings == expected_warnings
    for part, expected_part in zip(found, expected, strict=True):
        if isinstance(expected_part, np.ndarray):
            assert part.dtype == expected_part.dtype
        else:
            assert part is None if expected_part is None else type(part) is float
        if expected_part is not None:
            assert_close(part, expected_part)


@st.composite
def decisions(draw):
    """`(truth, predicted, weights, labels, one label)`. The labels need not occur."""
    problem = draw(problems())
    spelling = range(problem.classes) if problem.task == "multi-label" else draw(st.sampled_from(SPELLINGS))
    pair = [problem.truth, problem.predicted]
    if problem.task != "multi-label":
        pair = [np.array(spelling)[side] for side in pair]
    label = st.sampled_from(spelling)
    return (*pair, problem.weights, draw(st.none() | st.lists(label, min_size=1, unique=True)), draw(label))


@pytest.mark.parametrize("name", drop_in.__all__)
def test_signature(name):
    def shape(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    function = getattr(drop_in, name)
    assert shape(function) == shape(getattr(metrics, name))
    assert function.__name__ == name
    assert pickle.loads(pickle.dumps(function)) is function


@settings(max_examples=2 * many.max_examples)
@given(
    decisions(),
    st.sampled_from([*RATES, RATES[-1]]),
    st.sampled_from([None, "binary", "micro", "macro", "weighted", "samples"]),
    st.sampled_from(["warn", "warn", 0, 1.0, np.nan]),
    st.sampled_from([1, 0, 0.5, 2, np.inf]),
)
def test_rates(case, name, average, zero_division, beta):
    truth, predicted, weights, labels, positive = case
    options = {"beta": beta} if name == RATES[-1] else {}
    options.update(labels=labels, pos_label=positive, average=average, zero_division=zero_division)
    assert_same(name, truth, predicted, sample_weight=weights, **options)


@given(decisions(), st.sampled_from([None, "true", "pred", "all"]))
def test_confusion_and_accuracy(case, normalize):
    truth, predicted, weights, labels, _ = case
    assert_same("accuracy_score", truth, predicted, sample_weight=weights, normalize=bool(normalize))
    assert_same(
        "confusion_matrix", truth, predicted, sample_weight=weights, labels=labels, normalize=normalize
    )


@many
@given(
    problems("binary", "multi-class"),
    st.sampled_from(CURVES),
    st.sampled_from(SPELLINGS),
    st.sampled_from([None, 0, 1]),
    st.sampled_from([np.float64, np.float32, np.float16, np.int64, bool]),
    st.booleans(),
)
def test_curves(problem, name, spelling, positive, dtype, drop):
    scores = problem.scores.reshape(len(problem.truth), -1)[:, 0].astype(dtype)
    options = {"pos_label": None if positive is None else spelling[positive], "drop_intermediate": drop}
    assert_same(name, np.array(spelling)[problem.truth], scores, sample_weight=problem.weights, **options)


@many
@given(
    problems(), st.sampled_from([None, "micro", "macro", "weighted", "samples"]), st.sampled_from([1, 1, 0])
)
def test_average_precision(problem, average, positive):
    options = {"average": average, "pos_label": positive, "sample_weight": problem.weights}
    assert_same("average_precision_score", problem.truth, problem.scores, **options)


@given(st.lists(st.tuples(st.integers(-3, 3), st.floats(-9, 9)), max_size=6), st.sampled_from([1, -1, None]))
def test_auc(points, direction):
    points = points if direction is None else sorted(points)[::direction]
    assert_same("auc", [x for x, _ in points], [y for _, y in points])


FLAGS = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 0], [0, 1, 0]])
SCORES = [0.1, 0.5, 0.5, 0.9]


@pytest.mark.parametrize(
    ("truth", "predicted", "options"),
    [
        ([True, False, True], [1, 0, 0], {}),
        (pd.Series(["a", "b", "a"], dtype="category"), pd.Series(["a", "a", "c"]), {}),
        (pd.Series([1, 0, 1], dtype="Int64"), np.array([[1.0], [1.0], [0.0]]), {}),
        (np.array([-128, 127] * 100, np.int8), np.array([127, 255] * 100, np.uint8), {}),
        ([2**62, 2**62 + 1], [2**62, 2**62], {}),
        (["a", "a"], ["a", "a"], {}),
        ([0, 1, 1], [0, 1, 0], {"sample_weight": [1, 2, 3]}),
        ([0, 1, 1], [0, 1, 0], {"sample_weight": [0, 0, 0]}),
        ([0, 1, 1], [0, 1, 0], {"sample_weight": [1, 2]}),
        ([0, 1, 1], [0, 1], {}),
        ([0, 1, 1], [0.2, 0.7, 0.4], {}),
        ([0, 1, np.nan], [0, 1, 1], {}),
        ([0, 1, 1], ["0", "1", "1"], {}),
        ([], [], {}),
        ([0, 1, 1, 0], FLAGS, {}),
        (FLAGS * [1, 2, 3], FLAGS, {}),
        (FLAGS.astype(bool), np.asfortranarray(FLAGS[::-1], float), {}),
    ],
)
def test_odd_decisions(truth, predicted, options):
    for name in ("accuracy_score", "confusion_matrix", "f1_score", "precision_recall_fscore_support"):
        assert_same(name, truth, predicted, **options)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("f1_score", (sparse.csr_array(FLAGS), sparse.csr_matrix(FLAGS[::-1])), {"average": "samples"}),
        ("f1_score", (FLAGS, FLAGS), {"average": None, "labels": [3]}),
        ("f1_score", ([0, 1, 2], [0, 1, 1]), {"average": "micro", "labels": [1, 1, 9]}),
        ("f1_score", ([0, 1], [0, 1]), {"average": "mean"}),
        ("f1_score", ([0, 1], [0, 1]), {"zero_division": 0.5}),
        ("f1_score", ([0, 1], [0, 1]), {"pos_label": None}),
        ("f1_score", ([0, 1], [0, 0]), {"pos_label": None, "average": "macro"}),
        ("precision_recall_fscore_support", ([0, 1], [0, 0]), {"beta": -1}),
        ("precision_recall_fscore_support", ([0, 1], [0, 0]), {"warn_for": []}),
        ("accuracy_score", ([0, 1], [0, 0]), {"normalize": "yes"}),
        ("confusion_matrix", ([0, 1], [0, 0]), {"labels": []}),
        ("confusion_matrix", ([0, 1], [0, 0]), {"labels": [1, 0, 1]}),
        ("confusion_matrix", ([0, 1], [0, 0]), {"normalize": True}),
        ("roc_curve", ([0, 0, 1, 1], [0.1, np.nan, 0.5, 0.9]), {}),
        ("roc_curve", ([0, 0, 1, 1], FLAGS), {}),
        ("roc_curve", (FLAGS, SCORES), {}),
        ("roc_curve", ([False, True, False, True], np.reshape(SCORES, (4, 1))), {"pos_label": True}),
        ("average_precision_score", ([1, 2, 2, 1], SCORES), {}),
        ("average_precision_score", (list("abba"), SCORES), {"pos_label": "b"}),
        ("average_precision_score", (list("abba"), SCORES), {}),
        ("average_precision_score", (list("cbac"), FLAGS / 2), {"average": None}),
        ("average_precision_score", (2 * FLAGS - 1, FLAGS[::-1] / 2), {}),
        ("auc", ([[0], [1], [3]], [1, np.nan, 2]), {}),
        ("auc", ([0, 1, 3], [1, 2]), {}),
    ],
)
def test_odd_arguments(name, arguments, options):
    assert_same(name, *arguments, **options)


def test_integer_scores_too_long_for_floats_stay_apart():
    scores = np.arange(4) + 2**60
    assert drop_in.precision_recall_curve([0, 1, 0, 1], scores)[2].tolist() == scores.tolist()


def test_a_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="Precision is ill-defined and being set to 0.0 due to no") as caught:
        drop_in.precision_score([0, 1], [0, 0])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "classes", "options"),
    [
        ("accuracy_score", "abc", {}),
        ("precision_score", "ab", {"pos_label": "a"}),
        ("recall_score", (0, 1), {}),
        ("f1_score", "abc", {"average": "macro"}),
        ("roc_auc_score", "abc", {"response_method": "predict_proba", "multi_class": "ovo"}),
        ("average_precision_score", "ab", {"response_method": "decision_function", "pos_label": "a"}),
        ("average_precision_score", (1, 2), {"response_method": "predict_proba"}),
    ],
)
def test_cross_validation(name, classes, options):
    positions = np.arange(60) % len(classes)
    features = np.random.default_rng(0).normal(positions)[:, None]

    def folds(module):
        scorer = metrics.make_scorer(getattr(module, name), **options)
        truth = np.array(list(classes))[positions]
        return cross_val_score(
            LogisticRegression(), features, truth, scoring=scorer, cv=2, error_score="raise"
        )

    assert_close(folds(drop_in), folds(metrics))
