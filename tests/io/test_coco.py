"""Spellings and breakages of one COCO pair, as files through the command and as parsed data."""

import gzip
import json
import math

import numpy as np
import pytest

import boxscore
from box_files import coco_results, coco_truth, write
from box_scene import MAP, SIZES
from eval_runs import evaluate, refusal, report, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")


def each(records, **changes):
    """Sets each key to a value or a function of the old one, or removes it, for `...`."""
    for record in records:
        for key, change in changes.items():
            if change is ...:
                del record[key]
            else:
                record[key] = change(record[key]) if callable(change) else change


def image_ids(spell):
    return lambda t, p: (each(t["images"], id=spell), each(t["annotations"] + p, image_id=spell))


def category_ids(spell):
    return lambda t, p: (each(t["categories"], id=spell), each(t["annotations"] + p, category_id=spell))


def stem(id):
    return list(SIZES)[id - 1]


def numeric_stems(truth, predictions):
    for image in truth["images"]:
        image["file_name"] = f"val/{image['id'] + 100:012}.jpg"
    each(predictions, image_id=lambda id: id + 100)


SPELLINGS = {
    "clean": lambda t, p: None,
    "no info or licenses": lambda t, p: each([t], info=..., licenses=...),
    "null info and licenses": lambda t, p: each([t], info=None, licenses=None),
    "no area or iscrowd": lambda t, p: each(t["annotations"], area=..., iscrowd=...),
    "null area and iscrowd": lambda t, p: each(t["annotations"], area=None, iscrowd=None),
    "boolean iscrowd": lambda t, p: each(t["annotations"], iscrowd=False),
    "no annotation ids": lambda t, p: each(t["annotations"], id=...),
    "text annotation ids": lambda t, p: each(t["annotations"], id=lambda id: f"box-{id}"),
    "no categories": lambda t, p: each([t], categories=...),
    "bare images": lambda t, p: each(t["images"], file_name=..., width=None, height=0),
    "null segmentation": lambda t, p: each(t["annotations"] + p, segmentation=None),
    "NaN in unused fields": lambda t, p: each(t["annotations"] + t["images"] + p, loss=[math.nan, -math.inf]),
    "text image ids": image_ids("frame {}".format),
    "negative image ids": image_ids(lambda id: -id),
    "float image ids": image_ids(float),
    "image ids that a float would merge": image_ids(lambda id: 2**60 + id),
    "image ids past 64 bits": image_ids(lambda id: 10**30 + id),
    "image ids quoted on one side": lambda t, p: each(p, image_id=str),
    "categories quoted on one side": lambda t, p: each(p, category_id=str),
    "ids quoted only in the lists": lambda t, p: each(t["images"] + t["categories"], id=str),
    "ids quoted only in annotations": lambda t, p: each(t["annotations"], image_id=str, category_id=str),
    "float categories": category_ids(float),
    "negative categories": category_ids(lambda id: id - 5),
    "huge categories": category_ids(lambda id: id + 10**9),
    "categories by name": lambda t, p: each(p, category_id=["Cat", "traffic light"].__getitem__),
    "quoted numbers": lambda t, p: each(p, score=str, bbox=lambda box: list(map(str, box))),
    "scores as logits": lambda t, p: each(p, score=lambda score: 10 * score - 8),
    "an image listed twice": lambda t, p: t["images"].append(dict(t["images"][0])),
    "shuffled": lambda t, p: (t["images"].reverse(), t["annotations"].reverse(), p.reverse()),
    "images by stem": lambda t, p: each(p, image_id=stem),
    "images by file name": lambda t, p: each(p, image_id=lambda id: f"data\\{stem(id)}.JPG"),
    "images by numeric stem": numeric_stems,
    "a zero-size box": lambda t, p: p.append({**p[0], "bbox": [5, 5, 0, 0], "score": 0.01}),
    "a box outside its image": lambda t, p: p.append({**p[0], "bbox": [-900, 900, 50, 50], "score": 0.01}),
}
DOUBTS = {
    "duplicate-annotation-ids": lambda t, p: each(t["annotations"], id=1),
    "annotation-id-zero": lambda t, p: each(t["annotations"], id=lambda id: id - 1),
    "ignore-flag": lambda t, p: each(t["annotations"][2:], ignore=1),
    "class-without-truth": lambda t, p: p.append({**p[0], "category_id": 63}),
    "unlisted-class": lambda t, p: t["annotations"].append(
        {**t["annotations"][0], "id": 9, "category_id": 7}
    ),
}
BREAKAGES = {
    "record 2: bbox [NaN, 1.0, 2.0, 3.0] is not finite": lambda t, p: each(p[1:], bbox=[math.nan, 1, 2, 3]),
    "record 2: score is inf": lambda t, p: each(p[1:], score=math.inf),
    "record 2: score is NaN": lambda t, p: each(p[1:], score=math.nan),
    "record 3: score is missing": lambda t, p: each(p[2:], score=...),
    'record 1: score is "high"': lambda t, p: each(p, score="high"),
    "record 4: bbox [9.0, 9.0, -2.0, 3.0] has a negative width": lambda t, p: each(p[3:], bbox=[9, 9, -2, 3]),
    "record 1: bbox is a list of length 3": lambda t, p: each(p, bbox=[1, 2, 3]),
    "record 1: bbox [1e16, 0.0, 1.0, 1.0] is past the limit": lambda t, p: each(p, bbox=[1e16, 0, 1, 1]),
    "record 1: category_id is 0.5": lambda t, p: each(p, category_id=0.5),
    "record 1: image_id is 1e18": lambda t, p: each(p, image_id=1e18),
    "record 4: image 4077 is not in": lambda t, p: each(p[3:], image_id=4077),
    "annotations record 1: area is -1.0": lambda t, p: each(t["annotations"], area=-1),
    "annotations record 1: iscrowd is 2": lambda t, p: each(t["annotations"], iscrowd=2),
    "annotations record 4: image_id 4 is not among": lambda t, p: t["images"].pop(),
    "images record 1: id is missing": lambda t, p: each(t["images"], id=...),
    "duplicate image id 1": lambda t, p: t["images"].append({"id": 1, "file_name": "other.jpg"}),
    "duplicate category id 0": lambda t, p: t["categories"].append({"id": 0, "name": "dog"}),
}


