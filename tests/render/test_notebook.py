"""Results as tables in a notebook."""

from xml.etree import ElementTree

import pytest

import boxscore
from boxscore._render.text import rate
from reports import FILES, detector
from scoring import quietly

NAME = "</td><b>$x$"
RESULT = detector([NAME, "plain"], 60)
CLASSIFIER = boxscore.evaluate_classifier([NAME, "plain"] * 2, scores=[0.9, 0.2, 0.6, 0.7], positive=NAME)
BOOTSTRAP = quietly(RESULT.bootstrap, resamples=100)
COMPARISON = quietly(boxscore.compare, RESULT, RESULT, resamples=100)
EXPLANATION = boxscore.explain(*FILES, protocols=["voc07", "voc12"])


def tables(value):
    """Each table's columns by title. Parsing as XML also shows that names were escaped."""
    found = []
    for table in ElementTree.fromstring(value._repr_html_()).iter("table"):
        rows = [[cell.text for cell in row] for row in table.iter("tr")]
        found.append({title: cells for title, *cells in zip(*rows, strict=True)})
    return found


@pytest.mark.parametrize(
    ("value", "title", "cells"),
    [
        (RESULT, "class", [NAME, "plain"]),
        (RESULT, "map50", [rate(RESULT.map50)]),
        (RESULT.confusion(), NAME, list(map(str, RESULT.confusion().counts[:, 0]))),
        (RESULT.best_threshold(), "TP", [str(RESULT.best_threshold().tp)]),
        (RESULT.at([0.2, 0.4]), "recall", [rate(RESULT.at([0.2, 0.4]).recall)]),
        (RESULT.errors(), "cost", list(map(rate, RESULT.errors().cost.values()))),
        (RESULT.matches(), "class", RESULT.matches().columns()["name"][:10]),
        (BOOTSTRAP, "low", [rate(interval.low) for interval in BOOTSTRAP.metrics().values()]),
        (COMPARISON, "class", [NAME, "plain"]),
        (EXPLANATION, "protocol", ["voc07", "voc12"]),
        (CLASSIFIER, "accuracy", ["0.750"]),
        (CLASSIFIER.roc(), "tpr", ["0.000", "0.500", "0.500", "1.000", "1.000"]),
        (CLASSIFIER.pr_curve(), "confidence", ["0.9", "0.7", "0.6", "0.2"]),
        (CLASSIFIER.calibration(bins=2), "predictions", ["1", "3"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_column(value, title, cells):
    assert next(table[title] for table in tables(value) if title in table) == cells


@pytest.mark.parametrize("value", [BOOTSTRAP.map, COMPARISON.map])
def test_one_figure_is_one_line(value):
    assert ElementTree.fromstring(value._repr_html_()).findtext("p") == str(value)


def test_long_tables_are_cut_and_say_so():
    result = detector([f"c{number}" for number in range(120)], 240)
    for value, title in ((result, "class"), (result.confusion(), "name")):
        assert len(tables(value)[-1][title]) == 100
        assert "The first 100 of 120 rows" in value._repr_html_()
    assert tables(result.froc())[0]["recall"][-1] == rate(result.froc().recall[-1])
    assert "15 evenly spaced points" in result.froc()._repr_html_()


def test_nothing_to_show_is_no_error():
    result = quietly(boxscore.evaluate, [], [], box_format="xyxy", protocol="yolov5")
    for value in (result, result.printed_point, result.confusion(), result.pr_curve()):
        assert tables(value)
    assert "0 row(s)" in result.matches()._repr_html_()


def test_every_kind_of_result_has_a_table():
    classes = {name for name in boxscore.__all__ if isinstance(getattr(boxscore, name), type)}
    without = {name for name in classes if not hasattr(getattr(boxscore, name), "_repr_html_")}
    inputs = {"ClassifierEvaluator", "Evaluator", "Predictions", "Protocol", "Truth"}
    assert without == {"BoxscoreWarning", "InputError", *inputs}
