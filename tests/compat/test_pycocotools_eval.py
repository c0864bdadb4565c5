"""COCOeval against pycocotools, under generated data and parameters."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxscore import BoxscoreWarning, InputError
from coco_problems import IOU_TYPES, pick, problem, settings
from coco_runs import OURS, REAL, agree, evaluation, indexed, matched_at_once, scored, summarized, tables
from shape_strategies import seeds
from strategies import as_coco, scenes


@pytest.fixture
def data():
    return problem(np.random.default_rng(3), images=8)


def plain(api, truth, results):
    return summarized(scored(evaluation(api, truth, results)))


def misnumber(rng, truth):
    """Sets one of the traps, and returns its warning's code."""
    records = truth["annotations"]
    if len(records) < 2 or rng.random() < 0.6:
        return None
    pick(rng, *records[1:])["id"] = chosen = pick(rng, 0, 1)
    return "duplicate-annotation-ids" if chosen else "annotation-id-zero"


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@given(rng=seeds)
def test_tables_and_summary_under_any_params(iou_type, written, rng):
    points = pick(rng, 17, 17, 4)
    truth, results = problem(rng, iou_type, points=points)
    params, trap = settings(rng, truth), misnumber(rng, truth)
    if points != 17:
        params["kpt_oks_sigmas"] = rng.uniform(0.02, 0.2, points)
    truth, results = (pick(rng, side, written(name, side)) for name, side in (("t", truth), ("r", results)))

    def caller(api, truth, results, params):
        run = scored(evaluation(api, truth, results, iou_type), **params)
        labels, pooled = run._paramsEval.catIds, not run.params.useCats
        unusual = len(run.params.areaRng) > 8 or len(set(labels)) < len(labels)
        assert api is REAL or matched_at_once(run) != (unusual or (pooled and iou_type == "keypoints"))
        return summarized(run)

    codes = agree(caller, truth, results, params)
    assert codes <= {trap, "max-detections"}
    assert trap is None or trap in codes or params.keys() & {"imgIds", "catIds"}


@given(scenes(box_formats=["xywh"]))
def test_scenes_on_the_thresholds(scene):
    truth, results = as_coco(scene)
    if results:
        assert agree(plain, truth, results) == set()


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@given(rng=seeds)
def test_details_and_the_tables_made_from_them(iou_type, written, rng):
    truth, results = problem(rng, iou_type)
    params = settings(rng, truth)
    misnumber(rng, truth)
    truth, results = (pick(rng, side, written(name, side)) for name, side in (("t", truth), ("r", results)))

    def caller(api, truth, results, params):
        run = evaluation(api, truth, results, iou_type)
        vars(run.params).update(params)
        run.evaluate()
        # NumPy's exp and Rust's may differ in the last bit.
        ious = {key: np.round(iou, 12) if iou_type == "keypoints" else iou for key, iou in run.ious.items()}
        entries = run.evalImgs
        run.accumulate()
        return ious, entries, run._gts, run._dts, tables(run)

    assert "changed-annotations" not in agree(caller, truth, results, params)


@given(seeds, st.sampled_from([np.float64, np.float32]))
def test_results_in_an_array(rng, dtype):
    truth, results = problem(rng, images=5)
    rows = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in results], dtype)
    real, ours = (scored(evaluation(api, copy.deepcopy(truth), rows)) for api in (REAL, OURS))
    assert all(np.array_equal(value, real.eval[key]) for key, value in tables(ours).items())
    assert ours.cocoDt.dataset == real.cocoDt.dataset


@given(seeds)
def test_results_numbered_from_zero_by_hand(rng):
    truth, results = problem(rng)
    records = [{**result, "id": n - 1, "area": result["bbox"][2] * 9.0} for n, result in enumerate(results)]

    def caller(api, truth, found):
        run = scored(api.COCOeval(indexed(api, truth), indexed(api, found), "bbox"), useCats=0)
        return tables(run), run.evalImgs

    assert agree(caller, truth, {**truth, "annotations": records}) == {"result-id-zero"}


