"""Generated scenes, rich in the cases where evaluators part ways, and the forms they can be given in.

A scene is the reference's own input. `as_mappings` and `as_coco` spell it for everything else.
"""

from dataclasses import replace

from hypothesis import strategies as st

from boxscore._reference.geometry import box_area, to_xywh
from boxscore._reference.protocol import preset
from boxscore._reference.scene import Image, Prediction, Scene, Truth

# One name for each distinct behaviour.
PRESETS = ("coco", "voc07", "voc12", "yolov5", "yolov5-6.0", "ultralytics-8.4.175", "ultralytics")
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")

# Order by value differs from order by spelling, and the two largest numbers are the same double.
_NUMBERS = (10, 9, 0, 100, 2, 2**53 + 1, 2**53)
_TEXTS = ("b", "a10", "a9", "B", "é", "图", "a")
IMAGE_IDS = {"int": _NUMBERS, "text": _TEXTS, "mixed": (*_NUMBERS[:4], *_TEXTS[:4])}

_corners = st.sampled_from([0.0, 0.0, 20.0, 40.0, 200.0, 0.1, 100 / 3])
_sizes = st.sampled_from(
    [(100.0, 100.0)] * 3
    + [(32.0, 32.0), (96.0, 96.0), (20.0, 20.0), (99.0, 60.0), (40.7, 60.3), (0.0, 50.0), (0.0, 0.0)]
)
_fresh_boxes = st.builds(lambda x, y, size: (x, y, *size), _corners, _corners, _sizes)
_shares = st.sampled_from([1.0, 0.5, 0.55, 0.6, 0.75, 0.9, 0.95, 0.45, 0.3])
_nudges = st.integers(-800, 800).map(lambda hundredths: hundredths / 100)
_areas = st.sampled_from([None, None, 32.0**2, 96.0**2, 0.0, 500.0, 5000.5, 1e10, 2e10])
_rarely = st.sampled_from([False] * 4 + [True])

# 0.25 + 1e-12 is 0.25 in single precision.
scores = st.one_of(
    st.sampled_from([0.5, 0.9, 0.25, 0.25 + 1e-12, 0.0, 1.0]),
    st.integers(1, 999).map(lambda thousandths: thousandths / 1000),
)
iou_thresholds = st.lists(
    st.sampled_from([0.5, 0.75, 0.0, 0.1, 0.3, 0.45, 0.55, 0.6, 0.9, 1.0]),
    min_size=1,
    max_size=3,
    unique=True,
).map(lambda values: tuple(sorted(values)))
caps = st.sampled_from([100, 1, 2, 3, 10, None])
area_ranges = st.sampled_from(
    [
        preset("coco").area_ranges,
        {},
        {"tiny": (0.0, 400.0), "rest": (400.0, 1e10)},
        {"narrow": (1024.0, 1024.0), "wide": (500.0, 10000.0)},
    ]
)


@st.composite
def _box_near(draw, truths):
    """An xywh box, usually placed against the truths so that IoUs tie or land on a threshold."""
    how = draw(st.sampled_from(["narrowed", "shifted", "between", "nudged", "fresh"])) if truths else "fresh"
    if how == "fresh":
        return draw(_fresh_boxes)
    x, y, width, height = draw(st.sampled_from(truths)).box
    if how == "narrowed":
        return x, y, round(width * draw(_shares), 6), height
    if how == "shifted":
        return x + draw(st.sampled_from([20.0, 40.0, 5.0, -20.0])), y, width, height
    if how == "between":
        return (truths[0].box[0] + truths[-1].box[0]) / 2, y, width, height
    # A lower box near the origin would be taken for a fraction of its image.
    height = max(abs(height + draw(_nudges)), 4.5)
    return x + draw(_nudges), y + draw(_nudges), abs(width + draw(_nudges)), height


