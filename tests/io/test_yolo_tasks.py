"""YOLO's text as outlines, poses and rotated boxes, and how their rows are told apart."""

import math
import random
import re

import pytest
from PIL import Image

import boxscore
from box_files import write
from boxscore._detection import engine
from boxscore._io import source
from boxscore._io.options import ReadOptions
from eval_runs import evaluate, refusal, report

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

WIDTH, HEIGHT = 200, 100
BOX = [0.5, 0.5, 0.4, 0.4]
TRIANGLE, OPPOSITE = [0.1, 0.1, 0.9, 0.1, 0.1, 0.9], [0.9, 0.9, 0.9, 0.1, 0.1, 0.9]
KITE = [0.5, 0.1, 0.7, 0.3, 0.5, 0.9, 0.3, 0.3]


def text(rows):
    return "".join(" ".join(f"{value:g}" for value in [0, *row]) + "\n" for row in rows)


def dataset(*images, keys=""):
    """Each image is its label rows."""
    for number, rows in enumerate(images):
        write(f"labels/{number}.txt", text(rows))
        Image.new("L", (WIDTH, HEIGHT)).save(write(f"images/{number}.png", ""))
    return str(write("data.yaml", f"val: images\nnames: [thing]\n{keys}"))


def run(*images, ending=(0.9,), folder="found"):
    for number, rows in enumerate(images):
        write(f"{folder}/{number}.txt", text([*row, *ending] for row in rows))
    return folder


def turned(degrees, x=100, y=50, length=80, width=10):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(a * length / 2, b * width / 2) for a, b in [(1, 1), (1, -1), (-1, -1), (-1, 1)]]
    return [
        v for a, b in corners for v in ((x + a * cos - b * sin) / WIDTH, (y + a * sin + b * cos) / HEIGHT)
    ]


def posed(points, numbers, last=2, shift=0.0, box=BOX):
    x, y, w, h = box
    spot = lambda at: [x + shift + w * (0.4, -0.3, 0.1)[at % 3], y + h * ((at + 0.5) / points - 0.5)]  # noqa: E731
    return [*box, *(value for at in range(points) for value in [*spot(at), last][:numbers])]


def read(path, side="prediction", **options):
    return source.open_source(path, side, ReadOptions(**{"infer_geometry": True} | options)).read()


def outcome(*arguments):
    found = report(*arguments)
    return found["protocol"]["geometry"], round(found["metrics"]["map50"], 2)


def test_outlines_are_scored_as_masks():
    arguments = dataset([TRIANGLE]), run([OPPOSITE])
    assert outcome(*arguments) == ("mask", 0)
    assert outcome(*arguments, "--geometry", "box") == ("box", 1)
    assert outcome(dataset([TRIANGLE]), run([TRIANGLE])) == ("mask", 1)
    assert "it has 3 corners" in refusal(*arguments, "--geometry", "rotated")
    assert "kpt_shape" in refusal(*arguments, "--geometry", "keypoints")


@pytest.mark.parametrize("ending", [(0.9,), (0.9, 7), (0.9, -1)])
def test_rectangles_are_scored_as_rotated_boxes(ending):
    config = dataset([turned(45)])
    assert outcome(config, run([turned(46)], ending=ending)) == ("rotated", 1)
    assert outcome(config, run([turned(135)], ending=ending)) == ("rotated", 0)
    assert outcome(config, "found", "--geometry", "box") == ("box", 1)
    assert outcome(config, "found", "--geometry", "mask") == ("mask", 0)


def test_a_closed_ring_has_four_corners():
    assert outcome(dataset([turned(45) + turned(45)[:2]]), run([turned(45)])) == ("rotated", 1)


def clipped(corners):
    return [min(max(value, 0), 1) for value in corners]


