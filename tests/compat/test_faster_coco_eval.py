"""The faster_coco_eval layer, beside the genuine package."""

import copy
import importlib
import inspect
import json
import pickle
import re
from contextlib import nullcontext

import faster_coco_eval as real
import numpy as np
import pycocotools.coco
import pytest
from hypothesis import given

from boxscore import BoxscoreWarning, InputError
from boxscore.compat import faster_coco_eval as layer
from boxscore.compat.pycocotools import coco as plain
from coco_problems import pick, problem, settings
from coco_runs import assert_same, indexed, matched_at_once
from scripts import python
from shape_strategies import seeds

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning", "ignore:Found annotation id 0")

SHAPES = {"boundary": "segm", "keypoints_crowd": "keypoints"}
IOU_TYPES = ("bbox", "bbox", "segm", "keypoints", *SHAPES)


def data(rng, iou_type="bbox"):
    """With the keys that LVIS and CrowdPose add, and ids as large as Ultralytics makes them."""
    truth, results = problem(rng, SHAPES.get(iou_type, iou_type), images=5)
    labels = [category["id"] for category in truth["categories"]]
    for record in truth["annotations"]:
        record["id"] += record["image_id"] << 32
    for category in truth["categories"]:
        category["frequency"] = pick(rng, *"rcf")
    for image in truth["images"]:
        image["crowdIndex"] = pick(rng, 0, 0.2, 0.5, 0.8)
        for key in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[key] = [label for label in labels if rng.random() < 0.4]
    return truth, results


def evaluator(api, truth, results, iou_type="bbox", params=(), kind=None, **options):
    truths = api.COCO(copy.deepcopy(truth))
    run = (kind or api.COCOeval_faster)(truths, truths.loadRes(copy.deepcopy(results)), iou_type, **options)
    vars(run.params).update(copy.deepcopy(params))
    return run


def outcome(run):
    """What a script can read after `accumulate`."""
    lines = []
    run.print_function = lines.append
    found = {key: run.eval[key] for key in ("precision", "recall", "scores", "counts", "evaluations_size")}
    # The last bit of an OKS depends on whose exponential it is.
    digits = 12 if "keypoints" in run.params.iouType else 99
    found["matched"] = {pair: round(iou, digits) for pair, iou in run.eval["matched"].items()}
    if "all" in run.params.areaRngLbl and (
        "keypoints" not in run.params.iouType or run.params.maxDets == [20]
    ):
        try:
            run.summarize()
        except ValueError:
            return found
        found.update(stats=run.stats, all_stats=run.all_stats, named=list(run.stats_as_dict.items()))
    return {
        **found,
        "lines": lines,
        "params": {key: list(vars(run.params)[key]) for key in ("imgIds", "catIds")},
    }


def agree(*arguments, **options):
    """Returns our evaluator."""
    runs = [evaluator(api, *arguments, **options) for api in (layer, real)]
    for run in runs:
        run.evaluate()
        run.accumulate()
    runs[0].was_fast = matched_at_once(runs[0])
    assert_same(*map(outcome, runs))
    return runs[0]


@given(rng=seeds)
def test_every_option_gives_the_genuine_numbers_to_the_bit(written, rng):
    iou_type = pick(rng, *IOU_TYPES)
    truth, results = data(rng, iou_type)
    params = settings(rng, truth)
    if "maxDets" in params:
        # The genuine package reserves memory for each place under the cap.
        params["maxDets"] = [min(cap, 1000) for cap in params["maxDets"]]
    if "keypoints" in iou_type:
        params.pop("useCats", None)
    if lvis_style := rng.random() < 0.4 and iou_type != "keypoints_crowd":
        params = {
            name: value for name, value in params.items() if name not in ("imgIds", "catIds", "useCats")
        }
    options = {
        "lvis_style": lvis_style,
        "ranges": pick(rng, None, None, {"tiny": [0, 400], "rest": [400, 1e10]}, {}),
        "separate_eval": rng.random() < 0.5,
        "use_area": rng.random() < 0.5,
        "boundary_dilation_ratio": pick(rng, 0.02, 0.005, 0.08),
    }
    sides = [pick(rng, side, written(name, side)) for name, side in (("t", truth), ("r", results))]
    run = agree(*sides, iou_type, params, **options)
    assert run.was_fast or len(run.params.areaRng) > 8 or not run.params.catIds or "useCats" in params


def _each(side, change):
    return lambda truth, results: [change(one) for one in (results if side else truth["annotations"])[::2]]


def _text_ids(truth, _):
    for records, key in ((truth["images"], "id"), (truth["annotations"], "image_id")):
        for record in records:
            record[key] = f"00{record[key]}"