def _spelled(record, box_format):
    x, y, width, height = record.box
    boxes = {
        "xywh": record.box,
        "xyxy": (x, y, x + width, y + height),
        "cxcywh": (x + width / 2, y + height / 2, width, height),
    }
    return replace(record, box=boxes[box_format])


@st.composite
def scenes(draw, *, ids=("int", "text"), box_formats=BOX_FORMATS, flags=True, max_images=4):
    """`ids` are keys of IMAGE_IDS. With `flags=False` no truth is crowd, difficult or has its own area."""
    box_format = draw(st.sampled_from(box_formats))
    labels = draw(st.sampled_from([(1, 3), (0,), (0, 7, 90), (0, 1, 2)]))
    # Favouring one class makes its boxes compete.
    any_label = st.sampled_from((labels[0], *labels))
    pool = IMAGE_IDS[draw(st.sampled_from(ids))]
    images = []
    for image_id in draw(st.lists(st.sampled_from(pool), min_size=1, max_size=max_images, unique=True)):
        truths, predictions = [], []
        for _ in range(draw(st.sampled_from([2, 0, 1, 3, 5]))):
            marks = (draw(_rarely), draw(_rarely), draw(_areas)) if flags else ()
            truths.append(Truth(draw(_box_near(tuple(truths))), draw(any_label), *marks))
        for _ in range(draw(st.sampled_from([3, 0, 1, 5, 12]))):
            predictions.append(Prediction(draw(_box_near(tuple(truths))), draw(any_label), draw(scores)))
        sides = (tuple(_spelled(record, box_format) for record in side) for side in (truths, predictions))
        images.append(Image(image_id, *sides))
    return Scene(tuple(images), box_format, labels)


@st.composite
def protocols(draw, names=PRESETS):
    """A preset, as it is or with other thresholds, cap and area ranges."""
    protocol = preset(draw(st.sampled_from(names)))
    if draw(st.booleans()):
        return protocol
    return replace(
        protocol,
        iou_thresholds=draw(iou_thresholds),
        max_detections=draw(caps),
        area_ranges=draw(area_ranges),
    )


def as_mappings(scene):
    """`(truth, predictions, image_ids)`, one entry per image, with boxes in `scene.box_format`.

    An image has the `area` column only if one of its truths has an area of its own.
    """
    truth, predictions = [], []
    for image in scene.images:
        columns = {
            "boxes": [list(each.box) for each in image.truths],
            "labels": [each.label for each in image.truths],
            "iscrowd": [each.iscrowd for each in image.truths],
            "difficult": [each.difficult for each in image.truths],
        }
        if any(each.area is not None for each in image.truths):
            columns["area"] = [_area(each, scene) for each in image.truths]
        truth.append(columns)
        predictions.append(
            {
                "boxes": [list(each.box) for each in image.predictions],
                "labels": [each.label for each in image.predictions],
                "scores": [each.score for each in image.predictions],
            }
        )
    return truth, predictions, [image.id for image in scene.images]


def as_coco(scene):
    """`(truth, results)` as parsed COCO files.

    COCO has no `difficult`, and its boxes are xywh: for other protocols, start from an xywh scene.
    """

    def record(image, each, **more):
        box = list(to_xywh(each.box, scene.box_format))
        return {"image_id": image.id, "category_id": each.label, "bbox": box, **more}

    truths = [(image, each) for image in scene.images for each in image.truths]
    truth = {
        "info": {},
        "images": [{"id": image.id} for image in scene.images],
        "categories": [{"id": label, "name": f"class {label}"} for label in scene.labels],
        # Ids start at 1 because pycocotools takes a match with id 0 for no match.
        "annotations": [
            record(image, each, id=number, area=_area(each, scene), iscrowd=int(each.iscrowd))
            for number, (image, each) in enumerate(truths, 1)
        ],
    }
    results = [record(image, each, score=each.score) for image in scene.images for each in image.predictions]
    return truth, results


def _area(truth, scene):
    return box_area(truth.box, scene.box_format) if truth.area is None else truth.area