TOLD_APART = {
    "tiny": ([turned(30, length=0.02, width=0.01)], "rotated"),
    "without width": ([turned(30, width=0)], "rotated"),
    "far outside": ([turned(80, y=240), turned(10, x=-20)], "rotated"),
    "three decimals": (
        [[round(value, 3) for value in turned(angle)] for angle in range(0, 90, 7)],
        "rotated",
    ),
    "clipped": ([turned(10), clipped(turned(40, x=10)), clipped(turned(70, y=95))], "rotated"),
    "kites": ([KITE], "mask"),
    "a rectangle and a triangle": ([turned(0), TRIANGLE], "mask"),
    "a rectangle and a kite": ([turned(0), KITE], "mask"),
    "mostly rectangles": ([turned(0), turned(10), KITE], None),
    "nearly a rectangle": ([[turned(10)[0] + 0.006, *turned(10)[1:]]], None),
    "only clipped": ([clipped(turned(40, x=10))], None),
    "boxes among outlines": ([turned(10), BOX], None),
}


@pytest.mark.parametrize("name", TOLD_APART)
def test_four_corners(name):
    rows, geometry = TOLD_APART[name]
    if geometry is None:
        assert "--geometry" in refusal(dataset([turned(0)]), run(rows))
        assert outcome("data.yaml", "found", "--geometry", "box")[0] == "box"
    else:
        assert read(run(rows)).scored_as == geometry


@pytest.mark.parametrize("place", [0, 150, 299])
@pytest.mark.parametrize("threads", [1, 3])
def test_one_row_anywhere_decides(place, threads):
    for number in range(300):
        write(f"found/{number:03}.txt", text([[*(TRIANGLE if number == place else turned(number)), 0.9]]))
    found = read("found", threads=threads)
    assert (found.scored_as, str(found)) == ("mask", "300 images, 1 classes, 300 boxes")


def test_parts_are_read_as_the_whole_is(monkeypatch):
    images = [[turned(angle, x=60 + angle)] for angle in range(0, 80, 10)]
    config = dataset(*images)
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    for last, geometry in [(turned(75, x=130), "rotated"), (TRIANGLE, "mask")]:
        run(*images[:-1], [last])
        whole, in_parts = (evaluate(config, "found", keep_boxes=keep) for keep in (True, False))
        assert (in_parts.protocol.geometry, in_parts.map) == (geometry, whole.map)
        assert 0.5 < whole.map < 1


@pytest.mark.parametrize("row", [TRIANGLE, turned(30), posed(3, 3, last=1)])
def test_shapes_that_were_read_serve_for_boxes_too(row):
    config = dataset([row], keys="kpt_shape: [3, 3]" * (len(row) == 13))
    found = run([[value + 0.0123 for value in row]])
    boxes = boxscore.Protocol.preset("coco").replace(
        geometry="box", iou_thresholds=[n / 200 for n in range(100, 200)]
    )
    afresh = evaluate(config, found, protocol=boxes)
    assert 0 < afresh.map < 1
    assert evaluate(config, boxscore.read_predictions(found), protocol=boxes).metrics() == pytest.approx(
        afresh.metrics(), nan_ok=True
    )


def test_outlines_need_shapes_in_the_truth_and_the_sizes_of_images():
    assert "--geometry box" in refusal(dataset([BOX]), run([TRIANGLE]))
    assert "1.txt, line 1: it holds only a box" in refusal(dataset([TRIANGLE], [BOX]), "found")
    write("bare/0.txt", text([TRIANGLE]))
    assert "--image-sizes" in refusal("bare", "found")
    assert outcome("bare", "found", "--image-sizes", write("s.csv", "0,200,100")) == ("mask", 1)


def test_a_file_that_mixes_boxes_and_polygons_is_skipped_or_refused():
    found = report(dataset([TRIANGLE], [BOX, TRIANGLE]), run([TRIANGLE]))
    assert (found["images"], [warning["code"] for warning in found["warnings"]]) == (1, ["corrupt-images"])
    assert "mixes boxes and polygons" in refusal("data.yaml", run([TRIANGLE], [TRIANGLE]))
    assert report("data.yaml", "found", "--geometry", "box")["images"] == 2


def test_empty_files_and_repeated_labels():
    config = dataset([], [TRIANGLE, OPPOSITE, TRIANGLE])
    assert outcome(config, run([], [TRIANGLE, OPPOSITE])) == ("mask", 1)
    assert outcome(config, run([], []), "--geometry", "mask") == ("mask", 0)


