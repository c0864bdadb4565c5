"""The folder that a result is saved to."""

from __future__ import annotations

import csv
import json
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from boxscore import BoxscoreWarning, InputError, _core
from boxscore._metrics import saving
from boxscore._render import folder as _save
from boxscore._render.page.content import Report
from boxscore._render.plots import fonts
from boxscore._render.plots.sheet import Sheet
from simulated_curves import simulate

NAMES = ["=1+1", "+a", "-b", "@c", "\td", "\re", '../up, "x"', "plain"]
CELLS = ["'=1+1", "'+a", "'-b", "'@c", "'\td", "'\re", '../up, "x"', "plain"]
RUN = simulate(NAMES)
CURVES = ["P_curve", "R_curve", "F1_curve", "PR_curve", "ROC_curve", "FROC_curve"]
STEMS = ["confusion_matrix", "confusion_matrix_normalized", *CURVES]


def save_folder(folder: str | Path, **run: Any) -> None:
    """With a report of no classes: test_report.py checks what a report holds."""
    texts = {"title": "", "facts": [], "headline": {}, "remarks": [], "warnings": [], "matrix": ""}
    report = Report(**texts, names=[], columns={"Truths": np.empty(0)}, slider=None, calibration=None)
    saving.save_folder(folder, report=report, **run)


def only(run: dict[str, Any], *kept: str) -> dict[str, Any]:
    return {key: value if key in ("summary", *kept) else None for key, value in run.items()}


