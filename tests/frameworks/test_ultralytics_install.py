"""`install()` on the IoUs of shapes, and on releases newer than were checked."""

import functools
import warnings
from importlib import import_module

import numpy as np
import pytest
import torch
import ultralytics
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils import metrics

from boxscore import BoxscoreWarning
from boxscore.compat import ultralytics as ours

detect, segment, pose, obb = (
    import_module(f"ultralytics.models.yolo.{task}.val") for task in ("detect", "segment", "pose", "obb")
)
PLACES = {
    "box_iou": detect,
    "mask_iou": segment,
    "kpt_iou": pose,
    "batch_probiou": obb,
    "match_predictions": BaseValidator,
    "ap_per_class": metrics,
    "process_batch": metrics.ConfusionMatrix,
}
same_bits = functools.partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)


@pytest.fixture(autouse=True)
def _leave_ultralytics_as_it_was(monkeypatch):
    yield
    ours.uninstall()


def replaced():
    return {name for name, owner in PLACES.items() if getattr(owner, name).__module__.startswith("boxscore")}


def arguments(name, seed, truths=7, predictions=90):
    torch.manual_seed(seed)
    copied = torch.randint(truths, (predictions,))
    if name == "mask_iou":
        masks = (torch.rand(truths, 1000 + seed) < torch.rand(truths, 1)) & (
            torch.arange(1000 + seed) > 70 * seed
        )
        return masks.float(), (masks[copied] ^ (torch.rand(predictions, 1000 + seed) < 0.01)).float()
    if name == "kpt_iou":
        points = (17, 1, 5, 8, 21, 133)[seed % 6]
        true = torch.rand(truths, 1, 3) * 600 + torch.randn(truths, points, 3) * 20
        true[..., 2] = torch.randint(3, (truths, points))
        found = (true[copied] + torch.randn(predictions, points, 3) * 4)[..., : 2 + seed % 2]
        return true, found, torch.rand(truths) * 9000, np.linspace(0.025, 0.1, points)
    # Some boxes are hundreds of times as long as they are wide.
    boxes = torch.rand(truths, 5) * torch.tensor([600, 600, 300, 300 / 4**seed, 3])
    return boxes, boxes[copied] * (1 + torch.randn(predictions, 5) / 200)


@pytest.mark.parametrize("name", ["mask_iou", "kpt_iou", "batch_probiou"])
@pytest.mark.parametrize("seed", range(12))
def test_the_ious_are_ultralytics_to_the_bit(name, seed):
    given = arguments(name, seed)
    expected = getattr(metrics, name)(*given)
    same_bits(getattr(ours, name)(*given), expected)
    same_bits(getattr(ours, name)(*given, eps=0.01), getattr(metrics, name)(*given, eps=0.01))
    same_bits(getattr(ours, name)(given[0], given[1][:0], *given[2:]), expected[:, :0])
    assert seed > 3 or (expected > 0.5).any()


@pytest.mark.parametrize("name", ["mask_iou", "kpt_iou", "batch_probiou"])
def test_gradients_and_other_types_stay_with_torch(name):
    ours.install()
    first, *others = arguments(name, 0)
    installed, original = getattr(PLACES[name], name), getattr(metrics, name)
    assert installed is not original
    assert original.__module__.startswith("ultralytics")
    assert installed(first.clone().requires_grad_(), *others).requires_grad
    same_bits(installed(first / 2, *others), original(first / 2, *others))
    doubles = [each.double() if torch.is_tensor(each) else each for each in (first, *others)]
    same_bits(installed(*doubles), original(*doubles))


@pytest.mark.parametrize("release", ["8.4.190", "8.4.191", "8.5.0rc1", "26.0.0"])
def test_an_unchanged_release_is_served_whole(monkeypatch, release):
    monkeypatch.setattr(ultralytics, "__version__", release)
    with warnings.catch_warnings():
        warnings.simplefilter("error", BoxscoreWarning)
        ours.install()
    assert replaced() == set(PLACES)
    ours.uninstall()
    assert not replaced()


def rewritten(original, rewrite):
    """The original's signature, on other behaviour."""
    return functools.wraps(original)(lambda *given, **options: rewrite(original, *given, **options))


def capped(original, self, predicted, true, iou):
    return original(self, predicted, true, iou * (torch.arange(len(predicted)) < 300))


def stable(original, tp, conf, *others, **options):
    return original(tp, conf.astype(float) - np.arange(len(conf)) * 1e-15, *others, **options)


def counting(original, self, *given, **options):
    self.images = getattr(self, "images", 0) + 1
    original(self, *given, **options)


