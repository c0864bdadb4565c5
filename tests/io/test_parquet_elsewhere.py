"""Parquet at a URL or in an open file. Every server here is the test's own, on loopback."""

import gzip
import io
import json
import logging
import os
import pickle
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pyarrow
import pyarrow.fs
import pyarrow.parquet as parquet
import pytest

import boxscore
import boxscore.dask
from boxscore._base.urls import Url, is_url, without_secrets
from boxscore._cli import main
from boxscore._io import locations, source, tables
from boxscore._io.options import ReadOptions
from boxscore._io.parquet_folders import open_table
from scoring import arrow, bits, crowded, evaluate, quietly

DATA = crowded(3, images=12)
TRUTH, PREDICTIONS = map(arrow, DATA)
EXPECTED = bits(evaluate(DATA))
KEY, SECRET = "dummykey", "dummysecret"


@pytest.fixture(autouse=True)
def files(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "BATCH_ROWS", 500)
    monkeypatch.chdir(tmp_path)
    parquet.write_table(TRUTH, "t.parquet")
    parquet.write_table(PREDICTIONS, "p.parquet", row_group_size=700)


def score(truth, predictions, **options):
    return bits(quietly(boxscore.evaluate, truth, predictions, **options))


def refusal(predictions):
    """The message, which like the rest of the error holds no secret."""
    with pytest.raises(boxscore.InputError) as caught:
        score("t.parquet", predictions)
    shown = "".join(traceback.format_exception(caught.value)) + str(caught.value.place)
    assert KEY not in shown
    assert SECRET not in shown
    return str(caught.value)


def url_at(port, path, secret=SECRET):
    return f"s3://{KEY}:{secret}@{path}?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{port}"


class Store:
    def __init__(self, port):
        self.port = port
        self.files = pyarrow.fs.FileSystem.from_uri(self.url("") + "&allow_bucket_creation=true")[0]
        self.files.create_dir("bucket")

    def url(self, path, secret=SECRET):
        return url_at(self.port, f"bucket/{path}", secret)

    def put(self, path, content):
        with self.files.open_output_stream(f"bucket/{path}") as file:
            file.write(content) if isinstance(content, bytes) else parquet.write_table(content, file, 700)
        return self.url(path)


@pytest.fixture(scope="module")
def store():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield Store(server.get_host_and_port()[1])
    server.stop()


def test_file_urls():
    parquet.write_to_dataset(TRUTH, "my truth", partition_cols=["label"])
    folder = Path("my truth").absolute()
    for truth in (folder.as_uri(), f"file://{folder}/", f"file://localhost{folder}", f"FILE:{folder}"):
        assert score(truth, Path("p.parquet").absolute().as_uri()) == EXPECTED
    assert "gone.parquet does not exist" in refusal(Path("gone.parquet").absolute().as_uri())


def test_objects_and_partitioned_folders(store):
    parquet.write_to_dataset(TRUTH, "bucket/truth", partition_cols=["label"], filesystem=store.files)
    store.put("truth/_SUCCESS", b"")
    store.put("truth/notes.md", b"")
    truth, predictions = store.url("truth/"), store.put("run 1/p.parquet", PREDICTIONS)
    assert score(truth, predictions, threads=2) == EXPECTED
    assert score(boxscore.read_truth(truth), boxscore.read_predictions(predictions)) == EXPECTED
    assert quietly(boxscore.evaluate, truth, predictions, keep_boxes=False).map == evaluate(DATA).map


def test_a_delta_table_in_a_store(store):
    store.put("delta/old.parquet", PREDICTIONS.slice(0, 40))
    store.put("delta/a/new.parquet", PREDICTIONS)
    store.put(f"delta/_delta_log/{0:020}.json", json.dumps({"add": {"path": "a/new.parquet"}}).encode())
    assert score("t.parquet", store.url("delta")) == EXPECTED


def test_nothing_that_is_shown_or_saved_holds_a_secret(store, capsys):
    blank = pyarrow.Table.from_pylist([{"image_id": 3, "label": 1, "score": 0.5}], PREDICTIONS.schema)
    truth = store.put("t.parquet", TRUTH)
    predictions = store.put("bad.parquet", pyarrow.concat_tables([PREDICTIONS, blank]))
    assert main(["eval", truth, predictions, "--on-invalid", "drop", "--json"]) == 0
    assert main(["eval", truth, predictions]) == 2
    assert main(["eval", truth, predictions, "--names", store.url("names.txt")]) == 2
    assert main(["eval", truth, predictions, "--out", store.url("report")]) == 2
    with pytest.raises(SystemExit):
        main(["eval", truth, predictions, predictions])
    assert sorted(os.listdir()) == ["p.parquet", "t.parquet"]
    evaluator = boxscore.Evaluator(box_format="xywh", on_invalid="drop")
    evaluator.update(truth, predictions)
    evaluator.save("state")
    read = boxscore.read_predictions(predictions, on_invalid="drop")
    texts = [*capsys.readouterr(), Path("state").read_text("latin-1"), repr(read), repr(read._source)]
    for text in [*texts, pickle.dumps(evaluator).decode("latin-1")]:
        assert "s3://bucket/bad.parquet" in text
        assert KEY not in text
        assert SECRET not in text


