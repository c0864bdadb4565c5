"""What goes into report.html. test_report_page.py opens it in a browser."""

import base64
import io
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

import boxscore
import strategies
from boxscore import BoxscoreWarning, InputError, _core
from boxscore._cli import main
from boxscore._render.page import data
from reports import FILES, data_of, detector, example, saved, without_plots
from scoring import quietly, score

RED, BLUE = (255, 0, 0), (0, 0, 255)


def assert_as_matches(result, stops, iou, per_cell):
    """At every stop, the counts are the matrix, and a cell's examples are its members, the surest first."""
    found = _core.confusion_at_stops(result._scores.summary, stops, iou, per_cell)
    changes = found["changes"]

    def by_cell(columns, chosen=slice(None)):
        cells = {}
        keys = ("cell_true", "cell_predicted", "score", "image", "verdict", "corners")
        rows = zip(*(np.nan_to_num(columns[key][chosen]).tolist() for key in keys), strict=True)
        for true, predicted, *member, corners in rows:
            cells.setdefault((true, predicted), []).append((*member, *corners))
        return cells

    counts = np.zeros((len(result.per_class()["name"]) + 1,) * 2, np.int64)
    for stop, confidence in enumerate(stops):
        here = changes["stop"] == stop
        counts[changes["cell_true"][here], changes["cell_predicted"][here]] = changes["count"][here]
        assert np.array_equal(counts, result.confusion(confidence=confidence, iou=iou).counts)
        members = by_cell(result.matches(confidence=confidence, iou=iou)._columns)
        examples = by_cell(found["examples"], (found["first"] <= stop) & (stop < found["end"]))
        members.pop((-1, -1), None)
        assert examples.keys() == members.keys()
        for cell, shown in examples.items():
            assert not Counter(shown) - Counter(members[cell])
            surest = sorted((member[0] for member in members[cell]), reverse=True)
            assert [member[0] for member in shown[:per_cell]] == surest[:per_cell]


@given(strategies.scenes(), strategies.protocols())
def test_every_stop_agrees_with_confusion_and_matches(scene, protocol):
    result = score(scene, protocol)
    stops = sorted({0.0, *result.confidence_curve().confidence.tolist()[::2][:6], 2.0})
    for iou in {protocol.iou_thresholds[0], protocol.iou_thresholds[-1]}:
        assert_as_matches(result, stops, iou, 2)


def test_stops_agree_across_many_pages_of_images():
    assert_as_matches(detector(list("abc"), 5000), [0.1, 0.5, 0.9], 0.5, 3)


@pytest.mark.parametrize(
    ("scores", "first", "last", "step"),
    [
        ([0.1, 0.9], 0, 1, 0.01),
        ([-7.31, 9], -7.4, 9, 0.2),
        ([3, 97], 3, 97, 1),
        ([0.9901, 0.9999], 0.9901, 0.9999, 1e-4),
    ],
)
def test_the_slider_spans_the_scores_in_round_steps(scores, first, last, step, tmp_path):
    result = quietly(boxscore.evaluate_classifier, [0, 1], scores=scores, threshold=scores[1])
    stops = data_of(saved(result, tmp_path))["slider"]["stops"]
    assert stops == pytest.approx(np.arange(first, last + step / 2, step).tolist())


@pytest.mark.parametrize("scores", [[-1e308, 1e308], [5e-324, 1e-323], [7, 7], [1, 1 + 2**-52]])
def test_extreme_scores_still_have_stops(scores, tmp_path):
    result = quietly(boxscore.evaluate_classifier, [0, 1], scores=scores)
    with np.errstate(all="ignore"):
        slider = data_of(saved(result, tmp_path, confidence=np.inf))["slider"]
    assert slider["stops"][slider["best"]] == result.best_threshold().confidence


def test_a_report_that_outgrows_its_room_drops_small_cells_and_late_examples(tmp_path, monkeypatch):
    result = detector([f"c{number}" for number in range(30)], 1500)
    whole = data_of(saved(result, tmp_path))["matrix"]
    monkeypatch.setattr(
        data, "_ROOM", room := data._size({**data_of(tmp_path / "report.html"), "matrix": 0}) + 30_000
    )
    cut = data_of(saved(result, tmp_path))
    assert data._size(cut) < room + 200
    dropped = whole["cells"].keys() - cut["matrix"]["cells"].keys()
    assert (
        whole["omitted"]
        == 0
        < cut["matrix"]["omitted"]
        == max(max(whole["cells"][key][1::2]) for key in dropped)
    )
    assert 0 < len(cut["matrix"]["examples"]) < len(whole["examples"])


def missed(file, box=(100, 40, 40, 20), size=(200, 100)):
    image = {"id": 7, "file_name": file, "width": size[0], "height": size[1]}
    annotation = {"id": 1, "image_id": 7, "category_id": 1, "bbox": list(box)}
    truth = {"images": [image], "annotations": [annotation], "categories": [{"id": 1, "name": "dot"}]}
    return quietly(boxscore.evaluate, truth, [])