@pytest.mark.parametrize("row", [turned(20), KITE, [*TRIANGLE[:-1], 1]])
def test_outlines_without_a_confidence_are_refused(row):
    assert "save_conf" in refusal(dataset([row]), run([row, KITE, turned(5)], ending=()))


def test_dropping_bad_rows_does_not_make_a_track_id_of_a_corner():
    found = run([[*KITE[:-1], 1], KITE, turned(5)], ending=())
    assert "save_conf" in refusal(dataset([KITE]), found, "--on-invalid", "drop")


def both_groups(*arguments):
    found = report(*arguments, "--protocol", "ultralytics")
    groups = (found, *found["other_geometries"].values())
    return [round(group["metrics"]["map50"], 1) for group in groups]


@pytest.mark.parametrize("shape", [(1, 2), (1, 3), (2, 2), (2, 3), (8, 2), (17, 3)])
def test_poses(shape):
    config = dataset([posed(*shape)], keys=f"kpt_shape: {list(shape)}\nkpt_oks_sigmas: {[0.1] * shape[0]}")
    assert both_groups(config, run([posed(*shape, last=0.1)])) == [1, 1]
    assert both_groups(config, run([posed(*shape, last=0.1, shift=0.2)], ending=(0.9, 3))) == [1, 0]
    assert both_groups(config, run([BOX])) == [1]
    assert "kpt_shape" in refusal(config, run([TRIANGLE]), "--geometry", "mask")


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize(
    ("point", "counts"),
    [([0, 0], True), ([-0.005, 0.5], False), ([0.5, -0.005], False), ([0, 0, 0], False), ([0, 0, 1], True)],
)
def test_which_true_points_are_labelled(protocol, point, counts):
    seen = [0.5, 0.5, 1][: len(point)]
    config = dataset([[*BOX, *seen, *point]], keys=f"kpt_shape: [2, {len(point)}]")
    options = "--protocol", protocol, "--geometry", "keypoints", "--sigmas", 0.1, 0.1, "--iou", 0.75
    found = report(config, run([[*BOX, *seen, 0.9, 0.9, *seen[2:]]]), *options)
    assert round(found["metrics"]["map"]) == (not counts)


@pytest.mark.parametrize("protocol", ["coco", "voc12", "ultralytics"])
def test_a_box_with_no_labelled_point_is_still_to_be_found(protocol):
    unseen = [0.1, 0.1, 0.1, 0.1, *[0] * 6]
    config = dataset([posed(2, 3), unseen], keys="kpt_shape: [2, 3]")
    assert outcome(config, run([posed(2, 3, 0.5)]), "--protocol", protocol)[1] == pytest.approx(0.5, abs=0.02)


def test_a_poor_models_keypoints_are_not_taken_for_outlines():
    scattered = [[*BOX, *(at / 20, 0.05, 0.5) * 4] for at in range(8)]
    found = run([*scattered, *(posed(4, 3, 0.9, shift=at / 1000) for at in range(4))])
    assert "many seem to hold keypoints" in refusal(dataset([TRIANGLE]), found)


def test_an_outline_that_looks_like_a_pose_without_a_confidence_waits_for_its_geometry():
    found = boxscore.read_predictions(run([posed(3, 3, 0.9)[:-1]]))
    with pytest.raises(boxscore.InputError, match=r"save_conf.*--geometry mask"):
        evaluate(dataset([TRIANGLE]), found)
    assert (
        evaluate("data.yaml", found, protocol=boxscore.Protocol.preset("coco").replace(geometry="mask")).map
        == 0
    )


def test_poses_that_share_a_box_are_both_kept():
    rows = [posed(2, 3), posed(2, 3, shift=0.01), posed(2, 3)]
    assert str(read(dataset(rows, keys="kpt_shape: [2, 3]"), "truth")).endswith("2 boxes")


