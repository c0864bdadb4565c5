"""Ultralytics' and supervision's objects, as small stand-ins. tests/frameworks has the real ones."""

import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import boxscore
from boxscore import InputError, Protocol
from boxscore._io.shape_columns import letterboxed_column
from boxscore._reference import letterbox, masks
from scoring import quietly

NAMES = {0: "cat", 1: "dog"}
# No box overlaps another, so images that are joined wrongly score 0.
BOXES = [[10 * index, 5, 10 * index + 8, 15] for index in range(12)]


class Results:
    def __init__(self, path, rows=None, names=NAMES, shape=(20, 120), **parts):
        self.path, self.names, self.orig_shape = path, names, shape
        for key in ("boxes", "masks", "keypoints", "obb", "probs"):
            data = rows if key == "boxes" else parts.get(key)
            setattr(self, key, None if data is None else SimpleNamespace(data=np.asarray(data, np.float32)))


class Detections:
    def __init__(self, xyxy, class_id=None, confidence=None, mask=None, **data):
        self.xyxy, self.mask, self.data = np.reshape(xyxy, (-1, 4)), mask, data
        self.class_id, self.confidence = class_id, confidence


def found(path, index, label=0, **parts):
    return Results(path, [[*BOXES[index], 0.9 - index / 20, label]], **parts)


def true(index, **keys):
    return {"boxes": [BOXES[index]], "labels": [0], **keys}


def evaluate(truth, predictions, **options):
    return quietly(boxscore.evaluate, truth, predictions, **options)


def coco(files):
    return {
        "images": [{"id": 100 + index, "file_name": file} for index, file in enumerate(files)],
        "categories": [{"id": 1, "name": "dog"}, {"id": 7, "name": "cat"}],
        "annotations": [
            {"id": index + 1, "image_id": 100 + index, "category_id": 7, "bbox": [10 * index, 5, 8, 10]}
            for index in range(len(files))
        ],
    }


