"""Dataframes as people have them: with further columns, indexes and unusual types."""

import decimal
from pathlib import Path

import pandas
import polars
import pyarrow
import pytest

import boxscore
from boxscore._detection import engine
from boxscore._io import source, tables
from scoring import quietly

CORNERS = ["x1", "y1", "x2", "y2"]
TRUTH = pandas.DataFrame(
    [[1, 0, 0, 0, 10, 10], [1, 1, 20, 20, 40, 40], [2, 0, 0, 0, 10, 10], [3, 1, 5, 5, 50, 50]],
    columns=["image_id", "label", *CORNERS],
)
PREDICTIONS = TRUTH.assign(score=[0.9, 0.8, 0.7, 0.6], x2=[10, 37, 4, 50])
EXPECTED = boxscore.evaluate(TRUTH, PREDICTIONS).metrics()
NAMES, FILES = ["cat", "dog", "cat", "dog"], ["a.jpg", "a.jpg", "b.jpg", "c.jpg"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "BATCH_ROWS", 3)
    monkeypatch.chdir(tmp_path)


def same(result):
    return result.metrics() == pytest.approx(EXPECTED, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(note=[object(), 1, "a", {}], phase=1j),
        lambda frame: pandas.concat([frame, frame.assign(z=1)[["z", "z"]]], axis=1),
        lambda frame: frame.join(pandas.DataFrame({0: [1] * 4})),
        lambda frame: frame.set_index("image_id"),
        lambda frame: frame.set_index("image_id", drop=False),
        lambda frame: frame.set_index(["image_id", "label"]).assign(label=frame["label"].to_numpy()),
        lambda frame: frame.set_axis([object(), 1, "a", None]),
        lambda frame: frame.map(lambda value: decimal.Decimal(str(value))),
        lambda frame: frame.assign(image_id=[b"a", b"a", b"b", b"c"]),
        lambda frame: polars.from_pandas(frame).with_columns(serial=polars.col("x1").cast(polars.Int128)),
        lambda frame: polars.from_pandas(frame).lazy(),
    ],
)
def test_only_the_columns_in_use_matter(change):
    assert same(boxscore.evaluate(change(TRUTH), change(PREDICTIONS)))


def test_a_range_can_be_the_image_id():
    truth, predictions = (
        frame.drop(columns="image_id").rename_axis("image_id") for frame in (TRUTH, PREDICTIONS)
    )
    assert same(boxscore.evaluate(truth, predictions))


@pytest.mark.parametrize("empty", [pandas.DataFrame([]), polars.DataFrame(), pyarrow.table({})])
def test_a_frame_of_no_records(empty):
    assert quietly(boxscore.evaluate, TRUTH, empty).map == 0


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (TRUTH.assign(image_id=list(map(Path, FILES))), "column 'image_id' cannot be read.*one plain type"),
        (TRUTH.astype({"x1": "Sparse[int]"}), "column 'x1' cannot be read"),
        (pandas.concat([TRUTH, TRUTH[["x1"]]], axis=1), "both named"),
        (TRUTH.drop(columns="x1"), r'it has "image_id", "label", "y1", "x2", "y2"$'),
        (TRUTH.assign(image_id=2.0**53), "no exact integer"),
        (pandas.DataFrame({"image_id": [1], "boxes": [[[0, 0, 1, 1]] * 4]}), "a row for each box"),
        (
            TRUTH.assign(file=["a", "a", "b", "c"], image_id=[1, 1, 2, 1]),
            '"c" differs from the "a".* image 1',
        ),
        (TRUTH.assign(width=[99, 98, 99, 99], height=99), '"width": "98" differs from the "99"'),
    ],
)
def test_refusals_name_the_column(truth, message):
    with pytest.raises(boxscore.InputError, match=message):
        boxscore.evaluate(truth, PREDICTIONS, box_format="xyxy")


@pytest.mark.parametrize(
    ("truth", "predictions"),
    [
        ({"class_name": NAMES}, {"label": [7, 0, 7, 0], "name": NAMES}),
        ({"class_name": NAMES}, {"label": NAMES}),
        ({"name": ["Tom", "Rex", "Kit", "Bo"]}, {}),
        ({"file_name": FILES}, {"image_id": FILES}),
        ({"width": TRUTH.x2 - TRUTH.x1, "height": TRUTH.y2 - TRUTH.y1}, {}),
        ({"width": 64, "height": 64}, {key: PREDICTIONS[key] / 64 for key in CORNERS}),
    ],
    ids=["other numbers", "names", "no class's names", "files", "boxes' sizes", "images' sizes"],
)
def test_further_columns_mean_what_they_do_in_csv(truth, predictions, monkeypatch):
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    monkeypatch.setattr(source, "LARGE_ROWS", 1)
    frames = TRUTH.assign(**truth), PREDICTIONS.assign(**predictions)
    for stem, frame in zip("tp", frames, strict=True):
        frame.to_csv(f"{stem}.csv", index=False)
        frame.to_parquet(f"{stem}.parquet", row_group_size=1)

    def scored(truth, given, **options):
        predicted = boxscore.read_predictions(given, normalized="x1" in predictions)
        return boxscore.evaluate(truth, predicted, **options)

    expected, found = scored("t.csv", "p.csv"), scored(*frames)
    assert same(expected)
    assert found.to_dict() == expected.to_dict()
    assert found.matches().to_dict() == expected.matches().to_dict()
    streamed = scored("t.parquet", "p.parquet", keep_boxes=False)
    assert streamed.to_dict() == expected.to_dict() | {"confusion": None}


def test_a_batch_cannot_show_that_a_column_names_classes():
    evaluator = boxscore.Evaluator(box_format="xyxy")
    truth, predictions = TRUTH.assign(name=FILES), PREDICTIONS.assign(name=FILES)
    truth.loc[2, "label"] = 1
    for image in (3, 9, 2, 1):
        evaluator.update(
            *(frame[frame.image_id == image] for frame in (truth, predictions)), image_ids=[image]
        )
    assert (
        evaluator.compute().to_dict()["per_class"]
        == boxscore.evaluate(truth, predictions).to_dict()["per_class"]
    )


@pytest.mark.parametrize("column", ["file", "width"])
def test_a_column_that_means_something_else_can_be_left_out(column):
    truth = TRUTH.assign(**{column: [90, 91, 92, 93]}, height=99)
    truth.to_csv("t.csv", index=False)
    for given in (truth, "t.csv"):
        assert same(boxscore.evaluate(boxscore.read_truth(given, columns=f"_={column}"), PREDICTIONS))


def test_bad_boxes_do_not_turn_their_sizes_into_the_images():
    sized = PREDICTIONS.assign(width=PREDICTIONS.x2 - PREDICTIONS.x1, height=PREDICTIONS.y2 - PREDICTIONS.y1)
    predictions = pandas.concat([sized[:1].assign(x2=-10), sized])
    assert same(quietly(boxscore.evaluate, TRUTH, predictions, on_invalid="drop"))
