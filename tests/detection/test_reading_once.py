"""Without boxes, input is read once in bounded memory. The budgets here are tiny, and no bit changes."""

import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import boxscore
import strategies
from boxscore import _core
from boxscore._cli import main
from boxscore._io import sorted_tables, source, tables
from scoring import arrow, crowded, evaluate, public, quietly, summary

TRUTH, FOUND = (arrow(side).sort_by("image_id") for side in crowded(4, images=60))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def routes(monkeypatch):
    """How each update was matched. Parquet comes in small batches."""
    taken, as_read, stored = [], _core.update_sorted, _core.update_stored

    def update_sorted(*arguments):
        outline = as_read(*arguments)
        taken.append("sorted" if outline else "overturned")
        return outline

    monkeypatch.setattr(tables, "BATCH_ROWS", 200)
    monkeypatch.setattr(_core, "update_sorted", update_sorted)
    monkeypatch.setattr(_core, "update_stored", lambda *given: taken.append("stored") or stored(*given))
    return taken


def outcome(*sides, **options):
    """The figures with the warnings, or the refusal."""
    try:
        return summary(quietly(boxscore.evaluate, *sides, **options))
    except boxscore.InputError as error:
        return error.code, str(error)


def assert_same(*sides, budget=400_000, threads=None, **options):
    """Input this small is matched whole under the default budget. Kept boxes would explain a low score."""
    whole = outcome(*sides, keep_boxes=False, **options)
    assert outcome(*sides, keep_boxes=False, memory_budget=budget, threads=threads, **options) == whole
    return whole


def saved(table, name, rows=500, **options):
    parquet.write_table(table, name, row_group_size=rows, **options)
    return name


def as_records(table):
    return [
        {"image_id": row["image_id"], "category_id": row["label"], "score": row["score"]}
        | {"bbox": [row[key] for key in ("left", "top", "w", "h")]}
        for row in table.to_pylist()
    ]


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


@given(
    strategies.scenes(ids=("int", "text", "mixed")),
    strategies.protocols(),
    st.randoms(),
    st.sampled_from([1, 3000]),
)
def test_coco_files(tmp_path_factory, scene, protocol, random, budget):
    truth, results = strategies.as_coco(scene)
    random.shuffle(results)
    paths = [tmp_path_factory.mktemp("coco") / "side.json" for _ in range(2)]
    for path, side in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(side))
    assert_same(*paths, protocol=public(protocol), budget=budget)


PIXELS = [(0, 0, 40, 40), (2, 1, 40, 40), (90, 90, 150, 99), (0, 0, 1, 1), (5, 5, 0, 9), (0, 0, 0, 0)]
FRACTIONS = [(0.1, 0.1, 0.5, 0.5), (0.125, 0.1, 0.5, 0.5), (0, 0, 1, 1), (0, 0, 0, 0)]
FAULTS = [(None,) * 4, (None,) * 4, (0, 0, -1, 5)]


