"""COCOeval on masks and keypoints: the forms that they come in, and which of them reach the engine."""

import copy

import numpy as np
import pytest
from hypothesis import given

from boxscore import InputError, _core
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import (
    OURS,
    REAL,
    agree,
    assert_same,
    evaluation,
    indexed,
    matched_at_once,
    scored,
    summarized,
    tables,
)
from shape_strategies import seeds


def shaped(iou_type):
    return problem(np.random.default_rng(3), iou_type, images=8)


def at_once(api, truth, results, iou_type, params=()):
    run = scored(evaluation(api, truth, results, iou_type), **dict(params))
    assert api is REAL or matched_at_once(run)
    return summarized(run)


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_files_are_scored_without_a_dict(iou_type, written):
    truth, results = shaped(iou_type)
    run = scored(evaluation(OURS, written("t", truth), written("r", results), iou_type))
    assert matched_at_once(run)
    assert all(vars(side).keys().isdisjoint(("dataset", "imgs")) for side in (run.cocoGt, run.cocoDt))


@pytest.mark.parametrize("lacking", [None, "keypoints", "bbox"])
def test_a_truth_with_keypoints_is_read_once_and_its_boxes_all_count(written, monkeypatch, lacking):
    truth, results = problem(np.random.default_rng(3), "bbox", images=8, shapes=IOU_TYPES)
    unlabelled, last = truth["annotations"][0], truth["annotations"][-1]
    unlabelled.update(keypoints=[0] * len(unlabelled["keypoints"]), num_keypoints=0, iscrowd=0)
    last.pop(lacking, None)
    images = [image["id"] for image in truth["images"] if not lacking or image["id"] != last["image_id"]]
    paths, names, read = (written("t", truth), written("r", results)), [], _core.read_coco
    monkeypatch.setattr(_core, "read_coco", lambda name, *a, **k: names.append(name) or read(name, *a, **k))

    def caller(api):
        truths = api.COCO(paths[0])
        runs = (api.COCOeval(truths, truths.loadRes(paths[1]), kind) for kind in ("bbox", "keypoints"))
        return [tables(scored(run, imgIds=images)) for run in runs]

    assert_same(caller(OURS), caller(REAL))
    assert lacking or names.count(str(paths[0])) == 1


@given(rng=seeds)
def test_results_with_any_mixture_of_shapes_scored_by_each(written, rng):
    """The first result decides the areas of all, and a box stands in for a mask."""
    truth, results = problem(rng, "bbox", images=5, shapes=IOU_TYPES)
    keys = ["bbox", "segmentation", "keypoints"]
    dropped = pick(rng, [], keys[:1], keys[:1], keys[1:2], keys[:2], keys[1:], keys[::2])
    for result in pick(rng, results, results[:1]):
        for key in dropped:
            del result[key]
    lacking = {"segm": set(keys[:2]), "keypoints": {"keypoints"}}
    iou_types = [
        kind for kind in rng.permutation(IOU_TYPES) if not lacking.get(kind, {"none"}) <= set(dropped)
    ]

    def caller(api, truth, results):
        truths = api.COCO(truth)
        found = truths.loadRes(results)
        runs = [scored(api.COCOeval(truths, found, str(iou_type))) for iou_type in iou_types]
        assert api is REAL or all(map(matched_at_once, runs))
        return list(map(tables, runs))

    assert agree(caller, written("t", truth), pick(rng, results, written("r", results))) == set()


def test_boxes_in_an_array_stand_in_for_masks():
    truth, results = problem(np.random.default_rng(3), "bbox", images=8, shapes=["segm"])
    rows = np.array(
        [[record["image_id"], *record["bbox"], record["score"], record["category_id"]] for record in results]
    )
    ours, real = (at_once(api, truth, rows, "segm") for api in (OURS, REAL))
    assert_same(ours, real)


