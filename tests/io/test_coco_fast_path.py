"""The COCO reader's learnt layouts, against Python's JSON library. The Rust tests move its boundaries."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from boxscore import InputError
from stored_rows import rows_read

# Text that a search for the start or the end of a record could mistake for one.
DECOY = '}, {"image_id": 9, "category_id": 9, "bbox": [9, 9, 9, 9], "score": 9}, {'
INNER = '{"image_id": 9, "category_id": 9, "bbox": [9, 9, 9, 9], "score": 9}'

_sizes = st.one_of(
    st.sampled_from(
        ["0", "7", "10.0", "0.5", "123456.7", "1234567", "0.000001", "1e2", "1.5E+1", "25e-1", "-0.0"]
    ),
    st.sampled_from(
        ["0.1000000000000000055511151231257827", "900719925474099.3", "1e-400", "2.5000000000000001"]
    ),
    st.floats(0, 1e4, width=32).map(repr),
    st.floats(0, 1e4).map(repr),
    st.integers(0, 10**7).map(lambda hundredths: repr(hundredths / 100)),
)
_numbers = _sizes | _sizes.map(lambda text: "-" + text.lstrip("-"))
_ids = st.sampled_from(
    ["1", "1", "2", "2.0", "-3", "12345678", str(2**53 + 1), str(2**70), '"a"', '"\\u0061"', '"图"']
)
_unused = st.sampled_from(
    [
        *(json.dumps(DECOY), json.dumps('\\"]'), INNER, f"[{INNER}, {INNER}]"),
        *("[[1.5, 2, -3e2], [4]]", "[[1.5, 2], []]", "[]", "null", "NaN", "true", "12"),
    ]
)
_spaces = st.sampled_from(
    [("", "", ""), (" ", " ", ""), ("\n        ", " ", "\n      "), ("\r\n\t", "  ", " ")]
)


@st.composite
def documents(draw):
    """A side and its text. Records mostly share a layout, as in real files, and sometimes change it."""
    side = draw(st.sampled_from(["truth", "prediction"]))
    values = {"image_id": _ids, "category_id": _ids, "bbox": None, "segmentation": _unused, "note": _unused}
    if side == "truth":
        values |= {"area": _sizes | st.just("null"), "iscrowd": st.sampled_from(["0", "1", "true", "false"])}
    else:
        values |= {"score": _numbers}
    records = []
    for _ in range(draw(st.integers(1, 2))):
        keys = draw(
            st.permutations([key for key in values if values[key] is not _unused or draw(st.booleans())])
        )
        comma, colon, edge = draw(_spaces)
        for _ in range(draw(st.integers(1, 4))):
            box = f",{comma}".join([draw(_numbers), draw(_numbers), draw(_sizes), draw(_sizes)])
            strategies = {**values, "bbox": st.just(f"[{edge}{box}{edge}]")}
            fields = (f'"{key}":{colon}{draw(strategies[key])}' for key in keys)
            records.append("{" + edge + f",{comma}".join(fields) + edge + "}")
    text = "[" + f",{comma}".join(records) + "]"
    if side == "truth" or draw(st.booleans()):
        # What follows the list looks like more of it.
        text = f'{{"info": {json.dumps(DECOY)}, "annotations": {text}, "more": [{INNER}, {INNER}]}}'
    return side, text


def expected_rows(side, text):
    data = json.loads(text)
    by_image = {}
    for record in data["annotations"] if isinstance(data, dict) else data:
        image, label = (
            int(id) if isinstance(id, float) else id for id in (record["image_id"], record["category_id"])
        )
        value = record["area" if side == "truth" else "score"]
        numbers = [float(number) + 0.0 for number in (*record["bbox"], "nan" if value is None else value)]
        by_image.setdefault(image, []).append(
            (image, label, numbers[:4], numbers[4], int(record.get("iscrowd", 0)))
        )
    return repr([row for rows in by_image.values() for row in rows])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts") / "boxes.json"


@given(documents())
def test_rows_are_read_as_the_library_reads_them(path, document):
    side, text = document
    path.write_bytes(text.encode())
    try:
        rows = rows_read(path, side)
    except InputError as error:
        assume(error.code != "repeated")
        raise
    assert repr(rows) == expected_rows(side, text)
