"""What the data says about its images and classes settles how the two sides are joined."""

import json
import unicodedata

import pytest

import boxscore
from box_files import coco_results, coco_truth, per_image, pictures, write
from box_scene import IDS, MAP, NAMES, PREDICTIONS, TRUTHS
from boxscore import InputError
from eval_runs import evaluate, refusal, report, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

NAMED = {number: image for image, number in IDS.items()}


def box(place):
    return [20 * place, 0, 10, 10]


def joined(true_ids, predicted_ids):
    """mAP, which is 1 only if each predicted image joins the true one at the same position."""

    def side(ids, **more):
        boxes = [box(place) for place in range(len(ids))]
        return {"image_ids": ids, "boxes": boxes, "labels": [0] * len(ids), **more}

    predictions = side(predicted_ids, scores=[0.9] * len(predicted_ids))
    return evaluate(side(true_ids), predictions, box_format="xywh").map


@pytest.mark.parametrize(
    ("true_ids", "predicted_ids"),
    [
        (["north/1.jpg", "south/1.jpg"], ["/data/val/north/1.jpg", "/data/val/south/1.jpg"]),
        (["/data/north/1.jpg", "/data/south/1.jpg"], ["north/1", "south/1"]),
        (["/old/north/1.jpg", "/old/south/1.jpg"], ["D:\\new\\north\\1.jpg", "D:\\new\\south\\1.jpg"]),
        (["a.jpg", "a.png"], ["val/a.jpg", "val/a.png"]),
        (["north/a.png", "south/a.png"], ["north_a", "south_a"]),
        (["Yard.JPG", "Gate.JPG"], ["yard.jpg", "gate.jpg"]),
        (["café.jpg", "b.jpg"], [unicodedata.normalize("NFD", "café.jpg"), "b.jpg"]),
        (["000139.jpg", "000140.jpg"], [139, 140]),
    ],
)
def test_paths_join_wherever_one_match_is_unambiguous(true_ids, predicted_ids):
    assert joined(true_ids, predicted_ids) == pytest.approx(1)


def test_a_name_that_fits_two_images_is_refused():
    with pytest.raises(InputError, match=r"could be .north/1.jpg. or .south/1.jpg."):
        joined(["north/1.jpg", "south/1.jpg"], ["1.jpg"])


def test_folders_that_disagree_keep_images_apart():
    truth = coco_truth()
    for image in truth["images"]:
        image["file_name"] = "north/" + image["file_name"]
    results = [{**row, "image_id": f"north/{NAMED[row['image_id']]}.jpg"} for row in coco_results()]
    assert evaluate(truth, results).map == MAP
    results[-1]["image_id"] = "south/c3.jpg"
    with pytest.raises(InputError, match=r"south/c3.jpg"):
        evaluate(truth, results)


def by_every_route(truth, results, **options):
    """The mAP of parsed data, a file, JSON Lines and a streamed file."""
    lines = "\n".join(map(json.dumps, results))
    files = write("truth.json", truth), write("results.json", results), write("results.jsonl", lines)
    return [
        evaluate(truth, results, **options).map,
        evaluate(files[0], files[1], **options).map,
        evaluate(files[0], files[2], **options).map,
        evaluate(files[0], files[1], keep_boxes=False, **options).map,
    ]


@pytest.mark.parametrize("image_id", [lambda id: 5 - id, lambda id: id + 100, lambda _: 0])
def test_a_results_file_name_overrules_its_id(image_id):
    results = [
        {**row, "image_id": image_id(row["image_id"]), "file_name": f"{NAMED[row['image_id']]}.jpg"}
        for row in coco_results()
    ]
    assert by_every_route(coco_truth(), results) == [MAP] * 4


def test_a_results_category_name_overrules_its_id():
    results = [
        {**row, "category_id": 1 - row["category_id"], "category_name": NAMES[row["category_id"]]}
        for row in coco_results()
    ]
    assert by_every_route(coco_truth(), results) == [MAP] * 4


def test_names_serve_results_that_have_no_ids():
    results = [
        {"file_name": f"{image}.jpg", "category_name": NAMES[label], "bbox": box, "score": score}
        for image, label, *box, score in PREDICTIONS
    ]
    assert by_every_route(coco_truth(), results) == [MAP] * 4


def test_one_category_id_with_two_names_is_refused():
    results = [
        {**row, "category_id": 0, "category_name": NAMES[row["category_id"]]} for row in coco_results()
    ]
    with pytest.raises(InputError, match="has both the category_name"):
        evaluate(coco_truth(), results)


