"""Real `Results` and `Detections` as input."""

import numpy as np
import pytest
import supervision as sv
import torch
import ultralytics
from PIL import Image
from pycocotools import mask as coco_mask
from ultralytics.engine.results import Results
from ultralytics.utils import ops

import boxscore
from boxscore._io.shape_columns import letterboxed_column
from scoring import quietly

ultralytics.settings.update({"sync": False})
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
NAMES = {0: "a", 1: "b"}


def evaluate(truth, predictions, **options):
    return quietly(boxscore.evaluate, truth, predictions, protocol="ultralytics", **options)


def figures(result):
    return {result.protocol.geometry: result.map} | {
        key: each.map for key, each in result.other_geometries.items()
    }


@pytest.mark.parametrize("size", [(96, 128), (375, 500), (721, 333), (40, 61), (50, 64), (1, 900)])
@pytest.mark.parametrize("padded", [(96, 128), (128, 128)])
def test_masks_are_restored_as_ultralytics_scales_them(size, padded):
    torch.manual_seed(0)
    masks = torch.nn.functional.interpolate(torch.randn(1, 3, 9, 9), padded, mode="bicubic") > 0
    shares = ops.scale_masks(masks.float(), size)[0].numpy()
    rles = [
        {"size": size, "counts": text} for size, text in letterboxed_column(masks[0], size, "masks", None)
    ]
    differs = coco_mask.decode(rles).transpose(2, 0, 1) != (shares > 0.5)
    # Only float32's rounding of an exact half may differ.
    assert (abs(shares[differs] - 0.5) < 1e-4).all()


def scene(task, device, dtype):
    """Results, and the same truth and predictions as plain arrays. Every number is exact in float16."""
    random, results, truth, plain = np.random.default_rng(0), [], [], []
    for index, count in enumerate([0, 4, 3, 5]):
        corner = random.integers(30, size=(count, 2))
        boxes = np.hstack([corner, corner + random.integers(14, 30, (count, 2))])
        labels, scores, sides = random.integers(2, size=count), random.permutation(64)[:count] / 64, []
        turn, spread = random.integers(8, size=(count, 1)) / 4, random.integers(14, size=(count, 17, 3))
        for side in (boxes, boxes + random.integers(-2, 3, (count, 4))):
            y, x = np.mgrid[:64, :96]
            left, top, right, _ = side.T[..., None, None]
            turned = np.hstack([side[:, :2], side[:, 2:] - side[:, :2], turn])
            shapes = {
                "detect": {"boxes": side},
                "segment": {
                    "boxes": side,
                    "masks": (x >= left) & (x < right) & (y >= top) & (y - top < x - left),
                },
                "pose": {"boxes": side, "keypoints": spread + side[:, None, :3] * [1, 1, 0]},
                "obb": {"corners": boxscore.rotated_corners(turned, angle="radians-clockwise")},
            }[task]
            sides.append(shapes | {"labels": labels, "scores": scores, "image_id": f"{index}.jpg"})
        parts = (
            {"obb": np.c_[turned, scores, labels]}
            if task == "obb"
            else {"boxes": np.c_[side, scores, labels]}
        )
        if task == "pose":
            parts["keypoints"] = shapes["keypoints"]
        if task == "segment" and count:
            parts["masks"] = np.pad(shapes["masks"], ((0, 0), (16, 16), (0, 0)))
        tensors = {key: torch.tensor(value).to(device, dtype) for key, value in parts.items()}
        results.append(Results(np.zeros((64, 96, 3), np.uint8), f"/x/{index}.jpg", NAMES, **tensors))
        truth.append(sides[0])
        plain.append(sides[1])
    return truth, plain, results


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_objects_score_as_their_arrays_do(task, device, dtype):
    truth, plain, results = scene(task, device, dtype)
    expected = figures(evaluate(truth, plain, box_format="xyxy"))
    assert len(expected) == 1 + (task in ("segment", "pose"))
    assert 0.05 < min(expected.values()) < 0.95
    for given in (results[::-1], iter(results), [each.cpu().numpy() for each in results]):
        assert figures(evaluate(truth, given, box_format="xyxy")) == expected
    if dtype == torch.float32:
        convert = sv.KeyPoints.from_ultralytics if task == "pose" else sv.Detections.from_ultralytics
        found = figures(evaluate(truth, list(map(convert, results)), box_format="xyxy"))
        assert found == {key: expected[key] for key in (["keypoints"] if task == "pose" else expected)}


def test_compact_masks_and_detections_as_truth():
    detections = [sv.Detections.from_ultralytics(each) for each in scene("segment", "cpu", torch.float32)[2]]
    compact = [sv.Detections.empty()] + [each[:] for each in detections[1:]]
    for each in compact[1:]:
        each.mask = sv.CompactMask.from_dense(each.mask, sv.mask_to_xyxy(each.mask), (64, 96))
    protocol = boxscore.Protocol.preset("coco").replace(geometry="mask")
    for sides in (compact, detections), (detections, compact):
        result = quietly(boxscore.evaluate, *sides, protocol=protocol)
        assert (result.per_class()["name"], result.map) == (["a", "b"], pytest.approx(1))


@pytest.mark.parametrize("model", ["yolo11n", "yolo11n-seg", "yolo11n-pose", "yolo11n-obb"])
def test_what_a_model_predicts_joins_its_dataset(model, tmp_path):
    """The model's own saved rows are the truth, so nearly every prediction is a hit."""
    (tmp_path / "images").mkdir()
    random = np.random.default_rng(0)
    for name, size in ("b", (90, 200)), ("a", (150, 100)):
        Image.fromarray(random.integers(255, size=(*size, 3), dtype=np.uint8)).save(
            tmp_path / f"images/{name}.png"
        )
    torch.manual_seed(0)
    yolo = ultralytics.YOLO(f"{model}.yaml")
    head = yolo.model.model[-1]
    # An untrained model's boxes would reach far past the image.
    for layers in head.cv2:
        layers[-1].bias.data[1::16] = 20
    if model.endswith("seg"):
        # Its masks are empty unless its prototypes and their weights are positive.
        for bias in (head.proto.cv3.bn.bias, *(layers[-1].bias for layers in head.cv4)):
            bias.data.fill_(1)
    options = {"imgsz": 128, "conf": 1e-9, "max_det": 1, "verbose": False, "device": "cpu"}
    for result in yolo.predict(tmp_path / "images", **options):
        result.save_txt(tmp_path / "labels" / f"{result.path[-5]}.txt")
    shape = "kpt_shape: [17, 3]\n" if model.endswith("pose") else ""
    (tmp_path / "data.yaml").write_text(f"val: images\nnc: 80\n{shape}")
    result = evaluate(tmp_path / "data.yaml", yolo.predict(tmp_path / "images", stream=True, **options))
    groups = [result, *result.other_geometries.values()]
    assert len(groups) == 1 + model.endswith(("seg", "pose"))
    assert [group.map50 for group in groups] == pytest.approx([0.995] * len(groups))