CHANGES = {
    "inclusive pixels": ("box_iou", lambda f, a, b: f(*(x + torch.tensor([0, 0, 1, 1]) for x in (a, b)))),
    "another epsilon": ("mask_iou", lambda f, a, b: f(a, b, 1e-3)),
    "only visible points": ("kpt_iou", lambda f, a, b, **k: f(a * (a[..., 2:] == 2), b, **k)),
    "doubles": ("batch_probiou", lambda f, a, b: f(a.double(), b.double()).float()),
    "strict thresholds": ("match_predictions", lambda f, s, p, t, iou: f(s, p, t, iou.nextafter(iou * 0))),
    "the last of equals": ("match_predictions", lambda f, s, p, t, iou: f(s, p, t.flip(0), iou.flip(0))),
    "a cap": ("match_predictions", capped),
    "a setting": ("match_predictions", lambda f, s, *given: f(s, *given, getattr(s, "optimal", False))),
    "a stable sort": ("ap_per_class", stable),
    "another result": ("ap_per_class", lambda f, *given, **options: (*f(*given, **options), None)),
    "other pictures": ("ap_per_class", lambda f, *given, **options: f(*given, **options | {"prefix": "new"})),
    "scores on the threshold": (
        "process_batch",
        lambda f, s, d, b, **k: f(s, d | {"conf": d["conf"] + 1e-6}, b, **k),
    ),
    "more state": ("process_batch", counting),
}


@pytest.mark.parametrize(("name", "rewrite"), CHANGES.values(), ids=CHANGES)
def test_a_changed_function_is_left_and_named(monkeypatch, name, rewrite):
    monkeypatch.setattr(ultralytics, "__version__", "8.5.0")
    monkeypatch.setattr(PLACES[name], name, rewritten(getattr(PLACES[name], name), rewrite))
    with pytest.warns(BoxscoreWarning, match=f"keeps 1 function.*{name} gives other results"):
        ours.install()
    assert replaced() == set(PLACES) - {name}


def merging(original, self, preds, batch):
    return original(self, preds, batch | {"cls": batch.get("merged_cls", batch["cls"])})


def configured(original, self, preds, batch):
    return {} if getattr(self, "skips", False) else original(self, preds, batch)


@pytest.mark.parametrize("kind", [detect.DetectionValidator, segment.SegmentationValidator])
@pytest.mark.parametrize(
    "rewrite",
    [
        merging,
        configured,
        lambda f, *given: f(*given) | {"more": 0},
        lambda f, s, p, b: f(s, p | {"cls": p["cls"] * 0}, b),
    ],
)
def test_an_images_step_that_does_more_than_join_its_parts_is_left(monkeypatch, kind, rewrite):
    monkeypatch.setattr(kind, "_process_batch", changed := rewritten(kind._process_batch, rewrite))
    with pytest.warns(BoxscoreWarning, match=f"keeps 1 function.*{kind.__name__}._process_batch gives other"):
        ours.install()
    assert (kind._process_batch, replaced()) == (changed, set(PLACES))


@pytest.mark.parametrize("name", ["box_iou", "match_predictions", "ap_per_class"])
def test_a_users_own_function_is_left_though_its_results_are_the_same(monkeypatch, name):
    logging = rewritten(getattr(PLACES[name], name), lambda f, *given, **options: f(*given, **options))
    monkeypatch.setattr(PLACES[name], name, logging)
    with pytest.warns(BoxscoreWarning, match=f"keeps 1 function.*{name} was replaced by other code"):
        ours.install()
    assert getattr(PLACES[name], name) is logging


def test_a_users_own_way_to_integrate_is_left(monkeypatch):
    monkeypatch.setattr(metrics, "compute_ap", lambda recall, precision: (0.125, precision, recall))
    with pytest.warns(BoxscoreWarning, match="ap_per_class calls compute_ap, which was replaced"):
        ours.install()
    assert replaced() == set(PLACES) - {"ap_per_class"}


def test_a_users_own_iou_for_the_confusion_matrix_is_left(monkeypatch):
    original = metrics.box_iou
    monkeypatch.setattr(metrics, "box_iou", lambda a, b: original(a, b) * (a[:, 2:3] < 500))
    with pytest.warns(BoxscoreWarning, match="process_batch calls box_iou, which was replaced"):
        ours.install()


def test_other_parameters_a_missing_function_and_a_changed_helper(monkeypatch):
    monkeypatch.setattr(ultralytics, "__version__", "8.5.0")
    monkeypatch.setattr(
        segment, "mask_iou", lambda mask1, mask2, eps=1e-7, crowd=None: metrics.mask_iou(mask1, mask2)
    )
    monkeypatch.delattr(pose, "kpt_iou")
    monkeypatch.setattr(metrics, "smooth", lambda values, share: values)
    with pytest.warns(BoxscoreWarning) as caught:
        ours.install()
    for part in ("keeps 3", "mask_iou has other parameters", "kpt_iou is not in", "ap_per_class gives other"):
        assert part in str(caught[0].message)
    assert not hasattr(pose, "kpt_iou")


def test_equal_confidences_rank_as_they_do_for_ultralytics():
    random = np.random.default_rng(0)
    stats = (
        random.random((5000, 10)) < 0.3,
        random.random(5000).astype(np.float16),
        np.zeros(5000),
        np.zeros(2000),
    )
    expected = metrics.ap_per_class(*stats)
    ours.install()
    for found, theirs in zip(metrics.ap_per_class(*stats), expected, strict=True):
        np.testing.assert_allclose(found, theirs, rtol=0, atol=1e-12)
