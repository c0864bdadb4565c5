"""Runs `boxscore eval` or `evaluate`, and keeps what they print out of the test's output."""

import contextlib
import io
import json
import warnings

import boxscore
from boxscore._cli import main


def command(*arguments):
    """The exit status, standard output and standard error of `boxscore eval`."""
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        status = main(["eval", *map(str, arguments)])
    return status, out.getvalue(), errors.getvalue()


def report(*arguments):
    status, out, errors = command(*arguments, "--json")
    assert status == 0, errors
    return json.loads(out)


def scored(*arguments):
    """The command's mAP, and the codes of its warnings."""
    found = report(*arguments)
    return found["metrics"]["map"], [warning["code"] for warning in found["warnings"]]


def refusal(*arguments):
    status, out, errors = command(*arguments)
    assert (status, out) == (2, ""), errors
    return errors


def evaluate(truth, predictions, **options):
    """Leaves warnings to `result.warnings`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", boxscore.BoxscoreWarning)
        return boxscore.evaluate(truth, predictions, **options)
