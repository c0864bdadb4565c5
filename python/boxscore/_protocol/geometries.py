"""What Python needs to know of each geometry. Its rules are in src/geometry."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core


class DefaultSigmas(tuple[float, ...]):
    """Sigmas that the caller did not give, so that the truth may bring its own."""


class Geometry(NamedTuple):
    # What arrays call the objects' shapes.
    key: str
    # What a sentence calls them.
    objects: str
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

    @property
    def is_box(self) -> bool:
        """Whether it is a kind of box, upright or rotated, and not a shape that may stand beside one."""
        return self.group == "Box"


_COCO_SIGMAS = DefaultSigmas(_core.COCO_SIGMAS)

DEFAULT_GEOMETRY = "box"
GEOMETRIES = {
    "box": Geometry("boxes", "boxes", "IoU", "the IoU of boxes", has_shapes=False),
    "mask": Geometry("masks", "masks", "mask IoU", "the IoU of masks", group="Mask"),
    "keypoints": Geometry(
        "keypoints",
        "keypoints",
        "OKS",
        "the OKS of keypoints",
        truth_boxes=True,
        sigmas=_COCO_SIGMAS,
        group="Pose",
    ),
    "rotated": Geometry("corners", "rotated boxes", "rotated IoU", "the exact IoU of rotated boxes"),
}
