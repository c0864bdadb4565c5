"""The entries of evalImgs against pycocotools' dicts."""

import copy
import json
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given

from coco_problems import IOU_TYPES, pick, problem
from coco_runs import OURS, REAL, agree, assert_same, evaluation, tables
from scripts import python
from shape_strategies import seeds

KEYS = "image_id category_id aRng maxDet dtIds gtIds dtMatches gtMatches dtScores gtIgnore dtIgnore".split()  # noqa: SIM905


@pytest.fixture
def data():
    return problem(np.random.default_rng(3), images=8)


def evaluated(api, truth, results, iou_type="bbox", **params):
    run = evaluation(api, truth, results, iou_type)
    vars(run.params).update(params)
    run.evaluate()
    return run


def is_closed(entry):
    return getattr(entry, "_cell", None) is not None


def listed(value):
    return value.tolist()


def absent(entry):
    with pytest.raises(KeyError, match="other"):
        entry["other"]


def matched(entry):
    match entry:
        case {"dtIds": ids}:
            return ids
    return None


USES = {
    "index": lambda entry: entry["dtMatches"],
    "absent": absent,
    "get": lambda entry: entry.get("gtIgnore"),
    "in": lambda entry: "dtScores" in entry,
    "len": len,
    "iter": list,
    "reversed": lambda entry: list(reversed(entry)),
    "keys": lambda entry: list(entry.keys()),
    "values": lambda entry: list(entry.values()),
    "items": lambda entry: list(entry.items()),
    "dict": dict,
    "unpack": lambda entry: {**entry},
    "keywords": lambda entry: (lambda **fields: fields)(**entry),
    "union": lambda entry: entry | {"a": 1},
    "reflected": lambda entry: {"a": 1} | entry,
    "in place": lambda entry: operator.ior(entry, {"dtIds": 1}),
    "update": lambda entry: entry.update(dtScores=[]),
    "set": lambda entry: operator.setitem(entry, "gtIgnore", 1),
    "delete": lambda entry: operator.delitem(entry, "gtIds"),
    "pop": lambda entry: entry.pop("dtIgnore"),
    "popitem": lambda entry: entry.popitem(),
    "setdefault": lambda entry: entry.setdefault("dtIds", 1),
    "clear": lambda entry: (entry.clear(), bool(entry)),
    "repr": repr,
    "equal": lambda entry: (entry == {key: entry[key] for key in KEYS[:4]}, entry == dict(entry)),
    "unequal": lambda entry: operator.ne({key: entry[key] for key in KEYS[:4]}, entry),
    "shallow": lambda entry: [
        twin["dtIgnore"] is entry["dtIgnore"] for twin in (copy.copy(entry), entry.copy())
    ],
    "deep": lambda entry: copy.deepcopy(entry)["dtIgnore"].fill(True),
    "rebuilt": lambda entry: type(entry)(entry.items()),
    "json": lambda entry: json.dumps(entry, default=listed),
    "indented": lambda entry: json.dumps(entry, default=listed, indent=1),
    "match": matched,
}


def test_an_entry_acts_as_its_dict(data):
    def caller(api, truth, results):
        outcomes = {}
        for name, use in USES.items():
            entry = next(filter(None, evaluated(api, truth, results).evalImgs))
            assert isinstance(entry, dict)
            assert is_closed(entry) == (api is OURS)
            outcomes[name] = use(entry), list(entry.items())
        return outcomes

    assert agree(caller, *data) == set()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_entries_are_pickled_as_plain_dicts_with_arrays_of_their_own(data, protocol):
    entries, real = (evaluated(api, *copy.deepcopy(data)).evalImgs for api in (OURS, REAL))
    loaded = pickle.loads(pickle.dumps(entries, protocol))
    assert all(map(is_closed, filter(None, entries)))
    assert_same(real, loaded)
    assert all(list(entry) == KEYS for entry in filter(None, loaded))
    arrays = [
        value for entry in filter(None, loaded) for value in entry.values() if isinstance(value, np.ndarray)
    ]
    for number, array in enumerate(arrays):
        array[...] = number % 2
    assert all((array == number % 2).all() for number, array in enumerate(arrays))


def test_a_pickle_of_entries_loads_without_boxscore(data, tmp_path):
    (tmp_path / "entries").write_bytes(pickle.dumps(np.asarray(evaluated(OURS, *data).evalImgs)))
    script = (
        "import pickle, sys; sys.modules['boxscore'] = None; print(len(pickle.load(open('entries', 'rb'))))"
    )
    assert python(tmp_path, script).stdout == f"{len(data[0]['categories']) * 4 * 8}\n"


