"""Scores that are read in place, curves that are thinned, and matrices of many classes."""

import copy
import json
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore._classifier import drawing, labels
from boxscore._classifier.titles import Titled
from boxscore._render.json_text import json_pieces, with_lists
from boxscore.compat import sklearn
from reports import data_of, recorded_charts, saved
from scoring import quietly


def softmax(samples, classes, *, lead=2.0, decimals=None):
    random = np.random.default_rng(0)
    truth, logits = np.arange(samples) % classes, random.standard_normal((samples, classes), np.float32)
    logits[np.arange(samples), truth] += lead
    scores = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return truth, scores if decimals is None else scores.round(decimals)


def everything(result):
    return result.to_dict(), repr(result.metrics(average="micro")), result.roc(label=1).fpr.tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_width_order_and_batches_change_no_bit(weighted):
    truth, scores = softmax(1500, 70, decimals=3)
    weights = np.random.default_rng(1).random(1500) if weighted else None
    expected = everything(quietly(evaluate_classifier, truth, scores=scores.astype(float), weights=weights))
    titled = Titled([f"p_{label}" for label in range(70)][::-1], scores[:, ::-1].copy())
    for form in (scores, np.asfortranarray(scores), np.repeat(scores, 2, axis=1)[:, ::2], titled):
        assert everything(quietly(evaluate_classifier, truth, scores=form, weights=weights)) == expected
    for cuts in ([1, 20, 700], range(3, 1500, 3)):
        evaluator = ClassifierEvaluator()
        for batch in np.split(np.arange(1500), cuts):
            evaluator.update(truth[batch], scores[batch], weights=weights[batch] if weighted else None)
        assert everything(quietly(evaluator.compute)) == expected


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_counting_in_gaps_gives_the_bits_of_the_curve(share):
    random = np.random.default_rng(0)
    truth = random.random(70_000) < share
    for scores in (random.normal(truth), random.normal(truth).round(1).astype(np.float32)):
        curve = boxscore.sweep(truth, scores)
        expected = np.cumsum(np.diff(curve.tp, prepend=0) * curve.precision)[-1] / truth.sum()
        assert sklearn.average_precision_score(truth, scores) == expected
        result = quietly(evaluate_classifier, truth, scores=scores)
        assert result.metrics()["average_precision"] == expected
        assert result.roc_auc() == result.roc().auc == sklearn.roc_auc_score(truth, scores)


@given(st.lists(st.sampled_from([-1.0, 0.0, 3.0, 3.0, 3.0, np.nan]), min_size=1, max_size=9))
def test_labels_are_found_across_blocks(values):
    with mock.patch.object(labels, "_BLOCK", 2):
        if np.isnan(values).any():
            with pytest.raises(InputError, match=r"truth\[\d\] is NaN"):
                labels.encode(np.array(values), "truth")
            return
        found = labels.encode(np.array(values), "truth")
        assert found.distinct == sorted(set(values))
        assert found.each(np.array(found.distinct)).tolist() == values


def test_text_labels_are_found_across_threads(monkeypatch):
    monkeypatch.setenv("BOXSCORE_THREADS", "2")
    texts = np.array(["b"] * 40_000 + ["c", "a", "b"] * 10_000)
    found = labels.encode(texts, "truth")
    assert found.distinct == ["b", "c", "a"]
    assert (np.array(found.distinct)[found.rows] == texts).all()


@pytest.fixture
def nothing_copied():
    with mock.patch("boxscore._classifier.score_matrix.MOST_COPIED", 0):
        yield


@pytest.mark.parametrize(("classes", "most_copied"), [(6, 1 << 20), (2, 0)])
def test_small_or_binary_scores_are_copied(classes, most_copied, monkeypatch):
    monkeypatch.setattr("boxscore._classifier.score_matrix.MOST_COPIED", most_copied)
    truth, scores = softmax(60, classes)
    expected = everything(evaluate_classifier(truth, scores=scores.copy()))
    result = evaluate_classifier(truth, scores=scores)
    scores[:] = 0
    assert everything(result) == expected


