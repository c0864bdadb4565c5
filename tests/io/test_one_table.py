"""One table gives one answer, or one refusal, whatever holds it."""

import csv
import math
import re

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet as parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import boxscore
from scoring import quietly, summary

CORNERS = ["x1", "y1", "x2", "y2"]
# Each is the values of a column of one type.
IMAGES = [[1, 2, 10], [1.0, 2.0, 10.0], ["1", "2.0", "010"], ["a.jpg", " b.jpg", "caf\xe9.png"]]
LABELS = [[0, 1], [0.0, 1.0, 2.5], ["0", "1.0", "01", "001"], ["cat", "Cat", "2.1", "2.10"]]
FLAGS = [[0, 1], [False, True], [0.0, 1.0], ["no", "YES", "true", "0"]]
SPLITS = [["val"], ["val", "Validation"], ["train", "val"]]


@st.composite
def tables(draw, images, labels, scale, scored):
    count = draw(st.integers(1, 6))

    def column(values):
        return draw(st.lists(st.sampled_from(values), min_size=count, max_size=count))

    columns = {"image": column(images), "label": column(labels)}
    spell = draw(st.sampled_from([float, str, *[int] * (scale == 1)]))
    for name, values in zip(CORNERS, [[0, 8], [0, 8], [32, 48], [32, 48]], strict=True):
        columns[name] = [spell(value / scale) for value in column(values)]
    if scored:
        columns["score"] = column(draw(st.sampled_from([[0.25, 0.5, 1.0], ["25%", "0.5", "1"]])))
    else:
        for name, kinds in {"iscrowd": FLAGS, "area": [[4, 2000]], "split": SPLITS}.items():
            if draw(st.integers(0, 3)) == 3:
                columns[name] = column(draw(st.sampled_from(kinds)))
        if draw(st.booleans()):
            columns |= {"image_width": [64] * count, "image_height": [64] * count}

    row, name = draw(st.integers(0, count - 1)), draw(st.sampled_from(list(columns)))
    match draw(st.sampled_from([None] * 6 + ["null", "boxless", "word", "no column", "appended"])):
        case "null":
            columns[name][row] = None
        case "boxless":
            for corner in CORNERS:
                columns[corner][row] = None
        case "word":
            columns[name] = [*map(str, columns[name])]
            columns[name][row] = "many"
        case "no column":
            del columns[name]
        case "appended":
            columns = {name: values * 2 for name, values in columns.items()}
    return columns


@st.composite
def sides(draw):
    shared = draw(st.sampled_from(IMAGES)), draw(st.sampled_from(LABELS)), draw(st.sampled_from([1, 1, 64]))
    return draw(tables(*shared, scored=False)), draw(tables(*shared, scored=True))


def as_csv(columns, stem):
    with open(f"{stem}.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return f"{stem}.csv"


def as_parquet(columns, stem):
    parquet.write_table(pyarrow.table(columns), f"{stem}.parquet", row_group_size=2)
    return f"{stem}.parquet"


def as_categories(columns, _):
    return pyarrow.table(
        {name: pyarrow.array(values).dictionary_encode() for name, values in columns.items()}
    )


CONTAINERS = {
    "CSV": as_csv,
    "Parquet": as_parquet,
    "pandas": lambda columns, _: pandas.DataFrame(columns),
    "Polars": lambda columns, _: polars.DataFrame(columns),
    "Arrow": lambda columns, _: pyarrow.table(columns),
    "Arrow's dictionaries": as_categories,
}


def as_entries(columns, _):
    return [
        {"image_id": image, **{key: np.array([values[row]]) for key, values in columns.items()}}
        for row, image in enumerate(columns["image_ids"])
    ]


ARRAYS = {
    "lists": lambda columns, _: columns,
    "NumPy": lambda columns, _: {key: np.array(values) for key, values in columns.items()},
    "entries": as_entries,
}


def outcome(container, truth, predictions, on_invalid, **options):
    """The figures or the refusal, without what names the container. CSV's first row is its line 2."""
    hold = (CONTAINERS | ARRAYS)[container]
    given = hold(truth, "truth"), hold(predictions, "predictions")
    try:
        text = summary(quietly(boxscore.evaluate, *given, on_invalid=on_invalid, **options))
    except boxscore.InputError as error:
        text = str(error)
    text = re.sub(r"line (\d+)", lambda found: f"row {int(found[1]) - 2}", text)
    # Each entry below holds one row.
    text = re.sub(r"\[(\d+)\], row 0", r", row \1", text)
    # Only in CSV does the header have to be looked for.
    text = re.sub(r"the likeliest row holds (.*)\. Check the names.*", r"it has \1", text)
    return re.sub(r"\.(csv|parquet)", "", text)


BOX = {"image": ["a"], "label": ["3"], "x1": [10], "y1": [10], "x2": [50], "y2": [50]}
FOUND = BOX | {"label": [3], "score": [0.9]}
FRACTIONS = {"x1": [0.1], "y1": [0.1], "x2": [0.5], "y2": [0.5]}


@pytest.fixture(scope="module", autouse=True)
def _in_one_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("tables"))
        yield


