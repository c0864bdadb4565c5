"""The public surface, which is permanent, and what importing it loads."""

import subprocess
import sys

import pytest

import boxscore
from reports import FILES


def test_every_public_name_resolves():
    assert [name for name in dir(boxscore) if name[0] != "_" and name not in ("compat", "dask")] == [
        name for name in sorted(boxscore.__all__) if name[0] != "_"
    ]
    for name in set(boxscore.__all__) - {"__version__"}:
        assert getattr(boxscore, name).__name__ == name


def test_scoring_loads_no_package_but_numpy():
    program = """
import sys, numpy
before = set(sys.modules)
import boxscore
image = {"boxes": [[0, 0, 9, 9]], "labels": [0]}
str(boxscore.evaluate([image], [{**image, "scores": [0.05]}], box_format="xywh"))
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names - {"numpy"})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["boxscore"]


@pytest.mark.parametrize(
    "options", [[], ["--confidence", "0.3", "--fail-under", "map=0"], ["--protocol", "ultralytics"]]
)
def test_the_table_of_two_files_loads_no_numpy(options):
    program = """
import sys
from boxscore._cli import launch
assert launch() == 0
print(*sorted({"numpy", "json", "shutil"} & sys.modules.keys()), file=sys.stderr, end=".")
"""
    command = [sys.executable, "-c", program, "eval", *FILES, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "map50" in done.stdout
    assert done.stderr.splitlines()[-1] == "."


def test_a_library_and_a_script_keep_their_environment_and_collector(tmp_path):
    shown = (
        "import gc, os; print(gc.get_threshold(), gc.get_freeze_count(), os.getenv('OPENBLAS_NUM_THREADS'))"
    )
    (script := tmp_path / "script.py").write_text(shown)
    library = f"import boxscore; boxscore.evaluate(*{list(map(str, FILES))}).per_class(); {shown}"
    plain, *others = (
        subprocess.check_output([sys.executable, *words])
        for words in ([script], ["-c", library], ["-m", "boxscore", "run", script])
    )
    assert others == [plain] * 2


@pytest.mark.parametrize("output", ["--json", "--out=out"])
def test_a_warning_shows_once_while_packages_load_beside_the_engine(tmp_path, output):
    (tmp_path / "none.json").write_text("[]")
    command = [sys.executable, "-m", "boxscore", "eval", FILES[0], "none.json", "--threads", "2", output]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert done.stderr.count("warning: there is no prediction at all") == 1