def test_a_comparison_names_its_runs_without_secrets(store, capsys):
    urls = store.put("a.parquet", PREDICTIONS), store.put("b.parquet", PREDICTIONS)
    assert main(["compare", "t.parquet", *urls, "--resamples", "100"]) == 0
    shown = capsys.readouterr().out
    assert "s3://bucket/b.parquet" in shown
    assert SECRET not in shown


def test_a_url_that_cannot_be_read(store):
    assert refusal(store.url("gone.parquet")).startswith("s3://bucket/gone.parquet does not exist")
    assert "is not Parquet" in refusal(store.put("results", b"[]" * 20))
    assert "not read as Parquet" in refusal(store.url("results.json"))
    assert "not read as Parquet" in refusal(Path("results.csv").absolute().as_uri())
    assert "has the scheme nosuch" in refusal(store.url("p.parquet").replace("s3", "nosuch", 1))
    assert "X-Amz-Signature" in refusal(store.url("p.parquet") + f"&X-Amz-Signature={SECRET}")
    assert "%2F" in refusal(store.url("p.parquet", f"12/{SECRET}"))
    assert "does not exist" in refusal(Path(store.url("p.parquet")))


def test_refused_access():
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(403)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert "access is refused" in refusal(url_at(server.server_port, "bucket/p.parquet"))
        finally:
            server.shutdown()


@pytest.mark.parametrize("where", ["store", "path", "open file"])
@pytest.mark.parametrize("rows", [len(PREDICTIONS), 800])
def test_a_file_that_changes_while_it_is_read(request, where, rows):
    other = PREDICTIONS.take(list(range(rows))[::-1])
    with open("p.parquet", "rb") as file:
        if where == "store":
            store = request.getfixturevalue("store")
            location = locations.of_url(store.put("changing.parquet", PREDICTIONS))
        else:
            os.utime("p.parquet", (0, 0))
            location = locations.local("p.parquet") if where == "path" else locations.of_file("", file)
        table = open_table(location, ReadOptions("prediction"))
        sent = pickle.dumps(table.parts[0][0].split(700)[0])
        batches = table.rows(1).batches
        next(batches)
        store.put("changing.parquet", other) if where == "store" else parquet.write_table(
            other, "p.parquet", 700
        )
        with pytest.raises(boxscore.InputError, match="changed while it was being read"):
            list(batches)
    if where != "open file":
        with pytest.raises(boxscore.InputError, match="changed while it was being read"):
            pickle.loads(sent).count()


def test_a_file_that_is_replaced_by_one_of_the_same_size_and_time():
    Path("other").write_bytes(Path("p.parquet").read_bytes())
    for name in ("other", "p.parquet"):
        os.utime(name, (0, 0))
    table = open_table(locations.local("p.parquet"), ReadOptions("prediction"))
    os.replace("other", "p.parquet")
    with pytest.raises(boxscore.InputError, match="changed while it was being read"):
        list(table.rows(1).batches)


@pytest.mark.parametrize("keep_boxes", [True, False])
def test_a_large_table_is_scored_as_it_is_then(monkeypatch, keep_boxes):
    monkeypatch.setattr(source, "LARGE_ROWS", 1)
    Path("run").mkdir()
    parquet.write_table(PREDICTIONS[:9], "run/0.parquet")
    sides = boxscore.read_truth("t.parquet"), boxscore.read_predictions("run")
    os.utime("t.parquet", (0, 0))
    parquet.write_table(PREDICTIONS[:700], "run/0.parquet")
    parquet.write_table(PREDICTIONS[700:], "run/1.parquet")
    monkeypatch.chdir("run")
    assert quietly(boxscore.evaluate, *sides, keep_boxes=keep_boxes).metrics() == evaluate(DATA).metrics()


