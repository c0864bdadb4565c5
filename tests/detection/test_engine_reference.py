"""The engine against its plain-Python twin, under every preset."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import strategies
from boxscore._reference import roc as reference_roc
from boxscore._reference import summary, sweep
from boxscore._reference.confusion import confusion
from boxscore._reference.printed import printed_point
from boxscore._reference.protocol import preset
from boxscore._reference.threshold import best_threshold
from scoring import close, score
from worked_examples import RARE_SCENES

any_scenes = strategies.scenes(ids=("int", "text", "mixed"))
fewer = settings(max_examples=settings.default.max_examples // 3)


def assert_same_scores(scene, protocol):
    result = score(scene, protocol)
    assert result.metrics() == close(summary.metrics(scene, protocol))
    for label in scene.labels:
        for iou in protocol.iou_thresholds:
            cell = {"label": label, "iou": iou}
            assert result.ap(**cell) == close(summary.ap(scene, protocol, **cell)), cell
            assert result.ar(**cell) == close(summary.ar(scene, protocol, **cell)), cell


@pytest.mark.parametrize("name", strategies.PRESETS)
@fewer
@given(scene=any_scenes, data=st.data())
def test_ap_and_ar(name, scene, data):
    assert_same_scores(scene, data.draw(strategies.protocols([name])))


@pytest.mark.parametrize("name", strategies.PRESETS)
@pytest.mark.parametrize("case", RARE_SCENES)
def test_rare_scenes(name, case):
    assert_same_scores(RARE_SCENES[case], replace(preset(name), iou_thresholds=(0.0, 0.5, 1.0)))


@fewer
@given(any_scenes, st.sampled_from(strategies.PRESETS))
def test_more_thresholds_and_area_ranges_than_fit_one_word(scene, name):
    areas = {f"from {low}": (low, 4.0 * low + 1024) for low in (0, 400, 1024, 2000, 4096, 9216, 10000)}
    thresholds = tuple(step / 20 for step in range(1, 20))
    assert_same_scores(scene, replace(preset(name), iou_thresholds=thresholds, area_ranges=areas))


@given(any_scenes, st.sampled_from(strategies.PRESETS), st.sampled_from([1, 2, 3]))
def test_a_lower_cap_needs_no_new_matching(scene, name, cap):
    result, protocol = score(scene, preset(name)), preset(name)
    assert result.ap(max_detections=cap) == close(summary.ap(scene, protocol, max_detections=cap))
    assert result.ar(max_detections=cap) == close(summary.ar(scene, protocol, max_detections=cap))


@st.composite
def questions(draw):
    """A scene, a protocol, its result, and an IoU and a label (or None) to ask about."""
    scene, protocol = draw(any_scenes), draw(strategies.protocols())
    asked = {
        "iou": draw(st.sampled_from(protocol.iou_thresholds)),
        "label": draw(st.sampled_from([None, *scene.labels])),
    }
    return scene, protocol, score(scene, protocol), asked


def figures(point):
    return point.tp, point.fp, point.fn, point.precision, point.recall


@given(questions())
def test_curves(question):
    scene, protocol, result, asked = question
    expected, curve = sweep.curve(scene, protocol, **asked), result.confidence_curve(**asked)
    assert curve.confidence.tolist() == list(expected)
    for actual, point in zip(zip(*figures(curve), curve.f1, strict=True), expected.values(), strict=True):
        assert actual == close((*figures(point), point.f_score))

    pr = result.pr_curve(**asked)
    np.testing.assert_array_equal([pr.precision, pr.recall], [curve.precision, curve.recall])
    assert pr.ap == close(summary.ap(scene, protocol, **asked))
    froc = result.froc(**asked)
    actual = np.c_[froc.false_alarms_per_image, froc.recall].ravel().tolist()
    assert actual == close(
        [value for pair in sweep.froc(scene, protocol, **asked).values() for value in pair]
    )


@given(questions(), st.data())
def test_operating_point(question, data):
    scene, protocol, result, asked = question
    per_class = st.fixed_dictionaries(dict.fromkeys(scene.labels, strategies.scores))
    confidence = data.draw(strategies.scores | per_class)
    actual, expected = result.at(confidence, **asked), sweep.at(scene, protocol, confidence, **asked)
    assert (*figures(actual), actual.f1) == close((*figures(expected), expected.f_score))


_targets = st.sampled_from([None, None, 0.3, 0.5, 1.0])


@given(questions(), st.sampled_from([1.0, 0.5, 2.0]), _targets, _targets, _targets)
def test_best_threshold(question, beta, precision, recall, false_alarms):
    scene, protocol, result, asked = question
    targets = {"min_precision": precision, "min_recall": recall}
    actual = result.best_threshold(beta=beta, max_false_alarms_per_image=false_alarms, **targets, **asked)
    max_fp = None if false_alarms is None else false_alarms * len(scene.images)
    expected = best_threshold(sweep.curve(scene, protocol, beta=beta, **asked), max_fp=max_fp, **targets)
    assert (actual.confidence, actual.reached) == close(expected)


@given(questions(), st.sampled_from(["image", "object"]))
def test_roc(question, level):
    scene, protocol, result, asked = question
    if level == "image":
        asked = {"label": asked["label"]}
    samples = getattr(reference_roc, f"{level}_samples")(scene, protocol, **asked)
    actual, expected = result.roc(level=level, **asked), reference_roc.roc(samples)
    assert (actual.positives, actual.negatives) == (expected.positives, expected.negatives)
    assert actual.confidence.tolist() == expected.confidence
    assert [*actual.fpr, *actual.tpr, actual.auc] == close([*expected.fpr, *expected.tpr, expected.auc])


@given(questions(), strategies.scores, st.sampled_from([None, None, "yolov5", "ultralytics"]))
def test_confusion(question, confidence, rule):
    scene, protocol, result, asked = question
    settings = {"confidence": confidence, "iou": asked["iou"], "rule": rule}
    assert result.confusion(**settings).counts.tolist() == confusion(scene, protocol, **settings)


@given(questions(), strategies.scores)
def test_confusion_loses_nothing_that_the_operating_point_counts(question, confidence):
    _, _, result, asked = question
    counts = result.confusion(confidence=confidence, iou=asked["iou"]).counts
    point, hits = result.at(confidence, iou=asked["iou"]), np.trace(counts)
    assert (hits, counts[:, :-1].sum() - hits, counts[:-1].sum() - hits) == (point.tp, point.fp, point.fn)


@fewer
@given(any_scenes, st.sampled_from(["yolov5", "yolov5-6.0", "ultralytics"]))
def test_printed_point(scene, name):
    expected = printed_point(scene, preset(name))
    assume(expected is not None)
    actual = score(scene, preset(name)).printed_point
    assert (actual.confidence, actual.fitness) == close((expected.confidence, expected.fitness))
    assert list(actual.per_class) == expected.labels
    rates = np.transpose(list(actual.per_class.values())).ravel().tolist()
    assert rates == close([*expected.precision, *expected.recall, *expected.f1])
