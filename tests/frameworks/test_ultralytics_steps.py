"""The validators' steps under `install()`, on tensors as models and users really hand them over."""

from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from unittest import mock

import numpy as np
import pytest
import torch
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils import metrics

from boxscore.compat import ultralytics as ours

detect, segment = (import_module(f"ultralytics.models.yolo.{task}.val") for task in ("detect", "segment"))
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
CLASSES, NAMES = [0, 1, 2], dict(enumerate("abc"))
PLACES = (
    (detect, "box_iou"),
    (segment, "mask_iou"),
    (BaseValidator, "match_predictions"),
    (detect.DetectionValidator, "_process_batch"),
    (segment.SegmentationValidator, "_process_batch"),
    (metrics.ConfusionMatrix, "process_batch"),
    (metrics, "ap_per_class"),
)
GENUINE = [vars(owner)[name] for owner, name in PLACES]


@pytest.fixture(scope="module", autouse=True)
def _installed():
    ours.install()
    assert not {vars(owner)[name] for owner, name in PLACES} & set(GENUINE)
    yield
    ours.uninstall()


@contextmanager
def genuine():
    """Quicker than to uninstall and install."""
    with pytest.MonkeyPatch.context() as patch:
        for place, original in zip(PLACES, GENUINE, strict=True):
            patch.setattr(*place, original)
        yield


@contextmanager
def without_torch_ious():
    """Every IoU of Ultralytics' own calls one of these, and its matching and AP one of NumPy's."""
    fail = mock.Mock(side_effect=AssertionError("Ultralytics did the work"))
    with (
        mock.patch.multiple(torch, min=fail, matmul=fail),
        mock.patch.multiple(np, flatnonzero=fail, interp=fail),
    ):
        yield


def validator(kind=segment.SegmentationValidator, iouv=None):
    made = object.__new__(kind)
    made.iouv = torch.linspace(0.5, 0.95, 10) if iouv is None else iouv
    made.niou = len(made.iouv)
    return made


def side(random, count, dtype, device):
    """On a coarse grid, so that IoUs and scores tie. The columns share a tensor, as after suppression."""
    corners = random.choice([0, 0, 0, 2], (count, 2))
    boxes = np.c_[corners, corners + random.choice([0, 4, 5, 8, 10, 10], (count, 2))]
    rows = np.c_[boxes, random.choice([0.001, 0.25, 0.3, 0.3, 0.9], count), random.choice(CLASSES, count)]
    table = torch.from_numpy(rows).to(device, dtype)
    (left, top, right, bottom), (y, x) = boxes.T[..., None, None], np.indices((11, 13))
    masks = torch.from_numpy((x >= left) & (y >= top) & (x < right) & (y < bottom)).to(device)
    return {"bboxes": table[:, :4], "conf": table[:, 4], "cls": table[:, 5], "masks": masks.byte()}


def image(seed=0, truths=9, predictions=40, dtype=torch.float32, device="cpu"):
    random = np.random.default_rng(seed)
    true = {key: column.float().contiguous() for key, column in side(random, truths, dtype, device).items()}
    return side(random, predictions, dtype, device), true


def scored(checker, found, true, between=lambda *_: None, **limits):
    matrix, hits = metrics.ConfusionMatrix(NAMES), checker._process_batch(found, true)
    between(found, true)
    matrix.process_batch(found, true, **limits)
    return hits | {"matrix": matrix.matrix}


def assert_genuine(checker, sides, **options):
    with genuine():
        expected = scored(checker, *deepcopy(sides), **options)
    actual = scored(checker, *sides, **options)
    assert list(actual) == list(expected)
    for key, value in expected.items():
        np.testing.assert_array_equal(actual[key], value, strict=True)
    return expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("counts", [(0, 0), (0, 5), (5, 0), (1, 1), (1, 60), (9, 40), (600, 500)])
def test_a_models_output_is_scored_by_the_engine_alone(device, dtype, counts):
    with torch.inference_mode():
        for seed, conf in enumerate([0.001, 0.25, 0.3]):
            sides = image(seed, *counts, dtype, device)
            # The original is slow on a large image.
            if seed == 0 or counts[0] < 100:
                assert_genuine(validator(), sides, conf=conf)
            checker = validator() if device == "cpu" else validator(detect.DetectionValidator)
            with without_torch_ious():
                scored(checker, *sides, conf=conf)


class OnGpu(torch.Tensor):
    """Where there is no GPU, it stands in for a tensor whose memory only `cpu()` can reach."""

    is_cpu, is_cuda = False, True

    def numpy(self):
        raise TypeError("copy it to the CPU first")

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_tensors_of_another_device_are_copied_for_each_step(dtype):
    def elsewhere():
        return [{key: each.as_subclass(OnGpu) for key, each in side.items()} for side in image(dtype=dtype)]

    checker, edit = validator(detect.DetectionValidator), EDITS["in place"]
    with genuine():
        expected = scored(validator(), *image(dtype=dtype), between=edit)
    np.testing.assert_equal(scored(validator(), *elsewhere(), between=edit), expected)
    with without_torch_ious():
        np.testing.assert_equal(scored(checker, *elsewhere())["tp"], expected["tp"])


