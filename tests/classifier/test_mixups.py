"""Scores that belong to another class are diagnosed, and those of weak models are not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore._reference import mixups as twin

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")


def model(classes, each, skill, seed=0, *, bias=0.0, siblings=1):
    """Truth and softmax. Each group of `siblings` looks alike, and `bias` makes some classes favourites."""
    random, truth = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    alike = truth[:, None] // siblings == np.arange(classes) // siblings
    odds = np.exp(random.normal(skill * alike + bias * random.normal(size=classes)))
    return truth, odds / odds.sum(axis=1, keepdims=True)


def found(result):
    return {w.code: w.message for w in result.warnings if w.code in ("class-order", "top-confidence")}


@pytest.mark.parametrize(
    ("order", "each", "skill"),
    [
        (sorted(range(12), key=str), 6, 5),
        ([1, 0], 20, 3),
        ([1, 2, 0], 8, 4),
        ([0, 1, 7, 3, 4, 5, 6, 2, *range(8, 40)], 5, 7),
        (np.roll(range(100), 1), 30, 1.5),
    ],
)
def test_permuted_columns(order, each, skill):
    truth, scores = model(len(order), each, skill)
    assert not found(evaluate_classifier(truth, scores=scores))
    binned = ClassifierEvaluator(bins=16)
    binned.update(truth, scores[:, order])
    for result in (
        binned.compute(),
        evaluate_classifier(truth, scores=scores[:, order]),
        evaluate_classifier(truth, scores=scores[:, order], predicted=scores.argmax(axis=1)),
    ):
        assert "score columns seem to be in another order" in found(result)["class-order"]
    decided = evaluate_classifier(truth, predicted=scores[:, order].argmax(axis=1))
    assert "predicted seems to number" in found(decided)["class-order"]


def test_predictions_counted_from_0_against_labels_from_1():
    truth, scores = model(3, 20, 4)
    assert (
        "'1' as '0'" in found(evaluate_classifier(truth + 1, predicted=scores.argmax(axis=1)))["class-order"]
    )


@pytest.mark.parametrize("options", [{}, {"bias": 2}, {"siblings": 2}, {"siblings": 3, "bias": 0.5}])
@pytest.mark.parametrize(("classes", "each"), [(2, 5), (2, 200), (3, 4), (12, 6), (60, 5), (10, 100)])
def test_weak_models_are_not_blamed(classes, each, options):
    for seed, skill in enumerate([0, 0, 0.5, 1, 2, 5]):
        truth, scores = model(classes, each, skill, seed, **options)
        assert not found(evaluate_classifier(truth, scores=scores))
        if classes == 2:
            assert not found(evaluate_classifier(truth, scores=scores[:, 1], predicted=scores.argmax(axis=1)))


def test_permuted_multi_label_columns():
    random = np.random.default_rng(0)
    truth = random.random((200, 6)) < 0.3
    truth[:, 5] = truth[:, 4] ^ (random.random(200) < 0.05)
    for skill in (0, 0.2, 1):
        scores = (random.random(truth.shape) + skill * truth) / (1 + skill)
        assert not found(evaluate_classifier(truth, scores=scores))
    for _ in range(8):
        rare, skewed = random.random((300, 150)) < 0.03, random.random((300, 150)) ** 40
        assert not found(evaluate_classifier(rare, scores=skewed))
    assert found(evaluate_classifier(truth, predicted=truth[:, [2, 1, 0, 3, 4, 5]]))
    swapped = evaluate_classifier(truth, scores=scores[:, [2, 1, 0, 3, 4, 5]])
    assert "'0' as '2', '2' as '0'" in found(swapped)["class-order"]


@pytest.mark.parametrize("scale", [1, 100])
def test_the_winning_classs_confidence(scale):
    truth, scores = model(2, 30, 2)
    top, predicted = scale * scores.max(axis=1), scores.argmax(axis=1)
    assert list(found(evaluate_classifier(truth, scores=top, predicted=predicted))) == ["top-confidence"]
    assert list(found(evaluate_classifier(truth, scores=top))) == ["top-confidence"]
    binned = ClassifierEvaluator(bins=64)
    binned.update(truth, top)
    assert list(found(binned.compute())) == ["top-confidence"]


def test_honest_scores_above_a_half():
    truth, scores = model(2, 30, 1)
    high = 0.5 + scores[:, 1] / 2
    assert not found(evaluate_classifier(truth, scores=high, predicted=high >= 0.8))
    assert not found(evaluate_classifier(truth, scores=high, threshold=0.8))
    assert not found(evaluate_classifier(truth, scores=high))
    assert not found(evaluate_classifier(np.arange(60) % 10 > 0, scores=high))


def test_scores_that_run_against_the_decisions_are_refused():
    truth, scores = model(2, 30, 1)
    with pytest.raises(InputError, match="the other class's"):
        evaluate_classifier(truth, scores=scores[:, 0], predicted=scores.argmax(axis=1))


def assert_moves(result, moves):
    """The warning counts the classes that moved, and names the first four."""
    message = found(result).get("class-order", "0 classes")
    assert message.startswith(f"{len(moves)} classes")
    assert all(f"'{true}' as '{moves[true]}'" in message for true in sorted(moves)[:4])


ORDERS = st.integers(2, 9).flatmap(lambda classes: st.permutations(range(classes)))
SEEDS = st.integers(0, 2**32)


@given(ORDERS, st.integers(1, 30), st.floats(0, 5), st.integers(0, 2), SEEDS)
def test_moved_classes_are_the_twins(order, each, skill, absent, seed):
    truth, scores = model(len(order), each, skill, seed)
    kept = truth >= min(absent, len(order) - 1)
    result = evaluate_classifier(
        truth[kept], predicted=scores[kept][:, order].argmax(axis=1), classes=range(len(order))
    )
    assert_moves(result, twin.moved_classes(result.confusion().counts.tolist()))


@given(ORDERS, st.integers(20, 80), st.floats(0, 3), SEEDS)
def test_moved_flags_are_the_twins(order, size, skill, seed):
    random = np.random.default_rng(seed)
    truth = random.random((len(order), size)) < 0.4
    scores = (random.random(truth.shape) + skill * truth).round(1)[order]
    result = evaluate_classifier(truth.T, scores=scores.T, threshold=1)
    assert_moves(result, twin.moved_flags(truth.tolist(), scores.tolist()))


@given(st.integers(3, 20), st.floats(0, 4), st.booleans(), SEEDS)
def test_top_confidence_is_the_twins(each, skill, decided, seed):
    truth, scores = model(2, each, skill, seed)
    top, predicted = scores.max(axis=1).tolist(), scores.argmax(axis=1).tolist() if decided else None
    result = evaluate_classifier(truth, scores=top, predicted=predicted)
    assert ("top-confidence" in found(result)) == twin.is_top_confidence(truth.tolist(), top, predicted)