@st.composite
def table_pairs(draw):
    """Tables that are mostly in order, and rich in all that only the whole of one shows."""
    random, pair = draw(st.randoms(use_true_random=True)), []
    boxes = random.choice([PIXELS, PIXELS, FRACTIONS, FRACTIONS * 9 + PIXELS[:1]])
    spellings = random.choice(
        [[[0, 1, 2, 7]] * 2, [["Cat", "dog"], ["cat", "dog", "eel"]], [[1, 2], ["b", "a"]]]
    )
    for labels, is_truth in zip(spellings, (True, False), strict=True):
        choices, rows = boxes * 4 + FAULTS[: random.choice([0, 0, 2, 2, 3])], []
        start, is_named = random.choice([-3, 0, 0, 0, 0, 20]), is_truth and random.random() < 0.3
        for row in range(random.randint(1, 24)):
            box = random.choice(choices)
            label = random.choice(labels[: 1 + row // 4])
            score = None if box[0] is None else random.choice([0.25, 0.5, row / 24])
            more = {"iscrowd": random.random() < 0.1, "area": random.choice([1.0, 1600.0])}
            rows.append(
                {"image_id": start + random.randint(0, 9), "label": label}
                | dict(zip(("left", "top", "w", "h"), box, strict=True))
                | (more if is_truth else {"score": score})
                | ({"class_name": "abc"[labels.index(label) % 3]} if is_named else {})
            )
        if random.random() < 0.85:
            rows.sort(key=lambda row: row["image_id"])
        if is_truth and random.random() < 0.15:
            rows = [row | {"difficult": random.random() < 0.3} for row in rows]
        pair.append(pyarrow.Table.from_pylist(rows))
    return pair, random


@given(
    table_pairs(), st.sampled_from([None, "coco", "voc12", "ultralytics"]), st.sampled_from(["raise", "drop"])
)
def test_tables(tmp_path_factory, drawn, name, on_invalid):
    (pair, random), folders = drawn, [tmp_path_factory.mktemp(side) for side in "tp"]
    for table, folder in zip(pair, folders, strict=True):
        cut = random.randint(0, len(table))
        for number, part in enumerate([table[:cut], table[cut:]]):
            # The rows of a row group may come in any order.
            size = random.choice([2, 3, 24])
            groups = [np.arange(len(part))[at : at + size] for at in range(0, len(part), size)]
            order = [row for group in groups for row in (group[::-1] if size == 3 else group)]
            saved(part.take(np.array(order, int)), folder / f"{number}.parquet", size)
    options = {"protocol": boxscore.Protocol.preset(name).replace(max_detections=2)} if name else {}
    with mock.patch.object(tables, "BATCH_ROWS", 2):
        assert_same(*folders, budget=1500, threads=random.choice([1, 2]), on_invalid=on_invalid, **options)


class Counted(io.FileIO):
    """Counts the bytes that are read."""

    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


LATE = FOUND.set_column(
    1, "label", pyarrow.array(np.where(FOUND["image_id"].to_numpy() > 50, 9, FOUND["label"]))
)
ORDERS = {
    "by image": (FOUND, "sorted"),
    "a class that shows late": (LATE, "sorted"),
    "by class": (FOUND.sort_by("label"), "stored"),
    "two runs": (pyarrow.concat_tables([FOUND[::2], FOUND[1::2]]), "stored"),
    "shuffled": (shuffled(FOUND), "stored"),
    "text ids": (FOUND.set_column(0, "image_id", FOUND["image_id"].cast("string")), "stored"),
}


@pytest.mark.parametrize("order", ORDERS)
def test_parquet_is_read_once(routes, order):
    table, route = ORDERS[order]
    paths, counts, figures = (saved(TRUTH, "t.parquet"), saved(table, "p.parquet")), [], []
    for options in ({}, {"keep_boxes": False, "memory_budget": 400_000}):
        with Counted(paths[0]) as truth, Counted(paths[1]) as predictions:
            figures.append(outcome(truth, predictions, **options))
            counts.append((truth.count, predictions.count))
    assert (figures[1], counts[1], routes) == (figures[0], counts[0], [route])
    assert counts[0][1] > os.path.getsize(paths[1]) / 2
    assert json.loads(figures[0])["metrics"]["map"] > 0


@pytest.mark.parametrize(
    ("order", "taken"), [("by image", ["sorted"]), ("by class", ["overturned", "stored"])]
)
def test_a_row_group_that_outgrows_the_budget_is_guessed_to_be_sorted(routes, order, taken):
    assert_same(saved(TRUTH, "t.parquet"), saved(ORDERS[order][0], "p.parquet", len(FOUND)))
    assert routes == taken


@pytest.mark.parametrize(("order", "batches"), [("by image", 23), ("by class", 1), ("two runs", 1)])
def test_the_ids_of_a_row_group_show_whether_it_can_be_cut(routes, monkeypatch, order, batches):
    monkeypatch.setattr(sorted_tables, "_FEWEST_ROWS", 400)
    paths = saved(TRUTH[:400], "t.parquet"), saved(ORDERS[order][0], "p.parquet", len(FOUND))
    with Counted(paths[1]) as whole, Counted(paths[1]) as predictions:
        results = evaluate((paths[0], whole)), evaluate((paths[0], predictions), keep_boxes=False)
    assert (summary(results[1]), predictions.count, routes) == (summary(results[0]), whole.count, ["sorted"])
    assert results[1]._scores.ledger.batches == pytest.approx(batches + 1, abs=2)


def test_statistics_that_lie(routes, monkeypatch):
    paths = saved(TRUTH, "t.parquet"), saved(ORDERS["two runs"][0], "p.parquet")
    monkeypatch.setattr(tables.BoxTable, "image_ranges", lambda table: [(500, at, at) for at in range(18)])
    assert_same(*paths)
    assert routes == ["overturned", "stored"]


def test_boxes_that_only_seemed_to_be_fractions(routes):
    def shrunk(table):
        scale = np.where(table["image_id"].to_numpy() < 50, 1 / 512, 1)
        columns = {key: table[key].to_numpy() * scale for key in ("left", "top", "w", "h")}
        return pyarrow.table({key: columns.get(key, table[key]) for key in table.column_names})

    assert_same(saved(shrunk(TRUTH), "t.parquet"), saved(shrunk(FOUND), "p.parquet"))
    assert routes == ["overturned", "stored"]


def test_a_class_that_the_truth_spells_late(routes):
    def named(table, names):
        return table.set_column(1, "label", pyarrow.array(np.array(names)[table["label"].to_numpy()]))

    truth = TRUTH.filter((TRUTH["label"].to_numpy() > 0) | (TRUTH["image_id"].to_numpy() > 50))
    sides = named(truth, ["Cat", "b", "c", "d"]), named(FOUND, ["cat", "b", "c", "d"])
    figures = assert_same(saved(sides[0], "t.parquet", 100), saved(sides[1], "p.parquet"))
    assert (routes, len(json.loads(figures)["per_class"])) == (["sorted"], 4)


def test_a_late_fault_in_the_truth_comes_first_and_changes_nothing(routes):
    def spoilt(table, row):
        return table.set_column(
            table.num_columns - 1, "h", [[-1 if at == row else 9 for at in range(len(table))]]
        )

    paths = saved(spoilt(TRUTH, 890), "t.parquet", 100), saved(spoilt(FOUND, 1200), "p.parquet")
    assert "t.parquet, row 890" in assert_same(*paths)[1]
    evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=400_000)
    with pytest.raises(boxscore.InputError, match="row 1200"):
        evaluator.update(saved(TRUTH, "t.parquet"), paths[1])
    assert quietly(evaluator.compute).to_dict()["images"] == 0
    # Images that come again count once.
    for table in (FOUND, FOUND):
        evaluator.update(paths[0], saved(table, "p.parquet"))
    assert summary(quietly(evaluator.compute)) == outcome(*paths)
    assert routes == ["sorted"] * 2


@pytest.mark.parametrize("rows", [300, len(FOUND)])
def test_a_fault_that_the_truths_last_window_hides_comes_first(routes, rows):
    background = pyarrow.Table.from_pylist([{"image_id": image} for image in range(99, 999)], TRUTH.schema)
    paths = saved(pyarrow.concat_tables([TRUTH, background]), "t.parquet"), saved(FOUND[:rows], "p.parquet")
    assert assert_same(*paths, protocol="dota", budget=100_000)[1].startswith("t.parquet holds only")
    assert routes == ["overturned"]


def test_the_command_and_tables_that_are_not_read_yet(routes, capsys, monkeypatch):
    monkeypatch.setattr(source, "LARGE_ROWS", 1)
    paths = saved(TRUTH, "t.parquet"), saved(shuffled(FOUND), "p.parquet")
    assert main(["eval", *paths, "--no-keep-boxes", "--memory-budget", "400000", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(outcome(*paths))
    unread = boxscore.read_predictions(paths[1])
    assert outcome(paths[0], unread, keep_boxes=False, memory_budget=400_000) == outcome(*paths)
    assert (repr(unread), routes) == ("Predictions('p.parquet': not read yet)", ["stored"] * 2)


def written(form, table=FOUND):
    """The predictions in a format, and the truth that goes with it."""
    if form == "yolo":
        for name, side in (("t", TRUTH), ("p", table)):
            Path(name).mkdir(exist_ok=True)
            rows = np.column_stack([side[key].to_numpy() / 600 for key in ("left", "top", "w", "h")])
            rows = np.column_stack([side["label"], rows, *([side["score"]] if name == "p" else [])])
            for image in range(60):
                np.savetxt(f"{name}/{image}a.txt", rows[side["image_id"].to_numpy() == image], "%g")
        return "t", "p"
    if form == "csv":
        pyarrow.csv.write_csv(table, "p.csv")
    elif form == "json":
        Path("p.json").write_text(json.dumps(as_records(table)))
    else:
        saved(table, "p.parquet")
    return saved(TRUTH, "t.parquet"), f"p.{form}"


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@on_linux
@pytest.mark.parametrize("form", ["csv", "json", "yolo"])
def test_other_formats_are_read_once(routes, form):
    sides, counts = written(form, shuffled(FOUND)), []
    assert_same(*sides)
    # The rows fit this budget once they are packed, so nothing is read back.
    for options in ({}, {"keep_boxes": False, "memory_budget": 3_000_000}):
        before = bytes_read()
        evaluate(sides, **options)
        counts.append(bytes_read() - before)
    # Counting the cores reads some small system files too.
    assert (counts[1], routes) == (pytest.approx(counts[0], rel=0.05), ["stored"] * 2)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_pipe(routes, form):
    truth, path = written(form, shuffled(FOUND))
    whole, content = outcome(truth, path), Path(path).read_bytes()
    os.remove(path)
    os.mkfifo(path)
    threading.Thread(target=Path(path).write_bytes, args=[content], daemon=True).start()
    assert (outcome(truth, path, keep_boxes=False, memory_budget=100_000), routes) == (whole, ["stored"])


def test_stored_rows_are_checked_as_the_whole_is(routes):
    record = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    annotations = [record, {**record, "category_id": 2}]
    truth = {
        "images": [{"id": 1}, {"id": 2}],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": annotations,
    }
    results = [{**record, "image_id": image, "score": score} for image in (1, 2, 3) for score in (0.5, 0.05)]
    Path("t.json").write_text(json.dumps(truth))
    Path("p.json").write_text(json.dumps([*results, {**record, "score": float("nan")}]))
    assert "record 7" in assert_same("t.json", "p.json", budget=1)[1]
    codes = {
        each["code"]
        for each in json.loads(assert_same("t.json", "p.json", budget=1, on_invalid="drop"))["warnings"]
    }
    assert (codes >= {"dropped", "unknown-images", "unlisted-class"}, routes) == (True, ["stored"])
    Path("p.json").write_text(json.dumps(results[:4] * 2))
    assert assert_same("t.json", "p.json", budget=1)[0] == "repeated"


def open_files():
    return sorted(os.listdir("/proc/self/fd"))


@on_linux
@pytest.mark.parametrize("ending", [None, boxscore.InputError("refused"), KeyboardInterrupt()])
def test_spilled_rows_go(monkeypatch, ending):
    sides, stored, held = written("csv"), _core.update_stored, []

    def update(*arguments):
        held.append(open_files())
        if ending:
            raise ending
        stored(*arguments)

    before = open_files()
    monkeypatch.setattr(_core, "update_stored", update)
    try:
        evaluate(sides, keep_boxes=False, memory_budget=600_000)
    except (boxscore.InputError, KeyboardInterrupt):
        # The traceback still holds the frames that read the rows.
        assert open_files() == before
    assert (len(held[0]), open_files()) == (len(before) + 1, before)


@on_linux
def test_parquet_is_open_only_while_it_is_read(monkeypatch):
    monkeypatch.setattr(source, "LARGE_ROWS", 1)
    (truth, predictions), before = written("parquet"), open_files()
    unread = boxscore.read_predictions(predictions)
    with pytest.raises(boxscore.InputError) as caught:
        boxscore.evaluate(truth, "gone.parquet")
    assert (open_files(), "not read yet" in repr(unread), caught.value.code) == (before, True, "unreadable")


_ON_A_FULL_DISK = """
import resource, sys
from boxscore._cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.exit(main(["eval", *sys.argv[1:], "--no-keep-boxes", "--memory-budget", "100000"]))
"""


@on_linux
def test_a_full_disk():
    command = [sys.executable, "-B", "-c", _ON_A_FULL_DISK, *written("json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot hold what outgrew the memory budget" in done.stderr
    assert "Traceback" not in done.stderr


def replace(path):
    """With a file of the same size and time."""
    status = os.stat(path)
    Path("other").write_bytes(Path(path).read_bytes())
    os.utime("other", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace("other", path)


CHANGES = {
    "replaced": replace,
    "rewritten": lambda path: Path(path).write_bytes(Path(path).read_bytes().replace(b"1", b"2")),
    "truncated": lambda path: os.truncate(path, 1001),
    "appended to": lambda path: Path(path).write_bytes(Path(path).read_bytes() + b"\n"),
    "removed": os.remove,
}


@pytest.mark.parametrize("keep_boxes", [True, False])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_file_that_changes_while_it_is_read(monkeypatch, form, change, keep_boxes):
    sides, format = written(form, FOUND[:99]), {"csv": "table", "json": "coco"}[form]
    os.utime(sides[1], (0, 0))
    read = source.FORMATS[format].read
    changing = source.FORMATS[format]._replace(
        read=lambda *given: (CHANGES[change](sides[1]), read(*given))[1]
    )
    monkeypatch.setitem(source.FORMATS, format, changing)
    message = f"{sides[1]} changed while it was being read; evaluate it again"
    assert outcome(*sides, keep_boxes=keep_boxes) == ("unreadable", message)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
@pytest.mark.parametrize("keep_boxes", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_of_a_folder_that_changes_once_it_is_read(change, keep_boxes):
    truth, folder = written("yolo", FOUND[:400])
    os.utime("p/0a.txt", (0, 0))
    os.remove("p/9a.txt")
    os.mkfifo("p/9a.txt")

    def interfere():
        # The reader comes to the pipe after the first file, and waits there.
        with open("p/9a.txt", "wb"):
            CHANGES[change]("p/0a.txt")

    threading.Thread(target=interfere, daemon=True).start()
    with pytest.raises(boxscore.InputError, match=r"0a\.txt changed while it was being read"):
        evaluate(
            (truth, boxscore.read_predictions(folder, format="yolo") if keep_boxes else folder),
            keep_boxes=keep_boxes,
        )


def test_a_folder_that_changes_between_two_geometries():
    for name, ending in (("t", ""), ("p", " 0.9")):
        Path(name).mkdir()
        Path(name, "a.txt").write_text(f"0 0.1 0.1 0.5 0.1 0.3 0.6{ending}\n")
    opened = source.open_source("t", "truth", source.ReadOptions())
    opened.read("box")
    replace("t/a.txt")
    with pytest.raises(boxscore.InputError, match="has changed or gone since it was read"):
        opened.read("mask")


def test_progress_counts_rows_and_predictions(routes):
    for form in ("csv", "json", "yolo", "parquet"):
        sides = written(form)
        source.open_source(sides[1], "prediction", source.ReadOptions()).read()
        assert _core.current_progress()[:2] == ("rows read", len(FOUND))
        boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=400_000).update(*sides)
        assert _core.current_progress() == ("predictions matched", len(FOUND), len(FOUND))
    assert routes == ["stored"] * 3 + ["sorted"]


def test_a_long_csv_shows_its_decimal_marks_only_at_its_end():
    rows = "image;label;x1;y1;x2;y2;score;note\n" + "".join(
        f"{image};a;0;0;1,250;9;1;{'n' * 90_000}\n" for image in range(100)
    )
    Path("p.csv").write_text(rows)
    with pytest.raises(boxscore.InputError, match=r'line 2, column "x2": "1,250" is ambiguous'):
        boxscore.read_predictions("p.csv")
    Path("p.csv").write_text(rows + "7;a;0;0;1,5;9;1;\n")
    assert "101 boxes" in repr(boxscore.read_predictions("p.csv"))
