"""Each usual mistake is named with its correction, the correction works, and clean input gets no warning."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import boxscore
import strategies
from box_files import write
from boxscore._reference.input_warnings import CODES, warning_codes
from eval_runs import evaluate, refusal, report
from scoring import public, quietly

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


def check_correction(arguments, options, metric="mAP50"):
    """The command names `options` and what they would score, and with them scores that, with no warning."""
    message = report(*arguments)["warnings"][0]["message"]
    named = re.search(rf"with (--.*?), {metric} is about ([\d.]+\d)", message)
    assert named[1] == options
    corrected = report(*arguments, *options.split())
    assert corrected["metrics"][metric.lower()] == pytest.approx(float(named[2]), abs=0.005)
    assert corrected["metrics"][metric.lower()] > 0.8
    assert corrected["warnings"] == []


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


@pytest.mark.parametrize("options", MISTAKES)
def test_corrections(options):
    truths, predictions = scene(classes=80 if "coco" in options else 4)
    write("t.json", document(truths, **MISTAKES[options][0]))
    write("p.json", records(predictions, **MISTAKES[options][1]))
    check_correction(["t.json", "p.json"], options)


def test_a_wrong_box_format_that_leaves_a_fair_score():
    truths, predictions = scene(large=True)
    arguments = write("t.json", document(truths)), write("p.json", records(predictions, box=corners))
    assert report(*arguments)["metrics"]["map50"] > 0.8
    check_correction(arguments, "--prediction-box-format xyxy", "mAP75")


def test_a_score_before_the_box():
    truths, predictions = scene()
    arguments = yolo("labels", truths), yolo("found", predictions, score_second=True)
    check_correction(arguments, "--prediction-columns label,score,cx,cy,w,h")


def test_an_offset_that_was_not_needed():
    truths, predictions = scene()
    found = report(yolo("labels", truths), yolo("found", predictions), "--class-offset", "-1")
    assert "with +1 added to the classes" in found["warnings"][0]["message"]


def test_another_split_with_the_same_file_names():
    truths, predictions = scene()
    yolo("labels/val", scene(seed=1)[0]), yolo("labels/test", truths)
    write("data.yaml", "train: images/gone\nval: images/val\ntest: images/test")
    check_correction(["data.yaml", yolo("found", predictions)], "--split test")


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
        {"boxes": [box(row[2]) for row in image], "labels": [label(row[1]) for row in image]}
        | ({"scores": [row[3] for row in image]} if rows[0][3:] else {})
        for image in images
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


def test_a_healthy_score_gets_no_warning():
    truths, predictions = scene()
    assert evaluate(document(truths), records(predictions)).warnings == ()


@pytest.mark.parametrize("seed", range(5))
def test_a_weak_detector_is_offered_no_correction(seed):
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
    message = only_warning(truth, records(predictions) + records(extra[:3], label=lambda _: 63))
    assert message.startswith("class-without-truth: 3 prediction(s) are of 1 class(es) with no truth ('63')")
    message = only_warning(truth, records([row for row in predictions if row[3] >= 0.25]))
    assert re.match(r"cut-scores: the lowest of \d+ scores is 0.25", message)
    message = only_warning(truth, records(predictions, score=lambda _: 0.5))
    assert re.match(rf"ties: {len(predictions)} predictions .*such as 7\d of class '\d' at 0.5\)", message)
    assert only_warning(truth, []).startswith("no-predictions")
    assert only_warning(truth | {"annotations": []}, records(predictions)).startswith("no-truth")
    small = entries(truths, box=fractions), entries(predictions, box=fractions)
    with pytest.raises(boxscore.InputError, match="normalised, and the VOC protocols count real pixels"):
        evaluate(*small, box_format="xywh", protocol="voc12")


@settings(
    suppress_health_check=[*settings.default.suppress_health_check, HealthCheck.function_scoped_fixture]
)
@given(
    strategies.scenes(),
    strategies.protocols(),
    st.permutations(["cat", "Cat ", "\uff43at", "dog", "a", "A"]),
    st.sampled_from([0, 0.05, 0.4]),
    st.sampled_from([1, 5]),
)
def test_warnings_about_classes_and_scores_are_the_references(scene, protocol, names, floor, copies):
    def raised(image):
        predictions = [replace(each, score=max(each.score, floor)) for each in image.predictions]
        return replace(image, predictions=tuple(predictions * copies))

    scene = replace(scene, images=tuple(map(raised, scene.images)))
    names = dict(zip(scene.labels, names, strict=False))
    truth, predictions, ids = strategies.as_mappings(scene)
    evaluator = boxscore.Evaluator(box_format=scene.box_format, protocol=public(protocol), classes=names)
    evaluator.update(truth, predictions, image_ids=ids)
    result = quietly(evaluator.compute)
    found = [warning.code for warning in result.warnings if warning.code in CODES]
    assert found == warning_codes(scene, protocol, result.at(0).iou, names)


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
    "three stray labels": (
        [(n, n, BOX) for n in range(6)],
        [(n, label, BOX, 0.9) for n, label in enumerate([2, 0, 1, 3, 4, 5])],
    ),
    "a loose box": ([(0, 0, BOX)], [(0, 0, corners(BOX), 0.9)]),
    "half of the images missed": ([(n, 0, BOX) for n in range(8)], [(n, 0, BOX, 0.9) for n in range(4)]),
    "confident scores": ([(n, 0, BOX) for n in range(9)], [(n, 0, BOX, 0.8 + n / 100) for n in range(9)]),
}


@pytest.mark.parametrize("name", TINY)
def test_tiny_inputs_get_no_diagnosis(name):
    assert evaluate(document(TINY[name][0]), records(TINY[name][1])).warnings == ()


def test_three_objects_are_enough_for_a_correction():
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
    message = only_warning(document(truths), records(predictions, label=order.__getitem__))
    true, predicted = map(int, re.match(r"class-order: .*such as '(.)' as '(.)'", message).groups())
    assert order[true] == predicted != true


def codes(truth, predictions, **options):
    return [warning.code for warning in evaluate(truth, predictions, **options).warnings]


@pytest.mark.parametrize("moves", [{3: 17, 17: 3}, {38: 39, 39: 38}, {0: 5, 5: 9, 9: 0}])
def test_a_few_classes_swapped_among_many(moves):
    truths, predictions = scene(images=400, classes=40)
    message = only_warning(
        document(truths), records(predictions, label=lambda label: moves.get(label, label))
    )
    true, predicted = map(int, re.match(r"class-order: .*such as '(\d+)' as '(\d+)'", message).groups())
    assert moves[true] == predicted
    assert f"of {len(moves)} class(es)" in message


def test_rare_classes_that_are_lost_to_common_ones_are_no_swap():
    truths, predictions = scene(images=200, classes=20)
    assert codes(document(truths), records(predictions, label=lambda label: max(label, 3))) == []


def test_two_classes_that_a_model_cannot_tell_apart_are_no_swap():
    truths, predictions = scene(images=400, classes=20)
    rng = np.random.default_rng(0)
    guessed = records(predictions, label=lambda label: label if label > 1 else int(rng.integers(2)))
    assert codes(document(truths), guessed) == []


@pytest.mark.parametrize("first_label", [0, 1])
def test_a_single_class_run(first_label):
    truths, predictions = scene()
    truth = document(truths, label=lambda label: label + first_label)
    warning = evaluate(truth, records(predictions, label=lambda _: 0)).warnings[0]
    assert warning.code == "single-class"
    assert "one class, '0', and they find objects of 4 classes" in warning.message


def test_a_detector_that_knows_one_class_is_no_single_class_run():
    truths, predictions = scene()
    assert codes(document(truths), records([row for row in predictions if row[1] == 2])) == []


def photos(sizes, noise=0.02, images=60):
    """A COCO truth of images of these sizes, and rows of predictions that end with their image's size."""
    rng, truths, predictions = np.random.default_rng(1), [], []
    listed = [
        dict(zip(("id", "width", "height"), (n, *sizes[n % len(sizes)]), strict=True)) for n in range(images)
    ]
    for image in np.repeat(range(images), 4).tolist():
        size = np.array(sizes[image % len(sizes)])
        box, stray = ([*rng.uniform(0, 0.7, 2) * size, *rng.uniform(0.05, 0.3, 2) * size] for _ in range(2))
        label = int(rng.integers(3))
        truths.append((image, label, box))
        if rng.random() < 0.8:
            found = box + rng.normal(0, noise, 4) * np.tile(box[2:], 2)
            predictions.append((image, label, np.abs(found), rng.uniform(0.3, 1), size))
        predictions.append((image, label, np.array(stray), rng.uniform(0.001, 0.5), size))
    return {"images": listed, "annotations": records(truths)}, predictions