OPENERS = {
    "binary": lambda path: open(path, "rb"),  # noqa: SIM115
    "unbuffered": lambda path: open(path, "r+b", buffering=0),  # noqa: SIM115
    "bytes": lambda path: io.BytesIO(Path(path).read_bytes()),
    "gzip": lambda path: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(Path(path).read_bytes()))),
    "pyarrow": pyarrow.OSFile,
    "buffer": lambda path: pyarrow.BufferReader(Path(path).read_bytes()),
    "fsspec": lambda path: fsspec.filesystem("file").open(path),
}


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_open_files_stay_open_where_they_stood(opener):
    with opener("t.parquet") as truth, opener("p.parquet") as predictions:
        predictions.seek(5)
        assert score(truth, predictions, threads=2) == EXPECTED
        evaluator = boxscore.Evaluator(box_format="xywh")
        evaluator.update(truth, predictions)
        read = boxscore.read_truth(truth), boxscore.read_predictions(predictions)
        assert (truth.tell(), predictions.tell()) == (0, 5)
    assert score(*read) == EXPECTED
    assert quietly(evaluator.compute).map == evaluate(DATA).map


def test_what_fsspec_open_returns():
    assert score(fsspec.open("t.parquet"), fsspec.open("p.parquet")) == EXPECTED
    assert '"rb"' in refusal(fsspec.open("p.parquet", "r"))
    assert "does not exist" in refusal(fsspec.open("gone.parquet"))


def test_each_byte_is_read_once():
    class Counting(io.BytesIO):
        count = 0

        def read(self, size=-1):
            found = super().read(size)
            self.count += len(found)
            return found

    large = arrow(crowded(3, images=200)[1])
    parquet.write_table(large, file := Counting(), row_group_size=7000)
    boxscore.read_predictions(file)
    # pyarrow looks for the footer in the last 64 KiB.
    assert file.count <= len(file.getvalue()) + 2**16 < 1.5 * len(file.getvalue())


def test_an_open_file_that_cannot_be_read():
    class Failing(io.BytesIO):
        name = f"https://{KEY}:{SECRET}@127.0.0.1/p.parquet?sig={SECRET}"

        def read(self, size=-1):
            raise RuntimeError(f"no answer from {self.name}")

    with open("p.parquet") as text, open("out.parquet", "wb") as written:
        assert "p.parquet is open as text" in refusal(text)
        assert "not open for reading" in refusal(written)
    assert "is closed" in refusal(text)
    assert "predictions is open as text" in refusal(io.StringIO("[]"))
    assert "predictions is not Parquet" in refusal(io.BytesIO(b"[]" * 20))
    assert "no answer from" in refusal(Failing(b"x" * 20))
    ends = os.pipe()
    with open(ends[0], "rb") as pipe, open(ends[1], "wb"):
        assert "cannot seek" in refusal(pipe)
    assert "is a ParquetFile; give a path" in refusal(parquet.ParquetFile("p.parquet"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_parquet_in_a_pipe():
    os.mkfifo("pipe.parquet")
    assert "pipe.parquet is a pipe" in refusal("pipe.parquet")


@pytest.mark.parametrize("text", ["C://runs/p.parquet", "C:\\runs\\p.parquet", "run:1.parquet", "a/s3://b"])
def test_paths_that_are_no_urls(text):
    assert not is_url(text)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no colons in names")
def test_a_local_name_with_a_colon():
    Path("run:").mkdir()
    Path("p.parquet").rename("run:/12:30.parquet")
    assert score("t.parquet", "run://12:30.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("s3://key:hush@bucket/a@b.parquet?region=x", "s3://b.parquet"),
        ("s3://key:hush/hush+hush@bucket/p", "s3://bucket/p"),
        ("s3://key:hush?a=hush@bucket/p", "s3://bucket/p"),
        ("s3://key:hush#hush@bucket/p", "s3://bucket/p"),
        ("s3://key:hush@bucket/p?token=hush@hush", "s3://bucket/p"),
        ("https://hush@host:80/p?X-Amz-Credential=hush&X-Amz-Signature=hush", "https://host:80/p"),
        ("abfs://host/a@b/p?sv=1&sig=hush#token=hush", "abfs://host/a@b/p"),
    ],
)
def test_names_and_messages_have_no_secrets(text, name):
    assert Url.of(text).name == name
    assert "hush" not in without_secrets(f"cannot read {text!r}, or {text}")


def test_a_message_keeps_what_tells_images_apart():
    message = 'image "http://camera:80/frame?id=3" is not in C:\\runs\\a@b'
    assert without_secrets(message) == message


def test_a_cluster_reads_urls_and_open_files(store):
    truth, predictions = store.put("t.parquet", TRUTH), store.put("p.parquet", PREDICTIONS)
    with open("p.parquet", "rb") as file:
        for given in (predictions, file):
            assert quietly(boxscore.dask.evaluate, truth, given).metrics() == evaluate(DATA).metrics()
        assert file.tell() == 0
