"""The area under each line of a PR plot is the figure in its legend."""

import csv
import json
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import boxscore
from boxscore._protocol import PRESETS, Protocol
from boxscore.compat import ultralytics, yolov5
from boxscore.compat._yolo import pictures
from eval_runs import evaluate
from scoring import in_partitions


def detections(truths=(7, 23, 60, 3), digits=6):
    """A detector that misses a third of the objects, and never predicts the last class."""
    rng, truth, found = np.random.default_rng(0), [], []
    for label, count in enumerate(truths):
        for image in range(count):
            row = {"image_id": image, "category_id": label, "bbox": [10, 10, 50, 50]}
            truth.append(row)
            for box, top in (([10, 10, 50, rng.uniform(30, 50)], 1), ([200, 10, 50, 50], 0.7)):
                if label < len(truths) - 1 and rng.random() < 0.67:
                    found.append(row | {"bbox": box, "score": round(rng.uniform(0, top), digits)})
    return {"images": [{"id": image} for image in range(max(truths))], "annotations": truth}, found


def area(x, y):
    return float(np.diff(x) @ (np.add(y[1:], y[:-1]) / 2))


def drawn(plot):
    """Each line's area, and its legend's figure."""
    lines = plot(Figure().add_subplot()).lines
    figures = [float(re.search(r" (\d\.\d{3})", line.get_label())[1]) for line in lines]
    return [area(*line.get_data()) for line in lines], figures


@pytest.mark.parametrize("digits", [6, 1], ids=["distinct", "tied"])
@pytest.mark.parametrize("protocol", [name for name in PRESETS if name != "lvis"])
def test_every_line_encloses_its_ap(protocol, digits):
    result = evaluate(*detections(digits=digits), protocol=Protocol.preset(protocol).replace(geometry="box"))
    for iou in result.protocol.iou_thresholds[::5]:
        aps = [result.ap(iou=iou, label=label) for label in (None, 0, 1, 2, 3)]
        areas, figures = drawn(result.pr_curve(iou=iou).plot)
        assert areas == pytest.approx(aps, abs=1e-12)
        assert figures == pytest.approx(aps, abs=5.1e-4)
        assert drawn(result.pr_curve(iou=iou, label=1).plot)[0] == pytest.approx(aps[2:3], abs=1e-12)


def test_yolov5_draws_its_ramp_to_full_recall():
    truth, _ = detections(truths=(2,))
    result = evaluate(truth, [truth["annotations"][0] | {"score": 0.9}], protocol="yolov5")
    line = result.pr_curve(label=0)._chart().main
    assert np.interp([0.25, 0.5, 0.75, 1], line.x, line.y) == pytest.approx([1, 1, 0.5, 0])


def test_a_long_exact_line_is_shortened_and_keeps_its_area():
    result = evaluate(*detections(truths=(30_000, 1)), protocol="voc12")
    line = result.pr_curve(label=0)._chart().main
    assert len(line.x) < 4000
    assert area(line.x, line.y) == pytest.approx(result.ap(label=0), abs=1e-12)


@pytest.mark.parametrize("protocol", ["voc12", "yolov5"])
def test_a_ledger_that_is_ranked_in_partitions_draws_the_same(protocol):
    whole = evaluate(*detections(), protocol=protocol)
    cut = in_partitions(evaluate(*detections(), protocol=protocol, keep_boxes=False), 16)
    for iou in whole.protocol.iou_thresholds[::5]:
        assert drawn(cut.pr_curve(iou=iou).plot) == drawn(whole.pr_curve(iou=iou).plot)


@pytest.mark.parametrize("protocol", ["voc07", "yolov5"])
def test_the_report_and_the_table_hold_those_lines(protocol, tmp_path):
    result = evaluate(*detections(), protocol=protocol)
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    chart = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.S)[1])["charts"][0]
    lines = [np.array(line["points"]) / 1000 for line in (chart["main"], *chart["classes"])]
    aps = [result.map50, *result.per_class()["ap50"]]
    assert [area(line[::2], line[1::2]) for line in lines] == pytest.approx(aps, abs=1e-3)
    with (tmp_path / "PR_curve.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["class"] == "all classes"]
    recall, height = ([float(row[key]) for row in rows] for key in ("recall", "envelope"))
    assert area(recall, height) == pytest.approx(aps[0], abs=5e-4)


@pytest.mark.parametrize("samples", [40, 20_000])
def test_a_classifier_draws_the_steps_that_its_ap_adds_up(samples):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=samples)
    scores = rng.random((samples, 3)) + 0.3 * np.eye(3)[truth]
    curve = boxscore.evaluate_classifier(truth, scores=scores / scores.sum(axis=1, keepdims=True)).pr_curve()
    areas, _ = drawn(curve.plot)
    assert areas[1:] == pytest.approx([member.ap for member in curve.per_class], abs=1e-12)
    assert areas[0] == pytest.approx(curve.ap, abs=5e-4)


@pytest.mark.parametrize("tool", [yolov5, ultralytics])
def test_the_drop_ins_draw_their_tools_area(tool, monkeypatch):
    plots = {}
    monkeypatch.setattr(pictures, "_save", lambda plot, path: plots.setdefault(path.name, plot))
    rng = np.random.default_rng(0)
    hits, scores, labels = rng.random((40, 1)) < 0.5, rng.random(40).round(1), rng.integers(2, size=40)
    ap = tool.ap_per_class(hits, scores, labels, np.arange(60) % 2, plot=True)[5][:, 0]
    assert drawn(plots["PR_curve.png"])[0] == pytest.approx([ap.mean(), *ap], abs=1e-12)