def letterbox(size, side):
    scale = side / size.max()
    return scale, (side - size * scale) / 2


# From an image's size to the scale and the offset of its boxes.
RESIZINGS = {
    "stretched": lambda size: (640 / size, 0),
    "stretched to an oblong": lambda size: ([512, 288] / size, 0),
    "halved": lambda size: (0.5, 0),
    "slightly larger": lambda size: (1.08, 0),
    "by the longer side": lambda size: (416 / size.max(), 0),
    "by the shorter side": lambda size: (800 / size.min(), 0),
    "letterboxed": lambda size: letterbox(size, 640),
    "letterboxed, large": lambda size: letterbox(size, 1536),
    "fractions of a letterbox": lambda size: tuple(part * size for part in letterbox(size, 1)),
}
SIZES = {"alike": [(640, 480)], "mixed": [(640, 480), (1920, 1080), (375, 500), (1000, 750), (600, 900)]}


def resized(predictions, resizing):
    rows = []
    for image, label, box, score, size in predictions:
        scale, offset = RESIZINGS[resizing](size)
        rows.append((image, label, [*box[:2] * scale + offset, *box[2:] * scale], score))
    return records(rows)


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("resizing", RESIZINGS)
def test_boxes_left_at_the_input_size(resizing, sizes):
    truth, predictions = photos(SIZES[sizes])
    message = only_warning(truth, resized(predictions, resizing))
    assert message.startswith("input-size")
    assert ("letterbox" in message) == ("letterbox" in resizing)