def setting(at, key, index, value):
    return lambda *sides: sides[at][key].__setitem__(index, torch.tensor(value))


def converting(at, key, convert):
    return lambda *sides: sides[at].update({key: convert(sides[at][key])})


def cancelling(found, true):
    """The union of these two is exactly 0, epsilon and all."""
    true["bboxes"][0], found["bboxes"][0] = torch.zeros(4), torch.tensor([1e-7, 0, 0, 1])


ODDITIES = {
    "a NaN edge": setting(0, "bboxes", (3, 0), torch.nan),
    "a true NaN edge": setting(1, "bboxes", (3, 3), torch.nan),
    "an endless box": setting(0, "bboxes", 0, [0, 0, torch.inf, torch.inf]),
    "an inverted box": setting(0, "bboxes", 0, [10.0, 0, 0, 10]),
    "a union of 0": cancelling,
    "a NaN score": setting(0, "conf", 0, torch.nan),
    "the background as a class": setting(0, "cls", slice(9), 3),
    "a negative class": setting(1, "cls", 0, -1),
    "a fraction of a class": setting(1, "cls", 0, 1.5),
    "whole classes": converting(1, "cls", torch.Tensor.long),
    "whole predicted classes": converting(0, "cls", torch.Tensor.int),
    "double boxes": converting(0, "bboxes", lambda boxes: boxes.double() + 1e-9),
    "double scores": converting(0, "conf", lambda scores: scores.double() + 1e-12),
    "bfloat16": converting(0, "bboxes", torch.Tensor.bfloat16),
    "boxes by column": converting(1, "bboxes", lambda boxes: boxes.T.contiguous().T),
    "masks by column": converting(
        0, "masks", lambda masks: masks.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    ),
    "masks of booleans": converting(0, "masks", torch.Tensor.bool),
    "masks of floats": converting(0, "masks", torch.Tensor.float),
    "masks of 255": converting(0, "masks", lambda masks: masks * 255),
    "soft masks": converting(0, "masks", lambda masks: masks * 0.9),
    "flat masks": converting(1, "masks", lambda masks: masks.flatten(1)),
}


@pytest.mark.parametrize("change", ODDITIES.values(), ids=ODDITIES)
def test_odd_tensors_give_ultralytics_numbers(change):
    for seed in range(3):
        change(*(sides := image(seed)))
        assert assert_genuine(validator(), sides)["matrix"].any()


@pytest.mark.parametrize(
    "iouv",
    [torch.tensor([0.8, 0.1, 0.5]), torch.tensor([0.0, 0.5]), torch.tensor([0.64, 0.8 + 3e-8], dtype=float)],
)
def test_other_thresholds(iouv):
    assert_genuine(validator(iouv=iouv), image(), iou_thres=float(iouv[0]) - 0.1)


def test_a_threshold_from_numpy_is_not_rounded():
    found, true = image(0, 1, 1)
    found["bboxes"], true["bboxes"] = torch.tensor([[0.0, 0, 10, 8]]), torch.tensor([[0.0, 0, 10, 10]])
    for threshold, cells in (0.8, 2), (np.float64(0.8), 1):
        assert (
            assert_genuine(validator(), (found, true), conf=0, iou_thres=threshold)["matrix"].sum() == cells
        )


@pytest.mark.parametrize(
    ("first", "types"),
    [(-2050, (torch.half, torch.long)), (2**24, (torch.int, torch.float)), (2**53, (torch.long, torch.long))],
)
def test_large_classes_are_compared_in_torchs_type(first, types):
    sides = image()
    for each, dtype in zip(sides, types, strict=True):
        each["cls"] = (each["cls"].long() + first).to(dtype)
    with genuine():
        expected = validator()._process_batch(*sides)
    np.testing.assert_equal(validator()._process_batch(*sides), expected)


def test_an_infinite_iou_blocks_the_other_classes():
    given = torch.zeros(1), torch.arange(2.0), torch.tensor([[0.9], [-torch.inf]])
    with genuine():
        expected = validator().match_predictions(*given)
    torch.testing.assert_close(validator().match_predictions(*given), expected)


def test_a_confusion_matrix_that_was_customised():
    class Logging(metrics.ConfusionMatrix):
        def _append_matches(self, *_):
            self.calls = getattr(self, "calls", 0) + 1

    def outcome():
        logging, padded = Logging(NAMES), metrics.ConfusionMatrix(NAMES)
        padded.matrix = np.zeros((6, 6))
        for each in logging, padded:
            each.process_batch(*image())
        return logging.calls, padded.matrix

    with genuine():
        expected = outcome()
    np.testing.assert_equal(outcome(), expected)


