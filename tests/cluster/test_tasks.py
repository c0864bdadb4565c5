"""Trees, exchanges, errors and a cluster that goes away."""

import itertools
import operator
import time
from functools import partial, reduce

import pytest

import boxscore
from boxscore._cluster import tasks as module
from boxscore._cluster.tasks import Tasks
from clusters import becomes_idle, loopback_cluster


@pytest.fixture(scope="module")
def threaded():
    with loopback_cluster(n_workers=1, processes=False) as client:
        yield client


def values(tasks, items):
    return tasks.submit("value", ((partial(module._same, item), ()) for item in items))


def test_a_tree_keeps_the_order(threaded, monkeypatch):
    monkeypatch.setattr(module, "_FAN", 3)
    tasks = Tasks(threaded)
    total = tasks.tree("sum", partial(reduce, operator.add), values(tasks, "abcdefghijk"))
    assert tasks.result(total) == "abcdefghijk"


def test_an_exchange_in_stages_keeps_the_order(threaded, monkeypatch):
    monkeypatch.setattr(module, "_FAN", 2)
    tasks = Tasks(threaded)
    dicts = [{key: [at, at] for key in range(0, 14, 2) if key != at} for at in range(7)] + [{}]
    found = tasks.exchange("move", values(tasks, dicts), [list(each) for each in dicts])
    assert all(len(futures) < 6 for futures in found.values())
    assert {key: list(itertools.chain(*tasks.results(futures))) for key, futures in found.items()} == {
        key: [item for each in dicts for item in each.get(key, ())] for key in range(0, 14, 2)
    }


def test_an_exchange_does_not_grow_as_the_square():
    class Counted(Tasks):
        count = 0

        def submit(self, name, calls):
            calls = list(calls)
            self.count += len(calls)
            return calls

    tasks = Counted(None)
    assert len(tasks.exchange("move", range(1000), [range(1000)] * 1000)) == 1000
    assert tasks.count < 50 * 1000


def test_the_first_error_is_raised_and_cancels_the_rest(threaded):
    def work():
        with Tasks(threaded) as tasks:
            calls = [partial(boxscore.Protocol.preset, name) for name in ("coco", "first", "second")]
            calls += [partial(time.sleep, 0.2)] * 200
            list(tasks.results(tasks.submit("work", ((call, ()) for call in calls))))

    with pytest.raises(boxscore.InputError, match="first") as refusal:
        work()
    assert type(refusal.value) is boxscore.InputError
    assert becomes_idle(threaded)


def test_an_error_leaves_the_callers_own_futures(threaded):
    own = threaded.submit(int, "7")

    def work():
        with Tasks(threaded) as tasks:
            first = values(tasks, ["unknown"])
            # Only its dependent wants the task in the middle.
            last = tasks.map("preset", boxscore.Protocol.preset, tasks.map("text", str, first))
            tasks.result(last[0])

    with pytest.raises(boxscore.InputError, match="unknown"):
        work()
    assert threaded.submit(operator.neg, own).result(10) == -7


def test_a_refusal_passes_through_tasks_and_is_not_logged(threaded):
    tasks = Tasks(threaded)
    refused = tasks.map("preset", boxscore.Protocol.preset, values(tasks, ["coco", "first", "second"]))
    with pytest.raises(boxscore.InputError, match="first"):
        tasks.result(tasks.tree("list", list, refused))
    # A worker logs each task that fails.
    assert [future.exception() for future in refused] == [None] * 3


def test_a_cluster_that_has_gone_is_refused(monkeypatch):
    monkeypatch.setattr(module, "_GRACE_SECONDS", 0.05)
    monkeypatch.setattr(module, "_POLL_SECONDS", 0.05)
    with loopback_cluster(n_workers=1, processes=False) as client:
        tasks = Tasks(client)
        assert tasks.threads() == 1
        client.cluster.scale(0)
        while client.nthreads():
            time.sleep(0.02)
        with pytest.raises(boxscore.InputError, match="has had no worker"):
            tasks.result(tasks.share("value", 1))
    with pytest.raises(boxscore.InputError, match="client is closed"):
        tasks.share("value", 1)
