"""`matches`: verdicts, a confusion cell's members, the worst images, and the files."""

import csv
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore._reference.geometry import to_xyxy
from boxscore._reference.matches import matches, worst_images
from locations import EXAMPLE
from scoring import close, quietly, score
from shaped_results import shaped_results

CORNERS = ("x1", "y1", "x2", "y2")
any_scenes = strategies.scenes(ids=("int", "text", "mixed"))


def span(left, right):
    return [left, 0, right, 100]


def street(names=("cat", "dog"), ids=("a", "b", "c"), **options):
    """Every verdict occurs in the first image; the second is perfect, and the third has one miss."""
    truth = [
        {
            "boxes": [span(0, 100), span(200, 300), span(400, 500), span(600, 900)],
            "labels": [0, 1, 0, 0],
            "iscrowd": [0, 0, 0, 1],
        },
        {"boxes": [span(0, 100)], "labels": [1]},
        {"boxes": [span(0, 100)], "labels": [1]},
    ]
    boxes = [span(0, 100), span(0, 90), span(200, 280), span(400, 430), span(1000, 1100), span(600, 700)]
    predictions = [
        {"boxes": boxes, "labels": [0] * 6, "scores": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]},
        {"boxes": [span(0, 100)], "labels": [1], "scores": [0.9]},
        {"boxes": [], "labels": [], "scores": []},
    ]
    evaluator = boxscore.Evaluator(box_format="xyxy", classes=names, **options)
    evaluator.update(truth, predictions, image_ids=ids)
    return quietly(evaluator.compute)


def test_each_verdict_by_hand():
    columns = street().matches(confidence=0).where(image_id="a").columns()
    assert list(zip(columns["name"], columns["verdict"], columns["partner_name"], strict=True)) == [
        ("cat", "hit", "cat"),
        ("cat", "duplicate", "cat"),
        ("cat", "wrong class", "dog"),
        ("cat", "poorly placed", "cat"),
        ("cat", "background", None),
        ("cat", "ignored", "cat"),
        ("dog", "missed", "cat"),
        ("cat", "missed", "cat"),
    ]
    assert columns["iou"].tolist() == close([1, 0.9, 0.8, 0.3, np.nan, 1, 0.8, 0.3])
    assert columns["partner_score"][-2:].tolist() == [0.7, 0.6]
    assert [columns[f"partner_{key}"][2] for key in CORNERS] == span(200, 300)


def assert_same_rows(result, scene, protocol, **asked):
    columns, expected = result.matches(**asked).columns(), matches(scene, protocol, **asked)
    assert columns["verdict"] == [row.verdict for row in expected]
    for index, row in enumerate(expected):
        truth = None if row.truth is None else row.image.truths[row.truth]
        prediction = None if row.prediction is None else row.image.predictions[row.prediction]
        subject, partner = (truth, prediction) if row.verdict == "missed" else (prediction, truth)
        assert columns["image_id"][index] == row.image.id
        for prefix, member in (("", subject), ("partner_", partner))[: 1 if row.verdict == "ignored" else 2]:
            assert columns[f"{prefix}label"][index] == getattr(member, "label", None)
            assert columns[f"{prefix}score"][index] == close(getattr(member, "score", np.nan))
            if member and protocol.geometry == "box":
                corners = tuple(columns[prefix + key][index] for key in CORNERS)
                assert corners == to_xyxy(member.box, scene.box_format)
        if row.verdict != "ignored":
            assert columns["iou"][index] == close(np.nan if row.iou is None else row.iou)


@given(any_scenes, strategies.protocols(), strategies.scores, st.data())
def test_rows_are_the_references(scene, protocol, confidence, data):
    iou = data.draw(st.sampled_from(protocol.iou_thresholds))
    assert_same_rows(score(scene, protocol), scene, protocol, confidence=confidence, iou=iou)


