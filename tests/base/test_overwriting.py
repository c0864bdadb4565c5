"""A save replaces boxscore's own earlier output, and nothing else."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import boxscore
from boxscore import InputError
from boxscore._cli import main
from boxscore._render import folder as _save
from reports import FILES, example, recorded_charts
from scoring import quietly

RESULT = example()
COMPARISON = quietly(boxscore.compare, RESULT, RESULT, resamples=20)
LABELS_ONLY = boxscore.evaluate_classifier([0, 1, 1], predicted=[0, 1, 0])
TRUTH, PREDICTIONS = map(str, FILES)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module", autouse=True)
def blank_plots():
    """Only the drawing is skipped, which takes most of the time."""
    with recorded_charts():
        yield


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, blank_plots):
    folder = tmp_path_factory.mktemp("earlier")
    RESULT.save(folder)
    COMPARISON.save(folder)
    return folder


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_file_is_known_again_and_a_comparison_shares_the_folder(earlier):
    shutil.copytree(earlier, "out")
    before = contents()
    assert set(os.listdir("out")) == {*_save.RESULT_FILES, *_save.COMPARISON_FILES}
    RESULT.save("out")
    COMPARISON.save("out")
    assert contents() == before


@pytest.mark.parametrize(
    ("truth", "scores"),
    [
        ([0, 1, 1], [0.1, 0.9, 0.4]),
        ([0, 1], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]]),
        ([[0, 1], [1, 1]], [[0.2, 0.9]] * 2),
    ],
)
@pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")
def test_a_classifier_saves_over_a_detector_and_over_itself(earlier, truth, scores):
    shutil.copytree(earlier, "out")
    result = boxscore.evaluate_classifier(truth, scores=scores)
    for folder in ("out", "out", "fresh"):
        result.save(folder)
    assert set(os.listdir("out")) == {*os.listdir("fresh"), *_save.COMPARISON_FILES}


@pytest.mark.parametrize("name", [*_save.RESULT_FILES, *_save.COMPARISON_FILES])
def test_a_file_that_was_replaced_or_added_to_is_refused(earlier, name):
    shutil.copytree(earlier, "out")
    for content in (b"[1, 2]\n", (earlier / name).read_bytes() + b"my notes\n"):
        Path("out", name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}.* not one that boxscore saved"):
            _save.check_folder("out", [*_save.RESULT_FILES, *_save.COMPARISON_FILES])


def test_a_refusal_writes_nothing():
    Path("PR_curve.csv").write_text("recall,precision\n1,1\n")
    Path("comparison.md").write_text("### Our findings\n")
    before = contents()
    for saved in (RESULT, COMPARISON):
        with pytest.raises(InputError, match="not one that boxscore saved"):
            saved.save(".")
    assert contents() == before


def test_only_our_own_stale_files_are_removed(earlier):
    shutil.copytree(earlier, "out")
    Path("out/P_curve.png").write_bytes(b"drawn by YOLO")
    Path("out/R_curve.csv").unlink()
    Path("out/R_curve.csv").symlink_to(earlier / "R_curve.csv")
    LABELS_ONLY.save("out")
    kept = {*_save.SUMMARY_FILES, *_save.MATRIX_FILES, *_save.COMPARISON_FILES, "P_curve.png", "R_curve.csv"}
    assert set(os.listdir("out")) == kept


@pytest.mark.parametrize(("dpi", "level", "ours"), [(160, 3, True), (250, 6, False), (160, 6, False)])
def test_a_plot_of_the_first_release_is_told_from_other_plots(dpi, level, ours):
    canvas = FigureCanvasAgg(Figure(figsize=(0.3, 0.3), dpi=dpi))
    canvas.print_png("confusion_matrix.png", pil_kwargs={"compress_level": level})
    if ours:
        LABELS_ONLY.save(".")
    else:
        with pytest.raises(InputError, match=r"confusion_matrix\.png"):
            LABELS_ONLY.save(".")
    assert Path("result.json").exists() == ours


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink("absent", path)])
def test_what_is_not_a_plain_file_is_refused(make):
    make("result.json")
    with pytest.raises(InputError, match=r"result\.json"):
        LABELS_ONLY.save(".")
    assert os.listdir() == ["result.json"]


def test_a_link_to_another_run_is_refused_and_a_linked_folder_is_not(earlier):
    Path("result.json").symlink_to(earlier / "result.json")
    with pytest.raises(InputError, match="a link"):
        LABELS_ONLY.save(".")
    os.mkdir("real")
    os.symlink("real", "latest")
    LABELS_ONLY.save("latest")
    assert Path("real/result.json").exists()


@pytest.mark.parametrize(
    ("words", "name"),
    [(["eval", TRUTH], "result.json"), (["compare", TRUTH, PREDICTIONS], "comparison.json")],
)
def test_the_command_refuses_before_it_reads(words, name, capsys):
    Path(name).write_text("not even JSON")
    assert main([*words, name, "--out", "."]) == 2
    assert "it is an input" in capsys.readouterr().err
    assert main([*words, "absent.json", "--out", "."]) == 2
    assert "not one that boxscore saved" in capsys.readouterr().err


def test_a_name_that_this_run_does_not_write_is_no_obstacle():
    Path("confusion_matrix.png").write_bytes(b"drawn by YOLO")
    assert main(["eval", TRUTH, PREDICTIONS, "--no-keep-boxes", "--out", "."]) == 0
    assert Path("confusion_matrix.png").read_bytes() == b"drawn by YOLO"


def test_printed_json_is_replaced_only_by_its_own_kind(capsys):
    main(["threshold", TRUTH, PREDICTIONS, "--json"])
    Path("result.json").write_text(capsys.readouterr().out)
    with pytest.raises(InputError, match=r"result\.json"):
        LABELS_ONLY.save(".")
    Path("result.json").write_text(json.dumps(LABELS_ONLY.to_dict(), indent=2) + "\n")
    LABELS_ONLY.save(".")


def evaluator():
    filled = boxscore.Evaluator(box_format=None)
    filled.update(*FILES)
    return filled


SINGLE_FILES = [("m.csv", RESULT.matches()), ("m.parquet", RESULT.matches())]
SINGLE_FILES += [("e.state", evaluator())]


@pytest.mark.parametrize(("name", "saved"), SINGLE_FILES)
def test_a_single_file_replaces_only_its_own_kind(name, saved):
    Path("mine").write_text("image,label\n")
    for make in (shutil.copy, os.symlink, os.link):
        make("mine", name)
        with pytest.raises(InputError, match="not one that boxscore saved"):
            saved.save(name)
        assert Path(name).read_text() == "image,label\n"
        os.remove(name)

    os.symlink("real", name)
    saved.save(name)
    assert Path("real").stat().st_mode == Path("mine").stat().st_mode
    Path("real").chmod(0o600)
    saved.save(name)
    assert (Path(name).is_symlink(), stat.S_IMODE(Path("real").stat().st_mode)) == (True, 0o600)


@pytest.mark.parametrize(("name", "saved"), SINGLE_FILES)
def test_a_full_disk_is_named_and_spares_the_earlier_file(name, saved):
    resource = pytest.importorskip("resource")
    Path(name).touch()
    saved.save(name)
    before, limit = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limit[1]))
    try:
        with pytest.raises(InputError, match=f"^cannot write '{name}': File too large$"):
            saved.save(name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert (contents(), os.listdir()) == (before, [name])


@pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")
def test_matches_that_were_scored_again_are_an_input():
    RESULT.matches().where(verdict="hit").save("hits.csv")
    columns = {"image": "image_id", "label": "label"}
    again = boxscore.evaluate(TRUTH, boxscore.read_predictions("hits.csv", columns=columns))
    with pytest.raises(InputError, match="it is an input"):
        again.matches().save("hits.csv")
