"""`COCO.showAnns`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._base.errors import InputError


def show(coco: Any, records: list[dict[str, Any]], boxes: bool) -> None:
    if not records:
        return
    if "segmentation" not in records[0] and "keypoints" not in records[0]:
        if "caption" not in records[0]:
            raise InputError("these annotations have no segmentation, keypoints or caption to show", "record")
        print("\n".join(record["caption"] for record in records))
        return

    from matplotlib import colormaps, pyplot

    axes = pyplot.gca()
    axes.set_autoscale_on(False)
    for number, record in enumerate(records):
        colour = colormaps["tab20"](number % 20)[:3]
        shape = record.get("segmentation", [])
        outlines = list(shape) if isinstance(shape, list) else []
        if not isinstance(shape, list):
            axes.imshow(coco.annToMask(record)[:, :, None] * np.array([*colour, 0.5]))
        if boxes:
            x, y, width, height = record["bbox"]
            outlines.append([x, y, x + width, y, x + width, y + height, x, y + height])
        for outline in outlines:
            axes.fill(outline[0::2], outline[1::2], facecolor=(*colour, 0.4), edgecolor=colour, linewidth=2)

        points = np.reshape(record.get("keypoints", []), (-1, 3))
        labelled = points[:, 2] > 0
        if labelled.any():
            for limb in np.array(coco.cats[record["category_id"]].get("skeleton", []), int) - 1:
                if labelled[limb].all():
                    axes.plot(*points[limb, :2].T, color=colour, linewidth=3)
            hidden = points[labelled, 2] == 1
            edges = np.where(hidden[:, None], (0.0, 0.0, 0.0), colour).tolist()
            axes.scatter(*points[labelled, :2].T, color=colour, edgecolors=edges, linewidths=2, zorder=3)
