"""Counting gives what whole sweeps give, however little it may hold and however the images are cut."""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import _core
from boxscore._detection import report, thresholds
from boxscore._detection.scores import Limits
from boxscore._render import series
from scoring import crowded, evaluate, evaluator_for, in_partitions, quietly, summary

SMALL = Limits(cells=(2000, 2000), listed=400, whole=1500)

tiny_limits = st.builds(
    Limits,
    cells=st.sampled_from([(4, 4), (40, 40)]),
    listed=st.sampled_from([1, 4, 12, 1000]),
    whole=st.just(0),
    ordered=st.just(1000),
)
targets = st.fixed_dictionaries(
    {"beta": st.sampled_from([1, 0, 0.5, 2, 1e6])},
    optional={
        "min_precision": st.sampled_from([0, 1 / 3, 0.5, 0.9, 1]),
        "min_recall": st.sampled_from([0.2, 0.5, 1]),
        "max_false_alarms_per_image": st.sampled_from([0, 0.5, 1, 2]),
    },
)


@pytest.fixture(autouse=True, scope="module")
def _always_counting():
    with mock.patch.object(thresholds, "_PASSES_PER_SWEEPS", math.inf):
        yield


def limited(result, limits):
    return boxscore.DetectionResult(replace(result._scores, limits=limits))


def sharded(result, ledgers, limits, questions=None):
    """As a cluster gives it: a summary, and shards that only answer."""

    def ask(question):
        if questions is not None:
            questions.append(question)
        first, *rest = (_core.answer(ledger, question) for ledger in reversed(ledgers))
        return [first, _core.add_answers(rest)] if rest else [first]

    scores = result._scores
    return boxscore.DetectionResult(
        replace(scores, ledger=None, cluster_summary=scores.summary, ask=ask, limits=limits)
    )


def in_shards(data, count=3, **options):
    """The result of flat columns, and the ledgers of their shards."""
    parts = [
        [{key: column[side["image_ids"] % count == shard] for key, column in side.items()} for side in data]
        for shard in range(count)
    ]
    results = [evaluate(part, keep_boxes=False, **options) for part in (data, *parts)]
    return results[0], [result._scores.ledger for result in results[1:]]


def routes(scene, protocol, limits):
    whole, ledgers = evaluator_for(scene, protocol, keep_boxes=False), []
    for truth, predictions, id in zip(*strategies.as_mappings(scene), strict=True):
        shard = evaluator_for(scene, protocol, keep_boxes=False)
        shard.update([truth], [predictions], image_ids=[id])
        whole.update([truth], [predictions], image_ids=[id])
        ledgers.append(quietly(shard.compute)._scores.ledger)
    result = quietly(whole.compute)
    return result, limited(result, limits), sharded(result, ledgers, limits)


def spread(classes, digits=9, images=60):
    """Hits tend to score higher, as a detector's do."""
    truth, predictions = crowded(classes, images)
    rng = np.random.default_rng(digits)
    stray = rng.random(len(predictions["scores"])) < 0.6
    predictions["boxes"][stray, :2] += 900
    predictions["labels"][stray] = rng.integers(0, classes + 1, stray.sum())
    predictions["scores"] = (rng.random(len(stray)) ** np.where(stray, 6, 1)).round(digits)
    return truth, predictions


def sparse(images=900):
    """Many images, of which each holds few of the classes, so that each class has negatives."""
    truth, predictions = spread(5, images=60)
    rng = np.random.default_rng(0)
    for side in (truth, predictions):
        side["image_ids"] = rng.integers(0, images, len(side["labels"]))
    return truth, predictions


def check_best(whole, counted, iou, target):
    scores, options = whole._scores, dict(target)
    if (rate := options.pop("max_false_alarms_per_image", None)) is not None:
        options["max_fp"] = rate * scores.summary.images
    sweeps, labels = scores.sweeps(iou), scores.classes.labels
    each = {labels[index]: sweeps.best_threshold(index, **options) for index in sweeps.with_truth()}
    assert repr(counted.best_threshold(iou=iou, **target)) == repr(sweeps.best_threshold(None, **options))
    assert repr(counted.best_threshold(per_class=True, iou=iou, **target)) == repr(each)
    assert repr(counted.at(each, iou=iou)) == repr(sweeps.at(None, each))
    for index in range(len(labels))[-1:]:
        found = counted.best_threshold(label=labels[index], iou=iou, **target)
        assert repr(found) == repr(sweeps.best_threshold(index, **options))


