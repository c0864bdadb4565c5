#!/usr/bin/env python3
"""Write truth.json and predictions.json beside this script: an imaginary detector on street scenes.

It is good at cars, takes some trucks for cars, and misses many bicycles and small objects. No two
scores are equal, so every evaluator ranks the predictions the same way.
"""

import json
import math
import random
from pathlib import Path
from typing import NamedTuple

IMAGES, WIDTH, HEIGHT = 48, 640, 480


class Kind(NamedTuple):
    name: str
    frequency: int
    width: float
    height: float
    # The typical logit of its best prediction.
    ease: float
    mistaken_for: int


KINDS = {
    1: Kind("person", 7, 32, 80, 1.1, 4),
    2: Kind("car", 8, 95, 60, 1.7, 3),
    3: Kind("truck", 3, 150, 105, 0.6, 2),
    4: Kind("bicycle", 3, 52, 44, -0.1, 1),
}

rng = random.Random(7)


def random_object():
    [label] = rng.choices(list(KINDS), [kind.frequency for kind in KINDS.values()])
    scale = min(rng.lognormvariate(0, 0.5), 2.5)
    width, height = (side * scale * rng.uniform(0.85, 1.15) for side in KINDS[label][2:4])
    return label, [rng.uniform(0, WIDTH - width), rng.uniform(0, HEIGHT - height), width, height]


def near(box, looseness):
    x, y, width, height = box
    left, right = (min(max(edge + rng.gauss(0, looseness * width), 0), WIDTH) for edge in (x, x + width))
    top, bottom = (min(max(edge + rng.gauss(0, looseness * height), 0), HEIGHT) for edge in (y, y + height))
    return [left, top, right - left, bottom - top]


def sightings(label, box):
    """What the detector makes of one object, as (label, box, logit)."""
    kind = KINDS[label]
    logit = rng.gauss(kind.ease + 0.5 * math.log(box[2] * box[3] / 64**2), 1.1)
    if logit < -1.6:
        return
    mistaken = rng.random() < (0.25 if kind.name == "truck" else 0.05)
    yield kind.mistaken_for if mistaken else label, near(box, 0.04 if logit > 0.5 else 0.08), logit
    if mistaken or rng.random() < 0.35:
        yield label, near(box, 0.14), logit - rng.uniform(1.5, 4)


def lines(records):
    return "[\n" + ",\n".join(json.dumps(record, separators=(",", ":")) for record in records) + "\n]"


def record(image, label, box, **more):
    return {"image_id": image, "category_id": label, "bbox": [round(value, 1) for value in box], **more}


def main():
    images, annotations, predictions, scores = [], [], [], set()
    for image in range(1, IMAGES + 1):
        images.append({"id": image, "file_name": f"street_{image:02}.jpg", "width": WIDTH, "height": HEIGHT})
        found = [(*random_object(), rng.gauss(-3, 1.5)) for _ in range(rng.randint(1, 5))]
        for _ in range(rng.choice([0, 2, 3, 4, 5, 7])):
            label, box = random_object()
            area = round(box[2] * box[3])
            annotations.append(record(image, label, box, id=len(annotations) + 1, area=area, iscrowd=0))
            found += sightings(label, box)
        for label, box, logit in sorted(found, key=lambda each: -each[2]):
            score = round(1 / (1 + math.exp(-logit)), 5)
            if score >= 0.001 and score not in scores:
                scores.add(score)
                predictions.append(record(image, label, box, score=score))

    categories = [{"id": label, "name": kind.name} for label, kind in KINDS.items()]
    parts = {"categories": categories, "images": images, "annotations": annotations}
    truth = ",\n".join(f'"{key}": {lines(records)}' for key, records in parts.items())
    folder = Path(__file__).parent
    (folder / "truth.json").write_text(f"{{\n{truth}\n}}\n")
    (folder / "predictions.json").write_text(f"{lines(predictions)}\n")


if __name__ == "__main__":
    main()
