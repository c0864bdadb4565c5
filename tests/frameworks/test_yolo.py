"""`compat.yolov5` and `compat.ultralytics` beside the real packages."""

import importlib
import inspect
import sys
from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import ultralytics
from PIL import Image, ImageDraw

from boxscore import BoxscoreWarning
from boxscore.compat import ultralytics as our_ultralytics
from boxscore.compat import yolov5 as our_yolov5
from yolo_runs import IOUV, ultralytics_run, yolov5_run

ultralytics.settings.update({"sync": False})
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(scope="module")
def real_yolov5():
    """It predates the removal of numpy.trapz and of pkg_resources, which its metrics never call."""
    stand_in = mock.Mock(parse_version=importlib.import_module("packaging.version").parse)
    with mock.patch.object(np, "trapz", np.trapezoid, create=True), np.printoptions():
        sys.modules["pkg_resources"] = stand_in
        val = importlib.import_module("yolov5.val")
        del sys.modules["pkg_resources"]
        yield SimpleNamespace(**vars(sys.modules["yolov5.utils.metrics"]), process_batch=val.process_batch)


@pytest.fixture(scope="module")
def real_ultralytics():
    match = importlib.import_module("ultralytics.engine.validator").BaseValidator.match_predictions
    validator = SimpleNamespace(iouv=torch.from_numpy(IOUV))
    return SimpleNamespace(**vars(ultralytics.utils.metrics), match_predictions=partial(match, validator))


@pytest.fixture(autouse=True)
def _leave_ultralytics_as_it_was():
    yield
    our_ultralytics.uninstall()


def random_images(seed, classes):
    """Crowded, and without ties, on which the tools have no single answer."""
    rng, images = np.random.default_rng(seed), []
    for _ in range(12):
        truths, count = rng.choice([0, 1, 4, 9]), rng.choice([0, 2, 30])
        corners = rng.uniform(0, 40, (truths + 1, 2))
        boxes, labels = (
            np.hstack([corners, corners + rng.uniform(40, 80, corners.shape)]),
            rng.integers(classes, size=truths + 1),
        )
        copied = rng.integers(truths + 1, size=count)
        guessed = np.where(rng.random(count) < 0.8, labels[copied], rng.integers(classes, size=count))
        found = (boxes[copied] + rng.normal(0, 3, (count, 4)), np.sort(rng.random(count))[::-1], guessed)
        images.append(tuple(map(np.float32, (boxes[1:], labels[1:], *found))))
    return images


def assert_same_run(found, expected):
    np.testing.assert_equal(found[0], expected[0])
    for actual, theirs in zip(found[1], expected[1], strict=True):
        np.testing.assert_allclose(actual, theirs, rtol=0, atol=1e-12, strict=True)
    np.testing.assert_array_equal(found[2].matrix, expected[2].matrix, strict=True)
    np.testing.assert_equal(found[2].tp_fp(), expected[2].tp_fp())


@pytest.mark.parametrize("seed", range(20))
def test_functions(real_yolov5, real_ultralytics, seed):
    classes = 1 + seed % 5
    images = random_images(seed, classes)
    for run, ours, theirs in (
        (yolov5_run, our_yolov5, real_yolov5),
        (ultralytics_run, our_ultralytics, real_ultralytics),
    ):
        assert_same_run(*(run(tool, images, classes, torch.from_numpy) for tool in (ours, theirs)))
        rng = np.random.default_rng(seed)
        points = np.sort(rng.random(seed).round(1)), rng.random(seed)
        for actual, expected in zip(ours.compute_ap(*points), theirs.compute_ap(*points), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, strict=True)


