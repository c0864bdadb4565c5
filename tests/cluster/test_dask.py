"""A real cluster of two worker processes, on loopback."""

import json
import logging
import os
import pickle
import signal

import dask.dataframe
import distributed
import numpy as np
import pandas
import psutil
import pyarrow
import pyarrow.parquet as parquet
import pytest

import boxscore
from boxscore import _cluster
from boxscore._cli import main
from rotated_rows import CENTRED, CORNERS, only, scene
from scoring import arrow, crowded, evaluate, quietly, summary


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def written(folder, data):
    paths = [str(folder / name) for name in ("truth.parquet", "predictions.parquet")]
    for columns, path in zip(data, paths, strict=True):
        parquet.write_table(arrow(columns), path, row_group_size=len(columns["labels"]) // 3 + 1)
    return paths


def without_examples(result):
    """A warning's example is that of the first shard, not of the first image."""
    figures = json.loads(summary(result))
    return {
        **figures,
        "warnings": [(each["code"], each["message"].split()[0]) for each in figures["warnings"]],
    }


def on(client, *sides, **options):
    return quietly(boxscore.dask.evaluate, *sides, client=client, **options)


@pytest.mark.parametrize(("classes", "protocol"), [(1, "coco"), (7, "yolov5")])
def test_equals_one_process_to_the_bit(client, tmp_path, classes, protocol):
    data = crowded(classes, images=60)
    result, whole = on(client, *written(tmp_path, data), protocol=protocol), evaluate(data, protocol=protocol)
    assert without_examples(result) == without_examples(whole)
    assert str(pickle.loads(pickle.dumps(result))) == str(whole)
    assert result.ap(iou=0.75, label=0) == whole.ap(iou=0.75, label=0)

    for iou in (0.5, 0.9):
        assert np.array_equal(result.pr_curve(label=0, iou=iou)._line, whole.pr_curve(label=0, iou=iou)._line)
        curve = result.confidence_curve(iou=iou)
        assert 100 < len(curve.confidence) <= 1000
        for index in (0, 50, -1):
            point = whole.at(curve.confidence[index], iou=iou)
            assert (curve.tp[index], curve.fp[index], curve.f1[index]) == (point.tp, point.fp, point.f1)
    for question in (
        result.confusion,
        result.matches,
        result.roc,
        result.best_threshold,
        result.calibration,
        lambda: result.at(0.5),
        lambda: result.ap(max_detections=3),
        lambda: result.to_dict(confidence=0.123456),
    ):
        with pytest.raises(boxscore.InputError, match="needs every prediction in one process") as refusal:
            question()
        assert refusal.value.code == "needs-boxes"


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
        quietly(boxscore.evaluate, truth, read(predictions)),
    )
    assert without_examples(result) == without_examples(whole)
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
        ({"image_ids": predictions["image_ids"] + 100}, "no image of .*predictions.parquet is in"),
    ]:
        with pytest.raises(boxscore.InputError, match=message):
            on(client, *written(tmp_path, (truth, {**predictions, **change})))
    with pytest.raises(boxscore.InputError, match="neither Parquet nor a dataframe"):
        on(client, truth, predictions)


def test_no_predictions(client):
    truth, predictions = map(arrow, crowded(2, images=8))
    assert on(client, truth, pyarrow.Table.from_pylist([], predictions.schema)).map == 0


def test_the_command(client, tmp_path, capsys):
    data = crowded(2, images=20)
    options = ["--scheduler", client.scheduler.address, "--confidence", "0.4321", "--json"]
    assert main(["eval", *written(tmp_path, data), *options]) == 0
    found, expected = json.loads(capsys.readouterr().out), json.loads(summary(evaluate(data), 0.4321))
    assert {**found, "warnings": None} == {**expected, "warnings": None}


def test_its_own_cluster_listens_only_on_loopback(monkeypatch):
    def hosts():
        sockets = psutil.Process().net_connections()
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    before, during, reduce = hosts(), set(), _cluster._reduce
    monkeypatch.setattr(_cluster, "_reduce", lambda *args: during.update(hosts()) or reduce(*args))
    data = crowded(2, images=20)
    assert on(None, *map(arrow, data)).metrics() == evaluate(data).metrics()
    assert {address.ip for address in during - before} == {"127.0.0.1"}
    assert hosts() == before


def test_a_worker_killed_mid_run(client, tmp_path, monkeypatch):
    killed, reduce = [], _cluster._reduce

    def kill_then_reduce(client, plan, partitions):
        client.gather(client.futures_of(partitions))
        holder = next(iter(client.who_has(client.futures_of(partitions)).values()))[0]
        killed.append(client.run(os.getpid)[holder])
        os.kill(killed[0], signal.SIGKILL)
        return reduce(client, plan, partitions)

    monkeypatch.setattr(_cluster, "_reduce", kill_then_reduce)
    data = crowded(1, images=40)
    assert without_examples(on(client, *written(tmp_path, data))) == without_examples(evaluate(data))
    assert not psutil.pid_exists(killed[0])


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
def test_rotated_boxes_equal_one_process(client, tmp_path, protocol):
    truth, found = scene(images=20)
    only(found, *CENTRED, "angle").to_parquet(tmp_path / "p.parquet", row_group_size=70)
    predictions = boxscore.read_predictions(tmp_path / "p.parquet", angle="degrees-clockwise")
    frame = dask.dataframe.from_pandas(only(truth, *CORNERS), npartitions=2)
    result, whole = (
        on(client, frame, predictions, protocol=protocol),
        evaluate((truth, predictions), protocol=protocol),
    )
    assert result.protocol.geometry == "rotated"
    assert without_examples(result) == without_examples(whole)


def test_rotated_rows_are_upright_only_on_request(client):
    truth, found = scene(images=2)
    bounds = boxscore.Protocol.preset("coco").replace(geometry="box")
    assert on(client, truth, found, protocol=bounds).map == evaluate((truth, found), protocol=bounds).map
    with pytest.raises(boxscore.InputError, match="holds only the geometry box"):
        on(client, only(truth, *CENTRED), found)