QUIRKS = {
    "duplicate ids": ("bbox", _each(0, lambda one: one.update(id=5))),
    "id 0": ("bbox", lambda truth, _: truth["annotations"][0].update(id=0)),
    "negative ids": ("bbox", _each(0, lambda one: one.update(id=-one["id"]))),
    "ids as text": ("bbox", _each(0, lambda one: one.update(id=str(one["id"])))),
    "ids as floats": ("bbox", _each(0, lambda one: one.update(id=float(one["id"])))),
    "image ids as text": ("bbox", _text_ids),
    "ignore flags": ("bbox", _each(0, lambda one: one.update(ignore=1))),
    "is_crowd": ("bbox", _each(0, lambda one: one.update(is_crowd=1 - one["iscrowd"]))),
    "no iscrowd": ("bbox", _each(0, lambda one: one.pop("iscrowd"))),
    "no area": ("bbox", _each(0, lambda one: one.pop("area"))),
    "no area of a mask": ("segm", _each(0, lambda one: one.pop("area"))),
    "no num_keypoints": ("keypoints", _each(0, lambda one: one.pop("num_keypoints"))),
    "empty masks": ("segm", _each(0, lambda one: one.update(segmentation=[]))),
    "short polygons": ("boundary", _each(0, lambda one: one.update(segmentation=[[1, 1, 50, 50]]))),
    "unlisted category": ("bbox", _each(0, lambda one: one.update(category_id=55))),
    "negative widths": ("bbox", _each(0, lambda one: one.update(bbox=[30, 0, -20, 50]))),
    "infinite scores": ("bbox", _each(1, lambda one: one.update(score=np.inf))),
    "infinite boxes": ("bbox", _each(1, lambda one: one.update(bbox=[0, 0, np.inf, 50]))),
    "NaN corners": ("bbox", _each(1, lambda one: one.update(bbox=[np.nan, *one["bbox"][1:]]))),
    "NaN widths": ("bbox", _each(1, lambda one: one.update(bbox=[0, 0, np.nan, 100]))),
    "NaN in true boxes": ("bbox", _each(0, lambda one: one.update(bbox=[np.nan, *one["bbox"][1:]]))),
    "no results": ("bbox", lambda _, results: results.clear()),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_odd_records_give_the_genuine_numbers(written, quirk):
    iou_type, change = QUIRKS[quirk]
    truth, results = data(np.random.default_rng(4), iou_type)
    change(truth, results)
    agree(truth, results, iou_type)
    agree(written("t", truth), written("r", results), iou_type, separate_eval=True)


def test_what_the_genuine_package_fails_on_is_refused_by_name():
    truth, results = data(np.random.default_rng(4), "keypoints")
    with pytest.raises(InputError, match="NaN"):
        evaluator(layer, truth, [{**results[0], "score": np.nan}], "keypoints").evaluate()
    with pytest.raises(InputError, match="useCats"):
        evaluator(layer, truth, results, "keypoints", {"useCats": 0}).evaluate()
    for record in truth["annotations"]:
        del record["area"]
    with pytest.raises(InputError, match="use_area=False"):
        evaluator(layer, truth, results, "keypoints").evaluate()
    assert agree(truth, results, "keypoints_crowd", use_area=False).was_fast
    del truth["images"][0]["crowdIndex"]
    with pytest.raises(InputError, match="crowdIndex"):
        evaluator(layer, truth, results, "keypoints_crowd", use_area=False).run()


def test_the_type_given_at_first_decides_whether_masks_are_compared():
    agree(*data(np.random.default_rng(4), "segm"), "segm", {"iouType": "bbox"})


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "boundary", "keypoints"])
def test_details_and_overridden_steps(iou_type):
    truth, results = data(np.random.default_rng(5), iou_type)
    found = []
    for api in (layer, real):

        class Strict(api.COCOeval_faster):
            def _prepare(self):
                super()._prepare()
                for record in self.gt_dataset.get(self.params.imgIds[0], self.params.catIds[0]):
                    record["ignore"] = 1

            def computeIoU(self, imgId, catId):
                return super().computeIoU(imgId, catId) ** 2

            def computeOks(self, imgId, catId):
                return super().computeOks(imgId, catId) ** 2

        for kind in (None, Strict):
            run = evaluator(
                api, truth, results, iou_type, kind=kind, lvis_style=True, boundary_dilation_ratio=0.1
            )
            run.evaluate()
            ious = {cell: np.round(values, 12) for cell, values in run.ious.items()}
            found.append((outcome(run), ious, len(run.gt_dataset), len(run.dt_dataset)))
    assert_same(found[:2], found[2:])
    assert found[0][0]["matched"] != found[1][0]["matched"]


