"""Past its share of the memory budget, a ledger goes to disk. Budgets are tiny here, and no bit changes."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore import _core
from boxscore._detection.scores import Scores
from scoring import crowded, evaluate, evaluator_for, in_partitions, quietly, summary

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, or sets Linux's limits")
PRESETS = ["coco", "voc07", "voc12", "yolov5", "ultralytics"]


def is_spilled(evaluator):
    return any(ledger.is_spilled for ledger in evaluator._ledgers.stored())


def figures(result):
    """What the partitions give, as a value that is equal only for equal bits."""
    scores = result._scores
    lines = [scores.summary.pr_lines(at) for at in {0, len(result.protocol.iou_thresholds) - 1}]
    capped = [str(scores.table(kind, 1).column(0, 0)) for kind in ("ap", "recall")]
    return summary(result), capped, [[line.tobytes() for line in each] for each in lines]


def by_image(data, step):
    """Flat columns, `step` images at a time."""
    for first in range(0, data[0]["image_ids"].max() + 1, step):
        yield [
            {key: values[side["image_ids"] // step == first // step] for key, values in side.items()}
            for side in data
        ]


def filled(data, step=10, **options):
    evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, **options)
    for batch in by_image(data, step):
        evaluator.update(*batch)
    return evaluator


def computed(evaluator):
    return summary(quietly(evaluator.compute))


@pytest.fixture
def open_spills(tmp_path, monkeypatch):
    """Lists this process's descriptors of temporary files."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def listed():
        gc.collect()
        links = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
        return [link for link in links if link.startswith(f"{tmp_path}/") and link.endswith("(deleted)")]

    return listed


@given(
    strategies.scenes(ids=("int", "text", "mixed")),
    strategies.protocols(),
    st.booleans(),
    st.sampled_from([1, 5000]),
    st.sampled_from([1, 2, 5, 1000]),
    st.randoms(),
)
def test_any_budget_and_partitions_give_the_bits_of_a_whole_ranking(
    scene, protocol, with_ids, budget, size, random
):
    images = list(zip(*strategies.as_mappings(scene), strict=True))
    random.shuffle(images)
    whole, small = (
        evaluator_for(scene, protocol, keep_boxes=False, memory_budget=each) for each in (None, budget)
    )
    for truth, predictions, id in images + images[:1]:
        for evaluator in (whole, small):
            evaluator.update([truth], [predictions], image_ids=[id] if with_ids else None)
    assert is_spilled(small) or budget > 1 or not images
    expected = figures(quietly(whole.compute))
    assert figures(in_partitions(quietly(small.compute), size)) == expected
    assert figures(quietly(pickle.loads(pickle.dumps(small)).compute)) == expected


@pytest.mark.parametrize("protocol", PRESETS)
@pytest.mark.parametrize(("classes", "decimals"), [(1, 0), (1, 6), (7, 2), (900, 3)])
def test_one_class_many_classes_and_scores_that_all_tie(protocol, classes, decimals):
    data = crowded(classes, images=60)
    data[1]["scores"] = (0.5 + np.random.default_rng(0).random(9000) / 2).round(decimals)
    small = filled(data, protocol=protocol, memory_budget="100KB")
    cut = in_partitions(quietly(small.compute), 700)
    assert is_spilled(small)
    assert figures(cut) == figures(quietly(filled(data, protocol=protocol).compute))
    assert not cut._scores.summary.is_ranked


def test_more_thresholds_than_a_word_and_more_patterns_than_a_block():
    protocol = boxscore.Protocol.preset("coco").replace(iou_thresholds=np.linspace(0.05, 0.95, 70).tolist())
    data = crowded(1, images=2000)
    spilled = evaluate(data, protocol=protocol, keep_boxes=False, memory_budget="8MB", threads=2)
    assert spilled._scores.ledger.is_spilled
    assert spilled.metrics() == evaluate(data, protocol=protocol, threads=2).metrics()


def test_questions_that_rank_the_whole_read_it_back():
    data = crowded(3, images=300)
    whole, spilled = (evaluate(data, keep_boxes=False, memory_budget=budget) for budget in (None, 1))
    assert spilled._scores.ledger.is_spilled
    assert spilled.pr_curve().precision.tolist() == whole.pr_curve().precision.tolist()
    assert str(quietly(spilled.bootstrap, resamples=20)) == str(quietly(whole.bootstrap, resamples=20))
    assert summary(spilled.subset([3, 200, 299])) == summary(whole.subset([3, 200, 299]))
    assert summary(pickle.loads(pickle.dumps(spilled))) == summary(whole)


