"""What a classifier's scores are taken to mean when the caller says nothing, however they arrive."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore.compat.sklearn import confusion_matrix

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")

TRUTH = np.array([0, 0, 1, 1])
RISING = np.array([0.1, 0.2, 0.8, 0.9])
SOFTMAX = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.3, 0.3, 0.4], [0.2, 0.45, 0.35]])
LABELS = np.array([0, 1, 2, 2])


@pytest.fixture(params=["at once", "in batches", "binned"])
def score(request):
    """The batches hold one sample each, and two evaluators share them."""

    def scored(truth, scores, **options):
        if request.param == "at once":
            return evaluate_classifier(truth, scores=scores, **options)
        parts = [ClassifierEvaluator(bins=64 if request.param == "binned" else None, **options) for _ in "ab"]
        for row in range(len(truth)):
            parts[row % 2].update(truth[row : row + 1], scores[row : row + 1])
        return parts[0].merge(pickle.loads(pickle.dumps(parts[1]))).compute()

    return scored


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize(("truth", "predicted"), [("aaabc", "aaaaa"), ("aabb", "abbc"), ("aabbc", "abbba")])
def test_macro_figures_are_scikit_learns(truth, predicted):
    pair = list(truth), list(predicted)
    found = evaluate_classifier(pair[0], predicted=pair[1], classes=list("abcd")).metrics()
    expected = metrics.precision_recall_fscore_support(*pair, average="macro", zero_division=0)
    assert [found["precision"], found["recall"], found["f1"]] == pytest.approx(expected[:3])


@pytest.mark.parametrize(("scores", "threshold"), [([-2, -0.3, 0.2, 0.4], 0), ([0.5, 30, 80, 95], 50)])
def test_logits_and_percentages_are_not_cut_at_a_half(score, scores, threshold):
    result = score(TRUTH, np.array(scores))
    found = result.to_dict()
    assert found["metrics"] == {"roc_auc": 1, "average_precision": 1, "top5_accuracy": 1} | dict.fromkeys(
        ["accuracy", "precision", "recall", "f1"]
    )
    assert (found["confusion"], found["operating_point"], found["averages"]["macro"]["f1"]) == (None,) * 3
    assert [(row["truths"], row["tp"]) for row in found["per_class"]] == [(2, None)] * 2
    assert codes(result) == ["default-threshold"]
    assert "Undefined without a threshold" in str(result)
    with pytest.raises(InputError, match="needs a threshold"):
        result.confusion()
    assert result.to_dict(confidence=threshold)["metrics"]["accuracy"] == 1
    assert score(TRUTH, np.array(scores), threshold=threshold).metrics()["accuracy"] == 1


@pytest.mark.parametrize("truth", [TRUTH, np.array([[1, 1], [0, 1], [1, 0], [0, 0]])])
def test_a_report_needs_no_threshold(truth, tmp_path):
    evaluate_classifier(truth, scores=4.0 * truth - 2).save(tmp_path)
    assert "undefined without a threshold" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not list(tmp_path.glob("confusion*"))


def test_multi_label_logits_need_a_threshold(score):
    truth, options = np.array([[1, 0], [1, 1], [0, 1]]), {"classes": ["a", "b"]}
    scores = np.array([[0.4, 0.0], [3, 0.3], [-2, 0.2]])
    assert math.isnan(score(truth, scores, **options).metrics()["f1"])
    assert score(truth, scores, threshold=0.1, **options).metrics()["accuracy"] == 1


@pytest.mark.parametrize("scale", [0.3, 100])
def test_two_columns_that_are_not_probabilities_go_to_the_top_score(score, scale):
    result = score(TRUTH, scale * np.c_[1 - RISING, RISING])
    assert (result.metrics()["accuracy"], codes(result)) == (1, [])


@pytest.mark.parametrize("scores", [SOFTMAX, np.log(SOFTMAX), 100 * SOFTMAX, 9 * SOFTMAX - 3])
def test_one_hot_truth_is_multi_class(score, scores):
    options = {"classes": ["cat", "dog", "emu"]}
    found = score(np.eye(3)[LABELS], scores, **options).to_dict()
    assert found == score(LABELS, scores, **options).to_dict()
    assert (found["task"], found["metrics"]["accuracy"]) == ("multi-class", 0.75)


def test_rounded_softmax_of_many_classes_is_multi_class(score):
    """The 39 small scores of each sample round to 0, and leave a sum of 0.85."""
    truth = np.eye(40, dtype=int)
    softmax = np.where(truth, 0.85, 0.15 / 39)
    options = {"classes": [f"class {number}" for number in range(40)]}
    assert score(truth, softmax.round(2), **options).to_dict()["task"] == "multi-class"
    assert score(truth, truth * 0.75, **options).to_dict()["task"] == "multi-label"


def test_one_hot_truth_keeps_its_titles_and_may_name_a_positive(score):
    truth = pd.DataFrame(np.eye(2, dtype=bool)[TRUTH], columns=["well", "sick"])
    scores = pd.DataFrame({"p_sick": RISING, "p_well": 1 - RISING})
    found = score(truth, scores).to_dict()
    assert (found["task"], found["confusion"]["labels"]) == ("multi-class", ["well", "sick"])
    found = score(truth, scores, positive="sick").to_dict()
    assert (found["task"], found["metrics"]["accuracy"]) == ("binary", 1)


@pytest.mark.parametrize("bins", [None, 64])
@pytest.mark.parametrize("axis", [1, -1])
def test_one_hot_maps_are_multi_class(bins, axis):
    evaluator = ClassifierEvaluator(bins=bins)
    for _ in range(2):
        evaluator.update(
            *(np.moveaxis(side.reshape(1, 2, 2, 3), -1, axis) for side in (np.eye(3)[LABELS], SOFTMAX))
        )
    assert evaluator.compute().confusion().counts.tolist() == [[2, 0, 0], [0, 2, 0], [0, 2, 2]]


def test_what_stays_multi_label(score):
    one_hot, options = np.eye(3, dtype=int)[LABELS], {"classes": ["cat", "dog", "emu"]}
    several = np.r_[one_hot[:3], [[0, 1, 1]]]
    for truth, scores, more in [
        (one_hot, 2 * SOFTMAX, {}),
        (one_hot, SOFTMAX, {"threshold": 0.35}),
        (several, SOFTMAX, {}),
    ]:
        found = score(truth, scores, **options, **more).to_dict()
        assert found["task"] == "multi-label"
        assert found["metrics"]["accuracy"] == metrics.accuracy_score(
            truth, scores >= more.get("threshold", 0.5)
        )


@pytest.mark.parametrize(
    "title",
    [
        "p_0",
        "prob0",
        "P(y=0)",
        "proba[0]",
        "xgb_prob_0.0",
        "Class 0 probability",
        "probFalse",
        "p_neg",
        "p_not_1",
    ],
)
@pytest.mark.parametrize("scores", [RISING, 1 - RISING])
def test_a_column_titled_for_class_0_is_not_counted_for_class_1(score, title, scores):
    with pytest.raises(InputError, match=r"titled .* for class '0'"):
        score(TRUTH, pd.Series(scores, name=title))
    assert score(TRUTH, pd.Series(1 - RISING, name=title), positive=0).roc_auc() == 1


@pytest.mark.parametrize("title", ["0", "score_0", ".pred_0", "output_0", "neg_log_likelihood"])
def test_a_title_that_may_mean_something_else_is_judged_by_the_scores(score, title):
    assert codes(score(TRUTH, pd.Series(RISING, name=title))) == []
    with pytest.raises(InputError, match="positive"):
        score(TRUTH, pd.Series(1 - RISING, name=title))
    assert score(TRUTH, pd.Series(1 - RISING, name=title), positive=1).roc_auc() == 0


@pytest.mark.parametrize(
    "title", ["p_1", "fold_0", "prob_fold0", "p_10", "score_v0", "p_0.5", "p_not_0", "risk"]
)
def test_titles_that_do_not_name_class_0(title):
    assert evaluate_classifier(TRUTH, scores=pd.Series(1 - RISING, name=title)).roc_auc() == 0


@pytest.mark.parametrize(
    ("labels", "refused", "read"),
    [
        (["well", "sick"], "Well", "not_well"),
        (["no risk", "risk"], "p_no_risk", "risk"),
        ([-1, 1], "p_-1", "p-1"),
    ],
)
def test_titles_of_other_labels(labels, refused, read):
    truth = np.array(labels)[TRUTH]
    with pytest.raises(InputError, match="titled"):
        evaluate_classifier(truth, scores=pd.Series(RISING, name=refused), positive=labels[1])
    assert evaluate_classifier(truth, scores=pd.Series(RISING, name=read), positive=labels[1]).roc_auc() == 1


def test_titles_that_contradict_the_classes_are_refused():
    classes = ["cat", "dog", "emu"]
    with pytest.raises(InputError, match="name only some"):
        evaluate_classifier(
            LABELS, scores=pd.DataFrame(SOFTMAX, columns=["dog", "cat", "rhea"]), classes=classes
        )
    with pytest.raises(InputError, match="another order than classes"):
        evaluate_classifier(
            pd.DataFrame(SOFTMAX > 0.3, columns=classes[::-1]), scores=SOFTMAX, classes=classes
        )
    counted = pd.DataFrame(SOFTMAX, columns=["p1", "p2", "p3"])
    assert evaluate_classifier(LABELS, scores=counted, classes=classes).metrics()["accuracy"] == 0.75


def test_a_class_without_truth_keeps_its_column_beside_a_similar_name():
    scores = pd.DataFrame(SOFTMAX[:2], columns=["p_01", "p_02", "p_001"])
    columns = evaluate_classifier(["01", "02"], scores=scores).per_class()
    assert (columns["name"], columns["tp"].tolist()) == (["001", "01", "02"], [0, 1, 1])


def test_the_two_sides_may_spell_a_class_differently():
    result = evaluate_classifier(["caf\xe9", "dog", "emu"], predicted=["Cafe\u0301", "DOG ", "emu"])
    assert (result.metrics()["accuracy"], codes(result)) == (1, [])
    assert evaluate_classifier(["a", "A", "b"], predicted=["A", "A", "B"]).metrics()["accuracy"] == 1 / 3
    with pytest.raises(InputError, match="predicted has none of them"):
        evaluate_classifier(["cat", "dog"] * 5, predicted=["LABEL_0", "LABEL_1"] * 5)
    with pytest.raises(InputError, match=r"truth\[2\] is 'NA' .* missing label"):
        evaluate_classifier(["0", "1", "NA"], predicted=["0", "1", "1"])


@pytest.mark.parametrize("bins", [None, 64])
def test_threads_may_share_an_evaluator(bins):
    random = np.random.default_rng(0)
    batch = random.integers(0, 2, 20_000), random.random(20_000)
    shared, other = ClassifierEvaluator(bins=bins), ClassifierEvaluator(bins=bins)
    other.update(*batch)

    def work(_):
        shared.update(*batch)
        shared.merge(other)
        return pickle.loads(pickle.dumps(shared)).compute().per_class()["truths"].sum()

    with ThreadPoolExecutor(4) as pool:
        assert all(size % 20_000 == 0 for size in pool.map(work, range(12)))
    copy.copy(shared).update(*batch)
    assert shared.compute().per_class()["truths"].sum() == 24 * 20_000
    with pytest.raises(InputError, match="count twice"):
        shared.merge(other, other)


@pytest.mark.parametrize("weight", [3, 2**53 + 1, 2**63 - 2])
def test_the_drop_in_adds_whole_weights_exactly(weight):
    found = confusion_matrix([0, 0, 1, 2], [0, 0, 0, 1], labels=[0, 1], sample_weight=[weight, 1, 1, 1])
    assert found.tolist() == [[weight + 1, 0], [1, 0]]
