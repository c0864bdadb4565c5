"""`boxscore classify` gives the same answers for Parquet as for CSV."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas
import pyarrow
import pyarrow.parquet as parquet
import pytest

from boxscore._cli import main, parquet_samples
from boxscore._io import locations, tables

RNG, ROWS = np.random.default_rng(0), 60
NAMES = np.array(["cat", "dog", "emu"])
LABELS, GUESSES = RNG.integers(3, size=(2, ROWS))
SCORES = RNG.multinomial(64, [0.3, 0.3, 0.4], ROWS) / 64
FRAME = pandas.DataFrame(
    {
        "id": range(ROWS),
        "label": LABELS,
        "as float": LABELS.astype(float),
        "animal": NAMES[LABELS],
        "kind": pandas.Categorical(NAMES[LABELS]),
        "code": [f"0{label}" for label in LABELS],
        "sick": LABELS == 1,
        "guess": NAMES[GUESSES],
        "percent": [f"{100 * score}%" for score in SCORES[:, 1]],
        "w": RNG.integers(4, size=ROWS),
        "taken": pandas.Timestamp("2020-01-01", tz="UTC"),
        **{name: at == LABELS for at, name in enumerate(NAMES)},
        "p_emu": SCORES[:, 2],
        "p_cat": SCORES[:, 0].astype("f4"),
        "p_dog": SCORES[:, 1].astype("f4"),
    }
)
BY_CLASS = "--scores p_cat p_dog p_emu"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "BATCH_ROWS", 16)
    monkeypatch.setattr(parquet_samples, "_COLUMNS_AT_ONCE", 4)
    monkeypatch.setattr(parquet_samples, "_ITEMS_AT_ONCE", 20)
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("t.csv", index=False)
    FRAME.to_parquet("t.parquet", row_group_size=25)


@pytest.fixture
def answer(capsys):
    def run(table, options):
        assert main(["classify", table, *options.split(), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys):
    def run(frame, options):
        frame.to_parquet("bad.parquet", row_group_size=25)
        assert main(["classify", "bad.parquet", *options.split()]) == 2
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    "options",
    [
        f"--truth label {BY_CLASS}",
        f"--truth As-Float {BY_CLASS} --classes cat dog emu",
        "--truth animal --scores p_emu p_cat p_dog --weights w",
        "--truth kind --predicted guess",
        "--truth code --predicted label",
        "--truth sick --scores p_dog --threshold 0.3",
        "--truth sick --scores percent",
        f"--truth cat dog emu {BY_CLASS} --threshold 0.3",
    ],
)
def test_the_same_options_give_the_same_result(answer, options):
    assert answer("t.parquet", options) == answer("t.csv", options)


@pytest.mark.parametrize(
    "kind",
    [
        pyarrow.list_(pyarrow.float32()),
        pyarrow.list_(pyarrow.float64(), 3),
        pyarrow.large_list(pyarrow.string()),
    ],
)
def test_scores_in_one_column_of_lists(answer, kind):
    lists = pyarrow.array(SCORES.tolist()).cast(kind)
    pictures = [{"bytes": b"\xff", "path": None}] * ROWS
    parquet.write_table(pyarrow.table({"image": pictures, "label": LABELS, "p": lists}), "l.parquet", 25)
    assert answer("l.parquet", "--truth label --scores p") == answer("t.csv", f"--truth label {BY_CLASS}")


def test_a_partitioned_folder_and_a_url(answer):
    FRAME.sort_values("animal", kind="stable").to_csv("t.csv", index=False)
    FRAME.to_parquet("runs", partition_cols=["animal"])
    for table in ("runs", Path("runs").absolute().as_uri()):
        assert answer(table, f"--truth animal {BY_CLASS}") == answer("t.csv", f"--truth animal {BY_CLASS}")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("animal", None, '"" is a missing label'),
        ("p_emu", float("inf"), '"inf" is not finite'),
        ("p_emu", None, '"" is empty'),
        ("w", -1, '"-1" is negative'),
    ],
)
def test_a_bad_cell_is_named(refusal, column, value, message):
    frame = FRAME.copy()
    frame.loc[41, column] = value
    found = refusal(frame, f"--truth animal {BY_CLASS} --weights w")
    assert f'bad.parquet, row 41, column "{column}": {message}' in found


@pytest.mark.parametrize(
    ("cell", "message"),
    [(None, "is empty"), ([0.5, 0.5], "is not 3 scores"), ([0.5, None, 0.5], "(item 1) is empty")],
)
def test_a_bad_list_is_named(refusal, cell, message):
    lists = SCORES.tolist()
    lists[41] = cell
    found = refusal(FRAME.assign(p=lists), "--truth label --scores p")
    assert "row 41" in found
    assert message in found


def test_tables_that_cannot_be_scored(refusal):
    options, twice = f"--truth label {BY_CLASS}", pandas.concat([FRAME, FRAME])
    assert 'row 60, column "id": the id is also in bad.parquet, row 0' in refusal(twice, options)
    assert "repeats its first 60 rows" in refusal(twice.drop(columns="id"), options)
    assert "no rows" in refusal(FRAME[:0], options)
    assert "columns label, risk" in refusal(FRAME, "--truth label --scores risk")
    assert "row 0, column 'p_emu'" in refusal(FRAME, "--truth p_emu --scores p_dog")
    assert "is not one label" in refusal(FRAME.assign(label=SCORES.tolist()), options)
    assert "is not a number" in refusal(FRAME.assign(p_cat=SCORES.tolist()), options)
    assert "holds struct" in refusal(FRAME.assign(p_cat=[{"a": 1}] * ROWS), options)


@pytest.mark.parametrize("is_listed", [False, True])
def test_float32_scores_are_held_once(monkeypatch, is_listed):
    monkeypatch.setattr(tables, "BATCH_ROWS", 1000)
    monkeypatch.setattr(parquet_samples, "_ITEMS_AT_ONCE", 10_000)
    scores = RNG.random((5000, 100), np.float32)
    columns = {"p": list(scores)} if is_listed else {f"p{at}": each for at, each in enumerate(scores.T)}
    parquet.write_table(pyarrow.table({"label": np.arange(5000) % 100, **columns}), "wide.parquet")
    tracemalloc.start()
    read = parquet_samples.ParquetSamples(locations.local("wide.parquet"), (["label"], [], [*columns], None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(read.scores, scores)
    assert peak < 1.3 * scores.nbytes
