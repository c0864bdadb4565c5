"""What COCO records hold besides upright boxes, and what that makes them scored as."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

from boxscore import InputError, Protocol, read_predictions, read_truth
from boxscore._detection import engine
from boxscore._io import source
from boxscore._io.options import read_options
from eval_runs import evaluate
from rotated_rows import CENTRED, CORNERS, as_arrays, scene
from scoring import close, summary

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

TRUTH, FOUND = scene()
ROTATED = evaluate(as_arrays(TRUTH), as_arrays(FOUND)).metrics()
BOUNDS = evaluate(as_arrays(TRUTH, "boxes"), as_arrays(FOUND, "boxes"), box_format="xyxy").metrics()
RECORD = {"image_id": 1, "category_id": 1}
BOX, MASK = {"bbox": [0, 0, 10, 20]}, {"segmentation": [[0, 0, 10, 0, 10, 20]]}
POINTS = {"keypoints": [1, 2, 2, 3, 4, 2]}


def under(geometry, preset="coco"):
    return {"protocol": Protocol.preset(preset).replace(geometry=geometry)}


def filed(data, name):
    Path(name).write_text(json.dumps(data))
    return name


@pytest.fixture(params=["parsed", "file"])
def given(request):
    return filed if request.param == "file" else lambda data, _: data


def five(row, scale):
    return [*(row[name] for name in CENTRED), row["angle"] * scale]


def poly(row):
    return [row[name] for name in CORNERS]


def bounds(row):
    xs, ys = poly(row)[::2], poly(row)[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def records(frame, spell):
    return [
        {"image_id": row["image"], "category_id": row["label"], **spell(row)}
        | {key: row[key] for key in row.keys() & {"score"}}
        for row in frame.to_dict("records")
    ]


def results(*shapes):
    return [RECORD | shape | {"score": 1 - number / 8} for number, shape in enumerate(shapes)]


def annotations(*shapes):
    return {
        "images": [{"id": 1, "width": 30, "height": 30}],
        "annotations": [RECORD | each for each in shapes],
    }


SPELLINGS = {
    "five numbers": lambda row: {"bbox": five(row, -1)},
    "rbox": lambda row: {"rbox": five(row, math.pi / 180)},
    "poly": lambda row: {"poly": poly(row)},
    "poly before rbox": lambda row: {"rbox": [0, 0, 1, 1, 0], "poly": poly(row)},
    "points": lambda row: {"poly": [poly(row)[at : at + 2] for at in (0, 2, 4, 6)], "bbox": []},
    "obb beside its bounds": lambda row: {"bbox": bounds(row), "obb": five(row, math.pi / 180)},
    "obb as corners": lambda row: {"bbox": bounds(row), "obb": poly(row)},
    "corners": lambda row: {"bbox": bounds(row), "corners": poly(row)},
    "rbbox": lambda row: {"bbox": bounds(row), "rbbox": five(row, math.pi / 180)},
    "each in turn": lambda row: {"bbox": five(row, -1)} if row["w"] > 120 else {"poly": poly(row)},
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_rotated_boxes(given, spell):
    sides = given({"annotations": records(TRUTH, spell)}, "t.json"), given(records(FOUND, spell), "p.json")
    result = evaluate(*sides)
    assert (result.protocol.geometry, result.metrics()) == ("rotated", close(ROTATED))
    assert summary(evaluate(*sides, **under("rotated"))) == summary(result)
    assert evaluate(*sides, **under("box")).metrics() == close(BOUNDS)


@pytest.mark.parametrize("key", ["bbox", "rbox"])
def test_the_angle_can_be_overruled(key):
    truth, found = (records(frame, lambda row: {key: five(row, 1)}) for frame in (TRUTH, FOUND))
    Path("p.jsonl").write_text("\n".join(map(json.dumps, found)))
    true = read_truth(filed({"annotations": truth}, "t.json"), angle="degrees-clockwise")
    predicted = read_predictions("p.jsonl", angle="degrees-clockwise")
    assert evaluate(true, predicted).metrics() == close(ROTATED)
    assert evaluate(true, predicted, **under("box")).metrics() == close(BOUNDS)
    if key == "rbox":
        with pytest.raises(InputError, match="two whole turns"):
            evaluate(true, "p.jsonl")
    else:
        assert evaluate(true, "p.jsonl").map < ROTATED["map"] / 2


def test_a_spoilt_rotated_box_is_not_taken_for_an_upright_one(given):
    found = given(results(BOX, BOX | {"poly": [0, 0, 10, 0, 10, 20]}), "p.json")
    with pytest.raises(InputError, match="in poly, there are 6 numbers"):
        evaluate(annotations(BOX), found, protocol="dota")


@pytest.mark.parametrize("end", [0, 2])
def test_true_polygons_of_four_corners_are_the_rotated_boxes(given, end):
    truth = records(TRUTH, lambda row: {"bbox": bounds(row), "segmentation": [poly(row) + poly(row)[:end]]})
    found = records(FOUND, SPELLINGS["poly"])
    assert evaluate(given({"annotations": truth}, "t.json"), found).metrics() == close(ROTATED)


@pytest.mark.parametrize("order", [1, -1])
def test_a_list_of_masks_has_upright_boxes(given, order):
    """The diamond covers half of its box."""
    diamond = BOX | {"segmentation": [[5, 0, 10, 10, 5, 20, 0, 10]]}
    found = results({"bbox": [5, 10, 10, 20, 0]}, {"bbox": [5, 10, 20, 10, 90]})
    for other, expected in [({"segmentation": []}, 0.5), (MASK, 1)]:
        truth = given(annotations(*[diamond, BOX | other][::order]), "t.json")
        assert evaluate(truth, found).ar(iou=0.75) == expected


def test_four_numbers_among_rotated_boxes_are_upright(given):
    turned, elsewhere = {"bbox": [5, 10, 20, 10, 90]}, {"bbox": [25, 25, 4, 2, 30]}
    for truth in ([BOX, elsewhere], [elsewhere, BOX]):
        path = given(annotations(*truth), "t.json")
        assert evaluate(path, results(turned, elsewhere)).map == close(1)
        assert evaluate(path, results(BOX, elsewhere), **under("rotated")).map == close(1)
        assert evaluate(path, results(BOX, elsewhere), **under("box")).map == close(1)


def test_streaming_gives_the_same_bits(monkeypatch):
    sides = (
        {"annotations": records(TRUTH, SPELLINGS["poly"])},
        filed(records(FOUND, SPELLINGS["rbox"]), "p.json"),
    )
    whole = evaluate(*sides)
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    assert summary(evaluate(*sides, keep_boxes=False)) == summary(whole)


def test_a_crowd_needs_corners(given):
    found = results({"poly": [0, 0, 2, 0, 2, 2, 0, 2]}, {"bbox": [25, 25, 4, 2, 30]})
    other = {"bbox": [25, 25, 4, 2, 30], "iscrowd": 0}
    path = given(annotations(other, {"bbox": [5, 10, 10, 20, 0], "iscrowd": 1}, other), "t.json")
    with pytest.raises(InputError, match=r"record 2: iscrowd is 1.*refuses crowds"):
        evaluate(path, found)
    assert evaluate(path, found, **under("box")).ap(iou=0.5) == close(51 / 101)
    crowd = {"poly": [0, 0, 10, 0, 10, 20, 0, 20], "iscrowd": 1}
    assert evaluate(given(annotations(other, crowd), "t.json"), found).map == close(1)


UNCLEAR = {
    "rotated, then upright": ([{"bbox": [5, 5, 4, 2, 9]}] * 2 + [BOX], "record 3.*holds the geometry box"),
    "upright, then rotated": ([BOX, BOX, {"bbox": [5, 5, 4, 2, 9]}], "record 3.*the geometry rotated"),
    "corners come later": ([BOX | {"poly": []}] * 2 + [BOX | {"poly": [1] * 8}], "record 3.*rotated"),
    "boxes, then masks": ([BOX, BOX, MASK], "record 3.*the geometry mask"),
    "masks, then boxes": ([MASK, MASK, BOX | MASK], "record 3.*the geometry box"),
    "an angle beside a box": ([BOX | {"angle": 0}] * 2 + [BOX | {"angle": 3}], 'record 3: "angle" turns'),
}


@pytest.mark.parametrize(("shapes", "words"), UNCLEAR.values(), ids=UNCLEAR)
def test_results_of_several_kinds_need_a_geometry(given, shapes, words):
    sides = annotations(BOX | MASK), given(results(*shapes, shapes[0]), "p.json")
    with pytest.raises(InputError, match=f"{words}.*--geometry") as caught:
        evaluate(*sides)
    assert caught.value.code == "geometry"
    assert evaluate(*sides, **under("box")).ar(iou=0.5) == 1


def test_only_a_stray_among_upright_boxes_can_be_dropped(given):
    truth, turned = annotations(BOX), {"bbox": [5, 5, 4, 2, 9]}
    assert evaluate(truth, given(results(BOX, turned), "p.json"), on_invalid="drop").map == close(1)
    for shapes in ([turned, BOX], [{}, turned]):
        with pytest.raises(InputError, match="--geometry"):
            evaluate(truth, given(results(*shapes), "p.json"), on_invalid="drop")


@pytest.mark.parametrize(
    ("truth", "found", "geometry", "words"),
    [
        (BOX | {"attributes": {"rotation": 30.0}}, {"rbox": [1] * 5}, None, '"attributes" turns'),
        (BOX, {"bbox": [0, 0, 10, 20, 0.25], "score": 0.25}, None, "the fifth number of bbox is the score"),
        (MASK, {"rbox": [1] * 5}, None, "no rotated box"),
        (BOX, MASK, None, "segmentation is missing"),
        (MASK, {"rbox": [1] * 5}, "mask", "segmentation is missing"),
        (BOX | POINTS, BOX, "keypoints", "keypoints is missing"),
    ],
)
def test_a_geometry_that_is_not_there(given, truth, found, geometry, words):
    sides = given(annotations(truth), "t.json"), given([RECORD | {"score": 1} | found], "p.json")
    with pytest.raises(InputError, match=words) as caught:
        evaluate(*sides, **(under(geometry) if geometry else {}))
    assert caught.value.code == "geometry"


def test_five_numbers_have_one_box_format():
    with pytest.raises(InputError, match="its format is given as xyxy"):
        read_predictions(filed(results({"bbox": [1, 2, 3, 4, 5]}), "p.json"), box_format="xyxy")


@pytest.mark.parametrize("nothing", [None, [], [[]], {}, ""])
@pytest.mark.parametrize(("shape", "geometry"), [(MASK, "mask"), (POINTS, "keypoints")])
def test_any_record_may_show_a_shape(given, nothing, shape, geometry):
    def held(*shapes):
        data = given(annotations(*(BOX | each for each in shapes)), "t.json")
        dataset = source.open_source(data, "truth", read_options()).read()
        return [name for name in ("mask", "keypoints", "rotated") if dataset.may_hold(name)]

    empty = dict.fromkeys(shape, nothing)
    assert held(empty, empty, empty) == []
    assert held(empty, empty, shape, empty) == held({}, {}, shape) == [geometry]


def test_masks_beside_boxes_are_a_second_group(given):
    sides = given(annotations(BOX | MASK), "t.json"), given(results(BOX | MASK), "p.json")
    assert evaluate(*sides).other_geometries == {}
    assert evaluate(*sides, protocol="ultralytics").other_geometries["mask"].map == close(0.995)
    alone = evaluate(sides[0], given(results(MASK), "p.json"))
    assert (alone.protocol.geometry, alone.map) == ("mask", close(1))


@pytest.mark.parametrize(("points", "numbers"), [(2, 2), (3, 2), (3, 3)])
def test_keypoints_take_their_width_from_the_dataset(given, points, numbers):
    """Six numbers are two points or three."""
    Path("labels/val").mkdir(parents=True)
    Path("data.yaml").write_text(f"val: labels/val\nnames: [a]\nkpt_shape: [{points}, {numbers}]\n")
    pixels = [[10 + 20 * point, 50, 2][:numbers] for point in range(points)]
    row = [value / 100 if axis < 2 else value for point in pixels for axis, value in enumerate(point)]
    Path("labels/val/1.txt").write_text(" ".join(map(str, [0, 0.5, 0.5, 1, 1, *row])))
    shape = {"bbox": [0, 0, 100, 100], "file_name": "1.png", "keypoints": [n for p in pixels for n in p]}
    truth = read_truth("data.yaml", image_sizes={1: (100, 100)})
    result = evaluate(truth, given(results(shape, shape), "p.json"), protocol="ultralytics")
    assert result.other_geometries["keypoints"].ar(iou=0.95) == 1


def test_short_keypoints_of_a_file_are_scored_and_saved_as_their_floats():
    """A file's are held as decimals, unless one of a record's is long."""
    rng, truth = np.random.default_rng(0), {"keypoints": [4, -3, 2] * 17, "area": 900}
    spots = [(truth["keypoints"] + rng.normal(size=51)).round(places % 7).tolist() for places in range(20)]
    records = [RECORD | {"score": 0.5, "keypoints": spot} for spot in spots]
    sides = annotations(BOX | truth), records
    parsed = evaluate(*sides, **under("keypoints")).matches(confidence=0).columns()
    result = evaluate(*map(filed, sides, ("t.json", "p.json")), **under("keypoints"))
    for each in (result, pickle.loads(pickle.dumps(result))):
        columns = each.matches(confidence=0).columns()
        for key in ("iou", "x1", "y2"):
            assert columns[key].tolist() == parsed[key].tolist()
    assert len(set(parsed["iou"])) == 20