@given(seeds)
def test_params_changed_between_evaluate_and_accumulate(rng):
    truth, results = problem(rng, images=5)
    changes = pick(
        rng,
        {"maxDets": [100, 7, 1]},
        {"maxDets": [10]},
        {"recThrs": np.array([0.0, 0.5])},
        {"imgIds": [2, 3]},
        {"catIds": [truth["categories"][0]["id"]]},
        {"areaRng": [[5, 6], [0, 32**2]]},
    )

    def caller(api, truth, results):
        run = evaluation(api, truth, results)
        run.evaluate()
        params = copy.deepcopy(run.params)
        vars(params).update(changes)
        run.accumulate(params)
        return tables(run)

    codes = agree(caller, truth, results)
    assert ("changed-params" in codes) == bool(changes.keys() & {"imgIds", "areaRng"}) or "catIds" in changes


def test_the_details_and_the_dicts_wait_until_they_are_read(data, written):
    run = scored(evaluation(OURS, written("t", data[0]), written("r", data[1])))
    run.summarize()
    run.cocoGt.loadCats(run.cocoGt.getCatIds())
    assert vars(run).keys().isdisjoint(("ious", "evalImgs", "_gts", "_dts"))
    assert all(vars(side).keys().isdisjoint(("dataset", "anns")) for side in (run.cocoGt, run.cocoDt))
    assert len(run.ious) == 8 * len(run.params.catIds)
    assert "evalImgs" not in vars(run)


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("in_files", [False, True])
def test_after_install_the_records_are_left_as_pycocotools_leaves_them(iou_type, in_files, written):
    truth, results = problem(np.random.default_rng(5), "bbox", images=8, shapes=[iou_type])
    results = [{key: result[key] for key in result if key != "segmentation"} for result in results]

    def caller(api, truth, results):
        run = evaluation(api, truth, results, iou_type)
        for images in ([1, 2], [4, 5, 6], [1, 2]):
            scored(run, imgIds=images)
        assert api is REAL or matched_at_once(run)
        return run.cocoGt.dataset, run.cocoDt.anns

    agree(caller, *((written("t", truth), written("r", results)) if in_files else (truth, results)))


def test_without_install_the_records_are_left_alone(data):
    before = copy.deepcopy(data[0])
    assert scored(evaluation(OURS, *data)).evalImgs
    assert data[0] == before


def test_details_describe_the_evaluation_and_not_later_params(data):
    def caller(api, truth, results):
        run = scored(evaluation(api, truth, results))
        run.params.imgIds, run.params.maxDets, run.cocoDt = [1], [1], None
        return run.ious, run.evalImgs

    assert agree(caller, *data) == set()


def test_details_read_after_an_edit_say_so(data):
    run = scored(evaluation(OURS, *data))
    for record in run.cocoDt.anns.values():
        record["bbox"] = [0, 0, 1, 1]
    with pytest.warns(BoxscoreWarning, match="changed since evaluate"):
        assert run.ious


@pytest.mark.parametrize("where", ["subclass", "instance", "class"])
def test_an_overridden_method_is_called(data, where):
    def caller(api, truth, results):
        inherited = api.COCOeval.computeIoU

        def shrunk(self, image, category):
            return np.array(inherited(self, image, category)) * 0.8

        kind = type("Own", (api.COCOeval,), {"computeIoU": shrunk} if where == "subclass" else {})
        run = evaluation(api, truth, results, kind=kind)
        with pytest.MonkeyPatch.context() as patch:
            if where == "instance":
                run.computeIoU = shrunk.__get__(run)
            if where == "class":
                patch.setattr(api.COCOeval, "computeIoU", shrunk)
            stats, found = summarized(scored(run))
        assert stats[0] < plain(api, truth, results)[0][0]
        return stats, found

    agree(caller, *data)


def test_a_prepare_that_honours_ignore(data):
    def caller(api, truth, results):
        class Own(api.COCOeval):
            def _prepare(self):
                super()._prepare()
                for record in self.cocoGt.anns.values():
                    record["ignore"] = record["id"] % 3 == 0

        return summarized(scored(evaluation(api, truth, results, kind=Own)))

    agree(caller, *data)


def test_an_overridden_getter_is_called(data, written):
    def caller(api, truth, results):
        class Odd(api.COCO):
            def getAnnIds(self, **filters):
                return [number for number in super().getAnnIds(**filters) if number % 2]

        truths = Odd(truth)
        return summarized(scored(api.COCOeval(truths, truths.loadRes(results), "bbox")))

    agree(caller, written("t", data[0]), data[1])


