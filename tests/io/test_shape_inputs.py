"""The forms that masks and keypoints come in, and what is refused."""

import json
import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

import boxscore
from boxscore import InputError, Protocol
from boxscore._cli import main
from boxscore._detection import engine
from boxscore._io.shape_columns import mask_column
from boxscore._reference import masks as reference_masks
from scoring import close, quietly
from shape_strategies import AREA_RANGES, LABELS, as_rle, as_scene, pick, random_coco, seeds
from stored_rows import rows_read

MASK = Protocol.preset("coco").replace(geometry="mask")
KEYPOINTS = Protocol.preset("coco").replace(geometry="keypoints", sigmas=[0.1, 0.1])
LVIS_MASK = Protocol.preset("lvis").replace(geometry="mask")
LVIS_ENTRY = {"masks": [[[1]]], "labels": [0], "neg_category_ids": [], "not_exhaustive_category_ids": []}
SQUARE = [[0, 0, 4, 0, 4, 4, 0, 4]]
geometries = st.sampled_from(["mask", "keypoints"])
fewer = settings(max_examples=settings.default.max_examples // 3)


def protocol_for(geometry):
    return (MASK if geometry == "mask" else KEYPOINTS).replace(area_ranges=AREA_RANGES)


def metrics(truth, predictions, protocol, **options):
    return quietly(boxscore.evaluate, truth, predictions, protocol=protocol, **options).metrics()


def one_object(key="segmentation", true=SQUARE, predicted=SQUARE, **image):
    record = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 4]}
    images = [{"id": 1, "width": 6, "height": 5, **image}]
    return {"images": images, "annotations": [{**record, key: true}]}, [
        {**record, key: predicted, "score": 1}
    ]


def written(folder, *documents, **options):
    paths = [folder / "truth.json", folder / "results.json"]
    for path, document in zip(paths, documents, strict=True):
        path.write_text(json.dumps(document, **options))
    return paths


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shapes")


@fewer
@given(seeds, geometries, st.sampled_from([{}, {"indent": 1, "sort_keys": True}, {"separators": (",", ":")}]))
def test_files_read_as_parsed_data_does(folder, rng, geometry, spelling):
    documents = random_coco(rng, geometry, points=2, polygon_results=True)
    paths = written(folder, *documents, **spelling)
    for side, path, document in zip(("truth", "prediction"), paths, documents, strict=True):
        expected = repr(rows_read(document, side, geometry=geometry))
        assert repr(rows_read(path, side, geometry=geometry)) == expected
    expected = metrics(*documents, protocol_for(geometry))
    assert metrics(*paths, protocol_for(geometry)) == close(expected)
    read = pickle.loads(pickle.dumps((boxscore.read_truth(paths[0]), boxscore.read_predictions(paths[1]))))
    assert metrics(*read, protocol_for(geometry)) == close(expected)


@pytest.mark.parametrize("side", [0, 1])
def test_polygons_need_no_box(tmp_path, side):
    truth, results = one_object()
    del (truth["annotations"], results)[side][0]["bbox"]
    paths = written(tmp_path, truth, results)
    read = boxscore.read_truth(paths[0]), boxscore.read_predictions(paths[1])
    assert metrics(*read, MASK)["map"] == close(1)
    for inputs in (paths, read, (truth, results)):
        result = quietly(boxscore.evaluate, *inputs)
        assert (result.protocol.geometry, result.map) == (["box", "mask"][side], close(1))


def test_shapes_are_not_taken_from_a_file_written_since(tmp_path):
    truth, path = written(tmp_path, *one_object())
    used, unused = boxscore.read_predictions(path), boxscore.read_predictions(path)
    assert metrics(truth, used, MASK)["map"] == close(1)
    path.write_text("[]")
    assert metrics(truth, used, MASK)["map"] == metrics(truth, unused, "coco")["map"] == close(1)
    with pytest.raises(InputError, match="has changed or gone"):
        boxscore.evaluate(truth, unused, protocol=MASK)


