"""Generated masks, polygons, keypoints and rotated boxes, small enough for the reference to draw."""

import numpy as np
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from boxscore._reference import keypoints, masks, rotated
from boxscore._reference.scene import Image, Prediction, Scene, Truth

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_pixels(rng, height, width):
    """Empty, full, speckled, or a block, whose runs may or may not reach the foot of a column."""
    kind = rng.integers(6)
    if kind < 3:
        return (rng.random((height, width)) < [0, 1, rng.random()][kind]).astype(np.uint8)
    (top, bottom), (left, right) = np.sort(rng.integers(0, [[height + 1], [width + 1]], (2, 2)))
    pixels = np.zeros((height, width), np.uint8)
    pixels[top:bottom, left:right] = 1
    return pixels


def random_polygon(rng, height, width):
    """It may cross itself, leave the image and repeat a point. Coarse steps put vertices on ties."""
    points = rng.uniform(-0.3, 1.3, (rng.integers(3, 9), 2)) * [width, height]
    step = rng.choice([1, 0.5, 0.1, 0.01, 1e-9])
    points = np.round(points / step) * step
    if rng.random() < 0.3:
        points[1] = points[0]
    return points.ravel().tolist()


def plain_runs(pixels):
    flat = np.r_[0, pixels.ravel(order="F")]
    return np.diff(np.r_[0, np.flatnonzero(np.diff(flat)), pixels.size]).tolist()


LABELS = (1, 3, 7)
# They cut through the areas that generated shapes have.
AREA_RANGES = {"small": (0.0, 16.0), "medium": (16.0, 48.0), "large": (48.0, 1e10)}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def as_rle(pixels):
    rle = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def _box(rng, near):
    """Whole pixels on a coarse grid, so that IoUs tie and land on thresholds."""
    if near is None:
        return [pick(rng, [0, 0, 2, 6]), pick(rng, [0, 0, 3]), pick(rng, [10, 4, 8, 0]), pick(rng, [4, 8, 2])]
    x, y, width, height = near["bbox"]
    return [x + pick(rng, [0, 0, 0, 1, 2]), y, max(width - pick(rng, [0, 0, 1, 2, 5]), 0), height]


def _segmentation(rng, box, size, forms):
    x, y, width, height = box
    if (form := pick(rng, forms)) == "polygons":
        outline = np.array([x, y, x + width, y, x + width, y + height, x, y + height], float)
        outline += rng.normal(0, pick(rng, [0, 0, 0.5]), 8)
        return [outline.round(2).tolist(), *[random_polygon(rng, 5, 5) for _ in range(rng.random() < 0.2)]]
    pixels = np.zeros(size, np.uint8)
    pixels[y : y + height, x : x + width] = 1
    pixels ^= rng.random(size) < pick(rng, [0, 0, 0.02])
    return as_rle(pixels) if form == "text" else {"counts": plain_runs(pixels), "size": list(size)}


def _keypoints(rng, count, near):
    """A point is exact, close or hopeless, so that an OKS can be exactly a threshold."""
    if near is None:
        return np.c_[rng.integers(0, 12, (count, 2)), rng.integers(0, pick(rng, [3, 3, 3, 1]), count)]
    points = np.reshape(near["keypoints"], (count, 3)).astype(float)
    points[:, :2] += rng.normal(0, pick(rng, [0, 0, 0.3, 1]), (count, 2))
    points[rng.random(count) < pick(rng, [0, 0.3]), 0] += 1e4
    return np.c_[points[:, :2], rng.random(count)]


# What turns each image's boxes, by its id. Only the last rounds.
_TURNS = {
    10: [[1, 0], [0, 1]],
    9: [[1, 1], [-1, 1]],
    2: [[0.75, 1], [-1, 0.75]],
    100: [[0.9, 0.7], [-0.7, 0.9]],
}


def random_corners(rng, box, turn):
    """Mostly the box itself, turned. Else it may be concave, crossed or flat. Any corner comes first."""
    x, y, width, height = box
    corners = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)
    kind = rng.integers(12)
    if kind < 2:
        corners += rng.integers(-8, 9, (4, 2)) / 8
    elif kind == 2:
        corners[2] = [x + width / 4, y + height / 8]
    elif kind == 3:
        corners = corners[[0, 1, 3, 2]]
    return np.roll(corners[:: pick(rng, [1, -1])], rng.integers(4), 0) @ turn