@pytest.fixture
def dataset(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for index in range(3):
        Image.new("L", (120, 20)).save(tmp_path / f"images/image{index}.jpg")
        (tmp_path / f"labels/image{index}.txt").write_text(f"0 {(10 * index + 4) / 120} 0.5 {8 / 120} 0.5")
    (tmp_path / "data.yaml").write_text("val: images\nnames: [cat, dog]\n")
    return tmp_path


@pytest.mark.parametrize(
    "contain",
    [
        list,
        tuple,
        iter,
        lambda items: [[item] for item in items],
        lambda items: dict(enumerate(items)).values(),
    ],
)
def test_results_state_their_box_format_and_names(contain):
    truth = [{"boxes": [[10 * index, 5, 8, 10]], "labels": [0]} for index in range(3)] + [{}]
    results = [found(f"{name}.jpg", index) for index, name in enumerate("cab")] + [
        Results("d.jpg", np.empty((0, 6)))
    ]
    result = evaluate(truth, contain(results), box_format="xywh")
    assert (result.map, result.per_class()["name"][0]) == (pytest.approx(1), "cat")
    assert set(result.matches().columns()["image_id"]) == {"a.jpg", "b.jpg", "c.jpg"}


@pytest.mark.parametrize("ids", [{}, {"image_id": "a.jpg"}])
def test_a_saved_evaluator_holds_no_pictures_folder(tmp_path, ids):
    evaluator = boxscore.Evaluator(box_format="xyxy")
    evaluator.update([true(0, **ids)], [found("/home/private/a.jpg", 0)])
    evaluator.save(tmp_path / "state")
    assert b"private" not in (tmp_path / "state").read_bytes()
    assert (
        quietly(boxscore.Evaluator.load(tmp_path / "state").compute).matches().counts
        == quietly(evaluator.compute).matches().counts
    )


@pytest.mark.parametrize("format", [None, "dota"])
def test_arrays_results_are_not_joined_to_dotas_labels_by_position(tmp_path, format):
    (tmp_path / "0.txt").write_text("0 5 8 5 8 15 0 15 cat 0\n")
    with pytest.raises(InputError, match="knows its images only by name"):
        evaluate(boxscore.read_truth(tmp_path, format=format), [found("image0.jpg", 0)])


def test_one_result_and_a_trackers_ids():
    tracked = Results("a.jpg", [[*BOXES[0], 55, 0.75, 1]])
    result = evaluate(Detections(BOXES[0], [1]), tracked)
    assert (result.ap(label="dog"), list(result.matches().columns()["score"])) == (pytest.approx(1), [0.75])


def test_paths_join_files_in_any_order(dataset):
    results = [found(str(dataset / f"images/image{index}.jpg"), index) for index in (2, 0, 1)]
    assert evaluate(dataset / "data.yaml", results).map == pytest.approx(1)
    assert evaluate(coco([f"image{index}.jpg" for index in range(3)]), results).map == pytest.approx(1)
    # Labels in fractions need the size, which the results have.
    for picture in (dataset / "images").iterdir():
        picture.unlink()
    assert evaluate(dataset / "labels", results).map == pytest.approx(1)


@pytest.mark.parametrize(
    ("ids", "paths", "order"),
    [
        (["a.jpg", "b.jpg", "c.jpg"], ["/x/c.jpg", "/x/a.jpg", "/x/b.jpg"], [2, 0, 1]),
        (["a", "b", "c"], ["c.png", "a.png", "b.png"], [2, 0, 1]),
        ([139, 285, 632], ["000632.jpg", "000139.jpg", "000285.jpg"], [2, 0, 1]),
        ([0, 1, 2], ["c.jpg", "a.jpg", "b.jpg"], [0, 1, 2]),
        (["c", "a", "b"], ["image0.jpg", "image1.jpg", "image2.jpg"], [0, 1, 2]),
        ([5, 3, 4], ["clip.mp4"] * 3, [0, 1, 2]),
    ],
)
def test_entries_join_by_id_or_else_by_position(ids, paths, order):
    truth = [true(index, image_id=id) for index, id in enumerate(ids)]
    result = evaluate(truth, list(map(found, paths, order)), box_format="xyxy")
    assert (result.map, set(result.matches().columns()["image_id"])) == (pytest.approx(1), set(ids))


@pytest.mark.parametrize("path", ["image0.jpg", "/x/clip.mp4", "0", ""])
def test_arrays_and_frames_are_never_taken_for_one_image(path):
    evaluator = boxscore.Evaluator(box_format="xyxy")
    for index in (0, 0, 1):
        evaluator.update([true(index)], [found(path, index)])
    assert quietly(evaluator.compute).per_class()["truths"][0] == 3


def test_arrays_and_frames_follow_cocos_order_and_need_names_for_a_folder(dataset):
    for paths in ([f"image{index}.jpg" for index in range(3)], ["clip.mp4"] * 3):
        results = list(map(found, paths, range(3)))
        assert evaluate(coco(["x.jpg", "b.jpg", "a.jpg"]), results).map == pytest.approx(1)
        with pytest.raises(InputError, match="give a mapping from each image's name"):
            evaluate(dataset / "data.yaml", results)
        named = {Path(f"image{index}.jpg"): results[index] for index in (1, 2, 0)}
        assert evaluate(dataset / "data.yaml", named).map == pytest.approx(1)


def test_a_name_that_the_truth_lacks_is_not_joined_by_its_number():
    result = evaluate(coco(["a.jpg"]), [found("a.jpg", 0, label=7, names={0: "cat", 7: "bird"})])
    assert result.map == 0


@given(
    st.integers(0, 2**32),
    st.lists(st.integers(1, 14), min_size=4, max_size=4),
    st.sampled_from([0, 0.3, 0.8, 1]),
)
def test_letterboxed_masks_agree_with_the_twin(seed, sides, density):
    random = np.random.default_rng(seed)
    pixels = random.random((2, *sides[:2])) < density
    pixels[1, : random.integers(sides[0])] = pixels[1, :, random.integers(sides[1]) + 1 :] = False
    for mask, (size, text) in zip(pixels, letterboxed_column(pixels, sides[2:], "masks", None), strict=True):
        runs = masks.runs_of_text(text.decode())
        assert (list(size), sum(runs)) == (sides[2:], sides[2] * sides[3])
        assert masks.from_runs(runs, sides[2]) == letterbox.restored(mask.tolist(), *size)


def test_masks_lose_their_padding_and_a_stream_is_not_held():
    whole, padded = np.zeros((1, 20, 120), bool), np.zeros((1, 32, 60))
    whole[0, 4:, :60], padded[0, 13:21, :30] = True, 1
    held = []

    def stream():
        for index in range(4):
            assert not any(reference() is not None for reference in held[:-1])
            result = found(f"{index}.jpg", 0, masks=padded)
            held.append(weakref.ref(result.masks.data))
            yield result

    result = evaluate([true(0, masks=whole)] * 4, stream(), box_format="xyxy", protocol="ultralytics")
    assert result.other_geometries["mask"].map == pytest.approx(0.995)


def test_keypoints_and_rotated_boxes():
    points = np.dstack([np.linspace(0, 8, 17), np.linspace(5, 15, 17), np.ones(17)])
    result = evaluate(
        [true(0, keypoints=points)],
        found("a.jpg", 0, keypoints=points),
        box_format="xyxy",
        protocol="ultralytics",
    )
    assert result.other_geometries["keypoints"].map == pytest.approx(0.995)
    skeletons = SimpleNamespace(
        xy=points[..., :2], class_id=[0], detection_confidence=[0.5], data={"area": [80]}
    )
    result = evaluate(skeletons, skeletons)
    assert (result.protocol.geometry, result.map) == ("keypoints", pytest.approx(1))

    # A positive angle turns the box clockwise, so that it runs down to the right.
    truth = Detections([0, 0, 11, 11], [0], xyxyxyxy=np.array([[[1, 0], [11, 10], [10, 11], [0, 1]]]))
    for angle, expected in (np.pi / 4, 1), (-np.pi / 4, 0):
        turned = Results("a.jpg", obb=[[5.5, 5.5, 200**0.5, 2**0.5, angle, 0.9, 0]])
        result = evaluate(truth, turned)
        assert (result.protocol.geometry, result.map) == ("rotated", pytest.approx(expected))
        assert evaluate(
            truth, turned, protocol=Protocol.preset("coco").replace(geometry="box")
        ).map == pytest.approx(1)


def test_detections_carry_crowds_and_masks():
    pixels = np.tri(20, dtype=bool)[None].repeat(2, axis=0)
    truth = [Detections([]), Detections(BOXES[:2], [0, 0], mask=pixels, iscrowd=np.array([0, 1]))]
    predictions = [Detections([]), Detections(BOXES[0], [0], [0.9], mask=~pixels[:1])]
    assert evaluate(truth, predictions).map == pytest.approx(1)
    assert evaluate(truth, predictions, protocol=Protocol.preset("coco").replace(geometry="mask")).map == 0


@pytest.mark.parametrize("as_results", [False, True])
def test_names_join_detections_in_every_batch(as_results):
    """The sides number cat and dog the other way round, and the first image's sides share no name."""
    truth = [Detections(BOXES[0], [label], class_name=[NAMES[label]]) for label in (0, 0, 1)] + [
        Detections([])
    ]
    names = {1: "cat", 0: "dog"}
    predictions = [
        Results("image0.jpg", [[*BOXES[0], score, label]], names)
        if as_results
        else Detections(BOXES[0], [label], [score], class_name=[names[label]])
        for label, score in [(0, 0.875), (1, 0.75), (0, 0.5), (0, 0.625)]
    ]
    evaluator = boxscore.Evaluator(box_format=None)
    for pair in zip(truth, predictions, strict=True):
        evaluator.update(*pair)
    for result in (evaluate(truth, predictions), quietly(evaluator.compute)):
        assert result.per_class()["name"] == ["cat", "dog"]
        assert list(result.per_class()["ap"]) == pytest.approx([51 / 101, 1 / 3])


def test_explain_reads_a_stream_once():
    truth = [Detections(BOXES[index], [0]) for index in range(2)]
    results = [found("a.jpg", 0), found("b.jpg", 2)]
    assert str(quietly(boxscore.explain, truth, iter(results))) == str(
        quietly(boxscore.explain, truth, results)
    )


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (iter([]), "already read"),
        ([Results("a.jpg", probs=[0.5, 0.5])], "evaluate_classifier"),
        ([Results("a.jpg", masks=np.ones((1, 2, 2)))], "masks and no boxes"),
        ([Results("a.jpg", [[0, 0, 9, 9]])], r"boxes of shape \(1, 4\)"),
        ([found("a.jpg", 0, shape=(1, 10**9))], "orig_shape is .* up to 1,000,000"),
        ([found("a.jpg", 0, shape=(np.nan, 5))], "orig_shape is"),
        ([found("a.jpg", 0, shape=7)], "orig_shape is"),
        ([found("a.jpg", 0), true(1)], r"predictions\[1\] is a dict"),
        ([found("a.jpg", 0), found("b.jpg", 1, names={0: "cow"})], "calls class 0 'cow'"),
        ([found("a.jpg", 0), found("b.jpg", 1), found("a.jpg", 2)], "given twice"),
        ([found("a.jpg", 0), found("z.jpg", 1)], "z.jpg.* is not in"),
        ([Detections(BOXES[0], [0])], "no confidence"),
        ([Detections(BOXES[0], None, [0.5])], "no class_id"),
    ],
)
def test_refusals(predictions, message):
    with pytest.raises(InputError, match=message):
        evaluate(coco(["a.jpg", "b.jpg", "c.jpg"]), predictions)
