"""`ClassifierEvaluator`: exact without bins, and within its bound with them."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore._classifier.titles import Titled
from boxscore._reference import bins as twin
from boxscore._reference.classifier import auc
from classifier_problems import assert_close, problems

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")

ANY_SCORE = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(0, 1)
    | st.floats(0.999, 1)
    | st.floats(-8, 8, width=16)
    | st.sampled_from([0.0, -0.0, 0.3, 0.5, 1.0])
)


def in_shards(data, arrays, **options):
    """Random batches, shared among evaluators that are pickled and then merged in a random order."""
    size = len(arrays["truth"])
    cuts = sorted(data.draw(st.lists(st.integers(0, size), max_size=4)))
    shards = [ClassifierEvaluator(**options) for _ in range(3)]
    for rows in np.split(np.arange(size), cuts):
        batch = {key: values[rows] for key, values in arrays.items() if values is not None}
        shards[data.draw(st.integers(0, 2))].update(**batch)
    first, *others = (pickle.loads(pickle.dumps(shards[i])) for i in data.draw(st.permutations(range(3))))
    return first.merge(*others).compute()


def at_once(truth, scores, **options):
    evaluator = ClassifierEvaluator(**options)
    evaluator.update(truth, scores)
    return evaluator.compute()


def options_for(problem):
    names = [str(label) for label in range(problem.classes)]
    return {"threshold": 0.5, "classes": names if problem.task == "multi-label" else None}


@given(problems(), st.data())
def test_without_bins_it_is_evaluate_classifier(problem, data):
    result = in_shards(
        data, {"truth": problem.truth, "scores": problem.scores, "weights": problem.weights}, threshold=0.5
    )
    if problem.weights is None:
        assert result.to_dict() == problem.result().to_dict()
    assert_close(list(result.metrics().values()), list(problem.result().metrics().values()))
    assert result.roc_auc_error_bound() == 0


@given(
    st.lists(st.tuples(st.booleans(), ANY_SCORE), min_size=1, max_size=60),
    st.integers(4, 12),
    st.sampled_from([0, 0.3, 0.5]),
    st.data(),
)
def test_bins_agree_with_the_twin_and_the_bound_holds(samples, limit, threshold, data):
    truth, scores = map(np.array, zip(*samples, strict=True))
    result = in_shards(data, {"truth": truth, "scores": scores}, bins=limit, threshold=threshold)
    bins, curve = twin.binned(samples, limit, threshold), result.confidence_curve()
    assert curve.confidence.tolist() == [min(score for _, score in members) for members in bins[::-1]]
    assert curve.tp.tolist() == [truth[scores >= least].sum() for least in curve.confidence]
    assert curve.fp.tolist() == [(~truth)[scores >= least].sum() for least in curve.confidence]
    assert_close(result.roc_auc_error_bound(), twin.error_bound(bins))
    exact = auc([(hit, score, 1.0) for hit, score in samples])
    assert math.isnan(exact) or abs(result.roc_auc() - exact) <= result.roc_auc_error_bound() + 1e-15


@given(problems(), st.integers(4, 30), st.data())
def test_binned_results_against_exact_ones(problem, limit, data):
    problem.weights, options = None, {"bins": limit, **options_for(problem)}
    exact, result = (
        problem.result(),
        in_shards(data, {"truth": problem.truth, "scores": problem.scores}, **options),
    )
    found, expected = result.to_dict(), exact.to_dict()
    assert found == at_once(problem.truth, problem.scores, **options).to_dict()
    assert found == pickle.loads(pickle.dumps(result)).to_dict()
    for key in ("task", "samples", "averages", "operating_point", "confusion"):
        assert found[key] == expected[key]
    assert found["metrics"]["accuracy"] == expected["metrics"]["accuracy"]
    for asked in ({}, {"average": "micro"}, {"average": "weighted"}, {"label": 1}):
        gap = abs(result.roc_auc(**asked) - exact.roc_auc(**asked))
        assert gap <= result.roc_auc_error_bound(**asked) + 1e-15 or math.isnan(exact.roc_auc(**asked))
    if limit >= problem.scores.size:
        assert found["per_class"] == expected["per_class"]
        assert_close(result.roc_auc_interval(label=1), exact.roc_auc_interval(label=1))


def test_the_bound_can_be_reached():
    result = at_once([0, 0, 0, 1, 0, 1], [-1e9, -1, 0.1, 0.6, 0.6001, 1e9], bins=5)
    assert (result.roc_auc(), result.roc_auc_error_bound()) == (7.5 / 8, 0.5 / 8)
    assert "within 0.063 of the exact" in str(result)


@pytest.mark.parametrize("squash", [False, True])
def test_a_long_stream_stays_small_and_close(squash):
    random = np.random.default_rng(0)
    masks = random.random((6, 256, 256)) < 0.05
    scores = random.normal(6.0 * masks + 2, 3)
    scores = (1 / (1 + np.exp(-scores)) if squash else scores).astype(np.float32)
    evaluator = ClassifierEvaluator(bins=4096)
    for mask, image in zip(masks, scores, strict=True):
        evaluator.update(mask, image)
    result = evaluator.compute()
    assert len(pickle.dumps(evaluator)) < 32 * 4096 + 2000
    assert result.to_dict() == at_once(masks, scores[:, None], bins=4096).to_dict()
    exact = evaluate_classifier(masks.ravel(), scores=scores.ravel()).roc_auc()
    assert abs(result.roc_auc() - exact) <= result.roc_auc_error_bound() < 5e-4


@pytest.mark.parametrize("bins", [None, 1000])
def test_classes_may_be_on_the_second_axis_or_the_last(bins):
    random = np.random.default_rng(1)
    truth, scores = random.integers(0, 3, (2, 4, 5)), random.random((2, 4, 5, 3))
    exact = evaluate_classifier(truth.ravel(), scores=scores.reshape(-1, 3))
    for given_truth, given_scores in ((truth, scores), (truth[:, None], np.moveaxis(scores, -1, 1))):
        result = at_once(given_truth, given_scores, bins=bins)
        assert result.to_dict() == exact.to_dict()
        assert_close(result.calibration().ece, exact.calibration().ece)
    with pytest.raises(InputError, match="second axis or the last"):
        at_once(np.zeros((2, 3, 3)), np.zeros((2, 3, 3, 3)), bins=bins)


@pytest.mark.parametrize("bins", [None, 16])
def test_labels_are_settled_over_all_batches(bins):
    evaluator = ClassifierEvaluator(positive="bad", bins=bins)
    evaluator.update(["bad", "bad"], [0.9, 0.4])
    evaluator.update([], [])
    evaluator.update(["good"], [0.6])
    expected = evaluate_classifier(["bad", "bad", "good"], scores=[0.9, 0.4, 0.6], positive="bad")
    assert evaluator.compute().to_dict() == expected.to_dict()
    assert evaluator.compute().to_dict(confidence=0.7) == expected.to_dict(confidence=0.7)


@pytest.mark.parametrize("bins", [None, 16])
def test_titled_columns_find_their_classes(bins):
    scores = Titled(["p_dog", "p_owl", "p_cat"], np.eye(3))
    result = at_once(["dog", "owl", "cat"], scores, classes=["cat", "dog", "owl"], bins=bins)
    assert result.metrics()["accuracy"] == 1


@pytest.mark.parametrize("bins", [None, 16])
@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        ([0, 1], [0.1, math.nan], "NaN"),
        ([0, 1], [0.1], "shape"),
        ([0, 0.5], [0.1, 0.2], r"truth\[1\] is 0.5"),
        ([0, 255, 1], [0.1, 0.2, 0.3], r"truth\[1\] is 255"),
        ([0, 1], [[0.1, 0.9], [0.2, 0.8]], "lay every batch out alike"),
        (np.zeros((2, 3, 4)), np.zeros((2, 4, 3)), "give it truth's shape"),
        ([0, 1], None, "give scores"),
    ],
)
def test_a_refused_batch_changes_nothing(bins, truth, scores, message):
    evaluator = ClassifierEvaluator(classes=["no", "yes"], bins=bins)
    evaluator.update([0, 1], [0.2, 0.7])
    before = evaluator.compute().to_dict()
    with pytest.raises(InputError, match=message):
        evaluator.update(truth, scores)
    assert evaluator.compute().to_dict() == before


def test_what_cannot_be_merged_or_computed():
    evaluator = ClassifierEvaluator(bins=16)
    evaluator.update([0, 1], [0.2, 0.7])
    for other, message in ((ClassifierEvaluator(), "differ in bins"), ([], "a list"), (evaluator, "itself")):
        with pytest.raises(InputError, match=message):
            evaluator.merge(other)
    with pytest.raises(InputError, match="there are 3: 0, 1, 255"):
        evaluator.update([255], [0.5])
    with pytest.raises(InputError, match="neither predicted nor weights"):
        evaluator.update([0], [0.5], weights=[2])
    with pytest.raises(InputError, match="needs every sample"):
        at_once([0, 1, 2], np.eye(3), bins=16).roc_auc(multi_class="ovo")
    evaluator.reset()
    with pytest.raises(InputError, match="no samples yet"):
        evaluator.compute()
