"""The drop-in for xtcocotools, whose wheel needs NumPy 1.

It is compared with pycocotools on translated records, and with the answers that xtcocotools 1.14.3 gave
under NumPy 1.23.5 to the cases in tests/data/xtcocotools-golden.json.
"""

import copy
import json
import pickle
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxscore import InputError, _core
from boxscore.compat.pycocotools._files import HeldFile
from boxscore.compat.xtcocotools.coco import COCO
from boxscore.compat.xtcocotools.cocoeval import COCOeval
from coco_runs import REAL, assert_same, indexed, scored, tables
from locations import DATA
from pose_problems import KINDS, LIMBS, answer, case, evaluation, keys_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OURS = SimpleNamespace(COCO=COCO, COCOeval=COCOeval)
GOLDEN = json.loads((DATA / "xtcocotools-golden.json").read_text())


class Stepwise(COCOeval):
    def evaluateImg(self, *cell):
        return super().evaluateImg(*cell)


ROUTES = [("file", COCOeval), ("list", COCOeval), ("file", Stepwise)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("poses")


def translated(case):
    """pycocotools' evaluator, on records in which xtcocotools' rules have been applied."""
    truth, results = copy.deepcopy((case["truth"], case["results"]))
    kind, keys = case["iou_type"], keys_of(case["iou_type"])
    for record in truth["annotations"]:
        if not case["use_area"] or "area" not in record:
            record["area"] = record["bbox"][2] * record["bbox"][3] * 0.53
        record.update(id=record["id"] + 1, iscrowd=record.get("iscrowd", 0))
    truths = indexed(REAL, truth)
    found = truths.loadRes(results)
    if "keypoints" in kind:
        for record in truth["annotations"] + results:
            record["keypoints"] = [value for key in keys for value in record[key]]
            if kind != "keypoints_crowd" or "score" in record:
                record["num_keypoints"] = sum(flag > 0 for flag in record["keypoints"][2::3])
        part = kind.partition("_")[2]
        for record in results if part in (*LIMBS, "wholebody") else ():
            record["score"] = record.get(f"{part}_score", record["score"])
        found.dataset["annotations"] = [record for record in results if record["num_keypoints"]]
        found.createIndex()
    run = REAL.COCOeval(truths, found, kind.partition("_")[0])
    run.params.kpt_oks_sigmas = np.array(case["sigmas"], np.float32 if case["narrow"] else np.float64)
    return run


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 2**32).map(np.random.default_rng), st.sampled_from(KINDS))
def test_every_route_gives_the_tables_of_pycocotools_on_translated_records(folder, rng, kind):
    problem = case(rng, kind)
    params = vars(evaluation(OURS, problem, folder).params)
    expected = tables(scored(translated(problem), **{**copy.deepcopy(params), "iouType": kind.split("_")[0]}))
    for route, kind in ROUTES:
        run = scored(evaluation(OURS, problem, folder, route, kind))
        assert_same(tables(run), expected)


@pytest.mark.parametrize("recorded", GOLDEN, ids=lambda recorded: recorded["case"]["iou_type"])
@pytest.mark.parametrize(("route", "kind"), ROUTES)
def test_the_recorded_answers(folder, recorded, route, kind):
    run = evaluation(OURS, recorded["case"], folder, route, kind)
    assert answer(run) == recorded["answer"]
    entries = [entry for entry in run.evalImgs if entry]
    assert [entry["dtMatches"][0].tolist() for entry in entries] == recorded["matches"]
    before = tables(run)
    run.accumulate()
    assert_same(tables(run), before)


def recorded_case(kind):
    return copy.deepcopy(next(each["case"] for each in GOLDEN if each["case"]["iou_type"] == kind))


def test_mmpose_scores_every_part_of_one_file_without_its_dicts(folder, installed):
    from xtcocotools.cocoeval import COCOeval as imported

    problem = recorded_case("keypoints_wholebody")
    run = evaluation(OURS, problem, folder)
    with mock.patch.object(HeldFile, "parsed", side_effect=AssertionError):
        for kind in (f"keypoints_{part}" for part in ("body", *LIMBS, "wholebody")):
            count = sum(len(problem["results"][0][key]) for key in keys_of(kind)) // 3
            sigmas = np.full(count, 0.1)
            part = imported(run.cocoGt, run.cocoDt, kind, sigmas, use_area=problem["use_area"])
            part.params.useSegm = None
            expected = translated({**problem, "iou_type": kind, "sigmas": sigmas, "narrow": False})
            assert_same(tables(scored(part)), tables(scored(expected)))
    assert b"boxscore" not in pickle.dumps(part.eval)


