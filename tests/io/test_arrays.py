"""Arrays as `evaluate` takes them: every dtype, layout and container, and what is refused."""

import types

import numpy as np
import pandas as pd
import pytest

import boxscore
from scoring import quietly

# Every value is exact in every dtype below.
TRUTH = {
    "image_ids": [1, 1, 2],
    "boxes": [[0, 0, 40, 40], [50, 50, 90, 90], [8, 8, 24, 24]],
    "labels": [0, 1, 0],
}
FOUND = {
    "image_ids": [1, 2, 1, 2],
    "boxes": [[0, 0, 40, 32], [60, 60, 70, 70], [50, 52, 90, 90], [8, 8, 24, 24]],
    "labels": [0, 0, 1, 0],
    "scores": [9, 8, 7, 6],
}


def summary(truth, predictions, **options):
    return quietly(boxscore.evaluate, truth, predictions, box_format="xyxy", **options).to_dict()


def per_image(columns, **more):
    rows = pd.DataFrame(columns).groupby("image_ids")
    return [
        {**group.drop(columns="image_ids").to_dict("list"), **{k: f(id) for k, f in more.items()}}
        for id, group in rows
    ]


def unaligned(values):
    values = np.array(values, np.float64)
    return np.frombuffer(b"\0" + values.tobytes(), np.float64, offset=1).reshape(values.shape)


DTYPES = ["u1", "i2", ">i4", "u8", "f2", "f4", ">f8", np.longdouble, object]
SPELLINGS = {
    **{str(dtype): lambda values, dtype=dtype: np.array(values, dtype) for dtype in DTYPES},
    "fortran": lambda values: np.asfortranarray(values, np.float64),
    "strided": lambda values: np.repeat(np.array(values, np.float64), 2, axis=-1)[..., ::2],
    "reversed": lambda values: np.array(values[::-1], np.float64)[::-1],
    "unaligned": unaligned,
    "tuples": tuple,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_any_dtype_and_layout(spell):
    def spelled(columns):
        return {key: spell(values) for key, values in columns.items()}

    expected = summary(TRUTH, FOUND)
    assert 0 < expected["metrics"]["map"] < 1
    assert summary(spelled(TRUTH), spelled(FOUND)) == expected
    assert summary(*([spelled(image) for image in per_image(side)] for side in (TRUTH, FOUND))) == expected


def test_containers_may_be_mixed():
    expected = summary(TRUTH, FOUND)
    assert summary(pd.DataFrame(TRUTH), pd.DataFrame(FOUND)) == expected
    assert summary(per_image(TRUTH, image_id=int), FOUND) == expected
    assert summary(TRUTH, per_image(FOUND, image_id=lambda id: np.array([id]))[::-1]) == expected


def test_labels_are_ids_and_not_positions():
    def labelled(*labels):
        return [{**side, "labels": [labels[label] for label in side["labels"]]} for side in (TRUTH, FOUND)]

    for labels in [(-5, 10**9), (2**53, 2**53 + 1), (2**70, 2**70 + 1), ("cat", "猫")]:
        result = summary(*labelled(*labels))
        assert [row["label"] for row in result["per_class"]] == list(labels)
        assert result["metrics"] == summary(TRUTH, FOUND)["metrics"]


def test_classes_name_the_labels():
    for classes in (["cat", "dog"], {1: "dog", 0: "cat"}):
        result = quietly(boxscore.evaluate, TRUTH, FOUND, box_format="xyxy", classes=classes)
        assert result.per_class()["name"] == ["cat", "dog"]
        assert result.ap(label="dog") == result.ap(label=1) != result.ap(label="cat")


def changed(columns, key, index, value):
    return {**columns, key: [value if place == index else item for place, item in enumerate(columns[key])]}


@pytest.mark.parametrize(
    ("truth", "predictions", "message"),
    [
        (TRUTH, changed(FOUND, "scores", 2, np.nan), "predictions, row 2: score is NaN"),
        (TRUTH, changed(FOUND, "boxes", 1, [5, 5, 1, 9]), "row 1: .* negative width when read as xyxy"),
        (changed(TRUTH, "boxes", 0, [0, 0, np.inf, 1]), FOUND, "truth, row 0: .* not finite"),
        (per_image(TRUTH), per_image(changed(FOUND, "scores", 3, np.inf)), r"predictions\[1\], row 1: score"),
        (TRUTH, {**FOUND, "scores": [0.9]}, r"\['scores'\] has shape \(1,\) for 4 box"),
        (TRUTH, {**FOUND, "boxes": np.zeros((4, 5))}, r"shape \(4, 5\)"),
        (TRUTH, changed(FOUND, "boxes", 0, [1, 2]), "not a rectangular array"),
        (TRUTH, changed(FOUND, "labels", 0, 0.5), "0.5"),
        (TRUTH, {**FOUND, "labels": np.array([0, 0.5, 1, 0])}, 'row 1: column "labels" is 0.5'),
        *[
            ({**TRUTH, "image_ids": np.array([1, 1, 2**digits], dtype)}, FOUND, "no exact integer")
            for dtype, digits in [("f2", 11), ("f4", 24), ("f8", 53)]
        ],
        (per_image(TRUTH, image_id=lambda _: 5), FOUND, "image id 5 is given twice"),
        (TRUTH, changed(FOUND, "scores", 0, "high"), "real numbers"),
        (FOUND, TRUTH, "no 'scores'.*swap the arguments"),
        ({**TRUTH, "iscrowd": [0, 2, 0]}, FOUND, 'truth, row 1: column "iscrowd" is "2"; give 0 or 1'),
        (per_image(TRUTH), per_image(FOUND)[:1], "2 image.* have 1"),
        (per_image(TRUTH, image_id=int), changed(FOUND, "image_ids", 1, 7), "image 7 is not in truth"),
        (TRUTH, np.zeros((4, 6)), "predictions is a ndarray"),
        (None, FOUND, "truth is a NoneType"),
    ],
)
def test_bad_input(truth, predictions, message):
    with pytest.raises(boxscore.InputError, match=message):
        summary(truth, predictions)


def test_a_stated_box_format_wins_and_may_not_be_mixed():
    class Stated(np.ndarray):
        """As torchvision's BoundingBoxes."""

        canvas_size, format = (99, 99), types.SimpleNamespace(name="XYWH")

    plain = {"boxes": np.array([[10.0, 10, 30, 30]]), "labels": [0], "scores": [0.5]}
    stated = plain | {"boxes": np.array([[10.0, 10, 20, 20]]).view(Stated)}
    empty = {"boxes": np.empty((0, 4))}
    assert summary([empty, stated], [empty, plain])["metrics"]["map"] == pytest.approx(1)
    for mixed in ([plain, stated], [stated, plain]):
        with pytest.raises(boxscore.InputError, match="mixes the box formats"):
            summary(mixed, [plain, plain])


def test_box_format_is_never_guessed():
    with pytest.raises(boxscore.InputError, match="box_format"):
        boxscore.evaluate(TRUTH, FOUND)


def test_a_nan_area_is_refused_where_it_would_scale_oks():
    person = {"keypoints": np.ones((1, 17, 3)), "boxes": [[0, 0, 9, 9]], "area": [np.nan], "labels": [0]}
    protocol = boxscore.Protocol.preset("coco").replace(geometry="keypoints")
    with pytest.raises(boxscore.InputError, match="row 0: area is NaN"):
        boxscore.evaluate([person], [{}], protocol=protocol, box_format="xyxy")
