"""The drop-in for lvis-api, against the real one."""

import copy
import logging
import pickle
from collections import defaultdict
from itertools import cycle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxscore import BoxscoreWarning, InputError
from boxscore.compat.lvis import eval as ours
from boxscore.compat.pycocotools import _lists
from boxscore.compat.pycocotools._files import HeldFile
from coco_problems import pick, problem
from coco_problems import settings as coco_settings
from coco_runs import assert_same
from scripts import python

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning", "ignore::DeprecationWarning")
seeds = st.integers(0, 2**32).map(np.random.default_rng)
iou_types = st.sampled_from(["bbox", "segm"])
fewer = settings(max_examples=settings().max_examples // 6)
NAMES = {"imgIds": "img_ids", "catIds": "cat_ids", "iouThrs": "iou_thrs", "recThrs": "rec_thrs"}
NAMES |= {"areaRng": "area_rng"}


def federated(rng, iou_type="bbox", images=3):
    truth, results = problem(rng, iou_type, images, shapes=pick(rng, (), ("segm",)))
    labels = [category["id"] for category in truth["categories"]]
    for category in truth["categories"]:
        category["frequency"] = pick(rng, *"rcf")
    for image in truth["images"]:
        image["neg_category_ids"] = [label for label in (*labels, 55, 2) if rng.random() < 0.5]
        image["not_exhaustive_category_ids"] = [label for label in labels if rng.random() < 0.3]
    first = pick(rng, 1, 1, 1, 0)
    for number, record in enumerate(truth["annotations"], first):
        record.update({"id": number}, **pick(rng, {}, {}, {}, {"ignore": 1}, {"ignore": 0}, {"area": 0}))
    return truth, results


def chosen(rng, truth):
    params = {NAMES[name]: value for name, value in coco_settings(rng, truth).items() if name in NAMES}
    if "area_rng" in params:
        params["area_rng_lbl"] = ["all", "large", "small", *"abcdef"][: len(params["area_rng"])]
    images, labels = ([record["id"] for record in truth[key]] for key in ("images", "categories"))
    params["img_ids"] = [image for image in params.get("img_ids", images) if image in images]
    params["cat_ids"] = [label for label in params.get("cat_ids", labels) if label in labels] or labels
    return params


def outcome(run):
    return run.results, {key: run.eval[key] for key in ("precision", "recall", "counts")}, run.freq_groups


def details(run):
    cells = [
        {cell: [r["id"] for r in found] for cell, found in side.items() if found}
        for side in (run._gts, run._dts)
    ]
    return run.eval_imgs, run.ious, dict(run.eval["dt_pointers"]), cells, run.img_nel


@pytest.fixture(scope="module")
def agree(lvis, written):
    """Asserts that `caller(api, path of the truth, results)` returns the same with both."""

    def check(caller, truth, results, as_file=False):
        path, found = written("truth.json", truth), written("results.json", results) if as_file else results
        assert_same(*(caller(api, path, copy.deepcopy(found)) for api in (ours, lvis)))

    return check


@settings(max_examples=settings().max_examples // 2)
@given(seeds, iou_types, st.booleans(), st.sampled_from([300, 1, 2, 4, -1]))
def test_every_table_and_detail_is_the_same(agree, rng, iou_type, as_file, cap):
    truth, results = federated(rng, iou_type)
    params, opened = chosen(rng, truth), pick(rng, None, None, "imgs", "cats", "anns")

    def caller(api, path, found):
        truths = api.LVIS(path)
        assert opened is None or getattr(truths, opened) is not None
        run = api.LVISEval(truths, api.LVISResults(truths, found, max_dets=cap), iou_type)
        vars(run.params).update(copy.deepcopy(params))
        run.run()
        before = copy.deepcopy(outcome(run))
        seen = details(run)
        run.accumulate()
        return before, seen, outcome(run)

    agree(caller, truth, results, as_file)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_files_are_scored_without_dicts(written, iou_type):
    truth, results = federated(np.random.default_rng(3), iou_type, 9)
    with mock.patch.object(HeldFile, "parsed", side_effect=AssertionError):
        truths = ours.LVIS(written("truth.json", truth))
        assert truths.get_ann_ids() == [record["id"] for record in truth["annotations"]]
        run = ours.LVISEval(truths, ours.LVISResults(truths, written("results.json", results), 3), iou_type)
        run.run()
    assert 0 < run.results["AP"] < 1


@fewer
@given(seeds, iou_types, st.booleans())
def test_without_categories_it_follows_the_repaired_release(agree, rng, iou_type, as_file):
    """0.5.3 finds no records at all, and its repository's head pools them in the order of cat_ids."""

    def pooled(run, image, _):
        return [
            [r for label in run.params.cat_ids for r in side[image, label]] for side in (run._gts, run._dts)
        ]

    def caller(api, path, found):
        kind = api.LVISEval if api is ours else type("Head", (api.LVISEval,), {"_get_gt_dt": pooled})
        run = kind(path, api.LVISResults(path, found, 3), iou_type)
        run.params.use_cats = 0
        run.evaluate()
        run.accumulate()
        return run._summarize("ar"), run.eval["precision"], run.eval_imgs

    agree(caller, *federated(rng, iou_type), as_file)


@fewer
@given(seeds, st.sampled_from(["long list", "shared ids", "unlisted category"]), st.booleans())
def test_unusual_input(agree, rng, oddity, as_file):
    truth, results = federated(rng, "segm")
    for record in truth["annotations"][1::2]:
        record.update({"shared ids": {"id": 1}, "unlisted category": {"category_id": 55}}.get(oddity, {}))

    def caller(api, path, found):
        truths, seen = api.LVIS(path), []
        for iou_type in ("bbox", "segm"):
            run = api.LVISEval(truths, api.LVISResults(truths, found, 3), iou_type)
            run.run()
            seen.append(outcome(run))
        return seen, details(run)

    with mock.patch.object(_lists, "COMPLETED_AT_ONCE", 0 if oddity == "long list" else 100):
        agree(caller, truth, results, as_file and oddity != "long list")


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    ("part", "key", "values"),
    [
        ("annotations", "ignore", [2, "", "0", None, np.nan, [], [0], 0.0]),
        ("annotations", "category_id", [str]),
        ("annotations", "image_id", [str]),
        ("images", "neg_category_ids", [[3.0, None]]),
        ("results", "score", [np.nan, np.inf, -np.inf]),
        ("results", "caption", ["a dog"]),
        ("results", "iscrowd", [1]),
    ],
)
def test_unusual_values(agree, part, key, values, as_file):
    truth, results = federated(np.random.default_rng(3), images=9)
    truth["licenses"] = [{"id": 1}]
    records = {**truth, "results": results}[part]
    for record, value in zip(records if key == "caption" else records[::2], cycle(values)):
        record[key] = str(record[key]) if value is str else value

    def caller(api, path, found):
        truths = api.LVIS(path)
        assert as_file or truths.anns
        run = api.LVISEval(truths, api.LVISResults(truths, found, 3), "bbox")
        run.params.area_rng[0] = [-np.inf, np.inf]
        run.run()
        return outcome(run), run.eval["dt_pointers"].copy(), repr(run.lvis_dt.dataset)

    agree(caller, truth, results, as_file)


def halved(api):
    class Halved(api.LVISEval):
        def compute_iou(self, image, label):
            ious = super().compute_iou(image, label)
            return ious * 0.8 if len(ious) else ious

    return api.LVIS, api.LVISResults, Halved


def lenient(api):
    class Lenient(api.LVISEval):
        def _prepare(self):
            super()._prepare()
            self.img_nel = dict.fromkeys(self.img_nel, self.params.cat_ids)

    return api.LVIS, api.LVISResults, Lenient


def blind(api):
    class Blind(api.LVISEval):
        def evaluate_img(self, image, label, areas):
            return None if image == self.params.img_ids[0] else super().evaluate_img(image, label, areas)

    return api.LVIS, api.LVISResults, Blind


def first_come(api):
    class FirstCome(api.LVISResults):
        def limit_dets_per_image(self, anns, max_dets):
            return anns[:4]

    return api.LVIS, FirstCome, api.LVISEval


def thinned(api):
    class Thinned(api.LVIS):
        def get_ann_ids(self, **filters):
            return super().get_ann_ids(**filters)[::2]

    return Thinned, api.LVISResults, api.LVISEval


def in_memory(api):
    class InMemory(api.LVIS):
        def __init__(self, path):
            self.logger, self.dataset = logging.getLogger(), self._load_json(path)
            del self.dataset["annotations"][:1]
            self._create_index()

    return InMemory, api.LVISResults, api.LVISEval


@pytest.mark.parametrize("classes", [halved, lenient, blind, first_come, thinned, in_memory])
@pytest.mark.parametrize("seed", range(2))
def test_subclasses_keep_their_effect(agree, classes, seed):
    def caller(api, path, found):
        truth_class, results_class, eval_class = classes(api)
        truths = truth_class(path)
        run = eval_class(truths, results_class(truths, found), "bbox")
        run.run()
        return outcome(run), details(run)

    agree(caller, *federated(np.random.default_rng(seed), images=6), as_file=True)


@fewer
@given(seeds, st.booleans(), st.sampled_from(["imgs", "cats", "anns", "results", "negative"]))
def test_edits_keep_their_effect(agree, rng, as_file, part):
    def caller(api, path, found):
        truths = api.LVIS(path)
        results = api.LVISResults(truths, found, 4)
        for record in truths.load_imgs(None) if part == "imgs" else ():
            record["neg_category_ids"], record["not_exhaustive_category_ids"] = truths.get_cat_ids(), [3]
        for record in truths.load_cats(None) if part == "cats" else ():
            record["frequency"] = "c"
        for record in truths.load_anns()[::2] if part == "anns" else ():
            record["ignore"] = True
        for record in results.load_anns()[::2] if part == "results" else ():
            record["score"] = 1 - record["score"]
        for record in results.load_anns()[::2] if part == "negative" else ():
            record["bbox"][2] = record["area"] = -5
        run = api.LVISEval(truths, results, "bbox")
        run.run()
        return outcome(run)

    agree(caller, *federated(rng), as_file)


@fewer
@given(seeds, iou_types)
def test_batches_are_joined_and_a_second_run_counts_records_twice(agree, rng, iou_type):
    def caller(api, path, found):
        run, batches = api.LVISEval(path, found, iou_type), []
        images = run.params.img_ids
        for batch in (images[:1], images[1:]):
            run.params.img_ids = batch
            run.evaluate()
            batches.append(np.array(run.eval_imgs).reshape(-1, 4, len(batch)))
        run.params.img_ids, run.eval_imgs = images, list(np.concatenate(batches, 2).flat)
        run.accumulate()
        run.summarize()
        joined = copy.deepcopy(outcome(run))
        run.run()
        return joined, outcome(run), details(run)

    agree(caller, *federated(rng, iou_type), as_file=True)


def test_frameworks_print_and_log_the_same(agree, capsys, caplog):
    """detectron2 gives a list and a cap, mmdetection sets pycocotools' names, and fixed AP has no cap."""
    caplog.set_level(logging.INFO)

    def caller(api, path, found):
        caplog.clear()
        truths, seen = api.LVIS(path), []
        for cap in (2, -1):
            run = api.LVISEval(
                truths, api.LVISResults(truths, copy.deepcopy(found), max_dets=cap), iou_type="segm"
            )
            run.params.imgIds, run.params.useCats, run.params.max_dets = [], 0, cap
            assert not run.get_results()
            run.run()
            run.print_results()
            seen.append(run.get_results())
        logged = caplog.record_tuples
        with pytest.raises(IndexError):
            api.LVISResults(truths, [])
        with pytest.raises(AssertionError, match="do not correspond"):
            api.LVISResults(truths, [{**found[0], "image_id": 12345}])
        return seen, capsys.readouterr().out, logged

    agree(caller, *federated(np.random.default_rng(3), "segm", 9))


def test_the_getters_and_indexes(agree):
    def caller(api, path, found):
        truths = api.LVIS(path)
        images, labels = truths.get_img_ids(), truths.get_cat_ids()
        results, twin = api.LVISResults(truths, found, 2), copy.copy(truths)
        twin.dataset = {**truths.dataset, "annotations": []}
        twin._create_index()
        return [
            *(images, labels, truths.get_ann_ids(), truths.get_ann_ids(images[:2]), twin.get_ann_ids()),
            *(truths.get_ann_ids(cat_ids=labels[:1]), truths.get_ann_ids(images, labels, [32**2, 96**2 + 1])),
            *(truths.dataset, truths.img_ann_map, truths.cat_img_map, truths.load_cats(labels[:1])),
            [truths.ann_to_mask(record) for record in truths.load_anns()],
            [[record[key] for key in ("id", "area", "score", "bbox")] for record in results.load_anns()],
            [[record["id"] for record in results.get_top_results(image, 0.5)] for image in images],
        ]

    for as_file in (True, False):
        agree(caller, *federated(np.random.default_rng(3), "segm", 9), as_file)


@pytest.fixture
def run(written):
    truth, results = federated(np.random.default_rng(3), images=9)
    made = ours.LVISEval(written("truth.json", truth), written("results.json", results), "bbox")
    made.run()
    return made


def test_copies_and_pickles(run, installed):
    import lvis.eval

    assert lvis.LVISEval is ours.LVISEval
    for twin in (pickle.loads(pickle.dumps(run)), copy.deepcopy(run)):
        assert_same(details(twin), details(run))
    saved = pickle.dumps(run.eval)
    assert b"boxscore" not in saved
    assert type(pickle.loads(saved)["dt_pointers"]) is dict


def test_a_second_run_is_warned_of_unless_the_records_were_cleared(run, recwarn):
    first = dict(run.results)
    run._gts, run._dts = defaultdict(list), defaultdict(list)
    run.run()
    assert run.results == first
    assert not any("more than once" in str(each.message) for each in recwarn)
    with pytest.warns(BoxscoreWarning, match="more than once"):
        run.run()


@pytest.mark.parametrize(
    ("part", "key"), [("images", "neg_category_ids"), ("categories", "frequency"), ("results", "score")]
)
def test_what_is_missing_is_named(written, part, key):
    truth, results = federated(np.random.default_rng(3), images=9)
    for record in {**truth, "results": results}[part]:
        del record[key]
    with pytest.raises(InputError, match=key):
        ours.LVISEval(written("truth.json", truth), written("results.json", results), "bbox").run()


def test_it_needs_no_genuine_package_and_borrows_the_drawing_from_one(tmp_path, written):
    truth, results = federated(np.random.default_rng(3), images=9)
    script = f"""
        import sys
        from boxscore.compat import install
        install()
        import numpy
        sys.path[:] = [folder for folder in sys.path if "-packages" not in folder]
        import lvis
        from lvis import LVIS, LVISEval, LVISVis

        assert getattr(lvis, "__version__", "0") < "10.5.3"
        truths = LVIS({written("truth.json", truth)!r})
        LVISEval(truths, {written("results.json", results)!r}, "bbox").run()
        print(LVISVis(truths, img_dir="here").vis_img(1))
    """
    assert "boxscore does not serve lvis.vis.LVISVis.vis_img" in python(tmp_path, script).stderr
    drawing = "class LVISVis:\n    def vis_img(self, image): return self.lvis_gt.imgs[image]['width']"
    done = python(tmp_path, script, files={"site/lvis/__init__.py": "", "site/lvis/vis.py": drawing})
    assert done.stdout == "150\n"
