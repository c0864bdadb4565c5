"""Files of class names and class maps, as people type them and spreadsheets save them."""

import contextlib
import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import boxscore
from box_files import write
from boxscore._io import lists

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

CLASSES = {0: "cat", 1: "goat, wild 🐐"}
GOAT = f'"{CLASSES[1]}"'
NAMES = {
    "plain.txt": f"\ufeffcat\r\n\r\n{CLASSES[1]} \r\n",
    "numbered.txt": f"0 cat\n1  {CLASSES[1]}",
    "colons.names": f"1: {CLASSES[1]}\n0: cat",
    "tabs.json": json.dumps(CLASSES, indent="\t"),
    "by name.json": json.dumps({name: label for label, name in CLASSES.items()}),
    "list.json": json.dumps(list(CLASSES.values())),
    "headed.csv": f"id,name\n0,cat\n1,{GOAT}\n",
    "saved.CSV": f"sep=;\nClasses;;\n# Saved;May;\n\nClass Name;Remark;ID\ncat;;0\n;;\n{GOAT};rare;1,0\n",
    "unfamiliar.csv": f"Nr,Klasse\n0,cat\n1,{GOAT}",
    "bare.tsv": f"0\tcat\n1\t{CLASSES[1]}",
    "reversed.csv": f"cat,0\n{GOAT},1",
    "column.csv": f"Name\ncat\n{GOAT}\n",
}


@pytest.mark.parametrize("name", NAMES)
def test_names(name):
    assert dict(lists.names(write(name, NAMES[name]), "names")) == CLASSES


@pytest.mark.parametrize(
    "names", [["10 euro", "20 euros"], ["0 stars", "1 stars"], ["0", "1"], ["0 x", "name"]]
)
def test_a_name_may_start_with_a_number(names):
    assert lists.names(write("names.txt", "\n".join(names)), "names") == list(enumerate(names))


@pytest.mark.parametrize("line", ["cat, traffic light", "['cat', 'traffic light']"])
def test_names_on_one_line(line):
    assert lists.names(write("names.txt", line), "names") == [(0, "cat"), (1, "traffic light")]


@pytest.mark.parametrize("spelling", ["%.18e", "%.0e", "%f", "%03d"])
def test_a_map_that_numpy_saved(spelling):
    np.savetxt("map.txt", [[0, 7], [20, 9]], fmt=[spelling, "%d"])
    assert {(0, 7), (20, 9)} <= set(lists.class_map("map.txt"))


MAPS = {
    "spaces.txt": f"# ours, theirs\n0 7\n1\t{CLASSES[1]}",
    "arrows.txt": f"0 -> 7\n1 => {GOAT}",
    "exponents.txt": f"0.0e+00 7.0e+00\n1: {CLASSES[1]}",
    "escaped.json": json.dumps({0: 7, 1: CLASSES[1]}),
    "list.yaml": f"- 7\n- {CLASSES[1]}",
    "bare.csv": f"0,7,\n1,{GOAT},",
    "spreadsheet.csv": f"Map;;\n\nTrue;Remark;Predicted\n7;;0\n{CLASSES[1]};rare;1",
}


@pytest.mark.parametrize("name", MAPS)
def test_class_maps(name):
    assert lists.class_map(write(name, MAPS[name])) == [(0, 7), (1, CLASSES[1])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "0,cat\n0.0,dog", "lists class '0.0' twice"),
        ("a.txt", "0,cat\n0,dog", "lists class '0' twice"),
        ("a.csv", "0,cat\n1,", "'1' stands alone"),
        ("a.csv", "0,cat,a\n1,dog,b", "has 3 columns"),
        ("a.csv", "a," * 40, "limit of 32 columns"),
        ("a.json", '{"0": "cat",}', "is not valid JSON: .* line 1"),
        ("a.json", '{"0": null}', "holds None"),
        ("a.yaml", "0: cat\n\t1: dog", "is not valid YAML: .* at line 2"),
        ("a.txt", "0,chèvre".encode("latin-1"), "not UTF-8"),
    ],
)
def test_faults(name, text, message):
    for read in (lists.class_map, lambda path: lists.names(path, "names")):
        with pytest.raises(boxscore.InputError, match=f"{name}.*{message}"):
            read(write(name, text))


PIECES = ["1e+09", "id", "name", "names: ", "val: ", "path: ", "null", *'01a~.,;:-[]{}#&* \t\n"\\\0é']


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example('names: "\\0"\nval: "\\0"')
@example('val: .\npath: "~\\0"')
@example('"\\UFFFFFFFF"')
def test_any_text_is_read_or_refused(text):
    for name in ("a.txt", "a.csv", "a.json", "a.yaml"):
        with contextlib.suppress(boxscore.InputError):
            assert all(isinstance(name, str) for _, name in lists.names(write(name, text), "names"))
        with contextlib.suppress(boxscore.InputError):
            assert len(dict(pairs := lists.class_map(name))) == len(pairs)
        with contextlib.suppress(boxscore.InputError):
            boxscore.read_truth(name)
