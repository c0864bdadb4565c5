"""Without boxes, files are read in parts and ranked in partitions. Both are tiny here, and no bit changes."""

import json
import pickle
from unittest import mock

import numpy as np
import pyarrow.parquet as parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import _core
from boxscore._cli import main
from boxscore._io import source
from scoring import arrow, crowded, evaluate, evaluator_for, in_partitions, public, quietly, summary


@pytest.fixture
def parts(monkeypatch, tmp_path):
    """How many parts each streamed file was read in."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "PART_ROWS", 1)
    counts, update = [], _core.update_in_parts
    monkeypatch.setattr(_core, "update_in_parts", lambda *args: counts.append(args[3]) or update(*args))
    return counts


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols(), st.randoms())
def test_coco_files_in_parts(tmp_path_factory, scene, protocol, random):
    truth, results = strategies.as_coco(scene)
    random.shuffle(results)
    path = tmp_path_factory.mktemp("parts") / "results.json"
    path.write_text(json.dumps(results))
    with mock.patch.object(source, "PART_ROWS", 1):
        streamed = quietly(boxscore.evaluate, truth, path, protocol=public(protocol), keep_boxes=False)
    whole = quietly(boxscore.evaluate, truth, results, protocol=public(protocol), keep_boxes=False)
    assert summary(streamed) == summary(whole)


@pytest.mark.parametrize("by_image", [True, False])
def test_parquet_in_parts(parts, capsys, by_image):
    data = crowded(4, images=40)
    truth, predictions = map(arrow, data)
    predictions = predictions.sort_by("image_id") if by_image else predictions
    parquet.write_table(truth, "t.parquet")
    parquet.write_table(predictions, "p.parquet", row_group_size=500)
    assert main(["eval", "t.parquet", "p.parquet", "--no-keep-boxes", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(summary(evaluate(data)))
    unread = boxscore.read_predictions("p.parquet")
    assert repr(unread) == "Predictions('p.parquet': not read yet)"
    assert summary(evaluate((truth, unread), keep_boxes=False)) == summary(evaluate(data))
    assert parts == [16, 16]


def test_yolo_folders_in_parts(parts, tmp_path):
    for side, columns in zip(("t", "p"), crowded(2, images=9), strict=True):
        (tmp_path / side).mkdir()
        rows = np.c_[columns["labels"], columns["boxes"] / 600]
        rows = np.c_[rows, columns["scores"]] if side == "p" else rows
        for image in range(1, 9) if side == "t" else range(8):
            np.savetxt(f"{side}/{image}a.txt", rows[columns["image_ids"] == image], "%g")
    results = [quietly(boxscore.evaluate, "t", "p", keep_boxes=keep) for keep in (True, False)]
    assert summary(results[0]) == summary(results[1])
    assert parts == [6]


def test_parts_are_checked_as_the_whole_is(parts, tmp_path):
    record = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    truth = {"images": [{"id": 1}, {"id": 2}], "annotations": [record]}
    results = [{**record, "image_id": image, "score": score} for image in (1, 2, 3) for score in (0.5, 0.05)]
    (tmp_path / "p.json").write_text(json.dumps([*results, {**record, "score": float("nan")}]))
    evaluator = boxscore.Evaluator(box_format=None, keep_boxes=False)
    with pytest.raises(boxscore.InputError, match="record 7"):
        evaluator.update(truth, "p.json")
    assert quietly(evaluator.compute).to_dict()["images"] == 0
    results = [
        quietly(boxscore.evaluate, truth, "p.json", on_invalid="drop", keep_boxes=keep) for keep in (1, 0)
    ]
    assert summary(results[0]) == summary(results[1])
    assert {"dropped", "unknown-images"} <= {warning.code for warning in results[1].warnings}
    assert parts == [6]


@given(
    strategies.scenes(ids=("int", "text")),
    strategies.protocols(),
    st.booleans(),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([6, 1000]),
)
def test_ranking_in_partitions(scene, protocol, with_ids, size, points):
    evaluator = evaluator_for(scene, protocol, keep_boxes=False)
    for truth, predictions, id in zip(*strategies.as_mappings(scene), strict=True):
        evaluator.update([truth], [predictions], image_ids=[id] if with_ids else None)
    whole = quietly(evaluator.compute)
    cut = in_partitions(whole, size, curve_points=points)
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
