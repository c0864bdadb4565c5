"""Generated COCO data and parameters."""

import warnings

import numpy as np
from pycocotools import mask

from shape_strategies import plain_runs

IOU_TYPES = ("bbox", "segm", "keypoints")
HEIGHT, WIDTH = 120, 150


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _box(rng, near):
    """Coarse, so that IoUs tie and land on thresholds, and areas on the ends of ranges."""
    if not near or rng.random() < 0.2:
        size = pick(rng, (100, 100), (100, 100), (32, 32), (96, 96), (20, 20), (40.7, 60.3), (0, 10))
        return [pick(rng, 0, 10, 20, 0.1), pick(rng, 0, 10), *size]
    x, y, width, height = pick(rng, *near)["bbox"]
    return [x + pick(rng, 0, 0, 5, 20), y, round(width * pick(rng, 1, 1, 0.5, 0.6, 0.75, 0.9), 6), height]


def _segmentation(rng, box, forms):
    x, y, width, height = box
    polygon = [x, y, x + width, y, x + width, y + height, x + pick(rng, 0, width / 2), y + height]
    form = pick(rng, *forms)
    if form == "polygon":
        return pick(rng, [polygon], [polygon], [polygon[:6], [value + 7.3 for value in polygon[2:]]])
    rle = mask.frPyObjects([polygon], HEIGHT, WIDTH)[0]
    if form == "plain":
        return {"size": rle["size"], "counts": plain_runs(_pixels(rle))}
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def _pixels(rle):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return mask.decode(rle)


def _keypoints(rng, box, points, flags):
    places = np.linspace(box[:2], np.add(box[:2], box[2:]), points) + rng.normal(0, 1.5, (points, 2))
    return np.c_[places.round(2), flags].ravel().tolist()


def problem(rng, iou_type="bbox", images=3, points=17, shapes=()):
    """`(truth, results)`, as parsed files, with at least one result. `shapes` are more IoU types to serve."""
    shapes = {iou_type, *shapes}
    image_ids = rng.permutation(pick(rng, [9, 10, 0, 2**40, *range(20, 20 + images)], list("badc")))[:images]
    image_ids = image_ids.tolist() if images < 5 else list(range(images, 0, -1))
    labels = pick(rng, [3, 1], [0], [7, 90, 0])
    boxed = iou_type == "bbox" or rng.random() < 0.5
    truths, results = [], []
    for image in image_ids:
        in_image = []
        for _ in range(pick(rng, 2, 0, 1, 3, 5)):
            box = _box(rng, in_image)
            area = pick(rng, box[2] * box[3], box[2] * box[3], 32**2, 96**2, 500.5)
            truth = {"image_id": image, "category_id": pick(rng, labels[0], *labels), "bbox": box}
            truth.update(area=area, iscrowd=int(rng.random() < 0.15))
            if "segm" in shapes:
                truth["segmentation"] = _segmentation(rng, box, ("polygon", "plain", "compressed"))
            if "keypoints" in shapes:
                flags = rng.integers(0, pick(rng, 3, 3, 3, 1), points)
                truth.update(
                    keypoints=_keypoints(rng, box, points, flags), num_keypoints=int((flags > 0).sum())
                )
            in_image.append(truth)
        truths += in_image
        for _ in range(max(pick(rng, 3, 0, 1, 5, 12), not results)):
            box = _box(rng, in_image)
            result = {"image_id": image, "category_id": pick(rng, labels[0], labels[0], *labels, 55)}
            result["score"] = pick(rng, 0.5, 0.9, 0.0, round(rng.random(), 3), round(rng.random(), 3))
            if boxed:
                result["bbox"] = box
            if "segm" in shapes:
                result["segmentation"] = _segmentation(rng, box, ("compressed",))
            if "keypoints" in shapes:
                result["keypoints"] = _keypoints(rng, box, points, np.ones(points))
            results.append(result)
    if rng.random() < 0.5:
        rng.shuffle(truths)
        rng.shuffle(results)
    return {
        "info": {"year": 2017},
        "images": [{"id": image, "height": HEIGHT, "width": WIDTH} for image in image_ids],
        "annotations": [{**truth, "id": number} for number, truth in enumerate(truths, 1)],
        "categories": [{"id": label, "name": f"class {label}", "supercategory": "thing"} for label in labels],
    }, results


def settings(rng, truth):
    """Values for some of Params' attributes."""
    images, labels = ([record["id"] for record in truth[key]] for key in ("images", "categories"))
    ends = [0, 400, 32**2, 5000, 96**2, 1e10]
    ranges = [sorted(rng.choice(ends, 2).tolist()) for _ in range(pick(rng, 1, 2, 4, 9))]
    thresholds = rng.choice([0.5, 0.75, 0, 0.1, 0.3, 0.6, 0.9, 1], pick(rng, 1, 2, 4))
    groups = [
        {"imgIds": [pick(rng, *images) for _ in range(3)] + pick(rng, [], [type(images[0])(77)])},
        {"catIds": [pick(rng, *labels, 55) for _ in range(pick(rng, 1, 2, 3))]},
        {"iouThrs": pick(rng, thresholds, thresholds, rng.permutation(np.linspace(0.05, 0.95, 19)))},
        {
            "recThrs": pick(
                rng, np.linspace(0, 1, 11, dtype=np.float32), rng.choice([0, 0.2, 0.5, 1, -1, 2], 5)
            )
        },
        {"maxDets": pick(rng, [3, 1, 2], [1, 10, 300], [100, 300, 10**9], [0, 2, 5], [1, 2, 20, 100])},
        {"areaRng": ranges, "areaRngLbl": ["all", "large", "small", *"abcdef"][: len(ranges)]},
        {"useCats": 0},
    ]
    return {name: value for group in groups if rng.random() < 0.35 for name, value in group.items()}
