"""The ways in which frameworks call pycocotools, each run on it and on the drop-in."""

import copy
import json
import multiprocessing
import pickle
from itertools import product

import numpy as np
import pytest

from coco_problems import IOU_TYPES, problem
from coco_runs import OURS, REAL, agree, assert_same, evaluation, indexed, scored, summarized, tables


@pytest.fixture(params=IOU_TYPES)
def case(request, written):
    """The IoU type, the truth's path, and the results."""
    truth, results = problem(np.random.default_rng(3), request.param, images=9)
    # One batch has no results at all.
    return request.param, written("t", truth), [result for result in results if result["image_id"] > 2]


regions_only = pytest.mark.parametrize("case", ["bbox", "segm"], indirect=True)


def opened(api, iou_type, path, results, kind=None):
    return evaluation(api, path, results, iou_type, kind)


def normalise(run):
    """What callers that replace `evaluate` do first."""
    run.params.imgIds, run.params.catIds = (
        list(np.unique(run.params.imgIds)),
        list(np.unique(run.params.catIds)),
    )
    run._prepare()
    measure = run.computeOks if run.params.iouType == "keypoints" else run.computeIoU
    run.ious = {cell: measure(*cell) for cell in product(run.params.imgIds, run.params.catIds)}


def every_entry(run, categories):
    cells = product(categories, run.params.areaRng, run.params.imgIds)
    return [run.evaluateImg(image, label, areas, run.params.maxDets[-1]) for label, areas, image in cells]


def test_a_subset_of_the_images_as_in_yolov5(case, written):
    iou_type, path, results = case

    def caller(api):
        run = opened(api, iou_type, path, written("r", results))
        return summarized(scored(run, imgIds=[8, 3, 5, 4]))

    assert agree(caller) == set()


def in_batches(api, iou_type, path, results, match_batch):
    """Two ranks take turns at batches, one image is seen twice, and their entries are joined at the end."""
    truth = copy.deepcopy(api.COCO(path))
    run = api.COCOeval(truth, iouType=iou_type)
    seen, blocks = [], []
    for batch in ([9, 4], [1, 2], [3, 8, 7], [6, 5, 9]):
        of_batch = [dict(result) for result in results if result["image_id"] in batch]
        run.cocoDt = api.COCO.loadRes(truth, of_batch) if of_batch else api.COCO()
        run.params.imgIds = list(np.array(batch))
        block = np.asarray(match_batch(run)).reshape(-1, len(run.params.areaRng), len(batch))
        seen += run.params.imgIds
        blocks.append(pickle.loads(pickle.dumps(block)))
    images, first = np.unique(seen, return_index=True)
    run.evalImgs = list(np.concatenate(blocks, axis=2)[..., first].ravel())
    run.params.imgIds = list(images)
    run._paramsEval = copy.deepcopy(run.params)
    run.accumulate()
    run.summarize()
    whole = scored(opened(api, iou_type, path, results))
    assert np.array_equal(pickle.loads(pickle.dumps(run.eval))["precision"], whole.eval["precision"])
    return run.stats.tolist(), tables(run), run.evalImgs


def test_batches_matched_by_the_caller_as_in_detr(case):
    def match_batch(run):
        normalise(run)
        return every_entry(run, run.params.catIds)

    assert agree(lambda api, *case: in_batches(api, *case, match_batch), *case) == set()


def test_batches_matched_by_evaluate_as_in_torchvision(case):
    def match_batch(run):
        run.evaluate()
        return run.evalImgs

    assert agree(lambda api, *case: in_batches(api, *case, match_batch), *case) == set()


def test_a_list_of_results_as_in_detectron2(case):
    def caller(api, iou_type, path, results):
        run = opened(api, iou_type, path, results)
        assert {result["image_id"] for result in results} <= set(run.cocoGt.getImgIds())
        if iou_type == "keypoints":
            run.params.kpt_oks_sigmas = np.full(17, 0.04)
        return summarized(scored(run)), "annotations" in run.cocoGt.dataset, results

    assert agree(caller, *case) == set()


@regions_only
def test_a_summary_for_other_caps_as_in_detectron2(case):
    def caller(api, *case):
        class Capped(api.COCOeval):
            def summarize(self):
                cells = self.eval["precision"][:, :, :, self.params.areaRngLbl.index("all"), -1]
                self.stats = np.array([cells[cells > -1].mean(), self.eval["recall"].max()])

        return summarized(scored(opened(api, *case, Capped), maxDets=[1, 2, 3]))

    assert agree(caller, *case) == set()


