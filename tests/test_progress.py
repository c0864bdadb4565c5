"""What the command shows while it works, and the sizes that a memory budget may be given as."""

import pytest

import boxscore
from boxscore._base.arguments import byte_count
from boxscore._cli.progress import Meter


def test_a_rate_counts_from_when_its_stage_was_first_seen():
    meter = Meter()
    assert meter.text("rows read", 0, 0, 10.0) == ""
    assert meter.text("rows read", 5_000_000, 0, 12.0) == ", 5.0M rows read, 2.5M/s"
    assert meter.text("resamples drawn", 100, 1000, 13.0) == ", 100 of 1,000 resamples drawn"
    assert meter.text("resamples drawn", 400, 1000, 15.0) == ", 400 of 1,000 resamples drawn, 150/s"


@pytest.mark.parametrize(
    ("given", "size"),
    [(7, 7), (2e9, 2 * 10**9), ("500MB", 5 * 10**8), (" 4 g ", 4 * 10**9), ("1.5GiB", 3 << 29), ("64", 64)],
)
def test_a_size_is_read_as_people_type_it(given, size):
    assert byte_count(given, "memory_budget") == size


@pytest.mark.parametrize("given", ["", "lots", "1,5GB", "-1GB", "0MB", 0, True, 0.5, "9" * 400])
def test_a_budget_that_is_no_size_is_refused(given):
    with pytest.raises(boxscore.InputError, match="memory_budget"):
        boxscore.Evaluator(box_format=None, keep_boxes=False, memory_budget=given)


def test_a_budget_that_could_not_be_kept_is_refused():
    with pytest.raises(boxscore.InputError, match="keep_boxes=False"):
        boxscore.Evaluator(box_format=None, memory_budget="1GB")
