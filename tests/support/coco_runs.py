"""Runs the same code on pycocotools and on its drop-in, and compares what they give."""

import contextlib
import copy
import io
import re
import warnings
from types import SimpleNamespace

import numpy as np
from pycocotools import coco, cocoeval, mask

from boxscore import BoxscoreWarning
from boxscore.compat.pycocotools import coco as our_coco
from boxscore.compat.pycocotools import cocoeval as our_cocoeval
from boxscore.compat.pycocotools import mask as our_mask

REAL = SimpleNamespace(COCO=coco.COCO, COCOeval=cocoeval.COCOeval, mask=mask)
OURS = SimpleNamespace(COCO=our_coco.COCO, COCOeval=our_cocoeval.COCOeval, mask=our_mask)


def indexed(api, dataset):
    made = api.COCO()
    made.dataset = dataset
    made.createIndex()
    return made


def evaluation(api, truth, results, iou_type="bbox", kind=None):
    truths = api.COCO(truth) if isinstance(truth, str) else indexed(api, truth)
    return (kind or api.COCOeval)(truths, truths.loadRes(results), iou_type)


def matched_at_once(run):
    """Going image by image leaves the details behind."""
    return "ious" not in vars(run)


def scored(run, **params):
    for name, value in params.items():
        setattr(run.params, name, value)
    run.evaluate()
    run.accumulate()
    return run


def tables(run):
    return {key: run.eval[key] for key in ("precision", "recall", "scores", "counts")}


def summarized(run):
    run.summarize()
    return run.stats, tables(run)


def agree(caller, *data):
    """Asserts that `caller(api, *data)` returns and prints the same with both. Returns our warning codes."""
    outcomes = []
    for api in (REAL, OURS):
        with (
            contextlib.redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            value = caller(api, *copy.deepcopy(data))
        outcomes.append((value, re.sub(r"t=[\d.]+s", "", printed.getvalue()).splitlines()))
    assert_same(outcomes[1], outcomes[0])
    return {warning.message.code for warning in caught if warning.category is BoxscoreWarning}


def assert_same(ours, real, place=""):
    """To the bit, with the same containers, keys, shapes and array types."""
    if isinstance(real, np.ndarray):
        assert isinstance(ours, np.ndarray), place
        assert (ours.dtype, ours.shape) == (real.dtype, real.shape), place
        assert np.array_equal(ours, real, equal_nan=real.dtype.kind == "f"), (
            f"{place}: {ours[ours != real]} != {real[ours != real]}"
        )
    elif isinstance(real, dict):
        assert isinstance(ours, type(real)), place
        assert ours.keys() == real.keys(), place
        for key, value in real.items():
            assert_same(ours[key], value, f"{place}[{key!r}]")
    elif isinstance(real, list | tuple):
        assert (type(ours), len(ours)) == (type(real), len(real)), place
        for index, (one, other) in enumerate(zip(ours, real, strict=True)):
            assert_same(one, other, f"{place}[{index}]")
    else:
        assert ours == real or (ours != ours and real != real), place
