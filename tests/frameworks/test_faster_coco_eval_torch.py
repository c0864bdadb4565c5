"""faster_coco_eval's torch evaluator and dataset, beside the genuine ones."""

import json
import pickle
import sys

import faster_coco_eval as real
import numpy as np
import pytest
import torch
import torch.distributed as dist
from faster_coco_eval.utils import pytorch as real_torch
from PIL import Image

from boxscore.compat import faster_coco_eval as layer
from boxscore.compat.faster_coco_eval.utils import pytorch as our_torch
from coco_problems import HEIGHT, WIDTH, problem
from coco_runs import assert_same

IOU_TYPES = ["bbox", "segm", "keypoints"]
TRUTH, RESULTS = problem(np.random.default_rng(5), images=5, shapes=IOU_TYPES)


def predicted(image, dtype):
    found = [result for result in RESULTS if result["image_id"] == image]
    if not found:
        return {}
    boxes = torch.tensor([result["bbox"] for result in found], dtype=dtype)
    masks = real.mask.decode([result["segmentation"] for result in found]).transpose(2, 0, 1)
    return {
        "boxes": torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1),
        "scores": torch.tensor([result["score"] for result in found], dtype=dtype),
        "labels": torch.tensor([result["category_id"] for result in found]),
        "masks": torch.tensor(masks[:, None] * 0.3 + 0.3),
        "keypoints": torch.tensor([result["keypoints"] for result in found]).view(-1, 17, 3),
    }


def epoch(evaluator, batches, dtype=torch.float32):
    evaluator.cleanup()
    for images in batches:
        evaluator.update({image: predicted(image, dtype) for image in images})
    evaluator.synchronize_between_processes()
    evaluator.accumulate()
    evaluator.summarize()
    tables = [
        [run.eval[key] for key in ("precision", "recall", "scores")] for run in evaluator.coco_eval.values()
    ]
    return evaluator.stats_as_dict, tables, dict(evaluator.coco_eval["bbox"].eval["matched"])


def evaluators(**options):
    pairs = (our_torch, layer), (real_torch, real)
    return [one.FasterCocoEvaluator(api.COCO(TRUTH, True), IOU_TYPES, **options) for one, api in pairs]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_epochs_give_the_genuine_numbers(dtype):
    both = evaluators(ranges={"near": [5000, 1e10], "far": [0, 5000]})
    for batches in ([[4, 1], [5], [3, 2, 4]], [[2, 3]]):
        assert_same(*(epoch(evaluator, batches, dtype) for evaluator in both))


def test_an_overridden_step_is_called():
    found = []
    for evaluator in evaluators():
        original = evaluator.prepare_for_coco_detection
        evaluator.prepare_for_coco_detection = lambda batch, original=original: original(batch)[::2]
        found.append(epoch(evaluator, [[1, 2, 3, 4, 5]]))
    assert_same(*found)
    assert found[0][0]["bbox"] != epoch(evaluators()[0], [[1, 2, 3, 4, 5]])[0]["bbox"]


def _rank(rank, folder):
    dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
    found = [epoch(evaluator, [[[1, 3], [5]], [[2, 4], [1]]][rank]) for evaluator in evaluators()]
    (folder / f"{rank}.pkl").write_bytes(pickle.dumps(found))
    dist.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_two_ranks_that_share_an_image(tmp_path):
    torch.multiprocessing.start_processes(_rank, (tmp_path,), nprocs=2, start_method="fork")
    for rank in (0, 1):
        assert_same(*pickle.loads((tmp_path / f"{rank}.pkl").read_bytes()))


@pytest.mark.usefixtures("installed")
def test_the_dataset_reads_its_annotations_with_the_layer(tmp_path):
    from faster_coco_eval.utils.pytorch import FasterCocoDetection

    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "a.png")
    truth = {**TRUTH, "images": [{**image, "file_name": "a.png"} for image in TRUTH["images"]]}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    dataset = FasterCocoDetection(tmp_path, str(tmp_path / "truth.json"), transform=lambda image: image.size)
    assert type(dataset.coco) is layer.COCO
    assert dataset.ids == [1, 2, 3, 4, 5]
    assert dataset[0] == ((WIDTH, HEIGHT), [one for one in truth["annotations"] if one["image_id"] == 1])
