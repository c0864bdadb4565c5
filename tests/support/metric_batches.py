"""Input for torchmetrics' `MeanAveragePrecision`. Only the tests in frameworks/ can import this."""

import torch
from hypothesis import strategies as st

from strategies import as_mappings

BOTH = {"iou_type": ("bbox", "segm"), "class_metrics": True}
OPTIONS = st.fixed_dictionaries(
    {"class_metrics": st.booleans(), "extended_summary": st.booleans()},
    optional={
        "average": st.just("micro"),
        "backend": st.just("faster_coco_eval"),
        "iou_thresholds": st.sampled_from([[0.5], [0.75, 0.3, 0.75], [0.0, 1.0], [0.6, 0.9]]),
        "rec_thresholds": st.sampled_from([[0.0, 0.5, 1.0], [0.2]]),
        "max_detection_thresholds": st.sampled_from([[3, 1, 2], [1, 100, 300], [2, 2, 100]]),
    },
)


def assert_same(found, expected):
    assert list(found) == list(expected)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def as_tensors(scene, dtype):
    kinds = {"boxes": dtype, "labels": torch.int64, "iscrowd": torch.int32, "area": torch.float32}
    kinds["scores"] = dtype if dtype.is_floating_point else torch.float32
    return [
        [{key: torch.tensor(entry[key]).to(kinds[key]) for key in kinds if key in entry} for entry in side]
        for side in as_mappings(scene)[1::-1]
    ]


def batch(seed, images=4, masks=False, inverted=False):
    """Scores are coarse, so the order of the images matters."""
    torch.manual_seed(seed)
    preds, target = [], []
    for truths, count in torch.randint(4, (images, 2)).tolist():
        corners = torch.rand(truths + 1, 2) * 30
        boxes = torch.cat([corners, corners + torch.rand(truths + 1, 2) * 50 + 15], dim=1)
        labels, copied = torch.randint(3, (truths + 1,)), torch.randint(truths + 1, (2 * count,))
        near = boxes[copied] + torch.randn(2 * count, 4) * (25 if inverted else 2)
        target.append({"boxes": boxes[1:], "labels": labels[1:], "iscrowd": torch.rand(truths) < 0.15})
        preds.append({"boxes": near, "labels": labels[copied], "scores": torch.randint(3, (2 * count,)) / 2})
    for entry in preds + target if masks else ():
        left, top, right, bottom = entry["boxes"].T[:, :, None, None]
        x, y = torch.arange(90.0), torch.arange(80.0)[:, None]
        entry["masks"] = (x > left) & (x < right) & (y > top) & (y < bottom) & (x - left + y - top > 20)
    return preds, target
