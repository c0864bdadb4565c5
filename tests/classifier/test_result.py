"""What `evaluate_classifier` accepts, assumes, refuses and prints."""

from __future__ import annotations

import copy
import json
import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from boxscore import BoxscoreWarning, InputError, evaluate_classifier
from boxscore._classifier.summary import verdict

pytestmark = pytest.mark.filterwarnings("error")

TRUTH, SCORES = [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]
ANIMALS = ["cat", "dog", "emu", "dog"]
# Cat, dog, emu: the last dog is taken for a cat.
MATRIX = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.5, 0.4, 0.1]])
FLAGS = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 1], [0, 1, 0]])


class Tensor:
    """As much of a torch tensor that needs gradients as is used."""

    def __init__(self, values: Any) -> None:
        self.values = np.array(values)

    def detach(self) -> Tensor:
        return self

    cpu = detach

    def is_floating_point(self) -> bool:
        return False

    def numpy(self) -> Any:
        return self.values


@pytest.mark.parametrize(
    ("truth", "scores", "options"),
    [
        (TRUTH, SCORES, {}),
        (Tensor(TRUTH), Tensor(SCORES), {}),
        ([False, False, True, True], np.reshape(SCORES, (4, 1)), {}),
        ([-1.0, -1.0, 1.0, 1.0], pd.Series(SCORES, name="score", dtype="Float64"), {}),
        (pd.Series(["z", "z", "a", "a"], dtype="category"), SCORES, {"positive": "a"}),
        (np.array([b"no", b"no", b"yes", b"yes"]), SCORES, {"positive": "yes"}),
        ([1, 1, 0, 0], SCORES, {"positive": "sick", "classes": ["sick", "well"]}),
        ([2**70, 2**70, 2**70 + 1, 2**70 + 1], SCORES, {"positive": 2**70 + 1}),
        (TRUTH, np.transpose([1 - np.array(SCORES), SCORES]), {}),
        (TRUTH, pd.DataFrame({"p1": SCORES, "p0": 1 - np.array(SCORES)}), {}),
        (TRUTH, [-2, 0, 0, 2], {"threshold": 0}),
        (TRUTH, [0, 0.5, 0.5, 7], {"threshold": 0.5}),
    ],
)
def test_spellings_of_one_binary_problem(truth: Any, scores: Any, options: dict[str, Any]) -> None:
    expected = {"accuracy": 0.75, "precision": 2 / 3, "recall": 1, "f1": 0.8, "roc_auc": 0.875}
    found = evaluate_classifier(truth, scores=scores, **options).metrics()
    assert found == pytest.approx({**expected, "average_precision": 5 / 6, "top5_accuracy": 1})


@pytest.mark.parametrize(
    ("truth", "scores", "classes"),
    [
        ([0, 1, 2, 1], pd.DataFrame(MATRIX), None),
        ([1, 2, 3, 2], np.asfortranarray(MATRIX), None),
        ([0, 1, 2, 1], np.log(MATRIX), {2: "emu", 0: "cat", 1: "dog"}),
        ([9, 5, 7, 5], MATRIX, [9, 5, 7]),
        (ANIMALS, MATRIX[:, ::-1], ["emu", "dog", "cat"]),
        (ANIMALS, pd.DataFrame(MATRIX[:, ::-1], columns=["Emu", "Dog", "Cat"]), None),
        (ANIMALS, pd.DataFrame(MATRIX[:, ::-1], columns=["P(emu)", "P(dog)", "P(cat)"]), None),
        ([0, 1, 2, 1], pd.DataFrame(MATRIX[:, ::-1], columns=["emu_p", "dog_p", "cat_p"]), ANIMALS[:3]),
    ],
)
def test_columns_find_their_classes(truth: Any, scores: Any, classes: Any) -> None:
    found = evaluate_classifier(truth, scores=scores, classes=classes).metrics()
    assert (found["accuracy"], found["roc_auc"]) == (0.75, 1)


