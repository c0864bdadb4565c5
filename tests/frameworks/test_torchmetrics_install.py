"""Scripts that use torchmetrics' `MeanAveragePrecision`, each run with and without `install`."""

import contextlib
import copy
import functools
import importlib
import os
import pickle
import socket
import warnings
from unittest import mock

import lightning
import pytest
import torch
import torchmetrics
from hypothesis import given, settings
from hypothesis import strategies as st
from torchmetrics import detection
from torchmetrics.detection import helpers, mean_ap
from torchvision import ops, tv_tensors

from boxscore import compat
from metric_batches import BOTH, OPTIONS, as_tensors, assert_same, batch
from strategies import scenes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

BACKENDS = ("pycocotools", "faster_coco_eval")
NAN, INF = float("nan"), float("inf")


@contextlib.contextmanager
def replaced():
    compat.install()
    try:
        assert detection.MeanAveragePrecision.__module__.startswith("boxscore")
        yield detection.MeanAveragePrecision
    finally:
        compat.uninstall()


def both(script):
    """What `script` makes of our class, and of the genuine one."""
    expected = script(detection.MeanAveragePrecision)
    with replaced() as kind:
        return script(kind), expected


def scored(preds, target, **options):
    """The results and states of both classes agree. Returns whether our `compute` took its shortcut."""

    def script(kind):
        metric = kind(**options)
        # Only the genuine `compute` has prints to silence.
        with mock.patch.object(helpers, "contextlib", wraps=contextlib) as slow:
            for part in (slice(1), slice(1, None)):
                metric.update(preds[part], target[part])
            return metric.compute(), metric.metric_state, not slow.redirect_stdout.called

    (found, state, fast), (expected, genuine_state, genuine_fast) = both(script)
    assert list(found) == list(expected)
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
    for name, images in genuine_state.items():
        if "mask" in name:
            assert state[name] == images
        else:
            torch.testing.assert_close(state[name], images, rtol=0, atol=0, equal_nan=True)
    assert not genuine_fast
    return fast


