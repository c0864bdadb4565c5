"""`evaluate_classifier` and `compat.sklearn` against scikit-learn."""

from __future__ import annotations

import inspect
import subprocess
import sys
from typing import Any

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from boxscore import InputError
from boxscore.compat.sklearn import roc_auc_score
from classifier_problems import Problem, assert_close, problems

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


@given(problems(), st.sampled_from(["macro", "weighted", "micro"]))
def test_decisions(problem: Problem, average: str) -> None:
    result, pair = problem.result(), (problem.truth, problem.predicted)
    options = {"sample_weight": problem.weights, "labels": list(range(problem.classes))}
    expected = metrics.precision_recall_fscore_support(
        *pair,
        average=average,
        sample_weight=problem.weights,
        zero_division=np.nan if average == "micro" else 0,
    )
    found = result.metrics(average=average)
    assert_close([found["precision"], found["recall"], found["f1"]], expected[:3])
    assert_close(found["accuracy"], metrics.accuracy_score(*pair, sample_weight=problem.weights))
    if problem.task != "multi-label":
        assert_close(result.confusion().counts, metrics.confusion_matrix(*pair, **options))


@given(problems())
def test_rankings(problem: Problem) -> None:
    result, weighed = problem.result(), {"sample_weight": problem.weights}
    for label in [1] if problem.task == "binary" else range(problem.classes):
        hits, scores, weights = map(np.array, zip(*problem.samples(label), strict=True))
        if len(set(hits[weights > 0])) < 2:
            continue
        roc, curve = result.roc(label=label), result.pr_curve(label=label)
        expected = metrics.roc_curve(hits, scores, drop_intermediate=False, **weighed)
        assert_close([roc.fpr, roc.tpr, roc.confidence], expected)
        precision, recall, _ = metrics.precision_recall_curve(hits, scores, **weighed)
        assert_close([curve.precision, curve.recall], [precision[-2::-1], recall[-2::-1]])
        assert_close(curve.ap, metrics.average_precision_score(hits, scores, **weighed))
        assert_close(result.roc_auc(label=label), metrics.roc_auc_score(hits, scores, **weighed))


def assert_same(truth: Any, scores: Any, **options: Any) -> None:
    """The same value, or the same kind of refusal."""
    try:
        expected = metrics.roc_auc_score(truth, scores, **options)
    except (ValueError, NotImplementedError) as error:
        with pytest.raises(InputError if isinstance(error, ValueError) else NotImplementedError):
            roc_auc_score(truth, scores, **options)
    else:
        assert_close(roc_auc_score(truth, scores, **options), expected)


@settings(max_examples=max(300, settings().max_examples))
@given(
    problems(),
    st.sampled_from(["macro", "weighted", "micro", "samples", None]),
    st.sampled_from([None, None, 1.0, 0.3]),
    st.sampled_from(["ovr", "ovo"]),
)
def test_drop_in(problem: Problem, average: str | None, max_fpr: float | None, multi_class: str) -> None:
    scores, labels = problem.scores, None
    if problem.task == "multi-class":
        scores, labels = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True), range(problem.classes)
        # With no pair of classes, scikit-learn's weighted mean divides by zero.
        assume(len(set(problem.truth)) > 1)
    options = {"average": average, "max_fpr": max_fpr, "multi_class": multi_class, "labels": labels}
    assert_same(problem.truth, scores, sample_weight=problem.weights, **options)


SCORES = [0.1, 0.5, 0.5, 0.9]
THREE = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.4, 0.2, 0.4], [0.3, 0.3, 0.4]]


@pytest.mark.parametrize(
    ("truth", "scores", "options"),
    [
        (["b", "b", "a", "a"], SCORES, {}),
        ([2, 7, 2, 7], SCORES, {}),
        ([-1.0, -1.0, 1.0, 1.0], SCORES, {}),
        ([[0], [0], [1], [1]], np.reshape(SCORES, (4, 1)), {}),
        ([0, 0, 1, 1], [False, True, True, True], {}),
        ([0, 0, 1, 1], np.array(SCORES, np.float16), {}),
        ([0, 0, 1, 1], np.array(SCORES, ">f8")[::-1], {}),
        (np.array([0, 0, 1, 1], bool)[::-1], np.array(THREE)[:, 1], {}),
        ([0, 1, 0, 1], np.arange(4) + 2**60, {}),
        ([0.5, 0.5, 1.5, 1.5], SCORES, {}),
        ([0, 0.5, 1, 1], SCORES, {}),
        ([0, 0, 1, np.nan], SCORES, {}),
        ([0, 0, 1, 1], [0.1, np.inf, 0.5, 0.9], {}),
        ([0, 0, 1], SCORES, {}),
        ([], [], {}),
        ([0, 0, 1, 1], np.transpose([SCORES, SCORES]), {}),
        ([0, 0, 1, 1], SCORES, {"max_fpr": 0}),
        ([0, 0, 1, 1], SCORES, {"average": "binary"}),
        ([0, 0, 1, 1], SCORES, {"sample_weight": [0, 0, 0, 0]}),
        ([[1, -1], [-1, 1], [1, 1], [-1, 1]], np.array(THREE)[:, :2], {"average": "micro"}),
        ([0, 1, 2, 2], THREE, {}),
        ([0, 1, 2, 2], SCORES, {"multi_class": "ovr"}),
        ([0, 1, 2, 2], np.multiply(THREE, 2), {"multi_class": "ovr"}),
        ([0, 1, 1, 1], THREE, {"multi_class": "ovr"}),
        (["c", "b", "a", "c"], THREE, {"multi_class": "ovo"}),
        ([0, 1, 2, 2], THREE, {"multi_class": "ovr", "labels": [2, 1, 0]}),
        ([0, 1, 2, 2], THREE, {"multi_class": "ovr", "labels": [0, 1, 1]}),
        ([0, 1, 2, 2], THREE, {"multi_class": "ovr", "labels": [0, 1, 3]}),
    ],
)
def test_drop_in_edge_cases(truth: Any, scores: Any, options: dict[str, Any]) -> None:
    assert_same(truth, scores, **options)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("decimals", [1, 12])
def test_drop_in_across_chunks(dtype: Any, decimals: int) -> None:
    rng = np.random.default_rng(0)
    truth = rng.random(200_000) < 0.3
    assert_same(truth, rng.normal(truth).round(decimals).astype(dtype))


def test_drop_in_signature_warning_and_message() -> None:
    def shape(function: Any) -> list[Any]:
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    assert shape(roc_auc_score) == shape(metrics.roc_auc_score)
    with pytest.warns(UndefinedMetricWarning, match="Only one class"):
        assert np.isnan(roc_auc_score([1, 1], [0.2, 0.4]))
    with pytest.raises(InputError, match=r"y_score\[1\] is NaN"):
        roc_auc_score([0, 1], [0.2, np.nan])


def test_importing_boxscore_loads_no_other_library() -> None:
    code = (
        "import sys, numpy; before = set(sys.modules); import boxscore; "
        "assert 'boxscore.compat' not in sys.modules; import boxscore.compat.sklearn; "
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before}; "
        "print(loaded - sys.stdlib_module_names - {'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{'boxscore'}"
