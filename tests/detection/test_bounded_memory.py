"""Without boxes, a ledger is ranked in partitions. They are tiny here, and no bit changes."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import _core
from scoring import crowded, evaluate, evaluator_for, in_partitions, quietly, summary


@given(
    strategies.scenes(ids=("int", "text")),
    strategies.protocols(),
    st.booleans(),
    st.sampled_from([1, 2, 5]),
)
def test_ranking_in_partitions(scene, protocol, with_ids, size):
    evaluator = evaluator_for(scene, protocol, keep_boxes=False)
    for truth, predictions, id in zip(*strategies.as_mappings(scene), strict=True):
        evaluator.update([truth], [predictions], image_ids=[id] if with_ids else None)
    whole = quietly(evaluator.compute)
    cut = in_partitions(whole, size)
    for confidence in (None, 0.3):
        assert summary(cut, confidence) == summary(whole, confidence)


@pytest.mark.parametrize(
    ("classes", "protocol"), [(1, "coco"), (9, "coco"), (3, "ultralytics"), (2, "voc12")]
)
def test_many_partitions_and_a_thinned_grid(classes, protocol):
    data = crowded(classes, images=100)
    data[1]["scores"] = np.random.default_rng(0).random(15_000).round(2 if classes == 2 else 6)
    whole = evaluate(data, protocol=protocol, keep_boxes=False)
    cut = in_partitions(whole, 4000)
    assert (summary(cut), str(cut)) == (summary(whole), str(whole))
    assert not cut._scores.summary.is_ranked, "the summary must not rank the whole"
    assert cut.ap(max_detections=3) == whole.ap(max_detections=3)
    assert cut.pr_curve().precision.tolist() == whole.pr_curve().precision.tolist()
    assert pickle.loads(pickle.dumps(cut)).metrics() == whole.metrics()


@given(st.integers(0, 3000), st.integers(0, 2**32 - 1))
def test_the_mean_has_the_bits_of_numpy(count, seed):
    values = np.random.default_rng(seed).random((count, 3))
    values[values < 0.1] = np.nan
    defined = values[:, 1:][~np.isnan(values[:, 1:])]
    assert np.array_equal(
        _core.mean(values[:, 1:]), defined.mean() if defined.size else np.nan, equal_nan=True
    )


def test_ranks_past_the_low_bits_of_a_tag():
    count = 1500
    boxes = np.c_[np.arange(count) * 20, np.zeros(count), np.full((count, 2), 10)]
    image = {"boxes": boxes, "labels": np.zeros(count, int)}
    protocol = boxscore.Protocol.preset("coco").replace(max_detections=None)
    result = evaluate(([image], [{**image, "scores": np.linspace(1, 0, count)}]), protocol=protocol)
    for cap in (511, 512, 513, 1024, 1499):
        assert result.ar(max_detections=cap) == pytest.approx(cap / count)


def test_what_stays_per_prediction():
    """Where every prediction matches something, which is the worst case. A saved entry has 20 bytes."""
    evaluator, data = boxscore.Evaluator(box_format="xywh", keep_boxes=False), crowded(1, images=200)
    evaluator.update(*data)
    assert len(pickle.dumps(evaluator)) < 24 * quietly(evaluator.compute).per_class()["predictions"].sum()