@pytest.mark.parametrize("reindex", [False, True])
def test_polygons_are_drawn_at_an_edited_size(written, reindex):
    truth, results = problem(np.random.default_rng(3), "bbox", images=8)
    for record in truth["annotations"]:
        x, y, width, height = record["bbox"]
        record["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height / 2]]

    def caller(api, *paths):
        before = at_once(api, *paths, "segm")
        truths = api.COCO(paths[0])
        for image in truths.imgs.values():
            image["width"] = 40
        if reindex:
            truths.createIndex()
        after = summarized(scored(api.COCOeval(truths, truths.loadRes(paths[1]), "segm")))
        assert before[0][0] != after[0][0]
        return after

    assert agree(caller, written("t", truth), written("r", results)) == set()


@pytest.mark.parametrize("thresholds", [[0.5], [0, 0.5]])
def test_masks_of_another_size_warn(written, thresholds):
    truth, results = shaped("segm")
    for result in results[::2]:
        result["segmentation"]["size"].reverse()

    def caller(api, *both):
        return tables(scored(evaluation(api, *both, "segm"), iouThrs=np.array(thresholds)))

    assert agree(caller, written("t", truth), written("r", results)) == {"mask-size"}


def test_polygons_of_results_are_drawn_at_their_own_images_size():
    truth, _ = shaped("segm")
    images = [{**image, "width": 200} for image in truth["images"]]
    results = {
        **truth,
        "images": images,
        "annotations": [{**record, "score": 1} for record in truth["annotations"]],
    }

    def caller(api, truth, results):
        return summarized(scored(api.COCOeval(indexed(api, truth), indexed(api, results), "segm")))

    assert agree(caller, truth, results) == {"mask-size"}


def test_an_overridden_anntorle_is_called(written):
    truth, results = shaped("segm")

    def caller(api, truth, results):
        class Boxed(api.COCO):
            def annToRLE(self, ann):
                return api.mask.frPyObjects(np.array([ann["bbox"]], float), 120, 150)[0]

        truths = Boxed(truth)
        stats, found = summarized(scored(api.COCOeval(truths, truths.loadRes(results), "segm")))
        assert stats[0] != at_once(api, truth, results, "segm")[0][0]
        return found

    agree(caller, written("t", truth), written("r", results))


@pytest.mark.parametrize(
    ("iou_type", "spoilt"),
    [
        ("segm", {"segmentation": []}),
        ("keypoints", {"keypoints": [1, 2, 2]}),
        ("keypoints", {"keypoints": None}),
    ],
)
def test_a_bad_shape_matters_only_if_it_is_selected(written, iou_type, spoilt):
    truth, results = shaped(iou_type)
    good = truth["annotations"][0]
    truth["categories"].append({"id": 55})
    truth["annotations"].append({**good, "id": 999, "category_id": 55, **spoilt})
    results.append({**results[0], "image_id": good["image_id"], "category_id": 55})
    paths = written("t", truth), written("r", results)
    assert agree(at_once, *paths, iou_type, {"catIds": [good["category_id"]]}) == set()
    with pytest.raises(InputError, match=r"segmentation is empty|keypoints is missing|of kpt_oks_sigmas"):
        at_once(OURS, *paths, iou_type)


def test_a_polygon_with_a_stray_number_gets_pycocotools_number():
    truth, results = shaped("segm")
    truth["annotations"][0]["segmentation"] = [[0, 0, 90, 0, 90, 90, 0, 90, 5]]
    codes = agree(lambda api, *both: summarized(scored(evaluation(api, *both, "segm"))), truth, results)
    assert codes == {"bad-records", "odd-polygon"}


def test_an_empty_list_of_keypoints_is_unlabelled():
    truth, results = shaped("keypoints")
    for record in truth["annotations"][::2]:
        record.update(keypoints=[], num_keypoints=0)

    def caller(api, *both):
        run = scored(evaluation(api, *both, "keypoints"))
        return tables(run), run.evalImgs

    assert agree(caller, truth, results) == set()


def test_sigmas_in_single_precision_are_squared_in_it():
    def similarities(api):
        run = evaluation(api, *shaped("keypoints"), "keypoints")
        scored(run, kpt_oks_sigmas=run.params.kpt_oks_sigmas.astype(np.float32))
        return np.concatenate([np.ravel(matrix) for matrix in run.ious.values()])

    np.testing.assert_allclose(similarities(OURS), similarities(REAL), rtol=0, atol=1e-14)


@pytest.mark.parametrize(("iou_type", "key"), [("segm", "area"), ("keypoints", "num_keypoints")])
def test_what_is_missing_follows_from_the_shape_on_both_paths(iou_type, key):
    truth, results = shaped(iou_type)
    if key == "area":
        truths = indexed(OURS, truth)
        for record in truth["annotations"]:
            record["area"] = int(OURS.mask.area(truths.annToRLE(record)))
    bare = [{name: value for name, value in record.items() if name != key} for record in truth["annotations"]]
    run = scored(evaluation(OURS, {**truth, "annotations": bare}, copy.deepcopy(results), iou_type))
    expected = tables(scored(evaluation(REAL, truth, results, iou_type)))
    assert_same(tables(run), expected)
    assert run.evalImgs
    run.accumulate()
    assert_same(tables(run), expected)
