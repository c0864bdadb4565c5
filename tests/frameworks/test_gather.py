"""`Evaluator.gather` between two real processes, on gloo over loopback."""

import datetime
import json
import os
import warnings

import numpy as np
import pytest
import torch

import boxscore

IMAGES = 7


def image(id):
    rng = np.random.default_rng(id)
    boxes, labels = rng.integers(20, 90, (4, 4)), rng.integers(0, 2, 4)
    found = {"boxes": boxes + rng.integers(-6, 7, (4, 4)), "labels": labels, "scores": rng.random(4).round(1)}
    sides = {"boxes": boxes, "labels": labels}, found
    return [[{key: torch.as_tensor(value) for key, value in side.items()}] for side in sides]


def fed(ids, *, shift=0, protocol="coco", named=True):
    evaluator = boxscore.Evaluator(box_format="xywh", protocol=protocol)
    for id in ids:
        evaluator.update(*image(id + shift), image_ids=torch.tensor([id]) if named else None)
    return evaluator


def outcome(evaluator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", boxscore.BoxscoreWarning)
        try:
            return evaluator.gather().compute().to_dict()
        except boxscore.InputError as error:
            return str(error)


def classified(ids, dataset_size):
    evaluator = boxscore.ClassifierEvaluator()
    evaluator.update(torch.tensor(ids) % 2, torch.sin(torch.tensor(ids) + 1.0).abs())
    try:
        return evaluator.gather(dataset_size=dataset_size).compute().roc_auc()
    except boxscore.InputError as error:
        return str(error)


def rank_main(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/store", datetime.timedelta(seconds=120), world_size=2, rank=rank
    )
    padded = list(torch.utils.data.DistributedSampler(range(IMAGES), shuffle=False))
    outcomes = {
        "fed": len(padded),
        "padded": outcome(fed(padded)),
        "padded without ids": outcome(fed(padded, named=False)),
        "even without ids": outcome(fed([rank, rank + 2], named=False)),
        "idle rank": outcome(fed(range(IMAGES) if rank else [])),
        "clash": outcome(fed([0], shift=rank)),
        "protocols": outcome(fed([rank], protocol=["coco", "voc12"][rank])),
        "classifier": classified(padded, IMAGES),
        "classifier without a size": classified(padded, None),
    }
    (folder / f"{rank}.json").write_text(json.dumps(outcomes))
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="the loopback interface is called lo only on Linux")
def test_two_ranks(tmp_path):
    torch.multiprocessing.spawn(rank_main, (tmp_path,), nprocs=2)
    expected = outcome(fed(range(IMAGES)))
    assert expected["images"] == IMAGES
    for rank in (0, 1):
        found = json.loads((tmp_path / f"{rank}.json").read_text())
        assert found["fed"] == 4
        assert found["classifier"] == classified(list(range(IMAGES)), None)
        assert "dataset_size" in found["classifier without a size"]
        assert found["padded"] == found["idle rank"] == expected
        assert "give image_ids" in found["padded without ids"]
        assert found["even without ids"]["images"] == 4
        assert "image 0 is given twice, for two different images" in found["clash"]
        assert "use one protocol" in found["protocols"]
