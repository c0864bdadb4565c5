"""A real cluster of two worker processes, on loopback."""

import gc
import json
import os
import pickle
import signal
import threading
import time

import dask.dataframe
import numpy as np
import pandas
import psutil
import pyarrow
import pyarrow.parquet as parquet
import pytest

import boxscore
from boxscore import _core
from boxscore._cli import main
from boxscore._cluster.tasks import Tasks
from clusters import becomes_idle, loopback_cluster
from rotated_rows import CENTRED, CORNERS, only, scene
from scoring import arrow, crowded, evaluate, quietly

# The ledgers come home if they fit the budget, and otherwise stay on the cluster.
ROUTES = pytest.mark.parametrize("budget", [None, 1000], ids=["home", "cluster"])


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(n_workers=2) as client:
        yield client


def written(folder, data):
    paths = [str(folder / name) for name in ("truth.parquet", "predictions.parquet")]
    for columns, path in zip(data, paths, strict=True):
        parquet.write_table(arrow(columns), path, row_group_size=len(columns["labels"]) // 3 + 1)
    return paths


def by_image(columns):
    order = np.argsort(columns["image_ids"], kind="stable")
    return {key: values[order] for key, values in columns.items()}


def on(client, *sides, **options):
    return quietly(boxscore.dask.evaluate, *sides, client=client, **options)


def here(*sides, **options):
    return quietly(boxscore.evaluate, *sides, keep_boxes=False, **options)


def figures(result):
    return json.dumps(result.to_dict(), indent=0)


def answers(result):
    """Text that is equal only for equal bits."""
    asked = [
        result.at(0.4321, iou=0.75),
        result.best_threshold(min_precision=0.2),
        result.best_threshold(per_class=True, beta=2, iou=0.6),
        result.to_dict(confidence=0.123456),
    ]
    return figures(result), str(result), json.dumps(asked, default=vars)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kill_a_worker(client):
    """The one that holds the most."""
    held = client.has_what()
    pid = client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))]
    os.kill(pid, signal.SIGKILL)


def before_tasks(monkeypatch, name, action):
    """Acts once, when the tasks of this name are about to be made."""
    submit, acted = Tasks.submit, []

    def act_then_submit(tasks, given, calls):
        if given == name and not acted:
            acted.append(action())
        return submit(tasks, given, calls)

    monkeypatch.setattr(Tasks, "submit", act_then_submit)
    return acted


def forget(client, name):
    """Takes the results of these tasks from the workers, as if each had been lost."""

    def drop(dask_scheduler):
        for key, task in list(dask_scheduler.tasks.items()):
            for worker in list(task.who_has or ()) if key.startswith(f"boxscore-{name}") else ():
                dask_scheduler.release_worker_data(key, worker.address, "test")
                message = {"op": "free-keys", "keys": [key], "stimulus_id": "test"}
                dask_scheduler.worker_send(worker.address, message)

    client.run_on_scheduler(drop)


@ROUTES
@pytest.mark.parametrize(("classes", "protocol"), [(1, "coco"), (7, "yolov5")])
def test_equals_one_process_to_the_bit(client, tmp_path, classes, protocol, budget):
    paths = written(tmp_path, crowded(classes, images=60))
    result, whole = (
        on(client, *paths, protocol=protocol, memory_budget=budget),
        here(*paths, protocol=protocol),
    )
    assert (result._scores.ledger is None) == bool(budget)
    assert answers(result) == answers(whole)
    saved = pickle.dumps(result)
    if not budget:
        assert result.ap(max_detections=3) == whole.ap(max_detections=3)
        assert np.array_equal(result.pr_curve().precision, whole.pr_curve().precision)
    del result
    gc.collect()
    assert becomes_idle(client)
    assert answers(pickle.loads(saved)) == answers(whole)


def test_results_after_their_cluster_has_closed(tmp_path):
    paths = written(tmp_path, crowded(2, images=20))
    with loopback_cluster(n_workers=1, processes=False) as client:
        home, stayed = on(client, *paths), on(client, *paths, memory_budget=1000)
    whole = here(*paths)
    assert answers(home) == answers(whole)
    for result in (stayed, pickle.loads(pickle.dumps(stayed))):
        assert (figures(result), str(result)) == (figures(whole), str(whole))
        with pytest.raises(boxscore.InputError, match=r"client is closed.*memory_budget="):
            result.at(0.3)


