"""install(): which names lead to the layers, and what is left to the genuine packages."""

import copy
import importlib.util
import pickle
import sys
from importlib import metadata
from types import SimpleNamespace

import faster_coco_eval
import pycocotools.coco
import pycocotools.cocoeval
import pytest

from boxscore.compat import faster_coco_eval as faster_layer
from boxscore.compat import install, uninstall
from boxscore.compat.pycocotools import coco, cocoeval
from scripts import python

FORK = {
    "__init__.py": "__version__ = '12.0.3'",
    "extras.py": "from .coco import COCO",
    "coco.py": """
        import json
        LIMIT = 7

        class COCO:
            def __init__(self, annotation_file=None, use_ext=False):
                self.use_ext = use_ext

            def get_img_ids(self):
                return self.getImgIds()

            def download(self, tarDir=None, imgIds=()):
                return f"into {tarDir}"
    """,
}


def test_it_is_reversible(installed):
    install()
    assert importlib.import_module("pycocotools.coco") is coco
    assert importlib.import_module("faster_coco_eval").COCO is faster_layer.COCO
    uninstall()
    assert importlib.import_module("pycocotools.coco") is pycocotools.coco
    assert importlib.import_module("faster_coco_eval") is faster_coco_eval
    assert "boxscore" not in metadata.metadata("pycocotools")["Summary"]
    assert cocoeval.Params.__module__ == cocoeval.__name__
    assert "COCO" in coco.__all__
    assert not hasattr(coco, "json")


def test_version_checks_are_answered_and_listings_stay_true(installed):
    assert "boxscore" in metadata.metadata("Faster-COCO-eval")["Summary"]
    assert metadata.version("pycocotools") == "2.0.11"
    assert not any("Served by" in (package.metadata["Summary"] or "") for package in metadata.distributions())


def test_the_genuine_extension_modules_are_reached(installed):
    assert importlib.import_module("pycocotools._mask") is pycocotools._mask
    assert sys.modules["pycocotools.coco"] is coco


def test_asking_for_an_absent_module_gives_none(installed, monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, SimpleNamespace(find_module=lambda *_: None)])
    assert not hasattr(importlib.import_module("pycocotools"), "absent")
    with pytest.raises(ModuleNotFoundError, match=r"boxscore does not serve pycocotools\.absent"):
        importlib.import_module("pycocotools.absent")
    sys.meta_path.pop()
    assert importlib.util.find_spec("pycocotools.absent") is None


def test_objects_of_the_genuine_classes_can_still_be_pickled(installed):
    known = pycocotools.coco.COCO()
    known.dataset = {"images": []}
    for clone in (pickle.loads(pickle.dumps(known)), copy.deepcopy(known)):
        assert (type(clone), vars(clone)) == (pycocotools.coco.COCO, vars(known))
    saved = pickle.dumps(pycocotools.cocoeval.Params("keypoints"))
    assert b"boxscore" not in saved
    assert pickle.loads(saved).maxDets == [20]
    uninstall()
    assert b"boxscore" not in pickle.dumps(known)


def test_what_a_layer_lacks_comes_from_the_genuine_package(tmp_path):
    script = """
        from boxscore.compat import install
        install()
        from pycocotools.coco import *
        import pycocotools, pycocotools.extras
        from pycocotools import extras

        known = COCO({"images": [{"id": 4}]})
        assert COCO.__module__.startswith("boxscore") and extras.COCO.__module__ == "pycocotools.coco"
        assert (LIMIT, json.__name__, pycocotools.__version__) == (7, "json", "12.0.3")
        assert (known.get_img_ids(), known.download("here")) == ([4], "into here")
        assert COCO(use_ext=True).use_ext
        assert pycocotools.coco.COCO is COCO and not hasattr(known, "absent")
    """
    done = python(tmp_path, script, files={f"site/pycocotools/{name}": text for name, text in FORK.items()})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("genuine", "cause"),
    [(None, "is not installed"), ("raise RuntimeError('old ABI')", "cannot be imported: old ABI")],
)
def test_what_nobody_serves_is_named_with_boxscore(tmp_path, genuine, cause):
    script = f"""
        import numpy, sys
        from boxscore.compat import install
        install()
        sys.path[:] = [folder for folder in sys.path if "-packages" not in folder]
        import pycocotools.coco as coco

        for piece, kind, attempt in [
            ("pycocotools.extras", ImportError, lambda: __import__("pycocotools.extras")),
            ("pycocotools.coco.LIMIT", AttributeError, lambda: coco.LIMIT),
            ("COCO.get_img_ids", AttributeError, lambda: coco.COCO().get_img_ids),
            ("COCO.download", NotImplementedError, lambda: coco.COCO().download()),
            ("use_ext=", TypeError, lambda: coco.COCO(use_ext=True)),
        ]:
            try:
                attempt()
            except kind as error:
                print(all(word in str(error) for word in ("boxscore", piece, {cause!r})))
    """
    files = {f"site/pycocotools/{name}": text for name, text in {**FORK, "__init__.py": genuine}.items()}
    done = python(tmp_path, script, files=files if genuine else {})
    assert (done.stdout.split(), done.stderr) == (["True"] * 5, "")


def test_a_projects_own_copy_is_left_alone(tmp_path):
    script = """
        import numpy, sys
        from boxscore.compat import install
        install()
        sys.path[:] = ["lib", *(folder for folder in sys.path if "-packages" not in folder)]
        import faster_coco_eval, lvis.tool, pycocotools, xtcocotools
        print(*(one.__name__ for one in (faster_coco_eval, lvis.tool, pycocotools, xtcocotools)))
    """
    own = "pycocotools/__init__.py", "lib/xtcocotools/__init__.py", "lvis/tool.py"
    from_pip = "lib/faster_coco_eval/__init__.py", "lib/faster_coco_eval-1.dist-info/METADATA"
    done = python(tmp_path, script, files=dict.fromkeys(own + from_pip, ""))
    assert done.stdout == "boxscore.compat.faster_coco_eval lvis.tool pycocotools xtcocotools\n"
    assert done.stderr.count("has its own") == 3


def test_saved_tables_name_only_the_genuine_package(installed):
    one = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "id": 1, "score": 1}
    known = coco.COCO({"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [one]})
    run = importlib.import_module("pycocotools.cocoeval").COCOeval(known, known.loadRes([{**one}]), "bbox")
    run.evaluate()
    run.accumulate()
    saved = pickle.dumps(run.eval)
    assert b"boxscore" not in saved
    assert type(pickle.loads(saved)["params"]) is cocoeval.Params
    uninstall()
    params = pickle.loads(saved)["params"]
    assert type(params) is pycocotools.cocoeval.Params
    assert vars(params).keys() == vars(pycocotools.cocoeval.Params("bbox")).keys()
