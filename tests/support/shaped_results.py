"""Results for masks, keypoints, rotated boxes and LVIS, each with the reference's scene and protocol."""

from dataclasses import replace

from hypothesis import strategies as st

import boxscore
from boxscore._reference.protocol import COCO_KEYPOINTS, preset
from scoring import quietly
from shape_strategies import AREA_RANGES, as_scene, random_coco, seeds

KINDS = (
    *((name, geometry) for name in ("coco", "ultralytics") for geometry in ("mask", "keypoints", "rotated")),
    *(("lvis", "box"), ("lvis", "mask"), ("dota", "rotated")),
)


@st.composite
def shaped_results(draw):
    name, geometry = draw(st.sampled_from(KINDS))
    truth, results = random_coco(draw(seeds), geometry, points=4, polygon_results=True)
    changes = {"geometry": geometry, "iou_thresholds": (0.5, 0.75), "area_ranges": AREA_RANGES}
    if geometry == "keypoints":
        changes["sigmas"] = (0.05, 0.1, 0.2, 0.1)
    protocol = boxscore.Protocol.preset(name).replace(**changes)
    twin = replace(COCO_KEYPOINTS if (name, geometry) == ("coco", "keypoints") else preset(name), **changes)
    return quietly(boxscore.evaluate, truth, results, protocol=protocol), as_scene(truth, results), twin