def test_a_patched_iou_is_called(monkeypatch):
    for api in (layer, real):
        monkeypatch.setattr(api.mask, "iou", lambda *sides, iou=api.mask.iou: iou(*sides) * 0.8)
    assert max(agree(*data(np.random.default_rng(5))).eval["matched"].values()) <= 0.8


def test_edits_and_an_overridden_getter_are_scored(written):
    truth, results = data(np.random.default_rng(6))
    found = []
    for api in (layer, real):

        class Confident(api.COCO):
            def getAnns(self, imgIds=None, catIds=None):
                return super().getAnns(imgIds, catIds)[1:]

        truths = Confident(written("t", truth))
        run = api.COCOeval_faster(truths, truths.loadRes(written("r", results), min_score=0.3), "bbox")
        run.cocoDt.imgToAnns[1].append({**truth["annotations"][-1], "image_id": 1, "score": 1, "id": 999})
        run.cocoDt.anns[1]["score"] = 0.01
        run.evaluate()
        found.append(outcome(run))
    assert_same(*found)


@pytest.mark.parametrize("seed", range(4))
def test_extra_calculations(seed):
    truth, results = data(np.random.default_rng(seed))
    params = {"useCats": seed % 2}
    ours, genuine = runs = [
        evaluator(api, truth, results, params=params, extra_calc=True) for api in (layer, real)
    ]
    for run in runs:
        run.run()
    assert ours.extended_metrics == genuine.extended_metrics
    assert ours.compute_mAUC() == genuine.compute_mAUC()
    # The genuine package adds the IoUs in the order of a hash table.
    assert ours.stats_as_dict == pytest.approx(genuine.stats_as_dict, abs=1e-14)
    for side, mark in (("cocoDt", "tp"), ("cocoDt", "fp"), ("cocoGt", "fn")):
        assert_same(*([one.get(mark) for one in getattr(run, side).anns.values()] for run in runs))
    curve = np.linspace(0, 1, 11), np.random.default_rng(seed).random(11)
    assert ours.calc_auc(*curve, method="py") == genuine.calc_auc(*curve, method="py")


