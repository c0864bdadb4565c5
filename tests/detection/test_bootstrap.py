"""`bootstrap`, against its twin, against scoring the drawn images afresh, and against known truths."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore._metrics.intervals import Estimate
from boxscore._reference import bootstrap as twin
from boxscore._reference.integration import average_precision
from boxscore._reference.numeric import mean, ratio
from boxscore._reference.protocol import preset
from locations import EXAMPLE
from scoring import close, quietly, score
from shaped_results import shaped_results
from simulated_scenes import sloppy_scene

fewer = settings(max_examples=settings.default.max_examples // 2)
# The engine works on sixteen resamples at a time.
RESAMPLES = 18


def assert_same_resample(result, scene, protocol, seed, resample):
    resamples = quietly(result.bootstrap, resamples=RESAMPLES, seed=seed)._resamples
    drawn = twin.copies(scene, seed, resample)
    for area in ("all", *protocol.area_ranges):
        ledgers = [
            twin.resampled(scene, protocol, drawn, label, iou, area)
            for label in scene.labels
            for iou in protocol.iou_thresholds
        ]
        suffix = "" if area == "all" else f"_{area}"
        expected = mean(
            average_precision(each.hits, each.positives, protocol.integration) for each in ledgers
        )
        assert resamples.metric(f"map{suffix}").samples[resample] == close(expected)
        if suffix:
            expected = mean(ratio(sum(each.hits), each.positives) for each in ledgers)
            assert resamples.metric(f"mar{suffix}").samples[resample] == close(expected)


@fewer
@given(
    strategies.scenes(ids=("int", "text", "mixed")),
    strategies.protocols(),
    st.sampled_from([0, 7, 2**64 - 1]),
    st.integers(0, RESAMPLES - 1),
)
def test_resamples_are_the_references(scene, protocol, seed, resample):
    assert_same_resample(score(scene, protocol), scene, protocol, seed, resample)


@fewer
@given(shaped_results(), st.integers(0, RESAMPLES - 1))
def test_masks_keypoints_and_lvis(problem, resample):
    assert_same_resample(*problem, 0, resample)
    result = problem[0]
    values = {
        name: interval.value for name, interval in quietly(result.bootstrap, resamples=1).metrics().items()
    }
    assert values == close(result.metrics())


@pytest.mark.parametrize("name", ["coco", "voc07", "voc12", "yolov5", "ultralytics"])
def test_a_resample_scores_as_its_images_would(name):
    scene, protocol = sloppy_scene(3, crowds=True), preset(name)
    result = score(scene, protocol, keep_boxes=False)
    resamples = quietly(result.bootstrap, resamples=50, seed=5)._resamples
    # This resample draws an image more often than the engine's unrolled loop writes.
    resample = max(range(50), key=lambda number: max(twin.copies(scene, 5, number).values()))
    drawn = twin.copies(scene, 5, resample)
    assert max(drawn.values()) > 4
    images = [image for image in scene.images for _ in range(drawn[image.id])]
    again = score(
        replace(scene, images=tuple(replace(image, id=i) for i, image in enumerate(images))), protocol
    )

    samples = {name: resamples.metric(name).samples[resample] for name in result.metrics()}
    assert samples == close(again.metrics())
    for key, figures in resamples.per_class().items():
        assert [estimate.samples[resample] for estimate in figures] == close(again.per_class()[key].tolist())
    for confidence, label in ((0.4, None), (0.4, 1), ({0: 0.2, 1: 0.5, 2: 2.0}, None)):
        rates, point = resamples.rates(confidence, label, None), again.at(confidence, label=label)
        assert [estimate.samples[resample] for estimate in rates.values()] == close(
            [getattr(point, key) for key in rates]
        )


@given(st.floats(0, 1), st.lists(st.floats(0, 1) | st.just(math.nan), max_size=50))
def test_intervals_are_the_references_and_hold_the_value(value, samples):
    interval = Estimate(value, np.array(samples)).interval()
    assert (interval.low, interval.high) == close(twin.interval(value, samples))
    assert math.isnan(interval.low) or 0 <= interval.low <= value <= interval.high <= 1


@given(st.lists(st.floats(0.4, 0.6), min_size=1, max_size=300))
def test_an_interval_has_the_last_bits_of_numpys_mean_and_quantiles(samples):
    centre = np.mean(samples)
    below, above = np.quantile(samples, [(1 - 0.95) / 2, (1 + 0.95) / 2]) - centre
    interval = Estimate(centre, np.array(samples)).interval()
    assert (interval.low, interval.high) == (centre + min(below, 0), centre + max(above, 0))


def test_intervals_cover_known_figures_about_95_times_in_100():
    # Each class is a trial: 200 truths, each found with chance 0.7 at IoU 1, and no false alarm.
    random, classes, images = np.random.default_rng(0), 300, 200
    labels, image_ids = (grid.ravel() for grid in np.mgrid[:classes, :images])
    truth = {"image_ids": image_ids, "labels": labels, "boxes": np.tile([0, 0, 9, 9], (len(labels), 1))}
    found = random.random(len(labels)) < 0.7
    predictions = {key: column[found] for key, column in truth.items()} | {
        "scores": random.random(found.sum())
    }
    bootstrap = boxscore.evaluate(truth, predictions, box_format="xyxy", protocol="voc12").bootstrap()
    columns = bootstrap.per_class()
    assert 0.92 <= np.mean((columns["ap_low"] <= 0.7) & (columns["ap_high"] >= 0.7)) <= 0.98
    width = 2 * 1.96 * math.sqrt(0.7 * 0.3 / len(labels))
    assert bootstrap.map.high - bootstrap.map.low == pytest.approx(width, rel=0.2)
    assert bootstrap.warnings == ()


@pytest.fixture(scope="module")
def example():
    return quietly(boxscore.evaluate, EXAMPLE / "truth.json", EXAMPLE / "predictions.json")


def test_only_the_seed_matters(example):
    alone = quietly(boxscore.evaluate, EXAMPLE / "truth.json", EXAMPLE / "predictions.json", threads=1)
    first, same, other = (
        quietly(result.bootstrap, resamples=100, seed=seed)
        for result, seed in ((example, 1), (alone, 1), (example, 2))
    )
    assert first.to_dict() == same.to_dict() == pickle.loads(pickle.dumps(first)).to_dict()
    assert first.map != other.map


def test_too_little_data_gives_warnings(example):
    with pytest.warns(boxscore.BoxscoreWarning) as caught:
        bootstrap = example.bootstrap(resamples=20)
    assert [record.message.code for record in caught] == ["few-truths", "few-images", "few-resamples"]
    assert "4 of 4 class(es) have fewer than 200 truths" in bootstrap.warnings[0].message
    assert "* Fewer than 200 truths" in str(bootstrap)
    assert max(map(len, str(bootstrap).splitlines())) <= 80


@pytest.mark.parametrize(
    "truth", [[], [{"boxes": [], "labels": []}], [{"boxes": [[0, 0, 1, 1]], "labels": [0]}]]
)
def test_nothing_to_resample(truth):
    nothing = [{"boxes": [], "labels": [], "scores": []}] * len(truth)
    result = quietly(boxscore.evaluate, truth, nothing, box_format="xyxy")
    bootstrap = quietly(result.bootstrap, resamples=5)
    assert [*vars(bootstrap.map).values()] == close([result.map] * 3)
    assert "map50" in str(bootstrap)
    json.dumps(bootstrap.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "options", [{"resamples": 0}, {"resamples": 10.5}, {"resamples": 10**9}, {"seed": -1}]
)
def test_refusals(example, options):
    with pytest.raises(boxscore.InputError, match=next(iter(options))):
        example.bootstrap(**options)
