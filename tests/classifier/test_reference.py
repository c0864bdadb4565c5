"""The core against the plain-Python definitions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from boxscore import evaluate_classifier
from boxscore._reference import classifier as reference
from boxscore._reference import score_kind
from classifier_problems import Problem, assert_close, problems

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")


def sets(decisions: Any) -> list[set[int]]:
    return [set(np.flatnonzero(row).tolist()) if decisions.ndim == 2 else {int(row)} for row in decisions]


@given(problems())
def test_counts_and_rates(problem: Problem) -> None:
    result, labels = problem.result(), range(problem.classes)
    arguments = sets(problem.truth), sets(problem.predicted), problem.each_weight
    counts = [reference.counts(*arguments, label) for label in labels]
    rates = [reference.rates(*outcomes) for outcomes in counts]
    columns = result.per_class()
    assert_close(np.transpose([columns[key] for key in ("tp", "fp", "fn")]), counts)
    assert_close(np.transpose([columns[key] for key in ("precision", "recall", "f1")]), rates)
    assert_close(result.metrics()["accuracy"], reference.accuracy(*arguments))
    members = labels if problem.task == "multi-label" else sorted(set().union(*arguments[0], *arguments[1]))
    for average, expected in {
        "macro": reference.mean_rates(*arguments, members, weighted=False),
        "weighted": reference.mean_rates(*arguments, members, weighted=True),
        "micro": reference.rates(*map(sum, zip(*counts, strict=True))),
    }.items():
        assert_close(
            [result.metrics(average=average)[key] for key in ("precision", "recall", "f1")], expected
        )
    if problem.task != "multi-label":
        cells = reference.confusion(problem.truth, problem.predicted, problem.each_weight, problem.classes)
        assert_close(result.confusion().counts, cells)


@given(problems(), st.floats(0.01, 1))
def test_each_class_curves_and_areas(problem: Problem, max_fpr: float) -> None:
    result = problem.result()
    for label in [1] if problem.task == "binary" else range(problem.classes):
        samples = problem.samples(label)
        roc, curve = result.roc(label=label), result.confidence_curve(label=label)
        assert curve.confidence.tolist() == reference.confidences(samples)
        expected = [reference.counts_at(samples, confidence) for confidence in curve.confidence]
        assert_close(np.transpose([curve.tp, curve.fp, curve.fn]), expected)
        assert_close(np.transpose([roc.fpr, roc.tpr]), reference.roc(samples))
        assert_close([roc.auc, result.roc_auc(label=label)], [reference.auc(samples)] * 2)
        assert_close(result.roc_auc(label=label, max_fpr=max_fpr), reference.partial_auc(samples, max_fpr))
        assert_close(result.pr_curve(label=label).ap, reference.average_precision(samples))
        if problem.weights is None:
            assert_close(
                result.roc_auc_interval(label=label, level=0.8), reference.auc_interval(samples, 0.8)
            )


@given(problems("multi-class", "multi-label"))
def test_averaged_areas(problem: Problem) -> None:
    result = problem.result()
    classes = [problem.samples(label) for label in range(problem.classes)]
    pooled = [sample for samples in classes for sample in samples]
    truths = [sum(weight for hit, _, weight in samples if hit) for samples in classes]
    for key, area in (("roc_auc", reference.auc), ("average_precision", reference.average_precision)):
        assert_close(result.metrics()[key], reference.mean(list(map(area, classes))))
        assert_close(
            result.metrics(average="weighted")[key], reference.mean(list(map(area, classes)), truths)
        )
        assert_close(result.metrics(average="micro")[key], area(pooled))
    assert_close(result.roc().auc, reference.auc(pooled))


@given(problems("multi-class"), st.sampled_from(["macro", "weighted"]))
def test_one_against_one(problem: Problem, average: str) -> None:
    arguments = problem.truth.tolist(), problem.scores.tolist(), problem.each_weight
    expected = reference.one_vs_one(*arguments, weighted=average == "weighted")
    assert_close(problem.result().roc_auc(multi_class="ovo", average=average), expected)


@given(problems("binary"), st.sampled_from([0.5, 1.0, 2.0]), st.sampled_from([0.0, 0.5, 0.9]))
def test_best_threshold(problem: Problem, beta: float, min_precision: float) -> None:
    samples = problem.samples(1)
    assume(any(hit and weight for hit, _, weight in samples))
    best = problem.result().best_threshold(beta=beta, min_precision=min_precision)
    expected = reference.best_confidence(samples, beta, min_precision)
    assert (best.confidence if best.reached else None) == expected


@given(problems("binary", "multi-label"))
def test_the_reported_operating_point_is_the_sweeps(problem: Problem) -> None:
    result = problem.result()
    assert result.to_dict(confidence=0.25)["operating_point"] == pytest.approx(
        result.at(0.25).to_dict(), abs=1e-12
    )


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 2, 3, 40]),
    st.sampled_from([lambda p: p, lambda p: 0.93 * p, lambda p: 100 * p, np.log, lambda p: np.log(p) + 2]),
    st.sampled_from([1, 2, 3, 12]),
)
def test_the_kind_of_the_scores_decides(seed: int, columns: int, scale: Any, decimals: int) -> None:
    random, classes = np.random.default_rng(seed), max(columns, 2)
    truth = random.integers(0, classes, 4)
    shares = random.dirichlet(np.full(classes, 0.5), 4) + 1e-9
    scores = scale(shares[:, -columns:]).round(decimals)
    rows, result = scores.tolist(), evaluate_classifier(truth, scores=scores, classes=range(classes))
    predicted, confusion = score_kind.decisions(rows), result.to_dict()["confusion"]
    expected = predicted and reference.confusion(truth.tolist(), predicted, [1] * 4, classes)
    assert (confusion and confusion["counts"]) == expected
    if columns > 1:
        assert any(w.code == "raw-scores" for w in result.warnings) == score_kind.needs_softmax(rows)
        task = evaluate_classifier(np.eye(classes)[truth], scores=scores).to_dict()["task"]
        assert (task == "multi-class") == score_kind.one_hot_is_multi_class(rows)