@pytest.mark.parametrize("names", [["11", "3"], ["1", "0"], ["01", "001"]])
def test_class_names_made_of_digits_join_by_name(names):
    truth = coco_truth() | {"categories": [{"id": id, "name": name} for id, name in enumerate(names)]}
    results = [
        {**row, "category_id": 7 - row["category_id"], "category_name": names[row["category_id"]]}
        for row in coco_results()
    ]
    assert evaluate(truth, results).map == MAP


def ultralytics_json(first=1):
    rows = [
        {"image_id": image, "file_name": f"{image}.png", "category_id": label + first}
        | {"bbox": box, "score": score}
        for image, label, *box, score in PREDICTIONS
    ]
    return write("predictions.json", rows)


@pytest.fixture
def dataset():
    pictures("images/val")
    per_image("labels/val", TRUTHS)
    return write("data.yaml", f"val: images/val\nnames: {NAMES}")


def test_ultralytics_numbering_is_inferred_and_named(dataset):
    found = report(dataset, ultralytics_json())
    assert found["metrics"]["map"] == MAP
    [warning] = found["warnings"]
    assert warning["code"] == "inferred-class-offset"
    assert "--class-offset -1" in warning["message"]


def test_a_given_offset_wins(dataset):
    assert scored(dataset, ultralytics_json(), "--class-offset", "-1") == (MAP, [])
    score, codes = scored(dataset, ultralytics_json(), "--class-offset", "0")
    assert score == 0
    assert "inferred-class-offset" in codes


def test_the_offset_comes_from_the_files_and_not_from_the_score(dataset):
    """YOLOv5 writes no file names and counts from 0, so its class 1 is class 1, however badly it scores."""
    rows = json.loads(ultralytics_json().read_text())
    rows = [{key: value for key, value in row.items() if key != "file_name"} for row in rows]
    score, codes = scored(dataset, write("yolov5.json", rows))
    assert score == 0
    assert "inferred-class-offset" not in codes


def test_ultralytics_numbering_is_inferred_where_class_zero_has_no_object():
    truth = coco_truth([(image, label + 1, *box) for image, label, *box in TRUTHS])
    truth["categories"] = [{"id": id, "name": name} for id, name in enumerate(["rare", *NAMES])]
    assert scored(write("truth.json", truth), ultralytics_json(2)) == (MAP, ["inferred-class-offset"])


def test_truth_that_counts_from_one_needs_no_offset():
    truth = coco_truth([(image, label + 1, *box) for image, label, *box in TRUTHS])
    truth["categories"] = [{"id": id, "name": name} for id, name in enumerate(["all", *NAMES])]
    assert scored(write("truth.json", truth), ultralytics_json()) == (MAP, [])


@pytest.mark.parametrize(
    ("content", "tool"),
    [
        ([{"frame_id": 1, "filename": "a1.jpg", "objects": []}], "darknet"),
        ({"version": "5.2", "shapes": [], "imagePath": "a1.jpg"}, "labelme"),
        ([{"id": 1, "data": {"image": "a1.jpg"}, "annotations": []}], "Label Studio"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--on-invalid", "drop"]])
def test_another_tools_json_is_refused_by_name(content, tool, options):
    truth, results, other = (
        write("t.json", coco_truth()),
        write("r.json", coco_results()),
        write("o.json", content),
    )
    assert tool in refusal(truth, other, *options)
    assert tool in refusal(other, results, *options)


@pytest.mark.parametrize(
    "spell", [int, str, "{}.jpg".format, "{:03}.png".format, "val/{}.jpg".format, "C:\\val\\{}".format]
)
def test_ties_rank_alike_however_images_are_spelled(spell):
    """Image 9 holds the false alarm and comes first, so precision is one half where recall is reached."""
    evaluator = boxscore.Evaluator(box_format="xywh", protocol="voc12")
    found = {"boxes": [box(0)], "labels": [0], "scores": [0.5]}
    evaluator.update([{"boxes": [box(0)], "labels": [0]}], [found], image_ids=[spell(10)])
    evaluator.update([{"boxes": [], "labels": []}], [found], image_ids=[spell(9)])
    with pytest.warns(boxscore.BoxscoreWarning):
        assert evaluator.compute().map == 0.5


def test_image_ids_that_contradict_the_entries_are_refused():
    truth = [{"image_id": id, "boxes": [box(id)], "labels": [0]} for id in (1, 2)]
    predictions = [{**entry, "scores": [0.9]} for entry in truth]
    evaluator = boxscore.Evaluator(box_format="xywh")
    with pytest.raises(InputError, match=r"predictions\[0\] has the image_id 2, but image_ids gives it 1"):
        evaluator.update(truth, predictions[::-1], image_ids=[1, 2])
    evaluator.update(truth, predictions, image_ids=[1, 2])
    assert evaluator.compute().map == pytest.approx(1)
