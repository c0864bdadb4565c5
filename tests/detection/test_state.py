"""Saved state, and evaluators that come together from several ranks."""

import copy
import json
import os
import pickle
import subprocess
import sys
import zlib
from types import SimpleNamespace

import pytest
from hypothesis import given

import boxscore
import strategies
from locations import DATA
from scoring import as_then, bits, crowded, evaluator_for, quietly

STATES = DATA / "states"


def filled(**options):
    evaluator = boxscore.Evaluator(box_format="xywh", **options)
    evaluator.update(*crowded(3, images=4))
    return evaluator


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols())
def test_a_loaded_evaluator_goes_on_where_it_stopped(tmp_path_factory, scene, protocol):
    truth, predictions, ids = strategies.as_mappings(scene)
    evaluator, path = evaluator_for(scene, protocol), tmp_path_factory.mktemp("state") / "saved"
    evaluator.update(truth[:1], predictions[:1], image_ids=ids[:1])
    evaluator.save(path)
    others = [boxscore.Evaluator.load(path), pickle.loads(pickle.dumps(evaluator)), copy.copy(evaluator)]
    for each in (evaluator, *others):
        each.update(truth, predictions, image_ids=ids)
    assert {bits(quietly(each.compute)) for each in others} == {bits(quietly(evaluator.compute))}
    assert repr(others[0]) == repr(evaluator)


@pytest.mark.parametrize("path", sorted(STATES.glob("*.state")), ids=lambda path: path.stem)
def test_released_states_open_whole(path):
    """Each state has beside it what its release computed. Neither is ever written again."""
    result = quietly(boxscore.Evaluator.load(path).compute)
    then = json.loads(path.with_suffix(".json").read_text())
    assert as_then(result.to_dict(), then) == then


def test_every_format_version_has_a_fixture(tmp_path):
    filled().save(tmp_path / "saved")
    opening = (tmp_path / "saved").read_bytes().partition(b"\n")[0]
    assert opening in {path.read_bytes().partition(b"\n")[0] for path in STATES.glob("*.state")}


def test_damaged_and_newer_files_are_refused(tmp_path):
    filled().save(tmp_path / "saved")
    whole = (tmp_path / "saved").read_bytes()

    def refused(data, message):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(boxscore.InputError, match=message):
            boxscore.Evaluator.load(tmp_path / "bad")

    for at in [*range(40), *range(40, len(whole), 499), len(whole) - 1]:
        refused(whole[:at], "bad .*truncated")
        refused(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :], "bad .*corrupt")
    refused(whole + b"\n", "corrupt")
    refused(whole.replace(b"state 2", b"state 3", 1), "newer.*upgrade")
    refused(pickle.dumps(filled()), "not a saved evaluator")
    refused(b"boxscore state 1\n\xc0" + zlib.crc32(b"\xc0").to_bytes(4, "little"), "corrupt")
    with pytest.raises(boxscore.InputError, match=r"cannot read .*absent"):
        boxscore.Evaluator.load(tmp_path / "absent")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_a_named_pipe_is_opened_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    code = f"import boxscore; boxscore.Evaluator.load({str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as loader:
        try:
            path.write_bytes(b"something else\n")
            assert "is not a saved evaluator" in loader.communicate(timeout=60)[1]
        finally:
            loader.kill()


def test_a_failed_save_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    for path in (tmp_path / "taken", tmp_path / "absent" / "saved"):
        with pytest.raises(boxscore.InputError, match="cannot write"):
            filled().save(path)
    assert [path.name for path in tmp_path.rglob("*")] == ["taken"]


def rank(ids, *, score=0.9, left=0, with_ids=True, **options):
    evaluator = boxscore.Evaluator(box_format="xywh", **options)
    for id in ids:
        image = {"boxes": [[left, id, 10, 10]], "labels": [0]}
        evaluator.update([image], [{**image, "scores": [score]}], image_ids=[id] if with_ids else None)
    return evaluator


@pytest.fixture
def gathered(monkeypatch):
    """Stands in for the transport alone; tests/frameworks has two real processes."""

    def gather(*ranks):
        def all_gather_object(states, _, group):
            states[:] = [each._dump() for each in ranks]

        calls = {"is_available": lambda: True, "is_initialized": lambda: True}
        calls.update(get_world_size=lambda _: len(ranks), all_gather_object=all_gather_object)
        monkeypatch.setitem(sys.modules, "torch.distributed", SimpleNamespace(**calls))
        return ranks[0].gather()

    return gather


@pytest.mark.parametrize("keep_boxes", [True, False])
def test_a_padded_image_counts_once(gathered, keep_boxes):
    ranks = [rank(ids, keep_boxes=keep_boxes) for ids in ([0, 2], [1, 0], [])]
    assert gathered(*ranks).compute().to_dict() == rank([0, 1, 2], keep_boxes=keep_boxes).compute().to_dict()
    assert ranks[0].compute().to_dict()["images"] == 2


def test_a_padded_image_may_be_predicted_a_little_differently(gathered):
    with pytest.warns(boxscore.BoxscoreWarning, match="1 image.* different predictions"):
        assert gathered(rank([0]), rank([0], score=0.8)).compute().best_threshold().confidence == 0.9
    with pytest.raises(boxscore.InputError, match="image 0 is given twice, with different predictions"):
        rank([0]).merge(rank([0], score=0.8))


def test_ranks_that_disagree_are_refused(gathered):
    with pytest.raises(boxscore.InputError, match="image 0 is given twice, for two different images"):
        gathered(rank([0]), rank([0], left=5))
    with pytest.raises(boxscore.InputError, match="one protocol"):
        gathered(rank([0]), rank([], protocol="voc12"))


def test_without_ids_what_may_be_padding_is_refused(gathered):
    with pytest.raises(boxscore.InputError, match="count twice; give image_ids"):
        gathered(rank([0, 2], with_ids=False), rank([1, 0], with_ids=False))


@pytest.mark.parametrize("images", [([0, 2], [1, 3]), ([0, 2], [0])])
def test_without_ids_ranks_that_were_not_padded_are_gathered(gathered, images):
    whole = gathered(*(rank(ids, with_ids=False) for ids in images))
    assert whole.compute().to_dict()["images"] == sum(map(len, images))


def test_without_a_process_group_gather_is_a_copy():
    evaluator = rank([0])
    other = evaluator.gather()
    evaluator.reset()
    assert other.compute().to_dict()["images"] == 1
