"""Results that are given as a list: whatever is done to its dicts has pycocotools' effect."""

import collections
import copy
import gc
import json
import pickle
import weakref
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

from boxscore import InputError
from boxscore.compat.pycocotools import _datasets, _lists
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import OURS, REAL, agree, assert_same, indexed, scored, tables
from shape_strategies import seeds

lengths = pytest.mark.parametrize("limit", [_lists.COMPLETED_AT_ONCE, 0], ids=["short", "long"])
# One threshold and few recalls keep pycocotools quick.
GRIDS = {"iouThrs": np.array([0.5]), "recThrs": np.linspace(0, 1, 6)}


def limited(limit):
    return mock.patch.object(_lists, "COMPLETED_AT_ONCE", limit)


def edit(rng, records, truth, shapes, ids):
    """One edit that reads no key that `loadRes` writes. `ids` are those that `anns` has."""
    record, other = pick(rng, *records), pick(rng, *truth["annotations"], *records)
    kind = pick(rng, "score", "shape", "in place", "area", "label", "image", "id", "add", "twice", "remove")
    if kind == "score":
        record["score"] = pick(rng, 1, 0.5, 0.01, np.float32(0.7))
    elif kind == "shape":
        key = pick(rng, *shapes)
        donor = pick(rng, *records)
        record[key] = copy.deepcopy(donor[key]) if key in donor else record[key]
    elif kind == "in place" and shapes[-1] != "segmentation":
        record[shapes[-1]][pick(rng, 0, 1, 3)] += pick(rng, 7, 60.5)
    elif kind == "area":
        record["area"] = pick(rng, 1, 2000.5, 10**5)
    elif kind == "label":
        record["category_id"] = pick(rng, other["category_id"], 55)
    elif kind == "image":
        record["image_id"] = pick(rng, *truth["images"])["id"]
    elif kind == "id":
        record["id"] = pick(rng, *ids)
    elif kind == "add":
        whole = {"score": 0.99, "id": ids[-1], "area": 50, "iscrowd": 0, "bbox": [0, 0, 100, 100]}
        records.append({**copy.deepcopy(record), **whole})
    elif kind == "twice":
        records.insert(0, record)
    elif kind == "remove" and len(records) > 1:
        del records[rng.integers(len(records))]


def without_masks(value):
    """pycocotools' `evaluate` turns polygons into RLE."""
    return [{key: item for key, item in record.items() if key != "segmentation"} for record in value]


@lengths
@settings(max_examples=max(150, settings().max_examples))
@given(rng=seeds)
def test_edits_have_their_effect(limit, rng):
    iou_type = pick(rng, "bbox", *IOU_TYPES)
    truth, results = problem(rng, iou_type, shapes=pick(rng, (), (), ("segm",)) if iou_type == "bbox" else ())
    shapes = [key for key in ("segmentation", "keypoints", "bbox") if key in results[0]]
    seed = rng.integers(2**32)

    def caller(api, truth, results):
        rng, truths, seen = np.random.default_rng(seed), indexed(api, truth), []
        for _ in range(pick(rng, 0, 0, 0, 1, 2)):
            edit(rng, results, truth, shapes, [1, 77])
        found = truths.loadRes(results)
        # A record that is in the list twice has only its last number.
        ids = sorted({id(record): number for number, record in enumerate(results, 1)}.values())
        run, everything = api.COCOeval(truths, found, iou_type), sorted(truths.imgs)
        for _ in range(2):
            for _ in range(pick(rng, 0, 1, 1, 3)):
                route = pick(rng, "list", "list", "list", "list", "anns", "dataset")
                records = results if route == "list" else found.dataset["annotations"]
                edit(rng, list(found.anns.values()) if route == "anns" else records, truth, shapes, ids)
            if rng.random() < 0.1:
                found.createIndex()
                ids = list(found.anns)
            if rng.random() < 0.1 and truth["annotations"]:
                pick(rng, *truth["annotations"])[pick(rng, "area", "iscrowd")] = 1
            seen.append(tables(scored(run, imgIds=pick(rng, everything, everything[1:]), **GRIDS)))
        indexes = [list(found.anns), dict(found.catToImgs), found.getAnnIds(everything)]
        return seen, indexes, without_masks(results), found.dataset["annotations"] is results

    with limited(limit):
        agree(caller, truth, results)


def spelled(rng, results):
    """The same results in other types of container and number."""
    number = pick(rng, float, round, np.float32, np.float64, lambda value: pick(rng, value, round(value)))
    sequence = pick(rng, list, list, np.array)
    mapping, whole = pick(rng, dict, dict, dict, collections.OrderedDict), pick(rng, int, int, np.int64)
    for result in results:
        result.update(
            {key: sequence(list(map(number, result[key]))) for key in ("bbox", "keypoints") if key in result}
        )
        result["category_id"] = whole(result["category_id"])
        # pycocotools cannot compare an array with [].
        if result is results[0] and "bbox" in result:
            result["bbox"] = list(result["bbox"])
    return list(map(mapping, results))


@lengths
@given(rng=seeds)
def test_what_is_written(limit, rng):
    iou_type = pick(rng, *IOU_TYPES)
    truth, results = problem(rng, iou_type)

    def caller(api, truth, results):
        truths = indexed(api, truth)
        found = truths.loadRes(results)
        before = (
            tables(scored(api.COCOeval(truths, found, iou_type), **GRIDS)) if iou_type != "segm" else None
        )
        kinds = [list(map(type, (record["area"], record["id"]))) for record in found.dataset["annotations"]]
        # A script that saves the list gets the same text.
        text = json.dumps(results, default=lambda value: value.tolist())
        return before, results, found.imgToAnns, (kinds, text) if "keypoints" not in results[0] else None

    with limited(limit):
        agree(caller, truth, spelled(rng, results))