@pytest.mark.parametrize("budget", [1, 6000])
def test_a_class_that_a_later_batch_respells(budget):
    def image(label, shift):
        return {"boxes": [[shift, 0, 9, 9]] * len(label), "labels": label, "scores": [0.5] * len(label)}

    batches = [(["ant"], ["ant", "cat", "CAT"]), (["Cat"], ["Cat"]), (["bee"], ["cat", "bee"])] * 3
    results = []
    for each in (None, budget):
        evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=each)
        for number, (true, predicted) in enumerate(batches):
            truth = {"boxes": [[0, 0, 9, 9]], "labels": true}
            evaluator.update([truth], [image(predicted, number % 5)], image_ids=[number])
        results.append(in_partitions(quietly(evaluator.compute), 2))
    assert is_spilled(evaluator)
    assert results[0].per_class()["label"] == ["Cat", "ant", "bee"]
    assert figures(results[1]) == figures(results[0])


def test_coco_truth_in_a_later_batch_changes_the_order_of_text_ids():
    box = {"category_id": 1, "bbox": [0, 0, 9, 9]}
    truth = [{"boxes": [[0, 0, 9, 9]], "labels": [1]}] * 2
    found = [{"boxes": [[shift, 0, 9, 9]], "labels": [1], "scores": [0.5]} for shift in (0, 50)]
    maps = []
    for budget in (None, 1):
        evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=budget)
        evaluator.update(truth, found, image_ids=["a/9.jpg", "a/10.jpg"])
        before = in_partitions(quietly(evaluator.compute), 1).map
        evaluator.update({"images": [{"id": "z"}], "annotations": [{"image_id": "z", **box}]}, [])
        maps.append((before, in_partitions(quietly(evaluator.compute), 1).map))
    assert maps[0] == maps[1] == (pytest.approx(51 / 101), pytest.approx(17 / 101))


def test_merging_spilled_evaluators_that_overlap():
    data = crowded(3, images=60)
    batches, parts = list(by_image(data, 10)), []
    for some in (batches[:4], batches[2:]):
        parts.append(boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget="200KB"))
        for batch in some:
            parts[-1].update(*batch)
    assert all(map(is_spilled, parts))
    assert computed(parts[0].merge(pickle.loads(pickle.dumps(parts[1]))).gather()) == computed(filled(data))
    batches[0][1]["scores"] += 1e-3
    with pytest.raises(boxscore.InputError, match="image 0 is given twice"):
        parts[0].update(*batches[0])


def test_ranks_gather_in_rounds(monkeypatch):
    """Threads stand in for the ranks. The second has fewer rounds, and the third has no images."""
    data, barrier, sent, sizes = crowded(3, images=60), threading.Barrier(3, timeout=60), {}, []

    def all_gather_object(values, value, group):
        sent[group] = pickle.dumps(value)
        sizes.append(len(sent[group]))
        barrier.wait()
        values[:] = [pickle.loads(sent[rank]) for rank in range(3)]
        barrier.wait()

    calls = {"is_available": lambda: True, "is_initialized": lambda: True, "get_world_size": lambda _: 3}
    distributed = SimpleNamespace(**calls, all_gather_object=all_gather_object)
    monkeypatch.setitem(sys.modules, "torch.distributed", distributed)
    ranks = [boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget="40KB") for _ in range(3)]
    for number, batch in enumerate(by_image(data, 5)):
        ranks[number % 3 == 0].update(*batch)
    with ThreadPoolExecutor(3) as pool:
        gathered = list(pool.map(lambda rank: ranks[rank].gather(rank), range(3)))
    assert all(map(is_spilled, gathered))
    assert max(sizes) < len(pickle.dumps(ranks[0])) / 3
    assert set(map(computed, gathered)) == {computed(filled(data, step=5))}


def test_the_budget_that_counts_in_a_merge_is_the_receivers(tmp_path):
    data = crowded(3, images=60)
    filled(data, memory_budget="1TB").save(tmp_path / "large.state")
    filled(data, memory_budget=1).save(tmp_path / "small.state")
    for name, budget in (("large", "20KB"), ("small", None)):
        loaded = boxscore.Evaluator.load(tmp_path / f"{name}.state")
        assert is_spilled(loaded) == (name == "small")
        merged = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=budget).merge(loaded)
        assert is_spilled(merged)
        assert computed(merged) == computed(filled(data))


def test_a_batch_of_several_runs_is_saved_whole(tmp_path):
    data = crowded(3, images=500)
    evaluator = filled(data, step=500, memory_budget=1)
    evaluator.save(tmp_path / "state")
    assert computed(boxscore.Evaluator.load(tmp_path / "state")) == computed(filled(data, step=500))


def test_a_corrupt_state_is_refused_while_it_spills(tmp_path):
    filled(crowded(2, images=2), step=1, memory_budget=1).save(path := tmp_path / "state")
    whole = path.read_bytes()
    for at in range(20, len(whole), 41):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        with pytest.raises(boxscore.InputError, match="corrupt"):
            boxscore.Evaluator.load(path)


