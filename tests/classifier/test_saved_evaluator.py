"""`ClassifierEvaluator.save`, `load` and `gather`."""

import json
import pickle
import sys
import zipfile
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas
import pytest

from boxscore import ClassifierEvaluator, Evaluator, InputError
from locations import DATA
from scoring import as_then, quietly

RANDOM = np.random.default_rng(0)
SOFTMAX = RANDOM.dirichlet(np.ones(3), 11)
NUMBERS = np.arange(11) % 3
WORDS = np.array(["cat", "dog", "émeu"])
# The evaluator's arguments, and those of its updates.
KINDS = {
    "binary": (
        {"threshold": Fraction(1, 3)},
        {"truth": NUMBERS == 0, "scores": SOFTMAX[:, 0].astype("f4")},
    ),
    "named": ({"classes": {np.int64(2): "c", 0: "a", 1: "b"}}, {"truth": NUMBERS, "scores": SOFTMAX}),
    "text": (
        {"classes": WORDS},
        {"truth": WORDS[NUMBERS].tolist(), "scores": SOFTMAX, "weights": SOFTMAX[:, 1]},
    ),
    "labels": ({}, {"truth": WORDS[NUMBERS], "predicted": WORDS[SOFTMAX.argmax(1)].astype(object)}),
    "huge": ({"positive": 2**70}, {"truth": [2**70 * int(n == 1) for n in NUMBERS], "scores": SOFTMAX[:, 0]}),
    "titled": ({}, {"truth": WORDS[NUMBERS], "scores": pandas.DataFrame(SOFTMAX, columns=WORDS[::-1])}),
    "lists": ({}, {"truth": NUMBERS, "scores": pandas.Series(SOFTMAX.tolist())}),
    "multi-label": ({}, {"truth": RANDOM.random((11, 3)) < 0.5, "scores": SOFTMAX}),
    "maps": ({}, {"truth": RANDOM.integers(0, 3, (11, 4, 5)), "scores": RANDOM.random((11, 3, 4, 5))}),
    "binned": ({"bins": 4, "classes": range(3)}, {"truth": NUMBERS, "scores": SOFTMAX}),
}


def fed(kind, items, step=2):
    settings, arguments = KINDS[kind]
    evaluator = ClassifierEvaluator(**settings)
    for start in range(0, len(items), step):
        rows = list(items[start : start + step])
        picked = {
            key: [values[row] for row in rows] if isinstance(values, list) else values.take(rows, axis=0)
            for key, values in arguments.items()
        }
        evaluator.update(**picked)
    return evaluator


def figures(evaluator):
    return quietly(evaluator.compute).to_dict()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cut", [0, 7])
def test_a_loaded_evaluator_goes_on_where_the_saved_one_stopped(kind, cut, tmp_path):
    for _ in range(2):
        fed(kind, range(cut)).save(tmp_path / "saved")
    loaded = ClassifierEvaluator.load(tmp_path / "saved")
    assert figures(loaded.merge(fed(kind, range(cut, 11))).gather(dataset_size=11)) == figures(
        fed(kind, range(11))
    )


@pytest.mark.parametrize(
    "path", sorted((DATA / "pickles").glob("classifier-*.pickle")), ids=lambda path: path.stem
)
def test_a_released_pickle_can_be_saved(path, tmp_path):
    released = pickle.loads(path.read_bytes())
    released.save(tmp_path / "saved")
    assert figures(ClassifierEvaluator.load(tmp_path / "saved").gather()) == figures(released)


@pytest.mark.parametrize("name", ["2-text", "2-binned"])
def test_a_file_of_each_format_loads(name):
    path = DATA / "classifier-states" / f"{name}.state"
    then = json.loads(path.with_suffix(".json").read_text())
    assert as_then(figures(ClassifierEvaluator.load(path)), then) == then


def test_damage_is_refused_unless_it_changes_nothing(tmp_path):
    path, evaluator = tmp_path / "saved", fed("binned", range(11))
    evaluator.save(path)
    whole, expected, codes = path.read_bytes(), figures(evaluator), []
    for at in range(0, len(whole), 23):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert figures(ClassifierEvaluator.load(path)) == expected
            except InputError as error:
                codes.append(error.code)
    assert set(codes) == {"state"}


def test_other_files_are_neither_loaded_nor_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Evaluator(box_format=None).save("detector")
    np.savez("arrays.npz", scores=SOFTMAX)
    for name in ("detector", "arrays.npz"):
        before = Path(name).read_bytes()
        with pytest.raises(InputError, match="not a saved classifier evaluator"):
            ClassifierEvaluator.load(name)
        with pytest.raises(InputError, match="there already"):
            ClassifierEvaluator().save(name)
        assert Path(name).read_bytes() == before
    with pytest.raises(InputError, match="cannot read"):
        ClassifierEvaluator.load("absent")
    with zipfile.ZipFile("newer", "w") as archive:
        archive.writestr("boxscore-classifier.json", '{"format": 3}')
    with pytest.raises(InputError, match=r"newer has format 3.*upgrade"):
        ClassifierEvaluator.load("newer")


@pytest.fixture
def gathered(monkeypatch):
    """Stands in for the transport alone; tests/frameworks has two real processes."""

    def gather(ranks, **options):
        def all_gather_object(states, _, group):
            states[:] = [pickle.loads(pickle.dumps(each._state())) for each in ranks]

        calls = {"is_available": lambda: True, "is_initialized": lambda: True}
        calls.update(get_world_size=lambda _: len(ranks), all_gather_object=all_gather_object)
        monkeypatch.setitem(sys.modules, "torch.distributed", SimpleNamespace(**calls))
        return ranks[0].gather(**options)

    return gather


def padded(kind, world):
    items = [*range(11), *range(-11 % world)]
    return [fed(kind, items[rank::world]) for rank in range(world)]


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_add_up_and_stay_as_they_are(gathered, kind):
    ranks = [fed(kind, items) for items in ([], range(5), range(5, 11))]
    assert figures(gathered(ranks)) == figures(fed(kind, range(11)))
    assert figures(ranks[1]) == figures(fed(kind, range(5)))
    with pytest.raises(InputError, match="hold 11 items"):
        gathered(ranks, dataset_size=10)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "binned"])
@pytest.mark.parametrize("world", [2, 5])
def test_padding_counts_once_or_is_refused(gathered, kind, world):
    in_order_of_ranks = [item for rank in range(world) for item in range(rank, 11, world)]
    assert figures(gathered(padded(kind, world), dataset_size=11)) == figures(fed(kind, in_order_of_ranks))
    with pytest.raises(InputError, match="dataset_size=len"):
        gathered(padded(kind, world))


def test_a_repeat_is_noticed_through_the_noise_of_logits(gathered):
    logits, ranks = np.random.default_rng(0).normal(0, 3, (3, 1000)), []
    for rows, noise in (([0, 2], 0), ([1, 0], 0.004)):
        ranks.append(ClassifierEvaluator())
        ranks[-1].update(rows, logits[rows] + noise)
    with pytest.raises(InputError, match="dataset_size=len"):
        gathered(ranks)


def test_even_ranks_need_no_size_and_bins_cannot_drop_a_repeat(gathered):
    assert figures(gathered([fed("binned", range(rank, 10, 2)) for rank in (0, 1)])) == figures(
        fed("binned", range(10))
    )
    with pytest.raises(InputError, match="does not pad"):
        gathered(padded("binned", 2), dataset_size=11)
    with pytest.raises(InputError, match="differ in bins"):
        gathered([ClassifierEvaluator(), ClassifierEvaluator(bins=4)])
