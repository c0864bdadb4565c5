"""Standard output and error that are closed, broken or full."""

import os
import sys

import pytest

from boxscore._cli import main
from reports import FILES

EVAL = ["eval", *map(str, FILES)]
PASSING, FAILING = ([*EVAL, "--fail-under", f"map={limit}"] for limit in (0.01, 0.99))


def unwritable(kind):
    if kind == "closed":
        return None
    if kind == "full" and not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    if kind == "full":
        return open("/dev/full", "w")
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "w")


def status(words, name, kind):
    stream = unwritable(kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, name, stream)
        code = main(words)
    # Closing flushes, as the interpreter does on exit.
    if stream:
        stream.close()
    return code


@pytest.mark.parametrize(
    ("kind", "expected"), [("closed", [0, 0, 1]), ("broken", [141, 0, 1]), ("full", [2, 2, 1])]
)
def test_a_failed_gate_exits_1_whatever_becomes_of_the_output(kind, expected, capsys):
    assert [status(words, "stdout", kind) for words in (EVAL, PASSING, FAILING)] == expected
    errors = capsys.readouterr().err
    assert errors.count("boxscore: failed: map") == 1
    assert ("cannot write to standard output: No space left" in errors) == (kind == "full")


@pytest.mark.parametrize("kind", ["closed", "broken", "full"])
def test_lost_messages_change_neither_the_status_nor_the_output(kind, capsys):
    assert [status(words, "stderr", kind) for words in (PASSING, FAILING, ["eval", "no", "such"])] == [
        0,
        1,
        2,
    ]
    assert "boxscore:" not in capsys.readouterr().out
