"""Saved predictions: what their last fields are, and files that two runs wrote to."""

import itertools
import math

import pytest

from box_files import per_image, pictures, write, yolo_row
from box_scene import MAP, PREDICTIONS, TRUTHS
from eval_runs import evaluate, refusal, report, scored

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

AS_BOXES = "--geometry", "box"


@pytest.fixture(autouse=True)
def _labels(_in_a_new_folder):
    pictures("images"), per_image("labels", TRUTHS)


def saved(shape=lambda *box: yolo_row(*box), *, score=str, ids=None):
    """As save_txt writes a row: the shape, then the confidence and the track id if there are any."""

    def row(*box):
        return " ".join(
            [shape(*box[:-1]), *([score(box[-1])] if score else []), *([str(next(ids))] if ids else [])]
        )

    return per_image("found", PREDICTIONS, row)


def outline(*box, corners=8):
    label, x, y, w, h = map(float, yolo_row(*box).split())
    angles = [2 * math.pi * corner / corners for corner in range(corners)]
    points = (f"{x + w / 2 * math.cos(angle)} {y + h / 2 * math.sin(angle)}" for angle in angles)
    return f"{label:g} {' '.join(points)}"


def pose(points, numbers):
    def row(*box):
        _, x, y, w, h = map(float, yolo_row(*box).split())
        point = lambda at: [x + w * (at % 3 - 1) / 4, y + h * (at / points - 0.5), 0.97][:numbers]  # noqa: E731
        return " ".join([yolo_row(*box), *(str(value) for at in range(points) for value in point(at))])

    return row


@pytest.mark.parametrize("shape", [yolo_row, outline])
@pytest.mark.parametrize("first", [1, 7, 61, 340])
def test_a_track_id_is_no_confidence(shape, first):
    assert scored("labels", saved(shape, ids=itertools.count(first)), *AS_BOXES) == (MAP, [])
    message = refusal("labels", saved(shape, score=None, ids=itertools.count(first)), "--on-invalid", "drop")
    assert "track id" in message


@pytest.mark.parametrize("shape", [yolo_row, outline])
def test_boxes_that_no_track_has_taken_are_read(shape):
    assert scored("labels", saved(shape, ids=itertools.repeat(-1)), *AS_BOXES) == (MAP, [])


def test_whole_scores_that_are_no_track_ids():
    assert scored("labels", saved(score=lambda score: f"{score * 100:.0f}")) == (MAP, [])
    assert report("labels", saved(score=lambda _: "1"))["images"] == 4
    ranks = saved(score=lambda score: f"{score * 10:.0f}")
    assert scored("labels", ranks, "--prediction-columns", "label,cx,cy,w,h,score") == (MAP, [])


@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (8, 2), (17, 2), (17, 3)])
def test_kpt_shape_fixes_where_the_confidence_is(shape):
    config = write("data.yaml", f"val: images\nkpt_shape: {list(shape)}")
    assert scored(config, saved(pose(*shape))) == (MAP, [])
    assert evaluate(config, saved(pose(*shape), ids=itertools.count(1))).map == MAP
    assert scored(config, saved()) == (MAP, [])
    assert "save_conf" in refusal(config, saved(pose(*shape), score=None))
    assert "track id" in refusal(config, saved(pose(*shape), score=None, ids=itertools.count(1)))


@pytest.mark.parametrize("points", [4, 5, 17])
def test_keypoints_without_kpt_shape_are_not_taken_for_a_polygon(points):
    assert scored("labels", saved(pose(points, 3))) == (MAP, [])
    assert "save_conf" in refusal("labels", saved(pose(points, 3), score=None))


@pytest.mark.parametrize("corners", [4, 8, 12, 28])
def test_polygons_of_one_length_are_not_taken_for_keypoints(corners):
    assert scored("labels", saved(lambda *box: outline(*box, corners=corners)), *AS_BOXES) == (MAP, [])


RUN = ["0 .15 .3 .2 .4 .9", "1 .55 .5 .1 .6 .6", "0 .8 .8 .1 .1 .3"]
OTHER_MODEL = ["0 .151 .3 .2 .41 .8", "1 .55 .51 .1 .6 .7", "1 .2 .9 .1 .1 .2"]


@pytest.mark.parametrize(
    "rows",
    [
        RUN * 2,
        RUN * 3,
        RUN + RUN[:2],
        RUN[:2] + RUN,
        RUN + OTHER_MODEL,
        RUN[::-1] + OTHER_MODEL[::-1],
        RUN[:1] * 2,
    ],
)
def test_an_appended_run_is_refused(rows):
    write("found/a1.txt", "\n".join(rows) + "\n")
    message = refusal("labels", "found", "--on-invalid", "drop")
    assert "a1.txt" in message
    assert "earlier run" in message


@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        ([RUN[0], *RUN], ["duplicate-predictions"]),
        ([RUN[0], OTHER_MODEL[0], OTHER_MODEL[1], RUN[1]], []),
        ([RUN[0], RUN[2], OTHER_MODEL[1], OTHER_MODEL[2]], []),
        (RUN + OTHER_MODEL, []),
    ],
)
def test_a_detectors_own_duplicates_are_false_alarms(rows, codes):
    write("found/a1.txt", "\n".join(rows)), write("found/b2.txt", "0 .5 .7 .6 .4 .9")
    found = report("labels", "found")
    assert sum(row["predictions"] for row in found["per_class"]) == len(rows) + 1
    assert [warning["code"] for warning in found["warnings"] if warning["code"].startswith("dup")] == codes


def test_appended_text_in_any_columns():
    write("found/a1.txt", "\r\n".join(RUN * 2))
    assert "earlier run" in refusal("labels", "found", "--prediction-columns", "label,cx,cy,w,h,score")
    write("results/comp4_det_test_0.txt", "a1 .9 10 10 50 50\nb2 .8 20 100 80 180\n" * 2)
    assert "earlier run" in refusal("labels", "results")
    for name in ("comp4_det_test_0", "comp4_5f3a_det_test_0"):
        write(f"results/{name}.txt", "a1 .9 10 10 50 50")
    assert "two runs" in refusal("labels", "results")