def test_dataframes_whose_sides_spell_things_differently(client):
    truth, predictions = (arrow(side).to_pandas() for side in crowded(3, images=30))
    # Most shards then have predictions of a class, and no truth of it.
    truth = truth[(truth["label"] < 2) | (truth["image_id"] == 4)]
    truth["label"] = np.array(["Ant", "Bee", "Cat"])[truth["label"]]
    predictions["label"] = np.array(["ant", "bee", "cat"])[predictions["label"]]
    predictions["image_id"] = [f"val/{id:06}.jpg" for id in predictions["image_id"]]
    truth, predictions = truth[truth["image_id"] != 7], predictions.rename(columns={"score": "belief"})
    frames = [
        dask.dataframe.from_pandas(frame, npartitions=3)
        for frame in (truth.set_index("image_id"), predictions)
    ]

    def read(frame):
        return boxscore.read_predictions(frame, columns={"score": "belief"})

    result, whole = (
        on(client, frames[0], read(frames[1])),
        here(truth, read(predictions)),
    )
    assert figures(result) == figures(whole)
    assert "background-images" in [warning.code for warning in result.warnings]


def test_classes_are_joined_by_a_column_of_names(client):
    data = crowded(3, images=12)
    truth, predictions = (arrow(side).to_pandas() for side in data)
    for frame in (truth, predictions):
        frame["name"] = np.array(["ant", "bee", "cat"])[frame["label"]]
    predictions["label"] = 2 - predictions["label"]
    frames = (
        dask.dataframe.from_pandas(frame.set_index("image_id", drop=False), npartitions=2, sort=False)
        for frame in (truth, predictions)
    )
    result = on(client, *frames)
    assert result.map == evaluate(data).map
    assert result.per_class()["name"] == ["ant", "bee", "cat"]


def numbered_frames():
    """Ten files, which the sides number differently."""
    left = np.arange(10) * 100.0
    rows = {"filename": [f"p{n}.jpg" for n in range(10)], "label": "crate", "x1": left, "x2": left + 40}
    truth = pandas.DataFrame(rows).assign(y1=0, y2=40, image_id=range(10))
    return truth, truth.assign(image_id=[0, 1, 2, 3, 4, 5, 9, 6, 7, 8], score=np.linspace(0.9, 0.01, 10))


def partitioned(*frames):
    return [dask.dataframe.from_pandas(frame, npartitions=2, sort=False) for frame in frames]


def test_file_names_overrule_ids_as_on_one_machine(client):
    frames = numbered_frames()
    assert on(client, *partitioned(*frames)).map == boxscore.evaluate(*frames).map == pytest.approx(1)


def test_lists_that_dask_turned_into_text(client):
    corners = ["x1", "y1", "x2", "y2"]
    frames = [
        frame.drop(columns=corners).assign(bbox=frame[corners].to_numpy().tolist())
        for frame in numbered_frames()
    ]
    assert on(client, *partitioned(*frames), box_format="xyxy").map == pytest.approx(1)


def test_what_one_machine_refuses_is_refused(client):
    truth, predictions = numbered_frames()
    for frames, message in [
        ((truth, pandas.concat([predictions] * 2, ignore_index=True)), "there twice"),
        ((truth.assign(split=["train"] * 5 + ["val"] * 5), predictions), "several splits"),
        ((truth.assign(label=range(10)), predictions.drop(columns="label")), "no column named label"),
        ((truth.assign(difficult=True), predictions), "default protocol"),
    ]:
        with pytest.raises(boxscore.InputError, match=message):
            on(client, *partitioned(*frames))


def test_refusals_reach_the_caller(client, tmp_path):
    truth, predictions = crowded(2, images=8)
    for change, message in [
        (
            {"scores": np.where(np.arange(1200) == 900, np.nan, 0.5)},
            "predictions.parquet, row 900: score is NaN",
        ),
        ({"image_ids": predictions["image_ids"] + 100}, "nor is any other predicted image"),
    ]:
        with pytest.raises(boxscore.InputError, match=message):
            on(client, *written(tmp_path, (truth, {**predictions, **change})))
    with pytest.raises(boxscore.InputError, match="neither Parquet nor a dataframe"):
        on(client, truth, predictions)


def test_a_local_cluster_leaves_the_summary_its_threads(client, monkeypatch):
    tables = list(map(arrow, crowded(2, images=2)))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("BOXSCORE_THREADS", raising=False)
    assert on(client, *tables)._scores.threads == 2
    monkeypatch.setenv("BOXSCORE_THREADS", "1")
    assert on(client, *tables)._scores.threads is None


def test_no_predictions(client):
    truth, predictions = map(arrow, crowded(2, images=8))
    assert on(client, truth, pyarrow.Table.from_pylist([], predictions.schema)).map == 0


