"""Where no geometry is named, the predictions choose it, however the images arrive."""

import dataclasses
import json
import math
import os
import pickle
import threading
from unittest import mock

import numpy as np
import pytest

import boxscore
from boxscore import Evaluator, InputError, Protocol
from boxscore._cli import main
from boxscore._detection import engine
from boxscore._detection.engine import Engine
from scoring import close, quietly
from shape_strategies import as_rle

SIZE = 40


def pixels(left, width=10):
    mask = np.zeros((SIZE, SIZE), bool)
    mask[5:15, left : left + width] = True
    return mask


def entry(keys, lefts, scores=None):
    """Masks are narrower than predicted boxes, and corners narrower still, so each scores differently."""
    inset = 0 if scores is None else 1
    shapes = {
        "boxes": [[left, 5, left + 10, 15] for left in lefts],
        "masks": [pixels(left, 10 - 2 * inset) for left in lefts],
        "corners": [[[x, 5], [x + 10 - 3 * inset, 5], [x + 10 - 3 * inset, 15], [x, 15]] for x in lefts],
    }
    scored = {} if scores is None else {"scores": scores}
    return {**{key: shapes[key] for key in keys}, "labels": [0] * len(lefts), **scored}


def images(true_keys, predicted_keys):
    """The first has no prediction, the second no truth, and the third neither."""
    objects = [([2], []), ([], [20]), ([], []), ([2, 20], [2, 21])]
    return [
        (
            entry(true_keys, true),
            entry(predicted_keys, found, [0.9 - left / 100 - index / 9 for left in found]),
        )
        for index, (true, found) in enumerate(objects)
    ]


def whole(pairs, protocol):
    truth, predictions = map(list, zip(*pairs, strict=True))
    return quietly(boxscore.evaluate, truth, predictions, protocol=protocol, box_format="xyxy")


def fed(pairs, protocol, order):
    evaluator = Evaluator(box_format="xyxy", protocol=protocol)
    for index in order:
        evaluator.update([pairs[index][0]], [pairs[index][1]], image_ids=[index])
    return evaluator


def figures(result):
    groups = [result, *result.other_geometries.values()]
    return [(group.protocol.geometry, group.map) for group in groups]


CHOICES = [
    ("coco", ["boxes", "masks"], ["boxes"], ["box"]),
    ("coco", ["masks"], ["boxes"], ["box"]),
    ("coco", ["boxes", "masks"], ["boxes", "masks"], ["box"]),
    ("coco", ["boxes", "masks"], ["masks"], ["mask"]),
    ("coco", ["corners"], ["corners"], ["rotated"]),
    ("ultralytics", ["corners"], ["corners"], ["rotated"]),
    ("ultralytics", ["boxes", "masks"], ["boxes", "masks"], ["box", "mask"]),
    ("ultralytics", ["masks"], ["boxes", "masks"], ["box", "mask"]),
    ("ultralytics", ["boxes"], ["boxes", "masks"], ["box"]),
    ("ultralytics", ["boxes", "masks"], ["boxes"], ["box"]),
]


@pytest.mark.parametrize(("name", "true_keys", "predicted_keys", "geometries"), CHOICES)
def test_every_route_gives_the_named_geometrys_result(tmp_path, name, true_keys, predicted_keys, geometries):
    pairs = images(true_keys, predicted_keys)
    named = [whole(pairs, Protocol.preset(name).replace(geometry=geometry)) for geometry in geometries]
    expected = [figures(result)[0] for result in named]
    result = whole(pairs, name)
    assert (figures(result), result.protocol) == (expected, named[0].protocol)
    assert "unscored-geometry" not in [warning.code for warning in result.warnings]
    for order in [(0, 1, 2, 3), (2, 0, 3, 1), (1, 2, 0, 3), (3, 2, 1, 0)]:
        assert figures(quietly(fed(pairs, name, order).compute)) == expected
        early, late = fed(pairs, name, order[:1]), fed(pairs, name, order[1:])
        merged = Evaluator(box_format="xyxy", protocol=name).merge(early, pickle.loads(pickle.dumps(late)))
        assert figures(quietly(merged.gather().compute)) == expected

    # This is saved while the choice is still open.
    fed(pairs, name, [0, 2]).save(tmp_path / "state")
    loaded = Evaluator.load(tmp_path / "state")
    assert figures(quietly(loaded.compute)) == [("box", 0)]
    loaded.update([pairs[1][0], pairs[3][0]], [pairs[1][1], pairs[3][1]], image_ids=[1, 3])
    assert figures(quietly(loaded.compute)) == expected


def test_batches_of_two_geometries_are_refused():
    masks, corners = images(["masks"], ["masks"]), images(["corners"], ["corners"])
    evaluator = fed(masks, "coco", [3])
    before = figures(quietly(evaluator.compute))
    with pytest.raises(InputError, match="geometry rotated, and the earlier images in mask"):
        evaluator.update([corners[1][0]], [corners[1][1]], image_ids=[1])
    with pytest.raises(InputError, match="geometry rotated, and the earlier images in mask"):
        evaluator.merge(fed(corners, "coco", [1]))
    assert figures(quietly(evaluator.compute)) == before


