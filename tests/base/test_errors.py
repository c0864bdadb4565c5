"""A refusal is a value: callers tell its kind and its place without reading the message."""

import pickle
import re
from typing import get_args

import pytest

import boxscore
from box_files import coco_truth, write
from boxscore._base.errors import Code
from locations import ROOT

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

RESULT = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5}


def test_the_engine_and_the_docs_have_the_same_codes():
    engine = re.findall(r'\w = "([a-z-]+)",', (ROOT / "src/base/error.rs").read_text(encoding="utf-8"))
    section = (ROOT / "docs/formats.md").read_text(encoding="utf-8").split("## Refusals")[1].split("##")[0]
    documented = re.findall(r"`([a-z-]+)`", "".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)))
    assert set(documented) == set(get_args(Code))
    assert set(get_args(Code)) - set(engine) == {"unwritable", "missing-package"}


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("absent.json", None, "unreadable"),
        ("cut.json", '[{"image_id": 1,', "format"),
        ("damaged.json", b"\x1f\x8b" + bytes(20), "format"),
        ("negative.json", [RESULT, {**RESULT, "bbox": [0, 0, -5, 5]}], "record"),
        ("unknown.json", [RESULT, {**RESULT, "image_id": 99}], "images"),
        ("scoreless.csv", "image,label,xmin,ymin,xmax,ymax\n1,1,0,0,5,5\n", "columns"),
        ("open.csv", "image,label,bbox,score\n1,1,[0 0 5 5],.5\n", "box-format"),
        ("words.csv", "image,label,xmin,ymin,xmax,ymax,score\n1,1,0,0,5,five,.5\n", "record"),
    ],
)
def test_a_refusal_has_a_code_and_a_place_even_in_another_process(name, content, code):
    if content is not None:
        write(name, content)
    with pytest.raises(boxscore.InputError) as caught:
        boxscore.evaluate(write("truth.json", coco_truth()), name)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.place, str(copy)) == (code, name, str(caught.value))


IMAGE = {"boxes": [[0, 0, 5, 5]], "labels": [1]}


@pytest.mark.parametrize(
    ("truth", "geometry", "code"),
    [
        ([IMAGE, {**IMAGE, "area": [-1]}], "box", "record"),
        ([{"masks": [{"size": [2, 2]}], "labels": [1]}], "mask", "record"),
        ({"images": [{"id": None}], "annotations": []}, "box", "record"),
        ([RESULT], "box", "argument"),
    ],
)
def test_the_place_is_a_bare_name(truth, geometry, code):
    protocol = boxscore.Protocol.preset("coco").replace(geometry=geometry)
    is_coco = isinstance(truth, dict) or truth == [RESULT]
    for given, place in [(truth, "truth"), *[(write("truth.json", truth), "truth.json")] * is_coco]:
        with pytest.raises(boxscore.InputError) as caught:
            boxscore.evaluate(given, [], protocol=protocol, box_format="xyxy")
        assert (caught.value.code, caught.value.place) == (code, place)


@pytest.mark.parametrize(
    ("options", "code"),
    [({"split": 5}, "argument"), ({"split": "\udcff"}, "split"), ({"columns": "image=\udcff"}, "columns")],
)
def test_an_option_that_is_not_text_is_refused(options, code):
    with pytest.raises(boxscore.InputError) as caught:
        boxscore.read_truth(write("truth.csv", "image,xmin,ymin,xmax,ymax\n1,0,0,5,5\n"), **options)
    assert caught.value.code == code