@fewer
@given(seeds, geometries, st.sampled_from(["coco", "lvis"]))
def test_streamed_and_saved_as_whole(folder, rng, geometry, name):
    truth, results = random_coco(rng, geometry, points=2, polygon_results=True)
    for result in results:
        if "bbox" in result and rng.random() < 0.1:
            result.pop("segmentation", None)
    paths = written(folder, truth, results)
    sigmas = KEYPOINTS.sigmas if geometry == "keypoints" else None
    protocol = Protocol.preset(name).replace(geometry=geometry, sigmas=sigmas, area_ranges=AREA_RANGES)
    whole = quietly(boxscore.evaluate, *paths, protocol=protocol)
    for keep_boxes in (False, True):
        evaluator = boxscore.Evaluator(box_format="xywh", protocol=protocol, keep_boxes=keep_boxes)
        with mock.patch.object(engine, "DEFAULT_MEMORY_BUDGET", 1):
            evaluator.update(*paths)
        evaluator.save(folder / "state")
        result = quietly(boxscore.Evaluator.load(folder / "state").compute)
        assert result.metrics() == close(whole.metrics())
        assert counted(result, "boxes-as-masks") == counted(whole, "boxes-as-masks")
    assert result.confusion().counts.tolist() == whole.confusion().counts.tolist()


def counted(result, code):
    return [warning.message.split()[0] for warning in result.warnings if warning.code == code]


def test_a_first_mask_larger_than_the_window_gives_its_box(tmp_path):
    pixels = np.random.default_rng(0).random((800, 800)) < 0.5
    truth, results = one_object(predicted=as_rle(pixels), width=800, height=800)
    truth["annotations"][0]["bbox"] = [0, 0, 800, 800]
    del results[0]["bbox"]
    assert len(results[0]["segmentation"]["counts"]) > 2**18
    boxes = Protocol.preset("coco").replace(geometry="box")
    assert metrics(*written(tmp_path, truth, results), boxes)["map"] == close(1)


def test_a_backslash_in_counts(tmp_path):
    pixels = np.zeros((44, 6), np.uint8)
    pixels[:4, 1] = 1
    rle = as_rle(pixels)
    assert "\\" in rle["counts"]
    truth, results = one_object(true=rle, predicted=rle, height=44)
    truth["annotations"] *= 3
    assert metrics(*written(tmp_path, truth, results * 3), MASK)["map"] == close(1)


def as_pixels(mask, image):
    pixels = np.zeros((image["height"], image["width"]), bool)
    pixels[[row for _, row in mask], [column for column, _ in mask]] = True
    return pixels


@given(seeds, st.sampled_from(["u1", "i1", ">i4", "i8", "f2", "f4", "f8"]), st.sampled_from("CF"))
def test_dense_masks_hold_the_pixels_of_the_reference(rng, dtype, order):
    values = [0, 0, 1, 255, pick(rng, [0, 1, 2, 0.5, -1, 1 + 1e-9])]
    pixels = rng.choice(values, (2, *rng.integers(1, 20, 2))).astype(dtype, order=order)
    expected = [reference_masks.from_pixels(mask.tolist()) for mask in pixels]
    if None in expected:
        with pytest.raises(InputError, match="give 0 or 1"):
            mask_column(pixels, "masks", None)
        return
    runs = [reference_masks.runs_of_text(text.decode()) for _, text in mask_column(pixels, "masks", None)]
    assert [reference_masks.from_runs(each, pixels.shape[1]) for each in runs] == expected


@pytest.mark.parametrize("dtype", ["i1", "i2", "f2"])
def test_narrow_masks_are_not_widened(dtype):
    pixels = np.ones((4, 500, 500), dtype)
    tracemalloc.start()
    try:
        mask_column(pixels, "masks", None)
        assert tracemalloc.get_traced_memory()[1] < 3 * pixels.size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("value", [257, -1, 2**53 + 1])
def test_a_bad_pixel_is_quoted_exactly(value):
    with pytest.raises(InputError, match=f"holds {value};") as caught:
        boxscore.evaluate([{"masks": np.array([[[0, value]]]), "labels": [0]}], [], protocol=MASK)
    assert (caught.value.code, caught.value.place) == ("record", "truth")


