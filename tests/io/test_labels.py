"""Which labels are numbers, against the plain twin."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import boxscore
from boxscore import _core
from boxscore._reference import labels
from stored_rows import rows_read


@given(
    st.from_regex(r"[-+]?[013]{0,4}([.,][05]{0,3})?([eE][-+]?[01]{1,2})?a?", fullmatch=True), st.booleans()
)
@example("003.0", True)
@example("3,000", False)
@example("3,00", True)
@example("-03.0", True)
@example("3e+00", True)
def test_text(text, padded):
    assert _core.class_label(text, padded=padded) == labels.class_label(text, padded=padded)


@given(
    st.sampled_from([("f4", 24), ("f8", 53)]),
    st.floats(width=32) | st.sampled_from([2.0**24 - 1, 2.0**24, 2.0**53, -7.0, 0.5]),
)
def test_floats_in_arrays(width, value):
    dtype, digits = width
    columns = {"image_ids": [1], "boxes": [[0, 0, 9, 9]], "labels": np.array([value], dtype)}
    if (expected := labels.exact_integer(value, digits)) is None:
        with pytest.raises(boxscore.InputError, match="no exact integer"):
            rows_read(columns, default_box_format="xyxy")
    else:
        assert rows_read(columns, default_box_format="xyxy")[0][1] == expected