def test_signatures(real_yolov5, real_ultralytics):
    def shape(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for ours, theirs in ((our_yolov5, real_yolov5), (our_ultralytics, real_ultralytics)):
        for name in set(ours.__all__) - {"install", "uninstall"}:
            assert shape(getattr(ours, name)) == shape(getattr(theirs, name)) + [("iouv", None)] * (
                "match" in name
            )
        assert shape(ours.ConfusionMatrix.process_batch) == shape(theirs.ConfusionMatrix.process_batch)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_tensors_come_back_to_the_bit_on_their_device(real_yolov5, real_ultralytics, device, dtype):
    corners = torch.rand(2, 40, 2, dtype=torch.float64) * 50
    a, b = torch.cat([corners, corners * 1.3 + 20], dim=2).to(device, dtype)
    for ours, theirs in ((our_yolov5, real_yolov5), (our_ultralytics, real_ultralytics)):
        torch.testing.assert_close(ours.box_iou(a, b, eps=0.1), theirs.box_iou(a, b, eps=0.1), rtol=0, atol=0)
    classes = torch.zeros(40, device=device)
    arguments = classes, classes, real_ultralytics.box_iou(a, b)
    torch.testing.assert_close(
        *(tool.match_predictions(*arguments) for tool in (our_ultralytics, real_ultralytics))
    )


def test_a_lost_gradient_is_told():
    boxes = torch.tensor([[0.0, 0, 9, 9]], requires_grad=True)
    with pytest.warns(BoxscoreWarning, match="no gradient"):
        our_yolov5.box_iou(boxes, boxes)


@pytest.mark.usefixtures("real_yolov5")
def test_yolov5s_own_script(tmp_path):
    """With the names replaced as docs/migrating.md says, and a model that returns prepared boxes."""
    val = sys.modules["yolov5.val"]
    outputs, batches = [], []
    for truths, classes, boxes, scores, guessed in random_images(0, 3):
        rows = np.c_[val.xyxy2xywh(boxes), scores, np.eye(3)[guessed.astype(int)]]
        outputs.append(torch.tensor(rows, dtype=torch.float32)[None])
        labels = torch.from_numpy(np.c_[classes * 0, classes, val.xyxy2xywh(truths) / 128])
        batches.append((torch.zeros(1, 3, 128, 128), labels, ["0.png"], [((128, 128), None)]))

    def validate():
        model = torch.nn.Linear(1, 1)
        model.names, model.forward = dict(enumerate("abc")), mock.Mock(side_effect=outputs)
        with (
            mock.patch.object(val, "plot_images"),
            mock.patch.object(val.ConfusionMatrix, "plot", autospec=True) as plot,
            mock.patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: open(path, "w").close()),
        ):
            data = {"nc": 3, "val": "images"}
            # It scales the labels in place.
            summary, maps, *_ = val.run(data, model=model, dataloader=deepcopy(batches), save_dir=tmp_path)
        return np.r_[summary[:4], maps, plot.call_args.args[0].matrix.ravel()]

    expected = validate()
    names = ("ConfusionMatrix", "ap_per_class", "process_batch")
    with mock.patch.multiple(val, **{name: getattr(our_yolov5, name) for name in names}):
        np.testing.assert_allclose(validate(), expected, rtol=0, atol=1e-12)
    assert expected[:4].min() > 0


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A small model, from its YAML, that has begun to find red and green rectangles. Also their data.yaml."""
    root, rng = tmp_path_factory.mktemp("rectangles"), np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for number in range(32):
        picture, rows = Image.fromarray(rng.integers(60, size=(64, 64, 3), dtype=np.uint8)), []
        for _ in range(number % 4):
            label, centre, size = rng.integers(2), rng.uniform(16, 48, 2), rng.uniform(16, 30, 2)
            ImageDraw.Draw(picture).rectangle(
                [*centre - size / 2, *centre + size / 2], ("red", "lime")[label]
            )
            rows.append(" ".join(map(str, [label, *centre / 64, *size / 64])))
        picture.save(root / "images" / f"{number}.png")
        (root / "labels" / f"{number}.txt").write_text("\n".join(rows))
    data, layers = root / "data.yaml", root / "model.yaml"
    data.write_text("train: images\nval: images\nnames: [red, green]\n")
    layers.write_text(
        "nc: 2\nbackbone:\n"
        + "".join(f"- [-1, 1, Conv, [{width}, 3, 2]]\n" for width in (8, 16, 16))
        + "head:\n- [[2], 1, Detect, [nc]]\n"
    )
    model = ultralytics.YOLO(layers, task="detect")
    options = {"epochs": 10, "batch": 8, "nbs": 8, "warmup_epochs": 0, "optimizer": "Adam", "lr0": 0.01}
    our_ultralytics.install()
    # Checking a dataset would fetch a font for the pictures.
    with (
        mock.patch("ultralytics.data.utils.check_font"),
        mock.patch("ultralytics.utils.plotting.check_font", return_value="none"),
    ):
        model.train(
            data=data,
            imgsz=64,
            mosaic=0,
            device="cpu",
            workers=0,
            amp=False,
            val=False,
            plots=False,
            project=root,
            **options,
        )
        our_ultralytics.uninstall()
        yield model, data


def test_a_validation_run(trained, tmp_path):
    model, data = trained

    def validate(name):
        # Which pictures are written matters here, and drawing them is slow.
        with mock.patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: open(path, "w").close()):
            return model.val(data=data, imgsz=64, device="cpu", workers=0, project=tmp_path, name=name)

    expected = validate("without")
    our_ultralytics.install()
    # Ultralytics' own IoU, matching and AP each need one of these.
    with (
        mock.patch.object(torch, "min", wraps=torch.min) as iou,
        mock.patch.object(ultralytics.engine.validator, "np", None),
        mock.patch.object(ultralytics.utils.metrics, "_TRAPZ", None),
    ):
        found = validate("with")

    assert not iou.called
    assert 0.05 < expected.box.map50 < 0.99
    assert found.results_dict == pytest.approx(expected.results_dict, abs=1e-12)
    for name in ("all_ap", "p_curve", "r_curve", "f1_curve", "prec_values"):
        np.testing.assert_allclose(getattr(found.box, name), getattr(expected.box, name), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(found.confusion_matrix.matrix, expected.confusion_matrix.matrix)
    curves = [{path.name for path in (tmp_path / name).glob("*.png")} for name in ("with", "without")]
    assert curves[0] == curves[1] >= {"BoxPR_curve.png", "BoxF1_curve.png", "confusion_matrix.png"}


@pytest.mark.parametrize("task", ["segment", "pose", "obb"])
def test_the_other_tasks_validators(task, tmp_path):
    def validate():
        torch.manual_seed(0)
        tasks = ultralytics.models.yolo
        kind = {
            "segment": tasks.segment.SegmentationValidator,
            "pose": tasks.pose.PoseValidator,
            "obb": tasks.obb.OBBValidator,
        }[task]
        validator = kind(save_dir=tmp_path, args={"overlap_mask": False})
        validator.metrics.names = names = dict(enumerate("abc"))
        validator.sigma = np.ones(4)
        matrix = ultralytics.utils.metrics.ConfusionMatrix(names, task)
        for image in random_images(0, 3):
            truths, classes, boxes, scores, guessed = map(torch.from_numpy, image)
            truth = {"cls": classes, **shapes_in(truths, task)}
            found = {"cls": guessed, "conf": scores, **shapes_in(boxes, task)}
            stats = {"target_cls": image[1], "target_img": np.unique(image[1]), "im_name": ""}
            stats.update(validator._process_batch(found, truth), conf=image[3], pred_cls=image[4])
            validator.metrics.update_stats(stats)
            matrix.process_batch(found, truth)
        validator.metrics.process()
        return validator.metrics.results_dict, matrix.matrix.tolist()

    expected = validate()
    our_ultralytics.install()
    found = validate()
    assert min(expected[0].values()) > 0
    assert found == (pytest.approx(expected[0], abs=1e-12), expected[1])


def shapes_in(boxes, task):
    if task == "obb":
        return {"bboxes": torch.cat([boxes, torch.rand(len(boxes), 1) / 9], dim=1)}
    left, top, right, bottom = boxes.T[:, :, None, None]
    x, y = torch.arange(120), torch.arange(120)[:, None]
    # Noise at the level of pixels keeps the masks' IoUs from tying.
    masks = (x > left) & (x < right) & (y > top) & (y < bottom) & (torch.rand(len(boxes), 120, 120) < 0.95)
    points = torch.cat([boxes.reshape(-1, 2, 2).repeat(1, 2, 1) * 9, torch.ones(len(boxes), 4, 1)], dim=2)
    return {"bboxes": boxes, "masks": masks.float(), "keypoints": points}


def test_uninstall_restores_everything():
    def functions():
        metrics, detect = (
            ultralytics.utils.metrics,
            importlib.import_module("ultralytics.models.yolo.detect.val"),
        )
        matcher = detect.DetectionValidator.match_predictions
        return {metrics.ap_per_class, metrics.ConfusionMatrix.process_batch, detect.box_iou, matcher}

    before = functions()
    our_ultralytics.install()
    our_ultralytics.install()
    assert functions().isdisjoint(before)
    our_ultralytics.uninstall()
    assert functions() == before