@pytest.mark.parametrize("repeated", [[], [4]])
@pytest.mark.parametrize("iou_type", ["bbox", "boundary", "keypoints"])
def test_batches_joined_as_dfine_joins_them(iou_type, repeated):
    """It neither sorts the images nor drops those that came twice, except in imgIds."""
    truth, results = data(np.random.default_rng(5), iou_type)
    found = []
    for api in (layer, real):
        truths, kept = api.COCO(copy.deepcopy(truth)), []
        run = api.COCOeval_faster(truths, iouType=iou_type, separate_eval=True, boundary_dilation_ratio=0.1)
        for number, images in enumerate(([4, 5], [1], [2, 3, *repeated])):
            batch = [dict(result) for result in results if result["image_id"] in images and number != 1]
            run.cocoDt, run.params.imgIds = truths.loadRes(batch) if batch else api.COCO(), images
            run.evaluate()
            entries = np.array(run._evalImgs_cpp).reshape(len(run.params.catIds), -1, len(images))
            kept.append(pickle.loads(pickle.dumps(entries)) if number else entries)
        run.params.imgIds = [1, 2, 3, 4, 5]
        run._paramsEval = copy.deepcopy(run.params)
        run._evalImgs_cpp = np.concatenate(kept, axis=2).ravel().tolist()
        warns = (
            pytest.warns(BoxscoreWarning, match="by position") if repeated and api is layer else nullcontext()
        )
        with warns:
            run.accumulate()
        found.append(outcome(run))
    assert_same(*found)
    assert found[0]["matched"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_an_evaluator_can_be_copied_between_its_steps(written, clone):
    truth, results = data(np.random.default_rng(5))
    run = evaluator(layer, written("t", truth), results, separate_eval=True)
    run.evaluate()
    twin = clone(run)
    for one in (run, twin):
        one.accumulate()
    assert type(clone(run).eval["matched"]) is dict
    assert_same(outcome(twin), outcome(run))


@pytest.mark.parametrize("owner", [plain, pycocotools.coco])
def test_pycocotools_objects_serve_as_truth(owner):
    """RT-DETRv2's dataset holds one."""
    truth, results = data(np.random.default_rng(5))
    truths = indexed(owner, copy.deepcopy(truth))
    run = layer.COCOeval_faster(truths, layer.COCO.loadRes(truths, copy.deepcopy(results)), "bbox")
    run.evaluate()
    assert_same(outcome(run), outcome(agree(truth, results)))


def test_coco_objects_answer_as_the_genuine_ones(written, tmp_path):
    truth, results = data(np.random.default_rng(5), "segm")
    rows = np.array([[1, 0, 0, 9, 9, 0.5, 3], [2, 0, 0, 5, 5, 0.1, 3]])
    label, found = truth["categories"][0]["id"], []
    for api in (layer, real):
        lines, given = [], copy.deepcopy(results)
        coco = api.COCO(written("t", truth), True, lines.append)
        answers = [
            coco.get_ann_ids([5, 1, 5], label, [0, 5000], False),
            coco.getAnnIds(None, None, None, True),
            [coco.getCatIds(f"class {label}"), coco.get_cat_ids(None, ["thing"], label), coco.getCatIds()],
            [coco.get_img_ids(None, [label]), coco.load_imgs([2]), coco.loadCats(), coco.getAnns(3)],
            [coco.loadRes(one, min_score=0.3).getAnnIds() for one in (given, written("r", results), rows)],
            given == results,
            [coco.annToRLE(record) for record in coco.load_anns(coco.getAnnIds())],
            [coco.img_ann_map is coco.imgToAnns, dict(coco.cat_img_map), coco.annotation_file],
        ]
        next(iter(coco.anns.values()))["fn"] = True
        coco.dump(tmp_path / "dump.json")
        answers += [coco.to_dict(separate_fn=True), json.loads((tmp_path / "dump.json").read_text())]
        found.append([*answers, [re.sub(r"t=.*", "", line) for line in lines[:7]]])
        for call in (lambda: api.COCO(1), lambda: coco.loadRes(1), lambda: coco.loadImgs("1")):  # noqa: B023
            with pytest.raises(TypeError):
                call()
    assert found[0] == found[1]


@pytest.mark.usefixtures("installed")
def test_the_genuine_plots_take_the_layers_objects(written):
    from faster_coco_eval import COCO
    from faster_coco_eval.extra import Curves

    truth, results = data(np.random.default_rng(5))
    found = []
    for kind in (COCO, real.COCO):
        truths = kind(written("t", truth))
        curves = Curves(truths, truths.loadRes(written("r", results)), iou_tresh=0.5, min_score=0.1)
        found.append([curves.eval["precision"], dict(curves.fp_image_ann_map)])
    assert COCO is layer.COCO
    assert_same(*found)


def test_an_id_of_0_is_reported_on_loading(written):
    truth, _ = data(np.random.default_rng(5))
    truth["annotations"][0]["id"] = 0
    for given_truth in (truth, written("t", truth)):
        with pytest.warns(BoxscoreWarning, match="id 0"):
            layer.COCO(given_truth)


@pytest.mark.parametrize("module", ["coco", "cocoeval", "faster_eval_api", "mask"])
def test_every_genuine_function_and_method_has_its_parameters(module):
    ours, genuine = (importlib.import_module(f"{api.__name__}.core.{module}") for api in (layer, real))
    for name, member in vars(genuine).items():
        if name.startswith("_") or getattr(member, "__module__", None) != genuine.__name__:
            continue
        pairs = [(getattr(ours, name), member)]
        if inspect.isclass(member):
            pairs += [
                (getattr(pairs[0][0], key), getattr(member, key)) for key in vars(member) if key[0] != "_"
            ]
        for pair in pairs:
            if callable(pair[1]):
                assert_same(*(list(inspect.signature(one).parameters) for one in pair), place=str(pair[1]))


SAVING = """
    import pickle, sys
    import boxscore.compat
    from boxscore.compat import _genuine

    _genuine.find = lambda name: None
    boxscore.compat.install()
    import faster_coco_eval

    faster_coco_eval.init_as_pycocotools()
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO("truth.json")
    run = COCOeval(truth, truth.loadRes("results.json"), "bbox")
    run.run()
    with open("eval.pkl", "wb") as file:
        pickle.dump(run.eval, file)
"""


def test_it_stands_in_for_pycocotools_alone_and_saves_what_the_genuine_package_loads(tmp_path):
    truth, results = data(np.random.default_rng(5))
    done = python(
        tmp_path, SAVING, files={"truth.json": json.dumps(truth), "results.json": json.dumps(results)}
    )
    assert done.stdout.count("Average") == 14, done.stderr
    saved = (tmp_path / "eval.pkl").read_bytes()
    assert b"boxscore" not in saved
    loaded, run = pickle.loads(saved), evaluator(real, truth, results)
    run.evaluate()
    assert type(loaded["params"]) is type(run.params)
    assert_same(vars(loaded.pop("params")), vars(run.eval.pop("params")))
    assert_same({**loaded, "date": 0}, {**run.eval, "date": 0})