def test_multi_label_columns_are_matched_by_title() -> None:
    truth = pd.DataFrame(FLAGS, columns=["is_cat", "is_dog", "is_emu"])
    scores = pd.DataFrame(FLAGS[:, ::-1] * 0.9, columns=["p_emu", "p_dog", "p_cat"])
    assert evaluate_classifier(truth, scores=scores).metrics()["accuracy"] == 1
    with pytest.raises(InputError, match="match only some"):
        evaluate_classifier(truth, scores=scores.rename(columns={"p_cat": "p_kitten"}))


@pytest.mark.parametrize(
    ("code", "truth", "options", "metric", "value"),
    [
        ("default-threshold", TRUTH, {"scores": [-2, -1, 0.2, 3]}, "recall", math.nan),
        ("raw-scores", TRUTH, {"scores": [[9, 8], [1, 0], [-5, -4], [0, 3]]}, "accuracy", 1),
        ("column-order", ANIMALS, {"scores": MATRIX}, "accuracy", 0.75),
        ("one-class", [1, 1], {"scores": [0.2, 0.9]}, "roc_auc", math.nan),
        ("one-class", ["a", "a"], {"scores": [0.2, 0.9], "positive": "b"}, "average_precision", math.nan),
        ("class-without-truth", [0, 1], {"scores": MATRIX[:2]}, "roc_auc", 1),
        ("class-never-predicted", [0, 1, 2], {"predicted": [0, 1, 1]}, "precision", 0.5),
        ("one-hot-truth", np.eye(3), {"scores": MATRIX[:3] * 0.9}, "accuracy", 1),
        ("similar-labels", ["a", "A", "b"], {"predicted": ["A", "a", "b"]}, "accuracy", 1 / 3),
        ("stray-label", ["0", "1", "1?"], {"predicted": ["0", "1", "1?"]}, "accuracy", 1),
        ("missing-label", ["a", "NA", "b"], {"predicted": ["a", "NA", "b"]}, "accuracy", 1),
    ],
)
def test_warnings(code: str, truth: Any, options: dict[str, Any], metric: str, value: float) -> None:
    with pytest.warns(BoxscoreWarning) as issued:
        result = evaluate_classifier(truth, **options)
    assert [warning.code for warning in result.warnings] == [code]
    assert [(w.message, w.filename) for w in issued] == [(result.warnings[0], __file__)]
    assert result.metrics()[metric] == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (TRUTH, {}, "give scores or predicted"),
        ([], {"scores": []}, "truth is empty"),
        ("truth.csv", {"scores": SCORES}, "truth is a path"),
        (SCORES, {"scores": TRUTH}, r"truth\[0\] is 0.1.*belong in scores"),
        (["a", math.nan], {"predicted": ["a", "a"]}, r"truth\[1\] is NaN"),
        (pd.Series([1, None], dtype="string"), {"predicted": ["1", "1"]}, r"truth\[1\] is <NA>"),
        (TRUTH, {"scores": [0.1, math.nan, 0.5, 0.9]}, r"scores\[1\] is NaN"),
        (TRUTH, {"scores": SCORES[:3]}, r"shape \(3,\) for 4 samples"),
        (TRUTH, {"predicted": [0, 1]}, "2 labels for 4 samples"),
        (TRUTH, {"predicted": ["0", "0", "1", "1"]}, "mix numbers and text"),
        ([1, 1, 2, 2], {"scores": SCORES}, "either of 1, 2 could be the positive"),
        (TRUTH, {"scores": SCORES, "positive": 2}, "choose from 0, 1"),
        (TRUTH, {"scores": SCORES, "weights": [1, -1, 1, 1]}, r"weights\[1\] is -1"),
        (TRUTH, {"scores": SCORES, "weights": [1e300] * 4}, "scale it"),
        (TRUTH, {"scores": SCORES, "threshold": math.nan}, "threshold is nan"),
        (ANIMALS, {"scores": SCORES, "positive": "cat"}, "one column per class"),
        (ANIMALS, {"scores": MATRIX[:, :2]}, "2 columns for 3 labels"),
        (ANIMALS, {"scores": pd.DataFrame(MATRIX, columns=["x", "y", "z"])}, "none is named 'cat'"),
        ([0, 1, 2, 1], {"scores": pd.DataFrame(MATRIX, columns=["p1", "p2", "p3"])}, "none is named 0"),
        (ANIMALS, {"scores": MATRIX, "classes": ["cat", "dog", "elk"]}, r"truth\[2\] is 'emu'"),
        (ANIMALS, {"scores": MATRIX, "classes": ["cat", "dog", "dog"]}, "different"),
        ([0, 1, 2, 1], {"scores": MATRIX, "threshold": 0.3}, "no effect"),
        (MATRIX, {"scores": FLAGS}, r"truth\[0, 0\] is 0.7"),
        (FLAGS, {"predicted": TRUTH}, "truth's shape"),
    ],
)
def test_refusals(truth: Any, options: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        evaluate_classifier(truth, **options)


def test_questions_without_an_answer_are_refused() -> None:
    binary = evaluate_classifier(TRUTH, scores=SCORES, weights=[1, 2, 1, 1])
    many = evaluate_classifier([0, 1, 2, 1], scores=MATRIX)
    for ask, message in [
        (lambda: binary.roc(label=0), "not those of 0"),
        (lambda: binary.roc(label=np.array([0, 1])), "give one label"),
        (binary.roc_auc_interval, "weighted"),
        (many.roc_auc_interval, "name it with label"),
        (lambda: many.confusion(confidence=0.3), "top score"),
        (lambda: many.roc_auc(multi_class="ovo", max_fpr=0.1), "ovr"),
        (evaluate_classifier(TRUTH, predicted=TRUTH).best_threshold, "needs scores"),
        (evaluate_classifier(FLAGS, predicted=FLAGS).confusion, "per_class"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()


def test_thresholds_per_class_can_be_passed_back() -> None:
    result = evaluate_classifier(ANIMALS, scores=MATRIX, classes=["cat", "dog", "emu"])
    best = result.best_threshold(per_class=True)
    assert {label: point.confidence for label, point in best.items()} == {"cat": 0.7, "dog": 0.4, "emu": 0.6}
    assert result.at(best).f1 == 1


def test_a_result_never_changes() -> None:
    scores, weights = np.array(SCORES), np.ones(4)
    result = evaluate_classifier(TRUTH, scores=scores, weights=weights)
    scores[:], weights[1] = 0, 9
    for column in result.per_class().values():
        column[1] = 0
    assert (result.roc().auc, result.metrics()["f1"]) == (0.875, 0.8)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert twin.to_dict() == result.to_dict()
    with pytest.raises(AttributeError):
        result.warnings = ()  # type: ignore[misc]


@pytest.mark.parametrize("classes", [3, 9, 40])
def test_the_summary_fits_a_terminal_and_cannot_steer_it(classes: int) -> None:
    names = [f"\x1b[2J{'long ' * 30}{n}" for n in range(classes)]
    text = str(evaluate_classifier(range(classes), scores=np.eye(classes), classes=names))
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    assert "check for leakage" in text


def test_auc_in_words() -> None:
    words = [verdict(auc).split()[0] for auc in (0.49, 0.5, 0.7, 0.85, 0.95, 0.96)]
    assert words == ["worse", "low", "moderate", "good", "good", "excellent"]


@pytest.mark.parametrize(
    ("truth", "options", "pictures"),
    [
        (TRUTH, {"scores": SCORES}, 7),
        ([0, 1, 2, 1], {"scores": MATRIX * 0.9, "weights": [1, 0.5, 2, 1]}, 7),
        (FLAGS, {"scores": MATRIX}, 5),
        (ANIMALS, {"predicted": ANIMALS}, 2),
    ],
)
def test_save(truth: Any, options: dict[str, Any], pictures: int, tmp_path: Path) -> None:
    result = evaluate_classifier(truth, **options)
    result.save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text()) == result.to_dict()
    assert len(list(tmp_path.glob("*.png"))) == pictures


def test_the_mean_curve_has_the_macro_average_precision_to_the_bit():
    random = np.random.default_rng(0)
    for _ in range(10):
        truth = np.arange(60) % 20
        scores = random.random((60, 20)) + np.eye(20)[truth] / 2
        result = evaluate_classifier(truth, scores=scores / 2, predicted=truth)
        assert result.pr_curve().ap == result.metrics()["average_precision"]
