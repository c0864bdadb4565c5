"""Results for the report's tests, and their pages without the charts."""

import json
import re
from contextlib import contextmanager
from unittest import mock

import numpy as np

import boxscore
from boxscore import _core
from boxscore._render.folder import save_result
from locations import EXAMPLE
from scoring import quietly

FILES = (EXAMPLE / "truth.json", EXAMPLE / "predictions.json")


def example(**options):
    return boxscore.evaluate(*FILES, **options)


def without_plots():
    def save(folder, summary, page, charts, threads):
        save_result(folder, summary, page, {})

    return mock.patch("boxscore._metrics.saving.save_result", save)


@contextmanager
def recorded_charts():
    """The charts that are saved, each as a blank picture."""
    charts = []

    def picture(chart, letterer, protocol):
        charts.append(chart)
        return _core.Picture(8, 8, 160)

    with mock.patch("boxscore._render.plots.pictures.picture", picture):
        yield charts


def saved(result, folder, **options):
    with without_plots():
        result.save(folder, **options)
    return folder / "report.html"


def data_of(path):
    return json.loads(re.search('type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def detector(names, truths):
    """Each truth has a prediction of its class, one of any class, and clutter, at random scores."""
    random = np.random.default_rng(0)
    boxes = np.column_stack([random.uniform(0, 600, (truths, 2)), random.uniform(20, 60, (truths, 2))])
    images, labels = np.arange(truths) // 10, np.arange(truths) % len(names)
    predictions = {
        "image_ids": np.r_[images, images, random.permutation(images)],
        "boxes": np.tile(boxes, (3, 1)) + random.uniform(0, 6, (3 * truths, 4)),
        "labels": np.r_[labels, random.integers(0, len(names), 2 * truths)],
        "scores": random.random(3 * truths),
    }
    truth = {"image_ids": images, "boxes": boxes, "labels": labels}
    return quietly(boxscore.evaluate, truth, predictions, box_format="xywh", classes=names)
