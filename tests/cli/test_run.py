"""`boxscore run`."""

import pytest

from scripts import python

RUN = "-m", "boxscore", "run"


@pytest.mark.parametrize("target", [["script.py"], ["-m", "script"]])
def test_a_script_and_its_children_get_the_layer(tmp_path, target):
    script = """
        import importlib.util, multiprocessing, subprocess, sys
        import pycocotools.mask as masks
        from neighbour import COCOeval

        def home():
            print(COCOeval.__module__, flush=True)

        if __name__ == "__main__":
            print(sys.argv[1:], masks.__name__, bool(importlib.util.find_spec("pycocotools")), flush=True)
            child = multiprocessing.get_context("spawn").Process(target=home)
            child.start()
            child.join()
            code = "from faster_coco_eval.core.mask import decode; print(decode.__module__[:8])"
            subprocess.run([sys.executable, "-c", code])
            sys.exit(7)
    """
    files = {"neighbour.py": "from pycocotools.cocoeval import COCOeval"}
    done = python(tmp_path, script, *RUN, *target, "--help", "--", "-m", "a b", files=files)
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout.splitlines() == [
        "['--help', '--', '-m', 'a b'] boxscore.compat.pycocotools.mask True",
        "boxscore.compat.pycocotools.cocoeval",
        "boxscore",
    ]


def test_children_start_as_they_would_without_it(tmp_path):
    script = """
        import subprocess, sys
        for code in (
            "import sitecustomize, sys; print(sitecustomize.OWN, 'numpy' in sys.modules)",
            "from importlib.metadata import metadata; print(metadata('faster-coco-eval')['Summary'])",
            "import sys; sys.modules['boxscore'] = None; import pycocotools.coco as c; print(c.__name__)",
        ):
            subprocess.run([sys.executable, "-c", code])
    """
    done = python(tmp_path, script, *RUN, "script.py", files={"site/sitecustomize.py": "OWN = 1"})
    assert (done.stdout.splitlines(), done.stderr) == (
        ["1 False", "Served by boxscore", "pycocotools.coco"],
        "",
    )


@pytest.mark.parametrize("target", [["job/__main__.py"], ["job"], ["-m", "job"]])
def test_the_main_module_is_as_under_python(tmp_path, target):
    job = """
        import atexit, sys
        print(__file__, __package__, __spec__ and __spec__.name, __builtins__, dir(), sys.argv, sys.path)
        atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
    """
    files = {"job/__init__.py": "", "job/__main__.py": job}
    ours, real = (python(tmp_path, "", *run, *target, "-x", files=files) for run in (RUN, ()))
    assert ours.stdout == real.stdout != ""


def test_a_scripts_error_is_shown_as_python_shows_it(tmp_path):
    done = python(tmp_path, "open('no such file')", *RUN, "script.py")
    assert done.returncode == 1
    assert 'script.py", line 1' in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.py"], "there is no file 'absent.py'"),
        (["-m", "absent.job"], "there is no module 'absent.job'"),
        (["-m", "script.py"], "there is no module 'script.py'"),
        (["-m", "email"], "without a __main__.py"),
    ],
)
def test_nothing_to_run_is_bad_usage(tmp_path, words, message):
    done = python(tmp_path, "", *RUN, *words)
    assert done.returncode == 2
    assert message in done.stderr
