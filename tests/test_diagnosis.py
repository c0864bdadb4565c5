"""Each usual mistake is named with its cure, the cure works, and clean input gets no warning."""

import re
import warnings

import numpy as np
import pytest

import boxscore
from box_files import evaluate, refusal, report, write
from boxscore import _core

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

WIDTH, HEIGHT = 800, 500
COCO_IDS = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def scene(seed=0, images=40, classes=4, large=False):
    """Rows of image, class, box and score, from a detector that finds nine objects in ten."""
    rng, truths, predictions = np.random.default_rng(seed), [], []
    for image in np.repeat(range(images), 4).tolist():
        corner, size = ((0, 120), (250, 380)) if large else ((100, 380), (40, 110))
        box = np.array([*rng.uniform(*corner, 2), *rng.uniform(*size, 2)])
        truths.append((image, len(truths) % classes, box.tolist()))
        if rng.random() < 0.9:
            predictions.append((*truths[-1][:2], (box + rng.normal(0, 1, 4)).tolist(), rng.uniform(0.3, 1)))
        predictions.append((*truths[-1][:2], [600, 400, 30, 30], rng.uniform(0.001, 0.35)))
    return truths, predictions


def corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def centred(box):
    return [box[0] + box[2] / 2, box[1] + box[3] / 2, box[2], box[3]]