@pytest.mark.parametrize("points", [[[1, 1, 2], 3, 4, 2], [1, 1, 2, [3, 4, 2]], [[1, 1, 2], [3, 4, 2]]])
def test_a_point_may_be_a_list_among_flat_numbers(tmp_path, points):
    flat = [1, 1, 2, 3, 4, 2]
    for documents in (one_object("keypoints", points, flat), one_object("keypoints", flat, points)):
        for inputs in (documents, written(tmp_path, *documents)):
            assert metrics(*inputs, KEYPOINTS)["map"] == close(1)


@given(seeds)
def test_points_without_a_visibility_are_all_labelled(rng):
    true, predicted = rng.uniform(0, 9, (2, 3, 2, 2))
    found = [{"keypoints": predicted, "labels": [0] * 3, "scores": [0.9, 0.8, 0.7]}]
    bare, flagged = (
        metrics([{"keypoints": points, "labels": [0] * 3, "area": [2000] * 3}], found, KEYPOINTS)
        for points in (true, np.dstack([true, np.ones((3, 2))]))
    )
    assert bare == close(flagged)
    assert bare["map"] > 0


@fewer
@given(seeds, geometries)
def test_arrays_score_as_coco_data_does(rng, geometry):
    truth, results = random_coco(rng, geometry, points=2)
    results = [{key: value for key, value in result.items() if key != "bbox"} for result in results]
    spell = pick(
        rng,
        [
            np.array,
            lambda masks: np.array(masks, np.float32)[:, None],
            lambda masks: np.asfortranarray(masks, np.uint8) * 255,
            lambda masks: [coco_mask.encode(np.asfortranarray(mask)) for mask in masks],
            list,
        ],
    )

    def entry(objects, image, **columns):
        if geometry == "mask":
            columns["masks"] = spell([as_pixels(item.mask, image) for item in objects])
        else:
            columns["keypoints"] = [item.keypoints for item in objects]
        return {"image_id": image["id"], "labels": [item.label for item in objects], **columns}

    sides = [], []
    for scene, image in zip(as_scene(truth, results).images, truth["images"], strict=True):
        marks = {key: [getattr(each, key) for each in scene.truths] for key in ("area", "iscrowd")}
        sides[0].append(entry(scene.truths, image, boxes=[each.box for each in scene.truths], **marks))
        sides[1].append(entry(scene.predictions, image, scores=[each.score for each in scene.predictions]))
    protocol = protocol_for(geometry)
    evaluator = boxscore.Evaluator(box_format="xywh", protocol=protocol, classes=dict.fromkeys(LABELS, "a"))
    for true, predicted in zip(*sides, strict=True):
        evaluator.update([true], [predicted])
    result = pickle.loads(pickle.dumps(quietly(evaluator.compute)))
    expected = quietly(boxscore.evaluate, truth, results, protocol=protocol)
    assert result.metrics() == close(expected.metrics())
    assert result.confusion().counts.tolist() == expected.confusion().counts.tolist()


@fewer
@given(seeds, st.booleans())
def test_lvis_from_arrays_an_image_at_a_time(rng, by_name):
    truth, results = random_coco(rng, "box")
    frequencies = {category["id"]: category["frequency"] for category in truth["categories"]}
    names = {label: f"class {label}" for label in LABELS}
    evaluator = boxscore.Evaluator(box_format="xywh", protocol="lvis", classes=names if by_name else None)
    for annotation in truth["annotations"]:
        del annotation["ignore"]
    entries = [], []
    for image in truth["images"]:
        true, found = (
            [record for record in records if record["image_id"] == image["id"]]
            for records in (truth["annotations"], results)
        )
        labels = [record["category_id"] for record in true]
        entry = {
            key: [names[label] if by_name else label for label in image[key]]
            for key in ("neg_category_ids", "not_exhaustive_category_ids")
        }
        entry |= {
            "image_id": image["id"],
            "labels": labels,
            "frequency": [frequencies[label] for label in labels],
        }
        entries[0].append(
            entry
            | {"boxes": [record["bbox"] for record in true], "area": [record["area"] for record in true]}
        )
        keys = {"boxes": "bbox", "labels": "category_id", "scores": "score"}
        entries[1].append({key: [record[field] for record in found] for key, field in keys.items()})
    evaluator.update(entries[0][:1], entries[1][:1])
    evaluator.update(entries[0][1:], entries[1][1:])
    result = quietly(evaluator.compute)
    assert result.metrics() == close(metrics(truth, results, "lvis"))
    assert "class-without-truth" not in [warning.code for warning in result.warnings]


