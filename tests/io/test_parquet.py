"""Parquet files and folders, and dataframes."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet as parquet
import pytest

import boxscore
from boxscore._cli import main
from boxscore._io import tables
from scoring import arrow, bits, crowded, evaluate, quietly

DATA = crowded(3, images=12)
TRUTH, PREDICTIONS = map(arrow, DATA)
EXPECTED = bits(evaluate(DATA))
SIDES = ("left", "top", "w", "h")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "BATCH_ROWS", 500)
    monkeypatch.chdir(tmp_path)


def score(truth, predictions, **options):
    return bits(quietly(boxscore.evaluate, truth, predictions, **options))


def with_column(table, name, values):
    return table.drop_columns([name]).append_column(name, pyarrow.array(values))


def listed(table, kind=None):
    boxes = np.stack([table[side] for side in SIDES], axis=1).tolist()
    return table.drop_columns(list(SIDES)).append_column("bbox", pyarrow.array(boxes, kind))


@pytest.mark.parametrize(
    "convert", [lambda table: table, pyarrow.Table.to_pandas, polars.from_arrow, pyarrow.Table.to_reader]
)
def test_frames(convert):
    assert score(convert(TRUTH), convert(PREDICTIONS)) == EXPECTED
    assert score(convert(listed(TRUTH)), convert(listed(PREDICTIONS)), box_format="xywh") == EXPECTED


@pytest.mark.parametrize(
    "kind",
    [
        pyarrow.list_(pyarrow.float32(), 4),
        pyarrow.large_list(pyarrow.int16()),
        pyarrow.list_(pyarrow.float64()),
    ],
)
def test_a_list_column(kind):
    parquet.write_table(listed(PREDICTIONS, kind), "p.parquet", row_group_size=700)
    assert score(TRUTH, "p.parquet", box_format="xywh") == EXPECTED
    with pytest.raises(boxscore.InputError, match=r"bbox.*box-format"):
        score(TRUTH, "p.parquet")


def test_folders_are_read_in_natural_order(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p" / "_SUCCESS").touch()
    for number in range(12):
        parquet.write_table(PREDICTIONS.slice(150 * number, 150), f"p/part.{number}.parquet")
    parquet.write_to_dataset(TRUTH, "t", partition_cols=["label"])
    assert score("t", "p") == EXPECTED


def test_a_column_mapping(capsys):
    names = ["photo", "kind", "belief", "a", "b", "c", "d"]
    roles = ["image", "label", "score", "x", "y", "w", "h"]
    parquet.write_table(PREDICTIONS.rename_columns(names), "p.parquet")
    parquet.write_table(TRUTH, "t.parquet")
    columns = dict(zip(roles, names, strict=True))
    for given in ("p.parquet", PREDICTIONS.rename_columns(names).to_pandas()):
        assert score("t.parquet", boxscore.read_predictions(given, columns=columns)) == EXPECTED
    mapping = ",".join(map("=".join, columns.items()))
    assert main(["eval", "t.parquet", "p.parquet", "--prediction-columns", mapping]) == 0
    assert f"{evaluate(DATA).map:.3f}" in capsys.readouterr().out


def test_text_and_categories():
    def named(table):
        frame = table.to_pandas()
        frame["image_id"] = [f"{id:04}.jpg" for id in frame["image_id"]]
        frame["label"] = pandas.Categorical.from_codes(frame["label"], ["ant", "bee", "cat"])
        return frame

    result = quietly(boxscore.evaluate, named(TRUTH), polars.from_pandas(named(PREDICTIONS)))
    assert result.metrics() == evaluate(DATA).metrics()
    assert result.per_class()["name"] == ["ant", "bee", "cat"]


@pytest.mark.parametrize("column", ["image_id", "label", "score", "top"])
def test_a_null_is_named(column):
    values = PREDICTIONS[column].to_pylist()
    values[1234] = None
    parquet.write_table(with_column(PREDICTIONS, column, values), "p.parquet", row_group_size=700)
    with pytest.raises(boxscore.InputError, match=f'p.parquet, row 1234: column "{column}" is null'):
        boxscore.read_predictions("p.parquet")
    result = quietly(boxscore.evaluate, TRUTH, "p.parquet", on_invalid="drop")
    assert result.per_class()["predictions"].sum() == len(values) - 1


@pytest.mark.parametrize("box", [None, [1, 2, 3], [1, None, 3, 4], [1, 2, 3, 4, 5], [1, 2, -3, 4]])
def test_a_bad_list_is_named(box):
    table = listed(PREDICTIONS)
    boxes = table["bbox"].to_pylist()
    boxes[600] = box
    with pytest.raises(boxscore.InputError, match=r"predictions, row 600: .*box"):
        score(TRUTH, with_column(table, "bbox", boxes), box_format="xywh")


def test_a_row_with_only_an_image_lists_it():
    blank = pyarrow.Table.from_pylist([{"image_id": 99}], TRUTH.schema)
    result = quietly(boxscore.evaluate, pyarrow.concat_tables([TRUTH, blank]), PREDICTIONS)
    assert result.to_dict()["images"] == 13


def test_image_ids_list_a_frames_images():
    evaluator = boxscore.Evaluator(box_format="xywh")
    evaluator.update(TRUTH, PREDICTIONS.slice(0, 0), image_ids=range(20))
    assert quietly(evaluator.compute).to_dict()["images"] == 20


def test_tables_that_cannot_be_scored(tmp_path):
    parquet.write_table(PREDICTIONS, "whole.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "whole.parquet").read_bytes()[:-20])
    (tmp_path / "none.parquet").mkdir()
    count = len(PREDICTIONS)
    for predictions, message in [
        ("cut.parquet", "cut.parquet cannot be read as a table"),
        ("none.parquet", "holds no Parquet files"),
        (TRUTH, "no score column"),
        (with_column(PREDICTIONS, "score", ["high"] * count), '"score" is "high"; give a number'),
        (with_column(PREDICTIONS, "label", [[0]] * count), '"label" is a list'),
        (PREDICTIONS.drop_columns(["image_id"]), "no column names the image"),
        (PREDICTIONS.append_column("score", PREDICTIONS["score"]), "both named"),
    ]:
        with pytest.raises(boxscore.InputError, match=message):
            score(TRUTH, predictions)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    parquet.write_table(TRUTH, "t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        boxscore.read_truth("t.parquet")


def test_box_format_settles_a_csv_as_it_does_parquet():
    PREDICTIONS.to_pandas().rename(columns={"left": "x", "top": "y"}).to_csv("p.csv", index=False)
    assert score(TRUTH, "p.csv", box_format="xywh") == EXPECTED
    with pytest.raises(boxscore.InputError, match="corner or its centre"):
        score(TRUTH, "p.csv")


def test_a_column_of_tensors():
    boxes = np.stack([PREDICTIONS[side] for side in SIDES], axis=1)
    tensors = pyarrow.FixedShapeTensorArray.from_numpy_ndarray(boxes)
    predictions = PREDICTIONS.drop_columns(list(SIDES)).append_column("bbox", tensors)
    assert score(TRUTH, predictions, box_format="xywh") == EXPECTED


@pytest.mark.parametrize("name", ["t/split={}/0.parquet", "t/{}-00000-of-00001.parquet"])
def test_a_folder_of_splits_is_not_scored_whole(name):
    for split, rows in {"test": TRUTH, "train": TRUTH.slice(0, 9)}.items():
        Path(name.format(split)).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(rows, name.format(split))
    with pytest.raises(boxscore.InputError, match="several splits"):
        score("t", PREDICTIONS)
    assert score(boxscore.read_truth("t", split="test"), PREDICTIONS) == EXPECTED


def delta_table(*versions):
    Path("p/_delta_log").mkdir(parents=True)
    parquet.write_table(PREDICTIONS.slice(0, 40), "p/old.parquet")
    parquet.write_table(PREDICTIONS, "p/new run.parquet")
    for number, actions in enumerate(versions):
        if actions is not None:
            Path(f"p/_delta_log/{number:020}.json").write_text("\n".join(map(json.dumps, actions)))


OLD, NEW = {"path": "old.parquet"}, {"path": "new%20run.parquet"}


def test_only_the_live_files_of_a_delta_table_count():
    delta_table([{"add": OLD}], [{"add": NEW}, {"remove": OLD}])
    assert score(TRUTH, "p") == EXPECTED


def test_a_delta_log_is_replayed_from_its_checkpoint():
    delta_table(None, None, [{"remove": OLD}])
    checkpoint = pyarrow.Table.from_pylist([{"add": OLD}, {"add": NEW}])
    parquet.write_table(checkpoint, f"p/_delta_log/{1:020}.checkpoint.parquet")
    assert score(TRUTH, "p") == EXPECTED


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        ([None, [{"add": NEW}]], "lacks some versions"),
        ([[{"add": NEW | {"deletionVector": {"cardinality": 3}}}]], "deletion vectors"),
        ([[{"add": {"path": "../elsewhere.parquet"}}]], "lacks its file"),
        ([[{"add": 7}]], "log cannot be read"),
    ],
)
def test_a_delta_log_that_cannot_be_obeyed(versions, message):
    delta_table(*versions)
    with pytest.raises(boxscore.InputError, match=message):
        score(TRUTH, "p")


@pytest.mark.parametrize(("mark", "kind"), [(".hoodie/x", "Hudi"), ("metadata/1.metadata.json", "Iceberg")])
def test_other_tables_that_keep_deleted_rows(mark, kind):
    Path("p", mark).parent.mkdir(parents=True)
    Path("p", mark).touch()
    parquet.write_table(PREDICTIONS, "p/0.parquet")
    with pytest.raises(boxscore.InputError, match=kind):
        score(TRUTH, "p")
