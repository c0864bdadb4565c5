"""Ledgers that stay on a cluster are summarised there to the bits of one process."""

import numpy as np
import pytest

import boxscore
from boxscore._cluster.reduce import summarize
from boxscore._cluster.tasks import Tasks
from boxscore._detection.scores import Partitioning, Scores, summary_options
from clusters import loopback_cluster
from scoring import crowded, evaluate


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(n_workers=2, processes=False) as client:
        yield client


def figures(scores):
    summary, thresholds = scores.summary, range(len(scores.protocol.iou_thresholds))
    lines = [line.tolist() for threshold in thresholds for line in summary.pr_lines(threshold)]
    capped = [scores.table("ap", cap).column(0, 0) for cap in scores.protocol._lower_caps()]
    warnings = [warning for warning in boxscore.DetectionResult(scores).warnings if warning.code == "ties"]
    return str([scores.metrics(), summary.classes(), summary.printed_point(), lines, capped, warnings])


@pytest.mark.parametrize(
    ("protocol", "classes", "decimals", "text"),
    [("coco", 1, 0, False), ("coco", 40, 3, True), ("voc12", 2, 1, True), ("ultralytics", 3, 2, False)],
)
def test_shards_in_partitions(client, protocol, classes, decimals, text):
    data, ledgers = crowded(classes, images=30), []
    data[1]["scores"] = (0.5 + data[1]["scores"] / 2).round(decimals)
    shards = [side["image_ids"] % 3 for side in data]
    for side in data if text else ():
        side["image_ids"] = np.array([f"{image}.jpg" for image in side["image_ids"]])
    for shard, budget in enumerate([None, 1, None]):
        evaluator = boxscore.Evaluator(
            box_format="xywh", protocol=protocol, keep_boxes=False, memory_budget=budget
        )
        sides = zip(data, shards, strict=True)
        evaluator.update(*({key: column[of == shard] for key, column in side.items()} for side, of in sides))
        ledgers += evaluator._ledgers.stored()
    ledgers.append(evaluator._engine.empty_ledger())
    whole = evaluate(data, protocol=protocol, keep_boxes=False)._scores
    with Tasks(client) as tasks:
        options = summary_options(whole.protocol, Partitioning(900))
        summary = summarize(tasks, whole.protocol, options, [tasks.share("ledger", each) for each in ledgers])
    assert figures(Scores(whole.protocol, None, cluster_summary=summary)) == figures(whole)


def test_no_predictions(client):
    truth = [{"boxes": [[0, 0, 9, 9]], "labels": [1]}]
    whole = evaluate((truth, [{"boxes": [], "labels": [], "scores": []}]), keep_boxes=False)._scores
    with Tasks(client) as tasks:
        options = summary_options(whole.protocol, Partitioning())
        summary = summarize(tasks, whole.protocol, options, [tasks.share("ledger", whole.ledger)])
    assert figures(Scores(whole.protocol, None, cluster_summary=summary)) == figures(whole)