def test_flat_columns_and_dataframes():
    masks = np.eye(3, dtype=bool)[:, None].repeat(2, axis=1)
    truth = {"image_ids": [1, 1, 2], "labels": [0, 0, 0], "masks": masks}
    frame = pd.DataFrame({**truth, "masks": list(map(as_rle, masks[[0, 2, 2]])), "scores": [0.9, 0.1, 0.8]})
    assert metrics(truth, frame, MASK)["mar100"] == close(2 / 3)
    points = np.arange(12.0).reshape(3, 2, 2)
    truth = {"image_ids": [1, 1, 2], "labels": [0, 0, 0], "keypoints": points, "area": [9, 9, 9]}
    frame = pd.DataFrame({**truth, "keypoints": list(points[[0, 2, 2]]), "scores": [0.9, 0.1, 0.8]})
    assert metrics(truth, frame, KEYPOINTS)["mar20"] == close(2 / 3)


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ({"size": [5, 6], "counts": "1"}, "record 2: in segmentation, the counts cover fewer pixels"),
        ({"size": [5, 6], "counts": [9, 99]}, "more pixels"),
        ({"size": [5, 6], "counts": "b'n0'"}, "not COCO's run-length text"),
        ({"size": [1e9, 1e9], "counts": "n0"}, "past the limit"),
        ({"counts": "n0"}, "size is missing"),
        ({"size": [5, 6]}, "counts is missing"),
        ([[0, 0, 4, 0, 4]], "5 numbers"),
        ([[0, 0, 4, 0, 4, 4], 1], "a polygon is 1"),
        ([[0, 0], [4, 0], [4, 4]], "single point"),
        ([[0, 0, 4, 0, 4, 1e300]], "within the limit"),
        ([[0, 0, 1e6, 1] * 9], "simplify"),
        ([[[0, 0], [4, 0], [4, 4]]], "give a number"),
        ("mask.png", "give polygons or an RLE"),
    ],
)
def test_bad_masks_are_refused_or_dropped(tmp_path, segmentation, message):
    truth, results = one_object()
    documents = truth, [*results, {**results[0], "segmentation": segmentation}, *results]
    for inputs in (documents, written(tmp_path, *documents)):
        with pytest.raises(InputError, match=message):
            boxscore.evaluate(*inputs, protocol=MASK)
        with pytest.warns(boxscore.BoxscoreWarning) as caught:
            result = boxscore.evaluate(*inputs, protocol=MASK, on_invalid="drop")
        assert "dropped" in [warning.message.code for warning in caught]
        assert result.per_class()["predictions"].tolist() == [2]
        # A box run does not look.
        assert metrics(*inputs, "coco")["map"] == close(1)


@pytest.mark.parametrize(
    ("inputs", "protocol", "message"),
    [
        (one_object(true=[]), MASK, "segmentation is empty"),
        (one_object(true=None), MASK, "segmentation is missing"),
        (one_object(width=None), MASK, "size is unknown"),
        (one_object(width=1e6, height=1e6), MASK, "past the limit"),
        (one_object(), KEYPOINTS, "keypoints is missing"),
        (one_object("keypoints", [1, 1, 2] * 2, [1, 1, 2] * 3), KEYPOINTS, "3 keypoints, but .* 2 sigmas"),
        (one_object("keypoints", [1, 1, 2] * 2, [1, 1] * 2), KEYPOINTS, "4 numbers"),
        (one_object("keypoints", [1, 1, 2] * 2, [1, np.nan, 1] * 2), KEYPOINTS, "point 1 is at"),
        (one_object(), "lvis", "lacks the lists neg_category_ids"),
        (([{"masks": np.full((1, 2, 2), 0.7), "labels": [0]}], []), MASK, "holds 0.7"),
        (([{"masks": np.full((1, 2, 2), 90, np.uint8), "labels": [0]}], []), MASK, "holds 90"),
        (([{**LVIS_ENTRY, "frequency": ["often"]}], []), LVIS_MASK, '"r", "c" or "f"'),
        (([LVIS_ENTRY, {"masks": [], "labels": []}], []), LVIS_MASK, "image 1 lacks the lists"),
        (([{"masks": np.ones((2, 2)), "labels": [0]}], []), MASK, r"shape \(2, 2\)"),
        (([{"masks": [{"size": [2, 2], "counts": "9"}], "labels": [0]}], []), MASK, r"truth\[0\], row 0"),
        (([{"masks": np.ones((1, 2, 2)), "labels": [0]}], []), KEYPOINTS, "geometry='mask'"),
        (([{"keypoints": np.ones((1, 2, 3)), "labels": [0]}], []), KEYPOINTS, "no area and no box"),
        (([{"keypoints": np.ones((1, 6)), "labels": [0]}], []), KEYPOINTS, r"as \[n, points, 3\]"),
    ],
)
def test_refusals(inputs, protocol, message):
    with pytest.raises(InputError, match=message):
        boxscore.evaluate(*inputs, protocol=protocol)


