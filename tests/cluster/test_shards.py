"""However tables are cut into chunks and shards, they score, warn and are refused as in one process.

The tasks run here, one after another, and every value passes through a pickle.
"""

import json
import pickle
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow
import pyarrow.parquet as parquet
import pytest

import boxscore
from boxscore import _cluster
from boxscore._cluster import chunks
from boxscore._cluster.tasks import Tasks
from boxscore._io.tables import ParquetFile
from scoring import arrow, crowded, quietly


class InTurn(Tasks):
    def __exit__(self, *error):
        pass

    def warm_up(self):
        return 2, []

    def submit(self, name, calls):
        def run(function, inputs):
            try:
                return pickle.dumps(pickle.loads(pickle.dumps(function))(*self.results(inputs)))
            except boxscore.InputError as error:
                return pickle.dumps(error)

        return [run(*call) for call in calls]

    def results(self, futures, ahead=0):
        for value in map(pickle.loads, futures):
            if isinstance(value, Exception):
                raise value
            yield value


@pytest.fixture(autouse=True)
def _in_turn(monkeypatch):
    monkeypatch.setattr(_cluster, "Tasks", InTurn)
    monkeypatch.setattr(_cluster, "connect", lambda *_: SimpleNamespace(cluster=None))


def outcome(evaluate, sides, **options):
    try:
        return json.loads(json.dumps(quietly(evaluate, *sides(), **options).to_dict()))
    except boxscore.InputError as error:
        return error.code, str(error)


SPELLINGS = [int, int, int, "{:04}".format, "val/{}.jpg".format, "P{}.png".format, "p{}".format]


def messy_tables(rng):
    """Two small tables with a few of the faults and habits that only a whole table shows."""

    def sometimes(chance=0.2):
        return rng.random() < chance

    def some(count, chance=0.1):
        return rng.random(count) < chance

    scale = 0.04 if sometimes() else 1.0
    spelling = rng.integers(len(SPELLINGS))
    spellings = spelling, rng.integers(len(SPELLINGS)) if sometimes() else spelling
    has_files, tables = sometimes(), []
    for side, count in enumerate((40, 90)):
        ids = rng.integers(0, 12 + 4 * side * sometimes(0.6), count) + 100 * (side and sometimes(0.04))
        ids = np.sort(ids) if sometimes(0.5) else ids
        boxes = np.c_[rng.integers(0, 3, (count, 2)) * 4, rng.integers(10, 13, (count, 2))] + 0.5
        scale = 0.04 if side and sometimes(0.1) else scale
        boxes[some(count, 0.1 * sometimes()), 2] = 0
        boxes[ids == 3] *= 0.04 if sometimes() and scale == 1 else 1
        blank = some(count, 0.1 * sometimes())
        labels = rng.integers(0, 3, count)
        labels[ids != 5] %= 2
        columns = {"image_id": [SPELLINGS[spellings[side]](id) for id in ids.tolist()]}
        if has_files:
            shift = side * sometimes(0.5)
            columns["filename"] = [f"f{id + shift}.jpg" for id in ids]
        if not sometimes(0.05):
            columns["label"] = np.array(["Ant", "Bee", "Cat"])[labels] if spelling % 2 else labels
        for name, values in zip(("left", "top", "w", "h"), boxes.T * scale, strict=True):
            columns[name] = pyarrow.array(values, mask=blank)
        if side:
            scores = np.where(some(count, 0.05 * sometimes()), np.nan, rng.random(count).round(1))
            columns["score"] = pyarrow.array(scores, mask=blank)
        else:
            extras = {
                "iscrowd": some(count),
                "difficult": some(count),
                "area": np.where(some(count, 0.5 * sometimes(0.5)), 1.0, 20000.0),
                "split": np.where(ids < 9, "val", "train"),
            }
            columns |= {name: values for name, values in extras.items() if sometimes()}
            if sometimes():
                columns |= {"image_width": np.full(count, 300), "image_height": np.full(count, 200)}
        tables.append(pyarrow.table(columns))
    return tables


def compared(folder, seed):
    rng = np.random.default_rng(seed)
    truth, predictions = messy_tables(rng)
    folder.mkdir()
    parquet.write_table(truth, folder / "truth.parquet", row_group_size=11)
    (folder / "found").mkdir()
    # The files' natural order is not the order of their names as text.
    for number, start in ((9, 0), (10, 45)):
        parquet.write_table(
            predictions.slice(start, 45), folder / f"found/{number}.parquet", row_group_size=16
        )
    on_invalid = rng.choice(["raise", "drop", "drop"]).item()
    split = {"split": "val"} if "split" in truth.column_names and rng.random() < 0.8 else {}
    units = {"normalized": False} if rng.random() < 0.3 else {}
    preset = boxscore.Protocol.preset(rng.choice(["coco", "voc12", "yolov5"]).item())
    protocol = {"protocol": preset.replace(max_detections=4)} if rng.random() < 0.65 else {}

    def sides():
        # Small tables would be read at once, and refused before either route had begun.
        options = boxscore._io.options.read_options
        return (
            boxscore._io.source.Truth(folder / "truth.parquet", options(**split, **units), now=False),
            boxscore._io.source.Predictions(
                folder / "found", options(on_invalid=on_invalid, **units), now=False
            ),
        )

    options = {"on_invalid": on_invalid, **protocol}
    expected = outcome(boxscore.evaluate, sides, keep_boxes=False, **options)
    assert outcome(boxscore.dask.evaluate, sides, **options) == expected, seed
    return [expected[0]] if isinstance(expected, tuple) else [each["code"] for each in expected["warnings"]]