@pytest.mark.usefixtures("nothing_copied")
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_a_large_matrix_that_changes_keeps_its_figures_and_refuses_the_rest(order, multi_label, tmp_path):
    truth, scores = softmax(60, 6)
    if multi_label:
        truth = np.eye(6)[truth] + np.eye(6)[truth - 1]
    scores = scores.copy(order)
    expected, result = (
        quietly(evaluate_classifier, truth, scores=given) for given in (scores.copy(), scores)
    )
    buffers = []
    unpickled = pickle.loads(pickle.dumps(result, 5, buffer_callback=buffers.append), buffers=buffers)
    scores[[7, 8], 2] = scores[[8, 7], 2]

    assert (copy.copy(result).to_dict(), str(result)) == (expected.to_dict(), str(expected))
    assert result.roc(label=1).auc == expected.roc(label=1).auc
    assert everything(unpickled) == everything(expected)
    members = [
        result.roc,
        result.pr_curve,
        result.confidence_curve,
        result.best_threshold,
        result.calibration,
    ]
    members += [lambda: result.at(0.5), lambda: result.metrics(average="micro")]
    members += [lambda: result.roc_auc_interval(label=2), lambda: result.roc_auc(max_fpr=0.5)]
    members += [lambda: result.save(tmp_path), lambda: pickle.dumps(result)]
    members += [lambda: result.to_dict(confidence=0.2) if multi_label else result.roc_auc(multi_class="ovo")]
    for member in members:
        with pytest.raises(InputError, match=r"scores has changed.*scores\.copy\(\)") as refusal:
            member()
        assert refusal.value.place == "scores"
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("nothing_copied")
def test_top_k_holds_where_no_other_figure_ranks_the_classes():
    truth, scores = softmax(60, 4)
    expected, result = (
        evaluate_classifier(truth, scores=s, predicted=truth) for s in (scores.copy(), scores)
    )
    scores[:] = 0
    assert [result.top_k_accuracy(k) for k in (1, 3)] == [expected.top_k_accuracy(k) for k in (1, 3)]


@pytest.mark.usefixtures("nothing_copied")
def test_a_memory_map_is_copied(tmp_path):
    truth, scores = softmax(60, 6)
    np.save(tmp_path / "scores.npy", scores)
    mapped = np.load(tmp_path / "scores.npy", mmap_mode="r+")
    result = evaluate_classifier(truth, scores=mapped)
    mapped[:] = 0
    assert everything(result) == everything(evaluate_classifier(truth, scores=scores))


def problems():
    truth, scores = softmax(900, 5, lead=1.0)
    weights = np.random.default_rng(1).integers(0, 4, 900) / 4
    yield quietly(evaluate_classifier, truth, scores=scores)
    yield quietly(evaluate_classifier, truth, scores=np.log(scores).round(1) + 2, weights=weights)
    yield quietly(evaluate_classifier, np.eye(5)[truth] * (truth > 0)[:, None], scores=scores, threshold=0.3)
    yield quietly(evaluate_classifier, truth == 1, scores=scores[:, 1], weights=weights)
    yield quietly(evaluate_classifier, truth == 1, scores=scores[:, :2], positive=False)
    evaluator = ClassifierEvaluator(bins=200)
    evaluator.update(truth, scores)
    yield quietly(evaluator.compute)


def thinning(strips=20, hits=16):
    return mock.patch.multiple(drawing, MOST_WHOLE=0, HITS_PER_PASS=hits, class_strips=lambda classes: strips)


def lies_on(thin, whole, fields):
    """Each point has the whole curve's values at its confidence."""
    at = len(whole.confidence) - 1 - whole.confidence[::-1].searchsorted(thin.confidence)
    return all(np.array_equal(getattr(thin, key), getattr(whole, key)[at], equal_nan=True) for key in fields)


