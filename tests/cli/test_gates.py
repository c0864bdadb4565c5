"""`--fail-under`, and the gates behind it."""

import json
import math

import pytest

import boxscore
from boxscore._cli import main
from boxscore._cli.gates import FAIL_UNDER, MAX_DROP
from locations import EXAMPLE

FILES = [str(EXAMPLE / "truth.json"), str(EXAMPLE / "predictions.json")]


def gated(command, *limits):
    return main([*command, *(part for limit in limits for part in ("--fail-under", limit))])


def test_every_broken_limit_is_named_and_the_result_is_still_printed(capsys):
    assert gated(["eval", *FILES, "--json"], "map=0.99", "map50=0.1", "mAR100 = 1") == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["metrics"]["map"] == boxscore.evaluate(*FILES).map
    first, second = (line for line in err.splitlines() if "failed" in line)
    assert first == "boxscore: failed: map is 0.5545, which is under 0.99 (--fail-under)"
    assert "mar100" in second


def test_a_metric_at_its_limit_passes():
    assert gated(["eval", *FILES], f"map={boxscore.evaluate(*FILES).map}") == 0
    assert FAIL_UNDER.failures([("map", 1.0)], {"map": 0.9999999999999998}) == []
    assert "0.49999," in FAIL_UNDER.failures([("map", 0.5)], {"map": 0.49999})[0]


def test_rates_are_those_at_the_confidence():
    assert gated(["eval", *FILES, "--confidence", "0.1"], "recall=0.5") == 0
    assert gated(["eval", *FILES, "--confidence", "0.999"], "recall=0.5") == 1


def test_an_undefined_metric_fails_even_a_limit_of_zero(capsys):
    assert gated(["eval", *FILES, "--iou", "0.3"], "map50=0") == 1
    assert "map50 is undefined" in capsys.readouterr().err


def test_an_unknown_metric_is_a_usage_error_before_any_output(capsys, tmp_path):
    assert gated(["eval", *FILES, "--out", str(tmp_path / "out")], "map=0.99", "auc=0.5") == 2
    out, err = capsys.readouterr()
    assert (out, list(tmp_path.iterdir())) == ("", [])
    assert "'auc'; choose from map, map50" in err


@pytest.mark.parametrize("limit", ["map", "map=", "map=0,5", "map=50", "map=nan", "map=-1", "map>0.5"])
def test_a_malformed_limit_is_a_usage_error(capsys, limit):
    with pytest.raises(SystemExit, match="2"):
        gated(["eval", *FILES], limit)
    assert repr(limit) in capsys.readouterr().err


def test_classify_has_the_same_gate(tmp_path):
    (tmp_path / "t.csv").write_text("label,score\n0,0.1\n0,0.5\n1,0.5\n1,0.9\n")
    command = ["classify", str(tmp_path / "t.csv"), "--truth", "label", "--scores", "score"]
    assert [gated(command, limit) for limit in ("roc_auc=0.875", "roc_auc=0.88", "map=0.5")] == [0, 1, 2]


def test_a_gate_can_bound_from_above():
    drops = {"a": 0.8 - 0.7, "b": 0.2, "c": -0.3, "d": math.nan}
    assert MAX_DROP.failures([(metric, 0.1) for metric in drops], drops) == [
        "the drop in b is 0.2, which is over 0.1 (--max-drop)",
        "the drop in d is undefined, so it cannot meet --max-drop 0.1",
    ]