def test_earlier_truth_must_have_had_the_shapes():
    evaluator, masks = fed(images(["boxes"], ["boxes"]), "coco", [0]), images(["masks"], ["masks"])
    with pytest.raises(InputError, match="geometry mask, and the earlier images in box"):
        evaluator.update([masks[3][0]], [masks[3][1]], image_ids=[3])


def test_fitness_adds_up_the_groups():
    result = whole(images(["boxes", "masks"], ["boxes", "masks"]), "ultralytics")
    mask = result.other_geometries["mask"]
    assert 0 < mask.map < result.map
    assert result.printed_point.fitness == close(result.map + mask.map)
    assert result.to_dict()["other_geometries"]["mask"]["metrics"]["map"] == mask.map
    assert all(words in str(result) for words in ("Box P*", "Mask P*", "0.02"))
    assert figures(pickle.loads(pickle.dumps(result))) == figures(result)
    assert figures(result.subset([3])) == figures(
        whole(images(["boxes", "masks"], ["boxes", "masks"])[3:], "ultralytics")
    )


@pytest.mark.parametrize("order", [(0, 1, 3), (3, 0, 1)])
def test_a_broken_second_group_leaves_the_boxes_and_no_fitness(tmp_path, order):
    pairs = images(["boxes", "masks"], ["boxes", "masks"])
    boxes = figures(whole(pairs, "ultralytics"))[:1]
    pairs[3][1]["masks"] = [mask[:30] for mask in pairs[3][1]["masks"]]
    fed(pairs, "ultralytics", order).save(tmp_path / "state")
    for result in (whole(pairs, "ultralytics"), quietly(Evaluator.load(tmp_path / "state").compute)):
        assert figures(result) == boxes
        assert math.isnan(result.printed_point.fitness)
        assert "size" in {warning.code: warning.message for warning in result.warnings}["unscored-geometry"]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("order", [(1, 3, 4), (4, 3, 1), (3, 4, 1)])
def test_a_batch_without_the_second_group_is_never_passed_over(side, order):
    pairs = images(["boxes", "masks"], ["boxes", "masks"])
    pairs.append(tuple(map(dict, pairs[3])))
    del pairs[4][side]["masks"]
    first, *others = (pickle.loads(pickle.dumps(fed(pairs, "ultralytics", [index]))) for index in order)
    for evaluator in fed(pairs, "ultralytics", order), first.merge(*others):
        result = quietly(evaluator.compute)
        assert math.isnan(result.printed_point.fitness)
        assert "unscored-geometry" in [warning.code for warning in result.warnings]


def test_a_fault_in_shapes_that_no_one_predicts_is_no_warning():
    pairs = images(["boxes", "masks"], ["boxes"])
    pairs[0][0]["masks"] = "masks.png"
    result = quietly(fed(pairs, "yolov5", [0]).merge(fed(pairs, "yolov5", [3])).compute)
    assert result.printed_point == whole([pairs[0], pairs[3]], "yolov5").printed_point
    assert "unscored-geometry" not in [warning.code for warning in result.warnings]


def test_polygons_wait_for_rotated_predictions():
    corners, evaluator = [5, 0, 10, 5, 5, 10, 0, 5], Evaluator(box_format=None)
    for image in (1, 2):
        record = {"image_id": image, "category_id": 1, "bbox": [0, 0, 10, 10], "segmentation": [corners]}
        found = [{"image_id": image, "category_id": 1, "poly": corners, "score": 1}] * (image - 1)
        evaluator.update({"images": [{"id": image}], "annotations": [record]}, found)
    assert figures(quietly(evaluator.compute)) == [("rotated", close(51 / 101))]


def test_a_merge_with_an_earlier_releases_rules_says_so():
    protocol = Protocol.preset("ultralytics").replace(geometry="mask")
    earlier = Evaluator(box_format=None, protocol=dataclasses.replace(protocol, _exclusive_masks=False))
    with pytest.raises(InputError, match="an earlier release"):
        Evaluator(box_format=None, protocol=protocol).merge(earlier)


def test_labels_of_two_possible_tasks_wait_for_the_protocol(tmp_path):
    for side, ending in ("truth", ""), ("found", " 0.9"):
        (tmp_path / side).mkdir()
        rows = (
            f"0 {x} 0.5 0.2 0.4 {x} 0.4 {x + 0.05} 0.6 {x - 0.05} 0.55{ending}\n" for x in (0.2, 0.5, 0.8)
        )
        (tmp_path / side / "a.txt").write_text("".join(rows))
    truth = boxscore.read_truth(tmp_path / "truth", image_sizes={"a": (SIZE, SIZE)})
    with pytest.raises(InputError, match="could be polygons"):
        boxscore.evaluate(truth, tmp_path / "found")
    protocol = Protocol.preset("coco").replace(geometry="keypoints", sigmas=[0.1] * 3)
    assert quietly(boxscore.evaluate, truth, tmp_path / "found", protocol=protocol).map == close(1)


