"""VOC XML, the devkit's result files, and per-image text of any column order."""

import re

import pytest

import boxscore
from box_files import coco_results, coco_truth, per_image, voc_xml, write, yolo_row
from box_scene import MAP, NAMES, PREDICTIONS, SIZES, TRUTHS
from eval_runs import evaluate, refusal, report, scored
from stored_rows import rows_read

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")


def annotations(change=str, *, folder="xml", names=NAMES, encoding="utf-8"):
    for image in SIZES:
        write(f"{folder}/{image}.xml", change(voc_xml(image, names)), encoding)
    return folder


def results(names=NAMES):
    for label, name in enumerate(names):
        rows = [f"{i} {s} {x} {y} {x + w} {y + h}\n" for i, c, x, y, w, h, s in PREDICTIONS if c == label]
        write(f"results/comp4_det_test_{name}.txt", "".join(rows))
    return "results"


PART = (
    "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
)
SPELLINGS = {
    "clean": str,
    "decimals": lambda xml: re.sub(r"(\d)<", r"\1.0<", xml),
    "a part before the box": lambda xml: xml.replace("<bndbox>", PART + "<bndbox>"),
    "a part after the box": lambda xml: xml.replace("</object>", PART + "</object>"),
    "no size or difficult": lambda xml: re.sub("<size>.*</size>|<difficult>0</difficult>", "", xml),
    "empty elements": lambda xml: xml.replace("<difficult>0</difficult>", "<difficult/><pose/>"),
    "an empty object": lambda xml: xml.replace("</size>", "</size><object/><object>\n</object>"),
    "padding": lambda xml: xml.replace(">", ">\r\n\t"),
    "comments and CDATA": lambda xml: xml.replace("cat", "<!-- <name>dog</name> --><![CDATA[c]]>&#97;t"),
    "a namespace": lambda xml: xml.replace("<annotation>", '<annotation xmlns="urn:x" verified="yes">'),
    "capitals": str.upper,
    "an owner's name": lambda xml: xml.replace("<size>", "<owner><name>A &amp; B</name></owner><size>"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_xml(spelling):
    assert scored(annotations(SPELLINGS[spelling]), results()) == (MAP, [])


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("utf-8", "utf-8-sig", "猫"),
        ("UTF-16", "utf-16", "猫"),
        ("utf-16", "utf-8", "猫"),
        ("GB2312", "gb2312", "猫"),
        ("Shift_JIS", "shift_jis", "ねこ"),
        ("ISO-8859-1", "latin-1", "chèvre"),
        ("windows-1251", "cp1251", "кот"),
    ],
)
@pytest.mark.parametrize("padding", ["", " " * 100])
def test_declared_encodings(declared, encoding, name, padding):
    names = [name, "other"]
    declaration = f"<?xml version='1.0' encoding='{declared}' {padding}standalone='yes'?>"
    found = report(annotations(declaration.__add__, names=names, encoding=encoding), results(names))
    assert found["metrics"]["map"] == MAP
    assert {row["name"] for row in found["per_class"]} == set(names)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml.replace("<xmin>100</xmin>", ""), "object 2: <bndbox> has no <xmin>"),
        (lambda xml: xml.replace("<xmin>100", "<xmin>left"), 'object 2: xmin is "left"'),
        (
            lambda xml: xml.replace("<xmin>100", "<xmin>900"),
            "object 2: bndbox [900.0, 20.0, 120.0, 80.0] has a neg",
        ),
        (lambda xml: xml.replace("cat", ""), "object 1: <name> is missing"),
        (lambda xml: xml.replace("</bndbox>", "</bndbox><bndbox><xmin>1</xmin></bndbox>"), "two boxes"),
        (lambda xml: xml.replace("<object>", "<all><object>"), "inside <all>"),
        (lambda xml: xml.replace("annotation", "annotations"), "its root is <annotations>"),
        (lambda xml: xml.replace("cat", "chèvre").encode("latin-1"), "declared encoding"),
        (lambda xml: xml.removesuffix("</annotation>"), "truncated"),
        (lambda xml: f'<?xml version="1.0" encoding="ISO-8859-1"/>{xml}?>', "empty or truncated"),
        (lambda xml: xml * 2, "second root"),
    ],
)
def test_bad_xml(change, message):
    refused = refusal(annotations(change), results())
    assert "a1.xml" in refused
    assert message in refused


def test_difficult_objects_do_not_count():
    write(annotations() + "/d4.xml", voc_xml("d4").replace("<difficult>0", "<difficult>1"))
    # Cats: a hit, a false alarm, a hit. The one light that counts is found.
    assert scored("xml", results(), "--protocol", "voc12") == (pytest.approx((5 / 6 + 1) / 2), [])
    assert scored("xml", "results", "--protocol", "coco")[1] == ["unhonoured-flag"]


