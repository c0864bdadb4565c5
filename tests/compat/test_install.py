"""install(), `boxscore run`, and the part of faster_coco_eval that they serve."""

import copy
import importlib
import subprocess
import sys
import textwrap
from importlib import metadata

import faster_coco_eval
import numpy as np
import pycocotools.coco
import pytest
from hypothesis import given

from boxscore import BoxscoreWarning, InputError, compat
from boxscore.compat import _faster_coco_eval
from boxscore.compat.pycocotools import coco
from coco_problems import IOU_TYPES, pick, problem
from coco_runs import matched_at_once
from shape_strategies import seeds


@pytest.fixture
def installed():
    with pytest.warns(BoxscoreWarning, match="imported before install"):
        compat.install()
    yield
    compat.uninstall()


def test_it_is_reversible(installed):
    compat.install()
    assert importlib.import_module("pycocotools.coco") is coco
    assert importlib.import_module("faster_coco_eval").COCO is _faster_coco_eval.COCO
    compat.uninstall()
    assert importlib.import_module("pycocotools.coco") is pycocotools.coco
    assert importlib.import_module("faster_coco_eval") is faster_coco_eval
    assert "boxscore" not in metadata.metadata("pycocotools")["Summary"]


def test_version_checks_are_answered_and_listings_stay_true(installed):
    assert "boxscore" in metadata.metadata("Faster-COCO-eval")["Summary"]
    assert metadata.version("pycocotools") == "2.0.11"
    assert not any("Served by" in (package.metadata["Summary"] or "") for package in metadata.distributions())


def test_what_is_not_served_raises(installed):
    for name in ("faster_coco_eval.extra", "pycocotools._mask"):
        with pytest.raises(ImportError):
            importlib.import_module(name)
    with pytest.raises(TypeError, match="extra_calc"):
        _faster_coco_eval.COCOeval_faster(extra_calc=True)
    with pytest.raises(InputError, match="boundary"):
        _faster_coco_eval.COCOeval_faster(iouType="boundary")


def run(folder, script, *args):
    (folder / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, "-m", "boxscore", "run", str(folder / "script.py"), *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_script_and_its_children_get_the_layer(tmp_path):
    (tmp_path / "neighbour.py").write_text("from pycocotools.cocoeval import COCOeval")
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
            code = "from faster_coco_eval.core.mask import decode; print(decode.__module__)"
            subprocess.run([sys.executable, "-c", code])
            sys.exit(7)
    """
    done = run(tmp_path, script, "--help", "--", "-x", "a b")
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout.splitlines() == [
        "['--help', '--', '-x', 'a b'] boxscore.compat.pycocotools.mask True",
        "boxscore.compat.pycocotools.cocoeval",
        "boxscore.compat.pycocotools.mask",
    ]


def test_a_scripts_error_is_shown_as_python_shows_it(tmp_path):
    done = run(tmp_path, "open('no such file')")
    assert done.returncode == 1
    assert 'script.py", line 1' in done.stderr


def test_a_missing_script_is_bad_usage(capsys):
    from boxscore._cli import main

    with pytest.raises(SystemExit, match="2"):
        main(["run", "absent.py"])
    assert "there is no file 'absent.py'" in capsys.readouterr().err


def as_ultralytics_calls(api, truth, results, iou_type, lvis_style, caps):
    lines = []
    truths = api.COCO(copy.deepcopy(truth))
    found = truths.loadRes(copy.deepcopy(results))
    run = api.COCOeval_faster(
        truths, found, iouType=iou_type, lvis_style=lvis_style, print_function=lines.append
    )
    run.params.imgIds = truths.getImgIds()[1:]
    run.params.maxDets = caps or run.params.maxDets
    run.evaluate()
    run.accumulate()
    run.summarize()
    # A number on the edge of its third decimal may round either way.
    return run, [line.rpartition("=")[0] for line in lines if "Average" in line]


@pytest.mark.filterwarnings("ignore:.*negative width")
@given(rng=seeds)
def test_faster_coco_eval_as_ultralytics_calls_it(written, rng):
    iou_type, lvis_style = pick(rng, *IOU_TYPES), rng.random() < 0.6
    truth, results = problem(rng, iou_type, images=5)
    labels = [category["id"] for category in truth["categories"]]
    for record in truth["annotations"]:
        record["id"] += record["image_id"] << 32
    for category in truth["categories"]:
        category["frequency"] = pick(rng, *"rcf")
    for image in truth["images"]:
        for key in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[key] = [label for label in labels if rng.random() < 0.4]
    if by_image := iou_type == "bbox" and rng.random() < 0.3:
        bad = {
            "image_id": 1,
            "category_id": labels[0],
            "id": 1,
            "bbox": [0, 0, -1, 1],
            "area": 1,
            "iscrowd": 0,
        }
        truth["annotations"].append(bad)
    truth, results = (pick(rng, side, written(name, side)) for name, side in (("t", truth), ("r", results)))
    arguments = truth, results, iou_type, lvis_style, pick(rng, None, None, [300], [1, 2, 3, 50])

    (ours, our_lines), (real, lines) = (
        as_ultralytics_calls(api, *arguments) for api in (_faster_coco_eval, faster_coco_eval)
    )
    assert matched_at_once(ours) != by_image
    assert list(ours.stats_as_dict) == list(real.stats_as_dict)
    assert ours.stats_as_dict == pytest.approx(real.stats_as_dict, abs=1e-12)
    np.testing.assert_allclose(ours.stats, real.stats, atol=1e-12)
    assert our_lines == lines