def check_points(thin, whole, names):
    """Each point of a thinned curve is one of the whole curve, and so is its end."""
    for few, all in zip((thin, *thin.per_class), (whole, *whole.per_class), strict=True):
        kept = np.isin(all.confidence, few.confidence)
        assert kept[-1:].all()
        for name in ("confidence", *names):
            np.testing.assert_array_equal(getattr(few, name), getattr(all, name)[kept])


def aucs(curve):
    return repr([member.auc for member in (curve, *curve.per_class)])


def bins(curve):
    return repr([curve.predictions.tolist(), curve.confidence.tolist(), curve.precision.tolist(), curve.ece])


@given(strategies.scenes(), strategies.protocols(), tiny_limits, targets, st.sampled_from([0, -1]))
def test_thresholds(scene, protocol, limits, target, position):
    whole, *others = routes(scene, protocol, limits)
    iou = whole.protocol.iou_thresholds[position]
    for counted in others:
        check_best(whole, counted, iou, target)
        for label in (None, *scene.labels[:1]):
            expected = whole._scores.sweeps(iou).at(whole._scores.index(label), 0.5)
            assert repr(counted.at(0.5, label=label, iou=iou)) == repr(expected)


@given(strategies.scenes(), strategies.protocols(), tiny_limits)
def test_curves(scene, protocol, limits):
    whole, _, cluster = routes(scene, protocol, limits)
    check_points(cluster.confidence_curve(), whole.confidence_curve(), ("tp", "fp", "precision", "f1"))
    check_points(cluster.roc(), whole.roc(), ("fpr", "tpr"))
    assert aucs(cluster.roc()) == aucs(whole.roc())

    def calibration(result):
        try:
            return bins(result.calibration(bins=4, confidence=0.25))
        except boxscore.InputError as error:
            return str(error)

    assert calibration(cluster) == calibration(whole)


@pytest.fixture(scope="module", params=[(1, 9), (7, 9), (3, 2)], ids=str)
def large(request):
    whole, ledgers = in_shards(spread(*request.param))
    return whole, sharded(whole, ledgers, SMALL)


@given(target=targets)
def test_thresholds_that_take_several_passes(large, target):
    check_best(*large, None, target)


def test_calibration_in_order_and_in_one_pass(large):
    whole, cluster = large
    for options in ({}, {"label": 0, "bins": 7, "confidence": 0.3}, {"iou": 0.75, "bins": 100}):
        expected = whole.calibration(**options)
        assert bins(cluster.calibration(**options)) == bins(expected)
        summed = limited(cluster, SMALL._replace(ordered=0)).calibration(**options)
        np.testing.assert_array_equal(summed.predictions, expected.predictions)
        np.testing.assert_array_equal(summed.precision, expected.precision)
        np.testing.assert_allclose(summed.confidence, expected.confidence, rtol=1e-13)


def test_thinned_curves_keep_what_the_charts_quote(large):
    whole, cluster = large
    assert max(len(curve.confidence) for curve in (cluster.froc(), *cluster.froc().per_class)) <= 1000
    check_points(cluster.confidence_curve(), whole.confidence_curve(), ("tp", "fp", "precision", "f1"))

    def quoted(result):
        curve = result.confidence_curve()
        charts = [*map(curve._chart, ("precision", "recall", "f1")), result.froc()._chart()]
        return [(chart.facts, chart.main.dot, [each.merit for each in chart.classes]) for chart in charts]

    assert repr(quoted(cluster)) == repr(quoted(whole))
    thin, curve = cluster.confidence_curve(), whole.confidence_curve()
    drawn = np.interp(-curve.confidence, -thin.confidence, thin.recall)
    assert np.abs(drawn - curve.recall).max() < 0.02


@pytest.mark.parametrize("listed", [30, 10_000])
@pytest.mark.parametrize("digits", [2, 9])
def test_the_auc_of_thinned_curves_is_the_whole_s(digits, listed):
    data = sparse()
    data[1]["scores"] = data[1]["scores"].round(digits)
    whole, ledgers = in_shards(data)
    roc = sharded(whole, ledgers, Limits(cells=(200, 200), listed=listed)).roc()
    check_points(roc, whole.roc(), ("fpr", "tpr"))
    assert aucs(roc) == aucs(whole.roc())
    assert 0 < roc.auc < 1
    assert len(roc.per_class[0].confidence) < 40 < len(whole.roc(label=0).confidence)