def random_coco(rng, geometry, *, points=17, polygon_results=False):
    """Truth and results, as parsed files. They also carry what LVIS adds."""
    images, annotations, results = [], [], []
    # pycocotools sizes every result by the first one's box, or else by its own run-length text.
    boxed = geometry == "box" or rng.random() < 0.5
    forms = ["text", "runs", "polygons"]
    result_forms = forms if boxed or polygon_results else ["text"]

    def record(image, near, forms):
        box = _box(rng, near)
        label = near["category_id"] if near and rng.random() < 0.8 else pick(rng, (1, *LABELS))
        shape = {}
        if geometry == "mask":
            shape["segmentation"] = _segmentation(rng, box, (image["height"], image["width"]), forms)
        if geometry == "keypoints":
            shape["keypoints"] = _keypoints(rng, points, near).ravel().tolist()
        if geometry == "rotated":
            shape["poly"] = random_corners(rng, box, _TURNS[image["id"]]).ravel().tolist()
        return {"image_id": image["id"], "category_id": label, "bbox": box, **shape}

    for image_id in rng.permutation([10, 9, 2, 100])[: rng.integers(1, 5)].tolist():
        lists = {
            key: [label for label in LABELS if rng.random() < 0.4]
            for key in ("neg_category_ids", "not_exhaustive_category_ids")
        }
        images.append({"id": image_id, "height": pick(rng, [8, 12]), "width": pick(rng, [14, 20]), **lists})
        truths = []
        for _ in range(pick(rng, [2, 0, 1, 3, 5])):
            truth = record(images[-1], None, forms)
            truth["area"] = pick(rng, [truth["bbox"][2] * truth["bbox"][3], 16, 48, 30.5, 2000, 1e4])
            truth |= {"iscrowd": int(rng.random() < 0.15), "ignore": int(rng.random() < 0.1)}
            if geometry == "keypoints":
                truth["num_keypoints"] = sum(value > 0 for value in truth["keypoints"][2::3])
            truths.append(truth)
        for _ in range(pick(rng, [3, 0, 1, 6, 12]) + (not results)):
            result = record(images[-1], pick(rng, [*truths, *truths, None]), result_forms)
            if not boxed and (not results or rng.random() < 0.8):
                del result["bbox"]
            results.append({**result, "score": pick(rng, [0.5, 0.9, round(rng.random(), 3)])})
        annotations += truths
    if geometry == "rotated":
        # The upright boxes were there only to be turned.
        for each in annotations + results:
            each.pop("bbox", None)
    categories = [{"id": label, "name": f"class {label}", "frequency": pick(rng, "rcf")} for label in LABELS]
    annotations = [{**annotation, "id": number} for number, annotation in enumerate(annotations, 1)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}, results


def as_scene(truth, results):
    """The reference's reading of `random_coco`."""

    def shape(record, image):
        if "poly" in record:
            return {"corners": np.reshape(record["poly"], (4, 2)).tolist()}
        if "keypoints" in record:
            return {"keypoints": np.reshape(record["keypoints"], (-1, 3)).tolist()}
        if isinstance(found := record.get("segmentation", []), list):
            return {"mask": masks.from_polygons(found, image["height"], image["width"])}
        runs = masks.runs_of_text(found["counts"]) if isinstance(found["counts"], str) else found["counts"]
        return {"mask": masks.from_runs(runs, image["height"])}

    def prediction(record, image):
        fields = shape(record, image)
        if corners := fields.get("corners"):
            box, area = rotated.bounds(corners), rotated.area(corners)
            return Prediction(box, record["category_id"], record["score"], area, **fields)
        if "bbox" in results[0]:
            return Prediction(record["bbox"], record["category_id"], record["score"], **fields)
        box = masks.mask_box(fields["mask"]) if "mask" in fields else keypoints.extent(fields["keypoints"])
        area = len(fields["mask"]) if "mask" in fields else None
        return Prediction(box, record["category_id"], record["score"], area, **fields)

    def true(record, image):
        marks = {key: record[key] for key in ("iscrowd", "area", "ignore")}
        fields = shape(record, image)
        box = record.get("bbox") or rotated.bounds(fields["corners"])
        return Truth(box, record["category_id"], **marks, **fields)

    images = (
        Image(
            image["id"],
            tuple(
                true(record, image) for record in truth["annotations"] if record["image_id"] == image["id"]
            ),
            tuple(prediction(record, image) for record in results if record["image_id"] == image["id"]),
            absent=tuple(image["neg_category_ids"]),
            unfinished=tuple(image["not_exhaustive_category_ids"]),
        )
        for image in truth["images"]
    )
    words = {"r": "rare", "c": "common", "f": "frequent"}
    frequencies = {category["id"]: words[category["frequency"]] for category in truth["categories"]}
    return Scene(tuple(images), "xywh", LABELS, frequencies)