@pytest.mark.parametrize("reindex", [False, True])
def test_edits_count_as_they_do_in_pycocotools(data, written, reindex):
    def caller(api, truth, results):
        run = evaluation(api, truth, results)
        before = summarized(scored(run))
        del run.cocoGt.dataset["annotations"][::2]
        for record in run.cocoDt.dataset["annotations"][::2]:
            record.update(area=10, score=1 - record["score"])
        if reindex:
            run.cocoGt.createIndex()
        after = summarized(scored(run))
        assert not np.array_equal(before[0], after[0])
        return after

    agree(caller, written("t", data[0]), written("r", data[1]))


def test_an_edited_entry_of_evalimgs_counts(data):
    def caller(api, truth, results):
        run = evaluation(api, truth, results)
        run.evaluate()
        for entry in filter(None, run.evalImgs):
            entry["dtIgnore"][:, ::2] = True
        run.accumulate()
        return summarized(run)

    agree(caller, *data)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_it_can_be_copied_at_every_step(data, written, duplicate):
    def caller(api, truth, results):
        run = evaluation(api, truth, results)
        for step in ("evaluate", "accumulate", "summarize"):
            run = duplicate(run)
            getattr(run, step)()
        return run.stats, duplicate(run).evalImgs

    agree(caller, written("t", data[0]), written("r", data[1]))


def test_pycocotools_own_objects_can_be_scored(data):
    agree(lambda api, *both: summarized(scored(evaluation(REAL, *both, kind=api.COCOeval))), *data)


def test_a_negative_width_gets_pycocotools_number_and_a_warning(data, written):
    truth, results = data
    results[0]["bbox"][2] = truth["annotations"][0]["bbox"][2] = -3
    assert agree(plain, written("t", truth), written("r", results)) == {"bad-records"}


def test_a_category_that_is_not_listed_can_be_asked_for(data, written):
    truth, results = data
    label = truth["categories"].pop(0)["id"]
    agree(
        lambda api, *both: summarized(scored(evaluation(api, *both), catIds=[label])),
        written("t", truth),
        results,
    )


@pytest.mark.parametrize("caps", [[1, 10, 300], [100, 300, 1000]])
def test_custom_caps_warn_of_the_first_number(data, caps):
    codes = agree(lambda api, *both: summarized(scored(evaluation(api, *both), maxDets=caps)), *data)
    assert codes == {"max-detections"}


def test_a_cap_may_repeat(data):
    assert (
        agree(lambda api, *both: summarized(scored(evaluation(api, *both), maxDets=[100] * 3)), *data)
        == set()
    )


def test_a_warning_points_at_the_caller(data):
    data[0]["annotations"][0]["id"] = 0
    run = evaluation(OURS, *data)
    with pytest.warns(BoxscoreWarning, match="id 0") as caught:
        run.evaluate()
    assert caught[0].filename == __file__


def test_no_results_score_zero(data):
    assert plain(OURS, data[0], [])[0][0] == 0


@pytest.mark.usefixtures("installed")
def test_after_install_no_results_raise_what_mmdetection_catches(data, written):
    for nothing in ([], np.zeros((0, 7)), written("none.json", [])):
        for api in (REAL, OURS):
            with pytest.raises(IndexError):
                evaluation(api, data[0], nothing)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"iouType": "boundary"}, "iouType not supported: 'boundary'"),
        ({"maxDets": [1, 100]}, "three caps"),
        ({"maxDets": [0.5, 1, 100]}, "whole numbers"),
        ({"maxDets": []}, "maxDets is empty"),
    ],
)
def test_bad_params_are_refused(data, params, message):
    with pytest.raises(InputError, match=message):
        summarized(scored(evaluation(OURS, *data), **params))


def test_a_result_that_has_no_score_is_refused(data):
    data[1][4].update(score=None, category_id=data[0]["categories"][0]["id"])
    with pytest.raises(InputError, match=r"result id 5: .*score is missing"):
        plain(OURS, *data)


def test_steps_out_of_order_are_refused(data):
    run = evaluation(OURS, *data)
    with pytest.raises(InputError, match=r"run evaluate\(\) first"):
        run.accumulate()
    with pytest.raises(InputError, match=r"run accumulate\(\) first"):
        run.summarize()
