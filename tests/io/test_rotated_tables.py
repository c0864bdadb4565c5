"""Rotated boxes in CSV, Parquet, dataframes and described text, against the same boxes as arrays."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pytest

from boxscore import InputError, Protocol, read_predictions, read_truth
from boxscore._detection import engine
from eval_runs import evaluate, refusal, report
from rotated_rows import CENTRED, CORNERS, as_arrays, corners_of, only, scene
from scoring import close, summary

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

TRUTH, FOUND = scene()
ROTATED = evaluate(as_arrays(TRUTH), as_arrays(FOUND)).metrics()
BOUNDS = evaluate(as_arrays(TRUTH, "boxes"), as_arrays(FOUND, "boxes"), box_format="xyxy").metrics()
CLOCKWISE = {"angle": "degrees-clockwise"}
FAR = {"x1": 0, "y1": 0, "x2": 9, "y2": 9}
PLACES = {name: f"{name[0]}_{['tl', 'tr', 'br', 'bl'][int(name[1]) - 1]}" for name in CORNERS}
ANGLES = ["--truth-angle", "degrees-clockwise", "--prediction-angle", "degrees-clockwise"]


def under(geometry, preset="coco"):
    return {"protocol": Protocol.preset(preset).replace(geometry=geometry)}


def listed(name, columns, shape=(-1,)):
    return lambda frame: only(frame).assign(
        **{name: [row.reshape(shape).tolist() for row in frame[columns].to_numpy()]}
    )


def angled(scale=1, **names):
    return lambda frame: only(frame.assign(angle=frame.angle * scale), *CENTRED, "angle").rename(
        columns=names
    )


def saved(spell):
    for frame, path in ((TRUTH, "t.csv"), (FOUND, "p.csv")):
        spell(frame).to_csv(path, index=False)
    return "t.csv", "p.csv"


SPELLINGS = {
    "corners": (lambda frame: only(frame, *CORNERS), {}),
    "the x before the y": (lambda frame: only(frame, *sorted(CORNERS)).rename(columns=str.upper), {}),
    "corners from 0": (
        lambda frame: only(frame, *CORNERS).rename(columns={n: f"{n[0]}_{int(n[1]) - 1}" for n in CORNERS}),
        {},
    ),
    "corners beside an angle": (lambda frame: frame.rename(columns={"w": "width", "h": "height"}), {}),
    "named corners beside bounds": (
        lambda frame: only(frame, *CORNERS).rename(columns={n: f"Corner {n}" for n in CORNERS}).assign(**FAR),
        {},
    ),
    "corners by place": (lambda frame: only(frame, *CORNERS).rename(columns=PLACES), {}),
    "a list": (listed("corners", CORNERS), {}),
    "a list of points": (listed("poly", CORNERS, (4, 2)), {}),
    "a picked list": (listed("outline", CORNERS), {"columns": {"corners": "outline"}}),
    "degrees": (angled(), CLOCKWISE),
    "counterclockwise": (angled(-1, angle="Theta"), {"angle": "degrees-counterclockwise"}),
    "radians": (angled(np.pi / 180, angle="r"), {"angle": "radians-clockwise"}),
    "both": (angled(-np.pi / 180, angle="Rotation (rad)"), {"angle": "radians-counterclockwise"}),
    "x and y": (angled(cx="x", cy="y"), CLOCKWISE | {"box_format": "cxcywh"}),
    "bounds beside": (lambda frame: angled()(frame).assign(xmin=0, ymin=0, xmax=9, ymax=9), CLOCKWISE),
    "r beside bounds": (lambda frame: angled(angle="r")(frame).assign(**FAR), CLOCKWISE),
    "one of two angles": (
        lambda frame: angled(angle="theta")(frame).assign(angle=0),
        CLOCKWISE | {"columns": {"angle": "theta"}},
    ),
    "rbox": (listed("rbox", [*CENTRED, "angle"]), CLOCKWISE),
    "five in bbox": (listed("bbox", [*CENTRED, "angle"]), CLOCKWISE | {"box_format": "cxcywh"}),
    "four in bbox": (
        lambda frame: listed("bbox", CENTRED)(frame).assign(angle=frame.angle),
        CLOCKWISE | {"box_format": "cxcywh"},
    ),
}
CONTAINERS = {
    "pandas": lambda frame, _: frame,
    "polars": lambda frame, _: polars.from_pandas(frame),
    "csv": lambda frame, name: frame.to_csv(f"{name}.csv", index=False) or f"{name}.csv",
    "parquet": lambda frame, name: frame.to_parquet(f"{name}.parquet") or f"{name}.parquet",
}


@pytest.mark.parametrize(
    ("kind", "spelling"),
    [
        *product(["csv", "parquet"], SPELLINGS),
        *product(["pandas", "polars"], ["degrees", "a list of points"]),
    ],
)
def test_every_spelling_is_scored_as_rotated(kind, spelling):
    container, (spell, options) = CONTAINERS[kind], SPELLINGS[spelling]
    sides = (
        read_truth(container(spell(TRUTH), "t"), **options),
        read_predictions(container(spell(FOUND), "p"), **options),
    )
    result = evaluate(*sides)
    assert (result.protocol.geometry, result.metrics()) == ("rotated", close(ROTATED))
    assert evaluate(*sides, **under("box")).metrics() == close(BOUNDS)
    assert 0.1 < ROTATED["map"] < BOUNDS["map"] - 0.1


def test_cells_may_be_arrays_of_points():
    sides = [only(frame).assign(corners=list(corners_of(frame))) for frame in (TRUTH, FOUND)]
    sides[0] = pandas.concat([sides[0], pandas.DataFrame({"image": [99], "corners": [None]})])
    result = evaluate(*sides)
    assert (result.metrics(), result.to_dict()["images"]) == (close(ROTATED), 7)


def test_the_direction_is_as_seen_on_the_screen():
    """Turned clockwise, a box's right end sinks, and y points down."""
    Path("t.csv").write_text("image,x1,y1,x2,y2,x3,y3,x4,y4\na,11,9,41,39,39,41,9,11\n")
    Path("p.csv").write_text(f"image,cx,cy,w,h,angle,score\na,25,25,{30 * 2**0.5},{2 * 2**0.5},45,1\n")
    for angle, expected in [("degrees-clockwise", 1), ("degrees-counterclockwise", 0)]:
        assert report("t.csv", "p.csv", "--prediction-angle", angle)["metrics"]["map"] == close(expected)