def test_records_and_ious_for_another_matcher_as_in_detectron2(case):
    def caller(api, *case):
        class Handed(api.COCOeval):
            def evaluate(self):
                assert self.params.useSegm is None
                normalise(self)
                self._paramsEval = copy.deepcopy(self.params)
                fields = ("id", "score", "area", "iscrowd", "ignore")
                self.handed = [
                    [[record.get(field, 0) for field in fields] for record in side[cell]]
                    for side in (self._gts, self._dts)
                    for cell in self.ious
                ]

            def accumulate(self):
                shape = (10, 101, len(self.params.catIds), len(self.params.areaRng), len(self.params.maxDets))
                self.eval = {"precision": np.full(shape, 0.25), "recall": np.full((10, *shape[2:]), 0.5)}

        run = scored(opened(api, *case, Handed))
        run.summarize()
        return run.handed, {cell: np.round(iou, 12) for cell, iou in run.ious.items()}, run.stats

    assert agree(caller, *case) == set()


@pytest.mark.parametrize("case", ["bbox"], indirect=True)
def test_boxes_of_five_numbers_as_in_detectron2(case):
    def caller(api, iou_type, path, results):
        class Rotated(api.COCOeval):
            def computeIoU(self, image, label):
                ranked = sorted(self._dts[image, label], key=lambda result: -result["score"])
                rows = [[1 - result["bbox"][4] / 90] * len(self._gts[image, label]) for result in ranked]
                return np.array(rows, np.float32)

        turned = [{**result, "bbox": [*result["bbox"], n % 60]} for n, result in enumerate(results)]
        return summarized(scored(opened(api, iou_type, path, turned, Rotated)))

    assert agree(caller, *case) == set()


@regions_only
@pytest.mark.parametrize("use_cats", [0, 1])
def test_a_wrapper_that_renames_categories_as_in_mmdetection(case, use_cats):
    def caller(api, iou_type, path, results):
        class Wrapper(api.COCO):
            def __init__(self, annotation_file=None):
                super().__init__(annotation_file=annotation_file)
                self.by_image, self.by_category = self.imgToAnns, self.catToImgs

        truth = Wrapper(path)
        truth.cats = dict(sorted(truth.cats.items()))
        truth.dataset["categories"] = [
            {**category, "name": category["name"].upper()} for category in truth.cats.values()
        ]
        labels = truth.getCatIds([category["name"] for category in truth.dataset["categories"]], [], [])
        run = api.COCOeval(truth, truth.loadRes(results), iou_type)
        scored(run, catIds=labels, imgIds=truth.getImgIds(), maxDets=[100, 300, 1000], useCats=use_cats)
        return labels, summarized(run), truth.by_category

    assert agree(caller, *case) == {"max-detections"}


class Pooled(OURS.COCOeval):
    def evaluate(self):
        normalise(self)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            shares = pool.starmap(every_entry, [(self, [label]) for label in self.params.catIds])
        self.evalImgs = [entry for share in shares for entry in share]
        self._paramsEval = copy.deepcopy(self.params)


@pytest.mark.parametrize("case", ["bbox"], indirect=True)
def test_an_evaluator_sent_to_a_process_pool_as_in_mmdetection(case):
    pooled, real = opened(OURS, *copy.deepcopy(case), Pooled), opened(REAL, *case)
    assert_same(summarized(scored(pooled)), summarized(scored(real)))


def assigned(api, iou_type, path, results):
    """Both sides as datasets made by the caller, with areas of its own and single-precision grids."""
    with open(path) as file:
        truth = json.load(file)
    records = [{**result, "id": number, "iscrowd": 0} for number, result in enumerate(results, 1)]
    sides = indexed(api, truth), indexed(api, {**truth, "annotations": records})
    for record in sides[1].dataset["annotations"]:
        record["area"] = record["id"] * 400.0
    run = api.COCOeval(*sides, iouType=iou_type)
    run.params.iouThrs = np.linspace(0.5, 0.95, 10, dtype=np.float32).astype(np.float64)
    run.params.recThrs = np.linspace(0, 1, 101, dtype=np.float32).astype(np.float64)
    return run


@regions_only
def test_one_class_after_another_as_in_torchmetrics(case):
    def caller(api, *case):
        run = assigned(api, *case)
        return [summarized(scored(run, catIds=[label])) for label in list(run.params.catIds)]

    assert agree(caller, *case) == set()


@regions_only
def test_the_extended_summary_as_in_torchmetrics(case):
    def caller(api, *case):
        run = scored(assigned(api, *case))
        return summarized(run), run.ious, len(run.cocoDt.imgs)

    assert agree(caller, *case) == set()
