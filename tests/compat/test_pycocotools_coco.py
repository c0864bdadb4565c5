"""The COCO class: its getters against pycocotools', and files that change after they are loaded."""

import copy
import gc
import json
import multiprocessing
import os
import pickle
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import cocoeval

from boxscore import InputError
from boxscore.compat.pycocotools import _files
from boxscore.compat.pycocotools.coco import COCO
from boxscore.compat.pycocotools.cocoeval import COCOeval, Params
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import agree, assert_same, scored
from shape_strategies import seeds

INDEXES = ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")


@pytest.fixture
def data():
    return problem(np.random.default_rng(3), "segm", images=8)


@pytest.fixture(params=["copied", "copied by a thread", "kept open"])
def held(request, monkeypatch):
    if request.param == "copied by a thread":
        monkeypatch.setattr(_files, "_THREAD_BYTES", 0)
        monkeypatch.setenv("BOXSCORE_THREADS", "2")
    if request.param == "kept open":
        if os.name == "nt":
            pytest.skip("files are always copied on Windows")
        monkeypatch.setattr(_files, "COPIED_BYTES", 0)
    return request.param


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_default_params(iou_type):
    assert_same(vars(Params(iou_type)), vars(cocoeval.Params(iou_type)))


@given(rng=seeds)
def test_attributes_in_any_order(written, rng):
    truth, results = problem(rng, pick(rng, *IOU_TYPES))
    order = rng.permutation(2 * len(INDEXES))

    def caller(api, path, results):
        truths = api.COCO(path)
        sides = truths, truths.loadRes(results)
        seen = [getattr(sides[number % 2], INDEXES[number // 2]) for number in order]
        for side in sides:
            assert all(side.anns[record["id"]] is record for record in side.dataset["annotations"])
            assert all(side.imgs[record["id"]] is record for record in side.dataset["images"])
            assert all(side.cats[record["id"]] is record for record in side.dataset["categories"])
        return seen, results

    agree(caller, written("t", truth), pick(rng, results, written("r", results)))


@given(rng=seeds)
def test_getters(written, rng):
    truth, _ = problem(rng, "segm", images=5)
    labels = [record["id"] for record in truth["categories"]]
    images = pick(rng, [], 2, [4, 1, 4], np.array([3, 5]), {2, 3}, [77])
    categories = pick(rng, [], labels[0], labels, np.array(labels[:1]), [55])
    names = pick(rng, [], ["class 0", "class 3"], "class 90", "class 7, class 1")
    areas, crowd = pick(rng, [], [32**2, 1e4]), pick(rng, None, False, 1)

    def caller(api, path):
        coco = api.COCO(path)
        coco.info()
        ids = [coco.getImgIds(), coco.getCatIds(), coco.getCatIds(names, ["thing"], categories)]
        ids += [coco.getImgIds(images, categories), coco.getAnnIds(images, categories, areas, crowd)]
        records = coco.loadAnns(ids[-1])
        shapes = [(coco.annToRLE(record), coco.annToMask(record)) for record in records[:2]]
        return ids, records, shapes, coco.loadImgs(2), coco.loadCats(labels)

    agree(caller, written("t", truth))


def test_documents_that_are_not_for_detection(written):
    images = [{"id": 1}, {"id": 2}]
    captions = {"images": images, "annotations": [{"id": 5, "image_id": 1, "caption": "a cat"}]}

    def caller(api):
        truth = api.COCO(written("captions", captions))
        results = truth.loadRes([{"image_id": 2, "caption": "a dog"}])
        truth.showAnns(truth.loadAnns(5))
        unlabelled = api.COCO(written("test", {"images": images, "categories": [{"id": 4}]}))
        return truth.anns, results.anns, results.getImgIds(), unlabelled.getCatIds(), unlabelled.getImgIds()

    agree(caller)


def test_an_edit_of_imgs_or_an_assigned_dataset_counts(written, data):
    def caller(api, path, other):
        edited, replaced = api.COCO(path), api.COCO(path)
        del edited.imgs[3]
        replaced.dataset = {**other, "images": other["images"][:2], "annotations": []}
        before = replaced.getImgIds()
        replaced.createIndex()
        return edited.getImgIds(), before, replaced.getImgIds(), replaced.anns

    agree(caller, written("t", data[0]), data[0])


@pytest.mark.parametrize("change", ["deleted", "replaced", "overwritten"])
def test_a_file_that_changes_after_loading(written, data, held, change):
    paths = [written(name, side) for name, side in zip("tr", data, strict=True)]
    truth = COCO(paths[0])
    results = truth.loadRes(paths[1])
    for path in paths:
        if change != "overwritten":
            os.remove(path)
        if change != "deleted":
            written(path, {"images": [], "annotations": []})

    if (held, change) == ("kept open", "overwritten"):
        for side in (truth, results):
            with pytest.raises(InputError, match="was overwritten after it was loaded"):
                _ = side.anns
        with pytest.raises(InputError, match="was overwritten after it was loaded"):
            scored(COCOeval(truth, results, "segm"))
        return
    fresh = COCO(copy.deepcopy(data[0]))
    expected = scored(COCOeval(fresh, fresh.loadRes(data[1]), "segm")).eval["precision"]
    assert np.array_equal(scored(COCOeval(truth, results, "segm")).eval["precision"], expected)
    assert pickle.loads(pickle.dumps(truth)).getAnnIds() == [
        record["id"] for record in data[0]["annotations"]
    ]
    assert len(results.anns) == len(data[1])


def test_copies_do_not_share_edits(written, data, held):
    truth = COCO(written("t", data[0]))
    copy.deepcopy(truth).dataset["annotations"].clear()
    assert truth.dataset == data[0]


def test_a_shallow_copy_shares_edits_and_attributes_can_be_deleted(written, data):
    def caller(api, path):
        truth, lean = api.COCO(path), api.COCO(path)
        copy.copy(truth).anns[1]["area"] = 5
        del lean.dataset
        return truth.dataset, hasattr(lean, "dataset"), lean.anns

    agree(caller, written("t", data[0]))


def test_a_deep_copy_keeps_what_is_shared_within_it(data):
    class Guarded(COCO):
        def __getstate__(self):
            return {**vars(self), "lock": None}

    truth, deep = Guarded(data[0]), []
    for _ in range(50):
        deep = [deep]
    truth.lock = threading.Lock()
    truth.anns[1].update(array=np.arange(3), parent=truth.dataset, deep=deep, keyed={(1, 2): [3]})
    first, twin, again = copy.deepcopy([truth.anns[2], truth, truth.imgs[1]])
    assert (type(twin), twin.lock) == (Guarded, None)
    assert first is twin.anns[2] is twin.dataset["annotations"][1] is not truth.anns[2]
    assert again is twin.imgs[1]
    assert twin.anns[1].pop("parent") is twin.dataset
    del truth.anns[1]["parent"]
    for key in ("array", "deep", "keyed", "bbox", "segmentation"):
        assert twin.anns[1][key] is not truth.anns[1][key]
    assert_same([getattr(twin, name) for name in INDEXES], [getattr(truth, name) for name in INDEXES])


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
        lambda values: st.lists(values) | st.dictionaries(st.text(max_size=2), values),
        max_leaves=12,
    ).map(json.dumps)
    | st.from_regex(r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
    | st.sampled_from(['{"a": 1, "b": 2, "a": 3}', '"\\ud800"', "[" * 40 + "]" * 40, "-0", '"é"'])
)
def test_a_file_is_parsed_as_python_parses_it(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(text, encoding="utf-8")
    assert repr(_files.HeldFile(path).parsed()) == repr(json.loads(text))


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files in /proc")
def test_no_file_stays_open(written, data, held):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    read = COCO(written("t", data[0]))
    read.loadRes(written("r", data[1]))
    assert read.anns
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_share_the_parsed_annotations(written, data):
    truth = COCO(written("t", data[0]))
    worker = multiprocessing.get_context("fork").Process(target=lambda: os._exit("anns" not in vars(truth)))
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def test_a_byte_order_mark_and_a_path_object(tmp_path, data, held):
    for name, side in zip("tr", data, strict=True):
        (tmp_path / name).write_text(json.dumps(side, indent=1), encoding="utf-8-sig")
    truth = COCO(tmp_path / "t")
    assert truth.loadImgs(1) == data[0]["images"][-1:]
    assert len(truth.loadRes(tmp_path / "r").anns) == len(data[1])


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (
            [{"image_id": "1", "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}],
            "image_id '1' is not among",
        ),
        ({"annotations": []}, "is a dict; give a list"),
        ([{"category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}], "record 1: image_id is missing"),
        ([{"image_id": 1, "category_id": 1, "bbox": [0, 0], "score": 1}], "record 1: .* is not a result"),
    ],
)
@pytest.mark.parametrize("in_file", [False, True])
def test_bad_results_are_refused(written, data, results, message, in_file):
    with pytest.raises(InputError, match=message):
        COCO(data[0]).loadRes(written("r", results) if in_file else results)


def test_refusals_that_callers_catch_as_assertions(written, data):
    truth = COCO(data[0])
    with pytest.raises(AssertionError, match="Results do not correspond to current coco set"):
        truth.loadRes(np.array([[99, 0, 0, 1, 1, 0.5, 1]]))
    with pytest.raises(AssertionError, match=r"shape \(2, 6\)"):
        truth.loadRes(np.zeros((2, 6)))
    with pytest.raises(AssertionError, match="read results with loadRes"):
        COCO(written("r", data[1]))


def test_a_truncated_file_is_refused_when_it_is_loaded(tmp_path, data, held):
    (tmp_path / "t").write_text(json.dumps(data[0])[:-9])
    with pytest.raises(InputError, match="is not valid JSON"):
        COCO(tmp_path / "t")


def test_downloading_is_refused(data):
    with pytest.raises(NotImplementedError, match="boxscore does not serve"):
        COCO(data[0]).download("images")


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_annotations_are_drawn(iou_type):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    truth, _ = problem(np.random.default_rng(3), iou_type, images=8)
    for category in truth["categories"]:
        category["skeleton"] = [[1, 2], [2, 3], [5, 6]]
    records, axes = truth["annotations"], pyplot.figure().gca()
    COCO(truth).showAnns(records, draw_bbox=True)
    shapes = len(axes.patches) + len(axes.images) + len(axes.collections)
    pyplot.close()
    assert shapes == len(records) + sum(record.get("num_keypoints", 1) > 0 for record in records)
    assert bool(axes.lines) == (iou_type == "keypoints")