def test_threads_keep_the_groups_in_step():
    truth, found = images(["boxes", "masks"], ["boxes", "masks"])[3]
    evaluator = Evaluator(box_format="xyxy", protocol="ultralytics")

    def feed(start):
        for index in range(start, start + 20):
            evaluator.update([truth], [found], image_ids=[index])

    threads = [threading.Thread(target=feed, args=[start]) for start in (0, 20, 40)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    counts = quietly(evaluator.compute).to_dict()
    assert counts["images"] == counts["other_geometries"]["mask"]["images"] == 60


def test_an_interruption_between_the_groups_changes_nothing():
    pairs = images(["boxes", "masks"], ["boxes", "masks"])
    evaluator, update = fed(pairs, "ultralytics", [1]), Engine.update

    def interrupted(engine, ledger, sides, geometry):
        if geometry == "mask":
            raise KeyboardInterrupt
        return update(engine, ledger, sides, geometry)

    with mock.patch.object(Engine, "update", interrupted), pytest.raises(KeyboardInterrupt):
        evaluator.update([pairs[0][0]], [pairs[0][1]], image_ids=[3])
    evaluator.update([pairs[3][0]], [pairs[3][1]], image_ids=[3])
    assert figures(quietly(evaluator.compute)) == figures(whole([pairs[1], pairs[3]], "ultralytics"))


def test_sigmas_are_refused_where_no_keypoint_is_scored():
    with pytest.raises(InputError, match="sigmas are for keypoints"):
        whole(images(["boxes"], ["boxes"]), Protocol.preset("coco").replace(sigmas=[0.1]))


@pytest.fixture
def files(tmp_path):
    """COCO truth, results with boxes and masks, and the same masks alone."""
    records = [
        {"image_id": image, "category_id": 1, "bbox": [left, 5, 10, 10]}
        for image in (1, 2, 3)
        for left in (2, 20)
    ]

    def shaped(record, width):
        return {**record, "segmentation": as_rle(pixels(record["bbox"][0], width))}

    both = [{**shaped(record, 10 - index), "score": 1 - index / 9} for index, record in enumerate(records)]
    documents = {
        "truth": {
            "images": [{"id": image, "width": SIZE, "height": SIZE} for image in (1, 2, 3)],
            "annotations": [shaped(record, 10) for record in records],
        },
        "both": both,
        "masks": [{key: value for key, value in record.items() if key != "bbox"} for record in both],
    }
    for name, document in documents.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    return {name: str(tmp_path / f"{name}.json") for name in documents}


@pytest.mark.parametrize(("name", "geometries"), [("both", ["box", "mask"]), ("masks", ["mask"])])
def test_files_read_early_or_in_parts(files, name, geometries):
    paths = files["truth"], files[name]
    expected = figures(quietly(boxscore.evaluate, *paths, protocol="ultralytics"))
    assert [geometry for geometry, _ in expected] == geometries
    read = boxscore.read_truth(paths[0]), boxscore.read_predictions(paths[1])
    assert figures(quietly(boxscore.evaluate, *read, protocol="ultralytics")) == expected
    with mock.patch.object(engine, "DEFAULT_MEMORY_BUDGET", 1):
        assert (
            figures(quietly(boxscore.evaluate, *paths, protocol="ultralytics", keep_boxes=False)) == expected
        )


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize("names", [("both", "masks"), ("masks", "both")])
def test_compare_takes_the_geometry_that_both_runs_hold(files, capsys, protocol, names):
    runs = [files[name] for name in names]
    assert (
        main(["compare", files["truth"], *runs, "--protocol", protocol, "--resamples", "20", "--json"]) == 0
    )
    answer = json.loads(capsys.readouterr().out)
    assert (answer["protocol"]["geometry"], answer["metrics"]["map"]["difference"]) == ("mask", 0)


def test_a_gate_can_name_the_second_group(files):
    command = ["eval", files["truth"], files["both"], "--protocol", "ultralytics", "--fail-under"]
    assert [main([*command, gate]) for gate in ("map=0.9", "mask.map=0.9", "mask.map50=0.5")] == [0, 1, 0]


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="there are no named descriptors")
def test_a_pipe_is_not_read_twice(files):
    reader, writer = os.pipe()
    with open(files["both"], "rb") as file, open(writer, "wb") as out:
        out.write(file.read())
    result = quietly(boxscore.evaluate, files["truth"], f"/dev/fd/{reader}", protocol="ultralytics")
    os.close(reader)
    assert "only once" in {warning.code: warning.message for warning in result.warnings}["unscored-geometry"]