def test_pose_labels_that_do_not_fit():
    config, found = dataset([posed(2, 3)], [BOX], keys="kpt_shape: [2, 3]"), run([posed(2, 3, 0.5)])
    assert report(config, found)["images"] == 1
    assert both_groups(config, run([posed(2, 3, 0.5)], [])) == [0.5, 0.5]
    assert "kpt_shape [2, 3]" in refusal(dataset([posed(3, 3)], keys="kpt_shape: [2, 3]"), found)
    assert "only boxes" in refusal(
        dataset([BOX], [BOX], keys="kpt_shape: [2, 3]"), found, "--geometry", "keypoints"
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([*BOX, math.nan, 0.5, 1, 0.5, 0.5, 1], "point 1 is at"),
        ([*BOX, 90, 40, 1, 110, 60, 1], "in pixels"),
        (posed(5, 3, 0.5), "kpt_shape [5, 3]"),
    ],
)
def test_keypoints_that_cannot_be_scored_leave_the_boxes(row, message):
    config, found = dataset([posed(2, 3)], keys="kpt_shape: [2, 3]"), run([row])
    assert outcome(config, found) == outcome(config, found, "--on-invalid", "drop") == ("box", 1)
    assert both_groups(config, found) == [1]
    assert message in refusal(config, found, "--protocol", "ultralytics", "--geometry", "keypoints")


@pytest.mark.parametrize("points", [1, 2, 4, 17])
def test_visibilities_show_poses_without_kpt_shape(points):
    dataset([posed(points, 3)])
    assert both_groups("labels", run([posed(points, 3, 0.7)])) == [1, 1]
    assert evaluate("labels", "found", protocol="ultralytics").other_geometries["keypoints"].map50 > 0.99


@pytest.mark.parametrize("box", [BOX, [0.8, 0.3, 0.1, 0.2], [0.5, 0.5, 0.5, 0.8]])
@pytest.mark.parametrize("points", [2, 4, 11])
def test_pairs_that_seem_to_be_keypoints_are_refused_without_kpt_shape(points, box):
    row = posed(points, 2, box=box)
    dataset([row]), run([box], folder="boxes"), write("plain/0.txt", text([box]))
    for arguments in [("labels", "boxes"), ("plain", run([row])), ("labels", "found", "--geometry", "box")]:
        assert re.search("kpt_shape.*--geometry", refusal(*arguments))
    assert (
        outcome("labels", "found", "--protocol", "ultralytics", "--geometry", "keypoints")[0] == "keypoints"
    )
    assert outcome("labels", "found", "--geometry", "mask")[0] == "mask"


def test_keypoints_that_fit_two_shapes_are_refused():
    dataset([posed(12, 2)])
    assert "[12, 2] or [8, 3]" in refusal("labels", run([BOX]), "--geometry", "keypoints")


@pytest.mark.parametrize("corners", [3, 4, 5, 8, 11, 50])
def test_polygons_of_one_length_are_no_poses(corners):
    rng = random.Random(corners)

    def polygon():
        x, y, radius, start = (
            rng.uniform(0.3, 0.7),
            rng.uniform(0.3, 0.7),
            rng.uniform(0.01, 0.3),
            rng.random(),
        )
        spokes = [(math.tau * (start + at / corners), radius * rng.uniform(0.4, 1)) for at in range(corners)]
        return [v for angle, size in spokes for v in (x + size * math.cos(angle), y + size * math.sin(angle))]

    for _ in range(10):
        write("labels/0.txt", text(polygon() for _ in range(4)))
        assert read("labels", "truth").may_hold("mask")
    write("labels/0.txt", text([[0, 0, 1, 0, 1, 1, 0, 1, 0, 0]]))
    assert read("labels", "truth").may_hold("mask")


def test_a_datasets_kpt_shape_reaches_predictions_that_were_read_before():
    config, pose = dataset([posed(3, 2)], keys="kpt_shape: [3, 2]"), posed(3, 2)
    points = [value * (WIDTH, HEIGHT)[at % 2] for at, value in enumerate(pose[4:])]
    record = {"image_id": "0", "category_id": 0, "bbox": [60, 30, 80, 40], "score": 0.9, "keypoints": points}
    for found in (run([pose]), write("found.json", [record])):
        for truth in (config, boxscore.read_truth(config)):
            for predictions in (found, boxscore.read_predictions(found)):
                result = evaluate(truth, predictions, protocol="ultralytics")
                assert result.other_geometries["keypoints"].map == pytest.approx(0.995)


