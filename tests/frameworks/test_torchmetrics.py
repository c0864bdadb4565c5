"""`compat.torchmetrics.MeanAveragePrecision` beside torchmetrics' own."""

import inspect
import json
import os
import pickle
import socket
from pathlib import Path

import lightning
import pytest
import torch
import torchmetrics
from hypothesis import given, settings
from hypothesis import strategies as st
from torchmetrics.detection import MeanAveragePrecision as Theirs
from torchvision import tv_tensors

from boxscore import BoxscoreWarning, InputError
from boxscore.compat.torchmetrics import MeanAveragePrecision as Ours
from metric_batches import BOTH, OPTIONS, as_tensors, assert_same, batch
from strategies import scenes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def assert_agree(preds, target, **options):
    results = []
    for metric in (Ours(**options), Theirs(**options)):
        for part in (slice(1), slice(1, None)):
            metric.update(preds[part], target[part])
        results.append(metric.compute())
    assert_same(*results)


@given(
    scenes(),
    st.sampled_from([torch.float32] * 3 + [torch.float64, torch.half, torch.bfloat16, torch.int64]),
    OPTIONS,
)
def test_boxes(scene, dtype, options):
    assert_agree(*as_tensors(scene, dtype), box_format=scene.box_format, **options)


@settings(max_examples=settings().max_examples // 2)
@given(
    st.integers(0, 999),
    st.integers(1, 4),
    st.sampled_from(["segm", ("bbox", "segm"), ("segm", "bbox")]),
    OPTIONS,
)
def test_masks(seed, images, iou_type, options):
    assert_agree(*batch(seed, images, masks=True), iou_type=iou_type, **options)


@pytest.mark.parametrize("seed", range(3))
def test_inverted_boxes(seed):
    preds, target = batch(seed, 12, inverted=True)
    target[0] = {key: preds[0][key] for key in ("boxes", "labels")}
    assert any((entry["boxes"][:, 2] < entry["boxes"][:, 0]).any() for entry in preds)
    with pytest.warns(BoxscoreWarning, match="negative width or height"):
        assert_agree(preds, target, extended_summary=True)


def test_images_of_different_types():
    preds, target = batch(3, 12)
    for entries in (preds, target):
        for entry, dtype in zip(
            entries, [torch.half, torch.int64, torch.double, torch.bfloat16] * 3, strict=True
        ):
            entry["boxes"] = (entry["boxes"] * 41).to(dtype)
    for entry in target[::2]:
        entry.update(area=torch.full_like(entry["labels"], 500), labels=entry["labels"].int())
        del entry["iscrowd"]
    assert_agree(preds, target, extended_summary=True)


def test_torchvisions_kinds_of_tensor():
    preds, target = batch(0, 6, masks=True)
    for entry in target:
        boxes = tv_tensors.BoundingBoxes(entry["boxes"], format="XYXY", canvas_size=(80, 90))
        entry.update(boxes=boxes, masks=tv_tensors.Mask(entry["masks"].byte()))
    assert_agree(preds, target, **BOTH)


def test_boxes_that_an_untrained_model_predicts():
    preds, target = batch(0, 12)
    for entry in preds:
        entry["boxes"][::3, 2:] *= 1e20
    assert_agree(preds, target, extended_summary=True)


def test_flags_left_behind_by_a_transform():
    preds, target = batch(0, 12)
    for entry in target:
        entry.update(iscrowd=torch.arange(5) == 1, area=torch.arange(5) * 900.0)
    with pytest.warns(BoxscoreWarning, match="more values of 'iscrowd' than labels"):
        assert_agree(preds, target)


def test_masks_of_another_size():
    preds, target = batch(0, 12, masks=True)
    for entry in preds[::2]:
        entry["masks"] = entry["masks"][:, :70]
    with pytest.warns(BoxscoreWarning, match="differ in size"):
        assert_agree(preds, target, iou_type="segm", extended_summary=True)


def test_labels_past_int32_are_kept():
    images = [{"boxes": torch.ones(1, 4), "labels": torch.tensor([2**40]), "scores": torch.ones(1)}]
    assert Ours()(images, images)["classes"] == 2**40


def test_the_state_reads_by_image_and_loads_from_torchmetrics():
    ours, theirs, restored = Ours(**BOTH), Theirs(**BOTH), Ours(**BOTH)
    for metric in (ours, theirs, restored):
        for images in (3, 0, 5):
            metric.update(*batch(images, images, masks=True))
    for name, expected in theirs.metric_state.items():
        if "mask" in name:
            assert list(getattr(ours, name)) == expected
        else:
            torch.testing.assert_close(getattr(ours, name), expected, rtol=0, atol=0, check_dtype=False)
    theirs.persistent(True)
    restored.load_state_dict(theirs.state_dict())
    assert_same(restored.compute(), theirs.compute())


@pytest.mark.parametrize("caps", [None, [1, 2, 3], [1, 100, 300]])
def test_the_other_backend(caps):
    options = {"max_detection_thresholds": caps, "class_metrics": True, "extended_summary": True}
    assert_agree(*batch(0, 12), backend="faster_coco_eval", **options)


def test_nothing_to_score():
    empty = [{key: torch.tensor([]) for key in ("boxes", "labels", "scores")}]
    for images in ([], empty):
        assert_agree(images, images, class_metrics=True, extended_summary=True)


def test_signature():
    def shape(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    for name in ("__init__", "update", "compute", "plot", "tm_to_coco", "coco_to_tm"):
        assert shape(getattr(Ours(), name)) == shape(getattr(Theirs(), name))


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_life_cycle(device):
    ours, theirs = Ours().to(device), Theirs()
    for seed in range(3):
        preds, target = (
            [{key: value.to(device) for key, value in entry.items()} for entry in side]
            for side in batch(seed)
        )
        preds[0]["boxes"].requires_grad_()
        assert_same(ours(preds, target), theirs(*batch(seed)))
        # The metric holds no view of what it was given.
        for entry in preds:
            entry["scores"].zero_()
    with pytest.raises(InputError):
        ours(preds, target[1:])
    restored = Ours()
    for metric in (ours, restored):
        metric.persistent(True)
    restored.load_state_dict(ours.state_dict())
    copies = [restored, ours.clone().set_dtype(torch.half), pickle.loads(pickle.dumps(ours))]
    ours.reset()
    for copy in copies:
        assert_same(copy.compute(), theirs.compute())
    assert_same(ours.compute(), Theirs().compute())
    assert copies[0].plot()[1].has_data()


def test_in_a_collection():
    def results(kind, grouped):
        members = {
            "a": kind(),
            "b": kind(iou_thresholds=[0.5]),
            "c": kind(box_format="xywh"),
            "d": kind(iou_type="segm"),
        }
        collection = torchmetrics.MetricCollection(members, prefix="val/", compute_groups=grouped)
        for images in (0, 4, 5):
            collection.update(*batch(images, images, masks=True))
        return collection.compute(), collection.compute_groups

    # torchmetrics' own would all share one state, since the first batch leaves them equal.
    (found, groups), (expected, _) = results(Ours, True), results(Theirs, False)
    assert_same(found, expected)
    assert list(groups.values()) == [["a", "b"], ["c"], ["d"]]


def test_in_lightning(tmp_path):
    class Detector(lightning.LightningModule):
        def __init__(self, metric):
            super().__init__()
            self.metric = metric

        def validation_step(self, seed):
            self.log("batch_map", self.metric(*batch(seed))["map"], batch_size=1)

        def on_validation_epoch_end(self):
            self.log_dict({key: value for key, value in self.metric.compute().items() if key != "classes"})
            self.metric.reset()

    quiet = {"logger": False, "enable_progress_bar": False, "default_root_dir": tmp_path}
    found, expected = (
        lightning.Trainer(accelerator="cpu", **quiet).validate(Detector(kind()), range(3), verbose=False)
        for kind in (Ours, Theirs)
    )
    assert found == expected
    assert found[0]["map"] > 0


def _rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = next(
        name for _, name in socket.if_nameindex() if name.startswith("lo")
    )
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    results = []
    for kind in (Ours, Theirs):
        metric = kind(**BOTH)
        for step in range(2):
            metric.update(*batch(10 * rank + step, masks=True))
        results.append(metric.compute())
    stepwise, uneven = Ours(dist_sync_on_step=True), Ours(**BOTH)
    for step in range(2):
        stepwise(*batch(10 * rank + step))
    for step in range(3 * rank):
        uneven.update(*batch(step, masks=True))
    torch.save([*results, stepwise.compute(), uneven.compute()], folder / str(rank))
    torch.distributed.destroy_process_group()


def test_two_ranks(tmp_path):
    torch.multiprocessing.start_processes(_rank, (tmp_path,), nprocs=2, start_method="fork")
    alone = Ours(**BOTH)
    for step in range(3):
        alone.update(*batch(step, masks=True))
    for rank in range(2):
        found, expected, stepwise, uneven = torch.load(tmp_path / str(rank))
        assert_same(found, expected)
        assert stepwise["map"] == expected["bbox_map"]
        assert_same(uneven, alone.compute())


@pytest.mark.parametrize("iou_type", ["bbox", ("bbox", "segm")])
def test_coco_files(tmp_path, iou_type):
    read = []
    for kind in (Ours, Theirs):
        metric, name = kind(iou_type=iou_type), tmp_path / kind.__module__
        # torchmetrics writes no size for an image without truth, and then cannot read its masks.
        pairs = [pair for pair in zip(*batch(1, 12, masks=True), strict=True) if len(pair[1]["labels"])]
        metric.update(*zip(*pairs[:6], strict=True))
        metric.tm_to_coco(str(name))
        assert len(json.loads(Path(f"{name}_target.json").read_text())["images"]) == 6
        read.append(metric.coco_to_tm(f"{name}_preds.json", f"{name}_target.json", iou_type))
    torch.testing.assert_close(*read, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_detection_thresholds": [1, 10, 300]}, "map is -1"),
        ({"max_detection_thresholds": [1, 2, 3]}, "more than 3 detections"),
        ({"iou_type": "segm"}, "images without true masks"),
        ({**BOTH, "average": "micro"}, "segm figures are macro"),
    ],
)
def test_traps_are_told(options, message):
    with pytest.warns(BoxscoreWarning, match=message):
        Ours(**options)(*batch(0, 12, masks=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": None}, "contain the `scores` key"),
        ({"boxes": [[0, 0, 9, 9]]}, r"preds\[1\] has a list"),
        ({"boxes": torch.ones(1, 5)}, r"preds\[1\]\['boxes'\] has shape \[1, 5\]"),
        ({"scores": torch.ones(2)}, "for 1 label"),
        ({"labels": torch.ones(1)}, "are floats"),
        ({"masks": torch.full((1, 9, 9), 0.7)}, "masks > 0.5"),
        ({"masks": torch.ones(2, 9, 9)}, "for 1 label"),
        ({"boxes": torch.full((1, 4), torch.nan)}, r"preds\[1\]\['boxes'\].* not finite"),
        ({"scores": torch.tensor([torch.nan])}, "not finite"),
    ],
)
def test_bad_input(change, message):
    good = {"boxes": torch.ones(1, 4), "labels": torch.tensor([0]), "scores": torch.ones(1)}
    good["masks"] = torch.ones(1, 9, 9, dtype=torch.bool)
    bad = {key: value for key, value in {**good, **change}.items() if value is not None}
    metric = Ours(**BOTH)
    before = metric(*batch(0, masks=True))
    with pytest.raises(InputError, match=message):
        metric([good, bad], [good, good])
    assert_same(metric.compute(), before)