@settings(max_examples=settings().max_examples // 2)
@given(scenes(), st.sampled_from([torch.float32, torch.float64, torch.half, torch.int64]), OPTIONS)
def test_boxes(scene, dtype, options):
    preds, target = as_tensors(scene, dtype)
    assert scored(preds, target, box_format=scene.box_format, **options) or not preds


@settings(max_examples=settings().max_examples // 4)
@given(st.integers(0, 999), st.sampled_from(["segm", ("bbox", "segm"), ["segm", "bbox"]]), OPTIONS)
def test_masks(seed, iou_type, options):
    fast = scored(*batch(seed, masks=True), iou_type=iou_type, **options)
    assert fast or 0 in options.get("iou_thresholds", ())


@pytest.mark.parametrize("backend", BACKENDS)
def test_mixed_types_and_empty_images_are_still_fast(backend):
    preds, target = batch(0, 12, masks=True)
    for entry in target[::2]:
        boxes = tv_tensors.BoundingBoxes(entry["boxes"].double(), format="XYXY", canvas_size=(80, 90))
        entry.update(boxes=boxes, masks=tv_tensors.Mask(entry["masks"].byte()), area=torch.arange(5) * 900.0)
    preds[3] = {key: torch.tensor([]) for key in preds[3]}
    assert scored(preds, target, backend=backend, **BOTH)


def test_a_batch_is_converted_at_once_and_a_step_copies_no_earlier_one():
    with replaced() as kind, mock.patch("torchvision.ops.box_convert", wraps=ops.box_convert) as convert:
        metric = kind()
        metric.update(*batch(0, 12))
        assert convert.call_count == 2
        first = metric.detection_scores[0]
        metric(*batch(1))
        assert metric.detection_scores[0] is first


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("default", ["cpu", "cuda"])
@pytest.mark.parametrize("options", [BOTH, {"compute_on_cpu": True}, {"extended_summary": True}])
def test_devices(options, default):
    """The comparison includes each tensor's device."""
    sides = [
        [{key: value.cuda() for key, value in entry.items()} for entry in side]
        for side in batch(0, 12, masks=True)
    ]
    with torch.device(default):
        assert scored(*sides, **options)
        assert_same(*both(lambda kind: kind(**options).cuda()(*sides)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("side", "key", "change"),
    [
        (0, "boxes", lambda boxes: boxes * torch.tensor([1, 1, NAN, 1])),
        (0, "boxes", lambda boxes: boxes * NAN),
        (0, "boxes", lambda boxes: boxes * torch.tensor([1, 1, INF, INF])),
        (0, "boxes", lambda boxes: boxes * torch.tensor([1, 1, 1e20, 1e20])),
        (0, "boxes", lambda boxes: boxes[:, [2, 1, 0, 3]]),
        (0, "scores", lambda scores: scores + INF),
        (0, "scores", lambda scores: scores * NAN),
        (0, "labels", lambda labels: labels - 2),
        (0, "masks", lambda masks: masks.byte() * 255),
        (0, "masks", lambda masks: masks.byte().cumsum(1, dtype=torch.uint8)),
        (0, "masks", lambda masks: masks[:, :70]),
        (1, "boxes", lambda boxes: boxes * NAN),
        (1, "boxes", lambda boxes: boxes[:, [2, 1, 0, 3]]),
        (1, "boxes", lambda boxes: boxes * 1e20),
        (1, "iscrowd", lambda flags: flags * 2),
    ],
)
def test_unusual_input(side, key, change, backend):
    sides = batch(0, 12, masks=True)
    for entry in sides[side][::2]:
        entry[key] = change(entry[key])
    if backend == "faster_coco_eval" and any(entry["scores"].isnan().any() for entry in sides[0]):
        with replaced() as kind, pytest.raises(ValueError):  # noqa: PT011
            kind(backend=backend)(*sides)
    else:
        scored(*sides, backend=backend, extended_summary=True, **BOTH)


@pytest.mark.parametrize(("key", "dtype"), [("labels", torch.uint16), ("boxes", torch.half)])
def test_tensors_that_torch_can_only_list(key, dtype):
    """uint16 has no maximum, and the CPU's autocast does not join halves."""
    sides = [[entry | {key: entry[key].to(dtype)} for entry in side] for side in batch(0)]
    with torch.autocast("cpu"):
        assert_same(*both(lambda kind: kind(box_format="xywh")(*sides)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "options",
    [
        {"max_detection_thresholds": [0, 1, 100]},
        {"max_detection_thresholds": [1.5, 10.0, 100]},
        {"iou_thresholds": [0.5, 1.5]},
        {"iou_thresholds": [-0.1, 0.5]},
        {"iou_thresholds": [], "rec_thresholds": [0.9, 0.1, 0.5]},
        {"rec_thresholds": [-1, 0.5, 2]},
    ],
)
def test_unusual_settings(options, backend):
    scored(*batch(0, 12), backend=backend, class_metrics=True, **options)


@pytest.mark.parametrize(
    "change",
    [
        {"scores": torch.tensor([1])},
        {"scores": [1.0]},
        {"labels": torch.tensor([0.0])},
        {"labels": torch.tensor([2**40])},
        {"boxes": torch.ones(1, 5)},
        {"boxes": torch.ones(2, 4)},
    ],
)
def test_errors_are_torchmetrics_own(change):
    good = {"boxes": torch.ones(1, 4), "labels": torch.tensor([0]), "scores": torch.ones(1)}

    def script(kind):
        with pytest.raises((ValueError, RuntimeError)) as caught:
            kind()([{**good, **change}], [good])
        return caught.type, str(caught.value)

    found, expected = both(script)
    assert found == expected


def test_the_warning_is_torchmetrics_own():
    def script(kind):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            kind(max_detection_thresholds=[1, 2, 3]).update(*batch(0, 12))
        return [(each.category, str(each.message)) for each in caught]

    found, expected = both(script)
    assert found == expected != []


def _keeps_confident(kind):
    class Confident(kind):
        def compute(self):
            for image, scores in enumerate(self.detection_scores):
                for state in (self.detection_box, self.detection_labels, self.detection_scores):
                    state[image] = state[image][scores > 0.6]
            return super().compute()

    return Confident()


def _fills_the_state(kind):
    class Blind(kind):
        def update(self, preds, target):
            super().update(preds, target)
            self.groundtruth_labels = [labels * 0 for labels in self.groundtruth_labels]

    return Blind()


def _has_its_own_backend(kind):
    class Backend(helpers.CocoBackend):
        @property
        def cocoeval(self):
            class Pooled(super().cocoeval):
                def evaluate(self):
                    self.params.useCats = 0
                    super().evaluate()

            return Pooled

    metric = kind()
    metric._coco_backend = Backend("pycocotools")
    return metric


def _patches_its_backend(kind):
    metric = kind()
    original = metric._coco_backend._coco_stats_to_tensor_dict
    metric._coco_backend._coco_stats_to_tensor_dict = lambda stats, **rest: original(stats * 100, **rest)
    return metric


def _assigns_caps(kind):
    metric = kind()
    metric.max_detection_thresholds = [100, 1, 2, 3]
    return metric


@pytest.mark.parametrize(
    "make", [_keeps_confident, _fills_the_state, _has_its_own_backend, _patches_its_backend, _assigns_caps]
)
def test_changes_keep_their_effect(make):
    def script(kind):
        metric = make(kind)
        metric.update(*batch(0, 12))
        return metric.compute()

    found, expected = both(script)
    assert_same(found, expected)
    with pytest.raises(AssertionError):
        assert_same(found, detection.MeanAveragePrecision()(*batch(0, 12)))


def _other_sizes(original, params):
    original(params)
    params.areaRng[1:] = [[0, 20**2], [20**2, 40**2], [40**2, 1e10]]


def _percent(original, evaluator):
    original(evaluator)
    evaluator.stats = evaluator.stats * 100


@pytest.mark.parametrize(
    ("module", "path", "patch"),
    [
        ("pycocotools.cocoeval", "Params.setDetParams", _other_sizes),
        ("pycocotools.cocoeval", "COCOeval.summarize", _percent),
        (helpers.__name__, "_fix_empty_tensors", lambda original, boxes: original(boxes // 20 * 20)),
        (mean_ap.__name__, "_calculate_map_with_coco", lambda original, *args: {"map": torch.tensor(7.0)}),
    ],
)
def test_patches_keep_their_effect(module, path, patch):
    def script(kind):
        *owners, name = path.split(".")
        owner = functools.reduce(getattr, owners, importlib.import_module(module))
        original = getattr(owner, name)
        with mock.patch.object(owner, name, functools.wraps(original)(lambda *args: patch(original, *args))):
            return kind()(*batch(0, 12))

    found, expected = both(script)
    assert_same(found, expected)
    with pytest.raises(AssertionError):
        assert_same(found, detection.MeanAveragePrecision()(*batch(0, 12)))


@pytest.mark.parametrize("of_class", [False, True])
def test_a_patched_update_sees_the_earlier_steps(of_class):
    def script(kind):
        seen, original = [], kind.update

        def update(*args):
            seen.append(len(metric.detection_labels))
            original(metric, *args[-2:])

        with mock.patch.object(kind, "update", update if of_class else original):
            metric = kind()
        if not of_class:
            metric.update = update
        metric(*batch(0)), metric(*batch(1))
        return seen

    assert both(script) == ([0, 0, 4, 0],) * 2


def test_steps_collections_and_wrappers():
    def script(kind):
        members = {"a": kind(), "b": kind(iou_thresholds=[0.5]), "c": kind(box_format="xywh")}
        collection = torchmetrics.MetricCollection(members, prefix="val/")
        tracker = torchmetrics.MetricTracker(kind(compute_on_cpu=True), maximize=True)
        metric, results = kind(), {}
        collection.update(*batch(9))
        for step in range(3):
            tracker.increment()
            preds, target = batch(step, 6)
            results[step] = [each(preds, target) for each in (metric, collection, tracker)]
            # A model may write its next output into the same tensors.
            preds[0]["scores"].zero_()
        results["end"] = [metric.compute(), collection.compute(), tracker.compute()]
        assert metric.plot()[1].has_data()
        return results

    assert_same(*both(script))


def test_states_and_pickles_pass_between_the_classes():
    def saved(kind):
        metric = kind(**BOTH)
        metric.persistent(True)
        metric.update(*batch(0, 12, masks=True))
        # No image's boxes are a view of the batch's.
        assert all(boxes.untyped_storage().nbytes() == boxes.nbytes for boxes in metric.detection_box)
        return metric.state_dict(), pickle.dumps(metric)

    def resumed(kind, state, pickled):
        metrics = [kind(**BOTH), pickle.loads(pickled)]
        metrics[0].load_state_dict(copy.deepcopy(state))
        for metric in metrics:
            assert type(metric) is type(metric.clone()) is kind
            metric.update(*batch(1, masks=True))
        return {place: metric.compute() for place, metric in enumerate(metrics)}

    ours, theirs = both(saved)
    assert b"boxscore" not in ours[1]
    found, expected = both(functools.partial(resumed, state=theirs[0], pickled=theirs[1]))
    assert_same(found, expected)
    assert_same(resumed(detection.MeanAveragePrecision, *ours), expected)


def test_a_lightning_checkpoint_passes_between_the_classes(tmp_path):
    class Detector(lightning.LightningModule):
        def __init__(self, metric):
            super().__init__()
            self.metric = metric
            metric.persistent(True)

        def validation_step(self, seed):
            self.log("batch_map", self.metric(*batch(seed))["map"], batch_size=1)

        def on_validation_epoch_end(self):
            self.log("map", self.metric.compute()["map"])

    def script(kind, load=None, save=None):
        quiet = {"logger": False, "enable_progress_bar": False, "default_root_dir": tmp_path}
        trainer = lightning.Trainer(accelerator="cpu", **quiet)
        seeds = range(3, 6) if load else range(3)
        logged = trainer.validate(Detector(kind()), seeds, ckpt_path=load, verbose=False)
        if save:
            trainer.save_checkpoint(save)
        return logged

    first = script(detection.MeanAveragePrecision, save=tmp_path / "theirs")
    with replaced() as kind:
        assert script(kind, save=tmp_path / "ours") == first
        found = script(kind, load=tmp_path / "theirs")
    assert found == script(detection.MeanAveragePrecision, load=tmp_path / "ours") != first


def test_a_backend_that_was_missing_before_install():
    with mock.patch.object(mean_ap._PYCOCOTOOLS_AVAILABLE, "available", False, create=True):
        with replaced() as kind:
            assert kind()(*batch(0, 12))["map"] > 0
        assert mean_ap._PYCOCOTOOLS_AVAILABLE


def _rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = next(
        name for _, name in socket.if_nameindex() if name.startswith("lo")
    )
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)

    def script(kind):
        metric = kind(**BOTH, dist_sync_on_step=True)
        steps = {step: metric(*batch(10 * rank + step, masks=True)) for step in range(2)}
        return {**steps, "end": metric.compute()}

    assert_same(*both(script))
    torch.distributed.destroy_process_group()


def test_two_ranks(tmp_path):
    torch.multiprocessing.start_processes(_rank, (tmp_path,), nprocs=2, start_method="fork")