@pytest.mark.parametrize(
    "title",
    [
        "angle",
        "Angle (°)",
        "θ",
        "theta_rad",
        "rotation",
        "bboxAngleDeg",
        "rotation_angle",
        "orientation",
        "r",
        "a",
        "heading_deg",
        "Yaw (rad)",
        "shipAngle",
        "angle_le90",
    ],
)
def test_an_angle_is_never_skipped(title):
    message = refusal(*saved(angled(angle=title)), "--geometry", "box")
    assert f'"{title}"' in message
    assert "--truth-angle" in message
    assert f"_={title}" in message


def test_an_angle_can_be_left_out():
    upright = report(*saved(lambda frame: only(frame, *CENTRED)))["metrics"]
    skips = ["--truth-columns", "_=angle", "--prediction-columns", "_=angle"]
    assert report(*saved(angled()), *skips)["metrics"] == upright
    for title in ("rectangle", "sun_angle", "triangle"):
        assert report(*saved(angled(angle=title)))["metrics"] == upright
    assert report(*saved(lambda frame: angled(angle="r")(frame).assign(g=0, b=0)))["metrics"] == upright
    assert report(*saved(lambda frame: only(frame, *CENTRED).assign(poly="?")))["metrics"] == upright
    assert '"angle"' in refusal(*saved(angled()), "--truth-columns", "image,label,cx,cy,w,h")


def in_fractions(frame):
    return frame.assign(
        **{name: frame[name] / (640 if "x" in name or name == "w" else 480) for name in CORNERS + CENTRED}
    )


REFUSALS = {
    "x and y": (angled(cx="x", cy="y"), CLOCKWISE, "box-format", "the point that such a box turns about"),
    "a corner": (angled(cx="left", cy="top"), CLOCKWISE, "box-format", "not given by their centres"),
    "two corners": (angled(cx="x1", cy="y1", w="x2", h="y2"), CLOCKWISE, "box-format", "their centres"),
    "a stated corner": (angled(), CLOCKWISE | {"box_format": "xywh"}, "box-format", "their centres"),
    "rbox": (listed("rbox", [*CENTRED, "angle"]), {}, "box-format", "never guessed"),
    "five": (listed("bbox", [*CENTRED, "angle"]), {"box_format": "cxcywh"}, "record", "--truth-angle"),
    "fractions": (lambda frame: angled()(in_fractions(frame)), CLOCKWISE, "units", "give pixels or corners"),
    "no angle": (angled(angle="spin"), CLOCKWISE, "columns", "no column of angles"),
    "two angles": (lambda frame: angled()(frame).assign(angle_rad=0), CLOCKWISE, "columns", "both"),
    "no unit": (angled(), {"angle": "degrees"}, "argument", "degrees-clockwise"),
    "three corners": (lambda frame: only(frame, *CORNERS[:6]), {}, "columns", "x4 is missing"),
    "five corners": (lambda frame: frame.assign(x5=0, y5=0), {}, "columns", "not four corners"),
    "a short list": (listed("corners", CORNERS[:6]), {}, "record", "four corners"),
    "an empty cell": (lambda frame: frame.assign(y3=None), {}, "record", '"y3" is null'),
    "infinity": (lambda frame: angled()(frame.assign(angle=np.inf)), CLOCKWISE, "record", "finite"),
    "a negative side": (lambda frame: angled()(frame.assign(w=-1)), CLOCKWISE, "record", "negative"),
    "twice": (lambda frame: pandas.concat([frame, frame]), {}, "repeated", "twice"),
}