def edit(rng, entry):
    """Returns the entry, edited or not, or a copy of it."""
    kind = rng.integers(12)
    if entry is None or kind > 7:
        return entry
    if kind == 0:
        entry["dtIgnore"][:, ::2] = True
    elif kind == 1:
        entry["dtMatches"][1::2] = pick(rng, 0, -3, np.nan)
    elif kind == 2:
        entry["dtScores"].reverse()
    elif kind == 3:
        entry["gtIgnore"] = pick(rng, np.zeros(3, bool), [0, 2], np.array([0.5]))
    elif kind == 4:
        entry.update(dtScores=np.float32(entry["dtScores"]) / 3, dtIgnore=entry["dtIgnore"].astype(int, "F"))
    return (
        pick(rng, entry, entry, dict(entry), None) if kind < 6 else pick(rng, copy.deepcopy, by_pickle)(entry)
    )


def by_pickle(value):
    return pickle.loads(pickle.dumps(value))


@given(rng=seeds)
def test_entries_of_several_runs_in_any_order_edited_or_not(written, rng):
    iou_type = pick(rng, *IOU_TYPES)
    truth, results = problem(rng, iou_type, images=5)
    for record in truth["annotations"]:
        record["id"] = 1000 - 7 * record["id"]
    truth, thresholds = pick(rng, truth, written("t", truth)), np.linspace(0.95, 0, pick(rng, 10, 10, 3, 70))
    caps, seed = pick(rng, [1, 10, 100], [1, 2], [-1, 3]), rng.integers(2**32)

    def caller(api, truth, results):
        rng, pool = np.random.default_rng(seed), []
        for batch in ([1, 2], [5, 3, 4], [2]):
            params = {"imgIds": batch, "iouThrs": thresholds, "maxDets": caps}
            run = evaluated(api, truth, copy.deepcopy(results), iou_type, **params)
            pool += [edit(rng, entry) for entry in run.evalImgs]
        run.params.imgIds = run._paramsEval.imgIds = list(range(6))
        run.evalImgs = list(rng.choice(np.asarray(pool), len(pool)))
        run.accumulate()
        return tables(run), run.evalImgs

    assert agree(caller, truth, results) <= {"negative-cap"}


def test_joining_and_accumulating_open_nothing(data, written):
    run = evaluated(OURS, written("t", data[0]), data[1])
    run.evalImgs = copy.deepcopy(list(np.asarray(run.evalImgs).flatten()))
    run.accumulate()
    assert {entry["image_id"] for entry in run.evalImgs if entry} >= {1, 2, 3}
    assert all(map(is_closed, filter(None, run.evalImgs)))
    assert "anns" not in vars(run.cocoGt)


@pytest.mark.parametrize("duplicate", [lambda run: run, copy.deepcopy, by_pickle])
@pytest.mark.parametrize("in_file", [False, True])
def test_entries_describe_the_records_as_they_were_evaluated(data, written, duplicate, in_file):
    def caller(api, truth, results):
        run = evaluated(api, truth, results)
        for record in [*run.cocoGt.anns.values(), *run.cocoDt.anns.values()]:
            record.update(id=record["id"] + 50, score=0.25, area=5)
            record["bbox"][0] += 30
        run.params.iouThrs[:], run.params.imgIds[:], run.params.maxDets[:], run.cocoDt = 0, [1], [1], None
        return duplicate(run).evalImgs

    assert agree(caller, written("t", data[0]) if in_file else data[0], data[1]) == set()


def test_the_steps_see_what_was_assigned_or_edited_between_them(data):
    def caller(api, truth, results):
        run = evaluation(api, truth, results)
        run._prepare()
        cells = [cell for cell in run._gts if run._dts.get(cell)]
        run._dts[cells[0]].append({**run._dts[cells[0]][0], "id": 900, "score": 2})
        run._gts[cells[1]] = [{**truth, "bbox": np.float32(truth["bbox"])} for truth in run._gts[cells[1]]]
        run.ious = {cell: run.computeIoU(*cell) for cell in cells}
        before = [run.evaluateImg(*cell, [0, 1e10], 100) for cell in cells]
        for number, cell in enumerate(cells):
            run.ious[cell] = [] if number == 2 else 1 - run.ious[cell]
            run._gts[cell][0]["ignore"] = number % 2
            run._dts[cell][0].update(area=np.float32(0.1), id=number - 1)
        return before, [run.evaluateImg(*cell, (0, 0.1), 2) for cell in cells], run._gts

    assert agree(caller, *data) == set()


def test_a_key_is_found_if_another_thread_has_just_opened_the_entry(data):
    entry = next(filter(None, evaluated(OURS, *data).evalImgs))
    ids = entry["dtIds"]
    assert entry.__missing__("dtIds") is ids