@given(sides(), st.sampled_from(["raise", "drop"]))
@example((BOX | FRACTIONS, FOUND | FRACTIONS), "raise")
def test_every_container_agrees_with_csv(both, on_invalid):
    expected = outcome("CSV", *both, on_invalid)
    for container in CONTAINERS:
        assert outcome(container, *both, on_invalid) == expected, container


@st.composite
def typed_sides(draw):
    """What arrays can hold too: numbers as numbers, pixels, no nulls, no row twice. Some values are bad."""
    images = draw(st.sampled_from([[1, 2, 10], [1.0, 2.0, 10.0], ["a.jpg", "b.jpg", "caf\xe9.png"]]))
    labels = draw(st.sampled_from([[0, 1], [0.0, 1.0], ["cat", "dog"], ["01", "001"]]))
    flags = st.sampled_from([[0, 1], [False, True], [0.0, 1.0, math.nan]])
    one_each, both = draw(st.booleans()), []
    for optional in ({"iscrowd": draw(flags), "area": [4.0, 2000.0, math.nan]}, {}):
        count = len(images) if one_each else draw(st.integers(1, 6))

        def column(values, count=count):
            return draw(st.lists(st.sampled_from(values), min_size=count, max_size=count))

        columns = {"image_ids": images if one_each else column(images), "labels": column(labels)}
        columns["boxes"] = [[float(row), 8.0, right, 48.0] for row, right in enumerate(column([32.0, 48.0]))]
        columns |= {key: column(values) for key, values in optional.items() if draw(st.booleans())}
        if not optional:
            columns["scores"] = column([0.25, 0.5, 1.0])
        bad = {
            "boxes": [[40.0, 8.0, 32.0, 48.0], [0.0, math.nan, 32.0, 48.0], [0.0, 0.0, 1e16, 9.0]],
            "scores": [math.nan, math.inf],
            "area": [-1.0, math.inf],
            "iscrowd": [2] * (type(columns.get("iscrowd", [0])[0]) is not bool),
        }
        if choices := bad.get(key := draw(st.sampled_from([*columns, *[None] * 4]))):
            columns[key][draw(st.integers(0, count - 1))] = draw(st.sampled_from(choices))
        both.append(columns)
    return *both, one_each


@given(typed_sides(), st.sampled_from(["raise", "drop"]))
def test_arrays_agree_with_tables(drawn, on_invalid):
    *both, one_each = drawn
    expected = outcome("CSV", *both, on_invalid, box_format="xyxy")
    for container in ["Parquet", "Polars", "Arrow", "lists", "NumPy", *["entries"] * one_each]:
        assert outcome(container, *both, on_invalid, box_format="xyxy") == expected, container


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "change",
    [{"difficult": ["no"]}, {"label": ["3.0"]}, FRACTIONS | {"image_width": [100], "image_height": [100]}],
    ids=["a flag in words", "a whole label with a point", "fractions with their image's size"],
)
def test_spellings_of_a_perfect_match(container, change):
    truth = CONTAINERS[container](BOX | change, "truth")
    assert boxscore.evaluate(truth, as_csv(FOUND, "found")).map == pytest.approx(1)


@pytest.mark.parametrize("container", CONTAINERS)
def test_fractions_of_an_unknown_size_have_no_area(container):
    given = CONTAINERS[container](BOX | FRACTIONS, "truth"), CONTAINERS[container](FOUND | FRACTIONS, "found")
    metrics = boxscore.evaluate(*given).metrics()
    assert metrics["map"] == pytest.approx(1)
    assert math.isnan(metrics["map_small"])
