"""Masks, keypoints and LVIS in the engine, against the reference, pycocotools and lvis."""

import contextlib
import copy
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import boxscore
import strategies
from boxscore import Protocol
from boxscore._reference import roc, summary
from boxscore._reference.confusion import confusion
from boxscore._reference.protocol import COCO_KEYPOINTS, preset
from oracles import COCO_SUMMARY
from scoring import close, precision_table, quietly
from shape_strategies import AREA_RANGES, LABELS, as_scene, random_coco, seeds

pytestmark = pytest.mark.filterwarnings("ignore:The 'warn' method:DeprecationWarning")
fewer = settings(max_examples=settings.default.max_examples // 2)


def evaluate(truth, results, name, **changes):
    return quietly(boxscore.evaluate, truth, results, protocol=Protocol.preset(name).replace(**changes))


def with_nan(values):
    return np.where(np.equal(values, -1), np.nan, values)


def assert_same_bits(result, tables, areas, caps):
    """`tables` are a tool's precision and recall, with axes for the areas and the caps."""
    rows = [result.per_class()["label"].index(label) for label in LABELS]
    ranges = ["all", *result.protocol.area_ranges]
    for m, cap in enumerate(caps):
        precision = precision_table(result, cap)
        for area in ranges:
            expected = [with_nan(tables[key][..., areas.index(area), m]) for key in ("precision", "recall")]
            assert np.array_equal(precision[rows, ranges.index(area)], expected[0].transpose(2, 0, 1), True)
            table = result._scores.table("recall", cap)
            recall = np.array([table.column(ranges.index(area), step) for step in range(len(expected[1]))])
            assert np.array_equal(recall[:, rows], expected[1], True)


def pycocotools(result, truth, results, iou_type, **params):
    """Its summary, once its tables are shown to be those of `result`."""
    with contextlib.redirect_stdout(io.StringIO()):
        truths = COCO()
        truths.dataset = copy.deepcopy(truth)
        truths.createIndex()
        run = COCOeval(truths, truths.loadRes(copy.deepcopy(results)), iou_type)
        vars(run.params).update(params)
        run.evaluate()
        run.accumulate()
        run.summarize()
    assert_same_bits(result, run.eval, run.params.areaRngLbl, run.params.maxDets)
    return with_nan(run.stats).tolist()


def area_params():
    return {"areaRng": [[0, 1e10], *map(list, AREA_RANGES.values())], "areaRngLbl": ["all", *AREA_RANGES]}


@pytest.mark.parametrize(
    ("name", "geometry"),
    [
        *(("coco", "mask"), ("coco", "keypoints"), ("lvis", "box"), ("lvis", "mask")),
        *(("ultralytics", "mask"), ("voc12", "keypoints")),
    ],
)
@settings(max_examples=settings.default.max_examples // 3)
@given(seeds, strategies.iou_thresholds, strategies.caps, st.sampled_from([None, "yolov5", "ultralytics"]))
def test_against_the_reference(name, geometry, rng, thresholds, cap, rule):
    truth, results = random_coco(rng, geometry, points=4, polygon_results=True)
    changes = {"geometry": geometry, "iou_thresholds": thresholds, "max_detections": cap}
    changes |= {"area_ranges": AREA_RANGES}
    if geometry == "keypoints":
        changes["sigmas"] = (0.05, 0.1, 0.2, 0.1)
    # YOLO's own matrices compare the boxes.
    rule = rule if "bbox" in results[0] else None
    result, scene = evaluate(truth, results, name, **changes), as_scene(truth, results)
    protocol = replace(
        COCO_KEYPOINTS if (name, geometry) == ("coco", "keypoints") else preset(name), **changes
    )
    if protocol.recall_caps in ((20,), (300,)):
        protocol = replace(protocol, recall_caps=(cap or 0,))

    expected = summary.metrics(scene, protocol)
    expected.pop("mar0", None)
    assert result.metrics() == close(expected)
    assert result.ap(max_detections=1) == close(summary.ap(scene, protocol, max_detections=1))
    iou = thresholds[0]
    if name != "lvis" or rule is None:
        asked = {"confidence": 0.3, "iou": iou, "rule": rule}
        assert result.confusion(**asked).counts.tolist() == confusion(scene, protocol, **asked)
    assert result.roc(level="object", iou=iou).auc == close(
        roc.roc(roc.object_samples(scene, protocol, iou=iou)).auc
    )
    assert result.roc(level="image").auc == close(roc.roc(roc.image_samples(scene, protocol)).auc)


@given(seeds)
def test_masks_against_pycocotools(rng):
    truth, results = random_coco(rng, "mask")
    for geometry, iou_type in (("mask", "segm"), ("box", "bbox")):
        result = evaluate(truth, results, "coco", geometry=geometry, area_ranges=AREA_RANGES)
        expected = pycocotools(result, truth, results, iou_type, **area_params())
        assert result.metrics() == close(dict(zip(COCO_SUMMARY, expected, strict=True)))


@given(seeds, st.sampled_from([17, 17, 2, 21]))
def test_keypoints_against_pycocotools(rng, points):
    truth, results = random_coco(rng, "keypoints", points=points)
    results += [{**results[-1], "score": 0.7}] * rng.choice([0, 20])
    changes, params = {}, {}
    if points != 17:
        sigmas = rng.uniform(0.03, 0.3, points)
        changes, params = (
            {"sigmas": sigmas, "area_ranges": AREA_RANGES},
            {"kpt_oks_sigmas": sigmas, **area_params()},
        )
    result = evaluate(truth, results, "coco", geometry="keypoints", **changes)
    found = result.metrics() | {"mar50": result.ar(iou=0.5), "mar75": result.ar(iou=0.75)}
    keys = (
        *("map", "map50", "map75", "map_medium", "map_large"),
        *("mar20", "mar50", "mar75", "mar_medium", "mar_large"),
    )
    assert [found[key] for key in keys] == close(pycocotools(result, truth, results, "keypoints", **params))


def test_default_sigmas_are_pycocotools_own():
    sigmas = Protocol.preset("coco").replace(geometry="keypoints").sigmas
    assert list(sigmas) == COCOeval(iouType="keypoints").params.kpt_oks_sigmas.tolist()
    assert sigmas == pytest.approx(COCO_KEYPOINTS.sigmas)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lvis")


@pytest.mark.parametrize(("geometry", "iou_type"), [("box", "bbox"), ("mask", "segm")])
@fewer
@given(rng=seeds, cap=st.sampled_from([300, 2, 5]))
def test_against_lvis(lvis, folder, geometry, iou_type, rng, cap):
    truth, results = random_coco(rng, geometry)
    # A class that the truth does not list still takes a place under the cap.
    results.append({**results[0], "category_id": max(LABELS) + 1, "score": 1.0})
    if "bbox" not in results[0]:
        # lvis picks the rule for areas after the cap has reordered the results.
        results = [{key: value for key, value in result.items() if key != "bbox"} for result in results]
    paths = [folder / "truth.json", folder / "results.json"]
    for path, data in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(data))
    truths = lvis.LVIS(str(paths[0]))
    run = lvis.LVISEval(truths, lvis.LVISResults(truths, str(paths[1]), max_dets=cap), iou_type)
    run.params.area_rng = area_params()["areaRng"]
    run.run()

    result = evaluate(*paths, "lvis", geometry=geometry, max_detections=cap, area_ranges=AREA_RANGES)
    tables = {key: run.eval[key][..., None] for key in ("precision", "recall")}
    assert_same_bits(result, tables, run.params.area_rng_lbl, [cap])
    found = result.metrics()
    assert list(found) == [
        *("map", "map50", "map75", "map_small", "map_medium", "map_large", "map_rare", "map_common"),
        *("map_frequent", f"mar{cap}", "mar_small", "mar_medium", "mar_large"),
    ]
    assert list(found.values()) == close(with_nan(list(run.results.values())).tolist())