def table(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def column(path: Path, name: str, key: str) -> list[float]:
    header, *rows = table(path)
    return [float(row[header.index(key)]) for row in rows if row[0] == name]


@pytest.fixture(scope="module")
def saved(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("saved") / "runs" / "first"
    save_folder(str(folder), **RUN)
    return folder


def test_writes_these_files_and_no_others(saved: Path) -> None:
    expected = {
        "result.json",
        "report.html",
        *(f"{stem}.{kind}" for stem in STEMS for kind in ("png", "csv")),
    }
    assert set(saved.parent.rglob("*")) == {saved, *(saved / name for name in expected)}
    for stem in STEMS:
        with Image.open(saved / f"{stem}.png") as image:
            assert image.width > 1000
            grey = np.asarray(image.convert("L"))
            assert grey.std() > 10
            assert grey[[0, -1]].min() == grey[:, [0, -1]].min() == 255, "text runs off the edge"


@pytest.mark.parametrize(
    ("stem", "view", "keys"),
    [
        ("P_curve", "confidence_curve", ["confidence", "precision", "tp", "fp", "fn"]),
        ("R_curve", "confidence_curve", ["confidence", "recall"]),
        ("F1_curve", "confidence_curve", ["confidence", "f1"]),
        ("PR_curve", "pr_curve", ["confidence", "recall", "precision"]),
        ("ROC_curve", "roc", ["confidence", "fpr", "tpr"]),
        ("FROC_curve", "froc", ["confidence", "false_alarms_per_image", "recall"]),
    ],
)
def test_curve_tables_read_back_exactly(saved: Path, stem: str, view: str, keys: list[str]) -> None:
    path = saved / f"{stem}.csv"
    assert list(dict.fromkeys(row[0] for row in table(path))) == ["class", RUN[view].name, *CELLS]
    for key in keys:
        assert column(path, "plain", key) == getattr(RUN[view].per_class[-1], key).tolist()


def test_the_mean_envelope_encloses_map(saved: Path) -> None:
    envelope = column(saved / "PR_curve.csv", "all classes", "envelope")
    assert np.mean(envelope) == pytest.approx(RUN["pr_curve"].ap, abs=2e-3)


def test_matrix_tables_have_a_row_per_true_class(saved: Path) -> None:
    matrix = RUN["confusion"]
    for stem, values in zip(STEMS, (matrix.counts, matrix.normalized("truth")), strict=False):
        header, *rows = table(saved / f"{stem}.csv")
        assert header == ["true \\ predicted", *CELLS, "missed"]
        assert [row[0] for row in rows] == [*CELLS, "false alarm"]
        assert [list(map(float, row[1:])) for row in rows] == values.tolist()


def test_a_long_table_is_thinned_and_keeps_the_best_point(tmp_path: Path) -> None:
    run = simulate(["a"], predictions=100_000)
    save_folder(tmp_path, **only(run, "confidence_curve"))
    f1 = column(tmp_path / "F1_curve.csv", "all classes", "f1")
    assert len(f1) <= 6000
    assert max(f1) == run["confidence_curve"].f1.max()


@given(st.lists(st.floats() | st.floats(width=32) | st.sampled_from([1e-4, 9.999e-5, 1e15, 1e16, 5e-324])))
def test_a_float_is_written_as_python_writes_it(values: list[float]) -> None:
    written = _core.csv_rows([b"x", np.array(values)[:, None]], len(values)).decode()
    texts = ["0" if value == 0 else "" if np.isnan(value) else repr(value) for value in values]
    assert written == "".join(f"x,{text}\n" for text in texts)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_files_do_not_depend_on_the_threads(saved: Path, tmp_path: Path, threads: int) -> None:
    before = threading.active_count()
    save_folder(tmp_path, threads=threads, **RUN)
    assert threading.active_count() == before
    assert [
        path.name for path in saved.iterdir() if path.read_bytes() != (tmp_path / path.name).read_bytes()
    ] == []


def test_json_is_strict_utf8_and_absent_views_are_skipped(tmp_path: Path) -> None:
    summary = {"names": ["划痕", "\udc80"], "map": None, "count": 3}
    save_folder(tmp_path, **only({**RUN, "summary": summary}))
    _, path = sorted(tmp_path.iterdir())
    assert json.loads(path.read_bytes().decode()) == {"names": ["划痕", "\udc80"], "map": None, "count": 3}
    assert "划痕".encode() in path.read_bytes()


def test_every_picture_names_the_protocol(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    texts, write = [], Sheet.text
    monkeypatch.setattr(
        Sheet, "text", lambda *given, **named: (texts.append(given[1]), write(*given, **named))
    )
    save_folder(tmp_path, **simulate(["a"]))
    assert " ".join(texts).count("protocol coco") == 8


def test_one_font_warning_for_the_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(fonts, "installed_families", list)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        save_folder(tmp_path, **only(simulate(["划痕", "凹坑"]), "confusion", "roc"))
    assert [w.category for w in caught if issubclass(w.category, UserWarning)] == [BoxscoreWarning]
    assert table(tmp_path / "confusion_matrix.csv")[1][0] == "划痕"


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)]
)
def test_a_failure_leaves_the_earlier_run(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, failure: type[BaseException], raised: type[BaseException]
) -> None:
    def fail(*arguments: Any) -> None:
        arguments[-1].write_bytes(b"half")
        raise failure

    earlier = {"result.json": "", "PR_curve.csv": "class,confidence,recall,precision\na,1,1,1\n"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_save, "write_chart", fail)
    for folder in (tmp_path, tmp_path / "new" / "newer"):
        with pytest.raises(raised):
            save_folder(folder, **only(RUN, "roc"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == earlier


def test_a_file_in_place_of_the_folder_is_bad_input(tmp_path: Path) -> None:
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=r"cannot write into .*taken"):
        save_folder(tmp_path / "taken", **RUN)


def test_without_matplotlib_nothing_is_written(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib") as caught:
        save_folder(tmp_path / "out", **RUN)
    assert isinstance(caught.value, InputError)
    assert list(tmp_path.iterdir()) == []


def test_matplotlib_loads_late_and_its_figures_never(tmp_path: Path) -> None:
    script = """
import sys
import boxscore
result = boxscore.evaluate_classifier([0, 1], predicted=[0, 1])
import boxscore._metrics.saving
print("matplotlib" in sys.modules)
result.save(sys.argv[1])
print("matplotlib.figure" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["False", "False"]
