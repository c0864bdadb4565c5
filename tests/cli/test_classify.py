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


def names(found: Any) -> list[str]:
    return [row["name"] for row in found["per_class"]]


DECIDED = ("--truth", "y", "--predicted", "p")


@pytest.mark.parametrize(
    "codes",
    [
        ["001", "01", "1"],
        ["2.1", "2.10", "2.100"],
        ["1", "1.1", "2"],
        ["1.1", "1.1.1", "3"],
        ["100", "1e2", "7"],
    ],
)
@pytest.mark.parametrize("separator", [",", ";"])
def test_digits_and_dots_are_names(codes: list[str], separator: str, capsys: Capture) -> None:
    a, b, c = codes
    rows = f"y,p,s_{c},s_{b},s_{a}\n{a},{a},0,0,1\n{b},{b},0,1,0\n{c},{c},1,0,0\n{b},{a},0,0,1\n"
    path = table(rows.replace(",", separator))
    scored = ("--truth", "y", "--scores", f"s_{c}", f"s_{b}", f"s_{a}")
    for options in (DECIDED, (*DECIDED, "--classes", *codes), scored):
        found = answer(capsys, path, *options)
        assert (names(found), found["metrics"]["accuracy"], found["warnings"]) == (codes, 0.75, [])


@pytest.mark.parametrize(
    ("rows", "classes"),
    [
        ("elm,0 oak,1 fir,2 oak,0", "elm oak fir"),
        ("0,elm 1.0,oak 2,fir 1,elm", "elm oak fir"),
        ("12,0 11,1 13,2 11,0", "12 11 13"),
        ("0,0 1,1 2,2 1,0", "12 11 13"),
        ("01,0 02,1 03,2 02,0", "01 02 03"),
        ("01,1 02,2 03,3 02,1", "01 02 03"),
        ("0.1,0.1 0.2,0.2 0.5,0.5 0.2,0.1", "0.1 0.2 0.5"),
    ],
)
def test_classes_join_names_and_numbers(rows: str, classes: str, capsys: Capture) -> None:
    found = answer(capsys, table("y,p\n" + rows.replace(" ", "\n")), *DECIDED, "--classes", *classes.split())
    assert (names(found), found["confusion"]["counts"]) == (
        classes.split(),
        [[1, 0, 0], [1, 1, 0], [0, 0, 1]],
    )


def test_columns_that_spell_labels_differently(capsys: Capture) -> None:
    found = answer(capsys, table("y,p\n01,1\n02,2\n10,10\n"), *DECIDED)
    assert (names(found), found["metrics"]["accuracy"]) == (["01", "02", "10"], 1)
    assert "--classes" in refusal(capsys, table("y,p\nelm,0\noak,1\nfir,2\n"), *DECIDED)
    assert "'2.5' is not a label" in refusal(capsys, table("y,p\n0,2.5\n1,3.5\n"), *DECIDED)
    assert "missing label" in refusal(capsys, table("y,p\n0,0\n1,1\nNA,1\n"), *DECIDED)
    assert "second header" in refusal(capsys, table("y,p\na,b\nc,c\np,y\nb,a\n"), *DECIDED)


RUN = "a,0,0.1\nb,0,0.5\nc,1,0.5\nd,1,0.9\n"
LATER = "c,1,0.6\na,0,0.2\nd,1,0.7\nb,0,0.4\n"


@pytest.mark.parametrize(
    ("title", "rows", "message"),
    [
        ("id", RUN * 2, 'line 6, column "id": "a" is also on line 2'),
        ("Sample ID", RUN + "Sample ID,label,score\n" + LATER, '"c" is also on line 4'),
        ("id", RUN + "b,0,0.3\n", '"b" is also on line 3'),
        (",id", "".join(f"{n},{row}\n" for n, row in enumerate(RUN.split() * 2)), "is also on line 2"),
        ("image", RUN + LATER, "scored twice"),
        ("file", "".join(sorted(RUN.splitlines(keepends=True) * 2)), "scored twice"),
        ("", RUN * 3, "from line 6 on, the table repeats its first 4 rows"),
        ("fold", "".join(f"1,{n % 2},{n / 20}\n" for n in range(20)) * 2, "first 20 rows"),
    ],
)
def test_no_sample_is_scored_twice(title: str, rows: str, message: str, capsys: Capture) -> None:
    assert message in refusal(capsys, table(f"{title},label,score\n{rows}"), *COLUMNS)


@pytest.mark.parametrize(
    "content",
    [
        "label,score\n" + "0,0.1\n1,0.9\n" * 20,
        "patient_id,label,score\n" + RUN + LATER,
        "id,label,score\na,0,0.1\na,1,0.7\nb,0,0.2\nb,0,0.3\n",
        "id,visit,label,score\n" + RUN.replace(",", ",1,").replace(",1,0.", ",0.") + "a,2,0,0.1\nb,2,0,0.5\n",
        "image,label,score\na,0,0.1\na,0,0.1\na,0,0.2\nb,1,0.8\nb,1,0.9\n",
        "id,label,score\n,0,0.1\n,0,0.1\nb,1,0.8\n",
    ],
)
def test_samples_may_look_alike(content: str, capsys: Capture) -> None:
    assert answer(capsys, table(content), *COLUMNS)["samples"] == content.count("\n") - 1


def test_logits_meet_no_gate_on_decisions(capsys: Capture) -> None:
    arguments = ["classify", table("label,score\n0,-2\n1,3\n"), *COLUMNS, "--fail-under"]
    assert (main([*arguments, "roc_auc=1"]), main([*arguments, "accuracy=0.5"])) == (0, 1)
    assert main([*arguments, "accuracy=1", "--threshold", "0"]) == 0


@pytest.mark.parametrize("name", ["ROC_curve.csv", "confusion_matrix.csv", "result.json"])
def test_out_never_replaces_the_table(name: str, capsys: Capture) -> None:
    Path(name).write_text(PLAIN)
    assert name in refusal(capsys, name, *COLUMNS, "--out", ".")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, PLAIN)]