def test_the_scale_is_named_where_sizes_are_unknown():
    truth, predictions = photos(SIZES["alike"])
    truth["images"] = [{"id": image["id"]} for image in truth["images"]]
    assert "1.00 across and 1.33 down" in only_warning(truth, resized(predictions, "stretched"))


@pytest.mark.parametrize("images", [2, 5, 60])
@pytest.mark.parametrize("noise", [0.02, 0.1, 0.15, 0.25])
def test_loose_boxes_are_not_resized_ones(noise, images):
    truth, predictions = photos(SIZES["mixed"], noise, images)
    assert "input-size" not in codes(truth, records(predictions))


def with_fields(truth, **fields):
    """Each field is a function of an annotation's position and its box's area."""
    for number, annotation in enumerate(truth["annotations"]):
        area = annotation["bbox"][2] * annotation["bbox"][3]
        annotation.update({name: value(number, area) for name, value in fields.items()})
    return truth


@pytest.mark.parametrize(
    "area",
    [
        lambda number, area: 0,
        lambda number, area: 1,
        lambda number, area: 1000,
        lambda number, area: area / WIDTH / HEIGHT,
        lambda number, area: WIDTH * HEIGHT,
        lambda number, area: area if number % 8 else 0,
    ],
)
def test_placeholder_areas(area):
    truths, predictions = scene()
    truth = with_fields(document(truths), area=area)
    assert codes(truth, records(predictions)) == ["placeholder-areas"]
    assert codes(truth, records(predictions), protocol="voc12") == []


def test_the_areas_of_thin_masks_are_no_placeholders():
    truths, predictions = scene()
    assert codes(with_fields(document(truths), area=lambda _, area: area / 50), records(predictions)) == []


@pytest.mark.parametrize("protocol", ["coco", "voc12", "ultralytics"])
@pytest.mark.parametrize("box", [[0, 0, 0, 0], [-1, -1, 0, 0], [0, 0, 1, 1]])
def test_placeholder_boxes(box, protocol):
    truths, predictions = scene()
    truth = document([*truths, (40, 0, box), (41, 0, box)])
    message = only_warning(truth, records(predictions), protocol=protocol)
    assert re.match(r"empty-boxes: 2 true box.*image 40\)", message)


def test_placeholders_are_counted_over_batches_whose_boxes_are_let_go():
    evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False)
    for _ in range(3):
        found = {"boxes": [BOX], "labels": [0], "scores": [0.9]}
        evaluator.update([{"boxes": [BOX, [0, 0, 0, 0]], "labels": [0, 0]}], [found])
    with pytest.warns(boxscore.BoxscoreWarning, match="3 true box"):
        evaluator.compute()


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize("every", [1, 5])
def test_single_objects_flagged_as_crowds(every, protocol):
    truths, predictions = scene()
    truth = with_fields(document(truths), iscrowd=lambda number, _: int(number % every == 0))
    warning = evaluate(truth, records(predictions), protocol=protocol).warnings[0]
    assert warning.code == "crowd-flags"
    assert warning.message.startswith(f"{160 // every} of the 160 truths have iscrowd 1")


def test_real_crowds_get_no_warning():
    truths, predictions = scene()
    crowds = [(image, 0, [50, 50, 500, 400]) for image in range(40)]
    truth = with_fields(document(crowds + truths), iscrowd=lambda number, _: int(number < 40))
    assert codes(truth, records(predictions)) == []
