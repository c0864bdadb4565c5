"""Rows that are taken a column at a time come out as the row rules would leave them."""

import subprocess
import sys
import threading

import numpy as np
import pyarrow
import pyarrow.parquet as parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
from boxscore._io import locations, tables
from boxscore._io.options import ReadOptions
from boxscore._io.parquet_folders import open_table
from scoring import arrow, bits, crowded, evaluate, quietly

CORNERS = ["x1", "y1", "x2", "y2"]
CODED = pyarrow.dictionary(pyarrow.int8(), pyarrow.string())
IMAGES = [
    *(([1, 2, 100], kind) for kind in ("int64", "int32", "uint8", "uint64", "float64", "float32")),
    ([-1, 0, 2**40], "int64"),
    ([0.0, -0.0, 2.5], "float64"),
    *((["1", "1.0", " 1", "01", "a.jpg", "image"], kind) for kind in ("string", "large_string", CODED)),
]
LABELS = [
    *(([0, 1, 5], kind) for kind in ("int64", "int32", "int8", "float64")),
    ([0.0, 2.5], "float32"),
    *((["0", "0.0", "cat", "cat "], kind) for kind in ("string", CODED)),
]


@st.composite
def table_pairs(draw, images, labels, scored):
    """One table with numbers for its boxes, and one with their text, which only the row rules read."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, fault = draw(st.sampled_from([1, 9, 60, 1100])), draw(st.sampled_from([0, 0, 0.002, 0.05]))
    run, scale = draw(st.sampled_from([1, 3, 40])), draw(st.sampled_from([1, 1, 64]))

    def typed(values, kind):
        values = [None if rng.random() < fault * scored else value for value in values]
        return pyarrow.array(values, "string").cast(kind) if kind == CODED else pyarrow.array(values, kind)

    def straying(numbers):
        return np.where(rng.random(count) < fault, numbers + 1, numbers)

    image, label = rng.integers(len(images[0]), size=count).repeat(run)[:count], rng.integers(99, size=count)
    label %= len(labels[0])
    columns = {"image": typed([images[0][at] for at in image], images[1])}
    if draw(st.integers(0, 5)):
        columns["label"] = typed([labels[0][at] for at in label], labels[1])
        if draw(st.booleans()):
            columns["class_name"] = [f"name {at}" for at in straying(label)]
    if scored:
        columns["score"] = typed(rng.integers(9, size=count) / 8, "float32")
    else:
        columns["iscrowd"] = rng.random(count) < 0.1
    corners = np.c_[rng.integers(8, size=(count, 2)), rng.integers(30, 50, (count, 2))] / scale
    corners[:, 2] *= np.where(rng.random(count) < fault * scored, -1, 1)
    for extra in draw(st.sets(st.sampled_from(["file_name", "size", "box size", "split"]), max_size=2)):
        if extra == "file_name":
            columns[extra] = [f"{at}.png" for at in straying(image)]
        elif extra == "split":
            columns[extra] = rng.choice(["val", "val", "train"], count).repeat(run)[:count].tolist()
        elif extra == "size":
            columns["width"], columns["height"] = straying(60 + image), np.full(count, 50)
        else:
            columns["width"], columns["height"] = straying(corners[:, 2:].T - corners[:, :2].T)
    kind = draw(st.sampled_from(["float64", "float32", *["int32", "int64"] * (scale == 1)]))
    numbers = [typed(values, "float64").cast(kind) for values in corners.T]
    texts = [values.cast("string") for values in numbers]
    return [pyarrow.table(columns | dict(zip(CORNERS, each, strict=True))) for each in (numbers, texts)]


def outcome(truth, predictions, on_invalid):
    def split(table):
        return {"split": "val"} if "split" in table.column_names else {}

    try:
        sides = (
            boxscore.read_truth(truth, **split(truth)),
            boxscore.read_predictions(predictions, on_invalid=on_invalid, **split(predictions)),
        )
        result = quietly(boxscore.evaluate, *sides, on_invalid=on_invalid)
    except boxscore.InputError as error:
        return str(error)
    return repr(sides), bits(result), result.warnings


@given(
    st.data(), st.sampled_from(IMAGES), st.sampled_from(LABELS), st.sampled_from(["drop", "drop", "raise"])
)
def test_columns_agree_with_the_row_rules(data, images, labels, on_invalid):
    sides = [data.draw(table_pairs(images, labels, scored)) for scored in (False, True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BATCH_ROWS", data.draw(st.sampled_from([50, 2000])))
        quick, general = (outcome(*pair, on_invalid) for pair in zip(*sides, strict=True))
    assert quick == general


DATA = crowded(3, images=60)
TRUTH, PREDICTIONS = map(arrow, DATA)


def named(table):
    names = pyarrow.array([f"{id:04}.jpg" for id in table["image_id"].to_pylist()])
    return table.drop_columns(["image_id"]).append_column("image_id", names)


@pytest.fixture
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "BATCH_ROWS", 500)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("group", [7, 300, 4200])
@pytest.mark.parametrize("threads", [1, 2])
def test_row_groups_of_any_size_with_dictionaries_of_their_own(group, threads):
    parquet.write_table(named(PREDICTIONS), "p.parquet", row_group_size=group)
    result = quietly(boxscore.evaluate, named(TRUTH), "p.parquet", threads=threads)
    assert result.metrics() == evaluate(DATA).metrics()


@pytest.mark.usefixtures("small_batches")
def test_a_refusal_ends_the_reading_thread():
    scores = PREDICTIONS["score"].to_numpy().copy()
    scores[600] = np.nan
    parquet.write_table(PREDICTIONS.drop_columns(["score"]).append_column("score", [scores]), "p.parquet")
    before = threading.active_count()
    with pytest.raises(boxscore.InputError, match="row 600") as refusal:
        boxscore.evaluate(TRUTH, "p.parquet", threads=2)
    assert refusal.tb
    assert threading.active_count() == before


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("group", [200, 700])
def test_image_ranges_describe_whole_batches(group):
    rows = PREDICTIONS.sort_by("image_id")
    parquet.write_table(rows, "p.parquet", row_group_size=group)
    table = open_table(locations.local("p.parquet"), ReadOptions("prediction"))
    ends = np.cumsum([len(batch.numbers) for batch in table.rows(1).batches])
    start = 0
    for count, low, high in table.image_ranges():
        assert (low, high) == (rows["image_id"][start].as_py(), rows["image_id"][start + count - 1].as_py())
        start += count
        assert start in ends
    assert start == len(rows)
    parquet.write_table(named(rows), "p.parquet")
    assert open_table(locations.local("p.parquet"), ReadOptions("prediction")).image_ranges() is None


def test_the_usual_types_need_no_slow_import(tmp_path):
    boxes = np.stack([PREDICTIONS[side] for side in ("left", "top", "w", "h")], axis=1).tolist()
    predictions = named(PREDICTIONS).select(["image_id", "label", "score"]).append_column("bbox", [boxes])
    parquet.write_table(named(TRUTH), tmp_path / "t.parquet")
    parquet.write_to_dataset(predictions, tmp_path / "p", partition_cols=["label"])
    code = (
        "import sys, boxscore; print(boxscore.evaluate('t.parquet', 'p', box_format='xywh').map > 0, "
        "{'pandas', 'pyarrow.compute', 'pyarrow.dataset'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "True set()\n", done.stderr