def test_messy_tables(tmp_path):
    met = Counter(code for seed in range(100) for code in compared(tmp_path / str(seed), seed))
    refusals = {"images", "units", "protocol", "split", "record", "columns"}
    warnings = {"background-images", "unknown-images", "dropped", "boxless-rows", "capped", "empty-boxes"}
    assert met.keys() >= refusals | warnings | {"placeholder-areas", "unhonoured-flag"}


def sorted_files(folder, spell=int):
    paths = folder / "truth.parquet", folder / "predictions.parquet"
    for side, path in zip(crowded(2, images=64), paths, strict=True):
        table = arrow(side).sort_by("image_id")
        ids = [spell(id) for id in table["image_id"].to_pylist()]
        parquet.write_table(table.set_column(0, "image_id", [ids]), path, row_group_size=1200)
    return paths


@pytest.fixture
def moved(monkeypatch):
    """For each chunk of predictions, how many rows were cut for each shard."""
    counts, cut = [], chunks.cut

    def noted(source, *arguments):
        found = cut(source, *arguments)
        if source.options.side == "prediction":
            counts.append([sum(len(batch.numbers) for batch in each.batches) for [each] in found.values()])
        return found

    noted.__module__, noted.__qualname__ = cut.__module__, "cut"
    monkeypatch.setattr(chunks, "cut", noted)
    return counts


def assert_as_one_process(*paths):
    expected = outcome(boxscore.evaluate, lambda: paths, keep_boxes=False)
    assert isinstance(expected, dict)
    assert outcome(boxscore.dask.evaluate, lambda: paths) == expected


def test_sorted_integers_are_matched_as_they_are_read(tmp_path, moved):
    assert_as_one_process(*sorted_files(tmp_path))
    # Only the images that two chunks share are held.
    assert len(moved) == 8
    assert 0 < max(map(sum, moved)) < 500


def test_sorted_names_stay_where_they_were_read(tmp_path, moved):
    assert_as_one_process(*sorted_files(tmp_path, "frames/{}.jpg".format))
    assert len(moved) == 8
    assert all(len(rows) <= 2 and rows[0] > 900 for rows in moved)


@pytest.mark.parametrize(
    ("spell", "listed"),
    [
        (int, [0, 1, 2, 3]),
        (int, ["0.png", "1.png", "2.png", "3.png"]),
        # Alone, each image of these two would find one size.
        (int, [0, 1, 3, "0.png", "2.png"]),
        ("val/{}.jpg".format, ["val/0.jpg", "val/1.jpg", 2, 3]),
    ],
)
def test_one_naming_finds_the_sizes_of_all_images(tmp_path, spell, listed):
    paths = tmp_path / "truth.parquet", tmp_path / "predictions.parquet"
    for side, path, skipped in zip(crowded(2, images=4), paths, (3, 0), strict=True):
        frame = arrow(side).sort_by("image_id").to_pandas().query(f"image_id != {skipped}")
        frame[["left", "top", "w", "h"]] /= 600
        frame.assign(image_id=frame["image_id"].map(spell)).to_parquet(path, row_group_size=50, index=False)
    sizes = {image: (200 + 300 * at, 600) for at, image in enumerate(listed)}
    sides = boxscore.read_truth(paths[0], image_sizes=sizes), paths[1]
    expected = outcome(boxscore.evaluate, lambda: sides, keep_boxes=False)
    assert outcome(boxscore.dask.evaluate, lambda: sides) == expected


def test_statistics_that_are_wrong(tmp_path, monkeypatch):
    def in_order(part, layout):
        yield part.count(), 8 * part.groups.start, 8 * part.groups.stop - 1

    paths = sorted_files(tmp_path, lambda id: 63 - id)
    expected = outcome(boxscore.evaluate, lambda: paths)["metrics"]
    monkeypatch.setattr(ParquetFile, "image_ranges", in_order)
    assert outcome(boxscore.dask.evaluate, lambda: paths)["metrics"] == expected


@pytest.mark.parametrize("unlike", ["units", "names"])
def test_a_chunk_that_is_unlike_its_table(tmp_path, moved, unlike):
    truth, predictions = (arrow(side).sort_by("image_id").to_pandas() for side in crowded(2, images=16))
    is_early = predictions.index < 600
    if unlike == "units":
        predictions[["left", "top", "w", "h"]] *= np.where(is_early, 0.001, 1)[:, None]
    else:
        # The first chunks' names would swap the classes. The later ones show that the column is no name.
        truth["name"] = np.array(["ant", "bee"])[truth["label"]]
        predictions["name"] = np.where(is_early, np.array(["bee", "ant"])[predictions["label"]], "seen")
    paths = tmp_path / "truth.parquet", tmp_path / "predictions.parquet"
    for frame, path in zip((truth, predictions), paths, strict=True):
        frame.to_parquet(path, row_group_size=300, index=False)
    assert_as_one_process(*paths)
    assert sum(map(sum, moved)) == len(predictions)
