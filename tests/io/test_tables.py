"""Tables of boxes, as tools and spreadsheets save them."""

import re

import pytest

import boxscore
from box_files import coco_results, coco_truth, per_image, write
from box_scene import IDS, MAP, NAMES, PREDICTIONS, SIZES, TRUTHS
from eval_runs import evaluate, refusal, report, scored
from stored_rows import rows_read

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")


def table(header, row, boxes=PREDICTIONS):
    """`row` is a format string."""
    lines = [header] if header else []
    for image, label, x, y, w, h, *score in boxes:
        width, height = SIZES[image]
        values = {
            "image": image,
            "id": IDS[image],
            "label": label,
            "name": NAMES[label],
            "W": width,
            "H": height,
        }
        values |= {"x": x, "y": y, "w": w, "h": h, "x2": x + w, "y2": y + h, "cx": x + w / 2, "cy": y + h / 2}
        values |= {"nx": x / width, "ny": y / height, "nw": w / width, "nh": h / height, "other": 1 - label}
        lines.append(row.format(score=score and score[0], **values))
    return "\n".join(lines) + "\n"


PLAIN = table("image,label,score,xmin,ymin,xmax,ymax", "{image},{name},{score},{x},{y},{x2},{y2}")
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")
SAVINGS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons and decimal commas": EUROPEAN,
    "a declared separator": "sep=|\n" + PLAIN.replace(",", "|"),
    "header case and spaces": PLAIN.replace("xmin,ymin", " X Min , Y_MIN").replace("image", "Image ID"),
    "a title and empty rows": "Run 7, final;;;;;;\n\n" + EUROPEAN.replace("\n", "\r\n;;;;;;\r\n\r\n"),
    "quoted": '"' + PLAIN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "percentages": PLAIN.replace("0.9", "90%").replace("0.8", "80 %"),
    "a BOM": "\ufeff" + PLAIN,
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "two files joined": PLAIN.replace("\nb2", "\n" + PLAIN.split("\n")[0] + "\nb2"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_savings(saving):
    assert scored(write("t.json", coco_truth()), write("p.CSV", SAVINGS[saving])) == (MAP, [])


# Header, row and options.
LAYOUTS = {
    "TensorFlow": (
        "filename,width,height,class,xmin,ymin,xmax,ymax,score",
        "{image}.jpg,{W},{H},{name},{x},{y},{x2},{y2},{score}",
    ),
    "corners beside the box's size": (
        "image,label,x1,y1,x2,y2,width,height,conf",
        "{image},{label},{x},{y},{x2},{y2},{w},{h},{score}",
    ),
    "ids that names overrule": (
        ",xmin,ymin,xmax,ymax,confidence,class,name,file",
        "0,{x},{y},{x2},{y2},{score},{other},{name},{image}",
    ),
    "Open Images": (
        "ImageID,LabelName,Score,XMin,XMax,YMin,YMax",
        "{image},{name},{score},{x},{x2},{y},{y2}",
    ),
    "left and top": ("image,cls,left,top,width,height,score", "{id}.0,{label}.0,{x},{y},{w},{h},{score}"),
    "centres": ("image,class_id,x_center,y_center,w,h,score", "{id},{label},{cx},{cy},{w},{h},{score}"),
    "normalised": ("image,label,xmin,ymin,w,h,score", "{image},{label},{nx},{ny},{nw},{nh},{score}"),
    "x and y": (
        "image,label,x,y,w,h,score",
        "{image},{label},{cx},{cy},{w},{h},{score}",
        "--prediction-box-format=cxcywh",
    ),
    "a box in one cell": (
        "image_id,category_id,bbox,score",
        '{id},{label},"[{x}, {y}, {w}, {h}]",{score}',
        "--prediction-box-format=xywh",
    ),
    "picked by header": (
        "photo,label,kind,p,x1,y1,x2,y2",
        "{image},7,{name},{score},{x},{y},{x2},{y2}",
        "--prediction-columns=image=Photo, label=kind, score=p",
    ),
    "by position, under a header": (
        "a,b,c,d,e,f,g,h",
        "{image},{x},{y},{w},{h},?,{name},{score}",
        "--prediction-columns=image,x,y,w,h,_,label,score",
    ),
    "by position, with no header": (
        None,
        "{image};{x};{y};{w};{h};{name};{score}",
        "--prediction-columns=image,x,y,w,h,label,score",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    header, row, *options = LAYOUTS[layout]
    assert scored(write("t.json", coco_truth()), write("p.csv", table(header, row)), *options) == (MAP, [])


def test_width_and_height_beside_corners_size_the_image_unless_they_are_the_boxs():
    header, row = "filename,class,xmin,ymin,xmax,ymax,width,height", "{image}.jpg,{label},{x},{y},{x2},{y2},"
    found = per_image("found", PREDICTIONS)
    write("t.csv", table(header, row + "{W},{H}", TRUTHS) + "c3.jpg,,,,,,160,160")
    assert scored("t.csv", found) == (MAP, [])
    assert "is unknown" in refusal(write("t.csv", table(header, row + "{w},{h}", TRUTHS)), found)


def test_a_file_beside_the_id_names_the_image_too():
    write(
        "t.csv",
        table("image_id,file_name,label,x1,y1,x2,y2", "{id},{image}.jpg,{name},{x},{y},{x2},{y2}", TRUTHS),
    )
    assert scored("t.csv", write("p.csv", PLAIN)) == (MAP, ["background-images"])
    assert evaluate("t.csv", coco_results(), classes=NAMES).map == MAP


def test_rows_without_a_box_list_background_images():
    rows, columns = table(None, "{image},{x},{y},{x2},{y2},{name}", TRUTHS), "image,x1,y1,x2,y2,label"
    arguments = "t.csv", write("p.csv", PLAIN), "--truth-columns", columns
    write("t.csv", f"c3,,,,,\n{rows}")
    assert scored(*arguments) == (MAP, [])
    write("t.csv", f"{rows}c3,,,,,No finding")
    assert scored(*arguments) == (MAP, ["boxless-rows"])


def test_a_fence_under_a_pasted_table_is_no_image():
    write("t.csv", f"```\n{PLAIN}```\n")
    assert report("t.csv", write("p.csv", PLAIN))["images"] == report("p.csv", "p.csv")["images"]


def test_ids_flags_and_areas():
    write("t.csv", "image,x1,y1,x2,y2,area,iscrowd,difficult\n7,0,0,5,5,3,TRUE,\n007,0,0,5,5,4,0,1\n")
    box = [0, 0, 5, 5]
    assert rows_read("t.csv") == [(7, 0, box, 3, 1), ("007", 0, box, 4, 2)]


def test_numeric_ids_break_ties_by_value():
    write("t.csv", "image,x1,y1,x2,y2\n9,0,0,5,5\n10,,,,")
    write("p.csv", "image,x1,y1,x2,y2,score\n10,0,0,5,5,1\n9,0,0,5,5,1")
    assert report("t.csv", "p.csv")["metrics"]["map"] == pytest.approx(1)


HEADER = "image,label,score,x1,y1,x2,y2"
FAULTS = {
    "--prediction-box-format": "image,label,score,x,y,w,h\na1,0,1,1,1,1,1",
    '"bbox" does not say': 'image,label,score,bbox\na1,0,1,"[1,1,1,1]"',
    "swap the arguments": "image,label,x1,y1,x2,y2\na1,0,1,1,1,1",
    "no column names the image": "video,frame,label,score,x1,y1,x2,y2\nv,1,0,1,1,1,1,1",
    'the likeliest row holds "a", "b"': "a,b\n1,2",
    "not upright boxes": f"{HEADER},x3,y3,x4,y4,x5,y5\n",
    "columns 3 and 8 are both named": f"{HEADER},Score\n",
    'line 3: column "x2" is null or empty': f"{HEADER}\n\na1,0,1,1,1,,1",
    "line 2: score is NaN": f"{HEADER}\na1,0,nan,1,1,1,1",
    'line 2: column "x1" is null': f"{HEADER}\na1,0,0.5,,,,",
    'line 2: column "image" is null': f"{HEADER}\n,0,1,1,1,1,1",
    'line 2: column "label" is null': f"{HEADER}\na1,,1,1,1,1,1",
    "line 2: the box [5.0, 1.0, 1.0, 1.0] has a negative width": f"{HEADER}\na1,0,1,5,1,1,1",
    'line 2: image "z" is not in': f"{HEADER}\nz,0,1,1,1,1,1",
    '"1.23457E+17", an id that a spreadsheet has rounded': f"{HEADER}\n1.23457E+17,0,1,1,1,1,1",
    "has 8 cells and the header has 7": f"{HEADER}\na1,0,0,5,1,1,1,1",
    'line 3, column "frame": "2" differs': f"{HEADER},frame\na1,0,1,1,1,9,9,1\na1,0,1,1,1,9,9,2",
    'line 3, column "height": "6" differs': f"{HEADER},width,height\na1,0,1,1,1,2,2,5,5\na1,0,1,1,1,2,2,5,6",
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults(message):
    refused = refusal(write("t.json", coco_truth()), write("p.csv", FAULTS[message]))
    assert "p.csv" in refused
    assert message in refused


def test_drop_leaves_out_bad_rows_but_never_guesses_a_number():
    arguments = write("t.json", coco_truth()), "p.csv", "--on-invalid", "drop"
    write("p.csv", PLAIN + "a1,cat,#N/A,1,1,2,2\n")
    assert scored(*arguments) == (MAP, ["dropped"])
    write("p.csv", EUROPEAN + "a1;cat;0,1;1;1;1.250;2\n")
    assert '"1.250" is ambiguous' in refusal(*arguments)


def test_names_that_look_alike_join_the_sides_but_are_doubted_within_the_truth():
    truth = table("image,label,x1,y1,x2,y2", "caf\xe9{image},{name},{x},{y},{x2},{y2}", TRUTHS) + "caf\xe9c3"
    found = re.sub(r"\n(?=\w)", "\ncafe\u0301", PLAIN).replace("traffic light", "Traffic\xa0light")
    assert scored(write("t.csv", truth), write("p.csv", found)) == (MAP, [])
    assert scored(write("t.csv", truth.replace("cat", "CAT", 1)), "p.csv")[1] == ["similar-classes"]


def test_a_class_column_of_an_unfamiliar_name_is_not_passed_over_in_silence():
    write("p.csv", PLAIN.replace("label", "species"))
    assert '"species"' in refusal("p.csv", "p.csv")
    assert re.search('"species".*--prediction-columns', refusal(write("t.json", coco_truth()), "p.csv"))
    assert scored(write("t.json", coco_truth()), "p.csv", "--prediction-columns", "label=species") == (
        MAP,
        [],
    )


@pytest.mark.parametrize("saving", ["tabs", "Unicode text", "a title and empty rows", "quoted"])
def test_a_table_saved_as_text(saving):
    assert scored(write("t.json", coco_truth()), write("p.txt", SAVINGS[saving])) == (MAP, [])


def test_an_accent_spelled_in_two_ways_is_one_class():
    write("t.csv", "image,label,x1,y1,x2,y2\na,ch\xe8vre,0,0,5,5\nb,che\u0300vre,0,0,5,5")
    assert "1 classes" in repr(boxscore.read_truth("t.csv"))


def rows(header, *lines):
    """A table in which every box is the same."""
    return f"{header},x1,y1,x2,y2\n" + "".join(f"{line},0,0,40,40\n" for line in lines)


def test_a_side_without_classes_is_refused_where_the_other_has_a_choice():
    write("p.csv", rows("image,score", "a1,0.05"))
    assert "p.csv has no column named label" in refusal(write("t.json", coco_truth()), "p.csv")
    write("found/a1.txt", "0.05 0 0 40 40")
    assert "no column named label" in refusal("t.json", "found", "--prediction-columns", "score,x1,y1,x2,y2")
    write("p.csv", rows("image,label,score", "a,0,0.05", "a,1,0.04"))
    assert "t.csv has no column named label" in refusal(write("t.csv", rows("image", "a")), "p.csv")


@pytest.mark.parametrize("label", ["0", "1", "fox"])
def test_a_side_without_classes_takes_the_other_sides_only_class(label):
    write("t.csv", rows("image,label", f"a,{label}"))
    assert scored("t.csv", write("p.csv", rows("image,score", "a,0.05"))) == (pytest.approx(1), [])
    assert '"kind"' in refusal("t.csv", write("p.csv", rows("image,kind,score", "a,owl,0.05")))


def test_columns_that_hold_no_class_are_no_obstacle():
    write("t.csv", rows("image,annotator,weather", "a,Kim,fog"))
    write("p.csv", rows("image,track_id,score", "a,4,0.05"))
    assert scored("t.csv", "p.csv") == (pytest.approx(1), ["no-class-column"])
    assert scored("t.csv", "p.csv", "--truth-columns", "_=weather") == (pytest.approx(1), [])


@pytest.mark.parametrize("codes", [("01", "001"), ("2.1", "2.10"), ("5.19.1", "3.24")])
def test_codes_are_names(codes):
    write("t.csv", rows("image,class", f"a,{codes[0]}", f"b,{codes[1]}"))
    for (first, second), expected in [(codes, 1), (codes[::-1], 0)]:
        write("p.csv", rows("image,class,score", f"a,{first},0.05", f"b,{second},0.04"))
        assert scored("t.csv", "p.csv")[0] == pytest.approx(expected)


def test_a_split_applies_or_is_refused():
    write("t.csv", rows("image,Subset,label", "a,train,fox", "b,Valid,fox", "c,test,fox"))
    write("p.csv", rows("image,label,score", "b,fox,0.05"))
    assert scored("t.csv", "p.csv", "--split", "val") == (pytest.approx(1), [])
    assert "several splits" in refusal("t.csv", "p.csv")
    assert 'no row of the split "dev"' in refusal("t.csv", "p.csv", "--split", "dev")
    assert "no column of splits" in refusal("p.csv", "p.csv", "--split", "val")
    assert scored("t.csv", "p.csv", "--truth-columns", "_=Subset")[0] == pytest.approx(34 / 101)


def test_predictions_for_another_split_are_not_false_alarms():
    write("t.csv", rows("image,split,label", "a,train,fox", "b,val,fox"))
    write("p.csv", rows("image,label,score", "a,fox,0.06", "b,fox,0.05"))
    assert 'image "a" is not in' in refusal("t.csv", "p.csv", "--split", "val")
    assert scored("t.csv", "p.csv", "--split", "val", "--on-invalid", "drop")[0] == pytest.approx(1)
