"""The Spark job in docs/scale.md, on two local threads and on loopback."""

import json
import re
import shutil
import sys

import numpy as np
import pyarrow.parquet
import pytest

import boxscore
from locations import ROOT
from scoring import arrow, crowded, quietly, summary

sql = pytest.importorskip("pyspark.sql")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java, and none is on the path")


@pytest.fixture
def spark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(tmp_path / "spark"),
        # Several partitions are then read, shuffled and merged, small as the tables are.
        "spark.sql.shuffle.partitions": "5",
        "spark.sql.adaptive.enabled": "false",
    }
    session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def test_the_job_in_the_docs_equals_evaluate(spark, tmp_path):
    truth, predictions = crowded(3, images=24)
    predictions["scores"] = predictions["scores"].round(1)
    # Some buckets then have only truth or only predictions, and most lack the last class.
    rare = (truth["labels"] < 2) | (truth["image_ids"] == 10)
    truth = arrow(truth).filter((truth["image_ids"] >= 8) & rare)
    predictions = arrow(predictions).filter(predictions["image_ids"] < 16)
    pyarrow.parquet.write_table(truth, "truth.parquet")
    # Spark reads the largest file first, so only the job's sort brings ties back into input order.
    (tmp_path / "predictions.parquet").mkdir()
    for number, rows in enumerate(np.split(np.arange(len(predictions)), [300, 900])):
        pyarrow.parquet.write_table(predictions.take(rows), f"predictions.parquet/part-{number}.parquet")

    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "scale.md").read_text(), re.M | re.S)
    [job] = [block for block in blocks if "pyspark" in block]
    names = {"__name__": "__main__"}
    quietly(exec, job, names)

    paths, classes = ("truth.parquet", "predictions.parquet"), ["cat", "dog", "owl"]
    whole = quietly(boxscore.evaluate, *paths, classes=classes, keep_boxes=False)
    found, expected = ({**json.loads(summary(each)), "warnings": None} for each in (names["result"], whole))
    assert found == expected
    assert 0 < whole.map < 1
