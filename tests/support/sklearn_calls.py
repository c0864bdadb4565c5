"""Calls a function of `compat.sklearn` and scikit-learn's own, and compares all that a caller can see."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from boxscore import InputError
from boxscore.compat import sklearn as drop_in
from classifier_problems import assert_close, problems

pytest.importorskip("sklearn", minversion="1.9", reason="earlier releases have other edge cases")

SPELLINGS = [(0, 1, 2, 3), (-1, 1, 5, 2**40), (2.0, 1.0, 7.0, 0.0), ("b", "a", "", "B")]


def outcome(function, arguments, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = function(*arguments, **options)
    # What filters match on: the category and the opening words.
    issued = {
        (*(each.category is kind for kind in (UndefinedMetricWarning, FutureWarning)), str(each.message)[:24])
        for each in caught
        if issubclass(each.category, UserWarning | FutureWarning)
    }
    return value if isinstance(value, tuple) else (value,), issued


def assert_same(name, *arguments, **options):
    try:
        expected, expected_warnings = outcome(getattr(metrics, name), arguments, options)
    except ValueError:
        with pytest.raises(InputError):
            outcome(getattr(drop_in, name), arguments, options)
        return
    found, found_warnings = outcome(getattr(drop_in, name), arguments, options)
    assert found_warnings == expected_warnings
    for part, expected_part in zip(found, expected, strict=True):
        if isinstance(expected_part, str | dict):
            # This tells apart the last bits, the order of keys and the types of numbers.
            assert repr(part) == repr(expected_part)
            continue
        if isinstance(expected_part, np.ndarray):
            assert part.dtype == expected_part.dtype
        else:
            assert part is None if expected_part is None else type(part) is float
        if expected_part is not None:
            assert_close(part, expected_part)


@st.composite
def decisions(draw, *tasks):
    """`(truth, predicted, weights, labels, one label)`. The labels need not occur."""
    problem = draw(problems(*tasks))
    spelling = range(problem.classes) if problem.task == "multi-label" else draw(st.sampled_from(SPELLINGS))
    pair = [problem.truth, problem.predicted]
    if problem.task != "multi-label":
        pair = [np.array(spelling)[side] for side in pair]
    label = st.sampled_from(spelling)
    return (*pair, problem.weights, draw(st.none() | st.lists(label, min_size=1, unique=True)), draw(label))