def changed(change):
    truth, predictions = coco_truth(), coco_results()
    change(truth, predictions)
    write("t.json", truth), write("p.json", predictions)
    return truth, predictions


@pytest.mark.parametrize("name", [*SPELLINGS, *DOUBTS])
def test_spellings(name):
    result = evaluate(*changed((SPELLINGS | DOUBTS)[name]))
    expected = (MAP, [name] if name in DOUBTS else [])
    assert scored("t.json", "p.json") == expected
    assert (result.map, [warning.code for warning in result.warnings]) == expected


@pytest.mark.parametrize("message", BREAKAGES)
def test_breakages(message):
    with pytest.raises(boxscore.InputError) as error:
        evaluate(*changed(BREAKAGES[message]))
    assert message in str(error.value)
    refused = refusal("t.json", "p.json")
    assert message in refused
    assert ".json" in refused


SAVINGS = {
    "indented": lambda data: json.dumps(data, indent="\t").replace("\n", "\r\n"),
    "compact and sorted": lambda data: json.dumps(data, separators=(",", ":"), sort_keys=True),
    "BOM": lambda data: "\ufeff" + json.dumps(data),
    "gzip": lambda data: gzip.compress(json.dumps(data).encode()),
    "lines": lambda data: "\n\n".join(map(json.dumps, data)) if isinstance(data, list) else data,
    "wrapped": lambda data: {"model": "m", "predictions": data} if isinstance(data, list) else data,
    "as annotations": lambda data: {"images": [], "annotations": data} if isinstance(data, list) else data,
}