def test_the_command_writes_the_same_files(client, tmp_path, capsys):
    truth, predictions = written(tmp_path, crowded(2, images=20))
    command = ["eval", truth, f"file://{predictions}", "--confidence", "0.4321", "--json"]
    scheduler, found = ["--scheduler", client.scheduler.address], []
    for number, options in enumerate(
        [["--no-keep-boxes"], scheduler, [*scheduler, "--memory-budget", "1KB"]]
    ):
        assert main([*command, *options, "--out", str(tmp_path / str(number))]) == 0
        found.append((capsys.readouterr().out, files(tmp_path / str(number))))
    assert found[0] == found[1] == found[2]


def test_an_open_file(client, tmp_path):
    truth, predictions = written(tmp_path, crowded(2, images=8))
    with open(predictions, "rb") as file:
        assert on(client, truth, file).metrics() == here(truth, predictions).metrics()


def test_its_own_cluster_listens_only_on_loopback(monkeypatch):
    def hosts():
        sockets = psutil.Process().net_connections()
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    before, during = hosts(), before_tasks(monkeypatch, "match", hosts)
    tables = list(map(arrow, crowded(2, images=20)))
    # Its ledgers come home whatever the budget.
    assert answers(on(None, *tables, memory_budget=1000)) == answers(here(*tables))
    assert {address.ip for address in during[0] - before} == {"127.0.0.1"}
    assert hosts() == before


def test_a_worker_killed_during_the_run_and_before_a_question(client, tmp_path, monkeypatch):
    # Sorted predictions are matched as they are read, so a lost ledger must be read again.
    paths = written(tmp_path, map(by_image, crowded(1, images=40)))
    killed = before_tasks(monkeypatch, "match", lambda: kill_a_worker(client))
    result = on(client, *paths, memory_budget=1000)
    assert killed
    client.wait_for_workers(2)
    kill_a_worker(client)
    assert answers(result) == answers(here(*paths))
    client.wait_for_workers(2)


def test_a_file_that_changes_is_refused(client, tmp_path, monkeypatch):
    truth, predictions = crowded(2, images=8)
    paths = written(tmp_path, (truth, predictions))

    def write(scores):
        # Without statistics or compression, the footer stays the same.
        plain = {"write_statistics": False, "use_dictionary": False, "compression": "none"}
        parquet.write_table(arrow({**predictions, "scores": scores}), paths[1], row_group_size=300, **plain)

    for name, loses_work in [("survey", False), ("cut", True)]:
        write(predictions["scores"])

        def change(loses_work=loses_work):
            write(predictions["scores"][::-1])
            if loses_work:
                forget(client, "read")

        with monkeypatch.context() as patch:
            before_tasks(patch, name, change)
            with pytest.raises(boxscore.InputError, match=r"predictions\.parquet changed while"):
                on(client, *paths)


def test_ctrl_c_cancels_the_work(client):
    truth, predictions = partitioned(*numbered_frames())
    slow = predictions.repartition(npartitions=200).map_partitions(
        lambda frame: time.sleep(0.3) or frame, meta=predictions._meta
    )
    threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt) as interruption:
        on(client, truth, slow)
    # Its traceback still holds the futures.
    assert interruption.traceback
    assert becomes_idle(client)


def test_progress_counts_the_predictions(client, tmp_path, monkeypatch):
    counts, advance = [], _core.advance_progress
    monkeypatch.setattr(
        _core, "advance_progress", lambda count: counts.append(advance(count) or _core.current_progress())
    )
    on(client, *written(tmp_path, crowded(2, images=8)))
    assert ("rows read", 1320, 1320) in counts
    assert ("predictions matched", 1200, 1200) in counts


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
def test_rotated_boxes_equal_one_process(client, tmp_path, protocol):
    truth, found = scene(images=20)
    only(found, *CENTRED, "angle").to_parquet(tmp_path / "p.parquet", row_group_size=70)
    predictions = boxscore.read_predictions(tmp_path / "p.parquet", angle="degrees-clockwise")
    frame = dask.dataframe.from_pandas(only(truth, *CORNERS), npartitions=2)
    result, whole = (
        on(client, frame, predictions, protocol=protocol),
        here(only(truth, *CORNERS), predictions, protocol=protocol),
    )
    assert result.protocol.geometry == "rotated"
    assert figures(result) == figures(whole)


def test_rotated_rows_are_upright_only_on_request(client):
    truth, found = scene(images=2)
    bounds = boxscore.Protocol.preset("coco").replace(geometry="box")
    assert on(client, truth, found, protocol=bounds).map == evaluate((truth, found), protocol=bounds).map
    with pytest.raises(boxscore.InputError, match="holds only the geometry box"):
        on(client, only(truth, *CENTRED), found)