@pytest.fixture
def data():
    return problem(np.random.default_rng(3), "bbox", images=8)


@lengths
@pytest.mark.parametrize("use", ["loadRes", "createIndex"])
def test_a_second_use_of_the_records_sees_and_changes_the_first_ones_keys(data, limit, use):
    def caller(api, truth, results):
        truths = indexed(api, truth)
        first = truths.loadRes(results)
        results[-1]["bbox"] = [0, 0, 5, 5]
        some = results[::-2]
        second = truths.loadRes(some) if use == "loadRes" else indexed(api, {**truth, "annotations": some})
        return [tables(scored(api.COCOeval(truths, found, "bbox"))) for found in (first, second)], results

    with limited(limit):
        agree(caller, *data)


@lengths
def test_boxes_are_scored_as_the_masks_that_they_were_when_loaded(limit):
    truth, results = problem(np.random.default_rng(3), "bbox", images=8, shapes=["segm"])

    def caller(api, truth, results):
        truths = indexed(api, truth)
        found = truths.loadRes(results)
        for result in results[::2]:
            result["bbox"][0] += 30
        return tables(scored(api.COCOeval(truths, found, "segm")))

    with limited(limit):
        agree(caller, truth, without_masks(results))


@lengths
@pytest.mark.parametrize("copier", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_the_list_and_its_results_stay_joined(data, limit, copier):
    def caller(api, truth, results):
        truths = indexed(api, truth)
        original = truths.loadRes(results)
        results[1]["bbox"][2] += 50
        records, found = copier((results, original))
        records[0]["score"] = 1
        truths.loadRes(records[:1])
        return tables(scored(api.COCOeval(truths, found, "bbox"))), records, original.anns

    with limited(limit):
        agree(caller, *data)


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_a_long_list_is_scored_unwritten_and_completed_for_who_looks(iou_type):
    truth, results = problem(np.random.default_rng(3), iou_type, images=8)
    given, truths = copy.deepcopy(results), indexed(OURS, truth)
    with (
        limited(len(results) - 1),
        mock.patch.object(_datasets, "_selected", wraps=_datasets._selected) as selected,
    ):
        found = truths.loadRes(results)
        scored(OURS.COCOeval(truths, found, iou_type))
    assert [call.args[0] for call in selected.call_args_list] == [truths]
    assert results == given
    assert found.loadAnns(2) == [results[1]]
    assert_same(results, indexed(REAL, truth).loadRes(given).dataset["annotations"])


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("keys", [["bbox"], ["segmentation"], ["bbox", "segmentation"]])
def test_after_install_only_the_polygons_of_a_long_list_wait(keys):
    truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": []}
    shapes = {"bbox": [1, 2, 3, 4.5], "segmentation": {"size": [2, 2], "counts": "121"}}
    given = [{"image_id": 1, "category_id": 1, "score": 0.5, **{key: shapes[key] for key in keys}}]

    def caller(api, truth, results):
        found = indexed(api, truth).loadRes(results)
        early = [{key: record[key] for key in ("id", "area", "iscrowd", "bbox")} for record in results]
        results[0]["area"] *= 2
        return early, found.anns, results

    with limited(0):
        agree(caller, truth, given)


def test_a_long_list_is_not_kept_alive(data):
    with limited(0):
        source = weakref.ref(indexed(OURS, data[0]).loadRes(data[1])._source)
    gc.collect()
    assert source() is None


@lengths
def test_a_bad_record_is_named_by_its_id(data, limit):
    truths = indexed(OURS, data[0])
    with limited(limit):
        run = OURS.COCOeval(truths, truths.loadRes(data[1]), "bbox")
    del data[1][-1]["score"]
    data[1][-1]["category_id"] = truths.getCatIds()[0]
    with pytest.raises(InputError, match=f"result id {len(data[1])}: score is missing"):
        scored(run, imgIds=[data[1][-1]["image_id"]])


def test_load_res_can_be_borrowed(data):
    class Borrower(REAL.COCO):
        loadRes = OURS.COCO.loadRes

    def caller(api, truth, results):
        truths = indexed(REAL, truth)
        found = api.COCO.loadRes(truths, results)
        return [tables(scored(side.COCOeval(truths, found, "bbox"))) for side in (REAL, api)], found.imgs

    agree(caller, *data)
    borrower = Borrower()
    borrower.dataset = data[0]
    borrower.createIndex()
    assert len(borrower.loadRes(data[1]).anns) == len(data[1])
    with pytest.raises(AssertionError, match="do not correspond"):
        borrower.loadRes([{**data[1][0], "image_id": 99}])


def test_an_overridden_get_img_ids_decides_which_results_are_known(data):
    class Fewer(OURS.COCO):
        def getImgIds(self):
            return []

    with pytest.raises(AssertionError, match="do not correspond"):
        Fewer(data[0]).loadRes(data[1])


@lengths
def test_one_list_for_every_task_as_in_detectron2_and_mmdetection(limit):
    truth, results = problem(np.random.default_rng(3), "bbox", images=8, shapes=["segm", "keypoints"])

    def caller(api, truth, results):
        truths, runs = indexed(api, truth), []
        for task in ("bbox", "keypoints", "segm"):
            # Without its box, a result takes its area from its mask.
            given = [{**result} for result in results] if task == "segm" else results
            for result in given if task == "segm" else ():
                del result["bbox"]
            runs.append(scored(api.COCOeval(truths, truths.loadRes(given), task)))
        return list(map(tables, runs))

    with limited(limit):
        agree(caller, truth, results)
