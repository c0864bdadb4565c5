"""`boxscore eval` and `boxscore threshold`, on the example in docs/."""

import json
from pathlib import Path

import pytest

import boxscore
from boxscore._cli import main
from locations import EXAMPLE

FILES = [str(EXAMPLE / "truth.json"), str(EXAMPLE / "predictions.json")]


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


def test_json_is_the_result_as_a_dict(run):
    printed = json.loads(run("eval", *FILES, "--json", "--confidence", 0.5).out)
    assert printed == boxscore.evaluate(*FILES).to_dict(confidence=0.5)
    assert printed["operating_point"]["confidence"] == printed["confusion"]["confidence"] == 0.5
    assert (printed["schema"], printed["protocol"]["name"], printed["printed_point"]) == (1, "coco", None)


def test_the_matrix_and_the_operating_point_share_the_best_confidence(run):
    printed = json.loads(run("eval", *FILES, "--json").out)
    counts, point = printed["confusion"]["counts"], printed["operating_point"]
    assert point["confidence"] == boxscore.evaluate(*FILES).best_threshold().confidence
    assert sum(row[index] for index, row in enumerate(counts)) == point["tp"] > 0


def test_every_figure_obeys_the_flags(run):
    printed = json.loads(run("eval", *FILES, "--json", "--iou", 0.3, "--max-detections", 1).out)
    metrics, whole = printed["metrics"], boxscore.evaluate(*FILES)
    assert (metrics["map50"], printed["operating_point"]["iou"]) == (None, 0.3)
    assert [key for key in metrics if key[3:].isdigit() and key.startswith("mar")] == ["mar1"]
    assert sum(row["predictions"] for row in printed["per_class"]) < whole.per_class()["predictions"].sum()
    assert "capped" in [warning["code"] for warning in printed["warnings"]]


@pytest.mark.parametrize("protocol", ["coco", "voc07", "yolov5", "ultralytics-8.3.0"])
def test_the_table_names_its_protocol_and_fits_80_columns(run, tmp_path, protocol):
    truth = json.loads(Path(FILES[0]).read_text())
    truth["categories"][0]["name"] = "a very long name " * 8
    truth["categories"][1]["name"] = "\x1b[2Jwiped"
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    text = run("eval", tmp_path / "truth.json", FILES[1], "--protocol", protocol).out
    assert text.startswith(f"Protocol {protocol}:")
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    assert all(word in text for word in ("a very", "wiped", "TP", "FP", "FN"))
    assert ("interpolated" in text) == ("fitness" in text) == (protocol not in ("coco", "voc07"))


def test_threshold(run):
    printed = json.loads(run("threshold", *FILES, "--min-precision", 0.95, "--per-class", "--json").out)
    result = boxscore.evaluate(*FILES)
    assert printed["threshold"] == result.best_threshold(min_precision=0.95).to_dict()
    best = result.best_threshold(min_precision=0.95, per_class=True)
    assert {row["label"]: row["confidence"] for row in printed["per_class"]} == {
        label: point.confidence for label, point in best.items()
    }
    assert result.at(best).tp == sum(point.tp for point in best.values())


def test_an_unreachable_target_is_an_answer(run):
    assert "closest point" in run("threshold", *FILES, "--min-precision", 1, "--min-recall", 1).out


def test_out_writes_every_plot(run, tmp_path):
    run("eval", *FILES, "--out", tmp_path / "report")
    curves = {f"{name}_curve.png" for name in ("P", "R", "F1", "PR", "ROC", "FROC")}
    pictures = {path.name for path in (tmp_path / "report").glob("*.png")}
    assert pictures == {"confusion_matrix.png", "confusion_matrix_normalized.png", *curves}
    assert (
        json.loads((tmp_path / "report" / "result.json").read_text()) == boxscore.evaluate(*FILES).to_dict()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([FILES[0], "absent.json"], "absent.json"),
        (FILES[::-1], "swapped"),
        ([*FILES, "--protocol", "yolo"], "choose from"),
        ([*FILES, "--iou", 50], "from 0 to 1"),
        ([*FILES, "--threads", 0], "threads"),
        ([*FILES, "--confidence", "nan"], "confidence"),
    ],
)
def test_bad_input_exits_2(run, arguments, message):
    output = run("eval", *arguments, status=2)
    assert not output.out
    assert message in output.err


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"boxscore {boxscore.__version__}\n"
