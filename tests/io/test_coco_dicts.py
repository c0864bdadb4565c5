"""The fast path for Python's dicts, against the general one, which reads every other mapping."""

import collections
import copy

import numpy as np
import pytest
from hypothesis import given

from boxscore import InputError, _core
from boxscore._io.options import ReadOptions
from coco_problems import pick, problem
from shape_strategies import seeds
from stored_rows import rows_read

ODD_VALUES = [
    *(None, True, 2, 1.0, -0.0, -3, float("nan"), float("inf"), 2**70, "7", "seven", b"7"),
    *(np.float32(0.1), np.int64(1), np.bool_(True), np.array(1.0), {}, [], [[]], [1, 2, 3, 4, 5]),
    *([0, 0, -1, 1], [[0, 0, 9, 0, 9, 9]], [[0, 0, 9, 0, 9, 9], 4], {"size": [2, 2], "counts": b"04"}),
]
ODD_KEYS = [
    "note",
    5,
    "ignore",
    "difficult",
    "score",
    "segmentation",
    "keypoints",
    "poly",
    "angle",
    "file_name",
]


def disturbed(rng, record):
    key = pick(rng, *record)
    kind = pick(rng, "value", "item", "container", "more", "fewer", "renamed")
    if kind == "value":
        record[key] = pick(rng, *ODD_VALUES)
    elif kind == "item" and isinstance(record[key], list) and record[key]:
        record[key] = [pick(rng, *ODD_VALUES), *record[key][1:]]
    elif kind == "container" and key in ("bbox", "keypoints") and isinstance(record[key], list):
        record[key] = pick(rng, tuple, lambda items: np.array(items, object))(record[key])
    if kind in ("fewer", "renamed"):
        del record[key]
    if kind in ("more", "renamed"):
        record[pick(rng, *ODD_KEYS)] = pick(rng, *ODD_VALUES)


def outcome(records, options, ids_only):
    try:
        return _core.read_coco("them", {"annotations": records}, options, ids_only=ids_only).__reduce__()[1]
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("side", ["truth", "prediction"])
@pytest.mark.parametrize(("iou_type", "geometry"), [("bbox", "box"), ("segm", "mask"), ("keypoints",) * 2])
@given(rng=seeds)
def test_dicts_are_read_as_other_mappings_are(side, iou_type, geometry, rng):
    truth, results = problem(rng, iou_type, points=3, shapes=pick(rng, (), (), ["segm"]))
    records = truth["annotations"] if side == "truth" else results
    if records and rng.random() < 0.3:
        key, value = pick(rng, *ODD_KEYS), pick(rng, None, [], 0, 1)
        records = [{key: value, **record} for record in records]
    for ids_only in (False, True):
        for _ in range(4):
            changed = copy.deepcopy(records)
            for _ in range(pick(rng, 1, 2) if records else 0):
                disturbed(rng, pick(rng, *changed))
            options = ReadOptions(
                side=side,
                geometry=pick(rng, geometry, geometry, "box", "rotated"),
                infer_geometry=side == "prediction" and not ids_only and rng.random() < 0.3,
                drop_invalid=rng.random() < 0.5,
            )
            others = list(map(collections.UserDict, changed))
            assert outcome(changed, options, ids_only) == outcome(others, options, ids_only)


def test_a_subclass_of_dict_is_asked_for_its_values_and_gains_no_keys():
    class Halved(collections.defaultdict):
        def __getitem__(self, key):
            return super().__getitem__(key) / 2 if key == "score" else super().__getitem__(key)

    record = Halved(list, image_id=1, category_id=2, bbox=[0, 0, 3, 4], score=0.5)
    assert rows_read([record], "prediction") == [(1, 2, [0, 0, 3, 4], 0.25, 0)]
    assert len(record) == 4