EDITS = {
    "in place": lambda found, _: found["bboxes"].mul_(0.5),
    "through an array": lambda found, _: found["cls"].numpy().fill(1),
    "other memory": lambda _, true: setattr(true["bboxes"], "data", true["bboxes"] + 50),
    "other strides": lambda _, true: true["bboxes"].as_strided_((9, 4), (1, 9)),
    "another tensor": converting(0, "cls", lambda classes: classes.flip(0)),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_between_the_steps_counts(edit):
    edited = assert_genuine(validator(), image(), between=edit)
    assert (edited["matrix"] != scored(validator(), *image())["matrix"]).any()


def halved(self, predicted, true, iou):
    return BaseValidator.match_predictions(self, predicted, true, iou / 2)


class OwnMatching(segment.SegmentationValidator):
    match_predictions = halved


class Agnostic(detect.DetectionValidator):
    def _process_batch(self, preds, batch):
        preds["cls"], batch["cls"] = preds["cls"] * 0, batch["cls"] * 0
        return super()._process_batch(preds, batch)


class AgnosticMasks(segment.SegmentationValidator, Agnostic):
    pass


@pytest.mark.parametrize("kind", [OwnMatching, Agnostic, AgnosticMasks])
def test_subclasses_keep_their_effect(kind):
    own, plain = assert_genuine(validator(kind), image()), scored(validator(), *image())
    assert all((own[key] != plain[key]).any() for key in own.keys() - {"matrix"})


@pytest.mark.parametrize(
    ("owner", "name", "key"),
    [(detect, "box_iou", "tp"), (segment, "mask_iou", "tp_m"), (metrics, "box_iou", "matrix")],
)
def test_an_iou_that_is_patched_later_is_used(monkeypatch, owner, name, key):
    plain = scored(validator(), *image())
    monkeypatch.setattr(owner, name, lambda a, b: torch.zeros(len(a), len(b)))
    patched = scored(validator(), *image())
    assert [each for each in plain if (plain[each] != patched[each]).any()] == [key]


def test_a_matcher_that_is_set_on_one_validator_is_used():
    checker = validator()
    checker.match_predictions = lambda predicted, *_: torch.ones(len(predicted), 10, dtype=bool)
    assert all(hits.all() for hits in checker._process_batch(*image()).values())


@pytest.mark.parametrize("device", DEVICES)
def test_hits_come_back_where_ultralytics_puts_them(device):
    found, true = image(device=device)
    given = found["cls"], true["cls"], metrics.box_iou(true["bboxes"], found["bboxes"])
    with genuine():
        expected = validator().match_predictions(*given)
    torch.testing.assert_close(validator().match_predictions(*given), expected)
    with without_torch_ious():
        torch.testing.assert_close(validator().match_predictions(*given), expected)


def stats(thresholds=10, classes=(0, 1, 2, 5000), types=(np.float32, np.float32)):
    """Scores tie, and each threshold has hits of its own. The last class is never true."""
    random = np.random.default_rng(0)
    scores, labels = random.random(3000).round(2), random.choice([*classes, 7], 3000)
    hits = random.random((3000, thresholds)) < 0.05
    return hits, scores.astype(types[0]), labels.astype(types[1]), np.repeat(classes, 100).astype(types[1])


def assert_genuine_curves(given):
    with genuine():
        expected = metrics.ap_per_class(*given)
    for actual, theirs in zip(metrics.ap_per_class(*given), expected, strict=True):
        np.testing.assert_allclose(actual, theirs, rtol=0, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        *({"thresholds": count} for count in (1, 8, 10, 16, 17)),
        {"classes": (-1, 0.5, 1)},
        *({"types": pair} for pair in ((float, float), (np.float16, np.float16), (np.float32, int))),
    ],
    ids=str,
)
def test_curves_of_ranked_ties(options):
    assert_genuine_curves(stats(**options))
    with without_torch_ious():
        metrics.ap_per_class(*stats(**options))


def test_a_custom_validators_hits_stay_with_ultralytics():
    hits, scores, labels, truths = stats()
    assert_genuine_curves((hits * 0.5, scores, labels, truths))
    assert_genuine_curves((hits, scores, labels, truths[::50]))
    assert_genuine_curves((hits, (scores * 100).astype(np.uint8), labels, truths))


def test_a_way_to_integrate_that_is_patched_later_is_used(monkeypatch):
    monkeypatch.setattr(metrics, "compute_ap", lambda recall, precision: (0.125, precision, recall))
    assert (metrics.ap_per_class(*stats())[5] == 0.125).all()