def test_a_devkit_folder_and_its_splits():
    annotations(folder="VOC/Annotations"), write("VOC/Annotations/e5.xml", voc_xml("d4"))
    write("VOC/ImageSets/Main/test.txt", "\n".join(SIZES))
    assert scored("VOC", results(), "--split", "test") == (MAP, [])
    assert "no list for the split 'val' (it has: test)" in refusal("VOC", "results")


def test_names_join_xml_to_numbered_predictions():
    found = per_image("found", PREDICTIONS)
    assert scored(annotations(), found, "--names", write("names.txt", "\n".join(NAMES))) == (MAP, [])
    records = [record | {"image_id": row[0]} for record, row in zip(coco_results(), PREDICTIONS, strict=True)]
    assert evaluate("xml", records, classes=NAMES).map == MAP
    assert "--names" in refusal("xml", found)
    assert "swapped" in refusal(results(), "xml", "--truth-columns", "image,_,x1,y1,x2,y2")


def described(columns, separator=" ", names=NAMES):
    def row(image, label, x, y, w, h, score=None):
        values = {"label": names[label], "x": x, "y": y, "w": w, "h": h, "x1": x, "y1": y, "score": score}
        values |= {
            "x2": x + w,
            "y2": y + h,
            "cx": x + w / 2,
            "cy": y + h / 2,
            "_": "?",
            "image": f"{image}.jpg",
        }
        return separator.join(str(values[column]) for column in columns.split(","))

    return row


@pytest.mark.parametrize("names", [NAMES, [0, 1]])
@pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";"])
@pytest.mark.parametrize("columns", ["label,x,y,w,h", "y1,x1,y2,x2,label", "_,cx,cy,label,w,h"])
def test_any_column_order(columns, separator, names):
    write(per_image("t", TRUTHS, described(columns, separator, names)) + "/c3.txt", "")
    per_image("p", PREDICTIONS, described(f"score,{columns}", separator, names))
    assert scored("t", "p", "--truth-columns", columns, "--prediction-columns", f"score,{columns}") == (
        MAP,
        [],
    )


def test_normalised_columns_are_recognised():
    per_image("p", PREDICTIONS, lambda *box: f"{box[-1]} {yolo_row(*box[:-1])}")
    predictions = boxscore.read_predictions(
        "p", columns=["Confidence", "class", "x_center", "y_center", "w", "h"]
    )
    assert evaluate(coco_truth(), predictions).map == MAP


def test_one_file_for_all_images_with_or_without_a_header():
    columns = "label,x,y,w,h,image"
    write("t.txt", "\n".join(described(columns)(*box) for box in TRUTHS))
    rows = [described(f"{columns},score")(*box) for box in PREDICTIONS]
    write("p.txt", "\n".join(["class x y width height file conf", *rows]))
    assert (
        scored("t.txt", "p.txt", "--truth-columns", columns, "--prediction-columns", f"{columns},score")[0]
        == MAP
    )


def test_a_trailing_word_marks_difficult():
    write("t/a.txt", "potted plant 1 2 3 4 difficult\npotted plant 5 6 7 8")
    rows = rows_read("t", columns="label,x1,y1,x2,y2")
    assert [(label, flags) for _, label, _, _, flags in rows] == [("potted plant", 2), ("potted plant", 0)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("label,x,y,w,h", "no score column"),
        ("label,score,x,y,w", "the box needs four columns"),
        ("label,score,x,y,w,w", "names w twice"),
        ("label,score,x,y,w,tall", '"tall" is unknown'),
        ("label,score,x,y,w,h,_", "line 1: it has 6 field(s), but 7 columns"),
        ("score,label,x,y,w,h", 'line 1: score is "cat"'),
        ("label,score,x1,y1,x2,y2", "negative"),
    ],
)
def test_wrong_columns(columns, message):
    per_image("p", PREDICTIONS, described("label,score,x,y,w,h"))
    assert message in refusal(write("t.json", coco_truth()), "p", "--prediction-columns", columns)


def test_comments_and_headers_are_skipped_but_a_class_may_be_named_with_a_hash():
    write("t/a.txt", "# checked\n\nclass x y w h\n# cat 1 2 3 4\n# 1 2 3 4\n#5 1 2 3 4")
    rows = rows_read("t", columns="label,x,y,w,h")
    assert [row[1] for row in rows] == ["#", "#5"]


def test_between_tabs_a_name_may_end_in_a_number():
    write("t/a.txt", "type 2\t1\t2\t3\t4")
    assert rows_read("t", columns="label,x,y,w,h")[0][1] == "type 2"