def test_boxes_stand_for_masks_as_in_pycocotools_and_warn():
    result = quietly(boxscore.evaluate, *one_object(predicted=None), protocol=MASK)
    assert result.map == close(1)
    assert "boxes-as-masks" in [warning.code for warning in result.warnings]


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match="size"):
        boxscore.evaluate(*one_object(predicted=as_rle(np.ones((4, 4)))), protocol=MASK)


def test_an_image_with_no_size_takes_that_of_its_masks():
    rle = as_rle(np.pad(np.ones((4, 4)), ((0, 1), (0, 2))))
    assert metrics(*one_object(true=SQUARE[0], predicted=rle, width=None), MASK)["map"] == close(1)


def test_other_formats_hold_no_masks(tmp_path):
    (tmp_path / "truth.csv").write_text("image,label,x1,y1,x2,y2\n1,1,0,0,4,4\n")
    with pytest.raises(InputError, match="holds only the geometry box"):
        boxscore.evaluate(tmp_path / "truth.csv", one_object()[1], protocol=MASK)


def test_keypoints_bring_their_own_settings():
    coco = Protocol.preset("coco")
    keypoints = coco.replace(geometry="keypoints")
    settings = keypoints.to_dict()
    assert (settings["max_detections"], list(settings["area_ranges"])) == (20, ["medium", "large"])
    assert (settings["changed"], len(settings["sigmas"])) == (["geometry"], 17)
    assert KEYPOINTS.replace(geometry="box") == coco
    assert coco.replace(max_detections=5).replace(geometry="keypoints").max_detections == 5
    assert repr(coco.replace(max_detections=100, geometry="keypoints")) == (
        "Protocol.preset('coco').replace(max_detections=100, geometry='keypoints')"
    )
    for protocol, sigmas in (
        (coco.replace(geometry="box"), [0.1]),
        (keypoints, [0]),
        (keypoints, 0.1),
        (keypoints, []),
    ):
        with pytest.raises(InputError, match="sigmas"):
            protocol.replace(sigmas=sigmas)


def test_the_command(tmp_path, capsys):
    paths = map(str, written(tmp_path, *one_object("keypoints", [1, 1, 2, 3, 3, 2], [1, 1, 1, 90, 90, 1])))
    assert main(["eval", *paths, "--geometry", "keypoints", "--sigmas", "0.1", "0.2", "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["protocol"]["max_detections"], output["protocol"]["sigmas"]) == (20, [0.1, 0.2])
    assert output["metrics"]["map"] == close(0.1)


def test_lvis_honours_the_ignore_flag_of_arrays():
    truth = {**LVIS_ENTRY, "boxes": [[0, 0, 9, 9], [20, 0, 9, 9]], "labels": [0, 0], "ignore": [0, 1]}
    found = {"boxes": [[0, 0, 9, 9]], "labels": [0], "scores": [0.5]}
    assert metrics([truth], [found], "lvis", box_format="xywh")["mar300"] == 1
    assert metrics([truth], [found], "coco", box_format="xywh")["mar100"] == 0.5