@pytest.mark.parametrize("extension", [".json", ".JSON.gz", ".jsonl", ".bbox"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_savings(saving, extension):
    truth = write("t.json", SAVINGS[saving](coco_truth()))
    predictions = write(f"p{extension}", SAVINGS[saving](coco_results()))
    assert scored(truth, predictions, *["--prediction-format", "coco"] * (extension == ".bbox")) == (MAP, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "p.json is empty"),
        (json.dumps(coco_results())[:-20], "(at record 4) is truncated"),
        (gzip.compress(json.dumps(coco_results()).encode())[:-20], "is truncated"),
        (json.dumps(coco_results()) * 2, "more follows its end"),
        (repr(coco_results()), "is not valid JSON"),
        (json.dumps(coco_results()).encode("utf-16"), "UTF-8"),
        ([[1, 10, 10, 40, 40, 0.9, 0]], "record 1: it is not an object"),
        ({"a1": coco_results()}, 'has no "annotations" list'),
        ({"results": coco_results(), "annotations": coco_results()}, "two lists of boxes"),
    ],
)
def test_broken_files(content, message):
    assert message in refusal(write("t.json", coco_truth()), write("p.json", content))


def test_other_formats_are_named():
    truth = write("t.json", coco_truth())
    for name, content in [("p.zip", b"PK\3\4"), ("p.pkl.gz", gzip.compress(b"\x80\x04"))]:
        assert f"{name} is in no format that is read" in refusal(truth, write(name, content))
    assert scored(truth, write("p.bbox", coco_results())) == (MAP, [])


@pytest.mark.parametrize("on_invalid", ["raise", "drop"])
def test_swapped_arguments(on_invalid):
    truth, predictions = changed(SPELLINGS["clean"])
    assert "swapped" in refusal("p.json", "t.json", "--on-invalid", on_invalid)
    read = boxscore.read_predictions("p.json"), boxscore.read_truth("t.json")
    for swapped in [(predictions, truth), read]:
        with pytest.raises(boxscore.InputError, match="swapped"):
            evaluate(*swapped, on_invalid=on_invalid)


def test_drop_leaves_out_bad_predictions_and_counts_them():
    def spoil(_, p):
        bad = [{"score": math.nan}, {"bbox": [1, 1, -1, 1]}, {"bbox": None}, {"image_id": 4077}]
        p[1:1] = [p[0] | change for change in bad]

    result = evaluate(*changed(spoil), on_invalid="drop")
    assert result.map == MAP
    assert [warning.message[:21] for warning in result.warnings] == [
        "3 bad prediction(s) d",
        "1 prediction(s) dropp",
    ]
    assert scored("t.json", "p.json", "--on-invalid", "drop") == (MAP, ["dropped", "unknown-images"])


def test_bad_truth_is_never_dropped():
    changed(lambda t, p: each(t["annotations"], bbox=[1, 1, 1, -1]))
    assert "negative height" in refusal("t.json", "p.json", "--on-invalid", "drop")


def test_an_export_that_numbers_images_and_classes_anew_joins_by_names():
    export = coco_truth() | {"annotations": coco_results()}
    each(export["images"], id=lambda id: 5 - id)
    each(export["categories"], id=lambda id: 1 - id)
    each(export["annotations"], image_id=lambda id: 5 - id, category_id=lambda id: 1 - id)
    assert scored(write("t.json", coco_truth()), write("p.json", export)) == (MAP, [])


def test_names_and_stated_areas_are_kept():
    changed(lambda t, p: (each(t["categories"][:1], name="猫 🐈"), each(t["annotations"], area=10)))
    found = report("t.json", "p.json")
    assert [row["name"] for row in found["per_class"]] == ["猫 🐈", "traffic light"]
    assert (found["metrics"]["map_medium"], found["metrics"]["map_large"]) == (None, None)


def test_parsed_data_may_hold_numpy_values():
    predictions = coco_results()
    each(predictions, image_id=np.int64, category_id=np.uint8, bbox=np.array, score=np.float32)
    assert evaluate(coco_truth(), predictions).map == MAP
