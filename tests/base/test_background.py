"""Work on a second thread."""

import threading

import pytest

from boxscore._base.background import meanwhile


@pytest.mark.parametrize(("threads", "is_elsewhere"), [(1, False), (2, True)])
def test_work_takes_a_second_thread_only_if_it_may(threads, is_elsewhere):
    with meanwhile(threading.get_ident, threads) as result:
        assert (result() != threading.get_ident()) == is_elsewhere


def test_a_failure_is_raised_to_the_caller():
    with meanwhile(lambda: 1 / 0, 2) as result, pytest.raises(ZeroDivisionError):
        result()


def test_work_is_done_even_if_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with meanwhile(lambda: 7, 2) as result:
        assert result() == 7


def test_the_thread_ends_with_a_block_that_fails():
    release, done = threading.Event(), []
    with pytest.raises(KeyError), meanwhile(lambda: done.append(release.wait()), 2):  # noqa: PT012
        release.set()
        raise KeyError
    assert done == [True]
