"""`compat.sklearn` against scikit-learn: the same values, types, warnings and refusals."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from boxscore.compat import sklearn as drop_in
from classifier_problems import assert_close, problems
from sklearn_calls import SPELLINGS, assert_same, decisions

RATES = ("precision_score", "recall_score", "f1_score", "jaccard_score")
WITH_BETA = ("fbeta_score", "precision_recall_fscore_support")
CURVES = ("roc_curve", "precision_recall_curve", "det_curve")
many = settings(max_examples=max(150, settings().max_examples))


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
    st.sampled_from([*RATES, *WITH_BETA, WITH_BETA[-1]]),
    st.sampled_from([None, "binary", "micro", "macro", "weighted", "samples"]),
    st.sampled_from(["warn", "warn", 0, 1.0, np.nan]),
    st.sampled_from([1, 0, 0.5, 2, np.inf]),
)
def test_rates(case, name, average, zero_division, beta):
    truth, predicted, weights, labels, positive = case
    options = {"beta": beta} if name in WITH_BETA else {}
    options.update(labels=labels, pos_label=positive, average=average, zero_division=zero_division)
    assert_same(name, truth, predicted, sample_weight=weights, **options)


@given(decisions(), st.sampled_from([None, "true", "pred", "all"]))
def test_confusion_and_accuracy(case, normalize):
    truth, predicted, weights, labels, _ = case
    assert_same("accuracy_score", truth, predicted, sample_weight=weights, normalize=bool(normalize))
    assert_same(
        "confusion_matrix", truth, predicted, sample_weight=weights, labels=labels, normalize=normalize
    )


@given(decisions(), st.booleans(), st.sampled_from([np.float64, np.float32, np.int64, bool]))
def test_each_labels_matrix(case, samplewise, dtype):
    truth, predicted, weights, labels, _ = case
    options = {"labels": labels, "sample_weight": None if weights is None else weights.astype(dtype)}
    assert_same("multilabel_confusion_matrix", truth, predicted, samplewise=samplewise, **options)


@given(
    decisions("multi-label"),
    st.sampled_from([sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]),
    st.booleans(),
)
def test_sparse_matrices_count_as_dense_ones(case, form, samplewise):
    truth, predicted, weights, labels, _ = case
    options = {"labels": labels, "sample_weight": weights, "samplewise": samplewise}
    expected = drop_in.multilabel_confusion_matrix(truth, predicted, **options)
    for sides in ((form(truth), form(predicted)), (truth, form(predicted))):
        np.testing.assert_array_equal(
            drop_in.multilabel_confusion_matrix(*sides, **options), expected, strict=True
        )
    assert drop_in.accuracy_score(form(truth), form(predicted)) == drop_in.accuracy_score(truth, predicted)


def test_a_sparse_matrix_is_never_made_dense_or_changed():
    size = 200_000
    truth, predicted = sparse.eye_array(size, format="csr"), sparse.eye_array(size, format="csr")
    predicted.data[::4] = 0
    for average in ("micro", "samples"):
        assert drop_in.jaccard_score(truth, predicted, average=average) == 0.75
    assert predicted.nnz == size
    predicted.data[5] = 0.3
    with pytest.raises(ValueError, match=r"y_pred\[5, 5\] is 0.3"):
        drop_in.jaccard_score(truth, predicted, average="micro")


@pytest.mark.parametrize("name", ["accuracy_score", "confusion_matrix", *RATES[:3], WITH_BETA[-1]])
def test_the_functions_of_released_scorers_unpickle(name):
    assert pickle.loads(f"cboxscore.compat.sklearn._decisions\n{name}\n.".encode()) is getattr(drop_in, name)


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
        (np.array(["b", "名", "", "名", "ab", "b"])[::-2], np.array([["b"], ["ab"], ["名"]], ">U9"), {}),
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
        (FLAGS * 0, FLAGS * 0, {"sample_weight": [1, 2, 3, 4]}),
        (FLAGS, FLAGS, {"sample_weight": [0, 2, 0, 0]}),
        (FLAGS.astype(bool), np.asfortranarray(FLAGS[::-1], float), {}),
    ],
)
def test_odd_decisions(truth, predicted, options):
    for name in (
        "accuracy_score",
        "confusion_matrix",
        "f1_score",
        "precision_recall_fscore_support",
        "multilabel_confusion_matrix",
        "balanced_accuracy_score",
        "matthews_corrcoef",
        "cohen_kappa_score",
        "classification_report",
    ):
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
        ("multilabel_confusion_matrix", ([0, 1], [0, 0]), {"samplewise": True}),
        ("multilabel_confusion_matrix", ([0, 1], [1, 0]), {"labels": [1, 7, 1]}),
        ("multilabel_confusion_matrix", (FLAGS, FLAGS), {"labels": [-1]}),
        ("cohen_kappa_score", ([0, 1], [0, 0]), {"weights": "cubic"}),
        ("cohen_kappa_score", ([0, 1], [0, 0]), {"replace_undefined_by": 2}),
        ("cohen_kappa_score", ([0, 1, 2], [0, 2, 2]), {"labels": [2, 0, 2, 1], "weights": "linear"}),
        ("det_curve", ([0, 0, 1, 1], SCORES, 0, [1, 2, 3, 4], True), {}),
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
        ("fbeta_score", "ab", {"beta": 2, "pos_label": "a"}),
        ("jaccard_score", "abc", {"average": "weighted"}),
        ("balanced_accuracy_score", "abc", {"adjusted": True}),
        ("matthews_corrcoef", "abc", {}),
        ("cohen_kappa_score", "abc", {"weights": "quadratic"}),
        ("top_k_accuracy_score", "abc", {"response_method": "decision_function"}),
        ("log_loss", "ab", {"response_method": "predict_proba", "greater_is_better": False}),
        ("brier_score_loss", "ab", {"response_method": "predict_proba", "pos_label": "a"}),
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