@pytest.mark.parametrize(("spell", "options", "code", "words"), REFUSALS.values(), ids=REFUSALS)
def test_refusals(spell, options, code, words):
    with pytest.raises(InputError, match=words) as caught:
        read_truth(spell(TRUTH), **options)
    assert caught.value.code == code


def test_a_bad_prediction_can_be_dropped():
    found = pandas.concat([FOUND[:1].assign(x3=np.inf), FOUND])
    result = evaluate(TRUTH, found, on_invalid="drop")
    assert result.metrics() == close(ROTATED)
    assert "dropped" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("preset", ["coco", "ultralytics"])
def test_corners_in_fractions(preset):
    sides = [only(in_fractions(frame), *CORNERS).assign(width=640, height=480) for frame in (TRUTH, FOUND)]
    expected = evaluate(as_arrays(TRUTH), as_arrays(FOUND), protocol=preset).metrics()
    assert evaluate(*sides, protocol=preset).metrics() == close(expected)
    assert evaluate(sides[0], FOUND, protocol=preset).metrics() == close(expected)


@pytest.mark.parametrize("container", ["csv", "parquet"])
def test_streaming_gives_the_same_bits(container, monkeypatch):
    paths = [CONTAINERS[container](frame, name) for frame, name in ((TRUTH, "t"), (FOUND, "p"))]
    whole = evaluate(*paths)
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    assert summary(evaluate(*paths, keep_boxes=False)) == summary(whole)


def test_files_of_one_table_must_agree():
    Path("p").mkdir()
    only(FOUND, *CORNERS).to_parquet("p/0.parquet")
    only(FOUND, *CENTRED).rename(columns={"cx": "left", "cy": "top"}).to_parquet("p/1.parquet")
    with pytest.raises(InputError, match="other columns"):
        evaluate(TRUTH, "p")


@pytest.mark.parametrize(("columns", "angles"), [(CORNERS, []), ([*CENTRED, "angle"], ANGLES)])
def test_described_text(columns, angles):
    for frame, folder in ((TRUTH, Path("t")), (FOUND, Path("p"))):
        folder.mkdir()
        for image, rows in only(frame, *columns).groupby("image"):
            rows.drop(columns="image").to_csv(folder / f"{image}.txt", sep=" ", header=False, index=False)
    roles = ",".join(["label", *columns])
    arguments = ["t", "p", "--truth-columns", roles, "--prediction-columns", f"{roles},score"]
    assert report(*arguments, *angles)["metrics"]["map"] == close(ROTATED["map"])
    assert report(*arguments, *angles, "--geometry", "box")["metrics"]["map"] == close(BOUNDS["map"])
    assert "holds only the geometry rotated" in refusal(*arguments, *angles, "--geometry", "mask")
    if angles:
        assert "--truth-angle" in refusal(*arguments)


@pytest.mark.parametrize(
    ("kind", "geometry"), [("csv", "mask"), ("pandas", "keypoints"), ("parquet", "rotated")]
)
def test_upright_boxes_are_no_other_geometry(kind, geometry):
    sides = [CONTAINERS[kind](only(frame, *CENTRED), name) for frame, name in ((TRUTH, "t"), (FOUND, "p"))]
    with pytest.raises(InputError, match="holds only the geometry box") as caught:
        evaluate(*sides, **under(geometry))
    assert caught.value.code == "geometry"


@pytest.mark.parametrize("make", [pandas.DataFrame, pyarrow.table, polars.DataFrame])
def test_a_frame_of_masks_is_inferred(make):
    """The masks share one of two pixels, and the boxes are equal."""
    truth = {"image_ids": [1], "labels": [0], "masks": [{"size": [2, 2], "counts": [0, 2, 2]}]}
    found = truth | {"masks": [{"size": [2, 2], "counts": [0, 1, 3]}], "scores": [0.9]}
    boxes = {"boxes": [[0, 0, 10, 20]]}
    for true in (truth, truth | boxes):
        result = evaluate(make(true), make(found), box_format="xyxy")
        assert (result.protocol.geometry, result.map) == ("mask", close(0.1))
    both = evaluate(make(truth | boxes), make(found | boxes), box_format="xyxy", protocol="ultralytics")
    assert (both.protocol.geometry, both.map) == ("box", close(0.995))
    assert both.other_geometries["mask"].map < 0.1


def test_a_frame_of_keypoints_is_inferred():
    columns = {"image_ids": [1], "labels": [0], "keypoints": [[[point, 5, 2] for point in range(17)]]}
    result = evaluate(
        pandas.DataFrame(columns | {"area": [900]}), pandas.DataFrame(columns | {"scores": [1]})
    )
    assert (result.protocol.geometry, result.map) == ("keypoints", close(1))
