"""What Python needs to know of each geometry. Its rules are in src/geometry."""

from __future__ import annotations

from typing import NamedTuple


class Geometry(NamedTuple):
    # What arrays call the objects' shapes.
    key: str
    # What tables and plots call the similarity, and how a sentence describes it.
    measure: str
    description: str
    # Whether an object has a shape besides its upright box.
    has_shapes: bool = True
    # Whether true boxes are read from arrays beside the shapes.
    truth_boxes: bool = False
    # The default spread of each point, where the similarity has any.
    sigmas: tuple[float, ...] | None = None
    # The group of YOLO's columns that shows it.
    group: str = "Box"


# The nose, then left and right: eye, ear, shoulder, elbow, wrist, hip, knee, ankle. The division gives
# pycocotools' last bits.
_COCO_SIGMAS = (
    0.26 / 10,
    *(pair / 10 for pair in (0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89) for _ in "lr"),
)

DEFAULT_GEOMETRY = "box"
GEOMETRIES = {
    "box": Geometry("boxes", "IoU", "the IoU of boxes", has_shapes=False),
    "mask": Geometry("masks", "mask IoU", "the IoU of masks", group="Mask"),
    "keypoints": Geometry(
        "keypoints", "OKS", "the OKS of keypoints", truth_boxes=True, sigmas=_COCO_SIGMAS, group="Pose"
    ),
    "rotated": Geometry("corners", "rotated IoU", "the exact IoU of rotated boxes"),
}