def fractions(box):
    return (np.array(box) / [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist()


def records(rows, label=int, box=list, score=float):
    return [
        {"image_id": row[0], "category_id": label(row[1]), "bbox": box(row[2])}
        | ({"score": score(row[3])} if row[3:] else {})
        for row in rows
    ]


def document(rows, **changes):
    images = [{"id": id, "width": WIDTH, "height": HEIGHT} for id in {row[0] for row in rows}]
    return {"images": images, "annotations": records(rows, **changes)}


def yolo(folder, rows, prefix="", score_second=False):
    files = {}
    for image, label, box, *score in rows:
        box = fractions(centred(box))
        fields = [label, *score, *box] if score_second else [label, *box, *score]
        files.setdefault(image, []).append(" ".join(map(str, fields)))
    for image, lines in files.items():
        write(f"{folder}/{prefix}{image}.txt", "\n".join(lines))
    return folder


def check_cure(arguments, cure, metric="mAP50"):
    """The command names `cure` and what it would score, and with it scores that, with no warning."""
    message = report(*arguments)["warnings"][0]["message"]
    named = re.search(rf"with (--.*?), {metric} is about ([\d.]+\d)", message)
    assert named[1] == cure
    cured = report(*arguments, *cure.split())
    assert cured["metrics"][metric.lower()] == pytest.approx(float(named[2]), abs=0.005)
    assert cured["metrics"][metric.lower()] > 0.8
    assert cured["warnings"] == []


# How the truth and the predictions are written.
MISTAKES = {
    "--class-offset -1": ({}, {"label": lambda label: label + 1}),
    "--class-offset 1": ({"label": lambda label: label + 1}, {}),
    "--class-map coco80": ({"label": COCO_IDS.__getitem__}, {}),
    "--class-map coco91": ({}, {"label": COCO_IDS.__getitem__}),
    "--class-offset -1 --class-map coco80": (
        {"label": COCO_IDS.__getitem__},
        {"label": lambda label: label + 1},
    ),
    "--prediction-box-format xyxy": ({}, {"box": corners}),
    "--prediction-box-format cxcywh": ({}, {"box": centred}),
    "--truth-box-format xyxy": ({"box": corners}, {}),
    "--prediction-normalized true": ({}, {"box": fractions}),
    "--truth-normalized true": ({"box": fractions}, {}),
    "--class-offset -1 --prediction-box-format cxcywh --prediction-normalized true": (
        {},
        {"label": lambda label: label + 1, "box": lambda box: fractions(centred(box))},
    ),
}


@pytest.mark.parametrize("cure", MISTAKES)
def test_cures(cure):
    truths, predictions = scene(classes=80 if "coco" in cure else 4)
    write("t.json", document(truths, **MISTAKES[cure][0]))
    write("p.json", records(predictions, **MISTAKES[cure][1]))
    check_cure(["t.json", "p.json"], cure)


def test_a_wrong_box_format_that_leaves_a_fair_score():
    truths, predictions = scene(large=True)
    arguments = write("t.json", document(truths)), write("p.json", records(predictions, box=corners))
    assert report(*arguments)["metrics"]["map50"] > 0.8
    check_cure(arguments, "--prediction-box-format xyxy", "mAP75")


def test_a_score_before_the_box():
    truths, predictions = scene()
    arguments = yolo("labels", truths), yolo("found", predictions, score_second=True)
    check_cure(arguments, "--prediction-columns label,score,cx,cy,w,h")


def test_an_offset_that_was_not_needed():
    truths, predictions = scene()
    found = report(yolo("labels", truths), yolo("found", predictions), "--class-offset", "-1")
    assert "with +1 added to the classes" in found["warnings"][0]["message"]


def test_another_split_with_the_same_file_names():
    truths, predictions = scene()
    yolo("labels/val", scene(seed=1)[0]), yolo("labels/test", truths)
    write("data.yaml", "train: images/gone\nval: images/val\ntest: images/test")
    check_cure(["data.yaml", yolo("found", predictions)], "--split test")


def test_another_split_with_other_file_names_is_named_in_the_refusal():
    truths, predictions = scene()
    yolo("set/valid/labels", scene(seed=1)[0], prefix="v"), yolo("set/test/labels", truths)
    assert "with --split test, mAP50 is about 0.9" in refusal("set", yolo("found", predictions))


def test_truth_that_covers_more_than_the_predicted_split():
    truths, predictions = scene()
    result = evaluate(document(truths), records([row for row in predictions if row[0] < 10]))
    assert [warning.code for warning in result.warnings] == ["split"]
    assert "75% of the labelled images have no prediction" in result.warnings[0].message


def entries(rows, label=int, box=list):
    images = [[row for row in rows if row[0] == image] for image in range(rows[-1][0] + 1)]
    return [
        {"boxes": [box(row[2]) for row in own], "labels": [label(row[1]) for row in own]}
        | ({"scores": [row[3] for row in own]} if rows[0][3:] else {})
        for own in images
    ]


@pytest.mark.parametrize(
    ("changes", "keep_boxes", "message"),
    [
        ({"label": lambda label: label + 1}, True, r"read_predictions\(\.\.\., class_offset=-1\)"),
        ({"box": fractions}, True, "normalised"),
        ({"box": lambda box: [700, 0, 5, 5]}, True, "no usual mistake explains it"),
        ({"box": corners}, False, "keep_boxes=True"),
    ],
)
def test_batches_of_arrays(changes, keep_boxes, message):
    truths, predictions = scene()
    evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=keep_boxes)
    for truth, found in zip(entries(truths), entries(predictions, **changes), strict=True):
        evaluator.update([truth], [found])
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        result = evaluator.compute()
    assert re.search(message, result.warnings[0].message)
    assert [(warning.message, warning.filename) for warning in heard] == [
        (w, __file__) for w in result.warnings
    ]


def test_a_healthy_score_tries_nothing(monkeypatch):
    monkeypatch.delattr(_core, "best_cure")
    truths, predictions = scene()
    assert evaluate(document(truths), records(predictions)).warnings == ()


@pytest.mark.parametrize("seed", range(5))
def test_a_weak_detector_is_offered_no_cure(seed):
    truths, predictions = scene(seed)
    rng = np.random.default_rng(seed)
    shaky = records(predictions, box=lambda box: (box + rng.normal(0, [20, 20, 0, 0])).tolist())
    result = evaluate(document(truths), shaky)
    assert 0.01 < result.map50 < 0.25
    assert result.warnings == ()


def only_warning(truth, predictions, **options):
    (warning,) = evaluate(truth, predictions, **options).warnings
    return f"{warning.code}: {warning.message}"


def test_other_warnings_give_counts_and_an_example():
    truths, predictions = scene()
    truth, extra = document(truths), [(7, 2, [0, 0, 5, 5], 0.0001 * n) for n in range(110)]
    assert re.match(r"capped: 12 prediction.* image 7\)", only_warning(truth, records(predictions + extra)))
    said = only_warning(truth, records(predictions) + records(extra[:3], label=lambda _: 63))
    assert said.startswith("class-without-truth: 3 prediction(s) are of 1 class(es) with no truth ('63')")
    said = only_warning(truth, records([row for row in predictions if row[3] >= 0.25]))
    assert re.match(r"cut-scores: the lowest of \d+ scores is 0.25", said)
    said = only_warning(truth, records(predictions, score=lambda _: 0.5))
    assert re.match(rf"ties: {len(predictions)} predictions .*such as 7\d of class '\d' at 0.5\)", said)
    assert only_warning(truth, []).startswith("no-predictions")
    assert only_warning(truth | {"annotations": []}, records(predictions)).startswith("no-truth")
    small = entries(truths, box=fractions), entries(predictions, box=fractions)
    with pytest.raises(boxscore.InputError, match="normalised, and the VOC protocols count real pixels"):
        evaluate(*small, box_format="xywh", protocol="voc12")


def test_rounded_scores_are_no_cause_for_a_warning():
    truths, predictions = scene()
    assert (
        evaluate(document(truths), records(predictions, score=lambda score: round(score, 3))).warnings == ()
    )


BOX, FAR = [10, 10, 40, 40], [300, 300, 20, 20]
# Truths and predictions that are wrong in an ordinary way, though some mistake would also explain them.
TINY = {
    "a miss": ([(0, 0, BOX)], [(0, 0, FAR, 0.9)]),
    "the next class": ([(0, 0, BOX), (0, 1, FAR)], [(0, 1, BOX, 0.9)]),
    "a loose box": ([(0, 0, BOX)], [(0, 0, corners(BOX), 0.9)]),
    "half of the images missed": ([(n, 0, BOX) for n in range(8)], [(n, 0, BOX, 0.9) for n in range(4)]),
    "confident scores": ([(n, 0, BOX) for n in range(9)], [(n, 0, BOX, 0.8 + n / 100) for n in range(9)]),
}


@pytest.mark.parametrize("name", TINY)
def test_tiny_inputs_get_no_diagnosis(name):
    assert evaluate(document(TINY[name][0]), records(TINY[name][1])).warnings == ()


def test_three_objects_are_enough_for_a_cure():
    rows = [(n, 0, [100, 200, 30, 30], 0.9) for n in range(3)]
    assert "xyxy" in only_warning(document(rows), records(rows, box=corners))


def test_images_that_a_detector_missed_are_not_another_split():
    truths, predictions = scene()
    confident = [row for row in predictions if row[3] > 0.25 and row[0] % 5 < 2]
    assert only_warning(document(truths), records(confident)).startswith("cut-scores")
    listed = entries([row for row in predictions if row[0] < 5 or row[0] == 39])
    assert evaluate(entries(truths), listed, box_format="xywh").warnings == ()


@pytest.mark.parametrize("order", [[2, 3, 1, 0], [0, 3, 2, 1]])
def test_classes_in_another_order(order):
    truths, predictions = scene()
    said = only_warning(document(truths), records(predictions, label=order.__getitem__))
    true, predicted = map(int, re.match(r"class-order: .*such as '(.)' as '(.)'", said).groups())
    assert order[true] == predicted != true


def test_a_model_that_calls_everything_one_class_is_not_a_mix_up():
    truths, predictions = scene()
    assert evaluate(document(truths), records(predictions, label=lambda _: 2)).warnings == ()
