"""A size that can be foreseen and does not fit raises MemoryError. Rust's own answer would be an abort."""

import subprocess
import sys

import pytest

SCRIPT = """
import re, resource, warnings
import numpy as np
import boxscore
from boxscore import _core
from boxscore.compat import sklearn, ultralytics
from boxscore.compat.pycocotools import mask

warnings.simplefilter("ignore")
random, many = np.random.default_rng(0), 20_000
boxes, labels = np.tile([0.0, 0, 5, 5], (many, 1)), np.arange(many)
turned, points = np.ones((many, 5), np.float32), np.ones((many, 1, 3), np.float32)
tiny = mask.encode(np.ones((1, 1), np.uint8, order="F"))
wide = boxscore.evaluate_classifier(np.arange(3), scores=random.random((3, many)), classes=labels)
dense = boxscore.evaluate_classifier(np.arange(8000) % 400, scores=random.random((8000, 400), np.float32))
objects = {"image_ids": labels[:5000], "boxes": boxes[:5000], "labels": labels[:5000]}
detector = boxscore.evaluate(objects, {**objects, "scores": np.ones(5000)}, box_format="xywh")
cases = {
    "classes squared": lambda: sklearn.confusion_matrix(labels, labels),
    "a detector's matrix": lambda: detector.confusion(confidence=0.5),
    "pairs of classes": lambda: wide.roc_auc(multi_class="ovo"),
    "counts by classes": lambda: boxscore.ClassifierEvaluator(bins=4).update([0], np.ones((1, 5000))),
    "every class's curve": dense.confidence_curve,
    "every class's ROC": dense.roc,
    "the mean curve": dense.best_threshold,
    "box_iou": lambda: boxscore.box_iou(boxes, boxes, box_format="xywh"),
    "match": lambda: boxscore.match([labels], labels, thresholds=np.arange(1, 1001) / 1000),
    "COCO's box IoU": lambda: mask.iou(boxes, boxes, [0] * many),
    "COCO's mask IoU": lambda: mask.iou([tiny] * many, [tiny] * many, [0] * many),
    "a decoded mask": lambda: mask.decode(mask.frPyObjects([[0, 0, 9, 0, 9, 9]], 60_000, 60_000)),
    "a restored mask": lambda: _core.encode_letterboxed(np.ones((1, 2, 2), np.uint8), (1, 2**31), None),
    "YOLO's mask IoU": lambda: ultralytics.mask_iou(points[:, 0], points[:, 0]),
    "YOLO's OKS": lambda: ultralytics.kpt_iou(points[:4000], points[:4000], np.ones(4000, np.float32), [0.1]),
    "YOLO's ProbIoU": lambda: ultralytics.batch_probiou(turned[:4000], turned[:4000]),
    "YOLO's curves": lambda: ultralytics.ap_per_class(np.ones((1, 10), bool), [1.0], [0.0], labels),
}
for name, case in cases.items():
    used = int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_AS, (used + 120_000_000, resource.getrlimit(resource.RLIMIT_AS)[1]))
    print(name, end=": ", flush=True)
    try:
        case()
        print("fitted")
    except MemoryError as error:
        print("refused," if re.search(r"\\d\\.? [MGT]i?B", str(error)) else "gave no size,", error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_nothing_aborts():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": refused,") == len(done.stdout.splitlines()) == 17, done.stdout
