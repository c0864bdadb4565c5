"""How `install` replaces torchmetrics' class, on a stand-in package. See frameworks/ for what it computes."""

import pytest

from scripts import python

STAND_IN = {
    "torch.py": "",
    "torchmetrics/__init__.py": """
        import abc, os
        __version__ = os.environ.get("RELEASE", "1.9.0")

        class Metric(abc.ABC):
            def __getstate__(self):
                return vars(self)

        from . import detection
    """,
    "torchmetrics/utilities/__init__.py": "rank_zero_warn = None",
    "torchmetrics/utilities/distributed.py": "gather_all_tensors = None",
    "torchmetrics/utilities/imports.py": "",
    "torchmetrics/detection/__init__.py": "from .mean_ap import MeanAveragePrecision",
    "torchmetrics/detection/helpers.py": "",
    "torchmetrics/detection/mean_ap.py": """
        from torchmetrics import Metric

        class MeanAveragePrecision(Metric):
            pass
    """,
}
PRELUDE = """
import copy, os, pickle, subprocess, sys
from importlib.util import find_spec
from boxscore.compat import install, uninstall

def exported():
    import torchmetrics.detection.mean_ap as home
    from torchmetrics.detection import MeanAveragePrecision
    assert MeanAveragePrecision is home.MeanAveragePrecision
    return MeanAveragePrecision

def owner():
    return exported().__module__.partition(".")[0]

def forget():
    for name in list(sys.modules):
        if "torch" in name:
            del sys.modules[name]
"""


@pytest.fixture
def run(tmp_path):
    def run(script, *words, files=STAND_IN):
        files = {f"site/{name}": text for name, text in files.items()}
        script = "\n".join(" " * 8 + line for line in PRELUDE.splitlines()) + script
        done = python(tmp_path, script, *words, files=files)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


def test_in_any_order(run):
    script = """
        from itertools import permutations
        steps = ("install()", "import torchmetrics", "import boxscore.compat.torchmetrics")
        # Unpickling the class imports its module by name.
        for order in [*permutations(steps), (steps[0], steps[2] + "._replacement")]:
            for step in order:
                exec(step)
            print(owner(), type(sys.modules["torchmetrics"].__loader__).__name__)
            uninstall()
            print(owner())
            forget()
    """
    assert run(script) == ["boxscore", "SourceFileLoader", "torchmetrics"] * 7


def test_what_is_left_alone(run):
    script = """
        install()
        assert find_spec("torchmetrics").origin.endswith("__init__.py")
        assert not {"torch", "torchmetrics"} & set(sys.modules)
        for release in ("1.6.3", "1.9.1"):
            os.environ["RELEASE"] = release
            print(owner())
            forget()
        uninstall()
        del os.environ["RELEASE"]

        class Own(exported()):
            pass

        for name in ("torchmetrics.detection", "torchmetrics.detection.mean_ap"):
            sys.modules[name].MeanAveragePrecision = Own
        install()
        print(owner())
        forget()
        sys.path[:] = [folder for folder in sys.path if not os.path.isdir(f"{folder}/torchmetrics")]
        print(find_spec("torchmetrics"))
    """
    assert run(script) == ["torchmetrics", "torchmetrics", "__main__", "None"]


def test_pickles_name_only_torchmetrics(run):
    script = """
        early = exported()()
        install()
        late = exported()()

        class Own(exported()):
            pass

        early.seen = late.seen = [3]
        assert isinstance(early, exported()) and not isinstance(late, Own)
        assert type(pickle.loads(pickle.dumps(Own()))) is Own
        for metric in (early, late):
            assert type(copy.copy(metric)) is type(copy.deepcopy(metric)) is type(metric)
            saved = pickle.dumps(metric)
            assert b"boxscore" not in saved and type(pickle.loads(saved)) is type(late)
        uninstall()
        assert type(pickle.loads(saved)) is type(early) and pickle.loads(saved).seen == [3]
    """
    run(script)


def test_the_command_reaches_children(run):
    script = """
        child = "from torchmetrics.detection import MeanAveragePrecision as M; print(M.__module__[:8])"
        print(owner(), subprocess.check_output([sys.executable, "-c", child], text=True))
    """
    assert run(script, "-m", "boxscore", "run", "script.py") == ["boxscore", "boxscore"]
