"""The rates of a confusion matrix, against their twin."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from boxscore import Confusion
from boxscore._reference import confusion_rates as twin

# Quarters add up exactly, so that the order of a sum plays no part.
MATRICES = st.integers(0, 5).flatmap(lambda side: arrays(np.int64, (side, side), elements=st.integers(0, 9)))


@given(MATRICES, st.sampled_from([1, 0.25]), st.booleans(), st.booleans())
def test_rates_agree_with_the_twin(counts, weight, background, transposed):
    counts = (counts.T if transposed else counts) * weight
    labels, cells = tuple(map(str, range(len(counts)))), counts.tolist()
    background &= bool(labels)
    matrix = Confusion(labels=labels, counts=counts, background=background, confidence=None, iou=None)
    columns = matrix.per_class()
    assert columns.pop("name") == list(labels[: len(labels) - background])
    assert columns["tn"].dtype == counts.dtype
    expected = [twin.against_the_rest(cells, label) for label in range(len(labels) - background)]
    for key, values in columns.items():
        np.testing.assert_array_equal(values, [rates[key] for rates in expected])
    np.testing.assert_equal(matrix.accuracy, twin.accuracy(cells))
    np.testing.assert_equal(matrix.normalized("truth").tolist(), twin.shares_of_rows(cells))
    np.testing.assert_equal(
        matrix.normalized("prediction").T.tolist(), twin.shares_of_rows(counts.T.tolist())
    )
