"""Tests beside the real torch, torchmetrics, Lightning, YOLOv5 and Ultralytics: `make test-frameworks`.

Nothing here may use the network or the user's home.
"""

import atexit
import os
import shutil
import tempfile

_HOME = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
os.environ.update(
    YOLO_OFFLINE="true",
    YOLO_AUTOINSTALL="false",
    YOLOv5_AUTOINSTALL="false",
    HF_HUB_OFFLINE="1",
    YOLO_CONFIG_DIR=_HOME,
    YOLOV5_CONFIG_DIR=_HOME,
    MPLBACKEND="Agg",
    OMP_NUM_THREADS="1",
)
