"""`boxscore classify`, and through it the table reader."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from boxscore._cli import main

Capture = pytest.CaptureFixture[str]
PLAIN = "label,score\n0,0.1\n0,0.5\n1,0.5\n1,0.9\n"
COLUMNS = ("--truth", "label", "--scores", "score")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def table(content: str | bytes) -> str:
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return "t.csv"


def answer(capsys: Capture, *arguments: str) -> Any:
    assert main(["classify", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys: Capture, *arguments: str) -> str:
    assert main(["classify", *arguments]) == 2
    return capsys.readouterr().err


SPELLINGS: dict[str, str | bytes] = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'label,score\n0,"0,1"\n0,"0,5"\n1,"0,5"\n1,"0,9"',
    "sep line": "sep=|\n" + PLAIN.replace(",", "|"),
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "title and gaps": 'Label, "run 7\n\n,\n Label , SCORE\n0, 0.1\n,\n\n0, "0.5"\n1,0.5,\n1,0.9\n,\n',
    "two files joined": "label,score\n0,0.1\n0,0.5\nlabel,score\n1,0.5\n1,0.9\n",
    "percentages": "label,score\nFALSE,10%\nfalse,50%\nTRUE,50.0 %\nTrue,90%\n",
    "float labels": "label,score\n\N{MINUS SIGN}1.0,1e-1\n-1,.5\n1.0e+00,0.5\n+1,0.9\n",
    "notes": 'note,label,score\n"a,\n""b""",0,0.1\n5" nail,0,0.5\n,1,0.5\n,1,0.9\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(spelling: str, capsys: Capture) -> None:
    found = answer(capsys, table(SPELLINGS[spelling]), *COLUMNS)
    assert (found["metrics"]["roc_auc"], found["confusion"]["counts"]) == (0.875, [[1, 1], [0, 2]])
    assert found["warnings"] == []


FAULTS: dict[str, str | bytes] = {
    "t.csv is empty": "",
    "a header and no rows": "label,score\n",
    'the likeliest row holds "y", "score"': "y,score\n1,0.5\n",
    'line 3, column "score": "nan" is NaN': "label,score\r0,0.1\r1,nan\r",
    'line 4, column "score": "" is empty': "label,score\r\n\r\n0,0.1\r\n1\r\n",
    'line 2, column "label": "" is a missing label': "label,score\n,0.1\n",
    "line 2, column 'label': '0.3' is not a label": "label,score\n0.3,1\n",
    '"\\u{1b}[2J" is not a number': "label,score\n1,\x1b[2J\n",
    '"1,250" is ambiguous': "label;score\n1;1,250\n",
    'column "label": "1,000" is ambiguous': 'label,score\n"1,000",0.5\n',
    '"#DIV/0!" is a missing label': "label,score\n#DIV/0!,0.5\n",
    "write decimals with a point": "label,score\n1,0,5\n",
    "line 2: the quote before": 'label,score,note\n1,0.5,"a\n0,0.2,b\n',
    "line 2 is not UTF-8 text": "label,score\nmalé,0.5\n".encode("latin-1"),
    "line 2 is longer than the limit": "label,score\n" + "1" * (5 << 20),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(message: str, capsys: Capture) -> None:
    assert message in refusal(capsys, table(FAULTS[message]), *COLUMNS)


def test_multi_class_with_weights(capsys: Capture) -> None:
    path = table("y,b,a,c,w\na,.2,.7,.1,3\nb,.8,.1,.1,1\nc,.2,.2,.6,1\nb,.4,.5,.1,5\n")
    found = answer(capsys, path, "--truth", "y", "--scores", "b", "a", "c", "--weights", "w")
    assert found["confusion"]["counts"] == [[3, 0, 0], [5, 1, 0], [0, 0, 1]]
    assert "asked for twice" in refusal(capsys, path, "--truth", "y", "--scores", "a", "A", "c")


def test_multi_label_and_predicted(capsys: Capture) -> None:
    path = table("cat,dog,p_dog,p_cat\n1,1,1,1\n0,1,1,0\n1,0,1,1\n")
    found = answer(capsys, path, "--truth", "cat", "dog", "--predicted", "p_dog", "p_cat")
    assert [(row["name"], row["fp"]) for row in found["per_class"]] == [("cat", 0), ("dog", 1)]


def test_typed_labels_follow_the_tables_kind(capsys: Capture) -> None:
    options = ("--truth", "y", "--predicted", "p", "--positive", "2")
    assert answer(capsys, table("y,p\n1,1\n2,2\n"), *options)["positive"] == 2
    assert answer(capsys, table("y,p\n2b,2b\n2,2\n"), *options)["positive"] == "2"
    decomposed = table("y,p\ne\u0301,\xe9\nb,b\n")
    assert answer(capsys, decomposed, *options[:-1], "\xe9")["metrics"]["accuracy"] == 1


def test_arrays(capsys: Capture) -> None:
    np.save("y.npy", ["no", "no", "yes", "yes"])
    np.save("s.npy", np.array([-2, 0, 0, 2], np.float32))
    options = ("--scores", "s.npy", "--positive", "yes", "--threshold", "0")
    assert answer(capsys, "--truth", "y.npy", *options, "--out", "out")["metrics"]["f1"] == 0.8
    assert Path("out/ROC_curve.png").exists()
    np.save("objects.npy", np.array(["no", None]))
    assert "allow_pickle" in refusal(capsys, "--truth", "objects.npy", *options)
    Path("cut.npy").write_bytes(Path("y.npy").read_bytes()[:20])
    assert "cannot read cut.npy" in refusal(capsys, "--truth", "cut.npy", *options)


def test_results_and_warnings_go_to_separate_streams(capsys: Capture) -> None:
    assert main(["classify", table("label,score\n0,-2\n0,1\n1,0.2\n1,3\n"), *COLUMNS]) == 0
    printed = capsys.readouterr()
    assert "ROC AUC 0.750: moderate" in printed.out
    assert "--threshold" in printed.err
    assert "--threshold" not in printed.out