@pytest.mark.parametrize(
    ("sigmas", "pose"), [("[0.01, 0.01]", 0), ("[[0.5], [5e-1]]", 1), ("[]", 1), ("", 1)]
)
def test_kpt_oks_sigmas(sigmas, pose):
    config = dataset([posed(2, 3)], keys=f"kpt_shape: [2, 3]\nkpt_oks_sigmas: {sigmas}")
    assert both_groups(config, run([posed(2, 3, 1, shift=0.02)])) == [1, pose]


@pytest.mark.parametrize(
    "sigmas", ["[0.1]", "[0.1, 0]", "[0.1, nan]", "[0.1, inf]", "[a, b]", "{a: 1}", "0.1"]
)
def test_bad_kpt_oks_sigmas(sigmas):
    config = dataset([posed(2, 3)], keys=f"kpt_shape: [2, 3]\nkpt_oks_sigmas: {sigmas}")
    assert "kpt_oks_sigmas is not 2 positive numbers" in refusal(config, run([BOX]))


@pytest.mark.parametrize(
    ("keys", "expected", "fits"),
    [
        ("kpt_names: [a, no, 3]", {"keypoint_names": ["a", "no", "3"]}, True),
        ("kpt_names: {0: [a, b, c], 1: [a, b, c]}", {"keypoint_names": ["a", "b", "c"]}, True),
        ("kpt_names: {0: [a, b, c], 1: [d, e, f]}", {}, True),
        ("skeleton: [[1, 2], [2, 3]]", {"skeleton": [(0, 1), (1, 2)]}, True),
        ("skeleton: [[0, 1], [1, 2]]", {"skeleton": [(0, 1), (1, 2)]}, True),
        ("kpt_names: [a, b]", {}, False),
        ("kpt_names: nose", {}, False),
        ("skeleton: [[0, 3]]", {}, False),
        ("skeleton: [1, 2]", {}, False),
    ],
)
def test_names_and_skeleton(keys, expected, fits):
    from boxscore._io import yolo

    config = dataset([posed(3, 3)], keys=f"kpt_shape: [3, 3]\n{keys}")
    assert yolo.data_yaml(config, "val").keypoints == {
        "keypoint_shape": (3, 3),
        "keypoint_sigmas": [],
        **expected,
    }
    codes = [warning["code"] for warning in report(config, run([BOX]))["warnings"]]
    assert ("keypoint-layout" not in codes) == fits


def test_predictions_for_another_split_are_named_in_any_geometry():
    rows = [[turned(10 * at, x=50 + 20 * at) for at in range(6)]] * 3
    config = dataset(*rows, keys="test: other/images")
    write("other/labels/z.txt", text(rows[0]))
    assert "--split val" in refusal(config, run(*rows), "--split", "test")


def test_a_rotated_prediction_may_be_far_larger_than_its_image():
    truth = dataset([turned(30)])
    found = run([turned(30), turned(40, length=1500, width=900)])
    assert report(truth, found)["protocol"]["geometry"] == "rotated"
    assert evaluate(truth, found).map50 == pytest.approx(1)
    assert "not normalised" in refusal(truth, run([[20, 20, 60, 20, 60, 60, 20, 60]]))


def test_outlines_of_two_points_can_be_dropped():
    truth, found = dataset([TRIANGLE]), run([[0.5, 0.5, 0.5, 0.52], TRIANGLE])
    assert "outlines of two points" in refusal(truth, found)
    assert "only a box" in refusal(truth, found, "--geometry", "mask")
    scored = report(truth, found, "--geometry", "mask", "--on-invalid", "drop")
    assert scored["metrics"]["map"] == pytest.approx(1)
    assert "dropped" in [warning["code"] for warning in scored["warnings"]]


@pytest.mark.parametrize("outline", [TRIANGLE, KITE])
def test_predicted_outlines_in_place_of_the_truth_suggest_a_swap(outline):
    assert "swapped" in refusal(run([outline]), dataset([outline]))
