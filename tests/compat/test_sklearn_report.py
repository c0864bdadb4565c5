"""`classification_report`: scikit-learn's text to the character, and its dict to the bit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from boxscore import InputError
from boxscore.compat.sklearn import classification_report
from sklearn_calls import assert_same, decisions


@given(
    decisions(),
    st.none()
    | st.lists(st.sampled_from(["cat", "accuracy", "{0} 名", "a very long name"]), min_size=1, max_size=4),
    st.sampled_from([0, 2, 17]),
    st.sampled_from(["warn", 0, 1, np.nan]),
    st.booleans(),
)
def test_reports(case, names, digits, zero_division, as_dict):
    truth, predicted, weights, labels, _ = case
    options = {"labels": labels, "target_names": names, "digits": digits, "zero_division": zero_division}
    assert_same(
        "classification_report", truth, predicted, sample_weight=weights, output_dict=as_dict, **options
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [None, np.asarray, sparse.csr_array])
def test_long_sums_round_alike(form, seed):
    rng = np.random.default_rng(seed)
    if form:
        truth, predicted = (form(rng.random((300, 150)) < 0.01) for _ in range(2))
    else:
        truth, predicted = rng.integers(0, 150, (2, 300))
        predicted[::3] = truth[::3]
    for weights in (None, rng.random(300)):
        options = {"sample_weight": weights, "digits": 18, "zero_division": np.nan}
        assert_same("classification_report", truth, predicted, **options)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ([True, False], [True, True]),
        ([True, False], [1, 0]),
        ([True, True], [1, 0]),
        ([0, 1], [1.0, 1.0]),
        ([0, 1], np.float32([1, 2])),
        (np.uint64([0, 1]), [1, -1]),
        (pd.Series([True, False]), pl.Series([True, True])),
        (pd.Series([True, False], dtype="category"), [1, 1]),
        (pd.Series([3, 0], dtype="category"), [3, 3]),
        (pd.DataFrame({"label": [3, 0]}, dtype="Int64"), [3, 3]),
        (pd.Series(["b", "a"], dtype="string[pyarrow]"), ["b", "b"]),
    ],
)
def test_labels_are_named_by_their_type(truth, predicted):
    assert_same("classification_report", truth, predicted)


@pytest.mark.parametrize(
    "options",
    [
        {"labels": [1.0, 0.0]},
        {"labels": [True]},
        {"labels": [1, 1, 5, 0]},
        {"target_names": {"no": 0, "yes": 1}},
        {"target_names": np.array(["no", "yes"]), "output_dict": True},
        {"target_names": [7, 8], "output_dict": True},
        {"target_names": "ab"},
        {"sample_weight": [1, 2, 3]},
        {"digits": 2.0},
        {"digits": -1},
        {"output_dict": "yes"},
    ],
)
def test_odd_options(options):
    assert_same("classification_report", [0, 1, 1], [0, 1, 0], **options)


def test_names_in_text_must_be_text():
    with pytest.raises(InputError, match=r"names are \[7, 8\]"):
        classification_report([0, 1], [0, 1], target_names=[7, 8])