@given(
    any_scenes, strategies.protocols(), strategies.scores, st.sampled_from([None, "yolov5", "ultralytics"])
)
def test_a_cell_has_as_many_members_as_it_counts(scene, protocol, confidence, rule):
    result, sides = score(scene, protocol), (*scene.labels, None)
    listed, matrix = (ask(confidence=confidence, rule=rule) for ask in (result.matches, result.confusion))
    assert [[len(listed.cell(true, predicted)) for predicted in sides] for true in sides] == (
        matrix.counts.tolist()
    )


@given(shaped_results())
def test_masks_keypoints_and_lvis(problem):
    assert_same_rows(*problem, confidence=0.3, iou=0.5)


def test_the_defaults_are_those_of_the_confusion_matrix():
    result = quietly(boxscore.evaluate, EXAMPLE / "truth.json", EXAMPLE / "predictions.json")
    listed, matrix, point = result.matches(), result.confusion(), result.best_threshold()
    assert [[len(listed.cell(a, b)) for b in matrix.labels] for a in matrix.labels] == matrix.counts.tolist()
    assert (listed.counts["hit"], listed.counts["missed"]) == (point.tp, point.fn)
    assert listed.where(image_id="street_03.jpg").to_dict() == listed.where(image_id=3).to_dict()


@given(any_scenes, strategies.protocols(), strategies.scores, st.integers(0, 4))
def test_worst_images_are_the_references(scene, protocol, confidence, count):
    asked = {"confidence": confidence, "iou": protocol.iou_thresholds[0]}
    worst = score(scene, protocol).matches(**asked).worst_images(count)
    rows = list(zip(*(worst[key] for key in ("image_id", "tp", "fp", "fn")), strict=True))
    assert rows == worst_images(matches(scene, protocol, **asked))[:count]


def test_worst_images_leave_out_the_flawless():
    worst = street().matches(confidence=0).worst_images()
    assert [list(worst[key]) for key in ("image_id", "tp", "fp", "fn")] == [
        ["a", "c"],
        [1, 0],
        [4, 0],
        [2, 1],
    ]
    assert street().matches(confidence=0).where(label="dog").worst_images(1)["image_id"] == ["a"]


def test_csv_reads_back_and_holds_no_formula(tmp_path):
    listed = street(names=("=1+1", 'a,"b"')).matches(confidence=0)
    listed.save(tmp_path / "m.CSV")
    with (tmp_path / "m.CSV").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["name"] for row in rows} == {"'=1+1", 'a,"b"'}
    assert [float(row["iou"] or "nan") for row in rows] == close(listed.columns()["iou"].tolist())


@pytest.mark.parametrize(("ids", "first"), [((2**53 + 1, 2**54, 2**55), 2**53 + 1), ((1, "b", "c"), "1")])
def test_parquet_keeps_ids_whole(tmp_path, ids, first):
    parquet = pytest.importorskip("pyarrow.parquet")
    listed = street(ids=ids).matches(confidence=0)
    listed.save(tmp_path / "m.parquet")
    table = parquet.read_table(tmp_path / "m.parquet").to_pydict()
    assert (table["image_id"][0], table["score"][-1]) == (first, None)
    assert table["verdict"] == listed.columns()["verdict"]


def test_refusals(tmp_path, monkeypatch):
    listed = street().matches()
    with pytest.raises(boxscore.InputError, match=r"\.csv or \.parquet"):
        listed.save(tmp_path / "m.xlsx")
    with pytest.raises(boxscore.InputError, match="cannot write"):
        listed.save(tmp_path / "absent" / "m.csv")
    with pytest.raises(boxscore.InputError, match="choose from hit, duplicate"):
        listed.where(verdict="miss")
    with pytest.raises(boxscore.InputError, match="keep_boxes=True"):
        street(keep_boxes=False).matches()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        listed.save(tmp_path / "m.parquet")


def test_it_prints_and_pickles():
    listed = street(names=("c\x1bat", "dog")).matches(confidence=0)
    assert repr(pickle.loads(pickle.dumps(listed))) == repr(listed)
    assert "poorly placed" in repr(listed)
    assert "\x1b" not in repr(listed)