def test_the_usual_summary_takes_two_passes_and_keeps_them():
    (whole, ledgers), questions = in_shards(spread(4, images=300)), []
    cluster = sharded(whole, ledgers, Limits(), questions)
    assert (summary(cluster), str(cluster)) == (summary(whole), str(whole))
    assert cluster.best_threshold() == whole._scores.sweeps().best_threshold(None)
    assert len(questions) == 2


def test_a_cluster_s_error_reaches_the_caller():
    whole, _ = in_shards(spread(2, images=9))
    failing = replace(sharded(whole, [], SMALL)._scores, ask=mock.Mock(side_effect=TimeoutError("gone")))
    with pytest.raises(TimeoutError, match="gone"):
        boxscore.DetectionResult(failing).at(0.5)


@pytest.mark.parametrize("budget", [None, 1])
def test_a_loop_over_confidences_turns_to_whole_sweeps_unless_the_ledger_spilled(budget):
    result = evaluate(spread(2, images=9), keep_boxes=False, memory_budget=budget)
    expected = [result.at(level / 40) for level in range(40)]
    assert "whole" not in vars(result._scores.thresholds())
    with mock.patch.object(thresholds, "_PASSES_PER_SWEEPS", 16):
        assert [result.at(level / 40) for level in range(40)] == expected
    assert ("whole" in vars(result._scores.thresholds())) == (budget is None)


@pytest.mark.parametrize("limits", [SMALL, Limits()], ids=["thinned", "whole"])
def test_every_route_saves_the_same(limits):
    def saved(result):
        with mock.patch("boxscore._metrics.saving.save_result") as save:
            result.save("unused", confidence=0.123)
        _, figures, page, charts = save.call_args.args[:4]
        with np.printoptions(override_repr=lambda values: values.tobytes().hex()):
            return hash(repr([figures, page(), charts]))

    data = sparse()
    whole, ledgers = in_shards(data)
    spilled = in_partitions(evaluate(data, keep_boxes=False, memory_budget=1 << 16, threads=3), 1000)
    spilled = limited(spilled, limits)
    assert saved(limited(whole, limits)) == saved(spilled) == saved(sharded(whole, ledgers, limits))
    assert not spilled._scores.summary.is_ranked


def test_the_slider_of_thinned_curves_is_that_of_the_whole():
    def slider(result):
        with mock.patch.object(report, "save_folder") as save:
            result.save("unused", confidence=0.123)
        found = save.call_args.kwargs
        slider, roc = found["report"].slider, found["roc"]
        marks = roc.fpr[(-roc.confidence).searchsorted(-slider.stops, "right") - 1]
        return repr([slider.points, slider.best, *(a.tolist() for a in (slider.stops, slider.fp, marks))])

    whole = evaluate(sparse(), keep_boxes=False)
    assert slider(limited(whole, SMALL)) == slider(whole)


@given(st.integers(0, 99), st.integers(1, 9), st.booleans())
def test_strips_keep_their_ends_and_extremes(seed, strips, falls):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.integers(0, 30, 60) / 7)[:: -1 if falls else 1]
    y = rng.choice([0, 0.5, 1, math.nan], 60)
    strip, expected = np.linspace(x.min(), x.max(), strips + 1)[1:-1].searchsorted(x), set()
    for members in (np.flatnonzero(strip == number) for number in set(strip)):
        extremes = (extreme.reduce(y[members]) for extreme in (np.fmin, np.fmax))
        for chosen in (members, *(members[y[members] == value] for value in extremes)):
            expected |= {*chosen[:1], *chosen[-1:]}
    assert series.thin(x, y, strips).tolist() == sorted(expected)


def test_a_thinned_curve_tables_no_envelope_of_its_own_points():
    def envelopes(result):
        with mock.patch.object(report, "save_folder") as save:
            result.save("unused")
        chart = save.call_args.kwargs["pr_curve"]._chart()
        return chart.main.table["envelope"], np.concatenate([one.table["envelope"] for one in chart.classes])

    whole = evaluate(sparse(), keep_boxes=False)
    (mean, of_classes), (thinned_mean, of_thinned) = envelopes(whole), envelopes(limited(whole, SMALL))
    assert mean.tolist() == thinned_mean.tolist()
    assert not np.isnan(of_classes).any()
    assert np.isnan(of_thinned).all()