def picture(path, colour=RED, zoom=1, turned=False):
    """Black, and coloured where `missed` has its box."""
    image, exif = Image.new("RGB", (200 * zoom, 100 * zoom)), Image.Exif()
    image.paste(colour, [edge * zoom for edge in (100, 40, 140, 60)])
    exif[0x0112] = 6 if turned else 1
    path.parent.mkdir(parents=True, exist_ok=True)
    (image.transpose(Image.Transpose.ROTATE_90) if turned else image).save(path, exif=exif)


def colours(result, tmp_path):
    """In the thumbnail: just inside two corners of the truth's rectangle, and just outside them."""
    path = saved(result, tmp_path / "out", images=tmp_path / "images")
    ((*_, (frame, (x, y, width, height), _), url),) = data_of(path)["matrix"]["examples"]["0,1"]
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    x, y = x - frame[0], y - frame[1]
    places = [
        place for gap in (12, -12) for place in ((x + gap, y + gap), (x + width - gap, y + height - gap))
    ]
    return [tuple(255 * (value > 127) for value in image.getpixel(place)) for place in places]


@pytest.mark.parametrize(
    ("named", "stored", "options"),
    [
        ("a.jpg", "a.jpg", {}),
        ("a.jpg", "val/a.PNG", {}),
        ("C:\\data\\val\\a.jpg", "val/a.jpg", {}),
        ("other.jpg", "000007.jpg", {}),
        ("a.jpg", "a.jpg", {"zoom": 24}),
        ("a.jpg", "a.jpg", {"turned": True}),
    ],
)
def test_a_box_lies_on_its_object(named, stored, options, tmp_path):
    picture(tmp_path / "images" / stored, **options)
    if "\\" in named:
        picture(tmp_path / "images" / "train" / "a.jpg", BLUE)
    assert colours(missed(named), tmp_path) == [RED, RED, (0, 0, 0), (0, 0, 0)]


def test_normalised_boxes_and_sixteen_bits(tmp_path):
    for name, text in (("labels/a.txt", "0 0.6 0.5 0.2 0.2"), ("found/a.txt", "")):
        (tmp_path / "yolo" / name).parent.mkdir(parents=True)
        (tmp_path / "yolo" / name).write_text(text)
    values = np.full((100, 200), 1000, np.uint16)
    values[40:60, 100:140] = 4000
    (tmp_path / "images").mkdir()
    Image.fromarray(values).save(tmp_path / "images" / "a.png")
    result = quietly(boxscore.evaluate, tmp_path / "yolo/labels", tmp_path / "yolo/found")
    assert colours(result, tmp_path) == [(255,) * 3] * 2 + [(0,) * 3] * 2


@pytest.mark.parametrize(
    ("named", "reason"),
    [("../outside.jpg", "no file has"), ("twice.jpg", "several files"), ("broken.jpg", "cannot be read")],
)
def test_a_picture_that_is_not_there_warns_and_is_sketched(named, reason, tmp_path):
    for name in ("outside.jpg", "images/a/twice.jpg", "images/b/twice.jpg"):
        picture(tmp_path / name)
    (tmp_path / "images" / "broken.jpg").write_text("no picture")
    with pytest.warns(BoxscoreWarning, match=f"1 of the 1 images .*{reason}"):
        path = saved(missed(named), tmp_path / "out", images=tmp_path / "images")
    ((*_, sketch, url),) = data_of(path)["matrix"]["examples"]["0,1"]
    assert (sketch, url) == ([[0, 35, 280, 140], [140, 91, 56, 28], None], 0)


def test_images_that_cannot_be_used_are_refused(tmp_path, capsys):
    with pytest.raises(InputError, match="not a folder"):
        example().save(tmp_path / "out", images=tmp_path / "absent")
    with pytest.raises(InputError, match="need the boxes"):
        example(keep_boxes=False).save(tmp_path / "out", images=tmp_path)
    assert not list(tmp_path.iterdir())
    assert main(["eval", *map(str, FILES), "--images", str(tmp_path)]) == 2
    assert "give --out too" in capsys.readouterr().err


def test_the_command_passes_images_and_confidence(tmp_path, capsys):
    picture(tmp_path / "street_01.jpg")
    options = ["--out", tmp_path, "--images", tmp_path, "--confidence", 0.333]
    with without_plots():
        assert main(["eval", *map(str, [*FILES, *options])]) == 0
    assert "have no thumbnail" in capsys.readouterr().err
    found = data_of(tmp_path / "report.html")
    assert found["slider"]["stops"][found["slider"]["start"]] == 0.333
    assert "data:image/jpeg" in json.dumps(found)
