"""Input that is wrong, and for which pycocotools gives a number all the same."""

import copy

import numpy as np
import pytest
from hypothesis import given

from boxscore import InputError
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import OURS, REAL, agree, assert_same, evaluation, scored, summarized, tables
from shape_strategies import seeds


@pytest.fixture
def data():
    return problem(np.random.default_rng(3), images=8)


def everything(api, truth, results, iou_type="bbox", params=()):
    run = scored(evaluation(api, truth, results, iou_type), **dict(params))
    return tables(run), run.evalImgs


def spoil(rng, record, key):
    bad = pick(rng, np.nan, np.nan, np.nan, np.inf, -np.inf)
    if not isinstance(record[key], list):
        record[key] = bad
    elif rng.random() < 0.5:
        record[key] = [bad] * len(record[key])
    else:
        record[key][rng.integers(len(record[key]))] = bad


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@given(rng=seeds)
def test_results_that_are_not_finite(iou_type, written, rng):
    truth, results = problem(rng, iou_type)
    keys = [key for key in ("score", "bbox", "keypoints") if key in results[0]]
    for result in results:
        if rng.random() < 0.3:
            spoil(rng, result, pick(rng, *keys))
    codes = agree(everything, truth, pick(rng, results, written("r", results)), iou_type)
    assert codes <= {"bad-records", "not-a-number"}


@given(seeds)
def test_truths_that_are_not_finite(written, rng):
    truth, results = problem(rng)
    for record in truth["annotations"]:
        if rng.random() < 0.3:
            spoil(rng, record, pick(rng, "bbox", "area"))
    assert agree(everything, pick(rng, truth, written("t", truth)), results) <= {
        "bad-records",
        "not-a-number",
    }


@pytest.mark.parametrize("change", [{"score": np.nan}, {"bbox": [np.nan] * 4}])
def test_a_model_that_gives_only_nan_is_warned_of(data, change):
    results = [{**result, **change} for result in data[1]]
    assert agree(everything, data[0], results) == {"bad-records", "not-a-number"}


@pytest.mark.parametrize(
    ("params", "codes"),
    [
        ({"maxDets": [-1]}, {"negative-cap"}),
        ({"maxDets": [-2, 0, 100]}, {"negative-cap"}),
        ({"maxDets": [0]}, set()),
        ({"iouThrs": np.array([0.5, np.nan])}, {"not-a-number"}),
        ({"iouThrs": np.array([-0.5, 0.5, 1.5])}, set()),
        ({"iouThrs": np.array([])}, set()),
        ({"recThrs": np.array([0.5, np.nan])}, set()),
        ({"areaRng": [[np.nan, 900], [900, 0], [-np.inf, np.inf]]}, set()),
        ({"areaRng": []}, set()),
        ({"imgIds": []}, set()),
        ({"catIds": []}, set()),
    ],
)
def test_parameters_out_of_range(data, params, codes):
    assert agree(everything, *data, "bbox", params) == codes


def test_ids_that_are_text_do_no_harm_unmatched(data):
    def caller(api, truth, results):
        run = evaluation(api, truth, [{**result, "bbox": [500, 500, 9, 9]} for result in results])
        for record in run.cocoDt.dataset["annotations"]:
            record["id"] = f"result {record['id']}"
        run.cocoDt.createIndex()
        return summarized(scored(run)), run.evalImgs

    assert agree(caller, *data) == set()


@pytest.mark.parametrize("as_array", [False, True])
def test_half_precision_boxes_whose_areas_overflow(data, as_array):
    truth, results = data
    results[0].update(bbox=[0, 0, 300, 300], score=2, category_id=truth["annotations"][0]["category_id"])
    for result in results:
        result["bbox"] = list(np.array(result["bbox"], np.float16))
    rows = [[each["image_id"], *each["bbox"], each["score"], each["category_id"]] for each in results]
    given = np.array(rows, np.float16) if as_array else results
    with np.errstate(over="ignore"):
        assert_same(*(everything(api, *copy.deepcopy((truth, given))) for api in (OURS, REAL)))


def test_a_patched_iou_is_used(data):
    def caller(api, truth, results):
        iou = api.mask.iou
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(api.mask, "iou", lambda *sides: np.array(iou(*sides)) * 0.8)
            stats, _ = summarized(scored(evaluation(api, truth, results)))
        assert stats[0] < summarized(scored(evaluation(api, truth, results)))[0][0]
        return stats

    assert agree(caller, *data) == set()


def with_scores_cut(api, truth, results):
    run = evaluation(api, truth, results)
    run.evaluate()
    for entry in filter(None, run.evalImgs):
        del entry["dtScores"][1:]
    run.accumulate()
    return tables(run)


@pytest.mark.usefixtures("installed")
def test_what_is_not_served_is_left_to_the_genuine_step(data):
    assert agree(with_scores_cut, *data) == {"bad-records"}
    truth, results = problem(np.random.default_rng(3), "keypoints", images=8)
    for record in truth["annotations"]:
        record["keypoints"][0] = np.inf
    assert agree(everything, truth, results, "keypoints") == {"bad-records"}


@pytest.mark.parametrize("key", ["keypoints", "bbox"])
def test_a_true_coordinate_that_is_nan_spoils_the_similarities_that_use_it(key):
    truth, results = problem(np.random.default_rng(3), "keypoints", images=8)
    for record in truth["annotations"]:
        record[key][0] = np.nan
    assert agree(everything, truth, results, "keypoints") == {"bad-records", "not-a-number"}


def test_without_the_genuine_step_the_error_names_boxscore(data):
    with pytest.raises(InputError, match=r"dtScores.*boxscore leaves such input to pycocotools"):
        with_scores_cut(OURS, *data)