def test_annotations_that_mmpose_converts_in_place_are_scored(folder):
    problem = recorded_case("keypoints")
    run = evaluation(OURS, problem, folder)
    before = scored(run).eval["precision"]
    for record in problem["truth"]["annotations"]:
        record["keypoints"] = record["keypoints"][3:] + record["keypoints"][:3]
        run.cocoGt.anns[record["id"]] = dict(record)
    assert_same(tables(scored(run)), tables(scored(translated(problem))))
    assert not np.array_equal(run.eval["precision"], before)


def test_a_box_that_gives_only_an_area_may_be_inverted(folder):
    problem = recorded_case("keypoints")
    for record in problem["results"]:
        record["bbox"] = [0, 0, -50, -50]
    run = scored(evaluation(OURS, problem, folder))
    assert any(run.evalImgs)
    assert_same(tables(run), tables(scored(translated(problem))))


def test_a_crowd_flag_of_text_is_true_as_in_python(folder):
    problem = recorded_case("bbox")
    for record in problem["truth"]["annotations"]:
        record["iscrowd"] = "0"
    assert (scored(evaluation(OURS, problem, folder)).eval["precision"] == -1).all()


def test_its_own_ways_of_loading_and_finding():
    record = {"id": 1, "image_id": 1, "category_id": 1, "area": 4, "keypoints": [1, 2, 1, 3, 4, 2, 5, 6, 0]}
    names = [{"id": 1, "name": "dog"}, {"id": 2, "name": "hot dog"}]
    data = {"images": [{"id": 1}], "categories": names, "annotations": [record]}
    truth = COCO("unread.json", [2, 0], data)
    assert truth.dataset is data
    assert (record["keypoints"], record["iscrowd"]) == ([5, 6, 0, 1, 2, 1], False)
    assert (truth.getAnnIds(areaRng=[4, 5]), truth.getAnnIds(areaRng=[3, 4])) == ([1], [])
    assert truth.getCatIds("hot dog") == [2]
    found = truth.loadRes(
        "unread too.json", [{"image_id": 1, "category_id": 1, "keypoints": [1, 2, 1, 4, 7, 1]}]
    )
    assert (type(found), found.anns[1]["area"]) == (COCO, 15)
    assert truth.anno_file == ["unread.json", "unread too.json"]
    run = scored(COCOeval(truth, truth.loadRes([]), sigmas=np.full(2, 0.1)))
    assert not run.eval["precision"][:, :, 0, 0].any()


def test_a_bare_box_is_drawn():
    with mock.patch("matplotlib.pyplot.gca") as axes:
        COCO().showAnns([{"bbox": [1, 2, 3, 4]}])
    assert axes().fill.call_args.args == ([1, 1, 4, 4], [2, 6, 6, 2])


@pytest.mark.parametrize(("route", "kind"), ROUTES)
def test_the_wrong_number_of_sigmas_is_named(folder, route, kind):
    run = evaluation(OURS, {**recorded_case("keypoints"), "sigmas": [0.1] * 17}, folder, route, kind)
    with pytest.raises(InputError, match="17 points for keypoints, which is the number of sigmas"):
        run.evaluate()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '[{"a": 1, "b": [1, 2.5]}, {"c": {}, "b": [3, 4e0], "a": 9223372036854775807}]',
            ([1, 2**63 - 1], [1, 2.5, 3, 4]),
        ),
        ('[{"a": 1, "b": 7}]', ([1], [7])),
        *(
            (text, None)
            for text in ('[{"a": 1}, {"a": 2, "b": 1}]', '[{"b": [1]}, {"b": [1, 2]}]', '[{"a": 1.0}]')
        ),
        *((text, None) for text in ('[{"a": "1"}]', '[{"b": [[1]]}]', '[{"b": 1, "b": 2}]', '[{"b": null}]')),
        *((text, None) for text in ('[{"a": 9223372036854775808}]', '[{"a": 1}] 2', '[{"a": 1}', "[1]", "")),
    ],
)
def test_columns_are_read_only_from_records_that_are_alike(text, expected):
    for given_text, key in ((text, None), (f'{{"x": [], "list": {text}}}', "list")):
        columns = _core.json_columns(given_text.encode(), ids=["a"], numbers=["b"], list=key)
        assert (columns and (columns["a"].tolist(), columns["b"].tolist())) == expected
