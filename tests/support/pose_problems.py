"""Generated problems for xtcocotools, as plain JSON, and what a run of one gives."""

import contextlib
import copy
import io
import json
import re
import warnings

import numpy as np

from coco_problems import pick, problem, settings

# Each part has few points, to keep the recorded answers small.
PARTS = {"keypoints": 3, "foot_kpts": 1, "face_kpts": 2, "lefthand_kpts": 2, "righthand_kpts": 2}
LIMBS = ("foot", "face", "lefthand", "righthand")
KINDS = ("keypoints", "keypoints_crowd", "keypoints_body", "keypoints_wholebody")
KINDS += (*(f"keypoints_{limb}" for limb in LIMBS), "bbox", "segm")


def keys_of(iou_type):
    name = iou_type.partition("_")[2]
    return list(PARTS) if name == "wholebody" else [f"{name}_kpts" if name in LIMBS else "keypoints"]


def case(rng, iou_type, images=3):
    is_pose = "keypoints" in iou_type
    truth, results = problem(rng, "keypoints" if is_pose else iou_type, images, sum(PARTS.values()))
    use_area, first_id = pick(rng, True, False), pick(rng, 1, 1, 0, 0, -1)
    for image in truth["images"]:
        image["crowdIndex"] = pick(rng, 0, 0.2, 0.5, 0.8, 1)
    for number, record in enumerate(truth["annotations"], first_id):
        record["id"] = number
        if not record["iscrowd"] and rng.random() < 0.3:
            del record["iscrowd"]
        if not (use_area and is_pose) and rng.random() < 0.5:
            del record["area"]
        if is_pose and rng.random() < 0.2:
            record["num_keypoints"] = pick(rng, 0, 3)
    scored = pick(rng, 0, 1, 1, 0.5)
    for record in results if is_pose else ():
        if rng.random() < scored:
            record[f"{iou_type.partition('_')[2]}_score"] = pick(rng, 0.5, 0.7, round(rng.random(), 2))
    for record in truth["annotations"] + results if is_pose else ():
        points = record["keypoints"]
        for key, count in PARTS.items():
            record[key], points = points[: 3 * count], points[3 * count :]
            if rng.random() < 0.15:
                record[key][2::3] = [0] * count
    params = settings(rng, truth) if rng.random() < 0.5 else {}
    return {
        "truth": truth,
        "results": results,
        "iou_type": iou_type,
        "sigmas": [pick(rng, 0.025, 0.05, 0.107) for key in keys_of(iou_type) for _ in range(PARTS[key])],
        "narrow": pick(rng, True, False),
        "use_area": use_area,
        "params": {name: np.asarray(value).tolist() for name, value in params.items()},
    }


def evaluation(api, case, folder, route="file", kind=None):
    for side in ("truth", "results"):
        (folder / f"{side}.json").write_text(json.dumps(case[side]))
    truth = api.COCO(str(folder / "truth.json"))
    found = truth.loadRes(copy.deepcopy(case["results"]) if route == "list" else str(folder / "results.json"))
    sigmas = np.array(case["sigmas"], np.float32 if case["narrow"] else np.float64)
    run = (kind or api.COCOeval)(truth, found, case["iou_type"], sigmas, case["use_area"])
    for name, value in copy.deepcopy(case["params"]).items():
        setattr(run.params, name, np.array(value) if name.endswith("Thrs") else value)
    return run


def answer(run):
    """The summary, what is printed less its times, and xtcocotools' own warnings."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run.evaluate()
        run.accumulate()
        run.summarize()
    return {
        "stats": run.stats.tolist(),
        "printed": re.sub(r"t=[\d.]+s", "", printed.getvalue()),
        "warnings": sorted({str(each.message) for each in caught if each.category is UserWarning}),
    }
