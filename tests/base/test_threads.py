"""The limit on threads that the environment sets."""

import os

import pytest

import boxscore
from boxscore import _core
from locations import EXAMPLE


@pytest.fixture
def cores(monkeypatch):
    for name in ("BOXSCORE_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    return _core.default_threads()


@pytest.mark.parametrize(
    ("ours", "openmp", "limit"),
    [
        ("1", "2", 1),
        (" 2 ", "1", 2),
        ("", "1", 1),
        ("", "1,4", 1),
        ("", "many", 9999),
        ("", "0", 9999),
        ("9999", "1", 9999),
    ],
)
def test_ours_comes_before_openmps_and_neither_passes_the_cores(cores, monkeypatch, ours, openmp, limit):
    monkeypatch.setenv("BOXSCORE_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert _core.default_threads() == min(cores, limit)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity to set")
def test_only_the_allowed_cores_count(cores, monkeypatch):
    monkeypatch.setenv("BOXSCORE_THREADS", "8")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert _core.default_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("value", ["0", "-1", "two"])
def test_a_limit_that_is_no_count_is_refused(monkeypatch, value):
    monkeypatch.setenv("BOXSCORE_THREADS", value)
    with pytest.raises(boxscore.InputError, match=f'BOXSCORE_THREADS is "{value}"'):
        boxscore.evaluate(EXAMPLE / "truth.json", EXAMPLE / "predictions.json")