@pytest.mark.parametrize("result", list(problems()))
def test_thinned_curves_have_real_counts_and_the_report_is_the_same(result, tmp_path):
    whole, page = drawing.drawing(result._scores), data_of(saved(result, tmp_path))
    with thinning():
        thin, thin_page = drawing.drawing(result._scores), data_of(saved(result, tmp_path))
    assert thin_page["slider"] == page["slider"]
    assert thin_page["matrix"] == page["matrix"]
    # Pooling makes bins coarser, and the thinned micro average keeps each class's own.
    binned = result._samples.binned
    for ours, theirs in zip(thin_page["charts"], page["charts"], strict=True):
        ours["marks"] = theirs.get("marks") if binned else ours.get("marks")
        assert [ours.get(key) for key in ("marks", "bars", "note")] == [
            theirs.get(key) for key in ("marks", "bars", "note")
        ]
        assert ours["main"]["caption"] == theirs["main"]["caption"]

    def pairs(name):
        ours, theirs = getattr(thin, name), getattr(whole, name)
        return list(zip([ours, *ours.per_class], [theirs, *theirs.per_class], strict=True))

    for ours, theirs in pairs("confidence_curve"):
        assert lies_on(ours, theirs, ["tp", "fp", "fn", "precision", "recall", "f1"])
        assert ours.confidence[[0, -1]].tolist() == theirs.confidence[[0, -1]].tolist()
    for ours, theirs in pairs("roc")[binned:]:
        assert lies_on(ours, theirs, ["fpr", "tpr"])
        assert ours.auc == theirs.auc
    for ours, theirs in pairs("pr_curve")[bool(whole.pr_curve.per_class) :]:
        x, y = ours._line
        assert np.sum(np.diff(x) * y[1:]) == pytest.approx(theirs.ap, abs=1e-12)
        kept = np.isin(theirs.confidence, ours.confidence)
        envelopes = [np.maximum.accumulate(curve.precision[::-1])[::-1] for curve in (ours, theirs)]
        assert (envelopes[0] == envelopes[1][kept]).all()
    assert len(pairs("roc")[-1][0].fpr) < 400


@settings(max_examples=40)
@given(st.data())
def test_the_search_finds_the_best_f1_of_the_whole_curve(data):
    size, classes = data.draw(st.integers(1, 30)), data.draw(st.integers(3, 4))
    cells = st.lists(st.integers(0, 12), min_size=size * classes, max_size=size * classes)
    truth, scores = (np.reshape(data.draw(cells), (size, classes)) for _ in range(2))
    # The steps are finer than the even confidences, which would otherwise find every point.
    scores = np.where(scores == 12, 1, scores / 1e6)
    result = quietly(evaluate_classifier, truth > 7, scores=scores, threshold=0.5)
    found = result._samples.engine.overview(None, 2)["curve"].best()
    assert found["confidence"] == result.best_threshold().confidence


def test_a_large_result_is_saved_without_its_whole_curves(tmp_path):
    truth, scores = softmax(30_000, 5)
    result = evaluate_classifier(truth, scores=scores)
    with recorded_charts() as charts:
        result.save(tmp_path)
    assert "whole" not in vars(result._scores.class_sweeps)
    [f1] = [chart for chart in charts if chart.title == "F1-Confidence Curve"]
    best = result.best_threshold()
    assert f1.main.dot == (best.confidence, best.f1)


@pytest.mark.parametrize("weights", [None, [0.1, 2.0, 1e-20, 0.0]])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_has_a_matrix_in_as_little_text_as_it_takes(weights, indent):
    result = quietly(evaluate_classifier, ["a", "é\n", "c", "a"], predicted=list("acca"), weights=weights)
    fields, counts = result._fields(), result.confusion().counts.tolist()
    text = "".join(json_pieces(fields, indent=indent))
    assert json.loads(text) == with_lists(fields) == result.to_dict()
    assert repr(result.to_dict()["confusion"]["counts"]) == repr(counts)
    assert all(json.dumps(row, separators=(",", ":")) in text for row in counts)
    assert "".join(text.split()) == "".join(json.dumps(result.to_dict()).split())
    assert text.startswith(json.dumps(result.to_dict(), indent=indent).partition('"counts"')[0])
