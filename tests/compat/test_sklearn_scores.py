"""Log loss, the Brier score and top-k accuracy: the engine, the twins and scikit-learn."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from boxscore import _core
from boxscore._reference import classifier, losses
from boxscore.compat import sklearn as drop_in
from classifier_problems import assert_close, problems
from sklearn_calls import SPELLINGS, assert_same

pytestmark = pytest.mark.filterwarnings("ignore")

each_library = pytest.mark.parametrize("library", [drop_in, metrics], ids=["engine", "scikit-learn"])


@st.composite
def forecasts(draw):
    """A problem whose scores are probabilities of some width, often 0 or 1, which may not sum to 1."""
    problem = draw(problems())
    scores = np.abs(problem.scores)
    scores = np.where(scores > 1, scores % 1, scores)
    if scores.ndim == 2 and scores.any(axis=1).all() and draw(st.booleans()):
        scores /= scores.sum(axis=1, keepdims=True)
    problem.scores = scores.astype(draw(st.sampled_from("efd")), order=draw(st.sampled_from("CF")))
    return problem


@each_library
@given(forecasts())
def test_the_twins_of_the_losses(library, problem):
    bits, rows = problem.scores.itemsize * 8, problem.scores.reshape(len(problem.truth), -1).tolist()
    truth = [set(np.flatnonzero(row)) for row in problem.hits]
    labels = None if problem.task == "multi-label" else range(problem.classes)
    given = {"labels": labels, "sample_weight": problem.each_weight}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        log_loss = library.log_loss(problem.truth, problem.scores, **given)
    assert (not caught) == all(losses.sums_to_one(row, bits) for row in rows)
    brier = library.brier_score_loss(problem.truth, problem.scores, scale_by_half=False, **given)
    for found, twin in ((log_loss, losses.log_loss), (brier, losses.squared_error)):
        each = [twin(*sample, bits) for sample in zip(truth, rows, strict=True)]
        # Logarithms and sums of three may differ in their last bits.
        tolerance = max(4 * losses.EPSILON[bits], 1e-14)
        assert found == pytest.approx(classifier.mean(each, problem.each_weight), rel=tolerance, abs=0)


def test_every_half_precision_probability_rounds_as_in_the_twin():
    halves = np.arange(0x3C01, dtype=np.uint16).view(np.float16).astype(np.float32)[:, None]
    found, _ = _core.sample_losses(np.zeros(len(halves), np.uint32), halves, half=True, log=None)
    assert found.tolist() == [losses.squared_error({0}, row, 16) for row in halves.tolist()]


@each_library
@given(problems("binary", "multi-class"), st.integers(1, 4), st.booleans())
def test_the_twin_of_top_k(library, problem, k, clipped):
    scores = problem.scores.clip(0, 1) if clipped else problem.scores
    rows = scores.reshape(len(scores), -1).tolist()
    options = {"k": k, "labels": range(problem.classes), "sample_weight": problem.weights}
    assert_close(
        library.top_k_accuracy_score(problem.truth, scores, **options),
        classifier.sklearn_top_k_accuracy(problem.truth.tolist(), rows, problem.each_weight, k),
    )


@given(forecasts(), st.sampled_from(SPELLINGS), st.data())
def test_labels_and_warnings(problem, spelling, data):
    truth = problem.truth if problem.task == "multi-label" else np.array(spelling)[problem.truth]
    classes = list(spelling[: problem.classes])
    labels = data.draw(st.sampled_from([sorted(classes), None, classes[::-1], sorted(spelling)]))
    given = {"labels": labels if truth.ndim == 1 else None, "sample_weight": problem.weights}
    normalize, k = data.draw(st.booleans()), data.draw(st.integers(1, 3))
    assert_same("log_loss", truth, problem.scores, normalize=normalize, **given)
    assert_same("top_k_accuracy_score", truth, problem.scores, k=k, normalize=normalize, **given)
    given["pos_label"] = data.draw(st.sampled_from([None, *spelling]))
    given["scale_by_half"] = data.draw(st.sampled_from(["auto", True, False]))
    assert_same("brier_score_loss", truth, problem.scores, **given)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("samples", "classes"), [(20_000, 30), (500, 150)])
def test_the_same_bits_in_every_width(samples, classes, dtype):
    """The larger input is shared among threads."""
    rng = np.random.default_rng(0)
    truth, scores = np.arange(samples) % classes, rng.dirichlet([0.3] * classes, samples).astype(dtype)
    for name in ("log_loss", "brier_score_loss", "top_k_accuracy_score"):
        weights = None if classes == 30 else rng.random(samples).astype(dtype)
        expected = getattr(metrics, name)(truth, scores, sample_weight=weights)
        for order in "CF":
            assert getattr(drop_in, name)(truth, scores.copy(order), sample_weight=weights) == expected


SURE = np.float32([[1, 0], [0.3, 0.7], [0.1, 0.9]])


@pytest.mark.parametrize(
    "probabilities",
    [
        SURE[::-1],
        SURE.astype(">f4"),
        SURE.round().astype(int),
        list(SURE),
        pd.DataFrame(SURE),
        pd.DataFrame(SURE, dtype="Float32"),
        pd.DataFrame({"a": SURE[:, 0], "b": SURE[:, 1] > 0.5}),
        pd.Series(SURE[:, 1]),
        pl.DataFrame(SURE),
        SURE[:, 1:],
        SURE[:2],
        SURE * 1.1,
        SURE - 0.1,
        SURE * np.nan,
        SURE[None],
        None,
    ],
)
def test_the_container_decides_the_width(probabilities):
    for name in ("log_loss", "brier_score_loss"):
        assert_same(name, [1, 0, 1], probabilities)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("log_loss", ([1, 0, 1],), {"y_pred": SURE}),
        ("log_loss", ([1, 0, 1], SURE), {"y_pred": SURE}),
        ("log_loss", ([1, 0, 1], SURE), {"labels": [0, 1, 1]}),
        ("log_loss", ([1, 1, 1], SURE), {"labels": [1]}),
        ("log_loss", (np.eye(2)[[1, 0, 1]], SURE[:, 1]), {}),
        ("log_loss", (SURE, SURE), {}),
        ("log_loss", ([True, False, True], SURE), {"sample_weight": np.int8([1, 2, 3])}),
        ("brier_score_loss", ([1, 0, 1], SURE), {"scale_by_half": "yes"}),
        ("brier_score_loss", ([0, -1, 0], SURE[:, 1]), {}),
        ("brier_score_loss", ([-1, -1, -1], SURE[:, 1]), {}),
        ("brier_score_loss", ([0, 1, 2], SURE[:, 1]), {}),
        ("top_k_accuracy_score", ([1, 0, 1], [-(2**60), 0, 2**60]), {"k": 1}),
        ("top_k_accuracy_score", ([0, 1, 2], np.eye(3, dtype=int) + 2**60), {"k": 1}),
        ("top_k_accuracy_score", ([0, 1, 2], np.eye(3)), {"k": 10**30}),
        ("top_k_accuracy_score", ([0, 1, 2], np.eye(3)), {"k": 1.0}),
        ("top_k_accuracy_score", ([0, 1, 2], np.eye(3)), {"k": 0}),
        ("top_k_accuracy_score", ([0, 1, 2], np.diag([1, np.inf, 1])), {}),
        ("top_k_accuracy_score", ([0, 1, 2], [0.1, 0.2, 0.3]), {}),
        ("top_k_accuracy_score", ([1, 0, 1], SURE), {}),
    ],
)
def test_odd_arguments(name, arguments, options):
    assert_same(name, *arguments, **options)