def test_small_batches_leave_little():
    evaluator = filled(crowded(3, images=200), step=1, memory_budget="200KB")
    [ledger] = evaluator._ledgers.stored()
    assert ledger.batches < 50
    assert sys.getsizeof(ledger) < 120_000


@linux
def test_files_go_with_the_last_evaluator_or_result(open_spills):
    evaluator = filled(crowded(3, images=60), step=1, memory_budget=1)
    assert 0 < len(open_spills()) <= 20
    result = quietly(evaluator.compute)
    evaluator.reset()
    assert open_spills()
    assert result.ar(max_detections=7) > 0
    del result
    assert not open_spills()


@linux
def test_an_interrupted_merge_changes_nothing_and_leaves_no_file(open_spills):
    image = {"boxes": np.ones((100, 4)), "labels": np.zeros(100, int), "scores": np.arange(100) / 100}
    part = boxscore.Evaluator(box_format="xywh", keep_boxes=False)
    part.update([image] * 1000, [image] * 1000)
    merged = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget="1MB")

    def interrupt(*_):
        if open_spills():
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        with pytest.raises(KeyboardInterrupt):
            merged.merge(*[part] * 300)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert not open_spills()
    assert quietly(merged.compute).to_dict()["images"] == 0


def test_ranking_counts_its_progress():
    [ledger] = filled(crowded(3, images=20), memory_budget=1)._ledgers.stored()
    size = Scores(boxscore.Protocol.preset("coco"), ledger).size
    assert _core.current_progress() == ("predictions ranked", size, size)


@linux
def test_merging_many_keeps_few_files_open(open_spills):
    data = crowded(3, images=40)
    merged = boxscore.Evaluator(box_format="xywh", keep_boxes=False)
    for batch in by_image(data, 1):
        part = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=1)
        part.update(*batch)
        merged.merge(part)
    assert len(open_spills()) <= 20
    assert computed(merged) == computed(filled(data, step=1))


@linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_evaluator_and_its_parent_spill_apart():
    data = crowded(3, images=60)
    batches, fork = list(by_image(data, 10)), multiprocessing.get_context("fork")
    evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=1)
    evaluator.update(*batches[0])
    (receiver, sender), turn = fork.Pipe(), fork.Event()

    def child():
        turn.wait()
        for batch in batches[:0:-1]:
            evaluator.update(*batch)
        sender.send(quietly(evaluator.compute).metrics())

    (process := fork.Process(target=child)).start()
    for batch in batches[1:]:
        evaluator.update(*batch)
    turn.set()
    assert receiver.poll(60)
    assert str(receiver.recv()) == str(quietly(filled(data).compute).metrics())
    process.join()
    assert computed(evaluator) == computed(filled(data))


def run_limited(script, tmp_path):
    """Limits bind a whole process, so the script has one of its own."""
    opening = f"""
        import os, resource, sys
        sys.dont_write_bytecode = True
        sys.path[:0] = {[str(Path(__file__).parent), *sys.path]!r}
        import boxscore, pytest
        from {Path(__file__).stem} import *
    """
    code = textwrap.dedent(opening) + textwrap.dedent(script)
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@linux
def test_a_full_disk_and_too_little_memory_are_clear_errors(tmp_path):
    script = """
        data = crowded(3, images=60)
        first, *later = by_image(data, 20)
        evaluator = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget="160KB")
        evaluator.update(*first)
        state, before = pickle.dumps(filled(data, memory_budget=1)), computed(evaluator)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, -1))
        for call in (lambda: evaluator.update(*later[0]), lambda: pickle.loads(state)):
            with pytest.raises(boxscore.InputError, match="temporary folder .* TMPDIR") as caught:
                call()
            assert caught.value.code == "limit"
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        assert computed(evaluator) == before
        for batch in later:
            evaluator.update(*batch)
        assert computed(evaluator) == computed(filled(data, step=20))

        truth = [{"boxes": [[0, 0, 9, 9]], "labels": [0]}] * 1000
        found = [{"boxes": np.ones((100, 4)), "labels": np.zeros(100, int), "scores": np.arange(100) / 100}]
        part = boxscore.Evaluator(box_format="xywh", keep_boxes=False, memory_budget=1, threads=1)
        part.update(truth, found * 1000)
        result = quietly(part.gather().merge(*[part] * 29).compute)
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 60_000_000, -1))
        with pytest.raises(boxscore.InputError, match="ranks all 3000000 predictions in memory"):
            result.bootstrap(resamples=20)
        with pytest.raises(MemoryError):
            pickle.dumps(result)
        assert result.ap(max_detections=5) == 0
    """
    run_limited(script, tmp_path)
