"""YOLO's rules for masks: truths share no pixel, and predicted outlines are restored."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
from boxscore import InputError, Protocol
from boxscore._reference import masks, summary
from boxscore._reference.protocol import preset
from boxscore._reference.scene import Image, Prediction, Scene, Truth
from scoring import close, quietly
from shape_strategies import AREA_RANGES, as_rle, pick, seeds

YOLO = Protocol.preset("ultralytics").replace(geometry="mask")
COCO = Protocol.preset("coco").replace(geometry="mask")
# Fractions of powers of two are exact, so a vertex can lie exactly between two pixels.
WIDTH, HEIGHT = 16, 8


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("truth"), tmp_path_factory.mktemp("found")


def as_text(folder, rows, size=(WIDTH, HEIGHT)):
    """Each row is a class, an outline in pixels, and for a prediction its score."""
    lines = (
        [label, *(np.reshape(outline, (-1, 2)) / size).ravel(), *score] for label, outline, *score in rows
    )
    (folder / "a.txt").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    return folder


def from_text(folders, truth, found, protocol=YOLO, size=(WIDTH, HEIGHT)):
    sides = (
        boxscore.read_truth(as_text(folders[0], truth, size), format="yolo", image_sizes={"a": size}),
        as_text(folders[1], found, size),
    )
    return quietly(boxscore.evaluate, *sides, protocol=protocol)


def as_coco(rows, size=(WIDTH, HEIGHT)):
    """Each row is a class, a segmentation, and for truth that is a crowd a 1."""
    return {
        "images": [{"id": 1, "file_name": "a.png", "width": size[0], "height": size[1]}],
        "categories": [{"id": label} for label in (0, 1)],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": label, "segmentation": mask, "iscrowd": sum(crowd)}
            for number, (label, mask, *crowd) in enumerate(rows, 1)
        ],
    }


def rectangle(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


def runs(pixels):
    dense = np.zeros((HEIGHT, WIDTH))
    for x, y in pixels:
        dense[y, x] = 1
    return as_rle(dense)


def columns(left, right):
    return runs((x, y) for x in range(left, right) for y in range(HEIGHT))


def random_outline(rng, margin):
    """It may cross itself, run back along itself and repeat a point."""
    step = pick(rng, [1, 1, 2, 4, 0.5, 0.25])
    points = rng.uniform(-margin, 1 + margin, (rng.integers(3, 10), 2)) * [WIDTH, HEIGHT]
    points = np.round(points / step) * step
    return np.r_[points, points[::-1][: pick(rng, [0, 0, 0, 3, 9])]].ravel().tolist()


def ious(result):
    """Those of the predictions, in falling score."""
    found = result.matches(confidence=0, iou=1e-6).columns()
    return [iou for iou, score in zip(found["iou"], found["score"], strict=True) if not np.isnan(score)]


@given(seeds)
def test_an_outline_is_restored_to_the_references_pixels(folders, rng):
    outline = random_outline(rng, pick(rng, [0, 0.4]))
    expected = masks.restored(outline, HEIGHT, WIDTH)
    truth = as_coco([(0, runs(expected or {(0, 0)}))])
    found = as_text(folders[1], [(0, outline, 0.9)])
    result = quietly(boxscore.evaluate, truth, found, protocol=YOLO.replace(iou_thresholds=[0.999, 1e-6]))
    assert result.at(0, iou=0.999).tp == result.at(0, iou=1e-6).tp == bool(expected)


@settings(max_examples=settings.default.max_examples // 2)
@given(seeds, st.sampled_from(["ultralytics", "ultralytics-8.3.0", "yolov5", "coco"]), st.booleans())
def test_text_against_the_reference(folders, rng, name, by_area):
    def outline():
        left, top = pick(rng, [0, 2, 4]), pick(rng, [0, 2])
        block = rectangle(left, top, left + pick(rng, [4, 8, 12]), top + pick(rng, [4, 6]))
        return block if rng.random() < 0.7 else random_outline(rng, 0)

    # The tool drops a label that repeats another.
    truth = list(dict.fromkeys((pick(rng, [0, 0, 1]), tuple(outline())) for _ in range(rng.integers(1, 6))))
    found = [(*pick(rng, [*truth, (0, outline())]), 0.9 - rank / 10) for rank in range(rng.integers(1, 7))]
    changes = {"geometry": "mask", "iou_thresholds": (0.125, 0.25, 0.5, 0.75)}
    changes |= {"area_ranges": AREA_RANGES} if by_area else {}

    def fields(points, restores):
        mask = (
            masks.restored(points, HEIGHT, WIDTH)
            if restores
            else masks.from_polygons([points], HEIGHT, WIDTH)
        )
        return {"box": masks.mask_box(mask), "area": len(mask), "mask": mask}

    restores = name.startswith("ultralytics")
    image = Image(
        "a",
        tuple(Truth(label=label, **fields(points, False)) for label, points in truth),
        tuple(
            Prediction(label=label, score=score, **fields(points, restores)) for label, points, score in found
        ),
    )
    expected = summary.metrics(Scene((image,), "xywh", (0, 1)), replace(preset(name), **changes))
    assert from_text(folders, truth, found, Protocol.preset(name).replace(**changes)).metrics() == close(
        expected
    )


def scored(truth, found, protocol=YOLO):
    results = [
        {"image_id": 1, "category_id": label, "segmentation": mask, "score": 0.9 - rank / 10}
        for rank, (label, mask) in enumerate(found)
    ]
    return quietly(boxscore.evaluate, as_coco(truth), results, protocol=protocol)


def test_the_smallest_truth_keeps_a_pixel_whatever_its_class():
    truth, found = [(0, columns(0, 10)), (1, [rectangle(6, 0, 10, HEIGHT)])], [(0, columns(0, 6))]
    assert ious(scored(truth, found)) == [1]
    assert ious(scored(truth, found, Protocol.preset("yolov5").replace(geometry="mask"))) == [
        pytest.approx(0.6)
    ]


def test_of_equal_truths_the_later_keeps_a_pixel_and_an_emptied_one_is_missed():
    assert ious(
        scored([(0, columns(0, 4)), (1, columns(2, 6))], [(0, columns(0, 2)), (1, columns(2, 6))])
    ) == [1, 1]
    point = scored([(0, columns(0, 4))] * 2, [(0, columns(0, 4))] * 2).at(0)
    assert (point.tp, point.fp, point.fn) == (1, 1, 1)


def test_size_is_that_of_the_whole_mask():
    # The first truth keeps only two columns, and still loses the fifth to the second.
    truth = [(0, columns(0, 6)), (1, columns(4, 9)), (1, columns(0, 3))]
    assert ious(scored(truth, [(0, columns(3, 4)), (1, columns(4, 9))])) == [1, 1]


def test_a_crowd_that_is_left_out_takes_no_pixels():
    assert ious(scored([(0, columns(0, 10)), (0, columns(0, 4), 1)], [(0, columns(0, 10))])) == [1]


def test_only_yolos_predicted_outlines_are_restored(folders):
    truth, outline = [(0, rectangle(2, 2, 6, 6))], rectangle(2, 2, 5, 5)
    assert ious(from_text(folders, truth, [(0, outline, 0.9)])) == [1]
    assert ious(from_text(folders, truth, [(0, outline, 0.9)], COCO)) == [9 / 16]
    assert ious(scored([(0, [truth[0][1]])], [(0, [outline])])) == [9 / 16]


@pytest.mark.parametrize("protocol", [YOLO, COCO])
@pytest.mark.parametrize(
    ("size", "outline", "message"),
    [
        ((4e6, 2), [0, 0, 1, 0, 1, 1], "reaches 4000000.0 pixels, past the limit"),
        ((1e5, 1e5), [0, 0, 1, 0, 1, 1], "past the limit of 4294967295 pixels"),
        ((9e5, 2), [0, 0, 1, 1] * 3, "crosses more than 4194304 pixel columns"),
    ],
)
def test_an_outline_past_a_limit_is_refused(folders, protocol, size, outline, message):
    small, large = rectangle(0, 0, 1, 1), np.reshape(outline, (-1, 2)) * size
    for truth, found in (small, large), (large, small):
        with pytest.raises(InputError, match=message):
            from_text(folders, [(0, truth)], [(0, found, 0.9)], protocol, size)


def test_runs_of_another_size_than_the_outlines_are_refused(folders):
    found = as_text(folders[1], [(0, rectangle(0, 0, 8, 4), 0.9)])
    truth = as_coco([(0, columns(0, 4)), (0, columns(2, 9))], (2 * WIDTH, 2 * HEIGHT))
    with pytest.raises(InputError, match="differ in size"):
        boxscore.evaluate(truth, found, protocol=YOLO)
